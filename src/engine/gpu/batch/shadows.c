// Undoing a batch puts back only the bytes that it stored, so it cannot disturb other streams or
// the host. No event lies between the launches of a batch, so what all of them did to an allocation
// may be put down to the last that could have.
#include "engine/gpu/batch/shadows.h"

#include "base/settings.h"
#include "check/streams/extents.h"
#include "engine/gpu/batch/launch_heap.h"
#include "engine/gpu/batch/maps.h"

enum { STORE_ALIGNMENT = 256 };

// The loads of an allocation, or its stores.
typedef struct ShadowSide {
    u64 map;
    u32 uses, launch;
    const Place *place;
    const MapSurvey *survey;
} ShadowSide;

typedef struct ShadowedAllocation {
    Allocation *allocation;
    bool unwritten; // in part, when the batch began
    u64 saved;
    ShadowSide loads, stores;
} ShadowedAllocation;

static ShadowedAllocation all[MOST_SHADOWED];
static u32 count;
static u64 taken;            // of the scratch store
static CardStore tally_room; // a part of that, which each launch finds zero

static ShadowedAllocation *find(const Allocation *allocation) {
    for (ShadowedAllocation *each = all; each < all + count; each++)
        if (each->allocation == allocation) return each;
    return NULL;
}

static ShadowedAllocation fresh(Allocation *allocation) {
    defined_refresh(allocation);
    return (ShadowedAllocation){.allocation = allocation, .unwritten = !allocation->all_defined};
}

static u64 rounded(u64 bytes) { return align_up(bytes, STORE_ALIGNMENT); }

static bool lacks_saved(const ShadowedAllocation *shadowed, u32 uses) {
    return uses_store(uses) && !shadowed->saved;
}

static bool lacks_written(const ShadowedAllocation *shadowed, u32 uses) {
    return (uses_store(uses) || (uses && shadowed->unwritten)) && !shadowed->stores.map;
}

static bool lacks_read(const ShadowedAllocation *shadowed, u32 uses) {
    return settings()->checks & CHECK_RACE && uses_load(uses) && !shadowed->loads.map;
}

static u64 cell_bytes(const Reaches *reaches, const Reached *reached) {
    return reached->marks_at ? 0 : rounded(racing_units(reaches, reached) * RACE_CELL_BYTES);
}

ShadowNeeds shadows_needs(const Reaches *reaches) {
    ShadowNeeds needs = {taken, 0, count + reaches->count > MOST_SHADOWED};
    if (reaches->tally_bytes > tally_room.size) needs.scratch += reaches->tally_bytes;
    for (const Reached *reached = reaches->items; reached < reaches->items + reaches->count;
         reached++) {
        const ShadowedAllocation *known = find(reached->allocation);
        ShadowedAllocation shadowed = known ? *known : fresh(reached->allocation);
        u64 size = reached->allocation->size;
        needs.scratch +=
            lacks_saved(&shadowed, reached->uses) * rounded(size) +
            (lacks_written(&shadowed, reached->uses) + lacks_read(&shadowed, reached->uses)) *
                rounded(map_bytes(size));
        needs.cells += cell_bytes(reaches, reached);
    }
    launch_heap_needs(reaches, &needs.scratch, &needs.cells);
    return needs;
}

static u64 take(const Card *card, u64 bytes) {
    taken += rounded(bytes);
    return card->scratch.base + taken - rounded(bytes);
}

static void note_side(ShadowSide *side, u32 uses, u32 number, const Place *place) {
    side->uses |= uses;
    side->launch = number;
    side->place = place;
}

static Status provide(const Card *card, GpuStream *stream, const Reached *reached, u32 number) {
    const Allocation *allocation = reached->allocation;
    ShadowedAllocation *shadowed = find(allocation);
    if (!shadowed) *(shadowed = &all[count++]) = fresh(reached->allocation);
    u32 uses = reached->uses;
    u64 bytes = map_bytes(allocation->size);
    if (lacks_saved(shadowed, uses)) {
        shadowed->saved = take(card, allocation->size);
        TRY(nvidia.cuMemcpyAsync(shadowed->saved, allocation->base, allocation->size, stream));
    }
    if (lacks_written(shadowed, uses))
        TRY(map_begin(shadowed->stores.map = take(card, bytes), allocation, shadowed->unwritten,
                      stream));
    if (lacks_read(shadowed, uses))
        TRY(map_begin(shadowed->loads.map = take(card, bytes), allocation, false, stream));
    if (uses_store(uses)) note_side(&shadowed->stores, uses, number, reached->stored_at);
    if (uses_load(uses)) note_side(&shadowed->loads, uses, number, reached->loaded_at);
    return STATUS_OK;
}

Status shadows_add(const Card *card, GpuStream *stream, const Reaches *reaches, u32 number,
                   Table *table) {
    Window windows[MOST_WINDOWS];
    u64 cells = card->cells.base;
    if (reaches->tally_bytes > tally_room.size) {
        tally_room = (CardStore){take(card, reaches->tally_bytes), reaches->tally_bytes};
        TRY(nvidia.cuMemsetD8Async(tally_room.base, 0, tally_room.size, stream));
    }
    table->counters = tally_room.base;
    for (u32 i = 0; i < reaches->count; i++) {
        const Reached *reached = &reaches->items[i];
        TRY(provide(card, stream, reached, number));
        const ShadowedAllocation *shadowed = find(reached->allocation);
        u64 bytes = cell_bytes(reaches, reached);
        windows[i] =
            (Window){.base = reached->allocation->base,
                     .size = reached->allocation->size,
                     .written = shadowed->stores.map,
                     .read = shadowed->loads.map,
                     .cells = bytes ? cells : 0,
                     .uses = (u16)(reached->uses | (shadowed->unwritten ? USE_UNWRITTEN : 0)),
                     .shift = (u16)(bytes ? uses_unit_shift(reached->uses) : 0),
                     .marks_at = (u32)(reached->marks_at / TALLY_BYTES)};
        cells += bytes;
    }
    table->window_count = reaches->window_count;
    table->windows[0] = (Window){0};
    for (u32 i = 0; i < reaches->window_count; i++)
        table->windows[i] =
            reaches->windows[i] ? windows[reaches->windows[i] - reaches->items] : (Window){0};
    if (reaches->grid_barrier < MOST_WINDOWS)
        table->windows[reaches->grid_barrier] =
            (Window){.base = card->board + offsetof(Board, grid_barrier),
                     .size = GRID_BARRIER_BYTES,
                     .written = card->board + offsetof(Board, grid_barrier_map),
                     .uses = UINT16_MAX & ~USE_UNWRITTEN};
    // Nothing comes after it in its batch.
    return launch_heap_begin(reaches, card->scratch.base + taken, cells, stream, table);
}

static Status survey(const Card *card, GpuStream *stream, const Allocation *allocation,
                     ShadowSide *side, u32 *surveys) {
    if (!side->uses || !side->map ||
        !(settings()->checks & (CHECK_RACE | CHECK_INIT | CHECK_NUMERIC)))
        return STATUS_OK;
    u64 bytes = map_bytes(allocation->size);
    u64 arguments[CARD_ARGUMENTS] = {
        side->map, bytes, card->board + offsetof(Board, surveys) + *surveys * sizeof(MapSurvey)};
    side->survey = &card->seen->surveys[(*surveys)++];
    return card_launch(card->survey, align_up(bytes, SURVEY_BYTES) / SURVEY_BYTES, SURVEY_THREADS,
                       stream, arguments);
}

Status shadows_await(const Card *card, GpuStream *stream, u32 *suspect) {
    u32 surveys = 0;
    for (ShadowedAllocation *each = all; each < all + count; each++) {
        TRY(survey(card, stream, each->allocation, &each->loads, &surveys));
        TRY(survey(card, stream, each->allocation, &each->stores, &surveys));
    }
    u64 bytes = offsetof(Board, surveys) + surveys * sizeof(MapSurvey);
    TRY(nvidia.cuMemcpyDtoHAsync_v2(card->seen, card->board, bytes, stream));
    TRY(nvidia.cuMemsetD8Async(card->board, 0, bytes, stream));
    TRY(nvidia.cuStreamSynchronize(stream));
    *suspect = ~card->seen->verdict.launch;
    return STATUS_OK;
}

Status shadows_undo(const Card *card, GpuStream *stream) {
    enum { THREADS = 256 };
    for (const ShadowedAllocation *each = all; each < all + count; each++) {
        u64 bytes = map_bytes(each->allocation->size);
        u64 arguments[CARD_ARGUMENTS] = {each->stores.map, bytes, each->allocation->base,
                                         each->saved};
        if (each->saved)
            TRY(card_launch(card->restore, align_up(bytes, THREADS) / THREADS, THREADS, stream,
                            arguments));
    }
    return nvidia.cuStreamSynchronize(stream);
}

typedef struct Recording {
    Footprint *footprint;
    Allocation *allocation;
    const Place *place;
    Touch touch;
    bool defines;
} Recording;

static void record_run(Range run, void *context) {
    const Recording *recording = context;
    if (recording->defines) defined_set(recording->allocation, run.begin, run.end - run.begin);
    footprint_add(recording->footprint, 0, recording->allocation, run.begin, run.end,
                  recording->touch, recording->place);
}

// Of mixed accesses, those that conflict with less stand for all.
static void record_side(const Launch *launch, const ShadowedAllocation *shadowed,
                        const ShadowSide *side) {
    bool stores = side == &shadowed->stores;
    Recording recording = {launch->footprint, shadowed->allocation, side->place,
                           stores ? (side->uses & USE_UPDATES ? TOUCH_ATOMIC : TOUCH_WRITE)
                                  : (side->uses & USE_POLLS ? TOUCH_POLL : TOUCH_READ),
                           stores && shadowed->unwritten};
    Range hull = {~side->survey->not_begin, side->survey->end};
    bool exact = footprint_wants_exact(launch->footprint);
    if (side->survey->count == hull.end - hull.begin) {
        record_run(hull, &recording);
        return;
    }
    record_run((Range){hull.begin, hull.begin + 1}, &recording);
    record_run((Range){hull.end - 1, hull.end}, &recording);
    if (exact)
        map_each_run(side->map, hull, record_run, &recording);
    else if (recording.defines)
        map_define_touched(side->map, hull, shadowed->allocation);
}

void shadows_record(const Launch *launch, u32 number) {
    for (const ShadowedAllocation *each = all; each < all + count; each++) {
        const ShadowSide *sides[] = {&each->loads, &each->stores};
        for (u32 i = 0; i < COUNT_OF(sides); i++)
            if (sides[i]->survey && sides[i]->survey->count && sides[i]->launch == number)
                record_side(launch, each, sides[i]);
        if (each->stores.launch == number) defined_refresh(each->allocation);
    }
}

void shadows_list_saved(Map *saved) {
    for (const ShadowedAllocation *each = all; each < all + count; each++)
        if (each->saved) map_put(saved, each->allocation->serial, memory_pointer(each->saved));
}

void shadows_end(void) { count = taken = tally_room.size = 0; }
