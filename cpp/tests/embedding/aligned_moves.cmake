# Fails if ARCHIVE moves a wide vector to or from memory by an instruction that needs alignment.
# MinGW's GCC does so on a stack that lacks it, and whether that crashes depends on the caller.
execute_process(COMMAND ${OBJDUMP} -d --no-show-raw-insn ${ARCHIVE}
  OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
if(NOT listing MATCHES "%ymm")
  message(FATAL_ERROR "cannot find the wide kernels in ${ARCHIVE}")
endif()
string(REGEX MATCHALL "vmov(ap[sd]|dqa)[^\n]*(\\),%[yz]mm|%[yz]mm[0-9]+,[^\n]*\\()" moves "${listing}")
list(LENGTH moves count)
if(count GREATER 0)
  message(FATAL_ERROR "${count} aligned moves; see cmake/compiler.cmake")
endif()
