#include "engine/cpu/operations/alloca.h"

#include "check/words.h"
#include "engine/cpu/access/taint.h"
#include "engine/cpu/schedule/warp.h"

#include <inttypes.h>

static u32 first_block(const Code *code) { return code->object_count - ALLOCA_BLOCKS; }
static u32 table_offset(const Code *code) { return code->objects[first_block(code)].offset; }

// The slot of a frame's local memory that holds this offset.
static u32 slot_at(const CallContext *frame, u32 offset) {
    return frame->base + frame->code->register_slots + offset / 4;
}

static u32 *table_word(const Warp *warp, const CallContext *frame, u32 index, u32 lane) {
    return &warp->stack.slots[slot_at(frame, table_offset(frame->code)) + index][lane];
}

// A call leaves its frame unwritten, and so with no blocks.
static u32 block_count(const Warp *warp, const CallContext *frame, u32 lane) {
    if (!frame->code->has_alloca) return 0;
    bool unwritten = warp->stack.predicates[slot_at(frame, table_offset(frame->code))] >> lane & 1;
    return unwritten ? 0 : *table_word(warp, frame, 0, lane);
}

static void set_block_count(Warp *warp, u32 lane, u32 count) {
    const CallContext *frame = warp->context;
    warp->stack.predicates[slot_at(frame, table_offset(frame->code))] &= ~(1U << lane);
    *table_word(warp, frame, 0, lane) = count;
}

static LocalObject block_at(const Warp *warp, const CallContext *frame, u32 index, u32 lane) {
    return (LocalObject){*table_word(warp, frame, 1 + 2 * index, lane),
                         *table_word(warp, frame, 2 + 2 * index, lane)};
}

bool frame_object(const Warp *warp, const CallContext *owner, u32 name, u32 lane,
                  LocalObject *object) {
    u32 index = name - owner->first_object;
    *object = owner->code->objects[index];
    if (!owner->code->has_alloca || index < first_block(owner->code)) return true;
    index -= first_block(owner->code);
    if (index >= block_count(warp, owner, lane)) return false;
    *object = block_at(warp, owner, index, lane);
    return true;
}

static u32 bytes_in_use(const Warp *warp, const CallContext *frame, u32 lane) {
    u32 count = block_count(warp, frame, lane);
    if (!count) return 0;
    LocalObject last = block_at(warp, frame, count - 1, lane);
    return last.offset + last.size - table_offset(frame->code) - ALLOCA_TABLE_BYTES;
}

static COLD void report_overflow(Warp *warp, const Insn *insn, u32 lane, u64 size, u64 needed) {
    enum { LARGEST_STACK = 512 << 10 };
    const Launch *launch = warp->run->launch;
    const Place *place = warp_place(warp, insn);
    u64 key = hash_place(FINDING_STACK_OVERFLOW, place);
    if (!warp_checks(warp, CHECK_MEMORY) || finding_repeat(key, 1)) return;
    Finding *finding =
        finding_new(FINDING_STACK_OVERFLOW, SEVERITY_ERROR,
                    MARK_SYMBOL " calls alloca, and overflows the stack of %s that each thread has",
                    launch->info.kernel, words_count(launch->stack_limit, "byte").text);
    finding_at_device(
        finding, "call", place, "%s asks for %s here",
        words_thread(&launch->info, warp->block->index, warp->index * WARP_SIZE + lane).text,
        words_count(size, "byte").text);
    finding_at_launch(finding, &launch->info);
    if (needed >= LARGEST_STACK)
        finding_help(finding, "a stack has at most 512 KiB. Check the size, or use global memory");
    else
        finding_help(finding,
                     "the driver cannot size the stack for alloca. Before the launch, call "
                     "cudaDeviceSetLimit(cudaLimitStackSize, %" PRIu64
                     "), or more if other threads ask for more",
                     align_up(needed + 256, 1024));
    finding_send(finding, key, 1);
}

static void check_stack(Warp *warp, const Insn *insn, u32 lane, u64 size) {
    u64 needed = warp->context->stack.least + MIN(size, UINT32_MAX);
    for (const CallContext *frame = warp->context; frame; frame = frame->parent)
        needed += bytes_in_use(warp, frame, lane);
    if (needed > warp->run->launch->stack_limit) report_overflow(warp, insn, lane, size, needed);
}

// Returns its address, or 0 if the frame has no room.
static u64 add_block(Warp *warp, u32 lane, u64 size, u32 alignment) {
    const CallContext *frame = warp->context;
    u32 count = block_count(warp, frame, lane),
        start = table_offset(frame->code) + ALLOCA_TABLE_BYTES;
    u64 offset = align_up(start + bytes_in_use(warp, frame, lane), alignment);
    if (count == ALLOCA_BLOCKS || size > ALLOCA_BYTES || offset + size > start + ALLOCA_BYTES)
        return 0;
    *table_word(warp, frame, 1 + 2 * count, lane) = (u32)offset;
    *table_word(warp, frame, 2 + 2 * count, lane) = (u32)size;
    set_block_count(warp, lane, count + 1);
    for (u32 at = (u32)offset; at < offset + size; at += 4) {
        warp->stack.predicates[slot_at(frame, at)] |= 1U << lane;
        warp->stack.spoiled[slot_at(frame, at)] &= ~(1U << lane);
    }
    u64 high = WINDOW_LOCAL | (frame->first_object + first_block(frame->code) + count);
    return high << 32 | (WINDOW_MIDDLE + offset);
}

static const Insn *run_alloca(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    for (u32 i = 0; i < insn->source_count; i++)
        taint_use(warp, insn, sources_of(insn)[i], USE_ADDRESS);
    FOR_EACH_LANE (lane, lanes->active) {
        u64 size = source_wide(warp, insn, 0, lane);
        check_stack(warp, insn, lane, size);
        u64 address = add_block(warp, lane, size, insn->mode);
        if (!address) return warp_refuse(warp, insn, "so much memory from alloca in one call");
        for (u32 i = 0; i < 2; i++)
            lanes_result(lanes, insn->arg[i])[lane] = (u32)(address >> i * 32);
    }
    for (u32 i = 0; i < 2; i++) taint_clear(warp, insn->arg[i]);
    return insn + 1;
}

static const Insn *run_stack_save(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    FOR_EACH_LANE (lane, lanes->active)
        lanes_result(lanes, insn->arg[0])[lane] = block_count(warp, warp->context, lane);
    taint_clear(warp, insn->arg[0]);
    return insn + 1;
}

static const Insn *run_stack_restore(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    FOR_EACH_LANE (lane, lanes->active) {
        u32 count = source_word(warp, insn, 0, lane);
        if (count < block_count(warp, warp->context, lane)) set_block_count(warp, lane, count);
    }
    return insn + 1;
}

void alloca_handlers(Handler *table) {
    table[OP_ALLOCA] = run_alloca;
    table[OP_STACK_SAVE] = run_stack_save;
    table[OP_STACK_RESTORE] = run_stack_restore;
}
