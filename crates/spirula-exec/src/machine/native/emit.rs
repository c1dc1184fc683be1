//! Assigns vector registers to the operations of a native region, and emits its function.
//!
//! The function runs the uniform operations once, and the others for each vector of eight lanes that has an active lane.
//! Allocation is one pass that evicts the value whose last use is furthest away.

use super::data::{DataLayout, VECTOR_BYTES, VECTOR_LANES, region_record};
use super::encode::Operand::{Memory, Register};
use super::encode::gpr::*;
use super::encode::{Address, Assembler, Condition, Integer, Operand, Vex};

/// The arguments, in the order of the System V ABI: the register file, the masks of the active lanes and of the helper
/// lanes, and two words with a bit for each vector that has an active lane.
pub const FILE: u8 = RDI;
const ACTIVE_LANES: u8 = RSI;
const HELPER_LANES: u8 = RDX;
const PENDING_VECTORS: [u8; 2] = [RCX, R8];
/// The result: the lowest index of a step that went out of bounds, or `u32::MAX`.
const FAULTING_STEP: u8 = R9;
/// The index of the current vector, that of bit 0 of the first pending word, and the file advanced to the current vector.
const VECTOR_INDEX: u8 = R11;
const FIRST_VECTOR: u8 = RBP;
pub const VARYING_FILE: u8 = R10;
/// The byte with the active lanes of the current vector.
pub const ACTIVE_BYTE: Address = Address { base: ACTIVE_LANES, index: Some((VECTOR_INDEX, 0)), displacement: 0 };
/// The word of memory at the index in `rax`.
const INDEXED_WORD: Operand = Memory(Address { base: RBX, index: Some((RAX, 2)), displacement: 0 });

/// The vector registers below this number hold values, and the two others are scratch.
const REGISTER_COUNT: usize = 14;
const SCRATCH: [u8; 2] = [14, 15];

/// The index of the [`Node`] that computes a vector.
pub type Value = u32;
pub const NO_VALUE: Value = u32::MAX;

/// The comments list the operands. A field named `record` is the offset of a region's record.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operation {
    /// A vector that is in memory, and does not change while it is in use.
    Memory(Address),
    /// An instruction and its immediate.
    Unary(Vex, Option<u8>),
    Binary(Vex, Option<u8>),
    /// `selector` is the register field of [`Vex::PSHIFTD`].
    Shift {
        selector: u8,
        count: u8,
    },
    /// The lanes for a clear sign, those for a set sign, and the signs.
    Blend,
    MultiplyAdd,
    Store(Address),
    /// Writes the signs of the operand as the current byte of the mask at this offset.
    StoreSigns(u32),
    /// Indices, which are clamped to the memory.
    Gather {
        record: u32,
    },
    /// Indices, which must be in bounds, and values.
    Scatter {
        record: u32,
    },
    /// The index of eight consecutive words in lane 0. They must be in bounds.
    LoadVector {
        record: u32,
    },
    /// Such an index, and values.
    StoreVector {
        record: u32,
    },
    /// The mask of the lanes that are out of bounds in this step.
    ReportFault {
        step: u32,
        is_uniform: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Node {
    pub operation: Operation,
    pub args: [Value; 3],
}

/// The operations of a native region.
#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    /// The nodes before the loop, and those in it. They share only values in memory.
    pub sections: [Vec<Value>; 2],
    /// After the loop, the temporary at the first offset is copied to the uniform register at the second.
    pub uniform_results: Vec<(u32, u32)>,
}

/// Code that is placed after the function, with the ends of the jumps to it.
enum SlowPath {
    Gather { jumps: [usize; 2], record: u32, indices: u8, result: u8 },
    Fault { jump: usize, step: u32, is_uniform: bool },
}

struct Emitter<'a> {
    assembler: &'a mut Assembler,
    data: &'a mut DataLayout,
    /// For each value, the last node that uses it, and where it is in memory.
    last_uses: Vec<Value>,
    addresses: Vec<Option<Address>>,
    /// The value in each register.
    registers: [Value; REGISTER_COUNT],
    /// Each with the position to which it returns.
    slow_paths: Vec<(SlowPath, usize)>,
    /// Two temporaries through which lanes are extracted.
    lane_buffers: [u32; 2],
}

fn address_file(offset: u32) -> Operand {
    Memory(Address::new(FILE, offset))
}

pub fn emit_function(assembler: &mut Assembler, data: &mut DataLayout, graph: &Graph) {
    let (mut last_uses, mut addresses) = (vec![0; graph.nodes.len()], Vec::with_capacity(graph.nodes.len()));
    for (node, value) in graph.nodes.iter().zip(0..) {
        node.args.iter().filter(|&&arg| arg != NO_VALUE).for_each(|&arg| last_uses[arg as usize] = value);
        addresses.push(if let Operation::Memory(address) = node.operation { Some(address) } else { None });
    }
    let (lane_buffers, registers) = ([0; 2].map(|_| data.allocate_temporary()), [NO_VALUE; REGISTER_COUNT]);
    let mut emitter =
        Emitter { assembler, data, last_uses, addresses, registers, slow_paths: Vec::new(), lane_buffers };
    emitter.assembler.emit_entry();
    emitter.assembler.emit_move_immediate(FAULTING_STEP, u32::MAX);
    emitter.emit_section(graph, 0);
    if !graph.sections[1].is_empty() {
        emitter.emit_loop(graph);
    }
    let assembler = &mut *emitter.assembler;
    for &(temporary, register) in &graph.uniform_results {
        assembler.emit_vector(Vex::MOVDQU_LOAD, 0, 0, address_file(temporary));
        assembler.emit_vector(Vex::MOVDQU_STORE, 0, 0, address_file(register));
        assembler.emit_vector(Vex::MOVDQU_STORE, 0, 0, address_file(register + VECTOR_BYTES));
    }
    assembler.emit_integer(Integer::Move32, RAX, Register(FAULTING_STEP));
    assembler.emit_return();
    for (path, return_position) in std::mem::take(&mut emitter.slow_paths) {
        emitter.emit_slow_path(path, return_position);
    }
}

impl Emitter<'_> {
    fn emit_loop(&mut self, graph: &Graph) {
        let ([pending, later], assembler) = (PENDING_VECTORS, &mut *self.assembler);
        assembler.emit_move_immediate(FIRST_VECTOR, 0);
        assembler.emit_integer(Integer::Test64, pending, Register(pending));
        let skip_first_word = assembler.emit_jump(Some(Condition::Zero));
        let loop_start = assembler.bytes.len();
        assembler.emit_integer(Integer::TrailingZeros64, VECTOR_INDEX, Register(pending));
        assembler.emit_integer(Integer::Add64, VECTOR_INDEX, Register(FIRST_VECTOR));
        assembler.emit_integer(Integer::Move64, VARYING_FILE, Register(VECTOR_INDEX));
        assembler.emit_shift_left(VARYING_FILE, VECTOR_BYTES.ilog2() as u8);
        assembler.emit_integer(Integer::Add64, VARYING_FILE, Register(FILE));
        self.emit_section(graph, 1);
        let assembler = &mut *self.assembler;
        assembler.emit_integer(Integer::LoadAddress, RAX, Memory(Address::new(pending, u32::MAX)));
        assembler.emit_integer(Integer::And64, pending, Register(RAX));
        assembler.emit_jump_to(Some(Condition::NotZero), loop_start);
        assembler.set_jump_target(skip_first_word, assembler.bytes.len());
        assembler.emit_integer(Integer::Move64, pending, Register(later));
        assembler.emit_move_immediate(later, 0);
        assembler.emit_move_immediate(FIRST_VECTOR, u64::BITS);
        assembler.emit_integer(Integer::Test64, pending, Register(pending));
        assembler.emit_jump_to(Some(Condition::NotZero), loop_start);
    }

    fn emit_section(&mut self, graph: &Graph, section: usize) {
        self.registers = [NO_VALUE; REGISTER_COUNT];
        graph.sections[section].iter().for_each(|&value| self.emit_node(value, graph.nodes[value as usize]));
    }

    fn find_register(&self, value: Value) -> Option<u8> {
        self.registers.iter().position(|&held| held == value).map(|register| register as u8)
    }

    /// Where `value` is now.
    fn get_operand(&self, value: Value) -> Operand {
        let in_memory = || Memory(self.addresses[value as usize].expect("an evicted value has an address"));
        self.find_register(value).map_or_else(in_memory, Register)
    }

    /// Assigns a register to `value`. It takes one whose value is not used from the node `first_use` on, or else evicts
    /// a value other than those in `pinned`.
    fn allocate_register(&mut self, value: Value, first_use: Value, pinned: [Value; 3]) -> u8 {
        let is_free = |&held: &Value| held == NO_VALUE || self.last_uses[held as usize] < first_use;
        let register = self.registers.iter().position(is_free).unwrap_or_else(|| {
            let candidates = self.registers.into_iter().enumerate().filter(|(_, held)| !pinned.contains(held));
            let (register, evicted) = candidates
                .max_by_key(|&(_, held)| (self.addresses[held as usize].is_some(), self.last_uses[held as usize]))
                .expect("there are more registers than operands");
            self.addresses[evicted as usize].get_or_insert_with(|| {
                let address = Address::new(FILE, self.data.allocate_temporary());
                self.assembler.emit_vector(Vex::MOVDQU_STORE, register as u8, 0, Memory(address));
                address
            });
            register
        });
        self.registers[register] = value;
        register as u8
    }

    /// The register of the operand `arg` of the node `user`, after loading it if necessary.
    fn load_register(&mut self, arg: Value, user: Value, pinned: [Value; 3]) -> u8 {
        match self.get_operand(arg) {
            Register(register) => register,
            operand => {
                let register = self.allocate_register(arg, user, pinned);
                self.assembler.emit_vector(Vex::MOVDQU_LOAD, register, 0, operand);
                register
            }
        }
    }

    fn emit_node(&mut self, value: Value, Node { operation, mut args }: Node) {
        use Operation as O;
        if matches!(operation, O::Binary(instruction, _) if instruction.is_commutative())
            && self.find_register(args[0]).is_none()
        {
            args.swap(0, 1);
        }
        let memory_position = match operation {
            O::Unary(..) | O::MultiplyAdd => Some(0),
            O::Binary(..) | O::Blend => Some(1),
            _ => None,
        };
        let mut registers = [0; 3];
        for position in (0..3).filter(|&position| args[position] != NO_VALUE && Some(position) != memory_position) {
            registers[position] = self.load_register(args[position], value, args);
        }
        let ([a, b, c], operand) =
            (registers, memory_position.map_or(Register(0), |index| self.get_operand(args[index])));
        let has_result = !matches!(
            operation,
            O::Store(_) | O::StoreSigns(_) | O::Scatter { .. } | O::StoreVector { .. } | O::ReportFault { .. }
        );
        // The result may take the register of an operand that is not used again.
        let result = if has_result { self.allocate_register(value, value + 1, args) } else { 0 };
        let assembler = &mut *self.assembler;
        if let O::Gather { record } | O::Scatter { record } | O::LoadVector { record } | O::StoreVector { record } =
            operation
        {
            assembler.emit_integer(Integer::Move64, RBX, address_file(record + region_record::ADDRESS));
            assembler.emit_vector(Vex::MOVD_STORE, a, 0, Register(RAX));
        }
        match operation {
            O::Memory(_) => unreachable!("a value in memory is in no section"),
            O::Unary(instruction, immediate) | O::Binary(instruction, immediate) => {
                assembler.emit_vector(instruction, result, a, operand);
                assembler.bytes.extend(immediate);
            }
            O::Shift { selector, count } => {
                assembler.emit_vector(Vex::PSHIFTD, selector, result, Register(a));
                assembler.bytes.push(count);
            }
            O::Blend => {
                assembler.emit_vector(Vex::BLENDVPS, result, a, operand);
                assembler.bytes.push(c << 4);
            }
            O::MultiplyAdd => {
                assembler.emit_vector(Vex::MOVDQU_LOAD, SCRATCH[0], 0, operand);
                assembler.emit_vector(Vex::FMADD213PS, SCRATCH[0], b, Register(c));
                assembler.emit_vector(Vex::MOVDQU_LOAD, result, 0, Register(SCRATCH[0]));
            }
            O::Store(address) => assembler.emit_vector(Vex::MOVDQU_STORE, a, 0, Memory(address)),
            O::StoreSigns(offset) => {
                assembler.emit_vector(Vex::MOVMSKPS, RAX, 0, Register(a));
                let byte = Address { base: FILE, displacement: offset as i32, ..ACTIVE_BYTE };
                assembler.emit_integer(Integer::Store8, RAX, Memory(byte));
            }
            O::LoadVector { .. } => assembler.emit_vector(Vex::MOVDQU_LOAD, result, 0, INDEXED_WORD),
            O::StoreVector { .. } => assembler.emit_vector(Vex::MOVDQU_STORE, b, 0, INDEXED_WORD),
            O::Gather { record } => self.emit_gather(record, a, result),
            O::Scatter { .. } => self.emit_scatter(a, b),
            O::ReportFault { step, is_uniform } => {
                assembler.emit_vector(Vex::MOVMSKPS, RAX, 0, Register(a));
                assembler.emit_integer(
                    Integer::And8,
                    RAX,
                    if is_uniform { Register(RAX) } else { Memory(ACTIVE_BYTE) },
                );
                let jump = assembler.emit_jump(Some(Condition::NotZero));
                self.slow_paths.push((SlowPath::Fault { jump, step, is_uniform }, jump));
            }
        }
    }

    /// Emits the case in which every index is at most 7 above that of lane 0: one load and a permutation.
    fn emit_gather(&mut self, record: u32, indices: u8, result: u8) {
        let (assembler, distances) = (&mut *self.assembler, SCRATCH[0]);
        assembler.emit_vector(Vex::PBROADCASTD, distances, 0, Register(indices));
        assembler.emit_vector(Vex::PSUBD, distances, indices, Register(distances));
        assembler.emit_vector(Vex::PTEST, distances, 0, address_file(self.data.intern_constant(!(VECTOR_LANES - 1))));
        let if_scattered = assembler.emit_jump(Some(Condition::NotZero));
        assembler.emit_integer(Integer::Compare32, RAX, address_file(record + region_record::VECTOR_LIMIT));
        let if_past_end = assembler.emit_jump(Some(Condition::AboveOrEqual));
        assembler.emit_vector(Vex::PERMD, result, distances, INDEXED_WORD);
        let path = SlowPath::Gather { jumps: [if_scattered, if_past_end], record, indices, result };
        self.slow_paths.push((path, assembler.bytes.len()));
    }

    fn emit_scatter(&mut self, indices: u8, values: u8) {
        let (assembler, [index_buffer, value_buffer]) = (&mut *self.assembler, self.lane_buffers);
        assembler.emit_vector(Vex::MOVDQU_STORE, indices, 0, address_file(index_buffer));
        assembler.emit_vector(Vex::MOVDQU_STORE, values, 0, address_file(value_buffer));
        for lane in 0..VECTOR_LANES {
            assembler.emit_integer(Integer::Move32, RAX, address_file(index_buffer + 4 * lane));
            assembler.emit_vector(Vex::MOVD_LOAD, SCRATCH[0], 0, address_file(value_buffer + 4 * lane));
            assembler.emit_vector(Vex::MOVD_STORE, SCRATCH[0], 0, INDEXED_WORD);
        }
    }

    fn emit_slow_path(&mut self, path: SlowPath, return_position: usize) {
        let (start, assembler) = (self.assembler.bytes.len(), &mut *self.assembler);
        match path {
            // Scalar loads, because the gather instruction is several times slower on many processors.
            SlowPath::Gather { jumps, record, indices, result } => {
                jumps.into_iter().for_each(|jump| assembler.set_jump_target(jump, start));
                assembler.emit_vector(
                    Vex::PMINUD,
                    SCRATCH[0],
                    indices,
                    address_file(record + region_record::LAST_INDEX),
                );
                assembler.emit_vector(Vex::MOVDQU_STORE, SCRATCH[0], 0, address_file(self.lane_buffers[0]));
                for lane in 0..VECTOR_LANES {
                    assembler.emit_integer(Integer::Move32, RAX, address_file(self.lane_buffers[0] + 4 * lane));
                    assembler.emit_vector(
                        Vex::PBROADCASTD,
                        if lane == 0 { result } else { SCRATCH[1] },
                        0,
                        INDEXED_WORD,
                    );
                    if lane != 0 {
                        assembler.emit_vector(Vex::PBLENDD, result, result, Register(SCRATCH[1]));
                        assembler.bytes.push(1 << lane);
                    }
                }
            }
            SlowPath::Fault { jump, step, is_uniform } => {
                assembler.set_jump_target(jump, start);
                if !is_uniform {
                    assembler.emit_integer(
                        Integer::ZeroExtend8,
                        RBX,
                        Memory(Address { base: HELPER_LANES, ..ACTIVE_BYTE }),
                    );
                    assembler.emit_integer(Integer::And32, RBX, Register(RAX));
                    assembler.emit_integer(Integer::Xor32, RAX, Register(RBX));
                    assembler.emit_jump_to(Some(Condition::Zero), return_position);
                }
                assembler.emit_move_immediate(RAX, step);
                assembler.emit_integer(Integer::Compare32, RAX, Register(FAULTING_STEP));
                assembler.emit_integer(Integer::MoveIfBelow32, FAULTING_STEP, Register(RAX));
            }
        }
        assembler.emit_jump_to(None, return_position);
    }
}
