// A tensor's elements in an allocation, for an operator whose kernels are not checked.
#pragma once
#include "check/streams/footprint.h"

// As Python lays it out, in words of 64 bits. It has at least one element.
typedef struct Strided {
    u64 address, element_size, rank;
    struct {
        u64 size, stride; // in elements
    } axes[];             // by rising stride
} Strided;

static inline size_t strided_words(const Strided *tensor) { return 3 + 2 * tensor->rank; }

u64 strided_runs(const Strided *tensor); // how many pieces its bytes lie in

// Records it in the footprint, which may be NULL. False after reporting that it is not there.
bool strided_touch(const Strided *tensor, Touch touch, Footprint *footprint, Occasion occasion);

// The operator's result depends on every element, so one that is unwritten is reported.
void strided_use(const Strided *tensor, Occasion occasion);
void strided_define(const Strided *tensor, Occasion occasion);
