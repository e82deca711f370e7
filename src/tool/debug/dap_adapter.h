// What the files that answer an editor's requests share.
#pragma once
#include "tool/debug/console.h"
#include "tool/debug/dap_channel.h"

enum { HOST_THREAD = 1 }; // the id of the one that stands for host code

typedef enum DapHandleKind {
    HANDLE_OF_FRAME,
    HANDLE_OF_INDICES,
    HANDLE_OF_SHARED,
    HANDLE_OF_GLOBALS,
    HANDLE_OF_VALUE
} DapHandleKind;

// What a frame's id or a variablesReference stands for, until the next stop.
typedef struct DapHandle {
    DapHandleKind kind;
    ThreadId who;
    u32 frame;
    const char *expression; // of a value
} DapHandle;

typedef struct DapBreakpoint {
    Breakpoint *point;
    const char
        *group; // a request replaces all of one: a file's path, or a name that begins with ":"
    bool is_verified;
} DapBreakpoint;

typedef struct Adapter {
    DebugSession session; // first, so that a pointer to it is one to this
    Console console;
    DapChannel channel;
    int first_line; // 1, or 0
    bool is_prepared, is_configured, stops_on_entry, ignores_breakpoints;
    const char *input;
    bool is_busy, wants_pause, wants_end;
    Stop stop; // the last
    json_int_t stopped_thread;
    VEC(ThreadId) threads; // by their id, after HOST_THREAD
    Map thread_ids;
    VEC(DapHandle) handles;
    VEC(const char *) sources; // the texts of those that are no files, by their sourceReference
    Map source_numbers;
    VEC(DapBreakpoint) breakpoints;
    VEC(WatchedPlace) watchables; // by their dataId
} Adapter;

// It gives the response's body, or sets the error.
typedef json_t *RequestHandler(Adapter *adapter, const json_t *arguments, Error *error);

// dap_values.c
RequestHandler dap_threads, dap_stack_trace, dap_scopes, dap_variables, dap_evaluate, dap_source;
i64 dap_thread_id(Adapter *adapter, ThreadId who);
void dap_focus_on_thread(Adapter *adapter, i64 id); // if it is in the present launch
// Likewise on the thread and the frame of a handle. NULL if there is no such handle.
const DapHandle *dap_focus_on_handle(Adapter *adapter, i64 id);
char *dap_child_expression(const DapHandle *parent, const char *name);

// dap_breakpoints.c
RequestHandler dap_set_line_breakpoints, dap_set_function_breakpoints, dap_set_data_breakpoints,
    dap_data_breakpoint_info, dap_set_exception_breakpoints;
void dap_tell_of_placed_breakpoints(Adapter *adapter);
