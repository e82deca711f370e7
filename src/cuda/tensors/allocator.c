// The allocator that PyTorch is given in place of its own. python/_warpgrind/pytorch/allocator.py
// installs it, and for_cupy.py does the same for CuPy.
#include "device/card_choice.h"
#include "device/tensor_pool.h"

// These two have the signatures of torch.cuda.memory.CUDAPluggableAllocator.
EXPORT void *warpgrind_tensor_allocate(size_t size, int device, Stream *stream) {
    CALL_SCOPE(call_begin("PyTorch's allocator", 0));
    u64 address;
    tensor_pool_allocate(size, device, stream, &address);
    return memory_pointer(address);
}

EXPORT void warpgrind_tensor_free(void *address, size_t size, int device, Stream *stream) {
    (void)size, (void)device, (void)stream;
    CALL_SCOPE(call_begin("PyTorch's allocator", 0));
    tensor_pool_free((uintptr_t)address);
}

EXPORT u64 warpgrind_array_allocate(size_t size, int device, Stream *stream) {
    CALL_SCOPE(call_begin("CuPy's pool", 0));
    u64 address;
    tensor_pool_allocate(size, device, stream, &address);
    return address;
}

EXPORT void warpgrind_array_free(u64 address) {
    CALL_SCOPE(call_begin("CuPy's pool", 0));
    tensor_pool_free(address);
}

// The invoker of a std::function<void(void *, cudaStream_t)>, which gets references.
EXPORT void warpgrind_tensor_record_stream(const void *function, const u64 *address) {
    (void)function;
    PLAIN_CALL();
    tensor_pool_record_stream(*address);
}

// The manager of a std::function that holds nothing, and so has nothing to copy or destroy.
EXPORT bool warpgrind_empty_function_manager(void) { return false; }

// The caller may reset what it finds there.
EXPORT TensorCount *warpgrind_tensor_counts(u32 device) {
    return device < MAX_DEVICES ? tensor_pool_counts((int)device) : NULL;
}

// The kernels that have been registered so far are a framework's. Only those of this library have
// a say in which card is taken, and only if they have PTX. Returns whether they can run.
EXPORT bool warpgrind_settle_card(const char *library) {
    PLAIN_CALL();
    return card_settle_for(library);
}
