# Optimizes SPIR-V modules as part of a build. Needs CMake 3.20.
#
#   spirula_optimize(<target>
#     SOURCES <file>...      binaries or assembly, which may be generated
#     [OUTPUT_DIR <path>]    by default <target>.spirv in the current binary directory
#     [FLAGS <flag>...]      flags of `spirula opt`; by default -O, unless there is a CONFIG
#     [CONFIG <file>]        a file of more flags, as for -Oconfig
#     [OUTPUTS <variable>])  receives the list of the optimized files
#
# Each module is one command whose output depends only on its declared inputs, so a build farm can distribute and
# cache it. An output keeps its source's path below the current source or binary directory, and ends in .spv.

include_guard(GLOBAL)
find_program(SPIRULA_EXECUTABLE spirula REQUIRED)

function(spirula_optimize target)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "OUTPUT_DIR;CONFIG;OUTPUTS" "SOURCES;FLAGS")
  if(ARG_UNPARSED_ARGUMENTS OR NOT ARG_SOURCES)
    message(FATAL_ERROR "usage: spirula_optimize(<target> SOURCES <file>... [OUTPUT_DIR] [FLAGS] [CONFIG] [OUTPUTS])")
  endif()
  if(NOT DEFINED ARG_OUTPUT_DIR)
    set(ARG_OUTPUT_DIR "${target}.spirv")
  endif()
  cmake_path(ABSOLUTE_PATH ARG_OUTPUT_DIR BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" NORMALIZE)
  if(DEFINED ARG_CONFIG)
    cmake_path(ABSOLUTE_PATH ARG_CONFIG NORMALIZE)
    list(APPEND ARG_FLAGS "-Oconfig=${ARG_CONFIG}")
  elseif(NOT DEFINED ARG_FLAGS)
    set(ARG_FLAGS -O)
  endif()

  set(outputs)
  foreach(source IN LISTS ARG_SOURCES)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source FILENAME name)
    foreach(base "${CMAKE_CURRENT_SOURCE_DIR}" "${CMAKE_CURRENT_BINARY_DIR}")
      cmake_path(IS_PREFIX base "${source}" within)
      if(within)
        cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${base}" OUTPUT_VARIABLE name)
      endif()
    endforeach()
    string(REGEX REPLACE "\\.spv(asm)?$" "" name "${name}")
    set(output "${ARG_OUTPUT_DIR}/${name}.spv")
    if(output IN_LIST outputs OR output STREQUAL source)
      message(FATAL_ERROR "spirula_optimize: the output of ${source} would overwrite ${output}")
    endif()
    cmake_path(GET output PARENT_PATH directory)
    file(MAKE_DIRECTORY "${directory}")
    add_custom_command(
      OUTPUT "${output}"
      COMMAND "${SPIRULA_EXECUTABLE}" opt ${ARG_FLAGS} "${source}" -o "${output}"
      DEPENDS "${source}" "${SPIRULA_EXECUTABLE}" ${ARG_CONFIG}
      COMMENT "Optimizing ${name}.spv"
      VERBATIM)
    list(APPEND outputs "${output}")
  endforeach()

  add_custom_target(${target} ALL DEPENDS ${outputs})
  if(DEFINED ARG_OUTPUTS)
    set(${ARG_OUTPUTS} "${outputs}" PARENT_SCOPE)
  endif()
endfunction()
