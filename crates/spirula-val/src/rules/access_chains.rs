//! Instructions that derive a pointer or a length from a pointer, and those that compare pointers.

use crate::prelude::*;
use {Capability as C, StorageClass as S};

const FAMILY: RuleFamily = RuleFamily::AccessChains;

/// Where the operands of an access chain are.
#[derive(Clone, Copy)]
pub(crate) struct Chain {
    /// The base; an untyped chain has its base type before it.
    pub base: usize,
    /// Whether an element index follows the base.
    pub offsets: bool,
}

impl Chain {
    #[inline(always)]
    pub fn of(op: Op) -> Option<Self> {
        let (base, offsets) = match op {
            Op::AccessChain | Op::InBoundsAccessChain => (0, false),
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => (0, true),
            Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR => (1, false),
            Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR => (1, true),
            _ => return None,
        };
        Some(Self { base, offsets })
    }

    pub fn first_index(self) -> usize {
        self.base + 1 + usize::from(self.offsets)
    }
}

impl Validator<'_> {
    /// The type that an access chain starts from.
    pub fn chain_start(&self, i: &Inst, chain: Chain) -> &Ty {
        self.ty(if chain.base == 1 { i.arg(0) } else { self.at(i, 0).inner })
    }

    /// The part of `ty` that `index` selects.
    #[inline(always)]
    pub fn chain_step(&self, ty: &Ty, index: u32) -> Check<&Ty> {
        let index_type = self.type_of(index);
        ensure!(index_type.is(INT), "the index {} must be an integer scalar", IdOperand(index));
        if ty.is_struct() {
            let member = self.int(index).and_then(|member| self.def(ty.id).args.get(usize::try_from(member).ok()?));
            let Some(&member) = member else {
                fail!("{} must be a constant that names a member of {}", IdOperand(index), IdOperand(ty.id))
            };
            return Ok(self.ty(member));
        }
        let composite = ty.shape > shape::SCALAR || ty.is_array() || ty.op == Op::TypeNodePayloadArrayAMDX;
        ensure!(composite, "{} has no parts for {} to select", IdOperand(ty.id), IdOperand(index));
        let negative = index_type.scalar == scalar::SIGNED && self.int(index).is_some_and(|value| (value as i64) < 0);
        ensure!(!(negative && self.logical), "the index {} cannot be negative", IdOperand(index));
        Ok(self.ty(ty.inner))
    }

    #[inline(always)]
    pub fn access_chain(&self, i: &Inst, chain: Chain) -> Check {
        let untyped = chain.base == 1;
        let result =
            self.expect_type_opcode(i, RESULT, if untyped { Op::TypeUntypedPointerKHR } else { Op::TypePointer })?;
        let base = if untyped { self.untyped_base(i)? } else { self.expect_type_opcode(i, 0, Op::TypePointer)? };
        ensure!(base.storage == result.storage, "the result must point to {} storage, as the base does", base.storage);
        let mut ty = self.chain_start(i, chain);
        if chain.offsets {
            self.element(i, chain, base, ty)?;
        }
        let (indexes, limit) = (i.from(chain.first_index()), self.options.limits.access_chain_indexes);
        ensure!(
            indexes.len() <= limit as usize,
            "an access chain may have at most {limit} indexes; raise that with --max-access-chain-indexes"
        );
        for &index in indexes {
            ty = self.chain_step(ty, index)?;
        }
        ensure!(
            untyped || ty.id == result.inner,
            "the indexes select {}, but the result points to {}",
            IdOperand(ty.id),
            IdOperand(result.inner)
        );
        Ok(())
    }

    pub fn is_array_of_blocks(&self, ty: &Ty) -> bool {
        ty.is_array() && self.ty(ty.leaf).is_any_block()
    }

    fn untyped_base(&self, i: &Inst) -> Check<&Ty> {
        let (start, base) = (self.named_type(i, 0)?, self.expect_operand_type(i, 1, POINTER)?);
        ensure!(!start.is_pointer(), "the base type cannot be a pointer");
        let mut source = self.def(i.arg(1));
        if source.op == Op::CopyObject {
            source = self.def(self.root(source.id));
        }
        let held = if source.op == Op::UntypedVariableKHR { self.data_type(&source) } else { self.ty(base.inner) };

        ensure!(
            !(self.is_array_of_blocks(start) || self.is_array_of_blocks(held))
                || start.id == held.id
                || !held.exists()
                || self.is_heap(self.root(i.arg(1))),
            "an array of blocks can be indexed only as its own type"
        );
        self.untyped_access(i, base, start);
        Ok(base)
    }

    /// Checks the element index of a pointer access chain.
    fn element(&self, i: &Inst, chain: Chain, base: &Ty, start: &Ty) -> Check {
        self.expect_operand_type(i, chain.base + 1, INT)?;
        ensure!(
            self.addressing != AddressingModel::Logical || self.variable_pointers || i.op != Op::PtrAccessChain,
            "offsetting a logical pointer needs VariablePointers or VariablePointersStorageBuffer"
        );
        ensure!(
            !start.is_any_block() || self.int(i.arg(chain.base + 1)).is_none_or(|element| element == 0),
            category = Data,
            "the element index of a pointer to a block must be 0"
        );
        let laid_out = match base.storage {
            S::Uniform | S::StorageBuffer | S::PhysicalStorageBuffer | S::PushConstant => true,
            S::Workgroup => self.has(C::WorkgroupMemoryExplicitLayoutKHR),
            _ => false,
        };
        ensure!(
            !(self.shader && laid_out) || self.has_stride(base.id),
            "the base's type {} needs an ArrayStride",
            IdOperand(base.id)
        );
        let untyped = chain.base == 1;
        match base.storage {
            _ if !self.vulkan || untyped => {}
            S::Workgroup => {
                ensure!(
                    self.has(C::VariablePointers),
                    vuid = "StandaloneSpirv-Base-07651",
                    category = Data,
                    "a Workgroup base needs VariablePointers"
                )
            }
            S::StorageBuffer => {
                ensure!(
                    self.variable_pointers,
                    vuid = "StandaloneSpirv-Base-07652",
                    category = Data,
                    "a StorageBuffer base needs variable pointers"
                )
            }
            S::PhysicalStorageBuffer => {}
            storage => fail!(
                vuid = "StandaloneSpirv-Base-07650",
                category = Data,
                "a pointer into {storage} storage cannot be offset"
            ),
        }
        Ok(())
    }

    pub fn raw_access_chain(&self, i: &Inst) -> Check {
        use spirula_grammar::RawAccessChainOperands as R;
        let result = self.expect_type_opcode(i, RESULT, Op::TypePointer)?;
        let buffer = matches!(result.storage, S::StorageBuffer | S::PhysicalStorageBuffer | S::Uniform);
        ensure!(buffer, "the result must point into a buffer");
        let pointee = self.ty(result.inner).op;
        ensure!(
            !matches!(pointee, Op::TypeArray | Op::TypeMatrix | Op::TypeStruct),
            "the result cannot point to an {pointee}"
        );
        self.expect_operand_types(i, 1, &[INT, I32, I32])?;
        ensure!(self.def(i.arg(1)).op == Op::Constant, "the stride must be an OpConstant");
        let robustness = R(i.arg(4));
        let per_element = robustness.contains(R::RobustnessPerElementNV);
        ensure!(!per_element || self.int(i.arg(1)) != Some(0), "per-element robustness needs a stride");
        ensure!(!(per_element && robustness.contains(R::RobustnessPerComponentNV)), "only one robustness can apply");
        ensure!(
            robustness.0 == 0 || result.storage != S::PhysicalStorageBuffer,
            "a physical pointer has no robustness"
        );
        Ok(())
    }

    pub fn array_length(&self, i: &Inst) -> Check {
        let result = self.ty(i.ty);
        ensure!(result.is(U32) || result.is(UINT.bits(64)), "the result must be an unsigned integer of 32 or 64 bits");
        let at = usize::from(i.op == Op::UntypedArrayLengthKHR);
        let pointer =
            self.expect_type_opcode(i, at, if at == 1 { Op::TypeUntypedPointerKHR } else { Op::TypePointer })?;
        let block = self.ty(if at == 1 { i.arg(0) } else { pointer.inner });
        ensure!(block.is_struct(), "{} must point to a structure", IdOperand(i.arg(at)));
        let last = self.def(block.id).args.last().map(|&member| self.ty(member).op);
        ensure!(last == Some(Op::TypeRuntimeArray), "{} must end in a runtime array", IdOperand(block.id));
        ensure!(i.arg(at + 1) == block.count - 1, "the member must be the last, {}", block.count - 1);
        ensure!(
            !(self.vulkan && pointer.storage == S::Uniform && block.is_block),
            vuid = "StandaloneSpirv-OpArrayLength-11805",
            "an array in a uniform block has no length to ask for"
        );
        if at == 1 {
            self.untyped_access(i, pointer, block);
        }
        Ok(())
    }

    pub fn pointer_comparison(&self, i: &Inst) -> Check {
        self.expect_operand_type(i, RESULT, if i.op == Op::PtrDiff { INT } else { BOOL })?;
        let (left, right) = (self.expect_operand_type(i, 0, POINTER)?, self.expect_operand_type(i, 1, POINTER)?);
        if i.op == Op::PtrDiff || !(left.is_untyped_pointer() || right.is_untyped_pointer()) {
            self.expect_same_type(i, 1, left.id)?;
        }
        ensure!(left.storage == right.storage, "both pointers must be into the same storage class");
        match left.storage {
            S::PhysicalStorageBuffer => fail!("PhysicalStorageBuffer pointers cannot be compared"),
            _ if self.addressing != AddressingModel::Logical => Ok(()),
            S::StorageBuffer => {
                self.require_capability(C::VariablePointersStorageBuffer, "comparing pointers", ErrorCategory::Id)
            }
            S::Workgroup => {
                self.require_capability(C::VariablePointers, "comparing Workgroup pointers", ErrorCategory::Id)
            }
            storage => fail!("logical pointers into {storage} storage cannot be compared"),
        }
    }

    pub fn buffer_pointer(&self, i: &Inst) -> Check {
        let result = self.expect_operand_type(i, RESULT, POINTER)?;
        ensure!(matches!(result.storage, S::Uniform | S::StorageBuffer), "the result must point into a buffer");
        self.expect_type_opcode(i, 0, Op::TypeUntypedPointerKHR)?;
        let root = self.root(i.arg(0));
        let traced = self.slot(root).class == Class::Global;
        ensure!(
            !traced || self.builtin(root) == Some(BuiltIn::ResourceHeapEXT),
            "the buffer must be in the resource heap"
        );
        self.untyped_access(i, result, self.ty(result.inner));
        Ok(())
    }
}
