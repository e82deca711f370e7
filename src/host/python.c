// Speaks to the interpreter through its C API, as of Python 3.9. The functions are weak references:
// null in any other program.
#include "host/python.h"
#include "code/ptx/lasting.h"
#include "finding/stack.h"

typedef struct PyObject PyObject;

#define WEAK __attribute__((weak, visibility("default")))
WEAK int Py_IsInitialized(void);
WEAK void Py_IncRef(PyObject *object);
WEAK void Py_DecRef(PyObject *object);
WEAK void *PyGILState_GetThisThreadState(void);
WEAK int PyGILState_Ensure(void);
WEAK void PyGILState_Release(int state);
WEAK void PyErr_Fetch(PyObject **type, PyObject **value, PyObject **trace);
WEAK void PyErr_Restore(PyObject *type, PyObject *value, PyObject *trace);
WEAK PyObject *PyEval_GetFrame(void);
WEAK PyObject *PyFrame_GetBack(PyObject *frame);
WEAK PyObject *PyFrame_GetCode(PyObject *frame);
WEAK int PyFrame_GetLineNumber(PyObject *frame);
WEAK PyObject *PyObject_GetAttrString(PyObject *object, const char *name);
WEAK PyObject *PyUnicode_EncodeFSDefault(PyObject *text);
WEAK const char *PyBytes_AsString(PyObject *bytes);
WEAK PyObject *PyImport_GetModuleDict(void);
WEAK PyObject *PyDict_New(void);
WEAK PyObject *PyDict_GetItemString(PyObject *dictionary, const char *key);
WEAK PyObject *PyRun_StringFlags(const char *text, int start, PyObject *globals, PyObject *locals,
                                 void *flags);

enum { MAX_FRAMES = 48, PY_FILE_INPUT = 257 };

// Numba asks the driver about the device just before it compiles, so this comes in time even for
// the first kernel. Its disk cache is left out: a cubin from an ordinary run has no PTX.
static const char numba_setup[] =
    "from numba.cuda import dispatcher\n"
    "original = dispatcher.compile_cuda\n"
    "def compile_cuda(*arguments, **options):\n"
    "    options['lineinfo'] = options.get('lineinfo') or not options.get('debug')\n"
    "    return original(*arguments, **options)\n"
    "dispatcher.compile_cuda = compile_cuda\n"
    "dispatcher.CUDACache._index_key = lambda *arguments: object()\n"
    "dispatcher.CUDACache.save_overload = lambda *arguments: None\n";

// Its pool would hide overruns.
static const char cupy_setup[] = "import cupy\ncupy.cuda.set_allocator(None)\n";

static void set_up(const char *module, const char *script, bool *done) {
    if (*done || !PyDict_GetItemString(PyImport_GetModuleDict(), module)) return;
    PyObject *globals = PyDict_New();
    // It fails, and is tried again, while the module is only partly imported.
    PyObject *result = PyRun_StringFlags(script, PY_FILE_INPUT, globals, globals, NULL);
    *done = result;
    Py_DecRef(result);
    Py_DecRef(globals);
    PyErr_Restore(NULL, NULL, NULL);
}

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
    static bool numba_done, cupy_done;
    set_up("numba.cuda.dispatcher", numba_setup, &numba_done);
    set_up("cupy.cuda.memory", cupy_setup, &cupy_done);
    PyObject *frame = PyEval_GetFrame();
    Py_IncRef(frame);
    const Place *place = place_of(frame, 1);
    PyErr_Restore(type, value, trace);
    PyGILState_Release(state);
    return place ? stack_of_script(place) : 0;
}
