// cuBLASLt's products and transforms. Every product has one algorithm, which needs no workspace.
#include "cuda/libraries/cublas/epilogue.h"

typedef struct LtArguments {
    const LtProduct *how;
    const LtLayout *layouts[LT_D + 1];
    const void *data[LT_D + 1];
} LtArguments;

static i64 rows_of(const Matrix *matrix, Transposition use) {
    return use ? matrix->columns : matrix->rows;
}

static Status check_size(const Matrix *matrix, Transposition use, i64 rows, i64 columns) {
    REQUIRE((unsigned)use <= ADJOINT, "%d is not an operation for %s", (int)use, matrix->name);
    REQUIRE(rows_of(matrix, use) == rows && rows_of(matrix, !use) == columns,
            "%s%s has %ld rows and %ld columns, but must have %ld and %ld", matrix->name,
            use ? ", once transposed," : "", rows_of(matrix, use), rows_of(matrix, !use), rows,
            columns);
    return STATUS_OK;
}

static Status describe_operands(const LtArguments *given, FusedProduct *p) {
    static const char *const names[] = {"A", "B", "C", "D"};
    Routine *r = &p->routine;
    Matrix *operands[] = {&r->a, &r->b, &r->c, &p->d};
    TRY(lt_check(given->how, HANDLE_LT_PRODUCT));
    for (int i = LT_A; i <= LT_D; i++) {
        TRY(lt_operand(names[i], given->data[i], given->layouts[i], operands[i]));
        REQUIRE(given->layouts[i]->batch == given->layouts[LT_A]->batch,
                "the batch count of A is %d, and that of %s is %d", given->layouts[LT_A]->batch,
                names[i], given->layouts[i]->batch);
    }
    r->task = (Task){fused_product, .batch = given->layouts[LT_A]->batch};
    r->use_a = given->how->use_a;
    r->use_b = given->how->use_b;
    if (given->how->use_c) return call_misuse(STATUS_NOT_SUPPORTED, "C cannot be transposed");
    i64 terms = rows_of(&r->a, !r->use_a);
    TRY(check_size(&r->a, r->use_a, p->d.rows, terms));
    TRY(check_size(&r->b, r->use_b, terms, p->d.columns));
    return check_size(&r->c, AS_STORED, p->d.rows, p->d.columns);
}

// As recorded on an H100.
static bool types_fit(const LtProduct *how, const FusedProduct *p) {
    Element arithmetic, a = p->routine.a.type, b = p->routine.b.type, c = p->routine.c.type;
    if (!blas_arithmetic(how->compute, &arithmetic)) return false;
    if (element_is_fp8(a))
        return element_is_fp8(b) && (a == ELEMENT_E4M3 || b == ELEMENT_E4M3) &&
               arithmetic == ELEMENT_F32 && how->scale_type == ELEMENT_F32 &&
               (element_is_half(c) ? p->d.type == c || element_is_fp8(p->d.type)
                                   : c == ELEMENT_F32 && p->d.type == c);
    if (a != b || c != p->d.type) return false;
    if (a == ELEMENT_I8 && c == ELEMENT_I8)
        return arithmetic == ELEMENT_I32 && how->scale_type == ELEMENT_F32;
    return blas_computes(arithmetic, a, c) &&
           how->scale_type == (element_is_complex(c) ? c : arithmetic);
}

static Matrix floats_at(const char *name, const void *address, i64 count) {
    return address ? vector_at(name, ELEMENT_F32, address, count, 1) : (Matrix){0};
}

static Status describe_scales(const LtProduct *how, FusedProduct *p) {
    enum { ONE_SCALE = 0, OUTER_VECTOR = 3 };
    static const char *const names[LT_SCALES] = {
        "A's scale", "B's scale", "C's scale", "D's scale", "the scale of aux", "D's output scale"};
    for (int i = 0; i < LT_SCALES; i++) {
        bool is_vector = how->scale_modes[i] == OUTER_VECTOR && i <= LT_B;
        if ((how->scale_modes[i] != ONE_SCALE && !is_vector) || how->scales[LT_D_OUT])
            return call_unsupported("cuBLASLt's scales for blocks of a matrix");
        REQUIRE(!how->scales[i] || element_is_fp8(p->routine.a.type),
                "%s is set, but only products of 8-bit floats have scales", names[i]);
        p->scales[i] =
            floats_at(names[i], how->scales[i], is_vector ? rows_of(&p->d, i == LT_B) : 1);
    }
    p->d_largest = floats_at("amax of D", how->d_largest, 1);
    p->aux_largest = floats_at("amax of aux", how->aux_largest, 1);
    return STATUS_OK;
}

static Element bias_type(const LtProduct *how, const FusedProduct *p) {
    if ((int)how->bias_type != -1) return how->bias_type;
    if (element_is_fp8(p->routine.a.type))
        return p->routine.c.type == ELEMENT_F16 ? ELEMENT_F16 : ELEMENT_BF16;
    return p->d.type == ELEMENT_I8 ? how->scale_type : p->d.type;
}

static Status describe_aux(const LtProduct *how, FusedProduct *p) {
    bool is_mask = p->epilogue & (EPILOGUE_RELU | EPILOGUE_RELU_GRADIENT);
    i64 unit = is_mask ? 8 : 1; // a mask's sizes are given in bits
    Element type = is_mask ? ELEMENT_U8 : (int)how->aux_type != -1 ? how->aux_type : p->d.type;
    if (how->aux_step < p->d.rows || how->aux_step % unit)
        return call_misuse(STATUS_NOT_SUPPORTED,
                           "CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD is %ld, and D has %ld rows",
                           how->aux_step, p->d.rows);
    p->aux = matrix_strided(matrix_at("aux", type, how->aux, how->aux_step / unit),
                            how->aux_batch_step / unit);
    return matrix_shape(&p->aux, AS_STORED, (i64)divide_up(p->d.rows, unit), p->d.columns);
}

static Status describe_epilogue(const LtProduct *how, FusedProduct *p) {
    enum {
        KNOWN = EPILOGUE_SUM_B * 2 - 1,
        GRADIENT = EPILOGUE_RELU_GRADIENT | EPILOGUE_GELU_GRADIENT
    };
    int epilogue = p->epilogue = how->epilogue & ~EPILOGUE_NONE;
    if (epilogue & ~KNOWN || (epilogue & GRADIENT && !(epilogue & EPILOGUE_AUX)) || how->fill != 2)
        return call_unsupported("cuBLASLt's epilogue %d with fill mode %d", how->epilogue,
                                how->fill);
    if (epilogue && (p->d.storage == STORED_BY_ROWS || element_is_complex(p->d.type)))
        return call_unsupported("an epilogue of cuBLASLt on a complex or row-major D");
    if (epilogue & (EPILOGUE_BIAS | EPILOGUE_SUM_D | EPILOGUE_SUM_A | EPILOGUE_SUM_B))
        p->bias = matrix_strided(vector_at("the bias", bias_type(how, p), how->bias,
                                           rows_of(&p->d, !!(epilogue & EPILOGUE_SUM_B)), 1),
                                 how->bias_batch_step);
    if (epilogue & EPILOGUE_AUX) TRY(describe_aux(how, p));
    if (!element_bytes(p->bias.type) || !element_bytes(p->aux.type))
        return call_unsupported("a bias of data type %d, or an aux of %d", p->bias.type,
                                p->aux.type);
    return STATUS_OK;
}

// A program may ask whether the library has a product, and take no for an answer.
static Status lacks(bool only_asks, const char *why) {
    return only_asks ? STATUS_NOT_SUPPORTED : call_misuse(STATUS_NOT_SUPPORTED, "%s", why);
}

static Status describe(const LtArguments *given, bool only_asks, FusedProduct *p) {
    TRY(describe_operands(given, p));
    if (!types_fit(given->how, p) && only_asks) return STATUS_NOT_SUPPORTED;
    REQUIRE(types_fit(given->how, p), "the data types of the matrices, the scale type and the "
                                      "compute type do not go together");
    if (element_is_fp8(p->routine.a.type) && profile_current()->arch < 100 &&
        p->routine.a.storage + p->routine.b.storage + p->d.storage == STORED_BY_COLUMNS &&
        (!p->routine.use_a || p->routine.use_b))
        return lacks(only_asks, "with 8-bit floats, A must be transposed and B must not");
    if (given->how->pointer_mode > 1 && p->routine.a.type == ELEMENT_F32)
        return lacks(only_asks, "a product of floats cannot have a vector for alpha");
    TRY(describe_scales(given->how, p));
    return describe_epilogue(given->how, p);
}

static Status describe_factors(const LtProduct *how, const void *alpha, const void *beta,
                               FusedProduct *p) {
    enum { ON_HOST, ON_DEVICE, VECTORS, VECTOR_AND_ZERO, VECTOR_AND_HOST };
    Routine *r = &p->routine;
    int mode = how->pointer_mode;
    REQUIRE((u32)mode <= VECTOR_AND_HOST, "%d is no cublasLtPointerMode_t", mode);
    TRY(multiplier_at(mode != ON_HOST, "alpha", how->scale_type, alpha, &r->alpha));
    if (mode != VECTOR_AND_ZERO)
        TRY(multiplier_at(mode == ON_DEVICE || mode == VECTORS, "beta", how->scale_type, beta,
                          &r->beta));
    if (mode >= VECTORS) r->alpha.cell.rows = p->d.rows;
    if (mode == VECTORS) r->beta.cell.rows = p->d.rows;
    if (mode == VECTOR_AND_HOST) r->alpha.cell.batch_step = how->alpha_batch_step;
    return STATUS_OK;
}

static Status submit(const Blas *blas, Stream *stream, Task *task, size_t size) {
    Session session = blas->session;
    session.stream = stream;
    // A handle of cuBLASLt holds nothing of a device's own.
    session.handle.device = device_current_index();
    return task_submit(&session, task, size);
}

static Status matmul(const Blas *blas, LtArguments given, const void *alpha, const void *beta,
                     Workspace workspace, Stream *stream) {
    FusedProduct p = {0};
    TRY(describe(&given, false, &p));
    TRY(describe_factors(given.how, alpha, beta, &p));
    REQUIRE(!p.bias.name || p.bias.address, "the epilogue has a bias, but its pointer is null");
    REQUIRE(p.bias.name || !given.how->bias,
            "the bias pointer is set, but the epilogue has no bias");
    if (p.aux.name && !p.aux.address)
        return lacks(false, "the epilogue has an aux matrix, but its pointer is null");
    REQUIRE(!workspace.size || (workspace.address && workspace.address % 256 == 0),
            "the workspace is %s",
            workspace.address ? "not aligned to 256 bytes" : "a null pointer");
    if (!p.d.rows || !p.d.columns) return STATUS_OK;
    p.routine.task.workspace = workspace;
    return submit(blas, stream, &p.routine.task, sizeof p);
}

// The calls that take an algorithm have only one to be given.
#pragma GCC diagnostic ignored "-Wunused-parameter"

BLAS_FUNCTION(LtMatmul,
              matmul(blas,
                     (LtArguments){how, {a_layout, b_layout, c_layout, d_layout}, {a, b, c, d}},
                     alpha, beta, (Workspace){(uintptr_t)workspace, size}, stream),
              const void *how, const void *alpha, const void *a, const void *a_layout,
              const void *b, const void *b_layout, const void *beta, const void *c,
              const void *c_layout, void *d, const void *d_layout, const void *algorithm,
              void *workspace, size_t size, Stream *stream)

// cublasLtMatmulHeuristicResult_t.
typedef struct LtChoice {
    u64 algorithm[8];
    size_t workspace;
    BlasStatus state;
    float waves;
    int reserved[4];
} LtChoice;

static Status check_algorithm(LtArguments given, LtChoice *result) {
    FusedProduct p = {0};
    TRY(describe(&given, true, &p));
    GIVE(result, ((LtChoice){.waves = 1}));
}

static Status choose(LtArguments given, const void *preference, int wanted, LtChoice *results,
                     int *count) {
    REQUIRE_POINTER(count);
    *count = 0;
    TRY(lt_check(preference, HANDLE_LT_PREFERENCE));
    REQUIRE(wanted > 0, "it is asked for %d algorithms", wanted);
    TRY(check_algorithm(given, results));
    GIVE(count, 1);
}

#define LAYOUTS const void *how, const void *a, const void *b, const void *c, const void *d
BLAS_FUNCTION(LtMatmulAlgoGetHeuristic,
              choose((LtArguments){how, {a, b, c, d}, {0}}, preference, wanted, results, count),
              LAYOUTS, const void *preference, int wanted, void *results, int *count)
BLAS_FUNCTION(LtMatmulAlgoCheck, check_algorithm((LtArguments){how, {a, b, c, d}, {0}}, result),
              LAYOUTS, const void *algorithm, void *result)

// An input whose factor is zero may have no layout.
static Status describe_term(const char *name, const void *address, const LtLayout *layout,
                            Transposition use, const Matrix *sum, Matrix *term) {
    if (!layout) return STATUS_OK;
    TRY(lt_operand(name, address, layout, term));
    REQUIRE(element_parts(term->type) == element_parts(sum->type),
            "only one of %s and C is complex", name);
    return check_size(term, use, sum->rows, sum->columns);
}

static Status transform(const Blas *blas, const LtTransform *how, LtArguments given,
                        const void *alpha, const void *beta, Stream *stream) {
    TRY(lt_check(how, HANDLE_LT_TRANSFORM));
    if (how->pointer_mode > 1 || !element_bytes(how->scale_type))
        return call_unsupported("a transform with pointer mode %d and scale type %d",
                                how->pointer_mode, how->scale_type);
    Routine r = {.use_a = how->use_a, .use_b = how->use_b};
    TRY(lt_operand("C", given.data[LT_C], given.layouts[LT_C], &r.c));
    TRY(describe_term("A", given.data[LT_A], given.layouts[LT_A], r.use_a, &r.c, &r.a));
    TRY(describe_term("B", given.data[LT_B], given.layouts[LT_B], r.use_b, &r.c, &r.b));
    if (r.a.name) TRY(multiplier_at(how->pointer_mode, "alpha", how->scale_type, alpha, &r.alpha));
    if (r.b.name) TRY(multiplier_at(how->pointer_mode, "beta", how->scale_type, beta, &r.beta));
    r.task = (Task){routine_sum, .batch = given.layouts[LT_C]->batch};
    return submit(blas, stream, &r.task, sizeof r);
}

BLAS_FUNCTION(LtMatrixTransform,
              transform(blas, how, (LtArguments){NULL, {a_layout, b_layout, c_layout}, {a, b, c}},
                        alpha, beta, stream),
              const void *how, const void *alpha, const void *a, const void *a_layout,
              const void *beta, const void *b, const void *b_layout, void *c, const void *c_layout,
              Stream *stream)
