#include "tool/report/untrusted.h"

#include "base/map.h"
#include "base/sandbox.h"
#include "base/text.h"

#include <unistd.h>

enum { FEW_BACK_REFERENCES = 4, LONGEST_NAME = 1 << 16 };
#define SECONDS_FOR_A_NAME 0.05
#define SECONDS_FOR_ALL_NAMES 2.0

static void join_lines(const char **text) {
    if (!*text || !strchr(*text, '\n')) return;
    char *copy = xformat("%s", *text);
    for (char *at = copy; (at = strchr(at, '\n'));) *at = ' ';
    *text = copy;
}

static void tame_location(Location *location) {
    size_t kept = 0;
    join_lines(&location->label);
    VEC_EACH (value, &location->values) join_lines(&value->name), join_lines(&value->text);
    VEC_EACH (frame, &location->frames) {
        join_lines(&frame->file), join_lines(&frame->function);
        if (!frame->module && (frame->file || frame->function))
            location->frames.items[kept++] = *frame;
    }
    location->frames.count = kept;
}

void untrusted_tame(Record *finding) {
    join_lines(&finding->message);
    VEC_EACH (location, &finding->locations) tame_location(location);
    VEC_EACH (note, &finding->notes) join_lines(note);
    VEC_EACH (help, &finding->helps) join_lines(help);
    VEC_EACH (fact, &finding->facts) join_lines(&fact->string);
}

typedef struct Demangling {
    const char *mangled;
    char *(*demangle)(const char *mangled);
} Demangling;

static void demangle_or_fail(void *argument) {
    const Demangling *job = argument;
    if (strlen(job->demangle(job->mangled) ?: "") > LONGEST_NAME) _exit(EXIT_FAILURE);
}

// A name grows only by referring back to its own parts, with S or T. One that does so often is
// first demangled in a sandbox.
bool untrusted_name_is_harmless(const char *mangled, char *(*demangle)(const char *mangled)) {
    static Map verdicts;
    static bool harmless = true, harmful;
    static double spent;
    u32 references = 0;
    for (const char *c = mangled; *c; c++) references += *c == 'S' || *c == 'T';
    if (references <= FEW_BACK_REFERENCES) return true;
    const bool *known = map_get(&verdicts, hash_text(mangled));
    if (known) return *known;
    bool passed =
        spent < SECONDS_FOR_ALL_NAMES &&
        sandbox_run(demangle_or_fail, &(Demangling){mangled, demangle}, SECONDS_FOR_A_NAME, &spent);
    map_put(&verdicts, hash_text(mangled), passed ? &harmless : &harmful);
    return passed;
}
