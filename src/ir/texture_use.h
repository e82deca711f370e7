// The detail of the texture and surface operations. Their sources start with the handle's two
// words.
#pragma once
#include "base/base.h"

typedef struct Geometry {
    u8 dimensions; // the number of coordinates, without the layer; 3 for a cubemap
    bool layered, cubemap;
} Geometry;

typedef enum LevelChoice { LEVEL_BASE, LEVEL_GIVEN, LEVEL_FROM_GRADIENTS } LevelChoice;
typedef enum SurfaceEdge { SURFACE_TRAP, SURFACE_CLAMP, SURFACE_ZERO } SurfaceEdge;

typedef enum TextureQuery { QUERY_WIDTH, QUERY_HEIGHT, QUERY_DEPTH } TextureQuery;

typedef enum SurfaceUpdate {
    UPDATE_ADD,
    UPDATE_MIN,
    UPDATE_MAX,
    UPDATE_AND,
    UPDATE_OR,
} SurfaceUpdate;

typedef struct TextureUse {
    Geometry geometry;
    bool surface;

    // Sources: the layer, the coordinates, the level or two gradients, and the offsets.
    bool whole_coordinates, has_offsets, gathers;
    LevelChoice level;
    u8 gathered_channel;

    // Sources: the layer, the coordinates, and the words to store.
    SurfaceEdge edge;
    u8 element_bytes, elements;
    bool formatted; // x counts texels, not bytes, and the elements are converted to the channels
} TextureUse;
