"""Runs compute shaders on NumPy arrays and other buffers."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from ._convert import encode_module, encode_options, view_buffer
from ._errors import UsageError
from ._native import Kernel
from .types import Array, BindingKey, Module

# The element class of each format character of the `struct` module.
ELEMENT_CLASSES = dict.fromkeys("bhilqn", "int") | dict.fromkeys("BHILQN", "uint") | dict.fromkeys("efd", "float")


def describe_array(key: str | None, view: memoryview) -> dict[str, Any]:
    if view.format.startswith((">", "!")):
        raise UsageError(f"the array for {key or 'push_constants'} is big-endian; convert it to little-endian")
    element_class = ELEMENT_CLASSES.get(view.format.lstrip("@=<"))
    return {"key": key, "element": element_class and (element_class, view.itemsize), "shape": view.shape}


class Shader:
    """A compute shader that runs on the CPU. One object can serve any number of dispatches and threads.

    `specialization` maps a `SpecId` or a constant's name to a value. With `check`, races, undefined values and divergent
    barriers are errors. The other options are those of `spirula run`.
    """

    def __init__(
        self,
        data: Module,
        *,
        entry_point: str | None = None,
        specialization: Mapping[Any, bool | int | float] | None = None,
        check: bool = False,
        subgroup_size: int | None = None,
        threads: int = 0,
        max_steps: int | None = None,
        max_work: int | None = None,
        max_memory: int | None = None,
        max_instructions: int | None = None,
    ) -> None:
        options = {
            "entryPoint": entry_point,
            "specialization": {str(key): str(value).lower() for key, value in (specialization or {}).items()},
            "check": check,
            "subgroupSize": subgroup_size,
            "threads": threads,
            "maxSteps": max_steps,
            "maxWork": max_work,
            "maxMemory": max_memory,
            "maxInstructions": max_instructions,
        }
        self._kernel = Kernel(encode_module(data), encode_options(options))

    @property
    def workgroup_size(self) -> tuple[int, int, int]:
        """The number of invocations of a workgroup along each axis."""
        return self._kernel.workgroup_size

    def dispatch(
        self,
        bindings: Mapping[BindingKey, Array | list[Array]],
        groups: int | Sequence[int] = 1,
        *,
        push_constants: Array | None = None,
    ) -> list[str]:
        """Run `groups` workgroups, update the arrays that the shader writes, and return its `debugPrintf` messages.

        A key of `bindings` is a binding number in set 0, a tuple `(set, binding)` or a variable's name. A list of arrays
        fills a descriptor array. After an exception, no array has changed.
        """
        views: list[tuple[str | None, memoryview]] = [
            (":".join(map(str, key)) if isinstance(key, tuple) else str(key), view_buffer(array))
            for key, value in bindings.items()
            for array in (value if isinstance(value, list) else [value])
        ]
        if push_constants is not None:
            views.append((None, view_buffer(push_constants)))
        options = {
            "groups": groups if hasattr(groups, "__len__") else [groups],
            "arrays": [describe_array(key, view) for key, view in views],
        }
        value, outputs = self._kernel.dispatch(encode_options(options), [view.tobytes() for _, view in views])
        result = json.loads(value)
        changed = [views[index] for index in result["changed"]]
        for key, view in changed:
            if view.readonly or not view.c_contiguous:
                raise UsageError(f"the shader writes binding {key}, whose array must be writable and C-contiguous")
        for (_, view), output in zip(changed, outputs, strict=True):
            view.cast("B")[:] = output
        return list(result["messages"])
