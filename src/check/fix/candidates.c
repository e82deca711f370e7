// Which statements might remove a race, and where they could stand.
#include "base/source_file.h"
#include "check/fix/change.h"

enum { MOST_FRAMES = 64, MOST_GAPS = 16, MOST_ATOMICS = 8, GROUP_THREADS = 128 };

// The places of a side's calls and of its access, outermost first.
typedef struct CallPath {
    const Place *frames[MOST_FRAMES];
    u32 count;
} CallPath;

static CallPath path_of(const Place *place) {
    CallPath path = {0};
    for (const Place *frame = place; frame; frame = frame->caller) path.count++;
    for (; path.count > MOST_FRAMES; path.count--) place = place->caller;
    for (u32 i = path.count; i--; place = place->caller) path.frames[i] = place;
    return path;
}

const Statement *own_statement(KernelSource *source, const Place *place) {
    while (place && !statement_of(source, place)) place = place->caller;
    return place ? statement_of(source, place) : NULL;
}

static void add_change(Changes *changes, Change change) {
    VEC_EACH (known, changes)
        if (known->remedy == change.remedy && known->statement == change.statement &&
            known->gap == change.gap)
            return;
    VEC_PUSH(changes, change);
}

// A gap is a Change whose remedy is yet to be chosen. A body with no braces gets them only in a
// loop, since the gap after an `if` serves as well as the one inside it.
static void add_gap(Changes *gaps, const Statement *block, u32 gap) {
    if (gaps->count == MOST_GAPS || block->kind != STATEMENT_BLOCK || !block->children.count ||
        (block->parent && block->parent->kind == STATEMENT_SWITCH))
        return;
    if (!statement_has_braces(block) && !(gap && statement_is_loop_body(block))) return;
    if (gap && block->children.items[gap - 1]->kind >= STATEMENT_BREAK) return;
    // The compiler may give all the statements of a line the place of the first.
    if (gap && gap < block->children.count &&
        block->children.items[gap - 1]->last->line == block->children.items[gap]->first->line)
        return;
    add_change(gaps, (Change){.statement = block, .gap = gap});
}

static void add_gaps(Changes *gaps, const Statement *block, u32 from, u32 to) {
    for (u32 gap = from; gap != to; gap += from < to ? 1 : -1) add_gap(gaps, block, gap);
    add_gap(gaps, block, to);
}

// Where the ways to the two sides part: the innermost statement that holds both, and the numbers of
// its children that hold each. Levels further out have only a common call.
typedef struct Fork {
    const Statement *statement;
    u32 first, last;
} Fork;

typedef VEC(Fork) Forks;

// Adds one for each statement around both, innermost first.
static void add_forks(Forks *forks, const Statement *a, const Statement *b) {
    for (const Statement *outer = a && b ? a->parent : NULL; outer; outer = outer->parent) {
        const Statement *one = statement_child(outer, a), *other = statement_child(outer, b);
        if (other)
            VEC_PUSH(forks, (Fork){outer, MIN(one->number, other->number),
                                   MAX(one->number, other->number)});
    }
}

static Forks forks_of(KernelSource *source, const RaceSummary *race) {
    CallPath a = path_of(race->places[0]), b = path_of(race->places[1]);
    u32 depth = 0;
    while (depth + 1 < MIN(a.count, b.count) && a.frames[depth]->file == b.frames[depth]->file &&
           a.frames[depth]->line == b.frames[depth]->line &&
           a.frames[depth]->column == b.frames[depth]->column)
        depth++;
    Forks forks = {0};
    for (u32 i = depth + 1; i--;)
        add_forks(&forks, statement_of(source, a.frames[i]), statement_of(source, b.frames[i]));
    return forks;
}

// Between the two sides, and then between one round of a loop and the next.
static Changes gaps_between(KernelSource *source, const RaceSummary *race) {
    Changes gaps = {0};
    Forks forks = forks_of(source, race);
    const Fork *outermost_loop = NULL;
    VEC_EACH (fork, &forks) {
        if (fork->first < fork->last) add_gap(&gaps, fork->statement, fork->first);
        if (fork->first < fork->last) add_gaps(&gaps, fork->statement, fork->last - 1, fork->first);
        if (statement_is_loop_body(fork->statement)) outermost_loop = fork;
    }
    for (int pass = 0; outermost_loop && pass < 2; pass++) {
        for (const Fork *fork = forks.items; fork <= outermost_loop; fork++) {
            if (statement_is_loop_body(fork->statement) == pass) continue;
            add_gap(&gaps, fork->statement, (u32)fork->statement->children.count);
            add_gaps(&gaps, fork->statement, fork->last, (u32)fork->statement->children.count);
            add_gaps(&gaps, fork->statement, fork->first - 1, 0);
        }
    }
    VEC_FREE(&forks);
    return gaps;
}

bool change_may_remove(KernelSource *source, const Change *change, const RaceSummary *race) {
    Forks forks = forks_of(source, race);
    bool may = true;
    VEC_EACH (fork, &forks) {
        if (fork->statement == change->statement)
            may = fork->first <= change->gap && change->gap < fork->last;
        may |= statement_is_loop_body(fork->statement);
    }
    VEC_FREE(&forks);
    return may;
}

typedef enum Direction { JUST_AFTER, SOON_AFTER, LONG_AFTER, BEFORE } Direction;

// In each block around one side, innermost first.
static Changes gaps_near(KernelSource *source, const Place *place, Direction direction) {
    Changes gaps = {0};
    for (; place; place = place->caller) {
        for (const Statement *at = statement_of(source, place); at && at->parent; at = at->parent) {
            u32 end = (u32)at->parent->children.count;
            if (direction == BEFORE)
                add_gaps(&gaps, at->parent, at->number - 1, 0);
            else if (direction == JUST_AFTER)
                add_gaps(&gaps, at->parent, at->number, MIN(at->number + 1, end));
            else if (direction == SOON_AFTER)
                add_gaps(&gaps, at->parent, at->number, end);
            else
                add_gaps(&gaps, at->parent, end, at->number);
        }
    }
    return gaps;
}

static void add_remedy(Changes *changes, Remedy remedy, Changes gaps) {
    VEC_EACH (gap, &gaps) add_change(changes, (Change){remedy, gap->statement, gap->gap});
    VEC_FREE(&gaps);
}

// A wait for a copy costs least where it comes last; that for a product belongs with its commit.
// Work that completes on an mbarrier has no wait that could
// be written without knowing that mbarrier's phase.
static void add_waits(Changes *changes, KernelSource *source, const RaceSummary *race, u32 side) {
    static const Remedy waits[AGENT_KINDS] = {[AGENT_COPY] = REMEDY_COPY_WAIT,
                                              [AGENT_BULK_WRITES] = REMEDY_BULK_WAIT,
                                              [AGENT_BULK_READS] = REMEDY_BULK_READ_WAIT,
                                              [AGENT_PRODUCT] = REMEDY_PRODUCT_WAIT};
    AgentKind agent = race->agents[side];
    if (agent == AGENT_THREAD || agent > AGENT_PRODUCT) return;
    if (agent == AGENT_PRODUCT)
        add_remedy(changes, waits[agent], gaps_near(source, race->places[side], SOON_AFTER));
    add_remedy(changes, waits[agent], gaps_near(source, race->places[!side], BEFORE));
    add_remedy(changes, waits[agent], gaps_near(source, race->places[side], LONG_AFTER));
    if (agent != AGENT_COPY)
        add_remedy(changes, agent == AGENT_PRODUCT ? REMEDY_PRODUCT_COMMIT : REMEDY_BULK_COMMIT,
                   gaps_near(source, race->places[side], JUST_AFTER));
}

static bool uses_cooperative_groups(KernelSource *source, const Place *place) {
    const Statement *statement = own_statement(source, place);
    return statement && strstr(source_file_read(statement->file), "cooperative_groups");
}

static void add_barriers(Changes *changes, KernelSource *source, const RacyLaunch *launch,
                         const RaceSummary *race) {
    u64 threads = volume(launch->info->block);
    Remedy wanted[4];
    u32 count = 0;
    if (race->spread == SPREAD_WARP) wanted[count++] = REMEDY_WARP_BARRIER;
    if (race->spread <= SPREAD_BLOCK) wanted[count++] = REMEDY_BLOCK_BARRIER;
    if (race->spread <= SPREAD_BLOCK && launch->kernel->effects & EFFECT_GATES &&
        threads == launch->info->block[0] && threads % GROUP_THREADS == 0)
        wanted[count++] = REMEDY_WARPGROUP_BARRIER;
    if (race->spread == SPREAD_CLUSTER) wanted[count++] = REMEDY_CLUSTER_BARRIER;
    if (race->spread >= SPREAD_CLUSTER && launch->cooperative &&
        uses_cooperative_groups(source, race->places[0]))
        wanted[count++] = REMEDY_GRID_BARRIER;
    for (u32 i = 0; i < count; i++) add_remedy(changes, wanted[i], gaps_between(source, race));
}

// Other lines may update the same elements, and must then be atomic too.
static void add_atomics(Changes *changes, KernelSource *source, const RacyLaunch *launch,
                        const RaceSummary *race) {
    size_t before = changes->count;
    for (size_t i = 0; i <= launch->races->count; i++) {
        const RaceSummary *each = i ? &launch->races->items[i - 1] : race;
        for (u32 side = 0; side < 2 && changes->count < before + MOST_ATOMICS; side++) {
            const Statement *statement = update_at(source, each->places[side]);
            bool updates = statement && update_of(source, statement).atomic;
            if (updates) add_change(changes, (Change){REMEDY_ATOMIC, .statement = statement});
        }
        if (changes->count == before) return;
    }
}

void add_candidates(Changes *changes, KernelSource *source, const RacyLaunch *launch,
                    const RaceSummary *race) {
    if (race->lacks_proxy_fence) {
        Remedy fence = race->in_shared ? REMEDY_SHARED_PROXY_FENCE : REMEDY_GLOBAL_PROXY_FENCE;
        add_remedy(changes, fence, gaps_between(source, race));
        add_remedy(changes, fence, gaps_near(source, race->places[0], JUST_AFTER));
        add_remedy(changes, fence, gaps_near(source, race->places[1], BEFORE));
        return;
    }
    bool synchronous = !race->agents[0] && !race->agents[1];
    if (race->near_flag && synchronous && race->spread >= SPREAD_CLUSTER) {
        add_remedy(changes, REMEDY_FENCE, gaps_near(source, race->places[0], JUST_AFTER));
        add_remedy(changes, REMEDY_FENCE, gaps_near(source, race->places[1], BEFORE));
    }
    add_barriers(changes, source, launch, race);
    for (u32 side = 0; side < 2; side++) add_waits(changes, source, race, side);
    // A barrier may uncover the need for a proxy fence.
    if (!agent_is_generic(race->agents[0]) || !agent_is_generic(race->agents[1]))
        add_remedy(changes, race->in_shared ? REMEDY_SHARED_PROXY_FENCE : REMEDY_GLOBAL_PROXY_FENCE,
                   gaps_between(source, race));
    if (synchronous) add_atomics(changes, source, launch, race);
}
