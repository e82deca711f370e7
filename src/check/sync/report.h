// Findings about barriers and lane masks.
#pragma once
#include "check/init/origin.h"

// Some lanes of one warp, at one instruction.
typedef struct LanesAt {
    const Place *place;
    u64 block;
    u32 first_thread, lanes;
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
