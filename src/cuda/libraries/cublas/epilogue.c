#include "cuda/libraries/cublas/epilogue.h"
#include "cuda/libraries/dense/openblas.h"
#include "cuda/libraries/dense/overlap.h"

#include <math.h>

#define EACH_ELEMENT(dense)                                                                        \
    for (int column = 0; column < (dense).columns; column++)                                       \
        for (int row = 0; row < (dense).rows; row++)

// A vector, of which one element stands for all and none for `otherwise`.
static double complex element_of(HostMatrix vector, int i, double complex otherwise) {
    return vector.rows ? dense_get(vector, vector.rows == 1 ? 0 : i, 0) : otherwise;
}

static bool is_zero(const Multiplier *factor, HostMatrix cell) {
    for (int i = 0; i < MAX(cell.rows, 1); i++)
        if (element_of(cell, i, factor->value) != 0) return false;
    return true;
}

static void write_sums(const Matrix *to, TaskRun *run, HostMatrix terms) {
    HostMatrix sums = dense_zeros(run, terms.rows, 1, 1);
    EACH_ELEMENT (terms) sums.values[row] += creal(dense_get(terms, row, column));
    matrix_write(to, run, sums);
}

static HostMatrix multiply(const FusedProduct *p, TaskRun *run) {
    const Routine *r = &p->routine;
    HostMatrix alpha = matrix_read(&r->alpha.cell, run), beta = matrix_read(&r->beta.cell, run);
    HostMatrix a_scale = matrix_read(&p->scales[LT_A], run);
    HostMatrix b_scale = matrix_read(&p->scales[LT_B], run);
    HostMatrix c_scale = matrix_read(&p->scales[LT_C], run);
    HostMatrix a = matrix_read(&r->a, run), b = matrix_read(&r->b, run);
    HostMatrix c = is_zero(&r->beta, beta) ? (HostMatrix){0} : matrix_read(&r->c, run);
    HostMatrix d = matrix_blank(&p->d, run);
    if (run->failed) return (HostMatrix){0};
    dense_multiply(1, a, r->use_a, b, r->use_b, 0, d);
    EACH_ELEMENT (d) {
        double complex factor = element_of(alpha, row, r->alpha.value) *
                                element_of(a_scale, row, 1) * element_of(b_scale, column, 1);
        double complex value = dense_times(d, factor, dense_get(d, row, column));
        if (c.values)
            value +=
                dense_times(d, element_of(beta, row, r->beta.value) * element_of(c_scale, 0, 1),
                            dense_get(c, row, column));
        dense_set(d, row, column, value);
    }
    if (p->epilogue & EPILOGUE_SUM_A) write_sums(&p->bias, run, dense_turned(run, a, r->use_a));
    if (p->epilogue & EPILOGUE_SUM_B) write_sums(&p->bias, run, dense_turned(run, b, !r->use_b));
    return d;
}

static void write_scaled(const Matrix *to, const Matrix *scale, const Matrix *largest, TaskRun *run,
                         HostMatrix values) {
    double factor = creal(element_of(matrix_read(scale, run), 0, 1)), most = 0;
    HostMatrix scaled = scale->name ? dense_zeros(run, values.rows, values.columns, 1) : values;
    for (u64 i = 0; (scale->name || largest->name) && i < dense_count(values); i++) {
        most = fmax(most, fabs(values.values[i]));
        scaled.values[i] = values.values[i] * factor;
    }
    matrix_write(to, run, scaled);
    matrix_write_number(largest, run, most);
}

// cuBLASLt takes the approximation by tanh.
#define GELU_CUBIC 0.044715
#define GELU_SCALE (M_2_SQRTPI * M_SQRT1_2)

static double gelu_tanh(double x) { return tanh(GELU_SCALE * (x + GELU_CUBIC * x * x * x)); }

static double gelu_slope(double x) {
    double t = gelu_tanh(x);
    return (1 + t + x * (1 - t * t) * GELU_SCALE * (1 + 3 * GELU_CUBIC * x * x)) / 2;
}

static double *at(HostMatrix real, int row, int column) {
    return real.values + (u64)column * real.rows + row;
}

static void apply_relu(const FusedProduct *p, TaskRun *run, HostMatrix d) {
    HostMatrix mask = matrix_blank(&p->aux, run);
    EACH_ELEMENT (d) {
        if (*at(d, row, column) < 0)
            *at(d, row, column) = 0;
        else if (mask.rows)
            *at(mask, row / 8, column) += 1 << row % 8;
    }
    matrix_write(&p->aux, run, mask);
}

static void apply_gelu(const FusedProduct *p, TaskRun *run, HostMatrix d) {
    write_scaled(&p->aux, &p->scales[LT_AUX], &p->aux_largest, run, d);
    EACH_ELEMENT (d) *at(d, row, column) *= (1 + gelu_tanh(*at(d, row, column))) / 2;
}

static void apply_gradient(const FusedProduct *p, TaskRun *run, HostMatrix d) {
    HostMatrix aux = matrix_read(&p->aux, run);
    if (run->failed) return;
    EACH_ELEMENT (d) {
        if (p->epilogue & EPILOGUE_GELU_GRADIENT)
            *at(d, row, column) *= gelu_slope(*at(aux, row, column));
        else if (!((u32)*at(aux, row / 8, column) >> row % 8 & 1))
            *at(d, row, column) = 0;
    }
}

void fused_product(const void *task, TaskRun *run) {
    const FusedProduct *p = task;
    HostMatrix d = multiply(p, run);
    HostMatrix bias = p->epilogue & EPILOGUE_BIAS ? matrix_read(&p->bias, run) : (HostMatrix){0};
    if (bias.rows)
        EACH_ELEMENT (d) *at(d, row, column) += bias.values[row];
    if (p->epilogue & EPILOGUE_RELU) apply_relu(p, run, d);
    if (p->epilogue & EPILOGUE_GELU) apply_gelu(p, run, d);
    if (p->epilogue & (EPILOGUE_RELU_GRADIENT | EPILOGUE_GELU_GRADIENT)) apply_gradient(p, run, d);
    if (p->epilogue & EPILOGUE_SUM_D) write_sums(&p->bias, run, d);
    write_scaled(&p->d, &p->scales[LT_D], &p->d_largest, run, d);
    overlap_check(run, &p->d, &p->routine.a, &p->routine.b);
}
