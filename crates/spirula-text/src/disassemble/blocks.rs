//! Finds the nesting depth and the structured order of a function's blocks.
//!
//! It assumes nothing about validity: every block is printed exactly once. One depth-first walk, on a stack of its own.

use super::Item;
use rustc_hash::FxHashMap;
use spirula_grammar::Op;
use std::ops::Range;

/// Indentation stops growing here, so that the text stays linear in the module.
const DEEPEST: usize = 512;

pub(super) struct Block {
    pub items: Range<usize>,
    pub depth: usize,
}

/// The blocks of `body`, which starts with a label: in the module's order, or in structured order if `reorder`.
pub(super) fn arrange(body: &[Item], reorder: bool) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    let mut by_label = FxHashMap::default();
    for (index, item) in body.iter().enumerate() {
        match (item, blocks.last_mut()) {
            (Ok(label), _) if label.op == Op::Label => {
                by_label.insert(label.result, blocks.len());
                blocks.push(Block { items: index..index + 1, depth: 0 });
            }
            (_, Some(block)) => block.items.end = index + 1,
            (_, None) => {}
        }
    }
    if blocks.is_empty() {
        return blocks;
    }

    let mut depths = vec![None; blocks.len()];
    depths[0] = Some(0);
    let mut visited = vec![false; blocks.len()];
    let mut postorder = Vec::new();
    let mut stack = vec![(0, false)];
    while let Some((block, finished)) = stack.pop() {
        if finished {
            postorder.push(block);
        } else if !std::mem::replace(&mut visited[block], true) {
            stack.push((block, true));
            let depth = depths[block].unwrap_or(0);
            let first = stack.len();
            for (label, deeper) in edges(&body[blocks[block].items.clone()]) {
                if let Some(&next) = by_label.get(&label) {
                    depths[next].get_or_insert((depth + deeper).min(DEEPEST));
                    stack.push((next, false));
                }
            }
            stack[first..].reverse();
        }
    }
    for (block, depth) in blocks.iter_mut().zip(depths) {
        block.depth = depth.unwrap_or(0);
    }
    if !reorder {
        return blocks;
    }
    let order = postorder.into_iter().rev().chain((0..blocks.len()).filter(|&block| !visited[block]));
    order.map(|block| Block { items: blocks[block].items.clone(), depth: blocks[block].depth }).collect()
}

/// The labels that a block leads to, those to print last first, and how much deeper than it each one lies.
fn edges(block: &[Item]) -> Vec<(u32, usize)> {
    let mut edges = Vec::new();
    for instruction in block[block.len().saturating_sub(2)..].iter().flatten() {
        match (instruction.op, instruction.operands) {
            (Op::LoopMerge, &[merge, continuing, ..]) => edges.extend([(merge, 0), (continuing, 1)]),
            (Op::SelectionMerge, &[merge, ..]) => edges.push((merge, 0)),
            (Op::Branch, &[target]) => edges.push((target, if edges.is_empty() { 0 } else { 2 })),
            (Op::BranchConditional, &[_, taken, other, ..]) => edges.extend([(other, 2), (taken, 2)]),
            (Op::Switch, &[_, default, ref cases @ ..]) => {
                let stride = instruction.number.map_or(1, |number| number.words()) + 1;
                edges.extend(cases.chunks_exact(stride).rev().map(|case| (case[stride - 1], 2)));
                edges.push((default, 2));
            }
            _ => {}
        }
    }
    edges
}
