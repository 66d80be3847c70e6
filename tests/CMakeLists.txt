find_package(GTest REQUIRED)
find_library(OPKIT_RAPIDCHECK rapidcheck REQUIRED)

opkit_add_program(opkit-tests)
opkit_add_folders(opkit-tests unit)
target_link_libraries(opkit-tests PRIVATE GTest::gmock GTest::gtest_main ${OPKIT_RAPIDCHECK})
target_precompile_headers(opkit-tests PRIVATE
  ../src/core/base/precompiled.hpp <gmock/gmock.h> <gtest/gtest.h> <rapidcheck.h>)
target_compile_definitions(opkit-tests PRIVATE OPKIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_test(NAME unit COMMAND opkit-tests)
set_tests_properties(unit PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")

# Each source in fixtures/ is a program that acceptance tests find beside opkit.
file(GLOB fixtures CONFIGURE_DEPENDS fixtures/*.cpp)
foreach(source IN LISTS fixtures)
  cmake_path(GET source STEM name)
  opkit_add_program(fixture-${name} ${source})
  set_target_properties(fixture-${name} PROPERTIES UNITY_BUILD OFF)
endforeach()

# Compiled in every build, so that it keeps up with the parsers.
add_library(fuzz-parsers OBJECT fuzz/ops.cpp fuzz/parsers.cpp fuzz/workspace.cpp)
opkit_configure(fuzz-parsers)
target_link_libraries(fuzz-parsers PRIVATE opkit::opkit)
if(OPKIT_SANITIZE MATCHES "fuzzer")
  opkit_add_program(opkit-fuzz $<TARGET_OBJECTS:fuzz-parsers>)
  target_link_options(opkit-fuzz PRIVATE -fsanitize=fuzzer)
endif()
