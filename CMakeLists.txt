cmake_minimum_required(VERSION 3.25)
project(opkit VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Safe, typed tools for AI agents from programs and C++ functions")

option(OPKIT_STATIC "Link opkit as a static PIE, which starts three times as fast" OFF)
option(OPKIT_WERROR "Treat warnings as errors" OFF)
option(OPKIT_TESTS "Build the C++ tests" ${PROJECT_IS_TOP_LEVEL})
set(OPKIT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

include(cmake/Dependencies.cmake)
include(cmake/Packs.cmake)
include(cmake/Targets.cmake)

add_subdirectory(src)
if(OPKIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
