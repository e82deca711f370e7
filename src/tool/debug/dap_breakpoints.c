// The requests that set breakpoints and watches.
#include "tool/debug/dap_adapter.h"

#include "base/text.h"
#include "tool/debug/writers.h"

#include <inttypes.h>

static json_t *described(const Adapter *adapter, const Breakpoint *point) {
    bool verified = point->placed || breakpoint_is_watch(point);
    json_t *json = json_pack("{sI sb}", "id", (json_int_t)point->number, "verified", verified);
    u32 line = point->placed && point->placed->line && !point->placed->caller
                   ? point->placed->line
                   : point->location.line;
    if (line) json_object_set_new(json, "line", json_integer((i64)line - 1 + adapter->first_line));
    if (!verified)
        json_object_update_new(json, json_pack("{ss ss}", "reason", "pending", "message",
                                               "No kernel that has run so far has code here."));
    return json;
}

void dap_tell_of_placed_breakpoints(Adapter *adapter) {
    VEC_EACH (one, &adapter->breakpoints) {
        if (one->is_verified || one->point->deleted || !one->point->placed) continue;
        one->is_verified = true;
        channel_event(&adapter->channel, "breakpoint",
                      json_pack("{ss so}", "reason", "changed", "breakpoint",
                                described(adapter, one->point)));
    }
}

// Fills in where the breakpoint is.
typedef bool PlaceReader(const Adapter *adapter, const json_t *wish, const char *group,
                         Breakpoint *point, Error *error);

static json_t *add(Adapter *adapter, const json_t *wish, const char *group,
                   PlaceReader *read_place) {
    DebugSession *session = &adapter->session;
    Breakpoint wanted = {.disabled = adapter->ignores_breakpoints};
    const char *condition = dap_string(wish, "condition") ?: "",
               *count = dap_string(wish, "hitCondition") ?: "";
    Error error = {"A hit count is a whole number."};
    char *end = NULL;
    u64 first_hit = strtoull(count, &end, 10);
    if (*end || *count == '-' || !read_place(adapter, wish, group, &wanted, &error))
        return json_pack("{sb ss so}", "verified", false, "reason", "failed", "message",
                         dap_text(error.text));
    wanted.ignored = MAX(first_hit, 1) - 1;
    if (*condition) wanted.condition = expression_read(condition);
    Breakpoint *point = breakpoints_add(&session->breakpoints, wanted);
    if (session->timeline.now) breakpoints_place(&session->breakpoints, session->timeline.now);
    VEC_PUSH(&adapter->breakpoints, (DapBreakpoint){point, group, point->placed});
    return described(adapter, point);
}

static json_t *replace(Adapter *adapter, const json_t *arguments, const char *group,
                       PlaceReader *read_place) {
    VEC_EACH (one, &adapter->breakpoints) one->point->deleted |= same_text(one->group, group);
    const json_t *wishes = json_object_get(arguments, "breakpoints");
    json_t *made = json_array();
    for (size_t i = 0; i < json_array_size(wishes); i++)
        json_array_append_new(made, add(adapter, json_array_get(wishes, i), group, read_place));
    return json_pack("{so}", "breakpoints", made);
}

static bool read_line(const Adapter *adapter, const json_t *wish, const char *group,
                      Breakpoint *point, Error *error) {
    u64 line = (u64)dap_number(wish, "line") + 1 - (u64)adapter->first_line;
    point->location = (SourceLocation){group, (u32)line, NULL};
    return (line && line <= UINT32_MAX) || error_set(error, "There is no such line.");
}

static bool read_function(const Adapter *adapter, const json_t *wish, const char *group,
                          Breakpoint *point, Error *error) {
    (void)group;
    return location_read(dap_string(wish, "name") ?: "", adapter->session.debuggee->source,
                         &point->location, error);
}

static bool read_data(const Adapter *adapter, const json_t *wish, const char *group,
                      Breakpoint *point, Error *error) {
    (void)group;
    const char *access = dap_string(wish, "accessType") ?: "write";
    u64 number = strtoull(dap_string(wish, "dataId") ?: "", NULL, 10);
    if (number - 1 >= adapter->watchables.count)
        return error_set(error, "That was a variable of another session.");
    point->watched = adapter->watchables.items[number - 1];
    point->reads = !same_text(access, "write");
    point->writes = !same_text(access, "read");
    return !(point->reads && point->watched.variable) ||
           error_set(error, "Only the assignments of a register can be watched.");
}

json_t *dap_set_line_breakpoints(Adapter *adapter, const json_t *arguments, Error *error) {
    const json_t *source = json_object_get(arguments, "source");
    const char *path = dap_string(source, "path") ?: dap_string(source, "name");
    return path ? replace(adapter, arguments, xformat("%s", path), read_line)
                : (error_set(error, "The source has no path."), NULL);
}

json_t *dap_set_function_breakpoints(Adapter *adapter, const json_t *arguments, Error *error) {
    (void)error;
    return replace(adapter, arguments, ":functions", read_function);
}

json_t *dap_set_data_breakpoints(Adapter *adapter, const json_t *arguments, Error *error) {
    (void)error;
    return replace(adapter, arguments, ":data", read_data);
}

json_t *dap_data_breakpoint_info(Adapter *adapter, const json_t *arguments, Error *error) {
    const char *name = dap_string(arguments, "name");
    if (!name || !*name) return error_set(error, "The variable has no name."), NULL;
    const DapHandle *parent = dap_focus_on_handle(
        adapter, dap_number(arguments, "variablesReference") ?: dap_number(arguments, "frameId"));
    WatchedPlace watched;
    Error refusal;
    if (!writers_subject(&adapter->session, parent ? dap_child_expression(parent, name) : name,
                         &watched, &refusal))
        return json_pack("{sn so}", "dataId", "description", dap_text(refusal.text));
    return json_pack("{ss so so}", "dataId",
                     xformat("%zu", VEC_PUSH(&adapter->watchables, watched) + 1), "description",
                     dap_text(watched.text), "accessTypes",
                     watched.variable ? json_pack("[s]", "write")
                                      : json_pack("[sss]", "write", "read", "readWrite"));
}

// There is only one filter.
json_t *dap_set_exception_breakpoints(Adapter *adapter, const json_t *arguments, Error *error) {
    (void)error;
    adapter->session.passes_findings =
        adapter->ignores_breakpoints || !json_array_size(json_object_get(arguments, "filters"));
    return NULL;
}
