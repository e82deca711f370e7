#include "code/ptx/locals.h"

#include "base/text.h"
#include "code/ptx/parser.h"

#include <ctype.h>

typedef struct LocalsWalk {
    ParsedUnit *unit;
    const PtxFunction *function;
    const PtxBody *body;
    VEC(DebugFrame) frames;
    VEC(DebugLocal) locals;
} LocalsWalk;

static bool find_index(const PtxFunction *function, Substring name, u32 *index) {
    const ParsedUnit *unit = (const ParsedUnit *)function->module;
    const u32 *found = map_get(&unit->debug_names, debug_name_key(function, name));
    if (found) *index = *found;
    return found;
}

bool debug_label_index(const PtxFunction *function, const char *name, u32 *instruction) {
    return find_index(function, text_of(name), instruction);
}

// Narrows the range to that between two labels. False if one is unknown.
static bool narrow(const LocalsWalk *walk, const char *begin, const char *end, DebugLocal *range) {
    u32 from = 0, to = 0;
    if (!begin || !end || !debug_label_index(walk->function, begin, &from) ||
        !debug_label_index(walk->function, end, &to))
        return false;
    range->begin = MAX(range->begin, from);
    range->end = MIN(range->end, to);
    return true;
}

// "%rd12" is number 12 of the range "%rd".
bool debug_register_index(const PtxFunction *function, const PtxBody *body, const char *name,
                          u32 *reg) {
    size_t length = strlen(name);
    while (length && isdigit((u8)name[length - 1])) length--;
    if (!name[length] || !find_index(function, (Substring){name, length}, reg)) return false;
    *reg += (u32)strtoul(name + length, NULL, 10);
    return *reg < body->register_count;
}

static const PtxVariable *find_holder(const LocalsWalk *walk, const char *name) {
    for (u32 i = 0; i < walk->body->variable_count; i++)
        if (same_text(walk->body->variables[i]->name, name)) return walk->body->variables[i];
    for (u32 i = 0; i < walk->function->param_count; i++)
        if (same_text(walk->function->params[i]->name, name)) return walk->function->params[i];
    return NULL;
}

static void add_variable(LocalsWalk *walk, const DebugEntry *entry, DebugLocal scope) {
    scope.name = debug_name_of(entry);
    scope.type = debug_type_of(entry);
    for (const DebugHome *home = entry->homes; home && scope.name && scope.type;
         home = home->next) {
        DebugLocal local = scope;
        local.offset = home->offset;
        if (home->begin && !narrow(walk, home->begin, home->end, &local)) continue;
        if (home->in_register
                ? debug_register_index(walk->function, walk->body, home->name, &local.reg)
                : (local.holder = find_holder(walk, home->name)) != NULL)
            VEC_PUSH(&walk->locals, local);
    }
}

static const char *file_of(const LocalsWalk *walk, const DebugEntry *function) {
    for (int steps = 0; !function->file && function->origin && steps < 4; steps++)
        function = function->origin;
    return map_get(&walk->unit->files, function->file);
}

// `scope` has the range and the frame of what encloses the entry.
static void add_scope(LocalsWalk *walk, const DebugEntry *entry, DebugLocal scope) {
    if (!narrow(walk, entry->begin, entry->end, &scope)) return;
    if (entry->tag != DEBUG_BLOCK)
        scope.frame = (u32)VEC_PUSH(&walk->frames,
                                    (DebugFrame){scope.begin, scope.end, file_of(walk, entry)});
    for (const DebugEntry *child = entry->child; child; child = child->sibling)
        if (child->tag == DEBUG_PARAMETER || child->tag == DEBUG_VARIABLE)
            add_variable(walk, child, scope);
    for (const DebugEntry *child = entry->child; child; child = child->sibling)
        if (child->tag == DEBUG_BLOCK || child->tag == DEBUG_INLINED_CALL)
            add_scope(walk, child, scope);
}

DebugLocals debug_locals(const PtxFunction *function, const PtxBody *body, Arena *arena) {
    const DebugEntry *entry = debug_function(function);
    if (!entry) return (DebugLocals){0};
    LocalsWalk walk = {(ParsedUnit *)function->module, function, body, {0}, {0}};
    pthread_mutex_lock(&walk.unit->lock);
    add_scope(&walk, entry, (DebugLocal){.end = body->instruction_count});
    pthread_mutex_unlock(&walk.unit->lock);
    DebugLocals found = {ARENA_COPY_VEC(arena, &walk.frames), ARENA_COPY_VEC(arena, &walk.locals),
                         (u32)walk.frames.count, (u32)walk.locals.count};
    VEC_FREE(&walk.frames);
    VEC_FREE(&walk.locals);
    return found;
}
