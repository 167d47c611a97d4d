"""Package the script and its providers as an executable zip archive."""

from __future__ import annotations

import io
import os
import py_compile
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from ..models.errors import UserError
from ..routing.context import AppContext
from ..util.runtime import BUNDLE_INDEX_NAME

_BUNDLED_SUFFIXES = (".py", "SKILL.md")


def _iter_source_files(script: str) -> Iterator[tuple[str, bytes]]:
    """Yield the archive name and the content of each file to bundle."""
    directory = Path(script).parent
    if directory.is_file():  # this process runs from a bundle
        with zipfile.ZipFile(directory) as bundle:
            names = [name for name in bundle.namelist() if name.endswith(_BUNDLED_SUFFIXES)]
            yield from ((name, bundle.read(name)) for name in names)
        return
    yield "__main__.py", Path(script).read_bytes()
    for path in sorted((directory / "providers").rglob("*")):
        if path.name.endswith(_BUNDLED_SUFFIXES):
            yield os.path.relpath(path, directory).replace(os.sep, "/"), path.read_bytes()


def _compile_source(name: str, source: bytes, temp_directory: Path) -> bytes:
    """Return the bytecode of `source`, which Python cannot cache inside a zip archive.

    Other Python versions ignore the bytecode and compile the source.
    """
    (temp_directory / "source").write_bytes(source)
    py_compile.compile(
        str(temp_directory / "source"),
        str(temp_directory / "compiled"),
        name,
        doraise=True,
        invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
    )
    return (temp_directory / "compiled").read_bytes()


def write_bundle(context: AppContext, path: str) -> None:
    if not path.lower().endswith(".pyz"):
        raise UserError(f"The bundle path must end in .pyz: {path}")
    archive = io.BytesIO()
    archive.write(b"#!/usr/bin/env python3\n")
    with (
        zipfile.ZipFile(archive, "a", zipfile.ZIP_DEFLATED) as bundle,
        TemporaryDirectory() as temp_directory,
    ):
        for name, source in _iter_source_files(context.script_path):
            bundle.writestr(name, source)
            if name.endswith(".py"):
                bundle.writestr(name + "c", _compile_source(name, source, Path(temp_directory)))
        provider_modules = re.findall(r"(?m)^providers/([^/.]+)\.py$", "\n".join(bundle.namelist()))
        bundle.writestr(f"providers/{BUNDLE_INDEX_NAME}", "\n".join(provider_modules))
    context.replace_file(path, archive.getvalue())
    os.chmod(path, 0o755)
