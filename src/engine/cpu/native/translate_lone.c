// A lone lane's sums of addresses, in scalar registers. The access that follows gets them sooner
// from there than from a vector.
#include "engine/cpu/native/translator.h"

// It may change R11.
static X86Operand word_of(Assembler *out, Operand operand) {
    if (operand_bank(operand) == BANK_FRAME) return frame_chunk(operand, 0);
    x86_scalar(out, X86_LOAD | X86_WIDE, R11, bank_pointer(operand));
    x86_scalar(out, X86_ADD | X86_WIDE, R11, x86_register(LANE_REGISTER));
    return x86_memory(R11, operand);
}

bool translate_lone_sum(Translator *translator, const Insn *insn) {
    Assembler *out = &translator->out;
    const Operand *in = sources_of(insn);
    if (translator->form != FORM_LONE ||
        (insn->op != OP_ADD_64 && insn->op != OP_INDEX_U32 && insn->op != OP_INDEX_S32))
        return false;
    x86_scalar(out, insn->op == OP_INDEX_S32 ? X86_LOAD_SIGNED : X86_LOAD, RAX,
               word_of(out, in[2]));
    if (insn->op == OP_ADD_64) {
        x86_scalar(out, X86_LOAD, RDX, word_of(out, in[3]));
    } else {
        x86_immediate(out, X86_SHL_NUMBER | X86_WIDE, x86_register(RAX), (i32)insn->mode);
        x86_scalar(out, X86_LOAD | X86_WIDE, RDX, x86_register(RAX));
        x86_immediate(out, X86_SHR_NUMBER | X86_WIDE, x86_register(RDX), 32);
    }
    x86_scalar(out, X86_ADD, RDX, word_of(out, in[1]));
    x86_scalar(out, X86_ADD, RAX, word_of(out, in[0]));
    x86_immediate(out, X86_ADD_WITH_CARRY, x86_register(RDX), 0);
    x86_scalar(out, X86_STORE, RAX, frame_chunk(insn->arg[0], 0));
    x86_scalar(out, X86_STORE, RDX, frame_chunk(insn->arg[1], 0));
    if (translator->held == insn->arg[0] || translator->held == insn->arg[1])
        translator->held = NOTHING_HELD;
    return true;
}
