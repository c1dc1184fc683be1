//! Dispatches instructions to the other files of `lower`, and lowers arithmetic and extended instructions.

use smallvec::SmallVec;
use spirula_grammar::{Class, Decoration, ExtSet, FPRoundingMode, Glsl, Op};
use spirula_ir::Id;
use spirula_ir::scalar::{Kind, Number, Numbers, Operation, expand, expand_pair};
use spirula_ir::views::ExtInst;

use super::{FLOAT, Lowering, Value, flatten_numbers};
use crate::code::{Opcode, UNDEFINED, Word, Words};
use crate::error::{Error, Result};
use crate::printf::PrintFormat;
use crate::types::count_words;

impl<'a> Lowering<'a> {
    /// Lowers an instruction of a block's body, other than a call.
    pub(super) fn lower_instruction(&mut self, id: Id) -> Result<()> {
        let (module, op) = (self.module, self.module.op(id));
        self.check_supported(module.ty(id))?;
        match op {
            Op::Nop | Op::Line | Op::NoLine | Op::AssumeTrueKHR | Op::LifetimeStart | Op::LifetimeStop => Ok(()),
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => self.lower_ext_inst(id),
            Op::DemoteToHelperInvocation => {
                self.properties.discards = true;
                self.code.emit(Opcode::Set(self.helper), &[self.int(1).words[0]], 0);
                self.code.emit(Opcode::Demote, &[], 0);
                Ok(())
            }
            Op::IsHelperInvocationEXT => self.define(id, &[self.code.emit(Opcode::Get(self.helper), &[], 1)]),
            Op::SubgroupBallotKHR
            | Op::SubgroupFirstInvocationKHR
            | Op::SubgroupReadInvocationKHR
            | Op::SubgroupAllKHR
            | Op::SubgroupAnyKHR
            | Op::SubgroupAllEqualKHR
            | Op::GroupNonUniformRotateKHR => self.lower_subgroup_instruction(id),
            Op::EmitVertex | Op::EmitStreamVertex | Op::EndPrimitive | Op::EndStreamPrimitive => {
                self.lower_emission(id)
            }
            Op::SetMeshOutputsEXT => self.store_counts(id),
            Op::TraceRayKHR
            | Op::TraceNV
            | Op::ExecuteCallableKHR
            | Op::ExecuteCallableNV
            | Op::ReportIntersectionKHR => self.lower_shader_call(id),
            _ if op.info().is_some_and(|info| info.class() == Class::Reserved)
                && op.to_string().contains("RayQuery") =>
            {
                self.lower_ray_query(id)
            }
            Op::ControlBarrier | Op::MemoryBarrier => self.lower_barrier(id),
            _ if module.image_inst(id).is_some() => self.lower_image_instruction(id),
            _ => match op.info().map(|info| info.class()) {
                Some(Class::Memory) => self.lower_memory_instruction(id),
                Some(Class::Atomic) => self.lower_atomic(id),
                Some(Class::Derivative) => self.lower_derivative(id),
                Some(Class::NonUniform) => self.lower_subgroup_instruction(id),
                _ => self.lower_value(id, op, module.args(id)),
            },
        }
    }

    /// Lowers a pure instruction, or the operation of an `OpSpecConstantOp`.
    pub(super) fn lower_value(&mut self, id: Id, op: Op, args: &[Id]) -> Result<()> {
        let (module, ty) = (self.module, self.module.ty(id));
        let words = match (op, args) {
            (Op::Undef, _) => {
                self.values[id] = Value::Splat(UNDEFINED);
                return Ok(());
            }
            (Op::CopyObject | Op::CopyLogical | Op::ExpectKHR, &[value, ..]) => {
                self.values[id] = self.get_value(value)?;
                return Ok(());
            }
            (Op::CooperativeMatrixLengthKHR, &[matrix]) => {
                self.check_supported(matrix)?;
                flatten_numbers([self.int(self.types().get(matrix).words)])
            }
            (Op::ConvertUToAccelerationStructureKHR, &[address]) => {
                self.get_words(address)?.into_iter().skip(1).collect()
            }
            _ if self.types().get(ty).cooperative_size.is_some()
                && !matches!(op, Op::CompositeExtract | Op::CompositeInsert | Op::Select) =>
            {
                self.lower_matrix_value(id, op, args)?
            }
            (Op::ImageSparseTexelsResident, _) => flatten_numbers([self.int(1)]),
            (Op::CompositeExtract, &[composite, ref path @ ..]) => return self.lower_extract(id, composite, path),
            (Op::Select, &[condition, true_words, false_words]) => {
                let (condition, true_words, false_words) =
                    (self.get_numbers(condition)?, self.get_words(true_words)?, self.get_words(false_words)?);
                let pick = |(i, (&a, &b)): (usize, (&Word, &Word))| {
                    condition[i * condition.len() / true_words.len()]
                        .select(self.wrap_word(super::INT, a), self.wrap_word(super::INT, b))
                };
                flatten_numbers(true_words.iter().zip(&false_words).enumerate().map(pick))
            }
            (Op::Bitcast | Op::ConvertUToPtr | Op::ConvertPtrToU, &[value])
                if module.is_pointer(ty) || module.is_pointer(module.ty(value)) =>
            {
                let source = module.ty(value);
                if !module.is_pointer(source) {
                    self.interface.integer_pointees.push((module.pointee(ty), module.lanes(source) > 1));
                }
                let mut words = self.get_words(value)?;
                words.resize(self.get_word_count(ty).min(2), crate::code::ZERO);
                words
            }
            (Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended, _) => {
                let (first, second) = self.lower_result_pair(Operation::Core(op), args)?;
                flatten_numbers(first.into_iter().chain(second))
            }
            (Op::FConvert, &[value]) if module.is_decorated(id, Decoration::FPRoundingMode) => {
                if self.types().get(ty).is_bfloat || self.types().get(module.ty(value)).is_bfloat {
                    return Err(Error::Unsupported("a bfloat16 conversion with FPRoundingMode".into()));
                }
                let mode = FPRoundingMode(module.decoration_value(id, Decoration::FPRoundingMode).unwrap_or(0));
                let (exact, nearest) =
                    (self.get_numbers(value)?, self.lower_arithmetic(id, Operation::Core(op), args)?);
                flatten_numbers(
                    exact.into_iter().zip(nearest).map(|(exact, nearest)| round_directed(exact, nearest, mode)),
                )
            }
            (Op::SDot | Op::UDot | Op::SUDot, &[_, _, _])
            | (Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat, &[_, _, _, _]) => {
                flatten_numbers(self.lower_arithmetic(id, Operation::Core(op), &args[..args.len() - 1])?)
            }
            _ => match op.info().map(|info| info.class()) {
                Some(Class::Arithmetic | Class::Bit | Class::Conversion | Class::RelationalAndLogical) => {
                    flatten_numbers(self.lower_arithmetic(id, Operation::Core(op), args)?)
                }
                _ => self.lower_composite(ty, op, args)?,
            },
        };
        self.define(id, &words)
    }

    fn get_operands(&mut self, args: &[Id]) -> Result<SmallVec<Numbers<'a>, 3>> {
        args.iter().map(|&arg| self.get_numbers(arg)).collect()
    }

    fn lower_arithmetic(&mut self, id: Id, operation: Operation, args: &[Id]) -> Result<Numbers<'a>> {
        let ty = self.module.ty(id);
        let kind = self.get_scalar_type(ty)?.0;
        let lane_count = self.get_word_count(ty) / count_words(kind) as usize;
        let operands = self.get_operands(args)?;
        // Only the bits of a NaN can make these undefined.
        self.code.code().is_always_defined = !self.options.undefined_nan_bits
            && matches!(
                operation,
                Operation::Core(Op::Bitcast) | Operation::Glsl(Glsl::PackHalf2x16 | Glsl::UnpackDouble2x32)
            );
        let results = self.expand_operation(operation, (ty, lane_count), args, operands);
        self.code.code().is_always_defined = false;
        results
    }

    /// Computes `lane_count` scalars of type `ty` from `operands`, which are scalars of `args`. Bfloat16 is computed in 32 bits.
    pub(super) fn expand_operation(
        &self,
        operation: Operation,
        (ty, lane_count): (Id, usize),
        args: &[Id],
        mut operands: SmallVec<Numbers<'a>, 3>,
    ) -> Result<Numbers<'a>> {
        let is_bfloat = |ty| self.types().get(ty).is_bfloat && operation != Operation::Core(Op::Bitcast);
        for (numbers, _) in operands.iter_mut().zip(args).filter(|pair| is_bfloat(self.module.ty(*pair.1))) {
            numbers.iter_mut().for_each(|number| *number = widen_bfloat(*number));
        }
        let kind = if is_bfloat(ty) { FLOAT } else { self.get_scalar_type(ty)?.0 };
        let is_copy = operation == Operation::Core(Op::FConvert)
            && operands.first().is_some_and(|numbers| numbers[0].kind == kind);
        let numbers = if is_copy { operands.pop() } else { expand(operation, kind, lane_count, &operands) };
        numbers
            .map(|numbers| if is_bfloat(ty) { numbers.into_iter().map(round_to_bfloat).collect() } else { numbers })
            .ok_or_else(|| match operation {
                Operation::Core(op) => Error::Unsupported(format!("{op} on these operands")),
                Operation::Glsl(op) => Error::Unsupported(format!("{op} on these operands")),
            })
    }

    fn lower_result_pair(&mut self, operation: Operation, args: &[Id]) -> Result<(Numbers<'a>, Numbers<'a>)> {
        expand_pair(operation, &self.get_operands(args)?).ok_or_else(|| self.make_invalid_error())
    }

    fn lower_ext_inst(&mut self, id: Id) -> Result<()> {
        let (module, args) = (self.module, ExtInst::new(self.module, id).arguments());
        let Some(op) = module.glsl(id) else {
            return match module.ext_inst(id) {
                Some((ExtSet::DebugPrintf, _)) => self.lower_printf(args),
                Some((set, _)) if set.is_non_semantic() || set.is_debug_info() => Ok(()),
                _ => Err(Error::Unsupported(format!(
                    "the instruction set {:?}",
                    module.string(ExtInst::new(module, id).set(), 0).0
                ))),
            };
        };
        match (op, args) {
            (Glsl::InterpolateAtCentroid | Glsl::InterpolateAtSample | Glsl::InterpolateAtOffset, _) => {
                self.interpolate_at(id, op, args)
            }
            (Glsl::Modf | Glsl::Frexp | Glsl::ModfStruct | Glsl::FrexpStruct, &[value, ref out @ ..]) => {
                let (first, second) = self.lower_result_pair(Operation::Glsl(op), &[value])?;
                let second_type =
                    out.first().map_or(module.element_type(module.ty(id), 1), |&out| module.pointee(module.ty(out)));
                let kind = self.get_scalar_type(second_type)?.0;
                let second = second.into_iter().map(|number| number.resize(kind, true));
                let Some(&out) = out.first() else { return self.define_numbers(id, first.into_iter().chain(second)) };
                let pointer = self.get_pointer(out)?;
                self.store(pointer, &flatten_numbers(second))?;
                self.define_numbers(id, first)
            }
            _ => {
                let numbers = self.lower_arithmetic(id, Operation::Glsl(op), args)?;
                self.define_numbers(id, numbers)
            }
        }
    }

    fn lower_printf(&mut self, args: &[Id]) -> Result<()> {
        let (&text, values) = args.split_first().ok_or_else(|| self.make_invalid_error())?;
        let mut format = PrintFormat { text: self.module.string(text, 0).0.into_owned(), arguments: Vec::new() };
        self.consume_budget(format.text.len() as u64)?;
        let mut words = Words::new();
        for &value in values {
            let more = self.get_words(value)?;
            let kind = self.types().get(self.module.ty(value)).scalar.map_or(Kind::Int(64), |scalar| scalar.0);
            format.arguments.push((kind, more.len()));
            words.extend(more);
        }
        self.code.emit(Opcode::Print(self.properties.formats.len() as u32), &words, 0);
        self.properties.formats.push(format);
        Ok(())
    }
}

/// Corrects a round-to-nearest conversion by one ulp where `mode` rounds in the other direction.
fn round_directed<'m>(exact: Number<'m>, nearest: Number<'m>, mode: FPRoundingMode) -> Number<'m> {
    let (back, bits) = (nearest.convert(exact.kind), nearest.cast(Kind::Int(nearest.kind.bits() as u8)));
    let increased = exact.abs().below(back.abs());
    let wrong = match mode {
        FPRoundingMode::RTZ => increased,
        FPRoundingMode::RTP => back.below(exact),
        FPRoundingMode::RTN => exact.below(back),
        _ => return nearest,
    };
    wrong.select(bits + increased.select(bits.int(-1), bits.int(1)), bits).cast(nearest.kind)
}

/// The 32-bit float that equals a bfloat16.
pub(super) fn widen_bfloat(number: Number<'_>) -> Number<'_> {
    let bits = number.cast(super::INT);
    (bits << bits.int(16)).cast(FLOAT)
}

/// The bfloat16 that is nearest to a 32-bit float, ties to even.
pub(super) fn round_to_bfloat(number: Number<'_>) -> Number<'_> {
    let bits = number.cast(super::INT);
    let rounded = (bits + bits.int(0x7fff) + (bits >> bits.int(16) & bits.int(1))) >> bits.int(16);
    number.equals(number).select(rounded, bits.int(0x7fc0)).cast(Kind::Int(16))
}
