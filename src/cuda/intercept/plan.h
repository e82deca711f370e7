// An executable graph as warpgrind launches it: node by node, so that each is checked. Under the
// API lock.
#pragma once
#include "cuda/intercept/graph_notes.h"

// Of CUgraphNodeType, beside those of NodeType.
enum { NODE_SIGNAL_SEMAPHORES = 8, NODE_AWAIT_SEMAPHORES, NODE_OPERATIONS = 12 };

// Those of a kernel node that its launch must keep.
static const u32 launch_attributes[] = {ATTRIBUTE_COOPERATIVE, ATTRIBUTE_CLUSTER};

typedef struct PlanStep {
    GpuNode *original, *node; // the program's, and its copy
    u32 type;
    bool is_disabled;
    VEC(struct PlanStep *) needs;
    VEC(struct GraphPlan *) children; // a child graph, or the bodies of a conditional node
    NodeNote note;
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
    u64 conditions; // its table, once it has been launched; see code/module/condition.h
} GraphPlan;

GraphPlan *plan_of(const Graph *executable); // NULL if it can only be launched whole
bool kernels_may_launch_graphs(void);

// graph_whole.c. Launches the graph as it is, unchecked, if it cannot be taken apart, and then sets
// `status`. The plan may be NULL.
bool launch_whole_if_needed(const InterceptedCall *call, const GraphPlan *plan, Status *status);

// graph_branches.c
Status conditions_begin_launch(GraphPlan *plan, GpuStream *stream);
// Waits for the node's turn, and gives the body that is to run then, or NULL.
Status conditions_choose(u64 table, const PlanStep *step, GpuStream *stream, GraphPlan **body);
void conditions_free(u64 table);

// graph_run.c. That of the node whose work this thread is issuing, or NULL.
const NodeNote *running_node(void);
