//! Turns a matching into the lines of a diff, with the destination renumbered into the source's ids.

use super::matching::{Matching, Side};
use crate::error::Error;
use rustc_hash::{FxHashMap, FxHashSet};
use spirula_ir::{Id, WriteOptions};
use spirula_text::{HEADER_WORDS, native_order};
use std::ops::Range;

/// An instruction in the diff, as an index into the source order of its module.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Line {
    /// A source instruction that the destination has too.
    Common(usize),
    /// A source instruction that it lacks.
    Removed(usize),
    /// A destination instruction that the source lacks.
    Added(usize),
}

/// The words of a module, by instruction.
pub struct Listing {
    pub words: Vec<u32>,
    offsets: Vec<usize>,
}

impl Listing {
    /// `words` must be those of a module that has been read.
    pub fn new(words: &[u32]) -> Listing {
        let words = native_order(words).into_owned();
        let get_next = |&offset: &usize| words.get(offset).map(|word| offset + (word >> 16) as usize);
        Listing { offsets: std::iter::successors(Some(HEADER_WORDS), get_next).collect(), words }
    }

    pub fn get_instruction(&self, index: usize) -> &[u32] {
        &self.words[self.offsets[index]..self.offsets[index + 1]]
    }
}

/// The destination's words, in which each matched result has the source's id and each other result has an unused one.
pub fn renumber_destination(source: &Side, destination: &Side, matching: &Matching) -> Result<Listing, Error> {
    let get_results = |side: &Side| {
        Vec::from_iter(side.module.source_order().iter().copied().filter(|&id| side.module.has_result(id)))
    };
    let used_ids: FxHashSet<u32> =
        get_results(source).into_iter().filter_map(|id| source.module.source_id(id)).collect();
    let bound = source.module.header.bound;
    let mut unused_ids = (bound..u32::MAX - 1).chain(1..bound).filter(|id| !used_ids.contains(id));
    let mut numbers = vec![0; destination.module.id_count()];
    for id in get_results(destination) {
        let matched_id = matching.sources[id].some().and_then(|id| source.module.source_id(id));
        numbers[id.index()] = matched_id.or_else(|| unused_ids.next()).unwrap_or(0);
    }
    let mut module = destination.module.clone();
    module.renumber(numbers);
    module.header.bound = module.header.bound.max(bound);
    Ok(Listing::new(&module.write_with(WriteOptions { max_id_bound: u32::MAX, ..WriteOptions::default() })?))
}

/// The lines of the whole diff: the globals, then the source's functions, then the functions that only the destination has.
pub fn collect_lines([source, destination]: [&Side; 2], listings: [&Listing; 2], matching: &Matching) -> Vec<Line> {
    let mut lines = collect_global_lines([source, destination], listings, matching);
    let mut is_matched = vec![false; destination.functions.len()];
    for (range, &other) in source.functions.iter().zip(&matching.functions) {
        let mut remaining: Range<usize> = other.map_or(0..0, |other| destination.functions[other].clone());
        other.into_iter().for_each(|other| is_matched[other] = true);
        let mut pending_additions = Vec::new();
        for index in range.clone() {
            let Some(partner) = matching.destinations[source.get_id(index)].some() else {
                lines.push(Line::Removed(index));
                continue;
            };
            for other_index in remaining.by_ref() {
                if destination.get_id(other_index) != partner {
                    pending_additions.push(Line::Added(other_index));
                } else if listings[0].get_instruction(index) == listings[1].get_instruction(other_index) {
                    lines.append(&mut pending_additions);
                    lines.push(Line::Common(index));
                    break;
                } else {
                    lines.push(Line::Removed(index));
                    pending_additions.push(Line::Added(other_index));
                    break;
                }
            }
        }
        lines.extend(pending_additions.into_iter().chain(remaining.map(Line::Added)));
    }
    let added_functions = destination.functions.iter().zip(is_matched).filter(|(_, is_matched)| !is_matched);
    lines.extend(added_functions.flat_map(|(range, _)| range.clone()).map(Line::Added));
    lines
}

/// The globals in the source's order. Their order has no meaning, so one that only moved is common to both modules. An
/// added global follows its edited partner, or else the global that precedes it in the destination.
fn collect_global_lines([source, destination]: [&Side; 2], listings: [&Listing; 2], matching: &Matching) -> Vec<Line> {
    let mut unpaired = FxHashMap::<&[u32], Vec<usize>>::default();
    for &index in source.globals.iter().rev() {
        unpaired.entry(listings[0].get_instruction(index)).or_default().push(index);
    }
    let source_indices: FxHashMap<Id, usize> =
        source.globals.iter().map(|&index| (source.get_id(index), index)).collect();
    let (mut common, mut additions) = (FxHashSet::default(), FxHashMap::<Option<usize>, Vec<Line>>::default());
    let mut anchor = None;
    for &index in &destination.globals {
        if let Some(source_index) = unpaired.get_mut(listings[1].get_instruction(index)).and_then(Vec::pop) {
            common.insert(source_index);
            anchor = Some(source_index);
        } else {
            anchor = source_indices.get(&matching.sources[destination.get_id(index)]).copied().or(anchor);
            additions.entry(anchor).or_default().push(Line::Added(index));
        }
    }
    // Additions wait until the next common line, so that each change shows its removals first.
    let (mut lines, mut pending_additions) = (Vec::new(), additions.remove(&None).unwrap_or_default());
    for &index in &source.globals {
        if common.contains(&index) {
            lines.append(&mut pending_additions);
        }
        lines.push(if common.contains(&index) { Line::Common(index) } else { Line::Removed(index) });
        pending_additions.extend(additions.remove(&Some(index)).unwrap_or_default());
    }
    lines.append(&mut pending_additions);
    lines
}
