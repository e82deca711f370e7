// A whole warp's load of words from calm shared memory, where the lanes of each chunk lie close
// after its first: a row, one word, or the like. The code tests what find_defined and fetch_near
// test in the handler, in access/fast_shared.simd.c.
#include "engine/cpu/native/translator.h"

#define DATA_REGISTER RSI  // an address operand adds to this
#define FIRST_REGISTER RCX // the operand that would name the variable's first word
#define LAST_REGISTER RDX  // how far after that its last defined word lies

// Vector registers. Those from STEPS say how far each lane lies after its chunk's first.
enum { STEPS = SLOT_VECTORS, LEAST = STEPS + SLOT_VECTORS, MOST, ODD, ALIGNED, OTHER };

static void find_variable(Assembler *out, Operand address, i32 offset, CodeLabel otherwise) {
    X86Operand tag = x86_register(RAX);
    x86_scalar(out, X86_LOAD | X86_WIDE, RDI, X86_FIELD(WARP_REGISTER, Warp, block));
    x86_immediate(out, X86_CMP_BYTE, X86_FIELD(RDI, Block, shared.calm), 0);
    x86_jump(out, IF_EQUAL, otherwise);
    x86_scalar(out, X86_LOAD, RAX, frame_chunk(address, 0));
    x86_immediate(out, X86_ADD_NUMBER, tag, offset);
    x86_immediate(out, X86_SHR_NUMBER, tag, SHARED_OFFSET_BITS - 2);
    x86_immediate(out, X86_AND_NUMBER, tag, (SHARED_TAG_COUNT - 1) * sizeof(u32));
    x86_multiply(out, R8, tag, sizeof(SharedWindow) / sizeof(u32));
    x86_scalar(out, X86_ADD | X86_WIDE, R8, X86_FIELD(WARP_REGISTER, Warp, run));
    x86_scalar(out, X86_ADD | X86_WIDE, RAX, x86_register(RDI));
    x86_scalar(out, X86_LOAD, LAST_REGISTER, X86_FIELD(RAX, Block, shared.clean));
    x86_scalar(out, X86_CMP, LAST_REGISTER, X86_FIELD(R8, Run, windows[0].size));
    x86_load_if(out, IF_ABOVE, LAST_REGISTER, X86_FIELD(R8, Run, windows[0].size));
    x86_immediate(out, X86_ADD_NUMBER, x86_register(LAST_REGISTER), -(i32)sizeof(u32));
    x86_jump(out, IF_NOT_BELOW, otherwise); // no carry: it has none
    x86_scalar(out, X86_LOAD, FIRST_REGISTER, X86_FIELD(R8, Run, windows[0].low));
    x86_immediate(out, X86_TEST_NUMBER, x86_register(FIRST_REGISTER), sizeof(u32) - 1);
    x86_jump(out, IF_UNEQUAL, otherwise);
    x86_immediate(out, X86_ADD_NUMBER, x86_register(FIRST_REGISTER), -offset);
    x86_scalar(out, X86_LOAD, DATA_REGISTER, X86_FIELD(R8, Run, windows[0].offset));
    x86_scalar(out, X86_ADD | X86_WIDE, DATA_REGISTER, X86_FIELD(RDI, Block, shared.data));
    x86_scalar(out, X86_SUB | X86_WIDE, DATA_REGISTER, x86_register(FIRST_REGISTER));
}

static void broadcast(Assembler *out, u32 to, Gpr from) {
    x86_vector(out, V_LOAD_WORD, to, 0, x86_register(from), 0);
    x86_vector(out, V_BROADCAST, to, 0, x86_register(to), 0);
}

// The registers from 0 hold the addresses. They are aligned if their lowest bits are all clear.
static void test_lanes(Assembler *out, Operand address, CodeLabel otherwise) {
    for (u32 c = 0; c < SLOT_VECTORS; c++) {
        x86_vector(out, V_BROADCAST, STEPS + c, 0, frame_chunk(address, c), 0);
        x86_vector(out, V_SUB, STEPS + c, c, x86_register(STEPS + c), 0);
        if (!c) continue;
        x86_vector(out, V_OR, ODD, STEPS + c, x86_register(c == 1 ? STEPS : ODD), 0);
        x86_vector(out, V_OR, ALIGNED, c, x86_register(c == 1 ? 0 : ALIGNED), 0);
        x86_vector(out, V_MIN_UNSIGNED, LEAST, c, x86_register(c == 1 ? 0 : LEAST), 0);
        x86_vector(out, V_MAX_UNSIGNED, MOST, c, x86_register(c == 1 ? 0 : MOST), 0);
    }
    x86_vector(out, V_AND, ODD, ODD, x86_constant(out, -(u32)VECTOR_BYTES), 0);
    x86_vector(out, V_AND, ALIGNED, ALIGNED, x86_constant(out, sizeof(u32) - 1), 0);
    x86_vector(out, V_OR, ODD, ODD, x86_register(ALIGNED), 0);
    broadcast(out, OTHER, FIRST_REGISTER);
    x86_vector(out, V_MIN_UNSIGNED, LEAST, LEAST, x86_register(OTHER), 0);
    x86_vector(out, V_XOR, LEAST, LEAST, x86_register(OTHER), 0);
    x86_vector(out, V_OR, ODD, ODD, x86_register(LEAST), 0);
    x86_vector(out, V_SUB, MOST, MOST, x86_register(OTHER), 0);
    broadcast(out, OTHER, LAST_REGISTER);
    x86_vector(out, V_MAX_UNSIGNED, MOST, MOST, x86_register(OTHER), 0);
    x86_vector(out, V_XOR, MOST, MOST, x86_register(OTHER), 0);
    x86_vector(out, V_OR, ODD, ODD, x86_register(MOST), 0);
    x86_vector(out, V_TEST, ODD, 0, x86_register(ODD), 0);
    x86_jump(out, IF_UNEQUAL, otherwise);
}

bool translate_shared_load(Translator *translator, const Insn *insn) {
    Assembler *out = &translator->out;
    const Site *site = insn->detail;
    if (insn->op != OP_LOAD || translator->form != FORM_WHOLE || site->size != sizeof(u32) ||
        site->offset % (i64)sizeof(u32) || operand_bank(sources_of(insn)[0]) != BANK_FRAME ||
        !translator->fast->loads_shared(insn))
        return false;
    Operand address = sources_of(insn)[0];
    CodeLabel by_handler = x86_new_label(out), done = x86_new_label(out);
    find_variable(out, address, (i32)site->offset, by_handler);
    if (translator->held != address) translator_hold(translator, address);
    test_lanes(out, address, by_handler);
    for (u32 c = 0; c < SLOT_VECTORS; c++) {
        x86_scalar(out, X86_LOAD, RAX, frame_chunk(address, c));
        x86_scalar(out, X86_ADD | X86_WIDE, RAX, x86_register(DATA_REGISTER));
        x86_vector(out, V_SHR_BY, STEPS + c, 0, x86_register(STEPS + c), 2);
        x86_vector(out, V_PERMUTE, c, STEPS + c, x86_memory(RAX, 0), 0);
        x86_vector(out, V_STORE, c, 0, frame_chunk(insn->arg[0], c), 0);
    }
    x86_jump(out, ALWAYS, done);
    x86_place(out, by_handler);
    translator_call(translator, insn, NULL);
    translator_test_stop(translator);
    translator_hold(translator, insn->arg[0]);
    x86_place(out, done);
    return true;
}
