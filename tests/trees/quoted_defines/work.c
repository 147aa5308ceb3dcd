_Static_assert(sizeof NAME == 8 && QUOTE == '"', "a definition lost its quotes");
int work(int n) {
    volatile int ran = 0;
    for (int i = 0; i < TWICE(n / 2); i++) ran++;
    return ran;
}
