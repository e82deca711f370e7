#include "device/ledger.h"

#include "base/settings.h"
#include "base/text.h"
#include "check/words.h"
#include "finding/kind.h"

#include <stdatomic.h>

static _Atomic u64 *open_count(const Work *work) {
    return work->kind == WORK_LAUNCH ? &journal()->open_launches : &journal()->open_others;
}

void ledger_open(Work *work) {
    if (!work->in_ledger) ++*open_count(work);
    work->in_ledger = true;
}

void ledger_close(Work *work) {
    if (work->in_ledger) --*open_count(work);
    work->in_ledger = false;
}

void ledger_close_launch(Work *work, LaunchOutcome outcome, u64 threads) {
    Journal *to = journal();
    to->launches[outcome]++;
    if (outcome == OUTCOME_PASSED_ON_GPU) to->launches[OUTCOME_CHECKED]++;
    to->threads += threads;
    ledger_close(work); // last, so that a death in between cannot lose the launch
}

static void report_unexplained(const Work *work, u32 check, const char *what_happened) {
    u64 key = hash_occasion(hash_mix(FINDING_INCOMPLETE, hash_text(what_happened)), work->occasion);
    if (finding_repeat(key, 1)) return;
    const Function *function = work->launch.function;
    Finding *finding =
        finding_new(FINDING_INCOMPLETE, SEVERITY_ERROR, "a launch of %s %s",
                    function ? words_symbol(function->name).text : "a kernel", what_happened);
    finding_at_occasion(finding, "launch", work->occasion, "launched here");
    finding_help(finding, "run again with the %s check on, which says why",
                 check_names[lowest_bit(check)]);
    finding_send(finding, key, 1);
}

void ledger_fail_launch(Work *work, LaunchOutcome outcome, u32 explained_by,
                        const char *what_happened) {
    if (!(settings()->checks & explained_by)) report_unexplained(work, explained_by, what_happened);
    ledger_close_launch(work, outcome, 0);
}
