// Each memory space, by read, write and atomic, just past, far past, before and after its life.
// Run as: SPACE ACTION PLACE [fixed]. test_matrix.py runs every combination.
#include <cstring>

enum Action { READ, WRITE, ATOMIC };
constexpr int N = 25;

__device__ int variable[N], neighbour[N], sink;
__managed__ int managed_variable[N];
__constant__ int constants[N], more_constants[N];
__device__ int *escaped;

template <bool atomics = true> __device__ void touch(int *array, int index, Action action) {
    if (action == READ) sink = array[index];                      // read
    if (action == WRITE) array[index] = 1;                        // write
    if (atomics && action == ATOMIC) atomicAdd(&array[index], 1); // atomic
}

__device__ void fill(int *array) {
    for (int i = 0; i < N; i++) array[i] = i + sink;
}

__global__ void in_pointer(int *array, int index, Action action) { touch(array, index, action); }
__global__ void in_escaped(int index, Action action) { touch(escaped, index, action); }

__global__ void in_variable(int index, Action action) {
    fill(neighbour);
    touch(variable, index, action);
}

__global__ void in_managed_variable(int index, Action action) {
    touch(managed_variable, index, action);
}

__global__ void in_constant(int index) { sink = constants[index] + more_constants[sink]; } // read

__global__ void in_shared(int index, Action action) {
    __shared__ int before[N], array[N], after[N];
    fill(before), fill(array), fill(after);
    touch(array, index, action);
    escaped = array;
    sink = before[sink % N] + after[sink % N];
}

__global__ void in_dynamic(int index, Action action) {
    extern __shared__ int array[];
    fill(array);
    touch(array, index, action);
    escaped = array;
}

__device__ __noinline__ int *in_frame(int index, Action action) {
    int before[N], array[N], after[N];
    fill(before), fill(array), fill(after);
    touch<false>(array, index, action);
    sink = before[sink % N] + array[sink % N] + after[sink % N];
    int *volatile address = array;
    return address;
}

__global__ void in_local(int index, Action action, bool late) {
    int *array = in_frame(index, action);
    if (late) touch<false>(array, index, action);
}

__global__ void in_heap(int index, Action action, bool late) {
    int *before = new int[N], *array = new int[N], *after = new int[N];
    fill(array);
    if (late) delete[] array;
    touch(array, index, action);
    if (!late) delete[] array;
    delete[] before;
    delete[] after;
}

static bool is(const char *word, const char *name) { return !strcmp(word, name); }

static int *allocate(const char *space) {
    int *array = nullptr;
    if (is(space, "device")) cudaMalloc(&array, N * sizeof(int));
    if (is(space, "managed")) cudaMallocManaged(&array, N * sizeof(int));
    if (is(space, "pinned")) cudaMallocHost(&array, N * sizeof(int));
    if (is(space, "pool")) cudaMallocAsync(&array, N * sizeof(int), 0);
    if (array) cudaMemset(array, 0, N * sizeof(int));
    return array;
}

int main(int argc, char **argv) {
    const char *space = argv[1], *place = argc > 4 ? "last" : argv[3];
    Action action = is(argv[2], "read") ? READ : is(argv[2], "write") ? WRITE : ATOMIC;
    int index = is(place, "past")     ? N
                : is(place, "far")    ? 1000003
                : is(place, "before") ? -1
                                      : N - 1;
    bool late = is(place, "dead");
    allocate(space);
    if (int *array = allocate(space)) {
        if (late) cudaDeviceSynchronize();
        if (late) is(space, "pinned") ? cudaFreeHost(array) : cudaFree(array);
        allocate(space);
        in_pointer<<<1, 1>>>(array, index, action);
    }
    if (is(space, "variable")) in_variable<<<1, 1>>>(index, action);
    if (is(space, "managed-variable")) in_managed_variable<<<1, 1>>>(index, action);
    if (is(space, "constant")) in_constant<<<1, 1>>>(index);
    if (is(space, "shared")) in_shared<<<1, 1>>>(index, action);
    if (is(space, "dynamic")) in_dynamic<<<1, 1, N * sizeof(int)>>>(index, action);
    if (late && (is(space, "shared") || is(space, "dynamic"))) in_escaped<<<1, 1>>>(index, action);
    if (is(space, "local")) in_local<<<1, 1>>>(index, action, late);
    if (is(space, "heap")) in_heap<<<1, 1>>>(index, action, late);
    return cudaDeviceSynchronize();
}
