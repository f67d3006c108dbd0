"""Fits the snapshot to this rank, and runs what the command line names."""

import contextlib
import getopt
import io
import os
import random
import runpy
import sys
import time
import traceback
import warnings
from typing import NoReturn

import _rmpi_support
import numpy.random

from . import importing, script

#: The command obeys -E. The others that have no meaning here ask for what a rank has anyway.
OPTIONS = "BESsuqVc:m:W:"


def renew_process() -> None:
    # Through `os.environ`, each variable would be set again in the C library.
    variables = (it.partition(b"=") for it in _rmpi_support.environment())
    known: dict[bytes, bytes] = getattr(os.environ, "_data")
    known.clear()
    known.update((name, value) for name, _, value in variables)
    if "TZ" in os.environ:
        time.tzset()
    random.seed()
    numpy.random.seed()
    # Lines show as they are printed, also in a job that then hangs.
    assert isinstance(sys.stdout, io.TextIOWrapper)
    sys.stdout.reconfigure(line_buffering=True)
    sys.orig_argv = [os.fsdecode(it) for it in _rmpi_support.arguments()]
    # `MPI_Comm_spawn` knows the interpreter, with all of the script's files, by this name.
    sys.executable = "python"
    # It may also name a script as the command, as the playground does.
    if sys.orig_argv[0].endswith(".py"):
        sys.orig_argv.insert(0, sys.executable)


def refuse(message: str) -> NoReturn:
    print(f"python: {message}", file=sys.stderr)
    sys.exit(2)


def parse(arguments: list[str]) -> tuple[dict[str, str], list[str]]:
    """The options, and the arguments after the script or after -c or -m."""
    end = next(
        (at + 1 + (len(it) == 2) for at, it in enumerate(arguments) if it[:2] in ("-c", "-m")), None
    )
    try:
        options, rest = getopt.getopt(arguments[:end], OPTIONS, ["version"])
    except getopt.GetoptError as error:
        refuse(str(error))
    for name, value in options:
        if name == "-W":
            getattr(warnings, "_setoption")(value)
    return dict(options), rest + (arguments[end:] if end else [])


def as_known(argument: str) -> str:
    """Gives a script that `runpy` is to run the name under which its lines are known."""
    path = os.path.normpath(argument)
    if path not in importing.script_files:
        return argument
    # It is no zip file, which Python would look at the disk for.
    sys.path_importer_cache[path] = None
    return path


def run_file(path: str) -> None:
    path = os.path.normpath(path)
    if path not in importing.script_files:
        with open(path, "rb") as file:
            importing.script_files[path] = file.read()
    own = sys.modules["__main__"]
    own.__file__, own.__loader__ = path, importing.MemoryLoader("__main__", path)
    exec(own.__loader__.get_code(None), vars(own))


def run(entries: list[str]) -> None:
    options, arguments = parse(sys.orig_argv[1:])
    sys.path[:0] = entries
    if "-V" in options or "--version" in options:
        print("Python", sys.version.split()[0])
    elif "-c" in options:
        sys.argv = ["-c", *arguments]
        exec(
            compile(options["-c"], "<string>", "exec", dont_inherit=True),
            vars(sys.modules["__main__"]),
        )
    elif "-m" in options:
        sys.argv = ["-m", *(as_known(it) for it in arguments)]
        getattr(runpy, "_run_module_as_main")(options["-m"])
    elif arguments:
        sys.argv = arguments
        run_file(arguments[0])
    else:
        refuse("name a script; a job has no interactive prompt")


def end_job(error: BaseException) -> NoReturn:
    """A rank that only exited would leave the others waiting for it."""
    trace = error.__traceback__
    while trace and trace.tb_frame.f_globals is globals():
        trace = trace.tb_next
    sys.excepthook(type(error), error.with_traceback(trace), trace)
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(Exception):
            stream.flush()
    places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(trace)]
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno or 0))
    file, line = next((it for it in reversed(places) if it[0] in importing.script_files), ("", 0))
    summary = error.msg if isinstance(error, SyntaxError) else str(error).strip().partition("\n")[0]
    message = f"{type(error).__name__} was not caught" + (f": {summary[:500]}" if summary else "")
    _rmpi_support.fail(message.replace("\0", " ").encode(errors="replace"), file, line)


def main() -> None:
    try:
        renew_process()
        run(script.load())
    except SystemExit:
        raise
    except BaseException as error:
        end_job(error)
