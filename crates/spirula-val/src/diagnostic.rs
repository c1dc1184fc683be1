//! The errors that the validator reports, and the macros with which a rule fails.
//!
//! A message is formatted only after its rule has failed. A rule can specify a VUID and a category, in this order:
//!
//! ```text
//! ensure!(ty.is_block, vuid = "StandaloneSpirv-Location-04916", category = Id, "{} needs a Location", IdOperand(id));
//! ```
//!
//! The VUID is a format string without the `VUID-` prefix. The category is a variant of [`ErrorCategory`], and defaults
//! to that of the constant `FAMILY` in the rule's file.

use crate::family::{ErrorCategory, RuleFamily};
use crate::message::Message;
use spirula_grammar::Op;
use spirula_ir::Id;
use std::fmt;

/// One violated rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// The family of the rule.
    pub family: RuleFamily,
    /// The kind of error.
    pub category: ErrorCategory,
    /// The rule's identifier in the Vulkan specification, if it has one.
    pub vuid: Option<String>,
    /// The description of the error.
    pub message: Message,
    /// The invalid instruction, unless the rule applies to the module as a whole.
    pub instruction: Option<Id>,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{}]", self.message, self.vuid.as_deref().unwrap_or(self.family.name()))
    }
}

impl std::error::Error for Diagnostic {}

/// The failure of a rule, before it is attributed to an instruction.
pub(crate) struct Violation {
    family: RuleFamily,
    category: Option<ErrorCategory>,
    vuid: Option<String>,
    pub message: Message,
}

/// The result of a rule. The error is boxed so that success is returned in registers.
pub(crate) type Check<T = ()> = Result<T, Box<Violation>>;

impl Violation {
    #[cold]
    #[inline(never)]
    pub fn new(
        family: RuleFamily,
        category: Option<ErrorCategory>,
        vuid: Option<&dyn fmt::Display>,
        message: fmt::Arguments<'_>,
    ) -> Box<Self> {
        let vuid = vuid.map(|vuid| format!("VUID-{vuid}"));
        Box::new(Self { family, category, vuid, message: Message::new(message) })
    }

    pub fn with_category(mut self: Box<Self>, category: ErrorCategory) -> Box<Self> {
        self.category = Some(category);
        self
    }

    /// Attributes the violation to `instruction`, whose opcode is `op`.
    pub fn into_diagnostic(self, instruction: Option<Id>, op: Op) -> Diagnostic {
        let Self { family, category, vuid, message } = self;
        let category = category.unwrap_or_else(|| family.get_default_category(op));
        Diagnostic { family, category, vuid, message, instruction }
    }
}

/// Fails the current rule with a formatted message.
macro_rules! fail {
    (@option) => { None };
    (@option $value:expr) => { Some($value) };
    ($(vuid = $vuid:literal,)? $(category = $category:ident,)? $format:literal $($arguments:tt)*) => {
        return Err($crate::diagnostic::Violation::new(
            self::FAMILY,
            $crate::diagnostic::fail!(@option $($crate::family::ErrorCategory::$category)?),
            $crate::diagnostic::fail!(@option $(&format_args!($vuid))?),
            format_args!($format $($arguments)*),
        ))
    };
}

/// Fails the current rule unless the condition is true.
macro_rules! ensure {
    ($condition:expr, $($violation:tt)+) => {{
        let is_satisfied: bool = $condition;
        if !is_satisfied {
            $crate::diagnostic::fail!($($violation)+);
        }
    }};
}

pub(crate) use {ensure, fail};
