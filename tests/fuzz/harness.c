/* Reads lines of `FUNCTION COUNT MASK MODE`, and for each calls that function and prints one line of OUTPUT:VALUE. */
#include "harness.h"

#include <stdio.h>
#include <sys/time.h>

unsigned long long mask;
int mode, reached, ran;
double held[8];
static int computed[8];

void *zeroed(size_t count, size_t size) { return calloc(count, size); }

int *samples(int count) {
    int *values = zeroed(count, sizeof *values);
    for (int i = 0; i < count; i++) values[i] = (i * i * 7 + i * 11 + 3) % 23 % 20;
    return values;
}

struct node *list_of(int count) {
    struct node *head = NULL;
    while (count--) {
        struct node *first = zeroed(1, sizeof *first);
        *first = (struct node){head, count};
        head = first;
    }
    return head;
}

void show(int output, double value) { printf(" %d:%.9g", output, value); }
void emit(int output, int value) { show(output, value); }

void show_numbers(const void *numbers, int count, size_t size, int is_real) {
    for (const char *at = numbers; count--; at += size) {
        if (is_real) show(0, size == 4 ? *(const float *)at : *(const double *)at);
        else show(0, size == 1 ? *at : size == 2 ? *(const short *)at : size == 4 ? *(const int *)at : *(const long *)at);
    }
}

#define DEFINE_SHOW(name, type) \
    void show_##name(int output, const type *array, int count) { while (count--) show(output, *array++); }
EACH_TYPE(DEFINE_SHOW)

int runs_next(void) {
    int runs = mask >> reached++ & 1;
    ran += runs;
    return runs;
}

int must_compute(int part, int runs) { return !computed[part]++ || runs; }

int main(void) {
    int function, count;
    while (scanf("%d %d %llu %d", &function, &count, &mask, &mode) == 4) {
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = 1}, NULL); /* ends an endless loop */
        reached = ran = 0;
        memset(computed, 0, sizeof computed);
        functions[function](count);
        printf(" | %d %d\n", reached, ran);
        fflush(stdout);
    }
    return 0;
}
