// cuSOLVER's handles and settings. The settings steer iterations and the choice of an algorithm,
// and LAPACK's results are accurate enough for any of them.
#include "cuda/libraries/cusolver/cusolver.h"

SolverStatus solver_status(Status status) {
    switch (status) {
    case STATUS_OK: return SOLVER_SUCCESS;
    case STATUS_INITIALIZATION_ERROR:
    case STATUS_INVALID_RESOURCE_HANDLE: return SOLVER_NOT_INITIALIZED;
    case STATUS_INVALID_VALUE: return SOLVER_INVALID_VALUE;
    case STATUS_ILLEGAL_STATE: return SOLVER_INTERNAL_ERROR;
    case STATUS_NOT_SUPPORTED: return SOLVER_NOT_SUPPORTED;
    default: return SOLVER_EXECUTION_FAILED;
    }
}

Status solver_give_room(i64 m, i64 n, int *elements) { GIVE(elements, (int)solver_room(m, n)); }

Status solver_give_bytes(i64 m, i64 n, Element type, size_t *on_device, size_t *on_host) {
    REQUIRE_POINTER(on_host);
    *on_host = 0;
    GIVE(on_device, solver_room(m, n) * element_bytes(type));
}

Status solver_check_types(Element type, bool fit) {
    REQUIRE(element_is_standard(type) && fit, "its data types do not go together");
    return STATUS_OK;
}

const char solver_no_workspace;

Status solver_submit(const Solver *solver, Factoring *task, const void *workspace, int *info) {
    const Matrix *a = &task->a;
    // A card writes it only where the matrix can make the routine fail.
    RoutineFunction *compute = task->task.compute;
    if (!info && compute != factor_lu_solve && compute != factor_qr &&
        compute != factor_qr_expand && compute != factor_qr_apply)
        return call_misuse(STATUS_ILLEGAL_STATE,
                           "its `info` is a null pointer; pass an int in device memory");
    task->info = info_at(info);
    if (workspace != NO_WORKSPACE && a->rows && a->columns)
        task->task.workspace = (Workspace){(uintptr_t)workspace, solver_room(a->rows, a->columns) *
                                                                     element_bytes(a->type)};
    return TASK_SUBMIT(&solver->session, task);
}

// The modes are numbered from 1, and the first is the default.
static Status set_mode(Solver *solver, int mode) {
    REQUIRE(mode == 1 || mode == 2, "%d is no cusolverDeterministicMode_t", mode);
    solver->deterministic_mode = mode;
    return STATUS_OK;
}

static Status get_mode(const Solver *solver, int *mode) {
    GIVE(mode, solver->deterministic_mode ?: 1);
}

#define FUNCTION(name, body, ...)                                                                  \
    EXPORT SolverStatus cusolverDn##name(__VA_ARGS__) { LIBRARY_CALL(solver_status, body); }

FUNCTION(Create, session_create(made, HANDLE_SOLVER, sizeof(Solver)), void *made)
SOLVER_FUNCTION(Destroy, session_destroy(solver, HANDLE_SOLVER))
SOLVER_FUNCTION(SetStream, session_set_stream(&solver->session, stream), Stream *stream)
SOLVER_FUNCTION(GetStream, session_get_stream(&solver->session, stream), Stream **stream)
SOLVER_FUNCTION(SetDeterministicMode, set_mode(solver, mode), int mode)
SOLVER_FUNCTION(GetDeterministicMode, get_mode(solver, mode), int *mode)

#define SETTINGS(Name)                                                                             \
    FUNCTION(Create##Name, session_create(made, HANDLE_SOLVER_SETTINGS, sizeof(Handle)),           \
             void *made)                                                                           \
    FUNCTION(Destroy##Name, session_destroy(settings, HANDLE_SOLVER_SETTINGS), void *settings)
#define SETTING(name, ...)                                                                         \
    FUNCTION(name, session_check(settings, HANDLE_SOLVER_SETTINGS), void *settings, __VA_ARGS__)

static Status get_residual(double *residual) { GIVE(residual, 0); }
static Status get_sweeps(int *sweeps) { GIVE(sweeps, 1); }

// Unsorted results may come in any order, and so in the sorted one.
#define JACOBI(start)                                                                              \
    SETTING(start##SetTolerance, double tolerance)                                                 \
    SETTING(start##SetMaxSweeps, int sweeps)                                                       \
    SETTING(start##SetSortEig, int sorted)                                                         \
    SOLVER_FUNCTION(start##GetResidual,                                                            \
                    session_check(settings, HANDLE_SOLVER_SETTINGS) ?: get_residual(residual),     \
                    void *settings, double *residual)                                              \
    SOLVER_FUNCTION(start##GetSweeps,                                                              \
                    session_check(settings, HANDLE_SOLVER_SETTINGS) ?: get_sweeps(sweeps),         \
                    void *settings, int *sweeps)

SETTINGS(Params)
SETTINGS(SyevjInfo)
SETTINGS(GesvdjInfo)
SETTING(SetAdvOptions, int function, int algorithm)
JACOBI(Xsyevj)
JACOBI(Xgesvdj)
