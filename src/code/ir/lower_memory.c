// Loads, stores, atomics and fences.
#include "code/ir/builder.h"

enum { WIDE_ACCESS_BYTES = 32 };

// The bytes that a data operand takes in memory; 0 after a refusal.
static u32 data_size(Lower *lower, const PtxOperand *data) {
    u32 size = lower->decoded->size;
    if (lower->decoded->count != lower_element_count(data) || !size || size > MOST_ACCESS_WORDS * 4)
        lower_refuse(lower);
    return lower->refusal ? 0 : size;
}

// The slots that hold a parameter's bytes, if it lives in slots and the offset is known.
typedef struct Slots {
    Operand first;
    u32 first_byte;
    bool *given;
} Slots;

static bool param_slots(Lower *lower, const PtxOperand *address, u32 size, Slots *slots) {
    i64 offset;
    const PtxVariable *variable = lower_known_variable(lower, address, &offset);
    if (!variable || variable->space != PTX_PARAM) return false;
    if (offset < 0 || (u64)offset + size > align_up(variable->size, 4)) return false;
    const Home *home = frame_home(lower, variable);
    if (home && (home->in_memory || !home->given)) return false;
    if (!home) offset += lower_param_offset(lower, variable);
    if (offset % MIN(size, 4) || (!home && offset + size > (i64)LAUNCH_PARAM_WORDS * 4))
        return false;
    u32 word = (u32)offset / 4;
    *slots = home ? (Slots){operand_at(BANK_FRAME, home->first + word), 0, home->given + word}
                  : (Slots){operand_at(BANK_LAUNCH, LAUNCH_PARAMS + word), 0, NULL};
    slots->first_byte = (u32)offset % 4;
    return true;
}

static void emit_load(Lower *lower, AccessAddress address, Operand *words) {
    u32 count = (address.site->size + 3U) / 4;
    Operand args[MOST_ACCESS_WORDS + 2];
    for (u32 i = 0; i < count; i++) args[i] = words[i] = lower_temporary(lower);
    args[count] = address.value.lo;
    args[count + 1] = address.value.hi;
    lower_emit(lower, OP_LOAD, count, 2, args)->detail = address.site;
}

// The compiler widened this load over bytes that the source never asked for.
static void load_used_bytes(Lower *lower, const PtxOperand *data, PtxType type,
                            AccessAddress whole) {
    u32 size = ptx_type_bits(type) / 8;
    for (u32 i = 0; i < data->count; i++) {
        Operand words[MOST_ACCESS_WORDS] = {lower_constant(lower, 0), lower_constant(lower, 0)};
        if (lower->instruction->used_bytes >> i * size & ((1U << size) - 1)) {
            AccessAddress part = {whole.value, lower_site(lower, whole.site->space, size)};
            part.site->offset = whole.site->offset + (i64)i * size;
            emit_load(lower, part, words);
        }
        lower_unpack(lower, &data->items[i], type, words, 0);
    }
}

// A struct is copied by loads of different types, from one pointer and for one statement. With -G
// nothing else shares a pointer so, and the types may be the same.
static bool is_part_of_struct(const Lower *lower) {
    enum { NEARBY = 16 };
    const PtxInstruction *load = lower->instruction, *all = lower->body->instructions;
    size_t at = (size_t)(load - all), end = MIN(at + NEARBY, lower->body->instruction_count);
    if (load->operands[1].kind != PTX_OPERAND_ADDRESS) return false;
    const PtxOperand *base = load->operands[1].items;
    for (const PtxInstruction *other = all + at - MIN(at, NEARBY); other < all + end; other++) {
        if (other->place != load->place || decode(other)->opcode != OPCODE_LD || other == load ||
            (decode(other) == lower->decoded && !lower->function->module->debug) ||
            other->operand_count < 2 || other->operands[1].kind != PTX_OPERAND_ADDRESS)
            continue;
        const PtxOperand *own = other->operands[1].items;
        if (own->kind == base->kind &&
            (own->kind == PTX_OPERAND_VARIABLE ? own->variable == base->variable
                                               : own->index == base->index))
            return true;
    }
    return false;
}

static void emit_store(Lower *lower, AccessAddress address, const PtxOperand *data, PtxType type) {
    Operand args[2 + MOST_ACCESS_WORDS] = {address.value.lo, address.value.hi};
    u32 count = lower_pack(lower, data, type, args + 2);
    lower_emit(lower, OP_STORE, 0, 2 + count, args)->detail = address.site;
}

// Whether an element of a 32-byte access touches memory.
static bool is_wanted(const Lower *lower, const PtxOperand *data, u32 element, u32 size) {
    u32 used = lower->instruction->used_bytes;
    return data->items[element].kind != PTX_OPERAND_SINK &&
           (!used || used >> element * size & low_bits(size));
}

// It moves as two halves, or element by element if some are left out.
static void lower_wide_access(Lower *lower) {
    bool loads = decoded_address(lower->decoded);
    const PtxOperand *data = lower_operand(lower, !loads);
    PtxType type = lower_type(lower, 0);
    u32 size = ptx_type_bits(type) / 8, step = lower->decoded->count / 2;
    if (lower->decoded->count != lower_element_count(data) || !step) lower_refuse(lower);
    AccessAddress whole =
        lower_address(lower, lower_operand(lower, loads), lower->decoded->space, WIDE_ACCESS_BYTES);
    if (lower->refusal) return;
    whole.site->element_size = (u8)size;
    // The first half may be loaded into the register that holds the address.
    whole.value = (Value){lower_unary(lower, OP_MOVE, 0, whole.value.lo),
                          lower_unary(lower, OP_MOVE, 0, whole.value.hi)};
    EMIT(lower, OP_ALIGNMENT, 0, whole.value.lo, whole.value.hi)->detail = whole.site;
    for (u32 i = 0; i < data->count; i++)
        if (!is_wanted(lower, data, i, size)) step = 1;
    for (u32 i = 0; i < data->count; i += step) {
        PtxOperand elements = {.kind = PTX_OPERAND_VECTOR, .count = step, .items = data->items + i};
        Operand words[MOST_ACCESS_WORDS];
        for (u32 j = 0; j < MOST_ACCESS_WORDS; j++) words[j] = lower_constant(lower, 0);
        if (is_wanted(lower, data, i, size)) {
            AccessAddress part = {whole.value, lower_site(lower, whole.site->space, step * size)};
            part.site->offset = whole.site->offset + (i64)i * size;
            part.site->element_size = (u8)size;
            if (loads)
                emit_load(lower, part, words);
            else
                emit_store(lower, part, &elements, type);
        }
        if (loads) lower_unpack(lower, &elements, type, words, 0);
    }
}

static void lower_ld(Lower *lower) {
    if (lower->decoded->size == WIDE_ACCESS_BYTES) {
        lower_wide_access(lower);
        return;
    }
    PtxType type = lower_type(lower, 0);
    PtxSpace space = lower->decoded->space;
    const PtxOperand *data = lower_operand(lower, 0), *where = lower_operand(lower, 1);
    Operand words[MOST_ACCESS_WORDS];
    Slots slots;
    u32 size = data_size(lower, data);
    if (!size) return;
    if (space == PTX_PARAM && param_slots(lower, where, size, &slots)) {
        for (u32 i = 0; i < MOST_ACCESS_WORDS; i++) words[i] = slots.first + i * SLOT_BYTES;
        lower_unpack(lower, data, type, words, slots.first_byte);
        return;
    }
    AccessAddress address = lower_address(lower, where, space, size);
    address.site->element_size = (u8)(ptx_type_bits(type) / 8);
    address.site->in_struct = !lower->refusal && is_part_of_struct(lower);
    if (lower->instruction->used_bytes && data->kind == PTX_OPERAND_VECTOR) {
        load_used_bytes(lower, data, type, address);
        return;
    }
    emit_load(lower, address, words);
    // A load zero-extends, so a lone unsigned element is the word itself.
    if (size < 4 && data->kind != PTX_OPERAND_VECTOR && !ptx_type_is_signed(type)) type = PTX_B32;
    lower_unpack(lower, data, type, words, 0);
}

static void store_in_slots(Lower *lower, Slots slots, const Operand *words, u32 size) {
    for (u32 i = 0; i < (size + 3) / 4; i++) {
        Operand slot = slots.first + i * SLOT_BYTES;
        if (size >= 4)
            EMIT(lower, OP_MOVE, 1, slot, words[i]);
        else
            EMIT(lower, OP_INSERT_32, 1, slot, words[i],
                 slots.given[i] ? slot : lower_constant(lower, 0),
                 lower_constant(lower, slots.first_byte * 8), lower_constant(lower, size * 8));
        slots.given[i] = true;
    }
}

static void lower_st(Lower *lower) {
    if (lower->decoded->size == WIDE_ACCESS_BYTES) {
        lower_wide_access(lower);
        return;
    }
    PtxType type = lower_type(lower, 0);
    PtxSpace space = lower->decoded->space;
    const PtxOperand *where = lower_operand(lower, 0), *data = lower_operand(lower, 1);
    Slots slots;
    u32 size = data_size(lower, data);
    if (!size) return;
    if (space == PTX_PARAM && param_slots(lower, where, size, &slots) && slots.given) {
        Operand words[MOST_ACCESS_WORDS];
        lower_pack(lower, data, type, words);
        store_in_slots(lower, slots, words, size);
        return;
    }
    AccessAddress address = lower_address(lower, where, space, size);
    address.site->element_size = (u8)(ptx_type_bits(type) / 8);
    emit_store(lower, address, data, type);
}

static bool combine_fits(Combine combine, PtxType type) {
    if (combine == COMBINE_NONE) return false;
    if (ptx_type_is_float(type)) return combine <= COMBINE_MAX;
    return ptx_type_bits(type) <= 64 || combine >= COMBINE_EXCHANGE;
}

// atom has a result before the address; red has none.
static void lower_atomic(Lower *lower) {
    u32 at = decoded_address(lower->decoded);
    PtxType type = lower_type(lower, 0);
    PtxSpace space = lower->decoded->space;
    Combine combine = lower->decoded->combine;
    u32 size = data_size(lower, lower_operand(lower, at + 1)), words = (size + 3) / 4;
    lower_take(lower, "noftz"); // half-precision atomics have no other form
    if (!combine_fits(combine, type)) lower_refuse(lower);
    if (at && lower_element_count(lower_operand(lower, 0)) * ptx_type_bits(type) != size * 8)
        lower_refuse(lower);
    if (combine == COMBINE_CAS && lower_element_count(lower_operand(lower, at + 2)) != 1)
        lower_refuse(lower);
    if (lower->refusal) return;

    AccessAddress address = lower_address(lower, lower_operand(lower, at), space, size);
    address.site->element_size = (u8)(ptx_type_bits(type) / 8);
    Operand args[2 + 3 * MOST_ACCESS_WORDS];
    u32 results = at ? words : 0, count = 0;
    while (count < results) args[count++] = lower_temporary(lower);
    args[count++] = address.value.lo;
    args[count++] = address.value.hi;
    count += lower_pack(lower, lower_operand(lower, at + 1), type, args + count);
    if (combine == COMBINE_CAS)
        count += lower_pack(lower, lower_operand(lower, at + 2), type, args + count);
    lower_emit(lower, OP_ATOMIC, results, count - results, args)->detail = address.site;
    if (at) lower_unpack(lower, lower_operand(lower, 0), type, args, 0);
}

// A cache policy changes no result.
static void lower_createpolicy(Lower *lower) {
    Value target = lower_target(lower, lower_operand(lower, 0), PTX_B64);
    EMIT(lower, OP_MOVE, 1, target.lo, lower_constant(lower, 0));
    EMIT(lower, OP_MOVE, 1, target.hi, lower_constant(lower, 0));
}

Lowering *const memory_lowerings[OPCODE_COUNT] = {
    [OPCODE_LD] = lower_ld,      [OPCODE_LDU] = lower_ld,
    [OPCODE_ST] = lower_st,      [OPCODE_ATOM] = lower_atomic,
    [OPCODE_RED] = lower_atomic, [OPCODE_CREATEPOLICY] = lower_createpolicy,
};
