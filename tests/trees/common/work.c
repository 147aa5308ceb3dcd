#include "work.h"
int work(int n) {
    volatile int ran = 0;
    for (int i = 0; i < n; i++) ran++;
    return ran;
}
