//! The validator and its options.

use crate::context::Context;
use crate::owned::Diagnostic;
use crate::{Failure, Out, Status, borrow_slice, run_with_diagnostic};
use spirula::{DescriptorLayout, ValidateOptions};

/// `spv_validator_options_t`. The environment comes from the context.
#[derive(Default)]
pub struct ValidatorOptions {
    pub rules: ValidateOptions,
    numeric_ids: bool,
}

/// `spv_const_binary_t`.
#[repr(C)]
struct Words {
    start: *const u32,
    len: usize,
}

/// Exports functions that take an object first, and do nothing if it is null.
macro_rules! setters {
    ($object:ident: $type:ty; $($name:ident($($parameter:ident: $kind:ty),*) => $effect:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($object: Option<&mut $type>, $($parameter: $kind),*) {
            if let Some($object) = $object {
                $effect;
            }
        }
    )*};
}
pub(crate) use setters;

#[unsafe(no_mangle)]
extern "C" fn spvValidatorOptionsCreate() -> Box<ValidatorOptions> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn spvValidatorOptionsDestroy(_: Option<Box<ValidatorOptions>>) {}

setters! { options: ValidatorOptions;
    spvValidatorOptionsSetUniversalLimit(limit_kind: u32, value: u32) => set_limit(&mut options.rules, limit_kind, value);
    spvValidatorOptionsSetRelaxStoreStruct(enabled: bool) => options.rules.relax_struct_store = enabled;
    spvValidatorOptionsSetRelaxLogicalPointer(enabled: bool) => options.rules.relax_logical_pointer = enabled;
    spvValidatorOptionsSetBeforeHlslLegalization(enabled: bool) => options.rules.before_hlsl_legalization = enabled;
    spvValidatorOptionsSetRelaxBlockLayout(enabled: bool) => options.rules.relax_block_layout = enabled;
    spvValidatorOptionsSetUniformBufferStandardLayout(enabled: bool) => options.rules.uniform_buffer_standard_layout = enabled;
    spvValidatorOptionsSetScalarBlockLayout(enabled: bool) => options.rules.scalar_block_layout = enabled;
    spvValidatorOptionsSetWorkgroupScalarBlockLayout(enabled: bool) => options.rules.workgroup_scalar_block_layout = enabled;
    spvValidatorOptionsSetSkipBlockLayout(enabled: bool) => options.rules.skip_block_layout = enabled;
    spvValidatorOptionsSetAllowLocalSizeId(enabled: bool) => options.rules.allow_local_size_id = enabled;
    spvValidatorOptionsSetAllowOffsetTextureOperand(enabled: bool) => options.rules.allow_offset_texture_operand = enabled;
    spvValidatorOptionsSetAllowVulkan32BitBitwise(enabled: bool) => options.rules.allow_vulkan_32_bit_bitwise = enabled;
    spvValidatorOptionsSetFriendlyNames(enabled: bool) => options.numeric_ids = !enabled;
    spvValidatorOptionsSetBufferDescriptorLayout(size: u32, align: u32) => options.rules.buffer_descriptor_layout = make_layout(size, align);
    spvValidatorOptionsSetImageDescriptorLayout(size: u32, align: u32) => options.rules.image_descriptor_layout = make_layout(size, align);
    spvValidatorOptionsSetSamplerDescriptorLayout(size: u32, align: u32) => options.rules.sampler_descriptor_layout = make_layout(size, align);
    spvValidatorOptionsSetTensorDescriptorLayout(size: u32, align: u32) => options.rules.tensor_descriptor_layout = make_layout(size, align);
}

fn make_layout(size: u32, alignment: u32) -> Option<DescriptorLayout> {
    (size > 0 && alignment.is_power_of_two()).then_some(DescriptorLayout { size, alignment })
}

/// `limit_kind` is a `spv_validator_limit`.
fn set_limit(ValidateOptions { limits, .. }: &mut ValidateOptions, limit_kind: u32, value: u32) {
    *match limit_kind {
        0 => &mut limits.struct_members,
        1 => &mut limits.struct_depth,
        2 => &mut limits.local_variables,
        3 => &mut limits.global_variables,
        4 => &mut limits.switch_branches,
        5 => &mut limits.function_args,
        6 => &mut limits.control_flow_nesting_depth,
        7 => &mut limits.access_chain_indexes,
        8 => &mut limits.id_bound,
        _ => return,
    } = value;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn spvValidateWithOptions(
    context: Option<&Context>,
    options: Option<&ValidatorOptions>,
    binary: Option<&Words>,
    diagnostic: Out<Diagnostic>,
) -> Status {
    run_with_diagnostic(context, diagnostic, || {
        let env = context.ok_or_else(|| Failure::null("context"))?.env;
        let binary = binary.ok_or_else(|| Failure::null("binary"))?;
        let rules = ValidateOptions { env, ..options.map(|options| options.rules.clone()).unwrap_or_default() };
        // SAFETY: the caller's contract.
        let words = unsafe { borrow_slice(binary.start, binary.len) };
        let result = match options {
            Some(ValidatorOptions { numeric_ids: true, .. }) => spirula::validate_with_numeric_ids(words, &rules),
            _ => spirula::validate(words, &rules),
        };
        let Err(invalid) = result else { return Ok(()) };
        let first = &invalid.findings[0];
        let offset = first.instruction.as_ref().map_or(0, |(offset, _)| *offset);
        Err(Failure::new(crate::status::get_status(first.category), offset, first))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn spvValidate(
    context: Option<&Context>,
    binary: Option<&Words>,
    diagnostic: Out<Diagnostic>,
) -> Status {
    // SAFETY: the same contract.
    unsafe { spvValidateWithOptions(context, None, binary, diagnostic) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn spvValidateBinary(
    context: Option<&Context>,
    start: *const u32,
    len: usize,
    diagnostic: Out<Diagnostic>,
) -> Status {
    // SAFETY: the same contract.
    unsafe { spvValidateWithOptions(context, None, Some(&Words { start, len }), diagnostic) }
}
