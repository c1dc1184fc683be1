//! The instructions that belong to the fragment, geometry, task and mesh stages.

use crate::prelude::*;

const FAMILY: RuleFamily = RuleFamily::PipelineStages;

impl Validator<'_> {
    pub fn pipeline_stage(&self, i: &Inst) -> Check {
        match i.op {
            Op::Kill | Op::TerminateInvocation | Op::DemoteToHelperInvocation => {
                self.only_in(i, stage::FRAGMENT, "discarding a fragment")
            }
            Op::IsHelperInvocationEXT => {
                self.only_in(i, stage::FRAGMENT, "OpIsHelperInvocationEXT");
                self.expect_operand_type(i, RESULT, BOOL)?;
            }
            Op::BeginInvocationInterlockEXT | Op::EndInvocationInterlockEXT => {
                self.only_in(i, stage::FRAGMENT, "an interlock");
                self.forbid(i.id, stage::NO_INTERLOCK, "an interlock needs an execution mode that says what it orders");
            }
            Op::EmitVertex | Op::EndPrimitive | Op::EmitStreamVertex | Op::EndStreamPrimitive => {
                self.only_in(i, stage::GEOMETRY, "emitting geometry");
                if !i.args.is_empty() {
                    self.expect_constant_operand(i, 0, INT)?;
                }
            }
            Op::EmitMeshTasksEXT => {
                self.only_in(i, stage::TASK_EXT, "OpEmitMeshTasksEXT");
                self.expect_operand_types(i, 0, &[U32; 3])?;
                if i.args.len() > 3 {
                    self.variable_in(i, 3, &[StorageClass::TaskPayloadWorkgroupEXT])?;
                }
            }
            Op::SetMeshOutputsEXT => {
                self.only_in(i, stage::MESH_EXT, "OpSetMeshOutputsEXT");
                self.expect_operand_types(i, 0, &[U32; 2])?;
                self.mesh_counts(i)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Checks constant counts in an entry point's own function against the most that it declares.
    fn mesh_counts(&self, i: &Inst) -> Check {
        let function = self.flow.function.map_or(0, |function| function.id.0);
        for (n, mode) in [ExecutionMode::OutputVertices, ExecutionMode::OutputPrimitivesEXT].into_iter().enumerate() {
            if let (Some(count), Some(most)) = (self.int(i.arg(n)), self.mode(function, mode)) {
                ensure!(count <= most.arg(2).into(), "the count {count} is more than {mode} allows, {}", most.arg(2));
            }
        }
        Ok(())
    }

    /// Checks that operand `n` is a variable in one of the given storage classes.
    pub fn variable_in(&self, i: &Inst, n: usize, classes: &[StorageClass]) -> Check {
        let variable = self.def(i.arg(n));
        let fits = matches!(variable.op, Op::Variable | Op::UntypedVariableKHR)
            && classes.contains(&StorageClass(variable.arg(0)));
        let names = || classes.iter().map(StorageClass::to_string).collect::<Vec<_>>().join(" or ");
        ensure!(fits, "{} must be a variable in {} storage", self.describe_operand(i, n), names());
        Ok(())
    }
}
