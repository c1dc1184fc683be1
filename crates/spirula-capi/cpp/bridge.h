// What the C++ layer calls besides libspirv.h. src/bridge.rs defines it. This header is not installed.

#ifndef SPIRULA_BRIDGE_H_
#define SPIRULA_BRIDGE_H_

#include <exception>
#include <memory>

#include "spirv-tools/libspirv.hpp"

extern "C" {

enum class SpirulaOutputKind : uint32_t { Words, LiveLocations, LiveBuiltIns, Error, Warning, Listing, Times };

// One result of a call: `length` words for the first three kinds, and otherwise a string of `length` bytes.
struct SpirulaOutput {
  SpirulaOutputKind kind;
  const void* data;
  size_t length;
};
struct SpirulaOutputs;

struct SpirulaRunRequest {
  spv_target_env env;
  const char* const* flags;
  size_t flag_count;
  spv_const_optimizer_options options;
  bool print_all;
  bool time_report;
};

struct SpirulaLinkOptions {
  bool create_library;
  bool allow_partial_linkage;
  bool allow_pointer_mismatch;
  bool use_highest_version;
  bool has_function_variants;
};

// The context owns `data`, and calls `destroy` when it no longer needs it.
void spirulaContextSetConsumer(spv_context context, void* data,
                               void (*consume)(void* data, const spv_position_t* position, const char* message),
                               void (*destroy)(void* data));
spv_result_t spirulaCheckFlag(const char* flag, spv_diagnostic* diagnostic);
SpirulaOutputs* spirulaOptimize(const SpirulaRunRequest* request, const uint32_t* words, size_t word_count);
bool spirulaOutputsGet(const SpirulaOutputs* outputs, size_t index, SpirulaOutput* output);
void spirulaOutputsDestroy(SpirulaOutputs* outputs);
spv_result_t spirulaLink(spv_const_context context, const uint32_t* const* modules, const size_t* word_counts,
                         size_t module_count, const SpirulaLinkOptions* options, spv_binary* output);
}

namespace spirula {

// Owns an object of the C interface.
template <typename T>
using Owner = std::unique_ptr<T, void (*)(T*)>;

// Runs `action` and returns its exception, if any, which must not unwind through Rust.
template <typename Action>
std::exception_ptr CatchException(Action action) noexcept {
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
  try {
    action();
  } catch (...) {
    return std::current_exception();
  }
#else
  action();
#endif
  return nullptr;
}

// Runs `call` with the address of a diagnostic, which then goes to `consumer`. Returns whether the call succeeded.
template <typename Call>
bool CallAndReport(const spvtools::MessageConsumer& consumer, Call call) {
  spv_diagnostic diagnostic = nullptr;
  const spv_result_t status = call(&diagnostic);
  const Owner<spv_diagnostic_t> owner(diagnostic, spvDiagnosticDestroy);
  if (diagnostic && consumer) consumer(SPV_MSG_ERROR, "input", diagnostic->position, diagnostic->error);
  return status == SPV_SUCCESS;
}

// Moves the words of `binary`, unless it is null, into `output`.
inline void TakeWords(spv_binary binary, std::vector<uint32_t>* output) {
  const Owner<spv_binary_t> owner(binary, spvBinaryDestroy);
  if (binary && output) output->assign(binary->code, binary->code + binary->wordCount);
}

}  // namespace spirula

#endif
