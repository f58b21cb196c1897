"""Reads property values out of protobuf messages, for `from_wire`."""

from typing import Any

from google.protobuf.struct_pb2 import ListValue, Struct


def from_struct(value: Any) -> Any:
    """Convert a protobuf value to plain data. Unlike `MessageToDict`, this accepts NaN and infinity."""
    if isinstance(value, Struct):
        return {key: from_struct(item) for key, item in value.items()}
    if isinstance(value, ListValue):
        return [from_struct(value[index]) for index in range(len(value))]
    return int(value) if isinstance(value, float) and value.is_integer() else value
