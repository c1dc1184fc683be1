"""The functions that correspond to subcommands of `spirula`."""

import json
import warnings
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from ._convert import encode_module, encode_options
from ._native import call_function
from .types import HostReport, Module, Reflection, Verification


def call_native(name: str, options: dict[str, Any], *modules: Module) -> tuple[Any, list[bytes]]:
    value, outputs = call_function(name, encode_options(options), [*map(encode_module, modules)])
    return value and json.loads(value), outputs


@lru_cache
def encode_flags(flags: Sequence[str]) -> str:
    return encode_options({"flags": flags})


def optimize(data: Module, flags: Sequence[str] = ("-O",)) -> bytes:
    """Run the passes and settings of `spirula opt` in `flags`. The input and the output are validated."""
    # This avoids `call_native`, whose JSON encoding takes as long as optimizing a small module.
    options = encode_flags(flags if isinstance(flags, str) else tuple(flags))
    report, (output,) = call_function("optimize", options, (encode_module(data),))
    for warning in json.loads(report)["warnings"] if report else ():
        warnings.warn(warning, stacklevel=2)
    return output


def optimize_with_report(data: Module, flags: Sequence[str] = ("-O",)) -> tuple[bytes, HostReport]:
    """Like `optimize`, but also return what the application must change in its descriptor sets."""
    report, (output,) = call_native("optimize", {"flags": flags, "report": True}, data)
    return output, report


def validate(data: Module, flags: Sequence[str] = ()) -> None:
    """Raise `ValidationError` unless the module is valid under the `spirula val` rules in `flags`."""
    call_native("validate", {"flags": flags}, data)


def assemble(text: str | bytes, *, target_env: str | None = None, preserve_numeric_ids: bool = False) -> bytes:
    """Assemble `text`. Without `target_env`, a leading `; Version: 1.N` comment gives the module its version."""
    options = {"targetEnv": target_env, "preserveNumericIds": preserve_numeric_ids}
    return call_native("assemble", options, text)[1][0]


def disassemble(
    data: Module,
    *,
    raw_id: bool = False,
    header: bool = True,
    indent: bool = True,
    nested_indent: bool = False,
    reorder_blocks: bool = False,
    offsets: bool = False,
    comment: bool = False,
    color: bool = False,
    handle_unknown_opcodes: bool = False,
) -> str:
    """Return the module as assembly. Bytes that are not UTF-8 become surrogates, which `assemble` converts back."""
    options = {
        "rawId": raw_id,
        "header": header,
        "indent": indent,
        "nestedIndent": nested_indent,
        "reorderBlocks": reorder_blocks,
        "offsets": offsets,
        "comment": comment,
        "color": color,
        "handleUnknownOpcodes": handle_unknown_opcodes,
    }
    return call_native("disassemble", options, data)[1][0].decode(errors="surrogateescape")


def link(
    modules: Iterable[Module],
    *,
    create_library: bool = False,
    allow_partial_linkage: bool = False,
    allow_pointer_mismatch: bool = False,
    use_highest_version: bool = False,
) -> bytes:
    """Link `modules` into one valid module."""
    if isinstance(modules, str | bytes):
        raise TypeError("modules must be a list of modules, not one module")
    options = {
        "createLibrary": create_library,
        "allowPartialLinkage": allow_partial_linkage,
        "allowPointerMismatch": allow_pointer_mismatch,
        "useHighestVersion": use_highest_version,
    }
    return call_native("link", options, *modules)[1][0]


def reflect(data: Module) -> Reflection:
    """Describe the module's entry points, bindings and layouts, as `spirula reflect --json` does."""
    reflection: Reflection = call_native("reflect", {}, data)[0]
    return reflection


def verify(
    before: Module,
    after: Module,
    *,
    target_env: str | None = None,
    entry_point: str | None = None,
    runs: int | None = None,
    seed: int = 0,
    tolerance: float | None = None,
    min_coverage: float = 0.0,
    allow_new_capabilities: bool = False,
    host_report: HostReport | None = None,
) -> Verification:
    """Run both modules on the same generated inputs, and compare what they write. This is testing, not proof.

    A difference is not an exception: check the `verdict` of the result.
    """
    options = {
        "targetEnv": target_env,
        "entryPoint": entry_point,
        "runs": runs,
        "seed": seed,
        "tolerance": tolerance,
        "minCoverage": min_coverage,
        "allowNewCapabilities": allow_new_capabilities,
        "hostReport": host_report,
    }
    verification: Verification = call_native("verify", options, before, after)[0]
    return verification
