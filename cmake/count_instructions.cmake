# Makes strict mode charge the scalar pipe for the target's code from files that match `pattern`.
function(count_instructions target pattern)
  set_target_properties(${target} PROPERTIES CXX_COMPILER_LAUNCHER
                        "bash;${PROJECT_SOURCE_DIR}/cmake/count_instructions.sh;${pattern}")
  # The chip's scalar unit has no SIMD. The rest keeps each inserted call one plain instruction.
  target_compile_options(${target} PRIVATE -gdwarf-4 -g1 -fno-tree-vectorize -fno-tree-slp-vectorize
    -fno-optimize-sibling-calls -fplt -fno-lto
    "-fsanitize-coverage=trace-pc$<$<NOT:$<CXX_COMPILER_ID:GNU>>:$<COMMA>bb$<COMMA>no-prune>")
endfunction()
