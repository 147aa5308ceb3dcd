/* What a generated function may call. It is compiled apart, so the analysis sees only these declarations. */
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

struct node { struct node *next; int k; };
struct point { float x, y; };
struct writer { int *buffer; int used, total; };

void *zeroed(size_t count, size_t size);
int *samples(int count); /* the same numbers from 0 to 19 for every call */
struct node *list_of(int count);
void show(int output, double value);
void emit(int output, int value);
void show_numbers(const void *numbers, int count, size_t size, int is_real);
#define NEW(type, count) ((type *)zeroed(count, sizeof(type)))
#define SHOW(type, numbers, count) show_numbers(numbers, count, sizeof(type), (type)0.5 > 0)

/* The reference's settings: which iterations run, and what the others do. */
enum mode { SKIP, LEAVE, CARRY, HOLD };
extern unsigned long long mask;
extern int mode, reached, ran;
int runs_next(void);
int must_compute(int part, int runs);
extern double held[8];

#define SHOW_ARRAY(output, array, count) _Generic(*(array), \
    signed char: show_schar, unsigned char: show_uchar, short: show_short, unsigned short: show_ushort, \
    int: show_int, unsigned: show_uint, long: show_long, unsigned long: show_ulong, long long: show_llong, \
    unsigned long long: show_ullong, char: show_char, float: show_float, double: show_double)(output, array, count)
#define EACH_TYPE(X) X(schar, signed char) X(uchar, unsigned char) X(short, short) X(ushort, unsigned short) \
    X(int, int) X(uint, unsigned) X(long, long) X(ulong, unsigned long) X(llong, long long) \
    X(ullong, unsigned long long) X(char, char) X(float, float) X(double, double)
#define DECLARE_SHOW(name, type) void show_##name(int output, const type *array, int count);
EACH_TYPE(DECLARE_SHOW)

extern void (*const functions[])(int);

#ifdef __cplusplus
}
#endif
