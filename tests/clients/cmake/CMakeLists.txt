# Builds the C++ client against an installation, or against the source tree in SPIRULA_SOURCE_DIR.
cmake_minimum_required(VERSION 3.20)
project(client LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)

if(SPIRULA_SOURCE_DIR)
  add_subdirectory("${SPIRULA_SOURCE_DIR}" spirula)
else()
  find_package(SPIRV-Tools-link REQUIRED)
  find_package(SPIRV-Tools-opt REQUIRED)
endif()
add_executable(client ../client.cpp)
target_link_libraries(client PRIVATE SPIRV-Tools-link SPIRV-Tools-opt)
