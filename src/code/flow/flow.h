// How values move through a whole kernel. Its calls are written out in place, so code built with -G
// looks much like optimised code. Both engines and the checks ask their questions of this one
// graph.
//
// The graph serves to tell one idiom from another, and so it may be approximate: it ignores the
// order of a register's assignments, and it loses a value in a recursive or indirect call.
#pragma once
#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"
#include "code/decode/decode.h"
#include "code/module/module.h"

typedef VEC(u32) FlowList;

// What a pointer may have been made from: these bits, and one for each parameter and variable.
enum { ROOT_UNKNOWN = 1, ROOT_LOCAL = 2, FIRST_NAMED_ROOT = 2, ROOT_COUNT = 64 };

// A register, the address of a variable, or a place in a frame or a parameter. Value 0 is none.
typedef struct FlowValue {
    u64 shape; // with `offset`, equal for two values that are computed alike
    i64 offset;
    u64 roots;
    const PtxVariable *frame; // it is the address of this .local or .param variable, plus `offset`
    u32 parameter;            // it is a kernel's parameter: its offset among them, plus one
    bool constant;
    FlowList readers; // steps
} FlowValue;

typedef enum FlowKind {
    FLOW_OTHER,  // an instruction that is described by `decoded`
    FLOW_COPY,   // one element of a load from, or a store to, a known place in a frame or parameter
    FLOW_BRANCH, // also the return from a call
    FLOW_EXIT,
} FlowKind;

typedef struct FlowStep {
    FlowKind kind;
    const PtxInstruction *instruction;
    const Decoded *decoded;
    const PtxOperand *stored; // what a copy stores
    u32 first_register;       // the value of its function's register 0
    u32 target;               // of a branch
    u32 guard, address;       // values
    i64 offset;               // added to the address
    u32 *results, *sources;   // values; the guard and the address are not among the sources
    u32 result_count, source_count;
} FlowStep;

// The steps from the target of a backward branch to that branch.
typedef struct FlowLoop {
    u32 first, last;
} FlowLoop;

typedef struct KernelFlow {
    VEC(FlowStep) steps; // the kernel's, then those of functions whose calls were not followed
    VEC(FlowValue) values;
    VEC(FlowLoop) loops;
    const PtxVariable *root_variables[ROOT_COUNT]; // NULL for a parameter
    u64 shared_roots;
    Arena arena;
} KernelFlow;

// Made on first use, and released with the kernel's module. Thread-safe.
const KernelFlow *flow_of(const Kernel *kernel);

static inline const FlowValue *flow_value(const KernelFlow *flow, u32 value) {
    return &flow->values.items[value];
}
static inline u32 flow_position(const KernelFlow *flow, const FlowStep *step) {
    return (u32)(step - flow->steps.items);
}
static inline bool loop_holds(const FlowLoop *loop, u32 position) {
    return loop->first <= position && position <= loop->last;
}

// A load, store or atomic that is no copy.
static inline bool flow_is_access(const FlowStep *step) {
    return step->kind == FLOW_OTHER && step->decoded->class == CLASS_ACCESS;
}
static inline bool flow_is_load(const FlowStep *step) {
    return flow_is_access(step) && !(step->decoded->effects & EFFECT_WRITES);
}
static inline bool flow_is_store(const FlowStep *step) {
    return flow_is_access(step) && !(step->decoded->effects & EFFECT_READS);
}

// Those of an access's address; never 0.
static inline u64 flow_roots(const KernelFlow *flow, const FlowStep *access) {
    u64 roots = flow_value(flow, access->address)->roots;
    return roots ? roots : ROOT_UNKNOWN;
}
static inline bool roots_may_meet(u64 a, u64 b) {
    return a && b && ((a | b) & ROOT_UNKNOWN || a & b);
}

// Equal for two accesses whose addresses are computed alike.
static inline u64 flow_word(const KernelFlow *flow, const FlowStep *access) {
    const FlowValue *address = flow_value(flow, access->address);
    return hash_mix(address->shape, (u64)(address->offset + access->offset));
}

// Whether the instruction has one of the qualifiers of a space-separated list.
bool flow_has(const FlowStep *step, const char *qualifiers);
