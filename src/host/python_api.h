// The part of Python's C API that warpgrind uses, as of Python 3.9. The functions are weak
// references: null in any other program.
#pragma once

typedef struct PyObject PyObject;
typedef int PyAuditHook(const char *event, PyObject *arguments, void *context);

enum { PY_FILE_INPUT = 257 };

#define WEAK __attribute__((weak, visibility("default")))
WEAK int Py_IsInitialized(void);
WEAK void Py_IncRef(PyObject *object);
WEAK void Py_DecRef(PyObject *object);
WEAK int PySys_AddAuditHook(PyAuditHook *hook, void *context);
WEAK void *PyGILState_GetThisThreadState(void);
WEAK int PyGILState_Ensure(void);
WEAK void PyGILState_Release(int state);
WEAK int PyGILState_Check(void);
WEAK void *PyEval_SaveThread(void);
WEAK void PyEval_RestoreThread(void *state);
WEAK void PyErr_Fetch(PyObject **type, PyObject **value, PyObject **trace);
WEAK void PyErr_Restore(PyObject *type, PyObject *value, PyObject *trace);
WEAK void PyErr_Clear(void);
WEAK PyObject *PyEval_GetFrame(void);
WEAK PyObject *PyEval_GetBuiltins(void);
WEAK PyObject *PyFrame_GetBack(PyObject *frame);
WEAK PyObject *PyFrame_GetCode(PyObject *frame);
WEAK int PyFrame_GetLineNumber(PyObject *frame);
WEAK PyObject *PyObject_GetAttrString(PyObject *object, const char *name);
WEAK PyObject *PyUnicode_EncodeFSDefault(PyObject *text);
WEAK PyObject *PyUnicode_DecodeFSDefault(const char *text);
WEAK const char *PyBytes_AsString(PyObject *bytes);
WEAK PyObject *PyDict_New(void);
WEAK int PyDict_SetItemString(PyObject *dictionary, const char *key, PyObject *value);
WEAK PyObject *PyRun_StringFlags(const char *text, int start, PyObject *globals, PyObject *locals,
                                 void *flags);
