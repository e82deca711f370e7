// OP_COUNT_LANES adds the active lanes to the counter that is its detail. With a predicate, those
// in which that is false go to the next counter. Its mode is the distance between the shards.
#include "code/ir/coverage.h"

#include "base/sandbox.h"
#include "base/settings.h"
#include "code/ir/builder.h"
#include "finding/coverage_file.h"

static void count(Lower *lower, const CoverageLowering *coverage, u32 counter,
                  const Operand *predicate) {
    Insn *insn = lower_emit(lower, OP_COUNT_LANES, 0, predicate != NULL, predicate);
    insn->mode = coverage->found.counter_count;
    insn->detail = (const void *)&coverage->counters[counter];
}

CoverageLowering coverage_lower_entry(Lower *lower) {
    CoverageLowering coverage = {0};
    // The trial of a fix is no run of the user's code.
    if (!settings()->coverage || sandbox_is_inside()) return coverage;
    CoveragePoints *found = &coverage.found;
    *found = coverage_points_find(lower->function, lower->body);
    if (found->description)
        coverage.counters = coverage_file_counters(found->description, found->counter_count);
    if (coverage.counters) count(lower, &coverage, 0, NULL);
    if (!found->has_lines && lower->function->is_kernel) {
        char *description = xformat("bare 0 0 %s\n", lower->function->name);
        coverage_file_describe(description);
        free(description);
    }
    return coverage;
}

void coverage_lower_point(Lower *lower, const CoverageLowering *coverage, u32 index) {
    if (!coverage->counters) return;
    const CoveragePoint *point = &coverage->found.points[index];
    if (point->line) count(lower, coverage, point->line, NULL);
    if (!point->branch) return;
    Operand predicate = lower_source(lower, point->condition, PTX_PRED).lo;
    count(lower, coverage, point->branch, &predicate);
}
