#include "code/decode/table.h"

#include <ctype.h>

#define SETS(member, to) .field = offsetof(Decoded, member), .value = (to)

const QualifierRow qualifier_rows[] = {
#define QUALIFIER(its_fate, its_set, ...)                                                          \
    {.fate = FATE_##its_fate, .set = #its_set, .words = __VA_ARGS__},
#include "code/decode/instructions.def"
    {0},
};

const InstructionRow instruction_rows[OPCODE_COUNT] = {
#define INSTRUCTION(id, its_name, its_class, ...)                                                  \
    [OPCODE_##id] = {.name = its_name, .class = CLASS_##its_class, .qualifiers = __VA_ARGS__},
#include "code/decode/instructions.def"
};

static bool matches(const char *pattern, const char *word, const char *end) {
    for (; *pattern && *pattern != ' '; pattern++) {
        if (word == end || (*pattern == '#' ? !isdigit((u8)*word) : *pattern != *word))
            return false;
        word++;
        while (*pattern == '#' && word < end && isdigit((u8)*word)) word++;
    }
    return word == end;
}

bool words_have(const char *words, const char *word, size_t length) {
    for (; *words; words += *words == ' ') {
        if (matches(words, word, word + length)) return true;
        while (*words && *words != ' ') words++;
    }
    return false;
}

bool names_qualifier_set(const char *word, size_t length) {
    for (const QualifierRow *row = qualifier_rows; row->set; row++)
        if (words_have(row->set, word, length)) return true;
    return false;
}
