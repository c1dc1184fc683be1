//! Proves that an `OpSampledImage` of a listed sampler combines the image and the sampler of one descriptor.
//!
//! Two indices are equal if they are one value through copies, equal constants, loads of one read-only location, loads
//! of one local with no write between them, or the same arithmetic on equal operands. Each proof takes a bounded time.

use rustc_hash::FxHashMap;
use spirula_grammar::{Decoration, Op, StorageClass};
use spirula_ir::origin::{AccessPath, Index, Origins, Path};
use spirula_ir::views::{Load, SampledImage};
use spirula_ir::{Effect, Id, IdMap, Module};

use spirula_reflect::get_binding;

use crate::analysis::{AliasClass, ModuleInfo};
use crate::error::{PassError, PassResult, format_resource};
use crate::utils::traversal;

/// How many pairs of values one proof may compare.
const MAX_COMPARISONS: u32 = 64;

pub struct IndexProver<'a> {
    module: &'a Module,
    origins: &'a Origins,
    module_info: ModuleInfo,
    /// For a load, the number of blocks and writes that precede it.
    memory_versions: IdMap<u32>,
    /// For a copy, its original value.
    originals: IdMap<Id>,
}

impl<'a> IndexProver<'a> {
    pub fn new(module: &'a Module, origins: &'a Origins) -> Self {
        let (mut memory_versions, mut originals, mut version) = (IdMap::default(), IdMap::<Id>::default(), 0);
        for id in traversal::iter_instructions(module) {
            match module.op(id) {
                Op::Load => memory_versions[id] = version,
                Op::CopyObject => {
                    originals[id] = originals[module.unary_operand(id)].some().unwrap_or(module.unary_operand(id))
                }
                // Terminators count too, since their effect is unknown.
                _ => version += u32::from(module.effect(id) >= Effect::Writes),
            }
        }
        IndexProver { module, origins, module_info: ModuleInfo::new(module), memory_versions, originals }
    }

    /// Returns the element of an image variable that `pair`, an `OpSampledImage` of a listed sampler, is equivalent to.
    pub fn prove_element(&self, pair: Id) -> PassResult<AccessPath> {
        let module = self.module;
        let operands = SampledImage::new(module, pair);
        let Some(sampler) = self.origins.variable(operands.sampler()) else {
            return Err(PassError::at(module, pair, "may take a listed sampler or another one"));
        };
        let make_error = |what: &str| {
            PassError::at(module, pair, format!("pairs the sampler {} with {what}", format_resource(module, sampler)))
        };
        let image = self.origins.variable(operands.image()).filter(|&image| get_binding(module, image).is_some());
        let image = image.ok_or_else(|| make_error("an image of unknown origin"))?;
        if get_binding(module, image) != get_binding(module, sampler) {
            return Err(make_error(&format!("the image {}, of another binding", format_resource(module, image))));
        }
        let get_element = |operand, variable| {
            let arrays: Vec<Id> = module.iter_array_types(module.pointee(module.ty(variable))).collect();
            let inner_lengths = arrays.iter().skip(1).map(|&array| Index::of(module, module.get_array_length(array)));
            let path = self.origins.get_access_path(module, operand).path;
            (path.len() == arrays.len()).then(|| (inner_lengths.collect::<Path>(), path))
        };
        let is_first = |path: &Path| path.iter().all(|&index| self.canonicalize_index(index) == Index::Literal(0));
        match get_element(operands.image(), image).zip(get_element(operands.sampler(), sampler)) {
            Some(((shape, path), (other_shape, other)))
                if is_first(&path) && is_first(&other)
                    || shape == other_shape && self.are_paths_equal(&path, &other, &mut { MAX_COMPARISONS }) =>
            {
                Ok(AccessPath { root: image, path })
            }
            _ => Err(make_error(&format!("what may be a different element of {}", format_resource(module, image)))),
        }
    }

    /// For each variable index of a paired sampler, the index of its image, if the two are equal.
    pub fn find_equal_indices(&self) -> FxHashMap<Id, Id> {
        let (module, mut equal_indices) = (self.module, FxHashMap::default());
        for pair in traversal::iter_instructions(module).filter(|&id| module.op(id) == Op::SampledImage) {
            let operands = SampledImage::new(module, pair);
            let [image, sampler] = [operands.image(), operands.sampler()]
                .map(|operand| self.origins.get_access_path(module, operand).path);
            for (a, b) in image.into_iter().zip(sampler) {
                if let (Index::Value(first), Index::Value(second)) = (a, b)
                    && self.are_paths_equal(&[a], &[b], &mut { MAX_COMPARISONS })
                {
                    equal_indices.insert(second, *equal_indices.get(&first).unwrap_or(&first));
                }
            }
        }
        equal_indices
    }

    fn canonicalize_index(&self, index: Index) -> Index {
        match index {
            Index::Value(id) => Index::of(self.module, self.originals[id].some().unwrap_or(id)),
            literal => literal,
        }
    }

    fn are_paths_equal(&self, a: &[Index], b: &[Index], fuel: &mut u32) -> bool {
        a.len() == b.len()
            && a.iter().zip(b).all(|(&a, &b)| match (self.canonicalize_index(a), self.canonicalize_index(b)) {
                (Index::Value(a), Index::Value(b)) if a != b && *fuel > 0 => {
                    *fuel -= 1;
                    self.are_values_equal(a, b, fuel)
                }
                (a, b) => a == b,
            })
    }

    fn are_values_equal(&self, a: Id, b: Id, fuel: &mut u32) -> bool {
        let module = self.module;
        if module.op(a) != module.op(b) || module.ty(a) != module.ty(b) || module.is_spec_const(a) {
            return false;
        }
        if module.op(a) == Op::Load {
            let [from, other] =
                [a, b].map(|load| self.origins.get_access_path(module, Load::new(module, load).pointer()));
            let class = module.storage_class(module.ty(from.root));
            let is_local = matches!(class, Some(StorageClass::Function | StorageClass::Private));
            return from.root == other.root
                && module.is_plain_access(a)
                && module.is_plain_access(b)
                && (self.is_read_only(&from) || is_local && self.memory_versions[a] == self.memory_versions[b])
                && self.are_paths_equal(&from.path, &other.path, fuel);
        }
        let operands = |id| -> Path {
            let operand = |(position, &word)| {
                if module.is_id(id, position) { Index::Value(Id(word)) } else { Index::Literal(word) }
            };
            module.words(id).iter().enumerate().map(operand).collect()
        };
        let is_function = module.effect(a) <= Effect::Pure && module.op(a) != Op::Undef;
        (is_function || module.is_const(a)) && self.are_paths_equal(&operands(a), &operands(b), fuel)
    }

    fn is_read_only(&self, access_path: &AccessPath) -> bool {
        let module = self.module;
        let pointee = module.pointee(module.ty(access_path.root));
        let member = access_path.path.get(module.iter_array_types(pointee).count()).and_then(|index| index.literal());
        let is_marked =
            |member| module.member_decoration(module.strip_arrays(pointee), member, Decoration::NonWritable);
        match self.module_info.get_alias_class(module, access_path.root) {
            AliasClass::Constant => true,
            AliasClass::Volatile => false,
            _ => module.is_decorated(access_path.root, Decoration::NonWritable) || member.and_then(is_marked).is_some(),
        }
    }
}
