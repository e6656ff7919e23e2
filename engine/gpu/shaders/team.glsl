// A group of 256 threads is split into teams that each work on one row.
layout(local_size_x = 256) in;
layout(constant_id = 0) const uint TEAM = 256; // A power of two.
layout(constant_id = 1) const uint EACH = 1;   // How many pieces of the row a thread holds.

shared float partial[256];

uint member() { return gl_LocalInvocationID.x % TEAM; }
uint team() { return group() * (256 / TEAM) + gl_LocalInvocationID.x / TEAM; }

// The largest of the team's values, or their sum. Every thread of the group must call it.
float gather(float value, bool largest) {
    const uint thread = gl_LocalInvocationID.x;
    partial[thread] = value;
    [[unroll]] for (uint reach = TEAM / 2; reach > 0; reach /= 2) {
        barrier();
        if (member() < reach) {
            const float other = partial[thread + reach];
            partial[thread] = value = largest ? max(value, other) : value + other;
        }
    }
    barrier();
    value = partial[thread - member()];
    barrier();
    return value;
}
