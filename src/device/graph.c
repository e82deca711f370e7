// Each node runs on a queue of its own, which waits only for the node's dependencies.
#include "device/graph.h"

#include "device/background.h"
#include "device/conditional.h"
#include "device/launch.h"
#include "device/shuffle.h"

#include <string.h>

size_t nodes_find(const Nodes *nodes, const Node *node) {
    size_t at = 0;
    while (at < nodes->count && nodes->items[at] != node) at++;
    return at;
}

void nodes_add(Nodes *nodes, Node *node) {
    if (nodes_find(nodes, node) == nodes->count) VEC_PUSH(nodes, node);
}

void nodes_remove(Nodes *nodes, const Node *node) {
    size_t at = nodes_find(nodes, node);
    if (at < nodes->count)
        memmove(nodes->items + at, nodes->items + at + 1, (--nodes->count - at) * sizeof(Node *));
}

Graph *graph_new(HandleKind kind) { return handle_new(kind, sizeof(Graph)); }

static void release_work(Node *node) {
    if (node->work.kind == WORK_GRAPH) graph_destroy(node->work.graph);
    if (node->work.kind == WORK_CONDITIONAL) conditional_release(node->work.conditional);
    work_free(&node->work);
    free(node->arguments);
    node->arguments = NULL;
}

void node_set_work(Node *node, const Work *work) {
    Work copy = work_copy(work);
    if (work->kind == WORK_COPY) copy_keep(&copy.copy.transfer);
    if (work->kind == WORK_GRAPH) copy.graph = graph_copy(work->graph, HANDLE_GRAPH);
    if (work->kind == WORK_CONDITIONAL) copy.conditional = conditional_copy(work->conditional);
    release_work(node);
    node->work = copy;
}

Node *node_add(Graph *graph, Node *const *dependencies, size_t count, const Work *work) {
    Node *node = handle_new(HANDLE_NODE, sizeof *node);
    node->graph = graph;
    node_set_work(node, work);
    for (size_t i = 0; i < count; i++) VEC_PUSH(&node->dependencies, dependencies[i]);
    VEC_PUSH(&graph->nodes, node);
    return node;
}

static void node_free(Node *node) {
    release_work(node);
    VEC_FREE(&node->dependencies);
    VEC_FREE(&node->dependents);
    handle_destroy(node);
}

void node_destroy(Node *node) {
    nodes_remove(&node->graph->nodes, node);
    VEC_EACH (other, &node->graph->nodes) nodes_remove(&(*other)->dependencies, node);
    node_free(node);
}

Node *node_copy_in(const Graph *copy, const Node *original) {
    VEC_EACH (node, &copy->nodes) {
        if ((*node)->original == original->handle.serial) return *node;
        if ((*node)->work.kind != WORK_CONDITIONAL) continue;
        VEC_EACH (body, &(*node)->work.conditional->bodies) {
            Node *found = node_copy_in(*body, original);
            if (found) return found;
        }
    }
    return NULL;
}

bool graph_has_conditionals(const Graph *graph) {
    VEC_EACH (node, &graph->nodes)
        if ((*node)->work.kind == WORK_CONDITIONAL) return true;
    return false;
}

Graph *graph_copy(const Graph *graph, HandleKind kind) {
    Graph *copy = graph_new(kind);
    Map copies = {0};
    VEC_EACH (node, &graph->nodes) {
        Node *made = node_add(copy, (*node)->dependencies.items, (*node)->dependencies.count,
                              &(*node)->work);
        made->original = (*node)->handle.serial;
        made->disabled = (*node)->disabled;
        map_put(&copies, (uintptr_t)*node, made);
    }
    VEC_EACH (node, &copy->nodes)
        VEC_EACH (dependency, &(*node)->dependencies)
            *dependency = map_get(&copies, (uintptr_t)*dependency);
    map_free(&copies);
    VEC_EACH (object, &graph->objects) {
        (*object)->references++;
        VEC_PUSH(&copy->objects, *object);
    }
    return copy;
}

void user_object_release(UserObject *object, u32 count) {
    if ((object->references -= count)) return;
    handle_destroy(object);
    call_back(object->destroy, object->data);
}

typedef struct KeptObject {
    UserObject *object;
    Clock until;
} KeptObject;

static VEC(KeptObject) kept_objects;

// A destructor runs without the lock, so the list may change under it.
void graphs_release_objects(void) {
    for (size_t i = 0; i < kept_objects.count; i++) {
        KeptObject kept = kept_objects.items[i];
        if (agenda_has(&host_agenda, &kept.until)) continue;
        kept_objects.items[i--] = kept_objects.items[--kept_objects.count];
        clock_free(&kept.until);
        user_object_release(kept.object, 1);
    }
}

void graph_destroy(Graph *graph) {
    VEC_EACH (node, &graph->nodes) node_free(*node);
    VEC_EACH (object, &graph->objects) {
        VEC_PUSH(&kept_objects, (KeptObject){.object = *object});
        clock_set(&VEC_LAST(&kept_objects).until, &graph->last_launch);
    }
    VEC_EACH (condition, &graph->conditions) condition_release(*condition);
    VEC_FREE(&graph->conditions);
    graphs_release_objects();
    clock_free(&graph->last_launch);
    VEC_FREE(&graph->nodes);
    VEC_FREE(&graph->objects);
    handle_destroy(graph);
}

// Each node after its dependencies, in the seed's order; without those on or behind a cycle.
static Nodes sorted(Graph *graph) {
    Nodes order = {0};
    VEC_EACH (node, &graph->nodes) (*node)->dependents.count = 0;
    VEC_EACH (node, &graph->nodes) {
        VEC_EACH (dependency, &(*node)->dependencies) VEC_PUSH(&(*dependency)->dependents, *node);
        if (!((*node)->unfinished = (u32)(*node)->dependencies.count)) VEC_PUSH(&order, *node);
    }
    for (size_t done = 0; done < order.count; done++) {
        Node **chosen = &order.items[done + shuffle_pick(order.count - done)], *node = *chosen;
        *chosen = order.items[done];
        order.items[done] = node;
        VEC_EACH (dependent, &node->dependents)
            if (!--(*dependent)->unfinished) VEC_PUSH(&order, *dependent);
    }
    return order;
}

bool graph_has_cycle(Graph *graph) {
    Nodes order = sorted(graph);
    bool cyclic = order.count < graph->nodes.count;
    VEC_FREE(&order);
    return cyclic;
}

static void free_last_allocations(const Graph *graph, Queue *queue) {
    VEC_EACH (node, &graph->nodes) {
        if ((*node)->work.kind != WORK_ALLOCATE) continue;
        Work work = work_new(WORK_FREE);
        work.address = (*node)->work.address;
        work.if_allocated = true;
        queue_submit(queue, &work);
    }
}

// A programmatic edge is not told apart from the node's other edges, so it is known only where it
// is the one that comes from a kernel.
static Moment launch_ahead_of(const Node *node) {
    Moment ahead = {0};
    VEC_EACH (dependency, &node->dependencies) {
        if ((*dependency)->launched.tick && ahead.tick) return (Moment){0};
        if ((*dependency)->launched.tick) ahead = (*dependency)->launched;
    }
    return ahead;
}

// The body of a conditional node has an agenda of its own, and no events.
static Status issue(const Work *work, Queue *queue, Agenda *agenda) {
    if (agenda == &host_agenda || work->kind == WORK_NOTHING) return queue_submit(queue, work);
    return work->kind == WORK_GRAPH ? graph_run(work->graph, queue, agenda)
                                    : agenda_issue(agenda, work, queue, HOLD_NONE);
}

static Status run_node(Node *node, Agenda *agenda, const Clock *start, Status so_far) {
    Queue *own = queue_create(QUEUE_GRAPH_NODE, node->work.device, node->work.occasion.stack);
    Status status = so_far;
    node->work.occasion.in_graph = true;
    if (!node->dependencies.count) order_wait(own, start);
    VEC_EACH (dependency, &node->dependencies) order_wait(own, &(*dependency)->clock);
    order_set_latest_launch(own, launch_ahead_of(node));
    if (!node->disabled && !so_far)
        status = issue(&node->work, own, agenda);
    else if (!node->disabled && node->work.kind == WORK_LAUNCH)
        launch_refuse(&node->work);
    order_record(&node->clock, own);
    node->launched = node->work.kind == WORK_LAUNCH ? order_latest(own) : (Moment){0};
    queue_destroy(own);
    return status;
}

Status graph_run(Graph *graph, Queue *queue, Agenda *agenda) {
    Nodes order = sorted(graph);
    Clock start = {0};
    Status status = STATUS_OK;
    order_wait(queue, &graph->last_launch);
    if (graph->flags & GRAPH_FREE_ON_LAUNCH) free_last_allocations(graph, queue);
    if (!graph->is_body) conditions_reset(graph, queue);
    order_record(&start, queue);
    VEC_EACH (node, &order) status = run_node(*node, agenda, &start, status);
    VEC_EACH (node, &order) {
        if (!(*node)->dependents.count) order_wait(queue, &(*node)->clock);
        clock_free(&(*node)->clock);
    }
    order_set_latest_launch(queue, (Moment){0});
    order_record(&graph->last_launch, queue);
    clock_free(&start);
    VEC_FREE(&order);
    return status;
}
