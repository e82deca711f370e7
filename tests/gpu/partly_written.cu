// Memory and registers of which only a part has a value, and only that part may be used.
#include "scenario.h"

constexpr int N = 256;

__global__ void read_run(const char *bytes, int count, int *total) {
    int sum = 0;
    // expect past_long_run, before_long_run, before_last_run: uninitialized
    for (int i = threadIdx.x * 61; i < count + 61; i += 256 * 61) sum += bytes[min(i, count - 1)];
    atomicAdd(total, sum);
}

// Long and short runs of written bytes, with long and short gaps. One is read a byte too widely.
static void read_runs(int wrong, int before, int past) {
    const int runs[][2] = {{0, 600001}, {600005, 600100}, {1500003, 2200000}, {2999990, 3000007}};
    char *bytes = unwritten<char>(3000007);
    int *total = filled(1);
    for (auto &run : runs) cudaMemset(bytes + run[0], 1, run[1] - run[0]);
    for (int i = 0; i < 4; i++) {
        int begin = runs[i][0] - (i == wrong) * before, end = runs[i][1] + (i == wrong) * past;
        read_run<<<1, 256>>>(bytes + begin, end - begin, total);
    }
    CHECK(first(total) > 0 || before || past);
}

BUG(past_long_run) { read_runs(0, 0, !fixed); }
BUG(before_long_run) { read_runs(2, !fixed, 0); }
BUG(before_last_run) { read_runs(3, !fixed, 0); }

// The threads from `count` on have no item, but pass that through shared memory like the others.
template <class T, bool adds>
__global__ void mirror_items(const T *in, T *out, int count, int wanted) {
    __shared__ T tile[N];
    T item;
    int t = threadIdx.x;
    // expect empty_item, empty_wide_item, empty_item_added: uninitialized
    if (t < count) item = in[t];
    __syncthreads();
    tile[N - 1 - t] = item;
    __syncthreads();
    T mirrored = *(volatile T *)&tile[t];
    if (t >= N - wanted) out[N - 1 - t] = adds ? mirrored + 1 : mirrored;
}

template <class T> __global__ void triple(T *data) { data[threadIdx.x] *= 3; }

template <class T, bool adds> static void mirror(int count, int wanted) {
    T *out = filled<T>(N, 0);
    mirror_items<T, adds><<<1, N>>>(filled<T>(count, 7), out, count, wanted);
    triple<<<1, N>>>(out);
    CHECK(downloaded(out, N)[0] == 3 * (7 + adds));
}

BUG(empty_item) { mirror<int, false>(100, 100 + !fixed); }
BUG(empty_wide_item) { mirror<long long, false>(100, 100 + !fixed); }
BUG(empty_item_added) { mirror<int, true>(fixed ? N : 100, 101); }

// Each thread tests its neighbour's item, of which the last tile lacks some, and drops the answer.
__global__ void count_odd(const int *in, int count, int wanted, int *totals) {
    __shared__ int tile[N];
    int t = threadIdx.x, start = blockIdx.x * N;
    if (start + t < count) tile[t] = in[start + t];
    __syncthreads();
    int item = *(volatile int *)&tile[t ^ 1]; // expect last_tile_counted: uninitialized
    int odd = start + (t ^ 1) < wanted ? item & 1 : 0;
    atomicAdd(&totals[odd], 1);
}

// never says: slow-check
BUG(last_tile_counted) {
    const int count = N * N - 100;
    int *in = counting(count), *totals = filled(2, 0);
    count_odd<<<N, N>>>(in, count, count, totals);
    CHECK(first(totals + 1) == count / 2);
    count_odd<<<N, N>>>(in, count, count + !fixed, totals);
}

struct alignas(8) Padded {
    short low;
    int high;
};

__global__ void set_members(Padded *items, int count) {
    for (int i = blockIdx.x * N + threadIdx.x; i < count; i += gridDim.x * N) {
        *(volatile short *)&items[i].low = 1;
        items[i].high = 2;
    }
}

__global__ void count_twos(const short *halves, int *total) {
    if (*halves == 2) ++*total; // expect padding_far_in: uninitialized
}

// The gaps lie all through a buffer whose map takes several uploads.
BUG(padding_far_in) {
    const int count = 300001;
    Padded *items = unwritten<Padded>(count);
    int *total = filled(1, 0);
    set_members<<<N, N>>>(items, count);
    cudaDeviceSynchronize();
    count_twos<<<1, 1>>>((short *)(items + count - 1) + 1 + fixed, total);
    CHECK(!fixed || first(total) == 1);
}
