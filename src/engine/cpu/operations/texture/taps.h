// Which texels a texture fetch reads, and with what weights.
#pragma once
#include "code/ir/texture_use.h"
#include "device/texture.h"

enum { MOST_TAPS = 16, FULL_WEIGHT = 256 };

// One thread's operands.
typedef struct Fetch {
    union {
        float point[3];
        i32 whole_point[3];
    };
    union {
        float level;
        u32 whole_level;
    };
    float gradients[2][3];
    i32 offsets[3];
    u32 layer;
} Fetch;

typedef enum TapKind { TAP_TEXEL, TAP_BORDER, TAP_ZERO } TapKind;

typedef struct Tap {
    TapKind kind;
    u32 weight;
    u64 address;
} Tap;

// Returns their number. The weights are positive and sum to FULL_WEIGHT, except that a gather has
// four full taps, in the order of its results.
u32 taps_of(const Texture *texture, const TextureUse *use, const Fetch *fetch, Tap *taps);

// The same for many lanes at once, from the sources' words. False unless the fetch is a plain
// sample of one level, with no layers.
bool taps_of_lanes(const Texture *texture, const TextureUse *use, const u32 *const *sources,
                   u32 lanes, u32 *counts, Tap (*taps)[MOST_TAPS]);

static inline u32 texel_bytes(const Texture *texture) {
    return texture->channels * texture->channel_bytes;
}
