"""The checkpoint file: a zip of one JSON manifest and plain arrays. Nothing in it can run."""

import dataclasses
import io
import json
import math
import zipfile
import zlib
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import torch
from gymnasium import spaces

from rdf_agents.preferences import Preferences
from rdf_agents.task import ContinuousTask, FiniteTask
from rdf_agents.task.continuous import Region
from rdf_agents.task.ending import Ending
from rdf_agents.task.networks import Network
from rdf_agents.task.rewards import Rewards
from rdf_agents.training import Archive, Candidate
from rdf_gym.files import replacing

FORMAT = 1
MANIFEST = "rdf-rl.json"
MAX_UNPACKED_BYTES, MAX_MANIFEST_BYTES = 4 << 30, 64 << 20
Location = str | PathLike | BinaryIO

# The only classes that a file can name, and the attributes that rebuild each.
RECORDS: dict[type, tuple[str, ...]] = {
    kind: tuple(field.name for field in dataclasses.fields(kind))
    for kind in (
        Archive,
        Candidate,
        ContinuousTask,
        Ending,
        FiniteTask,
        Network,
        Preferences,
        Region,
        Rewards,
    )
} | {
    spaces.Box: ("low", "high", "dtype"),
    spaces.Discrete: ("n", "start"),
    spaces.MultiBinary: ("n",),
    spaces.MultiDiscrete: ("nvec", "start", "dtype"),
}


class CheckpointError(ValueError):
    """A file is not a checkpoint that this version can read."""


def target(location: str | PathLike) -> Path:
    """The file to write: a path without a suffix gets ``.zip``. It must not be a zip of other things."""
    path = Path(location).expanduser()
    path = path if path.suffix else path.with_suffix(".zip")
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        if not {MANIFEST, "_stable_baselines3_version"}.isdisjoint(archive.namelist()):
            return path
    if zipfile.is_zipfile(path):
        raise FileExistsError(f"{path} is not a checkpoint, and would be lost; pass another path.")
    return path


def write(location: Location, content: dict[str, Any]) -> None:
    """Missing folders are made."""
    arrays: list[np.ndarray] = []
    manifest = json.dumps({"format": FORMAT, "content": _pack(content, arrays)}, indent=1)
    if sum(array.nbytes for array in arrays) > 0.99 * MAX_UNPACKED_BYTES:
        raise CheckpointError(f"The checkpoint would pass the limit of {MAX_UNPACKED_BYTES >> 30} GiB.")
    if not isinstance(location, str | PathLike):
        return _write_zip(location, manifest, arrays)
    path = target(location)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        return _write_zip(draft, manifest, arrays)


def read(location: Location) -> dict[str, Any]:
    if isinstance(location, str | PathLike):
        path = Path(location).expanduser()
        zipped = Path(f"{path}.zip")
        location = zipped if zipped.is_file() and not (path.suffix and path.is_file()) else path
        if not location.is_file():
            raise FileNotFoundError(f"There is no checkpoint at {path} or {zipped}.")
    try:
        with zipfile.ZipFile(location) as archive:
            return _read_zip(archive)
    except (CheckpointError, PermissionError):
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        OSError,
        EOFError,
        LookupError,
        TypeError,
        ValueError,
        RuntimeError,
    ) as error:
        raise damaged(location, error) from None


def can_hold(value: Any) -> bool:
    try:
        _pack(value, [])
    except CheckpointError:
        return False
    return True


def damaged(location: Location, cause: Exception) -> CheckpointError:
    return CheckpointError(f"{location} is damaged or is no checkpoint ({cause}); copy or save it again.")


def _write_zip(file: Path | BinaryIO, manifest: str, arrays: list[np.ndarray]) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(MANIFEST, manifest)
        for index, array in enumerate(arrays):
            with archive.open(f"{index}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)


def _read_zip(archive: zipfile.ZipFile) -> dict[str, Any]:
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    if MANIFEST not in sizes:
        raise CheckpointError(
            f"The zip has no {MANIFEST}, so rdf-rl did not write it; pass a file from save()."
        )
    if sum(sizes.values()) > MAX_UNPACKED_BYTES or sizes[MANIFEST] > MAX_MANIFEST_BYTES:
        raise CheckpointError(
            f"The checkpoint unpacks to {sum(sizes.values()):,} bytes; the limit is "
            f"{MAX_UNPACKED_BYTES >> 30} GiB, and {MAX_MANIFEST_BYTES >> 20} MiB for its manifest."
        )
    manifest = json.loads(archive.read(MANIFEST))
    if manifest["format"] != FORMAT:
        raise CheckpointError(
            f"The checkpoint has format {manifest['format']!r}, and this version reads {FORMAT}; "
            "upgrade rdf-rl."
        )
    arrays = {name: _array(archive.read(name)) for name in sizes if name != MANIFEST}
    return _unpack(manifest["content"], arrays)


def _array(data: bytes) -> np.ndarray:
    """The header is checked first, since NumPy would allocate whatever it claims."""
    file = io.BytesIO(data)
    np.lib.format.read_magic(file)
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype.kind not in "biuf" or math.prod(shape) * dtype.itemsize != len(data) - file.tell():
        raise ValueError("an array holds something other than its numbers")
    return np.load(io.BytesIO(data), allow_pickle=False)


def _pack(value: Any, arrays: list[np.ndarray]) -> Any:
    """JSON in which every object has one key, which says what it is."""
    if isinstance(value, np.ndarray | torch.Tensor):
        if not any(value is array for array in arrays):
            arrays.append(value.numpy(force=True) if isinstance(value, torch.Tensor) else value)
            return {"array": f"{len(arrays) - 1}.npy"}
        return {"array": f"{next(index for index, array in enumerate(arrays) if value is array)}.npy"}
    if isinstance(value, dict):
        return {"dict": {key: _pack(item, arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        items = [_pack(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    for kind, fields in RECORDS.items():
        if isinstance(value, kind):
            return {kind.__name__: {name: _pack(getattr(value, name), arrays) for name in fields}}
    if isinstance(value, np.dtype | np.generic):
        return value.name if isinstance(value, np.dtype) else value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise CheckpointError(
        f"A checkpoint holds numbers, text and arrays, and cannot hold a {type(value).__name__}."
    )


def _unpack(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, list):
        return [_unpack(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, body),) = value.items()
    if tag == "array":
        return arrays[body]
    if tag == "tuple":
        return tuple(_unpack(body, arrays))
    build = {"dict": dict} | {kind.__name__: kind for kind in RECORDS}
    return build[tag](**{name: _unpack(item, arrays) for name, item in dict(body).items()})
