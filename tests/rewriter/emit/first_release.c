/* Loop perforation by looppunch. Compile with -DLOOPPUNCH_OFF for the exact program. */
#ifdef LOOPPUNCH_OFF
#undef LOOPPUNCH_STRIDE_A_3
#define LOOPPUNCH_STRIDE_A_3 1
#elif !defined(LOOPPUNCH_STRIDE_A_3)
#define LOOPPUNCH_STRIDE_A_3 2 /* sum: run one iteration in so many */
#elif LOOPPUNCH_STRIDE_A_3 < 1 || LOOPPUNCH_STRIDE_A_3 > 65536
#error "LOOPPUNCH_STRIDE_A_3 must be from 1 to 65536"
#endif

int sum(const int *a) {
    int s = 0;
    /* looppunch stride:0.5 */
    for (int i = 0; i < 8; i += LOOPPUNCH_STRIDE_A_3)
        s += a[i];
    return s;
}
