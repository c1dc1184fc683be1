//! The pass registry. One row defines a pass: its enum variant, stage name, function, properties and flags.
//!
//! The command's flags, help and completions, and the table in `docs/flags.md`, derive from the rows. To add a pass,
//! write its function in a new file of `edit/` or `rewrite/`, and add a row to [`edits`] or [`rewrites`].

mod arguments;
mod edits;
mod flag;
mod implementation;
mod optimizer_flags;
mod rewrites;
mod webgpu;

use std::sync::LazyLock;

use spirula_ir::Module;

pub use edits::Edit;
use flag::ONLY_IN_CPP;
pub use flag::PassFlag;
use implementation::{Implementation, Properties, define_passes};
pub use rewrites::Rewrite;
pub use webgpu::WebGpuRewrite;

use crate::{Context, Error, Observer, Options, Outcome, StageInfo, Steps, Tuning, edit, optimize};

/// Every flag that names a pass, in the order of the help text.
pub static FLAGS: LazyLock<Vec<PassFlag>> = LazyLock::new(Pass::list_flags);

const SEE_LOOPS: &str = "See [loop passes](hosts.md#loop-passes)";
const FREEZE: StageInfo = StageInfo::new("freeze-spec-const").with_user_values();
const SET_DEFAULTS: StageInfo = StageInfo::new("set-spec-const-default-value").with_user_values();

define_passes! {
    /// One transformation.
    pub enum Pass;

    /// The optimizer, or some of its steps. `-O` is [`Steps::PERFORMANCE`] and `-Os` is [`Steps::SIZE`].
    Optimize(steps: Steps) => {
        run: Implementation::optimizer(*steps, Tuning::default()),
        flags: optimizer_flags::list_step_flags(),
    }

    /// [`Optimize`](Self::Optimize), with settings for some steps.
    OptimizeWith(steps: Steps, tuning: Tuning) => {
        run: Implementation::optimizer(*steps, *tuning),
        flags: optimizer_flags::list_tuning_flags(),
    }

    /// A portability rewrite, or a step of legalization.
    Rewrite(rewrite: Rewrite) => {
        run: rewrite.get_implementation(),
        flags: Rewrite::list_flags(),
    }

    /// A rewrite for WebGPU.
    WebGpu(rewrite: WebGpuRewrite) => {
        run: rewrite.get_implementation(),
        flags: WebGpuRewrite::list_flags(),
    }

    /// A pass that neither optimizes nor rewrites resources.
    Edit(edit: Edit) => {
        run: edit.get_implementation(),
        flags: Edit::list_flags(),
    }

    /// Removes names, source text, lines and debug information.
    StripDebug => {
        run: Implementation::basic("strip-debug", |module, _, _| edit::strip::strip_debug(module)),
        flags: [
            PassFlag::switch(
                "--strip-debug",
                Self::StripDebug,
                "Remove names, source text, lines and debug information",
            )
            .with_cpp_factory("CreateStripDebugInfoPass")
            .with_difference("Also removes the debug instruction sets"),
        ],
    }

    /// Removes source text, lines and debug information, and keeps names.
    StripSource => {
        run: Implementation::basic("strip-source", |module, _, _| edit::strip::strip_source(module)),
        flags: [
            PassFlag::switch(
                "--strip-source",
                Self::StripSource,
                "Remove source text, lines and debug information, but keep the names that reflection needs",
            ),
        ],
    }

    /// Numbers the results from 1 without gaps, when the module is written.
    CompactIds => {
        run: Implementation::basic("compact-ids", |module, _, _| {
            module.compact_ids();
            Ok(())
        })
        .with_properties(Properties::KEEPS_CODE),
        flags: [
            PassFlag::switch("--compact-ids", Self::CompactIds, "Number the results from 1 without gaps")
                .with_cpp_factory("CreateCompactIdsPass").with_difference("Takes effect after the last pass"),
        ],
    }

    /// Makes every specialization constant an ordinary one, with its default value.
    FreezeSpecConstants => {
        run: Implementation::basic(FREEZE, |module, _, _| edit::specialize::freeze_constants(module, None)),
        flags: [
            PassFlag::with_optional_value(
                "--freeze-spec-const",
                "ID,...",
                "Fix specialization constants at their default values: all, or those with the given ids",
                |text| match text {
                    "" => Ok(Self::FreezeSpecConstants),
                    _ => text.split(',').map(|id| arguments::parse_number(id.trim())).collect::<Result<_, _>>().map(Self::FreezeSomeSpecConstants),
                },
            )
            .with_cpp_factory("CreateFreezeSpecConstantValuePass")
            .with_difference("Refused if the default values make the module invalid"),
        ],
    }

    /// Makes the specialization constants with these `SpecId`s ordinary ones, with their default values.
    FreezeSomeSpecConstants(spec_ids: Vec<u32>) => {
        run: Implementation::basic(FREEZE, |module, _, _| edit::specialize::freeze_constants(module, Some(spec_ids))),
        flags: [],
    }

    /// Sets defaults by `SpecId`. Each value is a literal of the constant's type, as in assembly, or `true` or `false`.
    SetSpecConstantDefaults(values: Vec<(u32, String)>) => {
        run: Implementation::basic(SET_DEFAULTS, |module, _, _| edit::specialize::set_literals(module, values))
            .with_properties(Properties::CHANGES_RESULTS),
        flags: [
            PassFlag::with_value(
                "--set-spec-const-default-value",
                "ID:VALUE ...",
                "Set the default values of specialization constants",
                |text| arguments::parse_spec_defaults(text).map(Self::SetSpecConstantDefaults),
            )
            .with_cpp_factory("CreateSetSpecConstantDefaultValuePass"),
        ],
    }

    /// Sets defaults by `SpecId`, as bits.
    SetSpecConstantBits(values: Vec<(u32, u64)>) => {
        run: Implementation::basic(SET_DEFAULTS, |module, _, _| edit::specialize::set_bits(module, values))
            .with_properties(Properties::CHANGES_RESULTS),
        flags: [
            PassFlag::with_value(
                "--set-spec-const-default-bits",
                "ID:BITS ...",
                "Set the default values of specialization constants, as unsigned integers that hold their bits",
                |text| arguments::parse_spec_bits(text).map(Self::SetSpecConstantBits),
            )
            .with_cpp_factory("CreateSetSpecConstantDefaultValuePass")
            .with_difference(ONLY_IN_CPP),
        ],
    }

    /// Splits each loop with more live values than this into two, if it has independent parts.
    LoopFission(register_threshold: usize) => {
        run: Implementation::loop_step("loop-fission", |context| optimize::split_loops(context, *register_threshold)),
        flags: [
            PassFlag::with_value(
                "--loop-fission",
                "N",
                "Split the loops that need more than N registers and have independent parts",
                |text| arguments::parse_number(text).map(Self::LoopFission),
            )
            .with_cpp_factory("CreateLoopFissionPass")
            .with_difference(SEE_LOOPS),
        ],
    }

    /// Fuses adjacent loops with equal counters, if the result has at most this many live values.
    LoopFusion(max_register_count: usize) => {
        run: Implementation::loop_step("loop-fusion", |context| optimize::fuse_loops(context, *max_register_count)),
        flags: [
            PassFlag::with_value(
                "--loop-fusion",
                "N",
                "Fuse adjacent loops with equal counters, if the result needs at most N registers",
                |text| arguments::parse_number(text).map(Self::LoopFusion),
            )
            .with_cpp_factory("CreateLoopFusionPass")
            .with_difference(SEE_LOOPS),
        ],
    }

    /// Splits each loop at the iteration in which a condition changes its value for the only time.
    LoopPeeling => {
        run: Implementation::loop_step("loop-peeling", optimize::peel_loops),
        flags: [
            PassFlag::switch(
                "--loop-peeling",
                Self::LoopPeeling,
                "Run the first or last iterations of a loop apart, where that decides a branch",
            )
            .with_cpp_factory("CreateLoopPeelingPass")
            .with_difference(SEE_LOOPS),
        ],
    }

    /// Folds the specialization operations and composites whose operands are all ordinary constants.
    FoldSpecConstants => {
        run: Implementation::basic(StageInfo::FOLD_SPEC_CONSTANTS, |module, _, _| {
            optimize::fold_spec_constants(module);
            Ok(())
        }),
        flags: [
            PassFlag::switch(
                "--fold-spec-const-op-composite",
                Self::FoldSpecConstants,
                "Fold specialization operations on fixed constants",
            )
            .with_cpp_factory("CreateFoldSpecConstantOpAndCompositePass")
            .with_difference("Refused if the values make the module invalid. `-O` does this too"),
        ],
    }
}

impl Pass {
    /// Parses the flag `name`, which includes its dashes and excludes `=VALUE`.
    pub fn parse(name: &str, argument: Option<&str>) -> Result<Pass, Error> {
        let flag = FLAGS.iter().find(|flag| flag.spec.name == name);
        let flag = flag.ok_or_else(|| Error::UnknownFlag(name.to_owned()))?;
        flag.parse(argument).map_err(|reason| Error::BadArgument { flag: flag.spec.name, reason })
    }

    /// Whether the pass is meant for modules that are valid only by the rules that hold before HLSL legalization.
    pub fn accepts_unlegalized_input(&self) -> bool {
        self.get_implementation().properties.contains(Properties::ACCEPTS_UNLEGALIZED_INPUT)
    }

    /// Whether the output must be valid by the strict rules, even if the input was not.
    pub fn produces_legal_output(&self) -> bool {
        self.get_implementation().properties.contains(Properties::PRODUCES_LEGAL_OUTPUT)
    }

    /// Whether the pass intentionally changes the results of a shader.
    pub fn changes_results(&self) -> bool {
        self.get_implementation().properties.contains(Properties::CHANGES_RESULTS)
    }

    /// The steps and settings of the pass, if it is the optimizer.
    fn get_steps(&self) -> Option<(Steps, Tuning)> {
        match *self {
            Pass::Optimize(steps) => Some((steps, Tuning::default())),
            Pass::OptimizeWith(steps, tuning) => Some((steps, tuning)),
            _ => None,
        }
    }
}

impl From<Steps> for Pass {
    fn from(steps: Steps) -> Self {
        Self::Optimize(steps)
    }
}

impl From<Rewrite> for Pass {
    fn from(rewrite: Rewrite) -> Self {
        Self::Rewrite(rewrite)
    }
}

impl From<WebGpuRewrite> for Pass {
    fn from(rewrite: WebGpuRewrite) -> Self {
        Self::WebGpu(rewrite)
    }
}

impl From<Edit> for Pass {
    fn from(edit: Edit) -> Self {
        Self::Edit(edit)
    }
}

/// Applies `passes` in order. Consecutive [`Pass::Optimize`] passes are merged into one, with the union of their steps,
/// also across [`Pass::CompactIds`]. Such a run is skipped if legalization has just applied all its steps.
pub fn run(
    module: &mut Module,
    passes: &[Pass],
    options: &Options,
    observer: &mut Observer<'_>,
    step_observer: Option<&crate::StepObserver<'_>>,
) -> Result<Outcome, Error> {
    let mut context = Context::new(module, options, observer);
    context.step_observer = step_observer;
    let is_mergeable = |pass: &Pass| pass.get_steps().is_some() || *pass == Pass::CompactIds;
    for group in passes.chunk_by(|left, right| is_mergeable(left) && is_mergeable(right)) {
        let settings = group.iter().filter_map(Pass::get_steps);
        if let Some((steps, tuning)) = settings.reduce(|earlier, later| (earlier.0 | later.0, later.1.over(earlier.1)))
        {
            Implementation::optimizer(steps, tuning).apply(&mut context)?;
        }
        for pass in group.iter().filter(|pass| pass.get_steps().is_none()) {
            pass.get_implementation().apply(&mut context)?;
        }
    }
    Ok(context.outcome)
}
