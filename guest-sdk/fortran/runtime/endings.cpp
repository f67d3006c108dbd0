// What happens when a Fortran program ends by an error.
#include <cstdio>

#include "gfortran.h"
#include "host.h"
#include "unit.h"

// For an end that does not close the program's files.
extern "C" void rmpi_fortran_flush_units() {
    Fortran::runtime::io::IoErrorHandler handler{"FLUSH"};
    // A failure to write must not hide the first error.
    handler.HasIoStat();
    Fortran::runtime::io::ExternalFileUnit::FlushAll(handler);
}

// The report's backtrace has the file and the line. The status is gfortran's.
void gfortran::Crash(const char *, int, const char *format, va_list &arguments) {
    char message[1024];
    int start = std::snprintf(message, sizeof message, "Fortran runtime error: ");
    std::vsnprintf(message + start, sizeof message - start, format, arguments);
    rmpi_fortran_flush_units();
    rmpi_libc_fail(2, message);
}
