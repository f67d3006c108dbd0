"""Usage: assemble.py MODULE MEMORIES ARCHIVE OUT

Adds the snapshot and the library to the linked interpreter as passive data, and fills in the two
functions of placeholders.c that copy from them. MEMORIES is what main.c has printed.
"""

import io
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

IMPORT, EXPORT, CODE, DATA, DATA_COUNT = 2, 7, 10, 11, 12
I32_CONST, I64_CONST, LOCAL_GET, I64_SUB, END = b"\x41", b"\x42", b"\x20", b"\x7d", b"\x0b"
MEMORY_SIZE, MEMORY_GROW, MEMORY_INIT = b"\x3f\0", b"\x40\0", b"\xfc\x08"
#: Traps if the number on the stack is negative.
TRAP_IF_NEGATIVE = I64_CONST + b"\0\x53\x04\x40\0" + END
#: Memories are compared in pieces of this size.
PIECE = 4096


def leb(value: int, last_below: int = 0x80) -> bytes:
    return (
        bytes([value])
        if value < last_below
        else bytes([value & 0x7F | 0x80]) + leb(value >> 7, last_below)
    )


def constant(opcode: bytes, value: int) -> bytes:
    return opcode + leb(value, last_below=0x40)


def sized(contents: bytes) -> bytes:
    return leb(len(contents)) + contents


class Reader(io.BytesIO):
    def number(self) -> int:
        (byte,) = self.read(1)
        return byte if byte < 0x80 else byte & 0x7F | self.number() << 7

    def sized(self) -> bytes:
        return self.read(self.number())

    def memory(self) -> tuple[int, bytes]:
        start, size = struct.unpack("<QQ", self.read(16))
        return start, self.read(size)


def changes(before: bytes, after: bytes) -> Iterator[tuple[int, bytes]]:
    """The runs of pieces that differ, with their offsets."""
    before, first = before.ljust(len(after), b"\0"), None
    for at in range(0, len(after) + PIECE, PIECE):
        if before[at : at + PIECE] != after[at : at + PIECE]:
            first = at if first is None else first
        elif first is not None:
            yield first, after[first:at]
            first = None


def main() -> None:
    module, memories, archive = (Reader(Path(path).read_bytes()) for path in sys.argv[1:4])
    header, sections = module.read(8), {}
    while kind := module.read(1):
        sections[kind[0]] = module.sized()
    # Without names, the loader stores no sites of its own over the script's.
    sections.pop(0, None)

    (_, before), (start, after) = memories.memory(), memories.memory()
    data = Reader(sections[DATA])
    library = data.number()
    restore = (
        constant(I64_CONST, (start + len(after)) >> 16)
        + MEMORY_SIZE
        + I64_SUB
        + MEMORY_GROW
        + TRAP_IF_NEGATIVE
    )
    snapshot = bytearray()
    for offset, run in changes(before, after):
        restore += (
            constant(I64_CONST, start + offset)
            + constant(I32_CONST, len(snapshot))
            + constant(I32_CONST, len(run))
        )
        restore += MEMORY_INIT + leb(library + 1) + b"\0"
        snapshot += run
    replacements = {
        b"rmpi_restore_snapshot": restore + constant(I32_CONST, 1),
        b"rmpi_read_library": b"".join(LOCAL_GET + leb(it) for it in range(3))
        + MEMORY_INIT
        + leb(library)
        + b"\0",
    }

    imports, exports, code = (
        Reader(sections[IMPORT]).number(),
        Reader(sections[EXPORT]),
        Reader(sections[CODE]),
    )
    bodies = [code.sized() for _ in range(code.number())]
    for _ in range(exports.number()):
        name, _, index = exports.sized(), exports.read(1), exports.number()
        if name in replacements:
            bodies[index - imports] = b"\0" + replacements.pop(name) + END
    assert not replacements, "the module lacks a placeholder"

    del sections[CODE], sections[DATA]
    sections[DATA_COUNT] = leb(library + 2)
    sections[CODE] = leb(len(bodies)) + b"".join(map(sized, bodies))
    sections[DATA] = (
        leb(library + 2)
        + data.read()
        + b"\1"
        + sized(archive.read())
        + b"\1"
        + sized(bytes(snapshot))
    )
    Path(sys.argv[4]).write_bytes(
        header + b"".join(bytes([kind]) + sized(it) for kind, it in sections.items())
    )


main()
