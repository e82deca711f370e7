#include "device/work.h"
#include "base/settings.h"
#include "device/ledger.h"
#include "device/pool.h"
#include "device/saving/saving.h"

#include <string.h>

static void (*describer)(Work *work);

void work_describe_with(void (*describe)(Work *work)) { describer = describe; }

Work work_new(WorkKind kind) {
    Work work;
    memset(&work, 0, sizeof work);
    work.kind = kind;
    work.occasion = call_occasion();
    work.device = device_current()->index;
    if (describer) describer(&work);
    return work;
}

Work work_copy(const Work *work) {
    Work copy = *work;
    if (work->data) copy.data = memcpy(xalloc(work->data_size + 1), work->data, work->data_size);
    return copy;
}

void work_free(Work *work) {
    free(work->data);
    work->data = NULL;
}

void **work_arguments(const Work *work, const Kernel *kernel) {
    u32 count = kernel->function->param_count;
    void **arguments = (void **)xalloc((count + 1) * sizeof *arguments);
    for (u32 i = 0; i < count; i++) arguments[i] = (u8 *)work->data + kernel->param_offsets[i];
    return arguments;
}

static bool transfer(const Work *work, Queue *queue) {
    Transfer transfer = work->copy.transfer;
    transfer.occasion = work->occasion;
    transfer.queue = queue;
    if (work->data)
        transfer.from.address = (uintptr_t)work->data; // it was staged when it was issued
    if (!transfer.width || !transfer.height || !transfer.depth) return true;
    if (work->kind != WORK_COPY)
        return copy_fill(&transfer, work->copy.pattern, work->copy.pattern_bytes);
    if (UNLIKELY(settings()->draft_folder)) saving_look_back(NULL);
    bool done = copy_run(&transfer);
    if (UNLIKELY(settings()->draft_folder)) saving_look_back(done ? &transfer : NULL);
    return done;
}

static bool compute(const Work *work, Queue *queue) {
    Footprint *footprint = order_begin_call(queue, work->occasion);
    copy_operands_begin();
    bool done = work->routine(work->data, footprint, work->occasion);
    order_end(footprint);
    return done;
}

static Status status_of(bool done) { return done ? STATUS_OK : call_fail(STATUS_INVALID_VALUE); }

static Status perform(const Work *work, Queue *ticket) {
    switch (work->kind) {
    case WORK_ROUTINE: return status_of(compute(work, ticket));
    case WORK_ALLOCATE: return pool_run_allocate(work, ticket);
    case WORK_FREE: return pool_run_free(work, ticket);
    default: return status_of(transfer(work, ticket));
    }
}

Status work_perform(Work *work, Queue *ticket) {
    Status status = perform(work, ticket);
    ledger_close(work);
    return status;
}
