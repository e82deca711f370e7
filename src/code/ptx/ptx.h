// PTX as a syntax tree. The parser resolves names and knows no instruction's meaning.
// Function bodies are parsed on first use. Everything lives as long as its PtxModule; places live
// for ever.
#pragma once
#include "base/base.h"
#include "base/place.h"

// Input past these limits is refused.
enum {
    PTX_MAX_TEXT_BYTES = 1 << 30,
    PTX_MAX_INITIAL_BYTES = 1 << 28, // of all the initialisers of a module
    PTX_MAX_NESTING = 64,            // of scopes, operands, expressions and array dimensions
    PTX_MAX_REGISTERS = 1 << 22,     // of a function
    PTX_MAX_OPERANDS = 4096,         // of an instruction or a list in it
    PTX_MAX_QUALIFIERS = 32,
};
#define PTX_MAX_VARIABLE_BYTES (UINT64_C(1) << 40)

typedef enum PtxType {
    PTX_NO_TYPE,
    PTX_PRED,
    PTX_B8,
    PTX_B16,
    PTX_B32,
    PTX_B64,
    PTX_B128,
    PTX_U8,
    PTX_U16,
    PTX_U32,
    PTX_U64,
    PTX_S8,
    PTX_S16,
    PTX_S32,
    PTX_S64,
    PTX_F16,
    PTX_F16X2,
    PTX_BF16,
    PTX_BF16X2,
    PTX_TF32,
    PTX_F32,
    PTX_F64,
    PTX_E4M3,
    PTX_E5M2,
    PTX_E4M3X2,
    PTX_E5M2X2,
    PTX_U16X2,
    PTX_S16X2,
    PTX_B1,
    PTX_U2,
    PTX_S2,
    PTX_U4,
    PTX_S4,
    PTX_F32X2,
    PTX_E3M2, // these two take a byte each, of which the top two bits are padding
    PTX_E2M3,
    PTX_E2M1,
    PTX_UE8M0, // two kinds of scale factor
    PTX_UE4M3,
    PTX_E3M2X2,
    PTX_E2M3X2,
    PTX_E2M1X2,
    PTX_UE8M0X2,
    PTX_E4M3X4,
    PTX_E5M2X4,
    PTX_E3M2X4,
    PTX_E2M3X4,
    PTX_E2M1X4,
    PTX_TYPE_COUNT,
} PtxType;

u32 ptx_type_bits(PtxType type);
bool ptx_type_is_signed(PtxType type); // a signed integer
bool ptx_type_is_float(PtxType type);
PtxType ptx_type_element(PtxType type);  // of a packed type; any other type is its own
const char *ptx_type_name(PtxType type); // without the dot
PtxType ptx_type_named(const char *name, size_t length); // PTX_NO_TYPE if it is none

typedef enum PtxSpace {
    PTX_GENERIC,
    PTX_GLOBAL,
    PTX_CONST,
    PTX_SHARED,
    PTX_LOCAL,
    PTX_PARAM,
    PTX_REG, // only for a function parameter declared with .reg
} PtxSpace;

typedef enum PtxLinkage { PTX_INTERNAL, PTX_VISIBLE, PTX_WEAK, PTX_EXTERN } PtxLinkage;

typedef struct PtxModule PtxModule;
typedef struct PtxFunction PtxFunction;
typedef struct PtxVariable PtxVariable;

// Bytes of an initialiser that hold (part of) an address.
typedef struct PtxRelocation {
    u64 offset;
    u8 size;       // 8, 4, or 1 for a mask such as 0xFF00(x)
    u8 first_byte; // of the address, for a mask
    bool generic;
    const PtxVariable *variable; // one of these two
    const PtxFunction *function;
    i64 addend;
} PtxRelocation;

struct PtxVariable {
    const char *name;
    PtxSpace space;
    PtxLinkage linkage;
    PtxType type; // of an element
    bool managed;
    bool points_to_global_bytes; // a parameter with `.ptr .global .align 1`
    bool opaque;                 // a .texref, .surfref or .samplerref
    u32 alignment;
    u64 size;          // 0 for `x[]`
    u32 reg;           // PTX_REG: index into the body's registers
    const u8 *initial; // the first initial_size bytes; the rest are zero
    u64 initial_size;
    const PtxRelocation *relocations;
    u32 relocation_count;
};

typedef enum PtxOperandKind {
    PTX_OPERAND_REG,      // index; `%r1.b0` leaves "b0" in name
    PTX_OPERAND_SPECIAL,  // name, such as "%tid.x"
    PTX_OPERAND_INT,      // value; WARP_SZ is 32
    PTX_OPERAND_F32,      // value holds the bits of a 0f literal
    PTX_OPERAND_F64,      // value holds the bits of a 0d or decimal literal
    PTX_OPERAND_VARIABLE, // variable, plus value bytes
    PTX_OPERAND_FUNCTION, // function
    PTX_OPERAND_LABEL,    // index of the instruction after the label; may be instruction_count
    PTX_OPERAND_ADDRESS,  // [items[0] + value, items[1], ...]; items[0] is REG, VARIABLE or INT
    PTX_OPERAND_VECTOR,   // {items}; also a whole register that was declared .v2 or .v4
    PTX_OPERAND_LIST,     // (items); also .branchtargets and .calltargets; empty for a prototype
    PTX_OPERAND_PAIR,     // items[0]|items[1]
    PTX_OPERAND_SINK,     // _
} PtxOperandKind;

typedef struct PtxOperand {
    PtxOperandKind kind;
    bool negated; // `!p`, or `-r` in a video instruction
    u32 index;
    u32 count; // of items
    u64 value;
    union {
        const char *name;
        const PtxVariable *variable;
        const PtxFunction *function;
        const struct PtxOperand *items;
    };
} PtxOperand;

// `@!p ld.global.v2.f32 ...` has opcode "ld", qualifiers "global" and "v2", and types PTX_F32.
typedef struct PtxInstruction {
    const char *opcode;
    const char *spelling;          // "ld.global.v2.f32"
    const char *const *qualifiers; // at most 32, in order; "shared::cta" is one
    const PtxType *types;          // in order
    // Shared by the module's instructions of this spelling, and NULL at first. The decoder keeps
    // its answer there, and the module frees that.
    void **meaning;
    u8 qualifier_count, type_count;
    u16 operand_count;
    bool place_is_guess; // its .loc has line 0, so `place` is that of the code before it
    const PtxOperand *operands;
    const PtxOperand *guard; // or NULL
    u32 used_bytes;          // from a "used_bytes_mask" pragma; 0 without one
    u32 ptx_line;
    const char *text;   // where it begins in the module's text
    const Place *place; // never NULL; one pointer for equal places of a function
} PtxInstruction;

typedef struct PtxBody {
    const PtxInstruction *instructions;
    const PtxType *registers;            // the type of each, nested scopes included
    const PtxVariable *const *variables; // declared in the body, nested scopes included
    u32 instruction_count, register_count, variable_count;
} PtxBody;

// A declaration and the definition of one name in a module are one PtxFunction.
struct PtxFunction {
    const char *name;
    PtxModule *module;
    PtxLinkage linkage;
    bool is_kernel, has_body;
    const PtxVariable *const *params, *const *results;
    u32 param_count, result_count;
    // Performance directives; 0 where absent. Missing dimensions of a present one are 1.
    u32 max_threads[3], required_threads[3], cluster[3];
    u32 min_blocks, max_registers, max_cluster_rank;
    bool explicit_cluster;
};

struct PtxModule {
    u32 version;  // 9.0 is 90
    u32 target;   // sm_90a is 90
    bool debug;   // built with -G
    bool unfused; // the assembler was told to fuse no multiplications; set by whoever loads it
    const PtxFunction *const *functions;
    const PtxVariable *const *variables;
    u32 function_count, variable_count;
};

// Copies the text, which ends at `size` or at its first NUL. NULL on failure.
PtxModule *ptx_parse(const char *text, size_t size, Error *error);
void ptx_free(PtxModule *module);

// Thread-safe. NULL on failure.
const PtxBody *ptx_body(const PtxFunction *function, Error *error);

// Puts `text` in place of some bytes of a function's body.
typedef struct PtxSplice {
    const char *at; // in the module's text
    u32 removed;
    const char *text;
} PtxSplice;

// Gives a function another body: the preamble, and then its own with the splices, which are in the
// order of the text. Whatever was made from the old body is then out of date.
void ptx_splice(const PtxFunction *function, const char *preamble, const PtxSplice *splices,
                size_t count);
