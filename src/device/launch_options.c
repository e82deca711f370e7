#include "device/launch_options.h"

#include "base/settings.h"
#include "check/words.h"
#include "code/decode/decode.h"

#include <string.h>

static bool has_read_only;

void launch_watch_read_only(void) { has_read_only = true; }

static void check_writable(Allocation *allocation, u64 begin, u64 end, u32 element_size,
                           const Place *place) {
    (void)begin, (void)end, (void)element_size;
    if (!memory_is_read_only(allocation)) return;
    u64 key = hash_place(hash_mix(FINDING_HOST_POINTER, MEMORY_REGISTERED), place);
    if (finding_repeat(key, 1)) return;
    Finding *finding = finding_new(FINDING_HOST_POINTER, SEVERITY_ERROR,
                                   "a kernel writes host memory that was registered as read-only");
    finding_at_device(finding, "write", place, "written here");
    finding_at_allocation(finding, allocation);
    finding_help(finding, "register it without cudaHostRegisterReadOnly, or write elsewhere");
    finding_send(finding, key, 1);
}

static bool is_dependency_wait(const PtxInstruction *instruction) {
    return decode(instruction)->opcode == OPCODE_GRIDDEPCONTROL_WAIT && !instruction->guard;
}

// What a called function does is not followed.
static bool may_touch_global(const PtxInstruction *instruction) {
    const Decoded *decoded = decode(instruction);
    if (decoded->class == CLASS_CALL || decoded->class == CLASS_TEXTURE) return true;
    if (!(decode_effects(instruction) & (EFFECT_READS | EFFECT_WRITES))) return false;
    return decoded->space == PTX_GLOBAL || decoded->space == PTX_GENERIC ||
           decoded->source_space == PTX_GLOBAL;
}

typedef VEC(u32) InstructionIndices;

static void push_successors(InstructionIndices *pending, const PtxInstruction *instruction,
                            u32 index) {
    InstructionClass class = decode(instruction)->class;
    bool leaves = class == CLASS_BRANCH || class == CLASS_RETURN || class == CLASS_TRAP;
    if (!leaves || instruction->guard) VEC_PUSH(pending, index + 1);
    for (u32 i = 0; class == CLASS_BRANCH && i < instruction->operand_count; i++) {
        const PtxOperand *target = &instruction->operands[i];
        if (target->kind == PTX_OPERAND_LABEL) VEC_PUSH(pending, target->index);
        for (u32 j = 0; target->kind == PTX_OPERAND_LIST && j < target->count; j++)
            VEC_PUSH(pending, target->items[j].index);
    }
}

bool kernel_may_touch_early(const Kernel *kernel) {
    Error error;
    const PtxBody *body = ptx_body(kernel->function, &error);
    bool found = false;
    bool *seen = xalloc(body->instruction_count + 1);
    InstructionIndices pending = {0};
    VEC_PUSH(&pending, 0);
    while (pending.count && !found) {
        u32 index = pending.items[--pending.count];
        const PtxInstruction *instruction = &body->instructions[index];
        if (index == body->instruction_count || seen[index] || is_dependency_wait(instruction))
            continue;
        seen[index] = true;
        found = may_touch_global(instruction);
        push_successors(&pending, instruction, index);
    }
    VEC_FREE(&pending);
    free(seen);
    return found;
}

void launch_heed_options(Launch *launch) {
    device_note_launch(device_at(launch->device), launch);
    if (launch->filtered) return;
    if (has_read_only) launch->on_store = check_writable;
}
