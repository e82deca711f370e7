__global__ void double_each(float *values, int count) {
    if (threadIdx.x < count) values[threadIdx.x] *= 2;
}

extern "C" void twice(float *values, int count) { double_each<<<1, 128>>>(values, count); }
