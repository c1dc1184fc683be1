//! The step runner, through which every function-level step runs.
//!
//! Between steps, a function is in structured block order, its phis match its edges, its operands are resolved, and its
//! [`Cfg`] is current. A step may break these invariants if its [`Changes`] say so, and the runner restores them. In
//! debug builds the runner then verifies the function, and panics with the step's name if an invariant is violated.

use std::time::{Duration, Instant};

use spirula_ir::{Aliases, Cfg, EpochStorage, Function, Module};

use super::fuel::Fuel;
use crate::analysis::ModuleInfo;
use crate::{Options, StepObserver, StepReport, Steps, Tuning};

bitflags::bitflags! {
    /// What a step has left for the runner and the pipeline to do.
    #[must_use]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Changes: u8 {
        /// Instructions were removed or replaced, so operands must have no pending aliases.
        const ALIASES = 1 << 0;
        /// Labels were replaced, so the phis and merge instructions that name them must have no pending aliases.
        const LABELS = 1 << 1;
        /// Edges were removed or shortened, and no block was added.
        const EDGES = 1 << 2;
        /// Blocks or edges were added.
        const BLOCKS = 1 << 3;
        /// Aliases may remain, and are left for the simplifier, which resolves them without a pass of its own.
        const DEFERRED_ALIASES = 1 << 4;
        /// Another round of simplification would do more.
        const ENABLES_SIMPLIFICATION = 1 << 5;
    }
}

impl Changes {
    /// These changes if `condition` holds, and otherwise none.
    pub fn when(self, condition: bool) -> Changes {
        if condition { self } else { Changes::empty() }
    }
}

/// The settings and resources that the steps share while one module is optimized.
pub struct Optimizer<'a> {
    pub options: &'a Options,
    pub steps: Steps,
    pub tuning: Tuning,
    pub info: ModuleInfo,
    /// The allocation from which a step borrows an empty, typed table by id.
    pub table_storage: EpochStorage,
    /// How many more instructions inlining and unrolling may add.
    pub growth_budget: usize,
    pub fuel: Fuel,
    observer: Option<&'a StepObserver<'a>>,
    /// The total time of the steps that have ended. It is measured only for an observer.
    reported_time: Duration,
    /// False if the options say so, or once an input function has failed verification, as only an invalid one can.
    is_input_verified: bool,
}

impl<'a> Optimizer<'a> {
    pub fn new(
        module: &Module,
        options: &'a Options,
        (steps, tuning): (Steps, Tuning),
        observer: Option<&'a StepObserver<'a>>,
    ) -> Self {
        Optimizer {
            options,
            steps,
            tuning,
            info: ModuleInfo::new(module),
            table_storage: EpochStorage::default(),
            growth_budget: options.max_growth,
            fuel: Fuel::new(module, options),
            observer,
            reported_time: Duration::ZERO,
            is_input_verified: options.verifies_ir,
        }
    }

    /// Calls `edit` on the function at `index`, which is taken out of the module meanwhile. `cfg` is its graph if it is
    /// known to be normalized. Returns the result of `edit` and the function's new graph.
    pub fn edit_function<T>(
        &mut self,
        module: &mut Module,
        index: usize,
        cfg: Option<Cfg>,
        edit: impl FnOnce(&mut FunctionContext<'_, 'a>) -> T,
    ) -> (T, Cfg) {
        let mut function = std::mem::take(&mut module.functions[index]);
        let cfg = cfg.unwrap_or_else(|| {
            let cfg = module.normalize(&mut function);
            if cfg!(debug_assertions) {
                self.is_input_verified &= module.verify_function(&function, &cfg, Aliases::Pending).is_ok();
            }
            cfg
        });
        let mut context = FunctionContext { module, function, cfg, optimizer: self };
        let result = edit(&mut context);
        let FunctionContext { function, cfg, .. } = context;
        module.functions[index] = function;
        (result, cfg)
    }
}

/// A function that is being optimized, with its graph.
pub struct FunctionContext<'a, 'o> {
    pub module: &'a mut Module,
    pub function: Function,
    /// Only the runner updates it, so during a step it is the graph from before that step.
    cfg: Cfg,
    pub optimizer: &'a mut Optimizer<'o>,
}

impl<'o> FunctionContext<'_, 'o> {
    /// Borrows all parts at once.
    #[inline]
    pub fn split(&mut self) -> (&mut Module, &mut Function, &Cfg, &mut Optimizer<'o>) {
        (self.module, &mut self.function, &self.cfg, self.optimizer)
    }

    /// Runs `step`, restores the invariants that its result names, verifies the function and reports the step.
    #[inline]
    pub fn run_step(&mut self, name: &'static str, step: impl FnOnce(&mut Self) -> Changes) -> Changes {
        let start = self.optimizer.observer.map(|_| (Instant::now(), self.optimizer.reported_time));
        let changes = step(self);
        self.finish_step(name, changes, start);
        changes
    }

    /// [`run_step`](Self::run_step), where the pipeline does not depend on what the step changed.
    #[inline]
    pub fn apply_step(&mut self, name: &'static str, step: impl FnOnce(&mut Self) -> Changes) {
        let _: Changes = self.run_step(name, step);
    }

    fn finish_step(&mut self, name: &'static str, changes: Changes, start: Option<(Instant, Duration)>) {
        let FunctionContext { module, function, cfg, optimizer } = self;
        if changes.contains(Changes::LABELS) {
            for block in &function.blocks {
                block.phis.iter().chain([&block.merge]).for_each(|&id| module.resolve_operands(id));
            }
        }
        if changes.contains(Changes::BLOCKS) {
            *cfg = module.normalize(function);
        } else if changes.contains(Changes::EDGES) {
            *cfg = module.renormalize(function);
        }
        if changes.contains(Changes::ALIASES) {
            module.resolve_aliases(function);
        }
        if let (Some(observer), Some((start_time, earlier_time))) = (optimizer.observer, start) {
            let nested_time = optimizer.reported_time - earlier_time;
            observer(&StepReport {
                name,
                duration: start_time.elapsed().saturating_sub(nested_time),
                module,
                function,
            });
            optimizer.reported_time = earlier_time + start_time.elapsed();
        }
        if cfg!(debug_assertions) && optimizer.is_input_verified {
            let aliases =
                if changes.contains(Changes::DEFERRED_ALIASES) { Aliases::Pending } else { Aliases::Resolved };
            if let Err(error) = module.verify_function(function, cfg, aliases) {
                panic!("IR verifier: after step `{name}` in function {}: {error}", module.describe(function.id));
            }
        }
    }
}

/// Each test makes one typical mistake in a step, and expects the verifier to name the step and the mistake.
#[cfg(all(test, debug_assertions))]
mod tests {
    use spirula_ir::BlockIx;
    use spirula_ir::views::CondBranch;

    use super::*;

    const DIAMOND: &str = r#"
        OpCapability Shader
        OpCapability Linkage
        OpMemoryModel Logical GLSL450
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %signature = OpTypeFunction %uint %bool %uint
        %function = OpFunction %uint None %signature
        %condition = OpFunctionParameter %bool
        %input = OpFunctionParameter %uint
        %entry = OpLabel
        OpSelectionMerge %merge None
        OpBranchConditional %condition %then %merge
        %then = OpLabel
        %sum = OpIAdd %uint %input %input
        OpBranch %merge
        %merge = OpLabel
        %result = OpPhi %uint %input %entry %sum %then
        OpReturnValue %result
        OpFunctionEnd"#;

    fn run_on_diamond(name: &'static str, step: impl FnOnce(&mut Module, &mut Function) -> Changes) {
        let mut module = Module::read(&spirula_text::assemble(DIAMOND, &Default::default()).unwrap()).unwrap();
        let options = Options::default();
        let mut optimizer = Optimizer::new(&module, &options, (Steps::PERFORMANCE, Tuning::default()), None);
        optimizer.edit_function(&mut module, 0, None, |context| {
            context.apply_step(name, |context| step(context.module, &mut context.function));
        });
    }

    fn replace_sum(module: &mut Module, function: &mut Function) {
        let sum = function.blocks[1].body.remove(0);
        module.replace_with_alias(sum, function.params[1]);
    }

    fn remove_false_edge(module: &mut Module, function: &mut Function) {
        let target = CondBranch::new(module, function[BlockIx::ENTRY].terminator).true_label();
        module.set_branch(&mut function[BlockIx::ENTRY], target);
    }

    #[test]
    fn reported_changes_are_repaired() {
        run_on_diamond("correct", |module, function| {
            replace_sum(module, function);
            remove_false_edge(module, function);
            Changes::ALIASES | Changes::EDGES
        });
    }

    #[test]
    #[should_panic(expected = "after step `forward-sum` in function %4: stale operand")]
    fn stale_operand_is_detected() {
        run_on_diamond("forward-sum", |module, function| {
            replace_sum(module, function);
            Changes::empty()
        });
    }

    #[test]
    #[should_panic(expected = "after step `trim-phi` in function %4: phi %11 in block 2 does not have one input per")]
    fn missing_phi_input_is_detected() {
        run_on_diamond("trim-phi", |module, function| {
            let phi = function.blocks[2].phis[0];
            let first_input = module.phi_inputs(phi)[0];
            module.rewrite_ids(phi, spirula_grammar::Op::Phi, &first_input);
            Changes::empty()
        });
    }

    #[test]
    #[should_panic(expected = "after step `fold-branch` in function %4: stale CFG")]
    fn stale_cfg_is_detected() {
        run_on_diamond("fold-branch", |module, function| {
            remove_false_edge(module, function);
            Changes::empty()
        });
    }

    #[test]
    #[should_panic(expected = "after step `drop-sum` in function %4: OpPhi %11 uses %10, whose definition does not")]
    fn missing_definition_is_detected() {
        run_on_diamond("drop-sum", |_, function| {
            function.blocks[1].body.clear();
            Changes::empty()
        });
    }
}
