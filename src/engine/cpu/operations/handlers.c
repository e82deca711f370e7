#include "engine/cpu/operations/handlers.h"

#include "engine/cpu/access/subscript.h"
#include "engine/cpu/access/transfer.h"
#include "engine/cpu/debug/stub.h"
#include "engine/cpu/fast.h"
#include "engine/cpu/native/native.h"
#include "engine/cpu/operations/arith/arith.h"
#include "engine/cpu/operations/async.h"
#include "engine/cpu/operations/builtin.h"
#include "engine/cpu/operations/cancel.h"
#include "engine/cpu/operations/collective.h"
#include "engine/cpu/operations/control.h"
#include "engine/cpu/operations/matrix/matrix.h"
#include "engine/cpu/operations/texture/texture.h"
#include "engine/cpu/operations/tmem/tmem.h"
#include "engine/cpu/schedule/barrier.h"

static Handler handlers[OP_COUNT];
static FastChoice *choose_access, *choose_warp;
static Observers observers;

Simd best_simd(Simd wanted) {
    Simd best = SIMD_PORTABLE;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi2"))
        best = SIMD_AVX2;
    if (best == SIMD_AVX2 && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"))
        best = SIMD_AVX512;
#endif
    return wanted == SIMD_BEST ? best : MIN(wanted, best);
}

static bool decides_branch(const Insn *insn) {
    if (!choose_access || settings()->perf || insn->result_count != 1 ||
        !operand_is_predicate(insn->arg[0]))
        return false;
    return (insn[1].op == OP_BRANCH_IF || insn[1].op == OP_BRANCH_UNLESS) &&
           insn[1].arg[0] == insn->arg[0];
}

// Only the general path shows an access to observers.
static bool is_observed(const Insn *insn) {
    if (insn->op != OP_LOAD && insn->op != OP_STORE && insn->op != OP_ATOMIC) return false;
    Touch touch = insn->op == OP_LOAD    ? TOUCH_READ
                  : insn->op == OP_STORE ? TOUCH_WRITE
                                         : TOUCH_ATOMIC;
    return observers_want(&observers, insn->detail, touch);
}

Handler handler_for(Insn *insn) {
    insn->decides = decides_branch(insn);
    Handler fast = choose_access && !is_observed(insn) ? choose_access(insn) : NULL;
    if (!fast && choose_warp) fast = choose_warp(insn);
    return fast ? fast : handlers[insn->op];
}

void handlers_set_up(void) {
    Simd simd = best_simd(settings()->simd);
    arithmetic_handlers(handlers, simd, settings()->plain_paths);
    observers = observers_in_use();
    control_handlers(handlers);
    handlers[OP_SUBSCRIPT] = run_subscript;
    stub_handlers(handlers);
    barrier_handlers(handlers);
    async_handlers(handlers);
    builtin_handlers(handlers);
    matrix_handlers(handlers, simd);
    tmem_handlers(handlers);
    cancel_handlers(handlers);
    texture_handlers(handlers);
    for (u32 op = 0; op < OP_COUNT; op++) {
        if (op_info[op].family == FAMILY_ACCESS) handlers[op] = run_access;
        if (op_info[op].family == FAMILY_COLLECTIVE) handlers[op] = run_collective;
    }
    if (!settings()->plain_paths) choose_warp = FAST_FOR(simd, fast_warp);
    if (choose_warp) taint_set_up(FAST_FOR(simd, taint_follow));
    if (choose_warp) choose_access = FAST_FOR(simd, fast_access);
    if (!settings()->debugging && choose_warp && settings()->simd == SIMD_BEST && simd >= SIMD_AVX2)
        native_set_up(FAST_FOR(simd, &fast_accesses));
}
