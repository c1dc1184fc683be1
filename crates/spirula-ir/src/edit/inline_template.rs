//! A function's body in a form that can be copied many times at little more than the cost of moving its bytes.
//!
//! Its instructions are numbered from zero in the order of their blocks. A copy appends them to the arena in one run,
//! and adds the first new id to each operand that names one of them.

use crate::module::operands::IdSlots;
use crate::module::{Inst, append_words};
use crate::{Block, EpochMap, EpochStorage, Function, Id, Loc, Module};

/// A snapshot of the variables and blocks of a function.
#[derive(Default)]
pub struct InlineTemplate {
    /// In these, `start` is a position in `words`, and `location_or_index` one in `locs`.
    insts: Vec<Inst>,
    words: Vec<u32>,
    /// For each of the words: all bits if it is a position in `insts`, and else none.
    is_local: Vec<u32>,
    /// The words that name a parameter, each with the parameter's position.
    param_uses: Vec<(u32, u32)>,
    /// The instructions that have decorations, each with its original.
    decorated: Vec<(u32, Id)>,
    locs: Vec<Loc>,
    /// How many of those belong to the variables.
    variable_locs: usize,
    variables: u32,
    blocks: Vec<BlockShape>,
}

/// How many instructions of each kind follow a label.
struct BlockShape {
    phis: u32,
    body: u32,
    has_merge: bool,
}

/// In the table of positions, marks that of a parameter.
const PARAM: u32 = 1 << 31;

impl InlineTemplate {
    /// Takes the snapshot. `storage` provides a temporary table.
    pub fn new(module: &Module, function: &Function, storage: &mut EpochStorage) -> InlineTemplate {
        let mut template = InlineTemplate { variables: function.variables.len() as u32, ..InlineTemplate::default() };
        let shape = |block: &Block| BlockShape {
            phis: block.phis.len() as u32,
            body: block.body.len() as u32,
            has_merge: block.merge.is_some(),
        };
        template.blocks = function.blocks.iter().map(shape).collect();
        let layout = function.layout();
        let order = &layout[function.params.len()..];
        let mut positions = storage.borrow::<u32>();
        (0..).zip(&function.params).for_each(|(position, &id)| positions.set(id, PARAM | position));
        (0..).zip(order).for_each(|(position, &id)| positions.set(id, position));

        let size = order.iter().map(|&id| module.inst(id).extent()).sum();
        (template.words, template.is_local) = (Vec::with_capacity(size + 8), vec![0; size]);
        template.insts.reserve_exact(order.len());
        order.iter().for_each(|&id| template.add(module, id, &positions));
        template.variable_locs =
            template.insts.get(function.variables.len()).map_or(0, |label| label.location_or_index as usize);
        template
    }

    #[inline]
    fn add(&mut self, module: &Module, id: Id, positions: &EpochMap<u32>) {
        let (source, loc) = (module.inst(id), module.loc(id));
        if self.locs.last() != Some(&loc) {
            self.locs.push(loc);
        }
        if source.annotations.is_some() && module.has_result(id) && module.decorations(id).next().is_some() {
            self.decorated.push((self.insts.len() as u32, id));
        }
        let inst = Inst {
            start: self.words.len() as u32,
            location_or_index: self.locs.len() as u32 - 1,
            annotations: Id::NONE,
            ..*source
        };
        append_words(&mut self.words, &module.pool[source.start as usize..], source.extent());
        let mut slots = IdSlots::of(&inst);
        while let Some(slot) = slots.next(&self.words) {
            let operand = module.resolve(Id(self.words[slot]));
            match positions.get(operand) {
                None => self.words[slot] = operand.0,
                Some(position) if position >= PARAM => self.param_uses.push((slot as u32, position - PARAM)),
                Some(position) => (self.words[slot], self.is_local[slot]) = (position, u32::MAX),
            }
        }
        self.insts.push(inst);
    }

    /// Makes a copy of the variables and the blocks, which are in no function yet. It has the decorations of the
    /// original but not its names, `args` in place of the parameters, and `relocate` of each location in a block.
    pub fn instantiate(
        &self,
        module: &mut Module,
        args: &[Id],
        mut relocate: impl FnMut(&mut Module, Loc) -> Loc,
    ) -> (Vec<Id>, Vec<Block>) {
        let mut locs = smallvec::SmallVec::<Loc, 4>::from(self.locs.as_slice());
        locs[self.variable_locs..].iter_mut().for_each(|loc| *loc = relocate(module, *loc));
        let (locs, first, start) = (&locs[..], module.insts.len() as u32, module.pool.len() as u32);
        let placed = |inst: &Inst| Inst {
            start: start + inst.start,
            location_or_index: locs[inst.location_or_index as usize].0,
            ..*inst
        };
        module.insts.extend(self.insts.iter().map(placed));
        module.pool.extend(self.words.iter().zip(&self.is_local).map(|(word, is_local)| word + (first & is_local)));
        for &(slot, param) in &self.param_uses {
            module.pool[(start + slot) as usize] = args[param as usize].0;
        }
        for &(position, original) in &self.decorated {
            module.copy_decorations(original, Id(first + position));
        }

        let mut next = first + self.variables;
        let block = |shape: &BlockShape| {
            let (label, body) = (next, next + 1 + shape.phis);
            let merge = body + shape.body;
            next = merge + u32::from(shape.has_merge) + 1;
            Block {
                label: Id(label),
                phis: (label + 1..body).map(Id).collect(),
                body: (body..merge).map(Id).collect(),
                merge: if shape.has_merge { Id(merge) } else { Id::NONE },
                terminator: Id(next - 1),
            }
        };
        ((first..first + self.variables).map(Id).collect(), self.blocks.iter().map(block).collect())
    }
}
