#include "engine/cpu/schedule/sample.h"

#include "check/words.h"
#include "code/module/arguments.h"
#include <string.h>

typedef struct Choice {
    const u32 *shape;
    u64 wanted;
    VEC(u64) chosen;
    Map known;
} Choice;

static void choose(Choice *choice, u64 index) {
    if (choice->chosen.count == choice->wanted || map_get(&choice->known, index)) return;
    map_put(&choice->known, index, choice);
    VEC_PUSH(&choice->chosen, index);
}

// Bit i of `corner` says which end of axis i it lies at. `inward` has a bit for each axis along
// which to take one step from there.
static void choose_near_corner(Choice *choice, u32 corner, u32 inward) {
    u64 index = 0;
    for (u32 axis = 3; axis-- > 0;) {
        u32 size = choice->shape[axis], step = inward >> axis & (size > 1);
        index = index * size + (corner >> axis & 1 ? size - 1 - step : step);
    }
    choose(choice, index);
}

// Mistakes in bounds show at the corners, and races between neighbours. The rest are pairs, spread
// by the golden ratio so that they fall in no pattern of the grid's.
static void choose_all(Choice *choice) {
    enum { CORNERS = 8, LAST = CORNERS - 1 };
    u64 count = volume(choice->shape);
    choose_near_corner(choice, LAST, 0);
    for (u32 corner = 0; corner < LAST; corner++) choose_near_corner(choice, corner, 0);
    for (u32 axis = 0; axis < 3; axis++) {
        choose_near_corner(choice, 0, 1U << axis);
        choose_near_corner(choice, LAST, 1U << axis);
    }
    for (u64 turn = UINT64_C(1) << 63; choice->chosen.count < choice->wanted;
         turn += 0x9e3779b97f4a7c15U) {
        u64 index = (u64)((unsigned __int128)turn * count >> 64);
        choose(choice, index);
        choose(choice, (index + 1) % count);
    }
}

static void report_sample(const Launch *launch) {
    u64 key = hash_mix(hash_mix(FINDING_INCOMPLETE, (uintptr_t)report_sample),
                       (uintptr_t)launch->info.kernel);
    if (finding_repeat(key, 1)) return;
    Finding *finding = finding_new(
        FINDING_INCOMPLETE, SEVERITY_WARNING, "--blocks ran %s of the %s of " MARK_SYMBOL,
        words_number(launch->blocks_to_run).text,
        words_count(volume(launch->info.grid), "block").text, launch->info.kernel);
    finding_at_launch(finding, &launch->info);
    finding_note(finding,
                 "the program's results are therefore wrong. A later block is checked only until "
                 "it branches on them or takes an address from them");
    finding_string(finding, "cause", "blocks");
    finding_send(finding, key, 1);
}

void sample_begin(Run *run) {
    size_t given = run->launch->only_cluster_count * sizeof(u64);
    if (UNLIKELY(given)) {
        run->sample = memcpy(xalloc(given), run->launch->only_clusters, given);
        run->cluster_count = run->launch->only_cluster_count;
        run->lacks_values = false;
        return;
    }
    Choice choice = {.shape = run->cluster_grid,
                     .wanted = run->launch->blocks_to_run / run->cluster_size};
    run->lacks_values = settings()->blocks && choice.wanted < run->cluster_count;
    if (!run->lacks_values) return;
    choose_all(&choice);
    qsort(choice.chosen.items, choice.chosen.count, sizeof(u64), compare_u64);
    map_free(&choice.known);
    run->sample = choice.chosen.items;
    run->cluster_count = choice.wanted;
    report_sample(run->launch);
}

static void mark_if_written(Allocation *allocation, void *context) {
    const Run *run = context;
    if (!allocation || !allocation->live || allocation->kind == MEMORY_CONSTANT) return;
    if (run->writes_anywhere || allocation->written_by_launch == run->serial ||
        (allocation->name && run->prepared->root->code->reach.variables))
        defined_set_partial(allocation);
}

void sample_mark_results(Run *run) {
    if (!run->lacks_values) return;
    memory_each(mark_if_written, run);
    // Registered memory is not among those.
    for (u64 i = 0; i < argument_word_count(run->launch->kernel->param_bytes); i++)
        mark_if_written(argument_word(run->launch->params, i).allocation, run);
}

void sample_end(Run *run) {
    free(run->sample);
    run->sample = NULL;
}

void sample_lose_cluster(Warp *warp) {
    warp->block->cluster->lost = true;
    for (u32 rank = 0; rank < warp->run->cluster_size; rank++) {
        Block *block = &warp->block->cluster->blocks[rank];
        block->order.muted = true;
        block->ready = 0;
    }
    warp->stop = 0;
}
