/* fastbspline's evaluation loops. They read the tables that the Python library builds.
 *
 * The instruction set is chosen at run time. */
#ifndef FASTBSPLINE_H
#define FASTBSPLINE_H

#include "fbs_horner.h"

static inline int fbs_use_avx2(void) {
#ifdef FBS_HAS_AVX2
    return FBS_USUALLY(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"));
#else
    return 0;
#endif
}

static inline const char *fbs_instruction_set(void) {
    return fbs_use_avx2() ? "AVX2 with FMA" : "portable";
}

/* Every derivative above the degree is the same, as is a negative one. */
FBS_INLINE int fbs_order(const double *search, int nu) {
    unsigned beyond = ((unsigned)fbs_word(search, FBS_DEGREE) & 15) + 1;
    return (int)((unsigned)nu < beyond ? (unsigned)nu : beyond);
}

FBS_INLINE double fbs_point(const double *search, const double *pieces, double x, int nu,
                            fbs_counter count, int fused) {
    size_t row = fbs_locate(search, &x, count);
    nu = fbs_order(search, nu);
    FBS_WITH_DEGREE(fbs_word(search, FBS_DEGREE),
        return nu ? fbs_piece_value(pieces + row * fbs_row_length(K, 1), K, 1, 0, x, nu, fused)
                  : fbs_piece_value(pieces + row * fbs_row_length(K, 1), K, 1, 0, x, 0, fused))
    return NAN;
}

static inline void fbs_evaluate_portable(const double *search, const double *pieces, int width,
                                         int nu, size_t n, const double *x, double *out) {
    uint32_t rows[FBS_BLOCK];
    double spare[FBS_BLOCK];
    nu = fbs_order(search, nu);
    for (size_t start = 0; start < n; start += FBS_BLOCK) {
        size_t m = n - start < (size_t)FBS_BLOCK ? n - start : (size_t)FBS_BLOCK;
        const double *at = fbs_locate_block(search, m, x + start, spare, rows, fbs_count_portable);
        double *to = out + start * (size_t)width;
        FBS_WITH_DEGREE(fbs_word(search, FBS_DEGREE),
            if (width == 1 && nu == 0) fbs_block_portable(pieces, K, 1, 0, m, rows, at, to, FBS_ALWAYS_FUSED);
            else fbs_block_portable(pieces, K, width, nu, m, rows, at, to, FBS_ALWAYS_FUSED))
    }
}

#ifdef FBS_HAS_AVX2
FBS_AVX2 static inline double fbs_value_avx2(const double *search, const double *pieces, double x, int nu) {
    return fbs_point(search, pieces, x, nu, fbs_count_avx2, 1);
}

FBS_STAGE size_t fbs_stage_runs(const double *search, const double *pieces, int nu, size_t n,
                                const double *x, double *out) {
    FBS_WITH_DEGREE(fbs_word(search, FBS_DEGREE),
        return nu ? fbs_runs_avx2(search, pieces, K, 1, nu, n, x, out)
                  : fbs_runs_avx2(search, pieces, K, 1, 0, n, x, out))
    return 0;
}

/* This stops now and then, in case the points have come into runs. */
FBS_STAGE size_t fbs_stage_lattice(const double *search, const double *pieces, int nu, size_t n,
                                   const double *x, double *out) {
    if (n < FBS_LEAD || !(search[FBS_LATTICE_MARGIN] > 0)) return 0;
    if (n > 16 * FBS_BLOCK) n = 16 * FBS_BLOCK;
    FBS_WITH_DEGREE(fbs_word(search, FBS_DEGREE),
        return nu ? fbs_lattice_avx2(search, pieces, K, nu, n, x, out)
                  : fbs_lattice_avx2(search, pieces, K, 0, n, x, out))
    return 0;
}

FBS_STAGE size_t fbs_stage_vector_runs(const double *search, const double *pieces, int width, int nu,
                                       size_t n, const double *x, double *out) {
    if (width < 2 || width > FBS_WIDEST_RUN) return 0;
    FBS_WITH_DEGREE(fbs_word(search, FBS_DEGREE),
        if (nu) return fbs_runs_avx2(search, pieces, K, width, nu, n, x, out);
        return width == 2 ? fbs_runs_avx2(search, pieces, K, 2, 0, n, x, out)
                          : fbs_runs_avx2(search, pieces, K, width, 0, n, x, out))
    return 0;
}

FBS_STAGE const double *fbs_stage_search(const double *search, size_t n, const double *x,
                                         double *spare, uint32_t *rows) {
    return fbs_locate_block(search, n, x, spare, rows, fbs_count_avx2);
}

FBS_STAGE void fbs_stage_scalars(const double *pieces, size_t k, int nu, size_t n, const uint32_t *rows,
                                 const double *x, double *out, const double *next_x,
                                 const double *next_out) {
    FBS_WITH_DEGREE(k,
        if (nu == 0) fbs_block_avx2(pieces, K, 0, n, rows, x, out, next_x, next_out);
        else fbs_block_avx2(pieces, K, nu, n, rows, x, out, next_x, next_out))
}

FBS_AVX2 FBS_INLINE void fbs_block_of_vectors(const double *pieces, int k, int width, int nu, size_t n,
                                              const uint32_t *rows, const double *x, double *out) {
    if (width == 2) fbs_block_portable(pieces, k, 2, nu, n, rows, x, out, 1);
    else if (width == 3) fbs_block_portable(pieces, k, 3, nu, n, rows, x, out, 1);
    else fbs_block_wide_avx2(pieces, k, width, nu, n, rows, x, out);
}

FBS_STAGE void fbs_stage_vectors(const double *pieces, size_t k, int width, int nu, size_t n,
                                 const uint32_t *rows, const double *x, double *out) {
    FBS_WITH_DEGREE(k,
        if (nu == 0) fbs_block_of_vectors(pieces, K, width, 0, n, rows, x, out);
        else fbs_block_of_vectors(pieces, K, width, nu, n, rows, x, out))
}

FBS_AVX2 static inline void fbs_evaluate_avx2(const double *search, const double *pieces, int width,
                                              int nu, size_t n, const double *x, double *out) {
    uint32_t rows[FBS_BLOCK];
    double spare[FBS_BLOCK];
    size_t k = fbs_word(search, FBS_DEGREE);
    nu = fbs_order(search, nu);
    for (size_t start = 0, m; start < n; start += m) {
        const double *at;
        size_t next;
        double *to;
        start += width == 1 ? fbs_stage_runs(search, pieces, nu, n - start, x + start, out + start)
                            : fbs_stage_vector_runs(search, pieces, width, nu, n - start, x + start,
                                                    out + start * (size_t)width);
        m = width == 1 ? fbs_stage_lattice(search, pieces, nu, n - start, x + start, out + start) : 0;
        if (m) continue;
        m = n - start < (size_t)FBS_BLOCK ? n - start : (size_t)FBS_BLOCK;
        at = fbs_stage_search(search, m, x + start, spare, rows);
        next = start + (n - start >= 2 * m ? m : 0);
        to = out + start * (size_t)width;
        if (at == to) at = (const double *)memcpy(spare, at, m * sizeof(double));
        if (width == 1) fbs_stage_scalars(pieces, k, nu, m, rows, at, to, x + next, out + next);
        else fbs_stage_vectors(pieces, k, width, nu, m, rows, at, to);
    }
}
#endif

/* Derivative nu of a scalar spline at x. */
static inline double fbs_value(const double *search, const double *pieces, double x, int nu) {
#ifdef FBS_HAS_AVX2
    if (fbs_use_avx2()) return fbs_value_avx2(search, pieces, x, nu);
#endif
    return fbs_point(search, pieces, x, nu, fbs_count_portable, FBS_ALWAYS_FUSED);
}

/* The same at n points, for `width` outputs: out[p * width + i]. With one output, out may be x. */
static inline void fbs_evaluate(const double *search, const double *pieces, int width, int nu,
                                size_t n, const double *x, double *out) {
#ifdef FBS_HAS_AVX2
    if (fbs_use_avx2()) {
        fbs_evaluate_avx2(search, pieces, width, nu, n, x, out);
        return;
    }
#endif
    fbs_evaluate_portable(search, pieces, width, nu, n, x, out);
}

FBS_INLINE void fbs_locate_strided(const double *search, size_t n, const double *x, size_t step,
                                   double *column, uint32_t *rows, fbs_counter count) {
    double spare[FBS_BLOCK];
    if (step == 2) for (size_t p = 0; p < n; p++) column[p] = x[2 * p];
    else if (step == 3) for (size_t p = 0; p < n; p++) column[p] = x[3 * p];
    else for (size_t p = 0; p < n; p++) column[p] = x[step * p];
    if (fbs_locate_block(search, n, column, spare, rows, count) == spare)
        memcpy(column, spare, n * sizeof(double));
}

#ifdef FBS_HAS_AVX2
FBS_AVX2 static inline void fbs_locate_column_avx2(const double *search, size_t n, const double *x,
                                                   size_t step, double *column, uint32_t *rows) {
    fbs_locate_strided(search, n, x, step, column, rows, fbs_count_avx2);
}
#endif

/* The search along one axis of a table: takes n <= FBS_BLOCK points, `step` apart, into `column`,
 * wrapped if periodic, and fills in their rows. */
static inline void fbs_locate_column(const double *search, size_t n, const double *x, size_t step,
                                     double *column, uint32_t *rows) {
#ifdef FBS_HAS_AVX2
    if (fbs_use_avx2()) {
        fbs_locate_column_avx2(search, n, x, step, column, rows);
        return;
    }
#endif
    fbs_locate_strided(search, n, x, step, column, rows, fbs_count_portable);
}

#endif
