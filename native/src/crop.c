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

static Pair pair_anywhere(const Crop *c, int64_t row, int64_t column) {
    uint8_t bytes[sizeof(Pair)] = {0};
    for (int i = 0; i < 2; i++) {
        const int64_t y = least(most(row, 0), c->rows - 1), x = least(most(column + i, 0), c->columns - 1);
        const bool shows = c->repeat_edges || (y == row && x == column + i);
        if (shows) memcpy(bytes + 3 * i, c->pixels + y * c->row_stride + x * c->column_stride, 3);
    }
    Pair pair;
    return memcpy(&pair, bytes, sizeof pair), pair;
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
            Pair upper, under;
            if ((uint64_t)column < plain_columns && (uint64_t)row < (uint64_t)c.rows - 1) {
                const uint8_t *pixel = c.pixels + row * c.row_stride + 3 * column;
                memcpy(&upper, pixel, sizeof upper), memcpy(&under, pixel + c.row_stride, sizeof under);
            } else {
                upper = pair_anywhere(crop, row, column), under = pair_anywhere(crop, row + 1, column);
            }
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
