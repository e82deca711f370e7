#include "code/ir/nvidia_map.h"

#include "memory/memory.h"

TensorElement nvidia_map_element(u32 type) {
    static const u8 elements[NVIDIA_TYPE_COUNT] = {
        TENSOR_U8,  TENSOR_U16, TENSOR_U32,     TENSOR_S32, TENSOR_U64, TENSOR_S64,
        TENSOR_F16, TENSOR_F32, TENSOR_F32_FTZ, TENSOR_F64, TENSOR_BF16};
    return elements[type];
}

bool nvidia_map_read(const u32 words[NVIDIA_MAP_WORDS], TensorMap *map) {
    u32 modes = words[NVIDIA_MAP_MODES], type = modes >> NVIDIA_TYPE_SHIFT & 15;
    u32 swizzle = modes >> NVIDIA_SWIZZLE_SHIFT & 3, rank = (modes >> NVIDIA_RANK_SHIFT & 7) + 1;
    u64 address = (u64)words[1] << 32 | words[0];
    if (modes & NVIDIA_IM2COL || type >= NVIDIA_TYPE_COUNT || rank > TENSOR_MAX_RANK ||
        !memory_near(address))
        return false;
    *map = (TensorMap){.address = address,
                       .magic = TENSOR_MAP_MAGIC,
                       .rank = (u8)rank,
                       .element = nvidia_map_element(type),
                       .interleave_bytes = 16 * (modes >> NVIDIA_INTERLEAVE_SHIFT & 3),
                       .swizzle_bytes = swizzle ? 16 << swizzle : 0,
                       .fill_with_nan = modes & NVIDIA_FILLS_NAN};
    if (modes & NVIDIA_ROUNDS_TO_TF32)
        map->element = map->element == TENSOR_F32 ? TENSOR_TF32 : TENSOR_TF32_FTZ;
    map->strides[0] = tensor_element_bytes(map->element);
    for (u32 d = 0; d < rank; d++) {
        map->extents[d] = (u64)words[NVIDIA_MAP_EXTENTS + d] + 1;
        map->box[d] = ((const u8 *)words)[NVIDIA_MAP_BOX_BYTE + d] + 1;
        map->element_steps[d] = (words[NVIDIA_MAP_STEPS] >> 3 * d & 7) + 1;
        if (!d) continue;
        u64 top = words[NVIDIA_MAP_STRIDE_TOPS] >> 4 * (d - 1) & 15;
        map->strides[d] = (top << 32 | words[NVIDIA_MAP_STRIDES + d - 1]) * 16;
    }
    return true;
}
