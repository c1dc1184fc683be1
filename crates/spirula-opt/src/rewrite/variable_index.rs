//! `--replace-desc-array-access-using-var-index`: each use of a descriptor that a variable index picks goes into a
//! switch, with a case for every element. Arrays whose length is not known stay as they are.

use rustc_hash::FxHashMap;
use spirula_grammar::{Decoration, Op, StorageClass};
use spirula_ir::origin::Origins;
use spirula_ir::views::AccessChain;
use spirula_ir::{Builder, Id, IdMap, Module, is_simple_access_chain};

use crate::Options;
use crate::error::PassResult;
use crate::resources::choices::{Choice, ChoiceLowering, ChoiceProvider};
use crate::resources::pairings::IndexProver;
use crate::utils::traversal;

struct VariableIndices<'a> {
    is_selected: &'a dyn Fn(&Module, Id) -> bool,
    non_uniform: IdMap<bool>,
    /// For the index of a sampler, the equal index of the image that it is paired with.
    equal_indices: FxHashMap<Id, Id>,
}

/// Rewrites the accesses to the array types that satisfy `is_selected`.
pub fn replace_variable_indices(
    module: &mut Module,
    options: &Options,
    is_selected: &dyn Fn(&Module, Id) -> bool,
) -> PassResult {
    module.resolve_all_aliases();
    let origins = Origins::new(module);
    let equal_indices = IndexProver::new(module, &origins).find_equal_indices();
    let mut indices = VariableIndices { is_selected, non_uniform: origins.non_uniform(module), equal_indices };
    let mut lowering = ChoiceLowering::new(options);
    traversal::try_edit_functions(module, |module, function| lowering.lower_function(module, function, &mut indices))
}

/// Returns the operand position of the first non-constant index with which `chain` selects a descriptor, and the
/// indexed array type.
pub fn find_variable_index(
    module: &Module,
    chain: Id,
    is_selected: &dyn Fn(&Module, Id) -> bool,
) -> Option<(usize, Id)> {
    if !is_simple_access_chain(module.op(chain)) {
        return None;
    }
    let base = module.ty(AccessChain::new(module, chain).base());
    let (mut ty, class) = (module.pointee(base), module.storage_class(base)?);
    let is_block = |ty| module.is_decorated(ty, Decoration::Block) || module.is_decorated(ty, Decoration::BufferBlock);
    for (position, &index) in module.args(chain).iter().enumerate().skip(AccessChain::INDICES) {
        let holds_descriptors = match class {
            StorageClass::UniformConstant => {
                module.is_handle(module.strip_arrays(ty)) || module.op(module.strip_arrays(ty)) == Op::TypeStruct
            }
            StorageClass::Uniform | StorageClass::StorageBuffer => {
                module.op(ty) != Op::TypeStruct && is_block(module.strip_arrays(ty))
            }
            _ => false,
        };
        if !holds_descriptors {
            return None;
        }
        if !module.is_const(index) && module.element_count(ty).is_some() && is_selected(module, ty) {
            return Some((position, ty));
        }
        ty = module.element_type(ty, module.const_u32(index).unwrap_or(0));
    }
    None
}

impl ChoiceProvider for VariableIndices<'_> {
    fn get_choice(&self, module: &Module, id: Id) -> Option<Choice> {
        let (position, array) = find_variable_index(module, id, self.is_selected)?;
        let selector = module.arg(id, position);
        Some(Choice {
            selector,
            key: *self.equal_indices.get(&selector).unwrap_or(&selector),
            count: module.element_count(array)?,
        })
    }

    fn is_uniform(&self, module: &Module, id: Id) -> bool {
        // Vulkan requires an index to be dynamically uniform unless it is marked.
        !self.non_uniform[id] && !module.is_decorated(id, Decoration::NonUniform)
    }

    fn get_case_literal(&self, _: Id, case: u32) -> u32 {
        case
    }

    fn find_case(&self, _: Id, literal: u32) -> Option<u32> {
        Some(literal)
    }

    fn build_candidate(&mut self, builder: &mut Builder, chain: Id, case: u32, _: Option<Id>) -> Id {
        let position =
            find_variable_index(builder.module, chain, self.is_selected).map_or(AccessChain::INDICES, |found| found.0);
        let (copy, index) = (builder.module.duplicate(chain), builder.module.constant_u32(case));
        builder.module.set_arg(copy, position, index);
        self.non_uniform[copy] = self.non_uniform[chain];
        builder.out.push(copy);
        copy
    }
}
