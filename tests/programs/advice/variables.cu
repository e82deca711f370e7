// With -G, a finding shows every variable that is in scope and has a value.
// nvcc: -G
#include "scenario.h"

struct Span {
    int first;
    float weight;
};

__device__ __forceinline__ void put(float *to, int at, float value) {
    int doubled = 2 * at;
    // expect inlined: out-of-bounds "to[6]"
    to[doubled] = value;
}

__global__ void total(float *out, const float *in, const int *counts) {
    int count = counts[0], later;
    Span span = {count - 1, 0.25f};
    bool odd = count % 2;
    double sum = 0;
    for (int j = 0; j < count; j++) {
        size_t at = j;
        // expect in_a_loop: out-of-bounds "in[4]"
        sum += in[at];
    }
    {
        int gone = count + 70;
        out[0] = gone;
    }
    later = 9;
    put(out, span.first - 1 + odd - later % 2, sum * span.weight);
    // expect in_a_library: out-of-bounds
    atomicAdd(&out[count], 1);
}

// says: at = 4
// says: count = 5
// says: span.first = 4, span.weight = 0.25
// says: sum = 6
// says: j = 4
// never says: later =
BUG(in_a_loop) { total<<<1, 1>>>(filled<float>(8), counting<float>(4 + fixed), filled(1, 5)); }

// says: doubled = 6
// says: value = 2.5
// never says: count =
BUG(inlined) { total<<<1, 1>>>(filled<float>(6 + fixed), counting<float>(5), filled(1, 5)); }

// says: count = 3
// says: later = 9
// never says: gone =
BUG(in_a_library) { total<<<1, 1>>>(filled<float>(3 + fixed), counting<float>(5), filled(1, 3)); }

// clang-format off
__global__ void two_on_a_line(int *fits, int *small) {
    fits[threadIdx.x] = 1; small[threadIdx.x] = 2; // expect one_line: out-of-bounds
}
// clang-format on

// never says: writes fits[
BUG(one_line) { two_on_a_line<<<1, 8>>>(unwritten(8), unwritten(fixed ? 8 : 7)); }
