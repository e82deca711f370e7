// The names that an excerpt shows in place of the real ones. A file always loses its folder; the
// rest changes only if `hides_names` is set. A zeroed one is ready for use.
#pragma once
#include "code/ptx/names.h"

typedef struct Aliases {
    bool hides_names;
    Names symbols, words, files, taken_files;
    u32 symbol_count, word_count, file_count;
    Arena arena; // of the results
} Aliases;

const char *alias_of_file(Aliases *aliases, const char *path);
// Of a name in PTX. If it has none yet, it is made from `noun`: "function3".
const char *alias_of_symbol(Aliases *aliases, Substring name, const char *noun);
const char *alias_of_word(Aliases *aliases, Substring name); // of a name in the source

void aliases_keep(Aliases *aliases, Substring symbol); // under its own name
// `name<4>` declares the registers name0 to name3, whose aliases must go together likewise.
void aliases_note_registers(Aliases *aliases, Substring stem);
void aliases_free(Aliases *aliases);
