"""What the build runs before it takes the snapshot that every rank starts from."""

import gc
import importlib
import marshal
import signal
import site
import sys

from . import importing

#: None of these may keep anything of the job that it is imported in, unless `start` renews that.
#: mpi4py.MPI is not among them, since importing it initializes MPI.
PRELOADED = """
    _rmpi.start argparse array atexit math mpi4py numpy numpy.fft numpy.linalg numpy.random pickle
    random runpy struct threading traceback zipimport
""".split()


def prepare() -> None:
    site.setquit()
    site.sethelper()
    for name in PRELOADED:
        importlib.import_module(name)
    # With a handler of Python's, Ctrl-C would not end a job that waits in MPI.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The C library calls a rank's streams a terminal, to show lines at once. They may be a log.
    setattr(importlib.import_module("_colorize"), "COLORIZE", False)
    with open(f"{importing.LIBRARY}/index", "rb") as index:
        importing.install(marshal.load(index))
    gc.collect()
    gc.freeze()
    sys.stderr.flush()
