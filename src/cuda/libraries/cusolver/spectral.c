// cuSOLVER's eigenvalues and singular values.
#include "cuda/common/api.h"
#include "cuda/libraries/cusolver/cusolver.h"

#include <math.h>
#include <string.h>

// The batch count of the calls whose iterations the host steers.
enum { SINGLE = INT32_MIN };

// Such a call waits for the stream's earlier work, and cannot be captured.
// A batch lies with no gaps but those of the leading dimensions.
static Status submit(const Solver *solver, Factoring *f, i64 batch, const void *work, int *info) {
    Matrix *operands[] = {&f->a, &f->u, &f->v};
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        operands[i]->batch_step = operands[i]->step * operands[i]->columns;
    f->list.batch_step = f->list.rows;
    f->task.batch = batch == SINGLE ? 1 : batch;
    if (batch == SINGLE) TRY(api_stream_synchronize(solver->session.stream));
    TRY(solver_submit(solver, f, work, info));
    return f->count.name ? api_stream_synchronize(solver->session.stream) : STATUS_OK;
}

static Status check_job(int vectors) {
    REQUIRE(vectors == 0 || vectors == 1, "%d is no cusolverEigMode_t", vectors);
    return STATUS_OK;
}

typedef struct EigenProblem {
    int vectors, fill;
    i64 n;
    Matrix a;
    void *values;
    Matrix b; // of a generalised problem
    int form;
    int range; // 0 unless the call takes a cusolverEigRange_t, with the bounds below
    double least, most;
    int first, last, *count;
} EigenProblem;

static Status choose_range(EigenProblem p, Factoring *f) {
    enum { ALL = 1001, BY_RANK, BY_VALUE };
    REQUIRE(p.range >= ALL && p.range <= BY_VALUE, "%d is no cusolverEigRange_t", p.range);
    REQUIRE(p.range != BY_RANK || (p.first >= 1 && p.first <= p.last && p.last <= p.n),
            "it needs 1 <= il <= iu <= n, and they are %d, %d and %ld", p.first, p.last, p.n);
    REQUIRE(p.range != BY_VALUE || p.least < p.most, "vl is not less than vu");
    TRY(session_check_host("meig", p.count));
    f->count = vector_at("meig", ELEMENT_I32, p.count, 1, 1);
    f->count.on_host = true;
    f->by_rank = p.range != BY_VALUE;
    f->least = p.range == ALL ? 0 : f->by_rank ? p.first - 1 : p.least;
    f->most = p.range == ALL ? INFINITY : f->by_rank ? p.last : p.most;
    return STATUS_OK;
}

static Status syevd(const Solver *solver, EigenProblem p, i64 batch, const void *work, int *info) {
    Factoring f = {.task.compute = spectrum_symmetric,
                   .a = p.a,
                   .b = p.b,
                   .list = vector_at("W", element_real(p.a.type), p.values, p.n, 1),
                   .job_u = p.vectors ? 'V' : 'N',
                   .form = p.form};
    TRY(check_job(p.vectors));
    TRY(matrix_shape(&f.a, AS_STORED, p.n, p.n));
    if (p.vectors) f.u = f.a;
    TRY(matrix_triangle(&f.a, MATRIX_TRIANGULAR, p.fill));
    if (p.range) TRY(choose_range(p, &f));
    if (f.b.name) {
        REQUIRE(p.form >= 1 && p.form <= 3, "%d is no cusolverEigType_t", p.form);
        TRY(matrix_triangle(&f.b, MATRIX_TRIANGULAR, p.fill));
        TRY(matrix_shape(&f.b, AS_STORED, p.n, p.n));
    }
    return submit(solver, &f, batch, work, info);
}

// For a real matrix, W may be real and twice as long.
static Status geev(const Solver *solver, int left, int right, i64 n, Matrix a, Matrix w, Matrix v,
                   const void *work, int *info) {
    Factoring f = {.task.compute = spectrum_general, .a = a, .list = w, .job_v = right ? 'V' : 'N'};
    TRY(check_job(right));
    if (left) return call_unsupported("left eigenvectors");
    TRY(solver_check_types(a.type, element_real(w.type) == element_real(a.type) &&
                                       element_parts(w.type) >= element_parts(a.type) &&
                                       (!right || v.type == a.type)));
    TRY(matrix_shape(&f.a, AS_STORED, n, n));
    f.list.rows = element_is_complex(w.type) ? n : 2 * n;
    if (right) f.v = v;
    if (right) TRY(matrix_shape(&f.v, AS_STORED, n, n));
    return submit(solver, &f, SINGLE, work, info);
}

typedef struct SingularProblem {
    i64 m, n;
    Matrix a;
    void *values;
    Matrix u, v;
} SingularProblem;

// How many vectors of this length a job of LAPACK's puts in their own matrix.
static i64 vectors_for(char job, i64 length, SingularProblem p) {
    return job == 'A' ? length : job == 'S' ? MIN(p.m, p.n) : 0;
}

static Status decompose(const Solver *solver, Factoring f, SingularProblem p, i64 batch,
                        const void *work, int *info) {
    i64 left = vectors_for(f.job_u, p.m, p), right = vectors_for(f.job_v, p.n, p);
    f.task.compute = spectrum_singular;
    f.a = p.a;
    f.list = vector_at("S", element_real(p.a.type), p.values, MIN(p.m, p.n), 1);
    TRY(matrix_shape(&f.a, AS_STORED, p.m, p.n));
    if (left) f.u = p.u;
    if (right) f.v = p.v;
    if (left) TRY(matrix_shape(&f.u, AS_STORED, p.m, left));
    if (right) TRY(matrix_shape(&f.v, f.use, right, p.n));
    return submit(solver, &f, batch, work, info);
}

static Status gesvd(const Solver *solver, char job_u, char job_v, SingularProblem p,
                    const void *work, int *info) {
    REQUIRE(memchr("ASON", job_u, 4) && memchr("ASON", job_v, 4) && (job_u != 'O' || job_v != 'O'),
            "jobu and jobvt must each be 'A', 'S', 'O' or 'N', and not both 'O'");
    REQUIRE(p.m >= p.n, "A has %ld rows and %ld columns, and may not be wider than tall", p.m, p.n);
    return decompose(solver, (Factoring){.job_u = job_u, .job_v = job_v}, p, SINGLE, work, info);
}

// This gives V, where gesvd gives its adjoint.
static Status gesvdj(const Solver *solver, int vectors, int economy, SingularProblem p, i64 batch,
                     const void *work, int *info) {
    char job = !vectors ? 'N' : economy ? 'S' : 'A';
    TRY(check_job(vectors));
    return decompose(solver, (Factoring){.job_u = job, .job_v = job, .use = ADJOINT}, p, batch,
                     work, info);
}

#define WORK void *work, int work_size, int *info
#define CHECKED(call) session_check(settings, HANDLE_SOLVER_SETTINGS) ?: call
#define EIGEN int vectors, int fill, int n, void *a, int lda
#define EIGEN_OF(type, ...) ((EigenProblem){vectors, fill, n, A(type), .values = w, __VA_ARGS__})
#define CHOSEN(Real)                                                                               \
    int vectors, int range, int fill, int n, void *a, int lda, Real least, Real most, int first,   \
        int last, int *count, void *w
#define SINGULAR int m, int n, void *a, int lda, void *s, void *u, int ldu, void *v, int ldv
#define SINGULAR_OF(type, v_name)                                                                  \
    ((SingularProblem){m, n, A(type), s, matrix_at("U", type, u, ldu),                             \
                       matrix_at(v_name, type, v, ldv)})

// `sy` is how the names of the routines for eigenvalues begin.
#define FOR_ANY(L, sy, type, Real)                                                                 \
    SOLVER_FUNCTION(L##sy##evd_bufferSize, solver_give_room(n, n, size), EIGEN, void *w,           \
                    int *size)                                                                     \
    SOLVER_FUNCTION(L##sy##evd, syevd(solver, EIGEN_OF(type, ), SINGLE, work, info), EIGEN,        \
                    void *w, WORK)                                                                 \
    SOLVER_FUNCTION(L##sy##evdx_bufferSize, solver_give_room(n, n, size), CHOSEN(Real), int *size) \
    SOLVER_FUNCTION(L##sy##evdx,                                                                   \
                    syevd(solver, EIGEN_OF(type, .range = range, least, most, first, last, count), \
                          SINGLE, work, info),                                                     \
                    CHOSEN(Real), WORK)                                                            \
    SOLVER_FUNCTION(L##sy##evj_bufferSize, solver_give_room(n, n, size), EIGEN, void *w,           \
                    int *size, void *settings)                                                     \
    SOLVER_FUNCTION(L##sy##evj, CHECKED(syevd(solver, EIGEN_OF(type, ), SINGLE, work, info)),      \
                    EIGEN, void *w, WORK, void *settings)                                          \
    SOLVER_FUNCTION(L##sy##evjBatched_bufferSize, solver_give_room(n, n, size), EIGEN, void *w,    \
                    int *size, void *settings, int batch)                                          \
    SOLVER_FUNCTION(L##sy##evjBatched,                                                             \
                    CHECKED(syevd(solver, EIGEN_OF(type, ), batch, work, info)), EIGEN, void *w,   \
                    WORK, void *settings, int batch)                                               \
    SOLVER_FUNCTION(L##sy##gvd_bufferSize, solver_give_room(n, n, size), int form, EIGEN, void *b, \
                    int ldb, void *w, int *size)                                                   \
    SOLVER_FUNCTION(L##sy##gvd,                                                                    \
                    syevd(solver, EIGEN_OF(type, .b = B(type), .form = form), SINGLE, work, info), \
                    int form, EIGEN, void *b, int ldb, void *w, WORK)                              \
    SOLVER_FUNCTION(L##gesvd_bufferSize, solver_give_room(m, n, size), int m, int n, int *size)    \
    SOLVER_FUNCTION(L##gesvd, gesvd(solver, job_u, job_v, SINGULAR_OF(type, "VT"), work, info),    \
                    char job_u, char job_v, SINGULAR, void *work, int work_size,                   \
                    void *unconverged, int *info)                                                  \
    SOLVER_FUNCTION(L##gesvdj_bufferSize, solver_give_room(m, n, size), int vectors, int economy,  \
                    SINGULAR, int *size, void *settings)                                           \
    SOLVER_FUNCTION(                                                                               \
        L##gesvdj,                                                                                 \
        CHECKED(gesvdj(solver, vectors, economy, SINGULAR_OF(type, "V"), 1, work, info)),          \
        int vectors, int economy, SINGULAR, WORK, void *settings)                                  \
    SOLVER_FUNCTION(L##gesvdjBatched_bufferSize, solver_give_room(m, n, size), int vectors,        \
                    SINGULAR, int *size, void *settings, int batch)                                \
    SOLVER_FUNCTION(                                                                               \
        L##gesvdjBatched,                                                                          \
        CHECKED(gesvdj(solver, vectors, false, SINGULAR_OF(type, "V"), batch, work, info)),        \
        int vectors, SINGULAR, WORK, void *settings, int batch)

FOR_ANY(S, sy, ELEMENT_F32, float)
FOR_ANY(D, sy, ELEMENT_F64, double)
FOR_ANY(C, he, ELEMENT_C32, float)
FOR_ANY(Z, he, ELEMENT_C64, double)

// The calls with 64-bit sizes. Their compute type only chooses the rounding.
#define TYPED_EIGEN                                                                                \
    void *settings, int vectors, int fill, i64 n, Element type, void *a, i64 lda, Element w_type,  \
        void *w, Element compute
#define TYPED_SYEVD(batch)                                                                         \
    solver_check_types(type, w_type == element_real(type))                                         \
        ?: syevd(solver, EIGEN_OF(type, ), batch, work, info)
#define TYPED_SINGULAR                                                                             \
    void *settings, char job_u, char job_v, i64 m, i64 n, Element type, void *a, i64 lda,          \
        Element s_type, void *s, Element u_type, void *u, i64 ldu, Element v_type, void *v,        \
        i64 ldv, Element compute
#define TYPED_GENERAL                                                                              \
    void *settings, int left, int right, i64 n, Element type, void *a, i64 lda, Element w_type,    \
        void *w, Element u_type, void *u, i64 ldu, Element v_type, void *v, i64 ldv,               \
        Element compute
#define BYTES(m, n) solver_give_bytes(m, n, type, on_device, on_host)

SOLVER_FUNCTION(Xsyevd_bufferSize, BYTES(n, n), TYPED_EIGEN, SIZES_OUT)
SOLVER_FUNCTION(Xsyevd, TYPED_SYEVD(SINGLE), TYPED_EIGEN, BUFFERS)
SOLVER_FUNCTION(XsyevBatched_bufferSize, BYTES(n, n), TYPED_EIGEN, SIZES_OUT, i64 batch)
SOLVER_FUNCTION(XsyevBatched, TYPED_SYEVD(batch), TYPED_EIGEN, BUFFERS, i64 batch)
SOLVER_FUNCTION(Xgesvd_bufferSize, BYTES(m, n), TYPED_SINGULAR, SIZES_OUT)
SOLVER_FUNCTION(Xgesvd,
                solver_check_types(type,
                                   s_type == element_real(type) && u_type == type && v_type == type)
                    ?: gesvd(solver, job_u, job_v, SINGULAR_OF(type, "VT"), work, info),
                TYPED_SINGULAR, BUFFERS)
SOLVER_FUNCTION(Xgeev_bufferSize, BYTES(n, n), TYPED_GENERAL, SIZES_OUT)
SOLVER_FUNCTION(Xgeev,
                geev(solver, left, right, n, A(type), vector_at("W", w_type, w, 0, 1),
                     matrix_at("VR", v_type, v, ldv), work, info),
                TYPED_GENERAL, BUFFERS)
