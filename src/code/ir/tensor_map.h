// What cuTensorMapEncodeTiled writes into the 128 opaque bytes of a CUtensorMap, for the tensor
// copy instructions to read. The encoder has checked every limit that the driver checks.
#pragma once
#include "base/base.h"

enum { TENSOR_MAP_BYTES = 128, TENSOR_MAX_RANK = 5, TENSOR_MAP_MAGIC = 0x70616d74 };

// Numbered as CUtensorMapDataType.
typedef enum TensorElement {
    TENSOR_U8,
    TENSOR_U16,
    TENSOR_U32,
    TENSOR_S32,
    TENSOR_U64,
    TENSOR_S64,
    TENSOR_F16,
    TENSOR_F32,
    TENSOR_F64,
    TENSOR_BF16,
    TENSOR_F32_FTZ,
    TENSOR_TF32,
    TENSOR_TF32_FTZ,
    // Blackwell's, which global memory holds without gaps. Of the last two, each 16 elements take
    // 16 bytes of shared memory.
    TENSOR_U4,
    TENSOR_U4_PADDED,
    TENSOR_U6_PADDED,
    TENSOR_ELEMENT_COUNT,
} TensorElement;

// The pieces that a swizzle of 128 bytes keeps whole. Numbered as in tensormap.replace.
typedef enum SwizzleAtom { ATOM_16, ATOM_32, ATOM_32_FLIPPED, ATOM_64 } SwizzleAtom;

// Dimension 0 is the innermost.
typedef struct TensorMap {
    u64 address;
    u64 extents[TENSOR_MAX_RANK];      // in elements
    u64 strides[TENSOR_MAX_RANK];      // in bytes; strides[0] is the size of an element
    u32 magic;                         // anything but TENSOR_MAP_MAGIC: never encoded
    u16 box[TENSOR_MAX_RANK];          // in elements, before element_steps thins them out
    u8 element_steps[TENSOR_MAX_RANK]; // 1 to 8; without interleave, step 0 is ignored
    u8 rank;
    u8 element;          // a TensorElement
    u8 interleave_bytes; // 0, 16 or 32
    u8 swizzle_bytes;    // 0, 32, 64 or 128
    u8 swizzle_atom;     // a SwizzleAtom
    bool fill_with_nan;  // what a load outside the extents gives, instead of zero
} TensorMap;

_Static_assert(sizeof(TensorMap) <= TENSOR_MAP_BYTES, "must fit a CUtensorMap");

// In shared memory. Unpadded elements of 4 bits count in pairs.
static inline u32 tensor_element_bytes(TensorElement element) {
    static const u8 bytes[TENSOR_ELEMENT_COUNT] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4, 1, 1, 1};
    return bytes[element];
}
