// Linking, relocation, reachability and layout.
#include "code/module/module.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define HEAD ".version 8.5\n.target sm_90\n.address_size 64\n"

static Error error;

static Module *load(const char *first, const char *second) {
    PtxText units[] = {{first, strlen(first), false}, {second, strlen(second), false}};
    return module_load(0, units, 2, &error);
}

static u64 word(Module *module, const char *name, size_t index) {
    u64 value;
    memcpy(&value, module_variable(module, name)->data + index * sizeof value, sizeof value);
    return value;
}

static void initialisers_point_across_units(void **state) {
    (void)state;
    Module *module = load(HEAD ".extern .global .u64 b[2]; .extern .func f();\n"
                               ".weak .const .u64 w = 1;\n"
                               ".visible .global .u64 a[3] = {generic(b)+8, f};\n"
                               ".global .u8 packed[8] = {0xFF(b), 0xFF00(b), 0xFF00000000(b)};",
                          HEAD ".extern .global .u64 a[]; .visible .func f() { ret; }\n"
                               ".visible .const .u64 w = 2; .visible .global .u64 b[2] = {a, 5};");
    u64 b = module_variable(module, "b")->base;
    assert_int_equal(word(module, "a", 0), b + 8);
    assert_int_equal(word(module, "a", 2), 0);
    assert_int_equal(word(module, "b", 0), module_variable(module, "a")->base);
    assert_int_equal(word(module, "packed", 0), (b & 0xffff) | (b >> 32 & 0xff) << 16);
    assert_int_equal(word(module, "w", 0), 2);
    assert_int_equal(module_variable(module, "w")->kind, MEMORY_CONSTANT);
    assert_null(module_variable(module, "absent"));

    u64 address = word(module, "a", 1);
    assert_true(module_function_at(module, address)->has_body);
    assert_null(module_function_at(module, address + 1));
    assert_null(module_function_at(module, 0));

    const Allocation *a = module_variable(module, "a");
    module_unload(module);
    assert_false(a->live);
    assert_string_equal(a->name, "a");
}

static void only_strong_definitions_clash(void **state) {
    (void)state;
    assert_null(load(HEAD ".visible .func f() {}", HEAD ".visible .func f() {}"));
    assert_string_equal(error.text, "f is defined in two of the linked units");

    Module *module = load(HEAD ".weak .func w() {} .func p() {}",
                          HEAD ".weak .func w() {} .func p() {} .entry k() { call p; call w; }");
    const Kernel *kernel = module_kernel(module, "k", &error);
    assert_ptr_equal(kernel->reachable[1]->module, kernel->function->module);
    assert_ptr_not_equal(kernel->reachable[2]->module, kernel->function->module);
    module_unload(module);
}

static void an_indirect_call_reaches_functions_whose_address_is_taken(void **state) {
    (void)state;
    Module *module =
        load(HEAD ".func virtual() {} .func stored() {} .func called() { call called; }\n"
                  ".global .u64 table = virtual;\n"
                  ".entry direct() { .reg .b64 p; call called; }\n"
                  ".entry setup() { .reg .b64 p; mov.u64 p, stored; }\n"
                  ".entry indirect() { .reg .b64 p; P: .callprototype _ (); call p, (), P; }",
             HEAD);
    assert_int_equal(module_kernel(module, "direct", &error)->reachable_count, 2);
    const Kernel *kernel = module_kernel(module, "indirect", &error);
    assert_int_equal(kernel->reachable_count, 3);
    assert_string_equal(kernel->reachable[1]->name, "virtual");
    assert_string_equal(kernel->reachable[2]->name, "stored");
    assert_null(module_kernel(module, "called", &error));
    module_unload(module);
}

static void layout_follows_alignment(void **state) {
    (void)state;
    Module *module =
        load(HEAD ".shared .align 8 .b8 far[8]; .shared .b8 unused[99];\n"
                  ".extern .shared .align 128 .b8 dynamic[];\n"
                  ".func f() { x [far], dynamic; }\n"
                  ".entry k(.param .u8 c, .param .align 16 .b8 s[20], .param .u64 p) {\n"
                  "  .local .align 8 .b8 depot[24]; .shared .b8 near[3]; x near; call f; }\n"
                  ".entry huge() { .shared .b8 s[5000000000]; x s; }",
             HEAD);
    const Kernel *kernel = module_kernel(module, "k", &error);
    assert_ptr_equal(module_kernel(module, "k", &error), kernel);
    assert_memory_equal(kernel->param_offsets, ((u32[]){0, 16, 40}), 3 * sizeof(u32));
    assert_int_equal(kernel->param_bytes, 48);
    assert_int_equal(kernel->shared_count, 2);
    assert_int_equal(kernel->shared[0].offset, SHARED_RESERVED_BYTES);
    assert_int_equal(kernel->shared[1].offset, SHARED_RESERVED_BYTES + 8);
    assert_int_equal(kernel->static_shared_bytes, 16);
    assert_int_equal(kernel->dynamic_shared_offset, SHARED_RESERVED_BYTES + 128);
    assert_int_equal(kernel->local_bytes, 24);
    assert_null(module_kernel(module, "huge", &error));
    assert_non_null(strstr(error.text, "shared memory; the limit is"));
    module_unload(module);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(initialisers_point_across_units),
        cmocka_unit_test(only_strong_definitions_clash),
        cmocka_unit_test(an_indirect_call_reaches_functions_whose_address_is_taken),
        cmocka_unit_test(layout_follows_alignment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
