// Captures and interns host call stacks.
//
// Unwinding costs microseconds, and a program launches from the same few places again and again.
// So each unwound stack is remembered together with the stack slots that held its return addresses.
// A later capture at the same stack pointer only has to see that those slots are unchanged. They
// are compared from the innermost outwards, so each one that is read belongs to a live frame.
#include "finding/stack.h"

#include "base/map.h"
#include "base/spare_stack.h"
#include "base/text.h"
#include "base/vec.h"

#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <unwind.h>

enum { MAX_FRAMES = 192, SHORTCUTS_PER_DEPTH = 32, MOST_LABELLED_FORMS = 256 };

typedef struct Stack {
    StackId id;
    u32 count;
    const Place *script;
    struct Stack *plain; // of one with a label: the stack that has its frames; else NULL
    u32 labelled_forms;  // how many have this one as `plain`
    StackLabel label;
    HostFrame frames[];
} Stack;

typedef struct Trace {
    u32 count;
    bool from_fault; // leave out the frames of the signal handler
    StackId id;
    struct {
        uintptr_t pc;
        const uintptr_t *slot; // where a call leaves pc, on machines that push it
    } frames[MAX_FRAMES];
} Trace;

// The latest traces taken at one stack pointer.
typedef struct Shortcuts {
    u32 next;
    Trace *traces[SHORTCUTS_PER_DEPTH];
} Shortcuts;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(Stack *) stacks;
static Map stack_by_hash, shortcuts_by_depth, path_by_name;

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }

__attribute__((constructor)) static void hold_lock_over_fork(void) {
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument) {
    Trace *trace = argument;
    int interrupted = 0;
    uintptr_t pc = _Unwind_GetIPInfo(context, &interrupted);
    if (!pc) return _URC_END_OF_STACK;
    if (interrupted && trace->from_fault) {
        trace->count = 0;
        trace->from_fault = false;
    }
    trace->frames[trace->count].pc = pc + (interrupted != 0); // as if it were a return address
    trace->frames[trace->count].slot = (const uintptr_t *)_Unwind_GetCFA(context) - 1;
    return ++trace->count == MAX_FRAMES ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static const char *module_path(const char *name) {
    u64 key = hash_text(name);
    char *path = map_get(&path_by_name, key);
    if (path) return path;
    path = realpath(*name ? name : "/proc/self/exe", NULL);
    if (!path) path = xformat("%s", name);
    map_put(&path_by_name, key, path);
    return path;
}

// Turns the addresses that lie in this module into offsets, which outlive its mapping.
static int claim_frames(struct dl_phdr_info *module, size_t size, void *argument) {
    (void)size;
    Stack *stack = argument;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD) continue;
        for (HostFrame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
            u64 address = frame->address - module->dlpi_addr;
            if (frame->module || address - segment->p_vaddr >= segment->p_memsz) continue;
            *frame = (HostFrame){module_path(module->dlpi_name), address};
        }
    }
    return 0;
}

static StackId intern(const Trace *trace) {
    u64 hash = 0;
    for (u32 i = 0; i < trace->count; i++) hash = hash_mix(hash, trace->frames[i].pc);
    Stack *stack = map_get(&stack_by_hash, hash);
    if (stack) return stack->id;
    stack = xalloc(sizeof *stack + trace->count * sizeof(HostFrame));
    stack->count = trace->count;
    for (u32 i = 0; i < trace->count; i++) stack->frames[i].address = trace->frames[i].pc - 1;
    dl_iterate_phdr(claim_frames, stack);
    VEC_PUSH(&stacks, stack);
    stack->id = (StackId)stacks.count;
    map_put(&stack_by_hash, hash, stack);
    return stack->id;
}

// Frame 0 is stack_capture's own call of the unwinder, whose slot does not last.
__attribute__((no_sanitize("address"))) static bool still_holds(const Trace *trace) {
    for (u32 i = 1; i < trace->count; i++)
        if (*trace->frames[i].slot != trace->frames[i].pc) return false;
    return true;
}

static StackId recall(u64 depth) {
    const Shortcuts *known = map_get(&shortcuts_by_depth, depth);
    for (u32 i = 0; known && i < SHORTCUTS_PER_DEPTH && known->traces[i]; i++)
        if (still_holds(known->traces[i])) return known->traces[i]->id;
    return 0;
}

static void remember(u64 depth, const Trace *trace) {
    Shortcuts *known = map_get(&shortcuts_by_depth, depth);
    if (!known) map_put(&shortcuts_by_depth, depth, known = xalloc(sizeof *known));
    Trace **place = &known->traces[known->next++ % SHORTCUTS_PER_DEPTH];
    if (!*place) *place = xalloc(sizeof *trace);
    **place = *trace;
}

__attribute__((noinline)) StackId stack_capture(void) {
    u64 depth = (uintptr_t)__builtin_frame_address(0);
    take_lock();
    // On a spare stack, the depth says nothing about the thread's own.
    StackId id = spare_stack_in_use() ? 0 : recall(depth);
    drop_lock();
    if (id) return id;

    Trace trace = {0};
    _Unwind_Backtrace(add_frame, &trace);
    take_lock();
    trace.id = intern(&trace);
    if (!spare_stack_in_use() && still_holds(&trace)) remember(depth, &trace);
    drop_lock();
    return trace.id;
}

// The unwinder finds the interrupted frame from the signal frame.
StackId stack_capture_signal(void) {
    Trace trace = {.from_fault = true};
    _Unwind_Backtrace(add_frame, &trace);
    take_lock();
    StackId id = intern(&trace);
    drop_lock();
    return id;
}

HostFrame stack_place_in_module(u64 address) {
    Stack *stack = xalloc(sizeof *stack + sizeof(HostFrame));
    stack->count = 1;
    stack->frames[0].address = address;
    take_lock();
    dl_iterate_phdr(claim_frames, stack);
    drop_lock();
    HostFrame frame = stack->frames[0];
    free(stack);
    return frame;
}

StackId stack_of_script(const Place *innermost) {
    take_lock();
    Stack *stack = map_get(&stack_by_hash, (uintptr_t)innermost);
    if (!stack) {
        stack = xalloc(sizeof *stack);
        stack->script = innermost;
        VEC_PUSH(&stacks, stack);
        stack->id = (StackId)stacks.count;
        map_put(&stack_by_hash, (uintptr_t)innermost, stack);
    }
    drop_lock();
    return stack->id;
}

static const Stack *find(StackId stack) {
    take_lock();
    const Stack *found = stack && stack <= stacks.count ? stacks.items[stack - 1] : NULL;
    drop_lock();
    return found;
}

StackId stack_with_label(StackId stack, const char *kind, const char *text, u64 number) {
    if (!stack) return stack;
    u64 key = hash_mix(hash_mix(hash_mix(hash_text(text), hash_text(kind)), number), stack);
    take_lock();
    Stack *base = stacks.items[stack - 1], *plain = base->plain ?: base;
    Stack *made = map_get(&stack_by_hash, key);
    if (!made && plain->labelled_forms < MOST_LABELLED_FORMS) {
        plain->labelled_forms++;
        made = xalloc(sizeof *made);
        made->plain = plain;
        made->label =
            (StackLabel){kind, xformat("%s", text), number, base->plain ? &base->label : NULL};
        VEC_PUSH(&stacks, made);
        made->id = (StackId)stacks.count;
        map_put(&stack_by_hash, key, made);
    }
    drop_lock();
    return made ? made->id : stack;
}

const StackLabel *stack_label(StackId stack) {
    const Stack *found = find(stack);
    return found && found->plain ? &found->label : NULL;
}

static const Stack *find_plain(StackId stack) {
    const Stack *found = find(stack);
    return found && found->plain ? found->plain : found;
}

const Place *stack_script(StackId stack) {
    const Stack *found = find_plain(stack);
    return found ? found->script : NULL;
}

const HostFrame *stack_frames(StackId stack, u32 *count) {
    const Stack *found = find_plain(stack);
    *count = found ? found->count : 0;
    return found ? found->frames : NULL;
}
