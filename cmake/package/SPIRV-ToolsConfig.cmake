# The targets SPIRV-Tools, SPIRV-Tools-opt, SPIRV-Tools-link, SPIRV-Tools-shared and SPIRV-Tools-static, served by
# Spirula. The first three are shared libraries, unless SPIRULA_USE_STATIC_LIBS is true.

get_filename_component(_spirula_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

function(_spirula_import_library target library type)
  add_library(${target} ${type} IMPORTED)
  set_target_properties(${target} PROPERTIES
    IMPORTED_LOCATION "${_spirula_prefix}/lib/lib${library}${CMAKE_${type}_LIBRARY_SUFFIX}"
    INTERFACE_INCLUDE_DIRECTORIES "${_spirula_prefix}/include"
    INTERFACE_LINK_LIBRARIES "${ARGN}")
endfunction()

if(NOT TARGET SPIRV-Tools)
  set(_spirula_system_libraries m pthread ${CMAKE_DL_LIBS})
  _spirula_import_library(SPIRV-Tools-shared SPIRV-Tools SHARED)
  _spirula_import_library(SPIRV-Tools-static SPIRV-Tools STATIC ${_spirula_system_libraries})
  if(SPIRULA_USE_STATIC_LIBS)
    set(_spirula_type STATIC)
    _spirula_import_library(SPIRV-Tools SPIRV-Tools STATIC ${_spirula_system_libraries})
  else()
    set(_spirula_type SHARED)
    _spirula_import_library(SPIRV-Tools SPIRV-Tools SHARED)
  endif()
  _spirula_import_library(SPIRV-Tools-opt SPIRV-Tools-opt ${_spirula_type} SPIRV-Tools)
  _spirula_import_library(SPIRV-Tools-link SPIRV-Tools-link ${_spirula_type} SPIRV-Tools-opt)
endif()

foreach(_spirula_target SPIRV-Tools SPIRV-Tools-opt SPIRV-Tools-link)
  set(${_spirula_target}_LIBRARIES ${_spirula_target})
  set(${_spirula_target}_INCLUDE_DIRS "${_spirula_prefix}/include")
endforeach()
