"""The exceptions of the package."""

import json
from collections.abc import Sequence

from .types import Diagnostic


class Error(Exception):
    """The base class of Spirula's exceptions. `diagnostics` lists the errors that have a position in the input."""

    def __init__(self, message: str, diagnostics: Sequence[Diagnostic] = ()) -> None:
        super().__init__(message)
        self.diagnostics: list[Diagnostic] = list(diagnostics)


class UsageError(Error, ValueError):
    """A flag, an option or an array is wrong."""


class ParseError(Error):
    """The input is not well-formed SPIR-V or assembly."""


class ValidationError(Error):
    """The module breaks a rule of SPIR-V or of the target environment."""


class PassError(Error):
    """A pass cannot be applied to the module."""


class LinkError(Error):
    """The modules cannot be linked."""


class ExecutionError(Error):
    """The shader faulted, exceeded a limit or needs an unsupported feature."""


class InternalError(Error):
    """A bug in Spirula. Later calls are not affected."""


CLASSES: dict[str, type[Error]] = {
    "usage": UsageError,
    "parse": ParseError,
    "validation": ValidationError,
    "pass": PassError,
    "link": LinkError,
    "execution": ExecutionError,
    "internal": InternalError,
}

# Tracebacks and pickles then use the public names.
for error_class in (Error, *CLASSES.values()):
    error_class.__module__ = "spirula"


def create_exception(failure_json: str) -> Error:
    """Convert a failure of the extension module to an exception."""
    failure = json.loads(failure_json)
    return CLASSES[failure["kind"]](failure["message"], failure["diagnostics"])
