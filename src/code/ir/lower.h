// What the lowering of one PTX instruction works with. A failure is sticky: after lower_refuse the
// other calls are harmless, and the instruction is refused by name if a thread ever reaches it.
#pragma once
#include "base/arena.h"
#include "code/ir/site.h"

typedef struct Lower Lower;

// `hi` is used by 64-bit types only.
typedef struct Value {
    Operand lo, hi;
} Value;

const PtxInstruction *lower_instruction(const Lower *lower);
const Decoded *lower_decoded(const Lower *lower);
Arena *lower_arena(Lower *lower); // lives as long as the code, for Insn.detail
void lower_refuse(Lower *lower);

// Consumes a qualifier that the decoder has left to the lowering, if it is present. One that nobody
// takes makes the instruction unsupported.
bool lower_take(Lower *lower, const char *qualifier);
// The index of the one taken from a space-separated list, or -1.
int lower_take_one(Lower *lower, const char *choices);
u32 lower_take_choice(Lower *lower, const char *choices); // the same, but the first is the default
u32 lower_take_required(Lower *lower, const char *choices); // likewise, but none is a refusal

// These refuse, and return something harmless, if the instruction has too few.
PtxType lower_type(Lower *lower, u32 index);
const PtxOperand *lower_operand(Lower *lower, u32 index);

// Reads a register, literal, special register or symbol address as `type`; PTX_PRED applies `!`.
// A register wider than the type is not truncated: the operation must ignore its upper bits.
Value lower_source(Lower *lower, const PtxOperand *operand, PtxType type);
// A register or `_`. The operation must fill all of lower_register_bits, and zero the rest.
Value lower_target(Lower *lower, const PtxOperand *operand, PtxType type);
u32 lower_register_bits(const Lower *lower, const PtxOperand *operand); // 0 if it is no register

Operand lower_constant(Lower *lower, u32 value);
bool lower_is_constant(const Lower *lower, Operand operand, u32 *value);
Operand lower_temporary(Lower *lower);
Operand lower_temporary_predicate(Lower *lower);
Operand lower_carry(Lower *lower); // the function's carry flag: a slot that holds 0 or 1

// Appends an operation; the pointer is good until the next one. Guards are handled by the caller.
// OP_MOVE from a value that is assigned once costs nothing at run time.
Insn *lower_emit(Lower *lower, Op op, u32 result_count, u32 source_count, const Operand *args);
#define EMIT(lower, op, result_count, ...)                                                         \
    lower_emit(lower, op, result_count,                                                            \
               sizeof((Operand[]){__VA_ARGS__}) / sizeof(Operand) - (result_count),                \
               (Operand[]){__VA_ARGS__})

// An address operand, and the access that is made there.
typedef struct AccessAddress {
    Value value;
    Site *site;
} AccessAddress;

// The site is an access of `size` bytes with the instruction's semantics, scope, proxy and way of
// combining. It lasts as the code does.
AccessAddress lower_address(Lower *lower, const PtxOperand *operand, PtxSpace space, u32 size);
Site *lower_site(Lower *lower, PtxSpace space, u32 size);

// Makes the whole warp arrive before the next operation, as `.sync.aligned` demands.
void lower_converge(Lower *lower);

bool lower_arithmetic(Lower *lower); // false if no ArithForm fits the instruction
