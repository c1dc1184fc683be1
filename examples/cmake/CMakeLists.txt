# Compiles a GLSL shader with glslang, and optimizes it with Spirula.
cmake_minimum_required(VERSION 3.20)
project(shaders LANGUAGES NONE)

include(../../cmake/Spirula.cmake)
find_program(GLSLANG glslang REQUIRED)

set(compiled "${CMAKE_CURRENT_BINARY_DIR}/tonemap.frag.spv")
add_custom_command(
  OUTPUT "${compiled}"
  COMMAND "${GLSLANG}" -V --quiet "${CMAKE_CURRENT_SOURCE_DIR}/tonemap.frag" -o "${compiled}"
  DEPENDS tonemap.frag
  VERBATIM)

spirula_optimize(shaders SOURCES "${compiled}" OUTPUT_DIR optimized FLAGS -O --target-env=vulkan1.2)
