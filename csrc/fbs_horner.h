/* Horner's rule on the rows of a piece table. Throughout, 0 <= nu <= k + 1 and k <= FBS_MAX_DEGREE. */
#ifndef FBS_HORNER_H
#define FBS_HORNER_H

#include "fbs_search.h"

enum { FBS_MAX_DEGREE = 9 };

/* j! / (j - nu)! at [nu][j]: what differentiating nu times does to u^j. */
static const double fbs_falling[FBS_MAX_DEGREE + 2][FBS_MAX_DEGREE + 1] = {
    {1, 1, 1, 1, 1, 1, 1, 1, 1, 1},
    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9},
    {0, 0, 2, 6, 12, 20, 30, 42, 56, 72},
    {0, 0, 0, 6, 24, 60, 120, 210, 336, 504},
    {0, 0, 0, 0, 24, 120, 360, 840, 1680, 3024},
    {0, 0, 0, 0, 0, 120, 720, 2520, 6720, 15120},
    {0, 0, 0, 0, 0, 0, 720, 5040, 20160, 60480},
    {0, 0, 0, 0, 0, 0, 0, 5040, 40320, 181440},
    {0, 0, 0, 0, 0, 0, 0, 0, 40320, 362880},
    {0, 0, 0, 0, 0, 0, 0, 0, 0, 362880},
    {0, 0, 0, 0, 0, 0, 0, 0, 0, 0}};

/* Whether fma() is one instruction on every processor that this build can run on. */
#ifdef FP_FAST_FMA
#define FBS_ALWAYS_FUSED 1
#else
#define FBS_ALWAYS_FUSED 0
#endif

/* Runs `statement` with the degree as the constant K, so that loops over it unroll. */
#define FBS_DEGREE_CASE(degree, statement) case degree: { enum { K = degree }; statement; } break;
#define FBS_WITH_DEGREE(k, statement) switch (k) { \
    FBS_DEGREE_CASE(0, statement) FBS_DEGREE_CASE(1, statement) FBS_DEGREE_CASE(2, statement) \
    FBS_DEGREE_CASE(3, statement) FBS_DEGREE_CASE(4, statement) FBS_DEGREE_CASE(5, statement) \
    FBS_DEGREE_CASE(6, statement) FBS_DEGREE_CASE(7, statement) FBS_DEGREE_CASE(8, statement) \
    FBS_DEGREE_CASE(9, statement) default: break; }

FBS_INLINE size_t fbs_row_length(int k, int width) {
    return (3 + (size_t)(k + 1) * (size_t)width) & ~(size_t)1;
}

FBS_INLINE double fbs_multiply_add(double a, double b, double c, int fused) {
    return fused ? fma(a, b, c) : a * b + c;
}

/* fbs_piece_value where u is not finite: a leading zero must not turn infinity into NaN. */
FBS_RARE double fbs_far_value(const double *row, int k, int width, int output, double x, int nu) {
    double value = x == x ? 0.0 * row[2 + output] : x;
    for (int j = k; j >= nu; j--) {
        double term = row[2 + j * width + output] * fbs_falling[nu][j];
        value = value == 0 ? term : value * row[1] * (x - row[0]) + term;
    }
    for (int j = 0; j < nu; j++) value *= row[1];
    return value;
}

FBS_INLINE double fbs_horner(const double *row, int k, int width, int output, double u, int nu,
                             int fused) {
    const double *terms = row + 2 + output;
    double value = terms[k * width] * fbs_falling[nu][k];
    FBS_UNROLL for (int j = k - 1; j >= 0; j--)
        if (j >= nu) value = fbs_multiply_add(value, u, terms[j * width] * fbs_falling[nu][j], fused);
    FBS_UNROLL for (int j = 0; j < k; j++)
        if (j < nu) value *= row[1];
    return value;
}

FBS_INLINE double fbs_piece_value(const double *row, int k, int width, int output, double x, int nu,
                                  int fused) {
    double u = (x - row[0]) * row[1];
    if (!(fabs(u) < HUGE_VAL)) return fbs_far_value(row, k, width, output, x, nu);
    return fbs_horner(row, k, width, output, u, nu, fused);
}

/* All outputs of one point. They lie side by side in the row, so this loop vectorises. */
FBS_INLINE void fbs_piece_values(const double *__restrict row, int k, int width, double x, int nu,
                                 double *__restrict out, int fused) {
    double u = (x - row[0]) * row[1];
    if (fabs(u) < HUGE_VAL)
        for (int i = 0; i < width; i++) out[i] = fbs_horner(row, k, width, i, u, nu, fused);
    else
        for (int i = 0; i < width; i++) out[i] = fbs_far_value(row, k, width, i, x, nu);
}

FBS_INLINE void fbs_block_portable(const double *pieces, int k, int width, int nu, size_t n,
                                   const uint32_t *rows, const double *x, double *out, int fused) {
    size_t length = fbs_row_length(k, width);
    for (size_t p = 0; p < n; p++)
        fbs_piece_values(pieces + rows[p] * length, k, width, x[p], nu, out + p * (size_t)width, fused);
}

#ifdef FBS_HAS_AVX2
enum { FBS_SHORTEST_RUN = 32, FBS_WIDEST_RUN = 8, FBS_LEAD = 32, FBS_BYTES_AHEAD = 1280 };

/* Entries j to j + 3 of four rows, transposed. Whole loads beat the gather instruction. */
FBS_AVX2 FBS_INLINE void fbs_four_columns(const double *const row[4], size_t j, __m256d *columns) {
    __m256d a = fbs_load(row[0] + j), b = fbs_load(row[1] + j);
    __m256d c = fbs_load(row[2] + j), d = fbs_load(row[3] + j);
    __m256d even[2] = {_mm256_unpacklo_pd(a, b), _mm256_unpacklo_pd(c, d)};
    __m256d odd[2] = {_mm256_unpackhi_pd(a, b), _mm256_unpackhi_pd(c, d)};
    columns[0] = _mm256_insertf128_pd(even[0], _mm256_castpd256_pd128(even[1]), 1);
    columns[1] = _mm256_insertf128_pd(odd[0], _mm256_castpd256_pd128(odd[1]), 1);
    columns[2] = _mm256_permute2f128_pd(even[0], even[1], 0x31);
    columns[3] = _mm256_permute2f128_pd(odd[0], odd[1], 0x31);
}

/* The same for entries j and j + 1. */
FBS_AVX2 FBS_INLINE void fbs_columns(const double *const row[4], int j, __m256d *columns) {
    __m256d even = _mm256_insertf128_pd(_mm256_castpd128_pd256(_mm_loadu_pd(row[0] + j)),
                                        _mm_loadu_pd(row[2] + j), 1);
    __m256d odd = _mm256_insertf128_pd(_mm256_castpd128_pd256(_mm_loadu_pd(row[1] + j)),
                                       _mm_loadu_pd(row[3] + j), 1);
    columns[0] = _mm256_unpacklo_pd(even, odd);
    columns[1] = _mm256_unpackhi_pd(even, odd);
}

/* fbs_horner on four lanes, with the same roundings. */
FBS_AVX2 FBS_INLINE __m256d fbs_horner_avx2(const __m256d *terms, int k, __m256d u, __m256d scale,
                                            int nu) {
    __m256d value = terms[k] * fbs_falling[nu][k];
    FBS_UNROLL for (int j = k - 1; j >= 0; j--)
        if (j >= nu) value = _mm256_fmadd_pd(value, u, terms[j] * fbs_falling[nu][j]);
    FBS_UNROLL for (int j = 0; j < k; j++)
        if (j < nu) value *= scale;
    return value;
}

/* Four points of a scalar spline. Returns their u: the results are right where that is finite. */
FBS_AVX2 FBS_INLINE __m256d fbs_four_values(const double *pieces, int k, int nu, const uint32_t *rows,
                                            const double *x, double *out) {
    size_t length = fbs_row_length(k, 1);
    const double *row[4];
    __m256d columns[FBS_MAX_DEGREE + 3], u;
    FBS_UNROLL for (int lane = 0; lane < 4; lane++) row[lane] = pieces + rows[lane] * length;
    if (length % 4) fbs_columns(row, 0, columns);
    FBS_UNROLL for (size_t j = length % 4; j < length; j += 4) fbs_four_columns(row, j, columns + j);
    u = (_mm256_loadu_pd(x) - columns[0]) * columns[1];
    _mm256_storeu_pd(out, fbs_horner_avx2(columns + 2, k, u, columns[1], nu));
    return u;
}

/* A scalar spline. `out` is not x. The next block's points and results are fetched meanwhile. */
FBS_AVX2 FBS_INLINE void fbs_block_avx2(const double *pieces, int k, int nu, size_t n,
                                        const uint32_t *rows, const double *x, double *out,
                                        const double *next_x, const double *next_out) {
    size_t p = 0;
    __m256d total = _mm256_setzero_pd();
    for (; p + 4 <= n; p += 4) {
        FBS_PREFETCH((p & 4 ? next_out : next_x) + p);
        total += fbs_four_values(pieces, k, nu, rows + p, x + p, out + p);
    }
    /* A u that is not finite needs more care, so its block is done again. */
    if (_mm256_movemask_pd((__m256d)(total - total != 0))) p = 0;
    fbs_block_portable(pieces, k, 1, nu, n - p, rows + p, x + p, out + p, 1);
}

/* A scalar spline on equally spaced knots, from the start of x until a point is in doubt. Returns
 * how many points that was. Rows are found FBS_LEAD points ahead, in the same loop: that arithmetic
 * fills the time in which the pieces are loaded. */
FBS_AVX2 FBS_INLINE size_t fbs_lattice_avx2(const double *search, const double *pieces, int k, int nu,
                                            size_t n, const double *x, double *out) {
    fbs_lattice lattice = fbs_lattice_of(search);
    uint32_t rows[FBS_LEAD];
    size_t done = 0;
    for (size_t p = 0; p < FBS_LEAD; p += 8) fbs_eight_rows(&lattice, x + p, rows + p);
    for (; done + FBS_LEAD <= n && fbs_is_sure(&lattice); done += FBS_LEAD, x += FBS_LEAD, out += FBS_LEAD) {
        const double *next = done + 2 * FBS_LEAD <= n ? x + FBS_LEAD : x;
        for (size_t p = 0; p < FBS_LEAD; p += 8) {
            FBS_PREFETCH((const void *)((uintptr_t)(x + p) + FBS_BYTES_AHEAD));
            FBS_PREFETCH((const void *)((uintptr_t)(out + p) + FBS_BYTES_AHEAD));
            fbs_four_values(pieces, k, nu, rows + p, x + p, out + p);
            fbs_four_values(pieces, k, nu, rows + p + 4, x + p + 4, out + p + 4);
            fbs_eight_rows(&lattice, next + p, rows + p);
        }
    }
    return done;
}

FBS_AVX2 FBS_INLINE int fbs_all_within(__m256d points, double left, double right) {
    return _mm256_movemask_pd((__m256d)((points >= left) & (points < right))) == 15;
}

/* For results `first` to `first` + 3 of a run: their terms, and the two words of each one's point. */
FBS_AVX2 FBS_INLINE void fbs_lanes_of_run(const double *row, int k, int width, int first, __m256d *terms,
                                          __m256i *owners) {
    const double *from[4];
    int word[4];
    FBS_UNROLL for (int lane = 0; lane < 4; lane++) {
        from[lane] = row + 2 + (first + lane) % width;
        word[lane] = 2 * ((first + lane) / width);
    }
    FBS_UNROLL for (int j = 0, at = 0; j <= k; j++, at += width)
        terms[j] = _mm256_setr_pd(from[0][at], from[1][at], from[2][at], from[3][at]);
    *owners = _mm256_setr_epi32(word[0], word[0] + 1, word[1], word[1] + 1,
                                word[2], word[2] + 1, word[3], word[3] + 1);
}

/* Sorted or slowly moving points stay in one piece for long runs, which need no search and no
 * transpose. Evaluates such runs from the start of x, and returns how many points that was.
 * The results of four points fill `width` <= FBS_WIDEST_RUN vectors, in the order of `out`. */
FBS_AVX2 FBS_INLINE size_t fbs_runs_avx2(const double *search, const double *pieces, int k, int width,
                                         int nu, size_t n, const double *x, double *out) {
    size_t p = 0, step = (size_t)width;
    while (p + FBS_SHORTEST_RUN < n && x[p] > search[FBS_LO] && x[p] < search[FBS_HI]) {
        size_t found = fbs_find_row(search, x[p], fbs_count_avx2), before = p;
        const double *row = pieces + found * fbs_row_length(k, width);
        double left = search[FBS_BREAKS + found - 1], right = search[FBS_BREAKS + found];
        __m256d centre = _mm256_set1_pd(row[0]), scale = _mm256_set1_pd(row[1]);
        __m256d terms[FBS_WIDEST_RUN][FBS_MAX_DEGREE + 1];
        __m256i owners[FBS_WIDEST_RUN];
        if (!fbs_all_within(_mm256_loadu_pd(x + p + FBS_SHORTEST_RUN - 4), left, right)) break;
        for (int v = 0; v < width; v++) fbs_lanes_of_run(row, k, width, 4 * v, terms[v], owners + v);
        for (; p + 4 <= n; p += 4) {
            __m256d points = _mm256_loadu_pd(x + p), u = (points - centre) * scale;
            if (!fbs_all_within(points, left, right)) break;
            for (int v = 0; v < width; v++) {
                __m256d own = width == 1 ? u : (__m256d)_mm256_permutevar8x32_ps((__m256)u, owners[v]);
                _mm256_storeu_pd(out + p * step + 4 * v, fbs_horner_avx2(terms[v], k, own, scale, nu));
            }
        }
        for (; p < n && x[p] >= left && x[p] < right; p++)
            fbs_piece_values(row, k, width, x[p], nu, out + p * step, 1);
        if (p - before < FBS_SHORTEST_RUN / 4) break;
    }
    return p;
}

/* A vector-valued spline, four outputs at a time; the last four may overlap those before. */
FBS_AVX2 FBS_INLINE void fbs_block_wide_avx2(const double *pieces, int k, int width, int nu, size_t n,
                                             const uint32_t *rows, const double *x, double *out) {
    size_t length = fbs_row_length(k, width);
    for (size_t p = 0; p < n; p++, out += width) {
        const double *row = pieces + rows[p] * length;
        double u = (x[p] - row[0]) * row[1];
        if (!(fabs(u) < HUGE_VAL)) {
            fbs_piece_values(row, k, width, x[p], nu, out, 1);
            continue;
        }
        for (int i = 0; i < width; i += 4) {
            int at = i + 4 <= width ? i : width - 4;
            __m256d terms[FBS_MAX_DEGREE + 1];
            FBS_UNROLL for (int j = 0; j <= k; j++)
                terms[j] = _mm256_loadu_pd(row + 2 + j * width + at);
            _mm256_storeu_pd(out + at,
                             fbs_horner_avx2(terms, k, _mm256_set1_pd(u), _mm256_set1_pd(row[1]), nu));
        }
    }
}
#endif

#endif
