#include "device/tensor_pool.h"

#include "check/access/lifetime.h"
#include "device/background.h"
#include "device/capture.h"
#include "device/pool.h"

enum { BLOCK_STEP = 512, MOST_AWAITING_REUSE = 64 };

typedef struct TensorBlock {
    Allocation *allocation;
    u64 serial;
    Stream *home; // where it was allocated
    bool in_graph, recorded;
    Occasion freed;
    Occasion reused; // the later tensor that would have been given its memory
} TensorBlock;

typedef VEC(TensorBlock *) TensorBlocks;

static Map blocks;                  // of live tensors, by address
static TensorBlocks still_needed;   // freed, but a graph or queued work may use them
static TensorBlocks awaiting_reuse; // dead, while another stream may not be done with them
static u64 live_graphs, last_capture;
static TensorCount counts[MAX_DEVICES][MEASURES];

TensorCount *tensor_pool_counts(int device) { return counts[device]; }

static u64 rounded(u64 size) { return align_up(size, BLOCK_STEP); }

static void count(const Allocation *allocation, bool freed) {
    const u64 amounts[MEASURES] = {allocation->size, rounded(allocation->size), 1};
    for (int measure = 0; measure < MEASURES; measure++) {
        TensorCount *sum = &counts[allocation->device][measure];
        *(freed ? &sum->freed : &sum->allocated) += amounts[measure];
        sum->current += freed ? -amounts[measure] : amounts[measure];
        sum->peak = MAX(sum->peak, sum->current);
    }
}

static void forget_graph(void *unused) {
    (void)unused;
    PLAIN_CALL();
    live_graphs--;
}

// Graphs may share a pool, so its memory is kept until the last of all graphs is gone.
void tensor_pool_join_capture(Stream *stream) {
    if (!stream->capture || stream->capture->id == last_capture) return;
    last_capture = stream->capture->id;
    UserObject *object = handle_new(HANDLE_USER_OBJECT, sizeof *object);
    *object = (UserObject){object->handle, NULL, forget_graph, 1};
    VEC_PUSH(&stream->capture->graph->objects, object);
    live_graphs++;
}

// The program may have freed it behind the framework's back, or reset the device.
static bool is_intact(const TensorBlock *block) {
    return block->allocation->serial == block->serial && block->allocation->data;
}

static bool may_race_with_reuse(const TensorBlock *block) {
    return !block->recorded && !block->in_graph && handle_is(block->home, HANDLE_STREAM) &&
           order_has_company(block->home->queue);
}

static void release(TensorBlock *block) {
    if (is_intact(block)) lifetime_release(block->allocation);
    free(block);
}

// Ends the life of freed blocks, and releases them, as far as that has become possible.
static void tidy(void) {
    size_t kept = 0;
    VEC_EACH (each, &still_needed) {
        TensorBlock *block = *each;
        if (host_agenda.oldest || (block->in_graph && live_graphs)) {
            still_needed.items[kept++] = block;
            continue;
        }
        if (is_intact(block)) lifetime_end(block->allocation, block->freed);
        VEC_PUSH(&awaiting_reuse, block);
    }
    still_needed.count = kept;

    kept = 0;
    size_t left = awaiting_reuse.count;
    VEC_EACH (each, &awaiting_reuse)
        if (left-- <= MOST_AWAITING_REUSE && may_race_with_reuse(*each))
            awaiting_reuse.items[kept++] = *each;
        else
            release(*each);
    awaiting_reuse.count = kept;
}

// The real pool takes the best fit, so a block of the same size is the one to expect.
static void note_reuse(const TensorBlock *fresh) {
    VEC_EACH (each, &awaiting_reuse) {
        TensorBlock *old = *each;
        if (old->reused.call || old->home != fresh->home ||
            rounded(old->allocation->size) != rounded(fresh->allocation->size))
            continue;
        old->reused = fresh->allocation->allocated;
        return;
    }
}

Status tensor_pool_allocate(u64 size, int device, Stream *stream, u64 *address) {
    *address = 0;
    TRY(stream_find(&stream));
    tidy();
    TRY(device_allocate(MEMORY_DEVICE, device, size, address));
    if (!*address) return STATUS_OK;
    TensorBlock *block = xalloc(sizeof *block);
    Allocation *allocation = memory_near(*address);
    *block = (TensorBlock){.allocation = allocation,
                           .serial = allocation->serial,
                           .home = stream,
                           .in_graph = stream->capture};
    map_put(&blocks, *address, block);
    count(allocation, false);
    tensor_pool_join_capture(stream);
    if (!block->in_graph) note_reuse(block);
    return STATUS_OK;
}

void tensor_pool_free(u64 address) {
    TensorBlock *block = map_get(&blocks, address);
    if (!block) return;
    map_remove(&blocks, address);
    count(block->allocation, true);
    block->freed = call_occasion();
    VEC_PUSH(&still_needed, block);
    tidy();
}

void tensor_pool_record_stream(u64 address) {
    TensorBlock *block = map_get(&blocks, address);
    if (block) block->recorded = true;
}

// The new tensor's memory is taken to be written by the next work of its stream. The program may
// still wait for the other stream in between.
void tensor_pool_before_work(Stream *stream, const Work *work) {
    if (work->kind == WORK_RECORD || work->kind == WORK_WAIT) return;
    size_t kept = 0;
    VEC_EACH (each, &awaiting_reuse) {
        TensorBlock *block = *each;
        if (block->home != stream || !block->reused.call) {
            awaiting_reuse.items[kept++] = block;
            continue;
        }
        if (is_intact(block)) lifetime_reused_on(stream->queue, block->allocation, block->reused);
        release(block);
    }
    awaiting_reuse.count = kept;
}
