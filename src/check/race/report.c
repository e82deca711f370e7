// Words a race, and chooses the fix that fits it.
#include "check/race/report.h"

#include "base/frameworks.h"
#include "check/race/async.h"
#include "check/words.h"
#include "code/flow/address.h"
#include "finding/journal.h"

typedef struct Side {
    const Entry *entry;
    const Place *place;
    u64 block;
    u32 thread;
    bool frees;
} Side;

// What is wrong with the addresses, where ordering the threads is not the cure.
typedef enum Misplacement {
    MISPLACED_NOTHING,
    MISPLACED_NO_BLOCK_INDEX, // in this address
    MISPLACED_BLOCKS_ALIKE,   // nor anywhere else in the kernel
    MISPLACED_THREADS_ALIKE,  // the kernel ignores an axis of its blocks
    MISPLACED_OVERLAP,        // of two arguments
} Misplacement;

typedef struct Story {
    const Race *race;
    const BlockOrder *block;
    const LaunchInfo *launch;
    Side sides[2]; // a write comes first
    Level distance;
    bool one_warp, one_line;
    bool one_element; // both sides compute their address alike, as in `x[i] += v`
    u64 offset;
    Misplacement misplacement;
    char axis; // along which the block's index is missing
} Story;

static Side side_of(const Detector *detector, const Entry *entry, u32 lane) {
    return (Side){entry, detector->place_of(detector, entry_site(entry)),
                  entry_block(detector, entry), entry_thread(detector, entry, lane),
                  detector->site_of(detector, entry_site(entry))->frees};
}

static u64 hash_lines(const Place *place) {
    u64 hash = 0;
    for (; place; place = place->caller)
        hash = hash_mix(hash_mix(hash, (uintptr_t)(place->file ? place->file : place->function)),
                        place->line);
    return hash;
}

static bool writes(const Side *side) { return side->entry->flags & ACCESS_WRITES; }

static const char *role_of(const Side *side) {
    if (!writes(side)) return "read";
    if (side->frees) return "free";
    return entry_is_atomic(side->entry) ? "atomic" : "write";
}

static const char *verb_of(const Side *side) {
    if (side->frees) return "frees";
    return !writes(side) ? "reads" : *role_of(side) == 'a' ? "atomically updates" : "writes";
}

static bool has_free(const Story *story) { return story->sides[0].frees || story->sides[1].frees; }

static Story story_of(const Race *race) {
    const Piece *piece = race->piece;
    const BlockOrder *block_order = piece->access->order->block;
    Side past = side_of(block_order->detector, race->past, race->past_lane);
    Side now = side_of(block_order->detector, &piece->entry, race->lane);
    bool swap = writes(&now) && (!writes(&past) || now.place->line < past.place->line);
    u32 in_line =
        MAX(entry_offset(race->past, race->past_lane), entry_offset(&piece->entry, race->lane));
    return (Story){
        .race = race,
        .block = block_order,
        .launch = block_order->detector->launch,
        .sides = {swap ? now : past, swap ? past : now},
        .distance = detector_distance(block_order->detector, race->past->warp, piece->entry.warp),
        .one_warp = race->past->warp == piece->entry.warp,
        .one_line = now.place->line && hash_lines(now.place) == hash_lines(past.place),
        .offset = piece->line * LINE_BYTES + in_line - piece->access->object.start};
}

static AddressStudy study_side(const Story *story, const Side *side) {
    const Detector *detector = story->block->detector;
    return address_study(story->launch->code,
                         detector->site_of(detector, entry_site(side->entry))->instruction);
}

// The first axis along which the two blocks differ.
static u32 axis_between(const Story *story) {
    u64 a = story->sides[0].block, b = story->sides[1].block;
    u32 axis = 0;
    for (const u32 *grid = story->launch->grid; axis < 2 && a % grid[axis] == b % grid[axis];
         axis++) {
        a /= grid[axis];
        b /= grid[axis];
    }
    return axis;
}

static void look_at_addresses(Story *story) {
    if (!story->launch->code || race_is_async(story->race) || has_free(story)) return;
    AddressStudy a = study_side(story, &story->sides[0]), b = study_side(story, &story->sides[1]);
    u32 axis = axis_between(story), block = INFLUENCE_BLOCK_X << axis;
    story->one_element = story->one_line && a.word && a.word == b.word;
    story->axis = (char)('x' + axis);
    if (a.argument_root && b.argument_root && a.argument_root != b.argument_root)
        story->misplacement = MISPLACED_OVERLAP;
    else if (story->distance != LEVEL_BLOCK && story->one_line && a.influences & INFLUENCE_THREAD &&
             !((a.influences | b.influences) & (block | INFLUENCE_OTHER)))
        story->misplacement =
            a.in_kernel & block ? MISPLACED_NO_BLOCK_INDEX : MISPLACED_BLOCKS_ALIKE;
    for (u32 i = 1;
         i < 3 && !story->misplacement && story->one_line && a.influences & INFLUENCE_THREAD; i++) {
        if (story->launch->block[i] == 1 || a.in_kernel & INFLUENCE_THREAD_X << i) continue;
        story->misplacement = MISPLACED_THREADS_ALIKE;
        story->axis = (char)('x' + i);
    }
}

static Phrase element_text(const Story *story) {
    const RaceAccess *access = story->race->piece->access;
    Phrase array = words_array(access->object.variable);
    if (access->object.variable && access->object.size == access->element_size) return array;
    return phrase("%s[%" PRIu64 "]", array.text, story->offset / access->element_size);
}

static Phrase deed_text(const Story *story) {
    const char *who = story->one_warp                  ? "threads of one warp"
                      : story->distance == LEVEL_BLOCK ? "threads of one block"
                                                       : "threads of different blocks";
    Phrase element = element_text(story);
    if (race_is_async(story->race)) return async_deed(story->race, element.text);
    if (has_free(story))
        return phrase("%s use and free a block of the device heap with nothing ordering them", who);
    bool both_write = writes(&story->sides[1]);
    const char *verb = both_write ? "write" : "write and read";
    switch (story->race->verdict) {
    case VERDICT_SAME_VALUE: return phrase("%s write the same value to %s", who, element.text);
    case VERDICT_VOLATILE_EXCHANGE:
        return phrase("%s exchange volatile %s with no __syncwarp()", who, element.text);
    case VERDICT_LOST_UPDATE:
        return phrase("%s update volatile %s with nothing ordering them, so updates are lost", who,
                      element.text);
    case VERDICT_NARROW_SCOPE:
        return phrase("%s use %s with an atomic whose scope does not cover both", who,
                      element.text);
    case VERDICT_NO_ACQUIRE:
        return phrase("%s %s %s, and the later one waits for a flag but has no fence after it", who,
                      verb, element.text);
    default: return phrase("%s %s %s with nothing ordering them", who, verb, element.text);
    }
}

static Phrase between_text(const Story *story) {
    if (has_free(story)) return phrase("between the last use and the free");
    if (story->one_line) return phrase("between the read and the write, and after the write");
    bool first_is_past = story->sides[0].entry == story->race->past;
    const Place *a = story->sides[0].place, *b = story->sides[1].place;
    if (!a->line || !b->line) return phrase("between the two accesses");
    if (writes(&story->sides[1]) || first_is_past || a->line < b->line)
        return phrase("between " MARK_LINE(0) " and " MARK_LINE(1));
    return phrase("between " MARK_LINE(1) " and " MARK_LINE(0));
}

static const char *fixed_advice(const Story *story) {
    switch (story->race->verdict) {
    case VERDICT_SAME_VALUE:
        return "this is harmless while the values agree. Let one thread write, or use an atomic";
    case VERDICT_VOLATILE_EXCHANGE:
        return "the lanes of a warp need not run in step, and volatile does not make them. Call "
               "__syncwarp() between each write and the reads around it, or use __shfl_down_sync";
    case VERDICT_LOST_UPDATE:
        return "if the threads mean to combine their values, use an atomic such as atomicAdd or "
               "atomicMax. If they mean to take turns, put a barrier between them, or "
               "__threadfence() before the flag or lock that lets the next one go";
    case VERDICT_SHUFFLE_BETWEEN:
        return "a shuffle or a vote gathers the lanes but does not order their memory accesses. "
               "Call __syncwarp() between these two";
    case VERDICT_NARROW_SCOPE:
        return "widen the scope: atomicAdd instead of atomicAdd_block, or "
               "cuda::thread_scope_device instead of cuda::thread_scope_block";
    case VERDICT_NO_ACQUIRE:
        return "call __threadfence() after reading the flag or taking the lock, or read it with "
               "cuda::memory_order_acquire. Without that the GPU may use a stale copy";
    default: return NULL;
    }
}

static Phrase misplacement_advice(const Story *story) {
    if (story->misplacement == MISPLACED_OVERLAP)
        return phrase("the two accesses go through different arguments, which point into the same "
                      "buffer and overlap. If they are meant to be apart, give each a buffer or a "
                      "part of its own");
    char axis = story->axis;
    if (story->misplacement == MISPLACED_THREADS_ALIKE)
        return phrase("the kernel never reads threadIdx.%c, so threads that differ only in that do "
                      "the same work. Use it in the index, or launch blocks whose size in %c is 1",
                      axis, axis);
    return phrase("the index does not depend on blockIdx.%c, so the blocks use the same elements. "
                  "If each is meant to have its own, add blockIdx.%c * blockDim.%c to it%s",
                  axis, axis, axis,
                  story->race->verdict == VERDICT_SAME_VALUE
                      ? ""
                      : ". If they mean to combine their values, use an atomic such as atomicAdd");
}

// The advice where no barrier is the obvious cure; else empty.
static Phrase special_advice(const Story *story) {
    const Side *a = &story->sides[0], *b = &story->sides[1];
    const char *fixed = fixed_advice(story);
    if (race_is_async(story->race)) return async_advice(story->race);
    if (has_free(story))
        return phrase(
            "%s", story->distance == LEVEL_BLOCK
                      ? ""
                      : "free it in a later launch. Or let each user call __threadfence() and "
                        "then count down with an atomic, and the last one fence again and free it");
    if (story->misplacement) return misplacement_advice(story);
    if (fixed) return phrase("%s", fixed);
    if (entry_is_atomic(a->entry) != entry_is_atomic(b->entry) && !story->block->polled)
        return phrase("an atomic protects a value only from other atomics. Make both accesses "
                      "atomic, or separate them with %s",
                      story->distance == LEVEL_BLOCK ? "__syncthreads()" : "a second launch");
    if (story->distance != LEVEL_BLOCK && story->block->polled)
        return phrase("if a flag or a lock is meant to order these, %s. Otherwise use atomics, or "
                      "split the kernel in two",
                      story->block->fenced_near
                          ? "its fences must be __threadfence(), not __threadfence_block()"
                          : "call __threadfence() after the data and before setting the flag, and "
                            "again after reading it");
    if (story->one_element || a->entry->site == b->entry->site)
        return phrase(
            "if the threads mean to combine their values, use an atomic such as atomicAdd "
            "or atomicMax, which also returns the old value. Otherwise give each thread an element "
            "of its own");
    if (story->distance != LEVEL_BLOCK)
        return phrase("blocks run in any order, and __syncthreads() does not join them. Write to a "
                      "second array, use atomics, or split the kernel into two launches");
    return (Phrase){""};
}

static Phrase barrier_advice(const Story *story) {
    return phrase("call %s %s%s, where every thread reaches it",
                  story->one_warp ? "__syncwarp() or __syncthreads()" : "__syncthreads()",
                  between_text(story).text,
                  story->block->barrier_time ? " (in a loop, also from one round to the next)"
                                             : "");
}

static RaceSpread spread_between(const Detector *detector, u32 warp, u32 other) {
    return warp == other ? SPREAD_WARP
                         : (RaceSpread)(SPREAD_BLOCK + detector_distance(detector, warp, other));
}

static RaceSpread spread_of(const Race *race) {
    return spread_between(race->piece->access->order->block->detector, race->past->warp,
                          race->piece->entry.warp);
}

// The lanes of a bulk copy's entry are no threads, so its issuer is looked up. It stays unknown if
// it may be any of several lanes, or is in another block.
static Phrase actor_text(const Story *story, const Side *side) {
    const Entry *entry = side->entry;
    const Detector *detector = story->block->detector;
    AgentKind agent = entry_agent(entry);
    u32 lanes = 0, warp = entry->warp & low_bits(detector->warp_shift);
    if (agent == AGENT_BULK_READS || agent == AGENT_BULK_WRITES || agent == AGENT_TENSOR)
        lanes = 1U << entry_queue(entry);
    else if (agent == AGENT_BULK_SIGNAL &&
             entry->warp >> detector->warp_shift == story->block->number)
        lanes = story->block->warps[warp].issuers;
    bool is_known = count_bits(lanes) == 1;
    return async_actor(entry, is_known ? warp * 32 + lowest_bit(lanes) : side->thread, is_known,
                       story->launch);
}

static void add_sides(Finding *finding, const Story *story) {
    const Detector *detector = story->block->detector;
    for (const Side *side = story->sides; side < story->sides + 2; side++) {
        finding_at_device(finding, role_of(side), side->place, "%s of block %s %s it",
                          actor_text(story, side).text,
                          words_index(side->block, story->launch->grid).text, verb_of(side));
        const PtxInstruction *access =
            detector->site_of(detector, entry_site(side->entry))->instruction;
        if (access && !side->place->file)
            finding_value(finding, VALUE_PTX_LINE, "", "", access->ptx_line);
    }
    const Allocation *allocation = story->race->piece->access->object.allocation;
    const Place *relaxed = race_relaxed_barrier(story->race);
    if (relaxed)
        finding_at_device(finding, "barrier", relaxed, "this is .relaxed");
    else if (story->distance == LEVEL_BLOCK && story->block->last_barrier)
        finding_at_device(finding, "barrier", story->block->last_barrier, "the last barrier");
    if (allocation) finding_at_allocation(finding, allocation);
    finding_at_launch(finding, story->launch);
}

static void add_facts(Finding *finding, const Story *story) {
    const RaceAccess *access = story->race->piece->access;
    finding_string(finding, "space", access->object.allocation ? "global" : "shared");
    finding_string(finding, "access", role_of(&story->sides[0]));
    finding_string(finding, "other_access", role_of(&story->sides[1]));
    finding_number(finding, "access_size", access->size);
    finding_number(finding, "element_size", access->element_size);
    finding_number(finding, "object_size", (i64)access->object.size);
    finding_number(finding, "offset", (i64)story->offset);
    finding_number(finding, "block", (i64)story->sides[0].block);
    finding_number(finding, "thread", story->sides[0].thread);
    finding_number(finding, "other_block", (i64)story->sides[1].block);
    finding_number(finding, "other_thread", story->sides[1].thread);
    if (access->object.variable) finding_string(finding, FACT_VARIABLE, access->object.variable);
    finding_string(finding, FACT_KERNEL, story->launch->kernel);
    finding_string(finding, "between", spread_names[spread_of(story->race)]);
    if (story->misplacement)
        finding_string(finding, "cause",
                       story->misplacement == MISPLACED_OVERLAP         ? "arguments-overlap"
                       : story->misplacement == MISPLACED_THREADS_ALIKE ? "no-thread-index"
                                                                        : "no-block-index");
    finding_number(finding, "block_threads", (i64)volume(story->launch->block));
}

static Severity severity_of(const Race *race) {
    RaceVerdict verdict = race->verdict;
    if (verdict == VERDICT_NO_PROXY_FENCE || race_relaxed_barrier(race))
        return async_severity(race);
    if (verdict == VERDICT_SAME_VALUE) return SEVERITY_NOTE;
    return verdict <= VERDICT_NO_ACQUIRE ? SEVERITY_WARNING : SEVERITY_ERROR;
}

static u64 cause_of(const Story *story) {
    const Race *race = story->race;
    u64 lines = 0;
    // One missing proxy fence is one cause, however many lines wrote the data.
    for (const Side *side = story->sides; side < story->sides + 2; side++)
        if (race->verdict != VERDICT_NO_PROXY_FENCE || side->entry != race->past)
            lines += hash_lines(side->place);
    // In a framework's kernel, a race on the user's memory must not hide behind one on its own.
    const Allocation *allocation = race->piece->access->object.allocation;
    if (allocation && framework_of_symbol(story->launch->kernel))
        lines = hash_mix(lines, allocation->allocated.stack);
    return hash_mix(hash_mix(lines, FINDING_RACE << 8 | severity_of(race)),
                    (uintptr_t)race->piece->access->object.variable);
}

static RaceSummary summary_of(const Story *story, u64 cause) {
    const Race *race = story->race;
    const Detector *detector = story->block->detector;
    RaceSummary summary = {.cause = cause,
                           .spread = spread_of(race),
                           .severity = severity_of(race),
                           .object = hash_mix((uintptr_t)race->piece->access->object.allocation,
                                              (uintptr_t)race->piece->access->object.variable),
                           .in_shared = !race->piece->access->object.allocation,
                           .lacks_proxy_fence = race->verdict == VERDICT_NO_PROXY_FENCE,
                           .near_flag = story->block->polled,
                           .is_wrong_index = story->misplacement == MISPLACED_BLOCKS_ALIKE ||
                                             story->misplacement == MISPLACED_THREADS_ALIKE};
    const Entry *entries[] = {race->past, &race->piece->entry};
    for (u32 i = 0; i < 2; i++) {
        summary.places[i] = detector->place_of(detector, entry_site(entries[i]));
        summary.instructions[i] = detector->site_of(detector, entry_site(entries[i]))->instruction;
        summary.agents[i] = entry_agent(entries[i]);
        summary.clusters[i] = (entries[i]->warp >> detector->warp_shift) / detector->cluster_size;
    }
    return summary;
}

// Keeps it among the launch's races.
static void summarise(const Story *story, u64 cause) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    RaceSummaries *races = &story->block->detector->races;
    RaceSummary *known = NULL;
    pthread_mutex_lock(&lock);
    VEC_EACH (other, races)
        if (other->cause == cause) known = other;
    if (!known)
        VEC_PUSH(races, summary_of(story, cause));
    else if (known->spread < spread_of(story->race))
        *known = summary_of(story, cause);
    pthread_mutex_unlock(&lock);
}

static u64 send(const Race *race, u64 count) {
    Story story = story_of(race);
    u64 cause = cause_of(&story), key = race_key(cause, spread_of(race));
    bool repeated = finding_repeat(key, count);
    if (!repeated) look_at_addresses(&story);
    summarise(&story, cause);
    if (repeated) return key;
    Finding *finding = finding_new(FINDING_RACE, severity_of(race), "in " MARK_SYMBOL ", %s",
                                   story.launch->kernel, deed_text(&story).text);
    add_sides(finding, &story);
    add_facts(finding, &story);
    if ((race->past->flags | race->piece->entry.flags) & ACCESS_VOLATILE &&
        race->verdict >= VERDICT_UNORDERED)
        finding_note(finding, "volatile makes each access go to memory. It does not make an update "
                              "atomic, nor make one thread wait for another");
    Phrase special = special_advice(&story);
    finding_help(finding, "%s", *special.text ? special.text : barrier_advice(&story).text);
    if (race_is_async(race) || story.misplacement)
        finding_number(finding, FACT_ADVICE_STANDS, true);
    if (!*special.text) finding_number(finding, FACT_ADVICE_IS_GUESS, true);
    finding_send(finding, key, count);
    return key;
}

// The findings that pairs of sites have lately been counted under.
enum { REMEMBERED = 256 };
static _Thread_local struct {
    u64 sites;
    _Atomic u64 *count;
} recent[REMEMBERED];

static u64 hash_sites(const Piece *piece, RaceSpread spread, u32 past_site, RaceVerdict verdict) {
    u64 stamp = piece->access->order->block->detector->stamp;
    u64 hash = ((u64)past_site << 32 | piece->entry.site) * 0x9e3779b97f4a7c15U +
               (stamp << 16 | spread << 8 | verdict) * 0xbf58476d1ce4e5b9U;
    return hash ^ hash >> 32;
}

static bool count_again(BlockOrder *block_order, u64 sites, u64 count) {
    if (!block_order->muted && recent[sites % REMEMBERED].sites != sites) return false;
    if (!block_order->muted)
        atomic_fetch_add_explicit(recent[sites % REMEMBERED].count, count, memory_order_relaxed);
    return block_order->raced = true;
}

bool race_count_again(const Piece *piece, u32 past_warp, u32 past_site, u64 count) {
    BlockOrder *block_order = piece->access->order->block;
    RaceSpread spread = spread_between(block_order->detector, past_warp, piece->entry.warp);
    if (count_again(block_order, hash_sites(piece, spread, past_site, VERDICT_UNORDERED), count))
        return true;
    // Lanes that increment one word together all store one value. That adds nothing to the race
    // that the same two sites have between blocks.
    u64 same = hash_sites(piece, spread, past_site, VERDICT_SAME_VALUE);
    return spread == SPREAD_WARP && recent[same % REMEMBERED].sites == same &&
           count_again(block_order, hash_sites(piece, SPREAD_GRID, past_site, VERDICT_UNORDERED),
                       count);
}

void race_report(const Race *race, u64 count) {
    BlockOrder *block_order = race->piece->access->order->block;
    u64 sites = hash_sites(race->piece, spread_of(race), race->past->site, race->verdict);
    if (count_again(block_order, sites, count)) return;
    block_order->raced = true;
    recent[sites % REMEMBERED].count = finding_counter(send(race, count));
    recent[sites % REMEMBERED].sites = sites;
}

void race_report_lost(const Piece *piece) {
    const Detector *detector = piece->access->order->block->detector;
    const Place *place = detector->place_of(detector, entry_site(&piece->entry));
    u64 key = hash_place(FINDING_INCOMPLETE, place);
    if (finding_repeat(key, 1)) return;
    Finding *finding =
        finding_new(FINDING_INCOMPLETE, SEVERITY_WARNING,
                    "in " MARK_SYMBOL ", more warps used one word than the race check can remember",
                    detector->launch->kernel);
    finding_at_device(finding, "access", place,
                      "this access was checked against only some of them");
    finding_at_launch(finding, detector->launch);
    finding_help(finding, "check the kernel on a smaller grid");
    finding_send(finding, key, 1);
}
