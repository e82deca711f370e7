// Guesses what each address was derived from, whatever the order of the instructions. The guess is
// checked at run time, so a wrong one only makes the launch suspect.
#include "engine/gpu/instrument/builder.h"

// Of two values that are added, the one of higher rank is the pointer.
enum { RANK_NUMBER, RANK_WIDE, RANK_POINTER };

typedef struct Tracer {
    bool ranked; // the ranks are final, and the sources are being passed on
    bool changed;
} Tracer;

static void give(Tracer *tracer, Register *to, u8 rank, Sources from) {
    Register before = *to;
    to->rank = MAX(to->rank, rank);
    if (tracer->ranked)
        to->from = (Sources){to->from.objects | from.objects, to->from.roots | from.roots,
                             to->from.loaded || from.loaded};
    tracer->changed |= before.rank != to->rank || before.from.objects != to->from.objects ||
                       before.from.roots != to->from.roots || before.from.loaded != to->from.loaded;
}

static void give_loaded(Builder *builder, Tracer *tracer, const KernelStep *step) {
    const PtxOperand *data = step->instruction.operands, *address = data + 1;
    if (ptx_type_bits(step->instruction.types[0]) != 64 ||
        ptx_type_is_float(step->instruction.types[0]))
        return;
    for (u32 i = 0; i < MAX(data->count, 1); i++) {
        const PtxOperand *result = data->count ? &data->items[i] : data;
        if (result->kind != PTX_OPERAND_REG) continue;
        u32 root = step->kind != STEP_ARGUMENT
                       ? MOST_ROOTS
                       : root_for(builder, NULL,
                                  param_offset_of(builder, address->items->variable) +
                                      (u32)address->value + 8 * i);
        give(tracer, register_of(builder, result), RANK_WIDE,
             root == MOST_ROOTS ? (Sources){.loaded = true}
                                : (Sources){.roots = UINT64_C(1) << root});
    }
}

// Passes on those of the operands [first, end) that have at least this rank.
static void pass_on(Builder *builder, Tracer *tracer, const KernelStep *step, u32 first, u32 end,
                    u8 least) {
    const PtxOperand *operands = step->instruction.operands;
    for (u32 i = first; i < MIN(end, step->instruction.operand_count); i++) {
        if (operands[i].kind != PTX_OPERAND_REG) continue;
        const Register *source = register_of(builder, &operands[i]);
        if (source->rank >= least)
            give(tracer, register_of(builder, operands), source->rank, source->from);
    }
}

static u8 highest_rank(const Builder *builder, const PtxInstruction *instruction) {
    u8 rank = RANK_NUMBER;
    for (u32 i = 1; i < instruction->operand_count; i++)
        if (instruction->operands[i].kind == PTX_OPERAND_REG)
            rank = MAX(rank, register_of(builder, &instruction->operands[i])->rank);
    return rank;
}

static void trace(Builder *builder, Tracer *tracer, const KernelStep *step) {
    const PtxInstruction *instruction = &step->instruction;
    if (!step->assigns) return;
    if (step->kind == STEP_ARGUMENT || step->kind == STEP_ACCESS)
        give_loaded(builder, tracer, step);
    if (instruction->operands->kind != PTX_OPERAND_REG) return;
    Register *result = register_of(builder, instruction->operands);
    if (step->kind == STEP_GRID_BARRIER_ADDRESS || step->kind == STEP_MALLOC) {
        give(tracer, result, RANK_POINTER, (Sources){.roots = UINT64_C(1) << step->index});
        return;
    }
    if (step->kind == STEP_ADDRESS) {
        PtxSpace space = instruction->operands[1].variable->space;
        u64 bit = UINT64_C(1) << step->index;
        bool is_root = space == PTX_GLOBAL || space == PTX_CONST;
        give(tracer, result, RANK_POINTER, (Sources){is_root ? 0 : bit, is_root ? bit : 0, false});
        return;
    }
    switch (step->decoded.opcode) {
    case OPCODE_CVTA:
    case OPCODE_CVTA_TO:
        give(tracer, result, RANK_POINTER, (Sources){0});
        pass_on(builder, tracer, step, 1, 2, RANK_NUMBER);
        break;
    case OPCODE_BFI: pass_on(builder, tracer, step, 1, 3, RANK_POINTER); break;
    case OPCODE_MAPA: pass_on(builder, tracer, step, 1, 2, RANK_NUMBER); break;
    case OPCODE_MOV:
    case OPCODE_SELP: pass_on(builder, tracer, step, 1, 3, RANK_NUMBER); break;
    case OPCODE_ADD:
    case OPCODE_AND:
    case OPCODE_OR:
    case OPCODE_XOR:
        pass_on(builder, tracer, step, 1, 3, highest_rank(builder, instruction));
        break;
    case OPCODE_SUB: pass_on(builder, tracer, step, 1, 2, RANK_NUMBER); break;
    case OPCODE_CVT: pass_on(builder, tracer, step, 1, 2, RANK_POINTER); break;
    case OPCODE_MAD: pass_on(builder, tracer, step, 3, 4, RANK_NUMBER); break;
    default: break;
    }
}

static bool is_unknown(Sources from) { return from.loaded || (!from.objects && !from.roots); }

u64 candidates_of(const Builder *builder, const StepAccess *access, PtxSpace space) {
    u64 all = objects_in(builder, space), named = all & access->from.objects;
    return named && !access->from.loaded ? named : all;
}

bool has_one_root(const StepAccess *access) {
    return !access->from.loaded && __builtin_popcountll(access->from.roots) == 1;
}

u32 uses_around(const Builder *builder, const StepAccess *access) {
    const InstrumentedKernel *instrumented = builder->instrumented;
    u32 uses = instrumented->anywhere.uses;
    for (u32 i = 0; i < instrumented->root_count; i++)
        if (access->from.loaded || !access->from.roots || access->from.roots >> i & 1)
            uses |= instrumented->roots[i].uses;
    return uses;
}

static u32 spaces_of(const Builder *builder, const StepAccess *access) {
    if (access->space != PTX_GENERIC)
        return 1U << (access->space == PTX_CONST ? PTX_GLOBAL : access->space);
    if (access->is_shared) return 1U << PTX_SHARED;
    bool unknown = is_unknown(access->from);
    u32 spaces = unknown || access->from.roots ? 1U << PTX_GLOBAL : 0;
    FOR_EACH_OF_64(object, unknown ? UINT64_MAX : access->from.objects)
    if (object < builder->objects.count) spaces |= 1U << builder->objects.items[object].space;
    if (access_stores(access)) spaces &= ~(1U << PTX_PARAM);
    if (access->touch == TOUCH_ATOMIC || access->is_probe) spaces &= ~(1U << PTX_LOCAL);
    return spaces;
}

static void note_use(Root *root, const KernelStep *step) {
    const Place **place = access_stores(&step->access) ? &root->stored_at : &root->loaded_at;
    root->uses |= step->access.uses;
    if (!*place) *place = step->instruction.place;
}

static void note_area(Area *area, const StepAccess *access) {
    u32 shift = lowest_bit(access->size);
    area->shift = area->used ? MIN(area->shift, shift) : shift;
    area->used = true;
}

static void note_global_use(Builder *builder, const KernelStep *step) {
    Sources from = step->access.from;
    if (from.loaded || !from.roots) note_use(&builder->instrumented->anywhere, step);
    FOR_EACH_OF_64(root, from.roots) note_use(&builder->instrumented->roots[root], step);
}

static void place_access(Builder *builder, KernelStep *step) {
    StepAccess *access = &step->access;
    access->from = register_of(builder, address_of(step)->items)->from;
    access->spaces = spaces_of(builder, access);
    if (!access->spaces) step->kind = STEP_GIVE_UP;
    if (access->spaces >> PTX_SHARED & 1) note_area(&builder->shared, access);
    if (access->spaces >> PTX_LOCAL & 1) note_area(&builder->local, access);
    if (access->spaces >> PTX_GLOBAL & 1) note_global_use(builder, step);
}

// The offset among the kernel's parameters that an address always has; else UINT32_MAX.
static u32 place_among_params(const Builder *builder, const PtxOperand *address) {
    enum { LONGEST_CHAIN = 32 };
    const PtxOperand *operand = address->items;
    u64 offset = address->value;
    for (u32 i = 0; i < LONGEST_CHAIN && operand->kind == PTX_OPERAND_REG; i++) {
        if (register_of(builder, operand)->assignments != 1) break;
        const KernelStep *step = register_of(builder, operand)->definition;
        const PtxOperand *operands = step->instruction.operands;
        Opcode opcode = step->decoded.opcode;
        if (step->kind == STEP_ADDRESS && operands[1].variable->space == PTX_PARAM) {
            offset += operands[1].value + builder->objects.items[step->index].offset;
            return offset % 8 || offset + 8 > builder->kernel->param_bytes ? UINT32_MAX
                                                                           : (u32)offset;
        }
        if (opcode == OPCODE_ADD && step->instruction.operand_count == 3 &&
            operands[2].kind == PTX_OPERAND_INT)
            offset += operands[2].value;
        else if (step->kind == STEP_ADDRESS || (opcode != OPCODE_MOV && opcode != OPCODE_CVTA))
            break;
        operand = &operands[1];
    }
    return UINT32_MAX;
}

// A tensor map begins with its tensor's address. So one among the parameters is a root, and any
// other is taken for one of those that the kernel itself gives an address.
static Sources sources_of_tensor(Builder *builder, const PtxOperand *map) {
    u32 offset = place_among_params(builder, map);
    u32 root = offset == UINT32_MAX ? MOST_ROOTS : root_for(builder, NULL, offset);
    if (root < MOST_ROOTS) return (Sources){.roots = UINT64_C(1) << root};
    Sources from = {0};
    VEC_EACH (step, &builder->steps) {
        const PtxOperand *operands = step->instruction.operands;
        if (step->decoded.opcode != OPCODE_TENSORMAP_REPLACE ||
            step->instruction.operand_count != 2 || operands[1].kind != PTX_OPERAND_REG ||
            register_bits(builder, &operands[1]) != 64)
            continue;
        from.roots |= register_of(builder, &operands[1])->from.roots;
        from.loaded |= is_unknown(register_of(builder, &operands[1])->from);
    }
    return from;
}

static void place_bulk(Builder *builder, KernelStep *step) {
    if (step->access.space != PTX_GLOBAL) return;
    step->access.from = step->decoded.effects & EFFECT_TENSOR_MAPS
                            ? sources_of_tensor(builder, address_of(step))
                            : register_of(builder, address_of(step)->items)->from;
    note_global_use(builder, step);
}

// The host checks a texture before the launch, so it must be among the parameters.
static void place_texture(Builder *builder, const KernelStep *step) {
    Sources from = register_of(builder, step->instruction.operands[1].items)->from;
    bool known = !is_unknown(from) && !from.objects;
    FOR_EACH_OF_64(index, from.roots) {
        Root *root = &builder->instrumented->roots[index];
        known &= root_is_argument(root);
        if (!root->sampled_at) root->sampled_at = step->instruction.place;
    }
    if (!known) refuse(builder, "takes a texture from memory");
}

void trace_sources(Builder *builder) {
    for (int pass = 0; pass < 2; pass++) {
        for (Tracer tracer = {pass, true}; tracer.changed;) {
            tracer.changed = false;
            VEC_EACH (step, &builder->steps) trace(builder, &tracer, step);
        }
    }
    VEC_EACH (step, &builder->steps) {
        if (step->kind == STEP_ACCESS) place_access(builder, step);
        if (step->kind == STEP_BULK) place_bulk(builder, step);
        if (step->kind == STEP_TEXTURE) place_texture(builder, step);
    }
}
