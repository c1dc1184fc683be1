//! The form of a registry row, and the code that runs before and after the function of a pass.

use std::cell::Cell;

use spirula_grammar::Op;
use spirula_ir::Module;
use spirula_reflect::HostReport;

use crate::error::PassResult;
use crate::optimize::{Changes, FunctionContext};
use crate::{Context, Error, Options, Outcome, StageInfo, Steps, Tuning, optimize, resources};

/// Defines an enum of passes from its rows. A row is a variant, whose fields are named even in a tuple variant, with:
///
/// - `run`: an [`Implementation`], which sees the fields by reference;
/// - `flags`: any number of `PassFlag`s.
macro_rules! define_passes {
    (
        $(#[$enum_attribute:meta])*
        pub enum $name:ident;
        $(
            $(#[$variant_attribute:meta])*
            $variant:ident
            $(($($tuple_field:ident: $tuple_type:ty),*))?
            $({ $($(#[$field_attribute:meta])* $field:ident: $field_type:ty,)* })?
            => { run: $implementation:expr, flags: $flags:expr, }
        )*
    ) => {
        $(#[$enum_attribute])*
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum $name {$(
            $(#[$variant_attribute])*
            $variant $(($($tuple_type),*))? $({ $($(#[$field_attribute])* $field: $field_type,)* })?,
        )*}

        impl $name {
            pub(crate) fn get_implementation(&self) -> Implementation<'_> {
                match self {
                    $(Self::$variant $(($($tuple_field),*))? $({ $($field),* })? => $implementation,)*
                }
            }

            pub(crate) fn list_flags() -> Vec<PassFlag> {
                let mut flags = Vec::new();
                $(flags.extend_from_slice(&$flags);)*
                flags
            }
        }
    };
}
pub(super) use define_passes;

bitflags::bitflags! {
    /// What validation, verification and later passes must know about a pass.
    #[derive(Clone, Copy)]
    pub struct Properties: u8 {
        /// The input may be valid only by the rules that hold before HLSL legalization.
        const ACCEPTS_UNLEGALIZED_INPUT = 1 << 0;
        /// The output must be valid by the strict rules, even if the input was not.
        const PRODUCES_LEGAL_OUTPUT = 1 << 1;
        /// The pass intentionally changes the results of a shader.
        const CHANGES_RESULTS = 1 << 2;
        /// Unless the pass creates an instruction, it leaves the code of the functions as it was.
        const KEEPS_CODE = 1 << 3;
        /// The pass sets [`Context::applied_steps`] itself.
        const REPORTS_STEPS = 1 << 4;
    }
}

type PassBody<'p> = dyn Fn(&mut Context) -> Result<(), Error> + 'p;

/// The code and the properties of a pass.
pub struct Implementation<'p> {
    body: Box<PassBody<'p>>,
    pub properties: Properties,
}

impl<'p> Implementation<'p> {
    fn new(body: impl Fn(&mut Context) -> Result<(), Error> + 'p) -> Self {
        Self { body: Box::new(body), properties: Properties::empty() }
    }

    /// The optimizer, which reports several stages.
    pub fn optimizer(steps: Steps, tuning: Tuning) -> Self {
        Self::new(move |context| {
            if context.applied_steps.contains(steps) && tuning == Tuning::default() {
                return Ok(());
            }
            context.applied_steps = Steps::empty();
            optimize::optimize_module_with(context, steps, tuning)
        })
        .with_properties(Properties::REPORTS_STEPS)
    }

    /// Legalization, which is a [rewrite](Self::rewrite) that also returns the steps that its result has had.
    pub fn legalization(
        name: &'static str,
        function: impl Fn(&mut Module, &Options, &mut HostReport) -> PassResult<Steps> + 'p,
    ) -> Self {
        Self::new(move |context| {
            let steps = Cell::new(Steps::empty());
            let rewrite = Implementation::rewrite(name, |module, options, host| {
                function(module, options, host).map(|applied| steps.set(applied))
            });
            rewrite.apply(context)?;
            context.applied_steps = steps.get();
            Ok(())
        })
        .with_properties(Properties::REPORTS_STEPS)
    }

    /// A pass of one stage, whose `function` handles decoration groups and operand aliases itself.
    pub fn basic(
        stage: impl Into<StageInfo>,
        function: impl Fn(&mut Module, &Options, &mut HostReport) -> PassResult + 'p,
    ) -> Self {
        let stage = stage.into();
        Self::new(move |context| run_stage(context, stage, &function))
    }

    /// A pass of `edit/`. `function` sees no decoration groups, and operand aliases are resolved before and after it.
    pub fn edit(
        stage: impl Into<StageInfo>,
        function: impl Fn(&mut Module, &Options, &mut HostReport) -> PassResult + 'p,
    ) -> Self {
        Self::basic(stage, move |module, options, host| {
            run_without_groups(module, &mut |module| {
                module.resolve_all_aliases();
                function(module, options, host)?;
                module.resolve_all_aliases();
                Ok(())
            })
        })
    }

    /// A pass of `rewrite/` or `legalize/`. `function` sees no decoration groups, and no resource array with too many
    /// dimensions. It resolves operand aliases itself.
    pub fn rewrite(
        stage: impl Into<StageInfo>,
        function: impl Fn(&mut Module, &Options, &mut HostReport) -> PassResult + 'p,
    ) -> Self {
        Self::basic(stage, move |module, options, host| {
            run_without_groups(module, &mut |module| {
                resources::limits::check_dimensions(module)?;
                function(module, options, host)
            })
        })
    }

    /// A function-level `step` that restructures loops. If it changes any, the code that it leaves dead is removed.
    pub fn loop_step(name: &'static str, step: impl Fn(&mut FunctionContext) -> Changes + 'p) -> Self {
        const CLEANUP: Steps = Steps::BRANCHES.union(Steps::DEAD_CODE).union(Steps::CONTROL_FLOW);
        Self::edit(name, move |module, options, _| match optimize::apply_loop_step(module, options, name, &step) {
            true => resources::inlining::run_optimizer(module, options, CLEANUP),
            false => Ok(()),
        })
    }

    /// A pass that changes nothing, and whose `function` records its result in the outcome.
    pub fn analysis(name: &'static str, function: impl Fn(&Module, &mut Outcome) -> PassResult + 'p) -> Self {
        Self::new(move |context| {
            run_without_groups(context.module, &mut |module| {
                module.resolve_all_aliases();
                function(module, &mut context.outcome)
            })
            .map_err(|reason| Error::Refused { pass: name, reason })?;
            context.report_stage(name)
        })
    }

    pub fn with_properties(self, properties: Properties) -> Self {
        Self { properties: self.properties | properties, ..self }
    }

    pub fn apply(&self, context: &mut Context) -> Result<(), Error> {
        let id_count = context.module.id_count();
        (self.body)(context)?;
        let keeps_code = self.properties.contains(Properties::KEEPS_CODE) && context.module.id_count() == id_count;
        if !keeps_code && !self.properties.contains(Properties::REPORTS_STEPS) {
            context.applied_steps = Steps::empty();
        }
        Ok(())
    }
}

fn run_stage(
    context: &mut Context,
    stage: StageInfo,
    function: &dyn Fn(&mut Module, &Options, &mut HostReport) -> PassResult,
) -> Result<(), Error> {
    function(context.module, context.options, &mut context.outcome.host)
        .map_err(|reason| Error::Refused { pass: stage.name, reason })?;
    context.report_stage(stage)
}

/// Runs `function` with the decoration groups flattened, and restores them if it changes nothing.
fn run_without_groups(module: &mut Module, function: &mut dyn FnMut(&mut Module) -> PassResult) -> PassResult {
    if !module.annotations.iter().any(|&id| module.op(id) == Op::DecorationGroup) {
        return function(module);
    }
    let original = module.clone();
    module.flatten_decoration_groups();
    let flattened_words = module.write().ok();
    function(module)?;
    if flattened_words.is_some() && flattened_words == module.write().ok() {
        *module = original;
    }
    Ok(())
}
