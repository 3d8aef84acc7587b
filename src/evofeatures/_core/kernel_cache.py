"""Where compiled kernels are kept, and a hash of the source that each depends on."""

import functools
import hashlib
import re
from pathlib import Path

import numba
import platformdirs

from evofeatures._core.files import check_writable

_PACKAGE = Path(__file__).parents[1]
_OWN_IMPORT = re.compile(r"^from evofeatures\.([\w.]+) import", re.MULTILINE)
_NOT_HASHED = ("_core.files", "_core.numba_versions")  # They do not affect the machine code.


def cache_folder() -> Path:
    return Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("evofeatures"))


def can_write() -> bool:
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        check_writable(cache_folder() / "kernel")
    except (OSError, ValueError):
        return False
    return True


@functools.cache
def fingerprint(path: Path) -> str:
    """Hash a source file with every file of this package that it imports, directly or not."""
    source = path.read_text(encoding="utf-8")
    names = [name for name in _OWN_IMPORT.findall(source) if name not in _NOT_HASHED]
    imported = (_PACKAGE / f"{name.replace('.', '/')}.py" for name in names)
    parts = [source, *(fingerprint(file) for file in imported if file.exists())]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]
