// An executable graph as warpgrind launches it: node by node, so that each is checked. Under the
// API lock.
#pragma once
#include "cuda/intercept/intercept.h"

// Of CUgraphNodeType, beside those of NodeType.
enum { NODE_SIGNAL_SEMAPHORES = 8, NODE_AWAIT_SEMAPHORES, NODE_OPERATIONS = 12 };

typedef struct PlanStep {
    GpuNode *original, *node; // the program's, and its copy
    u32 type;
    bool is_disabled;
    VEC(struct PlanStep *) needs;
    struct GraphPlan *child;
    Clock done;
    bool is_ordered;
} PlanStep;

typedef struct GraphPlan {
    GpuGraph *graph; // a copy of the program's
    VEC(PlanStep) steps;
    VEC(PlanStep *) order;
    Map step_of;   // by the original node
    bool is_chain; // each step needs just the one before it
    // Of the outermost.
    bool frees_on_launch;
    Clock done; // its last launch
    GpuEvent *has_ended;
} GraphPlan;

GraphPlan *plan_of(const Graph *executable); // NULL if it can only be launched whole
