//! The description of a command-line flag, shared by the flag tables of the optimizer, the validator and the command.

/// The name, value syntax and help text of one flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FlagSpec {
    /// The flag, including its dashes.
    pub name: &'static str,
    /// Whether the flag takes a value.
    pub value: FlagValue,
    /// One line of help, without a final period.
    pub help: &'static str,
}

/// Whether a flag takes a value. The string is the value's placeholder in the help, such as `FILE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagValue {
    /// `--flag`.
    None,
    /// `--flag` or `--flag=VALUE`.
    Optional(&'static str),
    /// `--flag VALUE` or `--flag=VALUE`.
    Required(&'static str),
}

impl FlagSpec {
    /// A flag without a value.
    pub const fn switch(name: &'static str, help: &'static str) -> Self {
        Self { name, value: FlagValue::None, help }
    }

    /// A flag that requires a value.
    pub const fn with_value(name: &'static str, placeholder: &'static str, help: &'static str) -> Self {
        Self { name, value: FlagValue::Required(placeholder), help }
    }

    /// A flag whose value may be omitted.
    pub const fn with_optional_value(name: &'static str, placeholder: &'static str, help: &'static str) -> Self {
        Self { name, value: FlagValue::Optional(placeholder), help }
    }
}
