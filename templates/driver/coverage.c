/* Linked into the profiled program, so that a forked child counts only its own work, and writes its counts also when
 * it leaves without running the exit handlers. */
#include <pthread.h>

void __gcov_dump(void);
void __gcov_reset(void);

__attribute__((constructor)) static void count_children_apart(void) { pthread_atfork(0, 0, __gcov_reset); }

#define DUMP_BEFORE(name)                                         \
    void __real_##name(int);                                      \
    __attribute__((visibility("hidden"))) void __wrap_##name(int status) { \
        __gcov_dump();                                            \
        __real_##name(status);                                    \
    }
DUMP_BEFORE(_exit)
DUMP_BEFORE(_Exit)
DUMP_BEFORE(quick_exit)
