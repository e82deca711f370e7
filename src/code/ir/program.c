// Takes each function through lowering and the passes, and keeps the result.
#include "base/settings.h"
#include "code/ir/builder.h"

#include <string.h>

Program *program_new(Kernel *kernel, Handler (*choose)(Insn *insn)) {
    Program *program = xalloc(sizeof *program);
    program->kernel = kernel;
    program->choose = choose;
    pthread_mutex_init(&program->lock, NULL);
    program->orders = kernel->effects & EFFECT_ORDERS;
    program->gates = kernel->effects & EFFECT_GATES;
    program->copies = kernel->effects & EFFECT_ASYNC;
    program->polls = kernel->effects & EFFECT_POLLS;
    program->shares = kernel->effects & EFFECT_SHARED;
    return program;
}

void program_free(Program *program) {
    pthread_mutex_destroy(&program->lock);
    map_free(&program->codes);
    map_free(&program->fragments);
    arena_free(&program->arena);
    free(program);
}

// Copies instructions and operands side by side, which keeps a loop in few cache lines.
static const Insn *keep_insns(Lower *lower) {
    Arena *arena = &lower->program->arena;
    size_t operand_count = 0;
    VEC_EACH (insn, &lower->insns) operand_count += insn->result_count + insn->source_count;
    Insn *insns = arena_copy(arena, lower->insns.items, lower->insns.count * sizeof(Insn));
    Operand *operands = ARENA_NEW(arena, Operand, operand_count + 1);
    for (Insn *insn = insns; insn < insns + lower->insns.count; insn++) {
        size_t count = insn->result_count + insn->source_count;
        insn->arg = memcpy(operands, insn->arg, count * sizeof(Operand));
        operands += count;
        if (op_is_branch(insn->op)) insn->detail = &insns[insn->mode];
        insn->run = lower->program->choose(insn);
    }
    return insns;
}

static const u32 *keep_constants(Lower *lower) {
    size_t size = lower->constants.count * sizeof(u32);
    u8 *room = arena_alloc(&lower->program->arena, size + SLOT_BYTES);
    room += -(uintptr_t)room % SLOT_BYTES;
    return memcpy(room, lower->constants.items, size);
}

static Code *compile(Program *program, const PtxFunction *function) {
    Error error;
    Lower lower = {.program = program, .function = function, .body = ptx_body(function, &error)};
    Arena *arena = &program->arena;
    Code *code = ARENA_NEW(arena, Code, 1);
    lower_function(&lower);
    if (settings()->debugging) points_insert(&lower);
    kept_variables_find(&lower);
    flow_order(&lower);
    optimise(&lower);
    mark_strong_fences(&lower);
    watch_product_registers(&lower);
    mark_loads_used(&lower);
    if (!settings()->plain_paths) mark_calm_barriers(&lower);
    code->reach = trace_reach(&lower);
    if (!function->is_kernel &&
        (program->kernel->recurses || program->kernel->effects & EFFECT_CALLS_POINTER))
        code->saved_words = count_saved_words(&lower);
    if (function->is_kernel && !settings()->plain_paths && !settings()->debugging)
        hoist_invariants(&lower);
    code->invariant_count = lower.invariant_count;
    code->register_slots = slots_assign(&lower);

    code->function = function;
    VEC_EACH (insn, &lower.insns)
        if (insn->op == OP_CALL) insn->mode = code->call_count++;
    code->insns = keep_insns(&lower);
    code->insn_count = (u32)lower.insns.count;
    code->constants = keep_constants(&lower);
    code->local_slots = (lower.local_bytes + 3) / 4;
    code->has_alloca = lower.has_alloca;
    code->object_count = (u32)lower.objects.count;
    code->objects =
        arena_copy(arena, lower.objects.items, code->object_count * sizeof(LocalObject));
    code->site_count = (u32)lower.sites.count;
    const Site **sites = ARENA_NEW(arena, const Site *, code->site_count + 1);
    for (u32 i = 0; i < code->site_count; i++) sites[i] = lower.sites.items[i];
    code->sites = sites;
    code->block_slots = lower.block_slots;
    code->variable_count = (u32)lower.kept.count;
    code->variables = arena_copy(arena, lower.kept.items, lower.kept.count * sizeof(KeptVariable));
    code->frame_map = lower.shows_registers ? points_map_frame(&lower) : NULL;
    code->frames = lower.debug.frames;
    code->frame_count = lower.debug.frame_count;

    VEC_FREE(&lower.kept);
    VEC_FREE(&lower.insns);
    VEC_FREE(&lower.constants);
    VEC_FREE(&lower.objects);
    VEC_FREE(&lower.sites);
    map_free(&lower.constant_slots);
    map_free(&lower.homes);
    arena_free(&lower.scratch);
    return code;
}

const Code *program_code(Program *program, const PtxFunction *function) {
    pthread_mutex_lock(&program->lock);
    Code *code = map_get(&program->codes, (uintptr_t)function);
    if (!code) {
        code = compile(program, function);
        map_put(&program->codes, (uintptr_t)function, code);
    }
    pthread_mutex_unlock(&program->lock);
    return code;
}
