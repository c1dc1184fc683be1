// Spirula's C++ interface to the assembler, disassembler, parser and validator, and the option classes. It is
// compatible with SPIRV-Tools 2026.4 in source and in binary.

#ifndef INCLUDE_SPIRV_TOOLS_LIBSPIRV_HPP_
#define INCLUDE_SPIRV_TOOLS_LIBSPIRV_HPP_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "libspirv.h"

namespace spvtools {

// Receives each error and warning. The strings are valid only during the call.
using MessageConsumer = std::function<void(spv_message_level_t level, const char* source,
                                           const spv_position_t& position, const char* message)>;
// The callbacks of SpirvTools::Parse. Any status but SPV_SUCCESS stops the parser.
using HeaderParser = std::function<spv_result_t(spv_endianness_t endianness, const spv_parsed_header_t& header)>;
using InstructionParser = std::function<spv_result_t(const spv_parsed_instruction_t& instruction)>;

// Owns a spv_context.
class Context {
 public:
  explicit Context(spv_target_env env);
  Context(Context&& other);
  Context& operator=(Context&& other);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  // `consumer` receives the errors of Link, and of C functions whose `diagnostic` is null. An exception that it throws
  // is discarded.
  void SetMessageConsumer(MessageConsumer consumer);

  spv_context& CContext();
  const spv_context& CContext() const;

 private:
  spv_context context_;
};

// Owns a spv_validator_options. Each method calls the setter of libspirv.h with the same name.
class ValidatorOptions {
 public:
  ValidatorOptions() : options_(spvValidatorOptionsCreate()) {}
  ~ValidatorOptions() { spvValidatorOptionsDestroy(options_); }
  operator spv_validator_options() const { return options_; }

  void SetUniversalLimit(spv_validator_limit limit, uint32_t value) {
    spvValidatorOptionsSetUniversalLimit(options_, limit, value);
  }
  void SetRelaxStructStore(bool enabled) { spvValidatorOptionsSetRelaxStoreStruct(options_, enabled); }

#define SPIRULA_SWITCH(name) \
  void name(bool enabled) { spvValidatorOptions##name(options_, enabled); }
  SPIRULA_SWITCH(SetAllowLocalSizeId)
  SPIRULA_SWITCH(SetAllowOffsetTextureOperand)
  SPIRULA_SWITCH(SetAllowVulkan32BitBitwise)
  SPIRULA_SWITCH(SetBeforeHlslLegalization)
  SPIRULA_SWITCH(SetFriendlyNames)
  SPIRULA_SWITCH(SetRelaxBlockLayout)
  SPIRULA_SWITCH(SetRelaxLogicalPointer)
  SPIRULA_SWITCH(SetScalarBlockLayout)
  SPIRULA_SWITCH(SetSkipBlockLayout)
  SPIRULA_SWITCH(SetUniformBufferStandardLayout)
  SPIRULA_SWITCH(SetWorkgroupScalarBlockLayout)
#undef SPIRULA_SWITCH

#define SPIRULA_LAYOUT(name) \
  void name(uint32_t size, uint32_t alignment) { spvValidatorOptions##name(options_, size, alignment); }
  SPIRULA_LAYOUT(SetBufferDescriptorLayout)
  SPIRULA_LAYOUT(SetImageDescriptorLayout)
  SPIRULA_LAYOUT(SetSamplerDescriptorLayout)
  SPIRULA_LAYOUT(SetTensorDescriptorLayout)
#undef SPIRULA_LAYOUT

 private:
  spv_validator_options options_;
};

// Owns a spv_optimizer_options.
class OptimizerOptions {
 public:
  OptimizerOptions() : options_(spvOptimizerOptionsCreate()) {}
  ~OptimizerOptions() { spvOptimizerOptionsDestroy(options_); }
  operator spv_optimizer_options() const { return options_; }

  void set_run_validator(bool enabled) { spvOptimizerOptionsSetRunValidator(options_, enabled); }
  void set_validator_options(const ValidatorOptions& rules) { spvOptimizerOptionsSetValidatorOptions(options_, rules); }
  void set_max_id_bound(uint32_t id_bound) { spvOptimizerOptionsSetMaxIdBound(options_, id_bound); }
  void set_preserve_bindings(bool enabled) { spvOptimizerOptionsSetPreserveBindings(options_, enabled); }
  void set_preserve_spec_constants(bool enabled) { spvOptimizerOptionsSetPreserveSpecConstants(options_, enabled); }

 private:
  spv_optimizer_options options_;
};

// Owns a spv_reducer_options, which no public function reads.
class ReducerOptions {
 public:
  ReducerOptions() : options_(spvReducerOptionsCreate()) {}
  ~ReducerOptions() { spvReducerOptionsDestroy(options_); }
  operator spv_reducer_options() const { return options_; }

  void set_step_limit(uint32_t step_limit) { spvReducerOptionsSetStepLimit(options_, step_limit); }
  void set_fail_on_validation_error(bool enabled) { spvReducerOptionsSetFailOnValidationError(options_, enabled); }
  void set_target_function(uint32_t function_id) { spvReducerOptionsSetTargetFunction(options_, function_id); }

 private:
  spv_reducer_options options_;
};

// Owns a spv_fuzzer_options, which no public function reads.
class FuzzerOptions {
 public:
  FuzzerOptions() : options_(spvFuzzerOptionsCreate()) {}
  ~FuzzerOptions() { spvFuzzerOptionsDestroy(options_); }
  operator spv_fuzzer_options() const { return options_; }

  void enable_all_passes() { spvFuzzerOptionsEnableAllPasses(options_); }
  void enable_fuzzer_pass_validation() { spvFuzzerOptionsEnableFuzzerPassValidation(options_); }
  void enable_replay_validation() { spvFuzzerOptionsEnableReplayValidation(options_); }
  void set_random_seed(uint32_t seed) { spvFuzzerOptionsSetRandomSeed(options_, seed); }
  void set_replay_range(int32_t range) { spvFuzzerOptionsSetReplayRange(options_, range); }
  void set_shrinker_step_limit(uint32_t step_limit) { spvFuzzerOptionsSetShrinkerStepLimit(options_, step_limit); }

 private:
  spv_fuzzer_options options_;
};

// The tools for one target environment. On failure, a method sends the error to the message consumer, leaves its
// output parameter unchanged and returns false.
class SpirvTools {
 public:
  enum {
    kDefaultAssembleOption = SPV_TEXT_TO_BINARY_OPTION_NONE,
    kDefaultDisassembleOption = SPV_BINARY_TO_TEXT_OPTION_NO_HEADER | SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES
  };

  explicit SpirvTools(spv_target_env env);
  SpirvTools(const SpirvTools&) = delete;
  SpirvTools& operator=(const SpirvTools&) = delete;
  ~SpirvTools();

  // Whether the constructor's `env` is a known environment.
  bool IsValid() const;
  void SetMessageConsumer(MessageConsumer consumer);

  bool Assemble(const std::string& text, std::vector<uint32_t>* binary,
                uint32_t options = kDefaultAssembleOption) const;
  bool Assemble(const char* text, size_t length, std::vector<uint32_t>* binary,
                uint32_t options = kDefaultAssembleOption) const;

  bool Disassemble(const std::vector<uint32_t>& binary, std::string* text,
                   uint32_t options = kDefaultDisassembleOption) const;
  bool Disassemble(const uint32_t* words, size_t word_count, std::string* text,
                   uint32_t options = kDefaultDisassembleOption) const;

  // If `diagnostic` is not null, it receives the error instead of the message consumer.
  bool Parse(const std::vector<uint32_t>& binary, const HeaderParser& on_header,
             const InstructionParser& on_instruction, spv_diagnostic* diagnostic = nullptr);

  bool Validate(const std::vector<uint32_t>& binary) const;
  bool Validate(const uint32_t* words, size_t word_count) const;
  bool Validate(const uint32_t* words, size_t word_count, spv_validator_options options) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace spvtools

#endif
