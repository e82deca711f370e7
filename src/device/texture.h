// What the 64-bit handle of a texture or surface object stands for. Texels lie row after row in an
// ordinary allocation, also those of a CUDA array, so its shadows apply to them.
#pragma once
#include "check/init/origin.h"
#include "check/streams/footprint.h"

enum { TEXTURE_MAX_LEVELS = 17 };

// These three are numbered as in the CUDA runtime.
typedef enum TexelKind { TEXEL_SIGNED, TEXEL_UNSIGNED, TEXEL_FLOAT } TexelKind;
typedef enum TextureFilter { FILTER_POINT, FILTER_LINEAR } TextureFilter;
typedef enum TextureEdge { EDGE_WRAP, EDGE_CLAMP, EDGE_MIRROR, EDGE_BORDER } TextureEdge;

// Texel (x, y, z) is at address + z * slice_pitch + y * row_pitch + x * the size of a texel.
typedef struct TextureLevel {
    u64 address;              // as the program sees it; the allocation may have been freed since
    u32 width, height, depth; // at least 1. Depth counts layers, and six faces for each cubemap.
    u64 row_pitch, slice_pitch;
} TextureLevel;

typedef struct Texture {
    bool surface;
    bool linear_memory; // for tex1Dfetch: no filter, and zero outside it
    bool layered, cubemap;
    u32 dimensions; // 1 to 3, without the layer; 2 for a cubemap
    TexelKind kind;
    u32 channels, channel_bytes; // 1, 2 or 4 of each
    u32 level_count;
    TextureLevel levels[TEXTURE_MAX_LEVELS];
    // Sampling, as the program asked. Wrap and mirror act as clamp without normalised coordinates.
    TextureEdge edges[3];
    TextureFilter filter, level_filter;
    bool normalized_coordinates;
    bool read_as_float; // integers become [0, 1] or [-1, 1]
    bool srgb, seamless;
    float border[4];
    float level_bias, min_level, max_level;
    // `destroyed.call` is NULL while the object lives.
    Occasion created, destroyed;
    // The launches that have used it, and the last of them.
    Clock users;
    Moment last_moment;
    LaunchInfo last_launch;
    const Place *last_place;
} Texture;

// NULL if the handle was never one. A destroyed object stays findable for a long while. Lock-free.
const Texture *texture_find(u64 handle);

// A launch uses the object. Thread-safe.
void texture_note_use(u64 handle, const Footprint *footprint, const LaunchInfo *launch,
                      const Place *place);

// For the API layer, which calls these one at a time.
u64 texture_create(const Texture *texture); // copies it; 0 if too many are alive
void texture_destroy(u64 handle, Occasion occasion);
// For a replay: makes a copy of it the object with this handle, which is below 2^20.
void texture_restore(u64 handle, const Texture *texture);
// On a real GPU, kernels know an object by the driver's handle, and from then on only by that. No
// kernel may be running here meanwhile.
void texture_alias(u64 handle, u64 own);
u64 texture_of_alias(u64 handle); // 0 if it is none
