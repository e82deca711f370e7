// The host decides each conditional node. Kernels store its value in the graph's table, which is
// ordinary device memory, so that the checks see who sets a value and who tests it.
#include "base/settings.h"
#include "code/module/condition.h"
#include "cuda/intercept/plan.h"
#include "device/waiting.h"
#include "engine/gpu/batch/batch.h"
#include "engine/gpu/batch/resident.h"
#include "memory/pattern.h"
#include "memory/remote.h"

static u64 cell_of(u64 table, const PlanStep *step) {
    return table + condition_offset(step->note.condition.handle);
}

static Status make_table(u64 *table) {
    BESIDE_CAPTURE();
    TRY(nvidia.cuMemAlloc_v2(table, CONDITION_TABLE_BYTES));
    remote_adopt((Allocation){.kind = MEMORY_VARIABLE,
                              .base = *table,
                              .size = CONDITION_TABLE_BYTES,
                              .device = device_current_index(),
                              .holds_conditions = true});
    return STATUS_OK;
}

void conditions_free(u64 table) { quarantine_add(table, CONDITION_TABLE_BYTES, NULL); }

// A handle without a default gets the pattern of new memory, which shows that nothing has set it.
static Status reset(const GraphPlan *plan, u64 *table, GpuStream *stream) {
    VEC_EACH (step, &plan->steps) {
        VEC_EACH (child, &step->children) TRY(reset(*child, table, stream));
        if (step->type != NODE_CONDITIONAL) continue;
        const ConditionNote *condition = &step->note.condition;
        if (!*table) TRY(make_table(table));
        TRY(intercepted_cuMemsetD32Async(
            cell_of(*table, step), condition->has_default ? condition->default_value : PATTERN_WORD,
            1, (Stream *)stream));
    }
    return STATUS_OK;
}

Status conditions_begin_launch(GraphPlan *plan, GpuStream *stream) {
    return reset(plan, &plan->conditions, stream);
}

static bool test_condition(const void *cell, Footprint *footprint, Occasion occasion) {
    return copy_operand(footprint, occasion, "its condition",
                        (Pitched){.address = *(const u64 *)cell}, sizeof(u32), 1, TOUCH_READ);
}

// The program does not wait here, so to the model this orders nothing.
static Status wait_for_turn(GpuStream *stream, Stream *modelled) {
    BESIDE_CAPTURE();
    host_functions_release();
    drain_stream(modelled);
    if (residents_exist()) residents_before_work(stream, modelled);
    return nvidia.cuStreamSynchronize(stream);
}

Status conditions_choose(u64 table, const PlanStep *step, GpuStream *stream, GraphPlan **body) {
    Stream *modelled = model_stream(stream);
    u64 cell = cell_of(table, step);
    u32 value = 0;
    *body = NULL;
    u64 failures = finding_total(1 << FINDING_ASSERT | 1 << FINDING_DEADLOCK);
    batch_settle();
    // After a kernel has failed, nothing may be left to end a loop.
    if (device_current()->failure ||
        finding_total(1 << FINDING_ASSERT | 1 << FINDING_DEADLOCK) > failures)
        return STATUS_OK;
    Work work = work_new(WORK_ROUTINE);
    work.occasion.call = "a conditional node";
    work.routine = test_condition;
    work.data = &cell;
    work.data_size = sizeof cell;
    TRY(stream_submit(modelled, &work));
    TRY(wait_for_turn(stream, modelled));
    gpu_memory_use_context();
    gpu_memory_copy((uintptr_t)&value, cell, sizeof value);
    if (value == PATTERN_WORD && !step->note.condition.has_default) {
        if (settings()->checks & CHECK_INIT)
            condition_report_unset(step->note.occasion, step->note.condition.created);
        value = 0;
    }
    u32 index = branch_taken(step->note.branches.kind, value);
    if (index < step->children.count) *body = step->children.items[index];
    return STATUS_OK;
}
