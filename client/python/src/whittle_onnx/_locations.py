"""Reads and rewrites a model's external-data locations. It steps over the weights, which onnx.load would read."""

import contextlib
import io
import math
import posixpath
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError
from onnx import ModelProto, TensorProto, helper

_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_LONGEST_VARINT_BYTES = 10
_DEEPEST_MESSAGE = 100  # Protobuf's own limit.
_MAX_TOP_FIELDS = 1 << 16  # Raw weights can pass for any number of fields, and a model has few at its top.
_SMALL_MESSAGE_BYTES = 1 << 14
_BLOCK_BYTES = 1 << 20
_TENSOR_HOLDERS = {
    "AttributeProto",
    "FunctionProto",
    "GraphProto",
    "NodeProto",
    "SparseTensorProto",
    "TensorProto",
    "TrainingInfoProto",
}

# A part of a new file: these bytes, or this range of the old one.
_Piece = bytes | range
# Sees each external tensor, and returns whether it has changed it.
_Visitor = Callable[[TensorProto], bool]


class DataRange(NamedTuple):
    location: str  # Protobuf gives bytes for one that is not UTF-8.
    offset: int
    length: int  # Zero where the model does not make it plain.


class _Field(NamedTuple):
    number: int
    start: int
    end: int
    has_length: bool


def _read_varint(file: io.BufferedReader) -> int:
    value = 0
    for position in range(_LONGEST_VARINT_BYTES):
        byte = file.read(1)
        if not byte:
            break
        value |= (byte[0] & 0x7F) << (7 * position)
        if byte[0] < 0x80:
            return value
    raise DecodeError("a number does not end")


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _fields(file: io.BufferedReader, end: int) -> Iterator[_Field]:
    """The file stands at each field's content. A field of a truncated file ends with the file."""
    while (start := file.tell()) < end:
        number, wire_type = divmod(_read_varint(file), 8)
        value = _read_varint(file) if wire_type in (_VARINT, _LENGTH_DELIMITED) else _FIXED_BYTES.get(wire_type)
        if value is None or number == 0:
            raise DecodeError("no field starts here")
        field_end = min(file.tell() + (0 if wire_type == _VARINT else value), end)
        yield _Field(number, start, field_end, wire_type == _LENGTH_DELIMITED)
        file.seek(field_end)


def _walk_tensor(file: io.BufferedReader, end: int, visit: _Visitor) -> list[_Piece]:
    start = file.tell()
    if all(field.number != TensorProto.EXTERNAL_DATA_FIELD_NUMBER for field in _fields(file, end)):
        return []
    file.seek(start)
    tensor = TensorProto.FromString(file.read(end - start))
    return [tensor.SerializeToString()] if tensor.data_location == TensorProto.EXTERNAL and visit(tensor) else []


def _walk(file: io.BufferedReader, end: int, message: Any, visit: _Visitor, depth: int = 0) -> list[_Piece]:
    """The message anew if a tensor in it has changed, and otherwise nothing."""
    unwritten = file.tell()
    if depth > _DEEPEST_MESSAGE or (
        0 <= end - unwritten < _SMALL_MESSAGE_BYTES and b"location" not in file.read(end - unwritten)
    ):
        return []
    file.seek(unwritten)
    if message.name == "TensorProto":
        return _walk_tensor(file, end, visit)
    pieces: list[_Piece] = []
    for count, field in enumerate(_fields(file, end)):
        if depth == 0 and count > _MAX_TOP_FIELDS:
            break
        known = message.fields_by_number.get(field.number)
        inner = known.message_type if known and field.has_length else None
        if inner and inner.name in _TENSOR_HOLDERS and (child := _walk(file, field.end, inner, visit, depth + 1)):
            header = _varint(field.number * 8 + _LENGTH_DELIMITED) + _varint(sum(map(len, child)))
            pieces += [range(unwritten, field.start), header, *child]
            unwritten = field.end
    return pieces and [*pieces, range(unwritten, end)]


def _range_of(tensor: TensorProto) -> DataRange:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    try:
        offset = int(entries.get("offset", 0))
        length = int(entries["length"]) if "length" in entries else _size_of(tensor)
    except (KeyError, ValueError):
        return DataRange(location, 0, 0)
    return DataRange(location, offset, length) if offset >= 0 else DataRange(location, 0, 0)


def _size_of(tensor: TensorProto) -> int:
    dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
    # NumPy gives a whole byte to each element of the narrower types.
    return 0 if re.search(r"[a-z][24](_|$)", dtype.name) else math.prod(tensor.dims) * int(dtype.itemsize)


def data_ranges(model: Path) -> list[DataRange]:
    """One for each external tensor, as far as the file can be understood."""
    ranges = []

    def note(tensor: TensorProto) -> bool:
        ranges.append(_range_of(tensor))
        return False

    with model.open("rb") as file, contextlib.suppress(DecodeError):
        _walk(file, model.stat().st_size, ModelProto.DESCRIPTOR, note)
    return ranges


def external_locations(model: Path) -> list[str]:
    """In order of first use. The server says best what is wrong with a file that is no model."""
    return list(dict.fromkeys(each.location for each in data_ranges(model)))


def write_relocated(model: Path, locations: dict[str, str], target: Path) -> None:
    """Writes the model with these locations in place of its own, and all else as it is."""

    def relocate(tensor: TensorProto) -> bool:
        for entry in tensor.external_data:
            if entry.key == "location":
                entry.value = locations.get(entry.value, entry.value)
        return True

    size = model.stat().st_size
    with model.open("rb") as source, target.open("wb") as file:
        for piece in _walk(source, size, ModelProto.DESCRIPTOR, relocate) or [range(size)]:
            if isinstance(piece, bytes):
                file.write(piece)
                continue
            source.seek(piece.start)
            for start in piece[::_BLOCK_BYTES]:
                file.write(source.read(min(_BLOCK_BYTES, piece.stop - start)))


def canonical_location(location: str) -> str:
    """The name of a data file in a result that keeps the input's files."""
    return re.sub(r"(?<=[^/])\.whittle-.{16}$", "", posixpath.normpath(location))


def interim_location(location: str, staging_name: str) -> str:
    """What a data file is called while its own name still belongs to the model that is being replaced."""
    return location + staging_name
