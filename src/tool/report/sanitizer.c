// The report as Compute Sanitizer prints and saves it. Scripts and CTest read the headings and the
// summaries; the indented lines under a heading are warpgrind's own explanation.
#include "tool/report/sanitizer.h"

#include "base/settings.h"
#include "tool/report/formats.h"
#include "tool/report/test_cases.h"
#include "tool/report/words.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

typedef struct Log {
    FILE *out;
    const Style *style;
} Log;

Frames sanitizer_stack(const Record *finding, bool host) {
    // The host's part in a kernel's fault is the launch.
    VEC_EACH (location, &finding->locations)
        if (host && !finding_lead(finding)->module && same_text(location->role, "launch") &&
            location_lead(location)->module)
            return location->frames;
    VEC_EACH (location, &finding->locations)
        if (location->frames.count && (location->frames.items[0].module != NULL) == host)
            return location->frames;
    return (Frames){0};
}

i64 sanitizer_size(const Record *finding) {
    return record_number(finding, "access_size", record_number(finding, "element_size", 0));
}

static bool on_host(const Record *finding) { return finding_lead(finding)->module; }

const char *sanitizer_kind(const Record *finding) {
    switch (finding->kind) {
    case FINDING_API_ERROR:
    case FINDING_INVALID_LAUNCH:
    case FINDING_INVALID_FREE: return "Api";
    case FINDING_UNINITIALIZED:
        return sanitizer_stack(finding, false).count ? "Initcheck" : "InitcheckApiError";
    case FINDING_RACE: return "Analysis";
    default: return finding_kinds[finding->kind].name;
    }
}

static PRINTF_LIKE(2, 3) void say(const Log *log, const char *format, ...) {
    va_list args;
    va_start(args, format);
    Writer line;
    vfprintf(writer_open(&line), format, args);
    va_end(args);
    fprintf(log->out, "%s ", log->style->prefix);
    // CTest takes "== " before a capital for a heading, wherever it stands in a line.
    for (const char *c = printable(writer_close(&line)); *c; c++) {
        fputc(*c == '\n' ? ' ' : *c, log->out);
        c += starts_with(c, "= ") && c[2] >= 'A' && c[2] <= 'Z';
    }
    fputc('\n', log->out);
}

static const char *place_of(const Log *log, const Frame *frame) {
    const char *function = frame->signature ?: frame->function ?: "?", *place = frame_place(frame);
    if (!place)
        return frame->module ? xformat("%s in %s", function, file_name(frame->module)) : function;
    return xformat("%s in %s", function, log->style->full_paths ? place : file_name(place));
}

static const char *direction_of(const Record *finding, size_t index) {
    bool reads =
        index < finding->locations.count && same_text(finding->locations.items[index].role, "read");
    return reads ? "Read" : "Write";
}

static const char *access_heading(const Record *finding) {
    i64 size = sanitizer_size(finding);
    const char *role = finding->locations.count ? finding->locations.items[0].role : "access";
    if (on_host(finding))
        return xformat("Host API memory access error at host access to 0x%" PRIx64
                       " of size %" PRId64 " bytes",
                       (u64)record_number(finding, "address", 0), size);
    return xformat("Invalid __%s__ %s of size %" PRId64 " bytes",
                   record_string(finding, "space", "global"),
                   record_string(finding, "access", role), size);
}

const char *sanitizer_call(const Record *finding) {
    bool is_launch = finding->kind == FINDING_INVALID_LAUNCH || finding->kind == FINDING_ASSERT;
    const char *usual = is_launch                               ? "cudaLaunchKernel"
                        : finding->kind == FINDING_INVALID_FREE ? "cudaFree"
                                                                : "a CUDA function";
    return record_string(finding, "call", usual);
}

const char *sanitizer_error_name(const Record *finding) {
    return record_string(finding, "error_name",
                         finding->kind == FINDING_ASSERT ? "cudaErrorAssert"
                                                         : "cudaErrorInvalidValue");
}

static const char *api_heading(const Record *finding) {
    return xformat("Program hit %s (error %" PRId64 ") due to \"%s\" on CUDA API call to %s.",
                   sanitizer_error_name(finding),
                   record_number(finding, "error_code", finding->kind == FINDING_ASSERT ? 710 : 1),
                   finding->message, sanitizer_call(finding));
}

static const char *heading_of(const Log *log, const Record *finding) {
    const char *level = finding->severity == SEVERITY_ERROR ? "Error" : "Warning";
    switch (finding->kind) {
    case FINDING_OUT_OF_BOUNDS:
    case FINDING_MISALIGNED:
    case FINDING_USE_AFTER_FREE:
    case FINDING_HOST_POINTER: return access_heading(finding);
    case FINDING_DEVICE_POINTER: return "Invalid host access to device memory";
    case FINDING_INVALID_FREE:
        return on_host(finding) ? api_heading(finding)
                                : "Malloc/Free error encountered : Invalid pointer to free";
    case FINDING_UNINITIALIZED:
        return xformat("Uninitialized __%s__ memory read of size %" PRId64 " bytes",
                       record_string(finding, "space", "global"), sanitizer_size(finding));
    case FINDING_RACE:
    case FINDING_STREAM_RACE:
        return xformat("%s: Race reported between %s access at %s", level, direction_of(finding, 0),
                       place_of(log, finding_lead(finding)));
    case FINDING_BARRIER_DIVERGENCE: return "Barrier error detected. Divergent thread(s) in block.";
    case FINDING_WARP_SYNC: return "Barrier error detected. Invalid arguments.";
    case FINDING_DEADLOCK: return "Barrier error detected. Deadlock.";
    case FINDING_ASSERT:
    case FINDING_INVALID_LAUNCH:
    case FINDING_API_ERROR: return api_heading(finding);
    case FINDING_DIFFERENCE: return "Results differ between the GPU and the CPU";
    case FINDING_LEAK:
        return xformat("Leaked %s bytes at 0x%" PRIx64,
                       grouped((u64)record_number(finding, "object_size", 0)),
                       (u64)record_number(finding, "address", 0));
    default: return "Internal Sanitizer Error: the check is incomplete";
    }
}

static void write_finding(const Log *log, const Record *finding) {
    bool is_note = finding->severity == SEVERITY_NOTE && finding->kind != FINDING_INCOMPLETE;
    bool is_race = finding->kind == FINDING_RACE || finding->kind == FINDING_STREAM_RACE;
    say(log, "%s", is_note ? "INFO" : heading_of(log, finding));
    if (is_race && finding->locations.count > 1)
        say(log, "    and %s access at %s [%" PRIu64 " hazards]", direction_of(finding, 1),
            place_of(log, location_lead(&finding->locations.items[1])), finding->count);
    else if (finding->locations.count)
        say(log, "    at %s", place_of(log, finding_lead(finding)));
    say(log, "    %s: %s", finding_kinds[finding->kind].name, finding->message);
    VEC_EACH (location, &finding->locations)
        say(log, "    %s at %s: %s", location->role, place_of(log, location_lead(location)),
            location->label);
    if (finding->tests.count) say(log, "    test: %s", finding_tests_text(finding));
    VEC_EACH (note, &finding->notes) say(log, "    note: %s", *note);
    VEC_EACH (help, &finding->helps) say(log, "    help: %s", *help);

    Frames device = sanitizer_stack(finding, false), host = sanitizer_stack(finding, true);
    for (size_t i = 1; i < device.count && !log->style->hide_device_stacks; i++)
        say(log, "        Device Frame: %s", place_of(log, &device.items[i]));
    if (host.count && !log->style->hide_host_stacks) {
        say(log, "    Saved host backtrace up to driver entry point");
        VEC_EACH (frame, &host) say(log, "        Host Frame: %s", place_of(log, frame));
    }
    fprintf(log->out, "%s\n", log->style->prefix);
}

static const char *plural(u64 count) { return count == 1 ? "" : "s"; }

void sanitizer_write(FILE *out, const Report *report, const Style *style) {
    Log log = {out, style};
    u64 seen = 0, leaked_bytes = 0, leaks = 0, gaps = 0;
    VEC_EACH (finding, &report->findings) {
        bool is_gap = finding->kind == FINDING_INCOMPLETE;
        bool hidden = finding->severity == SEVERITY_NOTE
                          ? style->hide_notes && !kind_is_performance(finding->kind)
                          : finding->severity == SEVERITY_WARNING && style->hide_warnings;
        if (is_gap || (!hidden && (!style->limit || seen++ < style->limit)))
            write_finding(&log, finding);
        gaps += is_gap;
        if (finding->kind != FINDING_LEAK) continue;
        leaked_bytes += (u64)record_number(finding, "object_size", 0);
        leaks += finding->count;
    }
    VEC_EACH (remark, &report->remarks) say(&log, "%s", *remark);
    u64 errors = report_count(report, SEVERITY_ERROR) + gaps,
        warnings = report_count(report, SEVERITY_WARNING);
    u64 total = errors + warnings;
    if (style->quiet && !total) return;
    if (report->checks & CHECK_LEAK)
        say(&log, "LEAK SUMMARY: %" PRIu64 " bytes leaked in %" PRIu64 " allocations", leaked_bytes,
            leaks);
    if (style->racecheck)
        say(&log,
            "RACECHECK SUMMARY: %" PRIu64 " hazard%s displayed (%" PRIu64 " error%s, %" PRIu64
            " warning%s)",
            total, plural(total), errors, plural(errors), warnings, plural(warnings));
    else
        say(&log, "ERROR SUMMARY: %" PRIu64 " error%s", total, plural(total));
}

static void write_element(FILE *out, const char *name, const char *text) {
    if (!text) return;
    fprintf(out, "<%s>", name);
    write_markup(out, text);
    fprintf(out, "</%s>", name);
}

static void write_stack(FILE *out, const char *name, Frames frames) {
    if (!frames.count) return;
    fprintf(out, "    <%s>\n", name);
    VEC_EACH (frame, &frames) {
        fputs("      <frame>", out);
        write_element(out, "func", frame->function);
        write_element(out, "path", frame->file);
        write_element(out, "line", frame->line ? xformat("%u", frame->line) : NULL);
        write_element(out, "module", frame->module);
        fputs("</frame>\n", out);
    }
    fprintf(out, "    </%s>\n", name);
}

void sanitizer_xml_write(FILE *out, const Report *report) {
    fputs("<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<ComputeSanitizerOutput>\n", out);
    VEC_EACH (finding, &report->findings) {
        if (finding->severity == SEVERITY_NOTE) continue;
        fprintf(out, "  <record>\n    <kind>%s</kind>\n    <level>%s</level>\n    <what>",
                sanitizer_kind(finding), finding->severity == SEVERITY_ERROR ? "Error" : "Warning");
        write_element(out, "text", finding->message);
        write_element(out, "api", record_string(finding, "call", NULL));
        VEC_EACH (test, &finding->tests) write_element(out, "test", *test);
        fputs("</what>\n", out);
        write_stack(out, "deviceStack", sanitizer_stack(finding, false));
        write_stack(out, "hostStack", sanitizer_stack(finding, true));
        fputs("  </record>\n", out);
    }
    fputs("</ComputeSanitizerOutput>\n", out);
}
