// What the instrumented kernels keep on the GPU for one context. Under the API lock.
#pragma once
#include "engine/gpu/batch/nvidia.h"
#include "engine/gpu/instrument/instrument.h"

enum { MOST_SHADOWED = 255 }; // allocations in one batch
enum { MOST_TALLIES = 64 };   // launches of one batch whose stores are counted
enum { GRID_BARRIER_BYTES = 32 };

// What the GPU says of a batch. It is zero before one.
typedef struct Board {
    BatchVerdict verdict;
    u8 grid_barrier[GRID_BARRIER_BYTES], grid_barrier_map[GRID_BARRIER_BYTES];
    StoreTally tallies[MOST_TALLIES];
    MapSurvey surveys[2 * MOST_SHADOWED];
    u64 claims[1 << CLAIM_BITS]; // see Table; these need no clearing
} Board;

typedef struct CardStore {
    u64 base, size;
} CardStore;

typedef struct Card {
    GpuContext *context;
    int device;  // the model's. A batch may be settled by a thread that uses another
    u64 board;   // the address of a Board
    Board *seen; // a pinned copy
    const GpuFunction *survey, *restore; // the kernels that read and undo what a map says
    const GpuFunction *tally, *gate;
    u32 *gates, gates_left; // pinned words that no gate has used yet
    u32 arch;
    u32 most_shared;   // of a block
    CardStore scratch; // the maps and saved bytes of one batch
    CardStore cells;   // the race cells of one launch
    u32 next_stamp;    // the number that the next launch's first block gives its race cells
    Map compiled;      // each CompiledKernel, by its function's serial and its variant
} Card;

bool instrumenting_is_on(void);
Card *card_current(void); // NULL if the GPU has no room or cannot load the code

Card *card_if_any(void); // NULL too if none has been needed yet

// Makes the stores at least so large. What they held is lost, so no batch may be running.
bool card_grow(Card *card, u64 scratch, u64 cells);
// The program has so many bytes on the GPU. Growing now keeps that cost out of its launches.
void card_anticipate(u64 bytes);
void card_give_back(void);   // the current one's stores, when the program needs the room
bool card_owns(u64 address); // whether it lies in one of those, or in the board
void cards_forget(void);     // before a context is destroyed

// Launches one of the card's own kernels.
enum { CARD_ARGUMENTS = 4 };
Status card_launch(const GpuFunction *function, u32 blocks, u32 threads, GpuStream *stream,
                   u64 arguments[CARD_ARGUMENTS]);

// Holds up the stream until the word is set. NULL if it cannot.
u32 *card_close_gate(GpuStream *stream);
