// Conditional nodes of graphs. A condition is a word of device memory, and the program's handle is
// its address. So cudaGraphSetConditional is a store, which every check sees.
#pragma once
#include "device/agenda.h"
#include "device/graph.h"

typedef struct GraphCondition {
    Handle handle;
    u32 references;
    Allocation *cell;
    bool has_default, has_node;
    u32 default_value;
} GraphCondition;

// Numbered as cudaGraphConditionalNodeType.
typedef enum BranchKind { BRANCH_IF, BRANCH_WHILE, BRANCH_SWITCH } BranchKind;

// The index of the body to run, if there is one with it.
static inline u32 branch_taken(BranchKind kind, u32 value) {
    return kind == BRANCH_SWITCH ? value : !value;
}

// The work of such a node. A launch that has yet to end holds a reference too.
typedef struct Conditional {
    u32 references;
    GraphCondition *condition;
    BranchKind kind;
    VEC(Graph *) bodies;
} Conditional;

GraphCondition *condition_new(Graph *graph); // which holds the first reference
GraphCondition *condition_find(u64 address); // NULL if it is no handle
void condition_release(GraphCondition *condition);
void condition_report_unset(Occasion node, Occasion created);

Conditional *conditional_new(GraphCondition *condition, BranchKind kind, u32 body_count);
Conditional *conditional_copy(const Conditional *conditional);
void conditional_release(Conditional *conditional);

// At the start of a launch: gives each condition its default, or else no value.
void conditions_reset(const Graph *graph, Queue *queue);

// One node while it runs. Its bodies are issued only once it knows which to take, to an agenda of
// its own, and its ticket takes in all of their work.
typedef struct Branching Branching;
Branching *branching_new(const Work *work, Queue *ticket);
Progress branching_advance(Branching *branching); // frees it at the end
void branching_give_up(Branching *branching, Standstill why);
