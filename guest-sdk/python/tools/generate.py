"""Usage: generate.py MPI_H LIBRARY...

Prints the C that follows from two tables: the interpreter's extension modules, each of which is one
of the libraries, and for each function of MPI's one that first stores the script's line.
"""

import re
import sys
from pathlib import Path

PROTOTYPE = re.compile(r"^(\w+) (MPI_\w+)\((.*?)\)(?: RMPI_HOLDS\(.*\))?;$", re.MULTILINE)

#: These neither communicate nor fail in a correct program, and mpi4py calls some for each message.
LOCAL = re.compile(
    r"MPI_(Wtime|Wtick|Initialized|Finalized|Pcontrol|Get_count"
    r"|Comm_(rank|size|test_inter)|Type_(size|get_extent))(_c|_x)?"
)


def wrapper(result: str, name: str, parameters: str) -> str:
    names = re.findall(r"(\w+)(?:\[\d*\])*(?:,|$)", "" if parameters == "void" else parameters)
    call = f"P{name}({', '.join(names)})"
    return f"{result} {name}({parameters}) {{ return rmpi_store_site(), {call}; }}"


def main() -> None:
    header, *libraries = map(Path, sys.argv[1:])
    print('#include "interpreter.h"\n#include <mpi.h>')
    for result, name, parameters in PROTOTYPE.findall(header.read_text()):
        if not LOCAL.fullmatch(name):
            print(wrapper(result, name, parameters))
    modules = {library.stem: "PyInit_" + library.stem.rpartition(".")[2] for library in libraries}
    print(*(f"PyObject *{function}(void);" for function in modules.values()), sep="\n")
    rows = "".join(f'{{"{name}", {function}}},\n' for name, function in modules.items())
    print(f"struct _inittab rmpi_extension_modules[] = {{\n{rows}{{NULL}}}};")


main()
