#include "cuda/libraries/dense/overlap.h"

// The addresses of all the matrices of a batch, as runs in rising order.
static Ranges runs_of(const Matrix *matrix, const TaskRun *last) {
    Ranges runs = {0};
    TaskRun run = {.task = last->task, .occasion = last->occasion};
    for (; run.member <= last->member; run.member++) matrix_add_ranges(matrix, &run, &runs);
    if (runs.count) qsort(runs.items, runs.count, sizeof(Range), range_order);
    return runs;
}

static bool overlaps_itself(const Ranges *runs) {
    for (size_t i = 1; i < runs->count; i++)
        if (runs->items[i].begin < runs->items[i - 1].end) return true;
    return false;
}

static bool overlap(const Ranges *a, const Ranges *b) {
    for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
        if (!range_is_empty(range_common(a->items[i], b->items[j]))) return true;
        *(a->items[i].end < b->items[j].end ? &i : &j) += 1;
    }
    return false;
}

static bool check_input(TaskRun *run, const Matrix *result, const Ranges *written,
                        const Matrix *input) {
    Ranges read = input ? runs_of(input, run) : (Ranges){0};
    bool apart = !input || !overlap(written, &read);
    if (!apart)
        task_report(run, FINDING_API_ERROR,
                    "it cannot be computed in place. Write it to a second buffer",
                    "the result %s overlaps the input %s", result->name, input->name);
    VEC_FREE(&read);
    return apart;
}

void overlap_check(TaskRun *run, const Matrix *result, const Matrix *input, const Matrix *other) {
    if (run->failed || run->member + 1 < run->task->batch) return;
    Ranges written = runs_of(result, run);
    if (overlaps_itself(&written))
        task_report(run, FINDING_API_ERROR,
                    "the members of a batch run at the same time. Give each a matrix of its own, "
                    "or accumulate with one call after another",
                    "the result matrices of the batch overlap");
    else if (check_input(run, result, &written, input))
        check_input(run, result, &written, other);
    VEC_FREE(&written);
}
