#include "tool/report/tensor.h"

#include "tool/report/report.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

#include <ctype.h>
#include <inttypes.h>

// The form is that of Occasion.tensors.
static bool parse(char *line, Tensor *tensor) {
    *tensor = (Tensor){0};
    int used = 0;
    if (sscanf(line, "%63s %31s%n", tensor->name, tensor->type, &used) != 2) return false;
    if (same_text(tensor->name, "-")) tensor->name[0] = '\0';
    char *at = line + used;
    tensor->element_size = strtoll(at, &at, 10);
    tensor->offset = strtoll(at, &at, 10);
    for (; at[strspn(at, " ")]; tensor->rank++) {
        if (tensor->rank == MOST_TENSOR_AXES) return false;
        tensor->sizes[tensor->rank] = strtoll(at, &at, 10);
        tensor->strides[tensor->rank] = strtoll(at, &at, 10);
    }
    return tensor->element_size > 0;
}

static bool is_in_name(char c) { return isalnum((unsigned char)c) || c == '_'; }

// How far after the finding's column its line has the name; SIZE_MAX if it does not.
static size_t distance_to_name(const Frame *lead, const char *name) {
    size_t length = 0, size = strlen(name), from = lead->column ? lead->column - 1 : 0;
    const char *line = source_line(lead->file, lead->line, &length);
    for (size_t at = from; line && size && at + size <= length; at++)
        if (!strncmp(line + at, name, size) && !is_in_name(line[at + size]) &&
            !(at && is_in_name(line[at - 1])))
            return at - from;
    return SIZE_MAX;
}

// The one that the line names first, or else the last that starts before the byte.
static bool fits_better(const Record *finding, const Tensor *one, const Tensor *other) {
    size_t own = distance_to_name(finding_lead(finding), one->name);
    size_t others = distance_to_name(finding_lead(finding), other->name);
    if (own != others) return own < others;
    i64 start = one->offset * one->element_size, rival = other->offset * other->element_size;
    i64 byte = record_number(finding, "offset", 0);
    return start <= byte ? rival > byte || start > rival : start < rival;
}

bool tensor_take(Record *finding, Tensor *tensor) {
    char *rest = xformat("%s", record_string(finding, "tensors", ""));
    size_t kept = 0;
    VEC_EACH (fact, &finding->facts)
        if (!same_text(fact->name, "tensors")) finding->facts.items[kept++] = *fact;
    finding->facts.count = kept;

    bool found = false;
    Tensor next;
    for (char *line = NULL; (line = strsep(&rest, "\n"));) {
        if (!parse(line, &next) || (found && !fits_better(finding, &next, tensor))) continue;
        *tensor = next;
        found = true;
    }
    return found;
}

bool tensor_is_contiguous(const Tensor *tensor) {
    i64 expected = 1;
    for (u32 axis = tensor->rank; axis--; expected *= tensor->sizes[axis])
        if (tensor->sizes[axis] > 1 && tensor->strides[axis] != expected) return false;
    return true;
}

static char *joined(const i64 *numbers, u32 count) {
    char *text = xformat("%s", "");
    for (u32 i = 0; i < count; i++) text = xformat("%s%s%" PRId64, text, i ? ", " : "", numbers[i]);
    return text;
}

static char *tuple(const i64 *numbers, u32 count) {
    return xformat("(%s%s)", joined(numbers, count), count == 1 ? "," : "");
}

char *tensor_shape(const Tensor *tensor) { return tuple(tensor->sizes, tensor->rank); }
char *tensor_strides(const Tensor *tensor) { return tuple(tensor->strides, tensor->rank); }

// Of the axes that are not done, the one with the longest stride; MOST_TENSOR_AXES if there is
// none.
static u32 outermost(const Tensor *tensor, u32 done) {
    u32 found = MOST_TENSOR_AXES;
    for (u32 axis = 0; axis < tensor->rank; axis++)
        if (!(done >> axis & 1) && tensor->strides[axis] > 0 &&
            (!done || tensor->sizes[axis] > 1) &&
            (found == MOST_TENSOR_AXES || tensor->strides[axis] > tensor->strides[found]))
            found = axis;
    return found;
}

char *tensor_index(const Tensor *tensor, i64 byte) {
    i64 rest = byte / tensor->element_size - tensor->offset, index[MOST_TENSOR_AXES] = {0};
    if (byte < 0 || rest < 0 || !tensor->rank) return NULL;
    for (u32 done = 0, axis; (axis = outermost(tensor, done)) < MOST_TENSOR_AXES;
         done |= 1U << axis) {
        index[axis] = rest / tensor->strides[axis];
        rest %= tensor->strides[axis];
        if (done && index[axis] >= tensor->sizes[axis]) return NULL;
    }
    return rest ? NULL : xformat("[%s]", joined(index, tensor->rank));
}
