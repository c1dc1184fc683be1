//! The effects that global variables have without any instruction that uses them.

use spirula_grammar::{Decoration, Op, StorageClass};
use spirula_ir::views::{UntypedVariable, Variable};
use spirula_ir::{Id, Module};

/// Whether a global variable may have an effect although no instruction uses it: the initializer of a `Workgroup` block
/// also fills the blocks that alias it, and an unknown decoration may mean anything, as `PassthroughNV` does.
pub fn has_implicit_effect(module: &Module, variable: Id) -> bool {
    let is_untyped = module.op(variable) == Op::UntypedVariableKHR;
    let data_type = if is_untyped {
        UntypedVariable::new(module, variable).data_type()
    } else {
        module.pointee(module.ty(variable))
    };
    let is_initialized_alias = module.get_variable_storage_class(variable) == StorageClass::Workgroup
        && module
            .arg(variable, if is_untyped { UntypedVariable::INITIALIZER } else { Variable::INITIALIZER })
            .is_some()
        && module.is_decorated(data_type, Decoration::Block);
    is_initialized_alias
        || [variable, module.strip_arrays(data_type)].into_iter().any(|id| module.has_unknown_decoration(id))
}
