//! Where an id may be used: after its definition, where that dominates, and by the instructions that its kind allows.
//!
//! The common case costs one comparison for each operand, and one for the marks of all of them together.

use crate::context::{GLOBAL_SCOPE, Slot};
use crate::prelude::*;
use spirula_grammar::{ExtSet, ShaderDebug};
use spirula_ir::Id;

const FAMILY: RuleFamily = RuleFamily::Ids;

impl Validator<'_> {
    /// Checks that each id operand is in scope, and returns the union of their marks.
    #[inline(always)]
    pub fn operands_in_scope(&mut self, i: &Inst, id_bits: Option<u32>) -> Check<u16> {
        let Some(mut bits) = id_bits else { return self.many_operands_in_scope(i) };
        let mut marks = 0;
        while bits != 0 {
            marks |= self.operand_in_scope(i, i.arg(bits.trailing_zeros() as usize))?;
            bits &= bits - 1;
        }
        Ok(marks)
    }

    #[inline(never)]
    fn many_operands_in_scope(&mut self, i: &Inst) -> Check<u16> {
        let module = self.module;
        module.ids(Id(i.id)).try_fold(0, |marks, id| Ok(marks | self.operand_in_scope(i, id.0)?))
    }

    #[inline(always)]
    fn operand_in_scope(&mut self, i: &Inst, id: u32) -> Check<u16> {
        let Slot { scope, marks, .. } = *self.slot(id);
        if scope != GLOBAL_SCOPE && scope != self.flow.scope {
            self.distant_operand(i, id)?;
        }
        Ok(marks)
    }

    #[inline(never)]
    fn distant_operand(&mut self, i: &Inst, id: u32) -> Check {
        let slot = *self.slot(id);
        if slot.class == Class::Global {
            self.note_use(id);
        } else if slot.scope == 0 {
            ensure!(self.may_refer_ahead(i, id), "{} is used before it is defined", IdOperand(id));
        } else if i.op != Op::Phi && self.in_function {
            ensure!(
                self.flow.available(slot.scope, self.flow.block),
                "the definition of {} does not dominate this use",
                IdOperand(id)
            );
        }
        Ok(())
    }

    fn may_refer_ahead(&self, i: &Inst, id: u32) -> bool {
        match i.op {
            Op::Phi | Op::TypeForwardPointer | Op::ExtInstWithForwardRefsKHR | Op::GraphEntryPointARM => true,
            Op::ExtInst => {
                let semantic = matches!(self.ext_set(i.arg(0)), Some(ExtSet::OpenClDebugInfo | ExtSet::DebugInfo));
                let (number, names_function) = (ShaderDebug(i.arg(1)), i.arg(11) == id);
                semantic
                    && (number == ShaderDebug::DebugTypeComposite
                        || (number == ShaderDebug::DebugFunction && names_function))
            }
            op => self.def(id).op == Op::Function && takes_functions(op),
        }
    }

    #[inline(always)]
    pub fn result_type(&self, i: &Inst, ty: &Ty) -> Check {
        ensure!(ty.exists() && ty.op != Op::TypeFunction, "{} cannot be the type of a result", IdOperand(i.ty));
        Ok(())
    }

    /// Checks that no operand of an instruction is a label, a string or the like.
    pub fn operands_are_values(&self, i: &Inst) -> Check {
        for Id(id) in self.module.ids(Id(i.id)) {
            let def = self.def(id);
            let is_alias = |op| (Op::AliasDomainDeclINTEL..=Op::AliasScopeListDeclINTEL).contains(&op);
            let is_value = def.ty != 0 || self.ty(id).exists() || def.op == Op::ConstantStringAMDX || is_alias(def.op);
            let takes_any =
                matches!(i.op, Op::GraphEntryPointARM | Op::AsmINTEL | Op::DecorateId | Op::TypeForwardPointer);
            ensure!(is_value || takes_any || is_alias(i.op), "{} is not a value", IdOperand(id));
        }
        Ok(())
    }

    /// Applies the rules that the marks of an instruction's operands and result type call for.
    #[inline(always)]
    pub fn marked(&mut self, i: &Inst, marks: u16) -> Check {
        let dereferences = matches!(i.op, Op::Store | Op::AccessChain | Op::Variable)
            || (i.op == Op::Load && !self.ty(i.ty).is_pointer());
        // A debug or non-semantic instruction only describes its operands, and may name anything.
        let describes = || {
            let slot = self.slot(i.id);
            slot.marks & mark::NON_SEMANTIC != 0 || slot.class == Class::Debug
        };
        if (marks < mark::TYPE && dereferences) || describes() { Ok(()) } else { self.unusual(i, marks) }
    }

    #[inline(never)]
    fn unusual(&mut self, i: &Inst, marks: u16) -> Check {
        let result = self.ty(i.ty);
        if result.marks & mark::LOGICAL_POINTER != 0 {
            self.logical_pointer_result(i)?;
        }
        if result.marks & mark::STAGED != 0 {
            self.uses_storage(i, result.storage);
        }
        if result.marks & mark::LAID_OUT != 0 {
            self.needs_layout(i, result.storage, self.ty(result.inner));
        }
        if marks & mark::ENCODED != 0 {
            self.encoded_floats(i)?;
        }
        for Id(id) in self.module.ids(Id(i.id)) {
            if self.slot(id).marks >= mark::LOGICAL_POINTER {
                self.marked_operand(i, id)?;
            }
        }
        if marks & mark::PROCESSED != 0 && matches!(i.op, Op::Load | Op::SampledImage) {
            self.slots[i.id as usize].marks |= mark::PROCESSED;
        }
        Ok(())
    }

    pub fn marked_operand(&self, i: &Inst, id: u32) -> Check {
        let slot = self.slot(id);
        let has = |mark| slot.marks & mark != 0;
        ensure!(
            !has(mark::NON_SEMANTIC),
            "{} is non-semantic, so only non-semantic instructions can use it",
            IdOperand(id)
        );
        if has(mark::TYPE) {
            ensure!(self.slot(i.id).class == Class::Type || takes_types(i), "{} is a type, not a value", IdOperand(id));
            let pointed_to = i.op == Op::TypePointer && self.has(Capability::FunctionPointersINTEL);
            ensure!(
                !has(mark::FUNCTION) || matches!(i.op, Op::Function | Op::AsmINTEL) || pointed_to,
                "the function type {} can only be the type of a function",
                IdOperand(id)
            );
            return Ok(());
        }
        ensure!(!has(mark::FUNCTION) || takes_functions(i.op), "the function {} is not a value", IdOperand(id));
        if has(mark::LOGICAL_POINTER) {
            self.logical_pointer_operand(i, self.type_of(id).storage)?;
        }
        if has(mark::STAGED) && self.type_of(id).is_pointer() {
            self.uses_storage(i, self.type_of(id).storage);
        } else if has(mark::STAGED) {
            self.only_in(
                i,
                stage::WORKGROUPS,
                Subject::with_vuid("WorkgroupSize-WorkgroupSize-04425", "WorkgroupSize"),
            );
        }
        if has(mark::PAIRED) && !self.unlegalized() {
            ensure!(
                !matches!(i.op, Op::Phi | Op::Select),
                "the result of OpSampledImage, {}, cannot be chosen at run time",
                IdOperand(id)
            );
            ensure!(i.op != Op::ReturnValue, "the result of OpSampledImage, {}, cannot be returned", IdOperand(id));
            ensure!(
                slot.scope == self.flow.scope,
                "the result of OpSampledImage, {}, must be used in its own block",
                IdOperand(id)
            );
        }
        if has(mark::PROCESSED) {
            self.processed_texture_use(i)?;
        }
        if has(mark::ROUNDED) && self.shader && self.def(id).op == Op::FConvert {
            self.rounded_use(i, id)?;
        }
        ensure!(
            !has(mark::LIMITED)
                || matches!(i.op, Op::Store | Op::CopyObject | Op::FConvert | Op::UConvert | Op::SConvert),
            "the declared capabilities let the 8-bit or 16-bit {} only be stored, copied or converted",
            IdOperand(id)
        );
        Ok(())
    }

    pub fn line(&self, i: &Inst) -> Check {
        ensure!(self.slot(i.arg(0)).class == Class::String, "the file {} must be an OpString", IdOperand(i.arg(0)));
        Ok(())
    }

    pub fn source_or_name(&self, i: &Inst, previous: Op) -> Check {
        match i.op {
            Op::SourceContinued => {
                ensure!(
                    matches!(previous, Op::Source | Op::SourceContinued),
                    category = Layout,
                    "there is no OpSource to continue"
                );
            }
            Op::Source => {
                let file = i.get(2).map(|file| self.def(file));
                ensure!(
                    file.is_none_or(|file| file.op == Op::String),
                    "the file {} must be an OpString",
                    IdOperand(i.arg(2))
                );
            }
            Op::MemberName => self.member_exists(i.arg(0), i.arg(1))?,
            _ => {}
        }
        Ok(())
    }

    pub fn member_exists(&self, id: u32, member: u32) -> Check {
        ensure!(self.ty(id).is_struct(), "{} must be a structure type", IdOperand(id));
        ensure!(member < self.ty(id).count, "{} has no member {member}", IdOperand(id));
        Ok(())
    }
}

fn takes_functions(op: Op) -> bool {
    (Op::EnqueueKernel..=Op::GetKernelPreferredWorkGroupSizeMultiple).contains(&op)
        || matches!(
            op,
            Op::FunctionCall
                | Op::GetKernelLocalSizeForSubgroupCount
                | Op::GetKernelMaxNumSubgroups
                | Op::ConstantFunctionPointerINTEL
                | Op::CooperativeMatrixPerElementOpNV
                | Op::CooperativeMatrixReduceNV
                | Op::CooperativeMatrixLoadTensorNV
                | Op::TaskSequenceCreateALTERA
        )
}

fn takes_types(i: &Inst) -> bool {
    let op = if i.op == Op::SpecConstantOp { Op(i.arg(0) as u16) } else { i.op };
    super::access_chains::Chain::of(op).is_some_and(|chain| chain.base == 1)
        || matches!(
            op,
            Op::Function
                | Op::TypeForwardPointer
                | Op::DecorateId
                | Op::CooperativeMatrixLengthKHR
                | Op::CooperativeMatrixLengthNV
                | Op::UntypedVariableKHR
                | Op::UntypedArrayLengthKHR
                | Op::UntypedImageTexelPointerEXT
                | Op::UntypedVariableLengthArrayINTEL
                | Op::ConstantSizeOfEXT
                | Op::IsNodePayloadValidAMDX
                | Op::AbortKHR
                | Op::AsmINTEL
                | Op::TypeStructContinuedINTEL
        )
}
