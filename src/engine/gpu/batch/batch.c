// Instrumented kernels follow one another in one stream with no wait. If one finds its launch
// suspect, the whole batch is undone and issued again, with that launch judged by the CPU.
#include "engine/gpu/batch/batch.h"

#include "base/filter.h"
#include "base/settings.h"
#include "base/threads.h"
#include "check/words.h"
#include "code/decode/decode.h"
#include "device/launch_check.h"
#include "engine/gpu/batch/launch_heap.h"
#include "engine/gpu/batch/resident.h"
#include "engine/gpu/batch/sampling.h"
#include "engine/gpu/batch/shadows.h"
#include "engine/gpu/batch/suspect.h"
#include "engine/gpu/batch/tally.h"
#include "memory/remote.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

enum { MOST_LAUNCHES = 1024, THREADS_THAT_ALWAYS_FIT = 256 };
enum { STAMPS_OF_GRID_BARRIERS = MOST_STAMPS / 8 }; // for all the rounds of one launch

#define BESIDE_RESIDENT "is launched while another kernel waits for the host or for a stream"

typedef struct BatchedLaunch {
    GpuLaunch launch;
    Card *card;
    GpuKernel real;
    CompiledKernel *loaded;
    bool is_sampled, had_finding;
    bool meets_host; // it reaches memory that the host can too
    u32 first_stamp;
    u32 tallies; // in its batch, up to itself
    u64 tally_bytes;
} BatchedLaunch;

typedef VEC(BatchedLaunch) Batch;

static Batch batch;
static bool has_company; // other work may run beside it
static atomic_bool unsettled;
static pid_t owner;
static u64 issued;
static atomic_bool has_background; // a thread that settles what is left whenever a wait has ended
static sem_t wait_ended;

static void settle(void);
static void conclude(const Card *card, GpuStream *stream, bool undo);

static Status take_stamps(BatchedLaunch *item, const Reaches *reaches, Table *table) {
    Card *card = item->card;
    u64 blocks = volume(item->launch.work.launch.shape.grid);
    table->most_rounds =
        reaches->grid_barrier < MOST_WINDOWS ? (u32)(STAMPS_OF_GRID_BARRIERS / blocks) : 0;
    u64 stamps = blocks * (table->most_rounds + 1);
    if (card->next_stamp + stamps > MOST_STAMPS) {
        if (card->cells.size)
            TRY(nvidia.cuMemsetD8Async(card->cells.base, 0, card->cells.size, item->launch.stream));
        card->next_stamp = 1;
    }
    table->first_stamp = item->first_stamp = card->next_stamp;
    card->next_stamp += (u32)stamps;
    return STATUS_OK;
}

static bool fits(const Card *card, ShadowNeeds needs) {
    return !needs.too_many && needs.scratch <= card->scratch.size &&
           needs.cells <= card->cells.size;
}

static bool leave_to_cpu(const BatchedLaunch *item, const char *why) {
    note_slow_check(&item->launch.work, why, NULL);
    return false;
}

static bool choose_variant(BatchedLaunch *item, bool aliased) {
    item->loaded = compiled_for(item->card, &item->real, &item->launch.work.launch.shape, aliased);
    return item->loaded->function || leave_to_cpu(item, item->loaded->why_none.text);
}

// A sample needs the memory from just before its launch, and printing undoes the whole batch.
// What a launch with a mark touches must be known exactly; see check/streams/escape.h.
static bool needs_own_batch(const BatchedLaunch *item) {
    return item->is_sampled || suspect_must_print(item->loaded) || item->launch.work.mark.capture ||
           item->loaded->kernel->effects & EFFECT_HEAP;
}

static u32 tallies_so_far(void) { return batch.count ? batch.items[batch.count - 1].tallies : 0; }

static bool joins_batch(const BatchedLaunch *item) {
    const BatchedLaunch *first = batch.items;
    return batch.count && batch.count < MOST_LAUNCHES && tallies_so_far() < MOST_TALLIES &&
           !has_company && !needs_own_batch(first) && !needs_own_batch(item) &&
           first->card == item->card && first->launch.stream == item->launch.stream;
}

static ShadowNeeds plan_shadows(const BatchedLaunch *item, Reaches *reaches) {
    reaches->tally_bytes = tally_plan(reaches, item->loaded);
    launch_heap_plan(reaches, item->loaded, &item->launch.work);
    return shadows_needs(reaches);
}

// Settling may change what is defined, or find more allocations, so the launch is looked at anew.
static bool make_room(BatchedLaunch *item, Reaches *reaches) {
    const Work *work = &item->launch.work;
    if (joins_batch(item) && !reaches_find(reaches, item->loaded, work, false) &&
        !reaches->is_aliased && fits(item->card, plan_shadows(item, reaches)))
        return true;
    settle();
    if (residents_exist()) return leave_to_cpu(item, BESIDE_RESIDENT);
    has_company = settings()->checks & CHECK_RACE &&
                  (work->mark.capture || order_has_company(item->launch.modelled->queue));
    const char *obstacle = reaches_find(reaches, item->loaded, work, has_company);
    if (obstacle) return leave_to_cpu(item, obstacle);
    if (reaches->is_aliased) return choose_variant(item, true) && make_room(item, reaches);
    ShadowNeeds needs = plan_shadows(item, reaches);
    return fits(item->card, needs) || card_grow(item->card, needs.scratch, needs.cells) ||
           leave_to_cpu(item, phrase("needs %llu MiB of shadow, which do not fit on the GPU",
                                     (unsigned long long)(needs.scratch + needs.cells) >> 20)
                                  .text);
}

static bool issue(BatchedLaunch *item) {
    const LaunchShape *shape = &item->launch.work.launch.shape;
    Reaches reaches;
    Table table;
    if (!item->loaded->function) return leave_to_cpu(item, item->loaded->why_none.text);
    if (!make_room(item, &reaches)) return false;
    instrument_lay_out_shared(&item->loaded->instrumented, (u32)volume(shape->block),
                              (u32)shape->dynamic_shared, &table);
    if (table.shared_end > item->card->most_shared)
        return leave_to_cpu(item, "leaves no room for its shadow in shared memory");
    item->meets_host = reaches.meets_host;
    item->tally_bytes = reaches.tally_bytes;
    item->tallies = tallies_so_far() + (item->tally_bytes != 0);
    table.muted = item->loaded->muted;
    table.quiet = suspect_quiet_checks(item->loaded);
    table.verdict = item->card->board + offsetof(Board, verdict);
    table.claims = item->card->board + offsetof(Board, claims);
    table.serial = ++issued;
    table.number = ~(u32)batch.count;
    table.all_reads = has_company || reaches.meets_host;
    void *arguments[] = {item->launch.work.data, &table};
    LaunchShape widened = *shape;
    widened.dynamic_shared = table.shared_end;
    if (take_stamps(item, &reaches, &table) ||
        shadows_add(item->card, item->launch.stream, &reaches, (u32)batch.count, &table) ||
        gpu_launch(item->loaded->function, &widened, item->launch.stream, arguments) ||
        (item->tally_bytes && tally_count(item->card, item->launch.stream, table.counters,
                                          item->tally_bytes, item->tallies - 1))) {
        // The shadows now count on a launch that is not there.
        conclude(item->card, item->launch.stream, true);
        return leave_to_cpu(item, "does not fit on the GPU with its checks");
    }
    VEC_PUSH(&batch, *item);
    return true;
}

static void pass(Batch *items) {
    VEC_EACH (item, items) {
        if (item->is_sampled)
            sample_keep(&item->launch, item->loaded, item->card->context);
        else
            sample_note(item->loaded, &item->launch.work);
        cpu_recheck_skip(&item->launch, &item->loaded->instrumented, (u32)(item - items->items),
                         item->had_finding);
        work_free(&item->launch.work);
    }
}

static void issue_again(Batch *items, u32 suspect, const BatchVerdict *verdict) {
    VEC_EACH (item, items) {
        bool done = false;
        if ((u32)(item - items->items) == suspect) {
            settle();
            u64 faults = finding_total(ALL_FAULTS);
            done = !residents_exist() &&
                   !suspect_judge(&item->launch, item->loaded, verdict, item->first_stamp);
            item->had_finding |= finding_total(ALL_FAULTS) > faults;
        }
        if (!done && item->loaded->leniency)
            choose_variant(item, item->loaded->instrumented.is_aliased);
        if (!done && issue(item)) {
            if (item->loaded->suspected) settle();
            continue;
        }
        settle();
        if (!done) cpu_recheck_deferred(&item->launch, item->loaded->kernel);
        work_free(&item->launch.work);
    }
}

// The instrumented kernel prints nothing, so the original runs in its place once it has passed.
static Status print_with_original(const BatchedLaunch *item) {
    TRY(shadows_undo(item->card, item->launch.stream));
    TRY(gpu_launch_original(&item->launch, item->loaded->kernel));
    return nvidia.cuStreamSynchronize(item->launch.stream);
}

// Of the launches before the first suspect one, whose threads may have left without their counts.
static bool tallies_hold(const Batch *items, u32 suspect) {
    bool hold = true;
    for (const BatchedLaunch *item = items->items; item < items->items + MIN(items->count, suspect);
         item++)
        if (item->tally_bytes)
            hold &= tally_holds(item->card, item->tallies - 1, item->tally_bytes, item->loaded);
    return hold;
}

// If the GPU has failed, the launches stay open in the ledger, and the program's next call fails.
static void conclude(const Card *card, GpuStream *stream, bool undo) {
    Batch items = batch;
    u32 suspect = 0;
    batch = (Batch){0};
    Status status = shadows_await(card, stream, &suspect);
    if (!status && items.count &&
        (!tallies_hold(&items, suspect) ||
         !launch_heap_holds(&card->seen->verdict, items.items->loaded))) {
        undo = true;
        suspect = UINT32_MAX; // it may only have followed from that
    }
    undo |= suspect != UINT32_MAX;
    if (!status && undo) {
        BatchVerdict verdict = card->seen->verdict;
        status = shadows_undo(card, stream);
        shadows_end();
        if (!status) issue_again(&items, suspect, &verdict);
    } else {
        if (!status && suspect_must_print(items.items->loaded))
            status = print_with_original(items.items);
        if (!status) pass(&items);
        shadows_end();
    }
    if (status) remote_define_all();
    VEC_FREE(&items);
}

static void await_verdicts(void) {
    while (batch.count) {
        GpuContext *popped;
        BESIDE_CAPTURE();
        nvidia.cuCtxPushCurrent_v2(batch.items->card->context);
        gpu_memory_use_context();
        conclude(batch.items->card, batch.items->launch.stream, false);
        nvidia.cuCtxPopCurrent_v2(&popped);
    }
}

static void settle(void) {
    await_verdicts();
    sample_finish();
}

void batch_settle(void) {
    if (!unsettled) return;
    CALL_SCOPE(call_begin("a launch", 0));
    if (owner == getpid()) settle();
    unsettled = false;
}

void batch_settle_before_wait(void) {
    if (!unsettled) return;
    CALL_SCOPE(call_begin("a launch", 0));
    if (owner == getpid()) await_verdicts();
    unsettled = owner == getpid() && sample_is_pending();
}

static void *settle_in_background(void *unused) {
    while (!sem_wait(&wait_ended)) batch_settle();
    return unused;
}

// Without that thread, the program's next call judges the sample.
static void prepare_background(void) {
    if (!has_background)
        has_background = !sem_init(&wait_ended, 0, 0) && thread_start(settle_in_background, NULL);
}

void batch_resume_after_wait(void) {
    if (unsettled && has_background) sem_post(&wait_ended);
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
    BatchedLaunch item = {.launch = *launch, .real = *kernel};
    if (residents_exist()) return leave_to_cpu(&item, BESIDE_RESIDENT);
    if (!instrumenting_is_on() || volume(work->launch.shape.grid) >= MOST_STAMPS ||
        !filter_would_take(kernel->function->name, batch.count) ||
        stream_find(&item.launch.modelled) || item.launch.modelled->handle.device != work->device ||
        !has_registers(kernel, launch->function, work) || !(item.card = card_current()) ||
        !choose_variant(&item, settings()->checks & CHECK_RACE && arguments_overlap(work)))
        return false;
    SampleNeed need = sample_need(item.loaded, work);
    if (need) sample_count(item.loaded, work);
    if (need == SAMPLE_WHOLE) return false;
    item.is_sampled = need;
    // This runs before the handlers of the driver and the runtime, which came earlier.
    if (!owner && (owner = getpid())) atexit(batch_settle);
    unsettled = true;
    if (!issue(&item)) return false;
    if (item.is_sampled) prepare_background(); // while the GPU is busy
    // The host may touch that memory next. And another thread could not name this one's own stream.
    if (item.loaded->suspected || item.meets_host || launch->stream == GPU_STREAM_PER_THREAD)
        settle();
    return true;
}
