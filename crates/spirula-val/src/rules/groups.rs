//! Instructions that a subgroup or workgroup executes together.

use crate::prelude::*;
use spirula_grammar::GroupOperation as G;

const FAMILY: RuleFamily = RuleFamily::Groups;

const BALLOT: TypePattern = U32.vector(4);
const VALUE: TypePattern = SCALAR.or_vector();

impl Validator<'_> {
    pub fn non_uniform(&self, i: &Inst) -> Check {
        self.execution_scope(i, i.arg(0))?;
        let signature = |result, first, operands: &[TypePattern]| {
            self.expect_operand_type(i, RESULT, result)?;
            self.expect_operand_types(i, first, operands)
        };
        match i.op {
            Op::GroupNonUniformElect | Op::GroupNonUniformAll | Op::GroupNonUniformAny => signature(BOOL, 1, &[BOOL]),
            Op::GroupNonUniformAllEqual => signature(BOOL, 1, &[VALUE]),
            Op::GroupNonUniformBallot => signature(BALLOT, 1, &[BOOL]),
            Op::GroupNonUniformInverseBallot | Op::GroupNonUniformBallotBitExtract => {
                signature(BOOL, 1, &[BALLOT, UINT])
            }
            Op::GroupNonUniformBallotFindLSB | Op::GroupNonUniformBallotFindMSB => signature(UINT, 1, &[BALLOT]),
            Op::GroupNonUniformBallotBitCount => {
                ensure!(
                    !self.vulkan || G(i.arg(1)) <= G::ExclusiveScan,
                    vuid = "StandaloneSpirv-OpGroupNonUniformBallotBitCount-04685",
                    "bits are counted by Reduce, InclusiveScan or ExclusiveScan"
                );
                signature(UINT, 2, &[BALLOT])
            }
            op if (Op::GroupNonUniformIAdd..=Op::GroupNonUniformLogicalXor).contains(&op) => self.group_reduction(i),
            op => {
                signature(VALUE, 2, &[UINT, UINT])?;
                let broadcast = matches!(op, Op::GroupNonUniformBroadcast | Op::GroupNonUniformQuadBroadcast);
                if op == Op::GroupNonUniformQuadSwap || (broadcast && !self.since(5)) {
                    self.expect_constant_operand(i, 2, UINT)?;
                }
                if i.args.len() > 3 {
                    self.expect_constant_operand(i, 3, UINT)?;
                    ensure!(self.int(i.arg(3)).is_none_or(u64::is_power_of_two), "a cluster's size is a power of two");
                }
                self.expect_same_type(i, 1, i.ty)
            }
        }
    }

    fn group_reduction(&self, i: &Inst) -> Check {
        let pattern = match i.op {
            Op::GroupNonUniformFAdd | Op::GroupNonUniformFMul | Op::GroupNonUniformFMin | Op::GroupNonUniformFMax => {
                FLOATS
            }
            Op::GroupNonUniformLogicalAnd | Op::GroupNonUniformLogicalOr | Op::GroupNonUniformLogicalXor => BOOLS,
            Op::GroupNonUniformUMin | Op::GroupNonUniformUMax => UINTS,
            _ => INTS,
        };
        self.expect_operand_type(i, RESULT, pattern)?;
        self.expect_same_type(i, 2, i.ty)?;
        let operation = G(i.arg(1));
        match i.get(3) {
            None => ensure!(operation <= G::ExclusiveScan, "{operation} needs one more operand"),
            Some(_) if operation > G::ClusteredReduce => drop(self.expect_operand_type(i, 3, INT.vector(4))?),
            Some(_) => self.expect_constant_operand(i, 3, UINT)?,
        }
        Ok(())
    }

    /// The group instructions of kernels.
    pub fn group(&self, i: &Inst) -> Check {
        match i.op {
            Op::GroupAll | Op::GroupAny => {
                self.expect_operand_type(i, RESULT, BOOL).and_then(|_| self.expect_same_type(i, 1, i.ty))
            }
            Op::GroupBroadcast => {
                self.expect_operand_type(i, RESULT, VALUE).and_then(|_| self.expect_same_type(i, 1, i.ty))
            }
            Op::GroupFAdd | Op::GroupFMin | Op::GroupFMax => {
                self.expect_operand_type(i, RESULT, FLOATS).and_then(|_| self.expect_same_type(i, 2, i.ty))
            }
            Op::GroupAsyncCopy => {
                self.expect_type_opcode(i, RESULT, Op::TypeEvent)?;
                let (to, from) =
                    (self.expect_type_opcode(i, 1, Op::TypePointer)?, self.expect_type_opcode(i, 2, Op::TypePointer)?);
                use StorageClass as S;
                let crosses = matches!(
                    (to.storage, from.storage),
                    (S::Workgroup, S::CrossWorkgroup) | (S::CrossWorkgroup, S::Workgroup)
                );
                ensure!(crosses, "the copy must be between Workgroup and CrossWorkgroup storage");
                ensure!(to.inner == from.inner && self.ty(to.inner).is(NUMBERS), "both must point to one numeric type");
                self.expect_operand_types(i, 3, &[self.size_type(); 2])?;
                self.expect_type_opcode(i, 5, Op::TypeEvent).map(drop)
            }
            Op::GroupWaitEvents => {
                self.expect_operand_type(i, 1, I32)?;
                let events = self.expect_operand_type(i, 2, POINTER)?;
                ensure!(
                    events.is_untyped_pointer() || self.ty(events.inner).op == Op::TypeEvent,
                    "the list must point to events"
                );
                Ok(())
            }
            _ => self.expect_operand_type(i, RESULT, INTS).and_then(|_| self.expect_same_type(i, 2, i.ty)),
        }
    }

    /// The integer as wide as a pointer.
    pub fn size_type(&self) -> TypePattern {
        INT.bits(if self.addressing == AddressingModel::Physical32 { 32 } else { 64 })
    }

    pub fn pipe(&self, i: &Inst) -> Check {
        use spirula_grammar::AccessQualifier as Q;
        if i.op == Op::IsValidReserveId {
            return self
                .expect_operand_type(i, RESULT, BOOL)
                .and_then(|_| self.expect_type_opcode(i, 0, Op::TypeReserveId))
                .map(drop);
        }
        let grouped = (Op::GroupReserveReadPipePackets..=Op::GroupCommitWritePipe).contains(&i.op);
        let at = usize::from(grouped);
        let access = Q(self.def(self.expect_type_opcode(i, at, Op::TypePipe)?.id).arg(0));
        let reads = matches!(
            i.op,
            Op::ReadPipe
                | Op::ReservedReadPipe
                | Op::ReserveReadPipePackets
                | Op::CommitReadPipe
                | Op::GroupReserveReadPipePackets
                | Op::GroupCommitReadPipe
        );
        let asks = matches!(i.op, Op::GetNumPipePackets | Op::GetMaxPipePackets);
        let needed = if reads { Q::ReadOnly } else { Q::WriteOnly };
        ensure!(access == needed || (asks && access == Q::ReadOnly), "the pipe must be {needed}");
        match i.op {
            Op::CommitReadPipe | Op::CommitWritePipe | Op::GroupCommitReadPipe | Op::GroupCommitWritePipe => {
                self.expect_type_opcode(i, at + 1, Op::TypeReserveId)?;
            }
            Op::ReservedReadPipe | Op::ReservedWritePipe => {
                self.expect_operand_type(i, RESULT, I32)?;
                self.expect_type_opcode(i, 1, Op::TypeReserveId)?;
                self.expect_operand_types(i, 2, &[I32, POINTER])?;
            }
            Op::ReadPipe | Op::WritePipe => {
                self.expect_operand_type(i, RESULT, I32).and_then(|_| self.expect_operand_types(i, 1, &[POINTER]))?
            }
            _ if asks => drop(self.expect_operand_type(i, RESULT, I32)?),
            _ => self
                .expect_type_opcode(i, RESULT, Op::TypeReserveId)
                .and_then(|_| self.expect_operand_types(i, at + 1, &[I32]))?,
        }
        let packet = self.at(i, i.args.len().saturating_sub(3));
        ensure!(!packet.is_pointer() || packet.storage == StorageClass::Generic, "a packet must be in Generic storage");
        self.expect_operand_types(i, i.args.len().saturating_sub(2), &[I32, I32])
    }
}
