// The program writes to the same terminal whenever it likes. So the line is drawn only while a
// launch runs, and the cursor is put back before it, where the program's next output covers it.
#include "tool/cli/progress_line.h"

#include "tool/report/words.h"

#include <unistd.h>

static bool shown;

static bool owns_terminal(void) {
    return tcgetpgrp(STDERR_FILENO) == getpgrp() && !same_text(getenv("TERM"), "dumb");
}

void progress_line_show(const Journals *journals, double seconds) {
    const Journal *running = owns_terminal() ? journals_running(journals) : NULL;
    if (!running) {
        progress_line_clear();
        return;
    }
    u64 launches = journals_launches(journals) + 1;
    char *kernel = journal_kernel(running);
    // Save the cursor, stop wrapping, draw, and undo both.
    fprintf(stderr,
            "\0337\033[?7l\033[K\033[2mwarpgrind: %.0f s, launch %llu: %s, %llu of %llu "
            "%sblocks\033[0m\033[?7h\0338",
            seconds, (unsigned long long)launches, kernel, (unsigned long long)running->blocks_done,
            (unsigned long long)running->blocks, journal_runs_part(running) ? "chosen " : "");
    shown = true;
    free(kernel);
}

void progress_line_clear(void) {
    if (shown) fputs("\033[K", stderr);
    shown = false;
}
