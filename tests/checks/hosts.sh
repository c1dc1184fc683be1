#!/usr/bin/env bash
# A C++ program behaves alike on SPIRV-Tools and on an installation of Spirula, with either set of headers, and when
# CMake builds it. The installation is a debug build, since this checks the interface and not the speed.
set -euo pipefail
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
command -v cmake >/dev/null || { apt-get update -qq && apt-get install -y -qq cmake >/dev/null; }
peer=$PEERS/spirv-tools ours=$work/prefix
shaders=(crates/spirula/tests/files/pipeline_{vertex,fragment}.spvasm)
libraries=(-lSPIRV-Tools-link -lSPIRV-Tools-opt -lSPIRV-Tools)

CXXFLAGS='-Wall -Wextra -Werror' cargo xtask install --prefix "$ours" --profile dev >"$work/log" 2>&1 || { cat "$work/log"; exit 1; }
"$ours/bin/spirv-val" --target-env vulkan1.1 "${shaders[0]}"

list_factories() { nm -DC --defined-only "$1/lib/libSPIRV-Tools-opt.so" | grep -oP ' T spvtools::Create\w+Pass\(.*' | sort; }
diff <(list_factories "$peer") <(list_factories "$ours")

c++ -std=c++17 -c tests/clients/client.cpp -I"$peer/include" -o "$work/peer.o"
cmake -S tests/clients/cmake -B "$work/package" -DCMAKE_PREFIX_PATH="$ours" >/dev/null
cmake --build "$work/package" >/dev/null
run_client() {
  c++ "$1" -L"$2/lib" -Wl,-rpath,"$2/lib" "${libraries[@]}" -o "$work/client"
  "$work/client" "${shaders[@]}"
}
run_client "$work/peer.o" "$peer" >"$work/expected"
run_client "$work/peer.o" "$ours" | diff "$work/expected" -
run_client "$(find "$work/package" -name client.cpp.o)" "$peer" | diff "$work/expected" -
"$work/package/client" "${shaders[@]}" | diff "$work/expected" -

read -ra static_flags < <(PKG_CONFIG_PATH=$ours/lib/pkgconfig pkg-config --static --libs SPIRV-Tools)
rm "$ours"/lib/*.so
c++ "$work/peer.o" "${static_flags[@]}" -o "$work/client"
"$work/client" "${shaders[@]}" | diff "$work/expected" -

cmake -S tests/clients/cmake -B "$work/embedded" -DSPIRULA_SOURCE_DIR="$PWD" -DSPIRULA_CARGO_PROFILE=dev \
  -DSPIRULA_CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$PWD/target}" >/dev/null
cmake --build "$work/embedded" --parallel 2 >/dev/null
"$work/embedded/client" "${shaders[@]}" | diff "$work/expected" -
echo "The C++ client gives the same $(wc -l <"$work/expected") lines in 6 builds."
