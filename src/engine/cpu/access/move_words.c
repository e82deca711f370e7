#include "engine/cpu/access/move_words.h"

#include "engine/cpu/access/combine.h"
#include "engine/cpu/access/site_cache.h"
#include "engine/cpu/access/taint.h"

static u32 undefined_operands(const Job *job) {
    u32 lanes = 0;
    for (u32 i = 0; job->in && i < word_count(job->site); i++)
        lanes |=
            job->in->undefined[i].lanes | (job->expected ? job->expected->undefined[i].lanes : 0);
    return lanes;
}

static bool memory_is_defined(const Job *job, u32 lanes) {
    const Target *target = &job->target;
    u32 undefined = 0;
    if (target->storage == STORAGE_SHARED) {
        const u32 *shadow = (const u32 *)target->block->shared.undefined;
        for (u32 i = 0; i < word_count(job->site); i++)
            FOR_EACH_LANE (lane, lanes) undefined |= shadow[target->offsets[lane] / 4 + i];
        return !undefined;
    }
    if (target->allocation->partial) return false;
    if (__atomic_load_n(&target->allocation->all_defined, __ATOMIC_RELAXED)) return true;
    const u8 *states = target->allocation->line_defined + target->base / LINE_BYTES;
    FOR_EACH_LANE (lane, lanes)
        undefined |=
            __atomic_load_n(&states[target->offsets[lane] / LINE_BYTES], __ATOMIC_ACQUIRE) ^
            LINE_DEFINED;
    return !undefined;
}

static u32 update_words(Job *job, u32 lanes) {
    const Target *target = &job->target;
    bool global = target->storage == STORAGE_GLOBAL;
    if (undefined_operands(job) & lanes || !memory_is_defined(job, lanes)) return lanes;
    Update update = {.site = job->site,
                     .global = global,
                     .contended =
                         global && allocation_is_contended(job->warp->run, target->allocation),
                     .data = target->data + target->base,
                     .offsets = target->offsets};
    for (u32 i = 0; i < 2; i++) {
        update.operands[i] = job->in->words[i];
        update.expected[i] = job->expected ? job->expected->words[i] : NULL;
        update.old[i] = job->out ? job->out->words[i] : NULL;
    }
    lanes = combine_lanes(&update, lanes);
    job->flipped |= update.flipped;
    return lanes;
}

// Fills in the taint of one word, and returns the lanes that have any.
static u32 read_shadow(const Job *job, u32 lanes, u32 word, Taint *taint) {
    const Target *target = &job->target;
    if (target->storage == STORAGE_SHARED) {
        const SharedMemory *shared = &target->block->shared;
        FOR_EACH_LANE (lane, lanes) {
            u32 at = target->offsets[lane] / 4 + word;
            taint->origins[lane] = shared->origins[at];
            if (!(taint->bits[lane] = ((const u32 *)shared->undefined)[at])) lanes &= ~(1U << lane);
        }
    } else if (target->allocation->partial) {
        run_lacks_values(job->warp->run);
        FOR_EACH_LANE (lane, lanes)
            taint->bits[lane] = UINT32_MAX, taint->origins[lane] = ORIGIN_LEFT_OUT;
    } else {
        LaneWords words = {target->base + word * 4, target->offsets, lanes};
        lanes = job->warp->run->reads_defined
                    ? defined_read_words(target->allocation, &words, taint->bits, taint->origins)
                    : 0;
    }
    return lanes;
}

// Every word that one site is the first to read from one object has the same origin.
static void give_origins(const Job *job, u32 lanes) {
    u32 fresh[MOST_ACCESS_WORDS], any = 0, count = word_count(job->site);
    for (u32 i = 0; i < count; i++) {
        const Taint *taint = &job->out->undefined[i];
        fresh[i] = 0;
        FOR_EACH_LANE (lane, taint->lanes & lanes) fresh[i] |= (u32)!taint->origins[lane] << lane;
        any |= fresh[i];
    }
    if (!any) return;
    u32 word = 0;
    while (!(fresh[word] & any & -any)) word++;
    Origin origin = job_first_read(job, lowest_bit(any), word);
    for (u32 i = 0; i < count; i++)
        FOR_EACH_LANE (lane, fresh[i]) job->out->undefined[i].origins[lane] = origin;
}

static u32 load_words(const Job *job, u32 lanes) {
    const Target *target = &job->target;
    const u8 *data = target->data + target->base;
    u32 count = word_count(job->site);
    bool defined = memory_is_defined(job, lanes);
    if (!defined && target->allocation && memory_host_visible(target->allocation) &&
        !target->allocation->partial)
        return lanes;
    Slot *words = job->out->words;
    if (count == MOST_ACCESS_WORDS) {
        FOR_EACH_LANE (lane, lanes) {
            const u32 *from = (const u32 *)(data + target->offsets[lane]);
            for (u32 i = 0; i < MOST_ACCESS_WORDS; i++) words[i][lane] = from[i];
        }
    } else {
        for (u32 i = 0; i < count; i++)
            FOR_EACH_LANE (lane, lanes)
                words[i][lane] = __atomic_load_n((const u32 *)(data + target->offsets[lane]) + i,
                                                 __ATOMIC_ACQUIRE);
    }
    if (defined) return 0;
    for (u32 i = 0; i < count; i++)
        job->out->undefined[i].lanes |= read_shadow(job, lanes, i, &job->out->undefined[i]);
    give_origins(job, lanes);
    return 0;
}

static void write_shared_shadow(const Target *target, u32 lanes, u32 word, const Taint *taint) {
    SharedMemory *shared = &target->block->shared;
    u32 *undefined = (u32 *)shared->undefined, least = UINT32_MAX;
    FOR_EACH_LANE (lane, lanes) {
        u32 at = target->offsets[lane] / 4 + word;
        if (!(undefined[at] = taint->lanes >> lane & 1 ? taint->bits[lane] : 0)) continue;
        shared->origins[at] = taint->origins[lane];
        least = MIN(least, target->offsets[lane] - (u32)target->start);
    }
    shared->has_origins |= least != UINT32_MAX;
    shared->clean[target->tag] = MIN(shared->clean[target->tag], least);
}

// Whether every word of every lane has undefined bits and an origin, and whether that is a
// substitute's in all of them or in none.
static bool is_all_undefined(const Job *job, u32 lanes, bool substitutes) {
    bool all = true;
    for (u32 i = 0; i < word_count(job->site); i++) {
        const Taint *taint = &job->in->undefined[i];
        if (lanes & ~taint->lanes) return false;
        FOR_EACH_LANE (lane, lanes)
            all &= (taint->bits[lane] != 0) & (taint->origins[lane] != 0) &
                   ((taint->origins[lane] == ORIGIN_SUBSTITUTE) == substitutes);
    }
    return all;
}

// False if that needs each lane by itself.
static bool write_global_shadow(const Job *job, u32 lanes) {
    const Target *target = &job->target;
    Allocation *allocation = target->allocation;
    bool defined = !(undefined_operands(job) & lanes);
    // A substitute is not followed into global memory.
    if (defined || (job->in->undefined[0].origins[lowest_bit(lanes)] == ORIGIN_SUBSTITUTE &&
                    is_all_undefined(job, lanes, true))) {
        FOR_EACH_LANE (lane,
                       __atomic_load_n(&allocation->all_defined, __ATOMIC_RELAXED) ? 0 : lanes)
            defined_set(allocation, target->base + target->offsets[lane], job->site->size);
        return true;
    }
    if (memory_host_visible(allocation) || !is_all_undefined(job, lanes, false)) return false;
    for (u32 i = 0; !allocation->partial && i < word_count(job->site); i++) {
        const Taint *taint = &job->in->undefined[i];
        defined_write_words(allocation, &(LaneWords){target->base + i * 4, target->offsets, lanes},
                            taint->bits, taint->origins);
    }
    return true;
}

// The shadow goes first, so that whoever sees the value finds it defined.
static u32 store_words(const Job *job, u32 lanes) {
    const Target *target = &job->target;
    u32 count = word_count(job->site);
    if (target->storage == STORAGE_SHARED)
        for (u32 i = 0; i < count; i++)
            write_shared_shadow(target, lanes, i, &job->in->undefined[i]);
    else if (!write_global_shadow(job, lanes))
        return lanes;
    u8 *data = target->data + target->base;
    for (u32 i = 0; i < count; i++)
        FOR_EACH_LANE (lane, lanes)
            __atomic_store_n((u32 *)(data + target->offsets[lane]) + i, job->in->words[i][lane],
                             __ATOMIC_RELEASE);
    return 0;
}

// Word i of a lane's local memory is that lane's word in slot i.
static void load_local(const Job *job, u32 lanes, u32 word) {
    const WarpStack *stack = &job->warp->stack;
    Taint *taint = &job->out->undefined[word];
    u32 undefined = 0;
    FOR_EACH_LANE (lane, lanes) {
        u32 slot = job->target.first_slot + job->target.offsets[lane] / 4 + word;
        u32 fresh = -(stack->predicates[slot] >> lane & 1),
            spoiled = -(stack->spoiled[slot] >> lane & 1);
        job->out->words[word][lane] = stack->slots[slot][lane] & ~fresh;
        taint->bits[lane] = fresh | (stack->bits[slot][lane] & spoiled);
        taint->origins[lane] = stack->origins[slot][lane] & spoiled;
        undefined |= (u32)(taint->bits[lane] != 0) << lane;
    }
    if (job->warp->run->reads_defined) taint->lanes |= undefined;
}

static void store_local(const Job *job, u32 lanes, u32 word) {
    WarpStack *stack = &job->warp->stack;
    const Taint *taint = &job->in->undefined[word];
    FOR_EACH_LANE (lane, lanes) {
        u32 slot = job->target.first_slot + job->target.offsets[lane] / 4 + word, bit = 1U << lane;
        bool spoils = taint->lanes & bit && taint->bits[lane];
        stack->slots[slot][lane] = job->in->words[word][lane];
        stack->predicates[slot] &= ~bit;
        stack->spoiled[slot] = (stack->spoiled[slot] & ~bit) | (spoils ? bit : 0);
        if (!spoils) continue;
        stack->bits[slot][lane] = taint->bits[lane];
        stack->origins[slot][lane] = taint->origins[lane];
    }
}

static u32 move_local(const Job *job, u32 lanes) {
    stack_need_bits(&job->warp->stack);
    for (u32 i = 0; i < word_count(job->site); i++)
        (job->in ? store_local : load_local)(job, lanes, i);
    if (!job->in) give_origins(job, lanes);
    return 0;
}

u32 move_words(Job *job, u32 lanes) {
    const Site *site = job->site;
    if (job->target.storage == STORAGE_LOCAL && site->size >= 4 && !site->combine &&
        !job->warp->run->plain)
        return move_local(job, lanes);
    if (job->target.storage > STORAGE_SHARED || job->warp->run->plain) return lanes;
    if (site->combine) return site->size <= 8 ? update_words(job, lanes) : lanes;
    // A strong access of several words must be made in one step.
    if (site->size < 4 || (site->size > 4 && site->semantics)) return lanes;
    return job->in ? store_words(job, lanes) : load_words(job, lanes);
}
