"""Writing a file so that a failure leaves the previous one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path to write to. What is there takes the place of ``target`` if the block ends without error."""
    target = target.resolve()
    try:
        with TemporaryDirectory(dir=target.parent, prefix=".rdf-rl-") as folder:
            draft = Path(folder) / target.name
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
    except OSError as error:
        raise type(error)(f"Could not write {target}: {error.strerror or error}.") from None
