#version 460
#extension GL_GOOGLE_include_directive : require

// Work on each value of a tensor [batch, tokens, width]. A stride of zero repeats an operand along that axis.
#include "common.glsl"
#include "team.glsl"

layout(constant_id = 2) const uint OPERATION = 0;

layout(push_constant) uniform Arguments {
    Floats result, a, b, c; // For ROPE, b is the cosines and c the sines.
    uint rows, tokens, width, half_head;
    uint result_strides[3], a_strides[3], b_strides[3];
};

#define AT(strides, column) (item * strides[0] + token * strides[1] + (column) * strides[2])

void main() {
    // A long row is cut into pieces, and a team takes one.
    const uint pieces = (width - 1) / (TEAM * EACH) + 1, row = team() / pieces, item = row / tokens, token = row % tokens;
    const uint first_column = team() % pieces * TEAM * EACH + member();
    if (row >= rows) return;
    float values[EACH];
    [[unroll]] for (uint n = 0; n < EACH; n++) {
        const uint column = min(first_column + n * TEAM, width - 1);
        const float value = a.at[AT(a_strides, column)];
        if (OPERATION == ROPE) {
            const uint angle = AT(b_strides, column % half_head);
            const bool first = column / half_head % 2 == 0;
            const float partner = a.at[AT(a_strides, first ? column + half_head : column - half_head)];
            values[n] = value * b.at[angle] + (first ? -partner : partner) * c.at[angle];
        } else {
            const bool binary = OPERATION == ADD || OPERATION == MULTIPLY || OPERATION == ARCTAN2;
            values[n] = apply(OPERATION, value, binary ? b.at[AT(b_strides, column)] : 0);
        }
    }
    [[unroll]] for (uint n = 0; n < EACH; n++) {
        if (first_column + n * TEAM < width) result.at[AT(result_strides, first_column + n * TEAM)] = values[n];
    }
}
