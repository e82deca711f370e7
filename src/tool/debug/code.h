// A kernel's functions, and where in the source each of their PTX instructions comes from. Nothing
// here is ever freed.
#pragma once
#include "base/place.h"
#include "tool/debug/dwarf.h"

typedef struct DeviceFunction {
    u64 id, unit_id;
    const char *symbol, *first_label;
    const WireInstruction *instructions;
    u32 instruction_count;
    u32 body_start; // the first instruction after those that fetch its arguments
    const struct KernelCode *kernel;
    bool scope_is_read;
    const SourceScope *scope;
} DeviceFunction;

typedef struct KernelSymbol {
    const char *symbol;
    MemorySpace space;
} KernelSymbol;

typedef struct KernelCode {
    VEC(DeviceFunction) functions; // the kernel first; never empty
    Map by_id;
    VEC(Place) places;
    VEC(KernelSymbol) symbols; // its parameters first
} KernelCode;

// A function that an instruction is in, inlined or not.
typedef struct CodeFrame {
    const char *symbol; // mangled
    const char *file;   // NULL without line information
    u32 line;
    const void *instance;     // tells the inlined copies of a function apart
    const SourceScope *scope; // its innermost block there; NULL without -G
} CodeFrame;

enum { MOST_INLINING = 64 };

typedef struct CodeFrames {
    u32 count;
    CodeFrame all[MOST_INLINING]; // the outermost first
} CodeFrames;

const KernelCode *code_of(Machine *machine);
DeviceFunction *code_function(Machine *machine, u64 id); // never NULL

const Place *code_place(const DeviceFunction *function, u32 instruction); // never NULL
bool code_starts_line(const DeviceFunction *function, u32 instruction);
void code_frames(Machine *machine, DeviceFunction *function, u32 instruction, CodeFrames *frames);
const SourceScope *code_scope(Machine *machine, DeviceFunction *function); // NULL without -G
DwarfUnit *code_unit(Machine *machine, const DeviceFunction *function);    // likewise
const char *code_ptx(Machine *machine, const DeviceFunction *function,
                     u32 instruction); // on one line

const char *code_name(const char *symbol); // as the user wrote it
bool code_is_library(const CodeFrame *frame);
