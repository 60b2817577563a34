cmake_minimum_required(VERSION 3.22)
project(ascops VERSION 0.1.0 LANGUAGES CXX)

option(ASCOPS_WERROR "Treat warnings as errors" OFF)
option(ASCOPS_NPU "Build for the NPU too, where CANN is found" ON)
option(ASCOPS_TESTS "Build the C++ tests" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# The emulator's wide vectors never cross a library's boundary, so their ABI does not matter.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-psabi;-Wno-unknown-pragmas>"
                    "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${ASCOPS_WERROR}>>:-Werror>")
include_directories(${PROJECT_SOURCE_DIR})

file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS op_kernel/*.asc op_kernel/*.aicpu)
file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS op_host/*.cpp)
file(GLOB api_sources CONFIGURE_DEPENDS op_api/aclnn/*.cpp op_api/runtime/*.cpp)
list(FILTER api_sources EXCLUDE REGEX "/backend_[a-z]+.cpp$")

# Each path that a family's header quotes in a comment becomes another name for that header.
set(public_headers ${PROJECT_SOURCE_DIR}/op_api/include ${PROJECT_BINARY_DIR}/include)
file(GLOB headers RELATIVE ${PROJECT_SOURCE_DIR}/op_api/include op_api/include/ascops/*.h)
foreach(header IN LISTS headers)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS op_api/include/${header})
  file(STRINGS op_api/include/${header} comments REGEX "^[/ ]\\*")
  string(REGEX MATCHALL "[a-z]+/[a-z0-9_]+\\.h" aliases "${comments}")
  foreach(alias IN LISTS aliases)
    file(CONFIGURE OUTPUT include/${alias} CONTENT "#include \"${header}\"\n")
  endforeach()
endforeach()

add_library(planner OBJECT ${host_sources})
target_compile_options(planner PRIVATE $<$<CONFIG:Release>:-O2>)

# ---- The CPU library, and the kernels once for each emulated target ----

add_library(ascops SHARED ${api_sources} op_api/runtime/backend_cpu.cpp emulator/acl.cpp emulator/threads.cpp)
target_compile_options(ascops PRIVATE $<$<CONFIG:Release>:-O2>)
target_include_directories(ascops PUBLIC
  "$<BUILD_INTERFACE:${public_headers};${PROJECT_SOURCE_DIR}/emulator/include>"
  "$<INSTALL_INTERFACE:ascops/include;ascops/include/cpu>")
set_source_files_properties(op_host/pool/max_pool_indices.cpp PROPERTIES COMPILE_OPTIONS -O3)
find_package(Threads REQUIRED)
find_package(OpenMP)
target_link_libraries(ascops PRIVATE planner Threads::Threads ${CMAKE_DL_LIBS}
                      $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)

# Kernels share a translation unit, so that their common primitives are compiled once.
function(write_unit name)
  list(TRANSFORM ARGN REPLACE ".+" "#include \"\\0\"\n" OUTPUT_VARIABLE includes)
  string(JOIN "" includes "#include \"kernel_operator.h\"\n" ${includes})
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "${includes}")
endfunction()
set(simt_sources ${PROJECT_SOURCE_DIR}/op_kernel/pool/max_pool_grad.asc)
set(simd_sources ${kernel_sources})
list(REMOVE_ITEM simd_sources ${simt_sources})
# Only a chip's plans use this one, whose Gather fast mode lacks.
set(fast_sources ${kernel_sources})
list(REMOVE_ITEM fast_sources ${PROJECT_SOURCE_DIR}/op_kernel/conv/repack.asc)
write_unit(fast_kernels ${fast_sources})
write_unit(kernels ${kernel_sources})
write_unit(simd_kernels ${simd_sources})
write_unit(simt_kernels ${simt_sources})

# What Clang does at -O2 anyway. All of -O3 would double the build time.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(vectorise -ftree-vectorize -fvect-cost-model=dynamic -fpeel-loops)
endif()

function(emulate target strict regbase)
  target_include_directories(${target} PRIVATE emulator/include)
  target_compile_definitions(${target} PRIVATE ASCOPS_STRICT=${strict} ASCOPS_REGBASE=${regbase})
  # Kernels view one buffer as several types, as AscendC allows.
  target_compile_options(${target} PRIVATE -fno-strict-aliasing $<$<CONFIG:Release>:-O2> ${ARGN})
endfunction()

function(add_kernel_library name)
  add_library(ascops_${name} MODULE ${ARGN})
  set_target_properties(ascops_${name} PROPERTIES SUFFIX .so)
  install(TARGETS ascops_${name} DESTINATION ascops/lib)
endfunction()

function(add_fast_kernels name)
  add_kernel_library(fast_${name} ${PROJECT_BINARY_DIR}/fast_kernels.cpp emulator/cube.cpp
                     emulator/fast_launch.cpp emulator/im2col.cpp emulator/matmul.cpp)
  emulate(ascops_fast_${name} 0 1 -ffp-contract=fast ${vectorise} ${ARGN})
endfunction()

add_fast_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c -mbmi2 -mtune=haswell)
  add_fast_kernels(avx2 ${avx2})
  add_fast_kernels(avx512 ${avx2} -mavx512f -mavx512bw -mavx512vl -mavx512dq)
endif()

include(cmake/count_instructions.cmake)
function(add_strict_kernels name regbase)
  add_library(checker_${name} OBJECT emulator/core.cpp emulator/global_memory.cpp emulator/simt.cpp
              emulator/counters.cpp emulator/cube.cpp emulator/im2col.cpp emulator/matmul.cpp
              emulator/strict_launch.cpp
              emulator/vector.cpp)
  emulate(checker_${name} 1 ${regbase} ${vectorise})
  add_kernel_library(strict_${name} ${ARGN})
  emulate(ascops_strict_${name} 1 ${regbase})
  count_instructions(ascops_strict_${name} op_kernel/)
  target_link_libraries(ascops_strict_${name} PRIVATE checker_${name})
endfunction()

add_strict_kernels(dav2201 0 ${PROJECT_BINARY_DIR}/kernels.cpp)
add_strict_kernels(dav3510 1 ${PROJECT_BINARY_DIR}/simd_kernels.cpp ${PROJECT_BINARY_DIR}/simt_kernels.cpp)
# SIMT code uses plain pointers. This flag makes the compiler report each access, to
# emulator/simt.cpp; no sanitizer's runtime is linked.
set(watch_accesses -fno-sanitize=all -fsanitize=thread)
set_source_files_properties(${PROJECT_BINARY_DIR}/simt_kernels.cpp PROPERTIES
                            COMPILE_OPTIONS "${watch_accesses}")

install(TARGETS ascops EXPORT ascops DESTINATION ascops/lib)
install(DIRECTORY ${public_headers} DESTINATION ascops)
install(DIRECTORY emulator/include/acl emulator/include/aclnn DESTINATION ascops/include/cpu)
install(EXPORT ascops FILE ascops-config.cmake NAMESPACE ascops:: DESTINATION ascops/lib/cmake/ascops)

# ---- The NPU library, where CANN's set_env.sh has been sourced ----

if(ASCOPS_NPU AND DEFINED ENV{ASCEND_HOME_PATH})
  include(cmake/npu.cmake)
endif()

if(ASCOPS_TESTS)
  enable_testing()
  include(tests/cpp/tests.cmake)
endif()

include(cmake/drop_in.cmake)
include(cmake/graph.cmake)

add_executable(bench_c_calls EXCLUDE_FROM_ALL benchmarks/c_calls.cpp)
target_link_libraries(bench_c_calls PRIVATE ascops)
