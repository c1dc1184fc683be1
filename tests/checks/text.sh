#!/usr/bin/env bash
# The grammar tables are fresh, and as, dis and cfg give the words and the text of the Khronos tools.
set -euo pipefail

cargo xtask grammar --check
conform.py text ../shared/corpus/light ../shared/corpus/valid

for module in $(find ../shared/corpus/light -name '*.spv' | sort | awk 'NR % 8 == 0'); do
  for flags in '--comment --offsets' '--nested-indent --reorder-blocks --comment' '--color --raw-id --no-indent'; do
    # shellcheck disable=SC2086
    cmp <(spirv-dis $flags "$module") <(spirula dis $flags "$module") || { echo "dis $flags $module differs"; exit 1; }
  done
  cmp <(spirv-cfg "$module") <(spirula cfg "$module") || { echo "cfg $module differs"; exit 1; }
done
