// Places in the source as the user names them, and the instructions that they stand for.
#pragma once
#include "finding/record.h"
#include "tool/debug/code.h"

// A line, or else a function.
typedef struct SourceLocation {
    const char *file; // NULL for any file that is not a library's
    u32 line;
    const char *function;
} SourceLocation;

typedef struct CodeSite {
    DeviceFunction *function;
    u32 instruction;
} CodeSite;

typedef VEC(CodeSite) CodeSites;

// "12", "pi.cu:12" or "name". `file` is that of a line with none.
bool location_read(const char *text, const char *file, SourceLocation *location, Error *error);
char *location_text(const SourceLocation *location);

// In the machine's kernel: where a thread begins it. A line with no code stands for the next that
// has.
CodeSites location_starts(Machine *machine, const SourceLocation *location);
// Every instruction of a finding's frame.
CodeSites location_instructions(Machine *machine, const Frame *frame);
