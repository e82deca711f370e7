// What cuSOLVER's dense calls share.
#pragma once
#include "cuda/libraries/dense/factor.h"

// Numbered as cusolverStatus_t.
typedef enum SolverStatus {
    SOLVER_SUCCESS = 0,
    SOLVER_NOT_INITIALIZED = 1,
    SOLVER_INVALID_VALUE = 3,
    SOLVER_EXECUTION_FAILED = 6,
    SOLVER_INTERNAL_ERROR = 7,
    SOLVER_NOT_SUPPORTED = 9,
} SolverStatus;

typedef struct Solver {
    Session session;
    int deterministic_mode;
} Solver;

SolverStatus solver_status(Status status);

// Defines a function whose first parameter is the handle, `solver`. Those that give the size of a
// workspace take many more than they need.
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define SOLVER_FUNCTION(name, body, ...)                                                           \
    EXPORT SolverStatus cusolverDn##name(Solver *solver, ##__VA_ARGS__) {                          \
        LIBRARY_CALL(solver_status, session_check(solver, HANDLE_SOLVER) ?: (body));               \
    }

// No workspace is used here, but one is asked for, so that a missing or short one is found. This is
// its number of elements for a matrix of m by n. A card asks for more, or nearly as much.
static inline i64 solver_room(i64 m, i64 n) { return 16 + MAX(MAX(m, n), 0) / 2; }
Status solver_give_room(i64 m, i64 n, int *elements);
Status solver_give_bytes(i64 m, i64 n, Element type, size_t *on_device, size_t *on_host);

// For the calls that take any data type. `fit` says whether the other types go with that of A.
Status solver_check_types(Element type, bool fit);

// For a call that takes no workspace.
#define NO_WORKSPACE ((const void *)&solver_no_workspace)
extern const char solver_no_workspace;

// Gives the task its `info` and its workspace, and submits it.
Status solver_submit(const Solver *solver, Factoring *task, const void *workspace, int *info);

// The parameters of the calls with 64-bit sizes.
#define SIZES_OUT size_t *on_device, size_t *on_host
#define BUFFERS void *work, size_t work_size, void *host_work, size_t host_work_size, int *info
#define A(type) matrix_at("A", type, a, lda)
#define B(type) matrix_at("B", type, b, ldb)
