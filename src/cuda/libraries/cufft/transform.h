// One execution of a cuFFT plan.
#pragma once
#include "cuda/libraries/dense/routine.h"

// The batch and three dimensions, the slowest first. Those that a plan lacks have a size of 1.
enum { FFT_AXES = 4, FFT_LAST = FFT_AXES - 1 };

// The input or the output.
typedef struct FftSide {
    const char *name;
    u64 address;
    Element type;
    i64 sizes[FFT_AXES]; // the complex side of a real transform has only half of the last axis
    i64 steps[FFT_AXES]; // in elements
} FftSide;

typedef struct FftTask {
    Task task;
    FftSide in, out;
    int sign; // of the exponent
} FftTask;

RoutineFunction fft_run;

// Of an array with no gaps.
void fft_transform_axis(double complex *values, const i64 sizes[FFT_AXES], int axis, int sign);
