// An outcome is a run's standard output and exit status. The first run's output is passed on.
#include "tool/cli/explore.h"

#include "tool/cli/same_input.h"
#include "tool/report/words.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { EXCERPT_BYTES = 72 };

typedef struct Result {
    const char *output; // mapped; NULL if empty
    size_t size;
    int status;
} Result;

typedef VEC(Result) Results; // one for each outcome

static bool run_seed(Options options, u64 seed, bool is_first, const char *program, Report *report,
                     Ending *ending, Result *result, Error *error) {
    options.settings.seeded = true;
    options.settings.seed = seed;
    int capture = memfd_create("output", MFD_CLOEXEC),
        nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (capture < 0) return error_set(error, "cannot keep the program's output: %m");
    bool ran =
        run_checked(&options, program, (Streams){replay_begin(), capture, is_first ? -1 : nowhere},
                    report, ending, error);
    replay_end();
    *result =
        (Result){NULL, (size_t)lseek(capture, 0, SEEK_END), exit_status_of(ending->wait_status)};
    if (result->size) result->output = mmap(NULL, result->size, PROT_READ, MAP_SHARED, capture, 0);
    close(capture);
    close(nowhere);
    return result->output == MAP_FAILED ? error_set(error, "cannot keep the program's output: %m")
                                        : ran;
}

static bool same_result(const Result *a, const Result *b) {
    return a->status == b->status && a->size == b->size &&
           (!a->size || !memcmp(a->output, b->output, a->size));
}

static void add_result(Exploration *exploration, Results *results, const Result *result, u64 seed) {
    size_t index = 0;
    while (index < results->count && !same_result(&results->items[index], result)) index++;
    if (index == results->count) {
        VEC_PUSH(results, *result);
        VEC_PUSH(&exploration->outcomes, (Outcome){.status = result->status});
    } else if (result->size) {
        munmap((void *)result->output, result->size);
    }
    VEC_PUSH(&exploration->outcomes.items[index].seeds, seed);
    exploration->runs++;
}

static size_t line_length(const Result *result, size_t at) {
    const char *end = memchr(result->output + at, '\n', result->size - at);
    return end ? (size_t)(end - result->output) - at : result->size - at;
}

// Shows each outcome where it first departs from the first outcome, and that one at the second's
// place.
static void quote_difference(Outcome *outcome, const Result *result, const Result *other) {
    size_t at = 0, line_start = 0;
    outcome->line = 1;
    for (; at < MIN(result->size, other->size) && result->output[at] == other->output[at]; at++)
        if (result->output[at] == '\n') line_start = at + 1, outcome->line++;
    if (at == result->size && at == other->size) {
        outcome->line = 0;
        return;
    }
    size_t start = at - line_start > EXCERPT_BYTES / 2 ? at - EXCERPT_BYTES / 2 : line_start;
    size_t length = start < result->size ? line_length(result, start) : 0;
    outcome->text =
        start == result->size
            ? "(the output has ended)"
            : xformat("%s%s%s", start > line_start ? "..." : "",
                      printable_part(result->output + start, MIN(length, EXCERPT_BYTES)),
                      length > EXCERPT_BYTES ? "..." : "");
}

static u64 hash_in_any_order(const Result *result) {
    u64 sum = (u64)result->status;
    for (size_t at = 0; at < result->size; at += line_length(result, at) + 1)
        sum += hash_mix(0, hash_bytes(result->output + at, line_length(result, at)));
    return sum;
}

static const char *cause_of_difference(const Results *results, const Report *report,
                                       bool float_atomics) {
    bool only_order = true;
    VEC_EACH (result, results)
        only_order &= hash_in_any_order(result) == hash_in_any_order(results->items);
    if (only_order)
        return "only the order of the lines differs, as it may when several threads print";
    if (report_count(report, SEVERITY_ERROR) || report_count(report, SEVERITY_WARNING))
        return "the findings above are the likely cause";
    if (report_has_gaps(report) || (report->checks & CHECKS_DEFAULT) != CHECKS_DEFAULT)
        return "not everything was checked, so the cause is unknown";
    if (float_atomics)
        return "no fault was found, and the program uses floating-point atomics: their order "
               "changes the "
               "rounding. Compare with a tolerance, or reduce in a fixed order";
    return "no fault was found: the output depends on an order that CUDA leaves open, such as "
           "which thread's atomic comes first";
}

static void tag_with_seed(Report *report, size_t from, u64 seed) {
    for (size_t i = from; i < report->findings.count; i++)
        VEC_PUSH(&report->findings.items[i].notes,
                 xformat("first seen with --seed=%" PRIu64, seed));
}

bool explore(const Options *options, const char *program, Report *report, Ending *ending,
             Error *error) {
    u64 first_seed = options->settings.seeded ? options->settings.seed : 1;
    Exploration *exploration = &report->exploration;
    Results results = {0};
    Result result;
    Ending last = {0};
    bool float_atomics = false;
    u32 processes = 0;
    for (u64 seed = first_seed; seed - first_seed < options->explore && !last.interrupted; seed++) {
        size_t known = report->findings.count;
        if (!run_seed(*options, seed, seed == first_seed, program, report, &last, &result, error))
            return false;
        if (seed == first_seed && result.size)
            fwrite(result.output, 1, result.size, stdout), fflush(stdout);
        if (seed == first_seed) processes = report->processes;
        if (seed != first_seed) tag_with_seed(report, known, seed);
        if (!ending->wait_status) *ending = last;
        if (!last.interrupted) add_result(exploration, &results, &result, seed);
        float_atomics |= last.float_atomics;
        if (!processes) return true; // the report says why
    }
    report->processes = processes;
    if (last.interrupted)
        report_add_gap(
            report,
            xformat("--explore was interrupted after %s", counted(exploration->runs, "run")), NULL);
    if (results.count < 2) return true;

    for (size_t i = 0; i < results.count; i++)
        quote_difference(&exploration->outcomes.items[i], &results.items[i],
                         &results.items[i == 0]);
    exploration->cause = cause_of_difference(&results, report, float_atomics);
    if (last.interrupted) return true;
    if (!run_seed(*options, first_seed, false, program, &(Report){0}, &last, &result, error))
        return false;
    if (!last.interrupted && !same_result(&result, results.items))
        exploration->cause =
            "one seed gave two outputs, so something other than the schedule changes it, "
            "such as a time, an address or a random number of the host";
    return true;
}
