// Calls of NVIDIA's libraries whose arguments say just what their closed kernels read and write.
// The library does the work. Then the model checks the operands and records the accesses, without
// computing anything.
#include "cuda/intercept/library_calls.h"

#include "cuda/common/vendors.h"
#include "cuda/intercept/intercept.h"
#include "cuda/intercept/plan.h"
#include "cuda/libraries/cublas/cublas.h"
#include "engine/gpu/batch/batch.h"
#include "engine/gpu/batch/fetch.h"
#include "finding/journal.h"
#include "memory/remote.h"

#include <string.h>

static _Thread_local const AnyArguments *explained; // of the call that is in progress
static _Thread_local AnyArguments *captured;

static const AnyArguments *current_call(void) {
    const AnyArguments *given = running_node() ? running_node()->library_call : explained;
    return given && given->words[0] ? given : NULL;
}

bool library_call_is_followed(void) { return current_call(); }

bool library_call_explains(const Allocation *allocation) {
    const AnyArguments *given = current_call();
    for (u32 i = 0; given && i < COUNT_OF(given->words); i++)
        if (memory_holds(allocation, given->words[i], 1)) return true;
    return false;
}

const AnyArguments *library_call_being_captured(void) { return captured; }

void library_call_replay(const Graph *work, GpuStream *stream) {
    batch_settle();
    fetch_name_stream(stream);
    VEC_EACH (node, &work->nodes) {
        Work own = (*node)->work;
        own.mark = work_new(WORK_ROUTINE).mark;
        stream_submit(model_stream(stream), &own);
    }
    fetch_name_stream(NULL);
    journal()->launches[OUTCOME_BY_ARGUMENTS]++;
}

static int call_with(const void *function, const AnyArguments *given) {
    AnyStack stack;
    memcpy(&stack, given->words + REGISTER_ARGUMENTS, sizeof stack);
    const u64 *w = given->words;
    return ((AnyFunction *)function)(w[0], w[1], w[2], w[3], w[4], w[5], given->reals[0],
                                     given->reals[1], stack);
}

static int call_explained(const LibraryFunction *function, const AnyArguments *given) {
    explained = given;
    int status = call_with(function->real, given);
    explained = NULL;
    batch_settle();
    return status;
}

// Where the model cannot follow the call, it is as any closed kernel.
static void conclude(const AnyArguments *given, bool followed) {
    journal()->launches[OUTCOME_BY_ARGUMENTS] +=
        followed && !operator_name(); // which counts itself
    if (!followed) fetch_expect_unseen_writes();
    for (u32 i = 0; !followed && i < COUNT_OF(given->words); i++) {
        Allocation *allocation = remote_holding(given->words[i]);
        if (allocation) remote_define(allocation);
    }
}

static int (*get_stream)(u64 handle, GpuStream **stream);
static int (*get_pointer_mode)(u64 handle, int *mode);

// `status` is the library's. It knows better what it accepts, and frameworks try calls that it may
// refuse.
static bool call_model_blas(const LibraryFunction *function, const AnyArguments *given, int status,
                            int pointer_mode, Stream *stream) {
    static Blas *blas; // stands for every handle
    if (!blas || !handle_is(blas, HANDLE_BLAS)) blas = handle_new(HANDLE_BLAS, sizeof *blas);
    blas->session.handle.device = device_current_index();
    blas->session.stream = stream;
    blas->session.pointer_mode = pointer_mode;
    blas->session.is_dry = true;
    AnyArguments for_model = *given;
    for_model.words[0] = (uintptr_t)blas;
    call_hide_refusals(!status || vendor_of_caller());
    bool followed = !call_with(function->model, &for_model) && !status;
    call_hide_refusals(false);
    return followed;
}

// The model captures its own work too, in a graph that the call's last node keeps.
static int capture_blas(const LibraryFunction *function, const AnyArguments *given,
                        int pointer_mode, GpuStream *stream) {
    AnyArguments *kept = captured = memcpy(xalloc(sizeof *kept), given, sizeof *kept);
    int status = call_explained(function, given);
    WITH_MODEL(&(InterceptedCall){.name = operator_name() ?: function->name});
    NodeNote *last = note_captured(stream); // it may be the free of a workspace, and have none yet
    captured = NULL;
    Stream *own = stream_new(STREAM_NON_BLOCKING, 0);
    Graph *work = NULL;
    capture_begin(own, CAPTURE_RELAXED, NULL);
    bool followed = call_model_blas(function, given, status, pointer_mode, own);
    capture_end(own, &work);
    stream_destroy(own);
    if (followed && work && last && last->library_call == kept) {
        last->library_work = work;
    } else {
        *kept = (AnyArguments){0}; // its nodes are as any closed kernel
        if (work) graph_destroy(work);
    }
    return status;
}

static int call_blas(const LibraryFunction *function, const AnyArguments *given) {
    GpuStream *stream = NULL;
    int mode = 0;
    if (get_stream(given->words[0], &stream) || get_pointer_mode(given->words[0], &mode))
        return call_with(function->real, given);
    stream = stream ?: GPU_STREAM_LEGACY;
    if (stream_is_capturing(stream)) return capture_blas(function, given, mode, stream);
    int status = call_explained(function, given);
    WITH_MODEL(&(InterceptedCall){.name = operator_name() ?: function->name});
    fetch_name_stream(stream);
    conclude(given, call_model_blas(function, given, status, mode, model_stream(stream)));
    fetch_name_stream(NULL);
    return status;
}

static Map generator_streams; // of cuRAND's generators on the device

static int create_generator(const LibraryFunction *function, const AnyArguments *given) {
    int status = call_with(function->real, given);
    WITH_MODEL(&(InterceptedCall){.name = function->name});
    if (!status)
        map_put(&generator_streams, *(const u64 *)memory_pointer(given->words[0]),
                GPU_STREAM_LEGACY);
    return status;
}

static int destroy_generator(const LibraryFunction *function, const AnyArguments *given) {
    int status = call_with(function->real, given);
    CALL_SCOPE(call_begin(function->name, 0));
    map_remove(&generator_streams, given->words[0]);
    return status;
}

static GpuStream *stream_of_generator(u64 generator) {
    CALL_SCOPE(call_begin("cuRAND", 0));
    return map_get(&generator_streams, generator);
}

static int set_generator_stream(const LibraryFunction *function, const AnyArguments *given) {
    int status = call_with(function->real, given);
    CALL_SCOPE(call_begin(function->name, 0));
    if (!status && stream_of_generator(given->words[0]))
        map_put(&generator_streams, given->words[0],
                (GpuStream *)memory_pointer(given->words[1]) ?: GPU_STREAM_LEGACY);
    return status;
}

static bool write_numbers(const void *data, Footprint *footprint, Occasion occasion) {
    const Range *output = data;
    copy_operand(footprint, occasion, "outputPtr", (Pitched){.address = output->begin},
                 output->end - output->begin, 1, TOUCH_WRITE);
    return true;
}

static int generate(const LibraryFunction *function, const AnyArguments *given) {
    enum { GENERATOR, OUTPUT, COUNT };
    GpuStream *stream = stream_of_generator(given->words[GENERATOR]);
    if (!stream || stream_is_capturing(stream)) return call_with(function->real, given);
    int status = call_explained(function, given);
    WITH_MODEL(&(InterceptedCall){.name = function->name});
    u64 item_bytes = strstr(function->name, "Double") || strstr(function->name, "Long") ? 8 : 4;
    Range output = {given->words[OUTPUT], given->words[OUTPUT] + given->words[COUNT] * item_bytes};
    Work work = work_new(WORK_ROUTINE);
    work.routine = write_numbers;
    work.data = &output;
    work.data_size = sizeof output;
    conclude(given, !status && !stream_submit(model_stream(stream), &work));
    return status;
}

int library_call(const LibraryFunction *function, const AnyArguments *given, const void *caller) {
    if (explained || vendor_at(caller) == VENDOR_NVIDIA) return call_with(function->real, given);
    return function->follow(function, given);
}

LibraryFunctions cublas_functions(void) {
    // The linker makes these names.
    extern const BlasFunction first[] __asm__("__start_blas_functions");
    extern const BlasFunction end[] __asm__("__stop_blas_functions");
    LibraryFunctions all = {0};
    VEC_PUSH(&all, (LibraryFunction){"cublasGetStream_v2", .kept_in = (void *)&get_stream});
    VEC_PUSH(&all,
             (LibraryFunction){"cublasGetPointerMode_v2", .kept_in = (void *)&get_pointer_mode});
    for (const BlasFunction *each = first; each < end; each++)
        VEC_PUSH(&all, (LibraryFunction){each->name, call_blas, .model = each->function});
    return all;
}

LibraryFunctions curand_functions(void) {
    static const char *const kinds[] = {"",          "LongLong",        "Uniform",
                                        "Normal",    "UniformDouble",   "NormalDouble",
                                        "LogNormal", "LogNormalDouble", "Poisson"};
    LibraryFunctions all = {0};
    VEC_PUSH(&all, (LibraryFunction){"curandCreateGenerator", .follow = create_generator});
    VEC_PUSH(&all, (LibraryFunction){"curandDestroyGenerator", .follow = destroy_generator});
    VEC_PUSH(&all, (LibraryFunction){"curandSetStream", .follow = set_generator_stream});
    for (u32 i = 0; i < COUNT_OF(kinds); i++)
        VEC_PUSH(&all,
                 (LibraryFunction){xformat("curandGenerate%s", kinds[i]), .follow = generate});
    return all;
}
