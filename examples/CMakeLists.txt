# cmake -S examples -B build/examples \
#   -DCMAKE_PREFIX_PATH=$(python -c "import ascops; print(ascops.__path__[0])")
cmake_minimum_required(VERSION 3.22)
project(ascops_examples LANGUAGES CXX)

find_package(ascops REQUIRED)

add_executable(mean mean.cpp)
target_link_libraries(mean PRIVATE ascops::ascops)

# The same source runs on the device, where ascops was built with CANN.
if(TARGET ascops::ascops_npu)
  add_executable(mean_npu mean.cpp)
  target_link_libraries(mean_npu PRIVATE ascops::ascops_npu)
endif()

# A graph needs CANN 9.1 or later. It links nothing of ascops: the engine loads the operators.
set(cann $ENV{ASCEND_HOME_PATH})
if(TARGET ascops::ascops_npu AND EXISTS ${cann}/include/graph/custom_op.h)
  add_executable(graph_npu graph.cpp)
  target_compile_definitions(graph_npu PRIVATE _GLIBCXX_USE_CXX11_ABI=0)
  target_include_directories(graph_npu SYSTEM PRIVATE
    ${cann}/include ${cann}/include/external ${cann}/include/ge ${cann}/include/graph)
  target_link_directories(graph_npu PRIVATE ${cann}/lib64)
  target_link_libraries(graph_npu PRIVATE graph graph_base ge_runner ge_compiler)
endif()
