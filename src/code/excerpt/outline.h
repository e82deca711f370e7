// The inside of an excerpt: a unit of PTX as a list of top-level items, known only by their tokens.
#pragma once
#include "base/vec.h"
#include "code/excerpt/aliases.h"
#include "code/ptx/lexer.h"

#include <stdio.h>

typedef enum TopKind {
    TOP_SETTING, // .version, .target, .address_size or .pragma
    TOP_FILE,
    TOP_SECTION,
    TOP_VARIABLE,
    TOP_FUNCTION,
    TOP_ALIAS,
} TopKind;

typedef struct TopItem {
    TopKind kind;
    const char *begin, *end;
    const char *body; // its `{`, or NULL
    Substring name;   // the first, if it declares several
    bool is_kernel, is_external, is_linked;
    bool is_kept, is_emptied;
} TopItem;

// One of the items that declare a name.
typedef struct TopDeclaration {
    size_t item;
    struct TopDeclaration *next;
} TopDeclaration;

typedef struct Outline {
    VEC(TopItem) items;
    Names declarations;
    Map paths;       // by their numbers in .file
    Map used_files;  // by the same numbers
    Names mentioned; // every name in the items that are kept
    Arena arena;
} Outline;

// outline.c
bool outline_read(Outline *outline, const char *text, Error *error);
void outline_free(Outline *outline);
const char *outline_section(const Outline *outline, const char *name); // its `{`, or NULL

// Goes through the tokens of an item, and tells names from the words of the language.
typedef struct TokenWalk {
    Lexer lexer;
    Error error;
    const TopItem *item;
    Token token;
    bool is_symbol; // the token is a name that the program chose
    bool is_file;   // it is the number of a file, in a .loc
    bool at_start, in_guard;
    u32 loc_line; // of the .loc that is being read, or 0
} TokenWalk;

void walk_begin(TokenWalk *walk, const TopItem *item);
bool walk_next(TokenWalk *walk); // false at the item's end

// print.c
void outline_print(FILE *out, const Outline *outline, Aliases *aliases, const char *dwarf);

// dwarf.c. The sections of debug information that describe what is kept; empty if there are none,
// or they are not understood. It adds to `used_files`. Free the result.
char *outline_dwarf(Outline *outline, Aliases *aliases);
void print_bytes(FILE *out, const u8 *bytes, size_t size); // as .b8 lines
