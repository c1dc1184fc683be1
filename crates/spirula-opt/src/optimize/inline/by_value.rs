//! Passes an argument by value where every caller passes a temporary copy by pointer, as glslang and DXC do.
//!
//! The copy moves into the callee, where it can be promoted. That saves a variable and a store at each call, and shows
//! which arguments are constants. Linear in the module.

use rustc_hash::FxHashMap;
use spirula_grammar::{Decoration, Op, StorageClass};
use spirula_ir::views::{Call, Store};
use spirula_ir::{BlockIx, Builder, CallGraph, Effect, Function, Id, Module, numeric_effect};

use super::cost::{InlineDecision, decide_inlining};
use crate::analysis::AliasClass;
use crate::optimize::runner::Optimizer;
use crate::utils::types::update_function_type;

/// The most leaves of a type that is passed by value.
const MAX_LEAVES: u32 = 64;

/// The accesses to one local of a caller.
#[derive(Clone, Copy, Default)]
struct Usage {
    last_store: Option<BlockIx>,
    /// How many operands name it, other than as the pointer of a store.
    use_count: u32,
}

/// Changes the functions that have several callers. The module must have no pending aliases.
pub fn pass_temporaries_by_value(module: &mut Module, optimizer: &mut Optimizer) {
    let graph = CallGraph::new(module, false);
    // For each function, whether each of its parameters is converted. It is empty if the function must stay as it is.
    let list_candidates = |(function, node): (&Function, &spirula_ir::CallGraphNode)| {
        let is_internal = !node.is_root && decide_inlining(module, function, node, optimizer) == InlineDecision::Copy;
        function.params.iter().filter(|_| is_internal).map(|&param| is_candidate(module, optimizer, param)).collect()
    };
    let mut converted: Vec<Vec<bool>> = module.functions.iter().zip(&graph.nodes).map(list_candidates).collect();
    if !converted.iter().flatten().any(|&is_converted| is_converted) {
        return;
    }
    module.functions.iter().for_each(|caller| reject_other_arguments(module, optimizer, caller, &mut converted));

    let mut is_converted_call = FxHashMap::default();
    is_converted_call.extend(module.functions.iter().map(|function| function.id).zip(&converted));
    for (index, flags) in converted.iter().enumerate() {
        module.edit_function(index, |module, function| {
            for block in &mut function.blocks {
                load_arguments(module, &mut block.body, &is_converted_call);
            }
            if flags.contains(&true) {
                convert_parameters(module, function, flags);
            }
        });
    }
}

fn is_candidate(module: &Module, optimizer: &Optimizer, param: Id) -> bool {
    let (info, ty) = (&optimizer.info, module.pointee(module.ty(param)));
    let is_small = match module.op(ty) {
        Op::TypeBool | Op::TypeInt | Op::TypeFloat | Op::TypeVector | Op::TypeMatrix => true,
        _ => info.is_splittable(ty) && info.leaf_count(ty) <= MAX_LEAVES,
    };
    let is_neutral = |kind| matches!(kind, Decoration::RelaxedPrecision | Decoration::Aliased | Decoration::Restrict);
    module.storage_class(module.ty(param)) == Some(StorageClass::Function)
        && is_small
        && !info.has_no_phi(module, ty)
        && module.decorations(param).all(|found| is_neutral(found.kind))
}

/// Clears the flag of each parameter for which `caller` passes anything but a temporary: a local that is stored to
/// earlier in the block of the call, and that nothing else reads.
fn reject_other_arguments(module: &Module, optimizer: &Optimizer, caller: &Function, converted: &mut [Vec<bool>]) {
    let is_plain = |&&id: &&Id| optimizer.info.get_alias_class(module, id) == AliasClass::Thread;
    let mut usages: FxHashMap<Id, Usage> =
        caller.variables.iter().filter(is_plain).map(|&id| (id, Usage::default())).collect();
    let mut arguments = Vec::new();
    for (index, block) in caller.block_indices().zip(&caller.blocks) {
        for id in block.insts().filter(|&id| numeric_effect(module.op(id)).is_none()) {
            let effect = module.effect(id);
            for (position, operand) in module.ids(id).enumerate().filter(|_| effect != Effect::Debug) {
                let Some(usage) = usages.get_mut(&operand) else { continue };
                if (module.op(id), effect, position) == (Op::Store, Effect::Writes, Store::POINTER) {
                    usage.last_store = Some(index);
                } else {
                    usage.use_count += 1;
                }
            }
            let Some(call) = Call::try_new(module, id) else { continue };
            let callee = module.function_index(call.callee());
            for position in 0..converted.get(callee).map_or(0, Vec::len) {
                let argument = call.arguments().get(position).copied().unwrap_or_default();
                let is_stored = usages.get(&argument).is_some_and(|usage| usage.last_store == Some(index));
                converted[callee][position] &= is_stored;
                arguments.extend(is_stored.then_some((callee, position, argument)));
            }
        }
    }
    for (callee, position, argument) in arguments {
        converted[callee][position] &= usages[&argument].use_count == 1;
    }
}

/// Makes each call in `body` load the arguments that its callee now takes by value.
fn load_arguments(module: &mut Module, body: &mut Vec<Id>, converted: &FxHashMap<Id, &Vec<bool>>) {
    if !body.iter().any(|&id| module.op(id) == Op::FunctionCall) {
        return;
    }
    for id in std::mem::take(body) {
        let flags = Call::try_new(module, id).and_then(|call| converted.get(&call.callee()));
        for (position, _) in (Call::ARGUMENTS..).zip(flags.map_or(&[][..], |flags| flags)).filter(|(_, flag)| **flag) {
            let pointer = module.arg(id, position);
            let value = Builder::at(module, body, id).load(pointer);
            module.set_arg(id, position, value);
        }
        body.push(id);
    }
}

/// Turns each flagged parameter into a local variable, which a new parameter initializes.
fn convert_parameters(module: &mut Module, function: &mut Function, flags: &[bool]) {
    let mut stores = Vec::new();
    for (param, _) in function.params.iter_mut().zip(flags).filter(|(_, flag)| **flag) {
        let (variable, pointer_type) = (*param, module.ty(*param));
        *param = module.create(Op::FunctionParameter, module.pointee(pointer_type), &[]);
        if module.is_decorated(variable, Decoration::RelaxedPrecision) {
            module.decorate(*param, Decoration::RelaxedPrecision, &[]);
        }
        module.rewrite(variable, Op::Variable, pointer_type, &[StorageClass::Function.0]);
        function.variables.push(variable);
        Builder::at(module, &mut stores, Id::NONE).store(variable, *param);
    }
    function[BlockIx::ENTRY].body.splice(0..0, stores);
    update_function_type(module, function);
}
