#include "tool/report/pytorch.h"

#include "tool/report/report.h"
#include "tool/report/source.h"
#include "tool/report/tensor.h"
#include "tool/report/words.h"

#include <inttypes.h>

#define NAME_MARK "\001n0" // how MARK_NAME(0, ...) begins

typedef struct Subject {
    Record *finding;
    bool is_triton;
    bool has_tensor;
    Tensor tensor;
} Subject;

static bool launches_triton(const Location *location) {
    VEC_EACH (frame, &location->frames)
        if (same_text(location->role, "launch") && frame->file &&
            strstr(frame->file, "triton/backends/"))
            return true;
    return false;
}

static const char *replaced(const char *text, const char *old, const char *new) {
    const char *at = strstr(text, old);
    return at ? xformat("%.*s%s%s", (int)(at - text), text, new,
                        replaced(at + strlen(old), old, new))
              : text;
}

// The label gives <<<grid, block, ...>>>.
static void reword_launch(Location *location) {
    const char *at = strstr(location->label, "<<<");
    if (!at) return;
    bool is_tuple = starts_with(at += 3, "dim3(");
    at += is_tuple ? 5 : 0;
    int length = (int)strcspn(at, is_tuple ? ")" : ",");
    u64 threads = strtoull(at + length + strspn(at + length, "), "), NULL, 10);
    location->label = xformat("launched here with the grid (%.*s%s) and %s", length, at,
                              is_tuple ? "" : ",", counted(threads / 32, "warp"));
}

// The framework's own frames below the user's line say nothing.
static void drop_inner_frames(Location *location) {
    Frames *frames = &location->frames;
    if (!frames->count || frame_is_library(location_lead(location))) return;
    frames->count -= location->lead;
    memmove(frames->items, frames->items + location->lead, frames->count * sizeof(Frame));
    location->lead = 0;
}

static const char *described(const Tensor *tensor) {
    bool plain = tensor_is_contiguous(tensor);
    return xformat("%s %s tensor of shape %s%s%s", tensor->type[0] == 'i' ? "an" : "a",
                   tensor->type, tensor_shape(tensor), plain ? "" : " and strides ",
                   plain ? "" : tensor_strides(tensor));
}

// "x[8, 0]", or the like for a byte that is no element.
static const char *element_text(const Tensor *tensor, i64 byte) {
    const char *index = tensor_index(tensor, byte);
    if (index) return xformat("%s%s", *tensor->name ? tensor->name : "element ", index);
    i64 distance = byte - tensor->offset * tensor->element_size;
    i64 elements =
        (distance - (distance < 0 ? tensor->element_size - 1 : 0)) / tensor->element_size;
    const char *name = *tensor->name ? tensor->name : "a tensor";
    if (!elements) return name;
    return xformat("%s %c %" PRId64, name, elements < 0 ? '-' : '+', imaxabs(elements));
}

// In Python, no name can be read from the source line, and a load's type is not the tensor's.
static void name_in_message(Record *finding, const Tensor *tensor) {
    const char *message = finding->message, *mark = strstr(message, NAME_MARK);
    const char *end = mark ? strchr(mark, '\002') : NULL;
    if (!end++) return;
    const char *name = *tensor->name ? tensor->name : "a tensor";
    if (*end == '[' && strchr(end, ']')) {
        end = strchr(end, ']') + 1;
        name = element_text(tensor, record_number(finding, "offset", 0));
    }
    finding->message = xformat("%.*s%s%s", (int)(mark - message), message, name, end);
}

static bool describe_in_message(Record *finding, const Tensor *tensor) {
    static const char *const edges[] = {"the end of ", "the start of "};
    for (size_t i = 0; i < COUNT_OF(edges) && finding->kind == FINDING_OUT_OF_BOUNDS; i++) {
        const char *at = strstr(finding->message, edges[i]);
        if (!at) continue;
        int kept = (int)(at - finding->message + strlen(edges[i]));
        finding->message = xformat("%.*s%s", kept, finding->message, described(tensor));
        return true;
    }
    return false;
}

static void tell_of_tensor(Record *finding, const Tensor *tensor) {
    bool in_python = frame_is_python(finding_lead(finding));
    const Fact *offset = record_fact(finding, "offset");
    const char *index = offset ? tensor_index(tensor, offset->number) : NULL;
    if (in_python) name_in_message(finding, tensor);
    finding->message = replaced(finding->message, " a buffer", " a tensor");
    if (!in_python || !describe_in_message(finding, tensor))
        VEC_PUSH(&finding->notes,
                 xformat("%s is %s%s%s", in_python && *tensor->name ? tensor->name : "this",
                         described(tensor), index && !in_python ? ", at the index " : "",
                         index && !in_python ? index : ""));
    if (*tensor->name) VEC_PUSH(&finding->facts, (Fact){"tensor", xformat("%s", tensor->name), 0});
    VEC_PUSH(&finding->facts, (Fact){"dtype", xformat("%s", tensor->type), 0});
    VEC_PUSH(&finding->facts, (Fact){"shape", tensor_shape(tensor), 0});
    if (index) VEC_PUSH(&finding->facts, (Fact){"index", index, 0});
    for (size_t i = 0; i < finding->facts.count; i++)
        if (in_python && same_text(finding->facts.items[i].name, "element_size"))
            finding->facts.items[i].number = tensor->element_size;
}

// The call that the finding's column points at, to its closing parenthesis.
static char *call_text(const Frame *lead) {
    size_t length = 0;
    const char *line = source_line(lead->file, lead->line, &length);
    if (!line) return "";
    const char *start = line + MIN(lead->column ? lead->column - 1 : 0, length), *end = start;
    for (int depth = 0; *end && (depth || end < line + length); end++)
        if (!(depth += (*end == '(') - (*end == ')')) && *end == ')') break;
    return strndup(start, (size_t)(end - start));
}

static const char *bounds_advice(const Subject *subject) {
    const Record *finding = subject->finding;
    const char *call = call_text(finding_lead(finding));
    if (subject->has_tensor && !tensor_is_contiguous(&subject->tensor))
        return "the tensor is not contiguous. Pass its strides to the kernel, or call "
               ".contiguous() "
               "first; then check the mask=";
    if (!strstr(call, "tl.") || strstr(call, "boundary_check"))
        return "check the mask=, or the shape and strides that the descriptor or block pointer was "
               "made with";
    if (record_number(finding, "offset", 0) < 0)
        return "the offset is negative. Add offsets >= 0 to the mask=, and compute an offset that "
               "may pass 2**31 in tl.int64";
    if (strstr(call, "mask"))
        return "the mask lets this element through. Compare the offsets along each axis with that "
               "axis's size, using <, and check the sizes and strides that the launch passes";
    return xformat(
        "a block may reach past the data. Mask it, as in mask=offsets < n%s. If it has a "
        "mask, compare that with the tensor's shape",
        same_text(record_string(finding, "access", ""), "read") ? ", other=0" : "");
}

static const char *race_advice(const Record *finding) {
    if (record_number(finding, "block", 0) == record_number(finding, "other_block", 0))
        return "the elements of a block belong to different threads. Put tl.debug_barrier() "
               "between "
               "a store and another access to the same addresses, and combine equal addresses with "
               "tl.atomic_add";
    if (finding->severity == SEVERITY_NOTE)
        return "this is harmless while the values agree. To let one program write, use mask=";
    return "programs run in any order. Give each its own elements by tl.program_id and mask=, "
           "combine their values with tl.atomic_add, or use a second launch";
}

static const char *triton_advice(const Subject *subject) {
    if (!same_text(record_string(subject->finding, "space", ""), "global")) return NULL;
    if (subject->finding->kind == FINDING_OUT_OF_BOUNDS) return bounds_advice(subject);
    return subject->finding->kind == FINDING_RACE ? race_advice(subject->finding) : NULL;
}

static const char *torch_advice(const Subject *subject) {
    const Record *finding = subject->finding;
    if (finding->kind == FINDING_STREAM_RACE && starts_with(finding->message, "the host"))
        return "kernels and non_blocking copies return before they are done. Call "
               "torch.cuda.synchronize(), or synchronize() on the stream, before the host uses it";
    if (finding->kind == FINDING_STREAM_RACE &&
        !same_text(record_string(finding, "cause", ""), "tensor-reused"))
        return "PyTorch's streams do not wait for each other. Call later.wait_stream(earlier) "
               "before the later work, as in side.wait_stream(torch.cuda.current_stream())";
    if (finding->kind == FINDING_INCOMPLETE && strstr(finding->message, "without PTX") &&
        (strstr(finding->message, "2at6native") || strstr(finding->message, "at_cuda_detail")))
        return "this is one of PyTorch's own kernels, which run here only for dense tensors. Keep "
               "sparse, nested and quantised ones on the CPU, or check this with --engine=gpu";
    if (!subject->has_tensor) return NULL;
    if (finding->kind == FINDING_USE_AFTER_FREE)
        return "a tensor is freed with its last reference. Keep one for as long as its data_ptr(), "
               "or a graph that captured it, is in use";
    if (finding->kind != FINDING_UNINITIALIZED) return NULL;
    return xformat(
        "torch.empty and its kin hold whatever was there before. Start from torch.zeros, "
        "or write every element that is used%s",
        subject->is_triton ? ": check the grid, and each store's mask=" : "");
}

// Advice that names no call of CUDA's still holds for a kernel in C++.
static void advise(const Subject *subject) {
    Record *finding = subject->finding;
    const char *advice =
        (subject->is_triton ? triton_advice(subject) : NULL) ?: torch_advice(subject);
    if (!advice) return;
    size_t kept = 0;
    VEC_EACH (help, &finding->helps)
        if (finding->kind == FINDING_UNINITIALIZED && !frame_is_python(finding_lead(finding)) &&
            !strstr(*help, "cuda"))
            finding->helps.items[kept++] = *help;
    finding->helps.count = kept;
    VEC_PUSH(&finding->helps, advice);
}

// torch.compile lets several programs store one value.
static bool is_compilers_doing(const Subject *subject) {
    const Record *finding = subject->finding;
    if (!subject->is_triton || finding->kind != FINDING_RACE ||
        finding->severity != SEVERITY_NOTE || !strstr(finding->message, "the same value"))
        return false;
    return frame_is_library(finding_lead(finding));
}

static const char *in_their_terms(const char *text, bool is_triton) {
    text = replaced(text, "cudaMemcpyAsync copies", "PyTorch copies");
    text = replaced(text, "cudaMemcpyAsync", "a copy");
    if (!is_triton) return text;
    text = replaced(replaced(text, "threads of different blocks", "different programs"),
                    " of block ", " of program ");
    return replaced(replaced(text, "one block", "one program"), " blocks", " programs");
}

// Other frameworks too allocate and free in the user's stead.
static void advise_any_script(Record *finding) {
    VEC_EACH (help, &finding->helps) {
        *help = replaced(*help, "clear it with cudaMemset", "make an array of zeros");
        if (finding->kind == FINDING_USE_AFTER_FREE && strstr(*help, "destructor"))
            *help = "an array is freed with its last reference. Keep one for as long as its "
                    "address is in use";
    }
}

bool pytorch_reword(Record *finding, bool ran_operators) {
    Subject subject = {.finding = finding};
    bool from_python = false;
    VEC_EACH (location, &finding->locations) {
        from_python |= frame_is_python(location_lead(location));
        if (!launches_triton(location)) continue;
        subject.is_triton = true;
        reword_launch(location);
    }
    subject.has_tensor = tensor_take(finding, &subject.tensor);
    ran_operators |= strstr(finding->message, "aten::") != NULL; // as on a GPU
    if (!subject.is_triton && !subject.has_tensor && !(from_python && ran_operators)) {
        if (from_python) advise_any_script(finding);
        return true;
    }
    if (is_compilers_doing(&subject)) return false;
    if (subject.has_tensor) tell_of_tensor(finding, &subject.tensor);
    advise(&subject);
    if (finding->kind != FINDING_API_ERROR)
        finding->message = in_their_terms(finding->message, subject.is_triton);
    VEC_EACH (note, &finding->notes) *note = in_their_terms(*note, subject.is_triton);
    VEC_EACH (location, &finding->locations) {
        location->label = in_their_terms(location->label, subject.is_triton);
        if (frame_is_python(location_lead(location))) drop_inner_frames(location);
    }
    return true;
}
