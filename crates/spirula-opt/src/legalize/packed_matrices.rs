//! Legalizes the matrices that DXC's `-pack-optimized` gives a `Component`, which Vulkan allows only on scalars, vectors
//! and arrays of those. An array of columns occupies the same locations and components. Linear in the globals.

use spirula_grammar::{Decoration, Op};
use spirula_ir::{Id, Module};

use crate::utils::declarations;
use crate::utils::types::{get_innermost_type, replace_innermost_type};

/// Retypes those variables, and returns whether there were any. `fix_types` must follow, to convert their accesses.
pub fn convert_to_arrays(module: &mut Module) -> bool {
    let is_packed_matrix = |&id: &Id| {
        module.op(id) == Op::Variable
            && module.is_decorated(id, Decoration::Component)
            && module.op(get_innermost_type(module, module.ty(id))) == Op::TypeMatrix
    };
    let variables: Vec<Id> = module.globals.iter().copied().filter(is_packed_matrix).collect();
    for &variable in &variables {
        let matrix = get_innermost_type(module, module.ty(variable));
        let length = module.constant_u32(module.element_count(matrix).unwrap_or(0));
        let columns = module.intern(Op::TypeArray, Id::NONE, &[module.element_type(matrix, 0).0, length.0]);
        let pointer = replace_innermost_type(module, module.ty(variable), columns);
        module.set_ty(variable, pointer);
    }
    if !variables.is_empty() {
        declarations::finalize_globals(module);
    }
    !variables.is_empty()
}
