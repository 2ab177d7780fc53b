"""Built programs and verdicts on devices, kept on disk, so that a second process starts warm.

pyopencl's own cache waits a minute on a stale lock file, and hands damaged binaries to the driver.
This one takes no locks: a file is named by what was built, replaced atomically, and checked when read.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from threading import get_ident

from platformdirs import user_cache_path

MAX_BYTES = 1 << 28
_SUFFIX = ".clbin"
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class BinaryFile:
    """Where one program or verdict is cached. No failure to read or write it is an error."""

    def __init__(self, directory: str | None, *identity: str) -> None:
        folder = directory or os.environ.get("CLARRAY_CACHE_DIR") or user_cache_path("clarray_ext", False)
        self._key = hashlib.sha256("\0".join(identity).encode()).digest()
        self._path = Path(folder, self._key.hex() + _SUFFIX)

    def _checksum(self, binary: bytes) -> bytes:
        return hashlib.sha256(self._key + binary).digest()

    def read(self) -> bytes | None:
        try:
            content = self._path.read_bytes()
        except OSError:
            return None
        checksum, binary = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        return binary if checksum == self._checksum(binary) else None

    def write(self, binary: bytes) -> None:
        draft = self._path.with_suffix(f".{os.getpid()}-{get_ident()}{_SUFFIX}")
        with suppress(OSError):
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            try:
                draft.write_bytes(self._checksum(binary) + binary)
                draft.replace(self._path)
            finally:
                draft.unlink(missing_ok=True)
            if self._key[0] == 0:  # listing the directory is too slow for every write
                prune(self._path.parent, MAX_BYTES)

    def remove(self) -> None:
        with suppress(OSError):
            self._path.unlink()


def prune(directory: Path, nbytes: int) -> None:
    """Keep the most recently used programs that fit in `nbytes`."""
    files = {path: path.stat() for path in directory.glob("*" + _SUFFIX)}
    for path in sorted(files, key=lambda path: -max(files[path].st_atime, files[path].st_mtime)):
        nbytes -= files[path].st_size
        if nbytes < 0:
            path.unlink(missing_ok=True)
