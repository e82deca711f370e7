// Each cause is named in several forms, and not in programs that only look like it.
// nvcc: --extended-lambda
// also: -G
#include "scenario.h"

#include <cassert>
#include <new>

// What follows from the zero that a refused read gives is no new fault.

__global__ void follow(int *out, int *const *table, const int *divisors, int at) {
    // expect zero_pointer: out-of-bounds
    int *row = table[at];
    // expect zero_divisor: out-of-bounds
    int divisor = divisors[at];
    assert(divisor != 0);
    row[0] = row[1] = 100 / divisor;
    *out = row[0];
}

BUG(zero_pointer) {
    int *row = unwritten(2), *out = unwritten(1);
    follow<<<1, 1>>>(out, filled(1 + fixed, row), filled(2, 5), 1);
    first(row), first(out);
}
BUG(zero_divisor) { follow<<<1, 1>>>(filled(1), filled(2, filled(2)), filled(1 + fixed, 5), 1); }

__global__ void scatter(int *out, const int *places, int n) {
    // expect zero_index: out-of-bounds
    int place = places[threadIdx.x];
    out[place] = threadIdx.x;
    if (place < 1) __syncthreads();
    __syncthreads();
}

BUG(zero_index) {
    std::vector<int> places(fixed ? 8 : 4);
    for (size_t i = 0; i < places.size(); i++) places[i] = i + 1;
    scatter<<<1, 8>>>(filled(9), uploaded(places), 8);
}

__global__ void two_faults(int *out, const int *in, int at) {
    // expect independent: out-of-bounds "in[4]"
    int value = in[at];
    // expect independent: out-of-bounds "out[4]"
    out[at] = value;
}

BUG(independent) { two_faults<<<1, 1>>>(filled(4), filled(4), 4 - fixed); }

__global__ void permute(int *out, const int *places) { out[places[threadIdx.x]] = threadIdx.x; }
__global__ void number(int *places) { places[threadIdx.x] = threadIdx.x; }

// Unfilled, the places would all be 0, and the threads would race.
static void permuted(const int *places) {
    int *out = unwritten(32), *copy = unwritten(32);
    cudaMemcpy(copy, places, 32 * sizeof(int), cudaMemcpyDeviceToDevice);
    permute<<<1, 32>>>(out, copy);
    downloaded(out, 32);
}

// never says: uninitialized
BUG(refused_launch) {
    int *places = unwritten(32);
    // expect refused_launch: invalid-launch
    number<<<1, fixed ? 32 : 2000>>>(places);
    permuted(places);
}

// never says: uninitialized
BUG(refused_copy) {
    int *places = unwritten(32);
    // expect refused_copy: api-error
    cudaMemcpy2D(places, fixed ? 64 : 4, counting(32), 64, 64, 2, cudaMemcpyDeviceToDevice);
    permuted(places);
}

__global__ void reverse(int *out) {
    extern __shared__ int room[];
    // expect shared_in_elements: out-of-bounds
    room[threadIdx.x] = 1;
    __syncthreads();
    // expect shared_in_elements: out-of-bounds
    out[threadIdx.x] = room[blockDim.x - 1 - threadIdx.x];
}

// says: 1 error
BUG(shared_in_elements) { reverse<<<1, 32, fixed ? 128 : 32>>>(filled(32)); }

// Pitch.

enum { W = 20, H = 8, ROW = W * sizeof(float) };

struct Image {
    float *pixels;
    size_t pitch;
    Image(bool filled) {
        std::vector<float> ones(W * H, 1);
        cudaMallocPitch(&pixels, &pitch, ROW, H);
        if (filled) cudaMemcpy2D(pixels, pitch, ones.data(), ROW, ROW, H, cudaMemcpyHostToDevice);
    }
    void fetch() const {
        float host[W * H];
        // expect written_by_width: uninitialized error "ignores that pitch"
        cudaMemcpy2D(host, ROW, pixels, pitch, ROW, H, cudaMemcpyDeviceToHost);
    }
};

__global__ void brighten(float *out, const float *pixels, int stride, size_t pitch, int shift) {
    int x = threadIdx.x, y = blockIdx.x;
    // expect read_by_width, uploaded_flat, column_too_far: uninitialized
    // expect pitch_as_elements: out-of-bounds
    out[y * W + x] = 2 * pixels[y * stride + x + shift];
}

static void brightened(const Image &image, int stride, int shift = 0) {
    float *out = unwritten<float>(W * H);
    brighten<<<H, W>>>(out, image.pixels, stride, image.pitch, shift);
    downloaded(out, W * H);
}

// says: rows of 80 bytes start 512 bytes apart, and brighten ignores that pitch
BUG(read_by_width) {
    Image image(true);
    brightened(image, fixed ? image.pitch / 4 : W);
}

// says: Keep the column below the width
// never says: ignores
BUG(column_too_far) {
    Image image(true);
    brightened(image, image.pitch / 4, !fixed);
}

// says: the pitch is in bytes
BUG(pitch_as_elements) {
    Image image(true);
    brightened(image, fixed ? image.pitch / 4 : image.pitch);
}

// says: cudaMemcpy ignores that pitch
BUG(uploaded_flat) {
    Image image(fixed);
    std::vector<float> ones(W * H, 1);
    if (!fixed) cudaMemcpy(image.pixels, ones.data(), ROW * H, cudaMemcpyHostToDevice);
    brightened(image, image.pitch / 4);
}

__global__ void paint(float *pixels, int stride) { pixels[blockIdx.x * stride + threadIdx.x] = 1; }

BUG(written_by_width) {
    Image image(false);
    paint<<<H, W>>>(image.pixels, fixed ? image.pitch / 4 : W);
    image.fetch();
}

BUG(downloaded_flat) {
    Image image(true);
    float host[W * H];
    if (fixed) return image.fetch();
    // expect downloaded_flat: uninitialized error "cudaMemcpy2D"
    cudaMemcpy(host, image.pixels, sizeof host, cudaMemcpyDeviceToHost);
}

OK(pitch_ignored_by_all) {
    Image image(false);
    paint<<<H, W>>>(image.pixels, W);
    downloaded(image.pixels, W * H);
}

// Lambdas and objects.

template <class F> __global__ void each(F f) { f(threadIdx.x); }

class Solver {
  public:
    void scale(bool copy);
    void call(bool copy) {
        int *out = data;
        if (copy) each<<<1, 4>>>([=, *this] __device__(int i) { out[i] = doubled(); });
        // expect member_function: host-pointer "calls a member function"
        if (!copy) each<<<1, 4>>>([=] __device__(int i) { out[i] = doubled(); });
    }
    void use(int *other) {
        // expect captured_pointer: host-pointer
        each<<<1, 4>>>([=] __device__(int i) { other[i] = 1; });
    }
    __device__ int doubled() const { return 2 * factor; }
    int *data = filled(4), factor = 3;
};

void Solver::scale(bool copy) {
    int *out = data;
    if (copy) return;
    each<<<1, 4>>>([=] __host__ __device__(int i) {
        // expect member_value: host-pointer "auto factor = this->factor"
        out[i] *= factor;
    });
}

BUG(member_value) { Solver().scale(fixed); }
BUG(member_function) { Solver().call(fixed); }

// never says: captures this
BUG(captured_pointer) {
    std::vector<int> host(4);
    Solver().use(fixed ? filled(4) : host.data());
}

struct Shape {
    __host__ __device__ virtual int area() const { return 0; }
};
struct Square : Shape {
    int side = 6;
    __host__ __device__ int area() const override { return side * side; }
};

__global__ void construct(void *place) { new (place) Square; }
__global__ void measure(const Shape *shape, int *out) {
    // expect built_in_managed, left_on_host: host-pointer "Square that was built on the host"
    *out = shape->area();
}

BUG(built_in_managed) {
    Square *shape;
    cudaMallocManaged(&shape, sizeof *shape);
    if (fixed) construct<<<1, 1>>>(shape);
    if (!fixed) new (shape) Square;
    measure<<<1, 1>>>(shape, filled(1));
}

BUG(left_on_host) {
    Square *shape = fixed ? unwritten<Square>(1) : new Square;
    if (fixed) construct<<<1, 1>>>(shape);
    measure<<<1, 1>>>(shape, filled(1));
}

struct Node {
    int value;
    Node *next;
};

__global__ void add_up(const Node *node, int *sum) {
    for (; node; node = node->next)
        // expect whole_list, only_head_copied: host-pointer
        *sum += node->value;
}

// says: as a list, a tree or an array of rows does
// says: 1 error
BUG(whole_list) {
    add_up<<<1, 1>>>(fixed ? nullptr : new Node{1, new Node{2, nullptr}}, filled(1));
}

// says: found this one in device memory
// says: 1 error
BUG(only_head_copied) {
    Node *tail = fixed ? filled<Node>(1, {2, nullptr}) : new Node{2, nullptr};
    add_up<<<1, 1>>>(filled<Node>(1, {1, tail}), filled(1));
}

__global__ void peek(const double *table, double *out) {
    // expect host_table: host-pointer
    *out = table[1];
}

// never says: virtual
// never says: a list
BUG(host_table) {
    static double table[4] = {1, 2, 3, 4};
    peek<<<1, 1>>>(fixed ? filled<double>(4) : table, filled<double>(1));
}

// A tile that is too small, as against a loop that is too long.

template <int SIZE> __global__ void pairs(int *out) {
    __shared__ int tile[SIZE];
    int sum = 0;
    for (int i = threadIdx.x; i < SIZE; i += 16) tile[i] = 1;
    __syncthreads();
    // expect halo_of_one: out-of-bounds
    for (int k = 0; k <= 1; k++) sum += tile[threadIdx.x + k];
    out[threadIdx.x] = sum;
}

// says: would need 17 elements
// never says: Write k
BUG(halo_of_one) { (fixed ? pairs<17> : pairs<16>)<<<1, 16>>>(filled(16)); }

__global__ void product(int *out, const int *a, int depth, int bound) {
    int row = threadIdx.x, sum = 0;
    for (int k = 0; k <= bound; ++k)
        // expect row_too_long: out-of-bounds
        sum += a[row * depth + k];
    out[row] = sum;
}

// says: Write k < bound
BUG(row_too_long) { product<<<1, 4>>>(filled(4), filled(24), 6, 6 - fixed); }

__global__ void early(int *out, int width, int height) {
    int x = threadIdx.x, y = threadIdx.y;
    if (x >= width || y > height) return;
    int at = y * width + x;
    // expect early_return: out-of-bounds
    out[at] = 1;
}

// says: Write y >= height
BUG(early_return) { early<<<1, dim3(8, 8)>>>(filled(5 * 3), 5, 3 - fixed); }

// Copies.

BUG(back_in_elements) {
    const int count = 100;
    size_t bytes = count * sizeof(double);
    std::vector<double> host(count);
    double *device;
    cudaMalloc(&device, bytes);
    cudaMemset(device, 0, bytes);
    if (fixed) cudaMemcpy(host.data(), device, bytes, cudaMemcpyDeviceToHost);
    // expect back_in_elements: uninitialized error "100 is the count of elements"
    if (!fixed) cudaMemcpy(host.data(), device, host.size(), cudaMemcpyDeviceToHost);
}

// never says: uninitialized
OK(back_in_part) {
    int n = 64, quarter = n / 4, *device;
    int numbers[64];
    char flags[64];
    cudaMalloc(&device, n * sizeof(int));
    cudaMemset(device, 0, n * sizeof(int));
    cudaMemcpy(numbers, device, quarter * sizeof(int), cudaMemcpyDeviceToHost);
    cudaMemcpy(numbers, device, quarter * 4, cudaMemcpyDeviceToHost);
    cudaMemcpy(flags, device, n, cudaMemcpyDeviceToHost);
    for (int i = 0; i < 4; i++)
        cudaMemcpy(numbers + 16 * i, device + 16 * i, n, cudaMemcpyDeviceToHost);
}

static void upload_vector(size_t count, bool fixed) {
    std::vector<int> values(count);
    const void *from = fixed ? (void *)values.data() : &values;
    // expect long_vector, short_vector: out-of-bounds "Pass values.data()"
    cudaMemcpy(unwritten(count), from, count * sizeof(int), cudaMemcpyHostToDevice);
}

// never says: sizes are in bytes
BUG(long_vector) { upload_vector(100, fixed); }
BUG(short_vector) { upload_vector(4, fixed); }

BUG(vector_in_the_heap) {
    auto *values = new std::vector<int>(100);
    // expect vector_in_the_heap: out-of-bounds "v.data()"
    cudaMemcpy(unwritten(100), fixed ? (void *)values->data() : values, 400,
               cudaMemcpyHostToDevice);
}

BUG(address_of_pointer) {
    int *values = new int[100]();
    // expect address_of_pointer: out-of-bounds "the address of the pointer itself"
    cudaMemcpy(unwritten(100), fixed ? (void *)values : &values, 400, cudaMemcpyHostToDevice);
}

__global__ void clear_first(int *data) { *data = 0; }

template <class Record, class Between> static void replay(Record record, Between between) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    record(stream);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    between();
    cudaGraphLaunch(executable, stream);
    cudaStreamSynchronize(stream);
}

// says: a graph keeps the addresses that it was built with
// never says: destructor
BUG(kernel_node_outlives_buffer) {
    int *data = unwritten(2);
    replay([=](cudaStream_t stream) { clear_first<<<1, 1, 0, stream>>>(data); },
           // expect kernel_node_outlives_buffer: use-after-free
           [=] { cudaFree(fixed ? nullptr : data); });
}

// says: a graph keeps the addresses that it was built with
BUG(memset_node_outlives_buffer) {
    int *data = unwritten(2);
    // expect memset_node_outlives_buffer: use-after-free
    replay([=](cudaStream_t stream) { cudaMemsetAsync(data, 0, 8, stream); },
           [=] { cudaFree(fixed ? nullptr : data); });
}

// never says: update the graph
BUG(graph_frees_too_soon) {
    auto record = [=](cudaStream_t stream) {
        int *data;
        cudaMallocAsync(&data, 8, stream);
        if (!fixed) cudaFreeAsync(data, stream); // expect graph_frees_too_soon: use-after-free
        clear_first<<<1, 1, 0, stream>>>(data);
        if (fixed) cudaFreeAsync(data, stream);
    };
    replay(record, [] {});
}
