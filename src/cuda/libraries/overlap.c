#include "cuda/libraries/overlap.h"

#include "check/streams/extents.h"
#include "check/words.h"

// The addresses of all the matrices of a batch, as runs in rising order.
static Ranges runs_of(const Matrix *matrix, int batch, Occasion occasion) {
    Ranges runs = {0};
    for (RoutineRun run = {NULL, occasion, 0}; run.member < batch; run.member++) {
        MatrixRows rows;
        if (!matrix_rows(matrix, &run, &rows)) continue;
        for (u64 i = 0; rows.width && i < rows.height; i++) {
            u64 begin = rows.where.address + i * rows.where.row_pitch;
            VEC_PUSH(&runs, ((Range){begin, begin + rows.width}));
        }
    }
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

static void report(Occasion occasion, Phrase what, const char *help) {
    u64 key = hash_occasion(FINDING_API_ERROR, occasion);
    if (finding_repeat(key, 1)) return;
    Finding *finding =
        finding_new(FINDING_API_ERROR, SEVERITY_ERROR, "in %s, %s", occasion.call, what.text);
    finding_at_occasion(finding, "call", occasion, "the result is undefined");
    finding_help(finding, "%s", help);
    finding_string(finding, "call", occasion.call);
    finding_send(finding, key, 1);
}

void overlap_check(const Routine *product, Occasion occasion) {
    const Matrix *inputs[] = {&product->a, &product->b}, *result = &product->c;
    Ranges written = runs_of(result, product->batch, occasion);
    if (overlaps_itself(&written))
        report(occasion, phrase("the result matrices of the batch overlap"),
               "the products of a batch run at the same time. Give each a matrix of its own, or "
               "accumulate with one call after another");
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        Ranges read = runs_of(inputs[i], product->batch, occasion);
        if (overlap(&written, &read))
            report(occasion,
                   phrase("the result %s overlaps the input %s", result->name, inputs[i]->name),
                   "a product cannot be computed in place. Write it to a second buffer");
        VEC_FREE(&read);
    }
    VEC_FREE(&written);
}
