// Kernels that run on the GPU unchecked. Unless a library's call or an operator says more, all that
// is known of one is the pointers among its arguments.
//
// What they point into counts as written from then on. For races, the kernel is taken to read the
// first byte behind each, or to write it if nothing had.
#include "base/text.h"
#include "check/streams/operation.h"
#include "check/words.h"
#include "cuda/common/vendors.h"
#include "cuda/intercept/intercept.h"
#include "cuda/intercept/library_calls.h"
#include "device/ledger.h"
#include "engine/gpu/batch/batch.h"
#include "engine/gpu/batch/fetch.h"
#include "engine/gpu/batch/resident.h"
#include "memory/defined.h"
#include "memory/remote.h"

#include <string.h>

// A larger argument may have fields that are not in use, and still hold a pointer.
enum { LARGEST_PLAIN_ARGUMENT = 64 };

typedef struct GivenPointer {
    u64 address;
    bool is_used;
    bool is_explained; // by an operator
    enum { ROLE_UNKNOWN, ROLE_INPUT, ROLE_OUTPUT } role;
} GivenPointer;

typedef VEC(GivenPointer) GivenPointers;

static void add_pointers(GivenPointers *pointers, const u8 *argument, u64 offset, u64 size) {
    for (u64 at = -offset % sizeof(u64); at + sizeof(u64) <= size; at += sizeof(u64)) {
        u64 address;
        memcpy(&address, argument + at, sizeof address);
        if (address >> 32)
            VEC_PUSH(pointers, (GivenPointer){address, .is_used = size <= LARGEST_PLAIN_ARGUMENT});
    }
}

// PyTorch's operators on contiguous tensors have an array for their third argument: the result, and
// then the inputs. Those that only choose or move elements do not use them.
static bool lists_operands(const GpuKernel *kernel, size_t argument) {
    const char *name = kernel && argument == 2 ? kernel->function->name : "";
    return (starts_with(name, "_ZN2at6native29vectorized_elementwise_kernelI") ||
            starts_with(name, "_ZN2at6native27unrolled_elementwise_kernelI")) &&
           !strstr(name, "where") && !strstr(name, "masked") && !strstr(name, "copy");
}

// False if the driver is too old to tell the sizes of the arguments.
static bool find_pointers(GivenPointers *pointers, const GpuKernel *kernel,
                          const GpuFunction *handle, void **arguments, void **extra) {
    enum { EXTRA_END, EXTRA_BUFFER };
    const u8 *packed = NULL;
    for (; extra && (uintptr_t)extra[0] != EXTRA_END; extra += 2)
        if ((uintptr_t)extra[0] == EXTRA_BUFFER) packed = extra[1];
    if (!kernel || kernel->is_kernel) nvidia.cuKernelGetFunction(&handle, handle);
    for (size_t i = 0, offset, size; packed || arguments; i++) {
        Status status = nvidia.cuFuncGetParamInfo(handle, i, &offset, &size);
        if (status) return status == STATUS_INVALID_VALUE;
        size_t first = pointers->count;
        add_pointers(pointers, packed ? packed + offset : arguments[i], offset, size);
        for (size_t j = first; lists_operands(kernel, i) && j < pointers->count; j++)
            pointers->items[j].role = j == first ? ROLE_OUTPUT : ROLE_INPUT;
    }
    return true;
}

static void touch(const GivenPointer *pointer, Allocation *allocation, Footprint *footprint,
                  Occasion occasion) {
    u64 offset = pointer->address - allocation->base;
    if (pointer->role == ROLE_INPUT &&
        defined_find_computed(allocation, offset, offset + 1) == offset)
        copy_operand(NULL, occasion, "its input", (Pitched){.address = pointer->address}, 1, 1,
                     TOUCH_READ);
    // The host may be watching a flag that the kernel sets.
    if (!footprint || !pointer->is_used || pointer->is_explained || memory_host_visible(allocation))
        return;
    bool writes = pointer->role ? pointer->role == ROLE_OUTPUT
                                : !range_is_empty(defined_next_gap(allocation, offset, offset + 1));
    footprint_add(footprint, 0, allocation, offset, offset + 1, writes ? TOUCH_WRITE : TOUCH_READ,
                  NULL);
}

// They end with a null one.
static bool touch_all(const void *data, Footprint *footprint, Occasion occasion) {
    if (footprint) footprint->operation.is_guessed = true;
    for (const GivenPointer *pointer = data; pointer->address; pointer++) {
        Allocation *allocation = remote_holding(pointer->address);
        if (allocation) touch(pointer, allocation, footprint, occasion);
    }
    for (const GivenPointer *pointer = data; pointer->address; pointer++) {
        Allocation *allocation = remote_holding(pointer->address);
        if (allocation && !pointer->is_explained) remote_define(allocation);
    }
    return true;
}

static void sift(GivenPointers *pointers) {
    size_t kept = 0;
    VEC_EACH (pointer, pointers) {
        const Allocation *allocation = remote_holding(pointer->address);
        if (!allocation || library_call_explains(allocation)) continue;
        pointer->is_explained = operator_explains(allocation);
        pointers->items[kept++] = *pointer;
    }
    pointers->count = kept;
    VEC_PUSH(pointers, (GivenPointer){0});
}

static void count_launch(const char *unchecked, const char *why, const char *help) {
    if (unchecked) report_unchecked(unchecked, call_occasion().stack, why, help);
    Work work = work_new(WORK_LAUNCH);
    ledger_close_launch(&work, unchecked ? OUTCOME_UNCHECKED : OUTCOME_CLOSED, 0);
    if (!library_call_is_followed()) fetch_expect_unseen_writes();
    arrays_may_have_changed();
}

Status launch_closed(const InterceptedCall *call, const GpuKernel *kernel,
                     const GpuFunction *handle, GpuStream *stream, void **arguments, void **extra) {
    batch_settle();
    if (residents_exist()) residents_before_work(stream, model_stream(stream));
    TRY(call_nvidia(call));
    bool is_vendors = kernel ? kernel->vendor : vendor_of_caller();
    count_launch(is_vendors ? NULL
                 : kernel   ? kernel->function->name
                            : "a kernel",
                 "has no PTX for this GPU", "rebuild with -lineinfo, which keeps the PTX");
    GivenPointers pointers = {0};
    if (!find_pointers(&pointers, kernel, handle, arguments, extra)) remote_define_all();
    Work work = work_new(WORK_ROUTINE);
    work.occasion.call = operator_name()
                             ?: is_vendors ? "a library's kernel"
                                           : "a kernel without PTX";
    work.routine = touch_all;
    sift(&pointers);
    work.data = pointers.items;
    work.data_size = pointers.count * sizeof *pointers.items;
    stream_submit(model_stream(stream), &work);
    operator_record(stream);
    if (residents_exist()) residents_after_work(stream, model_stream(stream));
    VEC_FREE(&pointers);
    return STATUS_OK;
}

// These take their arguments and their shape from earlier calls, which are not followed.
Status intercept_old_launch(const InterceptedCall *call, const Function *function) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    const GpuKernel *kernel = function ? kernel_of_handle((const GpuFunction *)function) : NULL;
    count_launch(kernel ? kernel->function->name : "a kernel",
                 phrase("is launched by %s", call->name).text,
                 "launch it with cuLaunchKernel or cuLaunchCooperativeKernel");
    remote_define_all();
    return STATUS_OK;
}
