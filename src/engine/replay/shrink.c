// Every cut is tried by a replay. It stands if the finding keeps its very words, and no new one
// comes. So zeros in place of data cannot make a fault of their own pass for the real one: with
// another index, the message would differ.
#include "engine/replay/shrink.h"

#include "base/source_file.h"
#include "base/text.h"
#include "engine/replay/publish.h"
#include "engine/replay/trial.h"

#include <string.h>

#define FIRST_TRIAL_SECONDS 60.0 // as long as a replay may take
#define LEAST_TRIAL_SECONDS 0.1
enum { SLOWER_TRIAL = 4, FEW_GAPS = 64 };

// After so many cuts in a row have failed, the rest of the clusters are taken to be needed. Memory
// may be private, so it is given up only if the failures have also taken an eighth of the time.
enum { PATIENCE = 32 };

// How alike a trial's findings must be to those before it.
typedef enum Strictness {
    SAME_GIST,   // the finding's numbers may change, and others need only keep to their lines
    SAME_WORDS,  // its numbers may not
    SAME_FOR_ALL // nor its threads; and nothing with another gist may come, not even a note
} Strictness;

typedef struct Shrinker {
    Reproducer *saved;
    Likeness wanted;
    Strictness strictness;
    VEC(ShownFinding) allowed; // the findings that the last good trial had
    double seconds;            // that the last good trial took
    double spent, deadline;
    bool ran_out_of_time;
} Shrinker;

static const ReplayTrial *try_with(Shrinker *shrinker, const Cut *cut, bool notes_touched) {
    // A cut may make the kernel run for ever.
    double seconds =
        cut ? LEAST_TRIAL_SECONDS + SLOWER_TRIAL * shrinker->seconds : FIRST_TRIAL_SECONDS;
    const ReplayTrial *trial =
        trial_replay((TrialRequest){shrinker->saved, cut, notes_touched, seconds});
    shrinker->spent += trial->seconds;
    return trial;
}

static bool is_allowed(const Shrinker *shrinker, Likeness likeness) {
    VEC_EACH (known, &shrinker->allowed)
        if (shrinker->strictness == SAME_FOR_ALL ? known->likeness.gist == likeness.gist
                                                 : known->likeness.lines == likeness.lines)
            return true;
    return false;
}

static bool is_wanted(const Shrinker *shrinker, Likeness likeness) {
    switch (shrinker->strictness) {
    case SAME_GIST: return likeness.gist == shrinker->wanted.gist;
    case SAME_WORDS: return likeness.words == shrinker->wanted.words;
    default: return likeness.example == shrinker->wanted.example;
    }
}

// The wanted finding, if the trial shows it and nothing new; else NULL.
static const ShownFinding *still_shows(const Shrinker *shrinker, const ReplayTrial *trial) {
    const ShownFinding *found = NULL;
    for (const ShownFinding *one = trial->shown; one < trial->shown + trial->count; one++) {
        if (one->is_note && shrinker->strictness != SAME_FOR_ALL) continue;
        if (!is_allowed(shrinker, one->likeness)) return NULL;
        if (!found && is_wanted(shrinker, one->likeness)) found = one;
    }
    return found;
}

static void allow_only(Shrinker *shrinker, const ReplayTrial *trial) {
    shrinker->allowed.count = 0;
    for (u32 i = 0; i < trial->count; i++) VEC_PUSH(&shrinker->allowed, trial->shown[i]);
}

static bool try_cut(Shrinker *shrinker, Cut cut) {
    Range all = cut_reach(shrinker->saved, (Cut){cut.part, {0, UINT64_MAX}});
    // No clusters would mean all of them.
    if (cut.part == CUT_CLUSTERS && range_covers(cut.range, all)) return false;
    const ReplayTrial *trial = try_with(shrinker, &cut, false);
    const ShownFinding *found = still_shows(shrinker, trial);
    if (!found) return false;
    shrinker->wanted = found->likeness;
    shrinker->seconds = trial->seconds;
    allow_only(shrinker, trial);
    cut_apply(shrinker->saved, cut);
    return true;
}

// Tries to cut all of a part, then its halves, their halves, and so on. Data may be private, so the
// first cut of that is tried however late it is.
static void shrink_part(Shrinker *shrinker, CutPart part) {
    u64 grain =
        part == CUT_BYTES || part == CUT_UNWRITTEN || part == CUT_ARGUMENTS ? sizeof(u32) : 1;
    u32 failures = 0;
    double spent_at_success = shrinker->spent;
    Ranges queue = {0};
    VEC_PUSH(&queue, (Range){0, UINT64_MAX});
    for (size_t next = 0; next < queue.count; next++) {
        if (part == CUT_CLUSTERS && failures == PATIENCE) break;
        Range range = cut_reach(shrinker->saved, (Cut){part, queue.items[next]});
        if (range_is_empty(range)) continue;
        bool is_futile =
            failures > PATIENCE && shrinker->spent - spent_at_success > shrinker->deadline / 8;
        bool is_due = !next && (part == CUT_BYTES || part == CUT_ARGUMENTS);
        if (!is_due && (shrinker->spent > shrinker->deadline || is_futile)) {
            shrinker->ran_out_of_time = true;
            break;
        }
        failures = try_cut(shrinker, (Cut){part, range}) ? 0 : failures + 1;
        if (!failures) spent_at_success = shrinker->spent;
        u64 first = range.begin / grain, last = (range.end - 1) / grain;
        if (!failures || first == last) continue;
        u64 middle = (first + (last - first + 1) / 2) * grain;
        VEC_PUSH(&queue, (Range){middle, range.end});
        VEC_PUSH(&queue, (Range){range.begin, middle});
    }
    VEC_FREE(&queue);
}

// How like the wanted finding it is, from 0.
static int closeness(Likeness wanted, Likeness shown) {
    return (wanted.lines == shown.lines) + (wanted.gist == shown.gist) +
           (wanted.words == shown.words) + (wanted.example == shown.example);
}

// Runs the draft as it is. If that shows the finding closely enough, every cut is held against it.
static bool find_first(Shrinker *shrinker, int least, double seconds) {
    Likeness original = shrinker->saved->findings.items->likeness;
    const ReplayTrial *trial = trial_replay((TrialRequest){shrinker->saved, .seconds = seconds});
    int best = 0;
    shrinker->seconds = trial->seconds;
    allow_only(shrinker, trial);
    for (const ShownFinding *one = trial->shown; one < trial->shown + trial->count; one++) {
        if (closeness(original, one->likeness) <= best) continue;
        best = closeness(original, one->likeness);
        shrinker->wanted = one->likeness;
    }
    return best >= least;
}

// Of the last good trial's errors and warnings, those that the program's run did not have.
static u32 count_further(const Shrinker *shrinker) {
    u32 count = 0;
    VEC_EACH (one, &shrinker->allowed) {
        bool is_known = one->is_gap || one->is_note;
        VEC_EACH (finding, &shrinker->saved->findings)
            is_known |= finding->likeness.lines == one->likeness.lines;
        count += !is_known;
    }
    return count;
}

// Blocks that wait for one another would deadlock just because some were left out.
static bool may_leave_out_clusters(const Reproducer *saved) {
    const char *kind = saved->findings.items->kind;
    return !saved->launch.cooperative && !same_text(kind, "invalid-launch") &&
           !(saved->launch.polls && same_text(kind, "deadlock"));
}

static u64 cluster_of_block(const SavedLaunch *launch, u64 block) {
    u64 cluster = 0, stride = 1;
    for (int axis = 0; axis < 3; axis++) {
        u64 size = MAX(launch->cluster[axis], 1);
        cluster += block % launch->grid[axis] / size * stride;
        block /= launch->grid[axis];
        stride *= launch->grid[axis] / size;
    }
    return cluster;
}

// A large launch need never run again if the blocks that the finding names show it by themselves.
static bool find_in_named_blocks(Shrinker *shrinker) {
    Reproducer *saved = shrinker->saved;
    const u64 *blocks = saved->findings.items->blocks;
    if (!blocks[0] || !may_leave_out_clusters(saved)) return false;
    u64 one = cluster_of_block(&saved->launch, blocks[0] - 1);
    u64 other = blocks[1] ? cluster_of_block(&saved->launch, blocks[1] - 1) : one;
    VEC_PUSH(&saved->clusters, (SavedSpan){MIN(one, other), .size = 1});
    if (other != one) VEC_PUSH(&saved->clusters, (SavedSpan){MAX(one, other), .size = 1});
    if (find_first(shrinker, 2, shrinker->deadline / 4) && !count_further(shrinker)) return true;
    saved->clusters.count = 0;
    return false;
}

// A launch that had to be stopped is given ever more time, until its finding shows.
static bool find_finding(Shrinker *shrinker) {
    enum { LEAST_STOP_MS = 20, MOST_STOP_MS = 2000 };
    u64 *stop_ms = &shrinker->saved->run.stop_ms;
    for (*stop_ms *= LEAST_STOP_MS; *stop_ms <= MOST_STOP_MS; *stop_ms *= 10) {
        if (find_in_named_blocks(shrinker) || find_first(shrinker, 1, FIRST_TRIAL_SECONDS))
            return true;
        if (!*stop_ms) break;
    }
    return false;
}

static void shrink_clusters(Shrinker *shrinker) {
    Reproducer *saved = shrinker->saved;
    u64 all = reproducer_grid_clusters(saved);
    if (!may_leave_out_clusters(saved)) return;
    if (!saved->clusters.count && all <= REPRODUCER_MOST_CLUSTERS)
        VEC_PUSH(&saved->clusters, (SavedSpan){.size = all});
    // Half of the time is kept for the memory.
    shrinker->deadline /= 2;
    shrink_part(shrinker, CUT_CLUSTERS);
    shrinker->deadline *= 2;
    if (saved_spans_total(&saved->clusters) == all) saved->clusters.count = 0;
}

static SavedSpans copy_of(const SavedSpans *spans) {
    SavedSpans copy = {0};
    VEC_EACH (span, spans) VEC_PUSH(&copy, *span);
    return copy;
}

static void keep_only_touched(Shrinker *shrinker, SavedSpans *spans, const Ranges *touched) {
    SavedSpans before = copy_of(spans);
    spans_keep_within(spans, touched);
    if (saved_spans_total(spans) == saved_spans_total(&before) ||
        still_shows(shrinker, try_with(shrinker, NULL, false))) {
        VEC_FREE(&before);
        return;
    }
    VEC_FREE(spans);
    *spans = before;
}

// A few gaps cost little, and let a debugger show what was unwritten.
static void cut_untouched(Shrinker *shrinker) {
    Reproducer *saved = shrinker->saved;
    if (!saved->bytes.count && saved->unwritten.count <= FEW_GAPS) return;
    const ReplayTrial *trial = try_with(shrinker, NULL, true);
    if (!trial->count || trial->touched_count > MOST_TOUCHED_RANGES) return;
    Ranges touched = {0};
    for (u64 i = 0; i < trial->touched_count; i++) VEC_PUSH(&touched, trial->touched[i]);
    keep_only_touched(shrinker, &saved->bytes, &touched);
    if (saved->unwritten.count > FEW_GAPS) keep_only_touched(shrinker, &saved->unwritten, &touched);
    VEC_FREE(&touched);
}

static void shrink_memory(Shrinker *shrinker) {
    Reproducer *saved = shrinker->saved;
    cut_untouched(shrinker);
    cut_needless_bytes(saved);
    shrink_part(shrinker, CUT_BYTES);
    if (saved->unwritten.count > FEW_GAPS) shrink_part(shrinker, CUT_UNWRITTEN);
    if (shrinker->strictness == SAME_GIST) shrink_part(shrinker, CUT_ARGUMENTS);
    for (CutPart part = CUT_TEXTURES; part <= CUT_HOST; part++) shrink_part(shrinker, part);
    cut_needless_bytes(saved);
}

// What is handed out is the very text that was last replayed.
static bool store(Shrinker *shrinker, bool anonymous, ShrinkResult *result, Error *error) {
    Reproducer *saved = shrinker->saved, stored;
    Error why;
    result->further_findings = count_further(shrinker);
    result->replay_seconds = shrinker->seconds;
    result->ran_out_of_time = shrinker->ran_out_of_time;
    publish_drop_unused(saved);
    if (!publish_code(saved, anonymous, error)) return false;
    result->text = reproducer_text(saved, &result->size);
    if (!reproducer_parse(&stored, REPRODUCER_STORED, result->text, result->size, &why))
        return error_set(error, "even when shrunk, its file %s", why.text);
    shrinker->saved = &stored;
    shrinker->strictness = SAME_GIST;
    bool shows = still_shows(shrinker, try_with(shrinker, NULL, false));
    shrinker->saved = saved;
    reproducer_free(&stored);
    return shows || error_set(error, anonymous ? "it does not show once the names are replaced"
                                               : "it does not show each time that its launch runs");
}

bool shrink(Reproducer *draft, ShrinkOptions options, ShrinkResult *result, Error *error) {
    Shrinker shrinker = {draft, .strictness = SAME_WORDS, .deadline = options.seconds};
    if (!publish_code(draft, false, error)) return false;
    source_files_distrust(NULL); // the names are no paths now
    cut_paths(draft);
    if (!find_finding(&shrinker))
        return error_set(error, shrinker.seconds >= FIRST_TRIAL_SECONDS - 1
                                    ? "its launch does not end within a minute on one thread"
                                    : "it does not show when its launch runs alone");
    shrink_part(&shrinker, CUT_DOWNLOADS);
    shrink_clusters(&shrinker);
    shrinker.strictness = options.anonymous ? SAME_GIST : SAME_FOR_ALL;
    shrink_memory(&shrinker);
    bool stored = store(&shrinker, options.anonymous, result, error);
    VEC_FREE(&shrinker.allowed);
    return stored;
}
