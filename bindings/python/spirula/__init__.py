"""A SPIR-V toolchain: optimizer, validator, assembler, disassembler, linker, reflection and CPU executor.

A module is passed as `bytes` or any other buffer, or as assembly in a `str`. Every function releases the GIL, and
reports a failure as a subclass of `Error`.
"""

from . import types
from ._errors import (
    Error,
    ExecutionError,
    InternalError,
    LinkError,
    ParseError,
    PassError,
    UsageError,
    ValidationError,
)
from ._native import VERSION
from ._shader import Shader
from ._tools import assemble, disassemble, link, optimize, optimize_with_report, reflect, validate, verify

__version__ = VERSION

__all__ = [
    "Error",
    "ExecutionError",
    "InternalError",
    "LinkError",
    "ParseError",
    "PassError",
    "Shader",
    "UsageError",
    "ValidationError",
    "assemble",
    "disassemble",
    "link",
    "optimize",
    "optimize_with_report",
    "reflect",
    "types",
    "validate",
    "verify",
]
