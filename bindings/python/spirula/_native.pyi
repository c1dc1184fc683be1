from collections.abc import Sequence
from typing import Self, final

__all__ = ["VERSION", "Kernel", "call_function"]

VERSION: str

def call_function(name: str, options: str, inputs: Sequence[bytes]) -> tuple[str | None, list[bytes]]: ...

@final
class Kernel:
    def __new__(cls, module: bytes, options: str) -> Self: ...
    @property
    def workgroup_size(self) -> tuple[int, int, int]: ...
    def dispatch(self, options: str, contents: Sequence[bytes]) -> tuple[str, list[bytes]]: ...
