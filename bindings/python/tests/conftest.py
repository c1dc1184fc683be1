from pathlib import Path

import pytest
import spirula

ROOT = Path(__file__).parents[3]


@pytest.fixture
def load_module():
    """Assembles a file of bindings/fixtures or of the command's tests."""

    def assemble_file(name):
        paths = (
            ROOT / directory / f"{name}.spvasm" for directory in ["bindings/fixtures", "crates/spirula/tests/files"]
        )
        return spirula.assemble(next(filter(Path.exists, paths)).read_bytes())

    return assemble_file
