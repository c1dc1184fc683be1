# Spirula for add_subdirectory and FetchContent: the static libraries SPIRV-Tools, SPIRV-Tools-opt and SPIRV-Tools-link.
# Cargo builds the Rust library, and the including project's compiler builds the C++ layer.
cmake_minimum_required(VERSION 3.20)
project(Spirula LANGUAGES CXX)

find_program(SPIRULA_CARGO cargo REQUIRED)
find_package(Threads REQUIRED)
set(SPIRULA_CARGO_PROFILE release CACHE STRING "The Cargo profile of Spirula's Rust library")
set(SPIRULA_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "The directory of Cargo's outputs")

string(REGEX REPLACE "^dev$" debug profile_directory "${SPIRULA_CARGO_PROFILE}")
set(rust_library "${CMAKE_STATIC_LIBRARY_PREFIX}spirula_capi${CMAKE_STATIC_LIBRARY_SUFFIX}")
set(rust_library "${SPIRULA_CARGO_TARGET_DIR}/${profile_directory}/${rust_library}")
add_custom_target(spirula-cargo
  COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS
          "${SPIRULA_CARGO}" build --locked --package spirula-capi --profile "${SPIRULA_CARGO_PROFILE}"
          --target-dir "${SPIRULA_CARGO_TARGET_DIR}"
  BYPRODUCTS "${rust_library}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  USES_TERMINAL VERBATIM)

set(capi "${PROJECT_SOURCE_DIR}/crates/spirula-capi")
add_library(SPIRV-Tools-static STATIC "${capi}/cpp/libspirv.cpp")
add_library(SPIRV-Tools-opt STATIC "${capi}/cpp/optimizer.cpp")
add_library(SPIRV-Tools-link STATIC "${capi}/cpp/linker.cpp")
add_library(SPIRV-Tools ALIAS SPIRV-Tools-static)
add_dependencies(SPIRV-Tools-static spirula-cargo)
set_target_properties(SPIRV-Tools-static SPIRV-Tools-opt SPIRV-Tools-link PROPERTIES POSITION_INDEPENDENT_CODE ON)

target_compile_features(SPIRV-Tools-static PUBLIC cxx_std_17)
target_include_directories(SPIRV-Tools-static PUBLIC "$<BUILD_INTERFACE:${capi}/include>")
target_link_libraries(SPIRV-Tools-static PUBLIC "${rust_library}" Threads::Threads ${CMAKE_DL_LIBS}
  "$<$<PLATFORM_ID:Linux>:m>" "$<$<PLATFORM_ID:Windows>:ntdll;userenv;ws2_32>")
target_link_libraries(SPIRV-Tools-opt PUBLIC SPIRV-Tools-static)
target_link_libraries(SPIRV-Tools-link PUBLIC SPIRV-Tools-opt)

# Projects that embed SPIRV-Tools find its headers through this variable.
set(spirv-tools_SOURCE_DIR "${capi}" CACHE INTERNAL "")
