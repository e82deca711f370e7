// The requests about threads, frames and values. A value's handle keeps its expression, so it holds
// nothing that a console command could make stale.
#include "tool/debug/dap_adapter.h"

#include "base/source_file.h"
#include "tool/debug/format.h"
#include "tool/debug/names.h"
#include "tool/debug/show.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

#include <inttypes.h>
#include <unistd.h>

enum { PREVIEW_ELEMENTS = 16, MOST_ELEMENTS = 10000 };

i64 dap_thread_id(Adapter *adapter, ThreadId who) {
    u64 key = hash_mix(hash_mix(0, who.block), who.thread);
    i64 *id = map_get(&adapter->thread_ids, key);
    if (id) return *id;
    map_put(&adapter->thread_ids, key, id = xalloc(sizeof *id));
    return *id = HOST_THREAD + 1 + (i64)VEC_PUSH(&adapter->threads, who);
}

static const LaneGroup *group_of_id(const Adapter *adapter, i64 id, ThreadId *who) {
    Machine *now = adapter->session.timeline.now;
    if (!now || id <= HOST_THREAD || (u64)(id - HOST_THREAD) > adapter->threads.count) return NULL;
    return threads_group(now, *who = adapter->threads.items[id - HOST_THREAD - 1]);
}

void dap_focus_on_thread(Adapter *adapter, i64 id) {
    ThreadId who;
    if (group_of_id(adapter, id, &who)) session_focus(&adapter->session, who);
}

static json_int_t new_handle(Adapter *adapter, DapHandle handle) {
    return (json_int_t)VEC_PUSH(&adapter->handles, handle) + 1;
}

const DapHandle *dap_focus_on_handle(Adapter *adapter, i64 id) {
    DebugSession *session = &adapter->session;
    const DapHandle *handle =
        (u64)id - 1 < adapter->handles.count ? &adapter->handles.items[id - 1] : NULL;
    if (!handle || !session->timeline.now || !threads_group(session->timeline.now, handle->who))
        return NULL;
    session_focus(session, handle->who);
    session->frame = handle->frame;
    return handle;
}

static void add_thread(Adapter *adapter, json_t *threads, ThreadId who) {
    Machine *now = adapter->session.timeline.now;
    const LaneGroup *group = threads_group(now, who);
    char *name = xformat("%s, %s", thread_text(&now->stretch->launch, who), threads_state(group));
    json_array_append_new(
        threads, json_pack("{sI ss}", "id", (json_int_t)dap_thread_id(adapter, who), "name", name));
    free(name);
}

// A launch may have millions, so these are only those of one block. The console's `block` gives
// another.
json_t *dap_threads(Adapter *adapter, const json_t *arguments, Error *error) {
    (void)arguments, (void)error;
    const DebugSession *session = &adapter->session;
    json_t *threads = json_array();
    if (adapter->is_busy || !session_group(session))
        return json_pack("{s[{si ss}]}", "threads", "id", HOST_THREAD, "name", "host code");
    add_thread(adapter, threads, session->focus);
    for (ThreadId who = {session->focus.block, 0}; threads_group(session->timeline.now, who);
         who.thread++)
        if (who.thread != session->focus.thread) add_thread(adapter, threads, who);
    return json_pack("{so}", "threads", threads);
}

static json_t *source_from_text(Adapter *adapter, const char *name, const char *text) {
    u64 key = (uintptr_t)text;
    size_t *number = map_get(&adapter->source_numbers, key);
    if (!number) {
        map_put(&adapter->source_numbers, key, number = xalloc(sizeof *number));
        *number = VEC_PUSH(&adapter->sources, text) + 1;
    }
    return json_pack("{so sI}", "name", dap_text(name), "sourceReference", (json_int_t)*number);
}

// NULL if it cannot be read.
static json_t *source_of(Adapter *adapter, const char *file) {
    const Source *source = file ? source_get(file) : NULL;
    if (!source || !source->lines.count) return NULL;
    if (source->is_string || source_files_are_distrusted() || access(file, R_OK))
        return source_from_text(adapter, source->shown, source->text);
    return json_pack("{so so}", "name", dap_text(file_name(file)), "path", dap_text(*file == '/' ? file : realpath(file, NULL) ?: file));
}

// An instruction on each line.
static json_t *ptx_source_of(Adapter *adapter, const DeviceFunction *function) {
    static Map listings;
    char *listing = map_get(&listings, (uintptr_t)function);
    if (!listing) {
        Writer text;
        FILE *out = writer_open(&text);
        for (u32 i = 0; i < function->instruction_count; i++)
            fprintf(out, "%s\n", code_ptx(adapter->session.timeline.now, function, i));
        map_put(&listings, (uintptr_t)function, listing = writer_close(&text));
    }
    return source_from_text(adapter, xformat("%s.ptx", code_name(function->symbol)), listing);
}

json_t *dap_source(Adapter *adapter, const json_t *arguments, Error *error) {
    u64 number = (u64)dap_number(arguments, "sourceReference");
    if (number - 1 >= adapter->sources.count)
        return error_set(error, "That source is not known."), NULL;
    return json_pack("{so}", "content", dap_text(adapter->sources.items[number - 1]));
}

static json_t *frame_json(Adapter *adapter, DapHandle handle, const char *name, json_t *source,
                          u32 line, bool is_library) {
    return json_pack("{sI so so* sI si ss}", "id", new_handle(adapter, handle), "name",
                     dap_text(name), "source", source, "line",
                     (json_int_t)(source ? line - 1 + adapter->first_line : 0), "column",
                     source ? 1 : 0, "presentationHint", is_library ? "subtle" : "normal");
}

// Those of the call that a finding is about.
static json_t *host_frames(Adapter *adapter) {
    json_t *frames = json_array();
    const FindingSighting *sighting = adapter->stop.sighting;
    const Location *location =
        sighting && sighting->record.locations.count ? sighting->record.locations.items : NULL;
    for (size_t i = location ? location->lead : 0; location && i < location->frames.count; i++) {
        const Frame *frame = &location->frames.items[i];
        json_array_append_new(
            frames, frame_json(adapter, (DapHandle){.who.block = ANY_INDEX}, frame->function ?: "?",
                               frame->line ? source_of(adapter, frame->file) : NULL, frame->line,
                               frame_is_library(frame)));
    }
    return json_pack("{so sI}", "stackFrames", frames, "totalFrames",
                     (json_int_t)json_array_size(frames));
}

// An editor opens the first frame, so those of libraries inside the chosen one are left out.
json_t *dap_stack_trace(Adapter *adapter, const json_t *arguments, Error *error) {
    const DebugSession *session = &adapter->session;
    i64 id = dap_number(arguments, "threadId");
    ThreadId who;
    const LaneGroup *group = group_of_id(adapter, id, &who);
    if (!group)
        return id == HOST_THREAD ? host_frames(adapter)
                                 : (error_set(error, "That thread is not running."), NULL);
    u32 top = MIN(threads_user_frame(group),
                  same_thread(who, session->focus) ? session->frame : UINT32_MAX);
    u64 first = top + MIN((u64)dap_number(arguments, "startFrame"), UINT32_MAX),
        count = (u64)dap_number(arguments, "levels") ?: UINT32_MAX;
    json_t *frames = json_array();
    for (u64 i = first; i < group->frame_count && i - first < count; i++) {
        const StackFrame *frame = &group->frames[i];
        const char *name =
            instance_name(code_name(frame->code.symbol), demangled(frame->code.symbol));
        json_t *source = frame->code.line ? source_of(adapter, frame->code.file) : NULL;
        json_array_append_new(
            frames, frame_json(adapter, (DapHandle){HANDLE_OF_FRAME, who, (u32)i, NULL},
                               source ? name : xformat("%s at %s", name, frame_place_text(frame)),
                               source ?: ptx_source_of(adapter, frame->function),
                               source ? frame->code.line : frame->instruction + 1,
                               code_is_library(&frame->code)));
    }
    return json_pack("{so sI}", "stackFrames", frames, "totalFrames",
                     (json_int_t)(group->frame_count - top));
}

json_t *dap_scopes(Adapter *adapter, const json_t *arguments, Error *error) {
    static const char *const names[] = {"Locals", "Thread", "Shared", "Globals"};
    const DapHandle *frame = dap_focus_on_handle(adapter, dap_number(arguments, "frameId"));
    DapHandle scope = frame ? *frame : (DapHandle){0};
    json_t *scopes = json_array();
    (void)error;
    for (scope.kind = HANDLE_OF_FRAME; frame && scope.kind < HANDLE_OF_VALUE; scope.kind++)
        json_array_append_new(scopes, json_pack("{ss sI sb}", "name", names[scope.kind],
                                                "variablesReference", new_handle(adapter, scope),
                                                "expensive", false));
    return json_pack("{so}", "scopes", scopes);
}

char *dap_child_expression(const DapHandle *parent, const char *name) {
    if (!parent->expression) return xformat("%s", name);
    const char *whole = parent->expression;
    bool is_path = !whole[strcspn(whole, " *&@+-()?<>|^%/!~")];
    if (*name == '*') return xformat(is_path ? "*%s" : "*(%s)", whole);
    return xformat(is_path ? "%s%s%s" : "(%s)%s%s", whole, *name == '[' ? "" : ".", name);
}

// The members that a variable and the result of an evaluation have in common, with its text under
// `key`.
static json_t *value_json(Adapter *adapter, const Viewpoint *view, Datum datum,
                          const char *expression, const char *key, char letter) {
    Datum referent = datum_referent(view, datum);
    const ValueType *type = type_plain(referent.type);
    bool opens =
        type->kind == TYPE_POINTER
            ? type_kind(type->target) != TYPE_VOID && !datum_scalar(view, referent).flaw
            : type->kind == TYPE_ARRAY || (type->kind == TYPE_STRUCT && type->members.count);
    DapHandle handle = {HANDLE_OF_VALUE, view->who, adapter->session.frame, expression};
    char *text = format_value(view, referent, (ValueStyle){letter, .elements = PREVIEW_ELEMENTS}),
         *type_text = type_declaration(datum.type, "");
    json_t *json = json_pack("{so so sI}", key, dap_text(text), "type", dap_text(type_text),
                             "variablesReference",
                             opens && !datum_is_lost(referent) ? new_handle(adapter, handle) : 0);
    if (type->kind == TYPE_ARRAY)
        json_object_set_new(json, "indexedVariables",
                            json_integer((i64)MIN(type->count, INT32_MAX)));
    free(text), free(type_text);
    return json;
}

static NamedData children_of_value(const Viewpoint *view, Datum datum, const json_t *arguments) {
    NamedData children = {0};
    const ValueType *type = type_plain((datum = datum_referent(view, datum)).type);
    const char *filter = dap_string(arguments, "filter");
    if (same_text(filter, type->kind == TYPE_ARRAY ? "named" : "indexed")) return children;
    if (type->kind == TYPE_POINTER) datum = datum_at(type->target, datum_scalar(view, datum).bits);
    if (type->kind == TYPE_POINTER && type_kind(datum.type) != TYPE_STRUCT)
        VEC_PUSH(&children, (NamedDatum){"*", .datum = datum});
    if (type_kind(datum.type) == TYPE_STRUCT) children = names_of_members(view, datum);
    u64 first = (u64)dap_number(arguments, "start"),
        count = (u64)dap_number(arguments, "count") ?: MOST_ELEMENTS;
    for (u64 i = first; i < type->count && i - first < MIN(count, MOST_ELEMENTS); i++)
        VEC_PUSH(&children,
                 (NamedDatum){xformat("[%" PRIu64 "]", i), .datum = datum_element(datum, (i64)i)});
    return children;
}

static NamedData children_of(const Viewpoint *view, const DapHandle *handle,
                             const json_t *arguments, Error *error) {
    static const char *const indices[] = {"threadIdx", "blockIdx", "blockDim", "gridDim"};
    NamedData children = {0};
    Datum datum;
    switch (handle->kind) {
    case HANDLE_OF_FRAME: return names_of_frame(view);
    case HANDLE_OF_SHARED: return names_in_space(view, SPACE_SHARED);
    case HANDLE_OF_GLOBALS: return names_in_space(view, SPACE_GLOBAL);
    case HANDLE_OF_INDICES:
        for (size_t i = 0; i < COUNT_OF(indices); i++)
            if (names_find(view, indices[i], &datum))
                VEC_PUSH(&children, (NamedDatum){indices[i], .datum = datum});
        return children;
    default:
        return expression_evaluate(view, expression_read(handle->expression), &datum, error)
                   ? children_of_value(view, datum, arguments)
                   : children;
    }
}

static char letter_in(const json_t *arguments) {
    return json_is_true(json_object_get(json_object_get(arguments, "format"), "hex")) ? 'x' : 0;
}

json_t *dap_variables(Adapter *adapter, const json_t *arguments, Error *error) {
    const DapHandle *found =
        dap_focus_on_handle(adapter, dap_number(arguments, "variablesReference"));
    Viewpoint view;
    if (!found || !session_view(&adapter->session, &view, error))
        return error_set(error, "That variable is from an earlier stop."), NULL;
    DapHandle handle = *found;
    NamedData children = children_of(&view, &handle, arguments, error);
    json_t *variables = json_array();
    VEC_EACH (child, &children) {
        char *expression = dap_child_expression(&handle, child->name);
        json_t *json =
            value_json(adapter, &view, child->datum, expression, "value", letter_in(arguments));
        json_object_update_new(json, json_pack("{so so}", "name", dap_text(child->name),
                                               "evaluateName", dap_text(expression)));
        json_array_append_new(variables, json);
    }
    VEC_FREE(&children);
    return json_pack("{so}", "variables", variables);
}

// In the debug console, what is no expression may be a command.
json_t *dap_evaluate(Adapter *adapter, const json_t *arguments, Error *error) {
    Expression expression = expression_read(dap_string(arguments, "expression") ?: "");
    Viewpoint view;
    Datum datum;
    dap_focus_on_handle(adapter, dap_number(arguments, "frameId"));
    if (session_view(&adapter->session, &view, error) &&
        expression_evaluate(&view, expression, &datum, error))
        return value_json(adapter, &view, datum, expression.text, "result", letter_in(arguments));
    if (!same_text(dap_string(arguments, "context"), "repl") || !console_knows(expression.text))
        return NULL;
    adapter->is_busy = true;
    char *answer = console_run(&adapter->console, expression.text);
    adapter->is_busy = false;
    *error->text = '\0';
    if (ends_with(answer, "\n")) answer[strlen(answer) - 1] = '\0';
    return json_pack("{so si}", "result", dap_text(answer), "variablesReference", 0);
}
