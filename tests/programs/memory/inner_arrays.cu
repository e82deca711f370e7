// Overruns that stay inside their object, from one row or member into the next.
// nvcc: -G
#include "scenario.h"

__global__ void stage(float *out, int shift) {
    __shared__ float tile[5][8];
    tile[threadIdx.y][threadIdx.x + shift] = 1; // expect shared_row: out-of-bounds warning
    __syncthreads();
    *out = 0;
}

// says: index 8 of a row, which has 8 elements
BUG(shared_row) { stage<<<1, dim3(8, 4)>>>(filled<float>(1), !fixed); }

__global__ void pick(const int (*table)[6], int *out, int row, int column) {
    *out = table[row][column]; // expect global_row: out-of-bounds warning
}

// says: index -1
BUG(global_row) { pick<<<1, 1>>>((int(*)[6])filled(18), filled(1), 1, fixed ? 0 : -1); }

__global__ void sum_local(int *out, int columns) {
    int counts[3][3] = {};
    for (int row = 0; row < 2; row++)
        for (int column = 0; column < columns; column++)
            *out += counts[row][column]; // expect local_row: out-of-bounds warning
}

BUG(local_row) { sum_local<<<1, 1>>>(filled(1), fixed ? 3 : 4); }

struct Bucket {
    int size;
    float items[4];
    char name[8];
    int next;

    __device__ void rename(int length) {
        for (int i = 0; i < length; i++) name[i] = 'a'; // expect in_method: out-of-bounds warning
    }
};

__global__ void fill(Bucket *buckets, int count, int length) {
    for (int i = 0; i < count; i++)
        buckets[threadIdx.x].items[i] = i; // expect member: out-of-bounds warning
    buckets[threadIdx.x].rename(length);
}

// says: index 4 of the member items
BUG(member) { fill<<<1, 2>>>(filled<Bucket>(2), fixed ? 4 : 5, 8); }
BUG(in_method) { fill<<<1, 2>>>(filled<Bucket>(2), 4, fixed ? 8 : 9); }

struct Packet {
    int header[2];
    int payload[1];
};

__global__ void views(Bucket *buckets, Packet *packet, int *out) {
    __shared__ int tile[4][8];
    int t = threadIdx.x, row = t / 16 * 2;
    (&tile[0][0])[t] = t;
    __syncthreads();
    int *two_rows = tile[row];
    out[t] = two_rows[t % 16];
    out[t] += ((int *)&buckets[t % 2])[t % 8] + ((int *)packet)[t % 3] + packet->payload[t % 4];
    float *end = &buckets->items[4 + t / 32];
    out[t] += end[-1] + *(tile[row] + 8 + t / 32 - 1);
}

OK(flat_views_and_ends) { views<<<1, 32>>>(filled<Bucket>(2), (Packet *)filled(6), unwritten(32)); }
