#include "tool/cli/reproducer.h"

#include "tool/cli/paths.h"
#include "tool/cli/process.h"
#include "tool/cli/replay.h"
#include "tool/report/stacks.h"
#include "tool/report/words.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SHRINK_SECONDS = 20, MOST_ATTEMPTS = 6, TICK_MS = 200, QUIET_SECONDS = 2 };

typedef struct DraftSearch {
    const Options *options;
    const Report *report;
    u32 attempts;
    bool interrupted;
    const char *failure; // why the first attempt made no reproducer
    // Of the attempt that made one:
    const Record *finding;
    const char *path;
    char *remarks; // a line each
} DraftSearch;

bool reproducer_prepare(Options *options, Error *error) {
    return replay_program(error) &&
           (options->settings.draft_folder = scratch_subfolder(true, error));
}

static bool has_key(const Record *finding, u64 key) {
    for (; finding; finding = finding->joined)
        if (finding->key == key) return true;
    return false;
}

// The report's first finding of that severity which the draft may show. It becomes the draft's
// first.
static const Record *choose_finding(Reproducer *draft, const Report *report, Severity severity) {
    VEC_EACH (finding, &report->findings) {
        VEC_EACH (saved, &draft->findings) {
            if (finding->severity != severity || !saved->is_own || !has_key(finding, saved->key))
                continue;
            SavedFinding first = *draft->findings.items;
            *draft->findings.items = *saved;
            *saved = first;
            return finding;
        }
    }
    return NULL;
}

// Of each stack only the line that a report would show is kept.
static void resolve_places(Reproducer *draft) {
    const SavedFrame *frame = draft->frames.items, *end = frame + draft->frames.count;
    while (frame < end) {
        SavedPlace *place = &draft->places.items[frame->place - 1];
        Location location = {0};
        for (u64 number = frame->place; frame < end && frame->place == number; frame++)
            VEC_PUSH(&location.frames, (Frame){frame->file, frame->function, (u32)frame->line,
                                               .module = frame->module, .address = frame->address});
        stack_resolve(&location);
        const Frame *lead = location_lead(&location);
        *place = (SavedPlace){place->call, lead->file, lead->function, lead->line};
    }
}

static char *read_back(int file) {
    size_t size = (size_t)lseek(file, 0, SEEK_END);
    char *text = xalloc(size + 1);
    if (pread(file, text, size, 0) < 0) *text = '\0';
    close(file);
    return text;
}

static bool run_shrinker(DraftSearch *search, const char *draft_path) {
    const Options *options = search->options;
    Error error;
    Child child;
    char *command[] = {(char *)replay_program(&error),
                       options->anonymize ? "anonymize" : "shrink",
                       (char *)draft_path,
                       (char *)search->path,
                       xformat("%u", options->shrink_seconds ?: SHRINK_SECONDS),
                       NULL};
    int output = memfd_create("remarks", MFD_CLOEXEC);
    unsetenv("LD_PRELOAD");
    unsetenv("WARPGRIND_RECORDS");
    if (!child_start(&child, command[0], command, (Streams){-1, output, -1}, &error)) {
        search->remarks = xformat("%s", error.text);
        return false;
    }
    bool may_tell = !options->style.quiet && !options->banner && !options->log_file;
    for (double start = seconds_now(); !child.ended; child_wait(&child, TICK_MS)) {
        if (!may_tell || seconds_now() - start < QUIET_SECONDS) continue;
        fputs("warpgrind: shrinking the reproducer; the report follows, or at Ctrl-C without it\n",
              stderr);
        may_tell = false;
    }
    search->interrupted = child.interrupts;
    search->remarks = read_back(output);
    if (child.wait_status && !*search->remarks)
        search->remarks = xformat("shrinking it was cut short");
    return !child.wait_status;
}

static bool try_draft(DraftSearch *search, const char *name, Severity severity) {
    const char *folder = search->options->settings.draft_folder;
    const char *chosen = xformat("%s/chosen", folder);
    Reproducer draft;
    bool made = false;
    search->path = xformat("%s/reproducer", folder);
    if (reproducer_load(&draft, REPRODUCER_DRAFT, xformat("%s/%s", folder, name), &(Error){0}) &&
        (search->finding = choose_finding(&draft, search->report, severity))) {
        search->attempts++;
        resolve_places(&draft);
        if (!reproducer_write_draft(&draft, chosen))
            search->remarks = xformat("cannot write to %s: %m", temporary_folder());
        else
            made = run_shrinker(search, chosen);
        if (!made && !search->failure)
            search->failure =
                xformat("of the %s finding, %s", finding_kinds[search->finding->kind].name,
                        strsep(&search->remarks, "\n"));
    }
    reproducer_free(&draft);
    return made;
}

static int is_draft(const struct dirent *entry) { return starts_with(entry->d_name, DRAFT_PREFIX); }

static bool search_drafts(DraftSearch *search) {
    struct dirent **names = NULL;
    int count = scandir(search->options->settings.draft_folder, &names, is_draft, alphasort);
    for (Severity severity = SEVERITY_ERROR; severity <= SEVERITY_WARNING; severity++) {
        search->attempts = 0;
        for (int i = 0; i < count && search->attempts < MOST_ATTEMPTS && !search->interrupted; i++)
            if (try_draft(search, names[i]->d_name, severity)) return true;
    }
    return false;
}

static void remark_on_absence(const DraftSearch *search, const Destination *to, Report *report) {
    const char *why = search->failure;
    if (!why && (report_count(report, SEVERITY_ERROR) || report_count(report, SEVERITY_WARNING)))
        why = access(xformat("%s/" DRAFT_MISSING, search->options->settings.draft_folder), F_OK)
                  ? "no error or warning lies within one launch"
                  : "not every faulty launch could be kept. Make room in TMPDIR, raise ulimit -f, "
                    "or choose the launch with --kernel";
    report_remark(report,
                  xformat("no reproducer was saved: %s", why ?: "there is no error or warning"));
    if (to->is_precious)
        report_remark(report, xformat("%s is left as an earlier run wrote it", to->name));
}

static void remark_on_contents(DraftSearch *search, const Reproducer *saved, const char *name,
                               size_t size, Report *report) {
    const char *place = frame_place(finding_lead(search->finding));
    report_remark(report, xformat("saved %s%s%s in %s (%s of plain text), for --replay",
                                  finding_title(search->finding), place ? " at " : "", place ?: "",
                                  name, counted(size, "byte")));
    report_remark(
        report,
        xformat("it holds %s: its PTX with what that calls, its arguments, %s of its memory, "
                "and %s. It has no source text, host code or folders",
                replay_extent(saved), counted(saved_spans_total(&saved->bytes), "byte"),
                search->options->anonymize ? "line numbers, but none of your names"
                                           : "names and line numbers (see --anonymize)"));
    for (const char *line = NULL; (line = strsep(&search->remarks, "\n")) && *line;)
        report_remark(report, line);
}

bool reproducer_save(const Options *options, const Destination *to, Report *report) {
    DraftSearch search = {options, .report = report};
    if (!to->name) return true;
    if (!search_drafts(&search)) {
        remark_on_absence(&search, to, report);
        return true;
    }
    Reproducer saved;
    Error error;
    size_t size = 0;
    bool good = reproducer_load(&saved, REPRODUCER_STORED, search.path, &error);
    const char *text = good ? reproducer_text(&saved, &size) : NULL;
    if (good && (good = destination_write(to, text, size, &error)))
        remark_on_contents(&search, &saved, to->name, size, report);
    else
        report_remark(report, xformat("no reproducer was saved: %s", error.text));
    reproducer_free(&saved);
    return good;
}
