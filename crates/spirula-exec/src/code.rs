//! Scalar code: what lowering makes of a module, and what is compiled for the machine.
//!
//! Every value is one 32-bit [`Word`], assigned once. What changes lives in cells, which stand for variables and phis.
//! Blocks are in structured order, so that running the earliest block at which any invocation waits makes invocations
//! reconverge as early as they can.

use std::cell::{RefCell, RefMut};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirula_ir::Id;
use spirula_ir::scalar::{Machine, Primitive, join, split};

use crate::abi::OUT_OF_BOUNDS;
use crate::image::ImageOp;

/// The number of a value, or of a constant with [`CONSTANT`] set.
pub type Word = u32;
pub type Words = SmallVec<Word, 4>;

pub const CONSTANT: Word = 1 << 31;
/// Reads as zero, but a checked run knows that it means nothing.
pub const UNDEFINED: Word = CONSTANT;
pub const ZERO: Word = CONSTANT + 1;

/// What an instruction does. The comments list its operands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Opcode {
    Primitive(Primitive),
    /// Three words: the pair of primitives at this index of [`FUSED_PAIRS`].
    Fused(u8),
    /// A word and a shift: the byte at that shift, as a float divided by 255.
    UnpackUnorm8,
    /// Three pairs of words; two results.
    Wide(Primitive),
    /// A word and a condition.
    UndefinedIf,
    /// Base, index, stride, length: one step of an access chain, [`OUT_OF_BOUNDS`] unless the index is below the length.
    Index,
    Get(u32),
    Set(u32),
    /// Offset, region.
    Load(Access),
    /// Offset, region, value.
    Store(Access),
    /// Offset, count of words: makes private words undefined.
    ResetPrivate,
    /// Region: its size in bytes.
    Size,
    /// Offset, region, two words of value, two of comparand; two results.
    Atomic(Atomic),
    /// Each lane of a quad takes the word of the lane that this names.
    Quad([u8; 4]),
    Subgroup(SubgroupOp),
    Image(ImageOp),
    /// Orders the accesses of a workgroup, or of a subgroup, for the race check. Lanes in step need nothing more.
    Barrier {
        whole_workgroup: bool,
    },
    /// Orders this thread's accesses for other threads.
    Fence,
    Demote,
    /// The words of the arguments of the format with this index.
    Print(u32),
    /// An operation on the ray query at a private offset.
    RayQuery(QueryAction),
    /// The private offset and the word count of a [`call`](crate::abi::call).
    Call,
    /// Passes its operands to the checker.
    Probe(Probe),
    /// Notes that the block whose label is the instruction's source was reached.
    Cover,
}

/// An instruction of the module, and the inlined call that contains it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Source {
    pub inst: Id,
    /// Zero in the entry point, or else one more than an index of `ShaderProperties::calls`.
    pub frame: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum QueryAction {
    Proceed,
    /// Commits the candidate.
    Commit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Probe {
    /// Two words that are compared, and the index of the pair within its instruction.
    Comparison { is_float: bool, ordinal: u8 },
    /// The result of float arithmetic.
    Arithmetic { has_no_contraction: bool },
    /// The words that an instruction computed or stored.
    Trace,
    /// The region of a descriptor that must be uniform.
    Descriptor,
    /// A release and acquire fence.
    Fence { is_device_scope: bool },
}

/// Pairs `(inner, outer)` that run as one step, computing `outer(inner(a, b), c)`. An unchecked run uses them.
pub const FUSED_PAIRS: [(Primitive, Primitive); 16] = {
    use Primitive::*;
    [
        (Mul, Add),
        (Add, Add),
        (ShiftLeft, Add),
        (ShiftRight, And),
        (ShiftLeft, Or),
        (SMax, SMin),
        (XorShift, Mul),
        (Add, XorShift),
        (And, Equal),
        (FMul, FMul),
        (FMul, FSub),
        (FSub, FMul),
        (FAdd, FAdd),
        (FSub, FSub),
        (FMax, FMin),
        (Xor, Mul),
    ]
};

/// A constant part of an address, and a size of 1, 2 or 4 bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Access {
    pub offset: u32,
    pub bytes: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Atomic {
    pub update: AtomicUpdate,
    pub bytes: u8,
    /// It is on an image, where only a checked run minds an address out of bounds.
    pub texel: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AtomicUpdate {
    Keep,
    Exchange,
    CompareExchange,
    Combine(Primitive),
}

/// An operation among the active lanes of a subgroup.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SubgroupOp {
    /// The number of the first active lane.
    First,
    /// A condition; four results.
    Ballot,
    /// The constants M, N, K, whether the elements are floats, and the subgroup size; then this lane's elements of the
    /// cooperative matrices A, B and C. The results are its elements of `A * B + C`.
    MatrixMultiply,
    /// A word and the lane to take it from.
    Shuffle,
    /// Two words of value, two of identity, the cluster size; two results.
    Fold { primitive: Primitive, wide: bool, scan: Scan },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scan {
    Reduce,
    Inclusive,
    Exclusive,
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Opcode,
    pub args: Words,
    pub results: std::ops::Range<Word>,
    /// The instruction of the module that it comes from.
    pub source: Source,
    /// Set by register allocation if inactive lanes of the result must be kept.
    pub masked: bool,
}

/// How a block ends. Targets are labels during lowering, and blocks afterwards.
#[derive(Clone, Debug, Default)]
pub enum Terminator {
    Jump(u32),
    Branch(Word, [u32; 2]),
    /// The selector, the default, and the cases sorted by value.
    Switch(Word, u32, Vec<(u32, u32)>),
    Kill,
    Unreachable,
    #[default]
    End,
}

impl Terminator {
    pub fn targets_mut(&mut self) -> SmallVec<&mut u32, 2> {
        match self {
            Terminator::Jump(target) => [target].into_iter().collect(),
            Terminator::Branch(_, targets) => targets.iter_mut().collect(),
            Terminator::Switch(_, default, cases) => {
                cases.iter_mut().map(|case| &mut case.1).chain([default]).collect()
            }
            _ => SmallVec::new(),
        }
    }

    pub fn operand_mut(&mut self) -> Option<&mut Word> {
        match self {
            Terminator::Branch(word, _) | Terminator::Switch(word, ..) => Some(word),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub insts: Vec<Inst>,
    pub terminator: Terminator,
    /// The terminator in the module.
    pub source: Source,
}

#[derive(Debug, Default)]
pub struct Code {
    pub blocks: Vec<Block>,
    pub values: u32,
    /// For each cell, its private offset if its variable turned out to be indexed.
    pub cells: Vec<Option<u32>>,
    pub constants: Vec<u32>,
    interned: FxHashMap<u32, Word>,
    /// Whether undefined behaviour is looked for.
    pub checked: bool,
    /// Set while lowering an instruction whose results count as defined whatever its operands' values.
    pub is_always_defined: bool,
    /// The private bytes below this are the driver's, and what the shader reads of them never changes.
    pub input_bytes: u32,
    /// Where instructions go, and where they come from.
    pub current: usize,
    pub source: Source,
    /// How many instructions were made.
    pub size: u64,
}

impl Code {
    pub fn new(checked: bool, input_bytes: u32) -> Code {
        let mut code =
            Code { blocks: vec![Block::default()], constants: vec![0], checked, input_bytes, ..Code::default() };
        code.constant(0);
        code
    }

    pub fn constant(&mut self, bits: u32) -> Word {
        *self.interned.entry(bits).or_insert_with(|| {
            self.constants.push(bits);
            CONSTANT | (self.constants.len() as u32 - 1)
        })
    }

    /// The bits of a constant.
    pub fn get_constant(&self, word: Word) -> Option<u32> {
        let defined = word != UNDEFINED || !self.checked;
        (word >= CONSTANT && defined).then(|| self.constants[(word - CONSTANT) as usize])
    }

    /// Appends an instruction, and gives the first of its consecutive results.
    pub fn emit(&mut self, mut op: Opcode, args: &[Word], results: u32) -> Word {
        let mut args = Words::from(args);
        if let Some(word) = self.fold(&mut op, &mut args) {
            return word;
        }
        let results = self.values..self.values + results;
        (self.values, self.size) = (results.end, self.size + 1);
        self.blocks[self.current].insts.push(Inst {
            op,
            args,
            results: results.clone(),
            source: self.source,
            masked: false,
        });
        results.start
    }

    /// The word that an instruction is known to give, if there is one. Otherwise it may be made cheaper in place.
    pub fn fold(&mut self, op: &mut Opcode, args: &mut Words) -> Option<Word> {
        use Primitive::*;
        let known: [Option<u32>; 4] =
            std::array::from_fn(|i| args.get(i).map_or(Some(0), |&word| self.get_constant(word)));
        match (*op, known) {
            (Opcode::Primitive(primitive), [Some(a), Some(b), Some(c), _]) => {
                Some(self.constant(primitive.apply(a, b, c)))
            }
            (Opcode::Primitive(Select), [Some(condition), ..]) => Some(args[if condition != 0 { 1 } else { 2 }]),
            (Opcode::Primitive(Add | Or | Xor), [Some(0), ..]) => Some(args[1]),
            (Opcode::Primitive(Add | Sub | Or | Xor | ShiftLeft | ShiftRight), [_, Some(0), ..])
            | (Opcode::Primitive(Mul | UDiv), [_, Some(1), ..])
            | (Opcode::UndefinedIf, [_, Some(0), ..]) => Some(args[0]),
            (Opcode::Primitive(primitive @ (UDiv | URem)), [_, Some(b), ..]) if b.is_power_of_two() => {
                let (cheaper, operand) = if primitive == UDiv { (ShiftRight, b.ilog2()) } else { (And, b - 1) };
                (*op, args[1]) = (Opcode::Primitive(cheaper), self.constant(operand));
                None
            }
            (Opcode::Primitive(FDiv), [_, Some(b), ..]) if b << 9 == 0 && (1..254).contains(&(b >> 23 & 0xff)) => {
                // The reciprocal of a power of two is exact.
                (*op, args[1]) = (Opcode::Primitive(FMul), self.constant(f32::from_bits(b).recip().to_bits()));
                None
            }
            (Opcode::Index, [Some(base), Some(position), Some(stride), Some(length)]) => {
                Some(self.constant(apply_index(base, position, stride, length)))
            }
            _ => None,
        }
    }
}

/// What [`Opcode::Index`] computes. The product of `stride` and `length` is at most [`OUT_OF_BOUNDS`].
#[inline(always)]
pub fn apply_index(base: u32, index: u32, stride: u32, length: u32) -> u32 {
    std::hint::select_unpredictable(
        index < length,
        base.min(OUT_OF_BOUNDS).wrapping_add(index.wrapping_mul(stride)),
        OUT_OF_BOUNDS,
    )
}

/// The machine of the scalar recipes that records them as code.
pub struct Recorder(pub RefCell<Code>);

impl Recorder {
    pub fn code(&self) -> RefMut<'_, Code> {
        self.0.borrow_mut()
    }

    pub fn emit(&self, op: Opcode, args: &[Word], results: u32) -> Word {
        self.code().emit(op, args, results)
    }

    pub fn get_constant(&self, word: Word) -> Option<u32> {
        self.code().get_constant(word)
    }
}

impl Machine for Recorder {
    fn constant(&self, bits: u32) -> Word {
        if bits == 0 { ZERO } else { self.code().constant(bits) }
    }

    fn apply(&self, primitive: Primitive, operands: [Word; 3]) -> Word {
        self.emit(Opcode::Primitive(primitive), &operands[..primitive.arity()], 1)
    }

    fn apply_wide(&self, primitive: Primitive, operands: [[Word; 2]; 3]) -> [Word; 2] {
        if let [Some(a), Some(b), Some(c)] =
            operands.map(|[low, high]| Some(join([self.get_constant(low)?, self.get_constant(high)?])))
        {
            return split(primitive.apply_wide(a, b, c)).map(|bits| self.constant(bits));
        }
        let low = self.emit(Opcode::Wide(primitive), operands.as_flattened(), 2);
        [low, low + 1]
    }

    fn checks(&self) -> bool {
        let code = self.code();
        code.checked && !code.is_always_defined
    }

    fn undefined_if(&self, word: Word, condition: Word) -> Word {
        self.emit(Opcode::UndefinedIf, &[word, condition], 1)
    }
}
