/* One loop for each kind of edit. */

#include <math.h>
#include <stdio.h>
#define HALVE(x) while ((x) > 1) { (x) = sqrt(x) / 2; }
static int thorough = 1;
static double settle(double x) {
    while (x > 1) x = sqrt(x) - 0.01;
    return x;
}
static double search(int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += settle(i);
    return sum;
}
static void wave(double *out, int n) {
    for (int i = 0; i < n; i++) out[i] = sin(i * 0.01) * cos(i * 0.02) + 2;
}
static void ramp(double *out, int n) {
    for (int i = 0; i < n; i++) out[i] = sqrt(i + 1.0);
}
int main(void) {
    double a[64], b[64], x = 99, total = 0;
    wave(a, 64);
    ramp(b, 64);
    for (int i = 0; i < 64; i++) total += a[i] * b[i];
    if (thorough) total += search(9);
    HALVE(x)
    printf("%d: %.3f %.3f\n", __LINE__, total, x);
    return 0;
}
