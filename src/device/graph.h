// Graphs of work. An executable graph is a copy with handles of its own.
#pragma once
#include "device/agenda.h"
#include "device/stream.h"

typedef struct Node {
    Handle handle;
    struct Graph *graph;
    Work work; // with data of its own; a child graph is its own copy too
    Nodes dependencies;
    u64 original; // the serial of the node that it is a copy of
    bool disabled;
    void **arguments; // made when the program asks for a launch's parameters
    Clock clock;      // while the graph runs
    Moment launched;  // likewise, if it is a launch
    u32 unfinished;   // likewise, or while it is sorted
    Nodes dependents; // likewise
} Node;

typedef struct UserObject {
    Handle handle;
    void *data;
    void (*destroy)(void *data);
    u32 references;
} UserObject;

typedef struct Graph {
    Handle handle;
    Nodes nodes;
    VEC(UserObject *) objects;               // once for each reference
    VEC(struct GraphCondition *) conditions; // that were created for it
    bool is_body;                            // of a conditional node
    struct Graph *executable;                // the latest that was made from it
    u64 executable_serial;
    u64 flags;         // of an executable
    Clock last_launch; // likewise, which its next one follows
} Graph;

enum { GRAPH_FREE_ON_LAUNCH = 1 };

Graph *graph_new(HandleKind kind);
Graph *graph_copy(const Graph *graph, HandleKind kind);
void graph_destroy(Graph *graph);
bool graph_has_cycle(Graph *graph);
bool graph_has_conditionals(const Graph *graph);
Status graph_run(Graph *graph, Queue *queue, Agenda *agenda); // issues its nodes
// Releases the user objects that destroyed graphs have kept for their last launch, if that has
// ended.
void graphs_release_objects(void);

// The dependencies are nodes of that graph.
Node *node_add(Graph *graph, Node *const *dependencies, size_t count, const Work *work);
void node_set_work(Node *node, const Work *work);
void node_destroy(Node *node);
Node *node_copy_in(const Graph *copy, const Node *original); // NULL if there is none

// The position of a node in a list, or the list's length.
size_t nodes_find(const Nodes *nodes, const Node *node);
void nodes_add(Nodes *nodes, Node *node); // unless it is there
void nodes_remove(Nodes *nodes, const Node *node);

void user_object_release(UserObject *object, u32 count);
