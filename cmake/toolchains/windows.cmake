# 64-bit Windows by MinGW, run under wine.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)  # so that wine needs none of MinGW's DLLs
# wine names files in the locale's encoding.
set(CMAKE_CROSSCOMPILING_EMULATOR
  env LC_ALL=C.UTF-8 WINEDEBUG=-all WINEPREFIX=${CMAKE_BINARY_DIR}/wine wine)
