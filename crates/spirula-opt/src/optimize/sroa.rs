//! Splits a local struct that cannot be promoted whole into a variable for each member, of which most then can be.

use rustc_hash::FxHashMap;
use spirula_grammar::{Decoration, Op, ShaderDebug};
use spirula_ir::views::{AccessChain, Store, Variable};
use spirula_ir::{Builder, Effect, Id, is_simple_access_chain};

use super::runner::{Changes, FunctionContext};
use crate::utils::{debug_info, repair};

/// The most members of a struct that is split, since each access to the whole becomes one to each member.
const MAX_MEMBERS: usize = 100;

/// Splits those of `candidates` that the function only loads, stores and indexes.
pub fn split_local_structs(context: &mut FunctionContext, candidates: &[Id]) -> Changes {
    let (module, function, _, optimizer) = context.split();
    let is_small = |&&id: &&Id| {
        (1..=optimizer.tuning.max_parts.map_or(MAX_MEMBERS, |most| MAX_MEMBERS.min(most as usize)))
            .contains(&module.words(module.pointee(module.ty(id))).len())
            && !optimizer.info.is_storage_only(module, module.ty(id))
    };
    let mut members: FxHashMap<Id, Vec<Id>> = candidates.iter().filter(is_small).map(|&id| (id, Vec::new())).collect();
    for id in function.insts() {
        let is_followed = match module.op(id) {
            Op::Load | Op::Store => module.is_plain_access(id),
            op if is_simple_access_chain(op) => {
                module.const_u32(module.arg(id, AccessChain::INDICES)).is_some_and(|member| {
                    Some(member) < module.element_count(module.pointee(module.ty(AccessChain::new(module, id).base())))
                }) || !members.contains_key(&AccessChain::new(module, id).base())
            }
            _ => module.effect(id) == Effect::Debug,
        };
        module.ids(id).filter(|_| !is_followed).for_each(|operand| _ = members.remove(&operand));
    }
    for variable in std::mem::take(&mut function.variables) {
        let Some(parts) = members.get_mut(&variable) else {
            function.variables.push(variable);
            continue;
        };
        let (ty, initializer) = (module.pointee(module.ty(variable)), Variable::new(module, variable).initializer());
        for member in 0..module.words(ty).len() as u32 {
            let part = repair::add_local(module, function, module.element_type(ty, member));
            let start = if module.op(initializer) == Op::SpecConstantComposite {
                module.arg(initializer, member as usize).some()
            } else {
                module.const_element(initializer, member)
            };
            if let Some(start) = start.filter(|&start| module.op(start) != Op::Undef) {
                module.set_words(part, &[module.word(part, Variable::STORAGE_CLASS), start.0]);
            }
            module.copy_decorations(variable, part);
            if module.member_decoration(ty, member, Decoration::RelaxedPrecision).is_some() {
                module.decorate(part, Decoration::RelaxedPrecision, &[]);
            }
            parts.push(part);
        }
    }
    if members.values().all(Vec::is_empty) {
        return Changes::empty();
    }
    for block in &mut function.blocks {
        for id in std::mem::take(&mut block.body) {
            let subject = module.arg(id, if module.effect(id) == Effect::Debug { debug_info::SUBJECT } else { 0 });
            match members.get(&subject).filter(|_| !module.words(id).is_empty() && module.is_id(id, 0)) {
                Some(parts) => split_access(&mut Builder::at(module, &mut block.body, id), id, parts),
                None => block.body.push(id),
            }
        }
    }
    Changes::ALIASES
}

/// Turns an access to a whole variable into accesses to its members.
fn split_access(builder: &mut Builder, id: Id, parts: &[Id]) {
    match builder.module.op(id) {
        Op::Load => {
            let values: Vec<Id> = parts.iter().map(|&part| builder.load(part)).collect();
            builder.module.rewrite_ids(id, Op::CompositeConstruct, &values);
            builder.out.push(id);
        }
        Op::Store => {
            for (member, &part) in (0..).zip(parts) {
                let value = builder.extract(Store::new(builder.module, id).value(), &[member]);
                builder.store(part, value);
            }
        }
        Op::ExtInst => {
            for (member, &part) in (0..)
                .zip(parts)
                .filter(|_| builder.module.debug_inst(id) == Some(ShaderDebug::DebugDeclare))
                .collect::<Vec<_>>()
            {
                // Only the non-semantic set lets a declaration describe a member.
                if builder.module.ext_inst(id).is_some_and(|(set, _)| set.is_non_semantic()) {
                    let (mut words, index) = (builder.module.words(id).to_vec(), builder.module.constant_u32(member));
                    words[debug_info::SUBJECT] = part.0;
                    words.push(index.0);
                    builder.inst(Op::ExtInst, builder.module.ty(id), &words);
                }
            }
        }
        op => {
            let part =
                parts[builder.module.const_u32(builder.module.arg(id, AccessChain::INDICES)).unwrap_or(0) as usize];
            let args = [&[part], builder.module.args_from(id, AccessChain::INDICES + 1)].concat();
            if args.len() == 1 {
                return builder.module.replace_with_alias(id, part);
            }
            builder.module.rewrite_ids(id, op, &args);
            builder.out.push(id);
        }
    }
}
