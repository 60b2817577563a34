#!/usr/bin/env bash
# count_instructions.sh PATTERN COMPILER ARGUMENTS...
#
# Compiles so that the code counts the instructions it runs, of source files that match PATTERN.
# The compiler puts a call in each basic block. In the assembly, each becomes calls to the counters
# of emulator/counters.cpp that add up to the block's length. No instruction is decoded, so this
# serves any CPU.
set -euo pipefail
pattern=$1
compile=() assemble=("$2")
shift
while [ $# -gt 0 ]; do
  case $1 in
    -o) object=$2 && shift ;;
    -c) ;;
    --target=* | -march=*) compile+=("$1") && assemble+=("$1") ;;
    *) compile+=("$1") ;;
  esac
  shift
done

"${compile[@]}" -S -o "$object.s"
awk -v pattern="$pattern" '
  # The first pass measures the blocks. A block may have instructions before its call.
  NR == FNR {
    if ($1 == ".file") counted[$2] = $0 ~ pattern
    else if ($1 == ".loc") counts = counted[$2]
    else if ($1 ~ /^(\.L[0-9]+|\.LBB[0-9]+_[0-9]+|[A-Za-z_].*):$/) call = early = 0
    else if (/__sanitizer_cov_trace_pc/) { call = FNR; size[call] = early; early = 0 }
    else if (counts && /^\t[a-z]/) {
      # A call that watches a SIMT access is not the kernel, nor is passing it the address.
      length_added = /__tsan_/ ? -1 : 1
      if (call) size[call] += length_added; else early += length_added
    }
    next
  }
  !(FNR in size) || $1 ~ /^\./ { print; next }
  {
    for (step = 32; step >= 1; step /= 2) {
      for (; size[FNR] >= step; size[FNR] -= step) {
        line = $0
        sub(/__sanitizer_cov_trace_pc/, "emulator_count_" step, line)
        print line
      }
    }
  }
' "$object.s" "$object.s" | "${assemble[@]}" -c -x assembler - -o "$object"
rm "$object.s"
