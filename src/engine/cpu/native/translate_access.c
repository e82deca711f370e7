// Global accesses by adjacent lanes, or by a lone one. The code tests what access_adjacent and
// access_lone test in access/fast_access.simd.c, and itself makes only the loads that need no check
// beyond their bounds.
#include "engine/cpu/native/translator.h"

#define STATE_REGISTER RDX // the CachedSite; this and the next are arguments of an AdjacentAccess
#define AT_REGISTER RCX    // the first lane's offset in its range
#define STATE(field) X86_FIELD(STATE_REGISTER, CachedSite, field)

static void load_state(Assembler *out, const Site *site) {
    x86_scalar(out, X86_LOAD | X86_WIDE, STATE_REGISTER, X86_FIELD(WARP_REGISTER, Warp, worker));
    x86_scalar(out, X86_LOAD | X86_WIDE, STATE_REGISTER, X86_FIELD(STATE_REGISTER, Worker, sites));
    x86_immediate(out, X86_ADD_NUMBER | X86_WIDE, x86_register(STATE_REGISTER),
                  (i32)(site->number * sizeof(CachedSite)));
}

static void test_adjacent(Translator *translator, const Operand *address, u32 size,
                          CodeLabel otherwise) {
#define EIGHT(size, n)                                                                             \
    (n) * (size), ((n) + 1) * (size), ((n) + 2) * (size), ((n) + 3) * (size), ((n) + 4) * (size),  \
        ((n) + 5) * (size), ((n) + 6) * (size), ((n) + 7) * (size)
#define STEPS(size)                                                                                \
    { EIGHT(size, 0), EIGHT(size, 8), EIGHT(size, 16), EIGHT(size, 24) }
    static _Alignas(SLOT_BYTES)
        const Slot steps[] = {STEPS(1), STEPS(2), STEPS(4), STEPS(8), STEPS(16)};
    enum { FIRST = SLOT_VECTORS, HIGH, ODD, OWN };
    Assembler *out = &translator->out;
    x86_set_pointer(out, R11, steps[lowest_bit(size)]);
    x86_vector(out, V_BROADCAST, FIRST, 0, frame_chunk(address[0], 0), 0);
    x86_vector(out, V_BROADCAST, HIGH, 0, STATE(high), 0);
    for (u32 c = 0; c < SLOT_VECTORS; c++) {
        X86Operand low =
            translator->held == address[0] ? x86_register(c) : frame_chunk(address[0], c);
        x86_vector(out, V_XOR, c ? OWN : ODD, HIGH, frame_chunk(address[1], c), 0);
        if (c) x86_vector(out, V_OR, ODD, ODD, x86_register(OWN), 0);
        x86_vector(out, V_ADD, OWN, FIRST, x86_memory(R11, c * VECTOR_BYTES), 0);
        x86_vector(out, V_XOR, OWN, OWN, low, 0);
        x86_vector(out, V_OR, ODD, ODD, x86_register(OWN), 0);
    }
    x86_vector(out, V_TEST, ODD, 0, x86_register(ODD), 0);
    x86_jump(out, IF_UNEQUAL, otherwise);
}

// Sets AT_REGISTER. The last lane's element starts `reach` bytes after the first's.
static void test_range(Translator *translator, const Operand *address, u32 size, u32 reach,
                       CodeLabel otherwise) {
    Assembler *out = &translator->out;
    x86_scalar(out, X86_LOAD, AT_REGISTER, frame_chunk(address[0], 0));
    x86_scalar(out, X86_SUB, AT_REGISTER, STATE(low));
    x86_scalar(out, X86_LOAD, RAX, STATE(limit));
    x86_scalar(out, X86_LEA | X86_WIDE, RSI, x86_memory(AT_REGISTER, reach));
    x86_scalar(out, X86_CMP | X86_WIDE, RSI, x86_register(RAX));
    x86_jump(out, IF_NOT_BELOW, otherwise);
    if (size > 1) {
        x86_immediate(out, X86_TEST_NUMBER, x86_register(AT_REGISTER), (i32)size - 1);
        x86_jump(out, IF_UNEQUAL, otherwise);
    }
    if (translator->code->function->is_kernel) return; // it has only one context
    x86_scalar(out, X86_LOAD | X86_WIDE, RAX, STATE(context));
    x86_scalar(out, X86_CMP | X86_WIDE, RAX, X86_FIELD(WARP_REGISTER, Warp, context));
    x86_jump(out, IF_UNEQUAL, otherwise);
}

// Goes on only if the bytes can race with nothing and are defined, and the site's footprint can
// simply grow to their end.
static void test_unwatched(Assembler *out, u32 bytes, CodeLabel otherwise) {
    CodeLabel joins = x86_new_label(out);
    x86_immediate(out, X86_CMP_BYTE, STATE(races), 0);
    x86_jump(out, IF_UNEQUAL, otherwise);
    x86_scalar(out, X86_LOAD | X86_WIDE, RAX, STATE(allocation));
    x86_immediate(out, X86_CMP_BYTE, X86_FIELD(RAX, Allocation, all_defined), 0);
    x86_jump(out, IF_EQUAL, otherwise);
    x86_scalar(out, X86_CMP, AT_REGISTER, STATE(first));
    x86_jump(out, IF_BELOW, otherwise);
    x86_immediate(out, X86_CMP_BYTE, STATE(exact), 0);
    x86_jump(out, IF_EQUAL, joins);
    x86_scalar(out, X86_CMP, AT_REGISTER, STATE(end));
    x86_jump(out, IF_ABOVE, otherwise);
    x86_place(out, joins);
    x86_scalar(out, X86_LEA, RAX, x86_memory(AT_REGISTER, bytes));
    x86_scalar(out, X86_CMP, RAX, STATE(end));
    x86_load_if(out, IF_BELOW, RAX, STATE(end));
    x86_scalar(out, X86_STORE, RAX, STATE(end));
}

// As move_adjacent does. RSI points at the data.
static void write_prefetches(Assembler *out, u32 bytes) {
    for (u32 i = 0; i < bytes; i += 64)
        x86_prefetch(out, x86_memory(RSI, PREFETCHED_LINES * LINE_BYTES + i));
    x86_scalar(out, X86_LOAD, RAX, STATE(last));
    x86_scalar(out, X86_STORE, AT_REGISTER, STATE(last));
    x86_scalar(out, X86_SUB | X86_WIDE, AT_REGISTER, x86_register(RAX));
    x86_immediate(out, X86_SHL_NUMBER | X86_WIDE, x86_register(AT_REGISTER),
                  (i32)lowest_bit(PREFETCHED_STRIDES));
    x86_scalar(out, X86_ADD | X86_WIDE, AT_REGISTER, x86_register(RSI));
    x86_prefetch(out, x86_memory(AT_REGISTER, 0));
}

// Leaves the first result in the registers from 0. Slack follows every allocation.
static void write_load(Translator *translator, const Insn *insn, u32 size) {
    Assembler *out = &translator->out;
    VectorOp widen = size == 1 ? V_WIDEN_BYTES : V_WIDEN_HALVES;
    x86_scalar(out, X86_LOAD | X86_WIDE, RSI, STATE(data));
    x86_scalar(out, X86_ADD | X86_WIDE, RSI, x86_register(AT_REGISTER));
    if (translator->form == FORM_LONE) {
        for (u32 i = 0; i < insn->result_count; i++) {
            x86_vector(out, V_BROADCAST, i, 0, x86_memory(RSI, i * sizeof(u32)), 0);
            if (size < 4) x86_vector(out, V_AND, i, i, x86_constant(out, low_bits(size * 8)), 0);
            x86_vector(out, V_STORE_WORD, i, 0, frame_chunk(insn->arg[i], 0), 0);
        }
        return;
    }
    write_prefetches(out, WARP_SIZE * size);
    for (u32 c = 0; c < SLOT_VECTORS; c++) {
        x86_vector(out, size == 4 ? V_LOAD : widen, c, 0, x86_memory(RSI, c * 8 * size), 0);
        x86_vector(out, V_STORE, c, 0, frame_chunk(insn->arg[0], c), 0);
    }
}

bool translate_access(Translator *translator, const Insn *insn) {
    Assembler *out = &translator->out;
    AdjacentAccess *adjacent = op_is_access(insn->op) ? translator->fast->adjacent(insn) : NULL;
    const Operand *address = sources_of(insn);
    const Site *site = insn->detail;
    if (!adjacent || translator->form == FORM_MASKED || operand_bank(address[0]) != BANK_FRAME ||
        operand_bank(address[1]) != BANK_FRAME)
        return false;
    bool lone = translator->form == FORM_LONE;
    bool loads = insn->op == OP_LOAD && (lone || site->size <= 4);
    if (lone && !loads) return false;
    CodeLabel by_handler = x86_new_label(out), by_adjacent = x86_new_label(out),
              called = x86_new_label(out), done = x86_new_label(out);
    u32 reach = lone ? 0 : (WARP_SIZE - 1) * site->size;
    load_state(out, site);
    test_range(translator, address, site->size, reach, by_handler);
    if (lone) {
        x86_scalar(out, X86_LOAD, RAX, frame_chunk(address[1], 0));
        x86_scalar(out, X86_CMP, RAX, STATE(high));
        x86_jump(out, IF_UNEQUAL, by_handler);
    } else {
        test_adjacent(translator, address, site->size, by_handler);
    }
    if (loads) {
        test_unwatched(out, reach + site->size, lone ? by_handler : by_adjacent);
        write_load(translator, insn, site->size);
        x86_jump(out, ALWAYS, done);
    }
    if (!lone) {
        x86_place(out, by_adjacent);
        translator_call(translator, insn, (const void *)adjacent);
        x86_jump(out, ALWAYS, called);
    }
    x86_place(out, by_handler);
    translator_call(translator, insn, NULL);
    x86_place(out, called);
    translator_test_stop(translator);
    if (loads) translator_hold(translator, insn->arg[0]);
    x86_place(out, done);
    return true;
}
