//! Makes private variables local, where every function that uses one is an entry point that nothing calls, and so runs
//! once. Each such function gets a variable of its own.

use spirula_grammar::{Decoration, Op, ShaderDebug, StorageClass};
use spirula_ir::views::Variable;
use spirula_ir::{Effect, EpochStorage, Id, Module, is_simple_access_chain, numeric_effect};

use crate::utils::debug_info::SUBJECT;
use crate::utils::removal;

#[derive(Default)]
struct Private {
    id: Id,
    must_stay_global: bool,
    /// The instructions that use it or a chain into it, each with the index of its function.
    users: Vec<(usize, Id)>,
    /// The debug instructions that name it, which do not keep it global.
    mentions: Vec<(usize, Id)>,
}

pub fn convert_privates_to_locals(module: &mut Module, storage: &mut EpochStorage) {
    let mut privates = find_candidates(module);
    if privates.is_empty() {
        return;
    }
    let runs_once = find_users(module, &mut privates, storage);
    privates.retain(|private| {
        !private.must_stay_global && !private.users.is_empty() && private.users.iter().all(|user| runs_once[user.0])
    });
    privates.iter().for_each(|private| make_local(module, private));
    if !privates.is_empty() {
        removal::drop_removed_references(module);
    }
}

fn find_candidates(module: &Module) -> Vec<Private> {
    let is_private =
        |&id: &Id| module.op(id) == Op::Variable && module.get_variable_storage_class(id) == StorageClass::Private;
    let must_stay_global = |id| {
        module.decorations(id).any(|found| {
            !matches!(
                found.kind,
                Decoration::RelaxedPrecision
                    | Decoration::AliasedPointer
                    | Decoration::RestrictPointer
                    | Decoration::NonWritable
            )
        })
    };
    module
        .globals
        .iter()
        .copied()
        .filter(is_private)
        .map(|id| Private { id, must_stay_global: must_stay_global(id), ..Private::default() })
        .collect()
}

/// Records the users of each variable. Gives, for each function, whether it runs once.
fn find_users(module: &Module, privates: &mut [Private], storage: &mut EpochStorage) -> Vec<bool> {
    let mut owners = storage.borrow::<u32>();
    (0..).zip(&*privates).for_each(|(private_index, private)| owners.set(private.id, private_index));
    for &id in module.globals.iter().filter(|&&id| module.debug_inst(id) != Some(ShaderDebug::DebugGlobalVariable)) {
        module
            .ids(id)
            .filter_map(|operand| owners.get(operand))
            .for_each(|private_index| privates[private_index as usize].must_stay_global = true);
    }

    let mut runs_once = vec![false; module.functions.len()];
    module
        .entries()
        .filter(|entry| module.function(entry.function).is_some())
        .for_each(|entry| runs_once[module.function_index(entry.function)] = true);
    for (index, function) in module.functions.iter().enumerate() {
        function.for_each_inst(|id| {
            let takes_no_pointer = match module.op(id) {
                Op::Branch | Op::BranchConditional | Op::SelectionMerge | Op::LoopMerge => true,
                Op::Phi => !module.is_pointer(module.ty(id)),
                op => numeric_effect(op).is_some(),
            };
            if takes_no_pointer {
                return;
            }
            // Of the extended instructions, few can take a pointer, and those of the debug sets only as their subject.
            if module.op(id) == Op::ExtInst {
                let effect = module.effect(id);
                if effect == Effect::Debug
                    && let Some(private_index) = owners.get(module.resolve(module.arg(id, SUBJECT)))
                {
                    privates[private_index as usize].mentions.push((index, id));
                }
                if matches!(effect, Effect::Speculatable | Effect::Debug) {
                    return;
                }
            }
            if let Some((callee, _)) = module.call(id).filter(|call| module.function(call.0).is_some()) {
                runs_once[module.function_index(callee)] = false;
            }
            for (operand_index, operand) in module.ids(id).enumerate() {
                let Some(private_index) = owners.get(module.resolve(operand)) else { continue };
                let (op, private) = (module.op(id), &mut privates[private_index as usize]);
                private.must_stay_global |= !match op {
                    Op::Load | Op::CopyMemory => true,
                    _ => operand_index == 0 && (matches!(op, Op::Store | Op::CopyObject) || is_simple_access_chain(op)),
                };
                private.users.push((index, id));
                if is_simple_access_chain(op) || op == Op::CopyObject {
                    owners.set(id, private_index);
                }
            }
        });
    }
    runs_once
}

fn make_local(module: &mut Module, private: &Private) {
    for &(index, id) in &private.mentions {
        if private.users.binary_search_by_key(&index, |user| user.0).is_err() {
            module.remove(id);
        }
    }
    for users in private.users.chunk_by(|a, b| a.0 == b.0) {
        let first_mention = private.mentions.partition_point(|mention| mention.0 < users[0].0);
        let mentions = private.mentions[first_mention..].iter().take_while(|mention| mention.0 == users[0].0);
        let local = module.duplicate(private.id);
        module.set_word(local, Variable::STORAGE_CLASS, StorageClass::Function.0);
        let name = module.annotations_of(private.id).find(|&note| module.op(note) == Op::Name);
        name.into_iter().for_each(|name| _ = module.copy_annotation(name, local));
        module.functions[users[0].0].variables.push(local);
        for id in users.iter().chain(mentions).map(|user| user.1).chain([local]) {
            module.map_ids(id, |module, operand| if module.resolve(operand) == private.id { local } else { operand });
            if id == local || is_simple_access_chain(module.op(id)) || module.op(id) == Op::CopyObject {
                let ty = module.type_pointer(StorageClass::Function, module.pointee(module.ty(id)));
                module.set_ty(id, ty);
            }
        }
    }
    module.remove(private.id);
}
