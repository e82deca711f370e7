// Threads that fail an assertion or trap exit, and the rest go on, so that their faults show too.
#include "engine/cpu/operations/builtin.h"

#include "check/words.h"
#include "code/module/condition.h"
#include "engine/cpu/access/substitute.h"
#include "engine/cpu/access/taint.h"
#include "engine/cpu/operations/alloca.h"
#include "engine/cpu/operations/heap.h"
#include "engine/cpu/operations/nested.h"
#include "engine/cpu/operations/print.h"
#include "engine/cpu/schedule/warp.h"
#include "engine/cpu/witness.h"

#include <stdio.h>

enum { MOST_PRINTED_ASSERTS = 1024 };

static u64 key_of(const Warp *warp, const Insn *insn, FindingKind kind) {
    return hash_place(hash_mix(kind, insn->op), warp_place(warp, insn));
}

static const Insn *fail(Warp *warp, const Insn *insn, FindingKind kind, Phrase what,
                        const char *help) {
    const LaunchInfo *launch = &warp->run->launch->info;
    const Place *place = warp_place(warp, insn);
    u32 lanes = warp->lanes.active & ~warp_misled(warp);
    u64 key = key_of(warp, insn, kind);
    run_fail(warp->run, insn->op == OP_BUILTIN ? LAUNCH_ASSERTED : LAUNCH_TRAPPED, false);
    if (warp->run->checks && lanes && !finding_repeat(key, count_bits(lanes))) {
        Finding *finding =
            finding_new(kind, SEVERITY_ERROR, MARK_SYMBOL " %s", launch->kernel, what.text);
        finding_at_device(
            finding, "call", place, "in thread %s of block %s",
            words_index(warp->index * WARP_SIZE + lowest_bit(lanes), launch->block).text,
            words_index(warp->block->index, launch->grid).text);
        Witness witness = witness_at(warp, insn->ptx_index);
        finding_witness(finding, &witness, lowest_bit(lanes));
        finding_at_launch(finding, launch);
        finding_number(finding, "block", (i64)warp->block->index);
        finding_number(finding, "thread", warp->index * WARP_SIZE + lowest_bit(lanes));
        finding_help(finding, "%s. On a GPU this ends the launch, and every later call fails",
                     help);
        finding_send(finding, key, count_bits(lanes));
    }
    warp->block->order.muted = true;
    return warp_exit(warp, insn);
}

static const Insn *run_trap(Lanes *lanes, const Insn *insn) {
    return fail(warp_of(lanes), insn, FINDING_ASSERT, phrase("traps"),
                "see what leads here; a grid-wide sync traps unless the launch is cooperative");
}

const Insn *builtin_bad_call(Warp *warp, const Insn *insn) {
    return fail(warp, insn, FINDING_HOST_POINTER,
                phrase("calls through a pointer that is no device function's"),
                "take a function's address, and construct an object with virtual functions, in "
                "device code");
}

static u32 axis_of(const Warp *warp, Bank bank, u32 slot, u32 lane) {
    return lanes_source(&warp->lanes, operand_at(bank, slot))[lane];
}

// __assertfail(message, file, line, function, size of a character)
static const Insn *fail_assertion(Warp *warp, const Insn *insn) {
    u32 first = lowest_bit(warp->lanes.active);
    char *texts[3];
    if (__atomic_load_n(&warp->run->failed_asserts, __ATOMIC_RELAXED) >= MOST_PRINTED_ASSERTS &&
        finding_repeat(key_of(warp, insn, FINDING_ASSERT), 0))
        return fail(warp, insn, FINDING_ASSERT, (Phrase){0}, NULL); // it is only counted
    for (u32 i = 0; i < COUNT_OF(texts); i++)
        texts[i] = print_read_text(warp, insn->detail, first,
                                   source_wide(warp, insn, i * 2 + i / 2, first));
    FOR_EACH_LANE (lane, warp->run->launch->silent ? 0 : warp->lanes.active) {
        if (__atomic_fetch_add(&warp->run->failed_asserts, 1, __ATOMIC_RELAXED) >=
            MOST_PRINTED_ASSERTS)
            break;
        fprintf(stderr, "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n",
                texts[1], (u32)source_wide(warp, insn, 4, lane), texts[2],
                axis_of(warp, BANK_BLOCK, 0, lane), axis_of(warp, BANK_BLOCK, 1, lane),
                axis_of(warp, BANK_BLOCK, 2, lane), axis_of(warp, BANK_WARP, 0, lane),
                axis_of(warp, BANK_WARP, 1, lane), axis_of(warp, BANK_WARP, 2, lane), texts[0]);
    }
    Phrase what =
        *texts[0] ? phrase("fails the assertion %s", texts[0]) : phrase("fails an assertion");
    for (u32 i = 0; i < COUNT_OF(texts); i++) free(texts[i]);
    return fail(warp, insn, FINDING_ASSERT, what, "find where the value that it tests comes from");
}

static const Insn *run_builtin(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    for (u32 i = 0; i < insn->source_count; i++)
        taint_use(warp, insn, sources_of(insn)[i], USE_ADDRESS);
    if (insn->mode == BUILTIN_ASSERT) return fail_assertion(warp, insn);
    FOR_EACH_LANE (lane, lanes->active) {
        u64 first = insn->mode < NESTED_PREPARE ? source_wide(warp, insn, 0, lane) : 0, result = 0;
        if (insn->mode >= NESTED_PREPARE)
            result = nested_call(warp, insn, lane);
        else if (insn->mode == BUILTIN_PRINTF)
            result = (u32)print_formatted(warp, insn->detail, lane, first,
                                          source_wide(warp, insn, 2, lane));
        else if (insn->mode == BUILTIN_MALLOC)
            result = heap_allocate(warp, insn, first);
        else if (insn->mode == BUILTIN_CONDITION)
            result = warp->run->launch->conditions + condition_offset(first);
        else
            heap_free(warp, insn, lane, first);
        for (u32 i = 0; i < insn->result_count; i++)
            lanes_result(lanes, insn->arg[i])[lane] = (u32)(result >> i * 32);
    }
    for (u32 i = 0; i < insn->result_count; i++) taint_clear(warp, insn->arg[i]);
    return insn + 1;
}

void builtin_end_launch(Run *run) {
    print_flush(run);
    nested_end_launch(run);
    heap_end_launch(run);
    run->deepest.endless = run->result == LAUNCH_UNSUPPORTED;
    if (run->deepest_bytes) report_stack_overflow(&run->deepest);
    run->failed_asserts = run->deepest_bytes = 0;
}

void builtin_handlers(Handler *table) {
    table[OP_BUILTIN] = run_builtin;
    table[OP_TRAP] = run_trap;
    alloca_handlers(table);
}
