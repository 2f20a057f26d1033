# Clang with libc++, the pair that macOS uses.
find_program(CMAKE_CXX_COMPILER NAMES clang++-16 clang++ REQUIRED)
add_compile_options(-stdlib=libc++)
add_link_options(-stdlib=libc++)
