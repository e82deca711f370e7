// One kernel for each pattern of access. patterns.h100 has what Nsight Compute counts for them.
constexpr int BLOCKS = 4, THREADS = 256;

#define SHARED(name, Type, index)                                                                  \
    __global__ void name(Type *data) {                                                             \
        __shared__ Type tile[2304];                                                                \
        int t = threadIdx.x, lane = t % 32;                                                        \
        for (int i = t; i < 2304; i += THREADS) tile[i] = data[i];                                 \
        __syncthreads();                                                                           \
        data[4096 + blockIdx.x * THREADS + t] = tile[index];                                       \
    }
#define GLOBAL(name, Type, index)                                                                  \
    __global__ void name(Type *data) {                                                             \
        int t = blockIdx.x * THREADS + threadIdx.x, lane = t % 32;                                 \
        data[65536 + t] = data[index];                                                             \
    }
#define PATTERNS(S, G)                                                                             \
    S(shared_adjacent, float, t)                                                                   \
    S(shared_broadcast, float, t / 32)                                                             \
    S(shared_stride_2, float, lane * 2)                                                            \
    S(shared_stride_8, float, lane * 8)                                                            \
    S(shared_column, float, lane * 32 + t / 32)                                                    \
    S(shared_padded_column, float, lane * 33 + t / 32)                                             \
    S(shared_scattered, float, t *t * 7 % 2048)                                                    \
    S(shared_bytes_stride_8, char, lane * 8)                                                       \
    S(shared_doubles, double, t)                                                                   \
    S(shared_doubles_paired, double, lane / 2)                                                     \
    S(shared_doubles_stride_2, double, lane * 2)                                                   \
    S(shared_doubles_paired_stride_4, double, lane / 2 * 4)                                        \
    S(shared_quads, float4, t)                                                                     \
    S(shared_quads_broadcast, float4, t / 32)                                                      \
    S(shared_quads_paired_stride_2, float4, lane / 2 * 2)                                          \
    S(shared_quads_stride_4, float4, lane * 4)                                                     \
    G(global_adjacent, float, t)                                                                   \
    G(global_broadcast, float, t / 32)                                                             \
    G(global_shifted, float, t + 1)                                                                \
    G(global_stride_2, float, t * 2)                                                               \
    G(global_stride_3, float, t * 3)                                                               \
    G(global_column, float, lane * 1024 + t / 32)                                                  \
    G(global_scattered, float, t *t * 7 % 4096)                                                    \
    G(global_bytes_stride_4, char, t * 4)                                                          \
    G(global_doubles_stride_2, double, t * 2)                                                      \
    G(global_quads, float4, t)                                                                     \
    G(global_quads_stride_2, float4, t * 2)
PATTERNS(SHARED, GLOBAL)

int main() {
    void *data;
    cudaMalloc(&data, 2 << 20);
    cudaMemset(data, 0, 2 << 20);
#define LAUNCH(name, Type, index) name<<<BLOCKS, THREADS>>>((Type *)data);
    PATTERNS(LAUNCH, LAUNCH)
    return cudaDeviceSynchronize();
}
