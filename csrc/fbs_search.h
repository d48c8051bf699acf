/* From x to its row of the tables. fastbspline/kernels/layout.py describes them. */
#ifndef FBS_SEARCH_H
#define FBS_SEARCH_H

/* These options delete the tests for NaN that keep every index inside its table. */
#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "Compile this one file without -ffast-math or -Ofast: add -fno-fast-math after them."
#endif

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__GNUC__)
#define FBS_INLINE static inline __attribute__((always_inline))
#define FBS_RARE static inline __attribute__((cold))
#define FBS_PREFETCH(address) __builtin_prefetch(address)
#define FBS_USUALLY(condition) __builtin_expect(!!(condition), 1)
#else
#define FBS_INLINE static inline
#define FBS_RARE static inline
#define FBS_PREFETCH(address) ((void)(address))
#define FBS_USUALLY(condition) (condition)
#endif

/* Exported code is mostly built with -O2, where gcc leaves even the shortest loop as a loop. */
#if defined(__GNUC__) && __GNUC__ >= 8
#define FBS_UNROLL _Pragma("GCC unroll 16")
#else
#define FBS_UNROLL
#endif

#if defined(__GNUC__) && defined(__x86_64__)
#include <immintrin.h>
#define FBS_HAS_AVX2 1
#define FBS_AVX2 __attribute__((target("avx2,fma,popcnt")))
/* A hot loop gets a function of its own. Inlined among others, it has its registers spilled. */
#define FBS_STAGE static FBS_AVX2 __attribute__((noinline, unused))
#endif

/* Floats, then 32-bit words, of the search table's header. */
enum { FBS_LO, FBS_HI, FBS_ORIGIN, FBS_LOWEST, FBS_HIGHEST, FBS_BASE,
       FBS_LATTICE_ORIGIN, FBS_LATTICE_SCALE, FBS_LATTICE_MARGIN, FBS_BREAKS = 14 };
enum { FBS_DEGREE = 20, FBS_RULE, FBS_PIECES, FBS_SHIFT, FBS_STEP, FBS_SPANS, FBS_BUCKETS };
enum { FBS_PERIODIC = 4, FBS_WINDOW = 4, FBS_BLOCK = 512 };

/* How many of FBS_WINDOW breaks are <= x: the one step that each instruction set does its way. */
typedef size_t (*fbs_counter)(const double *breaks, const double *x);

FBS_INLINE size_t fbs_count_portable(const double *breaks, const double *x) {
    return (size_t)((breaks[0] <= *x) + (breaks[1] <= *x) + (breaks[2] <= *x) + (breaks[3] <= *x));
}

#ifdef FBS_HAS_AVX2
/* A load that the compiler will not repeat for each use of its value. */
FBS_AVX2 FBS_INLINE __m256d fbs_load(const double *from) {
    return (__m256d)_mm256_lddqu_si256((const __m256i *)from);
}

FBS_AVX2 static inline size_t fbs_count_avx2(const double *breaks, const double *x) {
    __m256d reached = _mm256_cmp_pd(_mm256_set1_pd(*x), _mm256_loadu_pd(breaks), _CMP_GE_OQ);
    return (size_t)__builtin_popcountll((unsigned)_mm256_movemask_pd(reached));
}
#endif

FBS_INLINE size_t fbs_word(const double *table, size_t index) {
    uint32_t word;
    memcpy(&word, (const char *)table + 4 * index, 4);
    return word;
}

FBS_INLINE uint64_t fbs_bits(double x) {
    uint64_t bits;
    memcpy(&bits, &x, 8);
    return bits;
}

/* NaN becomes `lowest`. */
FBS_INLINE double fbs_clamp(double x, double lowest, double highest) {
    x = x > lowest ? x : lowest;
    return x < highest ? x : highest;
}

/* The same outside a loop, where gcc would make branches of it. */
FBS_INLINE double fbs_clamp_one(double x, double lowest, double highest) {
#ifdef FBS_HAS_AVX2
    __m128d raised = _mm_max_sd(_mm_set1_pd(x), _mm_set_sd(lowest));
    return _mm_cvtsd_f64(_mm_min_sd(raised, _mm_set_sd(highest)));
#else
    return fbs_clamp(x, lowest, highest);
#endif
}

FBS_INLINE uint64_t fbs_bucket(const double *search, double x, int alone) {
    double y = x - search[FBS_ORIGIN], lowest = search[FBS_LOWEST], highest = search[FBS_HIGHEST];
    y = alone ? fbs_clamp_one(y, lowest, highest) : fbs_clamp(y, lowest, highest);
    return (fbs_bits(y) - fbs_bits(search[FBS_BASE])) >> fbs_word(search, FBS_SHIFT);
}

/* One step of a bisection: `step` rows on, if x lies at least that far. */
FBS_INLINE size_t fbs_advance(const double *search, size_t row, size_t step, size_t last, double x) {
    size_t ahead = row + step < last ? row + step : last;
    return row + ((ahead - row) & (0 - (size_t)(search[FBS_BREAKS - 1 + ahead] <= x)));
}

FBS_INLINE size_t fbs_find_row(const double *search, double x, fbs_counter count) {
    size_t row = fbs_word(search, fbs_word(search, FBS_BUCKETS) + fbs_bucket(search, x, 1));
    size_t reached = count(search + FBS_BREAKS + row, &x);
    row += reached;
    if (!FBS_USUALLY(reached < FBS_WINDOW)) {
        size_t last = fbs_word(search, FBS_PIECES) + 3;
        for (size_t step = fbs_word(search, FBS_STEP); step >= FBS_WINDOW; step >>= 1)
            row = fbs_advance(search, row, step, last, x);
        row += count(search + FBS_BREAKS + row, &x);
    }
    return row;
}

#ifdef FBS_HAS_AVX2
/* Finds rows on equally spaced knots by arithmetic, and remembers the points that were nearest to a
 * knot and farthest from the first. Positions are in fixed point, 2^-20 of a cell. */
typedef struct {
    __m256d start, scale, offset;
    __m256i last_row, nearest, farthest, too_near, too_far;
} fbs_lattice;

FBS_AVX2 FBS_INLINE fbs_lattice fbs_lattice_of(const double *search) {
    double start = search[FBS_BREAKS + 1], scale = search[FBS_LATTICE_SCALE];
    /* Positions are raised by their greatest error, so that all doubt lies just above a knot. */
    double error = 0.5 - search[FBS_LATTICE_MARGIN] + 1.0 / (1 << 19);
    double offset = (start - search[FBS_LATTICE_ORIGIN]) * scale + (3 + error);
    fbs_lattice lattice;
    lattice.start = _mm256_set1_pd(start);
    lattice.scale = _mm256_set1_pd(scale);
    /* Adding 2^32 + 2^31 leaves the row, and 20 bits of fraction, in the low bits of a float. */
    lattice.offset = _mm256_set1_pd(offset + 6442450944.0);
    lattice.last_row = _mm256_set1_epi32((int)fbs_word(search, FBS_PIECES) + 1);
    lattice.nearest = _mm256_set1_epi32(-1);
    lattice.farthest = _mm256_setzero_si256();
    lattice.too_near = _mm256_set1_epi32((int)(2 * error * 4294967296.0));
    lattice.too_far = _mm256_set1_epi32((int)(fbs_bits(search[FBS_HI] - start) >> 32));
    return lattice;
}

/* The upper or lower words of eight floats, in the order 0 1 4 5 2 3 6 7. */
#define FBS_WORDS(two, upper) \
    (__m256i) _mm256_shuffle_ps((__m256)(two)[0], (__m256)(two)[1], (upper) ? 0xDD : 0x88)

/* Eight rows, valid whatever x is. They are right if fbs_is_sure afterwards. */
FBS_AVX2 FBS_INLINE void fbs_eight_rows(fbs_lattice *lattice, const double *x, uint32_t *rows) {
    __m256d distance[2];
    __m256i position[2], row;
    FBS_UNROLL for (int i = 0; i < 2; i++) {
        distance[i] = _mm256_loadu_pd(x + 4 * i) - lattice->start;
        position[i] = (__m256i)_mm256_fmadd_pd(distance[i], lattice->scale, lattice->offset);
        position[i] = _mm256_slli_epi64(position[i], 12);
    }
    /* Without a sign, the bits of a negative distance or of NaN exceed those of any other. */
    lattice->farthest = _mm256_max_epu32(lattice->farthest, FBS_WORDS(distance, 1));
    lattice->nearest = _mm256_min_epu32(lattice->nearest, FBS_WORDS(position, 0));
    row = FBS_WORDS(position, 1) ^ _mm256_set1_epi32(INT32_MIN);
    row = _mm256_min_epi32(_mm256_max_epi32(row, _mm256_set1_epi32(2)), lattice->last_row);
    _mm256_storeu_si256((__m256i *)rows, _mm256_permute4x64_epi64(row, 0xD8));
}

/* Whether every point so far was inside the domain, and clear of the knots. */
FBS_AVX2 FBS_INLINE int fbs_is_sure(const fbs_lattice *lattice) {
    __m256i nearest = lattice->nearest, farthest = lattice->farthest;
    return !_mm256_movemask_epi8(
        _mm256_cmpeq_epi32(_mm256_min_epu32(nearest, lattice->too_near), nearest) |
        _mm256_cmpeq_epi32(_mm256_max_epu32(farthest, lattice->too_far), farthest));
}

/* The rows of n >= 8 points, and whether they are sure. */
FBS_STAGE int fbs_rows_on_lattice(const double *search, size_t n, const double *x, uint32_t *rows) {
    fbs_lattice lattice = fbs_lattice_of(search);
    for (size_t p = 0; p + 8 < n; p += 8) fbs_eight_rows(&lattice, x + p, rows + p);
    fbs_eight_rows(&lattice, x + n - 8, rows + n - 8);
    return fbs_is_sure(&lattice);
}
#endif

/* fbs_find_row for at most FBS_BLOCK points, with each stage as a loop of its own. */
FBS_INLINE void fbs_find_rows(const double *search, size_t n, const double *x, uint32_t *rows,
                              fbs_counter count) {
    uint64_t buckets[FBS_BLOCK];
    uint32_t crowded[FBS_BLOCK];
    size_t first = fbs_word(search, FBS_BUCKETS), last = fbs_word(search, FBS_PIECES) + 3, left = 0;
    const double *breaks = search + FBS_BREAKS;
#ifdef FBS_HAS_AVX2
    if (count == fbs_count_avx2 && search[FBS_LATTICE_MARGIN] > 0 && n >= 8 &&
        fbs_rows_on_lattice(search, n, x, rows))
        return;
#endif
    for (size_t p = 0; p < n; p++) buckets[p] = first + fbs_bucket(search, x[p], 0);
    for (size_t p = 0; p < n; p++) {
        size_t row = fbs_word(search, buckets[p]), reached = count(breaks + row, x + p);
        rows[p] = (uint32_t)(row + reached);
        if (reached == FBS_WINDOW) crowded[left++] = (uint32_t)p;
    }
    /* Points in crowded buckets bisect in step with each other, so their loads overlap. */
    for (size_t step = fbs_word(search, FBS_STEP); step >= FBS_WINDOW; step >>= 1)
        for (size_t i = 0; i < left; i++) {
            size_t p = crowded[i];
            rows[p] = (uint32_t)fbs_advance(search, rows[p], step, last, x[p]);
        }
    for (size_t i = 0; i < left; i++)
        rows[crowded[i]] += (uint32_t)count(breaks + rows[crowded[i]], x + crowded[i]);
}

/* The largest number of periods that a quotient counts exactly: 2^52. */
#define FBS_EXACT_TURNS 4503599627370496.0

/* fbs_wrap without a branch, for x within FBS_EXACT_TURNS periods. */
FBS_INLINE double fbs_wrap_near(double x, double lo, double hi) {
    double period = hi - lo, phase = fma(-floor((x - lo) / period), period, x - lo);
    double inside = lo + (phase < 0 ? phase + period : phase);
    inside = hi < inside ? hi : inside;
    return x < lo || hi < x ? inside : x;
}

/* lo + (x - lo) mod (hi - lo), with x unchanged inside the domain. Infinity gives NaN. */
FBS_INLINE double fbs_wrap(double x, double lo, double hi) {
    double phase, inside;
    if (fabs(x - lo) < FBS_EXACT_TURNS * (hi - lo)) return fbs_wrap_near(x, lo, hi);
    phase = fmod(x - lo, hi - lo);
    inside = lo + (phase < 0 ? phase + (hi - lo) : phase);
    return hi < inside ? hi : inside;
}

/* The row of one point, which is wrapped in place if the rule is periodic. */
FBS_INLINE size_t fbs_locate(const double *search, double *x, fbs_counter count) {
    if (fbs_word(search, FBS_RULE) == FBS_PERIODIC) *x = fbs_wrap(*x, search[FBS_LO], search[FBS_HI]);
    return fbs_find_row(search, *x, count);
}

/* Fills in the rows of at most FBS_BLOCK points, and returns the points, wrapped if periodic. */
FBS_INLINE const double *fbs_locate_block(const double *search, size_t n, const double *x,
                                          double *spare, uint32_t *rows, fbs_counter count) {
    if (fbs_word(search, FBS_RULE) == FBS_PERIODIC) {
        double lo = search[FBS_LO], hi = search[FBS_HI];
        int64_t far = 0;
        for (size_t p = 0; p < n; p++) {
            spare[p] = fbs_wrap_near(x[p], lo, hi);
            far |= fabs(x[p] - lo) >= FBS_EXACT_TURNS * (hi - lo) ? -1 : 0;
        }
        for (size_t p = 0; far && p < n; p++) spare[p] = fbs_wrap(x[p], lo, hi);
        x = spare;
    }
    fbs_find_rows(search, n, x, rows, count);
    return x;
}

#endif
