// Reads the command line by the tables.
#include "tool/cli/option_table.h"
#include "tool/report/words.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <regex.h>
#include <string.h>

static void *field_of(const Given *given) { return (char *)given->options + given->option->field; }

int choice_index(const char *choices, const char *value) {
    for (int index = 0; *choices; index++) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(value) && !strncasecmp(choices, value, length)) return index;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

bool set_flag(const Given *given) { return *(bool *)field_of(given) = true; }

bool set_text(const Given *given) {
    *(const char **)field_of(given) = given->value;
    return true;
}

bool set_choice(const Given *given) {
    *(int *)field_of(given) = choice_index(given->option->value, given->value);
    return true;
}

bool read_number(const Given *given, u64 least, u64 most, u64 *number) {
    char *end = NULL;
    errno = 0;
    *number = strtoull(given->value, &end, 10);
    if (isdigit((u8)*given->value) && !*end && !errno && *number >= least && *number <= most)
        return true;
    return error_set(given->error, "--%s takes a whole number from %" PRIu64 "%s, not '%s'",
                     given->option->name, least,
                     most == UINT64_MAX ? " up" : xformat(" to %" PRIu64, most), given->value);
}

bool set_count(const Given *given) { return read_number(given, 0, UINT64_MAX, field_of(given)); }

bool add_pattern(const Given *given, const char *pattern) {
    regex_t regex;
    int failure = regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB);
    if (failure) {
        char why[128];
        regerror(failure, &regex, why, sizeof why);
        return error_set(given->error, "--%s: '%s' is not a regular expression: %s",
                         given->option->name, pattern, why);
    }
    regfree(&regex);
    const char **all = field_of(given);
    *all = *all ? xformat("%s|%s", *all, pattern) : pattern;
    return true;
}

static const Option *find_in(const Option *table, const char *word) {
    const char *name = word + 1 + (word[1] == '-');
    size_t length = strcspn(name, "=");
    for (const Option *option = table; option->name; option++) {
        bool by_letter = word[1] != '-' && length == 1 && *name == option->letter;
        if (by_letter || (length == strlen(option->name) && starts_with(name, option->name)))
            return option;
    }
    return NULL;
}

static const Option *find(const char *word, bool as_sanitizer) {
    const Option *option = as_sanitizer ? find_in(sanitizer_options, word) : NULL;
    return option ? option : find_in(native_options, word);
}

static bool is_option(const char *word) {
    return word && word[0] == '-' && word[1] && !same_text(word, "--");
}

// Moves `words` past the option's value, if that is a word of its own.
static const char *take_value(const Option *option, char ***words) {
    const char *equals = strchr(**words, '='), *next = (*words)[1];
    if (equals) return equals + 1;
    if (!option->value || !next) return NULL;
    // Compute Sanitizer's switches once took yes or no.
    if (*option->value == '[' && choice_index("yes|no", next) < 0) return NULL;
    return *++*words;
}

static bool names_a_tool(char **words) {
    for (const Option *option = NULL; is_option(*words) && (option = find(*words, true)); words++) {
        if (same_text(option->name, "tool")) return true;
        take_value(option, &words);
    }
    return false;
}

static size_t edit_distance(const char *a, size_t a_length, const char *b) {
    size_t row[64], b_length = strnlen(b, COUNT_OF(row) - 1);
    for (size_t j = 0; j <= b_length; j++) row[j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_length; j++) {
            size_t best = MIN(MIN(row[j], row[j - 1]) + 1, diagonal + (a[i - 1] != b[j - 1]));
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[b_length];
}

static bool refuse_unknown(const char *word, bool as_sanitizer, Error *error) {
    int shown = (int)strcspn(word, "=");
    if (find(word, true))
        return error_set(error, "%.*s is Compute Sanitizer's option; add --tool=memcheck to use it",
                         shown, word);
    const char *name = word + strspn(word, "-"), *nearest = NULL;
    size_t length = strcspn(name, "="), best = length / 3 + 1;
    for (int table = 0; table <= as_sanitizer; table++) {
        for (const Option *option = table ? sanitizer_options : native_options; option->name;
             option++) {
            size_t distance = edit_distance(name, length, option->name);
            if (length > 3 && !strncmp(option->name, name, length)) distance = MIN(distance, 1);
            if (distance < best) best = distance, nearest = option->name;
        }
    }
    if (nearest)
        return error_set(error, "unknown option %.*s; did you mean --%s?", shown, word, nearest);
    return error_set(
        error, "unknown option %.*s; --help lists them, and the compiler's go in --nvcc-flags",
        shown, word);
}

static bool apply(const Given *given) {
    const Option *option = given->option;
    if (!option->value && given->value)
        return error_set(given->error, "--%s takes no value", option->name);
    if (option->value && *option->value != '[') {
        if (!given->value || (!*given->value && same_text(option->value, "FILE")))
            return error_set(given->error, "--%s needs a value: %s", option->name, option->value);
        if (strchr(option->value, '|') && choice_index(option->value, given->value) < 0)
            return error_set(given->error, "--%s is one of %s, not '%s'", option->name,
                             option->value, given->value);
    }
    return !option->apply || option->apply(given);
}

static bool check_reproducer(const Options *options, Error *error) {
    const char *saved = options->files[FORMAT_REPRODUCER];
    if (!saved && (options->anonymize || options->shrink_seconds))
        return error_set(error, "--%s is for --reproducer=FILE",
                         options->anonymize ? "anonymize" : "shrink-time");
    if (saved && (options->replay || options->merge))
        return error_set(error, "--reproducer needs a run of the program itself");
    if (!options->replay)
        return (!options->sources && !options->replay_mib) ||
               error_set(error, "--%s is for --replay",
                         options->sources ? "sources" : "replay-memory");
    if (options->command[0])
        return error_set(error, "--replay runs no program, so '%s' has no place",
                         options->command[0]);
    if (options_need_gpu(options))
        return error_set(error, "a GPU cannot confine a kernel, so --replay needs the CPU engine");
    const char *idle = options->merge                ? "merge"
                       : options->nvcc_flags         ? "nvcc-flags"
                       : options->settings.blocks    ? "blocks"
                       : options->files[FORMAT_LCOV] ? "coverage"
                                                     : NULL;
    return !idle || error_set(error, "--%s does not go with --replay", idle);
}

static bool check_debugger(const Options *options, Error *error) {
    const char *own = options->debug ? "debug" : "dap";
    if (options_need_gpu(options))
        return error_set(
            error, "a GPU cannot be stopped or taken back, so --%s needs the CPU engine", own);
    const char *other =
        options->debug && options->dap ? "--dap"
        : options->explore             ? "--explore; give one of its seeds with --seed"
        : options->timeout > 0         ? "--timeout; Ctrl-C shows where the threads are"
        : options->settings.fail_fast  ? "--fail-fast; it stops at each finding anyway"
        : options->settings.coverage   ? "--coverage; going back would count lines again"
        : options->merge               ? "--merge"
        : options->banner              ? "Compute Sanitizer's options"
                                       : NULL;
    return !other || error_set(error, "--%s does not go with %s", own, other);
}

static bool check_whole(const Options *options, Error *error) {
    if (options->help || options->version || options->list_options) return true;
    if (options->settings.debugging && !check_debugger(options, error)) return false;
    if (!check_reproducer(options, error)) return false;
    if (options->replay || (options->dap && !options->command[0]))
        return true; // the editor names one
    if (!options->command[0] && options->merge)
        return error_set(error, "--merge needs JSON reports to read");
    if (!options->command[0])
        return error_set(
            error, "no program to check; try 'warpgrind prog.cu', 'warpgrind ./prog' or --help");
    if (options->nvcc_flags && !ends_with(options->command[0], ".cu"))
        return error_set(error, "--nvcc-flags is for a .cu file, and %s is not one",
                         options->command[0]);
    if (options_need_gpu(options) && (options->explore || options->settings.seeded))
        return error_set(
            error,
            "a GPU's schedule cannot be chosen, so --seed and --explore need the CPU engine");
    if (options_need_gpu(options) && options->settings.blocks)
        return error_set(error, "a GPU runs every block, so --blocks needs the CPU engine");
    if (options_need_gpu(options) && options->settings.coverage)
        return error_set(error,
                         "nothing counts lines on a GPU, so --coverage needs the CPU engine");
    for (char **file = options->command; options->merge && *file; file++)
        if (is_option(*file)) return error_set(error, "put %s before the reports to merge", *file);
    return true;
}

bool options_parse(Options *options, char **argv, Error *error) {
    *options =
        (Options){.settings = settings_default(), .error_status = EXIT_ERRORS, .style.limit = 50};
    const char *name = file_name(argv[0]);
    char **words = argv + 1;
    if (same_text(name, "compute-sanitizer") || same_text(name, "cuda-memcheck") ||
        names_a_tool(words))
        sanitizer_options_begin(options, name);

    // Reading goes on after a mistake, to learn where the report should go.
    bool good = true;
    Error later;
    for (; is_option(*words); words++) {
        Given given = {find(*words, options->banner), NULL, options, good ? error : &later,
                       !strchr(*words, '=')};
        if (given.option) given.value = take_value(given.option, &words);
        good &= given.option ? apply(&given) : refuse_unknown(*words, options->banner, given.error);
    }
    words += same_text(*words, "--");
    if (!options->command) options->command = words;
    return good && (!options->banner || sanitizer_options_end(options, error)) &&
           check_whole(options, error);
}

static void write_table(FILE *out, const Option *table) {
    for (const Option *option = table; option->name; option++) {
        if (!option->help) continue;
        const char *value = option->value ? option->value : "";
        const char *form = *value == '['
                               ? xformat("--%s[=%s", option->name, value + 1)
                               : xformat("--%s%s%s", option->name, *value ? "=" : "", value);
        fprintf(out, "  %-26s%s %s\n", form, strlen(form) > 26 ? xformat("\n%28s", "") : "",
                option->help);
    }
}

void options_write_help(FILE *out, const Options *options) {
    fputs("Usage: warpgrind [OPTIONS] PROGRAM [ARGS...]\n"
          "       warpgrind [OPTIONS] FILE.cu [ARGS...]\n"
          "       warpgrind [OPTIONS] --replay FILE\n"
          "       warpgrind [OPTIONS] --merge REPORT.json...\n\n"
          "Runs a CUDA program on the CPU and reports bad memory accesses, uninitialised values,\n"
          "races, divergent barriers and failed launches in its source lines.\n\nOptions:\n",
          out);
    write_table(out, native_options);
    if (options->banner) {
        fputs("\nCompute Sanitizer's options (those not listed are accepted and have no effect):\n",
              out);
        write_table(out, sanitizer_options);
    }
    fputs("\nExit status: 66 if an error was found, 125 if the check is incomplete, else the "
          "program's.\n"
          "With --tool=memcheck, racecheck, initcheck or synccheck, warpgrind takes Compute "
          "Sanitizer's\n"
          "options and follows its output and exit status.\n",
          out);
}

void options_write_list(FILE *out) {
    for (const Option *option = native_options; option->name; option++)
        if (option->help)
            fprintf(out, "--%s%s%s\n", option->name,
                    option->value && *option->value != '[' ? "=" : "",
                    option->value && strchr(option->value, '|') ? option->value : "");
}
