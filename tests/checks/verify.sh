#!/usr/bin/env bash
# `spirula verify` beside lavapipe: it catches the changes that the driver shows, and raises no alarm that the driver
# does not confirm. The argument is the number of random programs.
set -euo pipefail
count=${1:-12}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
fail() { echo "FAIL $*" >&2; exit 1; }

# The exit status of verify.
verdict() { spirula verify --counterexample "$work/found.amber" "$@" >"$work/log" 2>&1 && echo 0 || echo $?; }

# What lavapipe computes, with the default specialization constants and with others.
on_driver() {
  local run=(vkrun --groups=2 --size=4096 --timeout=10)
  { "${run[@]}" "$1" && "${run[@]}" --spec=0=3 --spec=1=6 --spec=2=1 "$1"; } 2>&1 | cut -d' ' -f1 || true
}

# Changes one instruction, chosen by a seed: its operation, the order of its operands, or whether a store is there.
mutate() {
  spirv-dis --raw-id --no-indent "$1" | awk -v seed="$2" '
    BEGIN {
      n = split("IAdd ISub ISub IAdd IMul IAdd FAdd FSub FSub FAdd FMul FAdd BitwiseXor BitwiseOr BitwiseOr BitwiseAnd " \
        "BitwiseAnd BitwiseOr ShiftLeftLogical ShiftRightLogical ShiftRightArithmetic ShiftRightLogical UDiv UMod " \
        "UMod UDiv IEqual INotEqual INotEqual IEqual ULessThan ULessThanEqual SLessThan SLessThanEqual " \
        "UGreaterThan SGreaterThan SGreaterThan UGreaterThan FOrdLessThan FOrdLessThanEqual LogicalAnd LogicalOr " \
        "LogicalOr LogicalAnd LogicalNot CopyObject SNegate Not Not SNegate", pairs, " ")
      for (i = 1; i < n; i += 2) other["Op" pairs[i]] = "Op" pairs[i + 1]
    }
    { line[NR] = $0 }
    $3 in other || $3 == "OpSelect" || $1 == "OpBranchConditional" || $1 == "OpStore" { places[found++] = NR }
    END {
      at = places[seed * 7919 % found]
      $0 = line[at]
      if ($3 in other) $3 = other[$3]
      else if ($1 == "OpStore") $0 = ""
      else { last = $NF; $NF = $(NF - 1); $(NF - 1) = last }
      line[at] = $0
      for (i = 1; i <= NR; i++) print line[i]
    }' | spirv-as --target-env vulkan1.1 - -o "$3"
}

glslang --quiet -V --target-env vulkan1.1 "$(dirname "$(command -v gen_programs.py)")/../cases/faults/unroll-drops-last-exit-test.comp" -o "$work/unroll.spv"
spirv-opt -O "$work/unroll.spv" -o "$work/wrong.spv"
[[ $(verdict "$work/unroll.spv" "$work/wrong.spv") == 1 ]] || fail "spirv-opt's wrong unrolling was not caught"
if spirula run "$work/found.amber" 2>"$work/log" || ! grep -q ': after' "$work/log"; then
  fail "its counterexample does not replay"
fi
spirula opt -O --verify "$work/unroll.spv" -o "$work/right.spv"

gen_programs.py 1 "$count" "$work"
shown=0 caught=0 alarms=0 false_alarms=0 inconclusive=0
for ((index = 0; index < count; index++)); do
  module=$work/p1_$index.spv
  glslang --quiet -V -Od --target-env vulkan1.1 "${module%.spv}.comp" -o "$module"
  expected=$(on_driver "$module")

  mutate "$module" "$((index + 1))" "$work/changed.spv"
  spirv-val --target-env vulkan1.1 "$work/changed.spv"
  if [[ $(on_driver "$work/changed.spv") != "$expected" ]]; then
    shown=$((shown + 1))
    [[ $(verdict "$module" "$work/changed.spv") == 1 ]] && caught=$((caught + 1)) || echo "missed in $index: $(<"$work/log")"
  fi

  spirv-opt -O "$module" -o "$work/optimized.spv"
  case $(verdict "$module" "$work/optimized.spv") in
    0) ;;
    1)
      alarms=$((alarms + 1))
      if [[ $(on_driver "$work/optimized.spv") == "$expected" ]]; then
        false_alarms=$((false_alarms + 1))
        echo "not confirmed in $index: $(<"$work/log")"
      fi
      ;;
    *) inconclusive=$((inconclusive + 1)); echo "no verdict on $index: $(<"$work/log")" ;;
  esac
done
echo "$count changed programs: lavapipe shows $shown, and verify catches $caught of those"
echo "$count optimized by spirv-opt: $alarms alarms, $false_alarms not confirmed by lavapipe, $inconclusive without a verdict"
((shown > 0 && caught == shown && false_alarms == 0 && inconclusive == 0)) || fail "verify and lavapipe disagree"
