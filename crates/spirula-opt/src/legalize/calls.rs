//! The calls that Vulkan forbids: which must be inlined, and `--fix-func-call-param`.
//! Each step is linear in the module.

use rustc_hash::FxHashSet;
use spirula_grammar::{FunctionControl, Op, StorageClass};
use spirula_ir::views::{Call, FunctionHeader};
use spirula_ir::{Builder, Function, Id, Module, is_simple_access_chain};

use crate::analysis::resource_types::ResourceTypes;
use crate::utils::aborts::has_dont_inline;
use crate::utils::{declarations, repair, traversal};

/// Iterates over the argument type, parameter type and callee of every call argument.
fn iter_argument_types(module: &Module) -> impl Iterator<Item = (Id, Id, Id)> + '_ {
    let bodies = module.functions.iter().flat_map(|function| &function.blocks).flat_map(|block| &block.body);
    bodies.filter_map(|&id| module.call(id)).flat_map(move |(callee, args)| {
        let params = module.get_parameter_types(callee);
        args.iter().zip(params).map(move |(&arg, &param)| (module.ty(arg), param, callee))
    })
}

/// The functions for which an argument and its parameter point to different types, as happens where only their layouts
/// differ.
pub fn find_mismatched_callees(module: &Module) -> FxHashSet<Id> {
    let is_mismatched = |&(arg, param, _): &(Id, Id, Id)| arg != param && module.pointee(arg) != module.pointee(param);
    iter_argument_types(module).filter(is_mismatched).map(|(.., callee)| callee).collect()
}

/// Whether any callee has a body and lacks `DontInline`.
pub fn has_inlinable_call(module: &Module) -> bool {
    let mut callees = traversal::iter_instructions(module).filter_map(|id| module.function(module.call(id)?.0));
    callees.any(|callee| !callee.blocks.is_empty() && !has_dont_inline(module, callee))
}

/// Clears `DontInline` on the functions that are legal only after inlining, or on all if `needs_all`.
pub fn allow_inlining(module: &mut Module, resources: &ResourceTypes, needs_all: bool) {
    if !module.functions.iter().any(|function| has_dont_inline(module, function)) {
        return;
    }
    let needs_all = needs_all
        || declarations::iter_global_variables(module, StorageClass::Private)
            .any(|id| resources.points_to_local_resource(module, id));
    let mismatched: FxHashSet<Id> =
        iter_argument_types(module).filter(|call| call.0 != call.1).map(|call| call.2).collect();
    let is_plain = |id| {
        let ty = module.ty(id);
        let is_local = module.storage_class(ty) == Some(StorageClass::Function) && module.op(id) != Op::Function;
        !resources.is_resource(if is_local { module.pointee(ty) } else { ty })
    };
    let must_inline = |function: &&Function| {
        needs_all || mismatched.contains(&function.id) || !traversal::iter_signature(function).all(is_plain)
    };
    for id in module.functions.iter().filter(must_inline).map(|function| function.id).collect::<Vec<Id>>() {
        module.set_function_control(id, FunctionHeader::new(module, id).control().without(FunctionControl::DontInline));
    }
}

/// Replaces each access chain argument for a `Function` pointer parameter by a temporary variable, which is copied in
/// and out. Returns whether there were any.
pub fn replace_chain_arguments(module: &mut Module) -> bool {
    let count = module.id_count();
    let is_logical = !module.has_capability(spirula_grammar::Capability::Addresses);
    let get_temporary_type = |module: &Module, call, position: usize| {
        let parameter_types = module.get_parameter_types(Call::try_new(module, call)?.callee());
        let (arg, param) = (module.arg(call, position), *parameter_types.get(position - Call::ARGUMENTS)?);
        let is_needed = is_logical
            && is_simple_access_chain(module.op(arg))
            && module.storage_class(param) == Some(StorageClass::Function);
        module.pointee(param).some().filter(|&ty| is_needed && ty == module.pointee(module.ty(arg)))
    };
    module.edit_functions(|module, function| {
        let needs_fix = |module: &Module, id| {
            module.op(id) == Op::FunctionCall
                && (Call::ARGUMENTS..module.words(id).len())
                    .any(|position| get_temporary_type(module, id, position).is_some())
        };
        for index in function.block_indices() {
            if !function[index].body.iter().any(|&id| needs_fix(module, id)) {
                continue;
            }
            let mut out = Vec::new();
            for id in std::mem::take(&mut function[index].body) {
                let mut copies = Vec::new();
                for position in Call::ARGUMENTS..if needs_fix(module, id) { module.words(id).len() } else { 0 } {
                    if let Some(ty) = get_temporary_type(module, id, position) {
                        let (chain, temporary) = (module.arg(id, position), repair::add_local(module, function, ty));
                        module.set_arg(id, position, temporary);
                        copies.push((chain, temporary));
                    }
                }
                let builder = &mut Builder::at(module, &mut out, id);
                copies.iter().for_each(|&(chain, temporary)| build_copy(builder, temporary, chain));
                builder.out.push(id);
                for (chain, temporary) in copies {
                    let class = builder.module.storage_class(builder.module.ty(chain));
                    if !matches!(
                        class,
                        Some(StorageClass::Input | StorageClass::UniformConstant | StorageClass::PushConstant)
                    ) {
                        build_copy(builder, chain, temporary);
                    }
                }
            }
            function[index].body = out;
        }
    });
    module.id_count() > count
}

fn build_copy(builder: &mut Builder, target: Id, source: Id) {
    let value = builder.load(source);
    builder.store(target, value);
}
