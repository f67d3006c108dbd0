"""Writes what Fortran programs see of MPI: mpif.h, and the modules mpi and mpi_f08."""

from __future__ import annotations

import re
from itertools import groupby
from string import ascii_uppercase

from standard import CALLBACKS, HANDLES, PROCEDURES, Constant, Procedure

KINDS = {"MPI_ADDRESS_KIND": 8, "MPI_OFFSET_KIND": 8, "MPI_COUNT_KIND": 8, "MPI_INTEGER_KIND": 4}
STATUS_FIELDS = {"MPI_STATUS_SIZE": 8, "MPI_SOURCE": 1, "MPI_TAG": 2, "MPI_ERROR": 3}

# Each special constant with its type and shape. It is alone in a COMMON block, which
# ../mpi/constants.c defines.
SPECIAL = {
    "BOTTOM": ("INTEGER", ""),
    "IN_PLACE": ("INTEGER", ""),
    "BUFFER_AUTOMATIC": ("INTEGER", ""),
    "ERRCODES_IGNORE": ("INTEGER", "(1)"),
    "UNWEIGHTED": ("INTEGER", "(1)"),
    "WEIGHTS_EMPTY": ("INTEGER", "(1)"),
    "ARGV_NULL": ("CHARACTER", "(1)"),
    "ARGVS_NULL": ("CHARACTER", "(1,1)"),
}
STATUSES = {"STATUS_IGNORE": ("INTEGER", "(8)"), "STATUSES_IGNORE": ("INTEGER", "(8,1)")}
F08_STATUSES = {
    "STATUS_IGNORE": ("TYPE(MPI_Status)", ""),
    "STATUSES_IGNORE": ("TYPE(MPI_Status)", "(1)"),
}

# Each predefined callback, and its interface in mpi_f08.
PREDEFINED = {
    **{
        f"MPI_{owner.upper()}_{job}_FN": f"MPI_{owner}_{interface}_attr_function"
        for owner in ("Comm", "Type", "Win")
        for job, interface in (("DUP", "copy"), ("NULL_COPY", "copy"), ("NULL_DELETE", "delete"))
    },
    "MPI_CONVERSION_FN_NULL": "MPI_Datarep_conversion_function",
}
EXTERNALS = [
    f"EXTERNAL {it}" for it in (*PREDEFINED, "MPI_DUP_FN", "MPI_NULL_COPY_FN", "MPI_NULL_DELETE_FN")
]


def integers(values: dict[str, int]) -> list[str]:
    return [f"INTEGER, PARAMETER :: {name}={value}" for name, value in values.items()]


def named_constants(
    constants: list[Constant], *, has_types: bool, has_descriptors: bool
) -> list[str]:
    lines = integers({**KINDS, **STATUS_FIELDS})
    for name in ("MPI_SUBARRAYS_SUPPORTED", "MPI_ASYNC_PROTECTS_NONBLOCKING"):
        lines.append(f"LOGICAL, PARAMETER :: {name}=.{str(has_descriptors).upper()}.")
    for it in constants:
        if it.type in HANDLES and has_types:
            lines.append(f"TYPE(MPI_{it.type}), PARAMETER :: {it.name}=MPI_{it.type}({it.value})")
        else:
            lines.append(
                f"INTEGER{'(8)' * (it.type == 'Offset')}, PARAMETER :: {it.name}={it.value}"
            )
    return lines


def special_constants(table: dict[str, tuple[str, str]], attribute: str = "") -> list[str]:
    lines = []
    for name, (kind, shape) in table.items():
        lines += [f"{kind}{attribute} :: MPI_{name}{shape}", f"COMMON /RMPI_{name}/ MPI_{name}"]
    return lines


def declarations(procedure: Procedure, is_f08: bool, is_callback: bool = False) -> list[str]:
    """The standard's own declarations, but that `use mpi` gets those of mpi_f08's buffers."""
    lines = []
    in_f08 = {it.name.lower(): it for it in (procedure.f08.parameters if procedure.f08 else ())}
    for it, written in zip(
        procedure.parameters, (procedure.f08 if is_f08 else procedure.f90).parameters
    ):
        if it.kind == "BUFFER":
            lines.append(
                f"{in_f08[it.name].descriptor} :: {it.name}".replace(", DIMENSION(..)", "") + "(..)"
            )
        elif is_f08:
            lines.append(f"{written.descriptor} :: {written}")
        elif it.function_type:
            lines.append(f"EXTERNAL :: {it.name}")
        elif it.kind in ("C_BUFFER", "C_BUFFER2"):
            # An address-sized integer, a Cray pointer or a C_PTR.
            lines += [f"!DIR$ IGNORE_TKR {it.name}", f"TYPE(*) :: {it.name}(*)"]
        else:
            lines.append(f"{written.type.replace('*(*)', '(LEN=*)')} :: {written}")
    if is_f08 and not is_callback:
        # As in MPICH, a string may be shorter than the longest that MPI could write.
        lines = [re.sub(r"\(LEN=\w+\)", "(LEN=*)", line) for line in lines]
    # Scalars first, since the lengths of arrays may name them.
    return sorted(lines, key=lambda line: line.endswith(")") or line.startswith("!"))


def interface_body(
    procedure: Procedure, name: str, is_f08: bool, is_callback: bool = False
) -> list[str]:
    arguments = ", ".join(it.name for it in procedure.parameters)
    result = (procedure.f08 if is_f08 else procedure.f90).return_type
    unit = "FUNCTION" if result else "SUBROUTINE"
    lines = [f"{result or ''} {unit} {name}({arguments})".strip()]
    declared = declarations(procedure, is_f08, is_callback)
    if any("C_PTR" in line for line in declared):
        lines.append("USE, INTRINSIC :: ISO_C_BINDING, ONLY: C_PTR")
    return [*lines, "IMPORT", *declared, f"END {unit}"]


def interfaces(is_f08: bool) -> list[str]:
    lines = []
    available = [it for it in PROCEDURES if (it.f08 if is_f08 else it.f90)]
    # A large version has a name of its own where only its callbacks differ from the other's.
    for name, group in groupby(available, lambda it: it.f08.name if is_f08 else it.name):
        specifics = {it.c_name + suffix(it, is_f08): it for it in group if is_distinct(it)}
        bodies = [
            line
            for specific, it in specifics.items()
            for line in interface_body(it, specific, is_f08)
        ]
        is_generic = name not in specifics
        lines += [f"INTERFACE {name * is_generic}", *bodies, "END INTERFACE"]
        lines += [f"PROCEDURE({specific}) :: P{specific}" for specific in specifics]
        if is_generic:
            lines += [
                f"INTERFACE P{name}",
                *(f"PROCEDURE P{specific}" for specific in specifics),
                "END INTERFACE",
            ]
    return lines


def suffix(procedure: Procedure, is_f08: bool) -> str:
    return ("_f08" if is_f08 else "_f" * bool(procedure.buffers)) + "ts" * bool(procedure.buffers)


def is_distinct(procedure: Procedure) -> bool:
    """Not so a large version that only has counts for addresses: both are of kind 8."""
    small = next(it for it in PROCEDURES if it.name == procedure.name)

    def sizes(version: Procedure) -> list[str]:
        return [it.c_type.replace("MPI_Aint", "MPI_Count") for it in version.parameters]

    return (
        procedure is small or sizes(procedure) != sizes(small) or procedure.f08.name != small.name
    )


def types_module() -> list[str]:
    lines = ["MODULE rmpi_types"]
    for handle in HANDLES:
        lines += [f"TYPE, BIND(C) :: MPI_{handle}", "INTEGER :: MPI_VAL", "END TYPE"]
    fields = "MPI_SOURCE, MPI_TAG, MPI_ERROR, MPI_internal(5)"
    lines += ["TYPE, BIND(C) :: MPI_Status", f"INTEGER :: {fields}", "END TYPE"]
    bodies = []
    for operator, word in (("==", "equal"), ("/=", "unequal")):
        names = [f"rmpi_{handle}_{word}" for handle in HANDLES]
        lines += [f"PRIVATE :: {name}" for name in names]
        lines += [
            f"INTERFACE OPERATOR({operator})",
            *(f"MODULE PROCEDURE {name}" for name in names),
            "END INTERFACE",
        ]
        for handle, name in zip(HANDLES, names):
            bodies += [
                f"ELEMENTAL LOGICAL FUNCTION {name}(a, b)",
                f"TYPE(MPI_{handle}), INTENT(IN) :: a, b",
            ]
            bodies += [f"{name} = a%MPI_VAL {operator} b%MPI_VAL", "END FUNCTION"]
    return [*lines, "CONTAINS", *bodies, "END MODULE"]


def module(constants: list[Constant], is_f08: bool) -> list[str]:
    lines = [f"MODULE {'mpi_f08' if is_f08 else 'mpi'}", "USE rmpi_types", "IMPLICIT NONE"]
    lines += named_constants(constants, has_types=is_f08, has_descriptors=True)
    lines += special_constants({**SPECIAL, **(F08_STATUSES if is_f08 else STATUSES)}, ", TARGET")
    if is_f08:
        bodies = [
            line
            for it in CALLBACKS
            if it.f08
            for line in interface_body(it, it.c_name, True, is_callback=True)
        ]
        lines += ["ABSTRACT INTERFACE", *bodies, "END INTERFACE"]
        predefined = {**PREDEFINED, "MPI_CONVERSION_FN_NULL_C": "MPI_Datarep_conversion_function_c"}
        lines += [f"PROCEDURE({interface}) :: {name}" for name, interface in predefined.items()]
    else:
        lines += EXTERNALS
    return [*lines, *interfaces(is_f08), "END MODULE"]


def modules(constants: list[Constant]) -> str:
    return "\n".join([*types_module(), *module(constants, False), *module(constants, True), ""])


def include_file(constants: list[Constant]) -> str:
    """It must be right in fixed form too, so each statement is one line in columns 7 to 72."""
    lines = named_constants(constants, has_types=False, has_descriptors=False)
    lines += special_constants({**SPECIAL, **STATUSES}) + EXTERNALS
    for it in PROCEDURES:
        if it.result:
            result = "DOUBLE PRECISION" if it.result == "double" else "INTEGER(8)"
            lines.append(f"{result}, EXTERNAL :: {it.name}, P{it.name}")
    lines += [
        "INTERFACE MPI_SIZEOF",
        "SUBROUTINE MPI_SIZEOF_FTS(X, SIZE, IERROR)",
        "TYPE(*) :: X(..)",
    ]
    lines += ["INTEGER :: SIZE, IERROR", "END SUBROUTINE", "END INTERFACE"]
    assert all(len(line) <= 66 for line in lines)
    return "! mpif.h for rmpi-wasm\n" + "".join(f"      {line}\n" for line in lines)


def unchecked_interfaces() -> str:
    """Flang passes a VOLATILE or ASYNCHRONOUS variable only to a procedure that has an interface.

    A source that does so gets mpif.h with these after it. They accept arguments of any type.
    """
    counts = {"MPI_Address": 3}
    for it in PROCEDURES:
        has_strings = any(parameter.is_string for parameter in it.parameters)
        has_callbacks = any(parameter.function_type for parameter in it.parameters)
        if it.f90 and not (it.result or has_strings or has_callbacks or it.name == "MPI_Sizeof"):
            counts[it.name] = len(it.parameters)
    text = "      INTERFACE\n"
    for name, count in counts.items():
        arguments = ",".join(ascii_uppercase[:count])
        text += f"      SUBROUTINE {name}({arguments})\n!DIR$ IGNORE_TKR\n"
        text += f"      TYPE(*), DIMENSION(*) :: {arguments}\n      END SUBROUTINE\n"
    assert all(len(line) <= 72 for line in text.splitlines())
    return text + "      END INTERFACE\n"
