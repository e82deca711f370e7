// The options of Compute Sanitizer and cuda-memcheck. Those spelt like ours are in our table.
#include "tool/cli/option_table.h"
#include "tool/report/words.h"

#include <string.h>

static bool is_no(const Given *given) { return choice_index("no|false", given->value) >= 0; }
static bool set_if_no(const Given *given) {
    *((bool *)given->options + given->option->field) = is_no(given);
    return true;
}

static bool set_unless_no(const Given *given) {
    *((bool *)given->options + given->option->field) = !is_no(given);
    return true;
}

static bool set_tool(const Given *given) {
    // A divergent barrier is reported in place of the races that follow from it.
    static const u32 checks[] = {CHECK_MEMORY | CHECK_API, CHECK_RACE | CHECK_SYNC, CHECK_INIT,
                                 CHECK_SYNC};
    given->options->tool_checks = checks[choice_index(given->option->value, given->value)];
    return true;
}

static bool set_level(const Given *given) {
    int level = choice_index(given->option->value, given->value);
    given->options->style.hide_notes = level > 0;
    given->options->style.hide_warnings = level > 1;
    return true;
}

static bool set_backtraces(const Given *given) {
    given->options->style.hide_host_stacks = choice_index("device|no", given->value) >= 0;
    given->options->style.hide_device_stacks = choice_index("host|no", given->value) >= 0;
    return true;
}

static bool set_read(const Given *given) {
    given->options->command = xalloc(2 * sizeof(char *));
    given->options->command[0] = xformat("%s", given->value);
    return given->options->merge = true;
}

static const char *as_literal(const char *text) {
    Writer pattern;
    FILE *out = writer_open(&pattern);
    for (; *text; text++) fprintf(out, strchr(".[]{}()\\*+?^$|", *text) ? "\\%c" : "%c", *text);
    return writer_close(&pattern);
}

// cuda-memcheck compares demangled names, so a whole name also matches as one part of a mangled
// one.
static bool add_filter(const Given *given) {
    char *list = xformat("%s", given->value);
    while (list) {
        char *value = starts_with(list, "regex=") ? strsep(&list, "") : strsep(&list, ",");
        int key = choice_index("kernel_name|kne|kernel_substring|kns|regex", strsep(&value, "="));
        if (key < 0 || !value)
            return error_set(given->error,
                             "--%s takes kne=NAME, kns=SUBSTRING or regex=REGEX, not '%s'",
                             given->option->name, given->value);
        const char *pattern = key == 4 ? value : as_literal(value);
        if (key < 2) pattern = xformat("^%s$|^_Z(.*[^0-9])?%zu%s", pattern, strlen(value), pattern);
        if (!add_pattern(given, pattern)) return false;
    }
    return true;
}

// clang-format off
#define IGNORED(text, values) {.name = (text), .value = (values)}
#define SWITCH "[yes]"
#define YES_NO "yes|no|true|false"

const Option sanitizer_options[] = {
    {"tool", "memcheck|racecheck|initcheck|synccheck", set_tool, .help = "which checks run"},
    {"leak-check", "full|no", set_unless_no, FIELD(leak_check), .help = "memcheck reports leaks"},
    {"report-api-errors", "all|extended|explicit|no", set_if_no, FIELD(no_api_errors), .help =
     "no turns the api check off"},
    {"kernel-name", "FILTER", add_filter, FIELD(settings.kernels), .help =
     "kne=NAME, kns=SUBSTRING or regex=REGEX"},
    {"kernel-name-exclude", "FILTER", add_filter, FIELD(settings.excluded_kernels), .help =
     "likewise"},
    {"check-exit-code", YES_NO, set_if_no, FIELD(ignore_exit_status), .help =
     "say when the program fails"},
    {"require-cuda-init", YES_NO, set_if_no, FIELD(cuda_optional), .help =
     "a program that never uses CUDA fails"},
    {"prefix", "TEXT", set_text, FIELD(style.prefix), .help = "begins each line"},
    {"print-level", "info|warn|error|fatal", set_level, .help = "the least severity to print"},
    {"show-backtrace", "yes|host|device|no", set_backtraces, .help = "which stacks to print"},
    {"strip-paths", YES_NO, set_if_no, FIELD(style.full_paths), .help = "print file names alone"},
    {"save", "FILE", set_text, FIELD(save_file), .help = "save the report, as warpgrind's JSON"},
    {"xml", SWITCH, set_flag, FIELD(save_xml), .help = "save it as XML, usable as suppressions"},
    {"read", "FILE", set_read, .help = "print a saved report"},
    {"kernel-regex", "FILTER", add_filter, .field = FIELD(settings.kernels)},
    {"filter", "FILTER", add_filter, .field = FIELD(settings.kernels)},
    {"kernel-regex-exclude", "FILTER", add_filter, .field = FIELD(settings.excluded_kernels)},
    {"exclude", "FILTER", add_filter, .field = FIELD(settings.excluded_kernels)},
    {"version", NULL, set_flag, FIELD(version), .letter = 'v'},
    {"help-debug", NULL, set_flag, .field = FIELD(help)},

    IGNORED("backtrace-short", YES_NO),
    IGNORED("binary-patching", YES_NO),
    IGNORED("check-api-memory-access", YES_NO),
    IGNORED("check-bulk-copy", YES_NO),
    IGNORED("check-cache-control", SWITCH),
    IGNORED("check-deprecated-instr", YES_NO),
    IGNORED("check-device-heap", YES_NO),
    IGNORED("check-optix", SWITCH),
    IGNORED("check-optix-leaks", SWITCH),
    IGNORED("check-tensor-ops", YES_NO),
    IGNORED("check-warpgroup-mma", YES_NO),
    IGNORED("coredump-behavior", "full|exit"),
    IGNORED("coredump-name", "FILE"),
    IGNORED("demangle", "full|simple|no"),
    IGNORED("destroy-on-device-error", "context|kernel"),
    IGNORED("detect-missing-module-unload", SWITCH),
    IGNORED("flush-to-disk", YES_NO),
    IGNORED("force-blocking-launches", SWITCH),
    IGNORED("force-synchronization-limit", "N"),
    IGNORED("generate-coredump", SWITCH),
    IGNORED("hmm-support", SWITCH),
    IGNORED("ignore-getprocaddress-notfound", SWITCH),
    IGNORED("initcheck-address-space", "global|shared|all"),
    IGNORED("injection-path", "PATH"),
    IGNORED("injection-path32", "PATH"),
    IGNORED("kill", SWITCH),
    IGNORED("language", "c|fortran"),
    IGNORED("launch-timeout", "SECONDS"),
    IGNORED("max-connections", "N"),
    IGNORED("missing-barrier-init-is-fatal", YES_NO),
    IGNORED("mode", "launch-and-attach|launch|attach"),
    IGNORED("num-callers-device", "N"),
    IGNORED("num-callers-host", "N"),
    IGNORED("num-cuda-barriers", "N"),
    IGNORED("nvtx", YES_NO),
    IGNORED("padding", "BYTES"),
    IGNORED("port", "N"),
    IGNORED("preload-library", "LIST"),
    IGNORED("print-session-details", SWITCH),
    IGNORED("racecheck-continue-on-deadlock", YES_NO),
    IGNORED("racecheck-deadlock-timeout", "N"),
    IGNORED("racecheck-detect-level", "info|warn|error"),
    IGNORED("racecheck-indirect-barrier-dependency", SWITCH),
    IGNORED("racecheck-memcpy-async", YES_NO),
    IGNORED("racecheck-num-workers", "N"),
    IGNORED("racecheck-report", "hazard|analysis|all"),
    IGNORED("racecheck-trace-sync", YES_NO),
    IGNORED("report-device-side-allocation-failure", YES_NO),
    IGNORED("save-session-details", SWITCH),
    IGNORED("support-32bit", SWITCH),
    IGNORED("target-processes", "application-only|all"),
    IGNORED("target-processes-filter", "LIST"),
    IGNORED("track-stream-ordered-races", "all|use-before-alloc|use-after-free|no"),
    IGNORED("track-unused-memory", SWITCH),
    IGNORED("unused-memory-threshold", "N"),
    IGNORED("unused-shared-memory-report-limit", "N"),
    {0},
};
// clang-format on

void sanitizer_options_begin(Options *options, const char *program_name) {
    bool is_older = same_text(program_name, "cuda-memcheck");
    options->banner = is_older ? "CUDA-MEMCHECK" : "COMPUTE-SANITIZER";
    options->format = FORMAT_SANITIZER;
    options->style =
        (Style){.limit = is_older ? 10000 : 100, .prefix = "=========", .hide_notes = true};
    options->error_status = 0;
    options->tool_checks = CHECK_MEMORY | CHECK_API;
}

bool sanitizer_options_end(Options *options, Error *error) {
    u32 checks = options->checks_given ? options->settings.checks : options->tool_checks;
    if (options->leak_check && (checks & CHECK_MEMORY)) checks |= CHECK_LEAK;
    if (options->no_api_errors) checks &= ~(u32)CHECK_API;
    options->settings.checks = checks;
    options->style.racecheck = options->tool_checks & CHECK_RACE;
    if (options->save_file)
        options->files[options->save_xml ? FORMAT_XML : FORMAT_JSON] = options->save_file;
    return options->save_file || !options->save_xml || error_set(error, "--xml needs --save FILE");
}
