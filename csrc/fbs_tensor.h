/* One point of a tensor product, for exported tables. fastbspline/kernels/axis_table.py describes
 * the axis table. With a constant fbs_shape, the loops here unroll. */
#ifndef FBS_TENSOR_H
#define FBS_TENSOR_H

#include "fbs_horner.h"

enum { FBS_MAX_AXES = 8, FBS_MAX_ORDER = FBS_MAX_DEGREE + 1, FBS_FIELDS = 4, FBS_OUTPUTS = 4 };

/* The axes, the floats in a value, and each axis's degree + 1. */
typedef struct { int ndim, width, orders[FBS_MAX_AXES]; } fbs_shape;

/* The k + 1 B-splines of an axis at a point, their slopes, and its stride in floats. */
typedef struct { double weights[FBS_MAX_ORDER], slopes[FBS_MAX_ORDER]; size_t stride; } fbs_axis;

/* fbs_locate, but on equally spaced knots a guess comes first. The work that follows need not wait
 * for its check, as it must for a search. */
FBS_INLINE size_t fbs_locate_by_guess(const double *search, double *x, fbs_counter count) {
    if (search[FBS_LATTICE_MARGIN] > 0) {
        double position = (*x - search[FBS_LATTICE_ORIGIN]) * search[FBS_LATTICE_SCALE] + 3;
        double last = (double)fbs_word(search, FBS_PIECES) + 1;
        size_t row = (size_t)(int64_t)fbs_clamp_one(position, 2, last);
        if (FBS_USUALLY(search[FBS_BREAKS - 1 + row] <= *x && *x < search[FBS_BREAKS + row])) return row;
    }
    return fbs_locate(search, x, count);
}

/* Fills in one axis, and returns how far along it the point's coefficients start. */
FBS_INLINE size_t fbs_weigh(const double *axes, const fbs_shape *shape, int index, double x, int nu,
                            int differentiates, fbs_axis *axis, fbs_counter count, int fused) {
    const double *fields = axes + FBS_FIELDS * index, *search = axes + fbs_bits(fields[0]);
    int order = shape->orders[index];
    size_t row = fbs_locate_by_guess(search, &x, count), length = (size_t)((order * order + 5) & -4);
    const double *piece = axes + fbs_bits(fields[1]) + row * length;
    fbs_piece_values(piece, order - 1, order, x, nu < order ? nu : order, axis->weights, fused);
    if (differentiates) fbs_piece_values(piece, order - 1, order, x, 1, axis->slopes, fused);
    axis->stride = (size_t)fbs_bits(fields[3]) * (size_t)shape->width;
    return (fbs_word(search, fbs_word(search, FBS_SPANS) + row) + 1 - (size_t)order) * axis->stride;
}

/* sums = weight * from, plus sums unless it is the first term. `from` has `order` runs of `count`
 * floats, `step` apart. */
FBS_INLINE void fbs_add_line(double *sums, int is_first, double weight, const double *from, int order,
                             int count, int step, int fused) {
    int runs = count == step ? 1 : order, length = order * count / runs;
    for (int run = 0; run < runs; run++, sums += length, from += step)
        for (int j = 0; j < length; j++)
            sums[j] = is_first ? weight * from[j] : fbs_multiply_add(weight, from[j], sums[j], fused);
}

/* `count` <= FBS_OUTPUTS outputs of the value or, unless `along` is -1, of the slope along that axis.
 * The lines of the last axis are summed first, since their floats lie side by side, and a plane at
 * a time, so that no sum waits long for the one before. */
FBS_INLINE void fbs_contract(const fbs_shape *shape, const fbs_axis *axes, int along, const double *c,
                             int count, double *out, int fused) {
    int last = shape->ndim - 1, order = shape->orders[last], planes = 1;
    int inner = last ? last - 1 : 0, lines = last ? shape->orders[inner] : 1;
    const double *ending = along == last ? axes[last].slopes : axes[last].weights;
    const double *within = along == inner ? axes[inner].slopes : axes[inner].weights;
    double sums[FBS_MAX_ORDER * FBS_OUTPUTS], part[FBS_MAX_ORDER * FBS_OUTPUTS];
    FBS_UNROLL for (int a = 0; a < inner; a++) planes *= shape->orders[a];
    FBS_UNROLL for (int plane = 0; plane < planes; plane++) {
        const double *from = c;
        double weight = 1;
        int rest = plane;
        FBS_UNROLL for (int a = 0; a < inner; a++) {
            int i = rest % shape->orders[a];
            weight *= along == a ? axes[a].slopes[i] : axes[a].weights[i];
            from += (size_t)i * axes[a].stride;
            rest /= shape->orders[a];
        }
        FBS_UNROLL for (int i = 0; i < lines; i++)
            fbs_add_line(part, i == 0, last ? within[i] : 1, from + (size_t)i * axes[inner].stride, order,
                         count, shape->width, fused);
        fbs_add_line(sums, plane == 0, weight, part, order, count, count, fused);
    }
    for (int o = 0; o < count; o++) {
        double total = ending[0] * sums[o];
        FBS_UNROLL for (int i = 1; i < order; i++)
            total = fbs_multiply_add(ending[i], sums[i * count + o], total, fused);
        out[o] = total;
    }
}

/* Mixed derivative nu, or the value if that is NULL, and the gradient too if it `differentiates`. */
FBS_INLINE void fbs_table_point(const fbs_shape *shape, const double *table, const double *c,
                                const double *x, const int *nu, double *value, double *gradient,
                                int differentiates, fbs_counter counter, int fused) {
    int width = shape->width, count = width < FBS_OUTPUTS ? width : (int)FBS_OUTPUTS;
    fbs_axis axes[FBS_MAX_AXES];
    FBS_UNROLL for (int a = 0; a < shape->ndim; a++) {
        int order = nu ? nu[a] : 0;
        c += fbs_weigh(table, shape, a, order < 0 ? NAN : x[a], order < 0 ? 0 : order, differentiates,
                       axes + a, counter, fused);
    }
    /* The last outputs may overlap those before. */
    for (int next = 0; next < width; next += count) {
        int o = next + count <= width ? next : width - count;
        fbs_contract(shape, axes, -1, c + o, count, value + o, fused);
        FBS_UNROLL for (int a = 0; a < differentiates * shape->ndim; a++)
            fbs_contract(shape, axes, a, c + o, count, gradient + a * width + o, fused);
    }
}

#endif
