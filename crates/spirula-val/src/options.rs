//! The validator's options, and their command-line flags.

use spirula_grammar::{FlagSpec, TargetEnv};

/// The universal limits of the specification, which a client may raise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Members of one structure.
    pub struct_members: u32,
    /// Structures nested in one another.
    pub struct_depth: u32,
    /// Variables of one function.
    pub local_variables: u32,
    /// Variables outside functions.
    pub global_variables: u32,
    /// Cases of one `OpSwitch`.
    pub switch_branches: u32,
    /// Parameters of one function.
    pub function_args: u32,
    /// Structured constructs nested in one another.
    pub control_flow_nesting_depth: u32,
    /// Indexes of one access chain.
    pub access_chain_indexes: u32,
    /// The id bound in the header.
    pub id_bound: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            struct_members: 16383,
            struct_depth: 255,
            local_variables: 524_287,
            global_variables: 65535,
            switch_branches: 16383,
            function_args: 255,
            control_flow_nesting_depth: 1023,
            access_chain_indexes: 255,
            id_bound: 0x3f_ffff,
        }
    }
}

/// The bytes that one descriptor takes in a descriptor heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DescriptorLayout {
    /// Its size.
    pub size: u32,
    /// Its alignment, a power of two.
    pub alignment: u32,
}

/// The environment, the limits, and the rules to relax. The default is SPIR-V 1.6 with nothing relaxed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// The client API whose rules apply.
    pub env: TargetEnv,
    /// The universal limits.
    pub limits: Limits,
    /// Logical pointers may be stored in variables and returned from functions.
    pub relax_logical_pointer: bool,
    /// Vectors in blocks need only the alignment of their components. Vulkan 1.1 and later imply it.
    pub relax_block_layout: bool,
    /// Uniform buffers may be laid out like storage buffers.
    pub uniform_buffer_standard_layout: bool,
    /// Buffers and push constants need only scalar alignment.
    pub scalar_block_layout: bool,
    /// `Workgroup` blocks need only scalar alignment.
    pub workgroup_scalar_block_layout: bool,
    /// Offsets and strides in blocks are not checked.
    pub skip_block_layout: bool,
    /// A structure may be stored through a pointer to another with the same members and layout.
    pub relax_struct_store: bool,
    /// `LocalSizeId` is allowed before Vulkan 1.3.
    pub allow_local_size_id: bool,
    /// Vulkan allows the `Offset` image operand outside gathers.
    pub allow_offset_texture_operand: bool,
    /// Vulkan allows bit-field instructions on integers of any width.
    pub allow_vulkan_32_bit_bitwise: bool,
    /// Accepts the patterns that legalization removes. It implies `relax_logical_pointer`.
    pub before_hlsl_legalization: bool,
    /// The layout of buffer and acceleration-structure descriptors in a heap, if known.
    pub buffer_descriptor_layout: Option<DescriptorLayout>,
    /// The layout of image and sampled-image descriptors in a heap, if known.
    pub image_descriptor_layout: Option<DescriptorLayout>,
    /// The layout of sampler descriptors in a heap, if known.
    pub sampler_descriptor_layout: Option<DescriptorLayout>,
    /// The layout of tensor descriptors in a heap, if known.
    pub tensor_descriptor_layout: Option<DescriptorLayout>,
}

/// A flag of the validator whose value is missing or malformed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{flag} {problem}")]
pub struct FlagError {
    flag: String,
    problem: String,
}

/// The flags of [`Options::apply_flag`], except `--target-env`.
pub const FLAGS: &[FlagSpec] = &[
    FlagSpec::switch("--relax-logical-pointer", "Allow variables and return values of logical pointer type"),
    FlagSpec::switch("--relax-block-layout", "Align vectors in blocks only as their components, as Vulkan 1.1 does"),
    FlagSpec::switch("--uniform-buffer-standard-layout", "Lay out uniform buffers like storage buffers"),
    FlagSpec::switch("--scalar-block-layout", "Require only scalar alignment in buffers and push constants"),
    FlagSpec::switch("--workgroup-scalar-block-layout", "Require only scalar alignment in Workgroup blocks"),
    FlagSpec::switch("--skip-block-layout", "Do not check offsets and strides"),
    FlagSpec::switch("--relax-struct-store", "Allow storing a structure as another with the same layout"),
    FlagSpec::switch("--allow-localsizeid", "Allow LocalSizeId before Vulkan 1.3"),
    FlagSpec::switch("--allow-offset-texture-operand", "Allow the Offset image operand outside gathers"),
    FlagSpec::switch("--allow-vulkan-32-bit-bitwise", "Allow bit-field instructions on integers of any width"),
    FlagSpec::switch("--before-hlsl-legalization", "Allow the patterns that legalization removes"),
    FlagSpec::with_value("--max-struct-members", "N", "Maximum number of members of a structure [default: 16383]"),
    FlagSpec::with_value("--max-struct-depth", "N", "Maximum nesting depth of structures [default: 255]"),
    FlagSpec::with_value("--max-local-variables", "N", "Maximum number of variables of a function [default: 524287]"),
    FlagSpec::with_value("--max-global-variables", "N", "Maximum number of global variables [default: 65535]"),
    FlagSpec::with_value("--max-switch-branches", "N", "Maximum number of cases of a switch [default: 16383]"),
    FlagSpec::with_value("--max-function-args", "N", "Maximum number of parameters of a function [default: 255]"),
    FlagSpec::with_value(
        "--max-control-flow-nesting-depth",
        "N",
        "Maximum nesting depth of control flow [default: 1023]",
    ),
    FlagSpec::with_value(
        "--max-access-chain-indexes",
        "N",
        "Maximum number of indexes of an access chain [default: 255]",
    ),
    FlagSpec::with_value("--max-id-bound", "N", "Maximum id bound [default: 4194303]"),
    FlagSpec::with_value("--buffer-descriptor-layout", "SIZE:ALIGN", "The layout of buffer descriptors in a heap"),
    FlagSpec::with_value("--image-descriptor-layout", "SIZE:ALIGN", "The layout of image descriptors in a heap"),
    FlagSpec::with_value("--sampler-descriptor-layout", "SIZE:ALIGN", "The layout of sampler descriptors in a heap"),
    FlagSpec::with_value("--tensor-descriptor-layout", "SIZE:ALIGN", "The layout of tensor descriptors in a heap"),
];

/// The field of [`Options`] that a flag sets.
enum Field<'a> {
    Switch(&'a mut bool),
    Limit(&'a mut u32),
    Layout(&'a mut Option<DescriptorLayout>),
    Env(&'a mut TargetEnv),
}

impl Options {
    /// The default options for an environment.
    pub fn new(env: TargetEnv) -> Self {
        Self { env, ..Self::default() }
    }

    /// Applies one command-line argument, and returns whether it was a flag of the validator.
    ///
    /// A flag's value follows `=` in the argument, or else is taken from `next`.
    ///
    /// ```
    /// let mut options = spirula_val::Options::default();
    /// assert_eq!(options.apply_flag("--max-struct-depth", || Some("9".into())), Ok(true));
    /// assert_eq!(options.apply_flag("--target-env=vulkan1.2", || None), Ok(true));
    /// assert_eq!(options.apply_flag("-O", || None), Ok(false));
    /// assert_eq!((options.limits.struct_depth, options.env.name()), (9, "vulkan1.2"));
    /// ```
    pub fn apply_flag(&mut self, argument: &str, next: impl FnOnce() -> Option<String>) -> Result<bool, FlagError> {
        let (flag, inline) = argument.split_once('=').map_or((argument, None), |(flag, value)| (flag, Some(value)));
        let error = |problem: String| FlagError { flag: flag.to_owned(), problem };
        let value = || inline.map(str::to_owned).or_else(next).ok_or_else(|| error("needs a value".into()));
        match self.get_field(flag) {
            None => return Ok(false),
            Some(Field::Switch(_)) if inline.is_some() => return Err(error("takes no value".into())),
            Some(Field::Switch(switch)) => *switch = true,
            Some(Field::Env(env)) => *env = value()?.parse().map_err(|unknown| error(format!("names an {unknown}")))?,
            Some(Field::Limit(limit)) => {
                let text = value()?;
                *limit = text.parse().map_err(|_| error(format!("needs a number below 2^32, not {text:?}")))?;
            }
            Some(Field::Layout(layout)) => {
                let text = value()?;
                let problem = || error(format!("needs SIZE:ALIGNMENT with a power of two to align, not {text:?}"));
                *layout = Some(parse_layout(&text).ok_or_else(problem)?);
            }
        }
        Ok(true)
    }

    fn get_field(&mut self, flag: &str) -> Option<Field<'_>> {
        use Field::*;
        Some(match flag.strip_prefix("--")? {
            "target-env" => Env(&mut self.env),
            "max-struct-members" => Limit(&mut self.limits.struct_members),
            "max-struct-depth" => Limit(&mut self.limits.struct_depth),
            "max-local-variables" => Limit(&mut self.limits.local_variables),
            "max-global-variables" => Limit(&mut self.limits.global_variables),
            "max-switch-branches" => Limit(&mut self.limits.switch_branches),
            "max-function-args" => Limit(&mut self.limits.function_args),
            "max-control-flow-nesting-depth" => Limit(&mut self.limits.control_flow_nesting_depth),
            "max-access-chain-indexes" => Limit(&mut self.limits.access_chain_indexes),
            "max-id-bound" => Limit(&mut self.limits.id_bound),
            "relax-logical-pointer" => Switch(&mut self.relax_logical_pointer),
            "relax-block-layout" => Switch(&mut self.relax_block_layout),
            "uniform-buffer-standard-layout" => Switch(&mut self.uniform_buffer_standard_layout),
            "scalar-block-layout" => Switch(&mut self.scalar_block_layout),
            "workgroup-scalar-block-layout" => Switch(&mut self.workgroup_scalar_block_layout),
            "skip-block-layout" => Switch(&mut self.skip_block_layout),
            "relax-struct-store" => Switch(&mut self.relax_struct_store),
            "allow-localsizeid" => Switch(&mut self.allow_local_size_id),
            "allow-offset-texture-operand" => Switch(&mut self.allow_offset_texture_operand),
            "allow-vulkan-32-bit-bitwise" => Switch(&mut self.allow_vulkan_32_bit_bitwise),
            "before-hlsl-legalization" => Switch(&mut self.before_hlsl_legalization),
            "buffer-descriptor-layout" => Layout(&mut self.buffer_descriptor_layout),
            "image-descriptor-layout" => Layout(&mut self.image_descriptor_layout),
            "sampler-descriptor-layout" => Layout(&mut self.sampler_descriptor_layout),
            "tensor-descriptor-layout" => Layout(&mut self.tensor_descriptor_layout),
            _ => return None,
        })
    }
}

fn parse_layout(text: &str) -> Option<DescriptorLayout> {
    let (size, alignment) = text.split_once(':')?;
    let layout = DescriptorLayout { size: size.parse().ok()?, alignment: alignment.parse().ok()? };
    (layout.size > 0 && layout.alignment.is_power_of_two()).then_some(layout)
}
