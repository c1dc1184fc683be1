//! Removes writes of cells that nothing can read and values that nothing needs, then fuses pairs of primitives.

use spirula_ir::scalar::Primitive;

use super::loop_info::LoopInfo;
use crate::code::{Code, FUSED_PAIRS, Inst, Opcode, Word, Words, ZERO};
use crate::image::{Action, ImageOp};

/// A block and a position in it.
type Position = (u32, u32);

pub fn prune_code(code: &mut Code, loop_info: &LoopInfo) {
    remove_dead_sets(code, loop_info);
    let uses = remove_dead_values(code);
    fuse_primitives(code, &uses);
}

fn iter_instructions(code: &Code) -> impl Iterator<Item = (Position, &Inst)> {
    code.blocks
        .iter()
        .zip(0..)
        .flat_map(|(block, at)| block.insts.iter().zip(0..).map(move |(inst, i)| ((at, i), inst)))
}

/// Removes each `Set` that no `Get` can observe: one before a `Set` that dominates every `Get`, or one after every
/// `Get` with no loop back to them.
fn remove_dead_sets(code: &mut Code, loop_info: &LoopInfo) {
    #[derive(Clone, Copy)]
    struct Reads {
        first: Position,
        last: Position,
        dominator: u32,
        anchor: Position,
    }
    let mut reads: Vec<Option<Reads>> = vec![None; code.cells.len()];
    for (at, inst) in iter_instructions(code) {
        if let Opcode::Get(cell) = inst.op {
            let reads =
                reads[cell as usize].get_or_insert(Reads { first: at, last: at, dominator: at.0, anchor: (0, 0) });
            reads.last = at;
            while !loop_info.dominates(reads.dominator, at.0) && reads.dominator != 0 {
                reads.dominator = loop_info.idom(reads.dominator);
            }
        }
    }
    for (at, inst) in iter_instructions(code) {
        if let Opcode::Set(cell) = inst.op
            && let Some(reads) = &mut reads[cell as usize]
            && at < reads.first
            && loop_info.dominates(at.0, reads.dominator)
        {
            reads.anchor = at;
        }
    }
    for (block, number) in code.blocks.iter_mut().zip(0..) {
        let mut indices = 0..;
        block.insts.retain(|inst| {
            let at = (number, indices.next().unwrap_or(0));
            let Opcode::Set(cell) = inst.op else { return true };
            reads[cell as usize].is_some_and(|Reads { last, anchor, .. }| {
                at >= anchor
                    && (at < last
                        || loop_info
                            .find_outermost_loop(number, anchor.0)
                            .is_some_and(|enclosing| enclosing.header <= last.0))
            })
        });
    }
}

fn has_effect(op: Opcode) -> bool {
    match op {
        Opcode::Image(ImageOp { action, .. }) => action == Action::Write,
        Opcode::Store(_) | Opcode::ResetPrivate | Opcode::Atomic(_) | Opcode::Print(_) | Opcode::Demote => true,
        Opcode::Barrier { .. } | Opcode::Fence | Opcode::Cover | Opcode::Probe(_) => true,
        Opcode::RayQuery(_) | Opcode::Call => true,
        Opcode::Subgroup(_) | Opcode::Quad(_) | Opcode::Fused(_) | Opcode::UnpackUnorm8 => false,
        Opcode::Primitive(_) | Opcode::Wide(_) | Opcode::UndefinedIf | Opcode::Index => false,
        Opcode::Get(_) | Opcode::Set(_) | Opcode::Load(_) | Opcode::Size => false,
    }
}

/// Removes unused instructions, and returns the use count of each value.
fn remove_dead_values(code: &mut Code) -> Vec<u32> {
    let mut work: Vec<Word> =
        code.blocks.iter_mut().filter_map(|block| block.terminator.operand_mut().copied()).collect();
    // Cells are numbered after values. The writers of one are a list through `writers`.
    let (values, total) = (code.values, code.values as usize + code.cells.len());
    let (mut first_writer, mut writers) = (vec![u32::MAX; total], Vec::new());
    for (_, inst) in iter_instructions(code) {
        if has_effect(inst.op) {
            work.extend(&inst.args);
            continue;
        }
        let cell = if let Opcode::Set(cell) = inst.op { Some(values + cell) } else { None };
        for written in inst.results.clone().chain(cell) {
            writers.push((inst, std::mem::replace(&mut first_writer[written as usize], writers.len() as u32)));
        }
    }
    let mut uses = vec![0u32; total];
    while let Some(word) = work.pop() {
        let Some(count) = uses.get_mut(word as usize) else { continue };
        *count += 1;
        let mut next = std::mem::replace(&mut first_writer[word as usize], u32::MAX);
        while let Some(&(inst, after)) = writers.get(next as usize) {
            work.extend(&inst.args);
            if let Opcode::Get(cell) = inst.op {
                work.push(values + cell);
            }
            next = after;
        }
    }
    for block in &mut code.blocks {
        block.insts.retain(|inst| match inst.op {
            Opcode::Set(cell) => uses[(values + cell) as usize] != 0,
            op => has_effect(op) || inst.results.clone().any(|result| uses[result as usize] != 0),
        });
    }
    uses
}

/// The instruction that computes `outer` with its operand `position` replaced by `inner`, if there is one.
fn fuse_pair(code: &Code, outer: &Inst, position: usize, inner: &Inst) -> Option<(Opcode, Words)> {
    use Primitive::*;
    let (Opcode::Primitive(second), Opcode::Primitive(first)) = (outer.op, inner.op) else { return None };
    let (&[_, _], &[x, y]) = (&outer.args[..], &inner.args[..]) else { return None };
    let other = outer.args[1 - position];
    match (first, second) {
        (FMul, FAdd) => Some((Opcode::Primitive(FMulAdd), [x, y, other].into())),
        (ShiftRight, Xor) if x == other => Some((Opcode::Primitive(XorShift), [x, y].into())),
        _ if code.checked || position == 1 && !matches!(second, Add | Mul | And | Or | Equal | FAdd | FMul) => None,
        pair => {
            let index = FUSED_PAIRS.iter().position(|&known| known == pair)?;
            Some((Opcode::Fused(index as u8), [x, y, other].into()))
        }
    }
}

/// Merges each instruction with the one in its block that computes an operand for it alone.
fn fuse_primitives(code: &mut Code, uses: &[u32]) {
    let mut defined: Vec<Position> = vec![(u32::MAX, 0); code.values as usize];
    for number in 0..code.blocks.len() {
        let mut insts = std::mem::take(&mut code.blocks[number].insts);
        for index in 0..insts.len() {
            insts[index].results.clone().for_each(|result| defined[result as usize] = (number as u32, index as u32));
            let find_definition = |word: Word| {
                let &(block, index) = defined.get(word as usize)?;
                (uses[word as usize] == 1 && block as usize == number).then_some(index as usize)
            };
            let fused = match_unorm8(code, &insts, index, find_definition).or_else(|| {
                [1, 0].into_iter().find_map(|position| {
                    let inner = find_definition(*insts[index].args.get(position)?)?;
                    Some((fuse_pair(code, &insts[index], position, &insts[inner])?, vec![inner]))
                })
            });
            if let Some((replacement, merged)) = fused {
                (insts[index].op, insts[index].args) = replacement;
                merged.into_iter().for_each(|inner| insts[inner].results = 0..0);
            }
        }
        insts.retain(|inst| !matches!(inst.op, Opcode::Primitive(_) | Opcode::Fused(_)) || !inst.results.is_empty());
        code.blocks[number].insts = insts;
    }
}

/// Matches `float(word >> shift & 255) / 255` at `index`. Returns its replacement and the instructions that it merges.
fn match_unorm8(
    code: &Code,
    insts: &[Inst],
    index: usize,
    find_definition: impl Fn(Word) -> Option<usize>,
) -> Option<((Opcode, Words), Vec<usize>)> {
    use Primitive::*;
    let ends_with = |inst: &Inst, bits| inst.args.last().and_then(|&word| code.get_constant(word)) == Some(bits);
    if code.checked || insts[index].op != Opcode::Primitive(FDiv) || !ends_with(&insts[index], 255f32.to_bits()) {
        return None;
    }
    let conversion =
        find_definition(insts[index].args[0]).filter(|&found| insts[found].op == Opcode::Primitive(UToF))?;
    let mask = find_definition(insts[conversion].args[0]).filter(|&found| ends_with(&insts[found], 255))?;
    let shift = match insts[mask].op {
        Opcode::Primitive(And) => ZERO,
        Opcode::Fused(pair) if FUSED_PAIRS[usize::from(pair)] == (ShiftRight, And) => insts[mask].args[1],
        _ => return None,
    };
    Some(((Opcode::UnpackUnorm8, [insts[mask].args[0], shift].into()), vec![conversion, mask]))
}
