// Turns registers, literals, special registers and symbols into operands.
#include "code/flow/openmp.h"
#include "code/ir/builder.h"

Operand lower_lane_table(Lower *lower, const u32 words[WARP_SIZE]) {
    u32 slot = (u32)(lower->constants.count / WARP_SIZE);
    for (u32 lane = 0; lane < WARP_SIZE; lane++) VEC_PUSH(&lower->constants, words[lane]);
    return operand_at(BANK_CONSTANT, slot);
}

Operand lower_constant(Lower *lower, u32 value) {
    Operand *known = map_get(&lower->constant_slots, value);
    if (known) return *known;
    u32 words[WARP_SIZE];
    for (u32 lane = 0; lane < WARP_SIZE; lane++) words[lane] = value;
    Operand operand = lower_lane_table(lower, words);
    map_put(&lower->constant_slots, value, arena_copy(&lower->scratch, &operand, sizeof operand));
    return operand;
}

bool lower_is_constant(const Lower *lower, Operand operand, u32 *value) {
    if (operand_bank(operand) != BANK_CONSTANT) return false;
    const u32 *words = lower->constants.items + (size_t)operand_slot(operand) * WARP_SIZE;
    *value = words[0];
    return words[0] == words[WARP_SIZE - 1];
}

static Value wide_constant(Lower *lower, u64 value) {
    return (Value){lower_constant(lower, (u32)value), lower_constant(lower, (u32)(value >> 32))};
}

u32 lower_register_bits(const Lower *lower, const PtxOperand *operand) {
    if (operand->kind != PTX_OPERAND_REG) return 0;
    return ptx_type_bits(lower->body->registers[operand->index]);
}

// The words of a register are consecutive virtual registers.
static Value register_value(Lower *lower, const PtxOperand *operand, PtxType type) {
    u32 bits = lower_register_bits(lower, operand), *first = &lower->first_virtual[operand->index];
    bool is_predicate = lower->body->registers[operand->index] == PTX_PRED;
    if (is_predicate != (type == PTX_PRED) ||
        (ptx_type_bits(type) > 32 && bits < ptx_type_bits(type)))
        lower_refuse(lower);
    if (!*first) *first = lower_virtuals(lower, (bits + 31) / 32);
    Operand low = operand_at(BANK_FRAME, *first);
    if (is_predicate) return (Value){low | OPERAND_PREDICATE, 0};
    return (Value){low, bits > 32 ? low + SLOT_BYTES : lower_constant(lower, 0)};
}

Value lower_target(Lower *lower, const PtxOperand *operand, PtxType type) {
    if (operand->kind == PTX_OPERAND_REG) return register_value(lower, operand, type);
    if (operand->kind != PTX_OPERAND_SINK) lower_refuse(lower);
    if (type == PTX_PRED) return (Value){lower_temporary_predicate(lower), 0};
    Operand low = operand_at(BANK_FRAME, lower_virtuals(lower, MOST_ACCESS_WORDS));
    return (Value){low, low + SLOT_BYTES};
}

static u64 literal_bits(const PtxOperand *operand, PtxType type) {
    union {
        u64 bits;
        double wide;
        float narrow;
    } in = {operand->value}, out = {0};
    bool is_integer = operand->kind == PTX_OPERAND_INT;
    if (type == PTX_F64 && operand->kind != PTX_OPERAND_F64)
        out.wide = is_integer ? (double)(i64)in.bits : in.narrow;
    else if (type == PTX_F32 && is_integer)
        out.narrow = (float)(i64)in.bits;
    else if (ptx_type_bits(type) == 32 && operand->kind == PTX_OPERAND_F64)
        out.narrow = (float)in.wide;
    else
        out = in;
    return out.bits;
}

static Value predicate_source(Lower *lower, const PtxOperand *operand) {
    if (operand->kind == PTX_OPERAND_REG && !operand->negated)
        return register_value(lower, operand, PTX_PRED);
    if (operand->kind == PTX_OPERAND_SPECIAL && !operand->negated)
        return lower_special(lower, operand->name, PTX_PRED);
    Operand result = lower_temporary_predicate(lower);
    bool truth = operand->value != 0;
    if (operand->kind == PTX_OPERAND_REG) {
        EMIT(lower, OP_PREDICATE_NOT, 1, result, register_value(lower, operand, PTX_PRED).lo);
        return (Value){result, 0};
    }
    if (operand->kind != PTX_OPERAND_INT) lower_refuse(lower);
    EMIT(lower, OP_PREDICATE_CONSTANT, 1, result)->mode =
        truth != operand->negated ? UINT32_MAX : 0;
    return (Value){result, 0};
}

u32 lower_param_offset(const Lower *lower, const PtxVariable *variable) {
    const Kernel *kernel = lower->program->kernel;
    for (u32 i = 0; i < kernel->function->param_count; i++)
        if (kernel->function->params[i] == variable) return kernel->param_offsets[i];
    return UINT32_MAX;
}

static Value in_own_block(Lower *lower, u32 address) {
    Value value = wide_constant(lower, address);
    if (!(lower->program->kernel->effects & EFFECT_PAIRS)) return value;
    lower->block_slots = MAX(lower->block_slots, BLOCK_PAIR_FIELD + 1);
    value.lo =
        lower_operation(lower, OP_ADD_32, 0, value.lo, operand_at(BANK_BLOCK, BLOCK_PAIR_FIELD));
    return value;
}

static u32 shared_address(const Kernel *kernel, const PtxVariable *variable) {
    for (u32 i = 0; i < kernel->shared_count; i++)
        if (kernel->shared[i].variable == variable)
            return shared_tag_of(i) << SHARED_OFFSET_BITS | kernel->shared[i].offset;
    return SHARED_TAG_DYNAMIC << SHARED_OFFSET_BITS | kernel->dynamic_shared_offset;
}

Value lower_variable_address(Lower *lower, const PtxVariable *variable, i64 offset) {
    Kernel *kernel = lower->program->kernel;
    const Home *home = frame_home(lower, variable);
    if (home) {
        if (!home->in_memory) lower_refuse(lower);
        return frame_address(lower, home->object, home->offset + offset);
    }
    if (variable->space == PTX_PARAM) {
        u32 low = WINDOW_MIDDLE + lower_param_offset(lower, variable) + (u32)offset;
        return wide_constant(lower, (u64)WINDOW_PARAM << 32 | low);
    }
    variable = module_resolve_variable(kernel->module, variable);
    if (variable->opaque)
        lower_refuse_because(lower, "the texture or surface reference", variable->name);
    if (variable->space == PTX_SHARED)
        return in_own_block(lower, shared_address(kernel, variable) + (u32)offset);
    u64 address = module_variable_address(kernel->module, variable);
    if (!address) lower_refuse_because(lower, "the undefined variable", variable->name);
    return wide_constant(lower, address + (u64)offset);
}

Value lower_source(Lower *lower, const PtxOperand *operand, PtxType type) {
    if (type == PTX_PRED) return predicate_source(lower, operand);
    Module *module = lower->program->kernel->module;
    switch (operand->kind) {
    case PTX_OPERAND_REG: return register_value(lower, operand, type);
    case PTX_OPERAND_SPECIAL: return lower_special(lower, operand->name, type);
    case PTX_OPERAND_INT:
    case PTX_OPERAND_F32:
    case PTX_OPERAND_F64: return wide_constant(lower, literal_bits(operand, type));
    case PTX_OPERAND_VARIABLE:
        if (ptx_type_bits(type) < 64 && operand->variable->space != PTX_SHARED &&
            lower_param_offset(lower, operand->variable) == UINT32_MAX)
            break;
        return lower_variable_address(lower, operand->variable, (i64)operand->value);
    case PTX_OPERAND_FUNCTION:
        return wide_constant(lower, module_function_address(module, operand->function));
    default: break;
    }
    lower_refuse(lower);
    return wide_constant(lower, 0);
}

const PtxVariable *lower_known_variable(const Lower *lower, const PtxOperand *operand,
                                        i64 *offset) {
    enum { MOST_STEPS = 8 };
    *offset = 0;
    if (operand->kind == PTX_OPERAND_ADDRESS) {
        *offset = (i64)operand->value;
        operand = operand->items;
    }
    for (u32 step = 0; step < MOST_STEPS && operand->kind == PTX_OPERAND_REG; step++) {
        const PtxInstruction *definition = lower->definitions[operand->index];
        if (!definition || definition->operands[0].kind != PTX_OPERAND_REG) return NULL;
        Opcode opcode = decode(definition)->opcode;
        if (opcode == OPCODE_ADD && definition->operand_count == 3 &&
            definition->operands[2].kind == PTX_OPERAND_INT)
            *offset = (i64)((u64)*offset + definition->operands[2].value);
        else if (definition->operand_count != 2 ||
                 (opcode != OPCODE_MOV && opcode != OPCODE_CVTA && opcode != OPCODE_CVTA_TO))
            return NULL;
        operand = &definition->operands[1];
    }
    if (operand->kind != PTX_OPERAND_VARIABLE) return NULL;
    *offset = (i64)((u64)*offset + operand->value);
    return operand->variable;
}

// The atomics of an unrolled loop share an index, so that their records can be merged.
static u32 index_for(const Lower *lower, u32 size) {
    enum { SEARCHED = 8 };
    size_t count = lower->sites.count;
    if (lower->decoded->class != CLASS_ACCESS || !lower->decoded->combine) return (u32)count;
    for (size_t i = count; i-- > count - MIN(count, SEARCHED);) {
        const Site *site = lower->sites.items[i];
        if (site->combine && site->place == lower->instruction->place && site->size == size)
            return site->index;
    }
    return (u32)count;
}

static void describe_access(const Lower *lower, Site *site) {
    const Kernel *kernel = lower->program->kernel;
    if (lower->decoded->class == CLASS_ACCESS) {
        site->instruction = lower->instruction;
        site->role = role_of_access(kernel, lower->instruction);
    }
    const ExternArrays *arrays = extern_arrays_of(kernel);
    if (arrays->count && (site->space == PTX_SHARED || site->space == PTX_GENERIC))
        site->extern_array = (u8)(extern_array_of_access(arrays, lower->instruction) + 1);
}

Site *lower_site(Lower *lower, PtxSpace space, u32 size) {
    const Decoded *decoded = lower->decoded;
    Site *site = ARENA_NEW(lower_arena(lower), Site, 1);
    *site = (Site){.number = lower->program->site_count++,
                   .index = index_for(lower, size),
                   .ptx_index = lower->ptx_index,
                   .size = (u8)size,
                   .element_size = (u8)size,
                   .space = space,
                   .semantics = decoded->semantics,
                   .scope = decoded->scope,
                   .proxy = decoded->proxy,
                   .combine = decoded->combine,
                   .type = decoded->combine && lower->instruction->type_count
                               ? lower->instruction->types[0]
                               : PTX_NO_TYPE,
                   .place = lower->instruction->place};
    if (!site->semantics && openmp_is_atomic(lower->program->kernel, lower->body, lower->ptx_index))
        site->semantics = SEMANTICS_RELAXED, site->scope = SCOPE_SYSTEM;
    describe_access(lower, site);
    VEC_PUSH(&lower->sites, site);
    return site;
}

Operand lower_param_window(Lower *lower, Operand high) {
    Operand is_short = lower_temporary_predicate(lower), result = lower_temporary(lower);
    EMIT(lower, OP_EQUAL_32, 1, is_short, high, lower_constant(lower, 0));
    EMIT(lower, OP_SELECT_32, 1, result, lower_constant(lower, WINDOW_PARAM), high, is_short);
    return result;
}

AccessAddress lower_address(Lower *lower, const PtxOperand *operand, PtxSpace space, u32 size) {
    if (operand->kind != PTX_OPERAND_ADDRESS) {
        lower_refuse(lower);
        return (AccessAddress){wide_constant(lower, 0), lower_site(lower, space, size)};
    }
    const PtxOperand *base = operand->items;
    lower_subscripts(lower, operand);
    if (base->kind == PTX_OPERAND_VARIABLE && base->variable->space == PTX_SHARED)
        space = PTX_SHARED;
    bool is_short =
        space == PTX_SHARED || (space == PTX_PARAM && lower_register_bits(lower, base) == 32);
    AccessAddress address = {lower_source(lower, base, is_short ? PTX_U32 : PTX_U64),
                             lower_site(lower, space, size)};
    if (space == PTX_SHARED) address.value.hi = lower_constant(lower, 0);
    if (space == PTX_PARAM && base->kind == PTX_OPERAND_REG)
        address.value.hi = lower_param_window(lower, address.value.hi);
    address.site->offset = (i64)operand->value;
    return address;
}
