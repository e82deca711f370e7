// What the decoder says of instructions, qualifiers and special registers, and that its tables keep
// their own rules.
#include "base/text.h"
#include "code/decode/special.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static PtxModule *module;

static int free_module(void **state) {
    (void)state;
    ptx_free(module);
    module = NULL;
    return 0;
}

// It lasts until the next call.
static const PtxInstruction *parsed(const char *instruction) {
    Error error;
    char *text = xformat(".version 8.7\n.target sm_90\n.entry k() { %s; }", instruction);
    free_module(NULL);
    module = ptx_parse(text, strlen(text), &error);
    free(text);
    assert_non_null(module);
    const PtxBody *body = ptx_body(module->functions[0], &error);
    assert_non_null(body);
    return body->instructions;
}

static const Decoded *decoded(const char *spelling) { return decode(parsed(spelling)); }

static void an_access_is_described_whole(void **state) {
    (void)state;
    const Decoded *load = decoded("ld.acquire.cluster.shared::cluster.v2.u32");
    assert_int_equal(load->class, CLASS_ACCESS);
    assert_int_equal(load->space, PTX_SHARED);
    assert_int_equal(load->size, 8);
    assert_int_equal(load->semantics, SEMANTICS_ACQUIRE);
    assert_int_equal(load->scope, SCOPE_CLUSTER);
    assert_int_equal(load->effects, EFFECT_ASSIGNS | EFFECT_READS | EFFECT_POLLS | EFFECT_ORDERS |
                                        EFFECT_SHARED | EFFECT_ANY_BLOCK);
    assert_int_equal(decoded("ld.global.nc.f32")->proxy, PROXY_READ_ONLY);
    assert_int_equal(decoded("st.volatile.u8")->scope, SCOPE_SYSTEM);
    assert_int_equal(decoded("red.add.u32")->semantics, SEMANTICS_RELAXED);
}

static void the_longest_name_wins(void **state) {
    (void)state;
    assert_int_equal(decoded("bar.sync")->opcode, OPCODE_BAR_SYNC);
    assert_int_equal(decoded("bar.warp.sync")->opcode, OPCODE_BAR_WARP_SYNC);
    assert_int_equal(decoded("mbarrier.arrive.expect_tx.b64")->opcode, OPCODE_MBARRIER_ARRIVE);
    const Decoded *copy = decoded("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group");
    assert_int_equal(copy->opcode, OPCODE_CP_ASYNC_BULK_TENSOR);
    assert_int_equal(copy->space, PTX_GLOBAL);
    assert_int_equal(copy->source_space, PTX_SHARED);
}

static void what_the_table_lacks_is_unknown(void **state) {
    (void)state;
    assert_int_equal(decoded("frobnicate.u32")->opcode, OPCODE_UNKNOWN);
    assert_int_equal(decoded("cp.sync")->opcode, OPCODE_UNKNOWN);
    assert_string_equal(decoded("ld.global.L2::novel.u32")->unknown, "L2::novel");
    assert_string_equal(decoded("st.global.nc.u32")->unknown, "nc");        // another's
    assert_string_equal(decoded("ld.relaxed.gpu.sys.u32")->unknown, "sys"); // a second scope
    assert_string_equal(decoded("ld.SPACE.u32")->unknown, "SPACE");         // a set's name
    assert_string_equal(decoded("prefetch.global.L3")->unknown, "L3");      // even in a hint
}

static void a_barrier_with_a_count_is_a_gate(void **state) {
    (void)state;
    assert_false(decode_effects(parsed("bar.sync 0")) & EFFECT_GATES);
    assert_true(decode_effects(parsed("bar.sync 1, 64")) & EFFECT_GATES);
}

static void special_registers_match_exactly(void **state) {
    (void)state;
    u32 axis;
    assert_int_equal(decode_special("%tid.z", &axis), SPECIAL_TID);
    assert_int_equal(axis, 2);
    assert_int_equal(decode_special("%envreg2", &axis), SPECIAL_WORKSPACE_LOW);
    assert_int_equal(decode_special("%envreg21", &axis), SPECIAL_ENVREG);
    assert_int_equal(decode_special("%tid", &axis), SPECIAL_UNKNOWN);
    assert_int_equal(decode_special("%clockwork", &axis), SPECIAL_UNKNOWN);
}

static void whatever_is_not_modelled_says_why(void **state) {
    (void)state;
    for (const QualifierRow *row = qualifier_rows; row->set; row++)
        if (row->fate != FATE_MODELLED && !row->note) fail_msg("%s", row->words);
    for (const InstructionRow *row = instruction_rows; row < instruction_rows + OPCODE_COUNT; row++)
        if (row->class == CLASS_HINT && !row->note) fail_msg("%s", row->name);
    for (const SpecialRow *row = special_rows; row < special_rows + SPECIAL_COUNT; row++)
        if (row->fate != FATE_MODELLED && !row->note) fail_msg("%s", row->names);
}

static void each_row_is_found_by_its_name(void **state) {
    (void)state;
    for (Opcode opcode = OPCODE_UNKNOWN + 1; opcode < OPCODE_COUNT; opcode++)
        assert_int_equal(decoded(instruction_rows[opcode].name)->opcode, opcode);
}

static void each_set_is_allowed_somewhere(void **state) {
    (void)state;
    for (const QualifierRow *row = qualifier_rows; row->set; row++) {
        bool allowed = false;
        for (Opcode opcode = OPCODE_UNKNOWN + 1; opcode < OPCODE_COUNT; opcode++)
            allowed |= words_have(instruction_rows[opcode].qualifiers, row->set, strlen(row->set));
        if (!allowed) fail_msg("%s", row->set);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_access_is_described_whole),
        cmocka_unit_test(the_longest_name_wins),
        cmocka_unit_test(what_the_table_lacks_is_unknown),
        cmocka_unit_test(a_barrier_with_a_count_is_a_gate),
        cmocka_unit_test(special_registers_match_exactly),
        cmocka_unit_test(whatever_is_not_modelled_says_why),
        cmocka_unit_test(each_row_is_found_by_its_name),
        cmocka_unit_test(each_set_is_allowed_somewhere),
    };
    return cmocka_run_group_tests(tests, NULL, free_module);
}
