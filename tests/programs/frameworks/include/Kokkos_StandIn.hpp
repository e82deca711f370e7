// As much of Kokkos as warpgrind sees: its names, its Views' header and its calls of a tool.
#pragma once
#include <cstdint>
#include <cstdlib>
#include <dlfcn.h>

namespace Kokkos {

struct SpaceHandle {
    char name[64];
};

template <class... Arguments> void tell(const char *event, Arguments... arguments) {
    void *tool = dlopen(getenv("KOKKOS_TOOLS_LIBS"), RTLD_NOW);
    ((void (*)(Arguments...))dlsym(tool, event))(arguments...);
}

template <class T> struct View {
    T *data;

    View(const char *label, size_t count, bool initializes = true) {
        char *start, header[128] = {};
        cudaMalloc(&start, sizeof header + count * sizeof(T));
        tell("kokkosp_allocate_data", SpaceHandle{"Cuda"}, label, start, count * sizeof(T));
        cudaMemcpy(start, header, sizeof header, cudaMemcpyHostToDevice);
        data = (T *)(start + sizeof header);
        if (initializes) cudaMemset(data, 0, count * sizeof(T));
    }

    __device__ T &operator()(int i) const { return data[i]; }
};

// Threads race on its flag, on purpose.
struct UnorderedMap {
    View<int> scalars{"UnorderedMap - scalars", 1};

    __device__ void insert() const {
        if (!scalars(0)) scalars(0) = 1;
    }
};

__device__ inline void copy_element(const View<int> &view, int to, int from) {
    view(to) = view(from) + 1;
}

namespace Impl {
// It races on its own shared memory.
template <class Functor> __global__ void cuda_parallel_launch_local_memory(Functor functor) {
    extern __shared__ volatile int partial[];
    partial[threadIdx.y] = threadIdx.y;
    functor(threadIdx.y);
    if (threadIdx.y) partial[0] = partial[0] + partial[threadIdx.y];
}
} // namespace Impl

template <class Functor> void parallel_for(const char *label, int count, Functor functor) {
    uint64_t number;
    tell("kokkosp_begin_parallel_for", label, 0U, &number);
    Impl::cuda_parallel_launch_local_memory<<<1, dim3(1, count), count * sizeof(int)>>>(functor);
    tell("kokkosp_end_parallel_for", number);
}

} // namespace Kokkos
