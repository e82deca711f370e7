// An access on its way through the general path. Private to transfer.c and move_words.c.
#pragma once
#include "engine/cpu/access/transfer.h"

typedef struct Job {
    Warp *warp;
    const Reference *reference;
    const Site *site;
    Touch touch;
    const Cargo *in, *expected;
    Cargo *out;
    bool flags;   // it is strong, and races are checked
    bool flipped; // a grid barrier's word changed generation
    Target target;
} Job;

static inline u32 word_count(const Site *site) { return (site->size + 3U) / 4; }

// The origin of a word that the lane is the first to read, and that was never written.
static inline Origin job_first_read(const Job *job, u32 lane, u32 word) {
    const Target *target = &job->target;
    FirstRead read = {.storage = target->storage,
                      .allocation = target->allocation,
                      .variable = target->variable,
                      .offset = target->base + target->offsets[lane] - target->start + word * 4,
                      .object_size = target->size};
    return taint_origin_of_load(job->warp, job->site, lane, read);
}
