#include "check/fix/aftermath.h"

#include "check/fix/spoiled.h"
#include "code/flow/address.h"
#include "code/module/arguments.h"
#include "finding/journal.h"

enum { MOST_ARGUMENTS = 64 };

bool aftermath_has_begun;
static Map first_races; // the keys, at any spread, of the races that follow from no other

static Allocation *argument_at(const RacyLaunch *launch, u32 index) {
    Allocation *allocation = argument_word(*launch->info->params, index).allocation;
    return allocation && allocation->live ? allocation : NULL;
}

static void mark_followers(u64 journal_used, const char *racy_kernel) {
    const Journal *from = journal();
    Finding *amendment = NULL;
    for (u64 at = journal_used, end = from->used; at < end;) {
        const JournalEntry *entry = (const JournalEntry *)(from->entries + at);
        at += entry->size;
        if (entry->kind != FINDING_RACE && entry->kind != FINDING_OUT_OF_BOUNDS &&
            entry->kind != FINDING_UNINITIALIZED)
            continue;
        if (map_get(&first_races, entry->key)) continue;
        if (!amendment) amendment = finding_new(FINDING_RACE, SEVERITY_NOTE, "%s", "");
        finding_amend(amendment, entry->key);
    }
    if (!amendment) return;
    finding_string(amendment, FACT_FOLLOWS, racy_kernel);
    finding_send(amendment, hash_mix((uintptr_t)mark_followers, journal_used), 1);
}

bool aftermath_follow(const RacyLaunch *launch, u64 serial, u64 journal_used) {
    u32 count = MIN(argument_word_count(launch->kernel->param_bytes), MOST_ARGUMENTS);
    const char *source = NULL;
    u64 spoiled = 0;
    for (u32 i = 0; i < count; i++) {
        const Allocation *allocation = argument_at(launch, i);
        if (!allocation || !allocation->raced_in) continue;
        spoiled |= UINT64_C(1) << i;
        if (!source || allocation->raced_in == launch->info->kernel) source = allocation->raced_in;
    }
    bool follows =
        source && journal()->used > journal_used && addresses_depend_on(launch->kernel, spoiled);
    if (follows) mark_followers(journal_used, source);
    bool has_own = false;
    VEC_EACH (race, launch->races) {
        if (!source && race->severity == SEVERITY_ERROR) source = launch->info->kernel;
        for (RaceSpread spread = 0; !follows && spread < SPREAD_COUNT; spread++)
            map_put(&first_races, race_key(race->cause, spread), &first_races);
        has_own |= race->severity != SEVERITY_NOTE &&
                   map_get(&first_races, race_key(race->cause, race->spread));
    }
    for (u32 i = 0; source && i < count; i++) {
        Allocation *allocation = argument_at(launch, i);
        if (allocation && allocation->written_by_launch == serial) spoiled_mark(allocation, source);
    }
    aftermath_has_begun |= source != NULL;
    return follows && !has_own;
}
