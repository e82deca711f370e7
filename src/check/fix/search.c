// Each candidate is tried alone. If none is enough, all the harmless ones are tried together, and
// then left out one at a time.
#include "check/fix/search.h"

#include "base/sandbox.h"
#include "base/settings.h"
#include "code/flow/address.h"
#include "finding/journal.h"
#include "finding/record.h"

// A launch that takes longer is searched on a few of its clusters.
#define LONGEST_WHOLE_SECONDS 0.02
// A trial may take this much more than the control run did, before it is taken to hang.
#define TRIAL_SLACK_SECONDS 0.25
enum { TRIAL_SLACK_FACTOR = 8, MOST_CANDIDATES = 48 };

// Some clusters of the launch, and what they give with no change.
typedef struct Sample {
    ClusterList clusters;
    bool has_run;
    Trial control;
    double seconds;
} Sample;

typedef struct Searcher {
    FixSearch *search;
    const RacyLaunch *launch;
    KernelSource source;
    double spent;
    Sample whole, part;
    // Of the trial that is about to run.
    const Sample *sample;
    const Changes *changes;
} Searcher;

static void run_trial(void *argument) {
    Searcher *searcher = argument;
    const RacyLaunch *launch = searcher->launch;
    Trial *trial = &searcher->search->trial;
    Kernel *kernel = searcher->changes->count
                         ? patch_kernel(&searcher->source, launch, searcher->changes)
                         : launch->kernel;
    bool completed = kernel && launch->run(launch->context, kernel, &searcher->sample->clusters);
    Records records = records_read(journal());
    VEC_EACH (record, &records)
        if (trial->count < MOST_TRIAL_FINDINGS)
            trial->findings[trial->count++] =
                (TrialFinding){record->key, record->kind, record->severity};
    trial->completed = completed && records.count == trial->count;
}

static double time_left(const Searcher *searcher) {
    return searcher->search->seconds - searcher->spent;
}

static const Trial *try_changes(Searcher *searcher, const Sample *sample, const Changes *changes) {
    Trial *trial = &searcher->search->trial;
    double seconds = time_left(searcher);
    if (sample->has_run)
        seconds = MIN(seconds, TRIAL_SLACK_FACTOR * sample->seconds + TRIAL_SLACK_SECONDS);
    searcher->sample = sample;
    searcher->changes = changes;
    trial->completed = false;
    trial->count = 0;
    if (seconds > 0) sandbox_run(run_trial, searcher, seconds, &searcher->spent);
    return trial;
}

static const Trial *control_of(Searcher *searcher, Sample *sample) {
    if (sample->has_run) return &sample->control;
    double before = searcher->spent;
    sample->control = *try_changes(searcher, sample, &(Changes){0});
    sample->seconds = searcher->spent - before;
    sample->has_run = true;
    return &sample->control;
}

static bool has_key(const Trial *trial, u64 key) {
    for (u32 i = 0; i < trial->count; i++)
        if (trial->findings[i].key == key) return true;
    return false;
}

static bool has_race(const Trial *trial, const RaceSummary *race, RaceSpread least) {
    for (RaceSpread spread = least; spread < SPREAD_COUNT; spread++)
        if (has_key(trial, race_key(race->cause, spread))) return true;
    return false;
}

// Which pair of threads a race is seen between depends on the schedule.
static bool is_known_race(const Searcher *searcher, u64 key) {
    VEC_EACH (race, searcher->launch->races)
        for (RaceSpread spread = 0; spread <= race->spread; spread++)
            if (race_key(race->cause, spread) == key) return true;
    return false;
}

static bool is_barrier(Remedy remedy) {
    return remedy >= REMEDY_WARP_BARRIER && remedy != REMEDY_ATOMIC;
}

// A race whose addresses come from memory may go with the fault that spoiled that memory. Any other
// that goes although the changes do not part its sides shows that they were applied amiss.
static bool is_applied_amiss(Searcher *searcher, const Sample *sample, const Changes *changes) {
    VEC_EACH (race, searcher->launch->races) {
        if (!has_race(&sample->control, race, SPREAD_WARP) ||
            has_race(&searcher->search->trial, race, SPREAD_WARP))
            continue;
        bool explained = false;
        VEC_EACH (change, changes)
            explained |=
                !is_barrier(change->remedy) || change_may_remove(&searcher->source, change, race);
        for (u32 side = 0; side < 2 && !explained; side++)
            explained =
                address_study(searcher->launch->kernel, race->instructions[side]).influences &
                INFLUENCE_OTHER;
        if (!explained && race->severity != SEVERITY_NOTE) return true;
    }
    return false;
}

typedef struct Score {
    bool harmless; // it caused no fault, though it may have uncovered a race
    bool fixes;    // the race is gone, and nothing at all is new
    u32 left;      // races, and other errors and warnings
} Score;

static Score score_of(Searcher *searcher, const Sample *sample, const RaceSummary *race,
                      const Changes *changes) {
    const Trial *trial = try_changes(searcher, sample, changes);
    Score score = {trial->completed, trial->completed && !has_race(trial, race, SPREAD_WARP), 0};
    for (const TrialFinding *found = trial->findings; found < trial->findings + trial->count;
         found++) {
        score.left += found->kind == FINDING_RACE || found->severity != SEVERITY_NOTE;
        if (found->severity == SEVERITY_NOTE) continue;
        if (has_key(&sample->control, found->key) || is_known_race(searcher, found->key)) continue;
        score.fixes = false;
        score.harmless &= found->kind == FINDING_RACE || found->kind == FINDING_UNINITIALIZED;
    }
    // To mend only some of a line's races would be to guess at its meaning.
    VEC_EACH (other, searcher->launch->races)
        score.fixes &= other->severity > race->severity || !races_are_entwined(race, other) ||
                       !has_race(trial, other, SPREAD_WARP);
    score.fixes = score.fixes && !is_applied_amiss(searcher, sample, changes);
    return score;
}

static Changes changes_without(const Changes *all, const Change *left_out) {
    Changes rest = {0};
    VEC_EACH (change, all)
        if (change != left_out) VEC_PUSH(&rest, *change);
    return rest;
}

// Leaves out all that the fix does not need, the least natural first.
static Changes trimmed(Searcher *searcher, const Sample *sample, const RaceSummary *race,
                       Changes all) {
    if (all.count < 2 || !score_of(searcher, sample, race, &all).fixes) return (Changes){0};
    for (size_t i = all.count; i-- && all.count > 1;) {
        Changes rest = changes_without(&all, &all.items[i]);
        if (score_of(searcher, sample, race, &rest).fixes) all = rest;
    }
    return all.count <= MOST_CHANGES ? all : (Changes){0};
}

static bool repeats_with_no_barrier(const Statement *statement) {
    while (statement && statement->kind != STATEMENT_LOOP) statement = statement->parent;
    if (!statement) return false;
    for (const SourceToken *at = statement->first; at < statement->last; at++)
        if (token_syncs(at)) return false;
    return true;
}

static Prospect why_failed(Searcher *searcher, const RaceSummary *race, const Changes *candidates,
                           const Changes *harmless) {
    if (time_left(searcher) <= 0) return PROSPECT_NO_TIME;
    const Statement *statement = own_statement(&searcher->source, race->places[0]);
    if (statement && statement == statement_of(&searcher->source, race->places[0]) &&
        statement == statement_of(&searcher->source, race->places[1]))
        return !candidates->count && race->spread > SPREAD_BLOCK ? PROSPECT_NO_CANDIDATE
               : repeats_with_no_barrier(statement)              ? PROSPECT_ROUNDS
                                                                 : PROSPECT_ONE_STATEMENT;
    if (!candidates->count) return PROSPECT_NO_CANDIDATE;
    bool divergent = false;
    VEC_EACH (change, candidates) divergent |= is_barrier(change->remedy);
    VEC_EACH (change, harmless) divergent &= !is_barrier(change->remedy);
    return divergent ? PROSPECT_DIVERGENT : PROSPECT_FAILED;
}

// Its own, and then those of the races that must go with it.
static Changes all_candidates(Searcher *searcher, const RaceSummary *race) {
    Changes all = {0};
    add_candidates(&all, &searcher->source, searcher->launch, race);
    VEC_EACH (other, searcher->launch->races)
        if (all.count && all.count < MOST_CANDIDATES && other->severity <= race->severity &&
            races_are_entwined(race, other))
            add_candidates(&all, &searcher->source, searcher->launch, other);
    return all;
}

// The one that leaves the fewest findings; else empty, and the target says why.
static Changes find_fix(Searcher *searcher, const Sample *sample, FixTarget *target) {
    const RaceSummary *race = target->race;
    Changes candidates = all_candidates(searcher, race);
    Changes harmless = {0}, best = {0};
    u32 fewest = UINT32_MAX;
    VEC_EACH (candidate, &candidates) {
        Changes alone = {candidate, 1, 1};
        Score score = score_of(searcher, sample, race, &alone);
        if (score.harmless) VEC_PUSH(&harmless, *candidate);
        if (!score.fixes || score.left >= fewest) continue;
        best = alone;
        if (!(fewest = score.left)) break;
    }
    if (!best.count) best = trimmed(searcher, sample, race, harmless);
    if (!best.count) target->prospect = why_failed(searcher, race, &candidates, &harmless);
    return best;
}

static void add_key(FixTarget *target, u64 key) {
    if (target->key_count < MOST_TRIAL_FINDINGS) target->keys[target->key_count++] = key;
}

// Runs the fix once more, and notes all that it removes. False if it does not hold.
static bool confirm(Searcher *searcher, Sample *sample, FixTarget *target, const Changes *fix) {
    const Trial *control = control_of(searcher, sample), *trial = &searcher->search->trial;
    const RacyLaunch *launch = searcher->launch;
    const Statement *main = own_statement(&searcher->source, target->race->places[0]);
    if (!has_race(control, target->race, target->race->spread) ||
        !score_of(searcher, sample, target->race, fix).fixes ||
        !write_fix(&searcher->source, fix, main ? main->file : NULL, &target->fix))
        return false;
    target->key_count = 0;
    VEC_EACH (race, launch->races) {
        if (!has_race(control, race, race->spread) || has_race(trial, race, SPREAD_WARP)) continue;
        for (RaceSpread spread = 0; spread <= race->spread; spread++)
            add_key(target, race_key(race->cause, spread));
        for (FixTarget *later = target + 1;
             later < searcher->search->targets + searcher->search->target_count; later++)
            if (later->race == race) later->prospect = PROSPECT_COVERED;
    }
    for (const TrialFinding *found = control->findings; found < control->findings + control->count;
         found++)
        if (found->kind != FINDING_RACE && found->severity != SEVERITY_NOTE &&
            !has_key(trial, found->key))
            add_key(target, found->key);
    target->blocks =
        sample->clusters.count ? sample->clusters.count * launch->cluster_size : launch->blocks;
    target->prospect = PROSPECT_FIXED;
    return true;
}

static void search_target(Searcher *searcher, FixTarget *target) {
    const RaceSummary *race = target->race;
    Sample *part = &searcher->part, *whole = &searcher->whole;
    if (part->clusters.count && has_race(control_of(searcher, part), race, race->spread)) {
        Changes fix = find_fix(searcher, part, target);
        bool affordable = searcher->launch->seconds * TRIAL_SLACK_FACTOR < time_left(searcher);
        if (!fix.count || confirm(searcher, affordable ? whole : part, target, &fix)) return;
    }
    if (searcher->launch->seconds > time_left(searcher)) return;
    if (!has_race(control_of(searcher, whole), race, race->spread)) {
        if (time_left(searcher) > 0) target->prospect = PROSPECT_NOT_REPEATED;
        return;
    }
    Changes fix = find_fix(searcher, whole, target);
    if (fix.count) confirm(searcher, whole, target, &fix);
}

// Those that raced, and the last, where threads tend to part at a bound. Clusters that poll may
// wait for any other.
static ClusterList choose_clusters(const RacyLaunch *launch) {
    ClusterList chosen = {0};
    u64 count = volume(launch->info->grid) / launch->cluster_size;
    if (launch->seconds < LONGEST_WHOLE_SECONDS || launch->cooperative) return chosen;
    VEC_PUSH(&chosen, count - 1);
    VEC_EACH (race, launch->races) {
        if (race->near_flag && race->spread == SPREAD_GRID) return (ClusterList){0};
        for (u32 side = 0; side < 2; side++) VEC_PUSH(&chosen, race->clusters[side]);
    }
    qsort(chosen.items, chosen.count, sizeof(u64), compare_u64);
    size_t kept = 1;
    VEC_EACH (cluster, &chosen)
        if (*cluster != chosen.items[kept - 1]) chosen.items[kept++] = *cluster;
    chosen.count = kept < count ? kept : 0;
    return chosen;
}

void search_fixes(void *shared) {
    static Searcher searcher;
    FixSearch *search = shared;
    const RacyLaunch *launch = search->launch;
    searcher = (Searcher){search, launch, .source.kernel = launch->kernel,
                          .part.clusters = choose_clusters(launch)};
    settings()->record_folder = NULL;
    settings()->threads = 1;
    settings()->perf = settings()->fail_fast = false;
    journal_reset();
    VEC_EACH (saved, &launch->memory->allocations)
        if (saved->allocation->live && saved->allocation->serial == saved->serial)
            memcpy(saved->allocation->data, saved->bytes, saved->allocation->size);
    for (FixTarget *target = search->targets; target < search->targets + search->target_count;
         target++) {
        if (target->prospect == PROSPECT_COVERED) continue;
        Changes candidates = all_candidates(&searcher, target->race);
        if (candidates.count)
            search_target(&searcher, target);
        else
            target->prospect = why_failed(&searcher, target->race, &candidates, &candidates);
    }
}
