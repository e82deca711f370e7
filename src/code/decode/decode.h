// What a PTX instruction is and does. Both engines ask here, and neither reads an instruction's
// name for itself. The answers come from the table in instructions.def.
#pragma once
#include "code/ptx/ptx.h"

typedef enum Opcode {
    OPCODE_UNKNOWN,
#define INSTRUCTION(id, ...) OPCODE_##id,
#include "code/decode/instructions.def"
    OPCODE_COUNT,
} Opcode;

typedef enum InstructionClass {
    CLASS_UNKNOWN,
    CLASS_COMPUTE,    // from a thread's registers to its registers
    CLASS_ADDRESS,    // converts or tests an address, and touches no memory
    CLASS_ACCESS,     // each lane that gives an address moves `size` bytes, and waits for that
    CLASS_TRANSFER,   // any other use of memory, or a step of an asynchronous one
    CLASS_TEXTURE,    // uses a texture or surface object
    CLASS_FENCE,      // orders the thread's own accesses
    CLASS_BARRIER,    // of a block or a cluster
    CLASS_COLLECTIVE, // the lanes of a warp do it together, and touch no memory
    CLASS_BRANCH,
    CLASS_CALL,
    CLASS_RETURN, // from a function, or from the whole kernel
    CLASS_TRAP,
    CLASS_SLEEP,
    CLASS_HINT, // it may be left out; its row says why
} InstructionClass;

typedef enum Effect {
    EFFECT_ASSIGNS = 1 << 0, // its first operand is a result
    EFFECT_READS = 1 << 1,   // memory
    EFFECT_WRITES = 1 << 2,
    EFFECT_POLLS = 1 << 3,     // a read that may be waiting for another block
    EFFECT_ORDERS = 1 << 4,    // a fence between threads, or an access that acquires or releases
    EFFECT_GATES = 1 << 5,     // a barrier that is not simply of the whole block
    EFFECT_ASYNC = 1 << 6,     // its accesses may still go on when the thread is past it
    EFFECT_SHARED = 1 << 7,    // it names shared memory
    EFFECT_ANY_BLOCK = 1 << 8, // what it names may belong to another block of the cluster
    EFFECT_ALIGNED = 1 << 9,   // the whole warp must come to this very instruction
    EFFECT_SYNCS = 1 << 10,    // it waits for other lanes: unless aligned, those of a mask
    EFFECT_MMIO = 1 << 11,     // a device may see the access, so it must not be repeated
    // These use state that is opaque on a real GPU.
    EFFECT_TEXTURES = 1 << 12,
    EFFECT_TENSOR_MAPS = 1 << 13,
    EFFECT_CALLS_POINTER = 1 << 14,
    EFFECT_LAUNCHES = 1 << 15,       // it calls the device runtime
    EFFECT_HEAP = 1 << 16,           // it calls malloc or free
    EFFECT_TRIGGERS = 1 << 17,       // it lets a dependent launch start
    EFFECT_SETS_CONDITION = 1 << 18, // it calls cudaGraphSetConditional
    EFFECT_USES_GRAPHS = 1 << 19,    // it launches a graph, or changes a node
    EFFECT_PAIRS = 1 << 22,          // two neighbouring blocks of the cluster do it together
    EFFECT_JOINS_LANES = 1 << 27,    // it gathers the lanes of a mask
    EFFECT_PRINTS = 1 << 24,         // it calls printf
    EFFECT_NAMES_FUNCTION = 1 << 28, // it takes the address of one that is no kernel
} Effect;

typedef enum Scope { SCOPE_BLOCK, SCOPE_CLUSTER, SCOPE_DEVICE, SCOPE_SYSTEM } Scope;

typedef enum Semantics {
    SEMANTICS_WEAK,
    SEMANTICS_VOLATILE,
    SEMANTICS_RELAXED,
    SEMANTICS_ACQUIRE,
    SEMANTICS_RELEASE,
    SEMANTICS_BOTH,
} Semantics;

static inline bool acquires(Semantics s) { return s == SEMANTICS_ACQUIRE || s == SEMANTICS_BOTH; }
static inline bool releases(Semantics s) { return s == SEMANTICS_RELEASE || s == SEMANTICS_BOTH; }

// The path by which an access reaches memory, or that a proxy fence orders against the generic one.
// PTX ISA, "Proxies".
typedef enum Proxy {
    PROXY_GENERIC,
    PROXY_READ_ONLY, // ld.global.nc and ldu
    PROXY_ASYNC,
    PROXY_TEXTURE,
    PROXY_SURFACE,
    PROXY_TENSOR_MAP,
    PROXY_ALIAS,
} Proxy;

// How an atomic or a reduction makes the new value.
typedef enum Combine {
    COMBINE_NONE,
    COMBINE_ADD,
    COMBINE_MIN,
    COMBINE_MAX,
    COMBINE_AND,
    COMBINE_OR,
    COMBINE_XOR,
    COMBINE_INC,
    COMBINE_DEC,
    COMBINE_EXCHANGE,
    COMBINE_CAS,
} Combine;

typedef enum BarrierKind {
    BARRIER_SYNC,
    BARRIER_ARRIVE,
    BARRIER_COUNT, // these three also give each thread a result
    BARRIER_AND,
    BARRIER_OR,
} BarrierKind;

typedef enum ShuffleKind { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_XOR, SHUFFLE_INDEX } ShuffleKind;

// What follows from an instruction's name, such as "ld.global.acquire.gpu.v2.u32".
typedef struct Decoded {
    Opcode opcode;
    InstructionClass class;
    u32 effects; // of Effect; decode_effects adds those that depend on the operands
    u32 size;    // bytes that each lane moves; 0 where the name does not say
    u32 count;   // of a vector's elements, or of the matrices that it moves
    u32 space;   // a PtxSpace; of a copy, that of its destination
    u32 source_space;
    u32 semantics, scope, proxy, combine;
    u32 kind;          // a BarrierKind or a ShuffleKind
    u32 has_policy;    // its last operand is a cache policy
    u32 by_columns[2]; // the layouts that it gives for two matrices
    u32 shape[3];      // m, n and k; 0 where absent

    // A bit for each of the instruction's qualifiers.
    u32 options;    // those that are left for the lowering to model
    u32 space_word; // the one that gave `space`
    u32 hint_words; // those that change no result
    // The first qualifier that the table does not have for this instruction, or NULL.
    const char *unknown;
} Decoded;

// Thread-safe. The result lives as long as the instruction's module.
const Decoded *decode(const PtxInstruction *instruction);
Decoded decode_opcode(Opcode opcode); // as if it had no qualifiers

u32 decode_effects(const PtxInstruction *instruction);

// Whether a block's barrier is given a number of threads.
static inline bool decode_is_counted(const PtxInstruction *barrier) {
    return barrier->operand_count == (decode(barrier)->effects & EFFECT_ASSIGNS ? 4 : 2);
}

// The index of an access's address among its operands.
static inline u32 decoded_address(const Decoded *access) {
    return access->effects & EFFECT_ASSIGNS ? 1 : 0;
}
