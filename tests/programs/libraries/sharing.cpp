// Memory and events that two processes share. Each part starts itself again as the other process.
#include "record.h"

#include <cuda.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

// The second process reads the message on its standard input.
template <class Message> static void run_other(const char *part, const Message &message) {
    std::string command = "OTHER=1 /proc/" + std::to_string(getpid()) + "/exe " + part;
    FILE *pipe = popen(command.c_str(), "w");
    fwrite(&message, sizeof message, 1, pipe);
    pclose(pipe);
}

template <class Message> static bool is_other(Message &message) {
    return getenv("OTHER") && fread(&message, sizeof message, 1, stdin);
}

static int at(const void *device) {
    int value = -1;
    cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost);
    return value;
}

PART(handles) {
    struct {
        cudaIpcMemHandle_t memory, inner;
        cudaIpcEventHandle_t event;
    } message;
    const unsigned LAZY = cudaIpcMemLazyEnablePeerAccess;
    cudaEvent_t event, plain;
    int *shared, *again;
    if (is_other(message)) {
        RUN(cudaIpcOpenMemHandle((void **)&shared, message.memory, 2));
        RUN(cudaIpcOpenMemHandle((void **)&shared, message.memory, LAZY));
        RUN(cudaIpcOpenEventHandle(&event, message.event));
        RUN(cudaEventSynchronize(event));
        VALUE(at(shared + 1));
        RUN(cudaIpcOpenMemHandle((void **)&again, message.inner, LAZY));
        VALUE(again - shared);
        RUN(cudaIpcCloseMemHandle(again));
        RUN(cudaMemset(shared, 0, 4));
        RUN(cudaEventRecord(event));
        RUN(cudaIpcGetMemHandle(&message.inner, shared));
        RUN(cudaIpcCloseMemHandle(shared));
        RUN(cudaIpcCloseMemHandle(shared));
        RUN(cudaIpcOpenMemHandle((void **)&shared, message.memory, 0));
        RUN(cudaFree(shared));
        RUN(cudaIpcOpenMemHandle((void **)&shared, cudaIpcMemHandle_t(), LAZY));
        RUN(cudaIpcOpenEventHandle(&event, cudaIpcEventHandle_t()));
        return;
    }
    auto data = given<int>({5, 6, 7});
    void *pinned, *pooled;
    cudaMallocHost(&pinned, 16), cudaMallocAsync(&pooled, 16, 0);
    cudaEventCreateWithFlags(&event, cudaEventInterprocess | cudaEventDisableTiming),
        cudaEventCreate(&plain);
    RUN(cudaIpcGetMemHandle(&message.memory, &message));
    RUN(cudaIpcGetMemHandle(&message.memory, pinned));
    RUN(cudaIpcGetMemHandle(&message.memory, pooled));
    RUN(cudaIpcGetMemHandle(&message.memory, data));
    RUN(cudaIpcGetMemHandle(&message.inner, data + 2));
    RUN(cudaIpcGetEventHandle(&message.event, plain));
    RUN(cudaIpcGetEventHandle(&message.event, event));
    RUN(cudaIpcOpenMemHandle((void **)&shared, message.memory, LAZY));
    RUN(cudaIpcOpenEventHandle(&plain, message.event));
    RUN(cudaIpcCloseMemHandle(data));
    cudaEventRecord(event);
    run_other("handles", message);
    RUN(cudaEventSynchronize(event), data);
    RUN(cudaFree(data));
}

PART(pools) {
    struct {
        int descriptor;
        cudaMemPoolPtrExportData pointer;
    } message;
    const auto FD = cudaMemHandleTypePosixFileDescriptor;
    cudaMemPool_t pool, plain;
    int *shared, *more;
    if (is_other(message)) {
        cudaMemAccessFlags access;
        cudaMemAccessDesc grant = {{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtReadWrite};
        cudaDeviceGetDefaultMemPool(&plain, 0);
        RUN(cudaMemPoolImportFromShareableHandle(&pool, (void *)(intptr_t)message.descriptor, FD,
                                                 0));
        cudaMemPoolGetAccess(&access, pool, &grant.location), VALUE(access);
        RUN(cudaMemPoolSetAccess(pool, &grant, 1));
        RUN(cudaMemPoolImportPointer((void **)&shared, plain, &message.pointer));
        RUN(cudaMemPoolImportPointer((void **)&shared, pool, &message.pointer));
        VALUE(at(shared));
        RUN(cudaMemset(shared, 0, 4));
        RUN(cudaMallocFromPoolAsync((void **)&more, 16, pool, 0));
        RUN(cudaFreeAsync(shared, 0));
        RUN(cudaMemPoolDestroy(pool));
        return;
    }
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned, FD, {cudaMemLocationTypeDevice, 0}};
    cudaDeviceGetDefaultMemPool(&plain, 0);
    RUN(cudaMemPoolCreate(&pool, &properties));
    cudaMallocFromPoolAsync((void **)&shared, 16, pool, 0), cudaMallocAsync((void **)&more, 16, 0);
    cudaMemset(shared, 1, 16);
    RUN(cudaMemPoolExportPointer(&message.pointer, shared));
    RUN(cudaMemPoolExportToShareableHandle(&message.descriptor, plain, FD, 0));
    RUN(cudaMemPoolExportToShareableHandle(&message.descriptor, pool, FD, 0));
    RUN(cudaMemPoolExportPointer(&message.pointer, more));
    RUN(cudaMemPoolExportPointer(&message.pointer, shared));
    message.descriptor = dup(message.descriptor);
    run_other("pools", message);
    VALUE(at(shared)), VALUE(at(shared + 1));
}

static int *mapped(CUmemGenericAllocationHandle memory) {
    CUdeviceptr address;
    CUmemAccessDesc grant = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    cuMemAddressReserve(&address, 2 << 20, 0, 0, 0);
    RUN(cuMemMap(address, 2 << 20, 0, memory, 0));
    cuMemSetAccess(address, 2 << 20, &grant, 1);
    return (int *)address;
}

PART(mappings) {
    const auto FD = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUmemAllocationProp properties = {
        CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle memory;
    int descriptor;
    cudaFree(0);
    if (is_other(descriptor)) {
        RUN(cuMemImportFromShareableHandle(&memory, (void *)0, FD));
        RUN(cuMemImportFromShareableHandle(&memory, (void *)(intptr_t)descriptor, FD));
        close(descriptor);
        int *shared = mapped(memory);
        VALUE(at(shared));
        RUN(cudaMemset(shared, 0, 4));
        RUN(cuMemUnmap((CUdeviceptr)shared, 2 << 20));
        RUN(cuMemRelease(memory));
        return;
    }
    cuMemCreate(&memory, 2 << 20, &properties, 0);
    RUN(cuMemExportToShareableHandle(&descriptor, memory, FD, 0));
    properties.requestedHandleTypes = FD;
    RUN(cuMemCreate(&memory, 2 << 20, &properties, 0));
    int *shared = mapped(memory);
    cudaMemset(shared, 1, 16);
    RUN(cuMemExportToShareableHandle(&descriptor, memory, FD, 0));
    run_other("mappings", dup(descriptor));
    VALUE(at(shared)), VALUE(at(shared + 1));
}
