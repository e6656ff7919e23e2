#version 460
#extension GL_GOOGLE_include_directive : require

// Makes one side of a product: rows padded with zeros, each with a scale of its own.
//
// The scale is the power of two that brings the row's largest value just under 2^15, so half floats neither overflow
// nor lose small rows. A SPLIT row is its rounded values, then what the rounding left over.
#include "common.glsl"
#include "stored.glsl"
#include "team.glsl"

layout(constant_id = 2) const uint FORM = 0;
layout(constant_id = 3) const uint TYPE = 0;
layout(constant_id = 4) const uint OPERATION = 0; // Applied first.

layout(push_constant) uniform Arguments {
    Pairs result;
    Floats scales;
    Words a;
    Floats b; // GATE's second operand, with the strides of the first.
    uint rows, heads, tokens, depth, padded; // Rows are counted over [batch, heads, tokens].
    float sharpness;                         // SOFTMAX multiplies by it first.
    uint strides[4];
};

// By its bits, since drivers differ in how they round to half floats.
vec4 rounded(vec4 v) { return mix(uintBitsToFloat((floatBitsToUint(v) + 0x1000u) & 0xffffe000u), v, isnan(v)); }
uvec2 halves(vec4 v) { return uvec2(packHalf2x16(v.xy), packHalf2x16(v.zw)); }

void main() {
    const uint row = min(team(), rows - 1);
    const uint start = row / tokens / heads * strides[0] + row / tokens % heads * strides[1] + row % tokens * strides[2];
    const float nothing = OPERATION == SOFTMAX ? -3e38 : 0;
    vec4 values[EACH];
    float top = nothing, scale;
    [[unroll]] for (uint n = 0; n < EACH; n++) {
        [[unroll]] for (uint i = 0; i < 4; i++) {
            const uint column = 4 * (n * TEAM + member()) + i, index = start + min(column, depth - 1) * strides[3];
            const float value = apply(OPERATION, stored(TYPE, a, index), OPERATION == GATE ? b.at[index] : 0);
            values[n][i] = column < depth ? value : nothing;
            top = max(top, OPERATION == SOFTMAX ? value : abs(value));
        }
    }
    top = gather(top, true);

    if (OPERATION == SOFTMAX) {
        vec4 sums = vec4(0);
        [[unroll]] for (uint n = 0; n < EACH; n++) sums += values[n] = 16384 * exp((values[n] - top) * sharpness);
        scale = 1 / gather(sums.x + sums.y + sums.z + sums.w, false);
    } else {
        const uint exponent = clamp(floatBitsToUint(top) >> 23, 16u, 254u);
        [[unroll]] for (uint n = 0; n < EACH; n++) values[n] *= uintBitsToFloat((268 - exponent) << 23);
        scale = uintBitsToFloat((exponent - 14) << 23);
    }

    if (team() >= rows) return;
    if (member() == 0) scales.at[row] = scale;
    const uint pieces = padded / 4;
    [[unroll]] for (uint n = 0; n < EACH; n++) {
        const uint piece = n * TEAM + member();
        if (piece >= pieces) continue;
        if (FORM == WHOLE) {
            Quads(result).at[row * pieces + piece] = floatBitsToUint(values[n]);
        } else {
            const vec4 high = rounded(values[n]);
            result.at[row * FORM * pieces + piece] = halves(high);
            if (FORM == SPLIT) result.at[(row * FORM + 1) * pieces + piece] = halves(rounded(values[n] - high));
        }
    }
}
