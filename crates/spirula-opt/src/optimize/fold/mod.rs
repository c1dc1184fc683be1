//! Folding and value numbering, one instruction at a time.
//!
//! [`FoldingBuilder::fold_and_insert`] takes an instruction whose operands have been placed, simplifies it, and either
//! finds an equal value that dominates it or appends it to the current block. A rule looks at a bounded number of other
//! instructions, and never changes them.

mod composites;
pub mod constants;
mod dominator_tree;
mod floats;
mod hoisting;
mod integers;
mod logic;
mod numbering;
pub mod spec_constants;
mod vectors;

use spirula_grammar::{Decoration, Op};
use spirula_ir::views::SampledImage;
use spirula_ir::{BlockIx, Effect, Id, Loc, Module};

use crate::Steps;
use crate::analysis::ModuleInfo;
use hoisting::Hoisting;
use numbering::ValueTable;

pub use dominator_tree::IncrementalDomTree;

/// How many rules may rewrite one instruction in a row.
const MAX_REWRITES: usize = 8;
/// How deep the instructions that rules make may nest. Only in an invalid module do rules undo each other.
const MAX_DEPTH: u32 = 48;

/// The largest initial capacity of the value table. Most of a large function may be unreachable after inlining.
const MAX_INITIAL_VALUES: usize = 7000;

/// The block being rebuilt, and the values available in it.
pub struct FoldingBuilder<'a> {
    pub module: &'a mut Module,
    pub info: &'a ModuleInfo,
    pub dominator_tree: IncrementalDomTree<'a>,
    pub block: BlockIx,
    /// The new body of the block.
    pub out: Vec<Id>,
    /// The location of new instructions.
    pub loc: Loc,
    /// New instructions with a numeric result get `RelaxedPrecision`.
    pub is_relaxed: bool,
    steps: Steps,
    pub fast_math: bool,
    /// How many calls of [`emit`](Self::emit) are active.
    depth: u32,
    numbering: ValueTable,
    pub hoisting: Hoisting,
}

impl<'a> FoldingBuilder<'a> {
    /// For a function with about `expected` distinct values.
    pub fn new(
        module: &'a mut Module,
        info: &'a ModuleInfo,
        dominator_tree: IncrementalDomTree<'a>,
        steps: Steps,
        fast_math: bool,
        expected: usize,
    ) -> Self {
        let (numbering, fast_math) =
            (ValueTable::with_capacity(expected.min(MAX_INITIAL_VALUES)), fast_math && !info.has_float_controls);
        FoldingBuilder {
            module,
            info,
            dominator_tree,
            block: BlockIx::ENTRY,
            out: Vec::new(),
            loc: Loc::ANY,
            is_relaxed: false,
            steps,
            fast_math,
            depth: 0,
            numbering,
            hoisting: Hoisting::new(steps),
        }
    }

    /// For folding single instructions, with no regard to where they are.
    pub fn for_single_instructions(module: &'a mut Module, info: &'a ModuleInfo) -> Self {
        FoldingBuilder::new(module, info, IncrementalDomTree::default(), Steps::FOLD, false, 0)
    }

    /// Folds and inserts an instruction that is at most [`Effect::Pinned`]. Returns the value that stands for it; if
    /// that is the instruction itself, it has been appended.
    #[inline]
    pub fn fold_and_insert(&mut self, id: Id, effect: Effect) -> Id {
        if self.steps.contains(Steps::FOLD) {
            for _ in 0..MAX_REWRITES {
                match self.apply_rule(id) {
                    Some(value) if value != id => return value,
                    Some(_) => {}
                    None => break,
                }
            }
        }
        if self.steps.intersects(Steps::CHAINS | Steps::STRENGTH)
            && let Some(value) = self.fold_on_request(id).filter(|&value| value != id)
        {
            return value;
        }
        let value = self.find_or_insert_value(id, effect);
        if value == id {
            self.out.push(id);
        }
        value
    }

    /// Makes and places a pure instruction.
    pub fn emit(&mut self, op: Op, ty: Id, words: &[u32]) -> Id {
        let id = self.module.create(op, ty, words);
        self.module.set_loc(id, self.loc);
        if self.is_relaxed && self.module.scalar_width(self.module.scalar_type(ty)) == Some(32) {
            self.module.decorate(id, Decoration::RelaxedPrecision, &[]);
        }
        if self.depth == MAX_DEPTH {
            self.steps = Steps::empty();
        }
        self.depth += 1;
        let value = self.fold_and_insert(id, self.module.effect(id));
        self.depth -= 1;
        value
    }

    /// [`emit`](Self::emit), for operands that are all ids.
    pub fn emit_ids(&mut self, op: Op, ty: Id, args: &[Id]) -> Id {
        self.emit(op, ty, bytemuck::cast_slice(args))
    }

    /// Applies one rule. Gives the instruction itself if it was rewritten, or another value that equals it.
    #[inline]
    fn apply_rule(&mut self, id: Id) -> Option<Id> {
        let (op, ty) = (self.module.op(id), self.module.ty(id));
        if op == Op::CopyObject {
            return Some(self.module.unary_operand(id));
        }
        if self.info.is_storage_only(self.module, ty)
            || (self.module.has_annotations(id) && !self.has_plain_decorations(id))
        {
            return None;
        }
        match op {
            Op::CompositeExtract => self.fold_extract(id),
            Op::CompositeConstruct | Op::CompositeInsert | Op::VectorShuffle
                if self.module.op(ty) == Op::TypeVector =>
            {
                self.fold_vector(id)
            }
            Op::CompositeConstruct => self.fold_construct(id),
            Op::CompositeInsert => self.fold_insert(id),
            Op::VectorExtractDynamic | Op::VectorInsertDynamic => self.fold_dynamic_lane(id),
            Op::AccessChain | Op::InBoundsAccessChain => self.fold_chain(id),
            Op::CopyLogical => self.fold_logical_copy(id),
            Op::Select => self.fold_select(id),
            Op::Undef => Some(self.module.undef(ty)),
            Op::Image => {
                let image = SampledImage::try_new(self.module, self.module.unary_operand(id))?.image();
                (self.module.ty(image) == ty).then_some(image)
            }
            _ => match constants::fold_arithmetic(self.module, self.info, id) {
                None => self.fold_algebra(id, op, ty),
                constant => constant,
            },
        }
    }

    #[inline(always)]
    fn fold_algebra(&mut self, id: Id, op: Op, ty: Id) -> Option<Id> {
        if is_commutative(op) {
            let (a, b) = self.module.binary_operands(id);
            if (self.module.is_const(a), a) > (self.module.is_const(b), b) {
                self.module.set_binary_operands(id, b, a);
            }
        }
        if op == Op::Bitcast {
            return self.fold_bitcast(id);
        }
        match self.module.op(self.module.scalar_type(ty)) {
            Op::TypeFloat => self.fold_float(id),
            Op::TypeInt => self.fold_integer(id),
            Op::TypeBool => self.fold_boolean(id),
            _ => None,
        }
    }

    /// Applies the rules that have flags of their own.
    #[cold]
    fn fold_on_request(&mut self, id: Id) -> Option<Id> {
        match self.module.op(id) {
            Op::AccessChain | Op::InBoundsAccessChain if self.steps.contains(Steps::CHAINS) => self.fold_chain(id),
            Op::IMul | Op::UDiv | Op::UMod if self.steps.contains(Steps::STRENGTH) => self.reduce_strength(id),
            _ => None,
        }
    }

    /// Whether every decoration of the instruction leaves its meaning as the rules assume it.
    fn has_plain_decorations(&self, id: Id) -> bool {
        self.module.decorations(id).all(|found| {
            matches!(
                found.kind,
                Decoration::RelaxedPrecision
                    | Decoration::NoContraction
                    | Decoration::NonUniform
                    | Decoration::NoSignedWrap
                    | Decoration::NoUnsignedWrap
                    | Decoration::FPFastMathMode
            )
        })
    }

    /// Rewrites the instruction in place, as the result of a rule.
    fn rewrite_in_place(&mut self, id: Id, op: Op, args: &[Id]) -> Option<Id> {
        self.rewrite_words_in_place(id, op, bytemuck::cast_slice(args))
    }

    /// [`rewrite_in_place`](Self::rewrite_in_place), for operands with literals. No change gives `None`.
    fn rewrite_words_in_place(&mut self, id: Id, op: Op, words: &[u32]) -> Option<Id> {
        if self.module.op(id) == op && self.module.words(id) == words {
            return None;
        }
        if self.module.has_annotations(id) {
            // These are promises about the old operation.
            for kind in [Decoration::NoSignedWrap, Decoration::NoUnsignedWrap] {
                self.module.undecorate(id, kind);
            }
        }
        self.module.rewrite(id, op, self.module.ty(id), words);
        Some(id)
    }

    /// The operands of `id` if it has this opcode.
    #[inline]
    fn match_operands(&self, id: Id, op: Op) -> Option<(Id, Id)> {
        (self.module.op(id) == op).then(|| self.module.binary_operands(id))
    }

    /// The bits of a scalar constant, or of a constant vector whose lanes are equal.
    #[inline]
    fn get_splat_bits(&self, id: Id) -> Option<u64> {
        let module = &*self.module;
        match module.op(id) {
            Op::ConstantComposite if module.op(module.ty(id)) == Op::TypeVector => {
                let first = module.const_bits(module.args(id).first().copied().unwrap_or_default())?;
                module.args(id).iter().all(|&lane| module.const_bits(lane) == Some(first)).then_some(first)
            }
            Op::ConstantNull if module.op(module.ty(id)) == Op::TypeVector => Some(0),
            _ => module.const_bits(id),
        }
    }

    /// The constant of the instruction's type with these bits in each lane, if that type is a scalar or vector.
    fn make_splat(&mut self, id: Id, bits: u64) -> Option<Id> {
        let ty = self.module.ty(id);
        (self.module.op(ty) != Op::TypeMatrix).then(|| self.module.constant(ty, bits))
    }
}

fn is_commutative(op: Op) -> bool {
    matches!(
        op,
        Op::IAdd
            | Op::IMul
            | Op::FAdd
            | Op::FMul
            | Op::Dot
            | Op::BitwiseAnd
            | Op::BitwiseOr
            | Op::BitwiseXor
            | Op::IEqual
            | Op::INotEqual
            | Op::LogicalAnd
            | Op::LogicalOr
            | Op::LogicalEqual
            | Op::LogicalNotEqual
    )
}
