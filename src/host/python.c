#include "host/python.h"
#include "code/ptx/lasting.h"
#include "finding/stack.h"
#include "host/python_api.h"

enum { MAX_FRAMES = 48 };

static const char *text_attribute(PyObject *object, const char *name) {
    PyObject *value = PyObject_GetAttrString(object, name);
    PyObject *bytes = value ? PyUnicode_EncodeFSDefault(value) : NULL;
    const char *text = bytes ? lasting_text(text_of(PyBytes_AsString(bytes))) : NULL;
    Py_DecRef(bytes);
    Py_DecRef(value);
    return text;
}

// Takes the reference to the frame.
static const Place *place_of(PyObject *frame, u32 depth) {
    if (!frame) return NULL;
    PyObject *code = PyFrame_GetCode(frame);
    Place place = {.file = text_attribute(code, "co_filename"),
                   .function = text_attribute(code, "co_name"),
                   .line = PyFrame_GetLineNumber(frame),
                   .caller =
                       depth < MAX_FRAMES ? place_of(PyFrame_GetBack(frame), depth + 1) : NULL};
    Py_DecRef(code);
    Py_DecRef(frame);
    return lasting_place(place);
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
