// A finding names the access as the source has it, and shows the values that made its index.
// also: -G
#include "scenario.h"

#include <cassert>

#define WIDTH 10
#define AT(y, x) ((y)*WIDTH + (x))
constexpr int RADIUS = 2;

__global__ void scale(float *out, const float *in, int n, float factor, bool twice, unsigned mask) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    // expect inclusive: out-of-bounds "out[1000]"
    if (i <= n) out[i] = factor * in[i & mask];
}

// says: in thread 232 of block 3: i = 1000
// says: out = (a 4,000-byte buffer), in = (byte 8 of a 64-byte buffer), n = 1000, factor = -1.5
// says: twice = true, mask = 2147483648
// says: Write i < n
BUG(inclusive) {
    scale<<<4, 256>>>(filled<float>(1000), filled<float>(16) + 2, 1000 - fixed, -1.5f, true,
                      1u << 31);
}

__global__ void three_reads(int *out, const int *in, const int *weights) {
    int i = threadIdx.x + 1;
    // expect which_read: out-of-bounds "in[33]"
    out[i] = in[i - 1] * weights[i] + in[i + 1];
}

// says: ^^^^^^^^^ thread 31 of block 0
// never says: Write
BUG(which_read) { three_reads<<<1, 32>>>(filled(64), filled(33 + fixed), filled(64)); }

__global__ void window(int *out, const int *image, int height) {
    const int x = threadIdx.x + RADIUS, y = blockIdx.x;
    int sum = 0;
    for (int dy = 0; dy <= RADIUS; dy++)
        for (int dx = -RADIUS; dx <= RADIUS; dx += 2)
            // expect nested_loops: out-of-bounds "image[30]"
            sum += image[(y + dy) * WIDTH + x + dx];
    out[y] = sum;
}

// says: y = 1, dy = 2, x = 2, dx = -2
// never says: Write dy
BUG(nested_loops) { window<<<2, 1>>>(filled(2), filled(fixed ? 40 : 30), 3); }

__global__ void gather(int *out, const int *in, const int *indices) {
    int from = indices[threadIdx.x];
    const int *rest = in + 4;
    // expect loaded_index: out-of-bounds "rest[21]"
    out[threadIdx.x] = rest[from * 2 + 1];
}

// says: rest = (byte 16 of the buffer), from = 10
BUG(loaded_index) {
    gather<<<1, 4>>>(filled(4), filled(16), uploaded<int>({0, 1, fixed ? 2 : 10, 3}));
}

__global__ void changed(int *out, int n) {
    int i = threadIdx.x, step = 1;
    while (step < n) step *= 3;
    i += step;
    // expect changed_variable: out-of-bounds "out[12]"
    out[i] = 1;
}

// says: i = 12
// never says: i = 3
BUG(changed_variable) { changed<<<1, 4>>>(filled(12 + fixed), 5); }

__device__ __noinline__ void move_on(int &index) { index += 8; }

__global__ void handed(int *out) {
    int i = threadIdx.x;
    move_on(i);
    // expect changed_by_a_call: out-of-bounds "out[8]"
    out[i] = 1;
}

// says: i = 8
BUG(changed_by_a_call) { handed<<<1, 1>>>(filled(8 + fixed)); }

__device__ int shift = 1;

__global__ void shifted(int *out, const int *places) {
    int place = places[0];
    // expect changed_by_the_host: out-of-bounds "out[9]"
    out[place + shift] = 1;
}

// never says: place = 8
BUG(changed_by_the_host) {
    int five = 5;
    cudaMemcpyToSymbol(shift, &five, sizeof five);
    shifted<<<1, 1>>>(filled(9 + fixed), filled(1, 4));
}

__global__ void by_macro(int *out) {
    int y = blockIdx.x, x = threadIdx.x;
    // expect macro: out-of-bounds "out[29]"
    out[AT(y, x)] = 1;
}

// says: y = 2, x = 9
BUG(macro) { by_macro<<<3, WIDTH>>>(filled(29 + fixed)); }

struct Particle {
    float x, y;
    double mass;
};

__global__ void weigh(Particle *particles, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x)
        // expect structs: out-of-bounds "particles[50], past the end of a buffer of 50 elements"
        particles[i].mass = 1;
}

BUG(structs) { weigh<<<1, 8>>>(filled<Particle>(50), 51 - fixed); }

typedef struct {
    short rows, stride;
    float *cells;
} Table;

__device__ float cell(Table table, int row, int column) {
    // expect through_a_call: out-of-bounds "table.cells[24]"
    return table.cells[row * table.stride + column];
}

__global__ void last_row(float *out, Table from) { *out = cell(from, from.rows, 0); }

// says: row = 4
// says: from.rows = 4, from.stride = 6, from.cells = (a 96-byte buffer)
BUG(through_a_call) {
    last_row<<<1, 1>>>(filled<float>(1), {short(4 - fixed), 6, filled<float>(24)});
}

template <class T, int ROWS, int COLUMNS> __global__ void transpose(T *out, int extra) {
    __shared__ T tile[ROWS][COLUMNS];
    int x = threadIdx.x, y = threadIdx.y;
    // expect template_tile: out-of-bounds "tile[4][0], past the end of a shared array of 4 x 8 elements"
    tile[y + extra][x] = 1;
    __syncthreads();
    if (x + y == 0) *out = tile[1][0];
}

// says: threads (0, 3) to (7, 3) of block 0
// says: subscript 1 of tile is 4
BUG(template_tile) { transpose<double, 4, 8><<<1, dim3(8, 4)>>>(filled<double>(1), !fixed); }

__global__ void two_pieces(float *out, int n) {
    extern __shared__ char room[];
    int *keys = (int *)room;
    float *values = reinterpret_cast<float *>(&keys[n]);
    keys[threadIdx.x] = 1;
    // expect piece: out-of-bounds "values[8]"
    values[threadIdx.x] = 2;
    out[threadIdx.x] = keys[threadIdx.x];
}

// says: values = (byte 64 of the array)
BUG(piece) { two_pieces<<<1, 16, fixed ? 128 : 96>>>(filled<float>(16), 16); }

__global__ void long_statement(int *out, const int *in) {
    // clang-format off
    out[0] = in[blockIdx.x * blockDim.x +
                threadIdx.x]; // expect two_lines: out-of-bounds "in[2]"
    // clang-format on
}

BUG(two_lines) { long_statement<<<3, 1>>>(filled(1), filled(2 + fixed)); }

__global__ void every_other(int *out, int past) {
    if (threadIdx.x % 2)
        // expect scattered: out-of-bounds
        out[past + blockIdx.x * blockDim.x + threadIdx.x] = 1;
}

// says: 96 threads of 3 blocks, such as thread
// says: write 8 to 768 bytes past it
BUG(scattered) { every_other<<<3, 64>>>(filled(192), fixed ? 0 : 192); }

__global__ void checked(const int *labels, int classes) {
    int row = blockIdx.x * 4 + threadIdx.x;
    // expect assertion: assert "row = 6"
    assert(labels[row] < classes);
}

// says: classes = 6
BUG(assertion) { checked<<<2, 3>>>(counting(8), 6 + fixed); }
