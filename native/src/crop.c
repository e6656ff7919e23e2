/* Bilinear, at 32 places between two pixels, and rounded as OpenCV does. */
#include "crop.h"

#include <string.h>

#include "team.h"

#define BAND_ROWS 16
#define AT_ONCE 32 /* Places, so that the compiler can use vectors for them. */

typedef uint8_t Pair __attribute__((vector_size(8))); /* Two pixels side by side, and two bytes that do not count. */
typedef uint16_t Sums __attribute__((vector_size(16)));

/* In 32nds of a pixel, and at most two pixels outside the picture. Adding 1.5 * 2^52 rounds into the lowest bits. */
static inline int32_t fixed(double place, double count) {
    place = place > -2 ? place : -2;
    place = 32 * (place < count ? place : count) + 0x1.8p52;
    int64_t bits;
    memcpy(&bits, &place, sizeof bits);
    return (int32_t)bits;
}

static inline uint64_t colours_at(const Crop *c, const uint8_t *line, int64_t column) {
    const int64_t x = least(most(column, 0), c->columns - 1);
    const uint8_t *pixel = line + x * c->column_stride;
    return c->repeat_edges || x == column ? pixel[0] | pixel[1] << 8 | pixel[2] << 16 : 0;
}

/* `plain_columns` are those at which a pair can be read as it lies. */
static inline Pair pair_at(const Crop *c, int64_t row, int64_t column, uint64_t plain_columns) {
    const int64_t y = least(most(row, 0), c->rows - 1);
    const uint8_t *line = c->pixels + y * c->row_stride;
    uint64_t bytes = 0;
    if (y != row && !c->repeat_edges) return (Pair)bytes;
    if ((uint64_t)column < plain_columns) memcpy(&bytes, line + 3 * column, sizeof bytes);
    else bytes = colours_at(c, line, column) | colours_at(c, line, column + 1) << 24;
    return (Pair)bytes;
}

static void crop_row(const Crop *crop, int64_t number) {
    const Crop c = *crop;
    const double lower = (double)number / c.size - 0.5, step = 1.0 / c.size;
    const uint64_t plain_columns = c.column_stride == 3 ? most(c.columns - 2, 0) : 0;
    float *out = c.out + 3 * c.size * number;
    for (int first = 0; first < c.size; first += AT_ONCE) {
        int32_t x[AT_ONCE], y[AT_ONCE];
        for (int i = 0; i < AT_ONCE; i++) {
            const double further = (first + i) * step - 0.5;
            x[i] = fixed(c.across[0] * further + c.down[0] * lower + c.centre[0], c.columns);
            y[i] = fixed(c.across[1] * further + c.down[1] * lower + c.centre[1], c.rows);
        }
        for (int i = 0; i < least(AT_ONCE, c.size - first); i++, out += 3) {
            const int64_t column = x[i] >> 5, row = y[i] >> 5;
            const uint16_t right = x[i] & 31, down = y[i] & 31;
            const Pair upper = pair_at(&c, row, column, plain_columns), under = pair_at(&c, row + 1, column, plain_columns);
            const Sums tall = __builtin_convertvector(upper, Sums) * (uint16_t)(32 - down) + __builtin_convertvector(under, Sums) * down;
            for (int j = 0; j < 3; j++) out[j] = c.levels[(tall[j] * (32 - right) + tall[3 + j] * right + 512) >> 10];
        }
    }
}

static void crop_bands(const void *work, int64_t number, const Worker *worker) {
    const Crop *crop = work;
    (void)number;
    for (int64_t band; next_task(worker, groups_of(BAND_ROWS, crop->size), &band);) {
        for (int64_t row = band * BAND_ROWS; row < least((band + 1) * BAND_ROWS, crop->size); row++) crop_row(crop, row);
    }
}

bool km_crop(const Crop *crop, int threads) { return run_team(crop_bands, crop, 1, threads, (char *)crop->out, 0); }
