//! Subgroup operations and derivatives, made from the machine's ballot, shuffle, fold and quad permutation.

use spirula_grammar::{GroupOperation, Op};
use spirula_ir::Id;
use spirula_ir::scalar::{Kind, Number, Numbers, Primitive as P};

use super::composite::select_element;
use super::{INT, Lowering};
use crate::abi::Stage;
use crate::code::{Opcode, Scan, SubgroupOp};
use crate::error::{Error, Result};
use crate::types::count_words;

impl<'a> Lowering<'a> {
    /// Applies a lane-moving instruction to each word of a number.
    fn permute_lanes(&self, mut number: Number<'a>, op: Opcode, from: Option<Number<'a>>) -> Number<'a> {
        for word in &mut number.words[..count_words(number.kind) as usize] {
            *word = match from {
                Some(lane) => self.code.emit(op, &[*word, lane.words[0]], 1),
                None => self.code.emit(op, &[*word], 1),
            };
        }
        number
    }

    /// The difference across a quad, along x (0) or y (1). A coarse one is the same in all four lanes.
    pub(super) fn compute_quad_difference(&self, number: Number<'a>, axis: u8, fine: bool) -> Number<'a> {
        let low = [0, 1, 2, 3].map(|lane| if fine { lane & !(1 << axis) } else { 0 });
        self.permute_lanes(number, Opcode::Quad(low.map(|lane| lane | 1 << axis)), None)
            - self.permute_lanes(number, Opcode::Quad(low), None)
    }

    pub(super) fn lower_derivative(&mut self, id: Id) -> Result<()> {
        let op = self.module.op(id);
        if self.interface.stage != Stage::Fragment {
            self.enable_compute_derivatives()?;
        }
        // Where there is a choice they are coarse, as those of an implicit level of detail are.
        let fine = matches!(op, Op::DPdxFine | Op::DPdyFine | Op::FwidthFine);
        let numbers = self.get_numbers(self.module.unary_operand(id))?;
        let is_flipped = self.interface.get_mode(spirula_grammar::ExecutionMode::OriginLowerLeft).is_some();
        let result = numbers.iter().map(|&number| match op {
            Op::DPdx | Op::DPdxFine | Op::DPdxCoarse => self.compute_quad_difference(number, 0, fine),
            Op::DPdy | Op::DPdyFine | Op::DPdyCoarse if is_flipped => -self.compute_quad_difference(number, 1, fine),
            Op::DPdy | Op::DPdyFine | Op::DPdyCoarse => self.compute_quad_difference(number, 1, fine),
            _ => {
                self.compute_quad_difference(number, 0, fine).abs()
                    + self.compute_quad_difference(number, 1, fine).abs()
            }
        });
        self.define_numbers(id, result.collect::<Numbers>())
    }

    /// Allows derivatives in a compute shader whose quads are four consecutive invocations.
    pub(super) fn enable_compute_derivatives(&mut self) -> Result<()> {
        self.properties.uses_subgroups = true;
        let in_squares =
            self.module.modes().any(|mode| mode.1 == spirula_grammar::ExecutionMode::DerivativeGroupQuadsKHR);
        if in_squares { Err(Error::Unsupported("the execution mode DerivativeGroupQuadsKHR".into())) } else { Ok(()) }
    }

    fn emit_fold(&self, number: Number<'a>, primitive: P, scan: Scan, cluster: u32) -> Number<'a> {
        let wide = number.widen(matches!(primitive, P::SMin | P::SMax));
        let greatest = (number.kind.mask() >> 1) as i64;
        let identity = match primitive {
            P::Mul => wide.int(1),
            P::FMul => wide.real(1.0),
            P::UMin | P::And => number.int(-1).widen(false),
            P::SMin => wide.int(greatest),
            P::SMax => wide.int(!greatest),
            P::FMin => wide.real(f64::INFINITY),
            P::FMax => wide.real(f64::NEG_INFINITY),
            _ => wide.int(0),
        };
        let op = Opcode::Subgroup(SubgroupOp::Fold { primitive, wide: wide.kind.bits() == 64, scan });
        let low = self.code.emit(op, &[&wide.words[..], &identity.words, &self.int(cluster).words[..1]].concat(), 2);
        self.group_words(&[low, low + 1], wide.kind)[0].narrow(number.kind)
    }

    pub(super) fn lower_subgroup_instruction(&mut self, id: Id) -> Result<()> {
        let (module, op, size) = (self.module, self.module.op(id), self.options.subgroup_size);
        let scoped = !matches!(op, Op::GroupNonUniformQuadAllKHR | Op::GroupNonUniformQuadAnyKHR)
            && !(Op::SubgroupBallotKHR..=Op::SubgroupAllEqualKHR).contains(&op)
            && op != Op::SubgroupReadInvocationKHR;
        let args = module.args_from(id, scoped.into());
        let (own, kind) = (self.load_subgroup_lane(), self.get_scalar_type(module.ty(id))?.0);
        let first = self.wrap_word(INT, self.code.emit(Opcode::Subgroup(SubgroupOp::First), &[], 1));
        let shuffled =
            |this: &Self, number, from| this.permute_lanes(number, Opcode::Subgroup(SubgroupOp::Shuffle), Some(from));
        if let (Some(primitive), &[operation, value, ref cluster @ ..]) = (get_fold_primitive(op), args) {
            let cluster = cluster.first().map_or(Ok(size), |&cluster| self.get_constant(cluster))?;
            let (scan, numbers) = (parse_scan(operation)?, self.get_numbers(value)?);
            let result: Numbers =
                numbers.iter().map(|&number| self.emit_fold(number, primitive, scan, cluster)).collect();
            return self.define_numbers(id, result);
        }
        let result = match (op, args) {
            (Op::GroupNonUniformElect, _) => own.equals(first),
            (Op::GroupNonUniformAll | Op::SubgroupAllKHR | Op::GroupNonUniformQuadAllKHR, &[value])
            | (Op::GroupNonUniformAny | Op::SubgroupAnyKHR | Op::GroupNonUniformQuadAnyKHR, &[value]) => {
                let all = matches!(op, Op::GroupNonUniformAll | Op::SubgroupAllKHR | Op::GroupNonUniformQuadAllKHR);
                let quad = matches!(op, Op::GroupNonUniformQuadAllKHR | Op::GroupNonUniformQuadAnyKHR);
                let value = self.get_number(value)?;
                self.emit_fold(value, if all { P::And } else { P::Or }, Scan::Reduce, if quad { 4 } else { size })
            }
            (Op::GroupNonUniformAllEqual | Op::SubgroupAllEqualKHR, &[value]) => {
                let numbers = self.get_numbers(value)?;
                let same = numbers.iter().fold(own.equals(own), |same, &n| same & n.equals(shuffled(self, n, first)));
                self.emit_fold(same, P::And, Scan::Reduce, size)
            }
            (Op::GroupNonUniformBallot | Op::SubgroupBallotKHR, &[value]) => {
                let condition = self.get_number(value)?.words[0];
                let low = self.code.emit(Opcode::Subgroup(SubgroupOp::Ballot), &[condition], 4);
                return self.define(id, &[low, low + 1, low + 2, low + 3]);
            }
            (Op::GroupNonUniformInverseBallot | Op::GroupNonUniformBallotBitExtract, &[ballot, ref index @ ..]) => {
                let index = index.first().map_or(Ok(own), |&index| self.get_index(index, false))?;
                let word = select_element(&self.get_ballot_words(ballot, self.int(size))?, index / self.int(32));
                (word >> (index & self.int(31)) & self.int(1)).cast(Kind::Bool)
            }
            (Op::GroupNonUniformBallotBitCount, &[operation, ballot]) => {
                let end = match parse_scan(operation)? {
                    Scan::Reduce => self.int(size),
                    Scan::Inclusive => own + self.int(1),
                    Scan::Exclusive => own,
                };
                self.get_ballot_words(ballot, end)?
                    .iter()
                    .fold(self.int(0), |sum, word| sum + word.unary(P::BitCount))
                    .resize(kind, false)
            }
            (Op::GroupNonUniformBallotFindLSB | Op::GroupNonUniformBallotFindMSB, &[ballot]) => {
                let (lowest, mut found) = (op == Op::GroupNonUniformBallotFindLSB, self.int(u32::MAX));
                for (word, last) in self.get_ballot_words(ballot, self.int(size))?.into_iter().zip([31, 63, 95, 127]) {
                    let position = self.int(last) - if lowest { word & -word } else { word }.unary(P::LeadingZeros);
                    found = word
                        .equals(self.int(0))
                        .select(found, position.binary(if lowest { P::UMin } else { P::SMax }, found));
                }
                found.resize(kind, true).undefined_if(|| found.equals(found.int(-1)))
            }
            (_, &[value, ref rest @ ..]) => {
                let operand = rest.first().map_or(Ok(first), |&operand| self.get_index(operand, false))?;
                let from = match op {
                    Op::GroupNonUniformBroadcastFirst
                    | Op::SubgroupFirstInvocationKHR
                    | Op::GroupNonUniformBroadcast
                    | Op::SubgroupReadInvocationKHR
                    | Op::GroupNonUniformShuffle => operand,
                    Op::GroupNonUniformShuffleXor => own ^ operand,
                    Op::GroupNonUniformShuffleUp => own - operand,
                    Op::GroupNonUniformShuffleDown => own + operand,
                    Op::GroupNonUniformQuadBroadcast => (own & self.int(!3)) + operand,
                    Op::GroupNonUniformQuadSwap => own ^ (operand + self.int(1)),
                    Op::GroupNonUniformRotateKHR => {
                        let cluster = rest.get(1).map_or(Ok(size), |&cluster| self.get_constant(cluster))?;
                        let within = self.int(cluster.wrapping_sub(1));
                        (own + operand) & within | own & !within
                    }
                    _ => return Err(Error::Unsupported(op.to_string())),
                };
                let result: Numbers =
                    self.get_numbers(value)?.iter().map(|&number| shuffled(self, number, from)).collect();
                return self.define_numbers(id, result);
            }
            _ => return Err(self.make_invalid_error()),
        };
        self.define_numbers(id, [result])
    }

    /// The words of a ballot, without the lanes from `end` on.
    fn get_ballot_words(&mut self, id: Id, end: Number<'a>) -> Result<Numbers<'a>> {
        Ok(self
            .get_numbers(id)?
            .iter()
            .zip(0..4)
            .map(|(word, position)| word.resize(INT, false) & self.build_lower_lane_mask(end, position))
            .collect())
    }
}

fn parse_scan(literal: Id) -> Result<Scan> {
    match GroupOperation(literal.0) {
        GroupOperation::Reduce | GroupOperation::ClusteredReduce => Ok(Scan::Reduce),
        GroupOperation::InclusiveScan => Ok(Scan::Inclusive),
        GroupOperation::ExclusiveScan => Ok(Scan::Exclusive),
        other => Err(Error::Unsupported(format!("the group operation {other}"))),
    }
}

fn get_fold_primitive(op: Op) -> Option<P> {
    Some(match op {
        Op::GroupNonUniformIAdd => P::Add,
        Op::GroupNonUniformFAdd => P::FAdd,
        Op::GroupNonUniformIMul => P::Mul,
        Op::GroupNonUniformFMul => P::FMul,
        Op::GroupNonUniformSMin => P::SMin,
        Op::GroupNonUniformUMin | Op::GroupNonUniformLogicalAnd => P::UMin,
        Op::GroupNonUniformFMin => P::FMin,
        Op::GroupNonUniformSMax => P::SMax,
        Op::GroupNonUniformUMax => P::UMax,
        Op::GroupNonUniformFMax => P::FMax,
        Op::GroupNonUniformBitwiseAnd => P::And,
        Op::GroupNonUniformBitwiseOr | Op::GroupNonUniformLogicalOr => P::Or,
        Op::GroupNonUniformBitwiseXor | Op::GroupNonUniformLogicalXor => P::Xor,
        _ => return None,
    })
}
