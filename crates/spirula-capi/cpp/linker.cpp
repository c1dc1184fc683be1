// Link, over the Rust library.

#include "spirv-tools/linker.hpp"

#include "bridge.h"

namespace spvtools {

spv_result_t Link(const Context& context, const std::vector<std::vector<uint32_t>>& modules,
                  std::vector<uint32_t>* output, const LinkerOptions& options) {
  std::vector<const uint32_t*> starts;
  std::vector<size_t> word_counts;
  for (const auto& words : modules) {
    starts.push_back(words.data());
    word_counts.push_back(words.size());
  }
  return Link(context, starts.data(), word_counts.data(), modules.size(), output, options);
}

spv_result_t Link(const Context& context, const uint32_t* const* modules, const size_t* word_counts,
                  size_t module_count, std::vector<uint32_t>* output, const LinkerOptions& options) {
  const SpirulaLinkOptions settings{
      options.GetCreateLibrary(), options.GetAllowPartialLinkage(), options.GetAllowPtrTypeMismatch(),
      options.GetUseHighestVersion(),
      !options.GetFnVarTargetsCsv().empty() || !options.GetFnVarArchitecturesCsv().empty()};
  spv_binary result = nullptr;
  const spv_result_t status = spirulaLink(context.CContext(), modules, word_counts, module_count, &settings, &result);
  spirula::TakeWords(result, output);
  return status;
}

}  // namespace spvtools
