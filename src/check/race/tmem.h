// Races in a block's tensor memory. Every instruction touches whole groups of 16 lanes, so a cell
// of the shadow is one column of such a group. As elsewhere, the words move at once, and only the
// right wait makes the work known as complete (agent.h).
#pragma once
#include "check/access/tmem.h"
#include "check/race/happens.h"

typedef enum TmemUse {
    TMEM_UNUSED,
    TMEM_LOADS,
    TMEM_FEEDS, // a product reads it as A, as scales or as metadata
    // The rest write.
    TMEM_SUMS,
    TMEM_COPIES,
    TMEM_SHIFTS,
    TMEM_STORES,
    TMEM_FREES,
} TmemUse;

const char *tmem_deed(TmemUse use); // "tcgen05.st writes"

enum { TMEM_GROUP_LANES = 16, TMEM_GROUPS = TMEM_LANES / TMEM_GROUP_LANES, TMEM_READERS = 3 };

// A tcgen05.ld is complete by either queue of AGENT_TMEM_LOAD, but only the first is promised to
// come before a later write.
enum { LOADS_WAITED_FOR, LOADS_USED };

typedef struct TmemArea {
    u32 groups; // a bit for each
    u32 column, columns;
} TmemArea;

typedef struct TmemEntry {
    u32 warp, time, site;
    u16 use, lane;
} TmemEntry;

typedef struct TmemCell {
    TmemEntry write, reads[TMEM_READERS];
} TmemCell;

typedef struct TmemShadow {
    TmemCell cells[TMEM_GROUPS][TMEM_COLUMNS];
} TmemShadow;

typedef struct TmemAccess {
    const WarpOrder *order;
    const View *fenced; // what the warp followed at its last tcgen05.fence::after_thread_sync
    u32 site;
    u32 lanes; // the one that issues it, or the whole warp
    TmemUse use;
    TmemArea area; // in bounds
} TmemAccess;

void tmem_races_check(TmemShadow *shadow, const TmemAccess *access);
void tmem_races_forget(TmemShadow *shadow, u32 column, u32 columns);
