// A flag's knowledge for the whole device lies with the detector; that for a block or a cluster
// lies with the block or the cluster's leader, and ends with it.
#include "check/race/flags.h"

#include <stdlib.h>

// A kernel with no fence may keep whole arrays volatile.
enum { MOST_UNFENCED_FLAGS = 1 << 20 };

typedef struct Flag {
    Knowledge *published;
    Knowledge *reads;
    Knowledge *generation;
    Knowledge *fenced[FENCED_PARTS];
} Flag;

void flags_free(Map *flags) {
    for (size_t i = 0; i < flags->capacity; i++) {
        Flag *flag = flags->entries[i].value;
        if (!flag) continue;
        knowledge_set(&flag->published, NULL);
        knowledge_set(&flag->reads, NULL);
        knowledge_set(&flag->generation, NULL);
        for (u32 part = 0; part < FENCED_PARTS; part++) knowledge_set(&flag->fenced[part], NULL);
        free(flag);
    }
    map_free(flags);
}

static void observe(WarpOrder *warp_order, const FlagAccess *access, u32 lanes, Level level,
                    const Flag *flag) {
    bool frozen = access->generational && level == LEVEL_DEVICE;
    warp_order_learn(warp_order, lanes, access->acquires ? VIEW_ACQUIRED : VIEW_SEEN + level,
                     frozen ? flag->generation : flag->published);
    warp_order_learn_fenced(warp_order, lanes, flag->fenced);
    if (!access->writes) warp_order_learn_reads(warp_order, flag->reads);
}

// A store replaces what the flag held; an update adds to it. Returns whether it made a new flag.
static bool publish(WarpOrder *warp_order, const FlagAccess *access, u32 lane, Level level,
                    Map *flags, u64 key) {
    const Detector *detector = warp_order->block->detector;
    Flag *flag = map_get(flags, key), fresh = {0};
    if (flag && !access->reads) knowledge_set(&flag->published, NULL);
    Flag *target = flag ? flag : &fresh;
    warp_order_publish(warp_order, lane, level, access->releases, &target->published);
    if (target->published) warp_order_publish_fenced(warp_order, lane, target->fenced);
    if (level == LEVEL_DEVICE && !access->reads &&
        __atomic_load_n(&detector->flag_count, __ATOMIC_RELAXED) < MOST_UNFENCED_FLAGS)
        warp_order_publish_reads(warp_order, &target->reads);
    if (access->ends_generation) knowledge_set(&target->generation, target->published);
    if (!fresh.published && !fresh.reads) return false;
    flag = xalloc(sizeof *flag);
    *flag = fresh;
    map_put(flags, key, flag);
    return true;
}

static bool access_level(WarpOrder *warp_order, const FlagAccess *access, Level level, Map *flags) {
    u64 key = access->address * LEVEL_COUNT + level;
    bool made = false;
    if (!access->writes || (access->reads && !access->releases && !warp_order->block->informed)) {
        const Flag *flag = map_get(flags, key);
        if (flag && access->observes) observe(warp_order, access, access->lanes, level, flag);
        return false;
    }
    FOR_EACH_BIT (lane, access->lanes) {
        const Flag *flag = access->observes ? map_get(flags, key) : NULL;
        if (flag) observe(warp_order, access, 1U << lane, level, flag);
        made |= publish(warp_order, access, lane, level, flags, key);
    }
    return made;
}

// That of the flag for what was stored to a whole line at once. No other in a shard has this level.
static u64 line_key(u64 address) {
    return (address - address % LINE_BYTES) * LEVEL_COUNT + LEVEL_BLOCK;
}

static FlagShard *shard_of(Detector *detector, u64 address) {
    return &detector->shards[hash_mix(0, address / LINE_BYTES) % FLAG_SHARDS];
}

// Beyond its block such a flag tells only of reads, and a later store adds to that.
void flag_store_line(WarpOrder *warp_order, u64 address) {
    Detector *detector = warp_order->block->detector;
    FlagShard *shard = shard_of(detector, address);
    for (u32 lane = 0; (warp_order->block->released || warp_order->block->flags.count) && lane < 32;
         lane++)
        access_level(warp_order,
                     &(FlagAccess){.address = address + lane * sizeof(u32),
                                   .lanes = 1U << lane,
                                   .writes = true},
                     LEVEL_BLOCK, &warp_order->block->flags);
    if (!warp_order->block->informed && !warp_order->block->barrier_time) return;
    pthread_mutex_lock(&shard->lock);
    if (publish(warp_order, &(FlagAccess){.writes = true}, 0, LEVEL_DEVICE, &shard->flags,
                line_key(address)))
        __atomic_fetch_add(&detector->flag_count, 1, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&shard->lock);
}

static void access_far(WarpOrder *warp_order, const FlagAccess *access) {
    BlockOrder *block_order = warp_order->block;
    Detector *detector = block_order->detector;
    bool may_publish = access->writes && (access->releases || block_order->informed ||
                                          (!access->reads && block_order->barrier_time));
    if (!may_publish && !__atomic_load_n(&detector->flag_count, __ATOMIC_RELAXED)) return;
    FlagShard *shard = shard_of(detector, access->address);
    pthread_mutex_lock(&shard->lock);
    const Flag *line =
        !detector->far_releases && !access->writes && access->observes && access->address % 4 == 0
            ? map_get(&shard->flags, line_key(access->address))
            : NULL;
    if (line) warp_order_learn_reads(warp_order, line->reads);
    if (access_level(warp_order, access, LEVEL_DEVICE, &shard->flags))
        __atomic_fetch_add(&detector->flag_count, 1, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&shard->lock);
}

void flag_access(WarpOrder *warp_order, const FlagAccess *access) {
    BlockOrder *block_order = warp_order->block;
    // All the lanes of an OpenMP thread store to a lock, but only the first has taken it.
    FlagAccess first;
    if (UNLIKELY(block_order->detector->warps_are_threads) && access->writes && !access->reads &&
        access->lanes == UINT32_MAX) {
        first = *access;
        first.lanes = 1;
        access = &first;
    }
    if (block_order->detector->far_hand_offs) {
        block_order->informed |= access_level(warp_order, access, LEVEL_BLOCK, &block_order->flags);
        if (access->level >= LEVEL_CLUSTER && block_order->detector->cluster_size > 1)
            block_order->leader->informed |=
                access_level(warp_order, access, LEVEL_CLUSTER, &block_order->leader->flags);
    }
    if (access->level == LEVEL_DEVICE && !access->in_cluster) access_far(warp_order, access);
}

void detector_begin(Detector *detector) {
    static u32 launches;
    launches = launches % (UINT32_MAX / 2) + 1;
    detector->stamp = launches * 2; // the low bit of a line's stamp is its lock
    detector->spilled_bytes = 0;
    detector->races.count = 0;
}

void detector_end(Detector *detector) {
    for (u32 i = 0; detector->flag_count && i < FLAG_SHARDS; i++)
        flags_free(&detector->shards[i].flags);
    detector->flag_count = 0;
}
