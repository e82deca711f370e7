// What the runtime's graph calls share.
#pragma once
#include "cuda/runtime/runtime.h"
#include "device/graph.h"

typedef struct PoolProperties {
    int allocation_type, handle_types;
    Location location;
    void *security;
    size_t limit;
    u8 reserved[56];
} PoolProperties;

// That the graph is one, and that the nodes are distinct nodes of it.
Status check_members(const Graph *graph, Node *const *nodes, size_t count);
// The executable's own copy of a node of the graph that it was made from.
Status find_copy(const Graph *executable, const Node *node, Node **copy);
