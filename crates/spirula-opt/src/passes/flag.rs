//! The command-line flag of a pass.

use spirula_grammar::{FlagSpec, FlagValue};

use super::Pass;
use crate::ArgumentError;

/// The difference of a pass that has no flag in `spirv-opt`.
pub(super) const ONLY_IN_CPP: &str = "SPIRV-Tools has it only in C++";

/// Builds a pass from the value of its flag. An omitted optional value is the empty string.
type ValueParser = fn(&str) -> Result<Pass, ArgumentError>;

#[derive(Clone, Debug)]
enum PassFactory {
    Constant(Pass),
    Parser(ValueParser),
}

/// One flag of a pass, with the data that the documentation and the C++ interface derive from.
#[derive(Clone, Debug)]
pub struct PassFlag {
    /// The name, value syntax and help text.
    pub spec: FlagSpec,
    /// The function of `spirv-tools/optimizer.hpp` that creates the same pass, if there is one.
    pub cpp_factory: Option<&'static str>,
    /// How the pass differs from that of `spirv-opt`, as Markdown for `docs/flags.md`. It may be empty.
    pub difference: &'static str,
    factory: PassFactory,
}

impl PassFlag {
    fn new(spec: FlagSpec, factory: PassFactory) -> Self {
        Self { spec, cpp_factory: None, difference: "", factory }
    }

    /// A flag without a value, which selects `pass`.
    pub(super) fn switch(name: &'static str, pass: impl Into<Pass>, help: &'static str) -> Self {
        Self::new(FlagSpec::switch(name, help), PassFactory::Constant(pass.into()))
    }

    /// A flag that requires a value.
    pub(super) fn with_value(
        name: &'static str,
        placeholder: &'static str,
        help: &'static str,
        parser: ValueParser,
    ) -> Self {
        Self::new(FlagSpec::with_value(name, placeholder, help), PassFactory::Parser(parser))
    }

    /// A flag whose value may be omitted.
    pub(super) fn with_optional_value(
        name: &'static str,
        placeholder: &'static str,
        help: &'static str,
        parser: ValueParser,
    ) -> Self {
        Self::new(FlagSpec::with_optional_value(name, placeholder, help), PassFactory::Parser(parser))
    }

    pub(super) fn with_cpp_factory(self, name: &'static str) -> Self {
        Self { cpp_factory: Some(name), ..self }
    }

    pub(super) fn with_difference(self, difference: &'static str) -> Self {
        Self { difference, ..self }
    }

    pub(super) fn parse(&self, argument: Option<&str>) -> Result<Pass, ArgumentError> {
        match (self.spec.value, argument, &self.factory) {
            (FlagValue::None, Some(_), _) => Err(ArgumentError::Unexpected),
            (FlagValue::Required(placeholder), None, _) => Err(ArgumentError::Missing(placeholder)),
            (_, _, PassFactory::Constant(pass)) => Ok(pass.clone()),
            (_, _, PassFactory::Parser(parser)) => parser(argument.unwrap_or_default()),
        }
    }
}
