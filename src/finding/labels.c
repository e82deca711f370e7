#include "finding/labels.h"

#include "base/vec.h"
#include "finding/stack.h"

#include <string.h>

// Deeper ranges get no longer path: a program may push and never pop.
enum { LONGEST_PATH = 400, LONGEST_NAME = 120 };

typedef struct OpenRange {
    const void *domain;
    int depth;
    char *path; // its name, after those of the ranges around it
} OpenRange;

static _Thread_local VEC(OpenRange) ranges;
static _Thread_local VEC(char *) kernels;

static OpenRange *innermost_in(const void *domain) {
    for (size_t i = ranges.count; i-- > 0;)
        if (ranges.items[i].domain == domain) return &ranges.items[i];
    return NULL;
}

int labels_push_range(const void *domain, const char *name) {
    const OpenRange *around = innermost_in(domain);
    const char *outer = ranges.count ? VEC_LAST(&ranges).path : "";
    OpenRange range = {domain, around ? around->depth + 1 : 0,
                       !*name || strlen(outer) > LONGEST_PATH
                           ? xformat("%s", outer)
                           : xformat("%s%s%.*s", outer, *outer ? " > " : "", LONGEST_NAME, name)};
    VEC_PUSH(&ranges, range);
    return range.depth;
}

int labels_pop_range(const void *domain) {
    OpenRange *range = innermost_in(domain);
    if (!range) return -1;
    int depth = range->depth;
    free(range->path);
    memmove(range, range + 1, (size_t)(&VEC_LAST(&ranges) - range) * sizeof *range);
    if (!--ranges.count) VEC_FREE(&ranges);
    return depth;
}

void labels_begin_kernel(const char *name) { VEC_PUSH(&kernels, strndup(name, LONGEST_NAME)); }

void labels_end_kernel(void) {
    if (kernels.count) free(kernels.items[--kernels.count]);
    if (!kernels.count) VEC_FREE(&kernels);
}

StackId labels_add_to(StackId stack) {
    if (kernels.count) stack = stack_with_label(stack, LABEL_KERNEL, VEC_LAST(&kernels), 0);
    if (ranges.count && *VEC_LAST(&ranges).path)
        stack = stack_with_label(stack, LABEL_RANGE, VEC_LAST(&ranges).path, 0);
    return stack;
}
