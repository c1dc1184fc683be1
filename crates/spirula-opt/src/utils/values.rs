//! Building values that several rewrites need.

use spirula_grammar::{Decoration, Op};
use spirula_ir::{Builder, Id, Module};

use crate::error::{PassError, PassResult};

/// The maximum nesting depth of a composite that is rebuilt element by element.
pub const MAX_NESTING: usize = 32;
/// The maximum operand count of an `OpCompositeConstruct`.
const MAX_CONSTITUENTS: u32 = 0xFFFF - 3;

/// Marks a value `NonUniform`, unless it is a variable or a constant.
pub fn mark_non_uniform(module: &mut Module, id: Id) {
    if id.is_some() && !module.is_const(id) && !matches!(module.op(id), Op::Variable | Op::Undef) {
        module.decorate(id, Decoration::NonUniform, &[]);
    }
}

/// Builds a composite of type `ty` by calling `build_element` with each index and element type. `depth` is the number
/// of enclosing composites.
pub fn build_composite(
    builder: &mut Builder,
    ty: Id,
    depth: usize,
    mut build_element: impl FnMut(&mut Builder, u32, Id) -> PassResult<Id>,
) -> PassResult<Id> {
    let count = builder.module.element_count(ty).filter(|&count| count <= MAX_CONSTITUENTS && depth < MAX_NESTING);
    let is_below_id_limit = builder.module.id_count() < spirula_ir::DEFAULT_MAX_ID_BOUND as usize;
    let Some(count) = count.filter(|_| is_below_id_limit) else {
        let ty = builder.module.describe(ty);
        return Err(PassError::new(format!(
            "a value of the type {ty} is used as a whole, and its element count is unknown or too large to rebuild it"
        )));
    };
    let elements = (0..count)
        .map(|position| build_element(builder, position, builder.module.element_type(ty, position)))
        .collect::<PassResult<Vec<Id>>>()?;
    Ok(builder.op(Op::CompositeConstruct, ty, &elements))
}

/// Converts an index of any width to a 32-bit unsigned integer.
pub fn convert_index_to_u32(builder: &mut Builder, index: Id) -> Id {
    let (ty, uint) = (builder.module.ty(index), builder.module.type_int(32, false));
    match builder.module.scalar_width(ty) {
        _ if ty == uint => index,
        Some(32) => builder.op(Op::Bitcast, uint, &[index]),
        _ => builder.op(Op::UConvert, uint, &[index]),
    }
}

/// Returns `condition` in the form that `OpSelect` requires for operands of type `ty`: before SPIR-V 1.4, with as many
/// components.
pub fn build_select_condition(builder: &mut Builder, condition: Id, ty: Id) -> Id {
    let (lanes, scalar) = (builder.module.lanes(ty), builder.module.ty(condition));
    if builder.module.is_at_least(4) || lanes == builder.module.lanes(scalar) {
        return condition;
    }
    let vector = builder.module.type_vector(scalar, lanes);
    // More would not fit in an instruction, which writing then reports.
    builder.op(Op::CompositeConstruct, vector, &vec![condition; lanes.min(1 << 16) as usize])
}
