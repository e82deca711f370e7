// PyTorch's operators say what their closed kernels read and write; python/_warpgrind/pytorch/
// on_gpu.py is the other side. An operand counts from the first kernel that is given a pointer into
// its allocation, so one that lends only its shape never does.
#include "check/access/strided.h"
#include "code/ptx/lasting.h"
#include "cuda/intercept/intercept.h"
#include "finding/journal.h"
#include "memory/remote.h"

#include <string.h>

enum { MOST_RUNS = 1 << 16 }; // a tensor in more pieces is left to the guess from its pointer

enum { OPERAND_READ, OPERAND_WRITTEN, OPERAND_REDUCED }; // the last is read, and all of it matters

// As Python lays it out.
typedef struct TensorOperand {
    u64 use;
    u64 tensor[]; // a Strided
} TensorOperand;

typedef struct ListedOperand {
    const TensorOperand *given;
    bool is_wanted, is_recorded;
} ListedOperand;

static _Thread_local struct {
    const char *name; // NULL outside an operator
    VEC(ListedOperand) operands;
    GpuStream *stream; // of its latest closed kernel, if it has had one
} current;

static const Strided *tensor_of(const TensorOperand *operand) {
    return (const Strided *)operand->tensor;
}

static size_t words_of(const TensorOperand *operand) {
    return 1 + strided_words(tensor_of(operand));
}

static void list_operands(const u64 *words, size_t count) {
    current.operands.count = 0;
    for (const u64 *at = words; at < words + count; at += words_of((const TensorOperand *)at))
        if (strided_runs(tensor_of((const TensorOperand *)at)) <= MOST_RUNS)
            VEC_PUSH(&current.operands, (ListedOperand){.given = (const TensorOperand *)at});
}

bool operator_explains(const Allocation *allocation) {
    bool explains = false;
    VEC_EACH (operand, &current.operands)
        if (memory_holds(allocation, tensor_of(operand->given)->address, 1))
            explains = operand->is_wanted = true;
    return explains;
}

// The data is a number of words, and so many words of operands.
static bool touch_operands(const void *data, Footprint *footprint, Occasion occasion) {
    const u64 *words = data;
    for (const u64 *at = words + 1; at <= words + *words;
         at += words_of((const TensorOperand *)at)) {
        const TensorOperand *operand = (const TensorOperand *)at;
        Touch touch = operand->use == OPERAND_WRITTEN ? TOUCH_WRITE : TOUCH_READ;
        if (!strided_touch(tensor_of(operand), touch, footprint, occasion)) continue;
        if (operand->use == OPERAND_REDUCED) strided_use(tensor_of(operand), occasion);
        if (operand->use == OPERAND_WRITTEN) strided_define(tensor_of(operand), occasion);
    }
    return true;
}

void operator_record(GpuStream *stream) {
    if (!current.name) return;
    current.stream = stream;
    VEC(u64) words = {0};
    VEC_PUSH(&words, 0);
    VEC_EACH (operand, &current.operands) {
        if (!operand->is_wanted || operand->is_recorded) continue;
        operand->is_recorded = true;
        for (size_t i = 0; i < words_of(operand->given); i++)
            VEC_PUSH(&words, ((const u64 *)operand->given)[i]);
    }
    words.items[0] = words.count - 1;
    Work work = work_new(WORK_ROUTINE);
    work.occasion.call = operator_name();
    work.routine = touch_operands;
    work.data = words.items;
    work.data_size = words.count * sizeof(u64);
    if (words.items[0]) stream_submit(model_stream(stream), &work);
    VEC_FREE(&words);
}

const char *operator_name(void) {
    return current.name ? lasting_text(text_of(current.name)) : NULL;
}

// The name and the words must last until the operator ends.
EXPORT void warpgrind_gpu_operator_begins(const char *name, const u64 *words, size_t count) {
    current.name = name;
    current.stream = NULL;
    list_operands(words, count);
}

// Some operators wait for their own kernels, and then their results are there for any stream.
static bool is_done(Stream *stream) {
    Clock work = {0};
    if (stream_find(&stream)) return true;
    order_outstanding_in_queue(&work, stream->queue);
    bool done = order_host_knows(&work);
    clock_free(&work);
    return done;
}

// The words have its new results.
EXPORT void warpgrind_gpu_operator_ends(const u64 *words, size_t count) {
    list_operands(words, count);
    if (current.stream) {
        WITH_MODEL(&(InterceptedCall){.name = operator_name()});
        journal()->launches[OUTCOME_BY_ARGUMENTS]++;
        VEC_EACH (operand, &current.operands)
            operand->is_wanted = remote_holding(tensor_of(operand->given)->address);
        if (!is_done(model_stream(current.stream))) operator_record(current.stream);
    }
    current.name = NULL;
    current.operands.count = 0;
}
