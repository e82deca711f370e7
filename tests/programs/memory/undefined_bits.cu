// Takes values of which random bytes are unwritten through each rule of definedness, and through
// memory, and then branches on every bit. Each line's finding so counts its undefined bits.
#include <random>
#include <vector>

enum { THREADS = 256 };
typedef unsigned long long Wide;

#define USE(value)                                                                                 \
    for (int bit = 0; bit < 8 * sizeof(value); bit++)                                              \
        if ((value) >> bit & 1) asm volatile("nanosleep.u32 0;")

template <class T> __global__ void combine(const T *in, T *kept, int active) {
    __shared__ T staged[THREADS];
    int i = threadIdx.x;
    T a = in[i], b = in[THREADS + i], c = in[2 * THREADS + i], known = i % 3 * 0x01020300;
    staged[i] = a & b;
    kept[i] = a ^ known;
    __syncthreads();
    if (i % 32 >= active) return;
    USE(staged[i ^ 1]);
    USE(kept[i ^ 1]);
    USE(a | known);
    USE(~a);
    USE(a + b);
    USE(known - c);
    USE(a * known);
    USE(a * known + c);
    USE(a << i % 29);
    USE(a >> (b & 15));
    USE(i % 5 ? a : b);
    USE((T)(a == known));
    USE(c < 77 ? a : known);
    USE(known / (b | 1));
    USE((T)((float)a * 0.5f + i));
}

template <class T> void run(int unwritten_percent, int active) {
    static std::mt19937 random(1);
    char *in;
    T *kept;
    cudaMalloc(&in, 3 * THREADS * sizeof(T));
    cudaMalloc(&kept, THREADS * sizeof(T));
    for (size_t at = 0; at < 3 * THREADS * sizeof(T); at++)
        if (random() % 100 >= unwritten_percent) cudaMemset(in + at, random() % 3 * 0x5a, 1);
    combine<<<1, THREADS>>>((const T *)in, kept, active);
}

int main() {
    for (int percent : {5, 40, 100}) {
        for (int active : {32, 19, 3}) {
            run<unsigned>(percent, active);
            run<Wide>(percent, active);
        }
    }
    cudaDeviceSynchronize();
}
