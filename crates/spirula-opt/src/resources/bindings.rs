//! Listing and changing the bindings of resource variables.

use spirula_grammar::{Decoration, Op, StorageClass};
use spirula_ir::{Id, Module};
use spirula_reflect::get_binding;

/// The binding that is assigned to one variable.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct BindingAssignment {
    pub set: u32,
    pub binding: u32,
    /// Among assignments of one binding, those of equal rank share it, and those of higher rank follow.
    pub rank: u32,
    pub variable: Id,
}

/// Lists the current assignment of each variable that has a binding.
pub fn list_assignments(module: &Module) -> Vec<BindingAssignment> {
    let is_variable = |&&id: &&Id| matches!(module.op(id), Op::Variable | Op::UntypedVariableKHR);
    let assignment = |&variable: &Id| {
        get_binding(module, variable).map(|(set, binding)| BindingAssignment { set, binding, rank: 0, variable })
    };
    module.globals.iter().filter(is_variable).filter_map(assignment).collect()
}

/// Changes the number of a variable's binding.
pub fn set_binding(module: &mut Module, variable: Id, binding: u32) {
    let found = module.decorations(variable).find(|found| found.kind == Decoration::Binding).map(|found| found.inst);
    found.into_iter().for_each(|inst| module.set_decoration_value(inst, binding));
}

/// Whether `id` is a variable in a storage class that descriptors use.
pub fn is_descriptor_variable(module: &Module, id: Id) -> bool {
    let classes = [StorageClass::UniformConstant, StorageClass::Uniform, StorageClass::StorageBuffer];
    module.op(id) == Op::Variable && classes.contains(&module.get_variable_storage_class(id))
}
