// The tree of calls that a kernel has made. Lanes with one context have one call stack, so a
// context says where their frames lie, which of their local variables are alive, and whom to blame.
#pragma once
#include "base/vec.h"
#include "check/access/stack.h"
#include "code/ir/code.h"
#include "engine/cpu/native/native.h"

typedef struct CallContext {
    const struct CallContext *parent;
    const Insn *call; // in the parent
    const Code *code;
    Native *native;      // of that code, or NULL
    const Place *caller; // the call, with all above it
    u32 depth;
    StackUse stack; // on a GPU, with its own frame
    bool unsized;   // there is recursion, so the driver cannot have made room for that
    u32 base;       // of its frame, in slots
    u32 first_site, first_object;  // its code's are numbered from these
    u32 site_limit;                // above the Site.number of all its code's sites
    struct CallContext *sibling;   // another target of the same call
    struct CallContext **children; // by call
} CallContext;

// A kernel as this engine keeps it.
typedef struct Prepared {
    Program *program;
    const CallContext *root;
    bool long_running; // its last launch was worth waking the workers for
    pthread_mutex_t lock;
    VEC(CallContext *) contexts;
    Map natives; // by Code
    Arena arena;
} Prepared;

Prepared *prepared_of(Kernel *kernel, Handler (*choose)(Insn *insn));

static inline u32 context_top(const CallContext *context) {
    return context->base + context->code->register_slots + context->code->local_slots;
}

// These are thread-safe. The first gives NULL past the limits on the stack and the tree.
const CallContext *context_call(Prepared *prepared, const CallContext *parent, const Insn *call,
                                const PtxFunction *callee);
// The place with the context's calls as its callers. Never freed.
const Place *context_place(const CallContext *context, const Place *place);
const Site *context_site(Prepared *prepared, u32 site);
const Place *context_place_of_site(Prepared *prepared, u32 site);

// The context, this one or an ancestor, that a local object belongs to; NULL if it has returned.
static inline const CallContext *context_of_object(const CallContext *context, u32 object) {
    while (context && object - context->first_object >= context->code->object_count)
        context = context->parent;
    return context;
}
