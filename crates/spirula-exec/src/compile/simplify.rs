//! One pass in block order that forwards cells, folds constants, numbers values and hoists loop invariants.
//!
//! It lets an unoptimized module run nearly as fast as an optimized one. It never extends a value past its loop, since
//! that would cost a masked write in every iteration.

use rustc_hash::FxHashMap;

use super::loop_info::LoopInfo;
use crate::abi::region;
use crate::code::{Access, CONSTANT, Code, Inst, Opcode, Word, ZERO};

const NEVER: u32 = u32::MAX;

struct Simplifier<'a> {
    loop_info: &'a LoopInfo,
    /// The replacement of each value, and the block that defines it.
    renamed: Vec<Word>,
    defined: Vec<u32>,
    /// For each cell, a word that it held at the latest access, and the block of that access.
    available: Vec<Option<(Word, u32)>>,
    /// For each cell, the block of its next `Set`; and the same after each `Set`, in reverse.
    next_set: Vec<u32>,
    later_sets: Vec<u32>,
    computed: FxHashMap<(u32, [Word; 4]), Word>,
}

pub fn simplify_code(code: &mut Code, loop_info: &LoopInfo) {
    let (mut next_set, mut later_sets) = (vec![NEVER; code.cells.len()], Vec::new());
    for (block, index) in code.blocks.iter().zip(0..code.blocks.len() as u32).rev() {
        for inst in block.insts.iter().rev() {
            if let Opcode::Set(cell) = inst.op {
                later_sets.push(std::mem::replace(&mut next_set[cell as usize], index));
            }
        }
    }
    let (renamed, defined, available) =
        ((0..code.values).collect(), vec![0; code.values as usize], vec![None; code.cells.len()]);
    let mut simplifier =
        Simplifier { loop_info, renamed, defined, available, next_set, later_sets, computed: FxHashMap::default() };
    for block in 0..code.blocks.len() {
        for mut inst in std::mem::take(&mut code.blocks[block].insts) {
            inst.args.iter_mut().for_each(|arg| simplifier.rename(arg));
            match simplifier.find_replacement(code, &mut inst, block as u32) {
                Some(word) => simplifier.renamed[inst.results.start as usize] = word,
                None => simplifier.insert_instruction(code, inst, block as u32),
            }
        }
        code.blocks[block].terminator.operand_mut().into_iter().for_each(|word| simplifier.rename(word));
    }
}

/// The value-numbering key of `inst`, if its result depends only on its operands.
fn get_value_key(code: &Code, inst: &Inst) -> Option<(u32, [Word; 4])> {
    let mut args = std::array::from_fn(|index| inst.args.get(index).copied().unwrap_or(ZERO));
    let kind = match inst.op {
        Opcode::Primitive(primitive) => primitive as u32,
        Opcode::Index => 1 << 8,
        Opcode::Load(access) => {
            let input = match code.get_constant(args[1])? {
                region::PUSH_CONSTANTS
                | region::PRIMITIVES
                | region::VERTICES
                | region::CONSTANTS
                | region::STAGE_INPUT => true,
                region::PRIVATE => args[0] == ZERO && access.offset < code.input_bytes,
                _ => false,
            };
            args[2] = access.offset;
            input.then_some(2 << 8 | u32::from(access.bytes))?
        }
        _ => return None,
    };
    Some((kind, args))
}

impl Simplifier<'_> {
    fn rename(&self, word: &mut Word) {
        *word = self.renamed.get(*word as usize).copied().unwrap_or(*word);
    }

    /// An existing word that equals the result of `inst`.
    fn find_replacement(&mut self, code: &mut Code, inst: &mut Inst, block: u32) -> Option<Word> {
        let (Opcode::Get(cell) | Opcode::Set(cell)) = inst.op else {
            return code.fold(&mut inst.op, &mut inst.args).or_else(|| {
                let &word = self.computed.get(&get_value_key(code, inst)?)?;
                self.loop_info.reaches(self.defined[word as usize], block).then_some(word)
            });
        };
        let (cell, value) = (cell as usize, inst.args.first().copied());
        if value.is_some() {
            self.next_set[cell] = self.later_sets.pop().unwrap_or(NEVER);
        }
        if let Some(offset) = code.cells[cell] {
            let access = Access { offset, bytes: 4 };
            inst.op = if value.is_some() { Opcode::Store(access) } else { Opcode::Load(access) };
            inst.args.insert_from_slice_copy(0, &[ZERO, code.constant(region::PRIVATE)]);
            return None;
        }
        let is_still_available = |&(_, from): &(Word, u32)| {
            self.loop_info.reaches(from, block)
                && self
                    .loop_info
                    .find_outermost_loop(block, from)
                    .is_none_or(|enclosing| enclosing.latch < self.next_set[cell])
        };
        if let Some((word, _)) =
            self.available[cell].filter(|available| value.is_none() && is_still_available(available))
        {
            return Some(word);
        }
        self.available[cell] = Some((value.unwrap_or(inst.results.start), block));
        None
    }

    fn insert_instruction(&mut self, code: &mut Code, inst: Inst, mut block: u32) {
        if let Some(key) = get_value_key(code, &inst) {
            self.computed.insert(key, inst.results.start);
        }
        if matches!(inst.op, Opcode::Primitive(_) | Opcode::Index) {
            let enclosing = self.loop_info.get_loop(block);
            let before = self.loop_info.idom(enclosing.header);
            let invariant = |&arg: &Word| arg >= CONSTANT || self.defined[arg as usize] <= before;
            if enclosing.header != 0
                && inst.args.iter().all(invariant)
                && self.loop_info.dominates(block, enclosing.latch)
                && self.loop_info.reaches(before, block)
            {
                block = before;
            }
        }
        inst.results.clone().for_each(|result| self.defined[result as usize] = block);
        code.blocks[block as usize].insts.push(inst);
    }
}
