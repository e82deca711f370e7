// Takes an editor's requests in turn, and runs the program for those that ask for it.
#include "tool/debug/dap.h"

#include "tool/debug/dap_adapter.h"
#include "tool/debug/sightings.h"
#include "tool/debug/stepping.h"
#include "tool/debug/travel.h"
#include "tool/report/words.h"

#include <unistd.h>

enum { IDLE_LOOK_MS = 100 };

static json_t *initialize(Adapter *adapter, const json_t *arguments, Error *error) {
    static const char *const abilities[] = {"supportsConfigurationDoneRequest",
                                            "supportsConditionalBreakpoints",
                                            "supportsHitConditionalBreakpoints",
                                            "supportsFunctionBreakpoints",
                                            "supportsDataBreakpoints",
                                            "supportsEvaluateForHovers",
                                            "supportsStepBack",
                                            "supportsSteppingGranularity",
                                            "supportsExceptionInfoRequest",
                                            "supportsTerminateRequest",
                                            "supportsDelayedStackTraceLoading",
                                            "supportsValueFormattingOptions"};
    if (same_text(dap_string(arguments, "pathFormat"), "uri"))
        return error_set(error, "warpgrind takes paths, not URIs."), NULL;
    adapter->first_line = !json_is_false(json_object_get(arguments, "linesStartAt1"));
    json_t *body = json_pack("{s[{ss ss sb}]}", "exceptionBreakpointFilters", "filter", "findings",
                             "label", "Errors and warnings", "default", true);
    for (size_t i = 0; i < COUNT_OF(abilities); i++)
        json_object_set_new(body, abilities[i], json_true());
    return body;
}

static bool read_command(const json_t *arguments, DebugLaunch *launch, Error *error) {
    const json_t *words = json_object_get(arguments, "args");
    const char *program = dap_string(arguments, "program");
    if (words && !json_is_array(words))
        return error_set(error, "\"args\" must be a list of strings");
    if (!program)
        return !json_array_size(words) || error_set(error, "\"args\" needs a \"program\"");
    launch->command = xalloc((json_array_size(words) + 2) * sizeof(char *));
    launch->command[0] = xformat("%s", program);
    for (size_t i = 0; i < json_array_size(words); i++) {
        if (!json_is_string(json_array_get(words, i)))
            return error_set(error, "\"args\" must be a list of strings");
        launch->command[i + 1] = xformat("%s", json_string_value(json_array_get(words, i)));
    }
    return true;
}

// A variable that is null is removed.
static bool enter_surroundings(const json_t *arguments, Error *error) {
    const char *folder = dap_string(arguments, "cwd"), *name = NULL;
    json_t *variables = json_object_get(arguments, "env"), *value = NULL;
    if (folder && chdir(folder)) return error_set(error, "cannot enter %s: %m", folder);
    if (variables && !json_is_object(variables))
        return error_set(error, "\"env\" must be an object");
    json_object_foreach(variables, name, value) {
        if (json_is_null(value)
                ? unsetenv(name)
                : !json_is_string(value) || setenv(name, json_string_value(value), 1))
            return error_set(error, "\"env\" cannot set %s to that; give a string", name);
    }
    return true;
}

static json_t *launch(Adapter *adapter, const json_t *arguments, Error *error) {
    Debuggee *debuggee = adapter->session.debuggee;
    DebugLaunch wanted = {.nvcc_flags = dap_string(arguments, "nvccFlags")};
    if (adapter->is_prepared) return error_set(error, "A program has been launched already."), NULL;
    if (wanted.nvcc_flags && !*wanted.nvcc_flags) wanted.nvcc_flags = NULL;
    adapter->is_prepared = read_command(arguments, &wanted, error) &&
                           enter_surroundings(arguments, error) &&
                           debuggee->prepare(debuggee, wanted, error);
    adapter->input =
        dap_string(arguments, "input") ? xformat("%s", dap_string(arguments, "input")) : NULL;
    adapter->session.passes_findings |= adapter->ignores_breakpoints =
        json_is_true(json_object_get(arguments, "noDebug"));
    adapter->stops_on_entry =
        !adapter->ignores_breakpoints && json_is_true(json_object_get(arguments, "stopOnEntry"));
    VEC_EACH (one, &adapter->breakpoints) one->point->disabled = adapter->ignores_breakpoints;
    return NULL;
}

static json_t *configuration_done(Adapter *adapter, const json_t *arguments, Error *error) {
    (void)arguments, (void)error;
    adapter->is_configured = true;
    return NULL;
}

static json_t *pause_program(Adapter *adapter, const json_t *arguments, Error *error) {
    (void)arguments, (void)error;
    adapter->wants_pause = adapter->is_busy;
    return NULL;
}

static json_t *terminate(Adapter *adapter, const json_t *arguments, Error *error) {
    (void)arguments, (void)error;
    adapter->wants_end = true;
    return NULL;
}

static json_t *disconnect(Adapter *adapter, const json_t *arguments, Error *error) {
    (void)arguments, (void)error;
    adapter->console.wants_quit = true;
    return NULL;
}

static json_t *exception_info(Adapter *adapter, const json_t *arguments, Error *error) {
    (void)arguments;
    const FindingSighting *sighting = adapter->stop.sighting;
    if (!sighting) return error_set(error, "This stop is not at a finding."), NULL;
    return json_pack("{so so ss}", "exceptionId", dap_text(finding_title(&sighting->record)),
                     "description", dap_text(sighting->record.message), "breakMode", "always");
}

static json_t *accept_move(Adapter *adapter, const json_t *arguments, Error *error) {
    if (!adapter->session.is_running)
        return error_set(error, "The program is not being run."), NULL;
    dap_focus_on_thread(adapter, dap_number(arguments, "threadId"));
    return json_pack("{sb}", "allThreadsContinued", true);
}

static void say_finding(Adapter *adapter, const FindingSighting *sighting) {
    char *text = sighting_text(sighting);
    text[strlen(text) - strlen("\n\n")] = '\0';
    channel_say(&adapter->channel, text);
}

// Findings that did not stop the program are shown now.
static void end_program(Adapter *adapter) {
    DebugSession *session = &adapter->session;
    const Debuggee *debuggee = session->debuggee;
    VEC_EACH (one, &session->sightings)
        if (!(*one)->is_visited) say_finding(adapter, *one);
    if (session->is_running && debuggee->ending)
        channel_event(&adapter->channel, "exited", json_pack("{si}", "exitCode", debuggee->status));
    session_end(session);
    adapter->is_configured = adapter->wants_end = false;
    channel_event(&adapter->channel, "terminated", NULL);
}

static const char *reason_of(Stop stop) {
    if (stop.sighting) return "exception";
    if (stop.breakpoint)
        return breakpoint_is_watch(stop.breakpoint) ? "data breakpoint"
               : stop.breakpoint->location.function ? "function breakpoint"
                                                    : "breakpoint";
    return stop.kind == STOP_INTERRUPTED ? "pause" : stop.kind == STOP_BEGINNING ? "entry" : "step";
}

// With `tells`, its words go to the debug console too.
static void announce(Adapter *adapter, Stop stop, bool tells) {
    DapChannel *channel = &adapter->channel;
    const DebugSession *session = &adapter->session;
    adapter->wants_pause = false;
    adapter->stop = stop;
    adapter->handles.count = 0;
    if (adapter->wants_end || adapter->console.wants_quit) return;
    dap_tell_of_placed_breakpoints(adapter);
    tells &= !stop.is_again;
    if (tells && stop.sighting) say_finding(adapter, stop.sighting);
    if (tells && stop.remark) channel_say(channel, stop.remark);
    if (stop.kind == STOP_EXITED) return end_program(adapter);
    if (tells && stop.sighting && stop.sighting->sides[1].tick)
        channel_say(channel,
                    "Type \"other\" here to go to the other side, and \"help\" for more commands.");
    adapter->stopped_thread =
        session_group(session) ? dap_thread_id(adapter, session->focus) : HOST_THREAD;
    json_t *body = json_pack("{ss sI sb}", "reason", reason_of(stop), "threadId",
                             adapter->stopped_thread, "allThreadsStopped", true);
    if (stop.sighting)
        json_object_update_new(body, json_pack("{ss so}", "description",
                                               finding_title(&stop.sighting->record), "text",
                                               dap_text(stop.sighting->record.message)));
    if (stop.breakpoint)
        json_object_set_new(body, "hitBreakpointIds",
                            json_pack("[I]", (json_int_t)stop.breakpoint->number));
    channel_event(channel, "stopped", body);
}

typedef enum DapMove { MOVE_NONE, MOVE_CONTINUE, MOVE_INTO, MOVE_OVER, MOVE_OUT } DapMove;

typedef struct DapRequest {
    const char *command;
    RequestHandler *handle;
    bool while_busy; // it may come while the program runs
    DapMove move;    // after the response
    bool backwards;
} DapRequest;

static const DapRequest requests[] = {
    {"initialize", .handle = initialize},
    {"launch", .handle = launch},
    {"configurationDone", .handle = configuration_done},
    {"setBreakpoints", dap_set_line_breakpoints, .while_busy = true},
    {"setFunctionBreakpoints", dap_set_function_breakpoints, .while_busy = true},
    {"setDataBreakpoints", dap_set_data_breakpoints, .while_busy = true},
    {"setExceptionBreakpoints", dap_set_exception_breakpoints, .while_busy = true},
    {"dataBreakpointInfo", .handle = dap_data_breakpoint_info},
    {"threads", dap_threads, .while_busy = true},
    {"source", dap_source, .while_busy = true},
    {"stackTrace", .handle = dap_stack_trace},
    {"scopes", .handle = dap_scopes},
    {"variables", .handle = dap_variables},
    {"evaluate", .handle = dap_evaluate},
    {"exceptionInfo", .handle = exception_info},
    {"continue", accept_move, .move = MOVE_CONTINUE},
    {"next", accept_move, .move = MOVE_OVER},
    {"stepIn", accept_move, .move = MOVE_INTO},
    {"stepOut", accept_move, .move = MOVE_OUT},
    {"stepBack", accept_move, .move = MOVE_OVER, .backwards = true},
    {"reverseContinue", accept_move, .move = MOVE_CONTINUE, .backwards = true},
    {"pause", pause_program, .while_busy = true},
    {"terminate", terminate, .while_busy = true},
    {"disconnect", disconnect, .while_busy = true},
};

static Stop move(Adapter *adapter, DapMove how, bool by_instruction, bool backwards) {
    StepManner kind = how == MOVE_OUT    ? STEP_OUT
                      : by_instruction   ? STEP_INSTRUCTION
                      : how == MOVE_OVER ? STEP_OVER
                                         : STEP_INTO;
    adapter->is_busy = true;
    Stop stop = how == MOVE_CONTINUE ? travel_continue(&adapter->session, backwards)
                                     : stepping_step(&adapter->session, kind, backwards);
    adapter->is_busy = false;
    return stop;
}

static void serve(Adapter *adapter, json_t *request) {
    const char *command = dap_string(request, "command") ?: "";
    const json_t *arguments = json_object_get(request, "arguments");
    const DapRequest *known = NULL;
    for (const DapRequest *one = requests; one < requests + COUNT_OF(requests); one++)
        if (same_text(one->command, command)) known = one;
    Error error = {""};
    json_t *body = NULL;
    if (!known || (adapter->is_busy && !known->while_busy))
        error_set(&error, known ? "The program is running." : "warpgrind has no request \"%s\".",
                  command);
    else
        body = known->handle(adapter, arguments, &error);
    if (*error.text) {
        json_decref(body);
        channel_refuse(&adapter->channel, request, error.text);
    } else {
        channel_respond(&adapter->channel, request, body);
        if (known->handle == initialize) channel_event(&adapter->channel, "initialized", NULL);
        if (known->move)
            announce(adapter,
                     move(adapter, known->move,
                          same_text(dap_string(arguments, "granularity"), "instruction"),
                          known->backwards),
                     true);
    }
    json_decref(request);
}

static bool wants_pause(DebugSession *session) {
    Adapter *adapter = (Adapter *)session;
    dap_tell_of_placed_breakpoints(adapter);
    for (json_t *request; (request = channel_receive(&adapter->channel, 0));)
        serve(adapter, request);
    return adapter->wants_pause || adapter->wants_end || adapter->console.wants_quit ||
           adapter->channel.is_closed;
}

static void start_program(Adapter *adapter) {
    Error error;
    if (!session_start(&adapter->session, NULL, adapter->input, &error))
        return announce(adapter, (Stop){STOP_EXITED, .remark = error.text}, true);
    Stop stop = move(adapter, adapter->stops_on_entry ? MOVE_INTO : MOVE_CONTINUE, false, false);
    if (stop.kind == STOP_STEP) stop.kind = STOP_BEGINNING;
    announce(adapter, stop, true);
}

bool dap_serve(Debuggee *debuggee, Error *error) {
    Adapter adapter = {.session = {.debuggee = debuggee, .wants_pause = wants_pause},
                       .console.session = &adapter.session,
                       .first_line = 1};
    Console *console = &adapter.console;
    if (!channel_open(&adapter.channel, error)) return false;
    while (!console->wants_quit && !adapter.channel.is_closed && !debuggee->terminated) {
        json_t *request = channel_receive(&adapter.channel, IDLE_LOOK_MS);
        if (request) serve(&adapter, request);
        if (console->has_stopped && console->stop.kind != STOP_FAILED) {
            // An editor may ignore a stop while it takes the program to be stopped already.
            channel_event(&adapter.channel, "continued",
                          json_pack("{sI sb}", "threadId", adapter.stopped_thread,
                                    "allThreadsContinued", true));
            announce(&adapter, console->stop, false);
        }
        console->has_stopped = adapter.wants_pause = false;
        if (adapter.is_prepared && adapter.is_configured && !adapter.session.is_running)
            start_program(&adapter);
        if (adapter.wants_end) end_program(&adapter);
        debuggee->look(debuggee);
    }
    session_end(&adapter.session);
    channel_close(&adapter.channel);
    *error = adapter.channel.fault;
    return !*error->text;
}
