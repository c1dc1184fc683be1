//! Extended instructions: where they may appear, which set's rules apply, and clspv's reflection.

use crate::prelude::*;
use spirula_grammar::{ClspvReflection as R, ExtSet};

const FAMILY: RuleFamily = RuleFamily::Extended;

impl Validator<'_> {
    #[inline]
    pub fn extended(&mut self, i: &Inst) -> Check {
        let Some((set, version)) = self.import(i.arg(0)) else {
            fail!("{} must be an OpExtInstImport", IdOperand(i.arg(0)))
        };
        // An unknown set is reported at its import.
        let Some(set) = set else { return Ok(()) };
        if set.is_non_semantic() {
            self.slots[i.id as usize].marks |= mark::NON_SEMANTIC;
            if i.op != Op::ExtInst {
                let ahead = |&id: &u32| self.slot(id).scope == 0 || id == i.id;
                ensure!(
                    i.from(2).iter().any(ahead),
                    category = Id,
                    "no operand refers ahead, so this must be an OpExtInst"
                );
            }
        } else {
            ensure!(i.op == Op::ExtInst, "only a non-semantic instruction can refer ahead");
        }
        if set.is_debug_info() {
            return self.debug_instruction(i, set, version);
        }
        if set == ExtSet::Glsl && self.in_function {
            return self.glsl(i);
        }
        self.names_no_marker(i)?;
        ensure!(
            self.in_function || set.is_non_semantic() || set > ExtSet::AmdTrinaryMinMax,
            "this instruction must be inside a function"
        );
        if let Some(info) = set.instruction(i.arg(1)).filter(|info| !info.capabilities().is_empty()) {
            self.capability_enables(&info.name(), info)?;
        }
        match set {
            ExtSet::OpenCl => self.opencl(i),
            ExtSet::DebugPrintf => self.expect_type_opcode(i, RESULT, Op::TypeVoid).map(drop),
            ExtSet::ClspvReflection => self.reflection(i, version),
            _ => Ok(()),
        }
    }

    fn reflection(&self, i: &Inst, version: u32) -> Check {
        let number = R(i.arg(1));
        ensure!((1..=7).contains(&version), "the name of the set must end in a known version");
        ensure!(self.ty(i.ty).is_void(), "the result type must be void");
        let since = [
            (R::SpecConstantSubgroupMaxSize, 2),
            (R::ArgumentPointerPushConstant, 3),
            (R::ArgumentStorageTexelBuffer, 4),
            (R::ConstantDataPointerPushConstant, 5),
        ];
        let needed = since.iter().rev().find(|pair| pair.0 <= number).map_or(1, |pair| pair.1);
        let Some(info) = number.info() else { return Ok(()) };
        ensure!(version >= needed, category = Id, "{number} needs version {needed} of its set");
        if number == R::Kernel {
            let stages = self.stages_of_function(i.arg(2));
            ensure!(
                stages == stage::COMPUTE,
                category = Id,
                "the kernel {} must be a GLCompute entry point",
                IdOperand(i.arg(2))
            );
            let entry = self.entries.partition_point(|entry| entry.function < i.arg(2));
            let mut entries = self.entries[entry..].iter().take_while(|entry| entry.function == i.arg(2));
            ensure!(
                entries.any(|entry| entry.name == self.def(i.arg(3)).args),
                category = Id,
                "the name must be that of the entry point"
            );
            ensure!(
                version >= 5 || i.args.len() <= 4,
                category = Id,
                "before version 5, a kernel has only a function and a name"
            );
        }
        let operands = info.operands().iter().chain(info.operands().last().into_iter().cycle());
        for (n, operand) in (2..i.args.len()).zip(operands).skip(usize::from(number == R::Kernel)) {
            let value = self.def(i.arg(n));
            let reflects = |what: R| value.op == Op::ExtInst && value.arg(0) == i.arg(0) && value.arg(1) == what.0;
            let (fits, what) = match operand.name() {
                "Decl" | "Kernel" => (reflects(R::Kernel), "a Kernel of the same import"),
                "ArgInfo" => (reflects(R::ArgumentInfo), "an ArgumentInfo of the same import"),
                "Name" | "Type Name" | "TypeName" | "Attributes" | "Data" | "FormatString" => {
                    (value.op == Op::String, "an OpString")
                }
                "Variable" => (true, ""),
                _ => (
                    value.op == Op::Constant && self.ty(value.ty).is(U32),
                    "an OpConstant of 32-bit unsigned integer type",
                ),
            };
            ensure!(fits, category = Id, "{} must be {what}", self.describe_operand(i, n));
        }
        Ok(())
    }
}
