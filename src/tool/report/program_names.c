#include "tool/report/program_names.h"

#include "tool/report/kokkos.h"
#include "tool/report/words.h"

const NamedValue *location_label(const Location *location, const char *kind) {
    VEC_EACH (value, &location->values)
        if (value->kind == VALUE_LABEL && same_text(value->name, kind)) return value;
    return NULL;
}

static void add_fact_once(Record *finding, const char *name, const NamedValue *label) {
    if (label && !record_fact(finding, name))
        VEC_PUSH(&finding->facts, (Fact){name, label->text, 0});
}

void program_names_show(Record *finding) {
    VEC_EACH (location, &finding->locations) {
        const NamedValue *memory = location_label(location, LABEL_MEMORY);
        const NamedValue *view = location_label(location, LABEL_VIEW);
        const NamedValue *range = view ? NULL : location_label(location, LABEL_RANGE);
        const NamedValue *kernel = kokkos_kernel_label(location);
        if (memory)
            location->label = xformat("%s, and named \"%s\"", location->label, memory->text);
        if (kernel && !strstr(finding->message, xformat("\"%s\"", kernel->text)))
            location->label = xformat("%s, with the label \"%s\"", location->label, kernel->text);
        if (range)
            location->label = xformat("%s, in the range \"%s\"", location->label, range->text);
        add_fact_once(finding, "memory_name", memory ?: view);
        add_fact_once(finding, "kernel_label", kernel);
        if (!same_text(location->role, "allocation")) add_fact_once(finding, "range", range);
    }
}
