#include "engine/gpu/batch/tally.h"

// Counting takes a launch of its own, which reads a byte for each unit. A store to a race cell
// moves sixteen.
enum { FEWEST_UNITS = 1 << 19, UNITS_PER_STORE = 16 };
enum { COUNTERS_BYTES = TALLY_THREADS * TALLY_COUNTER_BYTES };

// If a second root had accesses to it, the kernel would be the aliased variant, which counts none.
static bool may_tally(const Reaches *reaches, const Reached *reached,
                      const InstrumentedKernel *instrumented) {
    for (u32 i = 0; i < instrumented->root_count; i++)
        if (reaches->windows[i] == reached && instrumented->tallied_roots >> i & 1) return true;
    return false;
}

u64 tally_plan(Reaches *reaches, const CompiledKernel *loaded) {
    u64 bytes = COUNTERS_BYTES;
    for (Reached *reached = reaches->items; reached < reaches->items + reaches->count; reached++) {
        u64 units = racing_units(reaches, reached);
        if (loaded->needs_cells || units < FEWEST_UNITS ||
            !may_tally(reaches, reached, &loaded->instrumented))
            continue;
        reached->marks_at = bytes;
        bytes += align_up(units, TALLY_BYTES);
    }
    return bytes > COUNTERS_BYTES ? bytes : 0;
}

Status tally_count(const Card *card, GpuStream *stream, u64 start, u64 bytes, u32 slot) {
    u64 arguments[CARD_ARGUMENTS] = {start, start + COUNTERS_BYTES,
                                     card->board + offsetof(Board, tallies) +
                                         slot * sizeof(StoreTally)};
    return card_launch(card->tally, (u32)((bytes - COUNTERS_BYTES) / TALLY_BYTES), TALLY_THREADS,
                       stream, arguments);
}

bool tally_holds(const Card *card, u32 slot, u64 bytes, CompiledKernel *loaded) {
    const StoreTally *tally = &card->seen->tallies[slot];
    loaded->needs_cells |= tally->stores != tally->marks || tally->stores * UNITS_PER_STORE < bytes;
    return tally->stores == tally->marks;
}
