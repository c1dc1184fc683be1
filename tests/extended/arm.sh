#!/usr/bin/env bash
# Under qemu-user, a debug build for 64-bit ARM gives the bytes of the `spirula` on PATH, and passes the tests of the
# executor, which takes its portable path there, and of the scalar arithmetic that it shares with the optimizer.
set -euo pipefail
for tool in qemu-aarch64 aarch64-linux-gnu-gcc; do
  command -v $tool >/dev/null || { apt-get update -qq &&
    apt-get install -y -qq --no-install-recommends qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross >/dev/null; }
done
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target} CARGO_PROFILE_DEV_DEBUG=false QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_{LINKER=aarch64-linux-gnu-gcc,RUNNER=qemu-aarch64}
target=aarch64-unknown-linux-gnu
command=(qemu-aarch64 "$CARGO_TARGET_DIR/cross/$target/debug/spirula")

.ci/cross/cargo $target build --quiet --package spirula
tests/extended/compare-outputs "${command[@]}"
"${command[@]}" run tests/executor/features.amber
"${command[@]}" run --check tests/executor/stages.amber
.ci/cross/cargo $target test --quiet --no-fail-fast --package spirula-exec --package spirula-ir --tests
