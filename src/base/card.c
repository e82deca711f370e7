#include "base/card.h"

#include <ctype.h>

const KnownCard known_cards[] = {
    [CARD_H100] = {"h100", 90},  [CARD_T4] = {"t4", 75},
    [CARD_A100] = {"a100", 80},  [CARD_RTX4090] = {"rtx4090", 89},
    [CARD_B200] = {"b200", 100}, [CARD_RTX5090] = {"rtx5090", 120},
};

static bool spells(const char *given, const char *name) {
    for (; *given; given++)
        if (isalnum((u8)*given) && tolower((u8)*given) != *name++) return false;
    return !*name;
}

CardId card_find(const char *name) {
    CardId id = 0;
    while (id < CARD_COUNT && !spells(name, known_cards[id].name)) id++;
    return id;
}

CardId card_nearest(u32 arch) {
    CardId best = CARD_T4;
    for (CardId id = 0; id < CARD_COUNT; id++)
        if (known_cards[id].arch <= arch && known_cards[id].arch > known_cards[best].arch)
            best = id;
    return best;
}
