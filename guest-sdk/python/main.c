/* Starts the interpreter. Initialising it and importing NumPy takes far longer than most scripts, so the build
 * runs this program once to do that, and every later run begins from a snapshot of that run's memory. */
#include "interpreter.h"

#include <unistd.h>

extern char __global_base;

static void call(const char *module, const char *function) {
    PyObject *imported = PyImport_ImportModule(module);
    if (imported && PyObject_CallMethod(imported, function, NULL)) return;
    /* For a SystemExit, this finalises and exits. */
    PyErr_Print();
    exit(1);
}

static void initialize(void) {
    PyPreConfig early;
    PyPreConfig_InitIsolatedConfig(&early);
    early.utf8_mode = 1;
    Py_PreInitialize(&early);
    PyImport_ExtendInittab(rmpi_extension_modules);
    PyImport_AppendInittab("_rmpi_support", rmpi_make_support_module);

    PyConfig config;
    PyConfig_InitIsolatedConfig(&config);
    /* All ranks share the snapshot's hashes in any case. */
    config.use_hash_seed = 1, config.hash_seed = 0;
    config.isolated = config.safe_path = config.site_import = config.write_bytecode = 0;
    config.module_search_paths_set = 1;
    PyWideStringList_Append(&config.module_search_paths, L"/tmp/.python3.13");
    PyConfig_SetString(&config, &config.home, L"/usr");
    PyStatus status = Py_InitializeFromConfig(&config);
    if (PyStatus_Exception(status)) Py_ExitStatusException(status);
}

/* Prints the first address and the size, and then all of the memory above the stack. */
static void print_memory(void) {
    uint64_t range[] = {(uintptr_t)&__global_base, __builtin_wasm_memory_size(0) * 65536 - (uintptr_t)&__global_base};
    if (write(1, range, sizeof range) < 0 || write(1, &__global_base, range[1]) != (ssize_t)range[1]) _exit(1);
}

/* The snapshot is how the second picture differs from the first. */
static _Noreturn void print_snapshot(void) {
    print_memory();
    initialize();
    call("_rmpi.snapshot", "prepare");
    __sys_forget_folders();
    print_memory();
    _exit(0);
}

int main(int argc, char **argv) {
    char **environment = __environ, *name = __progname, *full_name = __progname_full;
    if (!rmpi_restore_snapshot()) print_snapshot();
    __libc_argc = argc, __libc_argv = argv, __environ = environment, __progname = name, __progname_full = full_name;
    call("_rmpi.start", "main");
    /* Python's own status for output that could not be flushed. */
    return Py_FinalizeEx() < 0 ? 120 : 0;
}
