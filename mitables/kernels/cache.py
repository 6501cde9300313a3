"""A cache of compiled kernels that is never stale, and whose failure only costs a compilation.

numba's own notices a change to a kernel's file, but not to the kernels and constants that it
takes from other files. It also trusts whatever it reads.
"""

import pickle
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.resources import files
from itertools import count
from pathlib import Path

import numba
import numpy as np
from numba.core.bytecode import FunctionIdentity
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_SEAL_BYTES = sha256().digest_size
_VERSIONS = (sys.implementation.cache_tag, numba.__version__, np.__version__)


class KernelCache(FunctionCache):
    """numba chooses the folder and serialises the code. Only the files are ours."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        sources = f"{_hash_of_all_kernels()} {self._impl.locator.get_source_stamp()}"
        self._cache_file = _SealedFiles(Path(self.cache_path), function.__name__, sources)

    def load_overload(self, sig: object, target_context: object) -> object | None:
        """numba's own first imports its whole compiler, though loading needs only the runtime."""
        rtsys.initialize(target_context)
        loaded = self._load_overload(sig, target_context)
        if loaded is None:
            _number_compilations_apart()
        return loaded

    def save_overload(self, sig: object, data: object) -> None:
        with suppress(OSError):  # a full disk, or a folder that is no longer writable
            super().save_overload(sig, data)


class _SealedFiles:
    """A file for each compiled signature, led by a hash of its contents and of their sources.

    A file that is stale, damaged or half written fails that hash, and is compiled afresh.
    """

    def __init__(self, folder: Path, name: str, sources: str) -> None:
        self._folder = folder
        self._name = name
        self._sources = sources

    def load(self, key: object) -> object | None:
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        seal, code = stored[:_SEAL_BYTES], stored[_SEAL_BYTES:]
        return pickle.loads(code) if seal == self._seal(key, code) else None

    def save(self, key: object, compiled: object) -> None:
        code = dumps(compiled)
        self._path(key).write_bytes(self._seal(key, code) + code)

    def _path(self, key: object) -> Path:
        variant = sha256(f"{key} {_VERSIONS}".encode()).hexdigest()[:16]
        return self._folder / f"{self._name}-{variant}.nbc"

    def _seal(self, key: object, code: bytes) -> bytes:
        return sha256(f"{key} {_VERSIONS} {self._sources}".encode() + code).digest()


@cache
def _number_compilations_apart() -> None:
    """numba names compiled code by a count that starts at 1 in every process.

    Two processes that share a cache could give one name to two compilations, and a third that
    loaded both would run one with the other's constants.
    """
    FunctionIdentity._unique_ids = count((1 << 32) + secrets.randbits(60))


@cache
def _hash_of_all_kernels() -> str:
    modules = (file for file in files("mitables.kernels").iterdir() if file.name.endswith(".py"))
    in_order = sorted(modules, key=lambda file: file.name)
    return sha256(b"".join(file.read_bytes() for file in in_order)).hexdigest()
