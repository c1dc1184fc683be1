//! Validation as one call, with errors that people can read: friendly names, the instruction, and the shader's own
//! line.
//!
//! A valid module costs only the reader and the validator. Names and source text are looked at only after an error.

use crate::ValidateOptions;
use crate::source::{SourceLines, SourcePosition, truncate_excerpt};
use spirula_ir::{Module, ReadError, ReadErrorKind};
use spirula_text::{HEADER_WORDS, Printer, native_order};
use spirula_val::{Diagnostic, ErrorCategory, RuleFamily};
use std::fmt;

/// Checks a module of either byte order, and returns every independent error.
///
/// ```
/// use spirula::{TargetEnv, ValidateOptions};
///
/// let shader = spirula::load(include_bytes!("../tests/files/answer.spvasm"), TargetEnv::Vulkan1_2)?;
/// spirula::validate(&shader, &ValidateOptions::new(TargetEnv::Vulkan1_2))?;
///
/// let invalid = spirula::validate(&shader, &ValidateOptions::new(TargetEnv::Vulkan1_0)).unwrap_err();
/// assert_eq!(invalid.findings[0].message, "vulkan1.0 does not accept SPIR-V 1.3");
/// # Ok::<(), spirula::Error>(())
/// ```
pub fn validate(words: &[u32], options: &ValidateOptions) -> Result<(), Invalid> {
    validate_with_printer(words, options, Printer::new)
}

/// As [`validate`], but findings show ids as numbers instead of friendly names.
pub fn validate_with_numeric_ids(words: &[u32], options: &ValidateOptions) -> Result<(), Invalid> {
    validate_with_printer(words, options, Printer::with_numeric_ids)
}

/// As [`validate`], and then reports each capability, extension and workgroup limit that `device` lacks.
///
/// Features of the device that relax a rule, such as `scalarBlockLayout`, count as set in `options`.
#[cfg(feature = "serde")]
pub fn validate_for_device(
    words: &[u32],
    options: &ValidateOptions,
    device: &crate::DeviceProfile,
) -> Result<(), Invalid> {
    let mut options = options.clone();
    for (option, feature) in [
        (&mut options.scalar_block_layout, "scalarBlockLayout"),
        (&mut options.uniform_buffer_standard_layout, "uniformBufferStandardLayout"),
        (&mut options.workgroup_scalar_block_layout, "workgroupMemoryExplicitLayoutScalarBlockLayout"),
        (&mut options.allow_local_size_id, "maintenance4"),
        (&mut options.allow_offset_texture_operand, "maintenance8"),
        (&mut options.allow_vulkan_32_bit_bitwise, "maintenance9"),
    ] {
        *option |= device.has_feature(feature);
    }
    let module = Module::read(words).map_err(|error| describe_read_error(words, error, Printer::new))?;
    check(&module, words, &options)?;
    let make_diagnostic = |unmet: spirula_reflect::UnmetRequirement| Diagnostic {
        family: RuleFamily::Device,
        category: ErrorCategory::Capability,
        vuid: Some(format!("VUID-{}", unmet.vuid)),
        message: unmet.message.into(),
        instruction: unmet.instruction,
    };
    let unmet = device.find_unmet_requirements(&module).into_iter().take(spirula_val::MAX_DIAGNOSTICS);
    let diagnostics: Vec<_> = unmet.map(make_diagnostic).collect();
    if diagnostics.is_empty() { Ok(()) } else { Err(describe_diagnostics(&module, words, diagnostics, Printer::new)) }
}

/// A constructor of [`Printer`], which selects how findings show ids.
type MakePrinter = fn(&[u32]) -> Printer;

fn validate_with_printer(words: &[u32], options: &ValidateOptions, make_printer: MakePrinter) -> Result<(), Invalid> {
    let module = Module::read(words).map_err(|error| describe_read_error(words, error, make_printer))?;
    spirula_val::validate(&module, options)
        .map_err(|diagnostics| describe_diagnostics(&module, words, diagnostics, make_printer))
}

/// Why a module is invalid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", findings.iter().map(Finding::to_string).collect::<Vec<_>>().join("\n"))]
#[non_exhaustive]
pub struct Invalid {
    /// At least one error, in the order of the module.
    pub findings: Vec<Finding>,
}

/// One violated rule.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The family of the rule, such as `memory`; `binary` if the module could not be read.
    pub rule: &'static str,
    /// The kind of error, which selects the status code of the C interface.
    pub category: ErrorCategory,
    /// The rule's identifier in the Vulkan specification, if it has one.
    pub vuid: Option<String>,
    /// What is wrong, with friendly names for ids.
    pub message: String,
    /// The position of the instruction at fault, in words, and its disassembly.
    pub instruction: Option<(usize, String)>,
    /// Where the instruction came from, if the module has debug information.
    pub source: Option<SourcePosition>,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{}", self.message, self.rule)?;
        self.vuid.iter().try_for_each(|vuid| write!(f, ", {vuid}"))?;
        f.write_str("]")?;
        self.instruction.iter().try_for_each(|(offset, text)| write!(f, "\n  word {offset}: {text}"))?;
        self.source.iter().try_for_each(|source| write!(f, "\n  {source}"))
    }
}

/// Validates `module`, which was just read from `words`.
pub(crate) fn check(module: &Module, words: &[u32], options: &ValidateOptions) -> Result<(), Invalid> {
    spirula_val::validate(module, options)
        .map_err(|diagnostics| describe_diagnostics(module, words, diagnostics, Printer::new))
}

#[cold]
fn describe_read_error(words: &[u32], error: ReadError, make_printer: MakePrinter) -> Invalid {
    use ReadErrorKind::*;
    let (category, mut message, mut instruction) = (ErrorCategory::from(&error), error.to_string(), None);
    if let ReadError::Instruction { offset, problem, .. } = error {
        let words = native_order(words);
        let printer = make_printer(&words);
        message = problem.to_string();
        if let OutOfBound(id) | Redefined(id) | Undefined(id) | UsedEarly(id) | Foreign(id) | WrongKind(id, _) = problem
        {
            message = message.replacen(&format!("%{id}"), &format!("%{}", printer.names().name(id)), 1);
        }
        instruction = Some((offset, truncate_excerpt(&printer.instruction(&words[offset..]))));
    }
    Invalid {
        findings: vec![Finding {
            rule: RuleFamily::Binary.name(),
            category,
            vuid: None,
            message,
            instruction,
            source: None,
        }],
    }
}

#[cold]
fn describe_diagnostics(
    module: &Module,
    words: &[u32],
    diagnostics: Vec<Diagnostic>,
    make_printer: MakePrinter,
) -> Invalid {
    let words = native_order(words);
    let (printer, sources) = (make_printer(&words), SourceLines::new(module));
    let mut offsets = vec![0; module.id_count()];
    module.source_order().iter().fold(HEADER_WORDS, |offset, id| {
        offsets[id.index()] = offset;
        offset + (words[offset] >> 16) as usize
    });
    let finding = |diagnostic: Diagnostic| Finding {
        rule: diagnostic.family.name(),
        category: diagnostic.category,
        vuid: diagnostic.vuid,
        message: diagnostic.message.format_with_names(|id| truncate_excerpt(&printer.names().name(id))),
        instruction: (diagnostic.instruction.map(|id| offsets[id.index()]))
            .map(|offset| (offset, truncate_excerpt(&printer.instruction(&words[offset..])))),
        source: diagnostic.instruction.and_then(|id| sources.locate(module, id)),
    };
    Invalid { findings: diagnostics.into_iter().map(finding).collect() }
}
