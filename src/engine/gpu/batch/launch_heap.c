#include "engine/gpu/batch/launch_heap.h"

#include "base/settings.h"
#include "code/decode/decode.h"
#include "device/device.h"

// A pointer has 26 bits for the number of a grain.
enum { FIRST_ROOM = 1 << 20, MOST_ROOM = 1 << 30 };

static u64 room_of(const CompiledKernel *loaded) {
    return (u64)FIRST_ROOM << loaded->heap_doublings;
}

void launch_heap_plan(Reaches *reaches, const CompiledKernel *loaded, const Work *work) {
    const InstrumentedKernel *instrumented = &loaded->instrumented;
    reaches->heap = (LaunchHeap){0};
    if (!(loaded->kernel->effects & EFFECT_HEAP)) return;
    u64 limit = device_at(work->device)->limits[DEVICE_LIMIT_HEAP];
    u64 used = MIN(memory_in_use(MEMORY_HEAP, work->device), limit);
    reaches->heap =
        (LaunchHeap){room_of(loaded), limit - used,
                     instrumented->roots[HEAP_WINDOW].uses | instrumented->anywhere.uses};
}

static u64 cell_bytes(const LaunchHeap *heap) {
    return settings()->checks & CHECK_RACE
               ? (heap->room >> uses_unit_shift(heap->uses)) * RACE_CELL_BYTES
               : 0;
}

static u64 shadow_bytes(const LaunchHeap *heap) {
    return heap->room / MAP_RATIO + heap->room / HEAP_GRAIN * sizeof(u32);
}

void launch_heap_needs(const Reaches *reaches, u64 *scratch, u64 *cells) {
    if (!reaches->heap.room) return;
    *scratch += reaches->heap.room + shadow_bytes(&reaches->heap);
    *cells += cell_bytes(&reaches->heap);
}

Status launch_heap_begin(const Reaches *reaches, u64 scratch, u64 cells, GpuStream *stream,
                         Table *table) {
    const LaunchHeap *heap = &reaches->heap;
    if (!heap->room) return STATUS_OK;
    u64 map = scratch + heap->room;
    table->heap_sizes = map + heap->room / MAP_RATIO;
    table->heap_limit = heap->limit;
    table->windows[HEAP_WINDOW] = (Window){.base = scratch,
                                           .size = heap->room,
                                           .written = map,
                                           .cells = cell_bytes(heap) ? cells : 0,
                                           .uses = (u16)(heap->uses | USE_UNWRITTEN),
                                           .shift = (u16)uses_unit_shift(heap->uses)};
    return nvidia.cuMemsetD8Async(map, 0, shadow_bytes(heap), stream);
}

// Threads stop once the room is used up, so the launch may need much more than it had taken then.
bool launch_heap_holds(const BatchVerdict *verdict, CompiledKernel *loaded) {
    const HeapUse *use = &verdict->heap;
    bool is_full = use->taken > room_of(loaded);
    if (is_full && use->taken < MOST_ROOM && room_of(loaded) < MOST_ROOM) {
        while (room_of(loaded) < MIN(2 * use->taken, (u64)MOST_ROOM)) loaded->heap_doublings++;
        return false;
    }
    if (!is_full && !use->is_unfit && (!use->live || verdict->launch)) return true;
    loaded->function = NULL;
    loaded->why_none = (Error){"has blocks of the device heap that outlast a launch, that it "
                               "shares through global memory, or that fill the heap"};
    return false;
}
