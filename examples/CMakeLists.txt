opkit_add_program(catalog catalog/main.cpp)
opkit_add_program(venues venues/main.cpp venues/demo.cpp)
target_compile_definitions(venues PRIVATE VENUES_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/venues")
opkit_add_program(usage usage/main.cpp)
