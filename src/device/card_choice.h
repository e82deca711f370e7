// Which GPU the program runs on. With --device or a real GPU there is nothing to choose. Otherwise
// it is an H100, or the first card that can run the program's code if an H100 cannot. The choice
// can change for code that comes later, until the program has been told what it runs on.
#pragma once
#include "code/image/target.h"
#include "device/profile.h"

// Code that nvcc registers, and that the program may or may not use. It is read only when a card is
// first needed, so it must be withdrawn before it is unmapped.
void card_offer(const void *fatbin);
void card_withdraw(const void *fatbin);
void card_withdraw_all(void);
// Withdraws all too, but takes a card for which this shared library has PTX, if it has any. Returns
// whether its kernels can then run.
bool card_settle_for(const char *library);

// The program needs this code, as image_add takes it. Returns the architecture to load it for.
u32 card_require(const void *data, size_t size);
// The same for code that nvcc has registered. A Python framework's own kernels do not bear on the
// choice, and are loaded for the nearest architecture that they have PTX for.
u32 card_require_registered(const void *fatbin);

// The card that --device should name for such code; CARD_COUNT if none can run it.
CardId card_suggest(const BuildTargets *targets);
// Whether the code is at fault if the card cannot run it, rather than warpgrind's choice of card.
bool card_is_binding(const BuildTargets *targets);
