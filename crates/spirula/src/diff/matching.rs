//! Matches the instructions of a source module with those of a destination module, by structure and not by id.
//!
//! Globals are matched through hash tables, in the order of their definitions. Function bodies are aligned by a
//! sequence diff of their instructions' shapes, whose cost is bounded by heuristics.

use imara_diff::{Algorithm, Diff, Token};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHasher};
use spirula_grammar::{Decoration, Op};
use spirula_ir::{Id, IdMap, Module};
use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;

/// The decorations that identify a variable whose type has changed.
#[derive(Clone, Copy)]
pub struct IdentityDecorations {
    pub uses_binding: bool,
    pub uses_location: bool,
}

/// A module, with its instructions grouped by function.
pub struct Side {
    pub module: Module,
    /// The instructions outside functions, as indices into the module's source order.
    pub globals: Vec<usize>,
    /// The range of each function in the source order.
    pub functions: Vec<Range<usize>>,
    /// The index of each instruction in the source order.
    positions: IdMap<usize>,
}

impl Side {
    pub fn new(module: Module) -> Side {
        let (mut globals, mut functions, mut positions) = (Vec::new(), Vec::new(), IdMap::default());
        let mut function_start = None;
        for (index, &id) in module.source_order().iter().enumerate() {
            positions[id] = index;
            match (module.op(id), function_start) {
                (Op::Function, _) => function_start = Some(index),
                (Op::FunctionEnd, Some(start)) => {
                    functions.push(start..index + 1);
                    function_start = None;
                }
                (_, None) => globals.push(index),
                _ => {}
            }
        }
        Side { module, globals, functions, positions }
    }

    pub fn get_id(&self, index: usize) -> Id {
        self.module.source_order()[index]
    }

    /// Hashes an instruction, with `map_operand` of each id in place of the id.
    fn hash_instruction(&self, id: Id, map_operand: impl Fn(Id) -> Id) -> u64 {
        let (module, mut hasher) = (&self.module, FxHasher::default());
        (module.op(id), module.ty(id).some().map(&map_operand)).hash(&mut hasher);
        for (index, &word) in module.words(id).iter().enumerate() {
            hasher.write_u32(if module.is_id(id, index) { map_operand(Id(word)).0 } else { word });
        }
        hasher.finish()
    }

    /// Hashes the names and decorations of `id`, in any order.
    fn hash_annotations(&self, id: Id) -> u64 {
        let hashes = self.module.annotations_of(id).map(|annotation| self.hash_instruction(annotation, |_| Id::NONE));
        hashes.fold(0, u64::wrapping_add)
    }

    /// Hashes what identifies a global whatever its type is: its binding, location, built-in, `SpecId` or name.
    fn hash_identity(&self, id: Id, decorations: IdentityDecorations) -> Option<u64> {
        let module = &self.module;
        let kinds = [
            (Decoration::DescriptorSet, decorations.uses_binding),
            (Decoration::Binding, decorations.uses_binding),
            (Decoration::Location, decorations.uses_location),
            (Decoration::Component, decorations.uses_location),
            (Decoration::BuiltIn, true),
            (Decoration::SpecId, true),
        ];
        let values = kinds.map(|(kind, is_used)| module.decoration_value(id, kind).filter(|_| is_used));
        let key = (module.op(id), module.storage_class(module.ty(id)), values);
        values.iter().any(Option::is_some).then(|| FxBuildHasher.hash_one(key))
    }

    fn hash_name(&self, id: Id) -> Option<u64> {
        let name = self.module.name(id).filter(|name| !name.is_empty())?;
        Some(FxBuildHasher.hash_one((self.module.op(id), name)))
    }
}

/// A one-to-one correspondence between the instructions of two modules.
#[derive(Default)]
pub struct Matching {
    /// For each destination instruction, the source instruction, or [`Id::NONE`].
    pub sources: IdMap<Id>,
    /// For each source instruction, the destination instruction, or [`Id::NONE`].
    pub destinations: IdMap<Id>,
    /// For each source function, the index of the destination function.
    pub functions: Vec<Option<usize>>,
}

/// Source items by key, each list in source order.
struct Candidates<T>(FxHashMap<u64, VecDeque<T>>);

impl<T: Copy> Candidates<T> {
    fn new(items: impl Iterator<Item = T>, get_key: impl Fn(T) -> Option<u64>) -> Self {
        let mut lists = FxHashMap::<u64, VecDeque<T>>::default();
        for item in items {
            get_key(item).into_iter().for_each(|key| lists.entry(key).or_default().push_back(item));
        }
        Candidates(lists)
    }

    /// Removes and returns the first item with `key` that is still unmatched.
    fn take_first(&mut self, key: Option<u64>, is_unmatched: impl Fn(T) -> bool) -> Option<T> {
        let list = self.0.get_mut(&key?)?;
        std::iter::from_fn(|| list.pop_front()).find(|&item| is_unmatched(item))
    }
}

/// Stands for a destination operand that has no source instruction.
const UNMATCHED: Id = Id(u32::MAX);

impl Matching {
    pub fn new(source: &Side, destination: &Side, decorations: IdentityDecorations) -> Matching {
        let mut matching = Matching { functions: vec![None; source.functions.len()], ..Matching::default() };
        matching.match_globals([source, destination], decorations);
        matching.match_functions([source, destination]);
        for (index, range) in source.functions.iter().enumerate() {
            if let Some(other) = matching.functions[index] {
                matching.align_bodies([source, destination], [range.clone(), destination.functions[other].clone()]);
            }
        }
        matching
    }

    fn add_pair(&mut self, source: Id, destination: Id) {
        (self.sources[destination], self.destinations[source]) = (source, destination);
    }

    /// The source instruction that `id` stands for. Side 0 is the source, and side 1 the destination.
    fn map_to_source(&self, side_index: usize, id: Id) -> Id {
        if side_index == 0 { id } else { self.sources[id].some().unwrap_or(UNMATCHED) }
    }

    /// The keys of a global, from the most to the least specific.
    fn get_global_keys(
        &self,
        sides: [&Side; 2],
        side_index: usize,
        id: Id,
        decorations: IdentityDecorations,
    ) -> [Option<u64>; 4] {
        let side = sides[side_index];
        // A forward reference or a function has not been matched yet.
        let is_matched_earlier =
            |operand| side.positions[operand] < side.positions[id] && side.module.op(operand) != Op::Function;
        let shape = side.hash_instruction(id, |operand| {
            if is_matched_earlier(operand) { self.map_to_source(side_index, operand) } else { Id::NONE }
        });
        [Some(shape ^ side.hash_annotations(id)), side.hash_identity(id, decorations), side.hash_name(id), Some(shape)]
    }

    fn match_globals(&mut self, sides: [&Side; 2], decorations: IdentityDecorations) {
        let [sources, destinations] = sides.map(|side| {
            side.globals
                .iter()
                .map(|&index| side.get_id(index))
                .filter(|&id| side.module.has_result(id))
                .collect::<Vec<Id>>()
        });
        let keys: Vec<_> = sources.iter().map(|&id| self.get_global_keys(sides, 0, id, decorations)).collect();
        let mut tables = [0, 1, 2, 3].map(|rank| Candidates::new(0..sources.len(), |index| keys[index][rank]));
        // Identical definitions come first, so that a weaker key cannot take their partners.
        for rank_count in [1, tables.len()] {
            for &id in &destinations {
                if self.sources[id].is_none() {
                    let keys = self.get_global_keys(sides, 1, id, decorations);
                    let is_unmatched = |index: usize| self.destinations[sources[index]].is_none();
                    let mut ranks = tables.iter_mut().zip(keys).take(rank_count);
                    if let Some(index) = ranks.find_map(|(table, key)| table.take_first(key, is_unmatched)) {
                        self.add_pair(sources[index], id);
                    }
                }
            }
        }
    }

    /// Hashes an instruction of the function at `range` without its local operands, which are not matched yet.
    fn hash_shape(&self, sides: [&Side; 2], side_index: usize, range: &Range<usize>, index: usize) -> u64 {
        let side = sides[side_index];
        side.hash_instruction(side.get_id(index), |operand| {
            let is_unknown = range.contains(&side.positions[operand]) || side.module.op(operand) == Op::Function;
            if is_unknown { Id::NONE } else { self.map_to_source(side_index, operand) }
        })
    }

    fn match_functions(&mut self, sides: [&Side; 2]) {
        // For each function: its name and body, its entry point, its name, its body, and its signature.
        let [source_keys, destination_keys] = [0, 1].map(|side_index| {
            let side = sides[side_index];
            let entries = side.module.entries();
            let entry_keys: FxHashMap<Id, u64> =
                entries.map(|entry| (entry.function, FxBuildHasher.hash_one((entry.model, entry.name)))).collect();
            let get_keys = |range: &Range<usize>| {
                let (id, mut hasher) = (side.get_id(range.start), FxHasher::default());
                range.clone().for_each(|index| hasher.write_u64(self.hash_shape(sides, side_index, range, index)));
                let (body, name, entry) = (hasher.finish(), side.hash_name(id), entry_keys.get(&id).copied());
                let signature = self.hash_shape(sides, side_index, range, range.start);
                [Some(FxBuildHasher.hash_one((body, name, entry))), entry, name, Some(body), Some(signature)]
            };
            side.functions.iter().map(get_keys).collect::<Vec<_>>()
        });
        let mut is_matched = vec![false; destination_keys.len()];
        for rank in 0..5 {
            let mut table = Candidates::new(0..source_keys.len(), |index| source_keys[index][rank]);
            for (index, keys) in destination_keys.iter().enumerate() {
                if !is_matched[index]
                    && let Some(source_index) = table.take_first(keys[rank], |index| self.functions[index].is_none())
                {
                    (self.functions[source_index], is_matched[index]) = (Some(index), true);
                }
            }
        }
    }

    /// Matches the instructions of two functions: by shape, and between those matches by opcode alone.
    fn align_bodies(&mut self, sides: [&Side; 2], ranges: [Range<usize>; 2]) {
        let shapes = [0, 1].map(|side_index| {
            let range = &ranges[side_index];
            range.clone().map(|index| self.hash_shape(sides, side_index, range, index)).collect::<Vec<u64>>()
        });
        let starts = ranges.clone().map(|range| range.start);
        let mut pairs = align_sequences(&shapes[0], &shapes[1]);
        let (mut gap_starts, ends) = ([0, 0], shapes.map(|shapes| shapes.len()));
        for gap_ends in pairs.clone().into_iter().chain([ends]) {
            if gap_starts[0] < gap_ends[0] && gap_starts[1] < gap_ends[1] {
                let opcodes = [0, 1].map(|side_index| {
                    let (side, gap) = (sides[side_index], gap_starts[side_index]..gap_ends[side_index]);
                    gap.map(|index| u64::from(side.module.op(side.get_id(starts[side_index] + index)).0))
                        .collect::<Vec<u64>>()
                });
                let inner_pairs = align_sequences(&opcodes[0], &opcodes[1]);
                // Where nothing else is left, instructions at the same position are one that was edited.
                let is_edit = inner_pairs.is_empty() && opcodes[0].len() == opcodes[1].len();
                let edits = (0..opcodes[0].len()).filter(|_| is_edit).map(|index| [index, index]);
                pairs.extend(
                    inner_pairs
                        .into_iter()
                        .chain(edits)
                        .map(|[left, right]| [gap_starts[0] + left, gap_starts[1] + right]),
                );
            }
            gap_starts = gap_ends.map(|end| end + 1);
        }
        for [left, right] in pairs {
            let (source, destination) = (sides[0].get_id(starts[0] + left), sides[1].get_id(starts[1] + right));
            if sides[0].module.has_result(source) == sides[1].module.has_result(destination) {
                self.add_pair(source, destination);
            }
        }
    }
}

/// The index pairs of a long common subsequence of `left` and `right`, in order.
fn align_sequences(left: &[u64], right: &[u64]) -> Vec<[usize; 2]> {
    let mut tokens = FxHashMap::<u64, Token>::default();
    let [before, after] = [left, right].map(|hashes| {
        let intern = |&hash: &u64| {
            let next_token = Token(tokens.len() as u32);
            *tokens.entry(hash).or_insert(next_token)
        };
        hashes.iter().map(intern).collect::<Vec<Token>>()
    });
    let mut diff = Diff::default();
    diff.compute_with(Algorithm::Myers, &before, &after, tokens.len() as u32);
    let kept = (0..left.len()).filter(|&index| !diff.is_removed(index as u32));
    kept.zip((0..right.len()).filter(|&index| !diff.is_added(index as u32))).map(<[usize; 2]>::from).collect()
}
