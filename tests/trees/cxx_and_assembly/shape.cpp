template <int N> int sum() { int s = 0; for (int i = 0; i < N; i++) s += i; return s; }
int shape = sum<4>();
