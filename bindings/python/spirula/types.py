"""The types of arguments and results. A result is a `dict` with the keys of the command's JSON output."""

from typing import Any, Literal, NotRequired, Protocol, TypeAlias, TypedDict, TypeVar


class Buffer(Protocol):
    """An object with the buffer protocol, such as `bytes`, `bytearray` or `array.array`."""

    def __buffer__(self, flags: int, /) -> memoryview: ...


class NumPyArray(Protocol):
    """A NumPy array or scalar."""

    @property
    def __array_interface__(self) -> Any: ...


Array: TypeAlias = Buffer | NumPyArray
Module: TypeAlias = Array | str
BindingKey = TypeVar("BindingKey", bound=int | tuple[int, int] | str)


class Instruction(TypedDict):
    word: int
    text: str


class SourcePosition(TypedDict):
    file: str
    line: int
    column: int
    text: str | None


class Diagnostic(TypedDict):
    rule: str
    vuid: str | None
    message: str
    instruction: Instruction | None
    source: SourcePosition | None


class Descriptor(TypedDict):
    set: int
    binding: int
    descriptor_type: str
    count: int | None
    view_format: str | None


class BindingChange(TypedDict):
    name: str | None
    before: Descriptor
    first_element: int
    after: Descriptor


class HostReport(TypedDict):
    changes: list[BindingChange]
    requirements: list[dict[str, Any]]
    warnings: list[str]
    live_inputs: str | None


class Difference(TypedDict):
    entry_point: str
    output: str
    before: str
    after: str
    script: str | None


class Verification(TypedDict):
    verdict: Literal["same", "different", "inconclusive"]
    summary: str
    compared: int
    discarded: int
    covered_blocks: int
    blocks: int
    reason: NotRequired[str]
    difference: NotRequired[Difference]


class Type(TypedDict):
    name: str
    array: list[int | None]
    struct_index: int | None


class WorkgroupDimension(TypedDict):
    size: int | None
    spec_id: int | None


class InterfaceVariable(TypedDict):
    name: str
    type: Type
    location: int | None
    component: int | None
    built_in: str | None
    qualifiers: list[str]


class EntryPoint(TypedDict):
    name: str
    stage: str
    workgroup_size: list[WorkgroupDimension] | None
    inputs: list[InterfaceVariable]
    outputs: list[InterfaceVariable]


class Image(TypedDict):
    dimension: str
    sampled_type: str
    format: str
    is_arrayed: bool
    is_multisampled: bool
    is_depth: bool


class Binding(TypedDict):
    name: str
    set: int
    binding: int
    descriptor_type: str
    count: int | None
    type: Type
    image: Image | None
    input_attachment_index: int | None
    access: Literal["none", "read", "write", "read_write"]
    used_by: list[int]


class PushConstant(TypedDict):
    name: str
    type: Type
    offset: int
    size: int | None
    used_by: list[int]


class SpecConstant(TypedDict):
    name: str
    id: int
    type: Type
    default_value: str


class Member(TypedDict):
    name: str
    type: Type
    offset: int | None
    size: int | None
    array_stride: int | None
    matrix_stride: int | None
    is_row_major: bool
    location: int | None
    built_in: str | None


class Struct(TypedDict):
    name: str
    size: int | None
    members: list[Member]


class VulkanRequirement(TypedDict):
    name: str
    any_of: list[str]


class Reflection(TypedDict):
    version: str
    entry_points: list[EntryPoint]
    bindings: list[Binding]
    push_constants: list[PushConstant]
    spec_constants: list[SpecConstant]
    structs: list[Struct]
    capabilities: list[str]
    extensions: list[str]
    vulkan_requirements: list[VulkanRequirement]
