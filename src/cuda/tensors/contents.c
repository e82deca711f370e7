// Lets Python reach the bytes of device memory, and what is known of them, so that it can compute
// a framework's operators. python/_warpgrind/pytorch/tensors.py is the other side.
#include "check/access/strided.h"
#include "check/init/history.h"
#include "check/numeric/report.h"
#include "code/ptx/lasting.h"
#include "device/call.h"
#include "finding/stack.h"

#include <string.h>

// What an element holds.
typedef enum ElementMark {
    ELEMENT_DEFINED,
    ELEMENT_UNWRITTEN,  // or copied from one that was
    ELEMENT_COMPUTED,   // from an unwritten one, or by a division by zero
    ELEMENT_NOT_FINITE, // a NaN or an infinity that a kernel made, or a test's answer about one
} ElementMark;

static Allocation *holder_of(u64 address, u64 size) {
    Allocation *allocation = memory_near(address);
    return allocation && memory_holds(allocation, address, size) ? allocation : NULL;
}

// NULL if there is no such memory.
EXPORT u8 *warpgrind_device_bytes(u64 address, u64 size) {
    const Allocation *allocation = holder_of(address, size);
    return allocation ? allocation->data + (address - allocation->base) : NULL;
}

EXPORT bool warpgrind_has_marks(u64 address, u64 size) {
    Allocation *allocation = holder_of(address, size);
    if (!allocation) return false;
    u64 offset = address - allocation->base;
    return !range_is_empty(defined_next_gap(allocation, offset, offset + size));
}

static Origin origin_in(const Allocation *allocation, u64 offset, u32 size) {
    u8 undefined[LINE_BYTES];
    Origin origin = 0;
    defined_read(allocation, offset, size, undefined, &origin);
    return origin;
}

// From here on, the memory must exist.
// `marks` has a byte for each of `count` neighbouring elements, and starts as zeros.
EXPORT void warpgrind_read_marks(u64 address, u64 count, u32 element_size, u8 *marks) {
    const Allocation *allocation = holder_of(address, count * element_size);
    u64 start = address - allocation->base, end = start + count * element_size;
    for (Range gap = defined_next_gap(allocation, start, end); !range_is_empty(gap);
         gap = defined_next_gap(allocation, gap.end, end)) {
        u64 first = (gap.begin - start) / element_size, last = (gap.end - 1 - start) / element_size;
        memset(marks + first, ELEMENT_UNWRITTEN, last + 1 - first);
        for (u64 i = first; allocation->defined_detail && i <= last; i++) {
            Origin origin = origin_in(allocation, start + i * element_size, element_size);
            if (origin_kind(origin) == ORIGIN_NOT_FINITE)
                marks[i] = ELEMENT_NOT_FINITE;
            else if (origin & ORIGIN_COMPUTED)
                marks[i] = ELEMENT_COMPUTED;
        }
    }
}

// The origin for results that the operator `name` makes from this element, which is not defined.
EXPORT Origin warpgrind_origin_of_result(const char *name, u64 address, u32 element_size,
                                         bool computes) {
    CALL_SCOPE(call_begin(lasting_text(text_of(name)), 0));
    const Allocation *allocation = holder_of(address, element_size);
    Origin origin = origin_in(allocation, address - allocation->base, element_size);
    StackId stack = call_occasion().stack;
    LaunchInfo reader = {.kernel = lasting_text(text_of(name)), .stack = stack};
    FirstRead read = {.place = stack_script(stack),
                      .storage = STORAGE_GLOBAL,
                      .allocation = allocation,
                      .offset = address - allocation->base,
                      .element_size = element_size,
                      .launch = &reader};
    return (origin ?: origin_of_read(&read)) | (computes ? ORIGIN_COMPUTED : 0);
}

// The origin's value decides an index, a shape or an answer that the host is given.
EXPORT void warpgrind_report_use(const char *name, Origin origin, const char *what) {
    CALL_SCOPE(call_begin(lasting_text(text_of(name)), 0));
    if (origin_kind(origin) == ORIGIN_UNWRITTEN)
        origin_report_host_use(origin, call_occasion(), what, 1);
    else
        numeric_report_host_use(origin, call_occasion(), what);
}

EXPORT void warpgrind_define(const char *name, const Strided *tensor) {
    CALL_SCOPE(call_begin(lasting_text(text_of(name)), 0));
    strided_define(tensor, call_occasion());
}

// Gives the origin to those of `count` neighbouring elements whose byte in `chosen` is not zero.
EXPORT void warpgrind_write_marks(u64 address, u64 count, u32 element_size, const u8 *chosen,
                                  Origin origin, bool is_float) {
    Allocation *allocation = holder_of(address, count * element_size);
    u8 undefined[LINE_BYTES];
    memset(undefined, 0xff, sizeof undefined);
    if (origin_kind(origin) == ORIGIN_NOT_FINITE) {
        memset(undefined, is_float ? 0 : MARK_OF_ANSWER, element_size);
        if (is_float && element_size >= 2) memset(undefined + element_size - 2, 0xff, 2);
    }
    for (u64 i = 0, offset = address - allocation->base, end; i < count; i = end) {
        for (end = i + 1; !origin && end < count && chosen[end] == chosen[i];) end++;
        if (!chosen[i]) continue;
        if (origin)
            defined_write(allocation, offset + i * element_size, element_size, undefined, origin);
        else
            defined_clear(allocation, offset + i * element_size, (end - i) * element_size);
    }
}

// Findings about the allocation will speak of these tensors. Occasion.tensors gives the form.
EXPORT void warpgrind_describe_tensors(u64 address, const char *tensors) {
    Allocation *allocation = holder_of(address, 0);
    if (allocation) allocation->allocated.tensors = lasting_text(text_of(tensors));
}
