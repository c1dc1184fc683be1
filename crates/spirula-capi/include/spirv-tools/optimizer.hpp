// Spirula's C++ interface to the optimizer. It is compatible with SPIRV-Tools 2026.4 in source and in binary.

#ifndef INCLUDE_SPIRV_TOOLS_OPTIMIZER_HPP_
#define INCLUDE_SPIRV_TOOLS_OPTIMIZER_HPP_

#include <memory>
#include <ostream>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "libspirv.hpp"

namespace spvtools {

namespace opt {
// A class of SPIRV-Tools' private headers.
class Pass;
// The caller defines it, as `{ uint32_t descriptor_set; uint32_t binding; }`.
struct DescriptorSetAndBinding;
}  // namespace opt

// A list of passes, which run in the order of registration. Separate optimizers may run on separate threads at once.
// Once any pass is registered with `preserve_interface`, all passes keep the unused variables of entry points.
class Optimizer {
 public:
  // A pass that is ready for registration.
  struct PassToken {
    struct Impl;

    PassToken(std::unique_ptr<Impl> impl);
    // Spirula cannot run a pass of the caller's own, so Run fails if this token is registered.
    PassToken(std::unique_ptr<opt::Pass>&& pass);
    PassToken(PassToken&& other);
    PassToken& operator=(PassToken&& other);
    ~PassToken();

    std::unique_ptr<Impl> impl_;
  };

  explicit Optimizer(spv_target_env env);
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  ~Optimizer();

  void SetTargetEnv(spv_target_env env);
  void SetMessageConsumer(MessageConsumer consumer);
  const MessageConsumer& consumer() const;

  Optimizer& RegisterPass(PassToken&& pass);
  // -O, -Os and --legalize-hlsl.
  Optimizer& RegisterPerformancePasses();
  Optimizer& RegisterPerformancePasses(bool preserve_interface);
  Optimizer& RegisterSizePasses();
  Optimizer& RegisterSizePasses(bool preserve_interface);
  Optimizer& RegisterLegalizationPasses();
  Optimizer& RegisterLegalizationPasses(bool preserve_interface);

  // These take flags of `spirula opt`. At the first invalid flag, they report a message and return false.
  bool RegisterPassFromFlag(const std::string& flag);
  bool RegisterPassFromFlag(const std::string& flag, bool preserve_interface);
  bool RegisterPassesFromFlags(const std::vector<std::string>& flags);
  bool RegisterPassesFromFlags(const std::vector<std::string>& flags, bool preserve_interface);
  // Whether `flag` is -O, -Os or of the form --name[=value]. If not, it reports a message.
  bool FlagHasValidForm(const std::string& flag) const;

  // The flags of the registered passes, without dashes and values. The strings live as long as the optimizer.
  std::vector<const char*> GetPassNames() const;

  // Runs the passes. `words` may point into `output`. On failure, it reports a message, leaves `output` unchanged and
  // returns false. By default, the input and the output are validated.
  bool Run(const uint32_t* words, size_t word_count, std::vector<uint32_t>* output) const;
  bool Run(const uint32_t* words, size_t word_count, std::vector<uint32_t>* output, const ValidatorOptions& options,
           bool skip_validation) const;
  bool Run(const uint32_t* words, size_t word_count, std::vector<uint32_t>* output,
           spv_optimizer_options options) const;

  // Unless `stream` is null, Run writes the disassembly after each stage, or the time of each stage, to it.
  Optimizer& SetPrintAll(std::ostream* stream);
  Optimizer& SetTimeReport(std::ostream* stream);
  // Makes Run validate the module after each stage.
  Optimizer& SetValidateAfterAll(bool enabled);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

// The passes without parameters.
#define SPIRULA_PASS(factory, flag) Optimizer::PassToken factory();
#include "pass_factories.inc"
#undef SPIRULA_PASS

// These three change nothing. Every pass keeps line information current.
Optimizer::PassToken CreateNullPass();
Optimizer::PassToken CreatePropagateLineInfoPass();
Optimizer::PassToken CreateRedundantLineInfoElimPass();

// --eliminate-dead-code-aggressive. `remove_outputs` adds --remove-unused-outputs.
Optimizer::PassToken CreateAggressiveDCEPass(bool preserve_interface);
Optimizer::PassToken CreateAggressiveDCEPass(bool preserve_interface, bool remove_outputs);

// --analyze-live-input, which adds to the two sets, and --eliminate-dead-output-stores, which reads them for the
// preceding stage. The sets are accessed during Run.
Optimizer::PassToken CreateAnalyzeLiveInputPass(std::unordered_set<uint32_t>* live_locations,
                                                std::unordered_set<uint32_t>* live_built_ins);
Optimizer::PassToken CreateEliminateDeadOutputStoresPass(std::unordered_set<uint32_t>* live_locations,
                                                         std::unordered_set<uint32_t>* live_built_ins);

// Sets default values by SpecId: as literals, or as words with the least significant first.
Optimizer::PassToken CreateSetSpecConstantDefaultValuePass(const std::unordered_map<uint32_t, std::string>& literals);
Optimizer::PassToken CreateSetSpecConstantDefaultValuePass(
    const std::unordered_map<uint32_t, std::vector<uint32_t>>& bit_patterns);

// --convert-to-sampled-image
Optimizer::PassToken CreateConvertToSampledImagePass(const std::vector<opt::DescriptorSetAndBinding>& bindings);
// --loop-fission
Optimizer::PassToken CreateLoopFissionPass(size_t register_threshold);
// --loop-fusion
Optimizer::PassToken CreateLoopFusionPass(size_t max_register_count);
// --loop-unroll, or else --loop-unroll-partial
Optimizer::PassToken CreateLoopUnrollPass(bool fully_unroll, int factor = 0);
// --modify-maximal-reconvergence
Optimizer::PassToken CreateModifyMaximalReconvergencePass(bool add);
// --reduce-load-size
Optimizer::PassToken CreateReduceLoadSizePass(double used_fraction = 0.9);
// --scalar-replacement, where 0 means no limit
Optimizer::PassToken CreateScalarReplacementPass(uint32_t max_element_count = 0);
// --struct-packing
Optimizer::PassToken CreateStructPackingPass(const char* struct_name, const char* rule);
// --switch-descriptorset
Optimizer::PassToken CreateSwitchDescriptorSetPass(uint32_t old_set, uint32_t new_set);

}  // namespace spvtools

#endif
