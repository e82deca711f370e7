// Machine code against the plain handlers, on random arithmetic, lanes and points of entry.
#include "code/ir/arithmetic.h"
#include "engine/cpu/fast.h"
#include "engine/cpu/native/native.h"
#include "engine/cpu/operations/arith/arith.h"
#include "engine/cpu/operations/arith/formula.h"
#include "engine/cpu/operations/control.h"
#include "engine/cpu/operations/handlers.h"
#include "engine/cpu/state.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

enum {
    FUNCTIONS = 1500,
    RUNS = 12,
    LENGTH = 8,
    SLOTS = 6,
    MOST_OPERANDS = 8,
    SELECTORS = SLOTS - 1
};

// A letter for each result and then each source: w for a word, p for a predicate. The mode is
// `mode` with any of the bits of `options`; a shift by a constant counts from 1.
typedef struct Signature {
    Op op;
    const char *results, *sources;
    u32 options, mode;
} Signature;

#define WORD(op, sources, ...)                                                                     \
    { OP_##op, "w", sources, __VA_ARGS__ }
#define WIDE(op, sources, ...)                                                                     \
    { OP_##op, "ww", sources, __VA_ARGS__ }
#define TEST(op, sources, options)                                                                 \
    { OP_##op, "p", sources, MODE_INVERT | (options), 0 }
#define TO_S32 ((u32)PTX_S32 << MODE_TO_SHIFT | (u32)PTX_F32 << MODE_FROM_SHIFT)
#define FROM(type) ((u32)PTX_F32 << MODE_TO_SHIFT | (u32)(type) << MODE_FROM_SHIFT)

// clang-format off
static const Signature signatures[] = {
    WORD(ADD_32, "ww", 0, 0), WORD(SUB_32, "ww", 0, 0), WORD(MUL_32, "ww", 0, 0),
    WORD(MAD_32, "www", 0, 0), WORD(MIN_U32, "ww", 0, 0), WORD(MIN_S32, "ww", 0, 0),
    WORD(MAX_U32, "ww", 0, 0), WORD(MAX_S32, "ww", 0, 0), WORD(ABS_32, "w", 0, 0),
    WORD(MUL_HIGH_U32, "ww", 0, 0), WORD(MUL_HIGH_S32, "ww", 0, 0), WORD(MOVE, "w", 0, 0),
    WIDE(ADD_64, "wwww", 0, 0), WIDE(SUB_64, "wwww", 0, 0), WIDE(MUL_64, "wwww", 0, 0),
    WIDE(MAD_64, "wwwwww", 0, 0), WIDE(MUL_WIDE_U32, "ww", 0, 0), WIDE(MUL_WIDE_S32, "ww", 0, 0),
    WIDE(MAD_WIDE_U32, "wwww", 0, 0), WIDE(MAD_WIDE_S32, "wwww", 0, 0),
    WIDE(INDEX_U32, "www", 31, 0), WIDE(INDEX_S32, "www", 31, 0),
    TEST(EQUAL_32, "ww", 0), TEST(LESS_U32, "ww", 0), TEST(LESS_S32, "ww", 0),
    TEST(EQUAL_64, "wwww", 0), TEST(LESS_U64, "wwww", 0), TEST(LESS_S64, "wwww", 0),
    WORD(AND_32, "ww", 0, 0), WORD(OR_32, "ww", 0, 0), WORD(XOR_32, "ww", 0, 0),
    WIDE(AND_64, "wwww", 0, 0), WIDE(OR_64, "wwww", 0, 0), WIDE(XOR_64, "wwww", 0, 0),
    WORD(SELECT_32, "wwp", 0, 0), WIDE(SELECT_64, "wwwwp", 0, 0),
    WORD(SHL_32, "ww", 0, 0), WORD(SHR_U32, "ww", 0, 0), WORD(SHR_S32, "ww", 0, 0),
    WORD(SHL_32_BY, "w", 31, 0), WORD(SHR_U32_BY, "w", 31, 0), WORD(SHR_S32_BY, "w", 31, 0),
    WIDE(SHL_64_BY, "ww", 31, 0), WIDE(SHR_U64_BY, "ww", 31, 0), WIDE(SHR_S64_BY, "ww", 31, 0),
    WIDE(SHL_WIDE_U32_BY, "w", 31, 0), WIDE(SHL_WIDE_S32_BY, "w", 31, 0),
    WORD(SIGN_EXTEND_BY, "w", 31, 0), WORD(FUNNEL_LEFT, "www", MODE_CLAMP, 0),
    WORD(FUNNEL_RIGHT, "www", MODE_CLAMP, 0), WORD(EXTRACT_32, "www", MODE_SIGNED, 0),
    WORD(INSERT_32, "wwww", 0, 0), WORD(PERMUTE, "www", 0, 0), WORD(COUNT_ONES, "w", 0, 0),
    {OP_AND_PREDICATE, "p", "pp", 0, 0}, {OP_OR_PREDICATE, "p", "pp", 0, 0},
    {OP_XOR_PREDICATE, "p", "pp", 0, 0}, {OP_PREDICATE_NOT, "p", "p", 0, 0},
    {OP_PREDICATE_MOVE, "p", "p", 0, 0}, {OP_PREDICATE_CONSTANT, "p", "", UINT32_MAX, 0},
    WORD(ADD_F32, "ww", MODE_FTZ, 0), WORD(SUB_F32, "ww", MODE_FTZ, 0),
    WORD(MUL_F32, "ww", MODE_FTZ, 0), WORD(FMA_F32, "www", MODE_FTZ | ROUND_DOWN, 0),
    WORD(DIV_F32, "ww", MODE_FTZ, 0), WORD(DIV_APPROX_F32, "ww", MODE_FTZ, 0),
    WORD(SQRT_F32, "w", MODE_FTZ, 0), WORD(RSQRT_F32, "w", MODE_FTZ, 0),
    WORD(MIN_F32, "ww", MODE_FTZ, 0), WORD(MAX_F32, "ww", MODE_FTZ | MODE_NAN, 0),
    WORD(NEG_F32, "w", MODE_FTZ, 0), WORD(ABS_F32, "w", MODE_FTZ, 0),
    TEST(EQUAL_F32, "ww", MODE_FTZ), TEST(UNEQUAL_F32, "ww", MODE_FTZ),
    TEST(LESS_F32, "ww", MODE_FTZ), TEST(LESS_EQUAL_F32, "ww", MODE_FTZ),
    TEST(UNORDERED_F32, "ww", MODE_FTZ),
    WIDE(ADD_F64, "wwww", 0, 0), WIDE(SUB_F64, "wwww", 0, 0), WIDE(MUL_F64, "wwww", 0, 0),
    WIDE(FMA_F64, "wwwwww", 0, 0), WIDE(DIV_F64, "wwww", 0, 0), WIDE(SQRT_F64, "ww", 0, 0),
    TEST(EQUAL_F64, "wwww", 0), TEST(UNEQUAL_F64, "wwww", 0), TEST(LESS_F64, "wwww", 0),
    TEST(LESS_EQUAL_F64, "wwww", 0), TEST(UNORDERED_F64, "wwww", 0),
    WORD(S32_TO_F32, "w", 0, FROM(PTX_S32)), WORD(U32_TO_F32, "w", 0, FROM(PTX_U32)),
    WORD(EX2, "w", MODE_FTZ, 0), WORD(F32_TO_F32, "w", MODE_FTZ, FROM(PTX_F32) | MODE_SATURATE),
    WORD(F32_TO_I32, "w", MODE_FTZ | 3, TO_S32 | MODE_INTEGRAL),
};
// clang-format on

// All that a function reads and writes.
typedef struct Machine {
    _Alignas(SLOT_BYTES) Slot frame[SLOTS];
    u32 predicates[SLOTS];
} Machine;

static _Alignas(SLOT_BYTES) Slot banks[BANK_SCRATCH][SLOTS];
static Operand operands[LENGTH][MOST_OPERANDS];
static Insn insns[LENGTH + 1];
static Handler plain[OP_COUNT];
static u32 handled; // a bit for each instruction that went to its handler
static u64 random_state;

static u32 random_word(void) { return (u32)(hash_mix(++random_state, 1) >> 20); }
static u32 below(u32 limit) { return random_word() % limit; }

// One in `rarity` is at an edge. The others are small counts, or ordinary as floats and doubles.
static u32 random_value(u32 rarity, bool is_count) {
    static const u32 edges[] = {0,          1,          31,         32,         33,
                                0x007fffff, 0x00800000, 0x00800001, 0x3f000000, 0x4effffff,
                                0x4f000000, 0x7e800000, 0x7e800001, 0x7f7fffff, 0x7f800000,
                                0x7fc00000, 0x7fefffff, 0x7ff00000, 0x7fffffff, 0x42f9ffff};
    if (!below(rarity)) return edges[below(COUNT_OF(edges))] | below(2) << 31;
    return is_count ? below(32) : (0x3d000000 + below(0x0a000000)) | (u32)!below(8) << 31;
}

static void fill(Slot slot, bool uniform) {
    u32 rarity = 1U << below(12);
    bool is_count = !below(4);
    FOR_ALL_LANES (lane) slot[lane] = uniform && lane ? slot[0] : random_value(rarity, is_count);
}

static const Insn *run_plainly(Lanes *lanes, const Insn *insn) {
    handled |= 1U << (insn - insns);
    return insn < insns + LENGTH ? plain[insn->op](lanes, insn) : insn + 1;
}

static Operand random_operand(char letter, bool is_source) {
    Bank bank = is_source && letter == 'w' && below(2) ? below(BANK_SCRATCH) : BANK_FRAME;
    return operand_at(bank, below(SLOTS)) | (letter == 'p' ? OPERAND_PREDICATE : 0);
}

static void make_instruction(u32 index) {
    const Signature *signature = &signatures[below(COUNT_OF(signatures))];
    Operand *arg = operands[index];
    u32 mode = signature->mode | (random_word() & signature->options);
    insns[index] = (Insn){.run = run_plainly,
                          .arg = arg,
                          .op = signature->op,
                          .result_count = (u16)strlen(signature->results),
                          .source_count = (u16)strlen(signature->sources),
                          .mode = signature->options == 31 ? MAX(mode, 1) : mode};
    *arg++ = random_operand(*signature->results, false);
    if (signature->results[1])
        *arg++ = operand_at(BANK_FRAME, (operand_slot(*operands[index]) + 1 + below(2)) % SLOTS);
    for (const char *letter = signature->sources; *letter; letter++)
        *arg++ = random_operand(*letter, true);
    if (signature->op == OP_PERMUTE && below(4)) arg[-1] = operand_at(BANK_CONSTANT, SELECTORS);
}

static void enter(Warp *warp, Machine *machine, u32 active) {
    *warp =
        (Warp){.lanes = {.predicates = machine->predicates, .active = active}, .stop = UINTPTR_MAX};
    for (Bank bank = 0; bank < BANK_SCRATCH; bank++)
        lanes_set_bank(&warp->lanes, bank, bank == BANK_FRAME ? machine->frame : banks[bank]);
}

// Runs it plainly, and returns whether the numeric check would want to hear of it.
static bool goes_bad(Lanes *lanes, const Insn *insn) {
    Formula formula;
    u32 in[WARP_SIZE][MOST_OPERANDS];
    bool judged = formula_of(insn, &formula) && formula.to != PTX_PRED, bad = false;
    for (u32 i = 0; judged && i < insn->source_count; i++)
        FOR_ALL_LANES (lane) in[lane][i] = lanes_source(lanes, sources_of(insn)[i])[lane];
    plain[insn->op](lanes, insn);
    FOR_EACH_LANE (lane, judged ? lanes->active : 0)
        bad |= formula_goes_bad(&formula, in[lane],
                                lanes_result(lanes, insn->arg[insn->result_count - 1])[lane]);
    return bad;
}

// Counts, for each operation, the times that machine code ran it.
static void compare_run(Native *native, u32 *native_runs) {
    static Machine got, want;
    static Warp warp;
    u32 shapes[] = {ALL_LANES, random_word() | 1, 1U << below(WARP_SIZE)};
    u32 active = shapes[below(COUNT_OF(shapes))], start = below(2) * below(LENGTH), bad = 0;
    for (u32 slot = 0; slot < SLOTS; slot++) {
        fill(want.frame[slot], false);
        want.predicates[slot] = random_word();
    }
    got = want;
    enter(&warp, &want, active);
    for (u32 i = start; i < LENGTH; i++) bad |= (u32)goes_bad(&warp.lanes, &insns[i]) << i;
    enter(&warp, &got, active);
    handled = 0;
    for (const Insn *pc = insns + start; pc <= insns + LENGTH;)
        pc = native_run(&native, &warp.lanes, pc);
    assert_memory_equal(&got, &want, sizeof got);
    assert_int_equal(bad & ~handled, 0);
    for (u32 i = start; i < LENGTH; i++) native_runs[insns[i].op] += !(handled >> i & 1);
}

static void test_against_plain(void **state) {
    (void)state;
    if (best_simd(SIMD_BEST) < SIMD_AVX2) skip();
    u32 native_runs[OP_COUNT] = {0};
    Code code = {.insns = insns, .insn_count = LENGTH + 1, .constants = *banks[BANK_CONSTANT]};
    arithmetic_handlers(plain, SIMD_PORTABLE, true);
    control_handlers(plain);
    native_set_up(&fast_accesses_portable);
    insns[LENGTH] = (Insn){.run = run_plainly, .op = OP_EXIT};
    for (u32 function = 0; function < FUNCTIONS; function++) {
        for (Bank bank = BANK_CONSTANT; bank < BANK_SCRATCH; bank++)
            for (u32 slot = 0; slot < SLOTS; slot++)
                fill(banks[bank][slot], bank != BANK_WARP && (bank != BANK_CONSTANT || slot));
        u32 selectors = random_word() & (below(8) ? 0x7777 : 0xffff);
        FOR_ALL_LANES (lane) banks[BANK_CONSTANT][SELECTORS][lane] = selectors;
        for (u32 i = 0; i < LENGTH; i++) make_instruction(i);
        Native *native = native_new(&code);
        for (u32 run = 0; run < RUNS; run++) compare_run(native, native_runs);
        native_free(native);
    }
    for (const Signature *each = signatures; each < signatures + COUNT_OF(signatures); each++)
        if (each->op != OP_COUNT_ONES && native_runs[each->op] < 50)
            fail_msg("%s was seldom run as machine code", op_info[each->op].name);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_against_plain)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
