// Stores to large buffers, which the GPU counts in place of keeping race cells.
#include "scenario.h"

constexpr int N = 256, BLOCKS = 32, EACH = 8, ALL = BLOCKS * N * EACH, ROOM = 1 << 19;

// The item `from` goes to the place of `to`.
template <class T> __global__ void scatter(T *out, int from, int to) {
    for (int i = blockIdx.x * N + threadIdx.x; i < ALL; i += BLOCKS * N)
        // expect other_block, other_lane, bytes, late_in_batch, later_batch: race
        out[(i == from ? to : i) * 7] = T(i % 251);
}

template <class T> static void scatter_one_to(int to, bool fixed) {
    T *out = filled<T>(ROOM, 0);
    scatter<<<BLOCKS, N>>>(out, fixed ? -1 : 1000, to);
    CHECK(downloaded(out, ROOM)[7 * 300] == 49);
}

BUG(other_block) { scatter_one_to<int>(5000, fixed); }
BUG(other_lane) { scatter_one_to<long long>(1001, fixed); }
BUG(bytes) { scatter_one_to<char>(1040, fixed); }

// One thread stores twice to one place, which only the cells can tell from a race.
OK(same_thread) { scatter_one_to<int>(1000 + BLOCKS * N, false); }

// What one launch has marked must not make up for what a later one lacks.
static void scatter_often(bool waits, bool fixed) {
    int *out = filled(ROOM, 0);
    for (int i = 0; i < 4; i++) {
        scatter<<<BLOCKS, N>>>(out, i == 3 && !fixed ? 1000 : -1, 5000);
        if (waits) cudaDeviceSynchronize();
    }
}

BUG(late_in_batch) { scatter_often(false, fixed); }
BUG(later_batch) { scatter_often(true, fixed); }

__global__ void bump(int *data, int count, int rival) {
    int i = blockIdx.x * N + threadIdx.x;
    if (i >= count) return;
    int *own = data + (i == 77 ? rival : i);
    *own += i + 1; // expect update_in_place: race
}

// The batch is issued again with cells, and each launch takes effect once.
BUG(update_in_place) {
    int *data = filled(ROOM, 0);
    for (int i = 0; i < 3; i++) bump<<<ALL / N, N>>>(data, ALL - 5, i == 1 && !fixed ? 9000 : 77);
    CHECK(first(data + 5) == 18);
}

__global__ void wide_and_narrow(char *out, int tail) {
    int i = blockIdx.x * N + threadIdx.x;
    ((int4 *)out)[i] = {i, i, i, i}; // expect two_widths: race
    if (i == 0) out[tail] = 1;
}

BUG(two_widths) { wide_and_narrow<<<BLOCKS, N>>>(filled<char>(ROOM), BLOCKS * N * 16 - !fixed); }

__global__ void two_outputs(int *a, int *b, int shared_place) {
    int i = blockIdx.x * N + threadIdx.x;
    a[i] = i;
    b[i % 1000 == 3 && shared_place ? shared_place : i] = i; // expect second_buffer: race
}

BUG(second_buffer) { two_outputs<<<BLOCKS, N>>>(filled(ROOM), filled(ROOM), fixed ? 0 : ALL); }

// No place is stored twice, so counting would miss this.
__global__ void follow(int *data, int distance) {
    int i = blockIdx.x * N + threadIdx.x;
    data[i] = data[i + distance] + 1; // expect reads_a_neighbour: race
}

BUG(reads_a_neighbour) { follow<<<BLOCKS, N>>>(filled(ROOM), BLOCKS * N - !fixed); }

// Its cells would not fit, so it stays on the GPU only if the counts agree.
OK(no_room_for_cells) {
    size_t available, total, count = 32 << 20;
    cudaMemGetInfo(&available, &total);
    unwritten<char>(available - 9 * count);
    char *out = unwritten<char>(count);
    scatter<<<BLOCKS, N>>>(out, -1, 0);
    CHECK(first(out + 7) == 1);
}
