//! Turns the store of a large null aggregate into loops that store its elements.
//!
//! Drivers expand such a store into one store per scalar, and then take quadratic time to compile those. The cost is
//! linear in the function and in the members of the stored structs.

use spirula_grammar::{Decoration, LoopControl, Op, StorageClass};
use spirula_ir::views::Store;
use spirula_ir::{BlockIx, Builder, Constructs, Function, Id, Module};

use super::fuel::INSTRUCTION_COST;
use super::runner::{Changes, FunctionContext, Optimizer};

/// The fewest leaves of an aggregate that is filled by a loop.
const MIN_LEAVES: u32 = 64;
/// The same for local and private memory, which a loop would keep out of registers.
const MIN_PRIVATE_LEAVES: u32 = 1024;
/// The most levels of an aggregate that are expanded.
const MAX_DEPTH: u32 = 4;
/// About the fuel of one loop.
const LOOP_COST: usize = 16 * INSTRUCTION_COST;

pub fn expand_null_stores(context: &mut FunctionContext) -> Changes {
    let (module, function, _, optimizer) = context.split();
    let mut constructs = None;
    let mut blocks = Vec::new();
    for block in function.block_indices() {
        if function[block].body.iter().any(|&id| is_large_null_store(module, optimizer, id)) {
            let constructs =
                constructs.get_or_insert_with(|| Constructs::new(module, function, function.block_indices()));
            // Translators need a continue construct to be an expression.
            let can_hold_loops = !module.is_loop(&function[block])
                && !constructs[block].in_continue
                && constructs.has_room(block.index()..block.index() + 1);
            blocks.extend(can_hold_loops.then_some(block));
        }
    }
    for &block in &blocks {
        let body = std::mem::take(&mut function[block].body);
        let tail = module.split_block(function, block, 0);
        let mut filler = Filler { module, function, optimizer, block, store: Id::NONE };
        for id in body {
            if is_large_null_store(filler.module, filler.optimizer, id) {
                filler.store = id;
                filler.fill_memory(Store::new(filler.module, id).pointer(), 0);
            } else {
                filler.function[filler.block].body.push(id);
            }
        }
        let (last, label) = (filler.block, function[tail].label);
        module.set_branch(&mut function[last], label);
    }
    Changes::BLOCKS.when(!blocks.is_empty())
}

#[inline]
fn is_large_null_store(module: &Module, optimizer: &Optimizer, id: Id) -> bool {
    Store::try_new(module, id).is_some_and(|store| {
        module.op(store.value()) == Op::ConstantNull
            && module.words(id).len() == 2
            && points_to_large_aggregate(module, optimizer, store.pointer())
    })
}

fn points_to_large_aggregate(module: &Module, optimizer: &Optimizer, pointer: Id) -> bool {
    let (info, ty) = (&optimizer.info, module.pointee(module.ty(pointer)));
    let min_leaves = match module.storage_class(module.ty(pointer)) {
        Some(StorageClass::Workgroup | StorageClass::StorageBuffer | StorageClass::Uniform) => MIN_LEAVES,
        Some(StorageClass::Function | StorageClass::Private) => MIN_PRIVATE_LEAVES,
        _ => return false,
    };
    // A type that does not split has too many leaves to count, or a specialized length.
    let is_large = !info.is_splittable(ty) || info.leaf_count(ty) >= min_leaves;
    match module.op(ty) {
        Op::TypeArray => is_large && module.scalar_width(module.ty(module.get_array_length(ty))) == Some(32),
        Op::TypeStruct => is_large && !module.words(ty).is_empty(),
        _ => false,
    }
}

struct Filler<'a, 'o> {
    module: &'a mut Module,
    function: &'a mut Function,
    optimizer: &'a mut Optimizer<'o>,
    /// The block that is being written.
    block: BlockIx,
    /// The store that is being replaced.
    store: Id,
}

impl Filler<'_, '_> {
    fn get_builder(&mut self, block: BlockIx) -> Builder<'_> {
        Builder::at(self.module, &mut self.function[block].body, self.store)
    }

    fn fill_memory(&mut self, pointer: Id, depth: u32) {
        let ty = self.module.pointee(self.module.ty(pointer));
        let is_expanded = depth < MAX_DEPTH
            && points_to_large_aggregate(self.module, self.optimizer, pointer)
            && self.optimizer.fuel.try_consume(LOOP_COST * self.module.words(ty).len());
        if !is_expanded {
            let null = self.module.null(ty);
            self.get_builder(self.block).store(pointer, null);
        } else if self.module.op(ty) == Op::TypeArray {
            self.fill_array(pointer, self.module.get_array_length(ty), depth);
        } else {
            for member in 0..self.module.words(ty).len() as u32 {
                let index = self.module.constant_u32(member);
                self.fill_element(pointer, index, depth);
            }
        }
    }

    fn fill_element(&mut self, aggregate: Id, index: Id, depth: u32) {
        let element = self.get_builder(self.block).access_chain(aggregate, &[index]);
        if self.module.is_decorated(aggregate, Decoration::NonUniform) {
            self.module.decorate(element, Decoration::NonUniform, &[]);
        }
        self.fill_memory(element, depth + 1);
    }

    fn fill_array(&mut self, array: Id, length: Id, depth: u32) {
        let (ty, bool_type) = (self.module.ty(length), self.module.type_bool());
        let [zero, one] = [0, 1].map(|bits| self.module.constant(ty, bits));
        let blocks = [(); 4].map(|()| self.module.add_block(self.function));
        let [header, body, latch, merge] = blocks;
        let [header_label, body_label, latch_label, merge_label] = blocks.map(|block| self.function[block].label);
        let entry_label = self.function[self.block].label;
        self.module.set_branch(&mut self.function[self.block], header_label);

        let index = self.module.create_phi(ty, &[]);
        let next_index = self.get_builder(latch).op(Op::IAdd, ty, &[index, one]);
        self.module.set_branch(&mut self.function[latch], header_label);
        self.module.rewrite_ids(index, Op::Phi, &[zero, entry_label, next_index, latch_label]);
        let less_than = if self.module.is_signed(ty) { Op::SLessThan } else { Op::ULessThan };
        let condition = self.get_builder(header).op(less_than, bool_type, &[index, length]);
        let header = &mut self.function[header];
        header.phis.push(index);
        header.merge =
            self.module.create(Op::LoopMerge, Id::NONE, &[merge_label.0, latch_label.0, LoopControl::DontUnroll.0]);
        self.module.rewrite_ids(header.terminator, Op::BranchConditional, &[condition, body_label, merge_label]);

        self.block = body;
        self.fill_element(array, index, depth);
        self.module.set_branch(&mut self.function[self.block], latch_label);
        self.block = merge;
    }
}
