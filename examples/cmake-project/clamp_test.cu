// Tests in GoogleTest that all pass on a GPU. One of them makes its kernel read past a buffer, and
// none gives a value that is too high.
#include <gtest/gtest.h>
#include <vector>

__global__ void clamp(const int *in, int *out, int count, int *too_high) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
#ifdef FIXED
    if (i >= count) return;
#endif
    int value = in[i];
    if (value > 255) {
        atomicAdd(too_high, 1);
        value = 255;
    }
    if (i < count) out[i] = max(value, 0);
}

__global__ void negate(int *values) { values[threadIdx.x] *= -1; }

static std::vector<int> clamped(std::vector<int> values) {
    int count = values.size(), bytes = count * sizeof(int), *in, *out, *too_high;
    cudaMalloc(&in, bytes);
    cudaMalloc(&out, bytes);
    cudaMalloc(&too_high, sizeof(int));
    cudaMemcpy(in, values.data(), bytes, cudaMemcpyHostToDevice);
    cudaMemset(too_high, 0, sizeof(int));
    clamp<<<(count + 31) / 32, 32>>>(in, out, count, too_high);
    cudaMemcpy(values.data(), out, bytes, cudaMemcpyDeviceToHost);
    for (int *buffer : {in, out, too_high}) cudaFree(buffer);
    return values;
}

TEST(Clamp, KeepsSmallValues) {
    EXPECT_EQ(clamped(std::vector<int>(64, 7)), std::vector<int>(64, 7));
}

TEST(Clamp, TakesAnyLength) { EXPECT_EQ(clamped({1, 2, 3}), std::vector<int>({1, 2, 3})); }

TEST(Clamp, RaisesNegativeValues) {
    EXPECT_EQ(clamped(std::vector<int>(32, -1)), std::vector<int>(32, 0));
}
