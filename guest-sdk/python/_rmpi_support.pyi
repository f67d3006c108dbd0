from typing import NoReturn

def script() -> bytes:
    """The job's script, in the format of loader/src/python.rs."""

def read_library(start: int, size: int, /) -> bytes:
    """A part of the compressed library that the interpreter's module holds."""

def arguments() -> list[bytes]: ...
def environment() -> list[bytes]: ...
def set_first_sites(files: tuple[tuple[str, int], ...], /) -> None:
    """Names the script's files, each with the position that its lines count from."""

def fail(message: bytes, file: str, line: int, /) -> NoReturn:
    """Ends the job with status 1."""
