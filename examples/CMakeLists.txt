opkit_add_program(catalog catalog/main.cpp)
