# Fails if ARCHIVE offers the linker a symbol that is neither its own nor the standard library's.
execute_process(COMMAND ${NM} -g -P --defined-only ${ARCHIVE}
  OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\n[^ \n]+ [A-Za-z] " symbols "${listing}")
list(TRANSFORM symbols REPLACE "^\n([^ ]+) . $" "\\1")
list(REMOVE_DUPLICATES symbols)
if(NOT symbols MATCHES "8empbayes5Model")
  message(FATAL_ERROR "cannot read the symbols of ${ARCHIVE}")
endif()

# A template of the standard library or of ours may also have a third party's type as an argument.
set(named ${symbols})
list(FILTER named INCLUDE REGEX "5Eigen|8nlohmann|5xsimd")

set(foreign ${symbols})
list(FILTER foreign EXCLUDE REGEX "empbayes")
# Mangled names: an optional prefix (vtable, type, thunk, guard), qualifiers, then the namespace.
set(prefix "_Z(T[VTISC]|T[hv][0-9n_]+|GV)?[ZPF]*N?[KVRO]*")
list(FILTER foreign EXCLUDE REGEX "${prefix}(S[tabsiod]|9__gnu_cxx|10__cxxabiv1)")
# Placement new and delete, and what compilers emit for themselves.
list(FILTER foreign EXCLUDE REGEX "^_?_Z(nw|na|dl|da)|^DW\\.ref\\.|^\\.refptr\\.|^_?__[a-z]")

list(APPEND foreign ${named})
if(foreign)
  list(REMOVE_DUPLICATES foreign)
  list(JOIN foreign "\n" lines)
  message(FATAL_ERROR "a host could replace these; see cmake/dependencies.cmake:\n${lines}")
endif()
