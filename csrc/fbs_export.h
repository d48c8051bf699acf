/* What the source file of an exported spline is made of, besides its tables. */
#ifndef FBS_EXPORT_H
#define FBS_EXPORT_H

#include <stdio.h>
#include <stdlib.h>

#include "fastbspline.h"
#include "fbs_tensor.h"

/* Defines `name` twice over, and picks at run time. `body` may use FBS_COUNT and FBS_FUSED. */
#define FBS_VARIANT(type, name, parameters, counter, fused, body) \
    static type name parameters { \
        const fbs_counter FBS_COUNT = counter; \
        const int FBS_FUSED = fused; \
        (void)FBS_COUNT, (void)FBS_FUSED; \
        body; \
    }
#ifdef FBS_HAS_AVX2
#define FBS_DEFINE(type, gives, name, parameters, arguments, body) \
    FBS_AVX2 FBS_VARIANT(type, fbs_avx2_##name, parameters, fbs_count_avx2, 1, body) \
    __attribute__((noinline)) \
    FBS_VARIANT(type, fbs_portable_##name, parameters, fbs_count_portable, FBS_ALWAYS_FUSED, body) \
    type name parameters { \
        gives fbs_use_avx2() ? fbs_avx2_##name arguments : fbs_portable_##name arguments; \
    }
#else
#define FBS_DEFINE(type, gives, name, parameters, arguments, body) \
    FBS_VARIANT(type, fbs_portable_##name, parameters, fbs_count_portable, FBS_ALWAYS_FUSED, body) \
    type name parameters { gives fbs_portable_##name arguments; }
#endif

/* All outputs of derivative nu at one point of a spline of degree k. A negative nu gives NaN. */
FBS_INLINE void fbs_line_point(const double *search, const double *pieces, int k, int width, double x,
                               int nu, double *out, fbs_counter count, int fused) {
    size_t row;
    if (nu < 0) x = NAN, nu = 0;
    row = fbs_locate(search, &x, count);
    fbs_piece_values(pieces + row * fbs_row_length(k, width), k, width, x, nu <= k ? nu : k + 1, out, fused);
}

static inline void fbs_fill_with_nan(double *out, size_t n) {
    for (size_t i = 0; i < n; i++) out[i] = NAN;
}

/* Reads `count` floats whose bits have that checksum into new memory, once. Returns 0, or 1 if the
 * file cannot be opened, 2 if it has other contents, and 3 if memory runs out. */
static inline int fbs_read(const char *path, size_t count, uint64_t checksum, const double **tables) {
    FILE *file = path ? fopen(path, "rb") : NULL;
    double *floats = file ? (double *)malloc(count * sizeof(double)) : NULL;
    int status = !file ? 1 : !floats ? 3 : 2;
    if (floats && fread(floats, sizeof(double), count, file) == count && fgetc(file) == EOF) {
        uint64_t sum = 0, power = 1;
        for (size_t i = 0; i < count; i++) {
            power *= UINT64_C(0x9E3779B97F4A7C15);
            sum += power * (fbs_bits(floats[i]) ^ fbs_bits(floats[i]) >> 32);
        }
        if (sum == checksum) status = 0;
    }
    if (file) fclose(file);
    if (status == 0 && !*tables) *tables = floats;
    else free(floats);
    return status;
}

#endif
