"""The build backend: maturin's, extended to put the native `spirula` command in the wheel.

Maturin builds either an extension module or an executable. A console script would start Python on every run, which
takes longer than optimizing most shaders.
"""

import argparse
import json
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import maturin

Settings = Mapping[str, Any] | None


def build_command(config_settings: Settings) -> Path:
    """Build the command with the profile and target of maturin's arguments, and return its path."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--profile", default="release")
    parser.add_argument("--target")
    arguments, _ = parser.parse_known_args(maturin.get_maturin_pep517_args(config_settings))
    # Selecting both packages gives the dependencies the features that they have in maturin's build.
    command = ["cargo", "build", "--package=spirula", "--package=spirula-python", "--features=spirula-python/extension"]
    command += ["--bin=spirula", "--message-format=json-render-diagnostics", f"--profile={arguments.profile}"]
    command += [f"--target={arguments.target}"] if arguments.target else []
    command += [f"--manifest-path={maturin.get_config().get('manifest-path', 'Cargo.toml')}"]
    messages = map(json.loads, subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines())
    return Path(next(message["executable"] for message in messages if message.get("executable")))


@contextmanager
def stage_scripts(*executables: Path) -> Iterator[None]:
    """Create the data directory that pyproject.toml names, with `executables` as its scripts."""
    directory = Path(maturin.get_config()["data"])
    (directory / "scripts").mkdir(parents=True, exist_ok=True)
    try:
        for executable in executables:
            shutil.copy(executable, directory / "scripts")
        yield
    finally:
        shutil.rmtree(directory)


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    with stage_scripts(build_command(config_settings)):
        return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    with stage_scripts(build_command(config_settings)):
        return str(maturin.build_editable(wheel_directory, config_settings, metadata_directory))


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    with stage_scripts():
        return str(maturin.build_sdist(sdist_directory, config_settings))


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: Settings = None) -> str:
    with stage_scripts():
        return str(maturin.prepare_metadata_for_build_wheel(metadata_directory, config_settings))
