// The rules of the runtime manual's "API synchronization behavior", as an H100 bears them out.
#include "check/access/copy.h"

typedef enum Residence { IN_PAGEABLE, IN_PINNED, IN_MANAGED, IN_DEVICE } Residence;

static Residence residence_of(Pitched where) {
    const Allocation *allocation = memory_near(where.address);
    if (!allocation) return IN_PAGEABLE;
    if (allocation->kind == MEMORY_REGISTERED && !memory_holds(allocation, where.address, 1))
        return IN_PAGEABLE;
    if (allocation->kind == MEMORY_MANAGED) return IN_MANAGED;
    return memory_host_visible(allocation) ? IN_PINNED : IN_DEVICE;
}

bool copy_is_from_pageable(const Transfer *transfer) {
    return residence_of(transfer->from) == IN_PAGEABLE;
}

CopyWait copy_wait(const Transfer *transfer) {
    Residence to = residence_of(transfer->to), from = residence_of(transfer->from);
    if (to == IN_PAGEABLE || (to == IN_PINNED && from <= IN_PINNED)) return COPY_WAITS;
    if (transfer->asynchronous || (to == IN_DEVICE && from == IN_DEVICE)) return COPY_RETURNS;
    return to == IN_DEVICE && from == IN_PAGEABLE ? COPY_WAITS_BEFORE : COPY_WAITS;
}

CopyWait copy_fill_wait(const Transfer *transfer) {
    return transfer->asynchronous || residence_of(transfer->to) == IN_DEVICE ? COPY_RETURNS
                                                                             : COPY_WAITS;
}
