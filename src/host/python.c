#include "host/python.h"
#include "base/map.h"
#include "code/ptx/lasting.h"
#include "device/call.h"
#include "finding/stack.h"
#include "host/python_api.h"

#include <string.h>

enum { MAX_FRAMES = 48 };

static const char *text_attribute(PyObject *object, const char *name) {
    PyObject *value = PyObject_GetAttrString(object, name);
    PyObject *bytes = value ? PyUnicode_EncodeFSDefault(value) : NULL;
    const char *text = bytes ? lasting_text(text_of(PyBytes_AsString(bytes))) : NULL;
    Py_DecRef(bytes);
    Py_DecRef(value);
    return text;
}

// The file and function of a code object. It is kept alive, so that its address stays its own. The
// interpreter's lock guards the map.
static const Place *place_of_code(PyObject *code) {
    static Map known;
    Place *place = map_get(&known, (uintptr_t)code);
    if (place) return place;
    map_put(&known, (uintptr_t)code, place = xalloc(sizeof *place));
    Py_IncRef(code);
    place->file = text_attribute(code, "co_filename");
    place->function = text_attribute(code, "co_name");
    return place;
}

// Leaves out the frames of warpgrind's own package. Takes the reference to the frame.
static const Place *place_of(PyObject *frame, u32 depth) {
    if (!frame) return NULL;
    PyObject *code = PyFrame_GetCode(frame);
    Place place = *place_of_code(code);
    bool own = place.file && strstr(place.file, "/_warpgrind/");
    place.line = own ? 0 : PyFrame_GetLineNumber(frame);
    place.caller = depth < MAX_FRAMES ? place_of(PyFrame_GetBack(frame), depth + !own) : NULL;
    Py_DecRef(code);
    Py_DecRef(frame);
    return own ? place.caller : lasting_place(place);
}

StackId python_enter(void) {
    if (!PyFrame_GetBack || !Py_IsInitialized() || !PyGILState_GetThisThreadState()) return 0;
    int state = PyGILState_Ensure();
    PyObject *type, *value, *trace;
    PyErr_Fetch(&type, &value, &trace);
    PyObject *frame = PyEval_GetFrame();
    Py_IncRef(frame);
    const Place *place = place_of(frame, 1);
    PyErr_Restore(type, value, trace);
    PyGILState_Release(state);
    return place ? stack_of_script(place) : 0;
}

static void *release_interpreter(void) {
    return Py_IsInitialized() && PyGILState_Check() ? PyEval_SaveThread() : NULL;
}

EXPORT void warpgrind_python_runs_in_streams(void) {
    call_yield_script_lock((ScriptLock){PyEval_RestoreThread, release_interpreter});
}
