#version 460
#extension GL_GOOGLE_include_directive : require

// Work on each value of a tensor [batch, tokens, width]. A stride of zero repeats an operand along that axis.
#include "common.glsl"

layout(local_size_x = 256) in;
layout(constant_id = 0) const uint OPERATION = 0;

layout(push_constant) uniform Arguments {
    Floats result, a, b, c; // For ROPE, b is the cosines and c the sines.
    uint count, tokens, width, half_head;
    uint result_strides[3], a_strides[3], b_strides[3];
};

#define AT(strides, column) (item * strides[0] + token * strides[1] + (column) * strides[2])

void main() {
    const uint index = group() * 256 + gl_LocalInvocationID.x;
    if (index >= count) return;
    const uint column = index % width, token = index / width % tokens, item = index / width / tokens;
    float value = a.at[AT(a_strides, column)];
    if (OPERATION == ROPE) {
        const uint angle = AT(b_strides, column % half_head);
        const bool first = column / half_head % 2 == 0;
        const float partner = a.at[AT(a_strides, first ? column + half_head : column - half_head)];
        value = value * b.at[angle] + (first ? -partner : partner) * c.at[angle];
    } else {
        const bool binary = OPERATION == ADD || OPERATION == MULTIPLY || OPERATION == ARCTAN2;
        value = apply(OPERATION, value, binary ? b.at[AT(b_strides, column)] : 0);
    }
    result.at[AT(result_strides, column)] = value;
}
