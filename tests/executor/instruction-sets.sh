#!/usr/bin/env bash
# Prints the values of `spirula run --simd` that this machine supports, and names the others on standard error.
set -euo pipefail
echo portable
while read -r instruction_set cpu_flags; do
  for cpu_flag in $cpu_flags; do
    if ! grep -qw "$cpu_flag" /proc/cpuinfo; then
      echo "NOT TESTED: --simd $instruction_set, because this CPU lacks $cpu_flag" >&2
      continue 2
    fi
  done
  echo "$instruction_set"
done <<'END'
avx2 avx2 fma bmi1 bmi2 popcnt
avx512 avx2 avx512cd avx512f avx512vl avx512bw avx512dq
END
