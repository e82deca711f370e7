// CUB's and Thrust's device-wide algorithms are right and silent.
#include "scenario.h"

#include <algorithm>
#include <cub/cub.cuh>
#include <numeric>
#include <thrust/execution_policy.h>
#include <thrust/set_operations.h>

constexpr int N = 50000;

static std::vector<int> scrambled() {
    std::vector<int> values(N);
    for (int i = 0; i < N; i++) values[i] = i * 2654435761u >> 12;
    return values;
}

template <class Call> void with_storage(Call call) {
    size_t bytes = 0;
    call(nullptr, bytes);
    CHECK(call(unwritten<char>(bytes), bytes) == cudaSuccess);
}

// each: --threads=1
// each: --threads=4
// each: --seed=2
OK(scan) {
    std::vector<int> values(N, 3);
    int *in = uploaded(values), *out = unwritten(N);
    with_storage([&](void *room, size_t &bytes) {
        return cub::DeviceScan::InclusiveSum(room, bytes, in, out, N);
    });
    std::partial_sum(values.begin(), values.end(), values.begin());
    CHECK(downloaded(out, N) == values);
}

// each: --threads=4
// each: --plain-paths
OK(sort) {
    std::vector<int> values = scrambled();
    int *in = uploaded(values), *out = unwritten(N);
    with_storage([&](void *room, size_t &bytes) {
        return cub::DeviceRadixSort::SortKeys(room, bytes, in, out, N);
    });
    std::sort(values.begin(), values.end());
    CHECK(downloaded(out, N) == values);
}

struct Even {
    __host__ __device__ bool operator()(int value) const { return value % 2 == 0; }
};

// each: --threads=1
// each: --threads=4
OK(select_in_place) {
    std::vector<int> values = scrambled(), even;
    int *data = uploaded(values), *count = unwritten(1);
    with_storage([&](void *room, size_t &bytes) {
        return cub::DeviceSelect::If(room, bytes, data, count, N, Even());
    });
    std::copy_if(values.begin(), values.end(), back_inserter(even), Even());
    CHECK(downloaded(data, first(count)) == even);
}

BUG(scan_of_unwritten_input) {
    int *in = fixed ? filled(N) : unwritten(N), *out = unwritten(N);
    with_storage([&](void *room, size_t &bytes) {
        return cub::DeviceScan::InclusiveSum(room, bytes, in, out, N);
    });
    downloaded(out, N); // expect scan_of_unwritten_input: uninitialized
}

OK(idle_threads_of_a_set_operation) {
    int *a = counting(7), *b = counting(12), *out = unwritten(7);
    CHECK(thrust::set_intersection(thrust::device, a, a + 7, b + 3, b + 12, out) == out + 4);
}
