// One launch, saved so that it can run again without its program. docs/reproducer-format.md
// describes the stored form, whose version 1 must stay readable for ever.
//
// The checked process writes a draft, which has all of the launch and some lines that no stored
// file has. Drafts never leave the launcher's own folder.
#pragma once
#include "base/arena.h"
#include "base/vec.h"
#include "finding/reproducer/likeness.h"

#include <stdio.h>

#define REPRODUCER_MAGIC "warpgrind reproducer "
#define DRAFT_PREFIX "launch-"  // of a draft's name; the names sort in the order of writing
#define DRAFT_MISSING "missing" // an empty file, which says that some draft could not be written

enum {
    REPRODUCER_VERSION = 1,
    REPRODUCER_MOST_BYTES = 64 << 20,
    REPRODUCER_MOST_CLUSTERS = 1 << 24, // that it lists
    SAVED_TEXTURE_LEVELS = 17,
};
#define SAVED_ADDRESS_END (UINT64_C(1) << 52)

// A range of addresses, or of the indices of clusters.
typedef struct SavedSpan {
    u64 start, size;
    const u8 *bytes; // of a range that has contents
} SavedSpan;

typedef VEC(SavedSpan) SavedSpans; // apart, and in rising order

// A line of host code. Others refer to it by its position from 1, and by 0 to none.
typedef struct SavedPlace {
    const char *call, *file, *function;
    u64 line;
} SavedPlace;

typedef VEC(SavedPlace) SavedPlaces;

// In a draft, a frame of a place's stack, which only the launcher can turn into a line.
typedef struct SavedFrame {
    u64 place, address, line;
    const char *module, *file, *function;
} SavedFrame;

typedef struct SavedFinding {
    const char *kind, *severity;
    // The rest is only in a draft.
    u64 key;
    Likeness likeness;
    u64 blocks[2]; // those that it names, each plus one
    u64 is_own;    // it may be this launch's, rather than just the run's
    u64 is_late;   // it showed only when the launch had ended
} SavedFinding;

typedef struct SavedRun {
    u64 checks, seeded, seed;
    u64 draws;   // from the seed, before this launch
    u64 stop_ms; // of a launch that never ended: the time in which its finding shows; else 0
} SavedRun;

// As in a Profile.
typedef struct SavedCard {
    u64 arch, multiprocessors, threads, blocks, shared_bytes, reserved_shared, max_cluster;
} SavedCard;

typedef struct SavedLaunch {
    const char *kernel;
    u64 grid[3], block[3], cluster[3], dynamic_shared, cooperative, device;
    u64 registers, registers_arch; // of a thread, and of the machine code that said so
    u64 max_dynamic_shared, large_clusters;
    u64 heap_limit, stack_limit;
    u64 place;
    u64 polls; // only in a draft: its blocks may wait for one another
} SavedLaunch;

// An allocation. Its bytes are written, and zero, but for what `bytes` and `unwritten` say.
typedef struct SavedBuffer {
    u64 start, size;
    u64 kind;         // a MemoryKind
    u64 reach;        // addresses so far outside it have strayed from it
    const char *name; // of a variable
    u64 unit;         // that declares it, from 1
    u64 is_freed, is_read_only, is_excused, is_reserved;
    u64 foreign_device; // plus one, if the launch may not touch it
    u64 pitch[2];
    u64 filled[2], fills; // the hull of what was written to it, and in how many steps
    u64 allocated_place, freed_place, filled_place;
} SavedBuffer;

// One that a pointer may lead to, with the address that it had.
typedef struct SavedFunction {
    u64 address, unit;
    const char *name;
} SavedFunction;

// As in a Texture, with the bits of its floats.
typedef struct SavedTexture {
    u64 handle, surface, linear_memory, layered, cubemap, dimensions, kind, channels, channel_bytes;
    u64 edges[3], filter, level_filter, normalized, read_as_float, srgb, seamless;
    u64 border[4], level_bias, min_level, max_level;
    u64 level_count, addresses[SAVED_TEXTURE_LEVELS], sizes[3 * SAVED_TEXTURE_LEVELS];
    u64 pitches[2 * SAVED_TEXTURE_LEVELS];
    u64 created_place, destroyed_place;
} SavedTexture;

// A copy to the host after the launch, where unwritten results and NaNs are judged.
typedef struct SavedDownload {
    u64 start, width, height, depth, row_pitch, slice_pitch, place;
    u64 is_read; // no copy: the host reads pinned or managed memory itself
} SavedDownload;

typedef struct SavedUnit {
    SavedSpan text; // of PTX
    u64 unfused;
} SavedUnit;

typedef struct Reproducer {
    VEC(SavedFinding) findings; // the first is the one to show; only a draft has more
    SavedRun run;
    SavedCard card;
    SavedLaunch launch;
    SavedSpans clusters; // that run; empty for all
    SavedSpan arguments;
    SavedPlaces places;
    VEC(SavedFrame) frames;
    VEC(SavedBuffer) buffers; // apart, and in rising order
    SavedSpans bytes, unwritten;
    SavedSpans pools, pieces, freed_pieces; // see check/access/pieces.h
    SavedSpans host;                        // pageable memory, with no contents
    VEC(SavedFunction) functions;
    VEC(SavedTexture) textures;
    VEC(SavedDownload) downloads;
    VEC(SavedUnit) units;
    Arena arena; // of the texts and bytes that the reader made
} Reproducer;

typedef enum ReproducerForm { REPRODUCER_STORED, REPRODUCER_DRAFT } ReproducerForm;

// A stored form is not trusted. Its error is what follows the file's name: "is damaged: ...". A
// draft's bytes must outlive the result. Free that also after a failure.
bool reproducer_parse(Reproducer *saved, ReproducerForm form, const char *bytes, size_t size,
                      Error *error);
// The same for a file, with a whole sentence as its error. A draft stays mapped.
bool reproducer_load(Reproducer *saved, ReproducerForm form, const char *path, Error *error);
void reproducer_free(Reproducer *saved);

char *reproducer_text(const Reproducer *saved, size_t *size); // the stored form; free it
bool reproducer_write_draft(const Reproducer *saved, const char *path);

// Whether its parts agree with one another. The reader has asked this of a stored one.
bool reproducer_is_sound(const Reproducer *saved, Error *error);

const SavedBuffer *reproducer_buffer_at(const Reproducer *saved, u64 address); // or NULL
u64 reproducer_blocks(const Reproducer *saved);                                // that a replay runs
u64 reproducer_cluster_size(const Reproducer *saved);                          // in blocks
u64 reproducer_grid_clusters(const Reproducer *saved); // all of the launch's
u64 saved_spans_total(const SavedSpans *spans);

static inline u64 saved_span_end(SavedSpan span) { return span.start + span.size; }
