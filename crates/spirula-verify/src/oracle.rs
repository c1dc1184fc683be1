//! Runs both shaders on one input, and decides whether their results prove a difference.

use std::sync::Arc;

use spirula_exec::{Error, Fault, FaultKind, Options, Report, Shader};
use spirula_ir::{Id, Module};

use super::compare::{Comparison, Mismatch, Writes, classify_writes, count_distinct_outputs, differ_in_depth};
use super::corpus::Candidate;
use super::script::Counterexample;
use super::trial::{self, RunOutput};
use super::variants::{ShaderPair, StopReason, assemble_shader};
use super::{Difference, VerifyOptions, declarations};

/// The second module times out after the step limit plus this multiple of the original's steps.
const MAX_SLOWDOWN: u64 = 64;
const EMPTY_FRAGMENT_SHADER: &str = "OpCapability Shader OpMemoryModel Logical GLSL450
    OpEntryPoint Fragment %main \"main\" OpExecutionMode %main OriginUpperLeft
    %void = OpTypeVoid %signature = OpTypeFunction %void
    %main = OpFunction %void None %signature %entry = OpLabel OpReturn OpFunctionEnd";

/// The result of an input that proves no difference. Each report is the original's.
pub enum Outcome {
    /// The original did not end.
    Stopped(Fault),
    /// The original ran to its end after a fault.
    Faulted(Report),
    /// All that the original wrote is undefined.
    Undefined(Report),
    /// The modules disagree, but for this reason that proves nothing.
    Unresolved(Report, String),
    Agreed {
        report: Report,
        /// Whether the original did anything that an empty shader would not.
        has_effect: bool,
        distinct_output_count: usize,
    },
}

pub struct Oracle<'a> {
    pub modules: &'a [Arc<Module>; 2],
    pub options: &'a VerifyOptions,
    /// The step limit of the original.
    pub step_limit: u64,
}

impl Oracle<'_> {
    fn run_shader(
        &self,
        Candidate { variant, input }: &Candidate,
        side: usize,
        shader: &Shader,
    ) -> Result<RunOutput, Error> {
        trial::run(&variant.plan, input, side, shader, variant.vertex_shader.as_deref(), self.options.executor.limits)
    }

    pub fn run_candidate(&self, candidate: &Candidate) -> Result<Outcome, StopReason> {
        let (pair, plan) = (&mut *candidate.variant.pair.borrow_mut(), &*candidate.variant.plan);
        pair.shaders[0].set_step_limit(self.step_limit);
        let mut before = match self.run_shader(candidate, 0, &pair.shaders[0]) {
            Ok(output) if output.report.fault.is_some() => return Ok(Outcome::Faulted(output.report)),
            Ok(output) => output,
            Err(Error::Fault(fault)) => return Ok(Outcome::Stopped(fault)),
            Err(error) => return Err(error.into()),
        };
        let writes = classify_writes(plan, &candidate.input, &before);
        if writes == Writes::OnlyUndefined {
            return Ok(Outcome::Undefined(before.report));
        }
        pair.shaders[1]
            .set_step_limit(self.options.executor.limits.steps.saturating_add(MAX_SLOWDOWN * before.report.steps));
        let after = match self.run_shader(candidate, 1, &pair.shaders[1]) {
            Ok(after) => after,
            // Unordered stores of one value are a race too. The checker tolerates them only in the form of plain stores.
            Err(Error::Fault(fault)) if fault.kind == FaultKind::Race && before.report.has_benign_race => {
                before.report.fault = Some(fault);
                return Ok(Outcome::Faulted(before.report));
            }
            Err(Error::Fault(fault)) => {
                let ending =
                    if fault.kind == FaultKind::StepLimit { "it does not end".into() } else { fault.to_string() };
                let values = ["it ends without a fault".into(), ending];
                return self.judge_mismatch(
                    pair,
                    candidate,
                    before,
                    None,
                    Mismatch { output: "how it ends".into(), values, expected: None },
                );
            }
            Err(error) => return Err(StopReason::SecondModule(error)),
        };
        let comparison = self.make_comparison(pair, candidate, &before);
        if let Some(mismatch) = comparison.first_mismatch([&before, &after]) {
            return self.judge_mismatch(pair, candidate, before, Some(&after), mismatch);
        }
        if let Some(mismatch) = declarations::compare_reports([&before.report, &after.report]) {
            return Err(self.build_difference(pair, candidate, mismatch));
        }
        let mut has_effect = writes == Writes::Defined || comparison.prints;
        if !has_effect && candidate.variant.vertex_shader.is_some() {
            // A fragment shader that discards or sets the depth shows only in the depth attachment.
            let baseline = self.run_shader(candidate, 0, &assemble_shader(EMPTY_FRAGMENT_SHADER)?)?;
            has_effect = differ_in_depth(plan, [&before, &baseline]);
        }
        let distinct_output_count = count_distinct_outputs(plan, &candidate.input, &before);
        Ok(Outcome::Agreed { report: before.report, has_effect, distinct_output_count })
    }

    fn make_comparison<'c>(
        &self,
        pair: &'c ShaderPair,
        candidate: &'c Candidate,
        before: &RunOutput,
    ) -> Comparison<'c> {
        let result = &self.modules[1];
        let is_printf = |&id: &Id| result.string(id, 0).0 == "NonSemantic.DebugPrintf";
        Comparison {
            plan: &candidate.variant.plan,
            sides: pair.shaders.each_ref().map(Shader::interface),
            tolerance: self.options.tolerance,
            prints: !before.report.messages.is_empty() && result.imports.iter().any(is_printf),
        }
    }

    /// Reports `mismatch` as a difference, unless the order of the original's atomics could explain it.
    fn judge_mismatch(
        &self,
        pair: &mut ShaderPair,
        candidate: &Candidate,
        before: RunOutput,
        after: Option<&RunOutput>,
        mismatch: Mismatch,
    ) -> Result<Outcome, StopReason> {
        if !before.report.order_dependent {
            return Err(self.build_difference(pair, candidate, mismatch));
        }
        if let Some(after) = after {
            if pair.reversed.is_none() {
                let options = Options { reverse_order: true, ..pair.options.clone() };
                pair.reversed = Some(Shader::from_module(self.modules[0].clone(), options)?);
            }
            let reversed = pair.reversed.as_ref().and_then(|shader| self.run_shader(candidate, 0, shader).ok());
            let comparison = self.make_comparison(pair, candidate, &before);
            let certain =
                reversed.and_then(|reversed| comparison.find_order_independent_mismatch([&before, after], &reversed));
            if let Some(certain) = certain {
                return Err(self.build_difference(pair, candidate, certain));
            }
        }
        let Mismatch { output, values: [old, new], .. } = mismatch;
        let reason = format!(
            "the modules differ in {output} (before: {old}, after: {new}), but invocations of the original contend in \
             atomics, so another order of execution could explain that"
        );
        Ok(Outcome::Unresolved(before.report, reason))
    }

    fn build_difference(&self, pair: &ShaderPair, candidate: &Candidate, mut mismatch: Mismatch) -> StopReason {
        let (interface, expected) = (pair.shaders[0].interface(), mismatch.expected.take());
        let mut difference = Difference::new(&interface.name, mismatch);
        let counterexample = Counterexample {
            modules: self.modules,
            interface,
            specialization: &pair.options.specialization,
            plan: &candidate.variant.plan,
            case: &candidate.input,
            expected,
            subgroup_size: self.options.executor.subgroup_size,
        };
        difference.script = counterexample.script(&difference);
        StopReason::Different(difference)
    }
}
