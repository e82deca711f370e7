#include "device/conditional.h"

#include "base/settings.h"
#include "check/access/lifetime.h"
#include "check/words.h"
#include "memory/defined.h"

#include <string.h>

// A loop is left after so many rounds, so that the host can go on. It may be what ends the loop.
enum { MOST_ROUNDS = 1024 };

static Map conditions; // by address

GraphCondition *condition_new(Graph *graph) {
    GraphCondition *condition = handle_new(HANDLE_CONDITION, sizeof *condition);
    condition->references = 1;
    condition->cell =
        memory_allocate(MEMORY_DEVICE, device_current()->index, sizeof(u32), NULL, call_occasion());
    condition->cell->holds_conditions = true;
    map_put(&conditions, condition->cell->base, condition);
    VEC_PUSH(&graph->conditions, condition);
    return condition;
}

GraphCondition *condition_find(u64 address) { return map_get(&conditions, address); }

void condition_release(GraphCondition *condition) {
    if (--condition->references) return;
    map_remove(&conditions, condition->cell->base);
    // A reset of the device has freed it already.
    if (condition->cell->live) {
        lifetime_end(condition->cell, call_occasion());
        lifetime_release(condition->cell);
    }
    handle_destroy(condition);
}

Conditional *conditional_new(GraphCondition *condition, BranchKind kind, u32 body_count) {
    Conditional *conditional = xalloc(sizeof *conditional);
    *conditional = (Conditional){.references = 1, .condition = condition, .kind = kind};
    condition->references++;
    while (body_count--) VEC_PUSH(&conditional->bodies, graph_new(HANDLE_GRAPH));
    return conditional;
}

Conditional *conditional_copy(const Conditional *conditional) {
    Conditional *copy = conditional_new(conditional->condition, conditional->kind, 0);
    VEC_EACH (body, &conditional->bodies) {
        VEC_PUSH(&copy->bodies, graph_copy(*body, HANDLE_GRAPH));
        VEC_LAST(&copy->bodies)->is_body = true;
    }
    return copy;
}

void conditional_release(Conditional *conditional) {
    if (--conditional->references) return;
    VEC_EACH (body, &conditional->bodies) graph_destroy(*body);
    VEC_FREE(&conditional->bodies);
    condition_release(conditional->condition);
    free(conditional);
}

static u8 *touch_cell(u64 address, Footprint *footprint, Occasion occasion, Touch touch) {
    return copy_operand(footprint, occasion, "its condition", (Pitched){.address = address},
                        sizeof(u32), 1, touch);
}

typedef struct ConditionReset {
    u64 address;
    bool has_default;
    u32 value;
} ConditionReset;

static bool reset(const void *data, Footprint *footprint, Occasion occasion) {
    const ConditionReset *wanted = data;
    u8 *cell = touch_cell(wanted->address, footprint, occasion, TOUCH_WRITE);
    if (!cell) return false;
    if (wanted->has_default)
        memcpy(cell, &wanted->value, sizeof wanted->value);
    else if (settings()->checks & CHECK_INIT)
        defined_clear(memory_near(wanted->address), 0, sizeof(u32));
    return true;
}

void conditions_reset(const Graph *graph, Queue *queue) {
    VEC_EACH (node, &graph->nodes) {
        if ((*node)->work.kind != WORK_CONDITIONAL) continue;
        const Conditional *conditional = (*node)->work.conditional;
        const GraphCondition *condition = conditional->condition;
        ConditionReset wanted = {condition->cell->base, condition->has_default,
                                 condition->default_value};
        Work work = work_new(WORK_ROUTINE);
        work.routine = reset;
        work.data = &wanted;
        work.data_size = sizeof wanted;
        queue_submit(queue, &work);
        VEC_EACH (body, &conditional->bodies) conditions_reset(*body, queue);
    }
}

struct Branching {
    Conditional *conditional;
    Occasion occasion;
    int device;
    Queue *ticket, *own;
    Agenda agenda;
    bool has_chosen, given_up;
};

Branching *branching_new(const Work *work, Queue *ticket) {
    Branching *branching = xalloc(sizeof *branching);
    *branching =
        (Branching){work->conditional, work->occasion, work->device, ticket,
                    .own = queue_create(QUEUE_GRAPH_NODE, work->device, work->occasion.stack)};
    branching->occasion.call = "a conditional node";
    branching->conditional->references++;
    order_wait(branching->own, ticket_clock(ticket));
    return branching;
}

void branching_give_up(Branching *branching, Standstill why) {
    branching->given_up = true;
    if (branching->agenda.oldest) {
        agenda_give_up(&branching->agenda, why);
        return;
    }
    Finding *finding =
        finding_new(FINDING_INCOMPLETE, SEVERITY_ERROR,
                    "the loop of a conditional node had not ended, and was given up");
    finding_at_occasion(finding, "call", branching->occasion, "the node was added here");
    finding_help(finding, "see that its body calls cudaGraphSetConditional with 0 in the end");
    finding_send(finding, hash_occasion(FINDING_INCOMPLETE, branching->occasion), 1);
}

void condition_report_unset(Occasion node, Occasion created) {
    u64 key = hash_occasion(FINDING_UNINITIALIZED, node);
    if (finding_repeat(key, 1)) return;
    Finding *finding =
        finding_new(FINDING_UNINITIALIZED, SEVERITY_ERROR,
                    "a conditional node tests a handle that nothing has set in this launch");
    finding_at_occasion(finding, "call", node, "the node was added here");
    finding_at_occasion(finding, "allocation", created, "the handle was created here");
    finding_help(finding, "call cudaGraphSetConditional in a kernel that the node depends on, or "
                          "create the handle with cudaGraphCondAssignDefault");
    finding_send(finding, key, 1);
}

static void check_is_set(const Branching *branching) {
    const GraphCondition *condition = branching->conditional->condition;
    u8 undefined[sizeof(u32)];
    Origin origin = 0;
    if (!condition->cell->live ||
        !defined_read(condition->cell, 0, sizeof undefined, undefined, &origin) || origin)
        return;
    defined_set(condition->cell, 0, sizeof undefined);
    if (!condition->cell->excused)
        condition_report_unset(branching->occasion, condition->handle.created);
}

// The body that is to run next, or NULL.
static Graph *choose(Branching *branching) {
    const Conditional *conditional = branching->conditional;
    if (device_at(branching->device)->failure || branching->given_up ||
        (branching->has_chosen && conditional->kind != BRANCH_WHILE))
        return NULL;
    branching->has_chosen = true;
    check_is_set(branching);
    Footprint *footprint = order_begin_call(branching->own, branching->occasion);
    const u8 *cell =
        touch_cell(conditional->condition->cell->base, footprint, branching->occasion, TOUCH_READ);
    u32 value = cell ? *(const u32 *)cell : 0;
    order_end(footprint);
    u32 index = branch_taken(conditional->kind, value);
    return cell && index < conditional->bodies.count ? conditional->bodies.items[index] : NULL;
}

static void end(Branching *branching) {
    Clock all = {0};
    order_record(&all, branching->own);
    ticket_takes_in(branching->ticket, &all);
    clock_free(&all);
    queue_destroy(branching->own);
    VEC_FREE(&branching->agenda.unblocked);
    conditional_release(branching->conditional);
    free(branching);
}

Progress branching_advance(Branching *branching) {
    for (u32 rounds = 0; rounds < MOST_ROUNDS; rounds++) {
        Progress progress = agenda_advance(&branching->agenda);
        progress.moved |= rounds > 0;
        if (progress.state != LAUNCH_ENDED) return progress;
        Graph *body = choose(branching);
        if (!body) {
            end(branching);
            return (Progress){.moved = true};
        }
        // After a node has failed, the rest do not run, so nothing could end a loop.
        if (graph_run(body, branching->own, &branching->agenda)) branching->given_up = true;
    }
    return (Progress){LAUNCH_BUSY, .moved = true, .watches_host = true};
}
