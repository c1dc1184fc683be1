//! Carries the memory decorations of a parameter to the argument's declaration when a call is inlined.

use spirula_grammar::{Decoration, Op, StorageClass};
use spirula_ir::{Id, Module};

use crate::Steps;

/// Whether `value` points to memory that other invocations may access.
fn is_shared_pointer(module: &Module, value: Id) -> bool {
    !matches!(module.storage_class(module.ty(value)), None | Some(StorageClass::Function | StorageClass::Private))
}

/// The declaration of the shared memory that `arg` leads to, which can take the memory decorations of a parameter.
fn find_declaration(module: &Module, arg: Id) -> Option<Id> {
    let root = module.get_handle_base_pointer(module.resolve(arg));
    let is_declaration = matches!(module.op(root), Op::Variable | Op::UntypedVariableKHR | Op::FunctionParameter);
    (is_declaration && is_shared_pointer(module, root)).then_some(root)
}

/// Gives the declaration behind `arg` the `Volatile`, `Coherent` and `Aliased` of `param`, which inlining removes.
pub fn transfer_memory_decorations(module: &mut Module, param: Id, arg: Id) {
    for kind in [Decoration::Volatile, Decoration::Coherent, Decoration::Aliased] {
        if module.is_decorated(param, kind)
            && let Some(declaration) = find_declaration(module, arg)
        {
            if kind == Decoration::Aliased {
                module.undecorate(declaration, Decoration::Restrict);
            }
            module.decorate(declaration, kind, &[]);
        }
    }
}

/// Whether inlining would lose the `Volatile` or `Coherent` of `param`, because `arg` has no declaration to take it.
/// Legalization must inline a logical pointer anyway.
pub fn loses_memory_decorations(module: &Module, param: Id, arg: Id, steps: Steps) -> bool {
    let is_physical = module.storage_class(module.ty(param)) == Some(StorageClass::PhysicalStorageBuffer);
    [Decoration::Volatile, Decoration::Coherent].into_iter().any(|kind| module.is_decorated(param, kind))
        && is_shared_pointer(module, param)
        && (is_physical || !steps.contains(Steps::LEGALIZE))
        && find_declaration(module, arg).is_none()
}
