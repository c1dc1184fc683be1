# The SPIRV-Tools package of the same prefix defines every target.
include("${CMAKE_CURRENT_LIST_DIR}/../SPIRV-Tools/SPIRV-ToolsConfig.cmake")
