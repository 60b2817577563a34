set(here ${CMAKE_CURRENT_LIST_DIR})

# Each file is built once for each chip family.
set(strict_tests
  ${here}/strict_copy.cpp
  ${here}/strict_cube.cpp
  ${here}/strict_queue.cpp
  ${here}/strict_sync.cpp
  ${here}/strict_values.cpp
  ${here}/strict_vector.cpp
)
set_source_files_properties(${here}/strict_simt.cpp PROPERTIES COMPILE_OPTIONS "${watch_accesses}")

add_library(test_runner OBJECT ${here}/runner.cpp)
target_compile_options(test_runner PRIVATE -O0)

function(add_strict_tests name regbase)
  add_library(timing_${name} OBJECT ${here}/strict_timing.cpp)
  emulate(timing_${name} 1 ${regbase} -O1)
  count_instructions(timing_${name} strict_timing.cpp)
  add_executable(test_strict_${name} ${strict_tests} ${ARGN} ${here}/rule.cpp op_host/common/chip.cpp)
  emulate(test_strict_${name} 1 ${regbase} -O1)
  target_link_libraries(test_strict_${name} PRIVATE checker_${name} timing_${name} test_runner)
  add_test(NAME strict_${name} COMMAND test_strict_${name})
endfunction()

add_strict_tests(dav2201 0)
add_strict_tests(dav3510 1 ${here}/strict_register.cpp ${here}/strict_simt.cpp)

# The kernels that benchmarks/estimate.py compares with published timings.
set_source_files_properties(${here}/estimate_simt.cpp PROPERTIES COMPILE_OPTIONS "${watch_accesses}")
function(add_estimate name regbase)
  add_executable(estimate_${name} ${here}/estimate.cpp ${ARGN})
  emulate(estimate_${name} 1 ${regbase})
  count_instructions(estimate_${name} tests/cpp/estimate)
  target_link_libraries(estimate_${name} PRIVATE checker_${name})
endfunction()

add_estimate(dav2201 0)
add_estimate(dav3510 1 ${here}/estimate_simt.cpp)

add_executable(test_c_api ${here}/c_api.cpp)
target_compile_options(test_c_api PRIVATE -O0)
target_link_libraries(test_c_api PRIVATE ascops test_runner)
add_test(NAME c_api COMMAND test_c_api)
