// What ../flang-rt.patch calls, so that flang's runtime behaves as gfortran's does.
#pragma once
#include <cstdarg>

namespace Fortran::runtime::io {
class IoStatementState;
struct DataEdit;
}

namespace gfortran {
using Fortran::runtime::io::DataEdit;
using Fortran::runtime::io::IoStatementState;

// Of an item of list-directed output.
constexpr int IntegerWidth(int kind) { return kind == 1 ? 4 : kind == 2 ? 6 : kind == 4 ? 11 : kind == 8 ? 20 : 44; }

// Whether the standard leaves the look of a real number to the compiler, so that EditReal must write it.
bool Edits(const DataEdit &edit);
bool EditReal(IoStatementState &io, const DataEdit &edit, int kind, const void *number);
bool ListComplex(IoStatementState &io, int kind, const void *parts);

// Ends the job with a report of a run-time error.
[[noreturn]] void Crash(const char *file, int line, const char *format, va_list &arguments);
}
