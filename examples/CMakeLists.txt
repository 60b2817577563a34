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
