// The texture unit works in fixed point. The precisions and roundings here are an H200's.
#include "engine/cpu/operations/texture/taps.h"

#include <math.h>
#include <string.h>

enum { NORMALIZED_BITS = 21, FACES = 6 };

// A fetch on its way through the levels.
typedef struct Sampler {
    const Texture *texture;
    const TextureUse *use;
    const i32 *offsets;
    u32 axes, slice;
    float point[3];
    bool normalized, filtered;
    Tap *taps;
    u32 count;
} Sampler;

static inline TextureEdge edge_of(const Sampler *s, u32 axis) {
    TextureEdge edge = s->texture->edges[axis];
    return s->normalized || edge == EDGE_BORDER ? edge : EDGE_CLAMP;
}

// In 256ths of a texel. With a filter, 0 is the centre of the first texel.
ALWAYS_INLINE i64 fixed_coordinate(const Sampler *s, u32 axis, u32 size) {
    double x = isnan(s->point[axis]) ? 0 : s->point[axis];
    if (s->normalized) {
        TextureEdge edge = edge_of(s, axis);
        if (edge == EDGE_WRAP || edge == EDGE_MIRROR)
            x = fabs(x) < 2 ? x : isinf(x) ? 0 : fmod(x, 2);
        double scale = MAX(1 << NORMALIZED_BITS, (double)FULL_WEIGHT * size);
        x = floor(x * scale) / scale * size;
    }
    x = MAX(MIN(x, 0x1p32), -0x1p32) + s->offsets[axis];
    x = s->filtered ? (x - 0.5) * FULL_WEIGHT + 0.5 : x * FULL_WEIGHT;
    return (i64)x - (x < (double)(i64)x); // floor, which the portable build would call
}

// -1 stands for the border.
static inline i64 fold(TextureEdge edge, i64 index, i64 size) {
    if (index >= 0 && index < size) return index;
    if (edge == EDGE_BORDER) return -1;
    if (edge == EDGE_CLAMP) return index < 0 ? 0 : size - 1;
    i64 period = edge == EDGE_WRAP ? size : 2 * size;
    index = (index % period + period) % period;
    return index < size ? index : period - 1 - index;
}

// For each face of a cube: the axis and sign of its normal, and those of its two coordinates.
static const struct {
    u8 axis[3];
    i8 sign[3];
} faces[FACES] = {
    {{0, 2, 1}, {1, -1, -1}}, {{0, 2, 1}, {-1, 1, -1}}, {{1, 0, 2}, {1, 1, 1}},
    {{1, 0, 2}, {-1, 1, -1}}, {{2, 0, 1}, {1, 1, -1}},  {{2, 0, 1}, {-1, -1, -1}},
};

static u32 face_of(const float *direction) {
    float x = fabsf(direction[0]), y = fabsf(direction[1]), z = fabsf(direction[2]);
    u32 axis = z >= x && z >= y ? 2 : y >= x;
    return axis * 2 + (direction[axis] < 0);
}

static float on_face(u32 face, u32 coordinate, const float *vector) {
    return vector[faces[face].axis[coordinate]] * (float)faces[face].sign[coordinate];
}

static void project(u32 face, const float *direction, float *point) {
    float scale = 0.5F / on_face(face, 0, direction);
    for (u32 i = 0; i < 2; i++) point[i] = fmaf(on_face(face, i + 1, direction), scale, 0.5F);
}

// A texel beyond the edge of a face is replaced by the one that lies in its direction.
static u32 cross_seam(u32 face, i64 *index, u32 size) {
    float direction[3], point[2];
    for (u32 i = 0; i < 3; i++) {
        float along = i ? (float)(2 * index[i - 1] + 1) / (float)size - 1 : 1;
        direction[faces[face].axis[i]] = along * (float)faces[face].sign[i];
    }
    face = face_of(direction);
    project(face, direction, point);
    for (u32 i = 0; i < 2; i++) index[i] = fold(EDGE_CLAMP, (i64)(point[i] * (float)size), size);
    return face;
}

static void add_tap(Sampler *s, const TextureLevel *level, i64 *index, u32 weight) {
    const u32 sizes[] = {level->width, level->height, level->depth};
    const u64 pitches[] = {texel_bytes(s->texture), level->row_pitch, level->slice_pitch};
    u32 slice = s->slice;
    if (s->use->geometry.cubemap && s->texture->seamless && s->filtered)
        slice += cross_seam(slice % FACES, index, level->width) - slice % FACES;
    Tap tap = {TAP_TEXEL, weight, level->address + MIN(slice, level->depth - 1) * pitches[2]};
    for (u32 axis = 0; axis < s->axes; axis++) {
        i64 at = fold(edge_of(s, axis), index[axis], sizes[axis]);
        if (at < 0) tap.kind = TAP_BORDER;
        tap.address += (u64)at * pitches[axis];
    }
    s->taps[s->count++] = tap;
}

// The part of a weight that goes to one side. The sides' parts add up to it again.
static inline u32 share(u32 weight, u32 fraction, bool upper, bool tie_goes_up) {
    u32 upper_part = (weight * fraction + FULL_WEIGHT / 2 - !tie_goes_up) / FULL_WEIGHT;
    return upper ? upper_part : weight - upper_part;
}

static void sample_level(Sampler *s, u32 number, u32 level_weight) {
    static const u8 gather_order[] = {2, 3, 1, 0};
    const TextureLevel *level = &s->texture->levels[number];
    const u32 sizes[] = {level->width, level->height, level->depth};
    i64 first[3] = {0};
    u32 fraction[3] = {0};
    for (u32 axis = 0; axis < s->axes; axis++) {
        i64 fixed = fixed_coordinate(s, axis, sizes[axis]);
        first[axis] = fixed >> 8;
        fraction[axis] = fixed & 255;
    }
    if (!s->filtered) {
        add_tap(s, level, first, level_weight);
        return;
    }
    for (u32 i = 0; i < 1U << s->axes; i++) {
        u32 corner = s->use->gathers ? gather_order[i] : i;
        bool x = corner & 1, y = corner & 2, z = corner & 4;
        u32 weight = share(level_weight, fraction[2], z, true);
        weight = share(share(weight, fraction[0], x, true), fraction[1], y, x);
        if (s->use->gathers) weight = FULL_WEIGHT;
        if (weight) add_tap(s, level, (i64[]){first[0] + x, first[1] + y, first[2] + z}, weight);
    }
}

static double level_from_gradients(const Sampler *s, const Fetch *fetch) {
    const TextureLevel *base = &s->texture->levels[0];
    const u32 sizes[] = {base->width, base->height, base->depth};
    u32 face = s->slice % FACES;
    double longest = 0;
    for (u32 i = 0; i < 2; i++) {
        double squares = 0;
        for (u32 axis = 0; axis < s->axes; axis++) {
            double step = fetch->gradients[i][axis];
            if (s->use->geometry.cubemap)
                step = on_face(face, axis + 1, fetch->gradients[i]) / 2 /
                       on_face(face, 0, fetch->point);
            step *= s->normalized ? sizes[axis] : 1;
            squares += step * step;
        }
        longest = MAX(longest, squares);
    }
    return log2(longest) / 2;
}

// In 256ths.
static u32 choose_level(const Sampler *s, const Fetch *fetch) {
    const Texture *texture = s->texture;
    if (texture->level_count == 1 || s->use->gathers) return 0;
    double level =
        s->use->level == LEVEL_FROM_GRADIENTS ? level_from_gradients(s, fetch) : fetch->level;
    level = (isnan(level) ? 0 : level) + (s->use->level == LEVEL_BASE ? 0 : texture->level_bias);
    level = fmin(fmax(level, texture->min_level), texture->max_level);
    u32 fixed = (u32)(fmin(fmax(level, 0), texture->level_count - 1) * FULL_WEIGHT);
    return texture->level_filter == FILTER_LINEAR ? fixed : (fixed + FULL_WEIGHT / 2) & ~255U;
}

// Whole coordinates bypass the sampler, and all that the object says of edges and filters.
static Tap tap_at(const Texture *texture, const TextureUse *use, const Fetch *fetch) {
    const Tap nothing = {TAP_ZERO, FULL_WEIGHT, 0};
    if (fetch->whole_level >= texture->level_count) return nothing;
    const TextureLevel *level = &texture->levels[fetch->whole_level];
    const u32 sizes[] = {level->width, level->height, level->depth};
    const u64 pitches[] = {texel_bytes(texture), level->row_pitch, level->slice_pitch};
    u64 address = level->address;
    for (u32 axis = 0; axis < 3; axis++) {
        i64 index = (i64)fetch->whole_point[axis] + fetch->offsets[axis];
        if (axis == 2 && use->geometry.layered) index = fetch->layer;
        index = fold(use->level == LEVEL_GIVEN ? EDGE_CLAMP : EDGE_BORDER, index, sizes[axis]);
        if (index < 0) return nothing;
        address += (u64)index * pitches[axis];
    }
    return (Tap){TAP_TEXEL, FULL_WEIGHT, address};
}

static bool can_sample(const Texture *texture, Geometry geometry) {
    return !texture->linear_memory && texture->cubemap == geometry.cubemap &&
           (texture->dimensions == 3) == (geometry.dimensions == 3 && !geometry.cubemap);
}

u32 taps_of(const Texture *texture, const TextureUse *use, const Fetch *fetch, Tap *taps) {
    Geometry geometry = use->geometry;
    if (use->whole_coordinates || !can_sample(texture, geometry)) {
        taps[0] =
            use->whole_coordinates ? tap_at(texture, use, fetch) : (Tap){TAP_ZERO, FULL_WEIGHT, 0};
        taps[1] = taps[2] = taps[3] = taps[0];
        return use->gathers ? 4 : 1;
    }
    Sampler s = {.texture = texture,
                 .use = use,
                 .offsets = fetch->offsets,
                 .axes = geometry.cubemap ? 2 : MAX(geometry.dimensions, 2), // a line is a row
                 .point = {fetch->point[0], fetch->point[1], fetch->point[2]},
                 .normalized = texture->normalized_coordinates || geometry.cubemap ||
                               texture->level_count > 1,
                 .filtered = texture->filter == FILTER_LINEAR || use->gathers,
                 .taps = taps};
    if (geometry.layered) {
        u32 per_layer = geometry.cubemap ? FACES : 1;
        u32 layers = MAX(texture->levels[0].depth / per_layer, 1);
        s.slice = MIN(fetch->layer, layers - 1) * per_layer;
    }
    if (geometry.cubemap) {
        u32 face = face_of(fetch->point);
        project(face, fetch->point, s.point);
        s.slice += face;
    }
    u32 level = choose_level(&s, fetch), fraction = level % FULL_WEIGHT;
    sample_level(&s, level / FULL_WEIGHT, FULL_WEIGHT - fraction);
    if (fraction) sample_level(&s, level / FULL_WEIGHT + 1, fraction);
    return s.count;
}

// The two texels along one axis, as distances from the level's start, and the second one's weight.
typedef struct TexelPair {
    i64 bytes[2]; // negative for the border
    u32 fraction;
} TexelPair;

ALWAYS_INLINE TexelPair pair_along(const Sampler *s, u32 axis, u32 size, u64 pitch) {
    i64 fixed = fixed_coordinate(s, axis, size), first = fixed >> 8;
    if (LIKELY((u64)first < size - 1))
        return (TexelPair){{first * (i64)pitch, (first + 1) * (i64)pitch}, fixed & 255};
    TextureEdge edge = edge_of(s, axis);
    return (TexelPair){
        {fold(edge, first, size) * (i64)pitch, fold(edge, first + 1, size) * (i64)pitch},
        fixed & 255};
}

ALWAYS_INLINE void sample_lanes(const Texture *texture, const u32 *const *sources, u32 lanes,
                                u32 *counts, Tap (*taps)[MOST_TAPS], u32 axes, bool filtered) {
    const TextureLevel level = texture->levels[0];
    const u32 texel = texel_bytes(texture);
    i32 offsets[3];
    Sampler s = {.texture = texture,
                 .offsets = offsets,
                 .normalized = texture->normalized_coordinates,
                 .filtered = filtered};
    FOR_EACH_BIT (lane, lanes) {
        for (u32 axis = 0; axis < axes; axis++) {
            memcpy(&s.point[axis], &sources[TEXTURE_POINT + axis][lane], sizeof(float));
            offsets[axis] = (i32)sources[TEXTURE_OFFSETS + axis][lane];
        }
        TexelPair x = pair_along(&s, 0, level.width, texel),
                  y = pair_along(&s, 1, level.height, level.row_pitch);
        TexelPair z =
            axes == 3 ? pair_along(&s, 2, level.depth, level.slice_pitch) : (TexelPair){0};
        Tap *tap = taps[lane];
        u32 corners = filtered ? 1U << axes : 1;
#pragma GCC unroll 8
        for (u32 i = 0; i < corners; i++) {
            i64 along = x.bytes[i & 1], down = y.bytes[i >> 1 & 1], deep = z.bytes[i >> 2];
            u32 weight =
                share(share(FULL_WEIGHT, z.fraction, i & 4, true), x.fraction, i & 1, true);
            weight = filtered ? share(weight, y.fraction, i & 2, i & 1) : FULL_WEIGHT;
            *tap = (Tap){(along | down | deep) < 0 ? TAP_BORDER : TAP_TEXEL, weight,
                         level.address + (u64)(along + down + deep)};
            tap += weight != 0;
        }
        counts[lane] = (u32)(tap - taps[lane]);
    }
}

bool taps_of_lanes(const Texture *texture, const TextureUse *use, const u32 *const *sources,
                   u32 lanes, u32 *counts, Tap (*taps)[MOST_TAPS]) {
    Geometry geometry = use->geometry;
    if (use->whole_coordinates || use->gathers || geometry.layered || geometry.cubemap ||
        texture->level_count > 1 || !can_sample(texture, geometry))
        return false;
    bool filtered = texture->filter == FILTER_LINEAR;
    if (geometry.dimensions == 3)
        sample_lanes(texture, sources, lanes, counts, taps, 3, filtered);
    else if (filtered)
        sample_lanes(texture, sources, lanes, counts, taps, 2, true);
    else
        sample_lanes(texture, sources, lanes, counts, taps, 2, false);
    return true;
}
