// The tensor that a finding is about, among those that Python has described in its allocation.
#pragma once
#include "finding/record.h"

enum { MOST_TENSOR_AXES = 16 };

typedef struct Tensor {
    char name[64]; // empty if it has none
    char type[32];
    i64 element_size, offset; // the offset is in elements
    u32 rank;
    i64 sizes[MOST_TENSOR_AXES], strides[MOST_TENSOR_AXES];
} Tensor;

// Takes the descriptions out of the finding's facts. False if it had none.
bool tensor_take(Record *finding, Tensor *tensor);

bool tensor_is_contiguous(const Tensor *tensor);
char *tensor_shape(const Tensor *tensor);   // "(8, 100)"
char *tensor_strides(const Tensor *tensor); // likewise
// "[8, 0]" for a byte of the allocation, where the outermost axis may be exceeded. NULL if the byte
// lies before the tensor or between its elements.
char *tensor_index(const Tensor *tensor, i64 byte);
