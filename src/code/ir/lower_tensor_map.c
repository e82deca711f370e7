// Kernels that make or change a tensor map. Both instructions become ordinary accesses to the
// fields of a TensorMap. PTX ISA, "tensormap.replace" and "tensormap.cp_fenceproxy".
#include "code/ir/builder.h"
#include "code/ir/sync.h"
#include "code/ir/tensor_map.h"

#include <stddef.h>

// In the order of the qualifiers in lower_replace.
typedef enum MapField {
    FIELD_ADDRESS,
    FIELD_RANK,
    FIELD_BOX,
    FIELD_EXTENT,
    FIELD_STRIDE,
    FIELD_STEP,
    FIELD_ELEMENT,
    FIELD_INTERLEAVE,
    FIELD_SWIZZLE,
    FIELD_FILL,
    FIELD_ATOM,
} MapField;

static void store_field(Lower *lower, size_t offset, u32 size, Value value) {
    AccessAddress address =
        lower_address(lower, lower_operand(lower, 0), lower->decoded->space, size);
    address.site->offset += (i64)offset;
    Operand args[] = {address.value.lo, address.value.hi, value.lo, value.hi};
    lower_emit(lower, OP_STORE, 0, size == 8 ? 4 : 3, args)->detail = address.site;
}

// Operand 1, which must be a constant below `limit`.
static u32 choice(Lower *lower, u32 limit) {
    u32 value = 0;
    if (!lower_is_constant(lower, lower_word(lower, 1), &value) || value >= limit)
        lower_refuse(lower);
    return lower->refusal ? 0 : value;
}

static void store_constant(Lower *lower, size_t offset, u32 size, u32 value) {
    store_field(lower, offset, size, (Value){lower_constant(lower, value), 0});
}

static void replace_in_dimension(Lower *lower, MapField field) {
    size_t d = choice(lower, TENSOR_MAX_RANK - (field == FIELD_STRIDE));
    Value value = field == FIELD_STRIDE ? lower_source(lower, lower_operand(lower, 2), PTX_B64)
                                        : (Value){lower_word(lower, 2), lower_constant(lower, 0)};
    if (field == FIELD_BOX) store_field(lower, offsetof(TensorMap, box[d]), 2, value);
    if (field == FIELD_EXTENT) store_field(lower, offsetof(TensorMap, extents[d]), 8, value);
    if (field == FIELD_STRIDE) store_field(lower, offsetof(TensorMap, strides[d + 1]), 8, value);
    if (field == FIELD_STEP) store_field(lower, offsetof(TensorMap, element_steps[d]), 1, value);
}

// The instruction does not number the types as the driver does.
static TensorElement element_of(u32 number) {
    static const u8 from_8[] = {TENSOR_F32_FTZ, TENSOR_F64, TENSOR_BF16};
    return number - 8 < COUNT_OF(from_8) ? from_8[number - 8] : number;
}

static void lower_replace(Lower *lower) {
    lower_take_required(lower, "tile");
    lower_take_required(lower, "b1024");
    MapField field = lower_take_required(
        lower, "global_address rank box_dim global_dim global_stride element_stride elemtype "
               "interleave_layout swizzle_mode fill_mode swizzle_atomicity");
    switch (field) {
    case FIELD_ADDRESS: // a map that is made from zeros counts as encoded once it has this
        store_field(lower, offsetof(TensorMap, address), 8,
                    lower_source(lower, lower_operand(lower, 1), PTX_B64));
        store_constant(lower, offsetof(TensorMap, magic), 4, TENSOR_MAP_MAGIC);
        break;
    case FIELD_RANK: {
        Operand rank =
            lower_operation(lower, OP_ADD_32, 0, lower_word(lower, 1), lower_constant(lower, 1));
        store_field(lower, offsetof(TensorMap, rank), 1, (Value){rank, 0});
        break;
    }
    case FIELD_ELEMENT:
        store_constant(lower, offsetof(TensorMap, element), 1,
                       element_of(choice(lower, TENSOR_ELEMENT_COUNT)));
        break;
    case FIELD_INTERLEAVE:
        store_constant(lower, offsetof(TensorMap, interleave_bytes), 1, 16 * choice(lower, 3));
        break;
    case FIELD_SWIZZLE: {
        u32 mode = choice(lower, 4);
        store_constant(lower, offsetof(TensorMap, swizzle_bytes), 1, mode ? 16 << mode : 0);
        break;
    }
    case FIELD_FILL:
        store_constant(lower, offsetof(TensorMap, fill_with_nan), 1, choice(lower, 2));
        break;
    case FIELD_ATOM:
        store_constant(lower, offsetof(TensorMap, swizzle_atom), 1, choice(lower, 4));
        break;
    default: replace_in_dimension(lower, field);
    }
}

// Each lane's address of its own word of the map.
static AccessAddress word_of_lane(Lower *lower, u32 operand, PtxSpace space) {
    u32 offsets[WARP_SIZE];
    for (u32 lane = 0; lane < WARP_SIZE; lane++) offsets[lane] = lane * 4;
    AccessAddress address = lower_address(lower, lower_operand(lower, operand), space, 4);
    // A map is aligned to its size, so this never carries.
    address.value.lo =
        lower_operation(lower, OP_ADD_32, 0, address.value.lo, lower_lane_table(lower, offsets));
    address.site->semantics = SEMANTICS_WEAK;
    address.site->proxy = PROXY_GENERIC;
    return address;
}

// The warp copies a word for each lane, meets, and releases the map.
static void lower_copy_and_fence(Lower *lower) {
    _Static_assert(TENSOR_MAP_BYTES == WARP_SIZE * 4, "a word for each lane");
    AccessAddress to = word_of_lane(lower, 0, PTX_GLOBAL),
                  from = word_of_lane(lower, 1, PTX_SHARED);
    Operand word = lower_temporary(lower), all = lower_constant(lower, UINT32_MAX);
    EMIT(lower, OP_WARP_SYNC, 0, all);
    EMIT(lower, OP_LOAD, 1, word, from.value.lo, from.value.hi)->detail = from.site;
    EMIT(lower, OP_STORE, 0, to.value.lo, to.value.hi, word)->detail = to.site;
    EMIT(lower, OP_WARP_SYNC, 0, all);
    const Site *site = lower_site(lower, PTX_GENERIC, 0);
    lower_emit(lower, OP_FENCE, 0, 0, NULL)->detail = site;
    lower_emit(lower, OP_SPECIAL_FENCE, 0, 0, NULL)->mode = FENCE_MAP_RELEASE;
}

Lowering *const tensor_map_lowerings[OPCODE_COUNT] = {
    [OPCODE_TENSORMAP_REPLACE] = lower_replace,
    [OPCODE_TENSORMAP_CP_FENCEPROXY] = lower_copy_and_fence,
};
