"""Writes the C functions behind Fortran's MPI procedures. ../mpi/binding.h declares what they call.

Each procedure has a function with the name that mpif.h gives it, which converts the arguments and
calls C's. One with buffers has a second function for the modules, which takes their descriptors and
calls the first.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from standard import PROCEDURES, Parameter, Procedure

# The attribute functions, by the start of their names, and what replaces C's function.
OWNERS = {"MPI_Comm": "OF_COMM", "MPI_Type": "OF_TYPE", "MPI_Win": "OF_WIN"}
CALLS = {
    **{
        f"{start}_{job}": f"rmpi_fortran_{job}({owner}, {{}})"
        for start, owner in OWNERS.items()
        for job in ("create_keyval", "set_attr", "get_attr")
    },
    "MPI_Keyval_create": "rmpi_fortran_create_keyval(OF_MPI_1, {})",
    "MPI_Attr_put": "rmpi_fortran_set_attr(OF_MPI_1, {})",
    "MPI_Attr_get": "rmpi_fortran_get_attr(OF_MPI_1, {})",
    "MPI_Grequest_start": "rmpi_fortran_Grequest_start({})",
    "MPI_Register_datarep": "rmpi_fortran_Register_datarep({})",
    # The compiler cannot see that it does nothing, which is all that it is for.
    "MPI_F_sync_reg": "MPI_SUCCESS",
}

KEEPS_LEADING_BLANKS = re.compile(r"MPI_(\w+_set_name|Add_error_string)")
GIVES_INDICES = re.compile(r"MPI_(Wait|Test|Request_get_status_)(any|some)")
COMPLETES_REQUESTS = re.compile(
    r"MPI_((Wait|Test)(any|some|all)?|Request_get_status\w*|Request_free)"
)
COMPLETES_ONE_TARGET = re.compile(r"MPI_Win_(unlock|flush|flush_local)")
COMPLETES_ALL_TARGETS = re.compile(r"MPI_Win_(fence|complete|free|(unlock|flush|flush_local)_all)")
COMPLETES_FILE_ACCESS = re.compile(r"MPI_File_\w+_end")
# These only name a buffer, and these go on using one after all operations.
TAKES_ADDRESS = re.compile(r"MPI_(Get_address|F_sync_reg|Free_mem|Win_detach|File_\w+_end)")
NEEDS_CONTIGUOUS = re.compile(r"MPI_(\w*attach\w*|Win_create|Psend_init|Precv_init)")

IS_ROOT = "rmpi_fortran_is_root(*root, *comm)"


@dataclass
class Body:
    """The statements before and after the call of C's function, and that call's arguments."""

    before: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


def declared_type(procedure: Procedure, it: Parameter) -> str:
    if it.is_handle:
        return "int"
    if it.kind.startswith(("ATTRIBUTE_VAL", "EXTRA_STATE")):
        return "MPI_Aint" if procedure.f08 else "int"
    return it.c_type


def signature(procedure: Procedure, name: str, buffer_type: str = "void") -> str:
    """Fortran passes every argument by reference, and then the length of each string."""
    types = [
        buffer_type if it.kind == "BUFFER" else declared_type(procedure, it)
        for it in procedure.parameters
    ]
    parameters = [f"{kind} *{it.name}" for kind, it in zip(types, procedure.parameters)]
    lengths = [f"size_t {it.name}_length" for it in procedure.parameters if it.is_string]
    return f"{procedure.result or 'void'} {name}({', '.join(parameters + lengths) or 'void'})"


def array_length(procedure: Procedure, it: Parameter) -> str:
    """Of an array of handles."""
    if it.name == "array_of_info":
        return f"{IS_ROOT} ? *count : 0"
    if it.length != "*":
        return f"*{it.length}"
    if "eighbor" in procedure.name:
        return f"rmpi_fortran_neighbors(*comm, {int(it.name == 'recvtypes')})"
    return (
        "sendbuf == &rmpi_in_place_ ? 0 : " * (it.name == "sendtypes") + "rmpi_fortran_peers(*comm)"
    )


def pass_handles(procedure: Procedure, it: Parameter, body: Body) -> str:
    name, is_array = it.name, it.length is not None
    count = array_length(procedure, it) if is_array else "1"
    if it.kind == "REQUEST":
        each = f"if (rmpi_fortran_pending_copies) for (int at = 0; at < {count}; at++)"
        now = f"c_{name}.items[at]" if is_array else f"c_{name}"
        if COMPLETES_REQUESTS.fullmatch(procedure.name):
            body.after.append(f"{each} rmpi_fortran_update({name}[at], {now});")
        if procedure.name.startswith("MPI_Start"):
            body.before.append(f"{each} rmpi_fortran_restart({name}[at]);")
    if is_array:
        body.before.append(f"struct handles c_{name};")
        body.after.append(
            f"rmpi_fortran_narrow(&c_{name}, {'NULL' if it.direction == 'in' else name});"
        )
        return f"rmpi_fortran_widen(&c_{name}, {name}, {count})"
    body.before.append(f"{it.c_type} c_{name} = TO_C(*{name});")
    if procedure.name == "MPI_Request_free":
        done = "*request = TO_FORTRAN(c_request); if (ierror) *ierror = MPI_SUCCESS; return;"
        body.before.append(
            f"if (rmpi_fortran_pending_copies && rmpi_fortran_free_later(&c_request)) {{ {done} }}"
        )
    if it.direction != "in":
        body.after.append(f"*{name} = TO_FORTRAN(c_{name});")
    return "&" * it.is_pointer_in_c + f"c_{name}"


def pass_string(procedure: Procedure, it: Parameter, body: Body) -> str:
    name, text = it.name, f"{it.name}, {it.name}_length"
    if it.direction == "out":
        body.before.append(f"char *c_{name} = rmpi_fortran_room({text});")
        body.after.append(f"rmpi_fortran_store_string(c_{name}, {text});")
        return f"c_{name}"
    keeps_blanks = int(bool(KEEPS_LEADING_BLANKS.fullmatch(procedure.name)))
    count = f"{IS_ROOT} ? *count : 0"
    made = {
        "argv": f"char ***c_{name} = rmpi_fortran_argument_lists({text}, {IS_ROOT});",
        "array_of_argv": f"char ***c_{name} = rmpi_fortran_argument_lists({text}, {count});",
        "array_of_commands": f"char **c_{name} = rmpi_fortran_commands({text}, {count});",
    }
    body.before.append(
        made.get(name, f"char *c_{name} = rmpi_fortran_string({text}, {keeps_blanks});")
    )
    body.after.append(f"free(c_{name});")
    return "c_argv ? *c_argv : MPI_ARGV_NULL" if name == "argv" else f"c_{name}"


def pass_argument(procedure: Procedure, it: Parameter, body: Body, is_f08: bool) -> str:
    """What C gets for a parameter. Integers and logicals are the same in both languages."""
    name = it.name
    if not it.in_fortran:
        return "0" if it.name == "argc" and procedure.name == "MPI_Info_create_env" else "NULL"
    if it.is_handle:
        return pass_handles(procedure, it, body)
    if it.is_string:
        return pass_string(procedure, it, body)
    if it.function_type:
        return f"rmpi_fortran_callback({name})"
    if it.kind in ("BUFFER", "STATUS", "WEIGHT"):
        return f"{it.kind.lower()}_in_c({name})"
    if name == "array_of_errcodes":
        return f"error_codes_in_c({name})"
    if name == "ranges":
        return f"(int (*)[3]){name}"
    if it.kind == "C_BUFFER2":
        # Only mpi_f08 gets a detached buffer's address. The others may pass the buffer itself.
        body.before.append(f"void *c_{name} = NULL;")
        if is_f08:
            address = f"c_{name} == MPI_BUFFER_AUTOMATIC ? &rmpi_buffer_automatic_ : c_{name}"
            body.after.append(f"*(void **){name} = {address};")
        return f"&c_{name}"
    if name in ("buflen", "pset_len"):
        # In C these count a terminator.
        body.before.append(f"int c_{name} = *{name} + (*{name} > 0);")
        body.after.append(f"*{name} = c_{name} - (c_{name} > 0);")
        return f"&c_{name}"
    if it.kind == "INDEX" and GIVES_INDICES.fullmatch(procedure.name):
        count = "*outcount" if it.length is not None else f"(*{name} >= 0)"
        body.before.append(
            "*outcount = 0;" if it.length is not None else f"*{name} = MPI_UNDEFINED;"
        )
        body.after.append(f"for (int at = 0, found = {count}; at < found; at++) {name}[at]++;")
    is_address = (
        it.is_pointer_in_c
        or it.length is not None
        or it.kind in ("LOGICAL_VOID", "F08_STATUS", "F90_STATUS")
    )
    keeps_address = name == "extra_state" and procedure.name == "MPI_Grequest_start"
    is_integer = it.kind.startswith(("ATTRIBUTE_VAL", "EXTRA_STATE")) and it.direction == "in"
    return name if keeps_address or (is_address and not is_integer) else f"*{name}"


def converting(procedure: Procedure, name: str, prefix: str, is_f08: bool = False) -> str:
    body = Body()
    body.arguments = [
        pass_argument(procedure, it, body, is_f08) for it in procedure.all_parameters if it.in_c
    ]
    call = CALLS.get(procedure.name, f"{prefix}{procedure.c_name}({{}})").format(
        ", ".join(body.arguments)
    )
    if procedure.result:
        return f"WEAK {signature(procedure, name)} {{ return {call}; }}"
    if procedure.name == "MPI_Abort":
        body.before.append("rmpi_fortran_flush_units();")
    for pattern, operations in (
        (COMPLETES_ONE_TARGET, "*win, *rank"),
        (COMPLETES_ALL_TARGETS, "*win, MPI_ANY_SOURCE"),
        (COMPLETES_FILE_ACCESS, "*fh, MPI_ANY_SOURCE"),
    ):
        if pattern.fullmatch(procedure.name):
            body.after.insert(
                0, f"if (rmpi_fortran_pending_copies) rmpi_fortran_complete({operations});"
            )
    return function(
        signature(procedure, name), [*body.before, *with_error(procedure, call, body.after)]
    )


def with_error(procedure: Procedure, call: str, after: list[str]) -> list[str]:
    if not procedure.has("ierror"):
        return [f"(void){call};", *after]
    return [f"int error = {call};", *after, "if (ierror) *ierror = error;"]


def function(head: str, statements: list[str]) -> str:
    return f"WEAK {head} {{\n" + "".join(f"    {it}\n" for it in statements) + "}"


def completion(procedure: Procedure) -> str | None:
    """What ends a nonblocking operation's use of its buffers."""
    if procedure.has("request"):
        return f"BY_{'PERSISTENT_' * procedure.name.endswith('_init')}REQUEST, *request, 0"
    if procedure.has("target_rank"):
        return "BY_WINDOW_OR_FILE, *win, *target_rank"
    return "BY_WINDOW_OR_FILE, *fh, 0" if procedure.name.endswith("_begin") else None


def with_descriptors(procedure: Procedure, name: str, converts: str) -> str:
    head, parameters = signature(procedure, name, "CFI_cdesc_t"), procedure.parameters
    lengths = [f"{it.name}_length" for it in parameters if it.is_string]
    if procedure.name == "MPI_Sizeof":
        return function(head, ["*size = x->elem_len;", "if (ierror) *ierror = MPI_SUCCESS;"])
    if TAKES_ADDRESS.fullmatch(procedure.name):
        arguments = [it.name + "->base_addr" * (it.kind == "BUFFER") for it in parameters]
        return function(head, [f"{converts}({', '.join(arguments + lengths)});"])

    statements = ["struct copy *copies = NULL;", "int error;"]
    for at, it in enumerate(parameters):
        if it.kind != "BUFFER":
            continue
        access = "READS" if it.direction == "in" else "WRITES"
        access = "NEEDS_CONTIGUOUS" if NEEDS_CONTIGUOUS.fullmatch(procedure.name) else access
        statements.append(
            f'void *c_{it.name} = address_of({it.name}, {access}, "{procedure.name}", &copies);'
        )
        # In a collective, the count may be that of each rank's part, or may not count on this rank.
        count, datatype = parameters[at + 1 : at + 3] if at + 2 < len(parameters) else (it, it)
        is_whole = not (
            procedure.has("sendbuf") and procedure.has("recvbuf")
        ) or procedure.name.endswith("endrecv")
        if is_whole and count.name.endswith("count") and datatype.kind == "DATATYPE":
            checked = f'{it.name}, copies, *{count.name}, *{datatype.name}, "{procedure.name}"'
            statements.append(f"if (copies) rmpi_fortran_check_section({checked});")
    arguments = [
        "&error" if it.name == "ierror" else "c_" * (it.kind == "BUFFER") + it.name
        for it in parameters
    ]
    statements.append(f"{converts}({', '.join(arguments + lengths)});")
    ending = "rmpi_fortran_copy_back(copies)"
    if completion(procedure):
        ending = f"error ? {ending} : rmpi_fortran_keep(copies, {completion(procedure)})"
    return function(head, [*statements, f"if (copies) {ending};", "if (ierror) *ierror = error;"])


def functions(procedure: Procedure, prefix: str) -> list[str]:
    """All that one procedure needs, under the names of MPI-5 section 19.1.5."""
    stem = (prefix + procedure.c_name).lower()

    def alias(suffix: str, of: str, buffer_type: str = "void") -> str:
        head = signature(procedure, stem + suffix, buffer_type)
        return f'WEAK __attribute__((alias("{stem}{of}"))) {head};'

    # MPI_Sizeof has only descriptors to go by.
    written = [] if procedure.name == "MPI_Sizeof" else [converting(procedure, f"{stem}_", prefix)]
    if procedure.buffers:
        written += [
            with_descriptors(procedure, f"{stem}_fts_", f"{stem}_"),
            alias("_f08ts_", "_fts_", "CFI_cdesc_t"),
        ]
    elif procedure.has("buffer_addr"):
        written.append(converting(procedure, f"{stem}_f08_", prefix, is_f08=True))
    else:
        written.append(alias("_f08_", "_"))
    if procedure.has("baseptr"):
        written.append(alias("_cptr_", "_"))
    return written


def source(prefix: str) -> str:
    """`prefix` is "P" for the profiling interface."""
    return '#include "binding.h"\n\n' + "".join(
        f"{text}\n\n" for it in PROCEDURES for text in functions(it, prefix)
    )
