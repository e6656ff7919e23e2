// What both products share: result = (a * transpose(b) + bias) * gain + addend, of rows as pack.comp leaves them.
//
// A group makes one tile of the result. It brings a slice of both sides into shared memory, and has the next slice on
// its way meanwhile. Every sum runs in the order of depth, so a row's result does not depend on the tile or the batch.
layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 256;
layout(constant_id = 1) const uint TILE_M = 64;
layout(constant_id = 2) const uint TILE_N = 64;
layout(constant_id = 3) const uint SLICE = 8;  // In 16-byte cells.
layout(constant_id = 4) const uint PLANES = 1; // Two for SPLIT.

layout(push_constant) uniform Arguments {
    Floats result;
    Quads a;
    Floats a_scales;
    Quads b;
    Floats b_scales, bias, gain, addend; // The addend is laid out like the result.
    uint m, n, cells;      // Rows of a and of b for each head, and the cells in one plane of a row.
    uint heads, sharing;   // So many heads of a share one of b.
    uint given;            // A bit for each of bias, gain and addend; and one if fours of the result are aligned.
    uint strides[3];       // Of the result: batch, head, row.
};

const uint ROW = PLANES * SLICE, STRIDE = ROW + 1; // The spare cell spreads the rows over the memory banks.
const uint A_LOADS = TILE_M * ROW / THREADS, LOADS = (TILE_M + TILE_N) * ROW / THREADS;

shared uvec4 tile[(TILE_M + TILE_N) * STRIDE]; // The rows of a, then those of b.
shared float row_scales[TILE_M], column_scales[TILE_N], biases[TILE_N], gains[TILE_N];
uvec4 coming[LOADS];

uint first_row() { return gl_WorkGroupID.x * TILE_M; }
uint first_column() { return gl_WorkGroupID.y * TILE_N; }
// A tile that reaches past the end repeats the last row.
uint a_row(uint row) { return gl_WorkGroupID.z * m + min(first_row() + row, m - 1); }
uint b_row(uint row) { return gl_WorkGroupID.z / sharing * n + min(first_column() + row, n - 1); }

void fetch(uint start) {
    const uint thread = gl_LocalInvocationID.x, cell = thread % ROW / SLICE * cells + thread % SLICE + start;
    [[unroll]] for (uint i = 0; i < LOADS; i++) {
        const uint row = i * (THREADS / ROW) + thread / ROW;
        coming[i] = i < A_LOADS ? a.at[a_row(row) * PLANES * cells + cell] : b.at[b_row(row - TILE_M) * PLANES * cells + cell];
    }
}

void begin() {
    fetch(0);
    for (uint i = gl_LocalInvocationID.x; i < TILE_M; i += THREADS) row_scales[i] = a_scales.at[a_row(i)];
    for (uint i = gl_LocalInvocationID.x; i < TILE_N; i += THREADS) {
        column_scales[i] = b_scales.at[b_row(i)];
        biases[i] = (given & 1) != 0 ? bias.at[b_row(i)] : 0;
        gains[i] = (given & 2) != 0 ? gain.at[b_row(i)] : 1;
    }
}

// Put the slice at `start` into the tile.
void advance(uint start) {
    const uint thread = gl_LocalInvocationID.x;
    barrier();
    [[unroll]] for (uint i = 0; i < LOADS; i++) tile[(i * (THREADS / ROW) + thread / ROW) * STRIDE + thread % ROW] = coming[i];
    barrier();
    if (start + SLICE < cells) fetch(start + SLICE);
}

uint place_of(uint row, uint column) {
    const uint head = gl_WorkGroupID.z / heads * strides[0] + gl_WorkGroupID.z % heads * strides[1];
    return head + (first_row() + row) * strides[2] + first_column() + column;
}

float finished(uint row, uint column, float sum) {
    precise float value = fma(sum * row_scales[row], column_scales[column], biases[column]) * gains[column];
    return value;
}

void put(uint row, uint column, float sum) {
    if (first_row() + row >= m || first_column() + column >= n) return;
    const uint place = place_of(row, column);
    result.at[place] = finished(row, column, sum) + ((given & 4) != 0 ? addend.at[place] : 0);
}

void put_four(uint row, uint column, vec4 sums) {
    if (first_row() + row >= m) return;
    if ((given & 8) == 0 || first_column() + column + 4 > n) {
        [[unroll]] for (uint i = 0; i < 4; i++) put(row, column + i, sums[i]);
        return;
    }
    const uint place = place_of(row, column) / 4;
    [[unroll]] for (uint i = 0; i < 4; i++) sums[i] = finished(row, column + i, sums[i]);
    if ((given & 4) != 0) sums += uintBitsToFloat(Quads(addend).at[place]);
    Quads(result).at[place] = floatBitsToUint(sums);
}
