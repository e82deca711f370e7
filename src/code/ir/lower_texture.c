// Texture fetches and queries, and surface loads, stores and reductions, on objects.
#include "code/ir/arithmetic.h"
#include "code/ir/builder.h"
#include "code/ir/texture_use.h"

static Geometry take_geometry(Lower *lower) {
    static const Geometry all[] = {{1, 0, 0}, {2, 0, 0}, {3, 0, 0}, {1, 1, 0},
                                   {2, 1, 0}, {3, 0, 1}, {3, 1, 1}};
    return all[lower_take_required(lower, "1d 2d 3d a1d a2d cube acube")];
}

static void read_words(Lower *lower, const PtxOperand *operand, u32 skip, u32 count, PtxType type,
                       Operand *words) {
    if (lower_element_count(operand) < skip + count) lower_refuse(lower);
    for (u32 i = 0; i < count && !lower->refusal; i++)
        words[i] =
            lower_source(lower,
                         operand->kind == PTX_OPERAND_VECTOR ? &operand->items[skip + i] : operand,
                         type)
                .lo;
}

// `[object, {layer, x, y, z}]`, or for a query `[object]`.
static void read_object(Lower *lower, u32 index, Geometry geometry, PtxType type,
                        Operand *sources) {
    const PtxOperand *operand = lower_operand(lower, index);
    for (u32 i = 0; i < TEXTURE_SOURCES; i++) sources[i] = lower_constant(lower, 0);
    if (operand->kind != PTX_OPERAND_ADDRESS || operand->items->kind != PTX_OPERAND_REG ||
        operand->count != 1U + (geometry.dimensions > 0)) {
        lower_refuse(lower);
        return;
    }
    Value handle = lower_source(lower, operand->items, PTX_U64);
    sources[0] = handle.lo;
    sources[1] = handle.hi;
    if (!geometry.dimensions) return;
    read_words(lower, &operand->items[1], 0, geometry.layered, PTX_U32, sources + TEXTURE_LAYER);
    read_words(lower, &operand->items[1], geometry.layered, geometry.dimensions, type,
               sources + TEXTURE_POINT);
}

static void emit(Lower *lower, Op op, u32 results, u32 sources, const Operand *args,
                 const TextureUse *use) {
    lower_emit(lower, op, results, sources, args)->detail =
        arena_copy(lower_arena(lower), use, sizeof *use);
}

static void give_texel(Lower *lower, PtxType type, Operand *words) {
    const PtxOperand *result = lower_operand(lower, 0);
    if (result->kind == PTX_OPERAND_PAIR) { // every texel is resident
        EMIT(lower, OP_PREDICATE_CONSTANT, 1, lower_target(lower, &result->items[1], PTX_PRED).lo)
            ->mode = UINT32_MAX;
        result = result->items;
    }
    if (lower_element_count(result) != (type == PTX_F16X2 ? 2 : 4)) lower_refuse(lower);
    if (lower->refusal) return;
    if (type == PTX_F16 || type == PTX_F16X2) {
        for (u32 i = 0; i < 4; i++)
            words[i] = lower_unary(lower, OP_CONVERT, mode_converting(PTX_F16, PTX_F32), words[i]);
        for (u32 i = 0; i < 2; i++)
            words[i] = lower_operation(lower, OP_OR_32, 0, words[2 * i],
                                       lower_unary(lower, OP_SHL_32_BY, 16, words[2 * i + 1]));
    }
    lower_unpack(lower, result, type, words, 0);
}

static void lower_tex(Lower *lower) {
    PtxType coordinates = lower_type(lower, 1);
    TextureUse use = {.site = lower_site(lower, PTX_GENERIC, 4),
                      .geometry = take_geometry(lower),
                      .whole_coordinates = coordinates != PTX_F32,
                      .gathers = lower_is(lower, OPCODE_TLD4)};
    Operand args[4 + TEXTURE_SOURCES], *sources = args + 4;
    u32 next = 2, axes = use.geometry.dimensions;
    use.level = (LevelChoice)lower_take_choice(lower, "base level grad");
    use.gathered_channel = (u8)lower_take_choice(lower, "r g b a");
    read_object(lower, 1, use.geometry, coordinates, sources);
    if (use.level == LEVEL_GIVEN)
        read_words(lower, lower_operand(lower, next++), 0, 1, coordinates, sources + TEXTURE_LEVEL);
    for (u32 i = 0; use.level == LEVEL_FROM_GRADIENTS && i < 2; i++)
        read_words(lower, lower_operand(lower, next++), 0, axes, PTX_F32,
                   sources + TEXTURE_GRADIENTS + 3 * i);
    if (next < lower->instruction->operand_count &&
        lower_operand(lower, next)->kind == PTX_OPERAND_VECTOR)
        read_words(lower, lower_operand(lower, next++), 0, axes, PTX_S32,
                   sources + TEXTURE_OFFSETS);
    if (next != lower->instruction->operand_count) lower_refuse(lower); // a depth to compare with
    for (u32 i = 0; i < 4; i++) args[i] = lower_temporary(lower);
    emit(lower, OP_TEXTURE, 4, TEXTURE_SOURCES, args, &use);
    give_texel(lower, lower_type(lower, 0), args);
}

// Its mode is the axis.
static void lower_query(Lower *lower) {
    TextureUse use = {.surface = lower_is(lower, OPCODE_SUQ)};
    Operand args[1 + TEXTURE_SOURCES] = {lower_target(lower, lower_operand(lower, 0), PTX_B32).lo};
    u32 axis = lower_take_required(lower, "width height depth");
    read_object(lower, 1, use.geometry, PTX_S32, args + 1);
    if (lower_take(lower, "level")) args[1 + TEXTURE_LEVEL] = lower_word(lower, 2);
    emit(lower, OP_TEXTURE_SIZE, 1, TEXTURE_LEVEL + 1, args, &use);
    VEC_LAST(&lower->insns).mode = axis;
}

static void lower_surface(Lower *lower) {
    bool loads = lower_is(lower, OPCODE_SULD);
    PtxType type = lower_type(lower, 0);
    const PtxOperand *data = lower_operand(lower, !loads);
    u32 size = lower_element_count(data) * ptx_type_bits(type) / 8, words = (size + 3) / 4;
    Site *site = lower_site(lower, PTX_GENERIC, size);
    TextureUse use = {.site = site,
                      .geometry = take_geometry(lower),
                      .surface = true,
                      .formatted = lower_take_one(lower, "b p") == 1};
    use.edge = (SurfaceEdge)lower_take_choice(lower, "trap clamp zero");
    if (lower_is(lower, OPCODE_SURED) && (!site->combine || site->combine > COMBINE_OR || size < 4))
        lower_refuse(lower);
    if (!size || size > 16 || size & (size - 1) ||
        (use.formatted && (loads || site->combine || size < 4)))
        lower_refuse(lower);
    if (lower->refusal) return;
    Operand args[MOST_ACCESS_WORDS + TEXTURE_SOURCES];
    u32 results = loads ? words : 0;
    for (u32 i = 0; i < results; i++) args[i] = lower_temporary(lower);
    read_object(lower, loads, use.geometry, PTX_S32, args + results);
    if (!loads) lower_pack(lower, data, type, args + TEXTURE_DATA);
    emit(lower, loads ? OP_SURFACE_LOAD : OP_SURFACE_STORE, results,
         TEXTURE_DATA + MOST_ACCESS_WORDS, args, &use);
    if (loads) lower_unpack(lower, data, type, args, 0);
}

Lowering *const texture_lowerings[OPCODE_COUNT] = {
    [OPCODE_TEX] = lower_tex,       [OPCODE_TLD4] = lower_tex,     [OPCODE_TXQ] = lower_query,
    [OPCODE_SUQ] = lower_query,     [OPCODE_SULD] = lower_surface, [OPCODE_SUST] = lower_surface,
    [OPCODE_SURED] = lower_surface,
};
