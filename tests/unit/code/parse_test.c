// The parser on PTX as compilers and inline assembly write it, and on input that it must refuse.
#include "code/ptx/ptx.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define HEAD ".version 8.5\n.target sm_90a\n.address_size 64\n"
#define KERNEL(body) HEAD ".entry k() {\n" body "\n}\n"

static PtxModule *module;
static Error error;

static int release(void **state) {
    (void)state;
    ptx_free(module);
    module = NULL;
    return 0;
}

// The body of the text's last function, or NULL.
static const PtxBody *try_parse(const char *text) {
    release(NULL);
    module = ptx_parse(text, strlen(text), &error);
    if (!module || !module->function_count) return NULL;
    return ptx_body(module->functions[module->function_count - 1], &error);
}

static const PtxInstruction *parse(const char *text) {
    const PtxBody *body = try_parse(text);
    if (!body) fail_msg("%s", error.text);
    return body->instructions;
}

static void assert_refused(const char *text, const char *reason) {
    assert_null(try_parse(text));
    if (!strstr(error.text, reason)) fail_msg("'%s' lacks '%s'", error.text, reason);
}

static void header_and_signature(void **state) {
    (void)state;
    parse("\xef\xbb\xbf// \xe4\xb8\xad\r\n.version 8.5\r\n.target sm_90a, debug\r\n"
          ".visible .entry k(.param .u64 .ptr.global.align 16 p, .param .align 16 .b8 s[24]);\r\n"
          ".visible .entry k(.param .u64 .ptr.global.align 16 p, .param .align 16 .b8 s[24])\r\n"
          ".maxntid 128, 2 .minnctapersm 3 .reqnctapercluster 2 .explicitcluster\r\n"
          "{ /* } */ ret; // }\r\n}");
    assert_int_equal(module->version, 85);
    assert_int_equal(module->target, 90);
    assert_true(module->debug);
    assert_int_equal(module->function_count, 1);
    const PtxFunction *k = module->functions[0];
    assert_true(k->is_kernel && k->explicit_cluster);
    assert_int_equal(k->params[0]->alignment, 8);
    assert_int_equal(k->params[1]->alignment, 16);
    assert_int_equal(k->params[1]->size, 24);
    assert_memory_equal(k->max_threads, ((u32[]){128, 2, 1}), sizeof k->max_threads);
    assert_memory_equal(k->cluster, ((u32[]){2, 1, 1}), sizeof k->cluster);
    assert_int_equal(k->min_blocks, 3);
}

static void operand_forms(void **state) {
    (void)state;
    const PtxInstruction *code = parse(KERNEL(".reg .pred p; .reg.b64 %rd<12>; .reg .v2 .f32 v;\n"
                                              ".shared .b8 tile[64];\n"
                                              ".pragma \"used_bytes_mask 0xf0\";\n"
                                              "@!p ld.shared::cta.v2.f32 {v.y, _}, [%rd11+-4];\n"
                                              "x %rd1|p, [tile+2*4], %tid.x, -%rd2.b1, v, tile+3;\n"
                                              "x 0f3F800000, -1.5, -1, [%rd0, {%rd1, 7}];"));
    assert_string_equal(code[0].opcode, "ld");
    assert_string_equal(code[0].qualifiers[0], "shared::cta");
    assert_int_equal(code[0].qualifier_count, 2);
    assert_int_equal(code[0].types[0], PTX_F32);
    assert_int_equal(code[0].ptx_line, 8);
    assert_int_equal(code[0].used_bytes, 0xf0);
    assert_int_equal(code[1].used_bytes, 0);
    assert_true(code[0].guard->negated);
    const PtxOperand *o = code[0].operands;
    assert_int_equal(o[0].items[0].index, 14);
    assert_int_equal(o[0].items[1].kind, PTX_OPERAND_SINK);
    assert_int_equal(o[1].items[0].index, 12);
    assert_int_equal(o[1].value, -4);
    o = code[1].operands;
    assert_int_equal(o[0].kind, PTX_OPERAND_PAIR);
    assert_string_equal(o[1].items[0].variable->name, "tile");
    assert_int_equal(o[1].value + o[1].items[0].value, 8);
    assert_string_equal(o[2].name, "%tid.x");
    assert_true(o[3].negated);
    assert_string_equal(o[3].name, "b1");
    assert_int_equal(o[4].count, 2);
    assert_int_equal(o[5].value, 3);
    o = code[2].operands;
    assert_int_equal(o[0].kind, PTX_OPERAND_F32);
    assert_int_equal(o[0].value, 0x3f800000);
    assert_int_equal(o[1].value, 0xbff8000000000000);
    assert_int_equal(o[2].value, UINT64_MAX);
    assert_int_equal(o[3].items[1].items[1].value, 7);
}

static void constant_expressions(void **state) {
    (void)state;
    const PtxInstruction *code = parse(KERNEL("x 1+2*3, (1<<4)|1, -8>>1, -8/3, 017, 0b101, 0xFFU,"
                                              "  -1<0 ? WARP_SZ : 0, -1<0U, ~0 % 10, 7-2-1;"));
    const i64 expected[] = {7, 17, -4, -2, 15, 5, 255, 32, 0, 5, 4};
    assert_int_equal(code->operand_count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_int_equal(code->operands[i].value, expected[i]);
}

static void scopes_hide_registers_and_labels(void **state) {
    (void)state;
    const PtxInstruction *code = parse(KERNEL(".reg .b32 %r<9>, t;\n"
                                              "L: x t;\n"
                                              "{ .reg .b32 t, %r<2>; x L, t, %r1, %r5, END; L: }\n"
                                              "{ L: x L; }\n"
                                              "x L, t, %r1; END:"));
    const u32 inner[] = {2, 10, 12, 5, 4}, outer[] = {0, 9, 1};
    for (u32 i = 0; i < 5; i++) assert_int_equal(code[1].operands[i].index, inner[i]);
    assert_int_equal(code[2].operands[0].index, 2);
    for (u32 i = 0; i < 3; i++) assert_int_equal(code[3].operands[i].index, outer[i]);
}

static void a_range_declares_each_variable(void **state) {
    (void)state;
    const PtxInstruction *code = parse(KERNEL("{ .param .u64 %P<2>; x %P0, %P1; }"));
    assert_string_equal(code[0].operands[0].variable->name, "%P0");
    assert_string_equal(code[0].operands[1].variable->name, "%P1");
    assert_int_equal(code[0].operands[1].variable->size, 8);
}

static void calls_and_target_lists(void **state) {
    (void)state;
    const PtxInstruction *code =
        parse(HEAD ".func g();\n.func (.reg .b32 r) f(.reg .b64 a) {\n"
                   "P: .callprototype (.param .b32 _) _ (.param .b64 _);\n"
                   "T: .branchtargets A, B;\n"
                   "A: call (r), a, (a), P; B: call.uni g, (); brx.idx r, T; }");
    assert_int_equal(module->functions[1]->params[0]->reg, 1);
    assert_int_equal(code[0].operands[1].index, 1);
    assert_int_equal(code[0].operands[3].kind, PTX_OPERAND_LIST);
    assert_ptr_equal(code[1].operands[0].function, module->functions[0]);
    assert_int_equal(code[2].operands[1].items[1].index, 1);
}

static void initialisers(void **state) {
    (void)state;
    parse(HEAD ".global .s16 a[][2] = {{1}, {-1, 2}, {3}};\n"
               ".const .f32 f[2] = {1.0, 2};\n"
               ".global .attribute(.managed) .u8 p[9] = {0xFF00(0x1234), 0xFF00(generic(a)+4)};\n"
               ".entry k() {}");
    const PtxVariable *const *v = module->variables;
    assert_int_equal(v[0]->size, 12);
    assert_int_equal(v[0]->initial_size, 10);
    assert_memory_equal(v[0]->initial, ((i16[]){1, 0, -1, 2, 3}), 10);
    assert_memory_equal(v[1]->initial, ((float[]){1, 2}), 8);
    assert_true(v[2]->managed);
    assert_int_equal(v[2]->initial[0], 0x12);
    const PtxRelocation *r = v[2]->relocations;
    assert_true(r->generic && r->variable == v[0]);
    assert_true(r->offset == 1 && r->size == 1 && r->first_byte == 1 && r->addend == 4);
}

static void inlining_chains_outlive_the_module(void **state) {
    (void)state;
    const PtxInstruction *code = parse(
        KERNEL("x; .loc 1 10 3\n x;\n"
               ".loc 2 20 1, function_name $S, inlined_at 1 10 3\n"
               ".loc 2 30 1, function_name $S+1, inlined_at 2 20 1\n x;\n"
               ".loc 1 10 3\n .loc 1 0 3\n x;") ".file 1 \"my dir/\\344\\270\\255.cu\", 1, 2\n"
                                                ".file 2 \"lib\" \"a.h\"\n"
                                                ".section .debug_info { .b32 .debug_abbrev }\n"
                                                ".section .debug_str { $S: .b8 102,103,0 }");
    assert_null(code[0].place->file);
    assert_ptr_equal(code[3].place, code[1].place);
    const Place *place = code[2].place, *user = code[1].place;
    release(NULL);
    assert_string_equal(place->file, "lib/a.h");
    assert_string_equal(place->function, "g");
    assert_string_equal(place->caller->function, "fg");
    assert_ptr_equal(place->caller->caller, user);
    assert_string_equal(user->file, "my dir/\xe4\xb8\xad.cu");
    assert_string_equal(user->function, "k");
    assert_true(user->line == 10 && user->column == 3);
}

// Lines 10 and 11 both call f, which calls g. The copy of these lines names only f's position.
static void copied_code_keeps_its_callers(void **state) {
    (void)state;
#define CALL_AT(line) ".loc 1 " #line " 3\n .loc 1 20 1, inlined_at 1 " #line " 3\n" IN_G
#define IN_G ".loc 1 30 1, inlined_at 1 20 1\n x;\n"
#define LOOP_HEAD ".loc 1 9 1\n"
    const PtxInstruction *code =
        parse(KERNEL(LOOP_HEAD CALL_AT(10) CALL_AT(11) LOOP_HEAD IN_G IN_G) ".file 1 \"a.cu\"");
    for (int i = 0; i < 4; i++) assert_int_equal(code[i].place->caller->caller->line, 10 + i % 2);
    release(NULL);
}

static void a_bad_body_spoils_only_itself(void **state) {
    (void)state;
    parse(HEAD ".entry bad() { # }\n.entry good() { ret; }");
    for (int attempt = 0; attempt < 2; attempt++) {
        error.text[0] = 0;
        assert_null(ptx_body(module->functions[0], &error));
        assert_string_equal(error.text, "line 4 of the PTX: unexpected byte 0x23");
    }
}

static void bad_input_is_explained(void **state) {
    (void)state;
    assert_refused("", "expected '.version'");
    assert_refused(HEAD ".entry k() { ret;", "line 4 of the PTX: this '{' is not closed");
    assert_refused(HEAD "/* ", "comment is not closed");
    assert_refused(".version 8.0 .address_size 32", "only 64-bit");
    assert_refused(HEAD ".global .b8 a[2] = {1, 2, 3};", "too many values");
    assert_refused(HEAD ".global .align 3 .b8 a;", "power of two");
    assert_refused(HEAD ".global .u64 a = b;", "'b' is not declared");
    assert_refused(HEAD ".entry k() {} .entry k() {}", "'k' is defined twice");
    assert_refused(KERNEL("bra L;\n{ L: }"), "line 5 of the PTX: 'L' is not declared");
    assert_refused(KERNEL("L: L:"), "defined twice");
    assert_refused(KERNEL("T: .branchtargets T;"), "names another list");
    assert_refused(KERNEL(".reg .b64 %rd<2>; ld %rd1, [%rd2];"), "'%rd2' is not declared");
    assert_refused(KERNEL("x 1/0;"), "divided by zero");
    assert_refused(KERNEL("x 0f3F80;"), "not a number");
    assert_refused(KERNEL("x 99999999999999999999;"), "not a number");
}

static void assert_repetition_refused(const char *start, const char *piece, const char *closer) {
    enum { TIMES = 100000 };
    char *text = xalloc(TIMES * 8), *end = stpcpy(stpcpy(text, HEAD ".entry k() {"), start);
    for (int i = 0; i < TIMES; i++) end = stpcpy(end, piece);
    for (int i = 0; i < TIMES; i++) end = stpcpy(end, closer);
    stpcpy(end, "1; }");
    assert_refused(text, "the limit of");
    free(text);
}

static void limits_are_enforced(void **state) {
    (void)state;
    assert_repetition_refused("", "{", "}");
    assert_repetition_refused("x ", "{", "}");
    assert_repetition_refused("x ", "[", "");
    assert_repetition_refused("x ", "(", "");
    assert_repetition_refused("x ", "-", "");
    assert_repetition_refused("x ", "1?1:", "");
    assert_repetition_refused("x ", "1,", "");
    assert_repetition_refused("x", ".a", "");
    assert_repetition_refused(".local .b8 a", "[1]", "");
    assert_refused(KERNEL(".reg .b32 %r<4000000000>;"), "the limit of");
    assert_refused(HEAD ".global .b64 a[4294967296][4294967296];", "the limit of");
    assert_refused(HEAD ".global .b8 a[2][1000000000] = {{1}, {1}};", "the limit of");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(header_and_signature),
        cmocka_unit_test(operand_forms),
        cmocka_unit_test(constant_expressions),
        cmocka_unit_test(scopes_hide_registers_and_labels),
        cmocka_unit_test(a_range_declares_each_variable),
        cmocka_unit_test(calls_and_target_lists),
        cmocka_unit_test(initialisers),
        cmocka_unit_test(inlining_chains_outlive_the_module),
        cmocka_unit_test(copied_code_keeps_its_callers),
        cmocka_unit_test(a_bad_body_spoils_only_itself),
        cmocka_unit_test(bad_input_is_explained),
        cmocka_unit_test(limits_are_enforced),
    };
    return cmocka_run_group_tests(tests, NULL, release);
}
