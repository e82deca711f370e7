// Encodes the descriptors of tensor copies, within the limits that the driver has.
#include "code/ir/tensor_map.h"
#include "cuda/driver/driver.h"

#include <inttypes.h>
#include <string.h>

enum { LARGEST_BOX_SIDE = 256, LARGEST_STEP = 8 };

static u32 alignment_of(const TensorMap *map) {
    return map->element >= TENSOR_U4_PADDED ? 32 : MAX(map->interleave_bytes, 16);
}

static Status set_address(TensorMap *map, u64 address) {
    u32 alignment = alignment_of(map);
    REQUIRE(address % alignment == 0, "the tensor's address is not a multiple of %u", alignment);
    map->address = address;
    return STATUS_OK;
}

static Status set_dimension(TensorMap *map, u32 i, u64 extent, u64 stride, u32 side, u32 step) {
    u32 alignment = alignment_of(map);
    REQUIRE(extent && extent <= UINT64_C(1) << 32,
            "globalDim[%u] is %" PRIu64 ", outside 1 to 2^32", i, extent);
    REQUIRE(!i || (stride % alignment == 0 && stride < UINT64_C(1) << 40),
            "globalStrides[%u] is %" PRIu64 " bytes; it must be a multiple of %u below 2^40", i - 1,
            stride, alignment);
    REQUIRE(side && side <= LARGEST_BOX_SIDE, "boxDim[%u] is %u, outside 1 to %d", i, side,
            LARGEST_BOX_SIDE);
    REQUIRE(step && step <= LARGEST_STEP, "elementStrides[%u] is %u, outside 1 to %d", i, step,
            LARGEST_STEP);
    map->extents[i] = extent;
    map->strides[i] = stride;
    map->box[i] = side;
    map->element_steps[i] = step;
    return STATUS_OK;
}

static Status check_box(const TensorMap *map) {
    u64 row = map->box[0] * map->strides[0] >> (map->element == TENSOR_U4), bytes = row;
    for (u32 i = 1; i < map->rank; i++)
        bytes *= (map->box[i] + map->element_steps[i] - 1) / map->element_steps[i];
    REQUIRE(bytes <= profile_current()->shared_bytes,
            "a box of %" PRIu64 " bytes does not fit in shared memory", bytes);
    if (map->interleave_bytes) return STATUS_OK;
    REQUIRE(row % 16 == 0, "a row of the box has %" PRIu64 " bytes, not a multiple of 16", row);
    REQUIRE(!map->swizzle_bytes || row <= map->swizzle_bytes,
            "a row of the box has %" PRIu64 " bytes, more than the swizzle's %u", row,
            map->swizzle_bytes);
    return STATUS_OK;
}

// What cuda.h asks of the types that are narrower than a byte.
static Status check_narrow(const TensorMap *map) {
    if (map->element == TENSOR_U4)
        REQUIRE(map->extents[0] % 2 == 0 && map->box[0] % 2 == 0,
                "globalDim[0] and boxDim[0] must be even for elements of 4 bits");
    if (map->element < TENSOR_U4_PADDED) return STATUS_OK;
    REQUIRE(map->extents[0] % 128 == 0 && map->box[0] == 128,
            "for padded elements, boxDim[0] must be 128 and globalDim[0] a multiple of that");
    REQUIRE(map->element == TENSOR_U4_PADDED || !map->interleave_bytes,
            "elements of 6 bits cannot be interleaved");
    REQUIRE(!map->swizzle_bytes ||
                (map->swizzle_bytes == 128 && map->swizzle_atom != ATOM_32_FLIPPED &&
                 (map->swizzle_atom != ATOM_64 || map->element == TENSOR_U6_PADDED)),
            "padded elements cannot have this swizzle");
    return STATUS_OK;
}

Status driver_tensor_map_encode_tiled(void *tensorMap, u32 element, u32 rank, u64 address,
                                      const u64 *globalDim, const u64 *globalStrides,
                                      const u32 *boxDim, const u32 *elementStrides, u32 interleave,
                                      u32 swizzle, u32 promotion, u32 fill) {
    if (profile_current()->arch < 90) return call_fail(STATUS_NOT_SUPPORTED);
    REQUIRE_POINTER(tensorMap);
    REQUIRE_POINTER(globalDim);
    REQUIRE_POINTER(boxDim);
    REQUIRE_POINTER(elementStrides);
    bool is_blackwell = profile_current()->arch >= 100;
    REQUIRE(element < (is_blackwell ? TENSOR_ELEMENT_COUNT : TENSOR_U4),
            "this GPU has no data type %u", element);
    REQUIRE(interleave <= 2 && swizzle <= (is_blackwell ? 6 : 3) && promotion <= 3 && fill <= 1,
            "its interleave, swizzle, L2 promotion or fill is not one that this GPU has");
    u32 least_rank = interleave ? 3 : 1;
    REQUIRE(rank >= least_rank && rank <= TENSOR_MAX_RANK, "the rank is %u, outside %u to %d", rank,
            least_rank, TENSOR_MAX_RANK);
    if (rank > 1) REQUIRE_POINTER(globalStrides);
    REQUIRE(!fill || (element >= TENSOR_F16 && element < TENSOR_U4),
            "only floating-point tensors can be filled with NaN");

    TensorMap map = {.magic = TENSOR_MAP_MAGIC,
                     .rank = rank,
                     .element = element,
                     .interleave_bytes = 16 * interleave,
                     .swizzle_bytes = swizzle ? 16 << MIN(swizzle, 3) : 0,
                     .swizzle_atom = MAX(swizzle, 3) - 3,
                     .fill_with_nan = fill};
    TRY(set_address(&map, address));
    for (u32 i = 0; i < rank; i++)
        TRY(set_dimension(&map, i, globalDim[i],
                          i ? globalStrides[i - 1] : tensor_element_bytes(element), boxDim[i],
                          elementStrides[i]));
    TRY(check_narrow(&map));
    TRY(check_box(&map));
    memcpy(memset(tensorMap, 0, TENSOR_MAP_BYTES), &map, sizeof map);
    return STATUS_OK;
}

Status driver_tensor_map_replace_address(TensorMap *tensorMap, u64 address) {
    REQUIRE(tensorMap && tensorMap->magic == TENSOR_MAP_MAGIC, "its tensor map was never encoded");
    return set_address(tensorMap, address);
}
