# libcust_opapi.so, which torch_npu finds in the vendor package.

# It serves every entry of the public headers that has a name of CANN's. But a max pool's mask is
# laid out as its maker pleases, and one pass of a pair may go to CANN, so those both stay there.
set(includes "")
set(served "")
file(GLOB headers ${PROJECT_SOURCE_DIR}/op_api/include/ascops/*.h)
foreach(header IN LISTS headers)
  file(READ ${header} text)
  string(REGEX MATCHALL "ASCOPS_ENTRY\\([ \n]*aclnn[A-Za-z0-9]+" entries "${text}")
  list(TRANSFORM entries REPLACE "ASCOPS_ENTRY\\([ \n]*(.+)" "apply(\\1)")
  list(FILTER entries EXCLUDE REGEX "WithMask")
  list(APPEND served ${entries})
  string(APPEND includes "#include \"${header}\"\n")
endforeach()
list(JOIN served " " served)
file(CONFIGURE OUTPUT generated/drop_in/served.h
     CONTENT "${includes}#define ASCOPS_FOR_EACH_SERVED(apply) ${served}\n")

# The package is a folder beside `library`, which it opens when the first call comes.
function(add_drop_in target library package)
  set(folder ${PROJECT_SOURCE_DIR}/op_api/drop_in)
  add_library(${target} MODULE ${folder}/entries.cpp ${folder}/router.cpp)
  add_dependencies(${target} ${library})
  target_compile_definitions(${target} PRIVATE ASCOPS_LIBRARY="lib${library}.so")
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O2>)
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/generated
                             $<TARGET_PROPERTY:${library},INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE LINKER:--version-script=${folder}/exports.map
                      LINKER:-z,nodelete LINKER:--no-undefined)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME cust_opapi
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${package}/op_api/lib
    BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH $ORIGIN/../../..)
endfunction()

set(for_tests cust_opapi)
if(TARGET ascops_npu)
  add_drop_in(cust_opapi ascops_npu opp)
  install(TARGETS cust_opapi DESTINATION ascops/lib/opp/op_api/lib)
  set(for_tests cust_opapi_cpu)
endif()

if(ASCOPS_TESTS)
  add_drop_in(${for_tests} ascops test_opp)
  add_library(mock_opapi MODULE tests/drop_in/mock_opapi.cpp)
  set_target_properties(mock_opapi PROPERTIES
    OUTPUT_NAME opapi LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mock)
  add_executable(drop_in_client tests/drop_in/client.cpp)
  target_link_libraries(drop_in_client PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  foreach(target mock_opapi drop_in_client)
    target_compile_options(${target} PRIVATE -O1)
    target_link_libraries(${target} PRIVATE ascops)
  endforeach()
endif()
