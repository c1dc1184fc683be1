// Optimizer and the pass factories. A pass is a list of flags of `spirula opt`, which the Rust library interprets.

#include "spirv-tools/optimizer.hpp"

#include <algorithm>
#include <iomanip>
#include <locale>
#include <sstream>

#include "bridge.h"

namespace spvtools {

struct opt::DescriptorSetAndBinding {
  uint32_t descriptor_set;
  uint32_t binding;
};

using PassToken = Optimizer::PassToken;
using NumberSet = std::unordered_set<uint32_t>;

struct Optimizer::PassToken::Impl {
  std::string name;
  std::vector<std::string> flags;
  // If set, its result is one more flag, whose value is known only during Run.
  std::function<std::string()> format_late_flag;
  // The sets that receive the result of --analyze-live-input.
  NumberSet* live_locations = nullptr;
  NumberSet* live_built_ins = nullptr;
  // If not empty, Run fails with this message.
  std::string error;
};

namespace {

// Returns a token with the name of `flag`, and with no flags yet.
PassToken CreateEmptyToken(const std::string& flag) {
  auto impl = std::make_unique<PassToken::Impl>();
  const size_t start = std::min(flag.find_first_not_of('-'), flag.size());
  impl->name = flag.substr(start, flag.find('=') - start);
  return PassToken(std::move(impl));
}

PassToken CreateToken(const std::string& flag, bool preserve_interface = false) {
  PassToken token = CreateEmptyToken(flag);
  token.impl_->flags.push_back(flag);
  if (preserve_interface) token.impl_->flags.push_back("--preserve-interface");
  return token;
}

std::string FormatPair(uint32_t key, const std::string& value) { return std::to_string(key) + ":" + value + " "; }

}  // namespace

PassToken::PassToken(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

PassToken::PassToken(std::unique_ptr<opt::Pass>&&) : PassToken(CreateEmptyToken("custom")) {
  impl_->error = "Spirula cannot run a pass that derives from spvtools::opt::Pass";
}

PassToken::PassToken(PassToken&&) = default;
PassToken& PassToken::operator=(PassToken&&) = default;
PassToken::~PassToken() = default;

struct Optimizer::Impl {
  spv_target_env env;
  MessageConsumer consumer;
  std::vector<PassToken> passes;
  std::ostream* listing_stream = nullptr;
  std::ostream* time_stream = nullptr;
  bool validate_after_all = false;

  void SendMessage(spv_message_level_t level, const char* message) const {
    if (consumer) consumer(level, "input", {0, 0, 0}, message);
  }

  void StoreLiveInputs(NumberSet* PassToken::Impl::*member, const uint32_t* numbers, size_t count) const {
    for (const PassToken& pass : passes) {
      if (NumberSet* set = (*pass.impl_).*member) set->insert(numbers, numbers + count);
    }
  }
};

Optimizer::Optimizer(spv_target_env env) : impl_(std::make_unique<Impl>()) { impl_->env = env; }

Optimizer::~Optimizer() = default;

void Optimizer::SetTargetEnv(spv_target_env env) { impl_->env = env; }

void Optimizer::SetMessageConsumer(MessageConsumer consumer) { impl_->consumer = std::move(consumer); }

const MessageConsumer& Optimizer::consumer() const { return impl_->consumer; }

Optimizer& Optimizer::SetPrintAll(std::ostream* stream) {
  impl_->listing_stream = stream;
  return *this;
}

Optimizer& Optimizer::SetTimeReport(std::ostream* stream) {
  impl_->time_stream = stream;
  return *this;
}

Optimizer& Optimizer::SetValidateAfterAll(bool enabled) {
  impl_->validate_after_all = enabled;
  return *this;
}

Optimizer& Optimizer::RegisterPass(PassToken&& pass) {
  if (pass.impl_) impl_->passes.push_back(std::move(pass));
  return *this;
}

Optimizer& Optimizer::RegisterPerformancePasses() { return RegisterPerformancePasses(false); }
Optimizer& Optimizer::RegisterSizePasses() { return RegisterSizePasses(false); }
Optimizer& Optimizer::RegisterLegalizationPasses() { return RegisterLegalizationPasses(false); }

Optimizer& Optimizer::RegisterPerformancePasses(bool preserve_interface) {
  return RegisterPass(CreateToken("-O", preserve_interface));
}

Optimizer& Optimizer::RegisterSizePasses(bool preserve_interface) {
  return RegisterPass(CreateToken("-Os", preserve_interface));
}

Optimizer& Optimizer::RegisterLegalizationPasses(bool preserve_interface) {
  return RegisterPass(CreateToken("--legalize-hlsl", preserve_interface));
}

bool Optimizer::FlagHasValidForm(const std::string& flag) const {
  if (flag == "-O" || flag == "-Os" || (flag.size() > 2 && flag.compare(0, 2, "--") == 0)) return true;
  impl_->SendMessage(SPV_MSG_ERROR, ("flag \"" + flag + "\" is not -O, -Os or of the form --name[=value]").c_str());
  return false;
}

bool Optimizer::RegisterPassFromFlag(const std::string& flag) { return RegisterPassFromFlag(flag, false); }

bool Optimizer::RegisterPassFromFlag(const std::string& flag, bool preserve_interface) {
  const auto check_flag = [&](spv_diagnostic* diagnostic) { return spirulaCheckFlag(flag.c_str(), diagnostic); };
  if (!spirula::CallAndReport(impl_->consumer, check_flag)) return false;
  RegisterPass(CreateToken(flag, preserve_interface));
  return true;
}

bool Optimizer::RegisterPassesFromFlags(const std::vector<std::string>& flags) {
  return RegisterPassesFromFlags(flags, false);
}

bool Optimizer::RegisterPassesFromFlags(const std::vector<std::string>& flags, bool preserve_interface) {
  return std::all_of(flags.begin(), flags.end(),
                     [&](const std::string& flag) { return RegisterPassFromFlag(flag, preserve_interface); });
}

std::vector<const char*> Optimizer::GetPassNames() const {
  std::vector<const char*> names;
  for (const PassToken& pass : impl_->passes) names.push_back(pass.impl_->name.c_str());
  return names;
}

bool Optimizer::Run(const uint32_t* words, size_t word_count, std::vector<uint32_t>* output) const {
  return Run(words, word_count, output, OptimizerOptions());
}

bool Optimizer::Run(const uint32_t* words, size_t word_count, std::vector<uint32_t>* output,
                    const ValidatorOptions& validator_options, bool skip_validation) const {
  OptimizerOptions options;
  options.set_run_validator(!skip_validation);
  options.set_validator_options(validator_options);
  return Run(words, word_count, output, options);
}

bool Optimizer::Run(const uint32_t* words, size_t word_count, std::vector<uint32_t>* output,
                    spv_optimizer_options options) const {
  std::vector<std::string> flags;
  for (const PassToken& pass : impl_->passes) {
    if (!pass.impl_->error.empty()) {
      impl_->SendMessage(SPV_MSG_ERROR, pass.impl_->error.c_str());
      return false;
    }
    flags.insert(flags.end(), pass.impl_->flags.begin(), pass.impl_->flags.end());
    if (pass.impl_->format_late_flag) flags.push_back(pass.impl_->format_late_flag());
  }
  if (impl_->validate_after_all) flags.push_back("--validate-after-all");
  std::vector<const char*> flag_pointers;
  for (const std::string& flag : flags) flag_pointers.push_back(flag.c_str());
  const SpirulaRunRequest request{impl_->env, flag_pointers.data(),           flag_pointers.size(),
                                  options,    impl_->listing_stream != nullptr, impl_->time_stream != nullptr};

  // The outputs are delivered after the call, so that the caller's code never runs below a Rust frame.
  const spirula::Owner<SpirulaOutputs> outputs(spirulaOptimize(&request, words, word_count), spirulaOutputsDestroy);
  bool succeeded = false;
  SpirulaOutput item;
  for (size_t index = 0; spirulaOutputsGet(outputs.get(), index, &item); ++index) {
    const auto* text = static_cast<const char*>(item.data);
    const auto* numbers = static_cast<const uint32_t*>(item.data);
    switch (item.kind) {
      case SpirulaOutputKind::Words:
        if (output) output->assign(numbers, numbers + item.length);
        succeeded = true;
        break;
      case SpirulaOutputKind::LiveLocations:
        impl_->StoreLiveInputs(&PassToken::Impl::live_locations, numbers, item.length);
        break;
      case SpirulaOutputKind::LiveBuiltIns:
        impl_->StoreLiveInputs(&PassToken::Impl::live_built_ins, numbers, item.length);
        break;
      case SpirulaOutputKind::Error:
        impl_->SendMessage(SPV_MSG_ERROR, text);
        break;
      case SpirulaOutputKind::Warning:
        impl_->SendMessage(SPV_MSG_WARNING, text);
        break;
      case SpirulaOutputKind::Listing:
        *impl_->listing_stream << text;
        break;
      case SpirulaOutputKind::Times:
        *impl_->time_stream << text;
        break;
    }
  }
  return succeeded;
}

#define SPIRULA_PASS(factory, flag) \
  PassToken factory() { return CreateToken(flag); }
#include "spirv-tools/pass_factories.inc"
#undef SPIRULA_PASS

PassToken CreateNullPass() { return CreateEmptyToken("null"); }
PassToken CreatePropagateLineInfoPass() { return CreateNullPass(); }
PassToken CreateRedundantLineInfoElimPass() { return CreateNullPass(); }

PassToken CreateAggressiveDCEPass(bool preserve_interface) {
  return CreateAggressiveDCEPass(preserve_interface, false);
}

PassToken CreateAggressiveDCEPass(bool preserve_interface, bool remove_outputs) {
  PassToken token = CreateToken("--eliminate-dead-code-aggressive", preserve_interface);
  if (remove_outputs) token.impl_->flags.push_back("--remove-unused-outputs");
  return token;
}

PassToken CreateAnalyzeLiveInputPass(NumberSet* live_locations, NumberSet* live_built_ins) {
  PassToken token = CreateToken("--analyze-live-input");
  token.impl_->live_locations = live_locations;
  token.impl_->live_built_ins = live_built_ins;
  return token;
}

PassToken CreateEliminateDeadOutputStoresPass(NumberSet* live_locations, NumberSet* live_built_ins) {
  PassToken token = CreateEmptyToken("eliminate-dead-output-stores");
  if (!live_locations || !live_built_ins) token.impl_->error = "a set of CreateEliminateDeadOutputStoresPass is null";
  token.impl_->format_late_flag = [=] {
    std::string flag = "--eliminate-dead-output-stores=";
    for (uint32_t location : *live_locations) flag += std::to_string(location) + " ";
    for (uint32_t built_in : *live_built_ins) flag += "builtin:" + std::to_string(built_in) + " ";
    return flag;
  };
  return token;
}

PassToken CreateSetSpecConstantDefaultValuePass(const std::unordered_map<uint32_t, std::string>& literals) {
  std::string flag = "--set-spec-const-default-value=";
  for (const auto& entry : literals) flag += FormatPair(entry.first, entry.second);
  return CreateToken(flag);
}

PassToken CreateSetSpecConstantDefaultValuePass(
    const std::unordered_map<uint32_t, std::vector<uint32_t>>& bit_patterns) {
  std::string flag = "--set-spec-const-default-bits=";
  for (const auto& entry : bit_patterns) {
    const std::vector<uint32_t>& words = entry.second;
    if (words.empty()) continue;
    flag += FormatPair(entry.first, std::to_string(words[0] | uint64_t{words.size() > 1 ? words[1] : 0} << 32));
  }
  return CreateToken(flag);
}

PassToken CreateConvertToSampledImagePass(const std::vector<opt::DescriptorSetAndBinding>& bindings) {
  std::string flag = "--convert-to-sampled-image=";
  for (const auto& pair : bindings) flag += FormatPair(pair.descriptor_set, std::to_string(pair.binding));
  return bindings.empty() ? CreateEmptyToken(flag) : CreateToken(flag);
}

PassToken CreateLoopFissionPass(size_t register_threshold) {
  return CreateToken("--loop-fission=" + std::to_string(register_threshold));
}

PassToken CreateLoopFusionPass(size_t max_register_count) {
  return CreateToken("--loop-fusion=" + std::to_string(max_register_count));
}

PassToken CreateLoopUnrollPass(bool fully_unroll, int factor) {
  return CreateToken(fully_unroll ? "--loop-unroll" : "--loop-unroll-partial=" + std::to_string(std::max(factor, 1)));
}

PassToken CreateModifyMaximalReconvergencePass(bool add) {
  return CreateToken(std::string("--modify-maximal-reconvergence=") + (add ? "add" : "remove"));
}

PassToken CreateReduceLoadSizePass(double used_fraction) {
  std::ostringstream flag;
  flag.imbue(std::locale::classic());
  flag << "--reduce-load-size=" << std::setprecision(17) << used_fraction;
  return CreateToken(flag.str());
}

PassToken CreateScalarReplacementPass(uint32_t max_element_count) {
  return CreateToken("--scalar-replacement=" + std::to_string(max_element_count));
}

PassToken CreateStructPackingPass(const char* struct_name, const char* rule) {
  return CreateToken(std::string("--struct-packing=") + (struct_name ? struct_name : "") + ":" + (rule ? rule : ""));
}

PassToken CreateSwitchDescriptorSetPass(uint32_t old_set, uint32_t new_set) {
  return CreateToken("--switch-descriptorset=" + std::to_string(old_set) + ":" + std::to_string(new_set));
}

}  // namespace spvtools
