/* One row of a layer of a convolutional network. Channels lie across the lanes.
 *
 * Each result is one sum in a fixed order, so it does not depend on how the work was divided.
 */
#include "layout.h"

#if LANES == 16 || defined(NEON) /* These have 32 registers. */
#define PIXELS(vectors) 8
#else
#define PIXELS(vectors) (vectors == 3 ? 4 : 6)
#endif
#define RUN 8 /* The pixels that CONVOLVE_EACH sums at once. */

INLINE floats at(const float *from) { return load(from, LANES); }

INLINE floats at_least(floats x, floats low) {
#if defined(__AVX2__)
    return X86(max_ps)(x, low);
#elif defined(NEON)
    return vmaxq_f32(x, low);
#else
    return larger(x, low);
#endif
}

INLINE floats at_most(floats x, floats high) {
#if defined(__AVX2__)
    return X86(min_ps)(x, high);
#elif defined(NEON)
    return vminq_f32(x, high);
#else
    return choose(x < high, x, high);
#endif
}

INLINE floats relu6(floats x) { return at_most(at_least(x, broadcast(0)), broadcast(6)); }

/* Output pixels from `first` up to `end`, whose windows are inside the map from their column `left` up to `right`. */
typedef struct {
    int64_t first, end, left, right;
} Span;

/* A short last tile repeats its last pixel. The weights that follow these are fetched meanwhile. */
INLINE void convolve_strip(const Layer *l, const LayerRow *row, Span span, int64_t channel, const int vectors) {
    const int pixels = PIXELS(vectors);
    const int64_t size = l->size, line = size * l->channels * LANES, panel = size * line;
    const int64_t depth = (span.right - span.left) * l->channels, pitch = l->out.pitch, step = l->stride * l->in.pitch;
    const int64_t fetched = 4 * LANES * vectors / groups_of(pixels, span.end - span.first);
    const float *weights = l->weights + channel / LANES * panel + span.left * l->channels * LANES, *bias = l->bias + channel;
    const bool clips = l->relu6;
    float *out = row->out + channel;
    uintptr_t ahead = (uintptr_t)weights + 4 * vectors * panel;
    for (int64_t x = span.first; x < span.end; x += pixels) {
        const int64_t last = span.end - 1 - x, start = x * step + (span.left - l->left) * l->in.pitch;
        floats sums[8][3];
        UNROLL for (int p = 0; p < pixels; p++) UNROLL for (int v = 0; v < vectors; v++) sums[p][v] = at(bias + v * LANES);
        for (int64_t y = 0; y < size; y++) {
            if (!row->in[y]) continue;
            const float *from[8], *w = weights + y * line;
            UNROLL for (int p = 0; p < pixels; p++) from[p] = row->in[y] + start + least(p, last) * step;
            for (int64_t k = 0; k < depth; k++, w += LANES, ahead += fetched) {
                __builtin_prefetch((const void *)ahead, 0, 2);
                floats b[3];
                UNROLL for (int v = 0; v < vectors; v++) b[v] = at(w + v * panel);
                UNROLL for (int p = 0; p < pixels; p++) {
                    UNROLL for (int v = 0; v < vectors; v++) sums[p][v] += broadcast(from[p][k]) * b[v];
                }
            }
        }
        if (clips) UNROLL for (int p = 0; p < pixels; p++) UNROLL for (int v = 0; v < vectors; v++) sums[p][v] = relu6(sums[p][v]);
        UNROLL for (int p = 0; p < pixels; p++) {
            UNROLL for (int v = 0; v < vectors; v++) store(out + (x + least(p, last)) * pitch + v * LANES, sums[p][v], LANES);
        }
    }
}

__attribute__((noinline)) static void convolve_span(const Layer *l, const LayerRow *row, Span span) {
    for (int64_t channel = row->first, vectors; channel < row->end; channel += vectors * LANES) {
        const int64_t left = (row->end - channel) / LANES;
        vectors = left == 4 ? 2 : least(left, 3); /* One vector alone is slow. */
        if (vectors == 3) convolve_strip(l, row, span, channel, 3);
        else if (vectors == 2) convolve_strip(l, row, span, channel, 2);
        else convolve_strip(l, row, span, channel, 1);
    }
}

static void convolve(const Layer *l, const LayerRow *row) {
    const int64_t inside = least(l->out.columns, (l->in.columns + l->left - l->size) / l->stride + 1);
    for (Span span = {0}; span.first < l->out.columns; span.first = span.end) {
        const int64_t start = span.first * l->stride - l->left;
        span.left = most(-start, 0), span.right = least(l->size, l->in.columns - start);
        span.end = span.right - span.left == l->size ? inside : span.first + 1;
        convolve_span(l, row, span);
    }
}

/* Each input is read once, and added to every sum whose window holds it. */
INLINE void convolve_run(const Layer *l, const LayerRow *row, int64_t x, const int size, const int stride, const bool at_edge) {
    const int64_t start = x * stride - l->left, columns = l->in.columns, pitch = l->in.pitch, out_pitch = l->out.pitch;
    const int64_t count = l->out.columns - x, end = row->end;
    const float *weights = l->weights, *bias = l->bias;
    const bool clips = l->relu6;
    float *out = row->out + x * out_pitch;
    for (int64_t channel = row->first; channel < end; channel += LANES) {
        floats sums[RUN], w[5];
        UNROLL for (int p = 0; p < RUN; p++) sums[p] = at(bias + channel);
        _Pragma("GCC unroll 1") for (int y = 0; y < size; y++) {
            const float *in = row->in[y];
            if (!in) continue;
            UNROLL for (int i = 0; i < size; i++) w[i] = at(weights + channel * size * size + (y * size + i) * LANES);
            int64_t place = start * pitch + channel;
            _Pragma("GCC unroll 32") for (int i = 0; i < (RUN - 1) * stride + size; i++, place += pitch) {
                __asm__("" : "+r"(place)); /* Or compilers keep an address for each input, and run out of registers. */
                if (at_edge && (uint64_t)(start + i) >= (uint64_t)columns) continue;
                const floats value = at(in + place);
                UNROLL for (int j = i % stride; j < size; j += stride) {
                    if (i >= j && (i - j) / stride < RUN) sums[(i - j) / stride] += value * w[j];
                }
            }
        }
        if (clips) UNROLL for (int p = 0; p < RUN; p++) sums[p] = relu6(sums[p]);
        UNROLL for (int p = 0; p < RUN; p++) {
            if (!at_edge || p < count) store(out + p * out_pitch + channel, sums[p], LANES);
        }
    }
}

INLINE void convolve_runs(const Layer *l, const LayerRow *row, const int size, const int stride) {
    for (int64_t x = 0; x < l->out.columns; x += RUN) {
        const bool inside = x * stride >= l->left && (x + RUN - 1) * stride - l->left + size <= l->in.columns;
        if (inside && x + RUN <= l->out.columns) convolve_run(l, row, x, size, stride, false);
        else convolve_run(l, row, x, size, stride, true);
    }
}

static void convolve_each(const Layer *l, const LayerRow *row) {
    if (l->size == 1) convolve_runs(l, row, 1, 1);
    else if (l->size == 3 && l->stride == 1) convolve_runs(l, row, 3, 1);
    else if (l->size == 3) convolve_runs(l, row, 3, 2);
    else if (l->stride == 1) convolve_runs(l, row, 5, 1);
    else convolve_runs(l, row, 5, 2);
}

/* Set each vector of the row, at column x and channel c. Copies tell the compiler that no store changes the bounds. */
#define SET_ROW(...)                                                                                                   \
    const int64_t columns = l->out.columns, pitch = l->out.pitch, first = row->first, end = row->end;                  \
    float *out = row->out;                                                                                             \
    for (int64_t x = 0; x < columns; x++, out += pitch)                                                                \
        for (int64_t c = first; c < end; c += LANES) store(out + c, (__VA_ARGS__), LANES)

static void max_pool(const Layer *l, const LayerRow *row) {
    const float *upper = row->in[0], *lower = row->in[1];
    SET_ROW(at_least(at_least(at(upper + 2 * x * pitch + c), at(upper + (2 * x + 1) * pitch + c)),
                     at_least(at(lower + 2 * x * pitch + c), at(lower + (2 * x + 1) * pitch + c))));
}

INLINE floats mixed(floats near, floats far) { return 0.75f * near + 0.25f * far; }

/* Bilinear, between pixel centres. */
static void double_size(const Layer *l, const LayerRow *row, int64_t y) {
    const float *near = row->in[1 - y % 2], *far = row->in[y % 2] ? row->in[y % 2] : near;
    const int64_t last = l->in.columns - 1, pitch = l->out.pitch;
    for (int64_t c = row->first; c < row->end; c += LANES) {
        floats here = mixed(at(near + c), at(far + c)), before = here;
        float *out = row->out + c;
        for (int64_t x = 0; x <= last; x++, out += 2 * pitch) {
            const int64_t next = least(x + 1, last) * pitch + c;
            const floats after = mixed(at(near + next), at(far + next));
            store(out, mixed(here, before), LANES), store(out + pitch, mixed(here, after), LANES);
            before = here, here = after;
        }
    }
}

static void depth_to_space(const Layer *l, const LayerRow *row, int64_t y) {
    SET_ROW(load(row->in[0] + x / 2 * l->in.pitch + (y % 2 * 2 + x % 2) * l->channels + c, l->channels - c));
}

INLINE floats activated(floats x, floats slope, floats cap) {
    return at_most(at_least(x, broadcast(0)) + slope * at_most(x, broadcast(0)), cap);
}

static void add_and_activate(const Layer *l, const LayerRow *row) {
    const int64_t added_pitch = l->added.pitch;
    const float *added = row->added, *slopes = l->slopes;
    const floats cap = broadcast(l->cap);
    SET_ROW(({
        floats sum = at(out + c);
        if (c < added_pitch) sum += at(added + x * added_pitch + c);
        if (slopes) sum = activated(sum, at(slopes + c), cap);
        sum;
    }));
}

void KERNEL(layer_row)(const Layer *l, const LayerRow *row, int64_t y) {
    if (l->kind == CONVOLVE) convolve(l, row);
    else if (l->kind == CONVOLVE_EACH) convolve_each(l, row);
    else if (l->kind == MAX_POOL) max_pool(l, row);
    else if (l->kind == DOUBLE) double_size(l, row, y);
    else depth_to_space(l, row, y);
    if (l->added.pitch || l->slopes) add_and_activate(l, row);
}
