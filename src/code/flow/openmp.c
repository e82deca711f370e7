#include "code/flow/openmp.h"

#include "base/map.h"
#include "base/text.h"
#include "base/vec.h"
#include "code/ptx/ptx.h"

#include <pthread.h>

// Every such kernel keeps in this array whether each of its warps is in a simd loop.
bool kernel_is_openmp(const Kernel *kernel) {
    for (u32 i = 0; i < kernel->shared_count; i++)
        if (same_text(kernel->shared[i].name, "__nvptx_uni")) return true;
    return false;
}

static bool is_opcode(const PtxInstruction *instruction, const char *opcode, u32 operands) {
    return same_text(instruction->opcode, opcode) && instruction->operand_count == operands;
}

static bool is_fence(const PtxInstruction *instruction) {
    return is_opcode(instruction, "membar", 0) && !instruction->guard;
}

bool openmp_is_atomic(const Kernel *kernel, const PtxBody *body, u32 index) {
    const PtxInstruction *access = &body->instructions[index], *before = access;
    if (index >= body->instruction_count) return false;
    while (before > body->instructions && is_opcode(--before, "mov", 2)) continue;
    bool is_fenced = is_opcode(access, "st", 2)
                         ? is_fence(before)
                         : is_opcode(access, "ld", 2) && index + 1 < body->instruction_count &&
                               is_fence(access + 1);
    return is_fenced && kernel_is_openmp(kernel);
}

// A loop begins by asking for the lane's number. So does the code that chooses the lane for atomic
// operations, which keeps it in a register named %ustmp.
static bool enters_simd(const PtxInstruction *move) {
    return is_opcode(move, "mov", 2) && move->operands[1].kind == PTX_OPERAND_SPECIAL &&
           same_text(move->operands[1].name, "%laneid") &&
           !memmem(move->text, strcspn(move->text, ";"), "%ustmp", strlen("%ustmp"));
}

static bool leaves_simd(const PtxInstruction *instruction) {
    return starts_with(instruction->spelling, "bar.warp") || same_text(instruction->opcode, "vote");
}

static void find_simd(const PtxBody *body, Map *in_simd) {
    VEC(u32) pending = {0};
    for (u32 i = 0; body && i < body->instruction_count; i++)
        if (enters_simd(&body->instructions[i])) VEC_PUSH(&pending, i + 1);
    while (pending.count) {
        u32 at = pending.items[--pending.count];
        const PtxInstruction *step = &body->instructions[at];
        if (at == body->instruction_count || map_get(in_simd, (uintptr_t)step) || leaves_simd(step))
            continue;
        map_put(in_simd, (uintptr_t)step, in_simd);
        bool branches = is_opcode(step, "bra", 1) && step->operands->kind == PTX_OPERAND_LABEL;
        if (branches) VEC_PUSH(&pending, step->operands->index);
        if (step->guard || !(branches || is_opcode(step, "ret", 0))) VEC_PUSH(&pending, at + 1);
    }
    VEC_FREE(&pending);
}

static void release(void *in_simd) {
    map_free(in_simd);
    free(in_simd);
}

bool openmp_is_in_simd(const Kernel *kernel, const PtxInstruction *instruction) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    KernelStudy *study = &kernel->studies[STUDY_SIMD];
    Map *in_simd = __atomic_load_n(&study->result, __ATOMIC_ACQUIRE);
    if (in_simd) return map_get(in_simd, (uintptr_t)instruction);
    pthread_mutex_lock(&lock);
    if (!study->result) {
        in_simd = xalloc(sizeof *in_simd);
        for (u32 i = 0; i < kernel->reachable_count; i++)
            find_simd(ptx_body(kernel->reachable[i], &(Error){0}), in_simd);
        study->release = release;
        __atomic_store_n(&study->result, in_simd, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&lock);
    return map_get(study->result, (uintptr_t)instruction);
}
