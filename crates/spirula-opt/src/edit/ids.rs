//! Renumbers results by a hash of their definitions.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_grammar::Op;
use spirula_ir::{Id, IdMap, Module, WriteOptions};

use crate::Options;
use crate::error::PassResult;

/// Canonical numbers lie below this, unless the module has more than half as many results.
const CANONICAL_BOUND: u32 = 30_011;

/// Numbers each result by a hash of its name, or else of its definition. The numbers that it had play no part.
pub fn canonicalize_ids(module: &mut Module, options: &Options) -> PassResult {
    *module =
        Module::read(&module.write_with(WriteOptions { compact_ids: true, max_id_bound: options.max_id_bound })?)?;
    let results = module.header.bound;
    let bound = CANONICAL_BOUND.max(results.saturating_mul(2)).min(options.max_id_bound).max(results);
    let mix = |hash: u64, word: u64| (hash ^ word).wrapping_mul(0x100_0000_01B3).rotate_left(29);
    let mut hashes: IdMap<u64> = IdMap::with_len(module.id_count());
    let (mut repeats, mut taken) = (FxHashMap::<u64, u64>::default(), FxHashSet::default());
    let (mut numbers, mut function) = (vec![0; module.id_count()], 0);
    for &id in module.source_order().iter().filter(|&&id| module.has_result(id)) {
        let operands = (0..)
            .zip(module.words(id))
            .map(|(position, &word)| if module.is_id(id, position) { hashes[Id(word)] } else { word.into() });
        let hash = match module.name(id).filter(|name| !name.is_empty()) {
            Some(name) => name.bytes().map(u64::from).fold(module.op(id).0.into(), mix),
            None => operands.chain([hashes[module.ty(id)], function]).fold(module.op(id).0.into(), mix),
        };
        if module.op(id) == Op::Function {
            function = hash;
        }
        let repeat = repeats.entry(hash).or_default();
        *repeat += 1;
        hashes[id] = mix(mix(hash, *repeat), 0);
        let first = (hashes[id] % u64::from(bound - 1)) as u32;
        numbers[id.index()] = (first..bound - 1).chain(0..first).find(|&number| taken.insert(number)).unwrap_or(0) + 1;
    }
    module.renumber(numbers);
    Ok(())
}
