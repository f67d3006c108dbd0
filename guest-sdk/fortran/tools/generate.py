"""Usage: generate.py MPI_H FOLDER

Writes the Fortran bindings into FOLDER, from the MPI standard's data.
"""

import sys
from pathlib import Path

import extensions
import interfaces
import standard
import wrappers


def argument_counts() -> str:
    """For the compiler's driver: each name, with its numbers of arguments and of strings."""
    rows = (it for it in standard.PROCEDURES if it.f90)
    return "".join(
        f"{it.name} {len(it.parameters)} {sum(p.is_string for p in it.parameters)}\n" for it in rows
    )


def main(header: Path, folder: Path) -> None:
    mpi_h = header.read_text(encoding="utf-8")
    constants = standard.constants(mpi_h)
    for name, text in {
        "mpif.h": interfaces.include_file(constants),
        "mpif-ext.h": extensions.include_file(mpi_h),
        "interfaces.h": interfaces.unchecked_interfaces(),
        "modules.f90": interfaces.modules(constants) + extensions.modules(mpi_h),
        "wrappers.c": wrappers.source(""),
        "profiling.c": wrappers.source("P"),
        "procedures.txt": argument_counts(),
    }.items():
        (folder / name).write_text(text, encoding="utf-8")


main(*map(Path, sys.argv[1:]))
