// Spirula's C++ interface to the linker. It is compatible with SPIRV-Tools 2026.4 in source and in binary.

#ifndef INCLUDE_SPIRV_TOOLS_LINKER_HPP_
#define INCLUDE_SPIRV_TOOLS_LINKER_HPP_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "libspirv.hpp"

namespace spvtools {

// The settings of Link. The order of the fields is part of the binary interface.
class LinkerOptions {
 public:
  // Keeps the exports, so that the result can be linked again.
  bool GetCreateLibrary() const { return create_library_; }
  void SetCreateLibrary(bool enabled) { create_library_ = enabled; }

  // Checks that the ids of the result are unique. Spirula always does, since it validates the result.
  bool GetVerifyIds() const { return verify_ids_; }
  void SetVerifyIds(bool enabled) { verify_ids_ = enabled; }

  // Keeps the imports that no module exports.
  bool GetAllowPartialLinkage() const { return allow_partial_linkage_; }
  void SetAllowPartialLinkage(bool enabled) { allow_partial_linkage_ = enabled; }

  // Accepts modules of different SPIR-V versions, and gives the result the highest.
  bool GetUseHighestVersion() const { return use_highest_version_; }
  void SetUseHighestVersion(bool enabled) { use_highest_version_ = enabled; }

  // Lets an import and its export differ in the types that their pointer parameters point to.
  bool GetAllowPtrTypeMismatch() const { return allow_pointer_mismatch_; }
  void SetAllowPtrTypeMismatch(bool enabled) { allow_pointer_mismatch_ = enabled; }

  // The settings of SPV_INTEL_function_variants. Link fails with SPV_ERROR_FNVAR if either table is not empty.
  std::string GetFnVarTargetsCsv() const { return variant_targets_; }
  void SetFnVarTargetsCsv(std::string table) { variant_targets_ = std::move(table); }
  std::string GetFnVarArchitecturesCsv() const { return variant_architectures_; }
  void SetFnVarArchitecturesCsv(std::string table) { variant_architectures_ = std::move(table); }
  bool GetHasFnVarCapabilities() const { return has_variant_capabilities_; }
  void SetHasFnVarCapabilities(bool enabled) { has_variant_capabilities_ = enabled; }
  std::vector<std::string> GetInFiles() const { return input_paths_; }
  void SetInFiles(std::vector<std::string> paths) { input_paths_ = std::move(paths); }

 private:
  bool create_library_ = false;
  bool verify_ids_ = false;
  bool allow_partial_linkage_ = false;
  bool use_highest_version_ = false;
  bool allow_pointer_mismatch_ = false;
  std::string variant_targets_;
  std::string variant_architectures_;
  bool has_variant_capabilities_ = false;
  std::vector<std::string> input_paths_{{}};
};

// Links the modules into `output`. An error goes to the message consumer of `context`.
spv_result_t Link(const Context& context, const std::vector<std::vector<uint32_t>>& modules,
                  std::vector<uint32_t>* output, const LinkerOptions& options = LinkerOptions());
spv_result_t Link(const Context& context, const uint32_t* const* modules, const size_t* word_counts,
                  size_t module_count, std::vector<uint32_t>* output, const LinkerOptions& options = LinkerOptions());

}  // namespace spvtools

#endif
