//! The limits on the resources that the rewrites accept.

use spirula_grammar::{Op, StorageClass};
use spirula_ir::{IdMap, Module};

use crate::error::{PassError, PassResult};

/// Rewrites iterate over all dimensions of a resource at each use. No access chain has more indices than this.
const MAX_DIMENSIONS: u32 = 255;

/// Rejects a module with an array that exceeds [`MAX_DIMENSIONS`].
pub fn check_dimensions(module: &Module) -> PassResult {
    if has_too_many_dimensions(module) {
        return Err(PassError::new(format!(
            "an array of resources, or in a buffer, passes the limit of {MAX_DIMENSIONS} dimensions; flatten it"
        )));
    }
    Ok(())
}

fn has_too_many_dimensions(module: &Module) -> bool {
    // For each array type: its dimensions, and whether its elements are handles.
    let mut arrays: IdMap<(u32, bool)> = IdMap::default();
    module.globals.iter().any(|&id| match (module.op(id), module.storage_class(id)) {
        (Op::TypeArray | Op::TypeRuntimeArray, _) => {
            let element = module.element_type(id, 0);
            arrays[id] = (arrays[element].0 + 1, arrays[element].1 || module.is_handle(element));
            arrays[id].0 > MAX_DIMENSIONS && arrays[id].1
        }
        (_, Some(StorageClass::UniformConstant | StorageClass::Uniform | StorageClass::StorageBuffer)) => {
            arrays[module.pointee(id)].0 > MAX_DIMENSIONS
        }
        _ => false,
    })
}
