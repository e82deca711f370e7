// Imports warpgrind's Python package, which lies beside this library, into an interpreter that is
// starting. An audit hook does that whatever the flags and the environment, and leaves the
// program's own PYTHONPATH and sitecustomize alone. Here too is what that package reports with.
#include "base/text.h"
#include "device/call.h"
#include "finding/journal.h"
#include "finding/kept_source.h"
#include "host/python.h"
#include "host/python_api.h"

#include <dlfcn.h>
#include <stdlib.h>

static const char import_package[] = "import sys\n"
                                     "sys.path.insert(0, folder)\n"
                                     "try: import _warpgrind\n"
                                     "finally: sys.path.remove(folder)\n";

EXPORT void warpgrind_python_gap(const char *message, const char *help) {
    Finding *finding = finding_new(FINDING_INCOMPLETE, SEVERITY_ERROR, "%s", message);
    StackId stack = python_enter();
    if (stack) finding_at_host(finding, "call", stack, "needed here");
    finding_help(finding, "%s", help);
    finding_send(finding, hash_mix(FINDING_INCOMPLETE, hash_text(message)), 1);
}

EXPORT void warpgrind_python_untested(const char *framework, const char *version,
                                      const char *tested) {
    Finding *finding = finding_new(FINDING_UNTESTED_VERSION, SEVERITY_NOTE,
                                   "warpgrind has not been tested with %s %s", framework, version);
    finding_note(finding, "it has with %s. The same adaptations were made to this version", tested);
    finding_send(finding, hash_mix(FINDING_UNTESTED_VERSION, hash_text(framework)), 1);
}

// The result lasts until the thread's next call.
EXPORT const char *warpgrind_python_mark_source(const char *text, const char *name) {
    static _Thread_local char *marked;
    free(marked);
    return marked = kept_source_mark(text, name);
}

EXPORT void warpgrind_python_untried(const char *kernel, int seconds) {
    Finding *finding = finding_new(FINDING_AUTOTUNING, SEVERITY_NOTE,
                                   "some of the configurations that autotuning would try for %s "
                                   "were not run",
                                   kernel);
    finding_at_host(finding, "launch", python_enter(), "launched here");
    finding_note(finding, "the first is always run, and the others for %d s in all", seconds);
    finding_help(finding, "a card may pick any. To check one, put it first, or use smaller inputs");
    finding_send(finding, hash_mix(FINDING_AUTOTUNING, hash_text(kernel)), 1);
}

// A number that grows with each error, warning or gap of this process.
EXPORT u64 warpgrind_python_findings(void) {
    return finding_total(UINT64_MAX) + journal()->launches[OUTCOME_UNCHECKED];
}

static void start_package(void) {
    Dl_info library;
    dladdr(start_package, &library);
    const char *path = library.dli_fname;
    char *folder = xformat("%.*spython", (int)(file_name(path) - path), path);
    PyObject *globals = PyDict_New(), *name = PyUnicode_DecodeFSDefault(folder);
    PyDict_SetItemString(globals, "__builtins__", PyEval_GetBuiltins());
    PyDict_SetItemString(globals, "folder", name);
    PyObject *result = PyRun_StringFlags(import_package, PY_FILE_INPUT, globals, globals, NULL);
    PyErr_Clear();
    if (!result)
        warpgrind_python_gap("warpgrind's Python package cannot be imported, so faults in a "
                             "framework's kernels may be missed",
                             "install warpgrind again; lib/warpgrind/python is missing or damaged");
    Py_DecRef(result);
    Py_DecRef(name);
    Py_DecRef(globals);
    free(folder);
}

// The first import of an interpreter that is ready is normally that of `site`.
static int on_audit_event(const char *event, PyObject *arguments, void *context) {
    (void)arguments, (void)context;
    static bool started;
    if (started || !same_text(event, "import") || !Py_IsInitialized()) return 0;
    started = true;
    start_package();
    return 0;
}

__attribute__((constructor)) static void await_interpreter(void) {
    if (PyFrame_GetBack) PySys_AddAuditHook(on_audit_event, NULL);
}
