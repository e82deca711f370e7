// A finding names lines and threads, but no ticks. Those are found by repeating the launch with
// traps on every instruction of the lines.
#include "tool/debug/sightings.h"

#include "tool/debug/search.h"
#include "tool/report/formats.h"
#include "tool/report/words.h"

enum { MOST_CANDIDATES = 64 }; // accesses of one side of a race that are tried against the other's

// Findings with one cause are joined, and may then have another key.
static u64 identity_of(const Record *record) {
    u64 hash = record->kind;
    for (size_t i = 0; i < MIN(record->locations.count, record->kind == FINDING_RACE ? 2U : 1U);
         i++) {
        const Frame *lead = location_lead(&record->locations.items[i]);
        hash += lead->line ? hash_mix(hash_text(lead->file ?: ""), lead->line)
                           : hash_text(record->message);
    }
    return record->locations.count ? hash : hash_text(record->message);
}

void sightings_collect(DebugSession *session, u64 noticed) {
    Records all = {0};
    if (!session->debuggee->findings(session->debuggee, &all)) return;
    VEC_EACH (record, &all) {
        u64 identity = identity_of(record);
        if (record->severity == SEVERITY_NOTE || record->kind == FINDING_INCOMPLETE ||
            map_get(&session->sighted, identity))
            continue;
        FindingSighting *sighting = xalloc(sizeof *sighting);
        *sighting = (FindingSighting){*record, noticed, .newest = session->timeline.next_tick - 1,
                                      .is_announced = session->passes_findings};
        map_put(&session->sighted, identity, sighting);
        VEC_PUSH(&session->sightings, sighting);
    }
}

FindingSighting *sightings_unannounced(const DebugSession *session, size_t first) {
    for (size_t i = first; i < session->sightings.count; i++)
        if (!session->sightings.items[i]->is_announced) return session->sightings.items[i];
    return NULL;
}

char *sighting_text(const FindingSighting *sighting) {
    Writer text;
    Report report = {.findings = {(Record *)&sighting->record, 1, 1}};
    text_write(writer_open(&text), &report, &(Style){.no_summary = true});
    return writer_close(&text);
}

// One of a finding's locations, and the thread that was there.
typedef struct Suspect {
    const Frame *frame; // NULL unless it is in device code
    ThreadId who;
    bool writes;
    CodeSites sites;   // of that frame, in the kernel that is being searched
    VEC(Hit) accesses; // the latest first
} Suspect;

static Suspect suspect_of(const Record *record, size_t index) {
    const Location *location =
        index < record->locations.count ? &record->locations.items[index] : NULL;
    const Frame *frame = location && location->frames.count ? location->frames.items : NULL;
    return (Suspect){frame && !frame->module ? frame : NULL,
                     {(u64)record_number(record, index ? "other_block" : "block", -1),
                      (u64)record_number(record, index ? "other_thread" : "thread", -1)},
                     .writes = location && !same_text(location->role, "read")};
}

typedef struct SideSearch {
    Goal goal;
    Suspect suspects[2];
    bool needs_undefined;
    Hit pair[2]; // of a race, by suspect
} SideSearch;

static void arm_suspects(Goal *goal, Machine *machine, Traps *traps) {
    SideSearch *search = (SideSearch *)goal;
    for (Suspect *suspect = search->suspects; suspect < search->suspects + 2; suspect++) {
        VEC_FREE(&suspect->sites);
        if (suspect->frame) suspect->sites = location_instructions(machine, suspect->frame);
        VEC_EACH (site, &suspect->sites) {
            Trap trap = trap_for(TRAP_RAN, suspect->who);
            trap.function = site->function->id;
            trap.instruction = site->instruction;
            VEC_PUSH(traps, trap);
        }
    }
}

static bool is_by(const Hit *hit, const Suspect *suspect) {
    ThreadId who = suspect->who;
    if (who.thread == ANY_INDEX ? who.block != hit->at.block : !point_has_thread(&hit->at, who))
        return false;
    VEC_EACH (site, &suspect->sites)
        if (site->function->id == hit->at.function && site->instruction == hit->at.instruction)
            return true;
    return false;
}

static bool search_sides(DebugSession *session, SideSearch *search, const FindingSighting *sighting,
                         Error *error) {
    bool good = search_back(session, &search->goal, 0,
                            sighting->noticed ? sighting->noticed + 1 : sighting->newest, error);
    for (Suspect *suspect = search->suspects; suspect < search->suspects + 2; suspect++) {
        VEC_FREE(&suspect->sites);
        VEC_FREE(&suspect->accesses);
    }
    return good;
}

// The first time in its launch.
static bool take_origin(Goal *goal, Machine *machine, const Hit *hit) {
    (void)machine;
    if (hit->undefined || !((SideSearch *)goal)->needs_undefined) goal->found = *hit;
    return false;
}

// The latest two accesses that meet. Until they are found, each side has its thread's last access.
static bool take_access(Goal *goal, Machine *machine, const Hit *hit) {
    (void)machine;
    SideSearch *search = (SideSearch *)goal;
    for (size_t side = 0; side < 2; side++) {
        Suspect *own = &search->suspects[side], *other = &search->suspects[!side];
        if (!is_by(hit, own)) continue;
        if (!search->pair[side].at.tick || (!search->pair[side].size && hit->size))
            search->pair[side] = *hit;
        if (!hit->size || hit->writes != own->writes) continue;
        VEC_EACH (access, &other->accesses) {
            if (!spots_overlap(&access->spot, access->size, &hit->spot, hit->size)) continue;
            search->pair[side] = *hit;
            search->pair[!side] = *access;
            return true;
        }
        if (own->accesses.count < MOST_CANDIDATES) VEC_PUSH(&own->accesses, *hit);
    }
    return false;
}

static ThreadMoment moment_of(const Hit *hit) {
    WirePoint at = hit->at;
    if (hit->undefined) at.lanes = hit->undefined;
    return (ThreadMoment){at.tick, first_thread_at(&at)};
}

static bool place_race(DebugSession *session, FindingSighting *sighting, Error *error) {
    SideSearch search = {
        {arm_suspects, take_access, .stays_in_launch = true},
        .suspects = {suspect_of(&sighting->record, 0), suspect_of(&sighting->record, 1)}};
    bool good = search_sides(session, &search, sighting, error);
    // For a bulk copy the finding has the number of a piece, and not that of the thread which
    // asked.
    for (size_t side = 0; side < 2 && good && search.suspects[1].frame; side++) {
        if (search.pair[side].at.tick) continue;
        search.suspects[side].who.thread = ANY_INDEX;
        good = search_sides(session, &search, sighting, error);
    }
    bool later = search.pair[1].at.tick > search.pair[0].at.tick;
    if (search.pair[!later].at.tick) {
        sighting->sides[0] = moment_of(&search.pair[later]);
        sighting->sides[1] = moment_of(&search.pair[!later]);
    }
    return good;
}

static bool follows_a_value(FindingKind kind) {
    return kind == FINDING_UNINITIALIZED || kind == FINDING_NAN || kind == FINDING_ARITHMETIC;
}

// An unwritten value that a kernel only passed on is reported at the copy that fetches it.
static Suspect main_suspect(const Record *record) {
    Suspect main = suspect_of(record, 0);
    for (size_t i = 1; !main.frame && follows_a_value(record->kind) && i < record->locations.count;
         i++)
        if (same_text(record->locations.items[i].role, "read"))
            main.frame = suspect_of(record, i).frame;
    return main;
}

// A bad value is reported where it is used, which may be much later and in host code.
static bool place_origin(DebugSession *session, FindingSighting *sighting, Error *error) {
    SideSearch search = {.goal = {.arm = arm_suspects, .take = take_origin},
                         .suspects = {main_suspect(&sighting->record)},
                         .needs_undefined = follows_a_value(sighting->record.kind)};
    if (!search_sides(session, &search, sighting, error)) return false;
    sighting->sides[sighting->noticed != 0] = moment_of(&search.goal.found);
    return true;
}

// Where the threads of the last launch stood when nothing more could run.
static u64 standstill_before(const Timeline *timeline, u64 tick) {
    u64 found = 0;
    VEC_EACH (stretch, &timeline->stretches)
        if ((*stretch)->end <= tick && (*stretch)->end > (*stretch)->begin) found = (*stretch)->end;
    return found;
}

static bool place(DebugSession *session, FindingSighting *sighting, Error *error) {
    Suspect main = main_suspect(&sighting->record);
    FindingKind kind = sighting->record.kind;
    if (sighting->is_placed || !main.frame) return true;
    sighting->sides[0] = (ThreadMoment){sighting->noticed, main.who};
    if (kind == FINDING_DEADLOCK && !sighting->noticed)
        sighting->sides[0].tick = standstill_before(&session->timeline, sighting->newest);
    else if (kind == FINDING_RACE)
        return sighting->is_placed = place_race(session, sighting, error);
    else if (!sighting->noticed || follows_a_value(kind))
        return sighting->is_placed = place_origin(session, sighting, error);
    return sighting->is_placed = true;
}

// The thread that a finding names may be another than those that ran into it.
static bool go_to_side(DebugSession *session, ThreadMoment side, Error *error) {
    if (!session_go_to(session, side, error)) return false;
    const WirePoint *running = &session->timeline.now->halt.at;
    if (running->lanes && !point_has_thread(running, side.who)) session_focus_anywhere(session);
    return true;
}

Stop sighting_visit(DebugSession *session, FindingSighting *sighting) {
    Error error;
    Stop stop = {STOP_FINDING, .sighting = sighting, .is_again = sighting->is_visited};
    sighting->is_announced = sighting->is_visited = true;
    session->last_sighting = sighting;
    bool good = place(session, sighting, &error);
    if (good && sighting->sides[0].tick &&
        (good = go_to_side(session, sighting->sides[0], &error))) {
        if (!sighting->noticed && !stop.is_again && sighting->record.kind != FINDING_DEADLOCK)
            stop.remark =
                "This showed only later, so the run has been taken back to where it began.";
        return stop;
    }
    if (!good) stop.remark = xformat("%s", error.text);
    if (good) timeline_go_to_host(&session->timeline);
    session_focus_anywhere(session);
    return stop;
}

Stop sighting_other_side(DebugSession *session) {
    Error error;
    const FindingSighting *sighting = session->last_sighting;
    if (!sighting || !sighting->sides[1].tick)
        return (Stop){STOP_FAILED, .remark = sighting ? "This finding has only one side."
                                                      : "No finding has been stopped at yet."};
    // From elsewhere, it goes to the side whose thread is not in focus.
    ThreadMoment here = session_moment(session);
    const ThreadMoment *sides = sighting->sides;
    bool to_later = same_thread(here.who, sides[1].who) &&
                    (here.tick <= sides[1].tick || !same_thread(here.who, sides[0].who));
    if (!go_to_side(session, sides[!to_later], &error)) return stop_failed(&error);
    const char *of_race[] = {"The earlier access of the race:", "The later access of the race:"};
    const char *of_value[] = {"Where the value comes from:", "Where the value is used:"};
    return (Stop){STOP_STEP,
                  .remark = (sighting->record.kind == FINDING_RACE ? of_race : of_value)[to_later]};
}
