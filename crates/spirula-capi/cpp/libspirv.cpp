// Context and SpirvTools, over the C interface.

#include <utility>

#include "bridge.h"

namespace spvtools {

using spirula::CallAndReport;
using spirula::CatchException;

Context::Context(spv_target_env env) : context_(spvContextCreate(env)) {}

Context::Context(Context&& other) : context_(std::exchange(other.context_, nullptr)) {}

Context& Context::operator=(Context&& other) {
  spvContextDestroy(std::exchange(context_, std::exchange(other.context_, nullptr)));
  return *this;
}

Context::~Context() { spvContextDestroy(context_); }

void Context::SetMessageConsumer(MessageConsumer consumer) {
  const auto consume = [](void* data, const spv_position_t* position, const char* message) {
    const auto& target = *static_cast<MessageConsumer*>(data);
    if (target) CatchException([&] { target(SPV_MSG_ERROR, "input", *position, message); });
  };
  const auto destroy = [](void* data) { delete static_cast<MessageConsumer*>(data); };
  spirulaContextSetConsumer(context_, new MessageConsumer(std::move(consumer)), consume, destroy);
}

spv_context& Context::CContext() { return context_; }

const spv_context& Context::CContext() const { return context_; }

struct SpirvTools::Impl {
  Context context;
  MessageConsumer consumer;
};

SpirvTools::SpirvTools(spv_target_env env) : impl_(new Impl{Context(env), nullptr}) {}

SpirvTools::~SpirvTools() = default;

bool SpirvTools::IsValid() const { return impl_->context.CContext() != nullptr; }

void SpirvTools::SetMessageConsumer(MessageConsumer consumer) { impl_->consumer = std::move(consumer); }

bool SpirvTools::Assemble(const std::string& text, std::vector<uint32_t>* binary, uint32_t options) const {
  return Assemble(text.data(), text.size(), binary, options);
}

bool SpirvTools::Assemble(const char* text, size_t length, std::vector<uint32_t>* binary, uint32_t options) const {
  spv_binary result = nullptr;
  const bool succeeded = CallAndReport(impl_->consumer, [&](spv_diagnostic* diagnostic) {
    return spvTextToBinaryWithOptions(impl_->context.CContext(), text, length, options, &result, diagnostic);
  });
  spirula::TakeWords(result, binary);
  return succeeded;
}

bool SpirvTools::Disassemble(const std::vector<uint32_t>& binary, std::string* text, uint32_t options) const {
  return Disassemble(binary.data(), binary.size(), text, options);
}

bool SpirvTools::Disassemble(const uint32_t* words, size_t word_count, std::string* text, uint32_t options) const {
  spv_text result = nullptr;
  const bool succeeded = CallAndReport(impl_->consumer, [&](spv_diagnostic* diagnostic) {
    return spvBinaryToText(impl_->context.CContext(), words, word_count, options, &result, diagnostic);
  });
  const spirula::Owner<spv_text_t> owner(result, spvTextDestroy);
  if (result && text) text->assign(result->str, result->length);
  return succeeded;
}

bool SpirvTools::Parse(const std::vector<uint32_t>& binary, const HeaderParser& on_header,
                       const InstructionParser& on_instruction, spv_diagnostic* diagnostic) {
  struct State {
    const HeaderParser& on_header;
    const InstructionParser& on_instruction;
    std::exception_ptr exception;
  } state{on_header, on_instruction, nullptr};
  const auto forward_header = [](void* data, spv_endianness_t endianness, uint32_t magic, uint32_t version,
                                 uint32_t generator, uint32_t bound, uint32_t reserved) {
    auto& target = *static_cast<State*>(data);
    spv_result_t status = SPV_ERROR_INTERNAL;
    target.exception =
        CatchException([&] { status = target.on_header(endianness, {magic, version, generator, bound, reserved}); });
    return status;
  };
  const auto forward_instruction = [](void* data, const spv_parsed_instruction_t* instruction) {
    auto& target = *static_cast<State*>(data);
    spv_result_t status = SPV_ERROR_INTERNAL;
    target.exception = CatchException([&] { status = target.on_instruction(*instruction); });
    return status;
  };
  const bool succeeded = CallAndReport(impl_->consumer, [&](spv_diagnostic* own_diagnostic) {
    return spvBinaryParse(impl_->context.CContext(), &state, binary.data(), binary.size(),
                          on_header ? +forward_header : nullptr, on_instruction ? +forward_instruction : nullptr,
                          diagnostic ? diagnostic : own_diagnostic);
  });
  if (state.exception) std::rethrow_exception(state.exception);
  return succeeded;
}

bool SpirvTools::Validate(const std::vector<uint32_t>& binary) const { return Validate(binary.data(), binary.size()); }

bool SpirvTools::Validate(const uint32_t* words, size_t word_count) const {
  return Validate(words, word_count, nullptr);
}

bool SpirvTools::Validate(const uint32_t* words, size_t word_count, spv_validator_options options) const {
  spv_const_binary_t binary{words, word_count};
  return CallAndReport(impl_->consumer, [&](spv_diagnostic* diagnostic) {
    return spvValidateWithOptions(impl_->context.CContext(), options, &binary, diagnostic);
  });
}

}  // namespace spvtools
