/* More shapes, with the oracle of loop_forms.c: each prints "name: <values visited> | <state after the loop>". */
#include <limits.h>
#include <stddef.h>
#include <stdio.h>

struct node { long value; struct node *next; };
struct cursor { long *at; int count, position; };
typedef unsigned short word;
enum { ELEVEN = 11 };
static long table[400];
static int global_index, global_bound;

static void begin(const char *name) { printf("%s:", name); }
static void visit(long value) { printf(" %ld", value); }
static void end(long state) { printf(" | %ld\n", state); }

#define EACH(i, n) for (i = 0; i < (n); i++) /* case: header_macro */
#define EACH_NODE(at, list) for (at = (list); at; at = at->next) /* case: list_macro */
#define BEGIN_ROWS(p, n) for (i = 0; i < n; i++) { /* case: opening_macro */
#define END_ROWS }
#define REPEAT(n, body) for (int r = 0; r < n; r++) body /* case: body_parameter */
#define OVER(type, n) { for (type t = 0; t < n; t++) visit((long)t); } /* case: two_types */
#define CLAUSES(i) i = 0; i < 9; i++
#define TAKE(p) (*(p)++)
#define TIMED(code) do { code } while (0)
#define SHOW(x) { visit(x); }
#define DEFINE_SUM(name, rows)                                   \
    static long name(long *p, ptrdiff_t stride) {                \
        long *first = p;                                         \
        for (int y = 0; y < rows; y++) { /* case: template */    \
            visit(p[0]);                                         \
            p += stride;                                         \
        }                                                        \
        return p - first;                                        \
    }
DEFINE_SUM(sixteen, 16)
DEFINE_SUM(seven, 3 + 4)

static void recurse(int depth, struct node *list) {
    if (!depth) begin("recursive");
    for (struct node *at = list; at; at = at->next) { /* case: recursive */
        if (depth) continue;
        visit(at->value);
        recurse(1, list);
    }
    if (!depth) end(0);
}

int main(int argc, char **argv) {
    int n = 10 + argc, i, j, k, x, top = INT_MAX - 1 + argc, count;
    long *p, *q;
    double t;
    struct node list[11], *at;
    struct cursor cursor, *c = &cursor;
    (void)argv;
    for (i = 0; i < 400; i++) table[i] = 100 + i;
    for (i = 0; i < n; i++) list[i].value = i, list[i].next = i + 1 < n ? &list[i + 1] : NULL;

    begin("variable_int_max");
    for (int v = top - n; v < top; v++) visit(v); /* case: variable_int_max */
    end(0);

    begin("down_to_int_min");
    for (i = -top + n; i > -top - 1; i--) visit(i); /* case: down_to_int_min */
    end(i);

    begin("wider_than_int");
    for (i = -2000000000; i < 2000000000 - n; i += 400000000) visit(i); /* case: wider_than_int */
    end(i);

    begin("mirrored");
    for (word w = 3; n + 3 >= w; ++w) visit(w); /* case: mirrored */
    end(0);

    begin("offset_test");
    for (i = 0; i + 3 < 4 * n; i += 4) visit(i); /* case: offset_test */
    end(i);

    begin("variable_step");
    for (i = 1; i < 5 * n; i = i + (n - 8)) visit(i); /* case: variable_step */
    end(i);

    begin("negative_step");
    for (i = ELEVEN; i >= -n; i += -2) visit(i); /* case: negative_step */
    end(i);

    begin("no_iterations");
    for (i = n; i < 3; i++) visit(i); /* case: no_iterations */
    end(i);

    begin("declared_bound");
    for (int a = 0, b = n * 2, first = a; a < b; a++) visit(a - first); /* case: declared_bound */
    end(0);

    begin("meeting");
    for (i = 0, j = 2 * n; i < j; i++, j--) visit(j); /* case: meeting */
    end(i * 100 + j);

    begin("float_step");
    for (i = 0, t = 0.1; i < n; i++, t += 0.3) visit((long)(t * 1000)); /* case: float_step */
    end((long)(t * 1e15));

    begin("float_counter");
    t = 0;
    while (t < n) { /* case: float_counter */
        visit((long)(t * 4));
        t += 0.75;
    }
    end((long)t);

    begin("global_index");
    global_bound = n;
    for (global_index = 0; global_index < global_bound; global_index++) visit(global_index); /* case: global_index */
    end(global_index);

    begin("member_bound");
    c->count = n, c->at = table, c->position = 0;
    for (i = 0; i < c->count; i++) { /* case: member_bound */
        visit(*c->at++ + table[c->position]);
        c->position += 2;
    }
    end((c->at - table) * 1000 + c->position + i * 100000);

    begin("subscript");
    k = 5;
    for (i = 0; i < n; i++) visit(table[k++]); /* case: subscript */
    end(k);

    begin("derived_subscript");
    k = 0;
    for (i = 0; i < n; i++) { /* case: derived_subscript */
        int cell = 3 * k + 1;
        visit(table[cell]);
        k++;
    }
    end(k);

    begin("several_advances");
    p = table, q = table + 200;
    for (i = 0; i < n; i++) { /* case: several_advances */
        long a = *p++, b = *p++;
        visit(a * b + *--q);
        p += 3;
    }
    end((p - table) * 1000 + (q - table));

    begin("advance_in_macro");
    p = table;
    for (i = 0; i < n; i++) visit(TAKE(p)); /* case: advance_in_macro */
    end(p - table);

    begin("advance_in_inner_loop");
    p = table;
    for (i = 0; i < n; i++) { /* case: advance_in_inner_loop */
        long sum = 0;
        for (x = 0; x < n - 8; x++) sum += *p++;
        p += 7;
        visit(sum);
    }
    end(p - table);

    begin("fresh_pointer");
    for (i = 0; i < n; i++) { /* case: fresh_pointer */
        q = table + 2 * i;
        q++;
        visit(*q++);
    }
    end(i);

    begin("list_in_body");
    at = list;
    while (at != NULL) { /* case: list_in_body */
        visit(at->value);
        at = at->next;
    }
    end(at == NULL);

    begin("shifting");
    i = 4000;
    while (i) { /* case: shifting */
        visit(i);
        i >>= 1;
    }
    end(i);

    begin("pre_decrement");
    i = n;
    while (--i >= 0) visit(i); /* case: pre_decrement */
    end(i);

    begin("pointer_down");
    for (p = table + n; p > table; p -= 1) visit(*p); /* case: pointer_down */
    end(p - table);

    begin("do_with_advance");
    i = n, p = table;
    do visit(*p++); while (--i); /* case: do_with_advance */
    end(p - table + i);

    begin("do_counted_in_body");
    i = 0;
    do { /* case: do_counted_in_body */
        visit(i);
        i += 2;
    } while (i <= n);
    end(i);

    begin("do_runs_once");
    i = 50;
    do { visit(i); } while (i++ < n); /* case: do_runs_once */
    end(i);

    begin("goto_inside");
    p = table;
    for (i = 0; i < n; i++) { /* case: goto_inside */
        if (n > 0) goto show;
        visit(-1);
    show:
        visit(*p);
        p++;
    }
    end(p - table);

    begin("under_labels");
    count = 0;
    switch (n) {
    case 11:
    again:
        for (at = list; at; at = at->next) if (count) visit(at->value); /* case: under_labels */
        if (!count++) goto again;
        break;
    default:
        break;
    }
    end(count);

    begin("switch_inside");
    for (i = 0; i < n; i++) switch (i % 2) { case 0: visit(i); break; default: visit(-i); } /* case: switch_inside */
    end(i);

    begin("else_inside");
    if (n)
        for (i = 1; i < 999; i *= 2) if (i < 0) visit(0); else visit(i); /* case: else_inside */
    else
        visit(-1);
    end(i);

    begin("header_macro");
    EACH(i, n) visit(i);
    end(i);
    begin("header_macro");
    EACH(j, 6) { if (n) visit(j); }
    end(j);

    begin("list_macro");
    if (n) EACH_NODE(at, list) visit(at->value); else visit(-1);
    end(at == NULL);

    begin("opening_macro");
    p = table;
    BEGIN_ROWS(p, n) visit(*p++); END_ROWS
    end(p - table);

    begin("body_parameter");
    REPEAT(n, { visit(r); })
    end(0);

    begin("two_types");
    OVER(int, n)
    end(0);
    begin("two_types");
    OVER(size_t, 7)
    end(0);

    begin("macro_clauses");
    for (CLAUSES(i)) visit(i); /* case: macro_clauses */
    end(i);

    begin("in_argument");
    p = table;
    TIMED(for (i = 0; i < n; i++) { visit(*p++); }); /* case: in_argument */
    end(p - table);

    begin("comma_in_argument");
    TIMED(for (i = 0, j = 9; i < n; i++, j--) visit(j);); /* case: comma_in_argument */
    end(j);

    begin("macro_body");
    for (i = 1; i < 999; i *= 2) SHOW(i) /* case: macro_body */
    TIMED(end(i););

    begin("template");
    end(sixteen(table, 3));
    begin("template");
    end(seven(table + 100, -2));

    begin("if_through_body");
    p = table;
    for (i = 0; i < n; i++) { /* case: if_through_body */
#if ELEVEN
        if (i) { visit(-1);
#else
        if (n) {
#endif
            visit(*p);
        }
        p += 2;
    }
    end(p - table);

    begin("split_header");
    for (i = 0; // where it starts  case: split_header
         i < /* the count */ n;
         i++, x--) // a remark
        visit(i); // another
    end(i + x);

    recurse(0, list);
    return 0;
}
