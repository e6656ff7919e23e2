// Shaders reach memory by address, through their push constants, so there are no descriptors.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require

layout(buffer_reference, std430, buffer_reference_align = 4) buffer Floats { float at[]; };
layout(buffer_reference, std430, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(buffer_reference, std430, buffer_reference_align = 8) buffer Pairs { uvec2 at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) buffer Quads { uvec4 at[]; };

// As `Operation` and `Form` in steps.py.
const uint COPY = 0, ADD = 1, MULTIPLY = 2, GELU = 3, SILU = 4, RELU = 5, ARCTAN2 = 6, ROPE = 7, GATE = 8, SOFTMAX = 9;
const uint WHOLE = 0, ROUNDED = 1, SPLIT = 2;

// One axis may hold only 65,535 groups, so long lists of them are folded.
uint group() { return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x; }

// x (1 + erf(x / sqrt 2)) / 2, with erf to 1.5e-7 by formula 7.1.26 of Abramowitz and Stegun.
float gelu(float x) {
    const float z = abs(x) * 0.70710678, t = 1 / (1 + 0.3275911 * z);
    const float series = (((1.061405429 * t - 1.453152027) * t + 1.421413741) * t - 0.284496736) * t + 0.254829592;
    const float tail = 0.5 * t * series * exp(-z * z);
    return x * (x < 0 ? tail : 1 - tail);
}

float silu(float x) { return x / (1 + exp(min(-x, 80.0))); }

// GLSL's own may be off by 4,096 units in the last place.
float arctan2(float y, float x) {
    const float ratio = min(abs(x), abs(y)) / max(max(abs(x), abs(y)), 1e-37);
    const float t = ratio > 0.41421356 ? (ratio - 1) / (ratio + 1) : ratio;
    float series = 0;
    [[unroll]] for (int n = 17; n > 0; n -= 2) series = 1.0 / n - t * t * series;
    float angle = t * series + (ratio > 0.41421356 ? 0.78539816 : 0);
    if (abs(y) > abs(x)) angle = 1.57079633 - angle;
    if (x < 0) angle = 3.14159265 - angle;
    return y < 0 ? -angle : angle;
}

float apply(uint operation, float a, float b) {
    switch (operation) {
    case ADD: return a + b;
    case MULTIPLY: return a * b;
    case GELU: return gelu(a);
    case SILU: return silu(a);
    case RELU: return a < 0 ? 0 : a;
    case ARCTAN2: return arctan2(a, b);
    case GATE: return silu(a) * b;
    default: return a;
    }
}
