#include "device/work.h"
#include "device/graph.h"
#include "device/launch.h"
#include "device/ledger.h"
#include "device/pool.h"

#include <string.h>

Work work_new(WorkKind kind) {
    Work work;
    memset(&work, 0, sizeof work);
    work.kind = kind;
    work.occasion = call_occasion();
    work.device = device_current()->index;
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
    if (!transfer.width || !transfer.height || !transfer.depth) return true;
    if (work->kind == WORK_COPY) return copy_run(&transfer);
    return copy_fill(&transfer, work->copy.pattern, work->copy.pattern_bytes);
}

static bool compute(const Work *work, Queue *queue) {
    Footprint *footprint = order_begin_call(queue, work->occasion);
    bool done = work->routine(work->data, footprint, work->occasion);
    order_end(footprint);
    return done;
}

static Status status_of(bool done) { return done ? STATUS_OK : call_fail(STATUS_INVALID_VALUE); }

static Status perform(Work *work, Queue *queue) {
    switch (work->kind) {
    case WORK_NOTHING: break;
    case WORK_LAUNCH: launch_run(work, queue); break;
    case WORK_COPY:
    case WORK_FILL: return status_of(transfer(work, queue));
    case WORK_ROUTINE: return status_of(compute(work, queue));
    case WORK_CALLBACK:
        order_host_waits_for_queue(queue);
        call_back(work->callback.function, work->callback.argument);
        break;
    case WORK_ALLOCATE: return pool_run_allocate(work, queue);
    case WORK_FREE: return pool_run_free(work, queue);
    case WORK_RECORD:
        TRY(handle_check(work->event, HANDLE_EVENT));
        event_record(work->event, queue);
        break;
    case WORK_WAIT:
        TRY(handle_check(work->event, HANDLE_EVENT));
        event_await(work->event, queue);
        break;
    case WORK_GRAPH: return graph_run(work->graph, queue);
    }
    return STATUS_OK;
}

Status work_run(Work *work, Queue *queue) {
    ledger_open(work);
    Status status = perform(work, queue);
    if (work->kind != WORK_LAUNCH) ledger_close(work);
    return status;
}
