#include <math.h>
double mean(const double *in, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += sqrt(in[i]);
    return sum / n;
}
void map(const double *in, double *restrict out, int n) {
    for (int i = 0; i < n; i++) out[i] = sqrt(in[i]);
}
void shade(const double *in, double *restrict out, int n) {
    for (int i = 0; i < n; i++) {
        double light = exp(sin(in[i]));
        out[i] = light * i;
    }
}
double settle(double x) {
    while (fabs(x - cos(x)) > 1e-9) x = cos(x);
    return x;
}
