// The rules on a block's tensor memory: which columns it holds, and which lanes a warp may reach.
#pragma once
#include "check/access/bulk.h"

enum { TMEM_LANES = 128, TMEM_COLUMNS = 512, TMEM_UNIT_COLUMNS = 32, TMEM_QUARTER = 32 };
enum { TMEM_UNITS = TMEM_COLUMNS / TMEM_UNIT_COLUMNS };

// A zeroed one has nothing.
typedef struct TmemHoldings {
    u32 units; // a bit for each 32 columns that it holds
    u32 last_request;
    bool pair; // they were allocated with .cta_group::2
    const Place *allocated[TMEM_UNITS], *freed[TMEM_UNITS], *relinquished;
} TmemHoldings;

static inline u32 tmem_lane_of(u32 address) { return address >> 16; }
static inline u32 tmem_column_of(u32 address) { return address & UINT16_MAX; }

// Any other misuse of a tcgen05 instruction. `help` tells such findings apart, so it is a literal.
void tmem_report(const BulkIssue *issue, FindingKind kind, Severity severity, const char *fault,
                 const char *help);

// The number of columns that an allocation or a free is taken to mean.
u32 tmem_check_count(const BulkIssue *issue, u32 columns);
// The first column of room for so many, or TMEM_COLUMNS if there is none.
u32 tmem_find_room(const TmemHoldings *holdings, u32 columns);
void tmem_allocate(TmemHoldings *holdings, const BulkIssue *issue, u32 column, u32 columns,
                   bool pair);
// Returns the units that it has freed.
u32 tmem_free(TmemHoldings *holdings, const BulkIssue *issue, u32 address, u32 columns);
void tmem_check_exit(const TmemHoldings *holdings, const LaunchInfo *launch, u64 block);
void tmem_report_full(const TmemHoldings *holdings, const BulkIssue *issue, u32 columns);

bool tmem_holds(const TmemHoldings *holdings, u32 column, u32 columns);
void tmem_check_group(const TmemHoldings *holdings, const BulkIssue *issue, bool pair);
// `deed` is as in "tcgen05.st writes". False after a report.
bool tmem_check_columns(const TmemHoldings *holdings, const BulkIssue *issue, const char *deed,
                        u32 column, u32 columns);
// For a load or a store of so many lanes. Returns the first of those that it reaches.
u32 tmem_check_lanes(const BulkIssue *issue, const char *deed, u32 lane, u32 lanes);
