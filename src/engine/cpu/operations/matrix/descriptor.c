#include "engine/cpu/operations/matrix/descriptor.h"

#include "engine/cpu/operations/bulk.h"

Descriptor descriptor_of(const Run *run, u32 low, u32 high, bool transposed) {
    // An address that was not masked has left its tag here: see shared_tag_of.
    u32 tag = low >> 14 & 31;
    const SharedWindow *variable = &run->windows[tag];
    if (tag % 4 && ((low & 0x3fff) << 4) - variable->offset < variable->size) low ^= tag << 14;
    return (Descriptor){.start = (low & 0x3fff) << 4,
                        .leading = (low >> 16 & 0x3fff) << 4,
                        .stride = (high & 0x3fff) << 4,
                        .base = (high >> 17 & 7) << 7,
                        .width = high >> 30 ? 256U >> (high >> 30) : UNIT_BYTES,
                        .atom = UNIT_BYTES,
                        .transposed = transposed};
}

static u32 address_in(const Descriptor *d, u32 outer, u32 k, u32 bits) {
    u32 line = d->transposed ? k : outer, byte = (d->transposed ? outer : k) * bits / 8;
    u32 shift = d->transposed && d->atom > UNIT_BYTES ? 2 : 3; // lines lie together in 4s or 8s
    bool swapped = d->transposed && d->width == UNIT_BYTES;
    u32 address = d->start + (line & low_bits(shift)) * d->width +
                  (line >> shift) * (swapped ? d->leading : d->stride) +
                  (byte >> lowest_bit(d->width)) * (swapped ? d->stride : d->leading) +
                  (byte & (d->width - 1));
    return swizzled(address - d->base, d->width, d->atom) + d->base;
}

u32 descriptor_units(const Descriptor *descriptor, const Dense *dense, u32 first, u32 outer,
                     u32 depth, u32 bits, ElementRun *units) {
    bool transposed = descriptor->transposed;
    u32 run = UNIT_BYTES * 8 / bits, count = 0;
    for (u32 i = 0; i < outer; i += transposed ? run : 1)
        for (u32 k = 0; k < depth; k += transposed ? 1 : run)
            units[count++] = (ElementRun){address_in(descriptor, first + i, k, bits),
                                          dense_at(dense, (Spot){(u16)i, (u16)k}),
                                          transposed ? dense->outer_step : dense->inner_step};
    return count;
}
