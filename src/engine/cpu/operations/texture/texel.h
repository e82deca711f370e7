// From the bytes of texels to the words that a fetch returns, and back.
#pragma once
#include "engine/cpu/operations/texture/taps.h"

enum { MOST_TEXEL_BYTES = 16 };

typedef struct Texel {
    _Alignas(4) u8 bytes[MOST_TEXEL_BYTES];
} Texel;

Texel texel_border(const Texture *texture);

// One channel of the result, from a texel for each tap. A channel that the texture lacks is 0.
u32 texel_read(const Texture *texture, const Texel *texel, u32 channel);
u32 texel_blend(const Texture *texture, const Tap *taps, const Texel *texels, u32 count,
                u32 channel);
u32 texel_gather(const Texture *texture, const Texel *texel, u32 channel);

// What a formatted store makes of four words.
Texel texel_format(const Texture *texture, const u32 *words);
