// Reads one number from weights as a GGUF file stores them. The types have ggml's numbers.
const uint F32 = 0, F16 = 1, Q8_0 = 8, Q4_K = 12, Q5_K = 13, Q6_K = 14, BF16 = 30;

int bits(Words data, uint byte, uint shift, int count) {
    return int(bitfieldExtract(data.at[byte / 4], int(byte % 4 * 8 + shift), count));
}

int signed_byte(Words data, uint byte) { return bitfieldExtract(bits(data, byte, 0, 8), 0, 8); }
float half_float(Words data, uint byte) { return unpackHalf2x16(bits(data, byte, 0, 16)).x; }

// Q4_K and Q5_K hold eight 6-bit scales and eight such offsets in twelve bytes.
int six_bits(Words data, uint table, uint part, uint which) {
    if (part < 4) return bits(data, table + part + 4 * which, 0, 6);
    return bits(data, table + part + 4, 4 * which, 4) | bits(data, table + part - 4 + 4 * which, 6, 2) << 4;
}

float stored(uint type, Words data, uint index) {
    if (type == F32) return uintBitsToFloat(data.at[index]);
    if (type == F16) return half_float(data, 2 * index);
    if (type == BF16) return intBitsToFloat(bits(data, 2 * index, 0, 16) << 16);
    if (type == Q8_0) return half_float(data, index / 32 * 34) * signed_byte(data, index / 32 * 34 + 2 + index % 32);

    const uint part = index % 256 / 32, place = index % 32;
    if (type == Q6_K) {
        const uint block = index / 256 * 210;
        const int low = bits(data, block + part / 4 * 64 + part % 2 * 32 + place, part % 4 / 2 * 4, 4);
        const int high = bits(data, block + 128 + part / 4 * 32 + place, part % 4 * 2, 2);
        return half_float(data, block + 208) * signed_byte(data, block + 192 + index % 256 / 16) * (low + 16 * high - 32);
    }
    const uint block = index / 256 * (type == Q5_K ? 176 : 144);
    int value = bits(data, block + (type == Q5_K ? 48 : 16) + part / 2 * 32 + place, part % 2 * 4, 4);
    if (type == Q5_K) value += 16 * bits(data, block + 16 + place, part, 1);
    return half_float(data, block) * six_bits(data, block + 4, part, 0) * value -
           half_float(data, block + 2) * six_bits(data, block + 4, part, 1);
}
