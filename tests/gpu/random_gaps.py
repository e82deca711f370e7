"""A seeded program of small kernels that compute with values of which some were never written, and
then index by a part of the result. Each is launched twice. The first launch only drops an unwritten
value, so that the second runs in the form that follows values."""

import random

TYPES = ["unsigned char", "unsigned short", "unsigned", "unsigned long long"]

START = """
constexpr int N = 64, WRITTEN = 40;
struct alignas(8) Padded { unsigned char low; unsigned high; };
__global__ void fill(Padded *pairs) { pairs[threadIdx.x].low = pairs[threadIdx.x].high = 1; }
template <class T> void run(void (*kernel)(const T *, const Padded *, int *, int, int)) {
    T *input;
    int *out;
    static Padded *pairs;
    if (!pairs) cudaMalloc(&pairs, N * sizeof *pairs), fill<<<1, N>>>(pairs);
    cudaMalloc(&input, N * sizeof(T));
    cudaMalloc(&out, 2 * N * sizeof(int));
    cudaMemset(input, 1, WRITTEN * sizeof(T));
    cudaMemset(out, 0, 2 * N * sizeof(int));
    for (int second = 0; second < 2; second++) {
        kernel<<<1, N>>>(input, pairs, out, WRITTEN, second);
        cudaDeviceSynchronize();
    }
}
"""


def limit(rng):
    """A number of threads, about as many as have input."""
    return f"n + {rng.choice([-8, -8, -1, 0, 0, 0, 1])}"


def stage(rng):
    """A statement that changes `v`."""
    other, element = f"(t + {rng.choice([0, 0, 1, 'N - 1'])}) % N", rng.choice(TYPES)
    return rng.choice(
        [
            "v = v * 3 + t;",
            f"v = t < {limit(rng)} ? v : 5;",
            f"v &= -(T)(t < {limit(rng)});",
            f"v = v * (T)max(0, {limit(rng)} - t) + t;",
            f"v = (t >= {limit(rng)}) | (v > 2);",
            f"v = (t < {limit(rng)}) & (v > 2);",
            f"v = __shfl_{rng.choice(['down', 'up', 'xor'])}_sync(~0u, v, {rng.choice([1, 4])});",
            f"__syncthreads(); tile[t] = v; __syncthreads(); v = tile[{other}];",
            f"{{ __shared__ {element} part[N]; if (t < {limit(rng)}) part[t] = v;"
            f" __syncthreads(); v = ((volatile {element} *)part)[t]; }}",
            f"{{ {element} own[4]; own[(t + n) % 4] = v; own[(t + n + 1) % 4] = 1;"
            f" v = own[(t + n + (t >= {limit(rng)}) * {rng.choice([1, 1, 2])}) % 4]; }}",
            f"v += ({rng.choice(TYPES[:1] * 3 + TYPES[1:2])})whole;",
            "v += whole >> 32;",
        ]
    )


def program(seed, count):
    rng = random.Random(seed)
    lines = [START]
    for number in range(count):
        element = rng.choice(TYPES)
        lines += [
            f"__global__ void k{number}(const {element} *input, const Padded *pairs, int *out,",
            f"int n, int second) {{ using T = {element}; __shared__ T tile[N];",
            "int t = threadIdx.x; T v = ((const volatile T *)input)[t];",
            "if (!second) { out[t] = t < n ? v : 0; return; }",
            "auto whole = ((const volatile unsigned long long *)pairs)[t];",
            *(stage(rng) for _ in range(rng.randint(1, 4))),
            f"if (t < {rng.choice([limit(rng), limit(rng), 'N'])}) out[2 * t + (v & 1)] = 1;",
            "}",
        ]
    calls = [f"run(k{number});" for number in range(count)]
    return "\n".join([*lines, "int main() {", *calls, "}", ""])
