#include "tool/report/kokkos.h"

#include "base/frameworks.h"
#include "tool/report/arguments.h"
#include "tool/report/names.h"
#include "tool/report/program_names.h"
#include "tool/report/report.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

#include <inttypes.h>

// With no label, Kokkos gives the name of the functor's type, which says nothing of a lambda.
const NamedValue *kokkos_kernel_label(const Location *location) {
    const NamedValue *label = location_label(location, LABEL_KERNEL);
    bool is_made_up = label && (strstr(label->text, "__nv_") || strstr(label->text, "lambda(") ||
                                strstr(label->text, "EUl"));
    return is_made_up || !same_text(location->role, "launch") ? NULL : label;
}

static bool launches(const Location *location, const char *symbol) {
    const NamedValue *kernel = value_named(&location->values, VALUE_KERNEL, NULL);
    return same_text(location->role, "launch") && (!kernel || same_text(kernel->name, symbol));
}

const char *kokkos_kernel_text(const Record *finding, const char *symbol) {
    if (!symbol_is_of_kokkos(symbol) || !strstr(symbol, "cuda_parallel_launch")) return NULL;
    const char *text = NULL;
    VEC_EACH (location, &finding->locations) {
        if (!launches(location, symbol)) continue;
        const NamedValue *label = kokkos_kernel_label(location);
        if (!label || (text && !same_text(text, label->text))) return "a Kokkos kernel";
        text = label->text;
    }
    return text ? xformat("the kernel \"%s\"", text) : "a Kokkos kernel";
}

// The first allocation that a finding shows is the one that it is about.
static const NamedValue *view_of(const Record *finding) {
    if (!same_text(record_string(finding, "space", "global"), "global")) return NULL;
    VEC_EACH (location, &finding->locations)
        if (same_text(location->role, "allocation")) return location_label(location, LABEL_VIEW);
    return NULL;
}

// The opening bracket of the one place where the statement has the name with a single index.
static const Lexeme *sole_use_of(const Record *finding, const char *name) {
    const Frame *lead = finding_lead(finding);
    Span statement = lead->module || frame_is_library(lead) ? (Span){0} : statement_at(lead);
    if (!statement.start) return NULL;
    const Lexeme *found = NULL, *at = lexeme_at(lexed_file(lead->file, ""), statement.start);
    for (; at->class && at->text.start < statement.start + statement.length; at++) {
        if (found && at->parent == found && lexeme_is(at, ",")) return NULL;
        if (!span_is(at->text, name) || !lexeme_is(at + 1, "( [")) continue;
        if (found) return found;
        found = at + 1;
    }
    return found;
}

static bool is_of_kokkos_kernel(const Record *finding) {
    VEC_EACH (location, &finding->locations) {
        const NamedValue *kernel = value_named(&location->values, VALUE_KERNEL, NULL);
        if (kernel && symbol_is_of_kokkos(kernel->name)) return true;
    }
    return false;
}

static bool is_team_scratch(const Record *finding) {
    return same_text(record_string(finding, "space", ""), "shared") &&
           !record_fact(finding, FACT_VARIABLE) && is_of_kokkos_kernel(finding) &&
           !frame_is_library(finding_lead(finding));
}

const char *kokkos_access_text(const Record *finding, Span index) {
    const NamedValue *view = view_of(finding);
    if (!view) return is_team_scratch(finding) ? "the team's scratch memory" : NULL;
    i64 element_size = MAX(record_number(finding, "element_size", 0), 0);
    if (!index.length || !element_size) return xformat("the View \"%s\"", view->text);
    i64 element = strtoll(index.start + 1, NULL, 10) - (i64)view->number / element_size;
    if (sole_use_of(finding, view->text)) return xformat("%s(%" PRId64 ")", view->text, element);
    return xformat("element %" PRId64 " of the View \"%s\"", element, view->text);
}

// "past the end of a 1,016-element buffer" has counted the header, and does not know the View.
static void reword_overrun(Record *finding, const NamedValue *view) {
    const char *object =
        strstr(finding->message, " the end of a") ?: strstr(finding->message, " the start of a");
    i64 size = record_number(finding, "object_size", 0);
    i64 element_size = record_number(finding, "element_size", 0);
    if (!object || element_size <= 0) return;
    bool is_named = strstr(finding->message, "the View \"");
    finding->message = xformat(
        "%.*s of %s %s", (int)(strstr(object, " of a") - finding->message), finding->message,
        is_named ? "its" : xformat("the View \"%s\" with its", view->text),
        size % element_size ? counted((u64)size, "byte")
                            : counted((u64)(size / element_size), "element"));
}

static void leave_out_header(Record *finding, i64 header) {
    VEC_EACH (fact, &finding->facts)
        if (is_one_of(fact->name, strlen(fact->name), "offset offset_last object_size") &&
            finding->kind != FINDING_LEAK)
            fact->number -= header;
}

void kokkos_reword(Record *finding) {
    static const Rewording names[] = {
        {"__syncwarp() or __syncthreads()", "team_barrier()"},
        {"__syncthreads()", "team_barrier()"},
        {"__syncwarp()", "team_barrier()"},
        {"__threadfence()", "Kokkos::memory_fence()"},
        {"atomicAdd", "Kokkos::atomic_fetch_add"},
        {"atomicMax", "Kokkos::atomic_fetch_max"},
        {"cudaMemset", "Kokkos::deep_copy"},
        {0},
    };
    const NamedValue *view = view_of(finding);
    if (view) leave_out_header(finding, (i64)view->number);
    if (view && finding->kind == FINDING_OUT_OF_BOUNDS) reword_overrun(finding, view);
    VEC_EACH (location, &finding->locations) {
        const NamedValue *own = location_label(location, LABEL_VIEW);
        if (own) location->label = xformat("the View \"%s\" is allocated here", own->text);
    }
    VEC_EACH (help, &finding->helps)
        if (is_of_kokkos_kernel(finding)) *help = reworded(*help, names);
}
