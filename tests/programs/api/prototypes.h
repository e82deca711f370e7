// Compares warpgrind's prototypes with NVIDIA's. test_prototypes.py adds an assertion for each.
#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <type_traits>

// Both sides are read as C, which leaves out the overloads that NVIDIA adds for C++.
#pragma push_macro("__cplusplus")
#undef __cplusplus
#define class class_
#define _Noreturn
#define _Static_assert static_assert
extern "C" {
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_profiler_api.h>
#include <cuda_runtime_api.h>
#include <cufftXt.h>
#include <curand.h>
#include <cusolverDn.h>
#include <cusparse.h>

#define __CUDA_API_VERSION_INTERNAL // for the older forms of the driver's calls
#include <cudaProfilerTypedefs.h>
#include <cudaTypedefs.h>

#include "cuda/table/types.h"
#include "engine/gpu/batch/nvidia.h"
}
#undef class
#pragma pop_macro("__cplusplus")

// The types of the libraries' own sources.
struct Blas;
struct DenseDescriptor;
struct MatrixStyle;
struct Session;
struct Solver;
struct SparseDescriptor;
struct SparsePlan;
using BlasStatus = int;
using FftStatus = int;
using RandomStatus = int;
using SolverStatus = int;
using SparseStatus = int;
using StyleValue = int;
using Element = int;
using Transposition = int;

template <class T, class = void> constexpr bool is_opaque = true;
template <class T> constexpr bool is_opaque<T, std::void_t<decltype(sizeof(T))>> = false;

template <class T, class... Any> constexpr bool is_one_of = (std::is_same_v<T, Any> || ...);

template <class Ours, class Theirs> constexpr bool fits();

template <class Ours, class Theirs> constexpr bool same_prototype = false;
template <class R, class... A, class S, class... B>
constexpr bool same_prototype<R(A...), S(B...)> = [] {
    if constexpr (sizeof...(A) != sizeof...(B))
        return false;
    else
        return fits<R, S>() && (fits<A, B>() && ...);
}();

// What two pointers point at. A structure of ours may end before NVIDIA's does.
template <class Ours, class Theirs> constexpr bool target_fits() {
    // The GPU engine translates streams and events, and finds them by their types.
    if constexpr (is_one_of<Ours, Stream, GpuStream> != std::is_same_v<Theirs, CUstream_st> ||
                  is_one_of<Ours, Event, GpuEvent> != std::is_same_v<Theirs, CUevent_st>)
        return false;
    else if constexpr (std::is_function_v<Theirs>)
        return same_prototype<Ours, Theirs>;
    else if constexpr (std::is_void_v<Ours> || std::is_void_v<Theirs>)
        return true;
    else if constexpr (is_opaque<Theirs>)
        return std::is_class_v<Ours>;
    else if constexpr (std::is_scalar_v<Theirs>)
        return fits<Ours, Theirs>();
    else
        return !std::is_scalar_v<Ours> && sizeof(Ours) <= sizeof(Theirs);
}

template <class T> using Target = std::remove_cv_t<std::remove_pointer_t<T>>;

template <class Ours, class Theirs> constexpr bool fits() {
    if constexpr (std::is_void_v<Ours> || std::is_void_v<Theirs>)
        return std::is_same_v<Ours, Theirs>;
    else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>)
        return target_fits<Target<Ours>, Target<Theirs>>();
    else if constexpr (std::is_pointer_v<Theirs>) // an address of data, which ours is a number
        return std::is_same_v<Ours, u64> && std::is_void_v<Target<Theirs>>;
    else
        return sizeof(Ours) == sizeof(Theirs) && !std::is_pointer_v<Ours> &&
               std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs> &&
               std::is_class_v<Ours> == std::is_class_v<Theirs>;
}

// These are known to be wrong, so the comparison can fail.
static_assert(!same_prototype<Status(u64 *), decltype(cudaMalloc)>);
static_assert(!same_prototype<Status(u32 *, size_t), decltype(cudaMalloc)>);
static_assert(!same_prototype<Status(Stream *, Event *), decltype(cudaEventRecord)>);
