// Takes things out of a reproducer, and leaves what remains sound.
#pragma once
#include "check/streams/extents.h"
#include "finding/reproducer/reproducer.h"

// Each part is a set of numbers: addresses, the indices of clusters, or the handles of textures.
typedef enum CutPart {
    CUT_DOWNLOADS,
    CUT_CLUSTERS,
    CUT_BYTES,     // they become zeros
    CUT_UNWRITTEN, // likewise
    CUT_ARGUMENTS, // likewise, but for pointers
    CUT_TEXTURES,
    CUT_FUNCTIONS,
    CUT_BUFFERS, // but for those that an argument points to
    CUT_PIECES,
    CUT_FREED_PIECES,
    CUT_HOST,
} CutPart;

typedef struct Cut {
    CutPart part;
    Range range;
} Cut;

// The least range that has all that the cut would take; empty if that is nothing.
Range cut_reach(const Reproducer *saved, Cut cut);
void cut_apply(Reproducer *saved, Cut cut);

// Leaves only what lies in these ranges, which are apart and in rising order.
void spans_keep_within(SavedSpans *spans, const Ranges *ranges);

// Takes out what no replay can tell: zeros, and the values of unwritten bytes.
void cut_needless_bytes(Reproducer *saved);
// Takes out string literals that are absolute paths, such as those of assert.
void cut_paths(Reproducer *saved);
