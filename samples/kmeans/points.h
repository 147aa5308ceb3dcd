/* The data to cluster: points drawn from a mixture of blobs that a small parameter file describes. */
typedef struct {
    int count, dimensions;
    int clusters;       /* how many centres to look for */
    float *coordinates; /* count rows of `dimensions` */
} Points;

/* Exits with a message if the file cannot be used. */
Points load_points(const char *path);

static inline float squared_distance(const float *a, const float *b, int dimensions) {
    float sum = 0;
    for (int d = 0; d < dimensions; d++) sum += (a[d] - b[d]) * (a[d] - b[d]);
    return sum;
}
