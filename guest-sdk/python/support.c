/* The module `_rmpi_support`, by which the Python in `_rmpi` reaches the host. _rmpi_support.pyi describes it. */
#include "interpreter.h"

__attribute__((import_module("rmpi:system@0.1.0"), import_name("script"))) uint32_t __system_script(uint32_t into, uint32_t capacity);

static PyObject *script(PyObject *module, PyObject *nothing) {
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, __system_script(0, 0));
    if (bytes) __system_script((uintptr_t)PyBytes_AS_STRING(bytes), PyBytes_GET_SIZE(bytes));
    return bytes;
}

static PyObject *read_library(PyObject *module, PyObject *arguments) {
    unsigned start, size;
    PyObject *bytes = PyArg_ParseTuple(arguments, "II", &start, &size) ? PyBytes_FromStringAndSize(NULL, size) : NULL;
    if (bytes) rmpi_read_library(PyBytes_AS_STRING(bytes), start, size);
    return bytes;
}

static PyObject *list_of(char **strings) {
    PyObject *list = PyList_New(0);
    for (; list && *strings; strings++) {
        PyObject *item = PyBytes_FromString(*strings);
        if (!item || PyList_Append(list, item) < 0) Py_CLEAR(list);
        Py_XDECREF(item);
    }
    return list;
}

static PyObject *arguments(PyObject *module, PyObject *nothing) { return list_of(__libc_argv); }
static PyObject *environment(PyObject *module, PyObject *nothing) { return list_of(__environ); }

static PyObject *set_first_sites(PyObject *module, PyObject *files) {
    rmpi_first_sites = Py_NewRef(files);
    Py_RETURN_NONE;
}

static PyObject *fail(PyObject *module, PyObject *arguments) {
    const char *message;
    PyObject *file;
    long line;
    if (!PyArg_ParseTuple(arguments, "yUl", &message, &file, &line)) return NULL;
    rmpi_store_site_of(file, line);
    rmpi_libc_fail(1, message);
}

static PyMethodDef functions[] = {
    {"script", script, METH_NOARGS},
    {"read_library", read_library, METH_VARARGS},
    {"arguments", arguments, METH_NOARGS},
    {"environment", environment, METH_NOARGS},
    {"set_first_sites", set_first_sites, METH_O},
    {"fail", fail, METH_VARARGS},
    {NULL},
};

PyObject *rmpi_make_support_module(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_rmpi_support", .m_methods = functions};
    return PyModuleDef_Init(&definition);
}
