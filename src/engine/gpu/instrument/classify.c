// Says what each instruction does. One that is not listed here leaves the kernel to the CPU.
#include "engine/gpu/instrument/builder.h"

#include <string.h>

static const char computing[] =
    " mov add sub mul mad fma div rem min max neg abs addc subc madc mul24 mad24 sad dp4a dp2a shl"
    " shr and or xor not lop3 shf prmt bfe bfi bmsk szext brev popc clz bfind fns setp selp set "
    "slct"
    " cnot testp cvt rcp sqrt rsqrt copysign ex2 tanh lg2 sin cos vadd vsub vabsdiff vmin vmax vshl"
    " vshr vset vmad vadd2 vsub2 vavrg2 vabsdiff2 vmin2 vmax2 vset2 vadd4 vsub4 vavrg4 vabsdiff4"
    " vmin4 vmax4 vset4 activemask createpolicy ";

bool is_one_of(const char *word, const char *words) {
    size_t length = strlen(word);
    for (const char *at = words; length && (at = strstr(at + 1, word));)
        if (at[-1] == ' ' && at[length] == ' ') return true;
    return false;
}

bool has_qualifier(const PtxInstruction *instruction, const char *qualifiers) {
    for (u32 i = 0; i < instruction->qualifier_count; i++)
        if (is_one_of(instruction->qualifiers[i], qualifiers)) return true;
    return false;
}

PtxSpace space_of(const PtxInstruction *instruction) {
    return has_qualifier(instruction, " global ")                               ? PTX_GLOBAL
           : has_qualifier(instruction, " shared shared::cta shared::cluster ") ? PTX_SHARED
           : has_qualifier(instruction, " local ")                              ? PTX_LOCAL
           : has_qualifier(instruction, " const ")                              ? PTX_CONST
           : has_qualifier(instruction, " param param::entry param::func ")     ? PTX_PARAM
                                                                                : PTX_GENERIC;
}

bool constant_of(const Builder *builder, const PtxOperand *operand, u32 *value) {
    if (operand->kind == PTX_OPERAND_REG && register_of(builder, operand)->assignments == 1) {
        const PtxInstruction *definition = &register_of(builder, operand)->definition->instruction;
        if (strcmp(definition->opcode, "mov") != 0 || definition->guard ||
            definition->operands->kind != PTX_OPERAND_REG)
            return false;
        operand = &definition->operands[1];
    }
    *value = (u32)operand->value;
    return operand->kind == PTX_OPERAND_INT;
}

static void visit_operands(Builder *builder, const PtxOperand *operands, u32 count,
                           RegisterVisit *visit, void *context) {
    for (u32 i = 0; i < count; i++) {
        if (operands[i].kind == PTX_OPERAND_REG) visit(builder, &operands[i], context);
        visit_operands(builder, operands[i].items, operands[i].count, visit, context);
    }
}

void visit_results(Builder *builder, const KernelStep *step, RegisterVisit *visit, void *context) {
    visit_operands(builder, step->instruction.operands, step->assigns, visit, context);
}

void visit_sources(Builder *builder, const KernelStep *step, RegisterVisit *visit, void *context) {
    const PtxInstruction *instruction = &step->instruction;
    visit_operands(builder, instruction->guard, instruction->guard != NULL, visit, context);
    if (instruction->operand_count)
        visit_operands(builder, instruction->operands + step->assigns,
                       instruction->operand_count - step->assigns, visit, context);
}

static u32 bytes_of(const PtxInstruction *instruction) {
    u32 count = has_qualifier(instruction, " v2 ")   ? 2
                : has_qualifier(instruction, " v4 ") ? 4
                : has_qualifier(instruction, " v8 ") ? 8
                                                     : 1;
    return instruction->type_count ? count * ptx_type_bits(instruction->types[0]) / 8 : 0;
}

static void classify_ordering(Builder *builder, const PtxInstruction *instruction,
                              StepAccess *access) {
    bool updates = is_one_of(instruction->opcode, " atom red ");
    bool stores = updates || *instruction->opcode == 's';
    bool is_volatile = has_qualifier(instruction, " volatile ");
    bool narrow = has_qualifier(instruction, " cta cluster ");
    bool strong = updates || is_volatile || has_qualifier(instruction, " relaxed acquire release ");
    Meeting weak = stores ? MEETING_WRITE : MEETING_READ;
    access->touch =
        strong ? (stores ? TOUCH_ATOMIC : TOUCH_POLL) : (stores ? TOUCH_WRITE : TOUCH_READ);
    access->warp = strong ? MEETING_STRONG : weak;
    access->lane = is_volatile ? weak : access->warp;
    access->block = narrow ? weak : access->warp;
    access->uses = 1U << access->touch | access->size << USE_SIZE_SHIFT;
    if (narrow || (is_volatile && stores)) access->uses |= USE_DELICATE;
    if (is_volatile || has_qualifier(instruction, " sys ")) access->uses |= USE_SYSTEM;
    builder->twin->fences |= !narrow && has_qualifier(instruction, " acquire release acq_rel ");
}

static void classify_access(Builder *builder, KernelStep *step) {
    const PtxInstruction *instruction = &step->instruction;
    StepAccess *access = &step->access;
    step->kind = STEP_ACCESS;
    step->assigns = is_one_of(instruction->opcode, " ld ldu atom ldmatrix ");
    *access = (StepAccess){
        .address = step->assigns, .space = space_of(instruction), .size = bytes_of(instruction)};
    if (strstr(instruction->opcode, "matrix")) {
        access->size = 16;
        access->lanes = has_qualifier(instruction, " x4 ")   ? 32
                        : has_qualifier(instruction, " x2 ") ? 16
                                                             : 8;
        builder->collectives = true;
    }
    classify_ordering(builder, instruction, access);
    if (!access->size || access->size > 16 || instruction->operand_count < 2 ||
        address_of(step)->kind != PTX_OPERAND_ADDRESS ||
        has_qualifier(instruction, " async bulk mmio ") ||
        (access->lanes && !has_qualifier(instruction, " m8n8 ")))
        refuse(builder, "uses %s", instruction->spelling);
    else if (address_of(step)->items->kind != PTX_OPERAND_REG)
        step->kind = STEP_GIVE_UP;
}

static void classify_argument(Builder *builder, KernelStep *step) {
    const PtxOperand *address = &step->instruction.operands[1];
    step->assigns = true;
    if (*step->instruction.opcode != 'l' || address->value > address->items->variable->size ||
        bytes_of(&step->instruction) > address->items->variable->size - address->value)
        refuse(builder, "goes outside a parameter");
}

static void classify_barrier(Builder *builder, KernelStep *step) {
    const PtxInstruction *instruction = &step->instruction;
    bool of_warp = has_qualifier(instruction, " warp ");
    step->kind = of_warp ? STEP_COLLECTIVE : STEP_BARRIER;
    step->assigns = has_qualifier(instruction, " red ");
    if (!of_warp) step->index = builder->barriers++;
    builder->reduces |= step->assigns;
    if (has_qualifier(instruction, " cluster arrive ") ||
        instruction->operand_count != 1 + 2 * step->assigns ||
        (!of_warp && instruction->operands[step->assigns].kind != PTX_OPERAND_INT))
        refuse(builder, "uses named or cluster barriers");
}

static void refuse_specials(Builder *builder, const PtxInstruction *instruction) {
    for (u32 i = 0; i < instruction->operand_count; i++) {
        const PtxOperand *operand = &instruction->operands[i];
        if (operand->kind != PTX_OPERAND_SPECIAL) continue;
        // Reserved shared memory is no object's, so only an access to it is suspect.
        bool allowed = !strcmp(operand->name, "%dynamic_smem_size") ||
                       strstr(operand->name, "%reserved_smem_offset");
        if (!allowed && (strstr(operand->name, "smem") || strstr(operand->name, "envreg") ||
                         strstr(operand->name, "graph")))
            refuse(builder, "reads %s", operand->name);
    }
}

void classify(Builder *builder, KernelStep *step) {
    const PtxInstruction *instruction = &step->instruction;
    const char *opcode = instruction->opcode;
    bool operands = instruction->operand_count > 1;
    refuse_specials(builder, instruction);
    if (step->kind == STEP_ARGUMENT) {
        classify_argument(builder, step);
    } else if (operands && is_one_of(opcode, computing)) {
        step->assigns = true;
    } else if (is_one_of(opcode, " activemask createpolicy ")) {
        step->assigns = instruction->operand_count;
    } else if (is_one_of(opcode, " ld ldu st atom red ldmatrix stmatrix ")) {
        classify_access(builder, step);
    } else if (operands && is_one_of(opcode, " cvta isspacep ") &&
               !has_qualifier(instruction, *opcode == 'i' ? " const " : " ") &&
               (!instruction->type_count || instruction->types[0] == PTX_U64)) {
        step->kind = STEP_CONVERT;
        step->assigns = true;
    } else if (is_one_of(opcode, " bar barrier ")) {
        classify_barrier(builder, step);
    } else if (operands && is_one_of(opcode, " shfl vote match redux elect mma movmatrix ") &&
               has_qualifier(instruction, " sync ")) {
        step->kind = STEP_COLLECTIVE;
        step->assigns = true;
    } else if (is_one_of(opcode, " membar fence ") && !has_qualifier(instruction, " sys ")) {
        builder->twin->fences |= !has_qualifier(instruction, " cta cluster ");
    } else if (is_one_of(opcode, " ret exit ")) {
        step->kind = STEP_EXIT;
    } else if (is_one_of(opcode, " trap brkpt ")) {
        step->kind = STEP_GIVE_UP;
    } else if (is_one_of(opcode, " prefetch prefetchu griddepcontrol pmevent ")) {
        step->instruction = (PtxInstruction){.opcode = "", .spelling = ""};
    } else if (strcmp(opcode, "nanosleep") != 0) {
        refuse(builder, "uses %s", instruction->spelling);
    }
    builder->collectives |= step->kind == STEP_COLLECTIVE;
}
