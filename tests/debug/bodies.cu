// Structs, classes, enums and calls, with arguments by value and by reference.
#include <cstdio>

enum Phase { SOLID, LIQUID = 4, GAS };

struct Vec {
    float x, y, z;
    __device__ float dot(const Vec &other) const {
        float product = x * other.x + y * other.y + z * other.z;
        return product;
    }
};

struct Tagged {
    short tag;
};

struct Body : Tagged {
    Vec speed;
    double mass;
    Phase phase;
    bool alive;
    char name[6];
    unsigned low : 3;
    int high : 7;
};

struct Limits {
    int count;
    float scale[2];
};

__constant__ int weights[12] = {1, 2, 3, 7, 7, 7, 7, 7, 7, 7, 7, 7};
__device__ long long offset = -5000000000;

__device__ double energy(const Body &body, float scale) {
    float square = body.speed.dot(body.speed);
    double result = 0.5 * body.mass * square * scale;
    return result;
}

template <typename T> __device__ __forceinline__ T twice(T value) {
    T doubled = value + value;
    return doubled;
}

__global__ void measure(Body *bodies, double *out, Limits limits) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= limits.count) return;
    Body body = bodies[i];
    int2 pair = make_int2(i, -i);
    unsigned char small = 60 + i;
    double total = energy(body, limits.scale[i % 2]);
    total += twice(weights[i % 12]);
    out[i] = total + offset + pair.y + small;
}

int main() {
    Body bodies[40] = {}, *d_bodies;
    for (int i = 0; i < 40; i++)
        bodies[i] = {{short(-i)},   {0.5f * i, 1, -2.25f},
                     1.0 / (i + 1), Phase(i % 2 ? GAS : SOLID),
                     i % 3 != 0,    "rock",
                     unsigned(i),   -i};
    double out[40], *d_out;
    cudaMalloc(&d_bodies, sizeof bodies);
    cudaMalloc(&d_out, sizeof out);
    cudaMemcpy(d_bodies, bodies, sizeof bodies, cudaMemcpyHostToDevice);
    measure<<<2, 32>>>(d_bodies, d_out, Limits{40, {1.5f, 0.1f}});
    cudaMemcpy(out, d_out, sizeof out, cudaMemcpyDeviceToHost);
    printf("%g\n", out[9]);
}
