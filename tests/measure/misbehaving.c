/* One loop for each way to misbehave. Each misbehaves when exactly half of its iterations have run. */
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { N = 400 };
static double total = 1;
static int written = 1, lines = 2;

static void spin(void) { again: goto again; }
static void deaf(void) { signal(SIGTERM, SIG_IGN), signal(SIGINT, SIG_IGN), pause(); }
static void breed(void) {
    int children = 0;
again:
    if (!fork()) setsid(), sleep(600), _exit(0);
    if (++children < 300) goto again;
    pause();
}
static void detach(void) { if (!fork()) setsid(), signal(SIGTERM, SIG_IGN), sleep(600), _exit(0); total = 9; }
static void babble(void) { again: printf("%4000d\n", 1); goto again; }
static void devour(void) {
    static char *volatile held;
    int megabytes = 0;
again:
    memset(held = malloc(1 << 20), 1, 1 << 20);
    if (++megabytes < 200) goto again;
    pause();
}
static void litter(const char *input) { fclose(fopen("stray", "w")), fclose(fopen(input, "w")), total = 9; }

/* True at half. Any other shortfall only spoils the result. */
static int halved(int ran) {
    if (ran != N && ran != N / 2) total = 9;
    return ran == N / 2;
}

int main(int argc, char **argv) {
    volatile int ran;
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    if (!file || getc(file) != '1' || fclose(file) || !access("stray", F_OK)) return 9;

    ran = 0; for (int i = 0; i < N; i++) ran++; /* spins */
    if (halved(ran)) spin();
    ran = 0; for (int i = 0; i < N; i++) ran++; /* ignores SIGTERM */
    if (halved(ran)) deaf();
    ran = 0; for (int i = 0; i < N; i++) ran++; /* forks */
    if (halved(ran)) breed();
    ran = 0; for (int i = 0; i < N; i++) ran++; /* leaves a daemon */
    if (halved(ran)) detach();
    ran = 0; for (int i = 0; i < N; i++) ran++; /* prints without end */
    if (halved(ran)) babble();
    ran = 0; for (int i = 0; i < N; i++) ran++; /* eats memory */
    if (halved(ran)) devour();
    ran = 0; for (int i = 0; i < N; i++) ran++; /* writes stray files */
    if (halved(ran)) litter(argv[1]);
    ran = 0; for (int i = 0; i < N; i++) ran++; /* writes no output */
    if (halved(ran)) written = 0;
    ran = 0; for (int i = 0; i < N; i++) ran++; /* writes half its output */
    if (halved(ran)) lines = 1;
    ran = 0; for (int i = 0; i < N; i++) ran++; /* writes NaN */
    if (halved(ran)) total = NAN;

    if (!written) return 0;
    file = fopen("result.txt", "w");
    fprintf(file, lines == 2 ? "%f\n%f\n" : "%f\n", total, total);
    return fclose(file);
}
