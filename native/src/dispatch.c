/* Finds out which kernels the processor and the operating system allow. */
#include "kernels.h"

extern const Kernels portable_kernels, avx2_kernels, avxvnni_kernels, avx512_kernels, avx512vnni_kernels, neon_kernels,
    neondot_kernels;

#if defined(__x86_64__)
#include <cpuid.h>

static bool has_all(unsigned flags, unsigned wanted) { return (flags & wanted) == wanted; }

/* The compilers' own test needs their run-time library, which a cross build may lack. */
static int find_quick(const Kernels **usable) {
    unsigned a, b, c, d, saved, count = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return 0;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0)); /* The registers that the system saves. */
    if (!has_all(saved, 0x6) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has_all(b, bit_AVX2)) return 0;
#ifdef WITH_AVX512
    if (has_all(saved, 0xe0) && has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL)) {
        if (has_all(c, bit_AVX512VNNI)) usable[count++] = &avx512vnni_kernels;
        usable[count++] = &avx512_kernels;
    }
#endif
#ifdef WITH_AVXVNNI
    if (a >= 1 && __get_cpuid_count(7, 1, &a, &b, &c, &d) && has_all(a, 1 << 4)) usable[count++] = &avxvnni_kernels;
#endif
    usable[count++] = &avx2_kernels;
    return count;
}

#elif defined(__aarch64__)
#ifdef __linux__
#include <sys/auxv.h>
#endif

static int find_quick(const Kernels **usable) {
    int count = 0;
#if defined(__APPLE__)
    usable[count++] = &neondot_kernels; /* Every Mac with an Arm processor has the dot product. */
#elif defined(__linux__)
    if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) usable[count++] = &neondot_kernels;
#endif
    usable[count++] = &neon_kernels;
    return count;
}

#else
static int find_quick(const Kernels **usable) { return (void)usable, 0; }
#endif

const Kernels *km_kernels(int index) {
    const Kernels *usable[5];
    const int count = find_quick(usable);
    usable[count] = &portable_kernels;
    return index >= 0 && index <= count ? usable[index] : NULL;
}

KM_API const char *km_kernels_name(const Kernels *kernels) { return kernels->name; }

KM_API bool km_has_fixed_point(const Kernels *kernels) { return kernels->has_fixed_point; }

KM_API int km_lanes(const Kernels *kernels) { return kernels->lanes; }
