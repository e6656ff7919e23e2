#version 460
#extension GL_GOOGLE_include_directive : require

// The product in F32, for GPUs with no matrix cores. 16 x 16 threads each sum a lattice of the tile.
#include "common.glsl"
#include "product.glsl"

const uint ROWS = TILE_M / 16, COLUMNS = TILE_N / 16;

void main() {
    const uint x = gl_LocalInvocationID.x % 16, y = gl_LocalInvocationID.x / 16;
    float sums[ROWS * COLUMNS];
    [[unroll]] for (uint i = 0; i < ROWS * COLUMNS; i++) sums[i] = 0;
    begin();
    for (uint start = 0; start < cells; start += SLICE) {
        advance(start);
        for (uint cell = 0; cell < SLICE; cell++) {
            vec4 right[COLUMNS];
            [[unroll]] for (uint j = 0; j < COLUMNS; j++) right[j] = uintBitsToFloat(tile[(TILE_M + 16 * j + x) * STRIDE + cell]);
            [[unroll]] for (uint i = 0; i < ROWS; i++) {
                const vec4 left = uintBitsToFloat(tile[(16 * i + y) * STRIDE + cell]);
                [[unroll]] for (uint j = 0; j < COLUMNS; j++) sums[i * COLUMNS + j] += dot(left, right[j]);
            }
        }
    }
    [[unroll]] for (uint i = 0; i < ROWS * COLUMNS; i++) put(i / COLUMNS * 16 + y, i % COLUMNS * 16 + x, sums[i]);
}
