// cuRAND's generators. NVIDIA's library also computes each sequence on the host, with no GPU, so a
// device generator is one of its host generators whose output is checked and put in device memory.
#include "check/words.h"
#include "cuda/libraries/wrapped.h"
#include "device/stream.h"
#include "device/waiting.h"
#include "finding/journal.h"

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
    void *real;
    void *spare; // another of its type, for a graph's numbers; made when needed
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
    generator->real = *real;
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
    if (generator->spare) real_curandDestroyGenerator(generator->spare);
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

// Numbered as curandRngType_t.
enum { RANDOM_XORWOW = 101, RANDOM_DEFAULT = 100, RANDOM_MRG32K3A = 121, RANDOM_PHILOX = 161 };

// One call for numbers.
typedef struct Draw {
    RandomStatus (*make)(void *real, void *output, const struct Draw *draw);
    size_t count;
    double first, second; // the parameters of the distribution
    int method;
} Draw;

// Numbers on their way to device memory.
typedef struct Delivery {
    u64 address, size;
    // In a graph that draws at each launch: the generator, and how.
    const Generator *generator;
    u64 generator_serial;
    Draw draw;
    bool *launched; // if the first launch takes `bytes`; all copies of the graph share it
    u8 bytes[];
} Delivery;

static void report_destroyed(Occasion occasion) {
    u64 key = hash_occasion(FINDING_USE_AFTER_FREE, occasion);
    if (finding_repeat(key, 1)) return;
    Finding *finding = finding_new(FINDING_USE_AFTER_FREE, SEVERITY_ERROR,
                                   "a graph uses a cuRAND generator after it was destroyed");
    finding_at_occasion(finding, "call", occasion, "captured here");
    finding_help(finding, "keep the generator until the graph's last launch has finished");
    finding_send(finding, key, 1);
}

static bool deliver(const void *data, Footprint *footprint, Occasion occasion) {
    const Delivery *delivery = data;
    const Generator *generator = delivery->generator;
    u8 *to = copy_operand(footprint, occasion, "outputPtr", (Pitched){.address = delivery->address},
                          delivery->size, 1, TOUCH_WRITE);
    journal()->launches[OUTCOME_BY_ARGUMENTS]++;
    if (!to) return false;
    memcpy(to, delivery->bytes, delivery->size);
    if (!generator) return true;
    if (!handle_is(generator, HANDLE_GENERATOR) ||
        generator->handle.serial != delivery->generator_serial)
        report_destroyed(occasion);
    else if (!delivery->launched)
        delivery->draw.make(generator->real, to, &delivery->draw);
    else if (__atomic_exchange_n(delivery->launched, true, __ATOMIC_RELAXED))
        delivery->draw.make(generator->spare, to, &delivery->draw);
    return true;
}

// NULL, after a report, if the output does not have that room.
static Delivery *delivery_new(const void *output, size_t count, size_t item_size) {
    Delivery wanted = {.address = (uintptr_t)output,
                       .size = MIN(count, UINT64_MAX / 16) * item_size};
    const Allocation *allocation = memory_near(wanted.address);
    if (count && !(allocation && memory_holds(allocation, wanted.address, wanted.size))) {
        deliver(&wanted, NULL, call_occasion());
        return NULL;
    }
    Delivery *delivery = xalloc(sizeof wanted + wanted.size);
    *delivery = wanted;
    return delivery;
}

static RandomStatus (*real_curandSetPseudoRandomGeneratorSeed)(void *real, u64 seed);

// As recorded on an H200. XORWOW's sequence goes on with each launch of the graph. MRG32k3a and
// Philox draw when they are captured, and later launches give other numbers, which here are not the
// card's. The rest repeat what they drew.
static RandomStatus draw_for_graph(Generator *generator, Delivery *delivery, const Draw *draw) {
    bool goes_on = generator->type == RANDOM_XORWOW || generator->type == RANDOM_DEFAULT;
    if (!goes_on && generator->type != RANDOM_MRG32K3A && generator->type != RANDOM_PHILOX)
        return draw->make(generator->real, delivery->bytes, draw);
    if (!generator->spare) {
        RandomStatus status = real_curandCreateGeneratorHost(&generator->spare, generator->type);
        if (status) return status;
        real_curandSetPseudoRandomGeneratorSeed(generator->spare,
                                                hash_mix(0, generator->handle.serial));
    }
    delivery->generator = generator;
    delivery->generator_serial = generator->handle.serial;
    delivery->draw = *draw;
    delivery->launched = goes_on ? NULL : xalloc(sizeof(bool));
    return draw->make(goes_on ? generator->spare : generator->real, delivery->bytes, draw);
}

static RandomStatus generate(void *real, void *output, size_t item_size, Draw draw) {
    Generator *generator = find(real);
    if (!generator) return RANDOM_NOT_INITIALIZED;
    if (generator->on_host) return reported(draw.make(real, output, &draw));
    Stream *stream = generator->stream;
    Delivery *delivery = stream_find(&stream) ? NULL : delivery_new(output, draw.count, item_size);
    if (!delivery) return RANDOM_LAUNCH_FAILURE;
    RandomStatus status = stream->capture ? draw_for_graph(generator, delivery, &draw)
                                          : draw.make(real, delivery->bytes, &draw);
    Work work = work_new(WORK_ROUTINE);
    work.routine = deliver;
    work.data = delivery;
    work.data_size = sizeof *delivery + delivery->size;
    if (!status && delivery->size && stream_submit(generator->stream, &work))
        status = RANDOM_LAUNCH_FAILURE;
    free(delivery);
    return reported(status);
}

// Defines a function (real, output, count, ...). `given` fills the Draw from its parameters, and
// `taken` passes that on to the library.
#define SPREAD(...) __VA_OPT__(, ) __VA_ARGS__
#define GENERATE(name, Type, parameters, given, taken)                                             \
    static RandomStatus make_##name(void *real, void *output, const Draw *draw);                   \
    WRAPPER(RandomStatus, name, void *real, Type *output, size_t count SPREAD parameters) {        \
        RANDOM_CALL();                                                                             \
        return generate(real, output, sizeof *output,                                              \
                        (Draw){.make = make_##name, .count = count SPREAD given});                 \
    }                                                                                              \
    static RandomStatus make_##name(void *real, void *output, const Draw *draw) {                  \
        return real_##name(real, output, draw->count SPREAD taken);                                \
    }
#define UNIFORM(name, Type) GENERATE(name, Type, (), (), ())
#define NORMAL(name, Type)                                                                         \
    GENERATE(name, Type, (Type mean, Type deviation), (.first = mean, .second = deviation),        \
             ((Type)draw->first, (Type)draw->second))

UNIFORM(curandGenerate, u32)
UNIFORM(curandGenerateLongLong, u64)
UNIFORM(curandGenerateUniform, float)
UNIFORM(curandGenerateUniformDouble, double)
NORMAL(curandGenerateNormal, float)
NORMAL(curandGenerateNormalDouble, double)
NORMAL(curandGenerateLogNormal, float)
NORMAL(curandGenerateLogNormalDouble, double)
GENERATE(curandGeneratePoisson, u32, (double lambda), (.first = lambda), (draw->first))
GENERATE(curandGeneratePoissonMethod, u32, (double lambda, int method),
         (.first = lambda, .method = method), (draw->first, draw->method))

static const Wrap wraps[] = {
    WRAP(curandCreateGenerator),         WRAP(curandCreateGeneratorHost),
    WRAP(curandDestroyGenerator),        WRAP(curandSetStream),
    WRAP(curandSetGeneratorOrdering),    WRAP(curandGenerate),
    WRAP(curandGenerateLongLong),        WRAP(curandGenerateUniform),
    WRAP(curandGenerateUniformDouble),   WRAP(curandGenerateNormal),
    WRAP(curandGenerateNormalDouble),    WRAP(curandGenerateLogNormal),
    WRAP(curandGenerateLogNormalDouble), WRAP(curandGeneratePoisson),
    WRAP(curandGeneratePoissonMethod),   WRAP_USE(curandSetPseudoRandomGeneratorSeed),
};

const WrappedLibrary wrapped_curand = {"libcurand.", wraps, COUNT_OF(wraps)};
