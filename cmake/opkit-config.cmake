include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(nlohmann_json 3.11)
find_dependency(tl-expected)

include("${CMAKE_CURRENT_LIST_DIR}/opkit-targets.cmake")

# Only a program that describes its types needs Boost.
find_path(OPKIT_BOOST_DESCRIBE_INCLUDE boost/describe.hpp)
if(OPKIT_BOOST_DESCRIBE_INCLUDE)
  set_property(TARGET opkit::opkit APPEND PROPERTY INTERFACE_INCLUDE_DIRECTORIES "${OPKIT_BOOST_DESCRIBE_INCLUDE}")
endif()
