// Prints every device attribute, and the properties as words. attributes.h100.txt is the output on
// a real H100.
#include <cstddef>
#include <cstdio>

int main() {
    for (int attribute = 1; attribute < cudaDevAttrMax; attribute++) {
        int value;
        if (cudaDeviceGetAttribute(&value, (cudaDeviceAttr)attribute, 0) == cudaSuccess)
            printf("attribute %d %d\n", attribute, value);
    }
    cudaDeviceProp prop;
    cudaGetDeviceProperties(&prop, 0);
    printf("name 0 %s\n", prop.name);
    for (size_t at = offsetof(cudaDeviceProp, totalGlobalMem);
         at < offsetof(cudaDeviceProp, reserved); at += 4)
        printf("property %zu %d\n", at, *(int *)((char *)&prop + at));
}
