// Changes PTX a word at a time. Most changes of single bytes only break the syntax, while these
// give well-formed instructions with odd qualifiers, types and operands, which reach the lowering.
#include "code/decode/table.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerMutate(u8 *data, size_t size, size_t most);

typedef struct TextRange {
    size_t begin, end;
} TextRange;

static u32 below(unsigned *seed, size_t limit) { return (u32)(rand_r(seed) % limit); }

static bool is_in_word(u8 byte) { return isalnum(byte) || (byte && strchr("_%:", byte)); }

// Instructions come after the declarations, so this favours the end of the text.
static TextRange some_word(const u8 *data, size_t size, unsigned *seed) {
    size_t at = size - 1 - below(seed, below(seed, 4) ? MIN(size, 120) : size);
    while (at && !is_in_word(data[at])) at--;
    TextRange word = {at, at};
    while (word.begin && is_in_word(data[word.begin - 1])) word.begin--;
    while (word.end < size && is_in_word(data[word.end])) word.end++;
    return word;
}

static const char *some_qualifiers(unsigned *seed) {
    size_t count = 0;
    while (qualifier_rows[count].set) count++;
    if (below(seed, 2)) return ptx_type_name(1 + below(seed, PTX_TYPE_COUNT - 1));
    return qualifier_rows[below(seed, MAX(count, 1))].words;
}

// These names are declared in the kernels of seeds.py.
static const char *some_operand(unsigned *seed) {
    static const char *const operands[] = {
        "a0",   "a16",  "a64",   "p",   "!p",     "_",      "0",          "-1",
        "1.5",  "s",    "l",     "g",   "f",      "in",     "top",        "%tid.x",
        "%pm0", "[at]", "[a0]",  "[s]", "[in+4]", "[0]",    "[at, {a0}]", "{a0, a1}",
        "{a0}", "a0|p", "a0.b1", "()",  "(a0)",   "a0, a0", "{a64, _}",   "{a16, a16, a16, a16}"};
    return operands[below(seed, COUNT_OF(operands))];
}

size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t most, unsigned seed) {
    if (size < 2 || !below(&seed, 4)) return LLVMFuzzerMutate(data, size, most);
    TextRange word = some_word(data, size, &seed);
    u8 before = word.begin ? data[word.begin - 1] : ' ';
    const char *added = "";
    if (word.begin && !below(&seed, 4))
        word.begin -= before == ' ' && word.begin > 1 ? 2 : 1; // with its dot or its comma
    else if (before == '.')
        added = some_qualifiers(&seed);
    else if (word.end < size && data[word.end] == '.')
        added = instruction_rows[1 + below(&seed, OPCODE_COUNT - 1)].name;
    else
        added = some_operand(&seed);
    size_t length = before == '.' ? strcspn(added, " ") : strlen(added);
    size_t changed = size - (word.end - word.begin) + length;
    if (changed > most) return size;
    memmove(data + word.begin + length, data + word.end, size - word.end);
    for (size_t i = 0; i < length; i++) data[word.begin + i] = (u8)added[i];
    return changed;
}
