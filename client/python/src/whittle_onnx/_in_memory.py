"""Models and arrays that are in memory pass through files. This loads onnx, so import it only where it is needed."""

import copy
import shutil
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import EncodeError
from numpy.typing import ArrayLike, NDArray

from whittle_onnx._errors import ModelError, OptionError
from whittle_onnx._locations import external_locations, write_relocated
from whittle_onnx._upload import find_files


def _serialize(model: onnx.ModelProto) -> bytes | None:
    """None for a model that passes protobuf's 2 GiB. Whether protobuf itself refuses depends on its version."""
    try:
        serialized: bytes = model.SerializeToString()
    except (EncodeError, ValueError):
        return None
    return serialized if len(serialized) <= onnx.checker.MAXIMUM_PROTOBUF else None


def save_model(model: object, path: Path) -> None:
    if isinstance(model, bytes | bytearray | memoryview):
        path.write_bytes(model)
    elif not isinstance(model, onnx.ModelProto):
        kind = type(model).__name__
        raise OptionError(f"a {kind} is no ONNX model; give a path, bytes or a ModelProto", "OPTION_INVALID")
    elif (serialized := _serialize(model)) is not None:
        path.write_bytes(serialized)
    else:
        # Saving external data takes it out of the message, which is the caller's.
        onnx.save_model(copy.deepcopy(model), path, save_as_external_data=True, convert_attribute=True)
        return
    if locations := external_locations(path):
        raise ModelError(
            f"the model lacks its weights in {locations[0]!r}; give the model's path instead", "FILE_MISSING"
        )


def load_model(path: Path) -> onnx.ModelProto:
    return onnx.load_model(path)


def load_through_links(path: Path) -> onnx.ModelProto:
    """onnx refuses a data file that is a link, as each is in a Hugging Face cache."""
    _, *data_files = find_files(path).items()
    if not any(file.path.is_symlink() for _, file in data_files):
        return load_model(path)
    with tempfile.TemporaryDirectory(prefix="whittle-") as scratch:
        copies = {location: str(number) for number, (location, _) in enumerate(data_files)}
        for location, file in data_files:
            shutil.copyfile(file.path, Path(scratch, copies[location]))
        write_relocated(path, copies, Path(scratch, "model.onnx"))
        return load_model(Path(scratch, "model.onnx"))


def _as_array(name: str, value: ArrayLike) -> NDArray[np.generic]:
    """In a type that NumPy's own format holds. Whittle converts numbers to the input's type."""
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O" and all(isinstance(item, str) for item in array.flat):
            return array.astype(str)
        if array.dtype.kind == "O":
            raise TypeError("it holds Python objects")
        # bfloat16 and the like are not NumPy's own.
        return array.astype(np.float32) if array.dtype.kind == "V" else array
    except (TypeError, ValueError, RuntimeError) as error:
        raise OptionError(f"{name!r} is no array ({error}); give a NumPy array", "OPTION_INVALID") from error


def save_array(name: str, value: ArrayLike, path: Path) -> None:
    np.save(path, _as_array(name, value))


def save_arrays(arrays: Mapping[str, ArrayLike], path: Path) -> None:
    """numpy.savez would take an input named "file" for its own argument."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, value in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, _as_array(name, value))
