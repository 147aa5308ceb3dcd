#include <step.h>
int work(int n) {
    volatile int ran = 0;
#ifdef FROM_THE_DATABASE
    for (int i = 0; i < n; i += STEP) ran++;
#endif
    return ran;
}
