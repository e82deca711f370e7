// Lowers the instructions that are one operation on their operands as they stand. Each has a DIRECT
// row in ops.def, and needs no code of its own here.
#include "code/ir/builder.h"

#include <string.h>

typedef struct DirectRow {
    Op op;
    const char *operands, *flags;
} DirectRow;

static const DirectRow rows[OPCODE_COUNT] = {
#define DIRECT(opcode, op, operands, flags) [OPCODE_##opcode] = {OP_##op, operands, flags},
#include "code/ir/ops.def"
};

enum { MOST_ACCESS_BYTES = MOST_ACCESS_WORDS * 4 };

// Returns the site of an address, else NULL.
static Site *add_operand(Lower *lower, Operands *args, char letter, const PtxOperand *operand) {
    const Decoded *decoded = lower->decoded;
    bool wide = strchr("DWa", letter);
    PtxType type = letter == 'p' ? PTX_PRED : wide ? PTX_B64 : PTX_B32;
    AccessAddress given = {0};
    if (letter == 'a')
        given =
            lower_address(lower, operand, decoded->space, MIN(decoded->size, MOST_ACCESS_BYTES));
    else if (strchr("dDp", letter))
        given.value = lower_target(lower, operand, type);
    else if (lower_register_bits(lower, operand) == 32)
        given.value = lower_source(lower, operand, PTX_B32); // its high word is 0
    else
        given.value = lower_source(lower, operand, type);
    VEC_PUSH(args, given.value.lo);
    if (wide) VEC_PUSH(args, given.value.hi);
    return given.site;
}

static u32 take_flags(Lower *lower, const char *flags) {
    u32 mode = 0;
    for (int flag; (flag = lower_take_one(lower, flags)) >= 0;) mode |= 1U << flag;
    return mode;
}

bool lower_direct(Lower *lower) {
    const Decoded *decoded = lower->decoded;
    const DirectRow *row = &rows[decoded->opcode];
    if (!row->operands || strlen(row->operands) != lower->instruction->operand_count) return false;
    Operands args = {0};
    u32 results = 0;
    const Site *site = NULL;
    for (u32 i = 0; row->operands[i]; i++) {
        const Site *own = add_operand(lower, &args, row->operands[i], lower_operand(lower, i));
        if (strchr("dDp", row->operands[i])) results = (u32)args.count;
        if (!site) site = own;
    }
    if (decoded->class == CLASS_FENCE || decoded->class == CLASS_BARRIER)
        site = lower_site(lower, decoded->space, 0);
    if (decoded->effects & EFFECT_ALIGNED) lower_converge(lower);
    lower->stores_anywhere |= decoded->effects & EFFECT_WRITES && decoded->space != PTX_SHARED;
    Insn *insn = lower_emit(lower, row->op, results, (u32)args.count - results, args.items);
    insn->mode = take_flags(lower, row->flags);
    insn->detail = site;
    VEC_FREE(&args);
    return true;
}
