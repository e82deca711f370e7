// Adds a statement to code that is already compiled.
//
// The compiler has unrolled loops and copied branches, so a gap between two statements is not one
// place in the PTX. But it keeps accesses, barriers and tests in their order, and gives each its
// line. We call those anchors. Each thread notes in a register which statement of the block its
// last anchor was in. At the next anchor it runs the remedy if the source leads from the one to the
// other through the gap.
#include "check/fix/change.h"

#include "code/decode/definitions.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_RANKS = 64 };

static const char *const remedy_ptx[] = {
#define REMEDY(id, ...) PTX_OF(__VA_ARGS__),
#define PTX_OF(source, ptx) ptx
#include "check/fix/remedies.def"
};

// Where an instruction is, seen from the block.
typedef struct Anchor {
    bool is_anchor;
    bool restarts; // it begins the next round of an unrolled loop
    u32 child;     // the number of the block's statement that it is in; 0 outside the block
    u32 call;      // tells apart the places where the block's function is inlined
} Anchor;

typedef struct Patcher {
    KernelSource *source;
    const PtxBody *body;
    bool follows_global; // else plain accesses to global memory, which get moved, are no anchors
    size_t change_count;
    u32 threads; // of a block
    const Change *change;
    // The children that have anchors. A thread's register holds an index into this.
    u32 ranks[MOST_RANKS], rank_count;
} Patcher;

static bool is_anchor(const Patcher *patcher, const PtxInstruction *instruction) {
    const Decoded *decoded = decode(instruction);
    switch (decoded->class) {
    case CLASS_ACCESS:
        if (decoded->space == PTX_GLOBAL && decoded->semantics == SEMANTICS_WEAK)
            return patcher->follows_global && decoded->proxy != PROXY_READ_ONLY;
        return decoded->space <= PTX_SHARED && decoded->space != PTX_CONST;
    case CLASS_BRANCH: return instruction->guard;
    case CLASS_TRANSFER:
    case CLASS_FENCE:
    case CLASS_BARRIER:
    case CLASS_COLLECTIVE:
    case CLASS_CALL:
    case CLASS_RETURN: return true;
    default: return false;
    }
}

// The one of a place and its callers that is in the block's function, or NULL.
static const Place *frame_in_function(const Patcher *patcher, const Place *place) {
    for (; place; place = place->caller) {
        const Statement *statement = statement_of(patcher->source, place);
        if (statement && statement->function == patcher->change->statement->function) break;
    }
    return place;
}

static const Statement *outermost_function(const Patcher *patcher, const Place *place) {
    while (place->caller) place = place->caller;
    const Statement *statement = statement_of(patcher->source, place);
    return statement ? statement->function : NULL;
}

static u32 hash_callers(const Place *frame) {
    u32 hash = 0;
    for (const Place *call = frame->caller; call; call = call->caller)
        hash = (u32)hash_mix(hash, (u64)call->line << 32 | call->column);
    return hash;
}

static bool branches_back(const PtxInstruction *instruction, u32 index) {
    return decode(instruction)->opcode == OPCODE_BRA && instruction->operands->index <= index;
}

// Where a loop is wholly unrolled and only one of its statements has anchors, nothing shows that a
// round has ended. The next is taken to begin where the first anchor's place comes again.
static void mark_rounds(const PtxBody *body, Anchor *anchors) {
    const PtxInstruction *opening = NULL;
    u32 last = 0;
    for (u32 i = 0; i < body->instruction_count; i++) {
        if (!anchors[i].is_anchor) continue;
        const PtxInstruction *now = &body->instructions[i], *before = &body->instructions[last];
        if (!anchors[last].child || anchors[last].call != anchors[i].call || !opening)
            opening = anchors[i].child ? now : NULL;
        else if (now->place == opening->place)
            anchors[i].restarts = !branches_back(now, i) && (before->place != now->place ||
                                                             decode(before)->opcode == OPCODE_ST ||
                                                             branches_back(before, last));
        last = i;
    }
}

// Inlined code may name no caller, and with -G it never does. It is then taken to belong to the
// same call as the code before it.
static Anchor *find_anchors(Patcher *patcher) {
    const PtxBody *body = patcher->body;
    Anchor *anchors = xalloc((body->instruction_count + 1) * sizeof *anchors);
    const Statement *block = patcher->change->statement, *own = NULL, *statement = NULL;
    u32 call = 0, only_child = 0;
    bool hides_rounds = statement_is_loop_body(block);
    for (u32 i = 0; i < body->instruction_count; i++) {
        const PtxInstruction *instruction = &body->instructions[i];
        const Place *frame = frame_in_function(patcher, instruction->place);
        const Statement *outermost = outermost_function(patcher, instruction->place);
        if (!own) own = outermost;
        bool lacks_caller = outermost != own;
        if (frame || !lacks_caller) statement = frame ? statement_of(patcher->source, frame) : NULL;
        if (frame && !lacks_caller) call = hash_callers(frame);
        bool returns = decode(instruction)->class == CLASS_RETURN;
        // The line of a brace says nothing.
        if (!is_anchor(patcher, instruction) || (statement == block && !returns)) continue;
        const Statement *child = returns ? NULL : statement_child(block, statement);
        anchors[i] = (Anchor){true, .child = child ? child->number : 0, .call = child ? call : 0};
        if (child && !only_child) only_child = child->number;
        hides_rounds &= child ? child->number == only_child
                              : statement != block->parent || !branches_back(instruction, i);
    }
    if (hides_rounds) mark_rounds(body, anchors);
    return anchors;
}

static u32 rank_of(Patcher *patcher, u32 child) {
    u32 rank = 0;
    while (rank < patcher->rank_count && patcher->ranks[rank] != child) rank++;
    if (rank == patcher->rank_count && rank < MOST_RANKS)
        patcher->ranks[patcher->rank_count++] = child;
    return rank;
}

// Whether a thread surely passes the gap on its way out of the block from this child.
static bool passes_leaving(const Change *change, u32 child) {
    for (u32 next = child; child && next <= change->gap; next++)
        if (statement_may_leave(change->statement->children.items[next - 1])) return false;
    return child && child <= change->gap;
}

static bool passes(const Change *change, u32 from, const Anchor *to, bool same_call) {
    bool goes_on = same_call && from && (from < to->child || (from == to->child && !to->restarts));
    if (goes_on) return from <= change->gap && change->gap < to->child;
    return passes_leaving(change, from) || to->child > change->gap;
}

// Whether threads may go round the gap by an `if`, a `continue` or a `break`.
static bool may_be_skipped(const Statement *block, u32 gap) {
    for (u32 i = 0; statement_is_loop_body(block) && i < gap; i++)
        if (statement_may_leave(block->children.items[i])) return true;
    return block->kind == STATEMENT_IF ||
           (block->parent && may_be_skipped(block->parent, block->number - 1));
}

// The trial's barriers can meet from different instructions, so they trap where real ones would be
// divergent: if some thread is at the barrier of another change, or has gone round a branch and
// exited.
static const char *remedy_text(const Patcher *patcher, size_t number) {
    const char *text = remedy_ptx[patcher->change->remedy];
    if (patcher->change->remedy != REMEDY_BLOCK_BARRIER) return text;
    for (size_t bit = 1; bit < patcher->change_count; bit *= 2)
        text =
            xformat("%s setp.ne.u32 %%fix_p, %zu, 0; barrier.red.or.pred %%fix_p, 0, %%fix_p; %s",
                    text, number & bit, number & bit ? "" : "@%fix_p trap;");
    if (!may_be_skipped(patcher->change->statement, patcher->change->gap)) return text;
    return xformat("%s setp.eq.u32 %%fix_p, 0, 0; barrier.red.popc.u32 %%fix_a, 0, %%fix_p;"
                   "setp.ne.u32 %%fix_p, %%fix_a, %u; @%%fix_p trap;",
                   text, patcher->threads);
}

static char *text_at_anchor(Patcher *patcher, const Anchor *anchor, size_t number) {
    u64 masks[2] = {0};
    for (u32 same_call = 0; same_call < 2; same_call++)
        for (u32 rank = 0; rank < patcher->rank_count; rank++)
            masks[same_call] |=
                (u64)passes(patcher->change, patcher->ranks[rank], anchor, same_call) << rank;
    return xformat(
        "setp.eq.u32 %%fix_p, %%fix_call%zu, %u;"
        "selp.b64 %%fix_wide, %#" PRIx64 ", %#" PRIx64 ", %%fix_p;"
        "shr.b64 %%fix_wide, %%fix_wide, %%fix_last%zu; and.b64 %%fix_wide, %%fix_wide, 1;"
        "mov.u32 %%fix_call%zu, %u; mov.u32 %%fix_last%zu, %u;"
        "{ setp.eq.b64 %%fix_p, %%fix_wide, 0; @%%fix_p bra fix_end; %s fix_end: }",
        number, anchor->call, masks[1], masks[0], number, number, anchor->call, number,
        rank_of(patcher, anchor->child), remedy_text(patcher, number));
}

// Adds to the text that goes before each instruction. False if the block has too many statements.
static bool add_statement(Patcher *patcher, size_t number, char **texts) {
    Arena scratch = {0};
    const bool *targets = find_branch_targets(patcher->body, &scratch);
    Anchor *anchors = find_anchors(patcher);
    const Anchor *last = NULL; // that every thread has just passed
    u32 count = patcher->body->instruction_count;
    patcher->rank_count = 1;
    for (u32 i = 0; i < count; i++)
        if (anchors[i].is_anchor && rank_of(patcher, anchors[i].child) == MOST_RANKS) return false;
    for (u32 i = 0; i < count && patcher->rank_count > 1; i++) {
        const Anchor *anchor = &anchors[i];
        if (targets[i]) last = NULL;
        if (!anchor->is_anchor) continue;
        if (!last || last->child != anchor->child || last->call != anchor->call || anchor->restarts)
            texts[i] = xformat("%s%s", texts[i] ?: "", text_at_anchor(patcher, anchor, number));
        last = anchor;
    }
    return true;
}

// The race check asks no more of an atomic update than that its load and its store are strong.
static PtxSplice make_strong(const PtxInstruction *access) {
    const char *qualifiers = strchr(access->text, '.');
    size_t removed = decode(access)->semantics == SEMANTICS_VOLATILE ? strlen(".volatile") : 0;
    return (PtxSplice){qualifiers, (u32)removed, ".relaxed.gpu"};
}

static char *preamble_for(size_t count) {
    char *text = xformat(".reg .pred %%fix_p; .reg .b64 %%fix_wide;"
                         ".reg .b32 %%fix_a, %%fix_b, %%fix_last<%zu>, %%fix_call<%zu>;",
                         count, count);
    for (size_t i = 0; i < count; i++)
        text = xformat("%s mov.u32 %%fix_last%zu, 0; mov.u32 %%fix_call%zu, 0;", text, i, i);
    return text;
}

static int by_remedy(const void *a, const void *b) {
    return (int)((const Change *)a)->remedy - (int)((const Change *)b)->remedy;
}

Kernel *patch_kernel(KernelSource *source, const RacyLaunch *launch, const Changes *changes) {
    Error unused;
    Patcher patcher = {source, .change_count = changes->count,
                       .threads = (u32)volume(launch->info->block)};
    Map strong = {0};
    qsort(changes->items, changes->count, sizeof(Change), by_remedy);
    VEC_EACH (race, launch->races) patcher.follows_global |= !race->in_shared;
    VEC_EACH (change, changes) {
        ElementUpdate update = change->remedy == REMEDY_ATOMIC
                                   ? update_of(source, change->statement)
                                   : (ElementUpdate){0};
        VEC_EACH (access, &update.accesses) map_put(&strong, (uintptr_t)*access, change);
    }
    for (u32 i = 0; i < launch->kernel->reachable_count; i++) {
        const PtxFunction *function = launch->kernel->reachable[i];
        const PtxBody *body = patcher.body = ptx_body(function, &unused);
        char **texts = xalloc((body->instruction_count + 1) * sizeof *texts);
        VEC_EACH (change, changes) {
            patcher.change = change;
            if (change->remedy != REMEDY_ATOMIC &&
                !add_statement(&patcher, (size_t)(change - changes->items), texts))
                return NULL;
        }
        VEC(PtxSplice) splices = {0};
        for (u32 k = 0; k < body->instruction_count; k++) {
            const PtxInstruction *instruction = &body->instructions[k];
            if (texts[k]) VEC_PUSH(&splices, (PtxSplice){instruction->text, 0, texts[k]});
            if (map_get(&strong, (uintptr_t)instruction))
                VEC_PUSH(&splices, make_strong(instruction));
        }
        if (splices.count)
            ptx_splice(function, preamble_for(changes->count), splices.items, splices.count);
    }
    return module_kernel_anew(launch->kernel, &unused);
}
