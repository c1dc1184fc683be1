//! Legalizes resources that are chosen at run time, by a phi, a select, or a variable index into a local array.
//!
//! Each such resource is replaced by a *tag*: the number of the candidate that it came from, and the variable indices
//! on that candidate's access path. Tags are integers, which any phi and local may hold. Each use then becomes a switch
//! over the candidates that reach it. Finding those costs, for each selected value, time linear in the data flow into
//! it.

mod classify;
mod decode;
mod encode;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirula_grammar::Op;
use spirula_ir::origin::{AccessPath, Index, Origins};
use spirula_ir::{Id, IdMap, Module};

use crate::Options;
use crate::analysis::resource_types::ResourceTypes;
use crate::error::{PassError, PassResult, format_resource};
use crate::resources::choices::ChoiceLowering;
use crate::utils::traversal;

/// The maximum number of variable indices in a tag, after the candidate number.
const MAX_INDICES: usize = 3;

/// What a result represents after lowering.
#[derive(Clone, Copy, PartialEq)]
enum Representation {
    /// A tag, or an aggregate that holds some.
    Tags,
    /// A pointer into this local, which holds tags.
    LocalPointer(Id),
}

/// A resource with a fixed origin.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Candidate {
    ty: Id,
    /// Its access path; for an `OpSampledImage`, those of the image and of the sampler.
    access_paths: SmallVec<AccessPath, 1>,
    is_non_uniform: bool,
}

impl Candidate {
    fn iter_variable_indices(&self) -> impl Iterator<Item = Id> + '_ {
        let steps = self.access_paths.iter().flat_map(|access_path| &access_path.path);
        steps.filter_map(|&index| if let Index::Value(id) = index { Some(id) } else { None })
    }
}

/// A use of a tag as the resource that it stands for.
struct Decoding {
    tag: Id,
    selector: Id,
    user: Id,
    /// The numbers of the candidates that can reach it.
    cases: Vec<u32>,
}

struct TagLowering<'a> {
    resources: &'a ResourceTypes,
    origins: &'a Origins,
    non_uniform: &'a IdMap<bool>,
    /// Each result that holds tags, with the type that it had.
    representations: FxHashMap<Id, (Representation, Id)>,
    tag_type: Id,
    types: FxHashMap<Id, Id>,
    candidates: Vec<Candidate>,
    numbers: FxHashMap<Candidate, u32>,
    /// For a result or a local, those whose tags flow into it, and the candidates that do directly.
    sources: FxHashMap<Id, (Vec<Id>, Vec<u32>)>,
    decodings: FxHashMap<Id, Decoding>,
}

/// Returns whether any resource was chosen at run time.
pub fn lower_resource_choices(module: &mut Module, options: &Options) -> PassResult<bool> {
    let resources = ResourceTypes::new(module);
    let is_choice = |module: &Module, id| match module.op(id) {
        Op::Phi | Op::Select | Op::CompositeConstruct | Op::CompositeInsert => resources.is_resource(module.ty(id)),
        Op::Variable => resources.points_to_local_resource(module, id),
        _ => false,
    };
    if !traversal::iter_instructions(module).any(|id| is_choice(module, id)) {
        return Ok(false);
    }
    module.resolve_all_aliases();
    let origins = Origins::new(module);
    let (non_uniform, mut lowering) = (origins.non_uniform(module), ChoiceLowering::new(options));
    traversal::try_edit_functions(module, |module, function| {
        if !function.insts().any(|id| is_choice(module, id)) {
            return Ok(());
        }
        let mut tagger = TagLowering {
            resources: &resources,
            origins: &origins,
            non_uniform: &non_uniform,
            representations: FxHashMap::default(),
            tag_type: Id::NONE,
            types: FxHashMap::default(),
            candidates: Vec::new(),
            numbers: FxHashMap::default(),
            sources: FxHashMap::default(),
            decodings: FxHashMap::default(),
        };
        tagger.classify_results(module, function);
        tagger.lower_instructions(module, function)?;
        tagger.find_cases(module, function)?;
        lowering.lower_function(module, function, &mut tagger)?;
        match function.insts().find_map(|id| tagger.decodings.get(&id)) {
            Some(left) => Err(tagger.make_error(module, left.tag, left.user, "must have one fixed origin there")),
            None => Ok(()),
        }
    })?;
    Ok(true)
}

impl TagLowering<'_> {
    fn get_representation(&self, id: Id) -> Option<Representation> {
        self.representations.get(&id).map(|found| found.0)
    }

    /// Creates an error at `user`. The resource is named by its local, or else by its possible bindings.
    fn make_error(&self, module: &Module, value: Id, user: Id, reason: &str) -> PassError {
        let (numbers, locals) = self.find_reaching_candidates(value, &FxHashMap::default());
        let bindings = numbers.iter().map(|&number| self.candidates[number as usize].access_paths[0].root);
        let mut names: Vec<String> =
            locals.into_iter().chain(bindings).take(4).map(|id| format_resource(module, id)).collect();
        names.extend(names.is_empty().then(|| format_resource(module, value)));
        PassError::at(module, user, format!("uses the resource {}, which {reason}", names.join(" or ")))
    }
}
