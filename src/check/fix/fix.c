// Decides which races get a search and how much time, and reports what came of it.
#include "base/frameworks.h"
#include "base/sandbox.h"
#include "base/settings.h"
#include "check/fix/search.h"
#include "check/words.h"
#include "code/module/arguments.h"

enum { WARP_THREADS = 32, NEW_KERNEL_BYTES = 256 << 10, SECOND_CHANCE_BYTES = 256 << 20 };

// Kernel.fix_state
enum { FIX_NEW, FIX_SEEN, FIX_WANTS_MEMORY };

static double spent;
static Map settled; // the keys of races that need no further search
static u64 amendments;

typedef struct Saver {
    SavedMemory *saved;
    u64 room;
} Saver;

static void save(Saver *saver, Allocation *allocation) {
    if (!allocation || !allocation->live || allocation->size > saver->room) return;
    VEC_EACH (known, &saver->saved->allocations)
        if (known->allocation == allocation) return;
    saver->room -= allocation->size;
    u8 *bytes = memcpy(xrealloc(NULL, allocation->size + 1), allocation->data, allocation->size);
    VEC_PUSH(&saver->saved->allocations, (SavedAllocation){allocation, allocation->serial, bytes});
}

// Registered memory is left alone: it may be protected, or in use by another thread.
void fix_save_memory(SavedMemory *saved, Kernel *kernel, const u8 *params) {
    saved->is_second_chance = kernel->fix_state == FIX_WANTS_MEMORY;
    if (LIKELY(kernel->fix_state == FIX_SEEN) || spent >= settings()->fix_seconds) return;
    Saver saver = {saved, kernel->fix_state == FIX_NEW ? NEW_KERNEL_BYTES : SECOND_CHANCE_BYTES};
    kernel->fix_state = FIX_SEEN;
    for (u32 i = 0; i < kernel->global_count; i++)
        save(&saver, memory_near(kernel->globals[i]->base));
    for (u64 i = 0; i < argument_word_count(kernel->param_bytes); i++) {
        Allocation *allocation = argument_word(params, i).allocation;
        if (allocation && allocation->kind != MEMORY_REGISTERED) save(&saver, allocation);
    }
}

void fix_drop_memory(SavedMemory *saved) {
    VEC_EACH (each, &saved->allocations) free(each->bytes);
    saved->allocations.count = 0;
}

static bool has_source(const Place *place) {
    while (place && !source_is_editable(place->file)) place = place->caller;
    return place;
}

static bool needs_search(const RaceSummary *race) {
    u64 key = race_key(race->cause, race->spread);
    if (race->severity == SEVERITY_NOTE || map_get(&settled, key)) return false;
    bool wanted =
        !race->is_wrong_index && has_source(race->places[0]) && has_source(race->places[1]);
    if (!wanted) map_put(&settled, key, &settled);
    return wanted;
}

static Finding *amend_fixed(const FixTarget *target, const LaunchInfo *launch) {
    Finding *amendment = finding_new(FINDING_RACE, SEVERITY_NOTE, "%s", target->fix.words);
    for (u32 i = 0; i < target->key_count; i++) finding_amend(amendment, target->keys[i]);
    for (u32 i = 0; i < target->fix.edit_count; i++) {
        SourceEdit edit = target->fix.edits[i];
        edit.text = target->fix.texts[i];
        finding_edit(amendment, &edit);
    }
    finding_number(amendment, FACT_WHOLE_STORY, target->fix.is_whole_story);
    if (target->fix.syncs_warp && volume(launch->block) <= WARP_THREADS)
        finding_help(
            amendment,
            "if a block may ever have more than one warp, use __syncthreads() there instead");
    if (target->blocks < volume(launch->grid))
        finding_string(amendment, FACT_TRIED_ON,
                       phrase("%s of the launch's %s", words_number(target->blocks).text,
                              words_count(volume(launch->grid), "block").text)
                           .text);
    return amendment;
}

static Finding *amend_unfixed(const FixTarget *target) {
    static const struct {
        const char *note, *help;
    } words[] = {
        [PROSPECT_NO_TIME] =
            {.note = "This is untried, since the time for that ran out; --fix-time gives more"},
        [PROSPECT_NOT_REPEATED] =
            {.note = "This is untried, since the race did not show when the launch was run again"},
        [PROSPECT_ONE_STATEMENT] =
            {"This is untried",
             "both accesses are in one statement, so no barrier around it separates them. Read "
             "into a local variable, call __syncthreads(), write, and call it again before the "
             "next read. Keep both calls outside any condition that only some threads meet. Or "
             "write to a second array"},
        [PROSPECT_ROUNDS] =
            {"This is untried",
             "if one round of the loop uses what another wrote, give the loop a body of its own "
             "lines that ends with __syncthreads(), where every thread reaches it. If the threads "
             "meet within one round, also read into a local variable and call it before the write"},
        [PROSPECT_DIVERGENT] =
            {"This is untried; a barrier was tried between these lines, but not every thread "
             "reaches it",
             "close the condition or loop that only some threads enter, call __syncthreads() where "
             "all pass, and open it again. If the two threads are not meant to share this element, "
             "correct the index instead"},
        [PROSPECT_FAILED] = {"This is untried; no added statement that was tried removes the race",
                             "if the two threads are not meant to share this element, correct the "
                             "index. Otherwise both must pass one __syncthreads() between their "
                             "accesses, so these cannot be in two branches of one condition"},
    };
    Finding *amendment =
        finding_new(FINDING_RACE, SEVERITY_NOTE, "%s", words[target->prospect].note);
    finding_amend(amendment, race_key(target->race->cause, target->race->spread));
    if (words[target->prospect].help) finding_help(amendment, "%s", words[target->prospect].help);
    if (target->prospect >= PROSPECT_ONE_STATEMENT)
        finding_number(amendment, FACT_ALL_FAILED, true);
    return amendment;
}

static void conclude(const RacyLaunch *launch, const FixTarget *target) {
    Kernel *kernel = launch->kernel;
    if (target->prospect == PROSPECT_NOT_REPEATED && !launch->memory->is_second_chance)
        kernel->fix_state = FIX_WANTS_MEMORY;
    else
        map_put(&settled, race_key(target->race->cause, target->race->spread), &settled);
    if (target->prospect == PROSPECT_COVERED || target->prospect == PROSPECT_NO_CANDIDATE) return;
    finding_send(target->prospect == PROSPECT_FIXED ? amend_fixed(target, launch->info)
                                                    : amend_unfixed(target),
                 hash_mix((uintptr_t)&amendments, ++amendments), 1);
}

// Errors come first, so that the time goes to them.
static void choose_targets(FixSearch *search, const RaceSummaries *races) {
    for (Severity severity = SEVERITY_ERROR; severity <= SEVERITY_WARNING; severity++)
        VEC_EACH (race, races)
            if (race->severity == severity && needs_search(race) &&
                search->target_count < MOST_TARGETS)
                search->targets[search->target_count++].race = race;
}

void fix_races(const RacyLaunch *launch) {
    // The fixes are written in CUDA, which the source of these kernels may not call.
    if (symbol_is_of_kokkos(launch->info->kernel) || symbol_is_offloaded(launch->info->kernel))
        return;
    bool any = false;
    VEC_EACH (race, launch->races) any |= needs_search(race);
    FixSearch *search = any && settings()->fix_seconds ? sandbox_open(sizeof *search) : NULL;
    if (!search) return;
    // Half is kept for the launches to come.
    search->seconds = (settings()->fix_seconds - spent) / 2;
    search->launch = launch;
    choose_targets(search, launch->races);
    if (search->seconds > 0) sandbox_run(search_fixes, search, search->seconds, &spent);
    for (u32 i = 0; i < search->target_count; i++) conclude(launch, &search->targets[i]);
    sandbox_close();
}
