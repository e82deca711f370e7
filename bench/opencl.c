// OpenCL twins of saxpy, reduce and matmul, for Oclgrind. They are smaller, since it is slow; the
// slowdown is against the same plain loop at the same size.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { N = 1 << 16, SIDE = 96, BLOCK = 256, TILE = 16, HOST_REPEATS = 200 };

static const char *source =
    "kernel void saxpy(global const float *x, global const float *y, global float *out) {\n"
    "    int i = get_global_id(0);\n"
    "    out[i] = 0.5f * x[i] + y[i];\n"
    "}\n"
    "kernel void reduce(global const float *x, global const float *y, global float *out) {\n"
    "    local float partial[256];\n"
    "    int t = get_local_id(0), i = get_group_id(0) * 512 + t;\n"
    "    partial[t] = x[i] + x[i + 256];\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    for (int stride = 128; stride > 0; stride /= 2) {\n"
    "        if (t < stride) partial[t] += partial[t + stride];\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    }\n"
    "    if (t == 0) out[get_group_id(0)] = partial[0];\n"
    "}\n"
    "kernel void matmul(global const float *x, global const float *y, global float *out) {\n"
    "    local float a[16][16], b[16][16];\n"
    "    int n = get_global_size(0), column = get_global_id(0), row = get_global_id(1);\n"
    "    int u = get_local_id(0), v = get_local_id(1);\n"
    "    float sum = 0;\n"
    "    for (int at = 0; at < n; at += 16) {\n"
    "        a[v][u] = x[row * n + at + u];\n"
    "        b[v][u] = y[(at + v) * n + column];\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "        for (int k = 0; k < 16; k++) sum += a[v][k] * b[k][u];\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    }\n"
    "    out[row * n + column] = sum;\n"
    "}\n";

static float x[N], y[N], got[N], want[N];

static void saxpy(void) {
    for (int i = 0; i < N; i++) want[i] = 0.5F * x[i] + y[i];
}

static void reduce(void) {
    for (int block = 0; block < N / (2 * BLOCK); block++) {
        float sum = 0;
        for (int i = 0; i < 2 * BLOCK; i++) sum += x[block * 2 * BLOCK + i];
        want[block] = sum;
    }
}

static void matmul(void) {
    for (int at = 0; at < SIDE * SIDE; at++) {
        float sum = 0;
        for (int k = 0; k < SIDE; k++) sum += x[at / SIDE * SIDE + k] * y[k * SIDE + at % SIDE];
        want[at] = sum;
    }
}

static const struct Workload {
    const char *name;
    void (*plain)(void);
    size_t threads[2], block[2];
} workloads[] = {{"saxpy", saxpy, {N, 1}, {BLOCK, 1}},
                 {"reduce", reduce, {N / 2, 1}, {BLOCK, 1}},
                 {"matmul", matmul, {SIDE, SIDE}, {TILE, TILE}}};

static double seconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static double run_on_device(const struct Workload *workload) {
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, "", NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, workload->name, NULL);
    float *arrays[] = {x, y, got};
    cl_mem buffers[3];
    for (cl_uint i = 0; i < 3; i++) {
        buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof x, arrays[i], NULL);
        clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]);
    }
    double start = seconds();
    clEnqueueNDRangeKernel(queue, kernel, 2, NULL, workload->threads, workload->block, 0, NULL,
                           NULL);
    clFinish(queue);
    double taken = seconds() - start;
    clEnqueueReadBuffer(queue, buffers[2], CL_TRUE, 0, sizeof got, got, 0, NULL, NULL);
    return taken;
}

int main(int argc, char **argv) {
    const struct Workload *workload = workloads, *end = workloads + 3;
    while (argc > 1 && workload < end && strcmp(workload->name, argv[1]) != 0) workload++;
    if (workload == end) return 2;
    for (int i = 0; i < N; i++) x[i] = (float)(i % 17), y[i] = (float)(i % 5);
    double device = run_on_device(workload), start = seconds();
    for (int i = 0; i < HOST_REPEATS; i++) workload->plain();
    double host = (seconds() - start) / HOST_REPEATS;
    bool right = true;
    for (int i = 0; i < N; i++) right &= fabsf(got[i] - want[i]) <= 1e-3F * want[i];
    printf("%s device_s=%.9f host_s=%.9f %s\n", workload->name, device, host,
           right ? "PASS" : "FAIL");
    return !right;
}
