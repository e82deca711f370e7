// What warpgrind learns of a graph while the program builds it, and that the driver would not tell
// later. Under the API lock.
#pragma once
#include "cuda/intercept/intercept.h"
#include "cuda/intercept/library_calls.h"
#include "device/conditional.h"

typedef struct ConditionNote {
    u64 handle;
    bool has_default, is_vendors;
    u32 default_value;
    Occasion created;
} ConditionNote;

// A zeroed one says nothing.
typedef struct NodeNote {
    GpuGraph *graph;
    Occasion occasion; // that added or captured it
    CaptureMark mark;
    // Of a copy: as the model saw it then, with what it knows of the host's buffers.
    bool has_transfer;
    Transfer transfer;
    // Of a closed kernel from a call that library_calls.c follows. The call's last node also has
    // the model's work for all of it.
    const AnyArguments *library_call;
    Graph *library_work;
    // Of a conditional node.
    ConditionNote condition;
    ConditionalNode branches;
} NodeNote;

NodeNote *note_in(const GpuGraph *graph, const GpuNode *node); // NULL if there is none
void notes_forget(const GpuGraph *graph);
// Starts the note again for a node whose parameters the current call has set.
void note_renew(NodeNote *note, GpuNode *node);
bool graph_has_conditions(const GpuGraph *graph);
// The note of the node that was last captured in the stream, which is made if need be; else NULL.
NodeNote *note_captured(GpuStream *stream);

// capture.c. The mark of work that this thread issues now, outside any graph.
CaptureMark capture_mark_now(void);
CaptureMark capture_mark_node(u64 id); // for the capture's next node
