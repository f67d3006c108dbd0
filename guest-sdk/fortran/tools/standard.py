"""The MPI standard's procedures and callbacks, from its own data, and the constants of mpi.h."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pympistandard

pympistandard.use_api_version(1, force_bundled=True)
DATA = json.loads(
    (Path(pympistandard.__file__).parent / "data/apis.json").read_text(encoding="utf-8")
)

HANDLES = [
    "Comm",
    "Datatype",
    "Errhandler",
    "File",
    "Group",
    "Info",
    "Message",
    "Op",
    "Request",
    "Session",
    "Win",
]


@dataclass
class Parameter:
    name: str
    kind: str
    direction: str
    c_type: str
    # An array's length as the standard writes it, which may be "" or "*".
    length: str | list[str] | None
    is_pointer_in_c: bool
    is_asynchronous: bool
    # Of a callback.
    function_type: str
    in_c: bool
    in_fortran: bool

    @property
    def is_string(self) -> bool:
        return self.kind.startswith("STRING") and self.c_type == "char"

    @property
    def is_handle(self) -> bool:
        return self.c_type[len("MPI_") :] in HANDLES


@dataclass
class Procedure:
    name: str
    # Whether this is the version with large counts.
    is_large: bool
    all_parameters: list[Parameter]
    # The C type of a function's result, or None for a subroutine.
    result: str | None
    # The standard's bindings, as pympistandard has them. None where it has none.
    f90: Any
    f08: Any

    @property
    def parameters(self) -> list[Parameter]:
        return [it for it in self.all_parameters if it.in_fortran]

    @property
    def c_name(self) -> str:
        return self.name + "_c" * self.is_large

    @property
    def buffers(self) -> list[Parameter]:
        return [it for it in self.parameters if it.kind == "BUFFER"]

    def has(self, name: str) -> bool:
        return any(it.name == name for it in self.parameters)


def parameter(data: dict[str, Any], is_large: bool) -> Parameter:
    kind = pympistandard.KINDS[data["kind"]]
    return Parameter(
        name=data["name"],
        kind=data["kind"],
        direction=data["param_direction"],
        c_type=(is_large and kind.express.embiggen.iso_c) or kind.express.iso_c or "void",
        length=data["length"],
        is_pointer_in_c=bool(data["pointer"]) or data["param_direction"] != "in",
        is_asynchronous=data["asynchronous"],
        function_type=data["func_type"],
        in_c="c_parameter" not in data["suppress"] and data["kind"] != "VARARGS",
        in_fortran="f90_parameter" not in data["suppress"] and data["kind"] != "VARARGS",
    )


def versions(symbol: Any) -> list[Procedure]:
    """A procedure or a callback, and its version with large counts if it has one."""
    data = DATA[symbol.name.lower()]
    is_function = data["return_kind"] not in ("ERROR_CODE", "NOTHING")
    result = pympistandard.KINDS[data["return_kind"]].express.iso_c if is_function else None

    def version(is_large: bool, f90: Any, f08: Any) -> Procedure:
        parameters = [
            parameter(it, is_large) for it in data["parameters"] if is_large or not it["large_only"]
        ]
        return Procedure(data["name"], is_large, parameters, result, f90, f08)

    small = version(False, symbol.express.f90, symbol.express.f08)
    large = symbol.express.embiggen.f08
    return [small] * (small.f90 is not None) + ([version(True, None, large)] if large else [])


# C lacks it too, since it needs a socket.
ABSENT = "MPI_Comm_join"
PROCEDURES = [
    it
    for symbol in pympistandard.PROCEDURES.values()
    for it in versions(symbol)
    if it.name != ABSENT
]
CALLBACKS = [it for symbol in pympistandard.CALLBACKS.values() for it in versions(symbol)]


@dataclass
class Constant:
    name: str
    # One of HANDLES, "Offset", or "" for a default integer.
    type: str
    value: int


def constants(header: str) -> list[Constant]:
    found: dict[str, Constant] = {}
    for name, kind, value in re.findall(
        r"^#define (MPI_\w+) \(*(?:MPI_(\w+)\))?(-?\w+)\)?$", header, re.MULTILINE
    ):
        if value in found:
            found[name] = Constant(name, found[value].type, found[value].value)
        elif not value.startswith("MPI_"):
            # C's limits for strings count a terminator.
            found[name] = Constant(name, kind, int(value, 0) - name.startswith("MPI_MAX_"))
    # These are for C alone.
    return [it for it in found.values() if not it.name.startswith(("MPI_F_", "MPI_T_"))]
