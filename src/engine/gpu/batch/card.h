// What screening keeps on the GPU for one context. Under the API lock.
#pragma once
#include "cuda/intercept/intercept.h"
#include "engine/gpu/instrument/instrument.h"

enum { MOST_SHADOWED = 255 }; // allocations in one batch

// What the GPU says of a batch. It is zero before one.
typedef struct Board {
    u64 verdict;
    MapSurvey surveys[2 * MOST_SHADOWED];
} Board;

typedef struct Store {
    u64 base, size;
} Store;

typedef struct Card {
    u64 context;
    u64 board;
    Board *seen; // a pinned copy
    u64 survey, restore;
    u32 most_shared; // of a block
    Store scratch;   // the maps and saved bytes of one batch
    Store cells;     // the race cells of one launch
    u32 next_stamp;
    Map twins;
} Card;

bool screening_is_on(void);
Card *card_current(void); // NULL if the GPU has no room or cannot load the code

Card *card_if_any(void); // NULL too if none has been needed yet

// Makes the stores at least so large. What they held is lost, so no batch may be running.
bool card_grow(Card *card, u64 scratch, u64 cells);
// The program has so many bytes on the GPU. Growing now keeps that cost out of its launches.
void card_anticipate(u64 bytes);
void card_give_back(void); // the current one's stores, when the program needs the room
void cards_forget(void);   // before a context is destroyed

Status card_launch(u64 function, u64 blocks, u32 threads, u64 stream, u64 *arguments, u32 count);
