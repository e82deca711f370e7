// Lowered code. Every operand is a slot: 32 bits for each of 32 lanes. A 64-bit value is two
// slots, low then high, which need not be adjacent. A register of 8 or 16 bits is zero-extended in
// its slot. A predicate is a slot number too, but its 32 bits are kept in a separate lane mask.
#pragma once
#include "base/base.h"
#include "base/place.h"

enum { WARP_SIZE = 32, SLOT_BYTES = 128 };

// The tables that operands point into. Only the frame is written, and only it holds predicates.
typedef enum Bank {
    BANK_FRAME,
    BANK_CONSTANT, // the function's immediates
    BANK_LAUNCH,   // launch geometry and kernel parameters
    BANK_BLOCK,
    BANK_WARP,
    BANK_SCRATCH, // for running an operation on shadow values
    BANK_COUNT = 8,
} Bank;

// slot * SLOT_BYTES + bank, with OPERAND_PREDICATE set on predicates.
typedef u32 Operand;
enum { OPERAND_PREDICATE = 8 };

static inline Operand operand_at(Bank bank, u32 slot) { return slot * SLOT_BYTES + bank; }
static inline Bank operand_bank(Operand operand) { return (Bank)(operand % BANK_COUNT); }
static inline u32 operand_slot(Operand operand) { return operand / SLOT_BYTES; }
static inline bool operand_is_predicate(Operand operand) { return operand & OPERAND_PREDICATE; }

// How undefined bits of the sources reach the results. Under the rules marked *, the sources are
// the operands' words in order: a.lo, a.hi, b.lo, b.hi when there are two result words.
typedef enum DefinednessRule {
    RULE_ANY,    // any undefined source bit spoils every result
    RULE_BITS,   // the first `data` sources are only moved, masked, extended or chosen; the rest
                 // steer. Running the operation on the shadows of the former gives the result's.
    RULE_XOR,    // * bit by bit; also `not`, with one operand. Words or predicates.
    RULE_AND,    // * likewise, but a defined 0 decides
    RULE_OR,     // * likewise, but a defined 1 decides
    RULE_ADD,    // * an undefined bit spoils those above it
    RULE_MUL,    // like RULE_ANY, but a * b [+ c] ignores a factor when the other is a defined 0;
                 // `data` is the number of words in each factor
    RULE_EQUAL,  // * a predicate from a == b or a != b; defined bits that differ decide
    RULE_HANDLER // has effects, and its handler deals with definedness itself
} DefinednessRule;

// Operations that the engine runs with the same handler, or the same function for one lane.
typedef enum OpFamily {
    FAMILY_INTEGER,
    FAMILY_BITS,
    FAMILY_F32,
    FAMILY_F64,
    FAMILY_F16,
    FAMILY_CONVERT,
    FAMILY_VIDEO,
    FAMILY_FUNCTION, // approximations, which exist only as vector code
    FAMILY_CONTROL,
    FAMILY_ACCESS, // the first two sources are an address, and the detail is a Site
    FAMILY_SYNC,
    FAMILY_ASYNC,
    FAMILY_COLLECTIVE, // the last source is the mask of the lanes that take part
    FAMILY_MATRIX,
    FAMILY_TEXTURE,
    FAMILY_COUNT,
} OpFamily;

typedef enum Trait {
    TRAIT_PURE = 1 << 0,     // it computes from its sources alone, so it may be run earlier
    TRAIT_COMPARES = 1 << 1, // its result is a predicate about two numbers
    TRAIT_BRANCHES = 1 << 2, // its mode is the index of a target
    TRAIT_LEAVES = 1 << 3,   // the lanes never go on to the next operation
    TRAIT_STORES = 1 << 4,   // it may change global memory
} Trait;

typedef enum Op {
#define OP(name, ...) OP_##name,
#include "code/ir/ops.def"
    OP_COUNT
} Op;

typedef struct OpInfo {
    const char *name;
    OpFamily family;
    DefinednessRule rule;
    u8 data;
    u8 traits;
} OpInfo;

extern const OpInfo op_info[OP_COUNT];

static inline bool op_has(u32 op, Trait trait) { return op_info[op].traits & trait; }
static inline bool op_is_branch(u32 op) { return op_has(op, TRAIT_BRANCHES); }
static inline bool op_is_access(u32 op) { return op_info[op].family == FAMILY_ACCESS; }

struct Lanes;
struct Insn;

// Runs one instruction on the active lanes and returns the next.
typedef const struct Insn *(*Handler)(struct Lanes *lanes, const struct Insn *insn);

typedef struct Insn {
    Handler run;  // filled in by the engine
    Operand *arg; // results, then sources. A result may share its slot with a source.
    u16 op;
    u16 result_count, source_count;
    bool decides;       // set by the engine: a comparison that may also take the branch after it
    u32 mode;           // the operation's own
    u32 ptx_index;      // of the instruction that it came from, in its function
    const void *detail; // the operation's own
    const Place *place;
    const struct NativeEntry *entries; // set by an engine that translates it into machine code
} Insn;
