//! Translates consecutive steps to the vector operations of one native region.
//!
//! A region runs all its steps on one vector of lanes before the next. That is unobservable because it writes no memory
//! that two lanes share. A result that no later step reads is never stored to the register file.

use rustc_hash::FxHashMap;

use super::builder::Representation::{self, Bits};
use super::builder::{Builder, Shift, Vector};
use super::data::{DataLayout, bounds_record, has_lane_bases, region_record};
use super::emit::{ACTIVE_BYTE, FILE, Graph, Operation, VARYING_FILE, Value};
use super::encode::{Address, Vex};
use super::primitives;
use crate::abi::{OUT_OF_BOUNDS, region};
use crate::code::{Access, FUSED_PAIRS, Opcode};
use crate::compile::{Register, Step};
use crate::machine::Mask;

/// The constants that the first chunks of the register file hold.
#[derive(Clone, Copy)]
pub struct Constants<'a>(pub &'a [u32]);

impl Constants<'_> {
    fn get(self, register: Register) -> Option<u32> {
        self.0.get(register.offset as usize / 64).copied()
    }

    /// Whether a native region can contain `step`.
    pub fn is_supported(self, step: &Step) -> bool {
        let is_constant = |index: usize| self.get(step.args[index]).is_some();
        match step.op {
            Opcode::Primitive(primitive) => primitives::is_supported(primitive),
            Opcode::Fused(_) | Opcode::UnpackUnorm8 | Opcode::Get(_) | Opcode::Set(_) | Opcode::Quad(_) => true,
            Opcode::Index => is_constant(2),
            Opcode::Load(access) => {
                self.get(step.args[1]).is_some_and(|region| region != region::PRIVATE || access.bytes == 4)
            }
            Opcode::Store(access) => self.get(step.args[1]) == Some(region::PRIVATE) && access.bytes == 4,
            _ => false,
        }
    }
}

pub struct Translator<'a> {
    builder: Builder<'a>,
    constants: Constants<'a>,
    /// The contents of each register that the region has accessed, by its offset.
    registers: FxHashMap<u32, Vector>,
    /// The words of private memory that an invocation has.
    private_word_count: u32,
    /// The time of the region's last instruction.
    end_time: u32,
}

impl<'a> Translator<'a> {
    pub fn new(data: &'a mut DataLayout, constants: Constants<'a>, private_word_count: u32, end_time: u32) -> Self {
        Translator {
            builder: Builder::new(data),
            constants,
            registers: FxHashMap::default(),
            private_word_count,
            end_time,
        }
    }

    pub fn into_graph(self) -> Graph {
        self.builder.graph
    }

    fn read_register(&mut self, register: Register) -> Vector {
        let (builder, constant) = (&mut self.builder, self.constants.get(register));
        *self.registers.entry(register.offset).or_insert_with(|| {
            let address = Address::new(if register.is_uniform() { FILE } else { VARYING_FILE }, register.offset);
            constant.map_or(Bits, Representation::Constant).wrap(builder.append_node(Operation::Memory(address), &[]))
        })
    }

    fn read_bits(&mut self, register: Register) -> Value {
        let vector = self.read_register(register);
        self.builder.convert_to_bits(vector)
    }

    /// A vector whose signs are the active lanes.
    fn build_active_signs(&mut self) -> Value {
        let builder = &mut self.builder;
        let (byte, shifts) = (
            builder.intern_node(Operation::Memory(ACTIVE_BYTE), &[]),
            builder.read_invariant(builder.data.lane_shifts),
        );
        let bytes = builder.build_unary(Vex::PBROADCASTB, byte);
        builder.build_binary(Vex::PSLLVD, bytes, shifts)
    }

    fn write_result(&mut self, step: &Step, mut vector: Vector) {
        let (offset, is_live) = (step.result.offset, step.live_until > self.end_time);
        if step.result.is_uniform() {
            // The loop may still need the register's previous value, so the register is written after the loop.
            let (bits, temporary) = (self.builder.convert_to_bits(vector), self.builder.data.allocate_temporary());
            self.builder.append_node(Operation::Store(Address::new(FILE, temporary)), &[bits]);
            self.builder.graph.uniform_results.extend(is_live.then_some((temporary, offset)));
            vector = Bits.wrap(self.builder.read_invariant(temporary));
        } else if is_live {
            let (mut bits, address) = (self.builder.convert_to_bits(vector), Address::new(VARYING_FILE, offset));
            if step.masked {
                let (signs, old) =
                    (self.build_active_signs(), self.builder.append_node(Operation::Memory(address), &[]));
                bits = self.builder.build_blend(signs, bits, old);
            }
            self.builder.append_node(Operation::Store(address), &[bits]);
        }
        self.registers.insert(offset, vector);
    }

    /// Translates `step`, which has the index `step_index` in the program.
    pub fn translate_step(&mut self, step: &Step, step_index: u32) {
        self.builder.is_uniform = step.result_count != 0 && step.result.is_uniform();
        let [a, b, c] = [0, 1, 2].map(|index| self.read_register(step.args[index]));
        let builder = &mut self.builder;
        let result = match step.op {
            Opcode::Primitive(primitive) => builder.build_primitive(primitive, [a, b, c]),
            Opcode::Fused(pair) => {
                let (inner, outer) = FUSED_PAIRS[usize::from(pair)];
                let operand = builder.build_primitive(inner, [a, b, c]);
                builder.build_primitive(outer, [operand, c, c])
            }
            Opcode::UnpackUnorm8 => builder.build_unpack_unorm8(a, b),
            Opcode::Quad(sources) => {
                let control = sources.iter().rev().fold(0, |control, source| control << 2 | source);
                Vector { value: builder.intern_node(Operation::Unary(Vex::PERMILPS, Some(control)), &[a.value]), ..a }
            }
            Opcode::Index => Bits.wrap(self.translate_index(step)),
            Opcode::Load(access) => Bits.wrap(self.translate_load(step, step_index, access)),
            Opcode::Store(access) => return self.translate_private_store(step, step_index, access),
            // A value that is still in its register must be read before a later step overwrites that register.
            _ => match builder.graph.nodes[a.value as usize].operation {
                Operation::Memory(Address { base: VARYING_FILE, .. }) => {
                    Vector { value: builder.build_unary(Vex::MOVDQU_LOAD, a.value), ..a }
                }
                _ => a,
            },
        };
        self.write_result(step, result);
    }

    /// Stores the mask with the index `test_index`: the lanes in which `operand` equals `case`, or else is not zero.
    pub fn translate_test(&mut self, operand: Register, case: Option<u32>, test_index: usize) {
        self.builder.is_uniform = false;
        let (vector, builder) = (self.read_register(operand), &mut self.builder);
        let mask = match case {
            Some(case) => {
                let bits = builder.convert_to_bits(vector);
                builder.build_with_constant(Vex::PCMPEQD, bits, case)
            }
            None => builder.convert_to_mask(vector),
        };
        let offset = builder.data.test_results + (test_index * size_of::<Mask>()) as u32;
        builder.append_node(Operation::StoreSigns(offset), &[mask]);
    }

    /// See [`apply_index`](crate::code::apply_index).
    fn translate_index(&mut self, step: &Step) -> Value {
        let [base, index, _, length] = step.args.map(|arg| self.read_bits(arg));
        let builder = &mut self.builder;
        let mut offset = builder.build_multiplication(index, self.constants.get(step.args[2]).unwrap_or(0));
        if self.constants.get(step.args[0]) != Some(0) {
            let base = builder.build_with_constant(Vex::PMINUD, base, OUT_OF_BOUNDS);
            offset = builder.build_binary(Vex::PADDD, offset, base);
        }
        let (is_outside, marker) = (builder.build_at_least(index, length), builder.build_constant(OUT_OF_BOUNDS));
        builder.build_blend(is_outside, marker, offset)
    }

    /// Returns each lane's byte offset, and the mask of the lanes that are out of bounds, which it reports.
    fn check_bounds(&mut self, step: &Step, step_index: u32, region: u32, access: Access) -> (Value, Value) {
        let (offsets, builder) = (self.read_bits(step.args[0]), &mut self.builder);
        let record = builder.data.intern_bounds(region, access.offset, access.bytes);
        let [limit, bias] =
            [bounds_record::LIMIT, bounds_record::BIAS].map(|field| builder.read_invariant(record + field));
        let is_outside = builder.build_at_least(offsets, limit);
        builder.append_node(Operation::ReportFault { step: step_index, is_uniform: builder.is_uniform }, &[is_outside]);
        (builder.build_binary(Vex::PADDD, offsets, bias), is_outside)
    }

    fn add_lane_bases(&mut self, record: u32, indices: Value) -> Value {
        let bases = Operation::Memory(Address::new(VARYING_FILE, record + region_record::BASES));
        let bases = self.builder.intern_node(bases, &[]);
        self.builder.build_binary(Vex::PADDD, indices, bases)
    }

    /// Returns the index in private memory of each lane's word, and the mask of the lanes that are out of bounds, if any
    /// can be. Those lanes, and for a store the inactive ones, get the spare word after their own.
    fn locate_private_words(&mut self, step: &Step, step_index: u32, access: Access) -> (Value, Option<Value>) {
        let (lane_count, record) = (self.builder.data.lane_count, self.builder.data.intern_region(region::PRIVATE));
        let constant_offset = self.constants.get(step.args[0]).and_then(|offset| offset.checked_add(access.offset));
        if let Some(offset) = constant_offset.filter(|offset| offset / 4 < self.private_word_count) {
            let first = self.builder.build_constant(offset / 4 * lane_count);
            return (self.add_lane_bases(record, first), None);
        }
        let (offsets, is_outside) = self.check_bounds(step, step_index, region::PRIVATE, access);
        let mut words = self.builder.build_shift(Shift::Right, offsets, 2);
        let spare_word = self.builder.build_constant(self.private_word_count);
        words = self.builder.build_blend(is_outside, spare_word, words);
        if step.result_count == 0 && !step.args[0].is_uniform() {
            let signs = self.build_active_signs();
            words = self.builder.build_blend(signs, words, spare_word);
        }
        let first = self.builder.build_multiplication(words, lane_count);
        (self.add_lane_bases(record, first), Some(is_outside))
    }

    fn translate_load(&mut self, step: &Step, step_index: u32, access: Access) -> Value {
        let region = self.constants.get(step.args[1]).unwrap_or(0);
        let record = self.builder.data.intern_region(region);
        if region == region::PRIVATE {
            let (indices, is_outside) = self.locate_private_words(step, step_index, access);
            let is_contiguous = step.args[0].is_uniform();
            let operation = if is_contiguous { Operation::LoadVector { record } } else { Operation::Gather { record } };
            let words = self.builder.append_node(operation, &[indices]);
            return is_outside.map_or(words, |mask| self.builder.build_binary(Vex::PANDN, mask, words));
        }
        let (offsets, is_outside) = self.check_bounds(step, step_index, region, access);
        let mut indices = self.builder.build_shift(Shift::Right, offsets, 2);
        if has_lane_bases(region) {
            indices = self.add_lane_bases(record, indices);
        }
        let builder = &mut self.builder;
        let mut words = builder.append_node(Operation::Gather { record }, &[indices]);
        if access.bytes < 4 {
            let bit_offsets = builder.build_shift(Shift::Left, offsets, 3);
            let counts = builder.build_with_constant(Vex::PAND, bit_offsets, 24);
            words = builder.build_binary(Vex::PSRLVD, words, counts);
            words = builder.build_with_constant(Vex::PAND, words, !(u32::MAX << (8 * access.bytes)));
        }
        builder.build_binary(Vex::PANDN, is_outside, words)
    }

    fn translate_private_store(&mut self, step: &Step, step_index: u32, access: Access) {
        let (indices, _) = self.locate_private_words(step, step_index, access);
        let (values, record) = (self.read_bits(step.args[2]), self.builder.data.intern_region(region::PRIVATE));
        if step.args[0].is_uniform() {
            let (signs, builder) = (self.build_active_signs(), &mut self.builder);
            let old = builder.append_node(Operation::LoadVector { record }, &[indices]);
            let merged = builder.build_blend(signs, values, old);
            builder.append_node(Operation::StoreVector { record }, &[indices, merged]);
        } else {
            self.builder.append_node(Operation::Scatter { record }, &[indices, values]);
        }
    }
}
