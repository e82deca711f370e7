// A block's tensor memory, and the checks that every access to it goes through.
#pragma once
#include "check/race/tmem.h"
#include "code/ir/tmem.h"
#include "engine/cpu/operations/bulk.h"
#include "engine/cpu/operations/matrix/bench.h"

enum { ALL_GROUPS = 0xff, HALF_GROUPS = 0x55 }; // the latter has the first of each quarter
enum { REMEMBERED_LOADS = 256 };
enum { TMEM_ROW_WORDS = TMEM_COLUMNS + 16 }; // so that a column does not crowd one set of the cache

typedef struct TmemWarp {
    View fenced;                 // see TmemAccess
    bool has_loads;              // that it has not waited for
    bool awaits_peer;            // it has come to an instruction of the pair, and been counted
    u32 ticket;                  // then: how many its block had come to before
    u32 address;                 // of its last allocation
    u32 loads[REMEMBERED_LOADS]; // by site: a time just after its last run
} TmemWarp;

typedef struct Tmem {
    bool in_use;
    TmemHoldings holdings;
    u32 joint_steps; // the allocations and frees of the pair that this block has come to
    // The last tcgen05.alloc that found no room, until one does.
    BulkIssue starved;
    u32 starved_columns;
    TmemWarp warps[MOST_WARPS];

    // From here on, only the columns that were allocated need to be cleared.
    u32 words[TMEM_LANES][TMEM_ROW_WORDS];
    u32 undefined[TMEM_LANES][TMEM_ROW_WORDS];
    Origin origins[TMEM_LANES][TMEM_ROW_WORDS]; // 0 where nothing was ever written
    TmemShadow shadow;
} Tmem;

Tmem *tmem_of(Block *block);
void tmem_end(const Run *run, Block *block);

// An instruction as one lane, or the whole warp, runs it.
typedef struct TmemJob {
    Warp *warp;
    const Insn *insn;
    const TmemOp *op;
    u32 lanes;
    BulkIssue issue;
} TmemJob;

// Reports sources that are undefined, among the first `count`.
TmemJob tmem_job(Warp *warp, const Insn *insn, u32 lanes, u32 count);

static inline u32 tmem_source(const TmemJob *job, u32 index) {
    return source_word(job->warp, job->insn, index, lowest_bit(job->lanes));
}

// Reports a fault that a GPU would not get past, and ends the launch.
void tmem_trap(const TmemJob *job, FindingKind kind, const char *fault, const char *help);
// For a warp-wide instruction: reports lanes that are missing, or that differ in a source.
void tmem_check_uniform(const TmemJob *job, u32 source);
// Lists the blocks that it works on, the even one first. Returns how many; 0 after a report.
u32 tmem_blocks(const TmemJob *job, Block *blocks[2]);

// Checks an access, and returns its first column. Columns that the block does not hold are used
// all the same, as defined ones, and those past the end are moved back to fit.
u32 tmem_touch(const TmemJob *job, Block *block, TmemUse use, TmemArea area);

// A word that was never written gets this job as its first read.
Origin tmem_first_read(const TmemJob *job, Storage storage, u32 lane, u32 column);
static inline HeldWord tmem_read(const TmemJob *job, const Tmem *tmem, u32 lane, u32 column) {
    HeldWord word = {tmem->words[lane][column], tmem->undefined[lane][column], 0};
    if (UNLIKELY(word.undefined))
        word.origin =
            tmem->origins[lane][column] ?: tmem_first_read(job, STORAGE_TENSOR, lane, column);
    return word;
}

static inline void tmem_write(Tmem *tmem, u32 lane, u32 column, HeldWord word) {
    tmem->words[lane][column] = word.value;
    tmem->undefined[lane][column] = word.undefined;
    if (UNLIKELY(word.undefined)) tmem->origins[lane][column] = word.origin;
}

const Insn *run_tmem_allocate(Lanes *lanes, const Insn *insn);
const Insn *run_tmem_free(Lanes *lanes, const Insn *insn);
const Insn *run_tmem_relinquish(Lanes *lanes, const Insn *insn);
