#include "engine/gpu/batch/suspect.h"

#include "check/words.h"
#include "code/decode/decode.h"
#include "engine/gpu/batch/sampling.h"

enum { MANY_THREADS = 1 << 16 }; // a smaller launch is seldom slow on the CPU

static bool is_large(const Work *work) {
    return volume(work->launch.shape.grid) * volume(work->launch.shape.block) >= MANY_THREADS;
}

void note_slow_check(const Work *work, const char *why, const Place *place) {
    const Function *function = work->launch.function;
    u64 key = hash_mix(FINDING_SLOW_CHECK, function->handle.serial);
    if (!is_large(work) || finding_repeat(key, 1)) return;
    Finding *finding = finding_new(FINDING_SLOW_CHECK, SEVERITY_NOTE,
                                   MARK_SYMBOL " is checked on the CPU, which is slow: it %s",
                                   function->name, why);
    if (place) finding_at_device(finding, "use", place, "here");
    finding_at_host(finding, "launch", work->occasion.stack, "launched here");
    finding_help(finding, "use a smaller input, fewer --checks, or --launch-count");
    finding_send(finding, key, 1);
}

static CheckSet checks_of(const CompiledKernel *loaded, Suspicion suspicion) {
    return loaded->instrumented.checks_of[suspicion];
}

// In a sampled kernel, a thread that left early could hang the others.
CheckSet suspect_quiet_checks(const CompiledKernel *loaded) {
    if (loaded->instrumented.sampled_for) return ~checks_of(loaded, SUSPECT_STOP);
    return checks_of(loaded, SUSPECT_PRINT) | checks_of(loaded, SUSPECT_ODD_NUMBER);
}

bool suspect_must_print(const CompiledKernel *loaded) {
    return loaded->muted & checks_of(loaded, SUSPECT_PRINT) && !loaded->is_harmful;
}

// A thread may stop just because another has, so a stop counts only if there is nothing else.
static CheckSet failed_checks(const BatchVerdict *verdict) {
    CheckSet failed = 0;
    for (u32 i = 0; i < MOST_CHECKS; i++)
        failed |= (CheckSet)(verdict->suspects[i].block != 0) << i;
    CheckSet others = failed & ~((CheckSet)1 << SUSPECT_STOP);
    return others ?: failed;
}

static void explain_slowness(const Work *work, const CompiledKernel *loaded, CheckSet failed) {
    static const char *const reasons[SUSPICION_COUNT] = {
        [SUSPECT_STOP] = "waits for long, or does what only the CPU can follow",
        [SUSPECT_BOUNDS] = "uses a pointer whose allocation the GPU cannot find",
        [SUSPECT_UNWRITTEN] =
            "loads a value that is unwritten, or holds a NaN that may be reported",
        [SUSPECT_RACE] = "has accesses whose order the GPU cannot prove",
        [SUSPECT_SYNC] = "has threads that meet at different instructions",
        [SUSPECT_NUMBER] = "divides by zero, or stores a NaN or an infinity",
        [SUSPECT_PRINT] = "prints, and uses the device heap or function pointers",
    };
    for (u32 check = 0; check < MOST_CHECKS; check++)
        for (Suspicion suspicion = 0; suspicion < SUSPICION_COUNT; suspicion++)
            if (reasons[suspicion] && (failed & checks_of(loaded, suspicion)) >> check & 1)
                note_slow_check(work, reasons[suspicion], loaded->instrumented.check_places[check]);
}

// The cell has the stamp of the first block that came, and may have the index of the second.
static void add_rivals(ClusterChoice *choice, const SuspectBlock *suspect, u32 first_stamp) {
    enum { STAMP_SHIFT = 3, SEVERAL = 4, SECOND_SHIFT = 9 };
    if (!suspect->cell) return;
    choice_add_block(choice, ((suspect->cell >> STAMP_SHIFT) - first_stamp) %
                                 volume(choice->launch.info.grid));
    if (suspect->cell & SEVERAL) choice_add_block(choice, suspect->cell_low >> SECOND_SHIFT);
}

static LaunchResult judge_suspects(const GpuLaunch *launch, CompiledKernel *loaded,
                                   const BatchVerdict *verdict, u32 first_stamp) {
    ClusterChoice choice;
    choice_begin(&choice, &launch->work, loaded);
    for (const SuspectBlock *suspect = verdict->suspects; suspect < verdict->suspects + MOST_CHECKS;
         suspect++) {
        if (!suspect->block) continue;
        choice_add_block(&choice, suspect->block - 1);
        add_rivals(&choice, suspect, first_stamp);
    }
    return choice_judge(&choice, NULL);
}

// How many errors and warnings there have been.
typedef struct FaultTally {
    u64 faults, harmful, accesses;
} FaultTally;

static FaultTally tally(void) {
    return (FaultTally){finding_total(ALL_FAULTS), finding_total(HARMFUL),
                        finding_total(HARMFUL_ACCESSES)};
}

// One fault often fails several checks. But to mute that of bounds is to skip the access, which
// needs a finding of its own.
static CheckSet explained(CompiledKernel *loaded, CheckSet failed, FaultTally before) {
    FaultTally after = tally();
    if (after.faults == before.faults) return 0;
    if (after.accesses == before.accesses) failed &= ~checks_of(loaded, SUSPECT_BOUNDS);
    loaded->is_harmful |= after.harmful > before.harmful;
    return failed & ~checks_of(loaded, SUSPECT_STOP) & ~checks_of(loaded, SUSPECT_PRINT);
}

// For checks that have failed with no finding. True if the kernel is to change to another form.
static bool grows_lenient(CompiledKernel *loaded, CheckSet failed) {
    u32 before = loaded->leniency;
    failed &= ~loaded->muted;
    if (failed & checks_of(loaded, SUSPECT_UNWRITTEN)) loaded->leniency |= LENIENT_ON_VALUES;
    if (failed & loaded->instrumented.checks_of_stores) loaded->leniency |= LENIENT_ON_STORES;
    return loaded->leniency != before;
}

static void judge_whole(GpuLaunch *launch, CompiledKernel *loaded, CheckSet failed) {
    FaultTally before = tally();
    cpu_recheck_deferred(launch, loaded->kernel);
    loaded->muted |=
        explained(loaded, failed, before) | (failed & checks_of(loaded, SUSPECT_ODD_NUMBER));
    grows_lenient(loaded, failed);
    CheckSet races = failed & checks_of(loaded, SUSPECT_RACE) & ~loaded->muted;
    if (!races || !is_large(&launch->work)) return;
    loaded->muted |= races;
    loaded->has_benign_races = true;
    sample_count(loaded, &launch->work);
}

// A whole launch has its heap in the GPU's memory, where the CPU misses a far overrun.
static bool judges_parts_first(const Work *work, const Kernel *kernel) {
    return (is_large(work) || kernel->effects & EFFECT_HEAP) && may_judge_parts() &&
           !(kernel->effects & EFFECT_SETS_CONDITION);
}

bool suspect_judge(GpuLaunch *launch, CompiledKernel *loaded, const BatchVerdict *verdict,
                   u32 first_stamp) {
    CheckSet failed = failed_checks(verdict);
    loaded->suspected = true;
    if (failed && judges_parts_first(&launch->work, loaded->kernel)) {
        FaultTally before = tally();
        LaunchResult result = judge_suspects(launch, loaded, verdict, first_stamp);
        bool has_original = original_may_run(loaded->kernel);
        CheckSet minor = (has_original ? checks_of(loaded, SUSPECT_PRINT) : 0) |
                         checks_of(loaded, SUSPECT_ODD_NUMBER);
        CheckSet muted = explained(loaded, failed, before) | (failed & minor);
        loaded->muted |= muted;
        if (muted || grows_lenient(loaded, failed)) return true;
        if (has_original && failed == (CheckSet)1 << SUSPECT_STOP &&
            tally().faults > before.faults) {
            cpu_recheck_abandon(launch, loaded->kernel,
                                result == LAUNCH_DONE ? LAUNCH_UNSUPPORTED : result,
                                tally().harmful > before.harmful);
            return false;
        }
        explain_slowness(&launch->work, loaded, failed);
    }
    judge_whole(launch, loaded, failed);
    return false;
}
