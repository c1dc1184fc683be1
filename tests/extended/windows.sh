#!/usr/bin/env bash
# Under Wine, a MinGW debug build of the command gives the bytes of the `spirula` on PATH, and passes the integration
# tests of its crate. Arguments replace the selection of tests, as in `--test windows`.
set -euo pipefail
(($#)) || set -- --test '*'
for tool in wine x86_64-w64-mingw32-gcc; do
  command -v $tool >/dev/null || { apt-get update -qq &&
    apt-get install -y -qq --no-install-recommends wine wine64 gcc-mingw-w64-x86-64-win32 >/dev/null; }
done
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target} CARGO_PROFILE_DEV_DEBUG=false
export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine WINEPREFIX=$CARGO_TARGET_DIR/wine WINEDEBUG=-all LC_ALL=C.UTF-8
# This ends the server of WINEPREFIX alone.
trap 'wineserver --kill || true' EXIT

mkdir -p "$WINEPREFIX"
wineserver --persistent=600
WINEDLLOVERRIDES='mscoree,mshtml=' wineboot --init &>/dev/null
library=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
[[ -e $library ]] || x86_64-w64-mingw32-gcc -Wall -Werror -shared .ci/cross/process-prng.c -ladvapi32 -o "$library"

.ci/cross/cargo x86_64-pc-windows-gnu test --quiet --no-fail-fast --package spirula "$@"
tests/extended/compare-outputs wine "$CARGO_TARGET_DIR/cross/x86_64-pc-windows-gnu/debug/spirula.exe"
