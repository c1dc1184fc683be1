// Calls every public C++ function of SPIRV-Tools, and prints what must not depend on the implementation.
// Its arguments are the assembly files of a vertex shader and of its fragment shader.

#include <fstream>
#include <iostream>
#include <set>
#include <sstream>
#include <thread>
#include <utility>

#include "spirv-tools/linker.hpp"
#include "spirv-tools/optimizer.hpp"

namespace spvtools::opt {
struct DescriptorSetAndBinding {
  uint32_t descriptor_set, binding;
};
}  // namespace spvtools::opt

using namespace spvtools;
using Words = std::vector<uint32_t>;

#define PRINT(expression) std::cout << #expression << ": " << (expression) << std::endl

constexpr spv_target_env kEnv = SPV_ENV_VULKAN_1_1;
static int error_count = 0;

static void CountError(spv_message_level_t level, const char*, const spv_position_t&, const char*) {
  error_count += level <= SPV_MSG_ERROR;
}

static bool TakeErrors() { return std::exchange(error_count, 0) > 0; }

static Words AssembleFile(const char* path) {
  std::stringstream text;
  text << std::ifstream(path).rdbuf();
  Words words;
  PRINT(SpirvTools(kEnv).Assemble(text.str(), &words));
  return words;
}

static bool Contains(const Words& words, const char* expected) {
  std::string text;
  return SpirvTools(kEnv).Disassemble(words, &text) && text.find(expected) != std::string::npos;
}

static bool RunPass(Optimizer::PassToken pass, Words& words) {
  return Optimizer(kEnv).RegisterPass(std::move(pass)).Run(words.data(), words.size(), &words) &&
         SpirvTools(kEnv).Validate(words);
}

static void TestTools(const Words& module) {
  SpirvTools tools(kEnv);
  tools.SetMessageConsumer(CountError);
  PRINT(tools.IsValid());
  std::string text;
  PRINT(tools.Disassemble(module.data(), module.size(), &text));
  std::cout << text;
  Words words;
  PRINT(!tools.Assemble("OpNothing", 9, &words) && TakeErrors());
  PRINT(tools.Validate(module.data(), module.size(), ValidatorOptions()));
  PRINT(!tools.Validate(module.data(), module.size() - 1) && TakeErrors());
  size_t sum = 0;
  const auto add_bound = [&](spv_endianness_t, const spv_parsed_header_t& header) { return sum += header.bound, SPV_SUCCESS; };
  const auto add_opcode = [&](const spv_parsed_instruction_t& parsed) { return sum += parsed.opcode, SPV_SUCCESS; };
  PRINT(tools.Parse(module, add_bound, add_opcode));
  PRINT(sum);
}

static void TestLinker(const Words& vertex, const Words& fragment) {
  Context first(kEnv), context(SPV_ENV_UNIVERSAL_1_0);
  first.SetMessageConsumer(CountError);
  context = Context(std::move(first));
  Words linked;
  PRINT(Link(context, {vertex, fragment}, &linked));
  PRINT(Contains(linked, "OpEntryPoint Vertex") && Contains(linked, "OpEntryPoint Fragment"));
  PRINT(Link(context, nullptr, nullptr, 0, &linked));
  PRINT(TakeErrors());
  PRINT(spvValidateBinary(context.CContext(), vertex.data(), 3, nullptr) != SPV_SUCCESS && TakeErrors());
  PRINT(std::as_const(context).CContext() != nullptr);
}

static void TestOptimizer(const Words& module) {
  Optimizer optimizer(SPV_ENV_UNIVERSAL_1_0);
  optimizer.SetTargetEnv(kEnv);
  optimizer.SetMessageConsumer(CountError);
  PRINT(bool(optimizer.consumer()));
  PRINT(optimizer.FlagHasValidForm("--strip-debug") && !optimizer.FlagHasValidForm("strip") && TakeErrors());
  PRINT(!optimizer.RegisterPassFromFlag("--no-such-pass") && TakeErrors());
  PRINT(optimizer.RegisterPassFromFlag("--strip-debug", true) && optimizer.RegisterPassesFromFlags({"--ccp"}));
  for (const char* name : optimizer.GetPassNames()) PRINT(name);
  PRINT(optimizer.RegisterPassesFromFlags({"-O"}, true));
  optimizer.RegisterLegalizationPasses().RegisterPerformancePasses().RegisterSizePasses();
  optimizer.RegisterLegalizationPasses(true).RegisterPerformancePasses(true).RegisterSizePasses(true);
  Words output;
  PRINT(optimizer.Run(module.data(), module.size(), &output, ValidatorOptions(), true));
  PRINT(!optimizer.Run(module.data(), module.size() - 1, &output) && TakeErrors());
  std::ostringstream listing, times;
  optimizer.SetPrintAll(&listing).SetTimeReport(&times).SetValidateAfterAll(true);
  optimizer.RegisterPerformancePasses();
  PRINT(optimizer.Run(module.data(), module.size(), &output, OptimizerOptions()));
  PRINT(listing.str().find("OpEntryPoint") != std::string::npos);

  Words results[4];
  std::vector<std::thread> threads;
  for (Words& result : results) {
    threads.emplace_back([&] { Optimizer(kEnv).RegisterSizePasses().Run(module.data(), module.size(), &result); });
  }
  for (std::thread& thread : threads) thread.join();
  for (const Words& result : results) PRINT(!result.empty() && result == results[0]);
}

static void TestFactories(const Words& module) {
  Words words;
#define TEST_PASS(call) PRINT(RunPass(call, words = module));
  // SPIRV-Tools fails to split the output array of `module`, so that pass gets one without outputs.
  Words empty;
  SpirvTools(kEnv).Assemble(R"(OpCapability Shader OpMemoryModel Logical GLSL450 OpEntryPoint Vertex %main "main"
      %void = OpTypeVoid %type = OpTypeFunction %void %main = OpFunction %void None %type %entry = OpLabel
      OpReturn OpFunctionEnd)", &empty);
#define SPIRULA_PASS(factory, flag) \
  PRINT(RunPass(factory(), words = std::string(flag) == "--interface-variable-scalar-replacement" ? empty : module));
#include "../../crates/spirula-capi/include/spirv-tools/pass_factories.inc"
  TEST_PASS(CreateNullPass())
  TEST_PASS(CreatePropagateLineInfoPass())
  TEST_PASS(CreateRedundantLineInfoElimPass())
  TEST_PASS(CreateAggressiveDCEPass(true))
  TEST_PASS(CreateSetSpecConstantDefaultValuePass(std::unordered_map<uint32_t, std::string>{{1, "2"}}))
  TEST_PASS(CreateSetSpecConstantDefaultValuePass(std::unordered_map<uint32_t, Words>{{1, Words{2}}}))
  TEST_PASS(CreateConvertToSampledImagePass({{7, 7}}))
  TEST_PASS(CreateLoopFissionPass(4))
  TEST_PASS(CreateLoopFusionPass(4))
  TEST_PASS(CreateLoopUnrollPass(true))
  TEST_PASS(CreateLoopUnrollPass(false, 2))
  TEST_PASS(CreateModifyMaximalReconvergencePass(true))
  TEST_PASS(CreateReduceLoadSizePass(1.1))
  TEST_PASS(CreateScalarReplacementPass())
  TEST_PASS(CreateStructPackingPass("U", "std140"))
  Optimizer::PassToken token = CreateNullPass();
  token = CreateSwitchDescriptorSetPass(0, 3);
  PRINT(RunPass(std::move(token), words = module) && Contains(words, "DescriptorSet 3"));
}

// The sequence of calls with which glslang trims a stage for the next one.
static void TestStages(Words vertex, Words fragment) {
  std::unordered_set<uint32_t> locations, built_ins;
  PRINT(RunPass(CreateAnalyzeLiveInputPass(&locations, &built_ins), fragment));
  for (uint32_t location : std::set<uint32_t>(locations.begin(), locations.end())) PRINT(location);
  locations.insert(3);
  PRINT(RunPass(CreateEliminateDeadOutputStoresPass(&locations, &built_ins), vertex));
  PRINT(RunPass(CreateAggressiveDCEPass(false, true), vertex));
  PRINT(Contains(vertex, "Location 1"));
  PRINT(Contains(vertex, " Cos "));
  PRINT(Contains(vertex, "Location 7"));
}

int main(int argument_count, char** arguments) {
  if (argument_count != 3) return 2;
  const Words vertex = AssembleFile(arguments[1]), fragment = AssembleFile(arguments[2]);
  TestTools(vertex);
  TestLinker(vertex, fragment);
  TestOptimizer(vertex);
  TestFactories(vertex);
  TestStages(vertex, fragment);
}
