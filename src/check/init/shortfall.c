// Asks what a thread just beyond the launch would have done. If it would have stored to a byte that
// is now unwritten, and one much further out would not, then the kernel has a bound that the launch
// does not reach. A buffer that is filled in part on purpose has no such thread.
#include "check/init/shortfall.h"

#include "check/words.h"
#include "code/flow/probe.h"

enum { FARTHEST_THREAD = 1 << 30 };

typedef struct Inquiry {
    const Allocation *allocation;
    const Extents *bytes;
    Probe probe;
    ProbedStores stores;
    u32 axis;
} Inquiry;

static bool is_unwritten(const Inquiry *inquiry, u64 address) {
    u64 offset = address - inquiry->allocation->base;
    u8 undefined;
    Origin origin = 0;
    return offset < inquiry->allocation->size &&
           defined_read(inquiry->allocation, offset, 1, &undefined, &origin) && !origin;
}

// Unwritten, and among the bytes that are asked about.
static bool is_missing(const Inquiry *inquiry, u64 address) {
    if (!is_unwritten(inquiry, address)) return false;
    u64 offset = address - inquiry->allocation->base;
    Range run = extents_next(inquiry->bytes, offset);
    return !range_is_empty(run) && run.begin <= offset;
}

static void run_probe(Inquiry *inquiry, u32 block, u32 thread) {
    inquiry->probe.block_at[inquiry->axis] = block;
    inquiry->probe.thread_at[inquiry->axis] = thread;
    probe_stores(&inquiry->probe, &inquiry->stores);
}

// The first of that thread's stores that would have filled a gap; else one with no instruction.
static ProbedStore missing_store(Inquiry *inquiry, u32 block, u32 thread) {
    run_probe(inquiry, block, thread);
    VEC_EACH (store, &inquiry->stores)
        if (is_missing(inquiry, store->address)) return *store;
    return (ProbedStore){0};
}

// Where the instruction would store for that thread, or 0.
static u64 address_for(Inquiry *inquiry, const PtxInstruction *instruction, u32 block, u32 thread) {
    run_probe(inquiry, block, thread);
    VEC_EACH (store, &inquiry->stores)
        if (store->instruction == instruction) return store->address;
    return 0;
}

// The first block, or with `threads` the first thread of block 0, that no longer makes the store.
// `inside` makes it. 0 if there is none.
static u32 find_bound(Inquiry *inquiry, const PtxInstruction *store, bool threads, u32 inside,
                      u32 thread) {
    u32 limit = FARTHEST_THREAD / (threads ? 1 : inquiry->probe.block[inquiry->axis]), outside = 0;
    while (outside != inside + 1) {
        u32 at = outside ? inside + (outside - inside) / 2 : 2 * inside;
        if (inside >= limit || at > limit) return 0;
        bool stores = address_for(inquiry, store, threads ? 0 : at, threads ? at : thread);
        *(stores ? &inside : &outside) = at;
    }
    return outside;
}

static Shortfall shortfall_of(const Inquiry *inquiry, ShortfallKind kind, ProbedStore store,
                              u32 needed) {
    return (Shortfall){kind, inquiry->axis, needed, store.address - inquiry->allocation->base,
                       store.instruction->place};
}

// The first threads of a block may only load a border.
static Shortfall try_next_block(Inquiry *inquiry) {
    u32 blocks = inquiry->probe.grid[inquiry->axis], threads = inquiry->probe.block[inquiry->axis];
    for (u32 thread = 0; thread < threads; thread = MAX(2 * thread, 1)) {
        ProbedStore store = missing_store(inquiry, blocks, thread);
        if (!store.instruction && inquiry->stores.count) break;
        if (!store.instruction) continue;
        u32 needed = find_bound(inquiry, store.instruction, false, blocks, thread);
        if (needed) return shortfall_of(inquiry, SHORTFALL_BLOCKS, store, needed);
        u64 last = address_for(inquiry, store.instruction, blocks, threads - 1);
        if (last && !is_unwritten(inquiry, last))
            return shortfall_of(inquiry, SHORTFALL_PART_BLOCK, store, 0);
        break;
    }
    return (Shortfall){0};
}

static Shortfall try_next_thread(Inquiry *inquiry) {
    u32 threads = inquiry->probe.block[inquiry->axis];
    ProbedStore store = missing_store(inquiry, 0, threads);
    if (!store.instruction) return (Shortfall){0};
    if (inquiry->probe.grid[inquiry->axis] == 1) {
        u32 needed = find_bound(inquiry, store.instruction, true, threads, 0);
        return shortfall_of(inquiry, needed ? SHORTFALL_THREADS : SHORTFALL_NONE, store, needed);
    }
    bool alike = address_for(inquiry, store.instruction, 1, threads) == store.address;
    return shortfall_of(inquiry, alike ? SHORTFALL_NO_BLOCK_INDEX : SHORTFALL_NONE, store, 0);
}

// Along the other axes the thread is first at the edge, and then in the middle, clear of a border.
Shortfall shortfall_find(const Allocation *allocation, const History *history,
                         const Extents *bytes) {
    const LaunchInfo *launch = &history->writer;
    Shortfall found = {0};
    if (!history->has_params || !launch_code(launch)) return found;
    Inquiry inquiry = {allocation, bytes,
                       .probe = {.kernel = launch->code,
                                 .params = history->params,
                                 .grid = launch->grid,
                                 .block = launch->block}};
    for (u32 trial = 0; trial < 2 * 3 && found.kind <= SHORTFALL_PART_BLOCK; trial++) {
        bool middle = trial >= 3;
        inquiry.axis = trial % 3;
        for (u32 axis = 0; axis < 3; axis++) {
            inquiry.probe.block_at[axis] = middle ? launch->grid[axis] / 2 : 0;
            inquiry.probe.thread_at[axis] = middle ? launch->block[axis] / 2 : 0;
        }
        Shortfall shortfall = try_next_block(&inquiry);
        if (!shortfall.kind) shortfall = try_next_thread(&inquiry);
        if (shortfall.kind > found.kind) found = shortfall;
    }
    VEC_FREE(&inquiry.stores);
    return found;
}

void shortfall_explain(Finding *finding, const Shortfall *shortfall, const LaunchInfo *launch) {
    char axis = (char)('x' + shortfall->axis);
    u32 blocks = launch->grid[shortfall->axis], threads = launch->block[shortfall->axis];
    bool flat =
        !shortfall->axis && volume(launch->grid) == blocks && volume(launch->block) == threads;
    Phrase along = flat ? (Phrase){""} : phrase(" in %c", axis);
    finding_at_device(finding, "write", shortfall->place,
                      "no thread of " MARK_SYMBOL " wrote that far", launch->kernel);
    finding_at_launch(finding, launch);
    if (shortfall->kind == SHORTFALL_NO_BLOCK_INDEX) {
        finding_string(finding, "cause", "no-block-index");
        finding_help(finding,
                     "all %s%s write the same elements. Add blockIdx.%c * blockDim.%c to the index",
                     words_count(blocks, "block").text, along.text, axis, axis);
    } else if (shortfall->kind == SHORTFALL_THREADS) {
        finding_string(finding, "cause", "too-few-threads");
        finding_help(finding,
                     "the kernel's bounds test has room for %s%s, and the launch has %s. Launch "
                     "more blocks and index with blockIdx.%c, or let each thread loop",
                     words_count(shortfall->needed, "thread").text, along.text,
                     words_number(threads).text, axis);
    } else if (shortfall->needed > blocks + 1) {
        finding_string(finding, "cause", "too-few-threads");
        finding_help(finding,
                     "the kernel's bounds test has room for %s%s, and the launch has %s. Launch "
                     "more blocks, or let each thread loop over several elements",
                     words_count(shortfall->needed, "block").text, along.text,
                     words_number(blocks).text);
    } else {
        finding_string(finding, "cause", "grid-rounded-down");
        finding_help(finding,
                     "one more block%s would write the rest, so the number of blocks was probably "
                     "rounded down. Compute it as (n + threads - 1) / threads%s",
                     along.text, shortfall->needed ? "" : ", and test i < n in the kernel");
    }
}
