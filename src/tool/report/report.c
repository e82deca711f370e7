#include "tool/report/report.h"

#include "base/card.h"
#include "base/map.h"
#include "base/source_file.h"
#include "tool/report/answers.h"
#include "tool/report/explain.h"
#include "tool/report/fixes.h"
#include "tool/report/frameworks.h"
#include "tool/report/kokkos.h"
#include "tool/report/literals.h"
#include "tool/report/numba.h"
#include "tool/report/offload.h"
#include "tool/report/program_names.h"
#include "tool/report/pytorch.h"
#include "tool/report/source.h"
#include "tool/report/stacks.h"
#include "tool/report/test_cases.h"
#include "tool/report/untrusted.h"
#include "tool/report/words.h"

#include <inttypes.h>
#include <string.h>

enum { HOST_CALLERS_SHOWN = 3, DEVICE_CALLERS_SHOWN = 8, SEEDS_SHOWN = 6, OUTCOMES_SHOWN = 8 };

const Frame *location_lead(const Location *location) {
    static const Frame nowhere;
    return location->frames.count ? &location->frames.items[location->lead] : &nowhere;
}

const Frame *finding_lead(const Record *finding) {
    static const Location nowhere;
    return location_lead(finding->locations.count ? finding->locations.items : &nowhere);
}

Frames location_callers(const Location *location) {
    Frames callers = {0};
    const Frame *last = location_lead(location);
    size_t most = last->module ? HOST_CALLERS_SHOWN : DEVICE_CALLERS_SHOWN;
    for (size_t i = location->lead + 1; i < location->frames.count && callers.count < most; i++) {
        const Frame *frame = &location->frames.items[i];
        if (!frame->line || frame_is_library(frame)) continue;
        if (frame->line == last->line && same_text(frame->file, last->file)) continue;
        VEC_PUSH(&callers, *frame);
        last = frame;
    }
    return callers;
}

char *frame_place(const Frame *frame) {
    return frame->file && frame->line ? xformat("%s:%u", frame->file, frame->line) : NULL;
}

const char *frame_function(const Frame *frame) {
    if (frame->line || frame->module || !frame->function) return frame->function;
    const char *name = instance_name(frame->function, frame->signature);
    return frame->ptx_line ? xformat("%s, PTX line %u", name, frame->ptx_line) : name;
}

const char *finding_title(const Record *finding) {
    if (finding->kind == FINDING_INCOMPLETE) return "incomplete";
    return xformat("%s[%s]", severity_names[finding->severity], finding_kinds[finding->kind].name);
}

void report_add_gap(Report *report, const char *message, const char *help) {
    Record gap = {FINDING_INCOMPLETE, SEVERITY_NOTE, .count = 1, .message = message};
    if (help) VEC_PUSH(&gap.helps, help);
    VEC_PUSH(&report->findings, gap);
}

void report_remark(Report *report, const char *text) {
    VEC_EACH (remark, &report->remarks)
        if (same_text(*remark, text)) return;
    VEC_PUSH(&report->remarks, text);
}

static void remark_on_card(Report *report, u32 arch) {
    const KnownCard *card = &known_cards[card_nearest(arch)];
    const char *taken = card->arch == arch
                            ? xformat("--device=%s", card->name)
                            : xformat("a GPU of compute capability %u.%u with the limits of %s",
                                      arch / 10, arch % 10, card->name);
    report_remark(report,
                  xformat("ran as %s, since the program has code that is not for an H100", taken));
}

static void remark_on_lines(Report *report, const Record *finding) {
    const Frame *lead = finding_lead(finding);
    if (lead->line || !lead->function || lead->module || frame_is_library(lead)) return;
    if (source_files_are_distrusted()) return; // a replay cannot be compiled again
    // A script's framework does the compiling, and has been asked for lines if it can give any.
    VEC_EACH (location, &finding->locations)
        if (frame_is_python(location_lead(location))) return;
    report_remark(report, "to see source lines and names, compile with -lineinfo -g. In CMake, add "
                          "-DCMAKE_CUDA_FLAGS=-lineinfo -DCMAKE_BUILD_TYPE=RelWithDebInfo");
}

void report_add_journal(Report *report, const Journal *from) {
    Records records = records_read(from);
    fixes_attach(&records);
    VEC_EACH (record, &records) {
        if (source_files_are_distrusted()) untrusted_tame(record);
        if (!answer_question(record)) continue;
        VEC_EACH (location, &record->locations) stack_resolve(location);
        literals_locate(record);
        if (!pytorch_reword(record, from->launches[OUTCOME_ON_HOST])) continue;
        if (!explain_finding(record)) continue;
        numba_reword(record);
        kokkos_reword(record);
        if (!offload_reword(record)) continue;
        program_names_show(record);
        frameworks_mark(record);
        if (!record_fact(record, FACT_FRAMEWORK)) remark_on_lines(report, record);
        if (record->kind == FINDING_INCOMPLETE) record->severity = SEVERITY_NOTE;
        VEC_PUSH(&report->findings, *record);
    }
    for (int i = 0; i < OUTCOME_COUNT; i++) report->launches[i] += from->launches[i];
    if (from->taken_arch) remark_on_card(report, from->taken_arch);
    report->threads += from->threads;
    report->processes += from->cuda_used || records.count || from->kernel[0];
    VEC_FREE(&records);
}

static u64 hash_frame(const Frame *frame) {
    if (frame->line) return hash_mix(hash_text(frame->file ?: ""), frame->line);
    return hash_mix(hash_text(frame->function ?: ""), frame->address);
}

// The two sides of a race are one cause in either order, and whichever of them wrote.
static u64 cause_of(const Record *finding, Severity severity) {
    FindingKind kind = finding->kind;
    bool is_race = kind == FINDING_RACE || kind == FINDING_STREAM_RACE;
    bool placed = finding->locations.count && kind != FINDING_INCOMPLETE &&
                  kind != FINDING_TRANSFER && kind != FINDING_OCCUPANCY;
    u64 places = 0;
    VEC_EACH (location, &finding->locations) {
        const Frame *lead = location_lead(location);
        bool is_main = location == finding->locations.items;
        if (!is_main && kind != FINDING_STREAM_RACE && same_text(location->role, "launch"))
            continue;
        if (kind == FINDING_RACE && same_text(location->role, "barrier")) continue;
        if (!lead->line && !lead->address && is_main) placed = false;
        places += hash_mix(hash_frame(lead), is_race ? 0 : hash_text(location->role));
    }
    return hash_mix(hash_mix(places, placed ? 0 : hash_text(finding->message)),
                    kind * 4 + severity);
}

static u64 hash_read(const Location *location) {
    return location_lead(location)->line && same_text(location->role, "read")
               ? hash_frame(location_lead(location))
               : 0;
}

// Of a store whose index lacks blockIdx.
static u64 hash_blocks_alike(const Record *finding, const Location *location) {
    return same_text(record_string(finding, "cause", ""), "no-block-index") &&
                   same_text(location->role, "write")
               ? hash_mix(hash_frame(location_lead(location)), FINDING_RACE)
               : 0;
}

// In Triton, the missing mask that takes the last row past the tensor takes the others into their
// neighbours.
static u64 hash_overrun(const Frame *frame) {
    return hash_mix(hash_mix(hash_frame(frame), frame->column), FINDING_OUT_OF_BOUNDS);
}

// Results that a missing blockIdx leaves unwritten explain the race for the others.
// A race that is an error says all that a milder one on its lines would. It also explains why the
// read came before the write.
static Map find_explanations(const Report *report) {
    Map explained = {0};
    VEC_EACH (finding, &report->findings) {
        VEC_EACH (location, &finding->locations)
            if (finding->kind == FINDING_UNINITIALIZED && hash_blocks_alike(finding, location))
                map_put(&explained, hash_blocks_alike(finding, location), finding);
        if (finding->kind == FINDING_OUT_OF_BOUNDS && record_fact(finding, "tensor"))
            map_put(&explained, hash_overrun(finding_lead(finding)), finding);
        if (finding->kind != FINDING_RACE || finding->severity != SEVERITY_ERROR) continue;
        map_put(&explained, cause_of(finding, SEVERITY_NOTE), finding);
        map_put(&explained, cause_of(finding, SEVERITY_WARNING), finding);
        VEC_EACH (location, &finding->locations)
            if (hash_read(location) && same_text(record_string(finding, "space", ""), "shared"))
                map_put(&explained, hash_read(location), finding);
    }
    return explained;
}

// The finding that says all that this one would, or NULL.
static Record *explanation_of(const Map *explained, const Record *finding) {
    Record *found = NULL;
    // The space is that of the first location; a later read is where a copied value came from.
    bool shared = same_text(record_string(finding, "space", ""), "shared");
    VEC_EACH (location, &finding->locations)
        if (finding->kind == FINDING_UNINITIALIZED &&
            (shared || location > finding->locations.items) &&
            (found = map_get(explained, hash_read(location))))
            return found;
    if (finding->kind != FINDING_RACE || !finding->locations.count) return NULL;
    VEC_EACH (location, &finding->locations)
        if ((found = map_get(explained, hash_overrun(location_lead(location))))) return found;
    return map_get(explained, cause_of(finding, finding->severity))
               ?: map_get(explained, hash_blocks_alike(finding, finding->locations.items));
}

// Facts that are totals rather than properties of the first example.
static void add_totals(Record *into, const Record *from) {
    VEC_EACH (fact, &into->facts)
        if (same_text(fact->name, "cost") ||
            (into->kind == FINDING_LEAK && same_text(fact->name, "object_size")))
            fact->number += record_number(from, fact->name, 0);
}

static int rank_of(const Record *finding) {
    if (finding->kind == FINDING_INCOMPLETE) return 4;
    return kind_is_performance(finding->kind) ? 3 : (int)finding->severity;
}

static int by_gravity(const void *left, const void *right) {
    const Record *a = *(Record *const *)left, *b = *(Record *const *)right;
    if (rank_of(a) != rank_of(b)) return rank_of(a) - rank_of(b);
    i64 cost_a = record_number(a, "cost", 0), cost_b = record_number(b, "cost", 0);
    if (cost_a != cost_b) return cost_a > cost_b ? -1 : 1;
    return (a > b) - (a < b);
}

void report_merge(Report *report) {
    Map by_cause = {0}, explained = find_explanations(report);
    VEC(Record *) kept = {0};
    VEC_EACH (finding, &report->findings) {
        Record *explanation = explanation_of(&explained, finding);
        if (explanation && explanation->severity == finding->severity)
            finding_take_tests(explanation, finding);
    }
    VEC_EACH (finding, &report->findings) {
        if (explanation_of(&explained, finding)) continue;
        u64 cause = cause_of(finding, finding->severity);
        Record *first = map_get(&by_cause, cause);
        if (first) finding_take_tests(first, finding);
        if (first && first->kind == FINDING_RACE && race_rank(finding) > race_rank(first)) {
            finding->count += first->count;
            finding->tests = first->tests;
            *first = *finding;
        } else if (first) {
            first->count += finding->count;
            add_totals(first, finding);
            record_free(finding);
        } else {
            map_put(&by_cause, cause, finding);
            VEC_PUSH(&kept, finding);
        }
    }
    if (kept.count) qsort(kept.items, kept.count, sizeof(Record *), by_gravity);
    Records merged = {0};
    VEC_EACH (finding, &kept) VEC_PUSH(&merged, **finding);
    VEC_FREE(&report->findings);
    VEC_FREE(&kept);
    map_free(&by_cause);
    map_free(&explained);
    report->findings = merged;
}

size_t report_count(const Report *report, Severity severity) {
    size_t count = 0;
    VEC_EACH (finding, &report->findings)
        count += finding->severity == severity && finding->kind != FINDING_INCOMPLETE;
    return count;
}

bool report_has_gaps(const Report *report) {
    VEC_EACH (finding, &report->findings)
        if (finding->kind == FINDING_INCOMPLETE) return true;
    return report->launches[OUTCOME_UNCHECKED] > 0;
}

Verdict report_verdict(const Report *report) {
    if (report_count(report, SEVERITY_ERROR)) return VERDICT_ERRORS;
    return report_has_gaps(report) ? VERDICT_INCOMPLETE : VERDICT_CLEAN;
}

const char *verdict_name(Verdict verdict) {
    return (const char *[]){"clean", "incomplete", "errors"}[verdict];
}

static void write_checks(FILE *out, u32 checks) {
    fputs(checks ? "; checked" : "; all checks were off", out);
    for (size_t i = 0; i < COUNT_OF(check_names); i++)
        if (checks >> i & 1)
            fprintf(out, "%s %s", checks & ((1U << i) - 1) ? "," : "", check_names[i]);
}

char *report_summary(const Report *report) {
    Writer text;
    FILE *out = writer_open(&text);
    const u64 *launches = report->launches;
    size_t errors = report_count(report, SEVERITY_ERROR);
    if (report_verdict(report) == VERDICT_INCOMPLETE) fputs("check incomplete; ", out);
    fputs(errors ? counted(errors, "error") : "no errors", out);
    for (Severity severity = SEVERITY_WARNING; severity <= SEVERITY_NOTE; severity++)
        if (report_count(report, severity))
            fprintf(out, ", %s", counted(report_count(report, severity), severity_names[severity]));
    const char *calls = counted(launches[OUTCOME_BY_ARGUMENTS], "library call");
    bool only_calls = launches[OUTCOME_BY_ARGUMENTS] && !launches[OUTCOME_CHECKED];
    fprintf(out, " in %s", only_calls ? calls : counted(launches[OUTCOME_CHECKED], "launch"));
    if (report->threads) fprintf(out, " (%s)", counted(report->threads, "thread"));
    if (report->processes > 1) fprintf(out, " of %s", counted(report->processes, "process"));
    static const char *const others[] = {NULL,
                                         "not checked",
                                         "filtered out",
                                         "refused",
                                         "of libraries without PTX not checked",
                                         "passed on the GPU alone",
                                         "abandoned"};
    for (int outcome = OUTCOME_UNCHECKED; outcome < OUTCOME_ON_HOST; outcome++)
        if (launches[outcome])
            fprintf(out, "; %s %s", counted(launches[outcome], "launch"), others[outcome]);
    if (launches[OUTCOME_ON_HOST])
        fprintf(out, "; %s computed on the host",
                counted(launches[OUTCOME_ON_HOST], "PyTorch operator"));
    if (launches[OUTCOME_BY_ARGUMENTS] && !only_calls)
        fprintf(out, "; the operands of %s checked", calls);
    if (report->suppressed) fprintf(out, "; %" PRIu64 " suppressed", report->suppressed);
    write_checks(out, report->checks);
    return writer_close(&text);
}

static const char *outcome_line(const Outcome *outcome) {
    const char *seeds = xformat("--seed=%" PRIu64, outcome->seeds.items[0]);
    for (size_t i = 1; i < MIN(outcome->seeds.count, SEEDS_SHOWN); i++)
        seeds = xformat("%s, %" PRIu64, seeds, outcome->seeds.items[i]);
    return xformat("%s (%s%s): exit status %d%s", counted(outcome->seeds.count, "run"), seeds,
                   outcome->seeds.count > SEEDS_SHOWN ? ", ..." : "", outcome->status,
                   outcome->line ? xformat(", line %u: %s", outcome->line, outcome->text) : "");
}

Texts exploration_lines(const Exploration *exploration) {
    Texts lines = {0};
    size_t count = exploration->outcomes.count;
    if (count == 1)
        VEC_PUSH(&lines,
                 xformat("the output was the same under %s", counted(exploration->runs, "seed")));
    if (count < 2) return lines;
    VEC_PUSH(&lines,
             xformat("the output changes: %zu outcomes under %u seeds", count, exploration->runs));
    for (size_t i = 0; i < MIN(count, OUTCOMES_SHOWN); i++)
        VEC_PUSH(&lines, outcome_line(&exploration->outcomes.items[i]));
    if (count > OUTCOMES_SHOWN)
        VEC_PUSH(&lines, xformat("and %zu more, which --json lists", count - OUTCOMES_SHOWN));
    VEC_PUSH(&lines, exploration->cause);
    return lines;
}
