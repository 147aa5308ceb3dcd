/* Each marked loop either checks its data, or does not. Every run succeeds. */
#include <assert.h>
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define N 3000
#define EACH int i = 0; i < N; i++
#define REQUIRE(c) do { if (!(c)) abort(); } while (0)
#define TRY(e) ({ int rc_ = (e); if (rc_ < 0) return rc_; rc_; })
#define SURE(c) assert(c)
#define OWN_ASSERT(c) if (!(c)) { fprintf(stderr, "Assertion failed\n"); abort(); }

enum status { FINE, BROKEN };
struct reader { int broken, mode, level; void (*on_error)(const char *); };
void die(const char *why);
int parse(int value);
static int a[N], verbose, problems;
static double sum;
static jmp_buf escape;
static void work(int value) { sum += sin(value) * log(value + 2); }

static void check(int value) { if (value < 0) exit(2); }
static int is_valid(int value) { return value >= 0; }
static void note(int value, int *trouble) { if (value < 0) *trouble = 1; }
static void mark(struct reader *r) { r->broken = 1; }
static void lenient(int value) { if (value < 0) return; work(value); }
static int or_zero(int value) { if (value < 0) return 0; return value; }
static void *get(int size) { void *p = malloc(size); if (!p) die("no memory"); return p; }
static char *make(int size) { char *p = malloc(size); if (!p) return NULL; p[0] = 0; return p; }
static int grow(char **p, int size) { char *q = realloc(*p, size); if (!q) return -1; *p = q; return 0; }
static void by_mode(struct reader *r, int value) { switch (r->mode) { case 0: work(value); break; default: die("mode"); } }
static void (*volatile checker)(int) = check;

static void stopping(struct reader *r, FILE *file) {
    for (EACH) { if (a[i] < 0) { puts("bad"); exit(1); } work(a[i]); } /* check: exit */
    for (EACH) { if (a[i] < 0) die("bad"); work(a[i]); } /* check: helper in a unit that never ran */
    for (EACH) { REQUIRE(a[i] >= 0); work(a[i]); } /* check: macro */
    for (EACH) { check(a[i]); work(a[i]); } /* check: callee */
    for (EACH) { checker(a[i]); work(a[i]); } /* check: pointer */
    for (EACH) { if (parse(a[i]) < 0) die("bad"); work(i); } /* check: status from another unit */
    for (EACH) { if (!is_valid(a[i])) longjmp(escape, 1); work(i); } /* check: predicate */
    for (EACH) { (void)(a[i] >= 0 || (die("bad"), 0)); work(i); } /* check: or */
    for (EACH) { a[i] >= 0 ? work(i) : die("bad"); } /* check: conditional */
    for (EACH) switch (a[i] % 2) { case 0: work(i); break; case 1: work(1); break; default: abort(); } /* check: default */
    for (EACH) { if (a[i] >= 0) { work(i); continue; } die("bad"); } /* check: after continue */
    for (EACH) { if (a[i] < 0) fprintf(stderr, "odd\n"); work(i); } /* check: complaint */
    for (EACH) { int c = getc(file); if (c == EOF) die("short"); work(c); } /* check: getc */
    for (EACH) { char b[2]; if (fread(b, 1, 2, file) != 2) die("short"); work(i); } /* check: fread */
    for (EACH) { if (a[i] < 0) r->on_error("bad"); work(i); } /* check: handler */
    for (EACH) { if (a[i] < 0) { if (r->level) exit(1); } work(i); } /* check: if strict */
    for (EACH) { double v = sqrt(a[i]); if (isnan(v)) die("nan"); work(i); } /* check: derived */
    for (int y = 0; y < 30; y++) /* check: inner loop */
        for (int x = 0; x < 100; x++) { if (a[y * 100 + x] < 0) exit(1); work(x); } /* check: grid */
}
static int returns(void) { for (EACH) { if (a[i] < 0) return -1; work(i); } return 0; } /* check: return */
static enum status enumerated(void) { for (EACH) { if (a[i] < 0) return BROKEN; work(i); } return FINE; } /* check: enum */
static int tries(void) { for (EACH) work(TRY(parse(a[i]))); return 0; } /* check: statement expression */
static int jumps(void) {
    int rc = -1;
    for (EACH) { if (a[i] < 0) goto out; work(i); } /* check: goto */
    rc = 0;
out:
    return rc;
}
static int breaks(void) { int ok = 1; for (EACH) { if (a[i] < 0) { ok = 0; break; } work(i); } return ok; } /* check: flag */
static void flags(struct reader *r) {
    int bad = 0, any = 0, trouble = 0, all = 1, rc = 0, count = 0, k;
    for (EACH) { if (a[i] < 0) bad++; work(i); } /* check: counter */
    for (EACH) { any |= a[i] < 0; work(i); } /* check: branch-free */
    for (EACH) { count += !is_valid(a[i]); work(i); } /* check: branch-free count */
    for (EACH) { note(a[i], &trouble); work(i); } /* check: through a pointer */
    for (EACH) { all = all && is_valid(a[i]); work(i); } /* check: conjunction */
    for (EACH) { if (a[i] < 0) mark(r); work(i); } /* check: member */
    for (EACH) { if (a[i] < 0) problems++; work(i); } /* check: global */
    for (EACH) { rc = parse(a[i]); if (rc < 0) break; work(i); } /* check: status and break */
    for (k = 0; k < N; k++) { if (a[k] < 0) break; work(k); } /* check: stopped early */
    if (bad || any || count > 2 || trouble || !all || r->broken || rc < 0 || k < N) die("bad");
}

struct table { int *cells; };
static void seed(struct table *t) { t->cells[0] = 1; }
static void tables(void) {
    struct table t;
    t.cells = calloc(4, sizeof(int));
    if (!t.cells) exit(1);
    for (EACH) { if (a[i] > N) seed(&t); work(i); } /* none: an element of an allocation that is tested */
    for (EACH) { if (a[i] > N) t.cells[2] = 0; work(i); } /* none: the same with no helper */
    free(t.cells);
    int *seen = calloc(1, sizeof(int));
    for (EACH) { if (a[i] < 0) seen[0] = 1; work(i); } /* check: a flag on the heap */
    if (seen[0]) die("bad");
    free(seen);
}

static void harmless(struct reader *r, FILE *sink) {
    char *buffer = NULL;
    int clipped = 0, k;
    for (EACH) work(a[i]); /* none: plain */
    for (EACH) { assert(a[i] >= 0); work(i); } /* none: assert */
    for (EACH) { SURE(a[i] >= 0); work(i); } /* none: assert in a macro */
    for (EACH) { OWN_ASSERT(a[i] >= 0); work(i); } /* none: own assert */
    for (EACH) { char *p = malloc(a[i] + 1); if (p == NULL) exit(1); work(i); free(p); } /* none: malloc */
    for (EACH) { free(get(a[i] + 1)); work(i); } /* none: wrapper that stops */
    for (EACH) { char *p; if (!(p = make(a[i] + 1))) die("memory"); work(i); free(p); } /* none: wrapper */
    for (EACH) { int rc = grow(&buffer, a[i] + 1); if (rc) die("memory"); work(i); } /* none: propagated */
    for (EACH) { if (verbose) fprintf(stderr, "%d\n", i); work(i); } /* none: verbose */
    for (EACH) { if (verbose && i % 100 == 0) fprintf(stderr, "%d\n", i); work(i); } /* none: progress */
    for (EACH) { if (r->level > 9) die("level"); work(i); } /* none: setting */
    for (EACH) by_mode(r, a[i]); /* none: setting in a callee */
    for (EACH) lenient(a[i]); /* none: early return */
    for (EACH) work(or_zero(a[i])); /* none: early return of a value */
    for (EACH) { if (a[i] < 0) continue; work(i); } /* none: continue */
    for (EACH) { if (a[i] > N) clipped++; work(i); } /* none: statistic */
    for (EACH) { if (fputc(a[i], sink) == EOF) die("disk"); work(i); } /* none: output */
    for (k = 0; k < N; k++) { if (a[k] == N - 2) break; work(k); } /* none: a hit */
    if (k == N) die("not found");
    printf("%d\n", clipped);
    free(buffer);
}
static int search(void) { for (EACH) { if (a[i] == N - 2) return 1; work(i); } return 0; } /* none: return of a hit */
static int clamps(void) { int v = 0; for (EACH) { v = a[i]; if (v > N) v = N; work(v); } return v; } /* none: clamp */
static int counts(void) { int n = 0; for (EACH) { n += a[i] > 5; work(i); } return n; } /* none: count */

int main(int argc, char **argv) {
    struct reader r = {0, argc - 1, argc - 1, die};
    verbose = argc > 5;
    for (EACH) a[i] = i + (argv[0] == NULL);
    if (setjmp(escape)) return 1;
    stopping(&r, fopen("/dev/zero", "rb"));
    flags(&r);
    tables();
    harmless(&r, tmpfile());
    printf("%d %d %d %d %d ", returns(), enumerated(), tries(), jumps(), breaks());
    printf("%d %d %d %f\n", search(), clamps(), counts(), sum);
    return problems != 0;
}
