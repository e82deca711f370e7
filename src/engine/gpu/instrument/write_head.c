// Writes what comes before a kernel's own steps: the declarations, and the set-up of each thread.
#include "engine/gpu/instrument/builder.h"

static void note_use(Builder *builder, const PtxOperand *operand, void *used) {
    (void)builder;
    ((bool *)used)[operand->index] = true;
}

static void declare_registers(Builder *builder) {
    bool *used = ARENA_NEW(&builder->arena, bool, builder->registers.count + 1);
    VEC_EACH (step, &builder->steps) {
        visit_results(builder, step, note_use, used);
        visit_sources(builder, step, note_use, used);
    }
    put(builder, ".reg .pred poisoned, odd, fine, arrived, taken, marks_reads, p<4>, alive<%d>;",
        MOST_OBJECTS);
    put(builder, ".reg .b32 w<6>, why<4>, near<3>, thread, threads, lane, members, party, me, "
                 "block, blocks;");
    put(builder, ".reg .b32 stamp, first_stamp, number, turns, polled, failures, arrivals, rounds, "
                 "own_rank, heap_grain;");
    put(builder, ".reg .b32 dynamic_shared, control, warp_control, own_shared, shared_data, "
                 "shared_defined, shared_cells;");
    put(builder, ".reg .b16 h<2>; .reg .b64 d<4>, at<3>, verdict, clash, stored, heap_at, "
                 "param_data, local_data, local_defined;");
    for (u32 i = 0; i < builder->registers.count; i++) {
        if (used[i])
            put(builder, ".reg .%s r%u;", ptx_type_name(builder->registers.items[i].type), i);
        if (builder->registers.items[i].doubtful) put(builder, ".reg .pred u%u;", i);
    }
    VEC_EACH (step, &builder->steps) {
        u32 n = step_number(builder, step);
        static const char *const counters[] = {"sum", "last", "idle", "since"};
        for (u32 i = 0; i < COUNT_OF(counters) && may_wait(builder, step); i++)
            put(builder, ".reg .b32 %s%u; mov.b32 %s%u, 0;", counters[i], n, counters[i], n);
        if ((step->kind == STEP_ACCESS || step->kind == STEP_BULK) && step->access.leader == n)
            put(builder, ".reg .pred ok%u; .reg .b32 a%u, rank%u; .reg .b64 o%u, e%u;", n, n, n, n,
                n);
    }
}

// Leaves in `to` the position of `index` in `size`, and in `count` the volume of that size.
static void put_position(Builder *builder, const char *to, const char *count, const char *index,
                         const char *size) {
    put(builder, "mov.u32 %s, %%%s.z; mov.u32 %s, %%%s.z;", to, index, count, size);
    for (const char *axis = "yx"; *axis; axis++)
        put(builder,
            "mov.u32 w0, %%%s.%c; mov.u32 w1, %%%s.%c; mad.lo.s32 %s, %s, w1, w0; mul.lo.s32 %s, "
            "%s, w1;",
            index, *axis, size, *axis, to, to, count, count);
}

// The race cells take a whole cluster for its first block. In a sampled kernel they take all its
// threads for one, too. The assembler drops whatever of this is not used.
static void write_identity(Builder *builder) {
    put_position(builder, "thread", "threads", "tid", "ntid");
    put(builder, "and.b32 lane, thread, 31; sub.s32 w0, thread, lane; sub.s32 w0, threads, w0;");
    put(builder,
        "shl.b32 members, -1, w0; not.b32 members, members; mad.lo.s32 me, thread, %u, %u;",
        is_sampled(builder) ? 0 : 1U << ME_THREAD_SHIFT, 1U << ME_BARRIERS_SHIFT);
    put_position(builder, "block", "blocks", "ctaid", "nctaid");
    PUT_TABLE_LOAD(builder, "w2", all_reads);
    put(builder, "sub.s32 w1, blocks, 1; setp.ne.u32 p0, w2, 0; setp.eq.or.u32 p0, block, 0, p0;");
    put(builder, "setp.eq.or.u32 marks_reads, block, w1, p0;");
    if (builder->clusters) {
        put_position(builder, "w2", "w3", "cluster_ctaid", "nctaid");
        put(builder, "sub.s32 block, block, w2;");
    }
    PUT_TABLE_LOAD(builder, "w1", first_stamp);
    put(builder, "add.s32 w0, block, w1; shl.b32 stamp, w0, 3; shl.b32 first_stamp, w1, 3;");
}

// The block fills the bytes between two addresses, which are multiples of 16.
static void put_shared_fill(Builder *builder, const char *begin, const char *end, u32 word) {
    const char *label = new_label(builder);
    put(builder, "mad.lo.s32 w0, thread, 16, %s; mov.u32 w1, %u; %s: .pragma \"nounroll\";", begin,
        word, label);
    put(builder, "setp.lt.u32 p0, w0, %s; @p0 st.shared.v4.u32 [w0], {w1, w1, w1, w1};", end);
    put(builder, "mad.lo.s32 w0, threads, 16, w0; setp.lt.u32 p0, w0, %s; @p0 bra %s;", end, label);
}

static void write_shared_setup(Builder *builder) {
    const InstrumentedKernel *instrumented = builder->instrumented;
    bool has_shadows =
        instrumented->has_control || instrumented->has_defined || instrumented->has_cells;
    PUT_TABLE_LOAD(builder, "dynamic_shared", dynamic_shared);
    PUT_TABLE_LOAD(builder, "w0", control_at);
    PUT_TABLE_LOAD(builder, "w1", defined_at);
    PUT_TABLE_LOAD(builder, "w2", cells_at);
    PUT_TABLE_LOAD(builder, "w3", shared_end);
    put(builder, "mov.u32 shared_data, all_shared; add.s32 control, shared_data, w0; add.s32 w3, "
                 "w3, shared_data;");
    put(builder, "add.s32 shared_defined, shared_data, w1; add.s32 shared_cells, shared_data, w2;");
    put(builder,
        "sub.s32 w0, thread, lane; mad.lo.s32 w0, w0, 4, control; add.s32 warp_control, w0, %d;",
        CONTROL_THREADS);
    if (builder->poisons) put_shared_fill(builder, "shared_data", "control", POISON);
    if (has_shadows) put_shared_fill(builder, "control", "w3", 0);
    // The GPU faults on an access to a block that has not begun. The sample reports one that could.
    if (builder->clusters)
        put(builder, "mov.u32 own_rank, %%cluster_ctarank; mapa.shared::cluster.u32 own_shared, "
                     "shared_data, own_rank; barrier.cluster.arrive; barrier.cluster.wait;");
    else if (has_shadows || builder->poisons)
        put(builder, "barrier.sync 0;");
}

void write_head(Builder *builder, const char *name) {
    const InstrumentedKernel *instrumented = builder->instrumented;
    u32 windows = instrumented->anywhere.uses ? MOST_WINDOWS : MAX(instrumented->root_count, 1);
    u32 local_bytes = (u32)align_up(builder->local.bytes, 16);
    put(builder,
        ".visible .entry %s(.param .align 128 .b8 params[%u], .param .align 16 .b8 table[%zu])",
        name, MAX(builder->kernel->param_bytes, 1),
        offsetof(Table, windows) + windows * sizeof(Window));
    put(builder, ".maxntid %u, 1, 1", builder->options.max_threads);
    put(builder, ".minnctapersm %u",
        MAX(builder->options.min_blocks, 1)); // else registers are spilled for more
    put(builder, "{");
    declare_registers(builder);
    if (local_bytes) {
        put(builder, ".local .align 16 .b8 arrays[%u]; .local .align 16 .b8 marks[%u];",
            local_bytes, local_bytes >> builder->local.shift);
        put(builder, "mov.u64 local_data, arrays; mov.u64 local_defined, marks;");
    }
    for (u32 i = 0; i < builder->objects.count; i++) put(builder, "mov.pred alive%u, 0;", i);
    static const char *const counts[] = {"why0",   "why1",     "why2",     "why3",  "turns",
                                         "polled", "failures", "arrivals", "rounds"};
    for (u32 i = 0; i < COUNT_OF(counts); i++) put(builder, "mov.u32 %s, 0;", counts[i]);
    put(builder, "mov.pred poisoned, 0; mov.pred odd, 0; mov.pred arrived, 0; mov.pred fine, 1;");
    put(builder, "mov.u64 param_data, params; mov.u64 clash, 0; mov.u64 stored, 0;");
    PUT_TABLE_LOAD(builder, "verdict", verdict);
    PUT_TABLE_LOAD(builder, "number", number);
    forget_registers(builder, 0, (u32)builder->registers.count);
    write_identity(builder);
    write_shared_setup(builder);
}
