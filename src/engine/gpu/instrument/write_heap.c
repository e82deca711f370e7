// malloc and free, for blocks that end within their launch. They lie one after another in a window
// of their own, with gaps between, and no address is given twice. For each HEAP_GRAIN bytes, a word
// in Table.heap_ends says where the live block there ends, or is 0.
//
// The host learns nothing of these blocks. So the launch is unfit for the GPU, and goes to the CPU,
// if it leaves one allocated, stores a pointer to one outside the heap, or frees any other.
//
// Each block has a race cell in the gap after it. Every access reads that, and its free writes it.
#include "engine/gpu/instrument/builder.h"

#include <inttypes.h>

#define HEAP_USE(field) (offsetof(BatchVerdict, heap) + offsetof(HeapUse, field))

static const char *heap_window(Builder *builder) {
    return builder_format(builder, "table+%zu", builder->heap_root * sizeof(Window));
}

bool may_be_in_heap(const Builder *builder, const StepAccess *access) {
    return uses_heap(builder) && access->spaces >> PTX_GLOBAL & 1 &&
           (!has_one_root(access) || access->from.roots >> builder->heap_root & 1);
}

// Leaves in d0 the distance of an address from the start of the heap, and in p2 whether it is in
// it.
static void put_heap_offset(Builder *builder, const char *address, i64 offset) {
    PUT_WINDOW_LOAD(builder, heap_window(builder), "d1", base);
    PUT_WINDOW_LOAD(builder, heap_window(builder), "d2", size);
    put(builder, "add.s64 d0, %s, %" PRId64 "; sub.s64 d0, d0, d1; setp.lt.u64 p2, d0, d2;",
        address, offset);
}

// For the offset in d0, leaves in d1 the address of its block's end.
static void put_place_of_end(Builder *builder) {
    PUT_TABLE_LOAD(builder, "d2", heap_ends);
    put(builder, "div.u64 d1, d0, %d; mad.lo.s64 d1, d1, 4, d2;", HEAP_GRAIN);
}

// Gives that word the value, and likewise those of the grains up to the offset in heap_end.
static void put_ends(Builder *builder, const char *value) {
    const char *label = new_label(builder);
    put(builder, "cvt.u32.u64 w0, d0; %s: st.global.u32 [d1], %s; add.s64 d1, d1, 4;", label,
        value);
    put(builder, "add.s32 w0, w0, %d; setp.lt.u32 p0, w0, heap_end; @p0 bra %s;", HEAP_GRAIN,
        label);
}

static void give_up_as_unfit(Builder *builder, const char *predicate) {
    put(builder, "@%s st.volatile.global.u32 [verdict+%zu], 1;", predicate, HEAP_USE(is_unfit));
    put_give_up(builder, predicate);
}

// If heap_end is not 0.
static void meet_in_block_cell(Builder *builder, Meeting meeting) {
    if (!checks(builder, CHECK_RACE)) return;
    PUT_WINDOW_LOAD(builder, heap_window(builder), "d0", cells);
    PUT_WINDOW_LOAD(builder, heap_window(builder), "w0", shift);
    put(builder, "setp.ne.u64 p0, d0, 0; setp.ne.and.u32 p0, heap_end, 0, p0;");
    put(builder, "add.s32 w1, heap_end, %d; shr.u32 w1, w1, w0; mad.wide.u32 d0, w1, %d, d0;",
        HEAP_GRAIN, RACE_CELL_BYTES);
    put(builder, "or.b32 w1, me, %u; or.b32 w3, stamp, %u; mov.b64 d1, 0;", meeting | meeting << 3,
        meeting);
    put(builder,
        "@p0 call (d1), meet_global, (d0, 1, w1, w3, first_stamp); setp.ne.u64 p1, d1, 0;");
    put_suspicion(builder, SUSPECT_RACE, "p1");
}

void write_malloc(Builder *builder, const KernelStep *step) {
    const PtxOperand *operands = step->instruction.operands;
    const char *size = text_of_operand(builder, operands + 1);
    PUT_TABLE_LOAD(builder, "d2", heap_limit);
    put(builder, "min.u64 d3, %s, d2; add.s64 d3, d3, 1;", size);
    put(builder, "atom.global.add.u64 d0, [verdict+%zu], d3; add.s64 d0, d0, d3;", HEAP_USE(live));
    put(builder, "setp.gt.u64 p0, d0, d2;");
    give_up_as_unfit(builder, "p0");
    put(builder, "add.s64 d3, %s, %d; and.b64 d3, d3, %d;", size, HEAP_GAP + HEAP_GRAIN - 1,
        -HEAP_GRAIN);
    PUT_WINDOW_LOAD(builder, heap_window(builder), "d2", size);
    put(builder, "atom.global.add.u64 d0, [verdict+%zu], d3; add.s64 d0, d0, %d;", HEAP_USE(taken),
        HEAP_GAP);
    put(builder, "add.s64 d3, d3, d0; setp.gt.u64 p0, d3, d2;");
    put_give_up(builder, "p0");
    put(builder, "add.s64 d3, d0, %s; cvt.u32.u64 heap_end, d3;", size);
    put_place_of_end(builder);
    put_ends(builder, "heap_end");
    PUT_WINDOW_LOAD(builder, heap_window(builder), "d1", base);
    put(builder, "add.s64 %s, d0, d1;", text_of_operand(builder, operands));
}

void write_free(Builder *builder, const KernelStep *step) {
    const char *pointer = text_of_operand(builder, step->instruction.operands),
               *done = new_label(builder);
    put(builder, "setp.eq.u64 p0, %s, 0; @p0 bra %s;", pointer, done);
    put_heap_offset(builder, pointer, 0);
    put(builder,
        "and.b64 d1, d0, %d; setp.eq.and.u64 p2, d1, 0, p2; setp.ne.and.u64 p2, d0, 0, p2;",
        HEAP_GRAIN - 1);
    put_place_of_end(builder);
    // A block starts after a gap.
    put(builder, "mov.u32 w0, 1; @p2 ld.global.u32 w0, [d1+-4]; setp.eq.u32 p2, w0, 0;");
    put(builder, "mov.u32 heap_end, 0; @p2 atom.global.exch.b32 heap_end, [d1], 0;");
    put(builder, "setp.eq.u32 p0, heap_end, 0;");
    give_up_as_unfit(builder, "p0");
    put(builder, "cvt.u64.u32 d3, heap_end; sub.s64 d3, d0, d3; sub.s64 d3, d3, 1;");
    put(builder, "red.global.add.u64 [verdict+%zu], d3;", HEAP_USE(live));
    put_ends(builder, "0");
    meet_in_block_cell(builder, MEETING_WRITE);
    put(builder, "%s:", done);
}

void check_heap_block(Builder *builder, const SpaceAccess *in_space) {
    const PtxOperand *address = address_of(in_space->step);
    put_heap_offset(builder, text_of_operand(builder, address->items), (i64)address->value);
    if (in_space->taken) put(builder, "and.pred p2, p2, %s;", in_space->taken);
    put_place_of_end(builder);
    put(builder, "mov.u32 heap_end, 0; @p2 ld.global.u32 heap_end, [d1]; cvt.u32.u64 w0, d0;");
    put(builder, "add.s32 w0, w0, %u; @p2 setp.le.and.u32 p0, w0, heap_end, p0;",
        in_space->access->size);
}

// For a store that is not into the heap.
static void check_escape(Builder *builder, const PtxOperand *value, const char *ok) {
    if (value->kind != PTX_OPERAND_REG || register_bits(builder, value) != 64 ||
        ptx_type_is_float(register_of(builder, value)->type))
        return;
    put_heap_offset(builder, text_of_operand(builder, value), 0);
    put(builder, "setp.eq.and.u32 p2, heap_end, 0, p2; and.pred p2, p2, %s;", ok);
    put(builder, "@p2 st.volatile.global.u32 [verdict+%zu], 1;", HEAP_USE(is_unfit));
}

void write_heap_access(Builder *builder, const SpaceAccess *in_space, const char *ok) {
    const PtxInstruction *instruction = &in_space->step->instruction;
    const StepAccess *access = in_space->access;
    if (may_be_in_heap(builder, access))
        meet_in_block_cell(builder, MEETING_READ);
    else
        put(builder, "mov.u32 heap_end, 0;");
    for (u32 i = access->address + 1; access_stores(access) && i < instruction->operand_count;
         i++) {
        const PtxOperand *data = &instruction->operands[i];
        for (u32 j = 0; j < MAX(data->count, 1); j++)
            check_escape(builder, data->count ? &data->items[j] : data, ok);
    }
}
