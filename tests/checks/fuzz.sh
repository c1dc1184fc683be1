#!/usr/bin/env bash
# The fuzz targets, which are outside the workspace, still compile.
set -euo pipefail
cargo fmt --manifest-path fuzz/Cargo.toml --check
cargo clippy --quiet --manifest-path fuzz/Cargo.toml --bins -- -D warnings
