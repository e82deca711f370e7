#include "check/access/strided.h"

#include "base/settings.h"
#include "check/access/copy.h"
#include "check/access/region.h"
#include "check/init/history.h"

typedef void RunVisitor(Allocation *allocation, Range run, void *context);

// The bytes from the first element to the last along the first `rank` axes.
static u64 span_of(const Strided *tensor, u64 rank) {
    u64 last = 0;
    for (u64 i = 0; i < rank; i++) last += (tensor->axes[i].size - 1) * tensor->axes[i].stride;
    return (last + 1) * tensor->element_size;
}

// How many of the first axes leave no gaps.
static u64 dense_rank(const Strided *tensor) {
    u64 rank = 0;
    while (rank < tensor->rank &&
           tensor->axes[rank].stride * tensor->element_size <= span_of(tensor, rank))
        rank++;
    return rank;
}

u64 strided_runs(const Strided *tensor) {
    u64 runs = 1;
    for (u64 i = dense_rank(tensor); i < tensor->rank; i++) runs *= tensor->axes[i].size;
    return runs;
}

static void each_run(const Strided *tensor, Allocation *allocation, RunVisitor *visit,
                     void *context) {
    u64 dense = dense_rank(tensor), width = span_of(tensor, dense), runs = strided_runs(tensor);
    for (u64 run = 0; run < runs; run++) {
        u64 offset = tensor->address - allocation->base;
        for (u64 i = dense, rest = run; i < tensor->rank; rest /= tensor->axes[i++].size)
            offset += rest % tensor->axes[i].size * tensor->axes[i].stride * tensor->element_size;
        visit(allocation, (Range){offset, offset + width}, context);
    }
}

typedef struct RunRecorder {
    Footprint *footprint;
    Touch touch;
} RunRecorder;

static void record_run(Allocation *allocation, Range run, void *context) {
    const RunRecorder *recorder = context;
    footprint_add(recorder->footprint, 0, allocation, run.begin, run.end, recorder->touch, NULL);
}

bool strided_touch(const Strided *tensor, Touch touch, Footprint *footprint, Occasion occasion) {
    Region whole = {.name = "a tensor",
                    .touch = touch == TOUCH_WRITE ? TOUCH_WRITE : TOUCH_READ,
                    .where = {.address = tensor->address},
                    .width = span_of(tensor, tensor->rank),
                    .height = 1,
                    .depth = 1,
                    .needs_device = true};
    if (!region_resolve(&whole, occasion)) return false;
    if (footprint) each_run(tensor, whole.allocation, record_run, &(RunRecorder){footprint, touch});
    return true;
}

static void use_run(Allocation *allocation, Range run, void *occasion) {
    copy_operand(NULL, *(const Occasion *)occasion, "its input",
                 (Pitched){.address = allocation->base + run.begin}, run.end - run.begin, 1,
                 TOUCH_READ);
}

void strided_use(const Strided *tensor, Occasion occasion) {
    Allocation *allocation = memory_near(tensor->address);
    if (!allocation->all_defined) each_run(tensor, allocation, use_run, &occasion);
}

static void define_run(Allocation *allocation, Range run, void *context) {
    (void)context;
    defined_set(allocation, run.begin, run.end - run.begin);
}

void strided_define(const Strided *tensor, Occasion occasion) {
    Allocation *allocation = memory_near(tensor->address);
    if (allocation->all_defined && !settings()->debugging) return;
    u64 offset = tensor->address - allocation->base;
    each_run(tensor, allocation, define_run, NULL);
    history_fill(allocation, occasion, (Range){offset, offset + span_of(tensor, tensor->rank)});
    defined_refresh(allocation);
}
