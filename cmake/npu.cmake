# The device build: libascops_npu.so, and a kernel library for each architecture the toolkit has.
set(cann $ENV{ASCEND_HOME_PATH})
set(version "")
foreach(path ${cann}/compiler/version.info ${cann}/share/info/asc-devkit/version.info)
  if(EXISTS ${path} AND NOT version)
    file(STRINGS ${path} version REGEX "^Version=")
  endif()
endforeach()
string(REGEX MATCH "[0-9]+\\.[0-9]+" version "${version}")

# CANN 8.5 has a package of this name too, but its compiler is too old.
if(NOT version OR version VERSION_GREATER_EQUAL 9.0)
  list(APPEND CMAKE_PREFIX_PATH ${cann}/compiler/tikcpp/ascendc_kernel_cmake)
  # CANN's package empties these, which would change how the CPU libraries are compiled.
  set(debug_flags ${CMAKE_CXX_FLAGS_DEBUG})
  set(release_flags ${CMAKE_CXX_FLAGS_RELEASE})
  find_package(ASC QUIET)
  set(CMAKE_CXX_FLAGS_DEBUG ${debug_flags})
  set(CMAKE_CXX_FLAGS_RELEASE ${release_flags})
endif()
if(NOT ASC_FOUND)
  message(WARNING "${cann} has no AscendC compiler of CANN 9.0 or later: building for the CPU only")
  return()
endif()
find_package(AICPU REQUIRED)
enable_language(ASC AICPU)

# CANN 9.0 compiles for A2 and A3. The 950 needs 9.1.
set(known dav-2201)
if("${version}" VERSION_GREATER_EQUAL 9.1)
  list(APPEND known dav-3510)
endif()
set(ASCOPS_NPU_ARCHS "${known}" CACHE STRING "Device architectures: dav-2201, dav-3510")

add_library(ascops_npu SHARED ${api_sources} op_api/runtime/backend_npu.cpp)
target_include_directories(ascops_npu PUBLIC
  "$<BUILD_INTERFACE:${public_headers}>" $<INSTALL_INTERFACE:ascops/include>)
target_include_directories(ascops_npu SYSTEM PUBLIC ${cann}/include)
target_include_directories(ascops_npu SYSTEM PRIVATE ${cann}/include/aclnn)
target_link_directories(ascops_npu PUBLIC ${cann}/lib64)
target_link_libraries(ascops_npu PRIVATE planner ${CMAKE_DL_LIBS} PUBLIC ascendcl nnopbase)
install(TARGETS ascops_npu EXPORT ascops DESTINATION ascops/lib)

foreach(architecture IN LISTS ASCOPS_NPU_ARCHS)
  string(REPLACE "-" "" name ${architecture})
  set(target ascops_npu_${name})
  add_library(${target} SHARED ${kernel_sources})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE ASC)
  # No kernel gives a tensor a shape, so tensors need no room for one.
  target_compile_definitions(${target} PRIVATE
    ASCOPS_REGBASE=$<STREQUAL:${architecture},dav-3510>
    "$<$<COMPILE_LANGUAGE:ASC>:ASCOPS_SHARED=__aicore__;K_MAX_SHAPE_DIM=0>")
  # CANN 9.0's modules pass no language standard or optimisation level for ASC, nor -fPIC for AICPU.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:ASC>:--npu-arch=${architecture};-std=c++17;-O3>"
    $<$<COMPILE_LANGUAGE:AICPU>:-fPIC>)
  install(TARGETS ${target} DESTINATION ascops/lib)
endforeach()
