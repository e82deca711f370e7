#include "cuda/common/options.h"

#include <inttypes.h>

typedef struct OptionRow {
    OptionSet set;
    u32 value;
    OptionFate fate;
    const char *name;
} OptionRow;

static const char *const nouns[] = {
#define OPTIONS(set, noun, calls) noun,
#define OPTION(...)
#include "cuda/table/options.def"
#undef OPTIONS
#undef OPTION
};

static const OptionRow rows[] = {
#define OPTIONS(...)
#define OPTION(set, name, value, fate, note) {OPTIONS_##set, value, OPTION_##fate, #name},
#include "cuda/table/options.def"
};

static const OptionRow *find(OptionSet set, u64 value) {
    for (const OptionRow *row = rows; row < rows + COUNT_OF(rows); row++)
        if (row->set == set && row->value == value) return row;
    return NULL;
}

Status option_check(OptionSet set, u64 value) {
    const OptionRow *row = find(set, value);
    REQUIRE(row, "%" PRIu64 " is no %s", value, nouns[set]);
    return row->fate == OPTION_UNSUPPORTED ? call_unsupported("%s", row->name) : STATUS_OK;
}

// An unknown bit is misuse, whatever else is set.
Status option_check_flags(OptionSet set, u64 flags) {
    for (u64 rest = flags; rest; rest &= rest - 1)
        REQUIRE(find(set, rest & -rest), "its flags include %#" PRIx64 ", which is no %s",
                rest & -rest, nouns[set]);
    for (u64 rest = flags; rest; rest &= rest - 1) TRY(option_check(set, rest & -rest));
    return STATUS_OK;
}
