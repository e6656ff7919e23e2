/* Finds out which kernels the processor and the operating system allow. */
#include "kernels.h"

extern const Kernels portable_kernels, avx2_kernels, avx512_kernels, avx512vnni_kernels;

const Kernels *km_kernels(int index) {
    const Kernels *usable[4];
    int count = 0;
#ifdef __x86_64__
    __builtin_cpu_init();
    /* Every processor with these two also has F16C, which older compilers cannot ask about. */
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    if (avx512 && __builtin_cpu_supports("avx512vnni")) usable[count++] = &avx512vnni_kernels;
    if (avx512) usable[count++] = &avx512_kernels;
    if (avx2) usable[count++] = &avx2_kernels;
#endif
    usable[count++] = &portable_kernels;
    return index >= 0 && index < count ? usable[index] : NULL;
}

KM_API const char *km_kernels_name(const Kernels *kernels) { return kernels->name; }

KM_API bool km_has_fixed_point(const Kernels *kernels) { return kernels->has_fixed_point; }

KM_API void km_fix(const Kernels *kernels, const void *data, enum ggml_type type, int64_t rows, int64_t depth,
                   float *row, int16_t *values, float *scales) {
    kernels->fix(&(Matrix){data, NULL, type, rows, depth}, row, values, scales);
}
