// Copies that the model cannot repeat as they are, since they name NVIDIA's arrays or contexts.
#include "cuda/driver/driver.h"
#include "cuda/intercept/intercept.h"
#include "cuda/intercept/plan.h"
#include "memory/defined.h"
#include "memory/remote.h"

// One without a stream may have waited for the device.
Status intercept_unchecked_write(const InterceptedCall *call) {
    Status status = call_nvidia(call);
    WITH_MODEL(call);
    remote_define_all();
    if (!call->stream) model_orders_all();
    return status;
}

static bool knows_array(const InterceptedCall *call, const Array *array) {
    WITH_MODEL(call);
    return model_array(array);
}

// False if the model does not know its array.
static bool translate(const InterceptedCall *call, DriverMemory *memory) {
    if (memory->type != DRIVER_TYPE_ARRAY) return true;
    WITH_MODEL(call);
    return (memory->array = model_array(memory->array));
}

static u32 device_bit_of(u64 address) {
    const Allocation *allocation = memory_near(address);
    return allocation ? 1U << allocation->device : 0;
}

static Status submit(const InterceptedCall *call, Work *work, bool between_peers) {
    const Transfer *transfer = &work->copy.transfer;
    if (between_peers)
        work->copy.peers = 1U << work->device | device_bit_of(transfer->to.address) |
                           device_bit_of(transfer->from.address);
    return transfer_submit(work, model_stream(call->stream), call->stream);
}

static Status model_copy_2d(const InterceptedCall *call, const void *copy) {
    Work work;
    return work_of_driver_2d(copy, &work) ?: submit(call, &work, false);
}

Status intercept_copy_2d(const InterceptedCall *call, const DriverCopy2D *copy) {
    if (!copy) return intercept_mirror(call);
    DriverCopy2D own = *copy;
    if (!translate(call, &own.from.memory) || !translate(call, &own.to.memory))
        return intercept_unchecked_write(call);
    return intercept_mirror_by(call, model_copy_2d, &own);
}

typedef struct Copy {
    DriverCopy3D sides;
    bool between_peers;
} Copy;

static Status model_copy_3d(const InterceptedCall *call, const void *context) {
    const Copy *copy = context;
    const NodeNote *node = running_node();
    Work work = work_new(WORK_COPY);
    if (node && node->has_transfer)
        work.copy.transfer = node->transfer;
    else
        TRY(work_of_driver_3d(&copy->sides, &work));
    return submit(call, &work, copy->between_peers);
}

// That between peers has its contexts where the other has reserved fields.
Status intercept_copy_3d(const InterceptedCall *call, const DriverCopy3D *copy,
                         bool between_peers) {
    if (!copy) return call_nvidia(call);
    Copy own = {*copy, between_peers};
    if (!translate(call, &own.sides.from.memory) || !translate(call, &own.sides.to.memory))
        return intercept_unchecked_write(call);
    return intercept_mirror_by(call, model_copy_3d, &own);
}

Status intercept_array_copy(const InterceptedCall *call, const Array *array) {
    return knows_array(call, array) ? intercept_mirror(call) : intercept_unchecked_write(call);
}

typedef struct Copies {
    const u64 *to, *from;
    const size_t *sizes;
    size_t count;
    bool between_peers;
} Copies;

static Status model_copies(const InterceptedCall *call, const void *context) {
    const Copies *copies = context;
    for (size_t i = 0; i < copies->count; i++) {
        Work work;
        TRY(work_of_copy(copies->to[i], copies->from[i], copies->sizes[i], COPY_INFERRED, &work));
        TRY(submit(call, &work, copies->between_peers));
    }
    return STATUS_OK;
}

Status intercept_peer_copy(const InterceptedCall *call, u64 to, u64 from, size_t size) {
    return intercept_mirror_by(call, model_copies, &(Copies){&to, &from, &size, 1, true});
}

Status intercept_copy_batch(const InterceptedCall *call, const u64 *to, const u64 *from,
                            const size_t *sizes, size_t count) {
    if (!to || !from || !sizes) return call_nvidia(call);
    return intercept_mirror_by(call, model_copies, &(Copies){to, from, sizes, count, false});
}

// The value is a signal, for a kernel or for the host.
Status intercept_write_value(const InterceptedCall *call, u64 address, u64 size) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    Allocation *allocation = memory_near(address);
    if (allocation && memory_holds(allocation, address, size) && !allocation->all_defined)
        defined_set(allocation, address - allocation->base, size);
    model_orders_all();
    return STATUS_OK;
}
