#!/usr/bin/env bash
# Functions that build the wheel and the npm archive into the directory $packages, for the checks and the benchmark.
# Source this file from the repository root. A package is reused until a source file or a profile setting changes.
# PROFILE selects the Cargo profile; `dev` builds much faster.

export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target} PYTHONDONTWRITEBYTECODE=1
profile=${PROFILE:-release}
source_hash=$({
  git ls-files -z --cached --others --exclude-standard Cargo.* crates bindings ':!*/tests/*' ':!*/test/*' | xargs -0 cat
  env | sed -n '/^CARGO_PROFILE_/p' | sort
} | git hash-object --stdin)
packages=$CARGO_TARGET_DIR/packages/$profile-${source_hash::12}
mkdir -p "$packages"

build_wheel() {
  compgen -G "$packages/*.whl" >/dev/null && return
  MATURIN_PEP517_ARGS="--profile $profile" python3 -m pip -q wheel --no-deps --wheel-dir "$packages" ./bindings/python
}

build_npm_archive() {
  compgen -G "$packages/*.tgz" >/dev/null && return
  CARGO_PROFILE_DEV_DEBUG=false \
    .ci/cross/cargo wasm32-unknown-unknown build --quiet --profile "$profile" --package spirula-wasm
  SPIRULA_WASM=$CARGO_TARGET_DIR/cross/wasm32-unknown-unknown/${profile/#dev/debug}/spirula_wasm.wasm \
    npm pack --silent --pack-destination "$packages" ./bindings/node >/dev/null
}
