// Launches that stall are taken up again, in any order, and each keeps its own state meanwhile.
#include "base/settings.h"
#include "check/access/lifetime.h"
#include "engine/cpu/cpu.h"
#include "finding/journal.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

void lifetime_watch_host(void) {} // the host layer is not linked in

// Every block waits until words[wait] is set. Its first thread then counts itself in words[tell].
static const char ptx[] = ".version 8.0\n.target sm_90\n.address_size 64\n"
                          ".entry relay(.param .u64 wait, .param .u64 tell) {\n"
                          "  .reg .u64 %a, %b; .reg .u32 %r; .reg .pred %p;\n"
                          "  ld.param.u64 %a, [wait]; ld.param.u64 %b, [tell];\n"
                          "again:\n"
                          "  ld.volatile.global.u32 %r, [%a];\n"
                          "  setp.eq.u32 %p, %r, 0; @%p bra again;\n"
                          "  mov.u32 %r, %tid.x; setp.eq.u32 %p, %r, 0;\n"
                          "  @%p red.global.add.u32 [%b], 1;\n"
                          "  ret;\n}\n";

enum { BLOCKS = 200, WORDS = 3 };

typedef struct Relayed {
    Launch launch;
    u64 params[2];
    void *running;
} Relayed;

static Kernel *kernel;
static Allocation *words;

static int set_up(void **state) {
    (void)state;
    Error error;
    settings()->threads = 4;
    Module *module = module_load(0, &(PtxText){ptx, strlen(ptx), false}, 1, &error);
    kernel = module ? module_kernel(module, "relay", &error) : NULL;
    words = memory_allocate(MEMORY_DEVICE, 0, WORDS * 4, NULL, (Occasion){.call = "test"});
    return !kernel;
}

static u32 *word(u32 index) { return (u32 *)words->data + index; }

static void clear(void) {
    memset(words->data, 0, words->size);
    defined_set(words, 0, words->size);
    journal_reset();
}

static void start(Relayed *one, u32 wait, u32 tell) {
    *one = (Relayed){.launch = {.kernel = kernel,
                                .info = {"relay", .grid = {BLOCKS, 1, 1}, .block = {64, 1, 1}},
                                .params = (const u8 *)one->params,
                                .cluster = {1, 1, 1},
                                .multiprocessors = 8,
                                .resident_blocks = BLOCKS / 2},
                     .params = {words->base + wait * 4, words->base + tell * 4}};
    one->running = cpu_engine()->start(&one->launch);
}

static void expect_step(Relayed *one, LaunchState state, bool moves) {
    Progress progress = cpu_engine()->advance(one->running);
    assert_int_equal(progress.state, state);
    assert_int_equal(progress.moved, moves);
}

static void one_launch_releases_another(void **state) {
    (void)state;
    for (int round = 0; round < 20; round++) {
        Relayed first, second;
        clear();
        start(&first, 1, 2);
        start(&second, 0, 1);
        expect_step(&first, LAUNCH_STALLED, true);
        expect_step(&second, LAUNCH_STALLED, true);
        expect_step(&first, LAUNCH_STALLED, false);
        *word(0) = 1;
        expect_step(&second, LAUNCH_ENDED, true);
        expect_step(&first, LAUNCH_ENDED, true);
        assert_int_equal(cpu_engine()->finish(first.running, &(Standstill){0}), LAUNCH_DONE);
        assert_int_equal(cpu_engine()->finish(second.running, &(Standstill){0}), LAUNCH_DONE);
        assert_int_equal(*word(1), BLOCKS);
        assert_int_equal(*word(2), BLOCKS);
        assert_int_equal(finding_total(UINT32_MAX), 0);
    }
}

static void finishing_a_stalled_launch_spares_the_other(void **state) {
    (void)state;
    Relayed hung, released;
    clear();
    start(&hung, 1, 2);
    start(&released, 0, 2);
    expect_step(&hung, LAUNCH_STALLED, true);
    expect_step(&released, LAUNCH_STALLED, true);
    assert_int_equal(cpu_engine()->finish(hung.running, &(Standstill){0}), LAUNCH_HUNG);
    assert_int_equal(finding_total(1U << FINDING_DEADLOCK), 1);
    *word(0) = 1;
    expect_step(&released, LAUNCH_ENDED, true);
    assert_int_equal(cpu_engine()->finish(released.running, &(Standstill){0}), LAUNCH_DONE);
    assert_int_equal(*word(2), BLOCKS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_launch_releases_another),
        cmocka_unit_test(finishing_a_stalled_launch_spares_the_other),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
