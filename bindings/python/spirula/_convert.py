"""Converts arguments to the bytes and JSON that the extension module takes."""

import json
from typing import Any

from .types import Module


def convert_number(value: Any) -> Any:
    """Convert a NumPy scalar or array in the options to built-in numbers."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"an option cannot be of type {type(value).__name__}")
    return value.tolist()


encode_options = json.JSONEncoder(allow_nan=False, check_circular=False, default=convert_number).encode


def view_buffer(buffer: Any) -> memoryview:
    """View `buffer`. NumPy's types declare the buffer protocol only from Python 3.12, hence `Any`."""
    return memoryview(buffer)


def encode_module(module: Module) -> bytes:
    """Return `module` as immutable bytes, which no other thread can change while the GIL is released."""
    if isinstance(module, bytes):
        return module
    if isinstance(module, str):
        return module.encode(errors="surrogateescape")
    return view_buffer(module).tobytes()
