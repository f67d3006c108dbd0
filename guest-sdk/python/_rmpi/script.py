"""Takes in the job's script: its files, and the folders and wheels that it imports from."""

import os
import sys
from collections.abc import Iterator

import _rmpi_support

from . import importing

SECTION = "rmpi.python"


def sections(module: bytes) -> Iterator[tuple[str, bytes]]:
    """The names and contents of a WebAssembly module's sections, which are all custom ones."""
    at = 8

    def number() -> int:
        nonlocal at
        value = shift = 0
        while True:
            value, shift, at = value | (module[at] & 0x7F) << shift, shift + 7, at + 1
            if module[at - 1] < 0x80:
                return value

    while at < len(module):
        at += 1
        end = number() + at
        contents = number() + at
        yield module[at:contents].decode(), module[contents:end]
        at = end


def unpack_wheel(path: str) -> str:
    """Python imports from a wheel as it is, but only from a real file."""
    copy = f"/tmp/.wheel-{os.path.basename(path)}"
    if not os.path.exists(copy):
        with open(f"{copy}.{os.getpid()}", "wb") as file:
            file.write(importing.script_files[path])
        os.replace(file.name, copy)
    return copy


def load() -> list[str]:
    """Gives the entries for `sys.path`."""
    (_, header), *files = sections(_rmpi_support.script())
    first_sites, position = [], 0
    for name, contents in files:
        path = name.removeprefix(f"{SECTION}/")
        importing.script_files[path] = contents
        importing.add_path(path)
        if path.endswith(".py"):
            first_sites.append((path, position))
            position += len(contents) + 1
    _rmpi_support.set_first_sites(tuple(first_sites))

    entries = [it for it in header.decode().split("\0") if it]
    for entry in entries:
        # The snapshot has imported modules that the script's own of those names must hide.
        for name in importing.folders.setdefault(entry, set()):
            if name.endswith(".py") and name[:-3] not in (
                "__main__",
                "os",
                *sys.builtin_module_names,
            ):
                sys.modules.pop(name[:-3], None)
    return [unpack_wheel(it) if it.endswith(".whl") else it for it in entries]
