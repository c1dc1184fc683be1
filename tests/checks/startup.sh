#!/usr/bin/env bash
# Each measure that shortens the release command's start-up still takes effect.
set -euo pipefail
command -v strace >/dev/null || apt-get install -y -qq strace
program=$(command -v spirula)
module=../shared/corpus/heavy/vello-naga/flatten.spv

report_failure() {
  echo "$1" >&2
  exit 1
}

calls=$(strace "$program" val "$module" 2>&1)
[[ $calls != *libc.so* ]] || report_failure "The command is not linked statically."
[[ $calls != *sigaltstack* ]] || report_failure "The command starts through Rust's entry point."
[[ $calls == *MADV_HUGEPAGE* ]] || report_failure "The command does not ask for huge pages."

listed_count=$(grep -c spirula_ crates/spirula/hot-code.ld)
placed_count=$(objdump --syms --section=.text.hot "$program" | grep -c spirula_)
((4 * placed_count >= 3 * listed_count)) ||
  report_failure "Only $placed_count of $listed_count functions are in .text.hot; run bench/hot-code.sh."
echo "All start-up measures take effect: $placed_count of $listed_count functions are in .text.hot."
