#version 460
#extension GL_GOOGLE_include_directive : require

// The product on matrix cores, which take half floats. Each subgroup sums a part of the tile, in fragments.
//
// With two planes, three products stand for one in F32: high * high, high * low and low * high. Matrix cores truncate
// as they add, which would shrink a long sum, so they only ever sum 32 terms, and ordinary additions do the rest.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#include "common.glsl"
#include "product.glsl"

layout(constant_id = 5) const uint PARTS_M = 2;
layout(constant_id = 6) const uint PARTS_N = 2;
layout(constant_id = 7) const uint M = 16;
layout(constant_id = 8) const uint N = 16;
layout(constant_id = 9) const uint K = 16;

const uint ROWS = TILE_M / PARTS_M / M, COLUMNS = TILE_N / PARTS_N / N;

#define Left coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>

void main() {
    const uint top = gl_SubgroupID / PARTS_N * ROWS * M, side = gl_SubgroupID % PARTS_N * COLUMNS * N;
    Sums sums[ROWS * COLUMNS], totals[ROWS * COLUMNS];
    [[unroll]] for (uint i = 0; i < ROWS * COLUMNS; i++) sums[i] = totals[i] = Sums(0);
    begin();
    [[dont_unroll]] for (uint start = 0; start < cells; start += SLICE) {
        advance(start);
        [[unroll]] for (uint cell = 0; cell < SLICE; cell += K / 8) {
            Right right[COLUMNS * PLANES];
            [[unroll]] for (uint j = 0; j < COLUMNS * PLANES; j++) {
                const uint place = (TILE_M + side + j / PLANES * N) * STRIDE + j % PLANES * SLICE + cell;
                coopMatLoad(right[j], tile, place, STRIDE, gl_CooperativeMatrixLayoutColumnMajor);
            }
            [[unroll]] for (uint i = 0; i < ROWS; i++) {
                Left high, low;
                const uint place = (top + i * M) * STRIDE + cell;
                coopMatLoad(high, tile, place, STRIDE, gl_CooperativeMatrixLayoutRowMajor);
                if (PLANES == 2) coopMatLoad(low, tile, place + SLICE, STRIDE, gl_CooperativeMatrixLayoutRowMajor);
                [[unroll]] for (uint j = 0; j < COLUMNS; j++) {
                    Sums sum = sums[i * COLUMNS + j];
                    if (PLANES == 2) {
                        sum = coopMatMulAdd(low, right[j * PLANES], sum);
                        sum = coopMatMulAdd(high, right[j * PLANES + PLANES - 1], sum);
                    }
                    sum = coopMatMulAdd(high, right[j * PLANES], sum);
                    if (PLANES == 2 && (cell + K / 8) % 4 == 0) {
                        totals[i * COLUMNS + j] += sum;
                        sum = Sums(0);
                    }
                    sums[i * COLUMNS + j] = sum;
                }
            }
        }
    }

    // Only memory tells which lane holds which sum, so the fragments pass through the tile, a band at a time.
    const uint across = TILE_N / 4 + 1, band = gl_SubgroupID / PARTS_N * M * across;
    [[unroll]] for (uint i = 0; i < ROWS; i++) {
        barrier();
        [[unroll]] for (uint j = 0; j < COLUMNS; j++) {
            if (PLANES == 2) sums[i * COLUMNS + j] = totals[i * COLUMNS + j];
            coopMatStore(sums[i * COLUMNS + j], tile, band + (side + j * N) / 4, across, gl_CooperativeMatrixLayoutRowMajor);
        }
        barrier();
        const uint cell = gl_LocalInvocationID.x % (TILE_N / 4);
        [[dont_unroll]] for (uint line = gl_LocalInvocationID.x / (TILE_N / 4); line < PARTS_M * M; line += 4 * THREADS / TILE_N) {
            put_four((line / M * ROWS + i) * M + line % M, 4 * cell, uintBitsToFloat(tile[line * across + cell]));
        }
    }
}
