// Kernels on memory that another process has exported.
#include "scenario.h"

#include <sys/wait.h>
#include <unistd.h>

// The other process opens a buffer of 32 ints, all 0, and runs `other` on it. This one runs `own`.
template <class Own, class Other> static void share(Own own, Other other) {
    int ends[2], status, *data;
    cudaIpcMemHandle_t handle;
    CHECK(!pipe(ends));
    if (!fork()) {
        CHECK(read(ends[0], &handle, sizeof handle) == sizeof handle);
        CHECK(!cudaIpcOpenMemHandle((void **)&data, handle, cudaIpcMemLazyEnablePeerAccess));
        other(data);
        cudaDeviceSynchronize();
        exit(0);
    }
    data = filled(32);
    CHECK(!cudaIpcGetMemHandle(&handle, data));
    CHECK(write(ends[1], &handle, sizeof handle) == sizeof handle);
    own(data);
    CHECK(wait(&status) > 0 && !status);
    CHECK(first(data + 1) == 1);
}

__global__ void fill(int *out) {
    out[threadIdx.x] = 1; // expect overrun: out-of-bounds // expect after_close: use-after-free
}

// says: races between processes are not checked
BUG(overrun) {
    share([](int *) {}, [=](int *data) { fill<<<1, fixed ? 32 : 33>>>(data); });
}

BUG(after_close) {
    share([](int *) {},
          [=](int *data) {
              fill<<<1, 32>>>(data);
              cudaIpcCloseMemHandle(data);
              if (!fixed) fill<<<1, 32>>>(data);
          });
}

__global__ void answer(volatile int *flags, int awaited, int given) {
    if (awaited >= 0)
        while (!flags[awaited]) {
        }
    flags[given] = 1;
}

// Neither wait is a deadlock.
OK(kernels_wait_for_each_other) {
    share(
        [](int *flags) {
            answer<<<1, 1>>>(flags, 0, 2);
            CHECK(cudaDeviceSynchronize() == cudaSuccess);
        },
        [](int *flags) {
            usleep(50000);
            answer<<<1, 1>>>(flags, -1, 0);
            answer<<<1, 1>>>(flags, 2, 1);
        });
}
