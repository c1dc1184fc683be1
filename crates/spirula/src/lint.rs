//! Finds valid code whose result is undefined when invocations diverge.
//!
//! Calls are inlined and locals are promoted first, since the uniformity analysis sees one function and no memory. No
//! code is moved or removed, so each warning belongs to a line of the source.

use crate::error::Error;
use crate::optimizer::catch_panic;
use crate::source::{SourceLines, SourcePosition};
use spirula_grammar::{Capability, Class, Op, Scope, StorageClass};
use spirula_ir::views::{ConditionalTerminator, ControlBarrier};
use spirula_ir::{BlockIx, Constructs, Effect, Function, Id, InvocationGroup, Module, Uniformity, is_purely_numeric};
use spirula_opt::{Pass, Steps};
use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::ControlFlow;

/// The kind of a [`Warning`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Lint {
    /// A derivative, or a sample with an implicit level of detail, that only part of a quad may execute.
    DivergentDerivative,
    /// A workgroup barrier that only part of the workgroup may execute.
    DivergentBarrier,
    /// A descriptor access without `NonUniform`, whose index may differ within a subgroup.
    MissingNonUniform,
    /// An index into an array of push constants that may differ within a subgroup.
    DivergentPushConstantIndex,
}

impl Lint {
    /// The name that follows a warning's message.
    pub fn name(self) -> &'static str {
        match self {
            Self::DivergentDerivative => "divergent-derivative",
            Self::DivergentBarrier => "divergent-barrier",
            Self::MissingNonUniform => "missing-non-uniform",
            Self::DivergentPushConstantIndex => "divergent-push-constant-index",
        }
    }
}

/// An instruction whose result may be undefined.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// The kind of problem.
    pub lint: Lint,
    /// What is wrong.
    pub message: String,
    /// The instruction's position, if the module has debug information.
    pub source: Option<SourcePosition>,
    /// The position of the innermost enclosing branch whose condition may diverge.
    pub branch: Option<SourcePosition>,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{}]", self.message, self.lint.name())?;
        self.source.iter().try_for_each(|source| write!(f, "\n  {source}"))?;
        self.branch.iter().try_for_each(|branch| write!(f, "\n  diverges at {branch}"))
    }
}

/// Validates a module, and returns its warnings in the order of its code. The analysis is conservative: it reports
/// every such instruction that it cannot prove to be uniform.
pub fn lint(words: &[u32], options: &crate::ValidateOptions) -> Result<Vec<Warning>, Error> {
    catch_panic(|| {
        let mut module = Module::read(words)?;
        crate::validation::check(&module, words, options)?;
        let steps = Steps::INLINE
            | Steps::PRIVATES
            | Steps::PROMOTE
            | Steps::SPLIT
            | Steps::FORWARD
            | Steps::FOLD
            | Steps::BRANCHES
            | Steps::DEAD_FUNCTIONS;
        let passes = [Pass::parse("--remove-dont-inline", None)?, Pass::Optimize(steps)];
        spirula_opt::run(&mut module, &passes, &Default::default(), &mut |_, _| ControlFlow::Continue(()), None)?;
        let mut linter = Linter { sources: SourceLines::new(&module), reported: BTreeSet::new(), warnings: Vec::new() };
        module.edit_functions(|module, function| linter.check_function(module, function));
        Ok(linter.warnings)
    })
}

struct Linter {
    sources: SourceLines,
    /// The message and the position of each warning, so that the inlined copies of an instruction give one.
    reported: BTreeSet<(String, Option<(Id, u32)>)>,
    warnings: Vec<Warning>,
}

impl Linter {
    fn check_function(&mut self, module: &mut Module, function: &mut Function) {
        let cfg = module.normalize(function);
        module.resolve_aliases(function);
        let module = &*module;
        let (function, cfg) = (&*function, &cfg);
        let analyze = |group: InvocationGroup| LazyCell::new(move || Uniformity::new(module, function, cfg, group));
        // An OpenCL kernel has no descriptors.
        let has_descriptors = module.has_capability(Capability::Shader);
        let [quad, subgroup, workgroup] =
            [InvocationGroup::Quad, InvocationGroup::Subgroup, InvocationGroup::Workgroup].map(analyze);
        let constructs = Constructs::new(module, function, function.block_indices());
        let find_branch = |uniformity: &Uniformity, block: BlockIx| {
            let mut headers = std::iter::successors(constructs[block].header, |&header| constructs[header].header);
            headers.find_map(|header| {
                let branch = ConditionalTerminator::try_new(module, function[header].terminator)?;
                uniformity.is_divergent_at(branch.tested_value(), header).then(|| branch.tested_value())
            })
        };
        for block in function.block_indices() {
            for &id in &function[block].body {
                let op = module.op(id);
                if computes_derivative(module, id) && quad.is_control_flow_divergent(block) {
                    let message = format!("{op} needs derivatives, but only part of a quad may execute it");
                    self.report(module, Lint::DivergentDerivative, message, id, find_branch(&quad, block));
                }
                if is_workgroup_barrier(module, id) && workgroup.is_control_flow_divergent(block) {
                    let message = format!("{op} may be executed by only part of the workgroup");
                    self.report(module, Lint::DivergentBarrier, message, id, find_branch(&workgroup, block));
                }
                let is_divergent = |index| subgroup.is_divergent_at(index, block);
                if has_descriptors && let Some(variable) = find_divergently_indexed_variable(module, id, is_divergent) {
                    let name = module.describe(variable);
                    let (lint, message) = if module.storage_class(module.ty(variable))
                        == Some(StorageClass::PushConstant)
                    {
                        (
                            Lint::DivergentPushConstantIndex,
                            format!("{op} indexes the push constants {name} with a value that may not be uniform"),
                        )
                    } else {
                        (
                            Lint::MissingNonUniform,
                            format!("{op} accesses {name} with an index that may not be uniform, and lacks NonUniform"),
                        )
                    };
                    self.report(module, lint, message, id, None);
                }
            }
        }
    }

    fn report(&mut self, module: &Module, lint: Lint, message: String, id: Id, condition: Option<Id>) {
        if self.reported.insert((message.clone(), module.source_line(id).map(|line| (line.file_id, line.line)))) {
            let branch = condition.and_then(|condition| self.sources.locate(module, condition));
            self.warnings.push(Warning { lint, message, source: self.sources.locate(module, id), branch });
        }
    }
}

fn computes_derivative(module: &Module, id: Id) -> bool {
    let op = module.op(id);
    op == Op::ImageQueryLod
        || op.info().is_some_and(|info| info.class() == Class::Derivative)
        || module.image_inst(id).is_some_and(|image| image.has_implicit_lod())
}

fn is_workgroup_barrier(module: &Module, id: Id) -> bool {
    ControlBarrier::try_new(module, id)
        .is_some_and(|barrier| module.const_u32(barrier.execution_scope()) == Some(Scope::Workgroup.0))
}

/// The variable that `id` accesses through an index that must be uniform, if that index `may_diverge`.
fn find_divergently_indexed_variable(module: &Module, id: Id, may_diverge: impl Fn(Id) -> bool) -> Option<Id> {
    let derives_resource =
        module.is_pointer(module.ty(id)) && module.op(id) != Op::Load || module.is_handle(module.ty(id));
    if derives_resource
        || is_purely_numeric(module.op(id))
        || module.effect(id) == Effect::Debug
        || module.op(id) == Op::FunctionCall
    {
        return None;
    }
    let is_divergent = |&index: &Id| {
        // A pointer or handle in the list hides the rest of the derivation, so nothing is known about its indices.
        module.op(module.ty(index)) == Op::TypeInt && may_diverge(index)
    };
    let resource =
        module.ids(id).find(|&operand| module.find_uniformity_requirements(operand).iter().any(is_divergent))?;
    // The divergent index belongs to the image or to the sampler of a pair.
    let is_origin = |&part: &Id| module.find_uniformity_requirements(part).iter().any(is_divergent);
    let resource =
        if module.op(resource) == Op::SampledImage { module.ids(resource).find(is_origin)? } else { resource };
    std::iter::successors(Some(resource), |&value| match module.op(value) {
        Op::ImageTexelPointer => module.image_inst(value).map(|texel| texel.image()),
        _ => module.derivation(value).map(|(source, _)| source),
    })
    .last()
}
