/* Feature vectors as an image search keeps them: principal components, the strongest first, grouped by subject. */
enum { FEATURES = 64 };

typedef struct {
    float features[FEATURES];
} Item;

typedef struct {
    int item_count, query_count;
    Item *items;   /* the one allocation */
    Item *queries; /* drawn like the items, and not among them */
} Collection;

/* Draws the collection that a small parameter file describes. Exits with a message if the file cannot be used. */
Collection load_collection(const char *path);
