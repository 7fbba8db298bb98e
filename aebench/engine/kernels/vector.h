/* A vector of floats as wide as the instruction set that this build is for, and its arithmetic. */

#include <math.h>
#include <stdint.h>
#include <string.h>
#ifdef __SSE2__
#include <immintrin.h>
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#define LEAST(a, b) ((a) < (b) ? (a) : (b))

/* TILE is the rows of a product whose sums fit in the registers, and SPAN the vectors of a convolution's.
   ZIP interleaves two vectors from lane i. */
#define PAIR(i) i, i + WIDTH, i + 1, i + 1 + WIDTH
#if defined(__AVX512F__)
enum { WIDTH = 16, TILE = 8, SPAN = 3 };
#define ZIP(i) PAIR(i), PAIR(i + 2), PAIR(i + 4), PAIR(i + 6)
#elif defined(__AVX2__)
enum { WIDTH = 8, TILE = 6, SPAN = 3 };
#define ZIP(i) PAIR(i), PAIR(i + 2)
#elif defined(__aarch64__)
enum { WIDTH = 4, TILE = 8, SPAN = 3 };
#define ZIP(i) PAIR(i)
#else
enum { WIDTH = 4, TILE = 4, SPAN = 2 };
#define ZIP(i) PAIR(i)
#endif

typedef int64_t Int;
typedef float Vec __attribute__((vector_size(4 * WIDTH)));
typedef int32_t Bits __attribute__((vector_size(4 * WIDTH)));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (Bits){__VA_ARGS__})
#endif

INLINE Vec splat(float x) { return x - (Vec){0}; }
INLINE Vec pick(Bits mask, Vec a, Vec b) { return (Vec)((mask & (Bits)a) | (~mask & (Bits)b)); }

/* `load` and `store` touch only the first n lanes, so that a row may end anywhere. */
#if defined(__AVX512F__)
INLINE Vec load_first(const float *p, Int n) { return _mm512_maskz_loadu_ps((1u << n) - 1, p); }
INLINE void store_first(float *p, Vec x, Int n) { _mm512_mask_storeu_ps(p, (1u << n) - 1, x); }
INLINE Vec root(Vec x) { return _mm512_sqrt_ps(x); }
#elif defined(__AVX2__)
INLINE __m256i first(Int n) { return (__m256i)((Bits){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)n); }
INLINE Vec load_first(const float *p, Int n) { return _mm256_maskload_ps(p, first(n)); }
INLINE void store_first(float *p, Vec x, Int n) { _mm256_maskstore_ps(p, first(n), x); }
INLINE Vec root(Vec x) { return _mm256_sqrt_ps(x); }
#else
INLINE Vec load_first(const float *p, Int n) { return (Vec){p[0], n > 1 ? p[1] : 0, n > 2 ? p[2] : 0, n > 3 ? p[3] : 0}; }
INLINE void store_first(float *p, Vec x, Int n) { UNROLLED for (int i = 0; i < WIDTH; i++) if (i < n) p[i] = x[i]; }
INLINE Vec root(Vec x) { return (Vec){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])}; }
#endif

INLINE Vec load(const float *p, Int n) {
    Vec x;
    if (n < WIDTH) return load_first(p, n);
    memcpy(&x, p, sizeof x);
    return x;
}

INLINE void store(float *p, Vec x, Int n) {
    if (n < WIDTH) store_first(p, x, n);
    else memcpy(p, &x, sizeof x);
}

/* As in torch, a NaN on either side wins. */
INLINE Vec larger(Vec a, Vec b) { return pick((a > b) | (a != a), a, b); }
INLINE Vec smaller(Vec a, Vec b) { return pick((a < b) | (a != a), a, b); }
INLINE Vec truth(Bits mask) { return pick(mask, splat(1), splat(0)); }
INLINE Vec magnitude(Vec x) { return (Vec)((Bits)x & INT32_MAX); }
INLINE Vec signed_as(Vec x, Vec sign) { return (Vec)((Bits)x | ((Bits)sign & INT32_MIN)); }

/* Past 2^23 a float has no fraction, so adding that rounds to the even neighbour. */
INLINE Vec nearest(Vec x) {
    return pick(magnitude(x) < 0x1p23f, signed_as(magnitude(x) + 0x1p23f - 0x1p23f, x), x);
}

/* e^x - less, from x = k ln 2 + r and Taylor's series for e^r - 1. 2^k is made in halves, to reach 2^128. */
INLINE Vec exp_less(Vec x, float less) {
    x = smaller(larger(x, splat(-104)), splat(89));
    Vec k = x * 1.44269504f + 0x1.8p23f - 0x1.8p23f, r = x - k * 0.693359375f + k * 2.12194440e-4f;
    Vec series = splat(1);
    UNROLLED for (int n = 7; n > 1; n--) series = 1 + series * (r * (1.0f / n));
    Bits whole = __builtin_convertvector(k, Bits), half = whole >> 1;
    Vec low = (Vec)((half + 127) << 23), high = (Vec)((whole - half + 127) << 23);
    return pick(k == 0, series * r + (1 - less), (series * r + 1) * low * high - less);
}

/* From x = 2^k m with m near 1, and log m = 2 atanh((m - 1) / (m + 1)). */
INLINE Vec logarithm(Vec x) {
    Bits k = ((Bits)magnitude(x) - (Bits)splat(0.70710678f)) >> 23;
    Vec m = (Vec)((Bits)magnitude(x) - k * (1 << 23)), s = (m - 1) / (m + 1), series = splat(0);
    UNROLLED for (int n = 9; n > 0; n -= 2) series = series * (s * s) + 2.0f / n;
    Vec y = __builtin_convertvector(k, Vec) * 0.693147181f + s * series;
    return pick(x > 0, pick(x < INFINITY, y, x), pick(x == 0, splat(-INFINITY), splat(NAN)));
}

INLINE Vec hyperbolic_tangent(Vec x) {
    Vec e = exp_less(-2 * magnitude(x), 1);
    return signed_as(magnitude(e / (e + 2)), x);
}

/* The standard normal distribution function, to 1e-7 (Abramowitz and Stegun, 26.2.17). */
INLINE Vec normal_below(Vec x) {
    Vec t = 1 / (1 + 0.2316419f * magnitude(x));
    Vec series = 0.319381530f + t * (-0.356563782f + t * (1.781477937f + t * (-1.821255978f + t * 1.330274429f)));
    Vec tail = 0.398942280f * exp_less(-0.5f * x * x, 0) * t * series;
    return pick(x > 0, 1 - tail, tail);
}
