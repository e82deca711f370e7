// Prints docs/instructions.md, from the decoder's tables.
#include "code/decode/special.h"

#include <stdio.h>
#include <string.h>

static const char *const fates[] = {
    [FATE_MODELLED] = "modelled", [FATE_HARMLESS] = "harmless", [FATE_INCOMPLETE] = "incomplete"};

static const char introduction[] =
    "# Instructions\n"
    "\n"
    "These are the PTX instructions, qualifiers and special registers that warpgrind accepts. A\n"
    "thread that reaches any other ends its launch and makes the check incomplete, in both\n"
    "engines. So do types or operands that the CPU engine has no form for, when it runs them.\n"
    "Code that no thread reaches does not matter.\n"
    "\n"
    "| Fate | Meaning |\n"
    "|---|---|\n"
    "| modelled | It does what the PTX manual says |\n"
    "| harmless | It changes no result of a correct program here, for the reason given |\n"
    "| incomplete | It runs, but makes the check incomplete where a result may depend on it |\n"
    "\n"
    "\"Not reported\" names a misuse that passes in silence. `#` stands for any number.\n"
    "\n"
    "This page is made from the tables in `src/code/decode` by\n"
    "`build/tests/instructions_page > docs/instructions.md`; see\n"
    "[Adding an instruction](adding-an-instruction.md).\n";

static const char *or_nothing(const char *text) { return text ? text : ""; }

static void print_words(const char *words, const char *prefix, bool may_name_sets) {
    for (const char *separator = ""; *words; separator = " ") {
        int length = (int)strcspn(words, " ");
        if (may_name_sets && names_qualifier_set(words, length))
            printf("%s%.*s", separator, length, words);
        else
            printf("%s`%s%.*s`", separator, prefix, length, words);
        words += length + (words[length] == ' ');
    }
}

static void print_instructions(void) {
    puts("\n## Opcodes\n\nA name in capitals is one of the sets of qualifiers below. The other "
         "qualifiers are modelled, except\nthose of a harmless instruction.\n\n"
         "| Instruction | Qualifiers | Fate | Note | Not reported |\n|---|---|---|---|---|");
    for (const InstructionRow *row = instruction_rows + 1; row < instruction_rows + OPCODE_COUNT;
         row++) {
        printf("| `%s` | ", row->name);
        print_words(row->qualifiers, ".", true);
        printf(" | %s | %s | %s |\n",
               fates[row->class == CLASS_HINT ? FATE_HARMLESS : FATE_MODELLED],
               or_nothing(row->note), or_nothing(row->missed));
    }
}

static void print_qualifiers(void) {
    puts("\n## Sets of qualifiers\n\n"
         "| Set | Qualifiers | Fate | Note | Not reported |\n|---|---|---|---|---|");
    for (const QualifierRow *row = qualifier_rows; row->set; row++) {
        printf("| %s | ", row->set);
        print_words(row->words, ".", false);
        printf(" | %s | %s | %s |\n", fates[row->fate], or_nothing(row->note),
               or_nothing(row->missed));
    }
}

static void print_specials(void) {
    puts("\n## Special registers\n\n| Register | Fate | Note |\n|---|---|---|");
    for (const SpecialRow *row = special_rows + 1; row < special_rows + SPECIAL_COUNT; row++) {
        printf("| ");
        print_words(row->names, "", false);
        printf(" | %s | %s |\n", fates[row->fate], or_nothing(row->note));
    }
}

int main(void) {
    fputs(introduction, stdout);
    print_instructions();
    print_qualifiers();
    print_specials();
    return 0;
}
