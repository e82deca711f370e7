// malloc and free, for blocks that end within their launch. They lie one after another in a window
// of their own, and no place is given twice. A pointer to one is virtual, so an overrun never lands
// in another. From its highest bit:
//     6  HEAP_TAG
//    26  the grain at which the block starts
//    32  the offset in the block, plus OFFSET_BIAS
// Table.heap_sizes has a word for each grain: the size plus one of the live block that starts
// there, or 0. The grain before a block has a race cell, which each access reads and its free
// writes.
//
// The host learns nothing of these blocks. So the launch is unfit for the GPU, and goes to the CPU,
// if it leaves one allocated, stores a pointer to one outside the heap, or frees any other.
#include "engine/gpu/instrument/builder.h"

#include <inttypes.h>

enum { HEAP_TAG = 0x1b, GRAIN_BITS = 26 };
#define OFFSET_BIAS (UINT32_C(1) << 31)
#define HEAP_USE(field) (offsetof(BatchVerdict, heap) + offsetof(HeapUse, field))

static bool may_point_to_heap(Sources from) { return from.loaded || from.roots >> HEAP_WINDOW & 1; }

bool may_be_in_heap(const Builder *builder, const StepAccess *access) {
    return uses_heap(builder) && access->spaces >> PTX_GLOBAL & 1 &&
           (!access->from.roots || may_point_to_heap(access->from));
}

// Takes a pointer apart: its grain goes to w1, and its offset to w0. p2 says whether it is one into
// the heap.
static void put_parts(Builder *builder, const char *pointer) {
    PUT_WINDOW_LOAD(builder, window_of_root(builder, HEAP_WINDOW), "d1", size);
    put(builder, "mov.b64 {w0, w1}, %s; sub.s32 w0, w0, %u; sub.s32 w1, w1, %u;", pointer,
        OFFSET_BIAS, HEAP_TAG << GRAIN_BITS);
    put(builder, "mul.wide.u32 d2, w1, %d; setp.lt.u64 p2, d2, d1;", HEAP_GRAIN);
}

// For the grain in w1, leaves in d1 the address of its size.
static void put_place_of_size(Builder *builder) {
    PUT_TABLE_LOAD(builder, "d1", heap_sizes);
    put(builder, "mad.wide.u32 d1, w1, 4, d1;");
}

static void note_unfit(Builder *builder, const char *predicate) {
    put(builder, "@%s st.volatile.global.u32 [verdict+%zu], 1;", predicate, HEAP_USE(is_unfit));
}

// If heap_grain is not 0.
static void meet_in_block_cell(Builder *builder, Meeting meeting) {
    if (!checks(builder, CHECK_RACE)) return;
    PUT_WINDOW_LOAD(builder, window_of_root(builder, HEAP_WINDOW), "d0", cells);
    PUT_WINDOW_LOAD(builder, window_of_root(builder, HEAP_WINDOW), "w0", shift);
    put(builder, "setp.ne.u32 p0, heap_grain, 0; mad.lo.s32 w1, heap_grain, %d, %d;", HEAP_GRAIN,
        -HEAP_GRAIN);
    put(builder, "shr.u32 w1, w1, w0; mad.wide.u32 d0, w1, %d, d0;", RACE_CELL_BYTES);
    put(builder, "or.b32 w1, me, %u; or.b32 w3, stamp, %u; mov.b64 d1, 0;", meeting | meeting << 3,
        meeting);
    put(builder, "@p0 call (d1), meet_global, (d0, 1, w1, w3, first_stamp);");
    put(builder, "setp.ne.u64 p1, d1, 0;");
    put_suspicion(builder, SUSPECT_RACE, "p1");
}

void write_malloc(Builder *builder, const KernelStep *step) {
    const PtxOperand *operands = step->instruction.operands;
    const char *size = text_of_operand(builder, operands + 1);
    PUT_TABLE_LOAD(builder, "d2", heap_limit);
    put(builder, "min.u64 d3, %s, d2; add.s64 d3, d3, 1; cvt.u32.u64 w2, d3;", size);
    put(builder, "atom.global.add.u64 d0, [verdict+%zu], d3; add.s64 d0, d0, d3;", HEAP_USE(live));
    put(builder, "setp.gt.u64 p0, d0, d2;");
    note_unfit(builder, "p0");
    put_give_up(builder, "p0");
    put(builder, "add.s64 d3, %s, %d; and.b64 d3, d3, %d;", size, 2 * HEAP_GRAIN, -HEAP_GRAIN);
    PUT_WINDOW_LOAD(builder, window_of_root(builder, HEAP_WINDOW), "d2", size);
    put(builder, "atom.global.add.u64 d0, [verdict+%zu], d3;", HEAP_USE(taken));
    put(builder, "add.s64 d3, d3, d0; setp.gt.u64 p0, d3, d2;");
    put_give_up(builder, "p0");
    put(builder, "cvt.u32.u64 w1, d0; div.u32 w1, w1, %d; add.s32 w1, w1, 1;", HEAP_GRAIN);
    put_place_of_size(builder);
    put(builder, "st.global.u32 [d1], w2; add.s32 w1, w1, %u; mov.u32 w0, %u;",
        HEAP_TAG << GRAIN_BITS, OFFSET_BIAS);
    put(builder, "mov.b64 %s, {w0, w1};", text_of_operand(builder, operands));
}

void write_free(Builder *builder, const KernelStep *step) {
    const char *pointer = text_of_operand(builder, step->instruction.operands),
               *done = new_label(builder);
    put(builder, "setp.eq.u64 p0, %s, 0; @p0 bra %s;", pointer, done);
    put_parts(builder, pointer);
    put_place_of_size(builder);
    put(builder, "setp.eq.and.u32 p2, w0, 0, p2; mov.u32 heap_grain, w1; mov.u32 w2, 0;");
    put(builder, "@p2 atom.global.exch.b32 w2, [d1], 0; setp.eq.u32 p0, w2, 0;");
    note_unfit(builder, "p0");
    put_give_up(builder, "p0");
    put(builder, "cvt.u64.u32 d3, w2; neg.s64 d3, d3; red.global.add.u64 [verdict+%zu], d3;",
        HEAP_USE(live));
    meet_in_block_cell(builder, MEETING_WRITE);
    put(builder, "%s:", done);
}

void put_heap_address(Builder *builder, const SpaceAccess *in_space) {
    put_parts(builder, "d0");
    if (in_space->taken) put(builder, "and.pred p2, p2, %s;", in_space->taken);
    put_place_of_size(builder);
    put(builder, "mov.u32 w2, 0; @p2 ld.global.u32 w2, [d1];");
    put(builder, "setp.lt.u32 p1, w0, w2; add.s32 w3, w0, %u; setp.lt.and.u32 p1, w3, w2, p1;",
        in_space->access->size);
    PUT_WINDOW_LOAD(builder, window_of_root(builder, HEAP_WINDOW), "d1", base);
    put(builder,
        "add.s64 d1, d1, d2; @p1 mad.wide.u32 d0, w0, 1, d1; selp.b32 heap_grain, w1, 0, p1;");
    put(builder, "mov.b64 heap_at, d0;");
}

// For a store that is not into the heap.
static void check_escape(Builder *builder, const PtxOperand *value, const char *ok) {
    if (value->kind != PTX_OPERAND_REG || register_bits(builder, value) != 64 ||
        !may_point_to_heap(register_of(builder, value)->from))
        return;
    put_parts(builder, text_of_operand(builder, value));
    put(builder, "setp.eq.and.u32 p2, heap_grain, 0, p2; and.pred p2, p2, %s;", ok);
    note_unfit(builder, "p2");
}

void write_heap_access(Builder *builder, const SpaceAccess *in_space, const char *ok) {
    const PtxInstruction *instruction = &in_space->step->instruction;
    const StepAccess *access = in_space->access;
    if (may_be_in_heap(builder, access))
        meet_in_block_cell(builder, MEETING_READ);
    else
        put(builder, "mov.u32 heap_grain, 0;");
    for (u32 i = access->address + 1; access_stores(access) && i < instruction->operand_count;
         i++) {
        const PtxOperand *data = &instruction->operands[i];
        for (u32 j = 0; j < MAX(data->count, 1); j++)
            check_escape(builder, data->count ? &data->items[j] : data, ok);
    }
}
