#include "code/decode/special.h"

#include <string.h>

const SpecialRow special_rows[SPECIAL_COUNT] = {
#define SPECIAL(id, names, topic, fate, note)                                                      \
    [SPECIAL_##id] = {names, TOPIC_##topic, FATE_##fate, note},
#include "code/decode/specials.def"
#undef SPECIAL
};

Special decode_special(const char *name, u32 *axis) {
    size_t length = strcspn(name, ".");
    const char *suffix = name + length;
    bool has_axis = *suffix && suffix[1] >= 'x' && suffix[1] <= 'z' && !suffix[2];
    *axis = has_axis ? (u32)(suffix[1] - 'x') : 0;
    for (Special special = SPECIAL_UNKNOWN + 1; special < SPECIAL_COUNT; special++) {
        if (!words_have(special_rows[special].names, name, length)) continue;
        bool fits = special_rows[special].topic == TOPIC_AXES ? has_axis : !*suffix;
        return fits ? special : SPECIAL_UNKNOWN;
    }
    return SPECIAL_UNKNOWN;
}
