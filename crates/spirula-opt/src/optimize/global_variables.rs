//! Removes the stores to private and workgroup variables that are never read, and treats a private variable that only
//! ever holds one constant as that constant. Reading it before its first store would be undefined. Linear in the module.

use spirula_grammar::{Decoration, Op, StorageClass};
use spirula_ir::views::{Store, Variable};
use spirula_ir::{Effect, EpochMap, Id, Module, is_simple_access_chain, numeric_effect};

use super::runner::Optimizer;
use crate::Steps;
use crate::analysis::{AliasClass, ModuleInfo};

#[derive(Default)]
struct Accesses {
    variable: Id,
    /// The loads of the whole variable.
    loads: Vec<Id>,
    stores: Vec<Id>,
    has_partial_loads: bool,
    /// The initializer, or else the first value that is stored.
    constant: Id,
    /// It may hold something other than `constant`.
    varies: bool,
    /// It has a use other than plain loads and stores.
    escapes: bool,
}

impl Accesses {
    fn is_read(&self) -> bool {
        self.has_partial_loads || !self.loads.is_empty()
    }

    /// Whether no further access could make a transformation apply.
    fn is_excluded(&self) -> bool {
        self.escapes || self.varies && self.is_read()
    }
}

/// The functions must be normalized. They may have pending aliases, before and after.
pub fn simplify_global_variables(module: &mut Module, optimizer: &mut Optimizer) {
    let mut variables: Vec<Accesses> =
        module.globals.iter().filter_map(|&id| find_candidate(module, optimizer, id)).collect();
    if variables.is_empty() {
        return;
    }
    collect_accesses(module, &optimizer.info, &mut variables, &mut optimizer.table_storage.borrow::<u32>());
    let mut has_new_initializers = false;
    for accesses in variables.iter().filter(|accesses| !accesses.is_excluded()) {
        if accesses.is_read() {
            if accesses.constant.is_none() || !optimizer.steps.contains(Steps::FORWARD) {
                continue;
            }
            accesses.loads.iter().for_each(|&load| module.replace_with_alias(load, accesses.constant));
            if accesses.has_partial_loads {
                module.set_words(accesses.variable, &[StorageClass::Private.0, accesses.constant.0]);
                has_new_initializers = true;
            }
        }
        accesses.stores.iter().for_each(|&store| module.remove(store));
    }
    if has_new_initializers {
        module.order_globals();
    }
}

fn find_candidate(module: &Module, optimizer: &Optimizer, id: Id) -> Option<Accesses> {
    let variable = Variable::try_new(module, id)?;
    let is_private = match (variable.storage_class(), optimizer.info.get_alias_class(module, id)) {
        (StorageClass::Private, AliasClass::Thread) => true,
        (StorageClass::Workgroup, AliasClass::Shared) => false,
        _ => return None,
    };
    let constant = variable.initializer();
    let varies = !is_private || constant.is_some() && !module.is_const(constant);
    let is_internal = module.decorations(id).all(|found| found.kind == Decoration::RelaxedPrecision);
    is_internal.then(|| Accesses { variable: id, constant, varies, ..Accesses::default() })
}

/// `owners` receives the index in `variables` of each pointer into one of them.
fn collect_accesses(module: &Module, info: &ModuleInfo, variables: &mut [Accesses], owners: &mut EpochMap<u32>) {
    (0..).zip(&*variables).for_each(|(index, accesses)| owners.set(accesses.variable, index));
    let mut undecided_count = variables.len();
    let blocks = || module.functions.iter().flat_map(|function| &function.blocks);
    // A phi may precede the pointers that it takes, so those come last.
    let pointer_phis = blocks().flat_map(|block| &block.phis).filter(|&&phi| module.is_pointer(module.ty(phi)));
    let instructions = blocks().flat_map(|block| block.body.iter().chain([&block.terminator])).chain(pointer_phis);
    let locals = module.functions.iter().flat_map(|function| &function.variables);
    for &id in instructions.chain(locals).chain(&module.globals) {
        if numeric_effect(module.op(id)).is_some() || module.is_removed(id) {
            continue;
        }
        for (position, operand) in module.ids(id).map(|operand| module.resolve(operand)).enumerate() {
            let Some(index) = owners.get(operand) else { continue };
            let accesses = &mut variables[index as usize];
            if accesses.is_excluded() {
                continue;
            }
            let is_whole = operand == accesses.variable;
            match (module.op(id), info.get_effect(module, id)) {
                (_, Effect::Debug) => {}
                (Op::Load, Effect::Reads) if is_whole => accesses.loads.push(id),
                (Op::Load, Effect::Reads) => accesses.has_partial_loads = true,
                (Op::Store, Effect::Writes) if position == Store::POINTER => {
                    let value = module.resolve(Store::new(module, id).value());
                    accesses.constant = accesses.constant.some().unwrap_or(value);
                    accesses.varies |= !is_whole || !module.is_const(value) || value != accesses.constant;
                    accesses.stores.push(id);
                }
                (op, _) if is_simple_access_chain(op) => owners.set(id, index),
                _ => accesses.escapes = true,
            }
            undecided_count -= usize::from(accesses.is_excluded());
        }
        if undecided_count == 0 {
            return;
        }
    }
}
