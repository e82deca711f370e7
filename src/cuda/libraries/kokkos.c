// Kokkos loads this library as its profiling tool, by KOKKOS_TOOLS_LIBS, and then tells it the
// labels of kernels, regions and Views. The functions are those of Kokkos_Profiling_C_Interface.h.
#include "base/settings.h"
#include "check/access/pieces.h"
#include "device/call.h"
#include "finding/labels.h"
#include "finding/stack.h"

enum { VIEW_HEADER_BYTES = 128 };

typedef struct KokkosSpace {
    char name[64];
} KokkosSpace;

// Kokkos would otherwise wait for the device around each kernel, and so hide races between streams.
EXPORT void kokkosp_request_tool_settings(u32 count, bool *requires_fences) {
    (void)count;
    *requires_fences = false;
}

#define PARALLEL(pattern)                                                                          \
    EXPORT void kokkosp_begin_parallel_##pattern(const char *name, u32 device, u64 *number) {      \
        (void)device;                                                                              \
        *number = 0;                                                                               \
        labels_begin_kernel(name);                                                                 \
    }                                                                                              \
    EXPORT void kokkosp_end_parallel_##pattern(u64 number) {                                       \
        (void)number;                                                                              \
        labels_end_kernel();                                                                       \
    }

PARALLEL(for)
PARALLEL(reduce)
PARALLEL(scan)

static const char regions; // its address is their domain

EXPORT void kokkosp_push_profile_region(const char *name) { labels_push_range(&regions, name); }
EXPORT void kokkosp_pop_profile_region(void) { labels_pop_range(&regions); }

// `size` leaves out the header that a View has before its data. On a GPU, a buffer with pieces
// would send each launch that uses it to the CPU.
EXPORT void kokkosp_allocate_data(KokkosSpace space, const char *label, u64 address, u64 size) {
    (void)space;
    PLAIN_CALL();
    Allocation *allocation = memory_near(address);
    if (!allocation || !allocation->live || allocation->base != address) return;
    Occasion data = allocation->allocated;
    u64 header = allocation->size == size + VIEW_HEADER_BYTES ? VIEW_HEADER_BYTES : 0;
    allocation->allocated.stack = stack_with_label(data.stack, LABEL_VIEW, label, header);
    if (!header || settings()->driver || allocation->pieces) return;
    data.stack = stack_with_label(data.stack, LABEL_VIEW, label, 0);
    pieces_set_payload(allocation, (Range){header, allocation->size}, data);
}
