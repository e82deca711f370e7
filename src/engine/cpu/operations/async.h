// Asynchronous work. Its bytes move at once; for the race check it is done by an agent that nothing
// follows until the work has been waited for (check/race/agent.h).
#pragma once
#include "engine/cpu/access/target.h"

// A wait may leave more groups pending than the first; it then completes none.
enum { REMEMBERED_BATCHES = 32, REMEMBERED_PRODUCTS = 256 };

// For matrix/registers.c. The times are those of the block's clock plus one, or 0 for never.
typedef struct ProductLog {
    bool fenced; // since the last wgmma
    u32 last;
    u32 times[REMEMBERED_PRODUCTS]; // of each wgmma's last start, by the number of its site
} ProductLog;

// What a warp has started and committed.
typedef struct Batches {
    u32 counts[ASYNC_KIND_COUNT][WARP_SIZE];
    u32 bulk_lanes;     // those that have issued a bulk copy to be waited for in a group
    bool cancel_failed; // it has seen a request to cancel a cluster fail
    ProductLog products;
    u32 ends[ASYNC_KIND_COUNT][REMEMBERED_BATCHES][WARP_SIZE];
} Batches;

Batches *batches_of(Warp *warp);
void batches_clear(Batches *batches);

void async_handlers(Handler *table);
