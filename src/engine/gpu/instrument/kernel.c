// Runs the analyses, and writes the instrumented kernel around its steps.
#include "engine/gpu/instrument/builder.h"

enum { MOST_TEXT_BYTES = 6 << 20, OLDEST_TARGET = 75, OLDEST_VERSION = 64 };

__asm__(".pushsection .rodata\n"
        "routines: .incbin \"" WARPGRIND_INSTRUMENT "/routines.ptx\"\n"
        ".byte 0\n"
        ".globl instrument_map_kernels; .hidden instrument_map_kernels\n"
        "instrument_map_kernels: .incbin \"" WARPGRIND_INSTRUMENT "/maps.ptx\"\n"
        ".byte 0\n"
        ".popsection");
extern const char routines[] __attribute__((visibility("hidden")));

void instrument_write_preamble(FILE *out, const PtxModule *like) {
    u32 version = MAX(like->version, OLDEST_VERSION);
    fprintf(out, ".version %u.%u\n.target sm_%u\n.address_size 64\n%s", version / 10, version % 10,
            MAX(like->target, OLDEST_TARGET), routines);
}

void instrument_lay_out_shared(const InstrumentedKernel *instrumented, u32 threads,
                               u32 dynamic_shared, Table *table) {
    table->dynamic_shared = dynamic_shared;
    table->control_at = (u32)align_up(
        MAX(instrumented->dynamic_offset + dynamic_shared, instrumented->least_shared), 16);
    u32 units = (u32)align_up(table->control_at >> instrumented->shared_shift, 16);
    table->defined_at =
        table->control_at +
        (instrumented->has_control ? CONTROL_THREADS + 4 * (u32)align_up(threads, 32) : 0);
    table->cells_at = table->defined_at + (instrumented->has_defined ? units : 0);
    table->shared_end = table->cells_at + (instrumented->has_cells ? 4 * units : 0);
}

// The predicate uN says that register N holds no value. A copy passes that on; any other read is
// suspect.
static void check_assigned(Builder *builder, const PtxOperand *operand, void *guard) {
    if (register_of(builder, operand)->doubtful)
        put(builder, "%sor.pred bad, bad, u%u;", (const char *)guard, operand->index);
}

static void note_assigned(Builder *builder, const PtxOperand *operand, void *guard) {
    if (register_of(builder, operand)->doubtful)
        put(builder, "%smov.pred u%u, 0;", (const char *)guard, operand->index);
}

static void track_registers(Builder *builder, const KernelStep *step) {
    const PtxInstruction *instruction = &step->instruction;
    const PtxOperand *operands = instruction->operands;
    char *guard =
        instruction->guard
            ? (char *)builder_format(builder, "@%s ", text_of_operand(builder, instruction->guard))
            : "";
    if (instruction->guard) check_assigned(builder, instruction->guard, "");
    if (!is_copy(step)) visit_sources(builder, step, check_assigned, guard);
    if (is_copy(step) && register_of(builder, operands)->doubtful &&
        register_of(builder, operands + 1)->doubtful)
        put(builder, "%smov.pred u%u, u%u;", guard, operands[0].index, operands[1].index);
    else
        visit_results(builder, step, note_assigned, guard);
}

static void forget_registers(Builder *builder, u32 first, u32 count) {
    for (u32 i = first; i < first + count; i++)
        if (builder->registers.items[i].doubtful) put(builder, "mov.pred u%u, 1;", i);
}

static void forget_local(Builder *builder, const KernelStep *step, const Object *object) {
    u32 number = step_number(builder, step), index = (u32)(object - builder->objects.items);
    u32 first = object->offset >> builder->local.shift;
    u32 end = (u32)align_up(object->offset + object->size, 16) >> builder->local.shift;
    put(builder, "mov.u32 w0, %u; forget%u_%u: cvt.u64.u32 d0, w0; add.s64 d0, d0, local_defined;",
        first, number, index);
    put(builder,
        "st.local.u8 [d0], 0; add.s32 w0, w0, 1; setp.lt.u32 p0, w0, %u; @p0 bra forget%u_%u;", end,
        number, index);
}

// A function's local arrays live from here to there.
static void write_bracket(Builder *builder, const KernelStep *step) {
    bool enters = step->kind == STEP_ENTER;
    if (enters) forget_registers(builder, step->index, step->body->register_count);
    for (u32 i = 0; i < step->body->variable_count; i++) {
        VEC_EACH (object, &builder->objects) {
            if (object->space != PTX_LOCAL || object->variable != step->body->variables[i])
                continue;
            put(builder, "mov.pred alive%td, %d;", object - builder->objects.items, enters);
            if (enters && checks(builder, CHECK_INIT)) forget_local(builder, step, object);
            break;
        }
    }
}

static void write_unguarded(Builder *builder, const KernelStep *step) {
    switch (step->kind) {
    case STEP_EXIT: write_exit(builder); break;
    case STEP_GIVE_UP: put_give_up(builder, NULL); break;
    case STEP_ADDRESS: write_address(builder, step); break;
    case STEP_CONVERT: write_conversion(builder, step); break;
    case STEP_BARRIER: write_barrier(builder, step); break;
    case STEP_COLLECTIVE: write_collective(builder, step); break;
    case STEP_ACCESS:
        write_gathering(builder, step, NULL);
        write_access(builder, step);
        break;
    default: write_bracket(builder, step);
    }
}

static void write_step(Builder *builder, const KernelStep *step) {
    u32 number = step_number(builder, step);
    const char *guard =
        step->instruction.guard ? text_of_operand(builder, step->instruction.guard) : NULL;
    if (step->is_target) put(builder, "step%u:", number);
    track_registers(builder, step);
    if (checks(builder, CHECK_NUMERIC))
        write_numeric(builder, step, guard ? builder_format(builder, "@%s ", guard) : "");
    if (step->kind == STEP_PLAIN || step->kind == STEP_ARGUMENT) {
        if (step->decoded.opcode) put_instruction(builder, step, NULL, NULL, NULL);
    } else if (step->kind == STEP_BRANCH) {
        if (step->target <= number) write_loop_watch(builder, step);
        put(builder, "%s%s bra step%u;", guard ? "@" : "", guard ? guard : "", step->target);
    } else if (step->kind == STEP_ACCESS && !step->access.lanes) {
        write_access(builder, step);
        write_poll(builder, step);
    } else {
        if (guard)
            put(builder, "@%s%s bra skipped%u;", *guard == '!' ? "" : "!", guard + (*guard == '!'),
                number);
        write_unguarded(builder, step);
        if (guard) put(builder, "skipped%u:", number);
    }
}

static void declare_registers(Builder *builder) {
    put(builder, ".reg .pred bad, taken, marks_reads, p<4>, alive<%d>;", MOST_OBJECTS);
    put(builder,
        ".reg .b32 w<5>, thread, threads, lane, members, party, me, stamp, first_stamp, number, "
        "turns, "
        "polled, dynamic_shared, control, warp_control, shared_data, shared_defined, "
        "shared_cells;");
    put(builder, ".reg .b16 h0; .reg .b64 d<4>, verdict, param_data, local_data, local_defined;");
    for (u32 i = 0; i < builder->registers.count; i++) {
        put(builder, ".reg .%s r%u;", ptx_type_name(builder->registers.items[i].type), i);
        if (builder->registers.items[i].doubtful) put(builder, ".reg .pred u%u;", i);
    }
    VEC_EACH (step, &builder->steps) {
        u32 n = step_number(builder, step);
        static const char *const counters[] = {"sum", "last", "idle", "since"};
        for (u32 i = 0; i < COUNT_OF(counters) && may_wait(builder, step); i++)
            put(builder, ".reg .b32 %s%u; mov.b32 %s%u, 0;", counters[i], n, counters[i], n);
        if (step->kind == STEP_ACCESS && step->access.leader == n)
            put(builder, ".reg .pred ok%u; .reg .b32 a%u; .reg .b64 o%u, e%u;", n, n, n, n);
    }
}

// The assembler drops whatever of this is not used.
static void write_identity(Builder *builder) {
    put(builder,
        "mov.u32 w0, %%tid.z; mov.u32 w1, %%ntid.y; mov.u32 w2, %%tid.y; mad.lo.s32 w0, w0, "
        "w1, w2;");
    put(builder, "mov.u32 w3, %%ntid.x; mov.u32 w2, %%tid.x; mad.lo.s32 thread, w0, w3, w2;");
    put(builder, "mov.u32 w0, %%ntid.z; mul.lo.s32 w0, w0, w1; mul.lo.s32 threads, w0, w3;");
    put(builder, "and.b32 lane, thread, 31; sub.s32 w0, thread, lane; sub.s32 w0, threads, w0;");
    put(builder,
        "shl.b32 members, -1, w0; not.b32 members, members; mad.lo.s32 me, thread, %u, %u;",
        1U << ME_THREAD_SHIFT, 1U << ME_BARRIERS_SHIFT);
    put(builder, "mov.u32 w0, %%ctaid.z; mov.u32 w1, %%nctaid.y; mov.u32 w2, %%ctaid.y; mad.lo.s32 "
                 "w0, w0, w1, w2;");
    put(builder, "mov.u32 w3, %%nctaid.x; mov.u32 w2, %%ctaid.x; mad.lo.s32 w0, w0, w3, w2;");
    put(builder, "mov.u32 w2, %%nctaid.z; mul.lo.s32 w1, w1, w2; mad.lo.s32 w1, w1, w3, -1;");
    PUT_TABLE_LOAD(builder, "w2", all_reads);
    put(builder, "setp.ne.u32 p0, w2, 0; setp.eq.or.u32 p0, w0, 0, p0; setp.eq.or.u32 marks_reads, "
                 "w0, w1, p0;");
    PUT_TABLE_LOAD(builder, "w1", first_stamp);
    put(builder, "add.s32 w0, w0, w1; shl.b32 stamp, w0, 3; shl.b32 first_stamp, w1, 3;");
}

static void write_shared_setup(Builder *builder) {
    const InstrumentedKernel *instrumented = builder->instrumented;
    PUT_TABLE_LOAD(builder, "dynamic_shared", dynamic_shared);
    PUT_TABLE_LOAD(builder, "w0", control_at);
    PUT_TABLE_LOAD(builder, "w1", defined_at);
    PUT_TABLE_LOAD(builder, "w2", cells_at);
    PUT_TABLE_LOAD(builder, "w3", shared_end);
    put(builder, "mov.u32 shared_data, all_shared; add.s32 control, shared_data, w0;");
    put(builder, "add.s32 shared_defined, shared_data, w1; add.s32 shared_cells, shared_data, w2;");
    put(builder,
        "sub.s32 w0, thread, lane; mad.lo.s32 w0, w0, 4, control; add.s32 warp_control, w0, %d;",
        CONTROL_THREADS);
    if (!instrumented->has_control && !instrumented->has_defined && !instrumented->has_cells)
        return;
    put(builder, "mad.lo.s32 w0, thread, 16, control; add.s32 w3, w3, shared_data; mov.u32 w1, 0;");
    put(builder, "clear: .pragma \"nounroll\"; setp.lt.u32 p0, w0, w3; @p0 st.shared.v4.u32 [w0], "
                 "{w1, w1, w1, w1};");
    put(builder,
        "mad.lo.s32 w0, threads, 16, w0; setp.lt.u32 p0, w0, w3; @p0 bra clear; barrier.sync 0;");
}

static void write_head(Builder *builder, const char *name) {
    const InstrumentedKernel *instrumented = builder->instrumented;
    u32 windows = instrumented->anywhere.uses ? MOST_WINDOWS : MAX(instrumented->root_count, 1);
    u32 local_bytes = (u32)align_up(builder->local.bytes, 16);
    put(builder,
        ".visible .entry %s(.param .align 16 .b8 params[%u], .param .align 8 .b8 table[%zu])", name,
        MAX(builder->kernel->param_bytes, 1), offsetof(Table, windows) + windows * sizeof(Window));
    put(builder, ".maxntid %u, 1, 1\n{", instrumented->max_threads);
    declare_registers(builder);
    if (local_bytes) {
        put(builder, ".local .align 16 .b8 arrays[%u]; .local .align 16 .b8 marks[%u];",
            local_bytes, local_bytes >> builder->local.shift);
        put(builder, "mov.u64 local_data, arrays; mov.u64 local_defined, marks;");
    }
    for (u32 i = 0; i < builder->objects.count; i++) put(builder, "mov.pred alive%u, 0;", i);
    put(builder,
        "mov.u64 param_data, params; mov.pred bad, 0; mov.u32 turns, 0; mov.u32 polled, 0;");
    PUT_TABLE_LOAD(builder, "verdict", verdict);
    PUT_TABLE_LOAD(builder, "number", number);
    forget_registers(builder, 0, (u32)builder->registers.count);
    write_identity(builder);
    write_shared_setup(builder);
}

static void analyse(Builder *builder) {
    InstrumentedKernel *instrumented = builder->instrumented;
    trace_sources(builder);
    if (checks(builder, CHECK_INIT)) find_doubtful_registers(builder);
    if (checks(builder, CHECK_RACE)) find_racing_accesses(builder);
    group_accesses(builder);
    builder->computes_floats = computes_floats(builder);

    instrumented->dynamic_offset = builder->kernel->dynamic_shared_offset - SHARED_RESERVED_BYTES;
    instrumented->shared_shift = builder->shared.shift;
    instrumented->has_defined = builder->shared.used && checks(builder, CHECK_INIT);
    instrumented->has_control =
        (builder->barriers > 1 && checks(builder, CHECK_SYNC | CHECK_RACE)) ||
        (builder->collectives && checks(builder, CHECK_SYNC));
}

// The steps come first, since they decide how much memory the head declares.
static void write_whole(Builder *builder, FILE *out, const char *name) {
    char *body = NULL;
    size_t size = 0;
    builder->out = open_memstream(&body, &size);
    VEC_EACH (step, &builder->steps) write_step(builder, step);
    fclose(builder->out);
    builder->instrumented->least_shared = builder->shared.bytes;
    builder->out = out;
    if (size > MOST_TEXT_BYTES) refuse(builder, "is too long");
    if (!builder->refused) {
        write_head(builder, name);
        put(builder, "%s}", body);
    }
    free(body);
}

bool instrument_write_kernel(FILE *out, const Kernel *kernel, const char *name, u32 checks,
                             u32 max_threads, InstrumentedKernel *instrumented, Error *error) {
    Builder builder = {
        .kernel = kernel, .checks = checks, .instrumented = instrumented, .error = error};
    *instrumented = (InstrumentedKernel){.max_threads = max_threads};
    if (kernel->function->cluster[0] || kernel->function->explicit_cluster)
        refuse(&builder, "runs in clusters");
    if (checks & CHECK_MEMORY && extern_arrays_of(kernel)->count)
        refuse(&builder, "has several extern __shared__ arrays");
    flatten(&builder);
    if (!builder.refused) analyse(&builder);
    if (!builder.refused) write_whole(&builder, out, name);
    VEC_FREE(&builder.steps);
    VEC_FREE(&builder.registers);
    VEC_FREE(&builder.objects);
    arena_free(&builder.arena);
    return !builder.refused;
}
