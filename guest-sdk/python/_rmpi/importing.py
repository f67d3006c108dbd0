"""Imports from memory: the library, which lies in the interpreter's module, and the script's files.

Neither is in the file system, which a rank may not have been granted any part of.
"""

import io
import linecache
import marshal
import os
import sys
import zlib
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source
from types import CodeType, ModuleType
from typing import IO

import _rmpi_support

#: Libraries look for files beside their own. Under this name they find none, and are not refused.
LIBRARY = "/tmp/.python3.13"

#: Where each of the library's compiled files lies in the module, by the path of its source.
library: dict[str, tuple[int, int]] = {}
script_files: dict[str, bytes] = {}
#: The names in each folder that either has.
folders: dict[str, set[str]] = {}


def add_path(path: str) -> None:
    folder, name = os.path.split(path)
    if name and name != ".":
        folders.setdefault(folder or ".", set()).add(name)
        add_path(folder)


def exists(path: str) -> bool:
    return path in library or path in script_files


class MemoryLoader(SourceFileLoader):
    def get_code(self, fullname: str | None) -> CodeType:
        if self.path in library:
            code: CodeType = marshal.loads(
                zlib.decompress(_rmpi_support.read_library(*library[self.path]))
            )
            return code
        return compile(script_files[self.path], self.path, "exec", dont_inherit=True)

    def get_source(self, fullname: str) -> str | None:
        return decode_source(script_files[self.path]) if self.path in script_files else None

    def get_data(self, path: str) -> bytes:
        known = script_files.get(os.path.normpath(path))
        return super().get_data(path) if known is None else known


class MemoryFinder:
    """For one folder of `sys.path`, or of a package."""

    def __init__(self, entry: str) -> None:
        self.entry, self.folder = entry, os.path.normpath(entry)
        if self.folder not in folders:
            raise ImportError("the folder is not in memory")

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> ModuleSpec | None:
        name = fullname.rpartition(".")[2]
        base = os.path.normpath(os.path.join(self.folder, name))
        for path, locations in ((f"{base}/__init__.py", [base]), (f"{base}.py", None)):
            if exists(path):
                loader = MemoryLoader(fullname, path)
                return spec_of(fullname, loader, locations)
        if any(
            it.startswith(f"{name}.") and it.endswith((".so", ".pyd"))
            for it in folders[self.folder]
        ):
            raise ImportError(
                f"{fullname} is compiled, and only pure-Python packages can run here", name=fullname
            )
        if base in folders:
            portion = ModuleSpec(fullname, None)
            portion.submodule_search_locations = [base]
            return portion
        return self.find_on_disk(fullname)

    def find_on_disk(self, fullname: str) -> ModuleSpec | None:
        """Finds a module whose name the script computes, if the job may read its folder."""
        here = os.getcwd()
        # The working directory has another name than this only if it is granted.
        if (
            here == "/work"
            or not (os.path.abspath(self.folder) + "/").startswith(here + "/")
            or self.folder.startswith(LIBRARY)
        ):
            return None
        return sys.path_hooks[-1](self.entry).find_spec(fullname)

    def iter_modules(self, prefix: str = "") -> Iterator[tuple[str, bool]]:
        """For `pkgutil`."""
        for name in sorted(folders[self.folder] - {"__init__.py"}):
            is_package = exists(os.path.normpath(f"{self.folder}/{name}/__init__.py"))
            if is_package or name.endswith(".py"):
                yield prefix + name.removesuffix(".py"), is_package


def spec_of(name: str, loader: MemoryLoader, locations: list[str] | None) -> ModuleSpec:
    spec = ModuleSpec(name, loader, origin=loader.path)
    spec.submodule_search_locations, spec.has_location = locations, True
    return spec


lines_on_disk = linecache.updatecache


def lines_of(filename: str, module_globals: dict[str, object] | None = None) -> list[str]:
    """Gives tracebacks their source lines. A look at the disk would be refused, with a notice."""
    if filename in script_files:
        return decode_source(script_files[filename]).splitlines(keepends=True)
    if filename.endswith((".pyx", ".pxi", ".pxd")):
        return []
    return lines_on_disk(filename, module_globals)


open_code_on_disk = io.open_code


def open_code(path: str) -> IO[bytes]:
    """For `runpy.run_path`, by which `-m mpi4py` runs a script. It asks for the absolute path."""
    known = next((it for it in script_files if os.path.abspath(it) == os.path.abspath(path)), None)
    return open_code_on_disk(path) if known is None else io.BytesIO(script_files[known])


def install(index: dict[str, tuple[int, int]]) -> None:
    for name, place in index.items():
        library[f"{LIBRARY}/{name}"] = place
        add_path(f"{LIBRARY}/{name}")
    sys.path_hooks.insert(0, MemoryFinder)
    sys.path_importer_cache.clear()
    linecache.updatecache, io.open_code = lines_of, open_code
