#include "engine/cpu/operations/handlers.h"

#include "engine/cpu/access/transfer.h"
#include "engine/cpu/fast.h"
#include "engine/cpu/operations/arith/arith.h"
#include "engine/cpu/operations/async.h"
#include "engine/cpu/operations/builtin.h"
#include "engine/cpu/operations/collective.h"
#include "engine/cpu/operations/control.h"
#include "engine/cpu/operations/matrix/matrix.h"
#include "engine/cpu/operations/texture/texture.h"
#include "engine/cpu/schedule/barrier.h"

static Handler handlers[OP_COUNT];
static FastChoice *choose_access, *choose_warp;

static Simd best_simd(Simd wanted) {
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
    if (!choose_access || insn->result_count != 1 || !operand_is_predicate(insn->arg[0]))
        return false;
    return (insn[1].op == OP_BRANCH_IF || insn[1].op == OP_BRANCH_UNLESS) &&
           insn[1].arg[0] == insn->arg[0];
}

Handler handler_for(Insn *insn) {
    insn->decides = decides_branch(insn);
    Handler fast = choose_access ? choose_access(insn) : NULL;
    if (!fast && choose_warp) fast = choose_warp(insn);
    return fast ? fast : handlers[insn->op];
}

void handlers_set_up(void) {
    Simd simd = best_simd(settings()->simd);
    arithmetic_handlers(handlers, simd, settings()->plain_paths);
    control_handlers(handlers);
    barrier_handlers(handlers);
    async_handlers(handlers);
    builtin_handlers(handlers);
    matrix_handlers(handlers, simd);
    texture_handlers(handlers);
    for (u32 op = 0; op < OP_COUNT; op++) {
        if (op_info[op].family == FAMILY_ACCESS) handlers[op] = run_access;
        if (op_info[op].family == FAMILY_COLLECTIVE) handlers[op] = run_collective;
    }
    if (!settings()->plain_paths) choose_warp = FAST_FOR(simd, fast_warp);
    if (choose_warp && !settings()->perf) choose_access = FAST_FOR(simd, fast_access);
}
