"""A seeded program of small kernels. Each is correct by construction but for a few slips, which may
or may not be faults. It prints a line for each: its number and a hash of its results."""

import random

SHAPES = [(1, 32), (1, 48), (2, 64), (3, 96)]
TYPES = ["unsigned", "unsigned", "unsigned char", "unsigned short", "unsigned long long"]
SLIPS = 0.07

MAIN = """
template <class T> void run(int number, void (*kernel)(T *, const T *, unsigned *), int blocks,
                            int threads, int written) {
    T *data, *input, host[288];
    unsigned *out, results[288], hash = 0;
    int count = blocks * threads;
    for (int i = 0; i < count; i++) host[i] = i * 7 + number;
    cudaMalloc(&data, count * sizeof(T));
    cudaMalloc(&input, count * sizeof(T));
    cudaMalloc(&out, count * sizeof(unsigned));
    cudaMemcpy(input, host, written * sizeof(T), cudaMemcpyHostToDevice);
    cudaMemset(out, 0, count * sizeof(unsigned));
    kernel<<<blocks, threads>>>(data, input, out);
    cudaMemcpy(results, out, count * sizeof(unsigned), cudaMemcpyDeviceToHost);
    for (int i = 0; i < count; i++) hash = hash * 31 + results[i];
    printf("%d %u\\n", number, hash);
}
"""


def exchange(rng, slip, threads):
    """Each thread stores a value, and reads another thread's once they are ordered."""
    array, base = rng.choice([("tile", ""), ("data", "b + ")])
    within_warp = threads % 32 == 0 and rng.random() < 0.5
    other = f"t ^ {rng.choice([1, 5, 16])}" if within_warp else f"(t + {rng.randint(1, 40)}) % N"
    order = "__syncwarp();" if within_warp else "__syncthreads();"
    weaker = ["", "__syncwarp();", "__threadfence();", "if (t < 32) __syncwarp();"]
    yield f"{array}[{slip(base, '')}{slip('t', 't / 2', 't + 1', 't - 1')}] = v + t;"
    yield slip(order, *weaker)
    yield f"v += {array}[{slip(base, '')}({slip(other, 't + 1', 't ^ 32', 'N')})];"
    yield slip("__syncthreads();", *weaker)


def count_together(rng, slip, threads):
    yield f"if ({slip('t == 0', 'false', 't < 2')}) total = {slip('1', 't')};"
    yield slip("__syncthreads();", "")
    yield slip("atomicAdd(&total, v & 7);", "total += v & 7;")
    yield slip("__syncthreads();", "", "__syncwarp();")
    yield "v ^= total;"
    yield slip("__syncthreads();", "")


def shuffle(rng, slip, threads):
    mask, lanes = rng.choice([("0xffffffff", 32), ("0xffff", 16), ("0xff", 8)])
    distance = slip(rng.randrange(1, lanes), lanes)
    taking = slip(lanes, lanes // 2)
    yield f"if (t < {taking}) v += __shfl_xor_sync({mask}, v, {distance});"


def use_local(rng, slip, threads):
    yield f"{{ T own[5]; for (int i = 0; i < {slip(5, 4)}; i++) own[(i + t) % 5] = v + i;"
    yield f"v += own[(v + t) % {slip(5, 6)}]; }}"


def read_input(rng, slip, threads):
    index = rng.choice(["b + t", "t", "b + N - 1 - t"])
    loop = f"for (int i = 0; i < {rng.randint(1, 3)}; i++)"
    yield f"{loop} v = v * 3 + input[{index} + {slip(0, 'i')}];"


def branch_around_barrier(rng, slip, threads):
    yield f"if ({slip('blockIdx.x', 't / 32', 't')} % 2) {{ v++; __syncthreads(); v *= 3; }}"
    yield "else { v ^= 5; __syncthreads(); v += input[0]; }"


PARTS = [exchange, exchange, exchange, count_together, shuffle, use_local, read_input]
PARTS += [branch_around_barrier]


def program(seed, count):
    rng = random.Random(seed)

    def slip(right, *wrong):
        return rng.choice(wrong) if rng.random() < SLIPS else right

    lines, calls = ["#include <cstdio>"], []
    for number in range(count):
        (blocks, threads), element = rng.choice(SHAPES), rng.choice(TYPES)
        lines += [
            f"__global__ void k{number}({element} *data, const {element} *input, unsigned *out) {{",
            f"using T = {element}; constexpr int N = {threads};",
            "__shared__ T tile[N]; __shared__ unsigned total;",
            f"int t = threadIdx.x, b = blockIdx.x * N; unsigned v = t * {number + 3};",
        ]
        for part in rng.choices(PARTS, k=rng.randint(1, 3)):
            lines += part(rng, slip, threads)
        lines += [f"out[{slip('b + t', 't')}] = v;", "}"]
        written = blocks * threads - slip(0, 1)
        calls.append(f"run({number}, k{number}, {blocks}, {threads}, {written});")
    return "\n".join([*lines, MAIN, "int main() {", *calls, "}", ""])
