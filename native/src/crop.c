/* Cuts a turned square out of a picture: bilinear, at 32 places between two pixels, and rounded as OpenCV does. */
#include <string.h>

#include "team.h"

#define FIELD 21   /* Bits for each colour's sum, so that one multiplication serves all three. */
#define BAND_ROWS 16

/* Also in engine/cpu/crop.py. */
typedef struct {
    const uint8_t *pixels; /* RGB, with strides in bytes. */
    int64_t rows, columns, row_stride, column_stride;
    double centre[2], across[2], down[2]; /* The square's, in pixels. */
    int64_t size, repeat_edges;
    const float *levels; /* What each of the 256 values of a colour becomes. */
    float *out;          /* [size, size, 3] */
} Crop;

/* In 32nds of a pixel, from two pixels before the picture. Adding 1.5 * 2^52 rounds into the lowest bits. */
static inline int64_t fixed(double place, int64_t count) {
    place = place > -2 ? place : -2;
    place = 32 * (place < count ? place : count) + 0x1.8p52;
    int64_t bits;
    memcpy(&bits, &place, sizeof bits);
    return (int32_t)bits + 64;
}

static inline uint64_t colours(const uint8_t *pixel) {
    return pixel[0] | (uint64_t)pixel[1] << FIELD | (uint64_t)pixel[2] << 2 * FIELD;
}

static uint64_t colours_at(const Crop *c, int64_t row, int64_t column) {
    const int64_t y = least(most(row, 0), c->rows - 1), x = least(most(column, 0), c->columns - 1);
    return c->repeat_edges || (y == row && x == column) ? colours(c->pixels + y * c->row_stride + x * c->column_stride) : 0;
}

static void crop_row(const Crop *crop, int64_t number) {
    const Crop c = *crop;
    const double lower = (double)number / c.size - 0.5, step = 1.0 / c.size;
    float *out = c.out + 3 * c.size * number;
    for (int64_t i = 0; i < c.size; i++) {
        const double further = i * step - 0.5;
        const int64_t x = fixed(c.across[0] * further + c.down[0] * lower + c.centre[0], c.columns);
        const int64_t y = fixed(c.across[1] * further + c.down[1] * lower + c.centre[1], c.rows);
        const int64_t column = (x >> 5) - 2, row = (y >> 5) - 2, right = x & 31, down = y & 31;
        uint64_t near[2][2];
        if ((uint64_t)column < (uint64_t)c.columns - 1 && (uint64_t)row < (uint64_t)c.rows - 1) {
            const uint8_t *pixel = c.pixels + row * c.row_stride + column * c.column_stride;
            for (int j = 0; j < 4; j++) near[j / 2][j % 2] = colours(pixel + j / 2 * c.row_stride + j % 2 * c.column_stride);
        } else {
            for (int j = 0; j < 4; j++) near[j / 2][j % 2] = colours_at(crop, row + j / 2, column + j % 2);
        }
        const uint64_t sums = (32 - down) * ((32 - right) * near[0][0] + right * near[0][1]) +
                              down * ((32 - right) * near[1][0] + right * near[1][1]) + 512 * colours((uint8_t[]){1, 1, 1});
        for (int j = 0; j < 3; j++) *out++ = c.levels[sums >> (j * FIELD + 10) & 255];
    }
}

static void crop_bands(const void *work, int64_t number, const Worker *worker) {
    const Crop *crop = work;
    (void)number;
    for (int64_t band; next_task(worker, groups_of(BAND_ROWS, crop->size), &band);) {
        for (int64_t row = band * BAND_ROWS; row < least((band + 1) * BAND_ROWS, crop->size); row++) crop_row(crop, row);
    }
}

/* False if memory is short. */
KM_API bool km_crop(const Crop *crop, int threads) { return run_team(crop_bands, crop, 1, threads, (char *)crop->out, 0); }
