// cuRAND's generators. NVIDIA's library also computes each sequence on the host, with no GPU, so a
// device generator is one of its host generators whose output is checked and put in device memory.
#include "cuda/libraries/wrapped.h"
#include "device/stream.h"
#include "device/waiting.h"

#include <string.h>

// Numbered as curandStatus_t.
typedef enum RandomStatus {
    RANDOM_SUCCESS = 0,
    RANDOM_NOT_INITIALIZED = 101,
    FIRST_MISUSE = 103,
    RANDOM_LAUNCH_FAILURE = 201,
    RANDOM_PREEXISTING_FAILURE = 202,
} RandomStatus;

// The program holds the library's own pointer, so its other calls need nothing from here.
typedef struct Generator {
    Handle handle;
    bool on_host;
    int type;
    Stream *stream;
} Generator;

static Map generators; // by the program's pointer

#define RANDOM_CALL()                                                                              \
    CALL_SCOPE(call_begin(__func__, CALL_DEVICE));                                                 \
    if (call_begun) return RANDOM_PREEXISTING_FAILURE

static Generator *find(const void *real) {
    Generator *generator = map_get(&generators, (uintptr_t)real);
    return handle_check(generator ? generator : real, HANDLE_GENERATOR) ? NULL : generator;
}

static RandomStatus reported(RandomStatus status) {
    static const char *const reasons[] = {
        "the generator is of the wrong type for it",
        "an argument is out of range",
        "its count must be a multiple of the generator's dimensions, and for normal values of 2",
    };

    if (status >= FIRST_MISUSE && status < FIRST_MISUSE + COUNT_OF(reasons))
        call_misuse(STATUS_INVALID_VALUE, "%s", reasons[status - FIRST_MISUSE]);
    return status;
}

WRAPPER(RandomStatus, curandCreateGeneratorHost, void **real, int type) {
    RANDOM_CALL();
    RandomStatus status = real_curandCreateGeneratorHost(real, type);
    if (status) return reported(status);
    Generator *generator = handle_new(HANDLE_GENERATOR, sizeof *generator);
    generator->on_host = true;
    generator->type = type;
    map_put(&generators, (uintptr_t)*real, generator);
    return RANDOM_SUCCESS;
}

WRAPPER(RandomStatus, curandCreateGenerator, void **real, int type) {
    RANDOM_CALL();
    RandomStatus status = curandCreateGeneratorHost(real, type);
    if (!status) find(*real)->on_host = false;
    return status;
}

WRAPPER(RandomStatus, curandDestroyGenerator, void *real) {
    RANDOM_CALL();
    Generator *generator = find(real);
    if (!generator) return RANDOM_NOT_INITIALIZED;
    wait_for_device(generator->handle.device);
    handle_destroy(generator);
    return real_curandDestroyGenerator(real);
}

WRAPPER(RandomStatus, curandSetStream, void *real, Stream *stream) {
    RANDOM_CALL();
    Generator *generator = find(real);
    if (!generator) return RANDOM_NOT_INITIALIZED;
    generator->stream = stream;
    return RANDOM_SUCCESS;
}

// Each type of generator has one ordering that leaves the sequence to the device, and that its host
// form therefore lacks.
WRAPPER(RandomStatus, curandSetGeneratorOrdering, void *real, int ordering) {
    enum { BEST = 100, DEFAULT, DYNAMIC = 104, MT19937 = 142 };
    RANDOM_CALL();
    const Generator *generator = find(real);
    if (!generator) return RANDOM_NOT_INITIALIZED;
    if (!generator->on_host && ordering == (generator->type == MT19937 ? BEST : DYNAMIC))
        ordering = DEFAULT;
    return reported(real_curandSetGeneratorOrdering(real, ordering));
}

// Numbers on their way to device memory.
typedef struct Delivery {
    u64 address, size;
    u8 bytes[];
} Delivery;

static bool deliver(const void *data, Footprint *footprint, Occasion occasion) {
    const Delivery *delivery = data;
    u8 *to = copy_operand(footprint, occasion, "outputPtr", (Pitched){.address = delivery->address},
                          delivery->size, 1, TOUCH_WRITE);
    if (to) memcpy(to, delivery->bytes, delivery->size);
    return to;
}

// NULL, after a report, if the output does not have that room.
static Delivery *delivery_new(const void *output, size_t count, size_t item_size) {
    Delivery wanted = {(uintptr_t)output, MIN(count, UINT64_MAX / 16) * item_size};
    const Allocation *allocation = memory_near(wanted.address);
    if (count && !(allocation && memory_holds(allocation, wanted.address, wanted.size))) {
        deliver(&wanted, NULL, call_occasion());
        return NULL;
    }
    Delivery *delivery = xalloc(sizeof wanted + wanted.size);
    *delivery = wanted;
    return delivery;
}

// `status` is that of filling the delivery, which is freed.
static RandomStatus submit(const Generator *generator, Delivery *delivery, RandomStatus status) {
    Work work = work_new(WORK_ROUTINE);
    work.routine = deliver;
    work.data = delivery;
    work.data_size = sizeof *delivery + delivery->size;
    if (!status && delivery->size && stream_submit(generator->stream, &work))
        status = RANDOM_LAUNCH_FAILURE;
    free(delivery);
    return reported(status);
}

// The body of a function (real, output, count, ...). The arguments after the name are its own.
#define GENERATE(name, ...)                                                                        \
    RANDOM_CALL();                                                                                 \
    const Generator *generator = find(real);                                                       \
    if (!generator) return RANDOM_NOT_INITIALIZED;                                                 \
    if (generator->on_host) return reported(real_##name(real, output, __VA_ARGS__));               \
    Delivery *delivery = delivery_new(output, count, sizeof *output);                              \
    if (!delivery) return RANDOM_LAUNCH_FAILURE;                                                   \
    return submit(generator, delivery, real_##name(real, (void *)delivery->bytes, __VA_ARGS__))

#define UNIFORM(name, Type)                                                                        \
    WRAPPER(RandomStatus, name, void *real, Type *output, size_t count) { GENERATE(name, count); }
#define NORMAL(name, Type)                                                                         \
    WRAPPER(RandomStatus, name, void *real, Type *output, size_t count, Type mean,                 \
            Type deviation) {                                                                      \
        GENERATE(name, count, mean, deviation);                                                    \
    }

UNIFORM(curandGenerate, u32)
UNIFORM(curandGenerateLongLong, u64)
UNIFORM(curandGenerateUniform, float)
UNIFORM(curandGenerateUniformDouble, double)
NORMAL(curandGenerateNormal, float)
NORMAL(curandGenerateNormalDouble, double)
NORMAL(curandGenerateLogNormal, float)
NORMAL(curandGenerateLogNormalDouble, double)

WRAPPER(RandomStatus, curandGeneratePoisson, void *real, u32 *output, size_t count, double lambda) {
    GENERATE(curandGeneratePoisson, count, lambda);
}

WRAPPER(RandomStatus, curandGeneratePoissonMethod, void *real, u32 *output, size_t count,
        double lambda, int method) {
    GENERATE(curandGeneratePoissonMethod, count, lambda, method);
}

static const Wrap wraps[] = {
    WRAP(curandCreateGenerator),         WRAP(curandCreateGeneratorHost),
    WRAP(curandDestroyGenerator),        WRAP(curandSetStream),
    WRAP(curandSetGeneratorOrdering),    WRAP(curandGenerate),
    WRAP(curandGenerateLongLong),        WRAP(curandGenerateUniform),
    WRAP(curandGenerateUniformDouble),   WRAP(curandGenerateNormal),
    WRAP(curandGenerateNormalDouble),    WRAP(curandGenerateLogNormal),
    WRAP(curandGenerateLogNormalDouble), WRAP(curandGeneratePoisson),
    WRAP(curandGeneratePoissonMethod),
};

const WrappedLibrary wrapped_curand = {"libcurand.", wraps, COUNT_OF(wraps)};
