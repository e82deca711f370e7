// The rows of instructions.def, which explains them.
#pragma once
#include "code/decode/decode.h"

// What becomes of a qualifier or a special register.
typedef enum Fate {
    FATE_MODELLED,
    FATE_HARMLESS,   // ignoring it changes nothing for a correct program, and the note says why
    FATE_INCOMPLETE, // it runs, but a thread that may depend on it makes the check incomplete
} Fate;

typedef struct QualifierRow {
    Fate fate;
    const char *set, *words;
    size_t field; // the offset in Decoded of a u32 that gets `value`; 0 for none
    u32 value, effects;
    const char *note, *missed;
} QualifierRow;

typedef struct InstructionRow {
    const char *name, *qualifiers;
    InstructionClass class;
    u32 effects, size, semantics, scope, proxy, kind;
    const char *note, *missed;
} InstructionRow;

extern const QualifierRow qualifier_rows[];                 // the last has no set
extern const InstructionRow instruction_rows[OPCODE_COUNT]; // OPCODE_UNKNOWN has no name

// Whether a list, separated by spaces, has the word. In the list, # stands for any number.
bool words_have(const char *words, const char *word, size_t length);
bool names_qualifier_set(const char *word, size_t length); // such as "SPACE"
