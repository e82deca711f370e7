// A kernel's functions as the engine runs them. Each is lowered when it is first called.
#pragma once
#include "base/arena.h"
#include "base/map.h"
#include "code/ir/site.h"
#include "code/module/module.h"
#include "code/ptx/locals.h"

#include <pthread.h>

// The slots of the read-only banks. A name with _X is followed by its y and z.
enum {
    LAUNCH_NTID_X = 0,
    LAUNCH_NCTAID_X = 3,
    LAUNCH_CLUSTER_NCTAID_X = 6,
    LAUNCH_NCLUSTERID_X = 9,
    LAUNCH_CLUSTER_SIZE = 12,
    LAUNCH_DYNAMIC_SHARED,
    LAUNCH_MULTIPROCESSORS,
    LAUNCH_GRID_ID,
    LAUNCH_WORKSPACE_LOW, // of a cooperative launch
    LAUNCH_WORKSPACE_HIGH,
    LAUNCH_PARAMS,
    LAUNCH_PARAM_WORDS = 256, // the rest are read from the parameter window
};

enum {
    BLOCK_CTAID_X = 0,
    BLOCK_SHARED_WINDOW = 3,
    BLOCK_MULTIPROCESSOR,
    BLOCK_CLUSTER_RANK,
    BLOCK_CLUSTER_CTAID_X,
    BLOCK_CLUSTERID_X = BLOCK_CLUSTER_CTAID_X + 3,
    BLOCK_PAIR_FIELD = BLOCK_CLUSTERID_X + 3, // of its shared addresses; see site.h
    BLOCK_SLOTS,
};

enum { WARP_TID_X = 0, WARP_NUMBER = 3, WARP_SLOTS };

// Part of a frame's local memory. Object 0 is all of it.
typedef struct LocalObject {
    u32 offset, size;
} LocalObject;

// A function that uses alloca has this much at the end of its local memory, and an object for each
// block that it may have at once. Where those lie is known only as it runs, so their sizes are 0.
// The area starts with a word for the count of blocks, and then an offset and a size for each.
enum { ALLOCA_BLOCKS = 64, ALLOCA_TABLE_BYTES = 16 + 8 * ALLOCA_BLOCKS, ALLOCA_BYTES = 16 << 10 };

// Where a function's stores may go, for skipping race checks on memory that is only read.
typedef struct Reach {
    bool anywhere;
    bool variables; // or shared or local memory, by a generic address
    u64 params;     // bit i: the allocation that the i-th 8 bytes of the parameters point into
} Reach;

// A variable of the source that a finding can show: see kept_variables.c.
typedef struct KeptVariable {
    DebugLocal local;
    u32 word_count; // 0 if it is at local.offset of the frame's local memory or of the parameters
    bool in_params;
    Operand words[2];
} KeptVariable;

// A frame is register_slots slots, then the local memory: word i of every lane is one slot.
typedef struct Code {
    const PtxFunction *function;
    const Insn *insns;
    u32 insn_count;
    u32 invariant_count; // leading ones, whose results a warp keeps from one block to the next
    const u32 *constants;
    u32 register_slots, local_slots;
    const LocalObject *objects;
    u32 object_count;
    bool has_alloca;
    const Site *const *sites;
    u32 site_count;
    u32 saved_words; // that it keeps across a call; counted only where there may be recursion
    u32 call_count;  // a call's mode is its number
    Reach reach;
    u32 block_slots; // how many of BANK_BLOCK it may read
    const KeptVariable *variables;
    const DebugFrame *frames;
    u32 variable_count, frame_count;
    const struct FrameMap *frame_map; // for a debugger, of code that was built with -G; else NULL
} Code;

typedef struct Program {
    Kernel *kernel;
    Handler (*choose)(Insn *insn);
    // Whether some instruction that the kernel may reach has this Effect.
    bool orders; // EFFECT_ORDERS: a fence, an acquire or a release
    bool gates;  // EFFECT_GATES: a barrier that is not simply of the whole block
    bool copies; // EFFECT_ASYNC: an asynchronous access
    bool polls;  // EFFECT_POLLS: a read that may be waiting for another block
    bool shares; // EFFECT_SHARED: it names shared memory
    u32 site_count;
    pthread_mutex_t lock;
    Map codes, fragments;
    Arena arena;
} Program;

Program *program_new(Kernel *kernel, Handler (*choose)(Insn *insn));
void program_free(Program *program);
// `function` is one of kernel->reachable. Thread-safe.
const Code *program_code(Program *program, const PtxFunction *function);
