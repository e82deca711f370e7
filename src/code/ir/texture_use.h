// The detail of the texture and surface operations. Their sources start with the handle's two
// words, the layer and three coordinates; what an instruction lacks is 0.
#pragma once
#include "code/ir/site.h"

typedef struct Geometry {
    u8 dimensions; // the number of coordinates, without the layer; 3 for a cubemap
    bool layered, cubemap;
} Geometry;

typedef enum LevelChoice { LEVEL_BASE, LEVEL_GIVEN, LEVEL_FROM_GRADIENTS } LevelChoice;
typedef enum SurfaceEdge { SURFACE_TRAP, SURFACE_CLAMP, SURFACE_ZERO } SurfaceEdge;

enum {
    TEXTURE_LAYER = 2,
    TEXTURE_POINT,
    TEXTURE_DATA = TEXTURE_POINT + 3, // the words that a surface operation stores
    TEXTURE_LEVEL = TEXTURE_DATA,
    TEXTURE_GRADIENTS,
    TEXTURE_OFFSETS = TEXTURE_GRADIENTS + 6,
    TEXTURE_SOURCES = TEXTURE_OFFSETS + 3,
};

typedef struct TextureUse {
    const Site *site; // of a surface: the bytes that it moves, and how it combines them
    Geometry geometry;
    bool surface;

    bool whole_coordinates, gathers;
    LevelChoice level;
    u8 gathered_channel;

    SurfaceEdge edge;
    bool formatted; // x counts texels, not bytes, and the words are converted to the channels
} TextureUse;
