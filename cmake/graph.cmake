# The graph operators. What needs no vendor code is part of the library; the plugin is in the vendor
# package, where the graph engine looks for it.
file(GLOB graph_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/op_graph/*.cpp)
file(GLOB plugin_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/op_graph/plugin/*.cpp)
set(plugin_folder op_graph/lib/linux/${CMAKE_SYSTEM_PROCESSOR})
# CANN's C++ interfaces have the std::string of GCC 4.
set(cann_abi _GLIBCXX_USE_CXX11_ABI=0)

function(add_graph_plugin target library package)
  target_sources(${library} PRIVATE ${graph_sources})
  add_library(${target} MODULE ${plugin_sources})
  target_compile_definitions(${target} PRIVATE ${cann_abi})
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  target_link_libraries(${target} PRIVATE ${library} ${ARGN})
  # The engine closes its plugins before it frees what they registered.
  target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ascops_graph
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${package}/${plugin_folder}
    BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH $ORIGIN/../../../../..)
endfunction()

option(ASCOPS_GRAPH "Build the graph operators too, where CANN is 9.1 or later" ON)
if(ASCOPS_GRAPH AND TARGET ascops_npu AND "${version}" VERSION_GREATER_EQUAL 9.1
   AND EXISTS ${cann}/include/graph/custom_op.h)
  add_graph_plugin(ascops_graph ascops_npu opp graph graph_base lowering register exe_graph metadef)
  target_include_directories(ascops_graph SYSTEM PRIVATE ${cann}/include/graph ${cann}/include/external)
  install(TARGETS ascops_graph DESTINATION ascops/lib/opp/${plugin_folder})
endif()

if(ASCOPS_TESTS)
  add_library(ge_stand_in SHARED tests/graph/engine.cpp)
  target_include_directories(ge_stand_in PUBLIC tests/graph/include)
  target_compile_definitions(ge_stand_in PUBLIC ${cann_abi} PRIVATE PLUGIN_FOLDER="${plugin_folder}")
  target_link_libraries(ge_stand_in PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(ge_stand_in PROPERTIES CXX_VISIBILITY_PRESET default)
  add_graph_plugin(ascops_graph_cpu ascops test_opp ge_stand_in)
  add_executable(graph_driver tests/graph/driver.cpp)
  add_executable(graph_example examples/graph.cpp)
  target_link_libraries(graph_driver PRIVATE ge_stand_in ascops)
  target_link_libraries(graph_example PRIVATE ge_stand_in)
  foreach(target ge_stand_in graph_driver graph_example)
    target_compile_options(${target} PRIVATE -O0)
  endforeach()
endif()
