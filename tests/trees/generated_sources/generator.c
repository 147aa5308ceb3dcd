int puts(const char *);
int main(void) { return puts("int table(int n) { int s = 0; for (int i = 0; i < n; i++) s += i; return s; }") < 0; }
