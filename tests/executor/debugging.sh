#!/usr/bin/env bash
# The reports of `run --check`, `--trace` and `--coverage`, and the differences that `verify` finds beside the outputs.
set -euo pipefail
cases=$PWD/../shared/cases
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

compile() { glslang --quiet -V -g --target-env vulkan1.2 "$1" -o "$(basename "$1").spv"; }

# Runs spirula, and checks its exit status and that its output matches a pattern.
expect_output() {
  local expected=$1 pattern=$2 status=0
  shift 2
  spirula "$@" >output 2>&1 || status=$?
  if [[ $status != "$expected" ]] || ! grep -q -- "$pattern" output; then
    echo "spirula $*: expected status $expected and '$pattern', not status $status and: $(<output)"
    failure_count=$((failure_count + 1))
  fi
}
failure_count=0

cat >debug.comp <<'END'
#version 450
layout(local_size_x = 4) in;
layout(push_constant) uniform Push { uint shift; float scale; };
layout(binding = 0) coherent buffer Data { float data[]; };
void store(uint index, float value) { data[index] = value; }
void main() {
  precise float ratio = float(gl_LocalInvocationID.x) / scale + data[gl_LocalInvocationID.x];
  if (shift * 3u + 7u == 3000007u)
    ratio = 1.0;
  store(gl_LocalInvocationID.x + shift % 8u, ratio);
}
END
cat >lines.geom <<'END'
#version 450
layout(points) in;
layout(line_strip, max_vertices = 2) out;
layout(location = 0) in vec4 offset[];
void main() { gl_Position = gl_in[0].gl_Position; EmitVertex(); gl_Position = offset[0] + 2.0; EmitVertex(); }
END
sed 's/coherent//' debug.comp >incoherent.comp
sed 's/precise//' debug.comp >contracted.comp
sed 's/= 1.0/= 2.0/' debug.comp >guarded.comp
sed 's/+ 2.0/- 2.0/' lines.geom >changed.geom
sed 's/d\[gl_LocalInvocationID.x\]/d[nonuniformEXT(gl_LocalInvocationID.x)]/; 1a #extension GL_EXT_nonuniform_qualifier : require' \
  "$cases/executor/missing-non-uniform.comp" >non-uniform.comp
for source in ./*.comp ./*.geom "$cases"/{executor,verify}/*.comp; do compile "$source"; done

expect_output 1 'barrier in divergent control flow' run --check divergent-barrier.comp.spv
expect_output 1 'without NonUniform' run --check missing-non-uniform.comp.spv
expect_output 0 'total = 6' run --check --groups 4 last-workgroup-reduction.comp.spv
for pattern in 'in invocation (0, 0, 0)' 'accessing Data.data\[1\]' 'call of store.*comp:10' 'other access.*comp:7'; do
  expect_output 1 "$pattern" run --check --set shift=1 debug.comp.spv
done
expect_output 0 'first NaN.*OpFDiv.*debug.comp:7' run --trace 0 debug.comp.spv
expect_output 0 '^DA:9,0' run --coverage - debug.comp.spv
expect_output 0 'gl_Position\[1\] of vertex 1 = 7.0' run --set offset=0,5 lines.geom.spv

verify=(verify --counterexample found.amber)
for name in append histogram; do
  expect_output 1 'differs in' "${verify[@]}" $name.{before,after}.comp.spv
done
expect_output 1 'not Coherent' "${verify[@]}" {debug,incoherent}.comp.spv
expect_output 1 'not NoContraction' "${verify[@]}" {debug,contracted}.comp.spv
expect_output 1 'without NonUniform' "${verify[@]}" {,missing-}non-uniform.comp.spv
expect_output 1 '"verdict":"different"' "${verify[@]}" --json --runs 1 --groups 1 --set shift=1000000 {debug,guarded}.comp.spv
expect_output 3 'minimum coverage' "${verify[@]}" --runs 1 --groups 1 --set scale=1 --min-coverage 1 {debug,debug}.comp.spv
expect_output 1 'of vertex 1' "${verify[@]}" {lines,changed}.geom.spv
expect_output 1 ': after' run --check found.amber
echo "$failure_count reports differ from what is expected"
((failure_count == 0))
