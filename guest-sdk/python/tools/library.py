"""Usage: library.py OUT FOLDER...

Compiles the Python files of some folders into one library. OUT gets them twice: each as a file,
from which the run that takes the snapshot imports, and all compressed in `archive`, with their
places in `index`.
"""

import importlib.util
import marshal
import sys
import zlib
from pathlib import Path

LIBRARY = "/tmp/.python3.13"


def main() -> None:
    out, *folders = map(Path, sys.argv[1:])
    archive, index = bytearray(), {}
    for folder in folders:
        for source in sorted(folder.rglob("*.py")):
            name = source.relative_to(folder)
            if {"tests", "f2py", "tools", "_pyinstaller"} & set(name.parts):
                continue
            code = marshal.dumps(
                compile(source.read_bytes(), f"{LIBRARY}/{name}", "exec", dont_inherit=True)
            )
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).with_suffix(".pyc").write_bytes(
                importlib.util.MAGIC_NUMBER + bytes(12) + code
            )
            compressed = zlib.compress(code)
            index[str(name)] = len(archive), len(compressed)
            archive += compressed
    (out / "index").write_bytes(marshal.dumps(index))
    (out / "archive").write_bytes(archive)


main()
