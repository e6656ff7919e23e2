#version 460
#extension GL_GOOGLE_include_directive : require

// product.glsl's result for one matrix of ROUNDED rows, no smaller than a tile.
#include "common.glsl"
#include "group.glsl"

layout(constant_id = 1) const uint TILE_M = 128;
layout(constant_id = 2) const uint TILE_N = 128;
layout(constant_id = 3) const uint SLICE = 64; // In values.
layout(constant_id = 4) const uint AHEAD = 4;  // Slices in one round of the loop.
layout(constant_id = 5) const uint GIVEN = 0;  // A bit for each of bias, gain and addend.

layout(push_constant) uniform Arguments {
    Singles result;
    Halves a;
    Floats a_scales;
    Halves b;
    Floats b_scales, bias, gain;
    Singles addend;
    uint m, n, depth;
};

float finished(const in uint row, const in uint column, const in float sum, const in uint top, const in uint side) {
    const float shift = (GIVEN & 1) != 0 ? bias.at[side + column] : 0;
    const float factor = (GIVEN & 2) != 0 ? gain.at[side + column] : 1;
    precise float value = fma(sum * a_scales.at[top + row], b_scales.at[side + column], shift) * factor;
    return value;
}

void main() {
    const uint top = tile_start(gl_WorkGroupID.x, TILE_M, m), side = tile_start(gl_WorkGroupID.y, TILE_N, n) & ~7u;
    tensorLayoutNV<2> a_table = TABLE(createTensorLayoutNV(2), m, depth, depth);
    tensorLayoutNV<2> b_table = TABLE(createTensorLayoutNV(2), n, depth, depth);
    Sums(TILE_M, TILE_N) sums = Sums(TILE_M, TILE_N)(0);
    [[dont_unroll]] for (uint round = 0; round < depth / (SLICE * AHEAD); round++) {
        [[unroll]] for (uint i = 0; i < AHEAD; i++) {
            const uint start = (round * AHEAD + i) * SLICE;
            Left(TILE_M, SLICE) left;
            Right(SLICE, TILE_N) right;
            coopMatLoadTensorNV(left, a.at, 0, sliceTensorLayoutNV(a_table, top, TILE_M, start, SLICE));
            coopMatLoadTensorNV(right, b.at, 0, sliceTensorLayoutNV(b_table, side, TILE_N, start, SLICE), TRANSPOSED);
            sums = coopMatMulAdd(left, right, sums);
        }
    }

    coopMatPerElementNV(sums, sums, finished, top, side);
    tensorLayoutNV<2> place = sliceTensorLayoutNV(TABLE(createTensorLayoutNV(2), m, n, n), top, TILE_M, side, TILE_N);
    if ((GIVEN & 4) != 0) {
        Sums(TILE_M, TILE_N) added;
        coopMatLoadTensorNV(added, addend.at, 0, place);
        sums += added;
    }
    coopMatStoreTensorNV(sums, result.at, 0, place);
}
