// The cards that --device can name. Their limits are in device/profile.c.
#pragma once
#include "base/base.h"

// In the order in which they are tried on a program that no --device was given for.
typedef enum CardId {
    CARD_H100,
    CARD_T4,
    CARD_A100,
    CARD_RTX4090,
    CARD_B200,
    CARD_RTX5090,
    CARD_COUNT,
} CardId;

typedef struct KnownCard {
    const char *name;
    u32 arch; // compute capability 8.9 is 89
} KnownCard;

extern const KnownCard known_cards[CARD_COUNT];

CardId card_find(const char *name); // CARD_COUNT if unknown; "RTX 4090" finds rtx4090
CardId card_nearest(u32 arch);      // the newest that is no newer than that, else the oldest
