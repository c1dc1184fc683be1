// A client of libspirv.h. It prints what must be the same whichever library it is linked to, and asserts the rest.

#include <assert.h>
#include <spirv-tools/libspirv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static spv_result_t on_header(void* data, spv_endianness_t endian, uint32_t magic, uint32_t version, uint32_t generator,
                              uint32_t bound, uint32_t schema) {
  printf("header %d %x %x %x %u %u\n", endian, magic, version, generator, bound, schema);
  return SPV_SUCCESS;
}

static spv_result_t on_instruction(void* data, const spv_parsed_instruction_t* inst) {
  printf("%s %x %u set %d type %u result %u:", spvOpcodeString(inst->opcode), inst->words[0], inst->num_words,
         inst->ext_inst_type, inst->type_id, inst->result_id);
  for (const spv_parsed_operand_t* at = inst->operands; at < inst->operands + inst->num_operands; at++) {
    printf(" %u+%u/%d", at->offset, at->num_words, at->type);
    if (at->number_kind != SPV_NUMBER_NONE) printf("/%d/%u/%d", at->number_kind, at->number_bit_width, at->fp_encoding);
  }
  puts("");
  return SPV_SUCCESS;
}

static spv_result_t stop(void* data, const spv_parsed_instruction_t* inst) { return SPV_REQUESTED_TERMINATION; }

static int messages;
static void on_message(spv_message_level_t level, const char* source, const spv_position_t* position, const char* text) {
  messages += level == SPV_MSG_ERROR && *text;
}

static void environments(void) {
  for (spv_target_env env = 0; env < SPV_ENV_MAX; env++)
    if (env != SPV_ENV_WEBGPU_0) puts(spvTargetEnvDescription(env));
  spv_target_env env;
  assert(spvParseTargetEnv("vulkan1.1spv1.4", &env) && env == SPV_ENV_VULKAN_1_1_SPIRV_1_4);
  assert(!spvParseTargetEnv("metal", &env) && env == SPV_ENV_UNIVERSAL_1_0);
  for (uint32_t vulkan = 0; vulkan < 6; vulkan++)
    for (uint32_t spirv = 0; spirv < 8; spirv++)
      printf("%d ", spvParseVulkanEnv(1 << 22 | vulkan << 12, 1 << 16 | spirv << 8, &env) ? (int)env : -1);
}

static void failures(spv_context context) {
  spv_binary binary = NULL, optimized = NULL;
  spv_diagnostic diagnostic = NULL;
  const char* misspelt = "OpNop\n  OpCapability Shade";
  assert(spvTextToBinary(context, misspelt, strlen(misspelt), &binary, &diagnostic) == SPV_ERROR_INVALID_TEXT);
  assert(diagnostic->isTextSource && diagnostic->position.line == 1 && diagnostic->position.column == 15);
  spvDiagnosticDestroy(diagnostic);

  const char* invalid = "OpCapability Shader OpCapability Linkage OpMemoryModel Logical GLSL450 %t = OpTypeInt 7 0";
  assert(spvTextToBinary(context, invalid, strlen(invalid), &binary, NULL) == SPV_SUCCESS);
  assert(spvValidateBinary(context, binary->code, binary->wordCount, &diagnostic) < 0 && *diagnostic->error);
  spvDiagnosticDestroy(diagnostic);
  assert(spvValidateBinary(context, binary->code, 3, NULL) == SPV_ERROR_INVALID_BINARY);
  assert(spvValidateBinary(context, NULL, 0, NULL) == SPV_ERROR_INVALID_BINARY);
  assert(spvBinaryParse(context, NULL, binary->code, binary->wordCount, NULL, stop, NULL) == SPV_REQUESTED_TERMINATION);

  spv_optimizer_t* optimizer = spvOptimizerCreate(SPV_ENV_UNIVERSAL_1_6);
  spv_optimizer_options options = spvOptimizerOptionsCreate();
  spvOptimizerSetMessageConsumer(optimizer, on_message);
  assert(!spvOptimizerRegisterPassFromFlag(optimizer, "--no-such-pass") && messages == 1);
  assert(spvOptimizerRun(optimizer, binary->code, binary->wordCount, &optimized, options) < 0 && messages == 2);
  spvOptimizerOptionsSetRunValidator(options, false);
  assert(spvOptimizerRun(optimizer, binary->code, binary->wordCount, &optimized, options) == SPV_SUCCESS);
  spvBinaryDestroy(optimized);
  spvOptimizerOptionsDestroy(options);
  spvOptimizerDestroy(optimizer);
  spvBinaryDestroy(binary);
  spvBinaryDestroy(NULL);
}

// Prints the status for each of the common ways to be invalid.
static void statuses(void) {
#define LIBRARY "OpCapability Shader OpCapability Linkage OpMemoryModel Logical GLSL450 "
#define TYPES "%void = OpTypeVoid %fn = OpTypeFunction %void %int = OpTypeInt 32 0 %one = OpConstant %int 1 "
#define BODY(code) LIBRARY TYPES "%bool = OpTypeBool %p = OpUndef %bool %f = OpFunction %void None %fn %a = OpLabel " code " OpFunctionEnd"
  const char* texts[] = {
      "OpCapability Shader OpCapability Linkage",
      "OpCapability Shader OpMemoryModel Logical GLSL450",
      "OpCapability Shader OpCapability Linkage OpCapability RayQueryKHR OpMemoryModel Logical GLSL450",
      "OpCapability Shader OpCapability Linkage OpCapability GroupNonUniform OpMemoryModel Logical GLSL450",
      LIBRARY TYPES "OpCapability Int8",
      LIBRARY "OpDecorate %int Block " TYPES,
      LIBRARY "%pipe = OpTypePipe ReadOnly",
      LIBRARY "!0x0001ffff",
      BODY("%x = OpIAdd %int %one %nothing OpReturn"),
      BODY("%x = OpFAdd %int %one %one OpReturn"),
      BODY("%x = OpLoad %int %one OpReturn"),
      BODY("%x = OpFunctionCall %void %f %one OpReturn"),
      BODY("OpBranchConditional %p %b %c %b = OpLabel OpReturn %c = OpLabel OpReturn"),
      BODY(""),
  };
  spv_context context = spvContextCreate(SPV_ENV_UNIVERSAL_1_0);
  for (size_t index = 0; index < sizeof texts / sizeof *texts; index++) {
    spv_binary binary = NULL;
    assert(spvTextToBinary(context, texts[index], strlen(texts[index]), &binary, NULL) == SPV_SUCCESS);
    printf("status %zu: %d\n", index, spvValidateBinary(context, binary->code, binary->wordCount, NULL));
    spvBinaryDestroy(binary);
  }
  const uint32_t too_new[] = {0x07230203, 0x10300, 0, 1, 0, 0x20011, 1, 0x20011, 5, 0x3000e, 0, 1};
  printf("too new: %d\n", spvValidateBinary(context, too_new, sizeof too_new / 4, NULL));
  spvContextDestroy(context);
  spvReducerOptionsDestroy(spvReducerOptionsCreate());
}

static void module(spv_context context, const char* path) {
  static uint32_t words[1 << 20];
  FILE* file = fopen(path, "rb");
  assert(file);
  spv_const_binary_t input = {words, fread(words, 4, 1 << 20, file)};
  fclose(file);
  assert(spvBinaryParse(context, NULL, words, input.wordCount, on_header, on_instruction, NULL) == SPV_SUCCESS);

  spv_text text = NULL;
  spv_binary again = NULL, optimized = NULL;
  assert(spvBinaryToText(context, words, input.wordCount, SPV_BINARY_TO_TEXT_OPTION_INDENT, &text, NULL) == SPV_SUCCESS);
  puts(text->str);
  assert(!spvTextToBinaryWithOptions(context, text->str, text->length, SPV_TEXT_TO_BINARY_OPTION_PRESERVE_NUMERIC_IDS, &again, NULL));
  assert(again->wordCount == input.wordCount && !memcmp(again->code + 5, words + 5, 4 * (input.wordCount - 5)));
  spvTextDestroy(text);
  spvBinaryDestroy(again);

  spv_validator_options rules = spvValidatorOptionsCreate();
  spvValidatorOptionsSetScalarBlockLayout(rules, true);
  assert(spvValidateWithOptions(context, rules, &input, NULL) == SPV_SUCCESS);

  const char* flags[] = {"--strip-debug", "--compact-ids"};
  spv_optimizer_t* optimizer = spvOptimizerCreate(SPV_ENV_UNIVERSAL_1_6);
  spv_optimizer_options options = spvOptimizerOptionsCreate();
  spvOptimizerOptionsSetValidatorOptions(options, rules);
  spvOptimizerRegisterPerformancePasses(optimizer);
  assert(spvOptimizerRegisterPassesFromFlags(optimizer, flags, 2));
  assert(spvOptimizerRun(optimizer, words, input.wordCount, &optimized, options) == SPV_SUCCESS);
  assert(spvValidateBinary(context, optimized->code, optimized->wordCount, NULL) == SPV_SUCCESS);
  spvBinaryDestroy(optimized);
  spvOptimizerOptionsDestroy(options);
  spvOptimizerDestroy(optimizer);

  spvValidatorOptionsSetUniversalLimit(rules, spv_validator_limit_max_id_bound, 2);
  assert(spvValidateWithOptions(context, rules, &input, NULL) < 0);
  spvValidatorOptionsDestroy(rules);
}

int main(int count, char** paths) {
  spv_context context = spvContextCreate(SPV_ENV_UNIVERSAL_1_6);
  environments();
  failures(context);
  statuses();
  for (int index = 1; index < count; index++) module(context, paths[index]);
  spvContextDestroy(context);
  return 0;
}
