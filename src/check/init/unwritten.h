// Judges undefined bytes that leave device memory for the host, where no types tell a missing
// result from a struct's padding.
#pragma once
#include "check/streams/extents.h"
#include "memory/memory.h"

void unwritten_check_download(Allocation *allocation, const Extents *bytes, Occasion occasion);
// For a download of its first `size` bytes. If that may be its count of elements, this asks the
// launcher whether the source says so.
void unwritten_check_size(const Allocation *allocation, u64 size, Occasion occasion);
// For an operand of a library call, of which every byte is used.
void unwritten_check_operand(const Allocation *allocation, const Extents *bytes, Occasion occasion,
                             const char *operand);
// At the end of its life. Results that nothing used are harmless, and padding is full of them. But
// if a fill took elements for bytes, and a kernel computed on all the rest, that is the bug.
void unwritten_check_discard(const Allocation *allocation);
