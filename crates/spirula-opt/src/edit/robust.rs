//! Clamps every index of an access chain or a dynamic vector access into its range. Indices count as signed.

use spirula_grammar::{AddressingModel, Capability, Decoration, Glsl, Op};
use spirula_ir::views::AccessChain;
use spirula_ir::{Builder, Id, Module, is_simple_access_chain};

use crate::error::{PassError, PassResult};
use crate::utils::{traversal, values};

pub fn clamp_indices(module: &mut Module) -> PassResult {
    let has_variable_pointers = [Capability::VariablePointersStorageBuffer, Capability::UntypedPointersKHR]
        .into_iter()
        .any(|capability| module.has_capability(capability));
    if !module.has_capability(Capability::Shader)
        || module.addressing_model() != AddressingModel::Logical
        || has_variable_pointers
    {
        return Err(PassError::new(
            "only shaders with logical addressing, and without variable or untyped pointers, can be made robust",
        ));
    }
    traversal::try_edit_functions(module, |module, function| {
        traversal::visit_instructions(module, function, |builder, id| match builder.module.op(id) {
            op if is_simple_access_chain(op) => clamp_chain(builder, id),
            Op::VectorExtractDynamic | Op::VectorInsertDynamic => {
                let (position, vector) =
                    (builder.module.words(id).len() - 1, builder.module.ty(builder.module.get_source_operand(id)));
                clamp_operand(builder, id, position, vector, Id::NONE)
            }
            _ => Ok(()),
        })
    })
}

fn clamp_chain(builder: &mut Builder, chain: Id) -> PassResult {
    let mut ty = builder.module.pointee(builder.module.ty(AccessChain::new(builder.module, chain).base()));
    for position in AccessChain::INDICES..builder.module.words(chain).len() {
        let member = builder.module.const_u32(builder.module.arg(chain, position)).unwrap_or(0);
        if builder.module.op(ty) != Op::TypeStruct {
            clamp_operand(builder, chain, position, ty, chain)?;
        }
        ty = builder.module.element_type(ty, member);
    }
    Ok(())
}

/// Clamps the operand that indexes a composite of type `ty`.
fn clamp_operand(builder: &mut Builder, user: Id, position: usize, ty: Id, chain: Id) -> PassResult {
    let (index, uint) = (builder.module.arg(user, position), builder.module.type_int(32, false));
    let (index_type, module) = (builder.module.ty(index), &mut *builder.module);
    let width = module.scalar_width(index_type).unwrap_or(32).clamp(2, 64);
    let max_signed = u64::MAX >> (65 - width);
    let clamped = if let Some(count) = module.element_count(ty) {
        let last = max_signed.min(count.saturating_sub(1).into());
        match module.const_bits(index) {
            Some(bits) if bits <= last => return Ok(()),
            Some(bits) => module.constant(index_type, if bits > max_signed { 0 } else { last }),
            None => {
                let [zero, last] = [0, last].map(|bits| module.constant(index_type, bits));
                builder.glsl(Glsl::SClamp, index_type, &[index, zero, last])
            }
        }
    } else {
        let count = match module.op(ty) {
            _ if module.const_bits(index) == Some(0) => return Ok(()),
            Op::TypeArray | Op::TypeVectorIdEXT => module.get_array_length(ty),
            Op::TypeCooperativeMatrixKHR => builder.op(Op::CooperativeMatrixLengthKHR, uint, &[ty]),
            Op::TypeCooperativeMatrixNV => builder.op(Op::CooperativeMatrixLengthNV, uint, &[ty]),
            _ => build_runtime_length(builder, chain, position).ok_or_else(|| {
                PassError::at(builder.module, user, "indexes an array whose length cannot be determined")
            })?,
        };
        clamp_below(builder, index, count)
    };
    if builder.module.is_decorated(index, Decoration::NonUniform) {
        values::mark_non_uniform(builder.module, clamped);
    }
    builder.module.set_arg(user, position, clamped);
    Ok(())
}

/// Clamps an index below a count that is only known at run time, and may be zero.
fn clamp_below(builder: &mut Builder, index: Id, count: Id) -> Id {
    let width_of = |module: &Module, value| module.scalar_width(module.ty(value)).unwrap_or(32);
    let width = width_of(builder.module, index).max(width_of(builder.module, count)).clamp(32, 64);
    let ty = builder.module.type_int(width, false);
    let [index, count] =
        [(index, Op::SConvert), (count, Op::UConvert)].map(|(value, widen)| match builder.module.ty(value) == ty {
            true => value,
            false => {
                builder.op(if width_of(builder.module, value) == width { Op::Bitcast } else { widen }, ty, &[value])
            }
        });
    let [zero, one, max_signed] = [0, 1, u64::MAX >> (65 - width)].map(|bits| builder.module.constant(ty, bits));
    let count = builder.glsl(Glsl::UClamp, ty, &[count, one, max_signed]);
    let last = builder.op(Op::ISub, ty, &[count, one]);
    builder.glsl(Glsl::SClamp, ty, &[index, zero, last])
}

/// The length of the runtime array that the operand at `position` of a chain indexes, if that ends a struct.
fn build_runtime_length(builder: &mut Builder, mut chain: Id, mut position: usize) -> Option<Id> {
    let module = &*builder.module;
    // The index of the member may be in an earlier chain, whose indices are clamped already.
    while position == AccessChain::INDICES {
        chain = Some(module.get_source_operand(chain))
            .filter(|&base| is_simple_access_chain(module.op(base)) || module.op(base) == Op::CopyObject)?;
        position = module.words(chain).len();
    }
    let (base, indices) = (
        module.get_source_operand(chain),
        module.args(chain).get(AccessChain::INDICES..position.checked_sub(1)?)?.to_vec(),
    );
    let member = module.const_u32(module.arg(chain, position - 1))?;
    let block = builder.access_chain(base, &indices);
    if block != base && builder.module.is_decorated(chain, Decoration::NonUniform) {
        values::mark_non_uniform(builder.module, block);
    }
    let uint = builder.module.type_int(32, false);
    // Only Vulkan demands that such an array come last, but no other has a length.
    let ty = builder.module.pointee(builder.module.ty(block));
    (builder.module.op(ty) == Op::TypeStruct && member as usize + 1 == builder.module.words(ty).len())
        .then(|| builder.inst(Op::ArrayLength, uint, &[block.0, member]))
}
