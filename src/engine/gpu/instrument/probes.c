// Instructions that have several addresses, or whose lanes share one, are checked by probes: plain
// accesses to the same bytes, which move nothing.
#include "base/text.h"
#include "code/decode/table.h"
#include "code/ir/tensor_map.h"
#include "engine/gpu/instrument/builder.h"
#include <string.h>

enum { PIECE_BYTES = 16, MBARRIER_BYTES = 8, LANES = 32 };

typedef struct ProbeAccess {
    const PtxOperand *address, *guard;
    PtxSpace space;
    u32 size;
    u32 effects; // whether it reads or writes, and whether it may be in another block
} ProbeAccess;

static StepAccess *add_probe(Builder *builder, ProbeAccess probe) {
    KernelStep *step = add_step(builder, STEP_ACCESS, probe.guard);
    step->decoded = decode_opcode(OPCODE_ST);
    step->decoded.effects = probe.effects;
    step->decoded.space = probe.space;
    step->decoded.size = probe.size;
    step->instruction.spelling = "an address of unknown form";
    step->instruction.operands = probe.address;
    step->instruction.operand_count = 1;
    step->access.is_probe = true;
    classify(builder, step);
    return &step->access;
}

static ProbeAccess probe_of(const PtxInstruction *instruction, u32 operand, PtxSpace space,
                            u32 size, u32 effects) {
    return (ProbeAccess){&instruction->operands[operand], instruction->guard, space, size,
                         effects | (decode(instruction)->effects & EFFECT_ANY_BLOCK)};
}

static void probe_mbarrier(Builder *builder, const PtxInstruction *instruction, u32 operand,
                           PtxSpace space) {
    leave_to_sample(builder, "mbarriers");
    add_probe(builder, probe_of(instruction, operand, space, MBARRIER_BYTES, EFFECT_WRITES))
        ->is_shared = true;
}

static void probe_tensor_map(Builder *builder, ProbeAccess probe) {
    PtxOperand piece = *probe.address;
    for (u32 at = 0; at < TENSOR_MAP_BYTES; at += PIECE_BYTES, piece.value += PIECE_BYTES) {
        probe.address = kept_operand(builder, piece);
        add_probe(builder, probe);
    }
}

static StepKind probe_plain_copy(Builder *builder, const PtxInstruction *copy) {
    if (copy->operand_count < 3 || copy->operands[2].kind != PTX_OPERAND_INT) return STEP_GIVE_UP;
    u32 size = (u32)copy->operands[2].value;
    leave_to_sample(builder, "cp.async");
    add_probe(builder, probe_of(copy, 0, PTX_SHARED, size, EFFECT_WRITES));
    add_probe(builder, probe_of(copy, 1, PTX_GLOBAL, size, EFFECT_READS))->limit =
        copy->operand_count > 3 + decode(copy)->has_policy ? &copy->operands[3] : NULL;
    return STEP_PROBED;
}

static bool has_qualifier(const PtxInstruction *instruction, const char *word) {
    for (u32 i = 0; i < instruction->qualifier_count; i++)
        if (same_text(instruction->qualifiers[i], word)) return true;
    return false;
}

static bool has_only_known_options(const PtxInstruction *copy) {
    FOR_EACH_BIT (i, decode(copy)->options)
        if (!words_have("1d 2d 3d 4d 5d tile noftz mbarrier::complete_tx::bytes bulk_group "
                        "multicast::cluster",
                        copy->qualifiers[i], strlen(copy->qualifiers[i])))
            return false;
    return !(decode(copy)->effects & EFFECT_PAIRS);
}

// The size of what it moves is known only as it runs, so write_bulk.c checks that.
static StepKind probe_bulk_copy(Builder *builder, const PtxInstruction *copy) {
    const Decoded *decoded = decode(copy);
    if (copy->operand_count < 2 || !has_only_known_options(copy)) return STEP_GIVE_UP;
    leave_to_sample(builder, "bulk copies");
    builder->clusters |= has_qualifier(copy, "multicast::cluster");
    if (decoded->effects & EFFECT_TENSOR_MAPS)
        add_probe(builder, (ProbeAccess){&copy->operands[bulk_far_side(decoded)], copy->guard,
                                         PTX_GENERIC, PIECE_BYTES, EFFECT_READS});
    for (u32 i = 2; i < copy->operand_count; i++)
        if (copy->operands[i].kind == PTX_OPERAND_ADDRESS)
            probe_mbarrier(builder, copy, i, PTX_SHARED);
    return STEP_BULK;
}

// The lines of a wmma matrix in memory: its rows, or its columns.
typedef struct MatrixLines {
    u32 count, elements, bits;
} MatrixLines;

static MatrixLines lines_of(const PtxInstruction *access) {
    const Decoded *decoded = decode(access);
    u32 m = decoded->shape[0], n = decoded->shape[1], k = decoded->shape[2];
    u32 rows = has_qualifier(access, "b") ? k : m, columns = has_qualifier(access, "a") ? k : n;
    u32 bits = ptx_type_bits(access->types[0]);
    return decoded->by_columns[0] ? (MatrixLines){columns, rows, bits}
                                  : (MatrixLines){rows, columns, bits};
}

// The matrix is cut into pieces, which are dealt out to the lanes. They are dealt in an odd order,
// so that a lane's own access to the matrix does not pass for the same thread's.
static StepKind probe_matrix(Builder *builder, const PtxInstruction *access) {
    enum { SCRAMBLE = 21 };
    const Decoded *decoded = decode(access);
    if (access->operand_count < 2 || !access->type_count || access->guard) return STEP_GIVE_UP;
    const PtxOperand *address = &access->operands[decoded_address(decoded)];
    MatrixLines lines = lines_of(access);
    u32 line_bytes = lines.elements * lines.bits / 8, size = MIN(line_bytes, PIECE_BYTES);
    if (count_bits(line_bytes) != 1 || lines.count > LANES || line_bytes > LANES * PIECE_BYTES ||
        address->kind != PTX_OPERAND_ADDRESS || address->items->kind != PTX_OPERAND_REG)
        return STEP_GIVE_UP;
    u32 per_line = line_bytes / size, pieces = lines.count * per_line;
    bool wide = register_bits(builder, address->items) == 64;

    PtxOperand lane = new_register(builder, PTX_B32);
    add_plain(builder, OPCODE_MOV, "mov.u32", NULL, 2,
              (PtxOperand[]){lane, {PTX_OPERAND_SPECIAL, .name = "%laneid"}});
    lane = compute(builder, PTX_B32, OPCODE_XOR, "xor.b32", lane, integer_operand(SCRAMBLE));
    const PtxOperand *guard =
        pieces < LANES
            ? kept_operand(builder, compute(builder, PTX_PRED, OPCODE_SETP, "setp.lt.u32", lane,
                                            integer_operand(pieces)))
            : NULL;
    PtxOperand stride =
        access->operand_count > 2 ? access->operands[2] : integer_operand(lines.elements);
    stride =
        compute(builder, PTX_B32, OPCODE_MUL, "mul.lo.s32", stride, integer_operand(lines.bits));
    stride = compute(builder, PTX_B32, OPCODE_SHR, "shr.s32", stride, integer_operand(3));
    PtxOperand line = compute(builder, PTX_B32, OPCODE_SHR, "shr.u32", lane,
                              integer_operand(lowest_bit(per_line)));
    PtxOperand column =
        compute(builder, PTX_B32, OPCODE_AND, "and.b32", lane, integer_operand(per_line - 1));
    const char *advance = wide ? "mad.wide.s32" : "mad.lo.s32";
    for (u32 first = 0; first < pieces; first += LANES) {
        PtxOperand own = compute(builder, PTX_B32, OPCODE_ADD, "add.s32", line,
                                 integer_operand(first / per_line));
        PtxOperand start = new_register(builder, wide ? PTX_B64 : PTX_B32), piece = *address;
        add_plain(builder, OPCODE_MAD, advance, NULL, 4,
                  (PtxOperand[]){start, own, stride, *address->items});
        add_plain(builder, OPCODE_MAD, advance, NULL, 4,
                  (PtxOperand[]){start, column, integer_operand(size), start});
        piece.items = kept_operand(builder, start);
        add_probe(builder, (ProbeAccess){kept_operand(builder, piece), guard, decoded->space, size,
                                         decoded->effects & (EFFECT_READS | EFFECT_WRITES)});
    }
    builder->collectives = true;
    return STEP_PROBED;
}

static StepKind probe_operands(Builder *builder, const PtxInstruction *instruction) {
    const Decoded *decoded = decode(instruction);
    switch (decoded->opcode) {
    case OPCODE_MBARRIER_INIT:
    case OPCODE_MBARRIER_INVAL:
    case OPCODE_MBARRIER_EXPECT_TX:
    case OPCODE_MBARRIER_COMPLETE_TX:
    case OPCODE_CP_ASYNC_MBARRIER_ARRIVE:
        probe_mbarrier(builder, instruction, 0, decoded->space);
        break;
    case OPCODE_MBARRIER_ARRIVE:
    case OPCODE_MBARRIER_ARRIVE_DROP:
    case OPCODE_MBARRIER_TEST_WAIT:
    case OPCODE_MBARRIER_TRY_WAIT:
        if (instruction->operand_count < 2) return STEP_GIVE_UP;
        probe_mbarrier(builder, instruction, 1, decoded->space);
        break;
    case OPCODE_ST_ASYNC:
    case OPCODE_RED_ASYNC:
        if (instruction->operand_count != 3) return STEP_GIVE_UP;
        builder->clusters = true;
        add_probe(builder, probe_of(instruction, 0, decoded->space, decoded->size, EFFECT_WRITES))
            ->is_shared = true;
        probe_mbarrier(builder, instruction, 2, decoded->space);
        break;
    case OPCODE_TENSORMAP_CP_FENCEPROXY:
        if (instruction->operand_count < 2) return STEP_GIVE_UP;
        probe_tensor_map(builder, probe_of(instruction, 1, PTX_SHARED, PIECE_BYTES, EFFECT_READS));
        __attribute__((fallthrough));
    case OPCODE_TENSORMAP_REPLACE:
        leave_to_sample(builder, "tensor maps");
        probe_tensor_map(builder,
                         probe_of(instruction, 0, decoded->space, PIECE_BYTES, EFFECT_WRITES));
        break;
    default: return STEP_GIVE_UP;
    }
    return STEP_PROBED;
}

StepKind add_probes(Builder *builder, const PtxInstruction *instruction) {
    switch (decode(instruction)->opcode) {
    case OPCODE_CP_ASYNC_COMMIT_GROUP:
    case OPCODE_CP_ASYNC_WAIT_GROUP:
    case OPCODE_CP_ASYNC_WAIT_ALL:
    case OPCODE_CP_ASYNC_BULK_COMMIT_GROUP:
    case OPCODE_CP_ASYNC_BULK_WAIT_GROUP:
    case OPCODE_MBARRIER_PENDING_COUNT:
    case OPCODE_WGMMA_FENCE:
    case OPCODE_WGMMA_COMMIT_GROUP:
    case OPCODE_WGMMA_WAIT_GROUP: return STEP_PLAIN;
    case OPCODE_WGMMA_MMA_ASYNC: leave_to_sample(builder, "wgmma"); return STEP_PLAIN;
    case OPCODE_CP_ASYNC: return probe_plain_copy(builder, instruction);
    case OPCODE_CP_ASYNC_BULK:
    case OPCODE_CP_ASYNC_BULK_TENSOR:
    case OPCODE_CP_REDUCE_ASYNC_BULK:
    case OPCODE_CP_REDUCE_ASYNC_BULK_TENSOR: return probe_bulk_copy(builder, instruction);
    case OPCODE_WMMA_LOAD:
    case OPCODE_WMMA_STORE: return probe_matrix(builder, instruction);
    default:
        return instruction->operand_count ? probe_operands(builder, instruction) : STEP_GIVE_UP;
    }
}

// The bytes from the start of a matrix in shared memory to its end; 0 if the step has none, or they
// are not known.
static u32 span_of_matrix(const Builder *builder, const KernelStep *step) {
    enum { MOST_STRIDE = 1 << 10 };
    const PtxInstruction *access = &step->instruction;
    Opcode opcode = step->decoded.opcode;
    if (step->kind != STEP_PROBED || (opcode != OPCODE_WMMA_LOAD && opcode != OPCODE_WMMA_STORE) ||
        step[-1].access.spaces != 1U << PTX_SHARED) // of its last probe
        return 0;
    MatrixLines lines = lines_of(step->original);
    u32 stride = lines.elements;
    if (access->operand_count > 2 && !constant_of(builder, &access->operands[2], &stride)) return 0;
    return stride > MOST_STRIDE ? 0
                                : ((lines.count - 1) * stride + lines.elements) * lines.bits / 8;
}

static void note_change(Builder *builder, const PtxOperand *operand, void *versions) {
    (void)builder;
    ((u32 *)versions)[operand->index]++;
}

// An unrolled product reads the same few tiles again and again. In a sampled kernel a probe of
// shared memory checks only bounds, so within a straight line the first does for the rest.
void drop_repeated_probes(Builder *builder) {
    u32 *versions = ARENA_NEW(&builder->arena, u32, builder->registers.count + 1);
    Map firsts = {0};
    VEC_EACH (step, &builder->steps) {
        if (breaks_straight_line(step)) map_free(&firsts);
        u32 span = span_of_matrix(builder, step);
        if (span) {
            const PtxOperand *address =
                &step->instruction.operands[decoded_address(&step->decoded)];
            u64 key =
                hash_mix(hash_mix(hash_text(step->instruction.spelling), span), address->value);
            key = hash_mix(key, (u64)versions[address->items->index] << 32 | address->items->index);
            const KernelStep *first = map_get(&firsts, key);
            if (!first) map_put(&firsts, key, step);
            step->first_alike = step_number(builder, first ?: step);
            builder->shared.bytes = MAX(builder->shared.bytes, span);
            for (KernelStep *probe = &builder->steps.items[step->first_probe];
                 first && probe < step; probe++)
                *probe = (KernelStep){.kind = STEP_PLAIN};
        }
        visit_results(builder, step, note_change, versions);
    }
    map_free(&firsts);
}
