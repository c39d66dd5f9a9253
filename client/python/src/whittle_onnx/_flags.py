"""Spells Options as the flags of `whittle optimize`. A test holds every field's flag to that command's --help."""

from collections.abc import Callable, Iterator
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from whittle_onnx._options import words_of

# Each repeated message has a syntax of its own on the command line.
SPELLINGS: dict[str, Callable[[Any], str]] = {
    "Binding": lambda binding: f"{binding.name}={binding.file}",
    "DimRange": lambda dim: f"{dim.name}={dim.min}..{dim.max if dim.HasField('max') else dim.min}",
    "InputShape": lambda shape: f"{shape.name}:{','.join(map(str, shape.sizes))}",
}


def flag_of(field: FieldDescriptor) -> str:
    """max_growth_bytes is --max-growth, calibration_file is --calibration, and dims, one at a time, is --dim."""
    name: str = field.name.removesuffix("s" if field.is_repeated and field.message_type else "_bytes")
    return "--" + name.removesuffix("_file").replace("_", "-")


def _spell(field: FieldDescriptor, value: Any) -> str:
    if field.enum_type:
        return {number: word for word, number in words_of(field.enum_type).items()}.get(value, str(value))
    return SPELLINGS[field.message_type.name](value) if field.message_type else str(value)


def flags_of(options: Message) -> Iterator[str]:
    for field, value in options.ListFields():
        if field.is_repeated:
            yield from (f"{flag_of(field)}={_spell(field, item)}" for item in value)
        elif field.message_type:
            yield flag_of(field)
            yield from flags_of(value)
        else:
            yield flag_of(field) if value is True else f"{flag_of(field)}={_spell(field, value)}"
