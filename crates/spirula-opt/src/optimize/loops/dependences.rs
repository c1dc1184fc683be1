//! Which memory accesses of loops may depend on one another.

use rustc_hash::FxHashMap;
use spirula_grammar::{Decoration, Op, StorageClass};
use spirula_ir::views::AccessChain;
use spirula_ir::{Id, Module};

use super::shape::is_pure;
use crate::analysis::ModuleInfo;

/// The loads and stores of `instructions`, in classes such that accesses of different classes are independent. A class
/// that is only read is omitted. Returns `None` if an instruction has any other effect, or a pointer of unknown origin.
pub fn classify_accesses(module: &Module, info: &ModuleInfo, instructions: &[Id]) -> Option<Vec<Vec<Id>>> {
    // Variables that may alias share the key `Id::NONE`.
    let mut by_variable: FxHashMap<Id, Vec<Id>> = FxHashMap::default();
    for &id in instructions {
        match module.op(id) {
            Op::Load if info.is_constant_load(module, id) => {}
            Op::Load | Op::Store if module.is_plain_access(id) => {
                let variable = get_variable(module, id);
                let class =
                    module.storage_class(module.ty(variable)).filter(|_| module.op(variable) == Op::Variable)?;
                let is_block = module.is_decorated(module.pointee(module.ty(variable)), Decoration::Block);
                let is_distinct =
                    matches!(class, StorageClass::Function | StorageClass::Private | StorageClass::Output)
                        || class == StorageClass::Workgroup && !is_block
                        || module.is_decorated(variable, Decoration::Restrict);
                by_variable.entry(if is_distinct { variable } else { Id::NONE }).or_default().push(id);
            }
            op if is_control_flow(op) || op == Op::Phi || is_pure(module, id) => {}
            _ => return None,
        }
    }
    let mut classes: FxHashMap<(Id, Option<u32>), Vec<Id>> = FxHashMap::default();
    for (key, accesses) in by_variable {
        let variable = get_variable(module, accesses[0]);
        let get_member = |id| module.const_u32(*get_indices(module, id, variable)?.first()?);
        // The elements of an array of descriptors may be one buffer.
        let has_members = module.op(module.pointee(module.ty(variable))) == Op::TypeStruct
            && accesses.iter().all(|&id| get_member(id).is_some());
        for id in accesses {
            classes.entry((key, get_member(id).filter(|_| has_members))).or_default().push(id);
        }
    }
    Some(classes.into_values().filter(|class| class.iter().any(|&id| module.op(id) == Op::Store)).collect())
}

pub fn is_control_flow(op: Op) -> bool {
    matches!(op, Op::Branch | Op::BranchConditional | Op::Switch | Op::SelectionMerge | Op::LoopMerge)
}

fn get_variable(module: &Module, access: Id) -> Id {
    module.get_base_pointer(module.get_source_operand(access))
}

/// The indices of a load or store whose pointer is one access chain from `variable`.
fn get_indices(module: &Module, access: Id, variable: Id) -> Option<&[Id]> {
    let chain = AccessChain::try_new(module, module.get_source_operand(access))?;
    (chain.base() == variable).then(|| chain.indices())
}

/// Whether different iterations access different memory: all `accesses` have one of `counters` as the same index.
pub fn is_indexed_by_counter(module: &Module, accesses: &[Id], counters: [Id; 2]) -> bool {
    let variable = get_variable(module, accesses[0]);
    let get_position = |id| get_indices(module, id, variable)?.iter().position(|index| counters.contains(index));
    let (position, class) = (get_position(accesses[0]), module.get_variable_storage_class(variable));
    position.is_some()
        && !module.is_descriptor_array(class, module.pointee(module.ty(variable)))
        && accesses.iter().all(|&id| get_position(id) == position)
}
