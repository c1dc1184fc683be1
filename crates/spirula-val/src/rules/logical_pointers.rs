//! What may make and take a logical pointer, and what a variable pointer may point to.
//!
//! With variable pointers, the walk records which pointer is derived from which. Four facts then flow along those
//! edges, each at most twice over an edge, so the cost is linear.

use super::access_chains::Chain;
use crate::prelude::*;
use spirula_ir::{BlockIx, Cfg};
use {Capability as C, StorageClass as S};

const FAMILY: RuleFamily = RuleFamily::LogicalPointers;

/// The root of a pointer that may point into several objects.
const SEVERAL: u32 = u32::MAX;

/// What is known of the objects that a pointer may point into.
#[derive(Clone, Copy, Default, PartialEq)]
struct Facts {
    variable: bool,
    inside_matrix: bool,
    /// Whether it points to a whole array of blocks. Indexing ends that.
    to_blocks: bool,
    /// The variable that it points into: 0 if none is known, or [`SEVERAL`].
    root: u32,
}

#[rustfmt::skip]
fn takes_logical_pointers(op: Op) -> bool {
    let families =
        ["OpAtomic", "OpUntyped", "OpCooperative", "OpRayQuery", "OpHitObject", "OpReorder", "OpTrace", "OpGraph"];
    matches!(
        op,
        Op::Load | Op::Store | Op::AccessChain | Op::InBoundsAccessChain | Op::FunctionCall | Op::ImageTexelPointer
            | Op::CopyMemory | Op::CopyMemorySized | Op::CopyObject | Op::ArrayLength | Op::ExtInst | Op::Variable
            | Op::Select | Op::Phi | Op::ReturnValue | Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff | Op::DecorateId
            | Op::RawAccessChainNV | Op::BufferPointerEXT | Op::EmitMeshTasksEXT | Op::ExecuteCallableKHR
            | Op::EnqueueNodePayloadsAMDX | Op::FinishWritingNodePayloadAMDX | Op::NodePayloadArrayLengthAMDX
            | Op::TensorReadARM | Op::TensorWriteARM | Op::LifetimeStart | Op::LifetimeStop
            | Op::FunctionPointerCallINTEL | Op::IsNodePayloadValidAMDX | Op::PredicatedLoadINTEL
            | Op::PredicatedStoreINTEL
    ) || op.name().is_some_and(|name| families.iter().any(|family| name.starts_with(family)))
}

impl Validator<'_> {
    pub fn relaxed_pointers(&self) -> bool {
        self.options.relax_logical_pointer || self.unlegalized()
    }

    /// Whether the capabilities let a pointer into `storage` be chosen at run time.
    pub fn may_vary(&self, storage: S) -> bool {
        (storage == S::StorageBuffer && self.variable_pointers)
            || (storage == S::Workgroup && self.has(C::VariablePointers))
    }

    /// Checks an instruction whose result is a logical pointer.
    pub fn logical_pointer_result(&self, i: &Inst) -> Check {
        match i.op {
            _ if self.relaxed_pointers() => {}
            Op::Variable | Op::AccessChain | Op::InBoundsAccessChain | Op::FunctionParameter | Op::Function => {}
            Op::ImageTexelPointer | Op::CopyObject | Op::Undef | Op::ConstantFunctionPointerINTEL => {}
            Op::Select | Op::Phi | Op::FunctionCall | Op::PtrAccessChain | Op::Load | Op::ConstantNull => {
                let storage = self.ty(i.ty).storage;
                ensure!(self.may_vary(storage), "no declared capability lets {} yield a {storage} pointer", i.op);
            }
            Op::UntypedPtrAccessChainKHR
            | Op::UntypedVariableKHR
            | Op::UntypedAccessChainKHR
            | Op::UntypedInBoundsAccessChainKHR => {}
            Op::UntypedImageTexelPointerEXT
            | Op::RawAccessChainNV
            | Op::BufferPointerEXT
            | Op::AllocateNodePayloadsAMDX => {}
            op => fail!("{op} cannot yield a logical pointer"),
        }
        Ok(())
    }

    /// Checks an instruction that has a logical pointer among its operands.
    pub fn logical_pointer_operand(&self, i: &Inst, storage: S) -> Check {
        match i.op {
            _ if self.relaxed_pointers() => {}
            Op::PtrAccessChain | Op::UntypedPtrAccessChainKHR => {
                ensure!(self.may_vary(storage), "no declared capability lets a {storage} pointer be offset");
            }
            op => ensure!(takes_logical_pointers(op), "{op} cannot take a logical pointer"),
        }
        Ok(())
    }

    /// Checks every variable pointer, once all functions have been seen.
    pub fn check_variable_pointers(&self) {
        let (mut edges, mut facts) = (Vec::new(), vec![Facts::default(); 2 * self.slots.len()]);
        // A function stands for the pointers that it returns, and this for those that a variable holds.
        let contents = |pointer: u32| self.slots.len() as u32 + self.root(pointer);
        let mut function = 0;
        let (mut pending, mut users) = (Vec::new(), Vec::new());
        let is_pointer = |id: u32| self.slot(id).marks & mark::LOGICAL_POINTER != 0;
        for i in self.instructions() {
            if let Op::Load | Op::Store | Op::ArrayLength | Op::UntypedArrayLengthKHR = i.op {
                users.push(i);
            }
            match i.op {
                Op::Function => function = i.id,
                Op::ReturnValue if is_pointer(i.arg(0)) => edges.push((i.arg(0), function)),
                Op::Store if is_pointer(i.arg(1)) => edges.push((i.arg(1), contents(i.arg(0)))),
                Op::Load if is_pointer(i.id) => edges.push((contents(i.arg(0)), i.id)),
                Op::FunctionCall if is_pointer(i.id) => edges.push((i.arg(0), i.id)),
                _ => {}
            }
            if i.op == Op::FunctionCall {
                let passed = i.from(1).iter().copied().zip(self.parameters(i.arg(0)));
                edges.extend(passed.filter(|&(argument, _)| is_pointer(argument)));
            }
            if !is_pointer(i.id) {
                continue;
            }
            let own = &mut facts[i.id as usize];
            let chain = Chain::of(i.op);
            own.variable = matches!(i.op, Op::Select | Op::Phi | Op::FunctionCall | Op::Load | Op::ConstantNull)
                || chain.is_some_and(|chain| chain.offsets);
            own.inside_matrix = chain.is_some_and(|chain| self.enters_matrix(&i, chain));
            own.root = if matches!(i.op, Op::Variable | Op::UntypedVariableKHR) { i.id } else { 0 };
            own.to_blocks = i.op == Op::UntypedVariableKHR && self.is_array_of_blocks(self.data_type(&i));
            if chain.is_some() || matches!(i.op, Op::Select | Op::Phi | Op::CopyObject) {
                edges.extend(i.args.iter().filter(|&&source| is_pointer(source)).map(|&source| (source, i.id)));
            }
            pending.push(i.id);
            users.push(i);
        }
        edges.sort_unstable();
        let mut edges = edges.into_iter().peekable();
        let derived = Cfg::from_edges(facts.len(), |source, add| {
            while let Some((_, pointer)) = edges.next_if(|edge| edge.0 == source.0) {
                add(BlockIx(pointer));
            }
        });
        while let Some(source) = pending.pop() {
            let from = facts[source as usize];
            for &BlockIx(pointer) in derived.succs(BlockIx(source)) {
                let old = facts[pointer as usize];
                let agree = old.root == from.root || old.root == 0 || from.root == 0;
                let root = if agree { old.root.max(from.root) } else { SEVERAL };
                let (variable, inside_matrix) = (old.variable | from.variable, old.inside_matrix | from.inside_matrix);
                let indexes = || {
                    Chain::of(self.def(pointer).op).is_some_and(|chain| self.def(pointer).args.len() > chain.base + 1)
                };
                let to_blocks = old.to_blocks || (from.to_blocks && !indexes());
                facts[pointer as usize] = Facts { variable, inside_matrix, to_blocks, root };
                if facts[pointer as usize] != old {
                    pending.push(pointer);
                }
            }
        }
        for i in users {
            self.report(i.id, self.variable_pointer_use(&i, |id| facts.get(id as usize).copied().unwrap_or_default()));
        }
    }

    fn enters_matrix(&self, i: &Inst, chain: Chain) -> bool {
        let mut ty = self.chain_start(i, chain);
        i.from(chain.first_index()).iter().any(|&index| {
            let outer = ty;
            ty = self.chain_step(ty, index).unwrap_or(ty);
            outer.op == Op::TypeMatrix || ty.op == Op::TypeMatrix
        })
    }

    fn variable_pointer_use(&self, i: &Inst, facts: impl Fn(u32) -> Facts) -> Check {
        const MATRIX: &str = "a variable pointer cannot point to a matrix, into one, or to anything that holds one";
        match i.op {
            Op::Load | Op::Store if facts(i.arg(0)).variable => {
                ensure!(!self.at(i, if i.op == Op::Load { RESULT } else { 1 }).holds(holds::MATRIX), "{MATRIX}");
            }
            Op::ArrayLength | Op::UntypedArrayLengthKHR => {
                let pointer = i.arg(usize::from(i.op != Op::ArrayLength));
                ensure!(!facts(pointer).variable, "a variable pointer has no array length");
            }
            _ => {}
        }
        let (own, pointer) = (facts(i.id), self.ty(i.ty));
        if !own.variable {
            return Ok(());
        }
        let chooses = matches!(i.op, Op::Select | Op::Phi);
        ensure!(
            !own.to_blocks && !self.is_array_of_blocks(self.ty(pointer.inner)),
            "a variable pointer cannot point to an array of blocks"
        );
        ensure!(!own.inside_matrix && !self.ty(pointer.inner).holds(holds::MATRIX), "{MATRIX}");
        ensure!(
            !chooses || own.root != SEVERAL || self.has(C::VariablePointers),
            "without VariablePointers, the pointers chosen between must point into the same buffer"
        );
        Ok(())
    }
}
