// Complex transforms whose data is spread over several GPUs. The data is taken as a table, with a
// row for each member of a batch, or else for each index of the slowest dimension. In natural order
// each GPU has some of its rows. A single transform leaves it shuffled: each GPU then has some
// indices of the second dimension, and so some columns. With one dimension cuFFT's shuffled order
// is its own affair, and here it is the natural one. Each call waits for all the GPUs.
#include "cuda/common/api.h"
#include "cuda/libraries/cufft/plan.h"
#include "device/capture.h"
#include "device/pool.h"
#include "device/waiting.h"

enum { DESCRIPTOR_GPUS = 64 };
enum { IN_PLACE = 2, SHUFFLED = 3 }; // of cufftXtSubFormat; the two before are natural too

// cudaXtDesc.
typedef struct SpreadBuffers {
    int version, count, gpus[DESCRIPTOR_GPUS];
    u64 data[DESCRIPTOR_GPUS];
    size_t sizes[DESCRIPTOR_GPUS];
    void *state;
} SpreadBuffers;

// cudaLibXtDesc.
typedef struct SpreadData {
    int version;
    SpreadBuffers *buffers;
    int library, format;
    void *plan;
} SpreadData;

// A rectangle of the table, in elements, stored with no gaps.
typedef struct SpreadPart {
    u64 address;
    Range rows, columns;
} SpreadPart;

typedef struct SpreadParts {
    int count;
    SpreadPart items[MAX_DEVICES];
} SpreadParts;

static u64 length_of(Range range) { return range.end - range.begin; }

static SpreadPart whole_table(const FftProblem *p, u64 address) {
    u64 columns = 1;
    for (int i = p->batch == 1; i < p->rank; i++) columns *= p->sizes[i];
    return (SpreadPart){address, {0, p->batch == 1 ? p->sizes[0] : p->batch}, {0, columns}};
}

// The first GPUs get one more than the others.
static Range share_of(u64 total, u64 unit, int gpu, int count) {
    u64 each = total / count, more = total % count, begin = gpu * each + MIN((u64)gpu, more);
    return (Range){begin * unit, (begin + each + ((u64)gpu < more)) * unit};
}

static SpreadPart part_of(const FftPlan *plan, int format, int gpu) {
    const FftProblem *p = &plan->problem;
    SpreadPart part = whole_table(p, 0);
    if (format == SHUFFLED && p->batch == 1 && p->rank > 1)
        part.columns = share_of(p->sizes[1], part.columns.end / p->sizes[1], gpu, plan->gpu_count);
    else
        part.rows = share_of(part.rows.end, 1, gpu, plan->gpu_count);
    return part;
}

static Status check_plan(const FftPlan *plan) {
    TRY(fft_check_made(plan));
    REQUIRE(plan->gpu_count, "the plan is for one GPU; call cufftXtSetGPUs before it is made");
    return capture_forbid_unsafe();
}

static Status parts_of(const FftPlan *plan, const SpreadData *spread, int format,
                       SpreadParts *parts) {
    REQUIRE(spread->buffers->count == plan->gpu_count, "the descriptor is for another plan");
    parts->count = plan->gpu_count;
    for (int gpu = 0; gpu < parts->count; gpu++) {
        parts->items[gpu] = part_of(plan, format, gpu);
        parts->items[gpu].address = spread->buffers->data[gpu];
    }
    return STATUS_OK;
}

// The program holds the address of the `spread`.
typedef struct SpreadObject {
    Handle handle;
    SpreadData spread;
    SpreadBuffers buffers;
} SpreadObject;

static void *object_of(const SpreadData *spread) {
    return spread ? (u8 *)spread - offsetof(SpreadObject, spread) : NULL;
}

static Status check_spread(const SpreadData *spread) {
    return session_check(object_of(spread), HANDLE_FFT_DATA);
}

static void wait_for_all(const FftPlan *plan) {
    for (int gpu = 0; gpu < plan->gpu_count; gpu++) wait_for_device(plan->gpus[gpu]);
}

static Status set_gpus(FftPlan *plan, int count, const int *gpus) {
    REQUIRE(!plan->made, "it must come before the plan is made");
    REQUIRE(gpus && count >= 2 && count <= MAX_DEVICES, "it needs from 2 to %d GPUs", MAX_DEVICES);
    for (int i = 0; i < count; i++) {
        TRY(device_check(gpus[i]));
        plan->gpus[i] = gpus[i];
    }
    plan->gpu_count = count;
    return STATUS_OK;
}

static Status allocate(const FftPlan *plan, SpreadData **spread, int format) {
    TRY(check_plan(plan));
    if ((u32)format > SHUFFLED) return call_unsupported("cuFFT's data format %d", format);
    SpreadObject *made = handle_new(HANDLE_FFT_DATA, sizeof *made);
    made->spread = (SpreadData){.buffers = &made->buffers, .format = format};
    made->buffers.count = plan->gpu_count;
    for (int gpu = 0; gpu < plan->gpu_count; gpu++) {
        size_t *size = &made->buffers.sizes[gpu];
        for (int order = IN_PLACE; order <= SHUFFLED; order++) {
            SpreadPart part = part_of(plan, order, gpu);
            *size = MAX(*size, length_of(part.rows) * length_of(part.columns) *
                                   element_bytes(plan->problem.in));
        }
        made->buffers.gpus[gpu] = plan->gpus[gpu];
        TRY(device_allocate(MEMORY_DEVICE, plan->gpus[gpu], *size, &made->buffers.data[gpu]));
    }
    GIVE(spread, &made->spread);
}

static Status release(SpreadData *spread) {
    TRY(check_spread(spread));
    for (int gpu = 0; gpu < spread->buffers->count; gpu++)
        TRY(api_free(spread->buffers->data[gpu]));
    return session_destroy(object_of(spread), HANDLE_FFT_DATA);
}

static CopySide corner(SpreadPart part, Range rows, Range columns, u32 size) {
    u64 pitch = length_of(part.columns) * size;
    u64 offset =
        (rows.begin - part.rows.begin) * pitch + (columns.begin - part.columns.begin) * size;
    return side_in_memory(memory_pointer(part.address + offset), pitch);
}

static Status copy_common(SpreadPart to, SpreadPart from, u32 size, CopyDirection direction) {
    Range rows = range_common(to.rows, from.rows), columns = range_common(to.columns, from.columns);
    if (range_is_empty(rows) || range_is_empty(columns)) return STATUS_OK;
    Work work;
    TRY(work_of_rows(corner(to, rows, columns, size), corner(from, rows, columns, size),
                     length_of(columns) * size, length_of(rows), direction, &work));
    return transfer_submit(&work, NULL, false);
}

static Status copy_side(const FftPlan *plan, const void *given, bool on_host, SpreadParts *parts) {
    *parts = (SpreadParts){1, {whole_table(&plan->problem, (uintptr_t)given)}};
    if (on_host) return STATUS_OK;
    TRY(check_spread(given));
    return parts_of(plan, given, ((const SpreadData *)given)->format, parts);
}

static Status copy(const FftPlan *plan, void *to, const void *from, int type) {
    CopyDirection direction = COPY_HOST_TO_DEVICE + type;
    SpreadParts targets, sources;
    TRY(check_plan(plan));
    REQUIRE(type >= 0 && direction <= COPY_DEVICE_TO_DEVICE, "%d is no cufftXtCopyType", type);
    TRY(copy_side(plan, to, direction == COPY_DEVICE_TO_HOST, &targets));
    TRY(copy_side(plan, from, direction == COPY_HOST_TO_DEVICE, &sources));
    wait_for_all(plan);
    for (int i = 0; i < targets.count; i++)
        for (int j = 0; j < sources.count; j++)
            TRY(copy_common(targets.items[i], sources.items[j], element_bytes(plan->problem.in),
                            direction));
    wait_for_all(plan);
    return api_stream_synchronize(NULL);
}

typedef struct SpreadTask {
    Task task;
    FftProblem problem;
    SpreadParts in, out;
    int sign;
} SpreadTask;

static void move(const SpreadTask *t, TaskRun *run, double complex *table, Touch touch) {
    const SpreadParts *parts = touch == TOUCH_READ ? &t->in : &t->out;
    Element type = t->problem.in;
    u64 table_width = whole_table(&t->problem, 0).columns.end;
    for (const SpreadPart *part = parts->items; part < parts->items + parts->count; part++) {
        u64 width = length_of(part->columns), pitch = width * element_bytes(type);
        u8 *bytes = task_touch(run, touch == TOUCH_READ ? "input" : "output",
                               (Pitched){.address = part->address}, pitch * length_of(part->rows),
                               1, touch);
        for (u64 row = part->rows.begin; bytes && row < part->rows.end; row++, bytes += pitch) {
            double *values = (double *)(table + row * table_width + part->columns.begin);
            if (touch == TOUCH_READ)
                elements_read(type, bytes, width, values);
            else
                elements_write(type, values, width, bytes);
        }
    }
}

static void transform(const void *task, TaskRun *run) {
    const SpreadTask *t = task;
    const FftProblem *p = &t->problem;
    SpreadPart whole = whole_table(p, 0);
    double complex *table = task_scratch(run, whole.rows.end * whole.columns.end, sizeof *table);
    i64 sizes[FFT_AXES] = {p->batch, 1, 1, 1};
    for (int i = 0; i < p->rank; i++) sizes[1 + i] = p->sizes[i];
    move(t, run, table, TOUCH_READ);
    for (int axis = 1; axis < FFT_AXES; axis++) fft_transform_axis(table, sizes, axis, t->sign);
    move(t, run, table, TOUCH_WRITE);
}

static Status execute(const FftPlan *plan, Element type, SpreadData *in, SpreadData *out,
                      int direction) {
    SpreadTask t = {{transform, .batch = 1, .peers = UINT32_MAX}, plan->problem, .sign = direction};
    TRY(check_plan(plan));
    TRY(check_spread(in));
    TRY(check_spread(out));
    REQUIRE(type == plan->problem.in, "the plan is for a transform of another type");
    REQUIRE(direction == 1 || direction == -1,
            "its direction is %d, neither CUFFT_FORWARD nor CUFFT_INVERSE", direction);
    int format = plan->problem.batch > 1  ? out->format
                 : in->format == SHUFFLED ? IN_PLACE
                                          : SHUFFLED;
    TRY(parts_of(plan, in, in->format, &t.in));
    TRY(parts_of(plan, out, format, &t.out));
    out->format = format;
    Session session = {.handle.device = device_current_index()};
    wait_for_all(plan);
    return TASK_SUBMIT_AND_WAIT(&session, &t);
}

#define EXECUTION(name, type)                                                                      \
    PLAN_FUNCTION(name, execute(plan, type, in, out, direction), void *in, void *out, int direction)

PLAN_FUNCTION(XtSetGPUs, set_gpus(plan, count, gpus), int count, int *gpus)
PLAN_FUNCTION(XtMalloc, allocate(plan, spread, format), void *spread, int format)
PLAN_FUNCTION(XtMemcpy, copy(plan, to, from, type), void *to, void *from, int type)
FFT_FUNCTION(XtFree, release(spread), void *spread)
EXECUTION(XtExecDescriptor, plan->problem.in)
EXECUTION(XtExecDescriptorC2C, ELEMENT_C32)
EXECUTION(XtExecDescriptorZ2Z, ELEMENT_C64)
