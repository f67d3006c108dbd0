/* Tells the engine which line of the script has called MPI. loader/src/python.rs says how a site names one. */
#define Py_BUILD_CORE
#include "interpreter.h"

#include "internal/pycore_frame.h"

/* The loader adds the thread's own offset to this address. */
#define CALL_SITE (*(volatile uint32_t *)8)

/* The site of a call by no line of the script, such as `MPI_Finalize` at the exit. */
enum { NO_LINE = 1 };

/* A tuple with the name and the first position of each of the script's files. It never changes once it is set. */
PyObject *rmpi_first_sites;

/* 0 for a file that is not the script's. It uses nothing that needs the interpreter's lock, which mpi4py has released. */
static uint32_t site_of(PyObject *file, long line) {
    for (Py_ssize_t at = 0; rmpi_first_sites && line > 0 && at < PyTuple_GET_SIZE(rmpi_first_sites); at++) {
        PyObject *entry = PyTuple_GET_ITEM(rmpi_first_sites, at);
        if (PyUnicode_Compare(PyTuple_GET_ITEM(entry, 0), file) == 0) return (PyLong_AsLong(PyTuple_GET_ITEM(entry, 1)) + line) << 1 | 1;
    }
    return 0;
}

void rmpi_store_site_of(PyObject *file, long line) {
    uint32_t site = site_of(file, line);
    CALL_SITE = site ? site : NO_LINE;
}

/* Finding a line takes a search of the code's table, so recent answers are kept. */
static __thread struct known_site {
    const _Py_CODEUNIT *instruction;
    uint32_t code_version, site;
} known_sites[64];

void rmpi_store_site(void) {
    PyThreadState *thread = PyGILState_GetThisThreadState();
    uint32_t site = 0;
    for (_PyInterpreterFrame *frame = thread ? thread->current_frame : NULL; frame && !site; frame = frame->previous) {
        if (_PyFrame_IsIncomplete(frame)) continue;
        PyCodeObject *code = _PyFrame_GetCode(frame);
        struct known_site *known = &known_sites[(uintptr_t)frame->instr_ptr / sizeof(_Py_CODEUNIT) % Py_ARRAY_LENGTH(known_sites)];
        if (known->instruction != frame->instr_ptr || known->code_version != code->co_version)
            *known = (struct known_site){frame->instr_ptr, code->co_version, site_of(code->co_filename, PyUnstable_InterpreterFrame_GetLine(frame))};
        site = known->site;
    }
    CALL_SITE = site ? site : NO_LINE;
}
