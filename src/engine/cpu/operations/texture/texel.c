// The filter widens normalised integers to 16 bits, and rounds its result to the texels' precision.
#include "engine/cpu/operations/texture/texel.h"
#include "engine/cpu/operations/arith/format.h"
#include "engine/cpu/operations/arith/scalar.h"

#include <math.h>

static bool is_signed(const Texture *texture) { return texture->kind == TEXEL_SIGNED; }
static PtxType float_type(const Texture *texture) {
    return texture->channel_bytes == 2 ? PTX_F16 : PTX_F32;
}
static bool is_scaled(const Texture *texture) {
    return texture->kind != TEXEL_FLOAT && texture->read_as_float;
}
static bool is_srgb(const Texture *texture, u32 channel) {
    return texture->srgb && texture->kind == TEXEL_UNSIGNED && texture->channel_bytes == 1 &&
           channel < (texture->channels == 4 ? 3 : 1);
}

static double largest(const Texture *texture, u32 bytes) {
    return (double)(((u64)1 << (bytes * 8 - is_signed(texture))) - 1);
}

static u32 get_bits(const Texture *texture, const Texel *texel, u32 channel) {
    u32 bits, at = channel * texture->channel_bytes;
    memcpy(&bits, texel->bytes + at / 4 * 4, sizeof bits);
    bits >>= at % 4 * 8;
    return (u32)scalar_extend(bits, texture->channel_bytes * 8, is_signed(texture));
}

static void set_bits(const Texture *texture, Texel *texel, u32 channel, u32 bits) {
    memcpy(texel->bytes + channel * texture->channel_bytes, &bits, texture->channel_bytes);
}

Texel texel_border(const Texture *texture) {
    Texel texel = {0};
    for (u32 channel = 0; channel < texture->channels; channel++) {
        float value = texture->border[channel];
        u32 bits = float_bits(value);
        if (texture->kind == TEXEL_FLOAT)
            bits = (u32)format_round(float_type(texture), value, ROUND_ZERO);
        if (is_scaled(texture)) {
            double limited = fmin(fmax(value, is_signed(texture) ? -1 : 0), 1);
            bits = (u32)lrint(limited * largest(texture, texture->channel_bytes));
        }
        set_bits(texture, &texel, channel, bits);
    }
    return texel;
}

// The hardware's table has eight significant bits.
static double from_srgb(double x) {
    double linear = x <= 0.04045 ? x / 12.92 : pow((x + 0.055) / 1.055, 2.4);
    return format_value(PTX_BF16, format_round(PTX_BF16, linear, 0));
}

static double get_value(const Texture *texture, const Texel *texel, u32 channel) {
    u32 bits = get_bits(texture, texel, channel);
    if (texture->kind == TEXEL_FLOAT) return format_value(float_type(texture), bits);
    double value = fmax((i32)bits / largest(texture, texture->channel_bytes), -1);
    return is_srgb(texture, channel) ? from_srgb(value) : value;
}

u32 texel_read(const Texture *texture, const Texel *texel, u32 channel) {
    if (channel >= texture->channels) return 0;
    bool converted =
        texture->kind == TEXEL_FLOAT ? texture->channel_bytes == 2 : is_scaled(texture);
    if (!converted) return get_bits(texture, texel, channel);
    return float_bits((float)get_value(texture, texel, channel));
}

static u32 finish(const Texture *texture, u32 channel, double value) {
    if (texture->kind == TEXEL_FLOAT || is_srgb(texture, channel)) {
        PtxType type = texture->channel_bytes == 4 ? PTX_F32 : PTX_F16;
        return float_bits((float)format_value(type, format_round(type, value, ROUND_AWAY)));
    }
    // The nudge keeps an exact tie from being lost in the divisions before it.
    double scale = largest(texture, 2);
    return float_bits((float)(floor(value * scale + 0.5 + 0x1p-20) / scale));
}

// That of floats, as finish gives it. A sum that is no normal float is left to that.
static inline u32 blend_floats(const Texture *texture, const Tap *taps, const Texel *texels,
                               u32 count, u32 channel) {
    enum { DROPPED_BITS = 29 };
    double sum = 0;
    for (u32 i = 0; i < count; i++)
        sum += (double)((const float *)texels[i].bytes)[channel] * taps[i].weight;
    sum /= FULL_WEIGHT;
    if (!(fabs(sum) >= 0x1p-126 && fabs(sum) < 0x1p127)) return finish(texture, channel, sum);
    return float_bits((float)double_of((double_bits(sum) + (1 << (DROPPED_BITS - 1))) >>
                                       DROPPED_BITS << DROPPED_BITS));
}

u32 texel_blend(const Texture *texture, const Tap *taps, const Texel *texels, u32 count,
                u32 channel) {
    bool holds_numbers = texture->kind == TEXEL_FLOAT || is_scaled(texture);
    if (channel >= texture->channels || !holds_numbers) return texel_read(texture, texels, channel);
    if (texture->kind == TEXEL_FLOAT && texture->channel_bytes == 4)
        return blend_floats(texture, taps, texels, count, channel);
    double sum = 0;
    for (u32 i = 0; i < count; i++) sum += get_value(texture, &texels[i], channel) * taps[i].weight;
    return finish(texture, channel, sum / FULL_WEIGHT);
}

u32 texel_gather(const Texture *texture, const Texel *texel, u32 channel) {
    if (channel >= texture->channels || !is_scaled(texture))
        return texel_read(texture, texel, channel);
    return finish(texture, channel, get_value(texture, texel, channel));
}

Texel texel_format(const Texture *texture, const u32 *words) {
    Texel texel = {0};
    i64 most = (i64)largest(texture, texture->channel_bytes);
    for (u32 channel = 0; channel < texture->channels; channel++) {
        u32 bits = words[channel];
        if (texture->kind != TEXEL_FLOAT)
            bits = (u32)MAX(MIN(scalar_extend(bits, 32, is_signed(texture)), most), -most - 1);
        else if (texture->channel_bytes == 2)
            bits = (u32)format_round(PTX_F16, float_of(bits), ROUND_ZERO);
        set_bits(texture, &texel, channel, bits);
    }
    return texel;
}
