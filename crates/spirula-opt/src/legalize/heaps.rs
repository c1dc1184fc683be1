//! Describes a resource in a descriptor heap as an [`AccessPath`], so that it can be rebuilt wherever it is selected.
//!
//! The root of such a path is the untyped access chain into the heap, or the `OpBufferPointerEXT` on that chain. The
//! root serves as a template only; the path starts with the indices of the chain.

use spirula_grammar::Op;
use spirula_ir::origin::{AccessPath, Index};
use spirula_ir::{Builder, Id, Module};

/// The operand index of the first index of an untyped access chain, after its base type and its base.
const FIRST_INDEX: usize = 2;
/// The operand index of the base of an untyped access chain.
const BASE: usize = 1;

/// Returns the access chain into a heap that `root` is, or that it takes its buffer from.
pub fn get_heap_chain(module: &Module, root: Id) -> Option<Id> {
    let chain = if module.op(root) == Op::BufferPointerEXT { module.unary_operand(root) } else { root };
    let is_chain = matches!(module.op(chain), Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR);
    (is_chain && module.op(module.arg(chain, BASE)) == Op::UntypedVariableKHR).then_some(chain)
}

/// Prepends the heap indices to `access_path`, if its root is in a heap.
pub fn include_heap_indices(module: &Module, mut access_path: AccessPath) -> AccessPath {
    if let Some(chain) = get_heap_chain(module, access_path.root) {
        let indices = module.args_from(chain, FIRST_INDEX).iter().map(|&index| Index::of(module, index));
        access_path.path = indices.chain(access_path.path).collect();
    }
    access_path
}

/// Rebuilds the resource at `root` and `path`, if `root` is in a heap: a pointer for a buffer or if `is_pointer`, and
/// otherwise the loaded value.
pub fn build_resource(builder: &mut Builder, root: Id, path: &[Index], is_pointer: bool) -> Option<Id> {
    let chain = get_heap_chain(builder.module, root)?;
    let mut operands = builder.module.args(chain)[..FIRST_INDEX].to_vec();
    let heap_index_count = builder.module.args_from(chain, FIRST_INDEX).len();
    let indices: Vec<Id> = path.iter().map(|index| index.operand(builder.module)).collect();
    operands.extend(&indices[..if root == chain { indices.len() } else { heap_index_count }]);
    let pointer = builder.op(builder.module.op(chain), builder.module.ty(chain), &operands);
    if root != chain {
        let buffer = builder.op(Op::BufferPointerEXT, builder.module.ty(root), &[pointer]);
        return Some(builder.access_chain(buffer, &indices[heap_index_count..]));
    }
    if is_pointer {
        return Some(pointer);
    }
    let ty = path.iter().fold(operands[0], |ty, index| builder.module.element_type(ty, index.literal().unwrap_or(0)));
    Some(builder.op(Op::Load, ty, &[pointer]))
}
