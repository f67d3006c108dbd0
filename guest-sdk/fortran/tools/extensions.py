"""Writes what Fortran programs see of User-Level Failure Mitigation, by Open MPI's names."""

import re

# Each argument's type, which may be a handle's, and its attributes.
ARGUMENTS = {
    "comm": ("Comm", "INTENT(IN)"),
    "newcomm": ("Comm", "INTENT(OUT), ASYNCHRONOUS"),
    "failedgrp": ("Group", "INTENT(OUT)"),
    "request": ("Request", "INTENT(OUT)"),
    "flag": ("INTEGER", "INTENT(INOUT), ASYNCHRONOUS"),
    "num_to_ack": ("INTEGER", "INTENT(IN)"),
    "num_acked": ("INTEGER", "INTENT(OUT)"),
}


def constants(header: str) -> list[str]:
    classes = re.findall(r"^#define MPIX(_\w+) (\d+)$", header, re.MULTILINE)
    return [
        f"INTEGER, PARAMETER :: {prefix}{name}={value}"
        for name, value in classes
        for prefix in ("MPIX", "MPI")
    ]


def interface(name: str, arguments: list[str], is_f08: bool) -> list[str]:
    lines = [f"INTERFACE {name}"]
    lines += [f"SUBROUTINE {name}{'_f08' * is_f08}({', '.join(arguments)}, ierror)", "IMPORT"]
    for argument in arguments:
        kind, attributes = ARGUMENTS[argument]
        if name.endswith("is_revoked") and argument == "flag":
            kind, attributes = "LOGICAL", "INTENT(OUT)"
        elif kind != "INTEGER":
            kind = f"TYPE(MPI_{kind})" if is_f08 else "INTEGER"
        lines.append(f"{kind}, {attributes} :: {argument}")
    lines.append(f"INTEGER, {'OPTIONAL, ' * is_f08}INTENT(OUT) :: ierror")
    return [*lines, "END SUBROUTINE", "END INTERFACE"]


def modules(header: str) -> str:
    lines = []
    for module, is_f08 in (("mpi_ext", False), ("mpi_f08_ext", True)):
        lines += [f"MODULE {module}", "USE rmpi_types", "IMPLICIT NONE", *constants(header)]
        for name, parameters in re.findall(r"^int (P?MPIX_\w+)\((.*)\);", header, re.MULTILINE):
            lines += interface(name, re.findall(r"(\w+)(?:,|$)", parameters), is_f08)
        lines.append("END MODULE")
    return "\n".join([*lines, ""])


def include_file(header: str) -> str:
    return "! mpif-ext.h for rmpi-wasm\n" + "".join(f"      {it}\n" for it in constants(header))
