#include "work.h"
int printf(const char *, ...);
int main(void) { return printf("%d\n", work(20000)) < 0; }
