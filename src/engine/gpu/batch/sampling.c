#include "engine/gpu/batch/sampling.h"

#include "base/settings.h"
#include "device/ledger.h"
#include "engine/gpu/batch/shadows.h"
#include "memory/remote.h"
#include <string.h>

enum { SAMPLE_CLUSTERS = 4 };

static bool polls_global_memory(const InstrumentedKernel *instrumented) {
    u32 uses = instrumented->anywhere.uses;
    for (u32 i = 0; i < instrumented->root_count; i++) uses |= instrumented->roots[i].uses;
    return uses & (USE_POLLS | USE_UPDATES);
}

bool may_judge_parts(void) { return !settings()->draft_folder; }

void choice_begin(ClusterChoice *choice, const Work *work, const CompiledKernel *loaded) {
    *choice = (ClusterChoice){.may_wait_for_others = polls_global_memory(&loaded->instrumented)};
    launch_describe(&choice->launch, work, loaded->kernel);
}

void choice_add_block(ClusterChoice *choice, u64 block) {
    const u32 *grid = choice->launch.info.grid, *cluster = choice->launch.cluster;
    if (block >= volume(grid)) return;
    u64 index = 0, step = 1;
    for (u32 axis = 0; axis < 3; block /= grid[axis++]) {
        index += block % grid[axis] / cluster[axis] * step;
        step *= grid[axis] / cluster[axis];
    }
    VEC_EACH (known, &choice->clusters)
        if (*known == index) return;
    VEC_PUSH(&choice->clusters, index);
}

LaunchResult choice_judge(ClusterChoice *choice, const Map *saved) {
    if (!choice->clusters.count) return LAUNCH_DONE;
    qsort(choice->clusters.items, choice->clusters.count, sizeof(u64), compare_u64);
    LaunchResult result =
        cpu_recheck_clusters(&choice->launch, choice->clusters.items, choice->clusters.count, saved,
                             choice->may_wait_for_others);
    VEC_FREE(&choice->clusters);
    return result;
}

static bool is_sampled(const CompiledKernel *loaded) {
    return settings()->checks && (loaded->instrumented.sampled_for || loaded->has_benign_races);
}

static u64 signature_of(const Work *work) {
    const LaunchShape *shape = &work->launch.shape;
    u64 hash = hash_mix(hash_bytes(shape->grid, sizeof shape->grid),
                        hash_bytes(shape->block, sizeof shape->block));
    hash = hash_mix(hash, shape->dynamic_shared);
    for (size_t at = 0; at < work->data_size; at += sizeof(u64)) {
        u64 word = 0;
        memcpy(&word, (const u8 *)work->data + at, MIN(sizeof word, work->data_size - at));
        hash = hash_mix(hash, remote_holding(word) ? 1 : word);
    }
    return hash;
}

SampleNeed sample_need(const CompiledKernel *loaded, const Work *work) {
    const LaunchShape *shape = &work->launch.shape;
    if (is_sampled(loaded) && !may_judge_parts()) return SAMPLE_WHOLE;
    if (!is_sampled(loaded) || loaded->sample_count == MOST_SAMPLES) return SAMPLE_NONE;
    if (volume(shape->grid) <= SAMPLE_CLUSTERS * MAX(volume(shape->cluster), 1))
        return SAMPLE_WHOLE;
    u64 signature = signature_of(work);
    for (u32 i = 0; i < loaded->sample_count; i++)
        if (loaded->sampled[i] == signature) return SAMPLE_NONE;
    return SAMPLE_SOME;
}

void sample_count(CompiledKernel *loaded, const Work *work) {
    if (loaded->sample_count < MOST_SAMPLES)
        loaded->sampled[loaded->sample_count++] = signature_of(work);
}

void sample_note(const CompiledKernel *loaded, const Work *work) {
    const Function *function = work->launch.function;
    const char *feature = loaded->instrumented.sampled_for;
    u64 key = hash_mix(FINDING_SAMPLED_CHECK, function->handle.serial);
    if (!is_sampled(loaded) || finding_repeat(key, 1)) return;
    Finding *finding =
        feature
            ? finding_new(FINDING_SAMPLED_CHECK, SEVERITY_NOTE,
                          MARK_SYMBOL " uses %s, so shared memory and the order within a block are "
                                      "checked in a few blocks only",
                          function->name, feature)
            : finding_new(FINDING_SAMPLED_CHECK, SEVERITY_NOTE,
                          MARK_SYMBOL
                          " has accesses whose order the GPU cannot prove. They were right in "
                          "one launch, and in later ones are checked in a few blocks only",
                          function->name);
    finding_at_host(finding, "launch", work->occasion.stack, "launched here");
    finding_note(
        finding,
        "the CPU judges %d blocks or clusters for each new shape and set of arguments, up to %d "
        "times. The GPU makes the other checks in every block",
        SAMPLE_CLUSTERS, MOST_SAMPLES);
    finding_help(finding, "to judge every block on the CPU, add --plain-paths");
    finding_send(finding, key, 1);
}

static struct {
    bool is_pending;
    Work work, entry; // the second keeps the run incomplete until the sample has been judged
    const CompiledKernel *loaded;
    ClusterChoice choice;
    Map saved;
    GpuContext *context;
} kept;

// Mistakes show most at the two ends of a grid, and between neighbours.
void sample_keep(const GpuLaunch *launch, const CompiledKernel *loaded, GpuContext *context) {
    u64 blocks = volume(launch->work.launch.shape.grid);
    kept.is_pending = true;
    kept.context = context;
    kept.loaded = loaded;
    kept.work = work_copy(&launch->work);
    kept.entry = (Work){.kind = WORK_NOTHING};
    ledger_open(&kept.entry);
    shadows_list_saved(&kept.saved);
    choice_begin(&kept.choice, &kept.work, loaded);
    const u64 chosen[SAMPLE_CLUSTERS] = {0, kept.choice.launch.cluster[0], blocks / 2, blocks - 1};
    for (u32 i = 0; i < SAMPLE_CLUSTERS; i++) choice_add_block(&kept.choice, chosen[i]);
}

bool sample_is_pending(void) { return kept.is_pending; }

void sample_finish(void) {
    if (!kept.is_pending) return;
    GpuContext *popped;
    BESIDE_CAPTURE();
    sample_note(kept.loaded, &kept.work);
    nvidia.cuCtxPushCurrent_v2(kept.context);
    choice_judge(&kept.choice, &kept.saved);
    nvidia.cuCtxPopCurrent_v2(&popped);
    map_free(&kept.saved);
    work_free(&kept.work);
    ledger_close(&kept.entry);
    kept.is_pending = false;
}
