// Reads a kernel's access as the source has it. Its subscripts are computed for the thread that
// made it, and what the source leaves open is found from the address: a loop's counter by trying
// its rounds, and one other unknown by solving for it. A value counts only if every solution
// agrees.
#pragma once
#include "tool/report/names.h"
#include "tool/report/terms.h"

typedef enum Certainty {
    READING_REFUTED,   // it is some other access
    READING_UNCHECKED, // its pointer is unknown
    READING_IN_OBJECT, // it points into the right object
    READING_SOLVED,    // and reaches the address for some value of an unknown
    READING_EXACT,
} Certainty;

typedef struct AccessReading {
    TermReader reader; // its quantities that have one solution are set to that
    Mention mention;
    Certainty certainty;
    bool has_object;                     // the address is in or near one
    const SourceTerm *pointer, *address; // NULL if they could not be read
    u32 rank;
    const SourceTerm *subscripts[MOST_RANK];
    bool has_indices;
    i64 indices[MOST_RANK];
    i64 origin; // the address of the finding's object, as terms count: 0 for a declared array
} AccessReading;

// A reader for a location of a finding, whose thread is that of the facts with this prefix.
TermReader reader_for(const Record *finding, const Location *location, const char *prefix);
// `variable` is the shared or global variable that was accessed, or NULL.
AccessReading reading_of(const Record *finding, size_t location, TermReader reader,
                         const char *variable);
// Reads all the names in the location's statement, for a finding that has no address.
void reading_of_statement(TermReader *reader);
