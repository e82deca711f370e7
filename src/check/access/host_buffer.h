// The side of a copy that is in the program's ordinary memory: a block of its heap, or a variable.
#pragma once
#include "memory/memory.h"

struct Region;

// What is known of it. A zeroed one has no fault.
typedef struct HostBuffer {
    u64 excess;             // so many bytes at the end of the copy's span lie outside it
    struct Lifeline *owner; // in a graph: the block or the frame that holds it, if that is known
} HostBuffer;

// These three are called under the API lock, by the thread that gave the address.

// Reports an overrun, or asks the launcher whether there is one.
HostBuffer host_buffer_inspect(const struct Region *region, Occasion occasion);
// A graph keeps the address.
void host_buffer_keep(HostBuffer *buffer, u64 address);
// After memory_register: lets the watch protect the range, if that is safe.
void host_buffer_registered(Allocation *allocation);

// False after reporting that it is gone. Thread-safe.
bool host_buffer_check_alive(const HostBuffer *buffer, const struct Region *region,
                             Occasion occasion);
// The program frees a block that was given to blocks_mark. Thread-safe.
void host_buffer_freed(u64 start);
// Or it calls realloc, after which the block may still be there.
void host_buffer_may_move(u64 start);
