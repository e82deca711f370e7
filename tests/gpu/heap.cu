// Blocks of the device heap that end within their launch, which the GPU checks itself.
#include "scenario.h"

constexpr int N = 64;

__global__ void sum_scratch(int *out, int bytes, int written, int from, int to) {
    int i = blockIdx.x * N + threadIdx.x, sum = 0;
    volatile int *own = (int *)malloc(bytes);
    for (int k = 0; k < written; k++) own[k] = i + k;
    // expect overrun, far_overrun, underrun, odd_size, in_large_launch: out-of-bounds // expect unwritten_word: uninitialized
    for (int k = from; k < to; k++) sum += own[k];
    free((void *)own);
    if (sum == 5 * i + 10) out[i] = 1;
}

static void sum(int blocks, int bytes, int written, int from, int to, bool is_right) {
    int *out = filled(blocks * N, 0);
    sum_scratch<<<blocks, N>>>(out, bytes, written, from, to);
    CHECK(!is_right || downloaded(out, blocks * N) == std::vector<int>(blocks * N, 1));
}

BUG(overrun) { sum(2, 20, 5, 0, 5 + !fixed, fixed); }
BUG(far_overrun) { sum(2, 20, 5, fixed ? 0 : 160, fixed ? 5 : 161, fixed); }
BUG(underrun) { sum(2, 20, 5, -!fixed, 5, fixed); }
BUG(odd_size) { sum(2, 23, 5, 0, 5 + !fixed, fixed); }
BUG(unwritten_word) { sum(2, 24, 5, 0, 5 + !fixed, fixed); }

// never says: slow-check
BUG(in_large_launch) { sum(1024, 20, 5, 0, 5 + !fixed, fixed); }

// More than the room that a kernel is given at first.
OK(many_blocks) { sum(300, 20, 5, 0, 5, true); }

__global__ void allocate_again(int *failures, size_t bytes, int times) {
    for (int i = 0; i < times; i++) {
        void *volatile block = malloc(bytes);
        *failures += !block;
        free(block);
    }
}

static int failures_of(size_t bytes, int times) {
    int *failures = filled(1, 0);
    allocate_again<<<1, 1>>>(failures, bytes, times);
    return first(failures);
}

OK(more_in_all_than_the_limit) { CHECK(failures_of(1 << 20, 10) == 0); }
OK(empty_block) { CHECK(failures_of(0, 3) == 0); }
OK(cpu_beyond_the_limit) { CHECK(failures_of(9 << 20, 2) == 2); }

__global__ void share_in_block(int *out, bool waits, bool owns_place) {
    __shared__ int *row;
    int t = threadIdx.x;
    if (t == 0) row = new int[N];
    __syncthreads();
    row[owns_place ? t : t % 32] = t; // expect shared_block_race: race
    __syncthreads();
    out[t] = row[t % 32]; // expect freed_too_soon: race
    if (waits) __syncthreads();
    if (t == 0) delete[] row;
}

BUG(freed_too_soon) { share_in_block<<<1, N>>>(unwritten(N), fixed, true); }
BUG(shared_block_race) { share_in_block<<<1, N>>>(unwritten(N), true, fixed); }

// The last warp frees the block, and no schedule here lets it do so before the others have read.
__global__ void free_last(int *out, bool waits) {
    __shared__ int *row;
    int t = threadIdx.x;
    if (t == 0) row = (int *)malloc(N * sizeof(int));
    __syncthreads();
    row[t] = t;
    __syncthreads();
    out[t] = row[N - 1 - t]; // expect free_races_with_reads: race
    if (waits) __syncthreads();
    if (t == N - 1) free(row); // expect free_races_with_reads: race
}

// says: use and free a block of the device heap
BUG(free_races_with_reads) { free_last<<<1, N>>>(unwritten(N), fixed); }

// Each block reads the shared one, and the last to count down frees it.
__global__ void make_counted(int **kept, int users) { *kept = new int[2]{users, 7}; }

__global__ void use_counted(int *const *kept, int *out, bool fences) {
    int *block = *kept;
    out[blockIdx.x] = block[1]; // expect cpu_counted_down: race
    if (fences) __threadfence();
    if (atomicSub(block, 1) != 1) return;
    if (fences) __threadfence();
    delete[] block;
}

BUG(cpu_counted_down) {
    int **kept = unwritten<int *>(1);
    make_counted<<<1, 1>>>(kept, 8);
    use_counted<<<8, 1>>>(kept, unwritten(8), fixed);
}

struct Node {
    Node *next;
    int value;
};

__global__ void walk_list(int *out, int length, bool looks_first) {
    Node *head = nullptr;
    for (int i = 0; i < length; i++) head = new Node{head, i};
    int sum = 0;
    while (head) {
        Node *next = head->next;
        if (looks_first) sum += head->value;
        delete head;
        if (!looks_first) sum += ((volatile Node *)head)->value; // expect list: use-after-free
        head = next;
    }
    out[threadIdx.x] = sum;
}

BUG(list) {
    int *out = unwritten(N);
    walk_list<<<1, N>>>(out, 5, fixed);
    CHECK(!fixed || first(out + 9) == 10);
}

__global__ void free_badly(int offset, int times) {
    char *volatile block = (char *)malloc(64);
    // expect freed_twice: double-free|invalid-free // expect freed_inside: invalid-free
    for (int i = 0; i < times; i++) free(block + offset);
}

BUG(freed_twice) { free_badly<<<1, 1>>>(0, fixed ? 1 : 2); }
BUG(freed_inside) { free_badly<<<1, 1>>>(fixed ? 0 : 16, 1); }

__global__ void allocate_and_free(size_t bytes) {
    void *volatile block = malloc(bytes);
    free(block);
}

// These launches touch no buffer. Together they take more than any room.
OK(each_launch_starts_anew) {
    for (int i = 0; i < 200; i++) allocate_and_free<<<1, 1>>>(6 << 20);
}

// The second launch has a block of its own where the first one's was.
__global__ void use_earlier(int **kept, int *out, bool keeps, bool uses) {
    int *own = (int *)malloc(16);
    *(volatile int *)own = 1;
    if (keeps) *kept = own;
    if (uses) *out = **(int *volatile *)kept; // expect pointer_outlives_launch: use-after-free
    free(own);
}

BUG(pointer_outlives_launch) {
    int **kept = unwritten<int *>(1), *out = unwritten(1);
    use_earlier<<<1, 1>>>(kept, out, !fixed, false);
    use_earlier<<<1, 1>>>(kept, out, false, !fixed);
}
