// Findings about barriers and lane masks.
#pragma once
#include "check/init/origin.h"

// Some lanes of one warp, at one instruction.
typedef struct LanesAt {
    const Place *place;
    u64 block;
    u32 first_thread, lanes;
    Witness witness;
} LanesAt;

// They completed one barrier of the whole block from different instructions. True if that is surely
// a fault, rather than the compiler's doing.
bool sync_report_divergence(const LaunchInfo *launch, LanesAt one, LanesAt other);

// A warp operation, such as a shuffle.
typedef struct MaskedCall {
    const LaunchInfo *launch;
    const char *name;
    LanesAt callers;
    u32 mask;
} MaskedCall;

// The mask leaves the callers out.
void sync_report_omitted(const MaskedCall *call);

typedef enum Elsewhere { AT_SAME_CALL, AT_OTHER_CALL, AT_BARRIER } Elsewhere;
// The callers wait for others of the mask, which wait elsewhere. With `quietly` it is only counted.
void sync_report_absent(const MaskedCall *call, LanesAt absent, Elsewhere where, bool quietly);

typedef enum BarrierMisuse {
    BARRIER_TWO_GROUPS, // the later warp could as well have arrived in the earlier one's round
    BARRIER_TWO_COUNTS, // they are in one round, and give different numbers of threads
} BarrierMisuse;
void sync_report_numbered(const LaunchInfo *launch, BarrierMisuse misuse, u32 number,
                          LanesAt earlier, LanesAt later);

// A product's registers are used at `use` before it has been waited for.
void sync_report_product_pending(const LaunchInfo *launch, LanesAt use, const Place *product);
// No wgmma.fence lies between a write of its registers and the product.
void sync_report_product_unfenced(const LaunchInfo *launch, LanesAt product);
