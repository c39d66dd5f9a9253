"""Turns keyword arguments into the protocol's Options. It follows the descriptors, so a new field needs no code."""

import difflib
import os
from collections.abc import Iterator, Mapping
from typing import Any

from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor
from google.protobuf.message import Message

from whittle_onnx._errors import OptionError
from whittle_onnx.v1.options_pb2 import Options


def _invalid(message: str) -> OptionError:
    return OptionError(message, "OPTION_INVALID")


def words_of(enum: EnumDescriptor) -> dict[str, int]:
    """The values as the command line spells them: DEVICE_OPENCL is "opencl"."""
    prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
    return {value.name.removeprefix(prefix).lower(): value.number for value in enum.values[1:]}


def _named_entry(entry: Descriptor, name: str, value: Any) -> dict[str, Any]:
    """One item of a mapping such as dims={"seq": (1, 512)}: the key is the first field, and the value the rest."""
    key, *rest = entry.fields
    values = value if len(rest) > 1 and isinstance(value, tuple | list) else [value]
    if len(values) > len(rest):
        raise ValueError(f"{name!r} takes at most {len(rest)} values")
    return {key.name: name} | {
        field.name: os.fspath(item) if isinstance(item, os.PathLike) else item
        for field, item in zip(rest, values, strict=False)
    }


def _field_value(field: FieldDescriptor, value: Any) -> Any:
    if field.enum_type and isinstance(value, str | bool):
        words = words_of(field.enum_type)
        if isinstance(value, bool) or value not in words:
            raise ValueError(f"give one of {', '.join(words)}")
        return words[value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if field.is_repeated and isinstance(value, str):
        return [value]
    if field.is_repeated and isinstance(value, Mapping):
        entry = field.message_type
        if entry and not entry.GetOptions().map_entry:
            return [_named_entry(entry, name, item) for name, item in value.items()]
    return value


def build_options(base: Options | None, keywords: Mapping[str, Any]) -> Options:
    """A copy of `base`, in which each keyword replaces the field of its name. A file's needs no `_file`."""
    options = Options()
    options.CopyFrom(base or Options())
    fields = Options.DESCRIPTOR.fields_by_name
    for keyword, value in keywords.items():
        name = f"{keyword}_file" if f"{keyword}_file" in fields else keyword
        if name not in fields:
            nearest = "".join(
                f"did you mean {each}? Otherwise " for each in difflib.get_close_matches(name, fields, n=1)
            )
            raise _invalid(f"there is no option {name!r}; {nearest}the options are {', '.join(sorted(fields))}")
        try:
            change = Options(**{name: _field_value(fields[name], value)})
        except (TypeError, ValueError) as error:
            raise _invalid(f"the option {name} cannot be {value!r}; {error}") from error
        options.ClearField(name)
        options.MergeFrom(change)
    return options


def attachments_of(message: Message) -> Iterator[tuple[Message, str]]:
    """The fields, at any depth, that name a file: those called `file`, or ending in `_file`. Each with its message."""
    for field, value in message.ListFields():
        if field.message_type:
            for part in value if field.is_repeated else [value]:
                yield from attachments_of(part)
        elif field.name == "file" or field.name.endswith("_file"):
            yield message, field.name
