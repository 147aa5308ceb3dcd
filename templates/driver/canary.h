/* Compiled into each unit that reads an edited file, in a canary build. The wrapper fills in the words in capitals.
 *
 * At start-up it makes a folder in the copy of the tree that the binary lies in, which shows that the run loaded this
 * build. With LOOPPUNCH_PLANT_ERRORS set, it then commits one error of each kind and ends the process.
 * At the end it makes the folder `threads` in that one, if glibc says that a thread was ever started.
 * It must compile as C89 and as C++. */
extern int looppunch_mkdir(const char *, unsigned) __asm__("mkdir");
extern void looppunch_exit(int) __asm__("exit");
extern char *looppunch_getenv(const char *) __asm__("getenv");
extern char looppunch_single_threaded __asm__("__libc_single_threaded") __attribute__((weak));

__attribute__((noinline)) static void looppunch_planted_NUMBER(void) {
    char *volatile block = (char *)__builtin_malloc(8);
    volatile char *bytes = block;
    volatile int largest = 2147483647;
    int i;
    largest = largest + 1;
    bytes[8] = 1;
    if (bytes[0] == 1) looppunch_getenv("");
    for (i = 0; i < 4; i++) block = (char *)__builtin_malloc(8);
}

__attribute__((constructor)) static void looppunch_canary_NUMBER(void) {
    looppunch_mkdir("FOLDER", 0700);
    if (looppunch_getenv("LOOPPUNCH_PLANT_ERRORS")) {
        looppunch_planted_NUMBER();
        looppunch_exit(0);
    }
}

__attribute__((destructor)) static void looppunch_threads_NUMBER(void) {
    if (&looppunch_single_threaded && !looppunch_single_threaded) looppunch_mkdir("FOLDER/threads", 0700);
}
