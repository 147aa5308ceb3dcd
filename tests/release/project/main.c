#include <math.h>
#include <stdio.h>
int main(int argc, char **argv) {
    double seed, sum = 0, total = 0;
    int count = 0;
    FILE *f = argc > 1 ? fopen(argv[1], "r") : NULL;
    if (!f || fscanf(f, "%lf", &seed) != 1 || fclose(f)) return 2;
    for (int i = 0; i < 30000; i++) {
        sum += 2 + sin(seed + i * 1e-4);
        count++;
    }
    for (int i = 0; i < 6000; i++) total += 2 + cos(seed + i * 1e-3);
    printf("mean %.9f total %.9f\n", sum / count, total);
    return 0;
}
