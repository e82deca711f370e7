// Runs the analyses, and writes the instrumented kernel around its steps.
#include "code/flow/replicas.h"
#include "engine/gpu/instrument/builder.h"

// The assembler takes about four seconds for each MiB at first, and ever more for the next. It
// expands a wmma load much further, so that counts as more text.
enum { LONG_TEXT_BYTES = 1 << 20, MATRIX_TEXT_BYTES = 3 << 10, MOST_TEXT_BYTES = 4 << 20 };
enum { OLDEST_TARGET = 75, OLDEST_VERSION = 80, FIRST_OWN_TARGET = 90 };

__asm__(".pushsection .rodata\n"
        "routines: .incbin \"" WARPGRIND_INSTRUMENT "/routines.ptx\"\n"
        ".byte 0\n"
        ".globl instrument_map_kernels; .hidden instrument_map_kernels\n"
        "instrument_map_kernels: .incbin \"" WARPGRIND_INSTRUMENT "/maps.ptx\"\n"
        ".byte 0\n"
        ".popsection");
extern const char routines[] __attribute__((visibility("hidden")));

void instrument_write_preamble(FILE *out, const PtxModule *like, u32 arch) {
    u32 version = MAX(like->version, OLDEST_VERSION);
    fprintf(out, ".version %u.%u\n.target sm_%u%s\n.address_size 64\n%s", version / 10,
            version % 10, MAX(like->target, OLDEST_TARGET),
            like->target == arch && arch >= FIRST_OWN_TARGET ? "a" : "", routines);
}

void instrument_lay_out_shared(const InstrumentedKernel *instrumented, u32 threads,
                               u32 dynamic_shared, Table *table) {
    table->dynamic_shared = dynamic_shared;
    table->control_at = (u32)align_up(
        MAX(instrumented->dynamic_offset + dynamic_shared, instrumented->least_shared), 16);
    u32 units = (u32)align_up(table->control_at >> instrumented->shared_shift, 16);
    table->defined_at =
        table->control_at +
        (instrumented->has_control
             ? CONTROL_THREADS + instrumented->control_bytes_per_thread * (u32)align_up(threads, 32)
             : 0);
    table->cells_at = table->defined_at + (instrumented->has_defined ? units : 0);
    table->shared_end = table->cells_at + (instrumented->has_cells ? 4 * units : 0);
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
    case STEP_PRINT: put_suspicion(builder, SUSPECT_PRINT, NULL); break;
    case STEP_ADDRESS: write_address(builder, step); break;
    case STEP_GRID_BARRIER_ADDRESS: write_grid_barrier_address(builder, step); break;
    case STEP_PROBED: write_probed(builder, step); break;
    case STEP_BULK: write_bulk(builder, step); break;
    case STEP_COUNTED_BARRIER: write_counted_barrier(builder, step); break;
    case STEP_CLUSTER_BARRIER: write_cluster_barrier(builder, step); break;
    case STEP_CONVERT: write_conversion(builder, step); break;
    case STEP_MALLOC: write_malloc(builder, step); break;
    case STEP_FREE: write_free(builder, step); break;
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
    builder->place = step->instruction.place;
    track_registers(builder, step, guard);
    if (checks(builder, CHECK_NUMERIC)) write_numeric(builder, step, guard);
    if (step->kind == STEP_PLAIN || step->kind == STEP_ARGUMENT || step->kind == STEP_TEXTURE) {
        if (step->decoded.opcode) put_instruction(builder, step, NULL, NULL, NULL);
        if (checks(builder, CHECK_NUMERIC)) write_numeric_result(builder, step, guard);
    } else if (step->kind == STEP_BRANCH) {
        if (step->target <= number) write_loop_watch(builder, step);
        put(builder, "%s%s bra step%u;", guard ? "@" : "", guard ? guard : "", step->target);
    } else if (step->kind == STEP_ACCESS && !step->access.lanes) {
        write_access(builder, step);
        write_poll(builder, step);
        write_grid_barrier_use(builder, step);
    } else {
        if (guard)
            put(builder, "@%s%s bra skipped%u;", *guard == '!' ? "" : "!", guard + (*guard == '!'),
                number);
        write_unguarded(builder, step);
        if (guard) put(builder, "skipped%u:", number);
    }
}

static void analyse(Builder *builder) {
    InstrumentedKernel *instrumented = builder->instrumented;
    trace_sources(builder);
    if (builder->is_long && is_sampled(builder)) drop_repeated_probes(builder);
    if (checks(builder, CHECK_INIT) && follows_shared(builder)) find_doubtful_registers(builder);
    find_intervals(builder);
    if (checks(builder, CHECK_RACE)) find_racing_accesses(builder);
    group_accesses(builder);
    find_tallied_roots(builder);
    builder->computes_floats = computes_floats(builder);

    instrumented->dynamic_offset = builder->kernel->dynamic_shared_offset - SHARED_RESERVED_BYTES;
    instrumented->shared_shift = builder->shared.shift;
    // One word of poison must stand for the least that a store can write.
    bool tracks = builder->shared.used && checks(builder, CHECK_INIT) && follows_shared(builder);
    builder->poisons = tracks && 1U << builder->shared.shift >= sizeof POISON;
    instrumented->has_defined = tracks && !builder->poisons;
    find_carriers(builder);
    instrumented->control_bytes_per_thread = gathers_lanes(builder) ? 4 : 0;
    instrumented->has_control = compares_barriers(builder) || gathers_lanes(builder) ||
                                builder->counted_barriers || builder->clusters ||
                                builder->grid_barriers;
}

// The steps come first, since they decide how much memory the head declares.
static size_t write_whole(Builder *builder, FILE *out, const char *name) {
    char *body = NULL;
    size_t size = 0;
    builder->out = open_memstream(&body, &size);
    VEC_EACH (step, &builder->steps) write_step(builder, step);
    fclose(builder->out);
    builder->instrumented->least_shared = builder->shared.bytes;
    builder->out = out;
    VEC_EACH (step, &builder->steps)
        if (!builder->is_long && step->decoded.opcode == OPCODE_WMMA_LOAD)
            size += MATRIX_TEXT_BYTES;
    u32 most = builder->options.leniency ? 2 * LONG_TEXT_BYTES : LONG_TEXT_BYTES;
    if (size > (builder->is_long ? MOST_TEXT_BYTES : most)) refuse(builder, "is too long");
    if (!builder->refused) {
        write_head(builder, name);
        put(builder, "%s}", body);
    }
    free(body);
    return size;
}

// False if it is refused; `is_long` is then set if the form for long kernels may do.
static bool write_in_form(Builder builder, FILE *out, const char *name, bool *is_long) {
    InstrumentedKernel *instrumented = builder.instrumented;
    const Kernel *kernel = builder.kernel;
    builder.is_long = *is_long;
    *instrumented = (InstrumentedKernel){.is_aliased = builder.options.aliased};
    for (u32 i = 0; i < SUSPICION_COUNT; i++) instrumented->checks_of[i] = (CheckSet)1 << i;
    if (kernel->effects & EFFECT_LAUNCHES) refuse(&builder, "launches kernels");
    if (checks(&builder, CHECK_MEMORY) && extern_arrays_of(kernel)->count)
        refuse(&builder, "has several extern __shared__ arrays");
    if (builder.is_long && (kernel->effects & EFFECT_SHARED) && !builder.is_tritons)
        leave_to_sample(&builder, "very many unrolled accesses");
    if (uses_heap(&builder)) root_for(&builder, NULL, ROOT_HEAP);
    flatten(&builder);
    if (uses_heap(&builder) && (is_sampled(&builder) || !instrumented->roots[HEAP_WINDOW].uses))
        refuse(&builder, "uses the device heap");
    if (!builder.refused) analyse(&builder);
    if (!builder.refused) *is_long |= write_whole(&builder, out, name) > LONG_TEXT_BYTES;
    VEC_FREE(&builder.steps);
    VEC_FREE(&builder.registers);
    VEC_FREE(&builder.objects);
    map_free(&builder.check_numbers);
    arena_free(&builder.arena);
    return !builder.refused;
}

bool instrument_write_kernel(FILE *out, const Kernel *kernel, const char *name,
                             InstrumentOptions options, InstrumentedKernel *instrumented,
                             Error *error) {
    Builder builder = {.kernel = kernel,
                       .options = options,
                       .instrumented = instrumented,
                       .error = error,
                       .is_tritons = kernel_is_tritons(kernel)};
    bool is_long = false;
    return write_in_form(builder, out, name, &is_long) ||
           (is_long && !options.leniency && write_in_form(builder, out, name, &is_long));
}
