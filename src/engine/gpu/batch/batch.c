// Instrumented kernels follow one another in one stream with no wait. If one finds its launch
// suspect, the whole batch is undone and issued again, with that launch checked on the CPU.
#include "engine/gpu/batch/batch.h"

#include "base/filter.h"
#include "base/settings.h"
#include "check/words.h"
#include "device/launch_check.h"
#include "engine/gpu/batch/shadows.h"
#include "memory/remote.h"

#include <stdatomic.h>
#include <unistd.h>

enum { MOST_LAUNCHES = 1024, THREADS_THAT_ALWAYS_FIT = 256 };
enum { MANY_THREADS = 1 << 16 }; // a smaller launch is seldom slow on the CPU

typedef struct BatchedLaunch {
    GpuLaunch launch;
    Card *card;
    CompiledKernel *loaded;
} BatchedLaunch;

typedef VEC(BatchedLaunch) Batch;

static Batch batch;
static bool has_company; // other work may run beside it
static atomic_bool unsettled;
static pid_t owner;

static void settle(void);
static void conclude(const Card *card, GpuStream *stream, bool undo);

static Status take_stamps(Card *card, GpuStream *stream, u64 blocks, Table *table) {
    if (card->next_stamp + blocks > MOST_STAMPS) {
        if (card->cells.size)
            TRY(nvidia.cuMemsetD8Async(card->cells.base, 0, card->cells.size, stream));
        card->next_stamp = 1;
    }
    table->first_stamp = card->next_stamp;
    card->next_stamp += (u32)blocks;
    return STATUS_OK;
}

static bool fits(const Card *card, ShadowNeeds needs) {
    return !needs.too_many && needs.scratch <= card->scratch.size &&
           needs.cells <= card->cells.size;
}

static void note_slow(const Work *work, const char *why) {
    const Function *function = work->launch.function;
    u64 key = hash_mix(FINDING_SLOW_CHECK, function->handle.serial);
    if (finding_repeat(key, 1)) return;
    Finding *finding = finding_new(FINDING_SLOW_CHECK, SEVERITY_NOTE,
                                   MARK_SYMBOL " is checked on the CPU, which is slow: it %s",
                                   function->name, why);
    finding_at_host(finding, "launch", work->occasion.stack, "launched here");
    finding_help(finding, "use a smaller input, fewer --checks, or --launch-count");
    finding_send(finding, key, 1);
}

static bool is_instrumented(const BatchedLaunch *item) {
    const LaunchShape *shape = &item->launch.work.launch.shape;
    if (!item->loaded->function && volume(shape->grid) * volume(shape->block) >= MANY_THREADS)
        note_slow(&item->launch.work, item->loaded->why_none.text);
    return item->loaded->function;
}

static bool joins_batch(const BatchedLaunch *item) {
    const BatchedLaunch *first = batch.items;
    return batch.count && batch.count < MOST_LAUNCHES && !has_company &&
           first->card == item->card && first->launch.stream == item->launch.stream;
}

// Settling may change what is defined, or find more allocations, so the launch is looked at anew.
static bool make_room(const BatchedLaunch *item, Reaches *reaches) {
    if (joins_batch(item) && reaches_find(reaches, item->loaded, &item->launch.work, false) &&
        fits(item->card, shadows_needs(reaches)))
        return true;
    settle();
    has_company =
        settings()->checks & CHECK_RACE && order_has_company(item->launch.modelled->queue);
    if (!reaches_find(reaches, item->loaded, &item->launch.work, has_company)) return false;
    ShadowNeeds needs = shadows_needs(reaches);
    if (fits(item->card, needs) || card_grow(item->card, needs.scratch, needs.cells)) return true;
    note_slow(&item->launch.work, phrase("needs %llu MiB of shadow, which do not fit on the GPU",
                                         (unsigned long long)(needs.scratch + needs.cells) >> 20)
                                      .text);
    return false;
}

static bool issue(const BatchedLaunch *item) {
    const LaunchShape *shape = &item->launch.work.launch.shape;
    Reaches reaches;
    Table table;
    instrument_lay_out_shared(&item->loaded->instrumented, (u32)volume(shape->block),
                              (u32)shape->dynamic_shared, &table);
    if (table.shared_end > item->card->most_shared || !make_room(item, &reaches)) return false;
    table.verdict = item->card->board;
    table.number = ~(u32)batch.count;
    table.all_reads = has_company;
    void *arguments[] = {item->launch.work.data, &table};
    LaunchShape widened = *shape;
    widened.dynamic_shared = table.shared_end;
    if (take_stamps(item->card, item->launch.stream, volume(shape->grid), &table) ||
        shadows_add(item->card, item->launch.stream, &reaches, (u32)batch.count, &table) ||
        gpu_launch(item->loaded->function, &widened, item->launch.stream, arguments)) {
        // The shadows now count on a launch that is not there.
        conclude(item->card, item->launch.stream, true);
        return false;
    }
    VEC_PUSH(&batch, *item);
    return true;
}

static void pass(Batch *items) {
    VEC_EACH (item, items) {
        cpu_recheck_skip(&item->launch, item->loaded->instrumented.fences,
                         (u32)(item - items->items));
        work_free(&item->launch.work);
    }
}

static void issue_again(Batch *items, u32 suspect) {
    VEC_EACH (item, items) {
        bool trusted = (u32)(item - items->items) != suspect;
        item->loaded->suspected |= !trusted;
        if (trusted && issue(item)) {
            if (item->loaded->suspected) settle();
            continue;
        }
        settle();
        cpu_recheck_deferred(&item->launch, item->loaded->kernel);
        work_free(&item->launch.work);
    }
}

// If the GPU has failed, the launches stay open in the ledger, and the program's next call fails.
static void conclude(const Card *card, GpuStream *stream, bool undo) {
    Batch items = batch;
    u32 suspect = 0;
    batch = (Batch){0};
    Status status = shadows_await(card, stream, &suspect);
    undo |= suspect != UINT32_MAX;
    if (!status && undo) status = shadows_undo(card, stream);
    if (!status && !undo) pass(&items);
    shadows_end();
    if (!status && undo) issue_again(&items, suspect);
    if (status) remote_define_all();
    VEC_FREE(&items);
}

static void settle(void) {
    while (batch.count) {
        GpuContext *popped;
        BESIDE_CAPTURE();
        nvidia.cuCtxPushCurrent_v2(batch.items->card->context);
        gpu_memory_use_context();
        conclude(batch.items->card, batch.items->launch.stream, false);
        nvidia.cuCtxPopCurrent_v2(&popped);
    }
}

void batch_settle(void) {
    if (!unsettled) return;
    CALL_SCOPE(call_begin("a launch", 0));
    if (owner == getpid()) settle();
    unsettled = false;
}

// The model knows a kernel's registers only if its machine code came with it.
static bool has_registers(const GpuKernel *kernel, const GpuFunction *function, const Work *work) {
    u32 most = 0;
    u64 threads = volume(work->launch.shape.block);
    if (threads <= THREADS_THAT_ALWAYS_FIT ||
        image_registers_exact(&kernel->function->library->image))
        return true;
    return !gpu_kernel_attribute(&most, GPU_KERNEL_THREADS, kernel, function) && threads <= most;
}

bool batch_take(const GpuKernel *kernel, const GpuLaunch *launch) {
    const Work *work = &launch->work;
    const LaunchShape *shape = &work->launch.shape;
    BatchedLaunch item = {*launch, NULL, NULL};
    if (!instrumenting_is_on() || shape->cooperative || shape->cluster[0] ||
        volume(shape->grid) >= MOST_STAMPS ||
        !filter_would_take(kernel->function->name, batch.count) ||
        stream_find(&item.launch.modelled) || item.launch.modelled->handle.device != work->device ||
        !has_registers(kernel, launch->function, work) || !(item.card = card_current()) ||
        !(item.loaded = compiled_for(item.card, kernel)) || !is_instrumented(&item))
        return false;
    // This runs before the handlers of the driver and the runtime, which came earlier.
    if (!owner && (owner = getpid())) atexit(batch_settle);
    unsettled = true;
    if (!issue(&item)) return false;
    // Another thread could not name this one's own stream.
    if (item.loaded->suspected || launch->stream == GPU_STREAM_PER_THREAD) settle();
    return true;
}
