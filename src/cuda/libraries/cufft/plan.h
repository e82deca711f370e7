// What cuFFT's calls share.
#pragma once
#include "cuda/libraries/cufft/transform.h"

// Numbered as cufftResult.
typedef enum FftStatus {
    FFT_SUCCESS = 0,
    FFT_INVALID_PLAN = 1,
    FFT_INVALID_TYPE = 3,
    FFT_INVALID_VALUE = 4,
    FFT_EXEC_FAILED = 6,
    FFT_INVALID_SIZE = 8,
    FFT_NO_WORKSPACE = 13,
    FFT_NOT_SUPPORTED = 16,
} FftStatus;

// The runtime has no codes for a bad type or size, so these stand for them.
#define STATUS_BAD_TYPE STATUS_INVALID_CHANNEL_DESCRIPTOR
#define STATUS_BAD_SIZE STATUS_INVALID_CONFIGURATION

FftStatus fft_status(Status status);

// The "advanced data layout" of one side.
typedef struct FftEmbedding {
    bool given;
    i64 sizes[FFT_LAST]; // of the array in which the data lies
    i64 stride, distance;
} FftEmbedding;

// What the program asks for. Sizes are in the order of its arguments, the slowest first.
typedef struct FftProblem {
    int rank;
    i64 sizes[FFT_LAST], batch;
    Element in, out;
    FftEmbedding in_layout, out_layout;
} FftProblem;

typedef struct FftPlan {
    Session session;
    bool made, own_workspace;
    FftProblem problem;
    u64 workspace;
    int gpu_count, gpus[MAX_DEVICES]; // from cufftXtSetGPUs
} FftPlan;

Status fft_find(int number, FftPlan **plan);
Status fft_check_made(const FftPlan *plan);

#define FFT_FUNCTION(name, body, ...)                                                              \
    EXPORT FftStatus cufft##name(__VA_ARGS__) { LIBRARY_CALL(fft_status, body); }
// For one whose first parameter is a plan's number. `body` has the plan as `plan`.
#define PLAN_FUNCTION(name, body, ...)                                                             \
    EXPORT FftStatus cufft##name(int number, ##__VA_ARGS__) {                                      \
        FftPlan *plan = NULL;                                                                      \
        LIBRARY_CALL(fft_status, fft_find(number, &plan) ?: (body));                               \
    }
