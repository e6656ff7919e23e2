#version 460
#extension GL_GOOGLE_include_directive : require

// LayerNorm or RMSNorm of each token.
#include "common.glsl"
#include "team.glsl"

layout(constant_id = 2) const bool CENTRED = true;

layout(push_constant) uniform Arguments {
    Floats result, a, gain, bias;
    uint rows, tokens, width;
    float epsilon;
    uint a_strides[2];
};

void main() {
    const uint row = min(team(), rows - 1), item = row / tokens, token = row % tokens;
    float values[EACH], sum = 0, squares = 0;
    [[unroll]] for (uint n = 0; n < EACH; n++) {
        const uint column = n * TEAM + member(), within = min(column, width - 1);
        values[n] = a.at[item * a_strides[0] + token * a_strides[1] + within];
        sum += column < width ? values[n] : 0;
    }
    const float mean = CENTRED ? gather(sum, false) / width : 0;
    [[unroll]] for (uint n = 0; n < EACH; n++) {
        values[n] -= mean;
        squares += n * TEAM + member() < width ? values[n] * values[n] : 0;
    }
    const float scale = 1 / sqrt(gather(squares, false) / width + epsilon);
    [[unroll]] for (uint n = 0; n < EACH; n++) {
        const uint within = min(n * TEAM + member(), width - 1);
        values[n] = values[n] * scale * gain.at[within] + (CENTRED ? bias.at[within] : 0);
    }
    [[unroll]] for (uint n = 0; n < EACH; n++) {
        const uint column = n * TEAM + member();
        if (column < width && team() < rows) result.at[row * width + column] = values[n];
    }
}
