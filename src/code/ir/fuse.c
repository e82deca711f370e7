// PTX lets the assembler fuse a mul and an add or sub that name no rounding, and does not say when
// it will. These rules give what an H200 gave for tests/programs/instructions/fusing.txt:
//
// - Every use of the product, through any copies and negations, must be such an addition, of the
//   same type and alike in .ftz. The negation of a bf16x2 counts as another use.
// - They must be in the product's basic block, unless a factor is a constant or a kernel parameter.
// - Products with one use go first, unless they are pairs of halves. Then each addition in turn
// takes the product with fewer uses,
//   or the left one of equals. A product that it passes over is computed, and fuses no more.
#include "code/ir/fuse.h"

#include "code/decode/definitions.h"
#include "code/ir/builder.h"

#include <string.h>

typedef struct Multiplication {
    const PtxInstruction *instruction;
    u32 block, uses;
    u32 copies_left; // registers that hold it at its block's end, and may be read in another
    bool travels;    // it may fuse in other blocks
    bool needed;     // its rounded value is
} Multiplication;

// What a register holds, or an operand.
typedef struct Term {
    Multiplication *product; // or NULL
    bool negated;
} Term;

typedef struct RegisterUse {
    Term term;
    u32 assigned_in; // the block of its latest assignment, from 1
    bool read, read_from_other_block;
    bool read_early; // above its assignment in the text
} RegisterUse;

typedef struct Fuser {
    Lower *lower;
    RegisterUse *registers;
    u32 *blocks;        // by instruction
    Term (*addends)[2]; // likewise
} Fuser;

static bool has_qualifier(const PtxInstruction *instruction, const char *name) {
    for (u32 i = 0; i < instruction->qualifier_count; i++)
        if (!strcmp(instruction->qualifiers[i], name)) return true;
    return false;
}

static bool is_on_floats(const PtxInstruction *instruction) {
    return instruction->type_count == 1 && ptx_type_is_float(instruction->types[0]);
}

// The assembler turns some instructions into branches or calls.
static bool ends_block(const PtxInstruction *instruction) {
    const Decoded *decoded = decode(instruction);
    if (decoded->class != CLASS_COMPUTE)
        return instruction->guard || decoded->class == CLASS_BRANCH ||
               decoded->class == CLASS_CALL || decoded->class == CLASS_RETURN ||
               decoded->class == CLASS_FENCE;
    if (decoded->opcode != OPCODE_DIV && decoded->opcode != OPCODE_REM &&
        decoded->opcode != OPCODE_RCP && decoded->opcode != OPCODE_SQRT)
        return false;
    if (is_on_floats(instruction))
        return !has_qualifier(instruction, "approx") && !has_qualifier(instruction, "full");
    return instruction->type_count && ptx_type_bits(instruction->types[0]) == 64;
}

static void number_blocks(Fuser *fuser) {
    const PtxBody *body = fuser->lower->body;
    for (u32 i = 0, block = 1; i < body->instruction_count; i++) {
        fuser->blocks[i] = block += fuser->lower->branch_targets[i];
        block += ends_block(&body->instructions[i]) && !branches_to_next(body, i);
    }
}

typedef void RegisterAction(Fuser *fuser, u32 number, u32 block);

static void each_register(Fuser *fuser, const PtxOperand *operands, u32 count, u32 block,
                          RegisterAction *action) {
    for (u32 i = 0; i < count; i++) {
        if (operands[i].kind == PTX_OPERAND_REG) action(fuser, operands[i].index, block);
        each_register(fuser, operands[i].items, operands[i].count, block, action);
    }
}

// A guarded instruction may leave its result as it was, which counts as reading it.
static void visit(Fuser *fuser, u32 index, RegisterAction *read, RegisterAction *assign) {
    const PtxInstruction *instruction = &fuser->lower->body->instructions[index];
    u32 results = decode(instruction)->effects & EFFECT_ASSIGNS && instruction->operand_count;
    u32 first = instruction->guard ? 0 : results, block = fuser->blocks[index];
    if (read && instruction->operand_count)
        each_register(fuser, instruction->operands + first, instruction->operand_count - first,
                      block, read);
    each_register(fuser, instruction->operands, results, block, assign);
}

static void survey_read(Fuser *fuser, u32 number, u32 block) {
    RegisterUse *use = &fuser->registers[number];
    use->read = true;
    use->read_from_other_block |= use->assigned_in != block;
    use->read_early |= !use->assigned_in;
}

static void survey_assignment(Fuser *fuser, u32 number, u32 block) {
    fuser->registers[number].assigned_in = block;
}

// Whether other blocks may read the register without our knowing which value they get.
static bool is_untraceable(const Fuser *fuser, u32 number) {
    const RegisterUse *use = &fuser->registers[number];
    return fuser->lower->definitions[number] ? use->read_early : use->read_from_other_block;
}

static Term term_in(const Fuser *fuser, u32 number, u32 block) {
    const RegisterUse *use = &fuser->registers[number];
    return use->assigned_in == block || fuser->lower->definitions[number] ? use->term : (Term){0};
}

static Term term_of(const Fuser *fuser, const PtxOperand *operand, u32 block) {
    return operand->kind == PTX_OPERAND_REG ? term_in(fuser, operand->index, block) : (Term){0};
}

static void need(Fuser *fuser, u32 number, u32 block) {
    Term term = term_in(fuser, number, block);
    if (term.product) term.product->needed = true;
}

static void overwrite(Fuser *fuser, u32 number, u32 block) {
    Term old = term_in(fuser, number, block);
    if (old.product) old.product->copies_left -= is_untraceable(fuser, number);
    fuser->registers[number].term = (Term){0};
    fuser->registers[number].assigned_in = block;
}

static bool is_constant_or_parameter(const Lower *lower, const PtxOperand *operand) {
    enum { MOST_STEPS = 4 };
    for (u32 step = 0; step < MOST_STEPS && operand->kind == PTX_OPERAND_REG; step++) {
        const PtxInstruction *definition = lower->definitions[operand->index];
        if (!definition || definition->operand_count != 2) return false;
        Opcode opcode = decode(definition)->opcode;
        operand = &definition->operands[1];
        if (opcode == OPCODE_LD && operand->kind == PTX_OPERAND_ADDRESS)
            return operand->items->kind == PTX_OPERAND_VARIABLE &&
                   lower_param_offset(lower, operand->items->variable) != UINT32_MAX;
        if (opcode != OPCODE_MOV && opcode != OPCODE_NEG) return false;
    }
    return operand->kind >= PTX_OPERAND_INT && operand->kind <= PTX_OPERAND_F64;
}

static bool may_fuse(const PtxInstruction *instruction, bool may_saturate) {
    return is_on_floats(instruction) && instruction->operand_count == 3 &&
           instruction->qualifier_count == has_qualifier(instruction, "ftz") +
                                               (may_saturate && has_qualifier(instruction, "sat"));
}

static Term new_product(Fuser *fuser, const PtxInstruction *instruction, u32 block) {
    Multiplication *product = ARENA_NEW(&fuser->lower->scratch, Multiplication, 1);
    product->instruction = instruction;
    product->block = block;
    product->travels = is_constant_or_parameter(fuser->lower, &instruction->operands[1]) ||
                       is_constant_or_parameter(fuser->lower, &instruction->operands[2]);
    return (Term){product, false};
}

// What a mov or neg makes of a product, if it passes one on.
static Term copied_product(const Fuser *fuser, const PtxInstruction *instruction, u32 block) {
    Opcode opcode = decode(instruction)->opcode;
    if ((opcode != OPCODE_MOV && opcode != OPCODE_NEG) || instruction->operand_count != 2)
        return (Term){0};
    Term term = term_of(fuser, &instruction->operands[1], block);
    if (!term.product || opcode == OPCODE_MOV) return term;
    const PtxInstruction *multiply = term.product->instruction;
    bool alike = is_on_floats(instruction) && instruction->types[0] == multiply->types[0] &&
                 multiply->types[0] != PTX_BF16X2 &&
                 has_qualifier(instruction, "ftz") <= has_qualifier(multiply, "ftz");
    return alike ? (Term){term.product, !term.negated} : (Term){0};
}

static void follow_addition(Fuser *fuser, u32 index) {
    const PtxInstruction *add = &fuser->lower->body->instructions[index];
    Term *terms = fuser->addends[index];
    u32 block = fuser->blocks[index];
    if (add->guard) each_register(fuser, add->operands, 1, block, need);
    for (u32 i = 0; i < 2; i++) {
        terms[i] = term_of(fuser, &add->operands[i + 1], block);
        Multiplication *product = terms[i].product;
        if (!product) continue;
        product->uses++;
        product->needed |=
            product->instruction->types[0] != add->types[0] ||
            has_qualifier(product->instruction, "ftz") != has_qualifier(add, "ftz") ||
            (product->block != block && !product->travels) || (i && product == terms[0].product);
    }
}

static void follow(Fuser *fuser, u32 index) {
    const PtxInstruction *instruction = &fuser->lower->body->instructions[index];
    const Decoded *decoded = decode(instruction);
    const PtxOperand *result = instruction->operands;
    u32 block = fuser->blocks[index];
    bool computes = decoded->class == CLASS_COMPUTE && instruction->operand_count &&
                    result->kind == PTX_OPERAND_REG;
    if (computes && !fuser->registers[result->index].read) return;
    bool adds = (decoded->opcode == OPCODE_ADD || decoded->opcode == OPCODE_SUB) &&
                may_fuse(instruction, true);
    bool assigns = computes && !instruction->guard;
    Term term = assigns ? copied_product(fuser, instruction, block) : (Term){0};
    if (adds) follow_addition(fuser, index);
    visit(fuser, index, adds || term.product ? NULL : need, overwrite);
    if (assigns && decoded->opcode == OPCODE_MUL && may_fuse(instruction, false))
        term = new_product(fuser, instruction, block);
    if (!term.product) return;
    fuser->registers[result->index].term = term;
    term.product->copies_left += is_untraceable(fuser, result->index);
}

// The number of uses of a product that may still fuse; else more than any.
static u32 cost_of(Term term) {
    const Multiplication *product = term.product;
    return product && !product->needed && !product->copies_left ? product->uses : UINT32_MAX;
}

static void choose(Fuser *fuser, Fusion *fusions, bool first_round) {
    const PtxBody *body = fuser->lower->body;
    for (u32 i = 0; i < body->instruction_count; i++) {
        const Term *terms = fuser->addends[i];
        u32 side = cost_of(terms[1]) < cost_of(terms[0]);
        if (fusions[i].factors || cost_of(terms[side]) == UINT32_MAX) continue;
        PtxType type = body->instructions[i].types[0];
        if (first_round && (cost_of(terms[side]) > 1 || ptx_type_element(type) != type)) continue;
        Fusion *multiply = &fusions[terms[side].product->instruction - body->instructions];
        if (!multiply->factors) multiply->factors = ARENA_NEW(&fuser->lower->scratch, Factors, 1);
        fusions[i] = (Fusion){multiply->factors, (u8)(side + 1), terms[side].negated};
        if (terms[!side].product) terms[!side].product->needed = true;
    }
}

Fusion *find_fusions(Lower *lower) {
    const PtxModule *unit = lower->function->module;
    u32 count = lower->body->instruction_count;
    if (unit->debug || unit->unfused) return NULL;
    Arena *arena = &lower->scratch;
    Fuser fuser = {lower, ARENA_NEW(arena, RegisterUse, lower->body->register_count + 1),
                   ARENA_NEW(arena, u32, count + 1),
                   arena_alloc(arena, (count + 1) * sizeof *fuser.addends)};
    Fusion *fusions = ARENA_NEW(arena, Fusion, count + 1);
    number_blocks(&fuser);
    for (u32 i = 0; i < count; i++) visit(&fuser, i, survey_read, survey_assignment);
    for (u32 i = 0; i < count; i++) follow(&fuser, i);
    choose(&fuser, fusions, true);
    choose(&fuser, fusions, false);
    return fusions;
}

Fusion lower_fusion(const Lower *lower) {
    return lower->fusions ? lower->fusions[lower->instruction - lower->body->instructions]
                          : (Fusion){0};
}
