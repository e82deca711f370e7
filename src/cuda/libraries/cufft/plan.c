// cuFFT's plans, and their execution on one GPU.
#include "cuda/libraries/cufft/plan.h"
#include "check/words.h"

#include <limits.h>

FftStatus fft_status(Status status) {
    switch (status) {
    case STATUS_OK: return FFT_SUCCESS;
    case STATUS_INVALID_RESOURCE_HANDLE: return FFT_INVALID_PLAN;
    case STATUS_BAD_TYPE: return FFT_INVALID_TYPE;
    case STATUS_INVALID_VALUE: return FFT_INVALID_VALUE;
    case STATUS_BAD_SIZE: return FFT_INVALID_SIZE;
    case STATUS_ILLEGAL_STATE: return FFT_NO_WORKSPACE;
    case STATUS_NOT_SUPPORTED: return FFT_NOT_SUPPORTED;
    default: return FFT_EXEC_FAILED;
    }
}

static VEC(FftPlan *) plans; // a cufftHandle is a position here, from 1

Status fft_find(int number, FftPlan **plan) {
    if (number < 1 || (size_t)number > plans.count)
        return session_follows_refusal()
                   ? STATUS_INVALID_RESOURCE_HANDLE
                   : call_misuse(STATUS_INVALID_RESOURCE_HANDLE,
                                 "%d is no plan that cuFFT has created", number);
    *plan = plans.items[number - 1];
    return handle_check(*plan, HANDLE_FFT_PLAN);
}

static Status create(int *number) {
    REQUIRE_POINTER(number);
    VEC_PUSH(&plans, handle_new(HANDLE_FFT_PLAN, sizeof(FftPlan)));
    GIVE(number, (int)plans.count);
}

static i64 elements_of(const FftProblem *problem) {
    i64 count = 1;
    for (int i = 0; i < problem->rank; i++)
        if (__builtin_mul_overflow(count, problem->sizes[i], &count)) return INT64_MAX;
    return count;
}

static Status check_embedding(const FftEmbedding *layout, const char *side) {
    REQUIRE(!layout->given || (layout->stride > 0 && layout->distance > 0),
            "the stride of the %s is %ld and its distance %ld; both must be positive", side,
            layout->stride, layout->distance);
    return STATUS_OK;
}

static Status check_problem(const FftProblem *p) {
    Element real = element_real(p->in);
    REQUIRE(p->rank >= 1 && p->rank <= FFT_LAST, "its rank is %d, and must be 1, 2 or 3", p->rank);
    if (real != element_real(p->out) || !(element_is_standard(real) || element_is_half(real)) ||
        (p->in == real && p->out == real))
        return call_misuse(STATUS_BAD_TYPE, "cuFFT has no transform of that type");
    if (p->batch < 1) return call_misuse(STATUS_BAD_SIZE, "its batch count is %ld", p->batch);
    for (int i = 0; i < p->rank; i++) {
        if (p->sizes[i] < 1)
            return call_misuse(STATUS_BAD_SIZE, "one of its sizes is %ld", p->sizes[i]);
        if (element_is_half(real) && p->sizes[i] & (p->sizes[i] - 1))
            return call_misuse(STATUS_NOT_SUPPORTED,
                               "in half precision each size must be a power of two, and one is %ld",
                               p->sizes[i]);
    }
    REQUIRE(p->in_layout.given == p->out_layout.given,
            "only one of inembed and onembed is a null pointer");
    TRY(check_embedding(&p->in_layout, "input"));
    TRY(check_embedding(&p->out_layout, "output"));
    return elements_of(p) <= INT_MAX
               ? STATUS_OK
               : call_unsupported("a transform of more than %d elements", INT_MAX);
}

// A card needs none for a transform that fits a multiprocessor, and else about the data's size.
static size_t workspace_of(const FftProblem *p) {
    enum { LARGEST_WITHOUT = 4096 };
    i64 count = elements_of(p);
    return count <= LARGEST_WITHOUT ? 0 : count * p->batch * element_bytes(element_real(p->in));
}

static Status estimate(FftProblem problem, size_t *size) {
    TRY(check_problem(&problem));
    GIVE(size, workspace_of(&problem));
}

static Status make(FftPlan *plan, FftProblem problem, size_t *size) {
    if (plan->made)
        return call_misuse(STATUS_INVALID_RESOURCE_HANDLE,
                           "the plan has been made already; create a new one");
    TRY(estimate(problem, size ? size : &(size_t){0}));
    if (plan->gpu_count && (problem.in != problem.out || problem.in_layout.given))
        return call_unsupported("real transforms and advanced layouts on several GPUs");
    // Each GPU has a workspace of its own, which is never used here.
    for (int i = 0; size && i < plan->gpu_count; i++) size[i] = 0;
    plan->session.handle.device = device_current()->index;
    plan->problem = problem;
    plan->made = true;
    return STATUS_OK;
}

static Status create_and_make(int *number, FftProblem problem) {
    TRY(check_problem(&problem));
    TRY(create(number));
    return make(VEC_LAST(&plans), problem, NULL);
}

Status fft_check_made(const FftPlan *plan) {
    if (plan->made) return STATUS_OK;
    return call_misuse(STATUS_INVALID_RESOURCE_HANDLE,
                       "the plan is empty; call cufftMakePlan1d or its kin first");
}

// `type` is a cufftType.
static FftProblem typed(FftProblem problem, int type) {
    enum { R2C = 0x2a, C2R = 0x2c, C2C = 0x29, IN_DOUBLE = 0x40 };
    Element whole = type & IN_DOUBLE ? ELEMENT_C64 : ELEMENT_C32;
    int kind = type & ~IN_DOUBLE;
    problem.in = kind == C2C || kind == C2R ? whole : element_real(whole);
    problem.out = kind == C2C || kind == R2C ? whole : element_real(whole);
    return problem;
}

// Element i of an array of ints or of long longs.
static i64 integer_at(const void *array, size_t size, int i) {
    return !array ? 0 : size == sizeof(int) ? ((const int *)array)[i] : ((const i64 *)array)[i];
}

static FftProblem with_arrays(FftProblem problem, size_t size, const void *n, const void *inembed,
                              const void *onembed) {
    problem.in_layout.given = inembed;
    problem.out_layout.given = onembed;
    for (int i = 0; i < MIN(problem.rank, FFT_LAST); i++) {
        problem.sizes[i] = integer_at(n, size, i);
        problem.in_layout.sizes[i] = integer_at(inembed, size, i);
        problem.out_layout.sizes[i] = integer_at(onembed, size, i);
    }
    return problem;
}

static FftSide side_of(const FftProblem *p, bool is_input, const void *address, bool in_place) {
    const FftEmbedding *layout = is_input ? &p->in_layout : &p->out_layout;
    FftSide side = {is_input ? "idata" : "odata", (uintptr_t)address, is_input ? p->in : p->out,
                    .sizes = {p->batch, 1, 1, 1}};
    bool is_real = !element_is_complex(side.type);
    i64 step = layout->given ? layout->stride : 1;
    for (int axis = FFT_LAST, i = p->rank - 1; i >= 0; axis--, i--) {
        i64 room = side.sizes[axis] = p->sizes[i];
        if (axis == FFT_LAST && p->in != p->out && !is_real) room = side.sizes[axis] = room / 2 + 1;
        // In place, a real row is padded to the size of its spectrum.
        if (axis == FFT_LAST && is_real && in_place) room = (room / 2 + 1) * 2;
        side.steps[axis] = step;
        step *= layout->given ? layout->sizes[i] : room;
    }
    side.steps[0] = layout->given ? layout->distance : step;
    return side;
}

static Status check_alignment(const FftSide *side) {
    u32 alignment = 2 * element_bytes(element_real(side->type));
    REQUIRE(side->address % alignment == 0,
            "%s must be aligned to %u bytes, as a complex number is", side->name, alignment);
    return STATUS_OK;
}

static Status execute(const FftPlan *plan, void *in, void *out, int direction) {
    const FftProblem *p = &plan->problem;
    TRY(fft_check_made(plan));
    REQUIRE(!plan->gpu_count, "the plan is for several GPUs; call cufftXtExecDescriptor");
    REQUIRE(p->in != p->out || direction == 1 || direction == -1,
            "its direction is %d, neither CUFFT_FORWARD nor CUFFT_INVERSE", direction);
    FftTask t = {{fft_run, .batch = 1},
                 side_of(p, true, in, in == out),
                 side_of(p, false, out, in == out),
                 .sign = p->in == p->out             ? direction
                         : element_is_complex(p->in) ? 1
                                                     : -1};
    TRY(check_alignment(&t.in));
    TRY(check_alignment(&t.out));
    if (plan->own_workspace) t.task.workspace = (Workspace){plan->workspace, workspace_of(p)};
    if (t.task.workspace.size && !plan->workspace)
        return call_misuse(STATUS_ILLEGAL_STATE,
                           "the plan has no work area; after cufftSetAutoAllocation(plan, 0), call "
                           "cufftSetWorkArea");
    return TASK_SUBMIT(&plan->session, &t);
}

static Status execute_as(const FftPlan *plan, Element from, Element to, void *in, void *out,
                         int direction) {
    TRY(fft_check_made(plan));
    if (plan->problem.in != from || plan->problem.out != to) {
        Finding *finding =
            finding_new(FINDING_API_ERROR, SEVERITY_ERROR,
                        "%s is given a plan for a transform of another type", call_occasion().call);
        finding_at_occasion(finding, "call", call_occasion(), "cuFFT does not notice");
        finding_at_occasion(finding, "allocation", plan->session.handle.created,
                            "the plan was created here");
        finding_help(finding, "make a plan for each type, such as one of CUFFT_R2C and one of "
                              "CUFFT_C2R for the way back");
        // What a card would compute is of no use, so nothing is.
        copy_excuse_untouched();
        return call_send(finding, STATUS_OK);
    }
    return execute(plan, in, out, direction);
}

static Status set_work_area(FftPlan *plan, void *area) {
    plan->own_workspace = true;
    plan->workspace = (uintptr_t)area;
    return STATUS_OK;
}

FFT_FUNCTION(Create, create(number), int *number)
PLAN_FUNCTION(Destroy, session_destroy(plan, HANDLE_FFT_PLAN))
PLAN_FUNCTION(SetStream, session_set_stream(&plan->session, stream), Stream *stream)
PLAN_FUNCTION(SetAutoAllocation, (plan->own_workspace = !automatic, STATUS_OK), int automatic)
PLAN_FUNCTION(SetWorkArea, set_work_area(plan, area), void *area)
PLAN_FUNCTION(GetSize, fft_check_made(plan) ?: estimate(plan->problem, size), size_t *size)

// Each way of stating a problem has these calls.
#define FOR_EXISTING_PLAN(prefix, ending, problem, ...)                                            \
    PLAN_FUNCTION(prefix##MakePlan##ending, make(plan, problem, size), __VA_ARGS__)                \
    PLAN_FUNCTION(prefix##GetSize##ending, estimate(problem, size), __VA_ARGS__)
#define PLANS(ending, problem, ...)                                                                \
    FOR_EXISTING_PLAN(, ending, problem, __VA_ARGS__, size_t *size)                                \
    FFT_FUNCTION(Plan##ending, create_and_make(number, problem), int *number, __VA_ARGS__)         \
    FFT_FUNCTION(Estimate##ending, estimate(problem, size), __VA_ARGS__, size_t *size)

#define MANY(...)                                                                                  \
    with_arrays((FftProblem){rank, .batch = batch,                                                 \
                             .in_layout = {.stride = istride, .distance = idist},                  \
                             .out_layout = {.stride = ostride, .distance = odist}, __VA_ARGS__},   \
                sizeof *n, n, inembed, onembed)

PLANS(1d, typed((FftProblem){1, {nx}, .batch = batch}, type), int nx, int type, int batch)
PLANS(2d, typed((FftProblem){2, {nx, ny}, .batch = 1}, type), int nx, int ny, int type)
PLANS(3d, typed((FftProblem){3, {nx, ny, nz}, .batch = 1}, type), int nx, int ny, int nz, int type)
PLANS(Many, typed(MANY(), type), int rank, int *n, int *inembed, int istride, int idist,
      int *onembed, int ostride, int odist, int type, int batch)
FOR_EXISTING_PLAN(, Many64, typed(MANY(), type), int rank, i64 *n, i64 *inembed, i64 istride,
                  i64 idist, i64 *onembed, i64 ostride, i64 odist, int type, i64 batch,
                  size_t *size)
// The type of the arithmetic only chooses the rounding.
FOR_EXISTING_PLAN(Xt, Many, ((void)arithmetic, MANY(.in = in, .out = out)), int rank, i64 *n,
                  i64 *inembed, i64 istride, i64 idist, Element in, i64 *onembed, i64 ostride,
                  i64 odist, Element out, i64 batch, size_t *size, Element arithmetic)

#define EXECUTIONS(C, R, whole, real)                                                              \
    PLAN_FUNCTION(Exec##C##2##C, execute_as(plan, whole, whole, in, out, direction), void *in,     \
                  void *out, int direction)                                                        \
    PLAN_FUNCTION(Exec##R##2##C, execute_as(plan, real, whole, in, out, 0), void *in, void *out)   \
    PLAN_FUNCTION(Exec##C##2##R, execute_as(plan, whole, real, in, out, 0), void *in, void *out)

EXECUTIONS(C, R, ELEMENT_C32, ELEMENT_F32)
EXECUTIONS(Z, D, ELEMENT_C64, ELEMENT_F64)
PLAN_FUNCTION(XtExec, execute(plan, in, out, direction), void *in, void *out, int direction)
