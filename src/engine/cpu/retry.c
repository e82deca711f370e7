#include "engine/cpu/retry.h"

#include "check/fix/aftermath.h"
#include "engine/cpu/cpu.h"
#include "engine/cpu/schedule/grid.h"

typedef struct Retry {
    const Launch *launch;
    pthread_mutex_t *engine_lock;
} Retry;

// In a sandbox, where no stream and no host is there to be told of it or to release it.
static bool run_again(void *context, Kernel *kernel, const ClusterList *clusters) {
    const Retry *retry = context;
    Launch launch = *retry->launch;
    launch.info.code = launch.kernel = kernel;
    launch.is_trial = launch.silent = true;
    launch.others_pending = false;
    launch.footprint = launch.early_footprint = NULL;
    launch.on_store = NULL;
    launch.saving = NULL;
    if (clusters->count) {
        launch.only_clusters = clusters->items;
        launch.only_cluster_count = clusters->count;
    }
    pthread_mutex_init(retry->engine_lock, NULL);
    void *running = cpu_engine()->start(&launch);
    while (cpu_engine()->advance(running).state > LAUNCH_STALLED) continue;
    return cpu_engine()->finish(running, &(Standstill){.kind = STANDSTILL_DEADLOCK}) == LAUNCH_DONE;
}

void retry_with_fixes(const Run *run, pthread_mutex_t *engine_lock) {
    const Launch *launch = run->launch;
    if (launch->is_trial) return;
    Retry retry = {launch, engine_lock};
    RacyLaunch racy = {launch->kernel,
                       &launch->info,
                       run->cluster_count * run->cluster_size,
                       run->cluster_size,
                       launch->cooperative,
                       grid_thread_seconds(run),
                       &run->detector.races,
                       &run->saved,
                       run_again,
                       &retry};
    bool follows = aftermath_follow(&racy, run->serial, run->journal_used);
    if (!follows && run->result != LAUNCH_UNSUPPORTED &&
        !(launch->kernel->effects & EFFECT_LAUNCHES))
        fix_races(&racy);
}
