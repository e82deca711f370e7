// Kernels that use what only the GPU can look into: textures, its heap and its functions'
// addresses.
#include "scenario.h"

#include <new>

constexpr int N = 32;

cudaArray_t new_array(bool written) {
    cudaArray_t array;
    cudaChannelFormatDesc format = {32, 0, 0, 0, cudaChannelFormatKindSigned};
    cudaMallocArray(&array, &format, N, 2, cudaArraySurfaceLoadStore);
    cudaMemcpy2DToArray(array, 0, 0, counting(2 * N), 4 * N, 4 * N, written ? 2 : 1,
                        cudaMemcpyDeviceToDevice);
    return array;
}

cudaResourceDesc resource_of(cudaArray_t array) {
    cudaResourceDesc resource = {cudaResourceTypeArray};
    resource.res.array.array = array;
    return resource;
}

cudaTextureObject_t texture_of(cudaArray_t array) {
    cudaTextureObject_t texture;
    cudaResourceDesc resource = resource_of(array);
    cudaTextureDesc sampling = {};
    cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
    return texture;
}

__global__ void look_up(cudaTextureObject_t texture, const int *table, int *out) {
    int index = tex2D<int>(texture, threadIdx.x, 1); // expect destroyed_texture: use-after-free
    // expect unwritten_texels: uninitialized // expect index_from_texture: out-of-bounds
    out[threadIdx.x] = table[index];
}

void look_all_up(cudaTextureObject_t texture, int entries, bool fixed) {
    int *out = unwritten(N);
    look_up<<<1, N>>>(texture, counting(entries), out);
    cudaDeviceSynchronize();
    CHECK(!fixed || first(out + N - 1) == 2 * N - 1);
}

// The CPU finds it only if it has the GPU's texels.
BUG(index_from_texture) { look_all_up(texture_of(new_array(true)), 2 * N - !fixed, fixed); }
BUG(unwritten_texels) { look_all_up(texture_of(new_array(fixed)), 2 * N, fixed); }

BUG(destroyed_texture) {
    cudaTextureObject_t texture = texture_of(new_array(true));
    if (!fixed) cudaDestroyTextureObject(texture);
    look_all_up(texture, 2 * N, fixed);
}

__global__ void paint(cudaSurfaceObject_t surface, int shift) {
    // expect cpu_surface_overrun: out-of-bounds
    surf2Dwrite(int(N + threadIdx.x), surface, 4 * (threadIdx.x + shift), 1);
}

BUG(cpu_surface_overrun) {
    cudaArray_t array = new_array(!fixed);
    cudaResourceDesc resource = resource_of(array);
    cudaSurfaceObject_t surface;
    cudaCreateSurfaceObject(&surface, &resource);
    paint<<<1, N>>>(surface, !fixed);
    look_all_up(texture_of(array), 2 * N, fixed);
}

__global__ void make_rows(int **rows) {
    rows[threadIdx.x] = (int *)malloc(4 * sizeof(int));
    for (int i = 0; i < 4; i++) rows[threadIdx.x][i] = threadIdx.x + i;
}

__global__ void read_rows(int *const *rows, int column, int *out) {
    // expect cpu_heap_overrun: out-of-bounds // expect cpu_heap_freed: use-after-free
    out[threadIdx.x] = rows[threadIdx.x][column];
}

__global__ void free_rows(int *const *rows) { free(rows[threadIdx.x]); }

void use_rows(int column, bool frees_early) {
    int **rows = unwritten<int *>(N), *out = unwritten(N);
    make_rows<<<1, N>>>(rows);
    if (frees_early) free_rows<<<1, N>>>(rows);
    read_rows<<<1, N>>>(rows, column, out);
    if (!frees_early) free_rows<<<1, N>>>(rows);
    CHECK(column > 3 || frees_early || first(out + 5) == 8);
}

// Its pointers pass through global memory, so the CPU makes the blocks.
__global__ void allocate_again(void *volatile *kept, int *failures) {
    for (int i = 0; i < 3; i++) {
        *kept = malloc(64);
        *failures += !*kept;
        free(*kept);
    }
}

OK(cpu_heap_is_used_again) {
    int *failures = filled(1, 0);
    allocate_again<<<1, 1>>>(unwritten<void *>(1), failures);
    CHECK(first(failures) == 0);
}

BUG(cpu_heap_overrun) { use_rows(fixed ? 3 : 4, false); }
BUG(cpu_heap_freed) { use_rows(3, !fixed); }

struct Reader {
    __device__ virtual int read(const int *data) const = 0;
};

struct First : Reader {
    __device__ int read(const int *data) const override { return data[0]; }
};

struct Own : Reader {
    __device__ int read(const int *data) const override {
        return data[threadIdx.x]; // expect virtual_overrun: out-of-bounds
    }
};

__global__ void construct(void **room) {
    new (room) First;
    new (room + 1) Own;
}

__global__ void dispatch(void **room, const int *data, int *out) {
    out[threadIdx.x] = ((const Reader *)(room + threadIdx.x % 2))->read(data);
}

BUG(virtual_overrun) {
    void **room = unwritten<void *>(2);
    int *out = unwritten(N);
    construct<<<1, 1>>>(room);
    dispatch<<<1, N>>>(room, counting(N - !fixed), out);
    CHECK(first(out + 4) == 0 && first(out + 5) == 5);
}

typedef int Getter(const int *);

__device__ __noinline__ int get_first(const int *data) { return data[0]; }

__device__ __noinline__ int get_own(const int *data) {
    return data[threadIdx.x]; // expect pointer_overrun: out-of-bounds
}

// These addresses are in no table.
__global__ void choose(Getter **getters) {
    getters[threadIdx.x] = threadIdx.x % 2 ? get_own : get_first;
}

__global__ void call_chosen(Getter **getters, const int *data, int *out) {
    out[threadIdx.x] = getters[threadIdx.x](data);
}

BUG(pointer_overrun) {
    Getter **getters = unwritten<Getter *>(N);
    int *out = unwritten(N);
    choose<<<1, N>>>(getters);
    call_chosen<<<1, N>>>(getters, counting(N - !fixed), out);
    CHECK(first(out + 4) == 0 && first(out + 5) == 5);
}
