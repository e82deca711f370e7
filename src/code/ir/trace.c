// Follows values through a function's registers, whatever the order of its instructions.
#include "code/ir/builder.h"
#include "code/ir/matrix.h"
#include "code/ir/sync.h"

// What the high word of an address may come from: a bit for each parameter, and these.
#define FROM_ANYWHERE (UINT64_C(1) << 63)
#define FROM_FIXED (UINT64_C(1) << 62) // a variable, or one of the windows

enum { MOST_CALLED = 2000 }; // instructions that are looked at for one call

static u64 provenance(const Lower *lower, const u64 *known, Operand operand) {
    u32 slot = operand_slot(operand), value = 0;
    switch (operand_bank(operand)) {
    case BANK_FRAME: return known[slot];
    case BANK_BLOCK: return slot == BLOCK_SHARED_WINDOW ? FROM_FIXED : 0;
    case BANK_CONSTANT:
        return lower_is_constant(lower, operand, &value) && (i32)value > 0 ? FROM_FIXED : 0;
    case BANK_LAUNCH:
        if (slot < LAUNCH_PARAMS) return slot == LAUNCH_WORKSPACE_HIGH ? FROM_ANYWHERE : 0;
        slot -= LAUNCH_PARAMS;
        return slot % 2 && slot / 2 < 62 ? UINT64_C(1) << slot / 2 : FROM_ANYWHERE;
    default: return 0;
    }
}

// That of an instruction's last result, which is the high word if there are two.
static u64 result_provenance(const Lower *lower, const u64 *known, const Insn *insn) {
    const Operand *in = insn_sources(insn);
    switch (insn->op) {
    case OP_LOCAL_WINDOW: return FROM_FIXED;
    case OP_MOVE: return provenance(lower, known, in[0]);
    case OP_SELECT_32: return provenance(lower, known, in[0]) | provenance(lower, known, in[1]);
    case OP_ADD_64:
    case OP_SUB_64:
    case OP_AND_64:
    case OP_OR_64:
    case OP_XOR_64:
    case OP_SELECT_64: return provenance(lower, known, in[1]) | provenance(lower, known, in[3]);
    case OP_INDEX_U32:
    case OP_INDEX_S32: return provenance(lower, known, in[1]);
    case OP_MAD_64:
    case OP_MAD_WIDE_U32:
    case OP_MAD_WIDE_S32: return provenance(lower, known, in[insn->source_count - 1]);
    case OP_SHR_S32_BY: return 0;                                // the sign of an index
    default: return insn->result_count == 1 ? FROM_ANYWHERE : 0; // a wide product is an offset
    }
}

static bool pass_provenance_on(const Lower *lower, u64 *known, const Insn *insn) {
    bool changed = false, computed = op_info[insn->op].rule != RULE_HANDLER;
    for (u32 i = 0; i < insn->result_count; i++) {
        u64 *origins = &known[operand_slot(insn->arg[i])], before = *origins;
        bool is_last = i + 1 == insn->result_count;
        *origins |= computed && is_last ? result_provenance(lower, known, insn) : FROM_ANYWHERE;
        changed |= *origins != before;
    }
    return changed;
}

static const PtxFunction *callee_of(const PtxInstruction *call) {
    for (const PtxOperand *at = call->operands; at < call->operands + call->operand_count; at++) {
        if (at->kind == PTX_OPERAND_REG) break;
        if (at->kind == PTX_OPERAND_FUNCTION) return at->function;
    }
    return NULL;
}

// Whether a function and those that it calls surely change no global memory. With -G, every small
// helper is such a call. It gives up after `*budget` instructions, and so on recursion.
static bool only_reads(const PtxFunction *function, i32 *budget) {
    Error unused;
    const PtxBody *body = function && function->has_body ? ptx_body(function, &unused) : NULL;
    if (!body || (*budget -= (i32)MAX(body->instruction_count, 16)) < 0) return false;
    for (const PtxInstruction *at = body->instructions;
         at < body->instructions + body->instruction_count; at++) {
        const Decoded *decoded = decode(at);
        bool is_own = decoded->space == PTX_PARAM || decoded->space == PTX_LOCAL ||
                      decoded->space == PTX_SHARED;
        if (decoded->class == CLASS_UNKNOWN || decoded->class == CLASS_TRANSFER ||
            decoded->class == CLASS_TEXTURE || (decoded->effects & EFFECT_WRITES && !is_own) ||
            (decoded->class == CLASS_CALL && !only_reads(callee_of(at), budget)))
            return false;
    }
    return true;
}

// That of the global memory that an operation may change.
static u64 store_provenance(const Lower *lower, const u64 *known, const Insn *insn) {
    if (insn->op == OP_CALL)
        return only_reads(insn->detail, &(i32){MOST_CALLED}) ? 0 : FROM_ANYWHERE;
    if (insn->op == OP_BULK_COPY)
        return ((const AsyncCopy *)insn->detail)->to->space == PTX_SHARED ? 0 : FROM_ANYWHERE;
    if (insn->op != OP_FRAGMENT_STORE && !op_is_access(insn->op)) return FROM_ANYWHERE;
    const Site *site =
        op_is_access(insn->op) ? insn->detail : ((const FragmentAccess *)insn->detail)->site;
    if (site->space == PTX_SHARED || site->space == PTX_LOCAL) return 0;
    u64 from = provenance(lower, known, insn_sources(insn)[1]);
    return from ? from : FROM_ANYWHERE;
}

Reach trace_reach(const Lower *lower) {
    if (!lower->function->is_kernel || lower->stores_anywhere) return (Reach){.anywhere = true};
    u64 *known = xalloc(lower->virtual_count * sizeof(u64)), all = 0;
    for (bool changed = true; changed;) {
        changed = false;
        VEC_EACH (insn, &lower->insns) changed |= pass_provenance_on(lower, known, insn);
    }
    VEC_EACH (insn, &lower->insns)
        if (op_has(insn->op, TRAIT_STORES)) all |= store_provenance(lower, known, insn);
    free(known);
    return (Reach){all & FROM_ANYWHERE, all & FROM_FIXED, all & ~(FROM_ANYWHERE | FROM_FIXED)};
}
