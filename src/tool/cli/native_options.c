// warpgrind's own options.
#include "base/card.h"
#include "tool/cli/option_table.h"
#include "tool/report/words.h"

#include <string.h>

enum { MAX_THREADS = 1024, MAX_DEVICES = 16, MAX_EXPLORE = 10000, MAX_TIMEOUT = 10000000 };
enum { MAX_BLOCKS = 1 << 20 };

static bool set_device(const Given *given) {
    CardId id = card_find(given->value);
    if (id < CARD_COUNT) {
        given->options->settings.device = known_cards[id].name;
        return true;
    }
    const char *known = known_cards[0].name;
    for (id = 1; id < CARD_COUNT; id++) known = xformat("%s, %s", known, known_cards[id].name);
    return error_set(given->error, "unknown device '%s'; choose from %s", given->value, known);
}

static bool set_checks(const Given *given) {
    u32 checks = 0;
    char *list = xformat("%s", given->value);
    for (char *name = NULL; (name = strsep(&list, ","));) {
        name += strspn(name, " ");
        u32 named = same_text(name, "all") ? CHECKS_DEFAULT | CHECK_LEAK : 0;
        for (size_t i = 0; i < COUNT_OF(check_names); i++)
            named |= (u32)same_text(name, check_names[i]) << i;
        if (!named && !same_text(name, "none"))
            return error_set(given->error,
                             "unknown check '%s'; choose from memory, init, race, sync, api, "
                             "numeric, leak, all, none",
                             name);
        checks |= named;
    }
    given->options->settings.checks = checks;
    return given->options->checks_given = true;
}

static bool set_within(const Given *given, u64 least, u64 most, u32 *field) {
    u64 number = 0;
    if (!read_number(given, least, most, &number)) return false;
    *field = (u32)number;
    return true;
}

static bool set_threads(const Given *given) {
    given->options->threads_given = true;
    return set_within(given, 1, MAX_THREADS, &given->options->settings.threads);
}
static bool set_devices(const Given *given) {
    return set_within(given, 1, MAX_DEVICES, &given->options->settings.device_count);
}
static bool set_fix_time(const Given *given) {
    return set_within(given, 0, MAX_TIMEOUT, &given->options->settings.fix_seconds);
}
static bool set_shrink_time(const Given *given) {
    return set_within(given, 1, MAX_TIMEOUT, &given->options->shrink_seconds);
}
static bool set_replay_memory(const Given *given) {
    return set_within(given, 1, UINT32_MAX, &given->options->replay_mib);
}
static bool set_explore(const Given *given) {
    return set_within(given, 2, MAX_EXPLORE, &given->options->explore);
}
static bool set_status(const Given *given) {
    return set_within(given, 0, 255, &given->options->error_status);
}

static bool set_blocks(const Given *given) {
    return read_number(given, 1, MAX_BLOCKS, &given->options->settings.blocks);
}

static bool set_seed(const Given *given) {
    given->options->settings.seeded = true;
    return set_count(given);
}

static bool set_debugger(const Given *given) {
    given->options->settings.debugging = true;
    return set_flag(given);
}

static bool set_timeout(const Given *given) {
    given->options->timeout_given = true;
    char *end = NULL;
    double seconds = given->options->timeout = strtod(given->value, &end);
    if (end > given->value && (!*end || same_text(end, "s")) && seconds >= 0 &&
        seconds <= MAX_TIMEOUT)
        return true;
    return error_set(given->error, "--timeout takes seconds from 0 to %d, not '%s'", MAX_TIMEOUT,
                     given->value);
}

static bool add_nvcc_flags(const Given *given) {
    const char **flags = &given->options->nvcc_flags;
    *flags = xformat("%s %s", *flags ? *flags : "", given->value);
    return true;
}

static bool add_kernels(const Given *given) { return add_pattern(given, given->value); }

static bool add_suppressions(const Given *given) {
    VEC_PUSH(&given->options->suppressions, given->value);
    return true;
}

static bool set_json(const Given *given) {
    given->options->json_name_is_apart = given->apart;
    return set_text(given);
}

static bool set_coverage(const Given *given) {
    given->options->settings.coverage = true;
    return set_text(given);
}

static bool set_generated(const Given *given) {
    return given->value ? set_text(given) : (given->options->gen_suppressions = true);
}

// clang-format off
const Option native_options[] = {
    {"checks", "LIST", set_checks, .help =
     "memory, init, race, sync, api, numeric, leak, all or none (all but leak)"},
    {"perf", NULL, set_flag, FIELD(settings.perf), .help = "add notes on performance"},
    {"engine", "cpu|gpu", set_choice, FIELD(engine), .help = "where the program runs (cpu)"},
    {"compare", NULL, set_flag, FIELD(settings.compare), .help =
     "run on both, and name the first launch whose results differ"},
    {"device", "NAME", set_device, .help = "the GPU whose limits apply (h100, if it can run the code)"},
    {"devices", "N", set_devices, .help = "how many of them the program sees (1)"},
    {"threads", "N", set_threads, .help = "host threads (the cores that this process may use)"},
    {"seed", "N", set_seed, FIELD(settings.seed), .help =
     "one repeatable schedule and fill of unwritten memory"},
    {"explore", "N", set_explore, .help = "run under N seeds and say whether the output changes"},
    {"debug", NULL, set_debugger, FIELD(debug), .help = "step through kernels, forwards and back, in the terminal"},
    {"dap", NULL, set_debugger, FIELD(dap), .help = "the same for an editor, over the Debug Adapter Protocol"},
    {"timeout", "SECONDS", set_timeout, .help = "stop the program and show where its threads are"},
    {"fail-fast", NULL, set_flag, FIELD(settings.fail_fast), .help =
     "stop the program after the first launch or call that has an error"},
    {"blocks", "N", set_blocks, .help = "run only N blocks of each launch; the check is then incomplete"},
    {"fix-time", "SECONDS", set_fix_time, .help = "time for trying fixes of races; 0 tries none (10)"},
    {"nvcc-flags", "FLAGS", add_nvcc_flags, .help = "further flags and sources for FILE.cu"},
    {"kernel", "REGEX", add_kernels, FIELD(settings.kernels), .help =
     "check only kernels whose mangled name matches"},
    {"exclude-kernel", "REGEX", add_kernels, FIELD(settings.excluded_kernels), .help =
     "run matching kernels unchecked"},
    {"launch-skip", "N", set_count, FIELD(settings.launch_skip),
     "run the first N of the chosen launches unchecked", 's'},
    {"launch-count", "N", set_count, FIELD(settings.launch_count),
     "check only N launches after those", 'c'},
    {"suppressions", "FILE", add_suppressions, .help = "leave out the findings that FILE lists"},
    {"gen-suppressions", "[FILE]", set_generated, FIELD(files[FORMAT_SUPPRESSIONS]), .help =
     "write a suppression for each finding"},
    {"warnings-as-errors", NULL, set_flag, FIELD(warnings_as_errors), .help =
     "let warnings fail the run"},
    {"check-frameworks", NULL, set_flag, FIELD(check_frameworks), .help =
     "faults that are wholly a framework's are errors, and not notes"},
    {"error-exitcode", "N", set_status, .help = "the exit status when errors are found (66)"},
    {"json", "FILE", set_json, FIELD(files[FORMAT_JSON]), .help = "also write the report as JSON"},
    {"sarif", "FILE", set_text, FIELD(files[FORMAT_SARIF]), .help = "also as SARIF 2.1.0"},
    {"html", "FILE", set_text, FIELD(files[FORMAT_HTML]), .help = "also as a page with pictures"},
    {"junit", "FILE", set_text, FIELD(files[FORMAT_JUNIT]), .help =
     "also as JUnit XML, with each test and its findings"},
    {"coverage", "FILE", set_coverage, FIELD(files[FORMAT_LCOV]), .help =
     "count the device lines and branches that run, and write them for lcov"},
    {"log-file", "FILE", set_text, FIELD(log_file), .help =
     "write the text there; any FILE may hold %p (process) and %q{VAR}"},
    {"format", "text|editor", set_choice, FIELD(format), .help =
     "editor is file:line:column: error: ..."},
    {"color", "auto|always|never", set_choice, FIELD(colour), .help =
     "auto is on a terminal, unless NO_COLOR is set"},
    {"print-limit", "N", set_count, FIELD(style.limit), .help = "findings to print; 0 is all (50)"},
    {"quiet", NULL, set_flag, FIELD(style.quiet), "print nothing if nothing is found", 'q'},
    {"reproducer", "FILE", set_text, FIELD(files[FORMAT_REPRODUCER]), .help =
     "save the first launch with an error, else a warning, shrunk"},
    {"anonymize", NULL, set_flag, FIELD(anonymize), .help =
     "replace its names, and the data that the fault survives without"},
    {"shrink-time", "SECONDS", set_shrink_time, .help = "time for shrinking it (20)"},
    {"replay", "FILE", set_text, FIELD(replay), .help = "run such a file, with no program"},
    {"replay-memory", "MIB", set_replay_memory, .help = "the memory at which a replay is stopped (4096)"},
    {"sources", "FOLDER", set_text, FIELD(sources), .help = "where a replay may read its source files"},
    {"merge", NULL, set_flag, FIELD(merge), .help = "join saved JSON reports; run nothing"},
    {"help", NULL, set_flag, FIELD(help), "print this", 'h'},
    {"version", NULL, set_flag, FIELD(version), "print the version", 'V'},

    {"colour", "auto|always|never", set_choice, .field = FIELD(colour)},
    {"simd", "best|portable|avx2|avx512", set_choice, .field = FIELD(settings.simd)},
    {"plain-paths", NULL, set_flag, .field = FIELD(settings.plain_paths)},
    {"list-options", NULL, set_flag, .field = FIELD(list_options)},
    {0},
};
// clang-format on
