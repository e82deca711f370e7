// A function on its way from PTX to Code. Until slots_assign, frame slots are virtual registers.
#pragma once
#include "base/vec.h"
#include "code/ir/code.h"
#include "code/ir/lower.h"

typedef VEC(Insn) Insns;
typedef VEC(Operand) Operands;

// A .param variable of a call or of a device function, or a .local variable.
typedef struct Home {
    const PtxVariable *variable;
    bool in_memory;
    u32 first;   // virtual register of its first word
    u32 offset;  // in the frame's local memory
    u32 object;  // likewise
    bool *given; // which words have been stored so far
} Home;

struct Lower {
    Program *program;
    const PtxFunction *function;
    const PtxBody *body;
    Arena scratch;
    Insns insns;
    u32 virtual_count;
    u32 *first_virtual;                 // of each PTX register; 0 until it is used
    const PtxInstruction **definitions; // of each PTX register that is assigned exactly once
    const bool *branch_targets;         // by PTX instruction
    const struct Fusion *fusions;       // likewise; or NULL
    Operand carry;
    VEC(u32) constants; // WARP_SIZE words each
    Map constant_slots;
    Map homes; // by PtxVariable
    VEC(LocalObject) objects;
    u32 local_bytes;
    bool has_alloca;
    const u32 *depot_arrays; // if set, objects 2 and up are the pieces of the one local variable
    VEC(const Site *) sites;
    u32 block_slots;
    u32 invariant_count;
    bool stores_anywhere; // an operation writes to addresses that trace_reach cannot follow

    DebugLocals debug;
    VEC(KeptVariable) kept;
    bool shows_registers; // to a debugger: each is assigned as the PTX says, in a slot of its own

    const PtxInstruction *instruction;
    u32 ptx_index;
    const Decoded *decoded;
    u32 untaken; // those of its options that nothing has modelled yet
    const char *refusal;
};

static inline bool operand_is_register(Operand operand) {
    return operand_bank(operand) == BANK_FRAME;
}
static inline const Operand *insn_sources(const Insn *insn) {
    return insn->arg + insn->result_count;
}

static inline bool lower_is(const Lower *lower, Opcode opcode) {
    return lower->decoded->opcode == opcode;
}

// lower.c
void lower_function(Lower *lower);
void lower_refuse_because(Lower *lower, const char *what, const char *name);
u32 lower_virtuals(Lower *lower, u32 count);
Operand lower_word(Lower *lower, u32 index); // operand `index` as 32 bits
Operand lower_operation(Lower *lower, Op op, u32 mode, Operand a, Operand b); // into a new word
Operand lower_unary(Lower *lower, Op op, u32 mode, Operand a);

// lower_operand.c
Value lower_variable_address(Lower *lower, const PtxVariable *variable, i64 offset);
Operand lower_lane_table(Lower *lower, const u32 words[WARP_SIZE]);
// The variable that a register or address operand always points into, or NULL.
const PtxVariable *lower_known_variable(const Lower *lower, const PtxOperand *operand, i64 *offset);
u32 lower_param_offset(const Lower *lower, const PtxVariable *variable); // UINT32_MAX if not one
// The high word of a parameter's address, which is 0 if that was taken as 32 bits and widened.
Operand lower_param_window(Lower *lower, Operand high);

// lower_special.c
Value lower_special(Lower *lower, const char *name, PtxType type);
Operand lower_cluster_rank(Lower *lower);

// lower_words.c: between the elements of an operand and the words that hold them in memory.
void lower_unpack(Lower *lower, const PtxOperand *operand, PtxType type, const Operand *words,
                  u32 first_byte);
u32 lower_pack(Lower *lower, const PtxOperand *operand, PtxType type, Operand *words);
u32 lower_element_count(const PtxOperand *operand);

// subscripts.c: checks those that an address operand was made with.
void lower_subscripts(Lower *lower, const PtxOperand *address);

// frame.c
void frame_lay_out(Lower *lower);
Home *frame_home(const Lower *lower, const PtxVariable *variable); // NULL if it has none
Value frame_address(Lower *lower, u32 object, i64 offset);
bool frame_lower_piece(Lower *lower); // `add x, %SP, 16`, which points at one local array

// Each file of lowerings has a table of them, indexed by Opcode.
typedef void Lowering(Lower *lower);
extern Lowering *const move_lowerings[OPCODE_COUNT];
extern Lowering *const memory_lowerings[OPCODE_COUNT];
extern Lowering *const control_lowerings[OPCODE_COUNT];
extern Lowering *const sync_lowerings[OPCODE_COUNT];
extern Lowering *const async_lowerings[OPCODE_COUNT];
extern Lowering *const tensor_map_lowerings[OPCODE_COUNT];
extern Lowering *const matrix_lowerings[OPCODE_COUNT];
extern Lowering *const tmem_lowerings[OPCODE_COUNT];
extern Lowering *const texture_lowerings[OPCODE_COUNT];
// By the instruction's DIRECT row in ops.def. False if it has none.
bool lower_direct(Lower *lower);

// math_library.c: after an instruction or a call is lowered, marks a result of the math library.
void math_mark_inlined(Lower *lower);
void math_mark_call(Lower *lower, const PtxFunction *callee);

// lower_control.c
void lower_entry(Lower *lower);
void lower_return(Lower *lower);

// kept_variables.c: before the passes, and within slots_assign. It does nothing without -G.
struct Lifetime;
void kept_variables_find(Lower *lower);
void kept_variables_prolong(Lower *lower, struct Lifetime *lifetimes);

// points.c: for a debugger.
void points_insert(Lower *lower);
const struct FrameMap *points_map_frame(Lower *lower);

// The passes, in order.
void flow_order(Lower *lower);
void optimise(Lower *lower);
void mark_strong_fences(Lower *lower);
void watch_product_registers(Lower *lower);
void mark_loads_used(Lower *lower);
Reach trace_reach(const Lower *lower);
u32 count_saved_words(Lower *lower);
void mark_calm_barriers(Lower *lower);
void hoist_invariants(Lower *lower);
u32 slots_assign(Lower *lower); // returns how many
