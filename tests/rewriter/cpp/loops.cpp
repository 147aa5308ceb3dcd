// Each case prints the values that its iterations saw, and then its state.
#include <algorithm>
#include <cassert>
#include <cstdio>
#include <list>
#include <map>
#include <vector>

static void begin(const char *name) { std::printf("%s:", name); }
static void note(long value) { std::printf(" %ld", value); }
static void end(long state) { std::printf(" | %ld\n", state); }

static void store(std::vector<int> &v, int at, int value) { v[at] = value; }
static int alive;
struct Guard {
    Guard() { alive++; }
    ~Guard() { alive--; }
};
struct Link { int value; Link *next; };
struct Cursor {
    int *at;
    int &operator*() { return *at; }
    Cursor &operator++() { ++at; return *this; }
    bool operator!=(const Cursor &other) const { return at != other.at; }
};
struct Pair {
    float x, y;
    Pair(float a, float b) : x(a), y(b) {}
    void operator+=(const Pair &other) { x += other.x, y += other.y; }
};
template <int W, int H> struct Area { static const int value = W * H; };

namespace shapes {
class Image {
  public:
    explicit Image(int n) : width_(n), pixels_(n), at_(0) {
        begin("constructor");
        for (int x = 0; x < width_; x++) note(x); /* case: constructor */
        end(0);
    }
    int width() const { return width_; }
    void getter() const;
    void operator()(int n) {
        std::vector<int> seen;
        while (at_ < n) { seen.push_back(at_); ++at_; } /* case: member_cursor */
        begin("member_cursor");
        std::for_each(seen.begin(), seen.end(), note);
        end(at_);
    }

  private:
    int width_;
    std::vector<int> pixels_;
    int at_;
};

void Image::getter() const {
    begin("getter");
    for (int x = 0; x < width(); x++) note(x); /* case: getter */
    end(0);
}
} // namespace shapes

template <class In, class Out> void transfer(In first, In last, Out out) {
    const Out start = out;
    begin("templated");
    while (first != last) { note(*first); *out++ = *first++; } /* case: templated */
    end(std::distance(start, out));
}

template <class T, int N> struct Fixed {
    T values[N];
    void run() {
        begin("fixed");
        for (int i = 0; i < N; i++) { values[i] = T(); note(i); } /* case: fixed */
        end(0);
    }
};

int main() {
    std::vector<int> v, w(64);
    std::map<int, int> m;
    for (int i = 0; i < 11; i++) v.push_back(m[i] = i * 3);
    std::list<int> l(v.begin(), v.end());
    shapes::Image image(11);
    image.getter();
    image(11);
    transfer(v.begin(), v.end(), w.begin());
    transfer(l.begin(), l.end(), &w[0]);
    Fixed<char, 9>().run();
    Fixed<double, 4>().run();

    begin("size");
    for (size_t i = 0; i < v.size(); ++i) { Guard guard; note(v[i]); } /* case: size */
    end(alive);
    begin("iterator");
    for (std::map<int, int>::iterator it = m.begin(); it != m.end(); ++it) note(it->second); /* case: iterator */
    end(0);

    begin("erase");
    std::list<int>::iterator it = l.begin();
    while (it != l.end()) { /* case: erase */
        note(*it);
        if (*it % 2) it = l.erase(it);
        else ++it;
    }
    end(l.size());

    begin("erase_behind");
    std::map<int, int>::iterator entry = m.begin();
    while (entry != m.end()) { /* case: erase_behind */
        note(entry->first);
        if (entry->first % 3) m.erase(entry++);
        else ++entry;
    }
    end(m.size());

    begin("merge");
    std::vector<int>::iterator low = v.begin(), high = v.begin() + 3, merged = w.begin();
    while (low != v.end() && high != v.end()) { /* case: merge */
        note(merged - w.begin());
        *merged++ = *low < *high ? *low++ : *high++;
    }
    end(low - v.begin());

    begin("offset");
    int offset = 0;
    for (int y = 0; y < 9; y++) { std::fill_n(w.begin() + offset, 2, y); note(offset); offset += 2; } /* case: offset */
    end(offset);

    begin("setter");
    int slot = 0;
    for (int y = 0; y < 9; y++) { note(slot); store(w, slot++, y); } /* case: setter */
    end(slot);

    begin("own_iterator");
    Cursor at = {&v[0]}, last = {&v[0] + 11};
    do { note(*at); ++at; } while (at != last); /* case: own_iterator */
    end(at.at - &v[0]);

    begin("endless");
    int j = 0;
    for (;;) { /* case: endless */
        assert(j < 11);
        note(v[j]);
        if (j == 10) break;
        ++j;
    }
    end(j);

    begin("rows");
    int *out = &w[0];
    for (int y = 0; y < 7; y++) { /* case: rows */
        note(out - &w[0]);
        for (int x = 0; x < y; x++) *out++ = x; /* case: columns */
    }
    end(out - &w[0]);

    begin("links");
    Link c = {3, 0}, b = {2, &c}, a = {1, &b};
    Link *link = &a;
    while (link) { note(link->value); link = link->next; } /* case: links */
    end(0);

    begin("caught");
    for (int i = 0; i < 9; i++) { /* case: caught */
        try { Guard guard; throw i; } catch (int thrown) { note(thrown); }
    }
    end(alive);

    begin("running_total");
    const Pair steps[3] = {Pair(1, 2), Pair(3, 4), Pair(5, 6)};
    Pair total(0, 0);
    double phase = 0;
    for (int i = 0; i < 9; i++) { /* case: running_total */
        note(static_cast<long>(total.y + 100 * phase));
        total += steps[i % 3];
        phase += 0.5;
    }
    end(static_cast<long>(total.x));

    begin("comma");
    for (int i = 0; i < Area<3, 4>::value; i++) note(i); /* case: comma */
    end(0);

    begin("in_words");
    for (int i = 0; i < 9 or i < j; i++) note(i); /* case: in_words */
    end(0);

#if __cplusplus >= 201703L
    begin("declaring");
    out = &w[0];
    for (int i = 0; i < 9; i++) { /* case: declaring */
        note(out - &w[0]);
        if (int odd = i % 2) *out++ = odd;
        else { out[1] = 0; out += 2; }
    }
    end(out - &w[0]);
#endif

#if __cplusplus >= 201103L
    begin("range");
    auto to = w.begin();
    for (const auto &value : v) { note(value); *to++ = value; } /* case: range */
    end(to - w.begin());

    begin("ranges");
    to = w.begin();
    for (int y = 0; y < 5; y++) { /* case: ranges */
        note(to - w.begin());
        for (int value : v) *to++ = value;
    }
    end(to - w.begin());

    begin("lambda");
    int k = 0;
    auto fill = [&](int n) {
        for (int i = 0; i < n; i++) { w[k] = i; std::printf(" %d", k++); } /* case: lambda */
    };
    fill(10);
    end(k);
#endif
}
