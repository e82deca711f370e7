// Checks flags, attributes and options against table/options.def.
#pragma once
#include "device/call.h"

typedef enum OptionFate {
    OPTION_MODELLED,
    OPTION_HARMLESS,    // it changes no result, and the note says why
    OPTION_MISSED,      // it changes nothing for a correct program; the note names the bug missed
    OPTION_INCOMPLETE,  // the call succeeds; the note says when the check becomes incomplete
    OPTION_UNSUPPORTED, // the call fails, and the check is incomplete
} OptionFate;

typedef enum OptionSet {
#define OPTIONS(set, noun, calls) OPTIONS_##set,
#define OPTION(...)
#define IGNORED(...)
#include "cuda/table/options.def"
#undef OPTIONS
#undef OPTION
} OptionSet;

// These report a value that the set lacks as misuse, and one that is unsupported as such.
Status option_check(OptionSet set, u64 value);
Status option_check_flags(OptionSet set, u64 flags); // each bit is a value
