// How an option is described, and the two tables of them.
#pragma once
#include "tool/cli/options.h"

typedef struct Option Option;

typedef struct Given {
    const Option *option;
    const char *value; // NULL for a switch
    Options *options;
    Error *error;
    bool apart; // the value is a word of its own
} Given;

struct Option {
    const char *name;
    const char *value; // NULL for a switch, choices as "a|b", or a placeholder; "[X]" needs its =
    bool (*apply)(const Given *given); // NULL if it has no effect
    size_t field;                      // offset within Options, for the set_ functions
    const char *help;                  // NULL to hide it
    char letter;
};

#define FIELD(member) offsetof(Options, member)

// Each ends with an option that has no name.
extern const Option native_options[], sanitizer_options[];

bool set_flag(const Given *given);
bool set_text(const Given *given);
bool set_choice(const Given *given);                       // its index, into an enum
bool set_count(const Given *given);                        // into a u64
bool add_pattern(const Given *given, const char *pattern); // as an alternative of the field
bool read_number(const Given *given, u64 least, u64 most, u64 *number);
int choice_index(const char *choices, const char *value); // -1 if it is none of them

void sanitizer_options_begin(Options *options, const char *program_name);
bool sanitizer_options_end(Options *options, Error *error);
