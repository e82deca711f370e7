// Takes each target of an access through the race check, which calls back to move its lanes.
#include "engine/cpu/access/transfer.h"

#include "check/numeric/report.h"
#include "check/race/flags.h"
#include "engine/cpu/access/bad_results.h"
#include "engine/cpu/access/combine.h"
#include "engine/cpu/access/lane_value.h"
#include "engine/cpu/access/move_words.h"
#include "engine/cpu/access/site_cache.h"
#include "engine/cpu/access/substitute.h"
#include "engine/cpu/access/visit.h"
#include "engine/cpu/operations/arith/formula.h"
#include "engine/cpu/schedule/warp.h"
#include "finding/progress.h"
#include "memory/pattern.h"
#include "memory/shared.h"

#include <string.h>

void cargo_from_operands(Cargo *cargo, const Warp *warp, const Operand *sources, u32 count) {
    for (u32 i = 0; i < count; i++) {
        memcpy(cargo->words[i], lanes_source(&warp->lanes, sources[i]), sizeof(Slot));
        taint_get(warp, sources[i], &cargo->undefined[i]);
    }
}

void cargo_to_operands(const Cargo *cargo, Warp *warp, const Operand *results, u32 count) {
    for (u32 i = 0; i < count; i++) {
        u32 *words = lanes_result(&warp->lanes, results[i]);
        if (warp->lanes.active == ALL_LANES)
            memcpy(words, cargo->words[i], sizeof(Slot));
        else
            FOR_EACH_LANE (lane, warp->lanes.active) words[lane] = cargo->words[i][lane];
        taint_put(warp, results[i], &cargo->undefined[i]);
    }
}

static void value_from_cargo(LaneValue *value, const Cargo *cargo, const Site *site, u32 lane) {
    u32 kept = low_bits(MIN(site->size, 4) * 8);
    *value = (LaneValue){0};
    for (u32 i = 0; i < word_count(site); i++) {
        value->words[i] = cargo->words[i][lane] & kept;
        if (LIKELY(!(cargo->undefined[i].lanes >> lane & 1))) continue;
        value->bits[i] = cargo->undefined[i].bits[lane] & kept;
        value->origins[i] = cargo->undefined[i].origins[lane];
        value->undefined |= value->bits[i];
    }
}

static void value_to_cargo(const LaneValue *value, Cargo *cargo, const Site *site, u32 lane) {
    for (u32 i = 0; i < word_count(site); i++) {
        cargo->words[i][lane] = value->words[i];
        if (LIKELY(!value->undefined || !value->bits[i])) continue;
        cargo->undefined[i].lanes |= 1U << lane;
        cargo->undefined[i].bits[lane] = value->bits[i];
        cargo->undefined[i].origins[lane] = value->origins[i];
    }
}

static void read_lane(const Job *job, u32 lane, LaneValue *value) {
    const Target *target = &job->target;
    const Site *site = job->site;
    lane_value_read(job->warp, target, lane, site->size, value);
    for (u32 i = 0; UNLIKELY(value->undefined) && i < word_count(site); i++) {
        if (!value->bits[i] || value->origins[i]) continue;
        value->origins[i] = job_first_read(job, lane, i);
    }
}

// The host may read its memory at any time, so a computed value is judged on its way there. A word
// that was only moved becomes the pattern, which keeps it unwritten until the host stores to it.
static COLD void judge_for_host(const Job *job, u32 lane, LaneValue *value) {
    if (!job->target.allocation || !memory_host_visible(job->target.allocation)) return;
    for (u32 i = 0; i < word_count(job->site); i++) {
        bool computed = value->origins[i] & ORIGIN_COMPUTED;
        if (value->bits[i] == UINT32_MAX && !computed && memory_has_pattern(job->target.allocation))
            value->words[i] = PATTERN_WORD;
        if (!value->bits[i] || !computed) continue;
        if (origin_kind(value->origins[i]) == ORIGIN_NOT_FINITE) {
            u64 offset = job->target.base + job->target.offsets[lane] + i * 4;
            numeric_left_for_host(value->origins[i], job->target.allocation,
                                  offset + (value->bits[i] >> 16 ? 2 : 0),
                                  context_place(job->warp->context, job->site->place));
            continue;
        }
        taint_report_origin(job->warp, job->site->place, value->origins[i], USE_HOST_RESULT,
                            1U << lane);
        return;
    }
}

// A substitute is not followed into global memory, through which it would spread and slow the run.
static COLD void end_substitute(const Job *job, LaneValue *value) {
    value->undefined = false;
    for (u32 i = 0; i < word_count(job->site); i++) {
        if (job->target.allocation && value->bits[i] && value->origins[i] == ORIGIN_SUBSTITUTE)
            value->bits[i] = 0;
        value->undefined |= value->bits[i];
    }
}

static void spoil(LaneValue *value, const LaneValue *cause, const Site *site) {
    for (u32 i = 0; cause->undefined && i < word_count(site); i++) {
        if (!cause->bits[i] || origin_kind(cause->origins[i]) == ORIGIN_NOT_FINITE) continue;
        if (!value->undefined) memset(value->bits, 0, sizeof value->bits);
        value->undefined = true;
        value->bits[i] = low_bits(MIN(site->size, 4) * 8);
        value->origins[i] = cause->origins[i] | ORIGIN_COMPUTED;
    }
}

// Returns whether it left a sum that is marked as not finite.
static bool update_lane(Job *job, u32 lane) {
    const Site *site = job->site;
    LaneValue operand, expected, old, next;
    value_from_cargo(&operand, job->in, site, lane);
    if (job->expected) value_from_cargo(&expected, job->expected, site, lane);
    do {
        read_lane(job, lane, &old);
        bad_results_verify(&old, word_count(site));
        next = old;
        if (job->expected && memcmp(old.words, expected.words, site->size) != 0) break;
        if (site->combine >= COMBINE_EXCHANGE) {
            next = operand;
            if (job->expected) spoil(&next, &old, site);
        } else {
            combine(site, job->target.storage == STORAGE_GLOBAL, next.words, operand.words);
            spoil(&next, &old, site);
            spoil(&next, &operand, site);
            bad_results_combine(job->warp, site, lane, &old, &operand, &next);
        }
        if (UNLIKELY(next.undefined)) end_substitute(job, &next);
    } while (!lane_value_swap(job->warp, &job->target, lane, site->size, &old, &next));
    if (UNLIKELY(next.undefined)) judge_for_host(job, lane, &next);
    job->flipped |= (old.words[0] ^ next.words[0]) >> 31;
    if (job->out) value_to_cargo(&old, job->out, site, lane);
    u32 top = word_count(site) - 1;
    return site->combine == COMBINE_ADD && (site->type == PTX_F32 || site->type == PTX_F64) &&
           site->size * 8 == ptx_type_bits(site->type) && next.undefined && next.bits[top] &&
           origin_kind(next.origins[top]) == ORIGIN_NOT_FINITE &&
           rank_of(site->type, next.words[top]);
}

// Those of the lanes that add a finite, defined number to the sum at that offset.
static u32 lanes_adding_to(const Job *job, u32 lanes, u32 offset) {
    u32 top = word_count(job->site) - 1, adding = 0;
    FOR_EACH_LANE (lane, lanes & ~job->in->undefined[0].lanes & ~job->in->undefined[top].lanes)
        adding |= (u32)(job->target.offsets[lane] == offset &&
                        !rank_of(job->site->type, job->in->words[top][lane]))
                  << lane;
    return adding;
}

// A NaN or an infinity stays as it is, whatever such lanes add to it.
static void update_lanes(Job *job, u32 lanes) {
    while (lanes) {
        u32 lane = lowest_bit(lanes);
        lanes &= lanes - 1;
        if (update_lane(job, lane) && !job->out && !job->warp->run->plain)
            lanes &= ~lanes_adding_to(job, lanes, job->target.offsets[lane]);
    }
}

static void move_lane(Job *job, u32 lane) {
    LaneValue value;
    if (job->out) {
        read_lane(job, lane, &value);
        value_to_cargo(&value, job->out, job->site, lane);
    } else {
        value_from_cargo(&value, job->in, job->site, lane);
        if (UNLIKELY(value.undefined)) end_substitute(job, &value);
        if (UNLIKELY(value.undefined)) judge_for_host(job, lane, &value);
        lane_value_write(job->warp, &job->target, lane, job->site->size, &value);
    }
}

// In shared memory the narrowest scope that covers the cluster covers everything.
static Level level_of(const Job *job) {
    Level level = (Level)MIN(job->site->scope, SCOPE_DEVICE);
    bool enough = level >= LEVEL_CLUSTER || job->warp->run->cluster_size == 1;
    return job->target.storage == STORAGE_SHARED && enough ? LEVEL_DEVICE : level;
}

static bool stores_line_of_flags(const Job *job, u32 lanes) {
    const Target *target = &job->target;
    const Run *run = job->warp->run;
    if (lanes != ALL_LANES || !job->in || job->site->combine || job->site->size != 4 ||
        job->site->scope < SCOPE_DEVICE || !target->allocation || run->plain ||
        run->detector.far_releases)
        return false;
    u32 odd = (target->allocation->base + target->offsets[0]) % LINE_BYTES;
    FOR_ALL_LANES (lane) odd |= target->offsets[lane] ^ (target->offsets[0] + lane * 4);
    return !odd;
}

static void pass_flags(const Job *job, u32 lanes) {
    const Target *target = &job->target;
    const Site *site = job->site;
    bool shared = target->storage == STORAGE_SHARED;
    bool generational = !shared && target->allocation == job->warp->run->workspace;
    if (stores_line_of_flags(job, lanes)) {
        flag_store_line(job->warp->order,
                        target->allocation->base + target->base + target->offsets[0]);
        return;
    }
    while (lanes) {
        u32 offset = target->offsets[lowest_bit(lanes)], together = 0;
        FOR_EACH_LANE (lane, lanes) {
            if (target->offsets[lane] != offset) break;
            together |= 1U << lane;
        }
        lanes &= ~together;
        FlagAccess access = {.address = (shared ? (u64)target->block->rank << SHARED_RANK_SHIFT
                                                : target->allocation->base + target->base) +
                                        offset,
                             .lanes = together,
                             .level = (Level)MIN(site->scope, SCOPE_DEVICE),
                             .in_cluster = shared,
                             .reads = job->out || site->combine,
                             .observes = job->out,
                             .writes = job->in,
                             .acquires = acquires(site->semantics),
                             .releases = releases(site->semantics),
                             .generational = generational,
                             .ends_generation = generational && job->flipped};
        flag_access(job->warp->order, &access);
    }
}

static void perform(const RaceAccess *access, u32 lanes) {
    Job *job = access->context;
    u32 left = move_words(job, lanes);
    if (job->site->combine)
        update_lanes(job, left);
    else
        FOR_EACH_LANE (lane, left) move_lane(job, lane);
    if (job->flags) pass_flags(job, lanes);
}

// Shared atomics that order nothing can race only with accesses of another kind.
static bool log_update(Job *job, const RaceAccess *access) {
    const Target *target = &job->target;
    SharedRaces *races = &target->block->shared.races;
    if (!job->site->combine || job->flags || level_of(job) != LEVEL_DEVICE || job->reference->agent)
        return false;
    Logged *logged = shared_races_log_update(races, target->tag);
    if (!logged) return false;
    *logged = (Logged){access->order,
                       access->site,
                       access->order->block->clock,
                       access->lanes,
                       0,
                       (u8)target->tag,
                       (u8)access->flags,
                       (u8)access->size,
                       SHAPE_ANY,
                       0,
                       access->exchanges};
    memcpy(races->offsets[races->logged - 1], target->offsets, sizeof(Slot));
    perform(access, access->lanes);
    return true;
}

// An access to the block's own shared memory that has nothing to publish and nothing to learn.
static bool is_idle_in_block(const Job *job) {
    const WarpOrder *warp_order = job->warp->order;
    return job->target.storage == STORAGE_SHARED && job->warp->run->cluster_size == 1 &&
           !job->warp->run->plain && !releases(job->site->semantics) &&
           !warp_order->block->flags.count && !warp_order_has_released(warp_order);
}

static u8 fenced_part_of(const Job *job) {
    if (job->site->proxy == PROXY_TENSOR_MAP) return VIEW_MAP_ACQUIRED;
    if (job->site->proxy != PROXY_ASYNC) return 0;
    return job->target.storage == STORAGE_SHARED ? VIEW_ASYNC_SHARED : VIEW_ASYNC_GLOBAL;
}

static void check_races(Job *job, RaceAccess *access) {
    const Target *target = &job->target;
    const Site *site = job->site;
    const u32 *values[MOST_ACCESS_WORDS];
    access->flags = job->in ? ACCESS_WRITES : 0;
    if (job->reference->agent) race_access_set_agent(access, job->reference->agent);
    access->fenced_part = fenced_part_of(job);
    if (site->semantics) {
        const Run *run = job->warp->run;
        access->flags |= site->semantics == SEMANTICS_VOLATILE
                             ? volatile_flags(site)
                             : ACCESS_STRONG | level_of(job) << ACCESS_LEVEL_SHIFT;
        job->flags = !job->reference->agent &&
                     (run->detector.far_hand_offs || (target->allocation && !site->combine)) &&
                     !is_idle_in_block(job);
    } else if (target->allocation) {
        access->flags |= plain_flags(site);
    }
    if (job->in && !(access->flags & ACCESS_STRONG)) {
        for (u32 i = 0; i < MOST_ACCESS_WORDS; i++) values[i] = job->in->words[i];
        access->values = values;
        access->data = target->data + target->base;
    }
    job->warp->block->order.polled |=
        access->flags & ACCESS_STRONG && job->out && target->allocation;
    access->exchanges = site->combine && job->out;
    access->object =
        (RaceObject){target->allocation, target->variable, target->start, target->size};
    if (target->storage == STORAGE_SHARED) {
        if (!log_update(job, access))
            shared_races_check(&target->block->shared.races, target->tag, access);
        return;
    }
    Shadow shadow = allocation_shadow(job->warp, target->allocation);
    access->object.start = target->allocation->base % LINE_BYTES;
    access->base += access->object.start;
    race_check(&shadow, access);
}

static void add_to_footprint(const Job *job) {
    const Target *target = &job->target;
    const Site *site = job->site;
    Warp *warp = job->warp;
    Footprint *footprint = warp->run->launch->footprint;
    bool for_host = memory_host_visible(target->allocation);
    FOR_EACH_LANE (lane, job->in && warp->run->launch->on_store ? target->lanes : 0) {
        u64 at = target->base + target->offsets[lane];
        warp->run->launch->on_store(target->allocation, at, at + site->size, site->element_size,
                                    context_place(warp->context, site->place));
    }
    if (job->in && !__atomic_load_n(&target->allocation->all_defined, __ATOMIC_RELAXED))
        worker_note_store(warp->worker, target->allocation);
    // To a waiting kernel, another process is like the host.
    if (site->semantics && job->out && (for_host || shared_in_use()))
        __atomic_store_n(&warp->run->polls_host, true, __ATOMIC_RELAXED);
    if (!footprint || target->allocation == warp->run->workspace ||
        target->allocation->kind == MEMORY_HEAP)
        return;
    if (for_host && job->in && site->semantics && site->scope == SCOPE_SYSTEM)
        footprint_signals_host(footprint);
    if (site->semantics >= SEMANTICS_ACQUIRE && site->scope >= SCOPE_DEVICE)
        footprint_fences(footprint);
    // A flag may bring word from a cluster that has waited.
    if (site->semantics && job->out && __atomic_load_n(&warp->run->some_waited, __ATOMIC_RELAXED))
        warp_waits_for_primary(warp);
    bool exact = worker_is_exact(warp->run, warp->worker, target->allocation);
    const Place *place = context_place(warp->context, site->place);
    for (u32 rest = target->lanes; rest;) {
        u64 first = target->offsets[lowest_bit(rest)], end = first;
        FOR_EACH_LANE (lane, rest) {
            u64 at = target->offsets[lane];
            if (exact && (at > end || at + site->size < first)) break;
            first = MIN(first, at);
            end = MAX(end, at + site->size);
            rest &= rest - 1;
        }
        Range bytes = {target->base + first, target->base + end};
        if (exact)
            exact =
                worker_touch(warp->run, warp->worker, target->allocation, bytes, job->touch, place);
        else
            footprint_add_ends(worker_footprint(warp->run, warp->worker), warp->worker->index,
                               target->allocation, bytes.begin, bytes.end, job->touch, place);
    }
}

static bool may_race(const Job *job) {
    const Run *run = job->warp->run;
    const Target *target = &job->target;
    if (!run->races || job->site->role == ROLE_SEED) return false;
    if (target->storage == STORAGE_SHARED)
        return job->in || job->site->semantics || !target->block->shared.calm;
    if (target->storage != STORAGE_GLOBAL) return false;
    return job->in || allocation_may_race(run, target->allocation);
}

static void note_poll(const Job *job) {
    u64 hash = job->site->number;
    FOR_EACH_LANE (lane, job->reference->lanes) {
        u64 own = job->reference->addresses[lane] << 5 | lane;
        for (u32 i = 0; i < word_count(job->site); i++)
            own = (own ^ job->out->words[i][lane]) * 0x9e3779b97f4a7c15U;
        hash += own ^ own >> 29;
    }
    warp_poll(job->warp, hash);
}

static void show_observers(const Job *job, Touch touch) {
    Warp *warp = job->warp;
    const Target *target = &job->target;
    const Observers *observers = &warp->run->observers;
    u32 wanting = 0;
    for (u32 i = 0; i < observers->count; i++)
        wanting |= (u32)observers->all[i]->wants(job->site, touch) << i;
    if (!wanting) return;
    bool shared = target->storage == STORAGE_SHARED;
    WarpAccess access = {.launch = &warp->run->launch->info,
                         .site = job->site,
                         .place = context_place(warp->context, job->site->place),
                         .touch = touch,
                         .storage = target->storage,
                         .allocation = target->allocation,
                         .variable = target->variable,
                         .block = warp->block->index,
                         .data = shared ? target->data : NULL,
                         .owning_block = shared ? target->block->index : 0,
                         .first_thread = warp->index * WARP_SIZE,
                         .lanes = target->lanes,
                         .bulk = job->reference->issuer,
                         .base = target->base,
                         .offsets = target->offsets,
                         .words = job->in ? job->in->words : (const Slot *)job->out->words};
    FOR_EACH_BIT (i, wanting)
        observers->all[i]->observe(&warp->worker->observer_states[i], &access);
}

static void run_job(Job *job) {
    Warp *warp = job->warp;
    const Site *site = job->site = job->reference->site;
    const Target *target = &job->target;
    job->touch = site->semantics ? (job->in ? TOUCH_ATOMIC : TOUCH_POLL)
                                 : (job->in ? TOUCH_WRITE : TOUCH_READ);
    for (u32 i = 0; job->out && i < word_count(site); i++) {
        if (job->reference->lanes == ALL_LANES)
            memset(job->out->words[i], 0, sizeof(Slot));
        else
            FOR_EACH_LANE (lane, job->reference->lanes) job->out->words[i][lane] = 0;
        job->out->undefined[i].lanes &= ~job->reference->lanes;
    }
    Touch shown = site->combine ? TOUCH_ATOMIC : job->in ? TOUCH_WRITE : TOUCH_READ;
    u32 refused = job->reference->lanes;
    for (u32 rest = job->reference->lanes;
         target_next(warp, job->reference, shown, &rest, &job->target);) {
        RaceAccess access = {.order = warp->order,
                             .site = warp->context->first_site + site->index,
                             .lanes = target->lanes,
                             .size = site->size,
                             .element_size = site->element_size,
                             .issuer = job->reference->issuer,
                             .base = target->base,
                             .offsets = target->offsets,
                             .perform = perform,
                             .context = job};
        job->flags = job->flipped = false;
        refused &= ~target->lanes;
        if (target->storage == STORAGE_SHARED &&
            UNLIKELY(target->block != warp->block || job->reference->issuer))
            visit_memory(warp, job->reference, target, shown);
        if (may_race(job))
            check_races(job, &access);
        else
            perform(&access, target->lanes);
        if (target->allocation) add_to_footprint(job);
        show_observers(job, shown);
    }
    if (UNLIKELY(refused) && job->out && warp_checks(warp, CHECK_MEMORY))
        substitute_load(job->out, site, refused);
    if (site->semantics && job->out) note_poll(job);
}

// Leaves the large target unset.
static void transfer(Warp *warp, const Reference *reference, const Cargo *in, const Cargo *expected,
                     Cargo *out) {
    Job job;
    job.warp = warp;
    job.reference = reference;
    job.in = in;
    job.expected = expected;
    job.out = out;
    run_job(&job);
}

void transfer_load(Warp *warp, const Reference *reference, Cargo *cargo) {
    transfer(warp, reference, NULL, NULL, cargo);
}

void transfer_store(Warp *warp, const Reference *reference, const Cargo *cargo) {
    transfer(warp, reference, cargo, NULL, NULL);
}

void transfer_update(Warp *warp, const Reference *reference, const Cargo *operand,
                     const Cargo *expected, Cargo *old) {
    const Site *site = reference->site;
    if (site->combine == COMBINE_ADD && ptx_type_is_float(site->type))
        progress_float_atomics_used();
    transfer(warp, reference, operand, expected, old);
}

bool transfer_read(Warp *warp, const Site *site, u32 lane, u64 address, u32 size, UndefinedUse use,
                   u64 *value) {
    Site sized = *site;
    sized.size = sized.element_size = (u8)size;
    Reference reference = {.site = &sized, .lanes = 1U << lane};
    reference.addresses[lane] = address;
    Cargo cargo;
    cargo_define(&cargo);
    cargo.words[1][lane] = 0;
    Job job = {.warp = warp, .reference = &reference, .out = &cargo};
    run_job(&job);
    *value = (u64)cargo.words[1][lane] << 32 | cargo.words[0][lane];
    const Taint *taint = &cargo.undefined[!cargo.undefined[0].lanes];
    if (taint->lanes) taint_report_origin(warp, site->place, taint->origins[lane], use, 1U << lane);
    return job.target.lanes && !taint->lanes;
}

static void leave_out_misled(Warp *warp, const Insn *insn, Reference *reference, Cargo *out) {
    u32 lanes =
        substitute_lanes(warp, sources_of(insn)[0]) | substitute_lanes(warp, sources_of(insn)[1]);
    if (!lanes) return;
    reference->lanes &= ~lanes;
    substitute_load(out, reference->site, lanes);
    if (insn->op != OP_LOAD) __atomic_store_n(&warp->run->lost_stores, true, __ATOMIC_RELAXED);
}

const Insn *run_access(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    const Site *site = insn->detail;
    const Operand *data = sources_of(insn) + 2;
    u32 words = word_count(site);
    Reference reference;
    Cargo in, expected, out;
    reference_from(&reference, warp, insn, site, sources_of(insn));
    cargo_define(&out);
    if (UNLIKELY(warp->tainted)) leave_out_misled(warp, insn, &reference, &out);
    if (insn->op == OP_LOAD) {
        transfer_load(warp, &reference, &out);
    } else if (insn->op == OP_STORE) {
        cargo_from_operands(&in, warp, data, words);
        transfer_store(warp, &reference, &in);
    } else {
        bool compares = site->combine == COMBINE_CAS;
        if (compares) cargo_from_operands(&expected, warp, data, words);
        cargo_from_operands(&in, warp, data + (compares ? words : 0), words);
        transfer_update(warp, &reference, &in, compares ? &expected : NULL,
                        insn->result_count ? &out : NULL);
    }
    cargo_to_operands(&out, warp, insn->arg, insn->result_count);
    return insn + 1;
}
