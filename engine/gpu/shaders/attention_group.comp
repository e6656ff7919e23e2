#version 460
#extension GL_GOOGLE_include_directive : require

// Attention on ROUNDED rows, with the scores never written to memory (Dao and others, FlashAttention).
//
// A group takes some queries of one head through all the keys. Whenever the highest score so far rises, what has been
// summed is scaled down to match.
#include "common.glsl"
#include "group.glsl"

layout(constant_id = 1) const uint QUERIES = 64;
layout(constant_id = 2) const uint HEAD = 64;
const uint KEYS = 64; // At a time. pack.comp pads the values' rows to this.

layout(push_constant) uniform Arguments {
    Singles result;
    Halves q;
    Floats q_scales;
    Halves k;
    Floats k_scales;
    Halves v; // A row for each column of a head.
    Floats v_scales;
    uint tokens, keys, heads, sharing;
    float sharpness; // For powers of two.
};

float score(const in uint row, const in uint column, const in float sum, const in uint query, const in uint key,
            const in uint left) {
    const float value = sum * (sharpness * q_scales.at[query + row]) * k_scales.at[key + min(column, left - 1)];
    return column < left ? value : -3e38;
}

float larger(const in float a, const in float b) { return max(a, b); }
float total(const in float a, const in float b) { return a + b; }
float either(const in float a, const in float b) { return a; }
float at_least(const in uint row, const in uint column, const in float a, const in float b) { return max(a, b); }
float power(const in uint row, const in uint column, const in float exponent) { return exp2(exponent); }

float finished(const in uint row, const in uint column, const in float sum, const in float shares, const in uint first) {
    return sum * v_scales.at[first + column] / shares;
}

void main() {
    const uint head = gl_WorkGroupID.z, key_head = head / sharing, top = tile_start(gl_WorkGroupID.x, QUERIES, tokens);
    const uint padded = (keys + KEYS - 1) / KEYS * KEYS;
    tensorLayoutNV<2> q_table = TABLE(createTensorLayoutNV(2), tokens, HEAD, HEAD);
    tensorLayoutNV<2> v_table = TABLE(createTensorLayoutNV(2), HEAD, padded, padded);
    tensorLayoutNV<2> k_table = TABLE(createTensorLayoutNV(2), keys, HEAD, HEAD);
    tensorLayoutNV<2, gl_CooperativeMatrixClampModeConstantNV> checked_k_table =
        TABLE(createTensorLayoutNV(2, gl_CooperativeMatrixClampModeConstantNV), keys, HEAD, HEAD);

    Left(QUERIES, HEAD) queries;
    coopMatLoadTensorNV(queries, q.at, head * tokens * HEAD, sliceTensorLayoutNV(q_table, top, QUERIES, 0, HEAD));
    Sums(QUERIES, HEAD) mixed = Sums(QUERIES, HEAD)(0), by_row;
    Sums(QUERIES, KEYS) highest = Sums(QUERIES, KEYS)(-3e38), shares = Sums(QUERIES, KEYS)(0);
    [[dont_unroll]] for (uint round = 0; round < padded / KEYS; round++) {
        const uint start = round * KEYS, first_key = key_head * keys * HEAD;
        Right(HEAD, KEYS) some_keys;
        if (start + KEYS <= keys) {
            coopMatLoadTensorNV(some_keys, k.at, first_key, sliceTensorLayoutNV(k_table, start, KEYS, 0, HEAD), TRANSPOSED);
        } else {
            coopMatLoadTensorNV(
                some_keys, k.at, first_key, sliceTensorLayoutNV(checked_k_table, start, KEYS, 0, HEAD), TRANSPOSED);
        }
        Sums(QUERIES, KEYS) scores = coopMatMulAdd(queries, some_keys, Sums(QUERIES, KEYS)(0)), now, shrink;
        coopMatPerElementNV(scores, scores, score, head * tokens + top, key_head * keys + start, keys - start);
        coopMatReduceNV(now, scores, gl_CooperativeMatrixReduceRowNV, larger);
        coopMatPerElementNV(now, now, at_least, highest);
        coopMatPerElementNV(scores, scores - now, power);
        coopMatPerElementNV(shrink, highest - now, power);
        coopMatReduceNV(by_row, shrink, gl_CooperativeMatrixReduceRowNV, either);
        highest = now;
        shares = shares * shrink + scores;

        Right(KEYS, HEAD) values;
        coopMatLoadTensorNV(
            values, v.at, key_head * padded * HEAD, sliceTensorLayoutNV(v_table, 0, HEAD, start, KEYS), TRANSPOSED);
        mixed = coopMatMulAdd(Left(QUERIES, KEYS)(scores), values, mixed * by_row);
    }

    coopMatReduceNV(by_row, shares, gl_CooperativeMatrixReduceRowNV, total);
    coopMatPerElementNV(mixed, mixed, finished, by_row, key_head * HEAD);
    const uint width = heads * HEAD;
    tensorLayoutNV<2> table = TABLE(createTensorLayoutNV(2), tokens, width, width);
    coopMatStoreTensorNV(mixed, result.at, head / heads * tokens * width,
                         sliceTensorLayoutNV(table, top, QUERIES, head % heads * HEAD, HEAD));
}
