#include "tool/report/frameworks.h"

#include "base/frameworks.h"
#include "base/source_file.h"
#include "tool/report/arguments.h"
#include "tool/report/program_names.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

static bool is_access(const Location *location) {
    return location->frames.count && !location->frames.items[0].module &&
           !frame_is_python(location->frames.items) &&
           is_one_of(location->role, strlen(location->role), "read write atomic use");
}

// Kokkos applies the user's join, init and operators to its own copies of the reduction's value.
static bool is_in_reduction(const Location *access) {
    VEC_EACH (frame, &access->frames) {
        const char *file = file_name(frame->file ?: "");
        if (same_text(file, "Kokkos_Cuda_ReduceScan.hpp") ||
            same_text(file, "Kokkos_FunctorAnalysis.hpp"))
            return true;
    }
    return false;
}

// Code without lines may be anyone's.
static bool may_be_users(const Location *access) {
    return !frame_is_library(access->frames.items) && !is_in_reduction(access);
}

static bool has_users_line(const Location *access) {
    return access->frames.items[0].line && may_be_users(access);
}

static bool has_users_frame(const Location *location) {
    VEC_EACH (frame, &location->frames)
        if (!frame->module && !frame_is_library(frame)) return true;
    return false;
}

static bool any_access(const Record *finding, bool (*test)(const Location *access)) {
    VEC_EACH (location, &finding->locations)
        if (is_access(location) && test(location)) return true;
    return false;
}

static bool is_all_library(const Record *finding) {
    VEC_EACH (location, &finding->locations) {
        // In a replay, a line of host code has no module.
        if (source_files_are_distrusted() && same_text(location->role, "launch")) continue;
        if (has_users_frame(location)) return false;
    }
    return true;
}

// Those of an UnorderedMap or a Bitset end so, whatever the user has called it. A map's values and
// a team's scratch memory are for the user to touch.
static bool is_label_of_kokkos(const char *label) {
    static const char *const endings[] = {" - size",       " - bitset", " - hash list",
                                          " - next index", " - keys",   " - scalars"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (ends_with(label, endings[i])) return true;
    return starts_with(label, "Kokkos::Internal") || starts_with(label, "Kokkos::Random_") ||
           starts_with(label, "Kokkos::MemoryPool") || starts_with(label, "UniqueToken") ||
           starts_with(label, "Kokkos::UniqueToken") || same_text(label, "Bitset") ||
           (starts_with(label, "UnorderedMap ") && !ends_with(label, "values"));
}

// NULL unless a framework has made the allocation for itself.
static const char *owner_of(const Location *allocation) {
    const NamedValue *view = location_label(allocation, LABEL_VIEW);
    if (view && is_label_of_kokkos(view->text)) return "Kokkos";
    for (size_t i = 0; i < allocation->lead; i++) {
        const char *function = allocation->frames.items[i].function ?: "";
        if (starts_with(function, "Kokkos::Impl::CudaInternal::scratch_")) return "Kokkos";
        if (starts_with(function, "thrust::") && strstr(function, "temporary_")) return "Thrust";
    }
    return NULL;
}

static const char *owner_of_global(const Record *finding) {
    const char *owner = framework_of_symbol(record_string(finding, FACT_VARIABLE, ""));
    VEC_EACH (location, &finding->locations)
        if (same_text(location->role, "allocation") && !(owner = owner_of(location))) return NULL;
    return any_access(finding, has_users_line) ? NULL : owner;
}

static const Location *launch_of(const Record *finding) {
    VEC_EACH (location, &finding->locations)
        if (same_text(location->role, "launch")) return location;
    return NULL;
}

static const char *kernel_of(const Location *launch) {
    const NamedValue *kernel = launch ? value_named(&launch->values, VALUE_KERNEL, NULL) : NULL;
    return kernel ? kernel->name : "";
}

static const char *owner_of_kernel(const Location *launch) {
    static const char *const libraries[] = {"libcublas",   "libcudnn",    "libcufft",
                                            "libcurand",   "libcusolver", "libcusparse",
                                            "libcutensor", "libnccl",     "libnpp"};
    const char *module = launch && launch->frames.count ? launch->frames.items[0].module : NULL;
    for (size_t i = 0; module && i < COUNT_OF(libraries); i++)
        if (starts_with(file_name(module), libraries[i])) return libraries[i];
    return framework_of_symbol(kernel_of(launch));
}

// A variable is declared where its name says, and dynamic shared memory by the kernel. Kokkos lends
// some of that to the user in a kernel of teams, and none in the others.
static const char *owner_of_shared(const Record *finding) {
    const Location *launch = launch_of(finding);
    const char *variable = record_string(finding, FACT_VARIABLE, NULL), *kernel = kernel_of(launch);
    const char *owner = owner_of_kernel(launch);
    if (variable && framework_of_symbol(kernel) && !framework_of_symbol(variable)) return NULL;
    if (!symbol_is_of_kokkos(kernel)) return any_access(finding, has_users_line) ? NULL : owner;
    if (variable || !strstr(kernel, "10TeamPolicy")) return owner;
    VEC_EACH (location, &finding->locations)
        if (is_access(location) && !is_in_reduction(location) && has_users_frame(location) &&
            !strstr(location->frames.items[0].file ?: "", "Kokkos_Cuda_Team.hpp"))
            return NULL;
    return owner;
}

// GCC's runtime for OpenMP touches nothing of the user's.
static bool is_outside_libgomp(const Location *access) {
    VEC_EACH (frame, &access->frames) {
        const char *function = frame->function ?: "";
        if (is_one_of(function, strlen(function), "memcpy memset memmove")) continue;
        return frame->file ? !strstr(frame->file, "/libgomp/")
                           : strncasecmp(function, "gomp_", strlen("gomp_")) != 0;
    }
    return true;
}

static const char *framework_of(const Record *finding) {
    const char *space = record_string(finding, "space", "global"), *owner = NULL;
    bool is_unwritten = finding->kind == FINDING_UNINITIALIZED,
         is_global = same_text(space, "global");
    if (finding->kind == FINDING_RACE && !any_access(finding, is_outside_libgomp) &&
        symbol_is_offloaded(kernel_of(launch_of(finding))))
        return "libgomp";
    if (finding->kind == FINDING_RACE || is_unwritten)
        owner = is_global                    ? owner_of_global(finding)
                : same_text(space, "shared") ? owner_of_shared(finding)
                                             : NULL;
    // Thrust and CUB let idle threads compute on unset registers and shared memory, and then
    // discard the results. CUB's merge sort also reads before it waits for the kernel ahead.
    bool is_idle = (is_unwritten && !is_global) ||
                   same_text(record_string(finding, "cause", ""), "early-start");
    if (!owner && is_idle && is_all_library(finding))
        owner = owner_of_kernel(launch_of(finding)) ?: "a library";
    return owner;
}

void frameworks_mark(Record *finding) {
    const char *framework = framework_of(finding);
    if (framework) VEC_PUSH(&finding->facts, (Fact){FACT_FRAMEWORK, framework, 0});
}

void frameworks_excuse(Report *report) {
    VEC_EACH (finding, &report->findings) {
        const char *framework = record_string(finding, FACT_FRAMEWORK, NULL);
        if (!framework || (finding->severity == SEVERITY_NOTE && !finding->helps.count)) continue;
        finding->severity = SEVERITY_NOTE;
        finding->helps = (Texts){0};
        VEC_PUSH(&finding->notes,
                 xformat("this is all inside %s, which may do it on purpose", framework));
    }
}

bool finding_is_excused(const Record *finding) {
    return finding->severity == SEVERITY_NOTE && !finding->helps.count &&
           record_fact(finding, FACT_FRAMEWORK);
}
