//! Drops the unused last elements of interface arrays, structs and vectors. Linear in the module.

use rustc_hash::FxHashMap;
use spirula_grammar::{Decoration, ExecutionModel, Op, StorageClass};
use spirula_ir::views::{AccessChain, Store, Variable};
use spirula_ir::{Id, Module};

use super::accesses::{Interface, InterfaceVariable, get_stage};
use crate::error::PassResult;
use crate::utils::{declarations, traversal};

/// Shortens the arrays and structs of `class` to the elements in use, if `is_selected` accepts the stage.
pub fn shorten_aggregates(
    module: &mut Module,
    class: StorageClass,
    is_selected: impl Fn(ExecutionModel) -> bool,
) -> PassResult {
    let Some(stage) = get_stage(module).filter(|&stage| is_selected(stage)) else { return Ok(()) };
    let interface = Interface::new(module, stage, class);
    for variable in &interface.variables {
        if let Some(count) = count_used_elements(module, &interface, variable) {
            shorten_aggregate(module, variable, count);
        }
    }
    declarations::finalize_globals(module);
    Ok(())
}

/// The number of leading elements of an array or struct that are in use, if the others can be dropped.
pub fn count_used_elements(module: &Module, interface: &Interface, variable: &InterfaceVariable) -> Option<u32> {
    let is_candidate = matches!(module.op(variable.cursor.ty), Op::TypeArray | Op::TypeStruct)
        && !variable.is_pinned
        && !module.is_decorated(variable.id, Decoration::BuiltIn)
        && Variable::new(module, variable.id).initializer().is_none();
    let length = module.element_count(variable.cursor.ty).filter(|_| is_candidate)?;
    let mut code = (interface.users.of(variable.id).iter())
        .filter(|&&user| module.op(user) != Op::EntryPoint && module.debug_inst(user).is_none());
    let count = code.try_fold(1, |count: u32, &user| {
        let index = AccessChain::try_new(module, user)?.indices().get(usize::from(variable.cursor.is_arrayed))?;
        Some(count.max(module.const_u32(*index)?.saturating_add(1)))
    })?;
    (count < length).then_some(count)
}

/// Keeps the first `count` elements of an array or struct. The globals must be sorted afterwards.
pub fn shorten_aggregate(module: &mut Module, variable: &InterfaceVariable, count: u32) {
    let old = variable.cursor.ty;
    let mut ty = if module.op(old) == Op::TypeArray {
        let length = module.constant_u32(count);
        module.intern(Op::TypeArray, Id::NONE, &[module.element_type(old, 0).0, length.0])
    } else {
        let members = module.words(old)[..count as usize].to_vec();
        let shorter = module.add_global(Op::TypeStruct, Id::NONE, &members);
        for annotation in module.annotations_of(old).collect::<Vec<Id>>() {
            let member = match module.op(annotation) {
                Op::MemberName => Some(module.word(annotation, 1)),
                _ => module.as_decorate(annotation).and_then(|found| found.member),
            };
            if member.is_none_or(|member| member < count) {
                module.copy_annotation(annotation, shorter);
            }
        }
        shorter
    };
    if variable.cursor.is_arrayed {
        let length = module.get_array_length(module.pointee(module.ty(variable.id)));
        ty = module.intern(Op::TypeArray, Id::NONE, &[ty.0, length.0]);
    }
    set_pointee(module, variable.id, ty);
}

fn set_pointee(module: &mut Module, variable: Id, ty: Id) {
    let pointer = module.type_pointer(module.get_variable_storage_class(variable), ty);
    module.set_ty(variable, pointer);
}

/// Whether `variable` is a vector of 32-bit lanes that can lose those from `lane_count` on, given that none is read.
pub fn can_narrow_vector(module: &Module, variable: &InterfaceVariable, lane_count: u32) -> bool {
    let cursor = variable.cursor;
    let is_kept_lane = |&chain: &Id| match AccessChain::new(module, chain).indices() {
        &[index] => module.const_u32(index).is_some_and(|lane| lane < lane_count),
        _ => false,
    };
    cursor.get_exact_components(module).is_some_and(|(_, components)| (lane_count as usize) < components.len())
        && module.get_component_width(cursor.ty) == 32
        && !variable.is_pinned
        && Variable::new(module, variable.id).initializer().is_none()
        && variable.chains.iter().all(is_kept_lane)
        && variable.accesses.iter().all(|it| it.is_plain_load(module) || it.get_stored_value(module).is_some())
}

/// Narrows each vector variable to its lane count. A load gives a copy of the first lane for each dropped one.
pub fn narrow_vectors(module: &mut Module, variables: &[(&InterfaceVariable, u32)]) -> PassResult {
    let mut whole_accesses = FxHashMap::default();
    for &(variable, lane_count) in variables {
        let ty = module.type_vector(module.scalar_type(variable.cursor.ty), lane_count);
        set_pointee(module, variable.id, ty);
        let accesses = variable.accesses.iter().filter(|access| access.cursor.ty == variable.cursor.ty);
        whole_accesses.extend(accesses.map(|access| (access.inst, (variable.id, ty, lane_count))));
        if lane_count == 1 {
            variable.chains.iter().for_each(|&chain| module.replace_with_alias(chain, variable.id));
        }
    }
    traversal::try_edit_functions(module, |module, function| {
        traversal::visit_instructions(module, function, |builder, id| {
            let Some(&(variable, ty, lane_count)) = whole_accesses.get(&id) else { return Ok(()) };
            if let Some(value) = Store::try_new(builder.module, id).map(Store::value) {
                let narrow = match lane_count {
                    1 => builder.extract(value, &[0]),
                    _ => builder.inst(
                        Op::VectorShuffle,
                        ty,
                        &Vec::from_iter([value.0; 2].into_iter().chain(0..lane_count)),
                    ),
                };
                builder.module.set_arg(id, Store::VALUE, narrow);
                return Ok(());
            }
            let (narrow, wide_type) = (builder.load(variable), builder.module.ty(id));
            builder.module.copy_decorations(id, narrow);
            let lanes = 0..builder.module.lanes(wide_type);
            let (op, operands): (Op, Vec<u32>) = match lane_count {
                1 => (Op::CompositeConstruct, lanes.map(|_| narrow.0).collect()),
                _ => {
                    let lanes = lanes.map(|lane| if lane < lane_count { lane } else { 0 });
                    (Op::VectorShuffle, [narrow.0; 2].into_iter().chain(lanes).collect())
                }
            };
            builder.module.rewrite(id, op, wide_type, &operands);
            Ok(())
        })
    })?;
    declarations::finalize_globals(module);
    Ok(())
}
