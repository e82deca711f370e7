// The manual shows these only in figures. The lanes that they use are those of CuTe's
// copy_traits_sm100.hpp.
#include "engine/cpu/operations/tmem/copies.h"

#include "check/words.h"
#include "engine/cpu/operations/tmem/descriptors.h"

enum { SHIFTED_COLUMNS = 8, QUARTERS = TMEM_LANES / TMEM_QUARTER };

bool tmem_check_start(const TmemJob *job, u32 address, u32 allowed) {
    // As with loads, a B200 is said to ignore the bits that choose the quarter.
    u32 lane = tmem_lane_of(address) % TMEM_QUARTER;
    if (!(lane & ~allowed)) return true;
    tmem_trap(job, FINDING_MISALIGNED,
              phrase("a tcgen05 instruction is given an address in lane %u of tensor memory",
                     tmem_lane_of(address))
                  .text,
              "a matrix spans the lanes of all four warps, so its address has lane 0. Only one of "
              "64 rows that fills half of them may start at lane 16, and then A, D and the "
              "metadata all must");
    return false;
}

static u32 row_for_lane(const TmemOp *op, u32 lane) {
    if (op->rows == QUARTERS) return lane / TMEM_QUARTER;
    if (op->multicast == TMEM_TO_01_23) return lane / 64 * TMEM_QUARTER + lane % TMEM_QUARTER;
    return lane % op->rows;
}

// Four elements of a row, each in a byte. One of 4 bits goes in the middle.
static HeldWord word_at(const Dense *bytes, u32 at, u32 element_bits) {
    HeldWord word = {0};
    for (u32 i = 0; i < 4; i++) {
        word.value |= (u32)bytes->bits[at + i] << (i * 8 + (element_bits == 4 ? 2 : 0));
        if (!bytes->undefined || !bytes->origins[at + i]) continue;
        word.undefined |= 0xffU << i * 8;
        word.origin = bytes->origins[at + i];
    }
    return word;
}

void tmem_copy(const TmemJob *job) {
    const TmemOp *op = job->op;
    Dense *bytes = &bench_of(job->warp)->a;
    u32 address = tmem_source(job, 0), columns = op->row_bytes / 4;
    u32 step = op->rows == QUARTERS ? TMEM_QUARTER : 1, first = tmem_lane_of(address) % step;
    Descriptor descriptor;
    Block *blocks[2];
    if (!tmem_check_start(job, address, step - 1) ||
        !descriptor_read(job, 1, false, 8, &descriptor))
        return;
    for (u32 i = 0, count = tmem_blocks(job, blocks); i < count; i++) {
        dense_begin(bytes, op->rows, op->row_bytes, true);
        descriptor_load(job, &descriptor, blocks[i],
                        (MatrixPart){0, op->rows, op->row_bytes, 8, op->element_bits, 0}, bytes);
        u32 groups = step == 1 ? ALL_GROUPS : HALF_GROUPS << first / TMEM_GROUP_LANES;
        u32 column = tmem_touch(job, blocks[i], TMEM_COPIES,
                                (TmemArea){groups, tmem_column_of(address), columns});
        for (u32 lane = first; lane < TMEM_LANES; lane += step)
            for (u32 c = 0; c < columns; c++)
                tmem_write(blocks[i]->tmem, lane, column + c,
                           word_at(bytes, row_for_lane(op, lane) * op->row_bytes + c * 4,
                                   op->element_bits));
    }
}

void tmem_shift_rows(const TmemJob *job, Block *block, u32 column) {
    column = tmem_touch(job, block, TMEM_SHIFTS, (TmemArea){ALL_GROUPS, column, SHIFTED_COLUMNS});
    for (u32 lane = 0; lane < TMEM_LANES; lane++)
        for (u32 c = column; (lane + 1) % TMEM_QUARTER && c < column + SHIFTED_COLUMNS; c++)
            tmem_write(block->tmem, lane, c, tmem_read(job, block->tmem, lane + 1, c));
}

void tmem_shift(const TmemJob *job) {
    Block *blocks[2];
    u32 address = tmem_source(job, 0);
    if (!tmem_check_start(job, address, 0)) return;
    for (u32 i = 0, count = tmem_blocks(job, blocks); i < count; i++)
        tmem_shift_rows(job, blocks[i], tmem_column_of(address));
}
