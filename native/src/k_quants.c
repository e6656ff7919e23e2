/* Unpacks GGUF's K formats. A block has 256 values, in runs that each have a small whole scale of their own. */
#include "layout.h"

static float half_at(const uint8_t *bytes) { return from_halves((ints){bytes[0] | bytes[1] << 8})[0]; }

/* Q4_K and Q5_K: the units of the scales and of the minima, 12 bytes with 6 bits of both for each of 8 runs, the fifth
 * bits if there are any, and the lower four. Two runs share their bytes. */
INLINE void unpack_with_minima(const uint8_t *restrict block, const bool five_bits, float *restrict out) {
    const float scale_unit = half_at(block), minimum_unit = half_at(block + 2);
    const uint8_t *fifths = block + 16, *fours = fifths + (five_bits ? 32 : 0);
    for (int run = 0; run < 8; run++, out += 32) {
        const uint8_t *six = block + 4 + run % 4, *bytes = fours + run / 2 * 32;
        const float scale = scale_unit * (run < 4 ? six[0] & 63 : (six[8] & 15) | six[0] >> 6 << 4);
        const float minimum = minimum_unit * (run < 4 ? six[4] & 63 : six[8] >> 4 | six[4] >> 6 << 4);
        for (int i = 0; i < 32; i++) {
            out[i] = scale * ((bytes[i] >> run % 2 * 4 & 15) | (five_bits ? (fifths[i] >> run & 1) << 4 : 0)) - minimum;
        }
    }
}

/* Q6_K: the lower four bits, the upper two, a signed scale for each of 16 runs, and their unit. In each half of the
 * block, values that are 64 apart share their lower byte, and those 32 apart their upper one. */
INLINE void unpack_six_bits(const uint8_t *restrict block, float *restrict out) {
    const float unit = half_at(block + 208);
    for (int run = 0; run < 16; run++, out += 16) {
        const uint8_t *fours = block + run / 8 * 64 + run % 4 * 16, *twos = block + 128 + run / 8 * 32 + run % 2 * 16;
        const float scale = unit * (int8_t)block[192 + run];
        for (int i = 0; i < 16; i++) {
            out[i] = scale * (((fours[i] >> run / 4 % 2 * 4 & 15) | (twos[i] >> run / 2 % 4 * 2 & 3) << 4) - 32);
        }
    }
}

void KERNEL(unpack_k)(const Matrix *m, const char *from, int64_t n, float *out) {
    for (const float *end = out + n; out < end; out += m->block_values, from += m->block_bytes) {
        if (m->type == TYPE_Q4_K) unpack_with_minima((const uint8_t *)from, false, out);
        else if (m->type == TYPE_Q5_K) unpack_with_minima((const uint8_t *)from, true, out);
        else unpack_six_bits((const uint8_t *)from, out);
    }
}
