// The life of a cluster, which in most launches is one block.
#pragma once
#include "engine/cpu/state.h"

typedef enum Turn {
    TURN_FINISHED,
    TURN_WORKED,  // it has had its time, or has seen something new
    TURN_CHURNED, // it has kept seeing new things for as long as a turn may last
    TURN_POLLED,  // it saw nothing new
    TURN_BLOCKED, // every thread waits at a barrier, for good
} Turn;

Cluster *cluster_begin(Run *run, Worker *worker, u64 index);
Turn cluster_turn(Run *run, Cluster *cluster);
// Runs some of the clusters that the worker has claimed in the place of one that has finished, for
// as long as each ends in its first turn. They must be single blocks, with no hand-offs.
Turn cluster_run_on(Run *run, Worker *worker, Cluster *cluster);
void cluster_end(Run *run, Worker *worker, Cluster *cluster);

// Whether its threads are just as they were at the last call.
bool cluster_stands_still(const Run *run, Cluster *cluster);
// The linear index in the grid of a block, from the cluster's index and the block's rank in it.
u64 cluster_block_index(const Run *run, u64 cluster, u32 rank);
void clusters_trim(Worker *worker);
