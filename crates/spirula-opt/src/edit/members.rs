//! `--eliminate-dead-members`: removes the struct members that no instruction references.
//!
//! A struct is unchanged if the host or another stage accesses its members by index, or if an unrecognized instruction
//! uses it. The remaining members keep their offsets.

use rustc_hash::FxHashMap;
use spirula_grammar::{Capability, Decoration, Op, StorageClass};
use spirula_ir::views::{AccessChain, Extract, Insert};
use spirula_ir::{Id, IdMap, Module, is_simple_access_chain};

use crate::analysis::variables::has_implicit_effect;
use crate::error::PassResult;
use crate::utils::types;

/// A step into a struct: the position of the operand, the struct, and the member.
type Step = (usize, Id, u32);

/// The operand position of the member index in a member name or decoration.
const ANNOTATED_MEMBER: usize = 1;

pub fn eliminate_dead_members(module: &mut Module) -> PassResult {
    if !module.has_capability(Capability::Shader)
        || module.has_capability(Capability::Linkage)
        || module.has_capability(Capability::LongCompositesINTEL)
    {
        return Ok(());
    }
    let structs = module.globals.iter().filter(|&&id| module.op(id) == Op::TypeStruct);
    let mut used: FxHashMap<Id, Vec<bool>> = structs.map(|&id| (id, vec![false; module.words(id).len()])).collect();
    let (mut whole, mut steps) = (Vec::new(), Vec::new());
    let insts: Vec<Id> = module.insts().collect();
    let blocks = [Decoration::BufferBlock, Decoration::Block]
        .map(|kind| types::find_types_and_arrays(module, |ty| module.is_decorated(ty, kind)));
    for &id in &insts {
        match find_member_steps(module, id) {
            Some(path) => steps.extend(path.into_iter().map(|step| (id, step))),
            None if is_externally_visible(module, id, &blocks) => whole.extend([id, module.ty(id)]),
            None if matches!(module.op(id), Op::Variable | Op::UntypedVariableKHR)
                && has_implicit_effect(module, id) =>
            {
                whole.extend(module.ids(id).chain([module.ty(id)]))
            }
            None if module.op(id) == Op::TypeStruct && module.has_unknown_decoration(id) => whole.push(id),
            None if is_layout_independent(module, id) => {}
            None => {
                whole.extend(module.ids(id).flat_map(|operand| [operand, module.ty(operand)]).chain([module.ty(id)]))
            }
        }
    }
    for &(_, (_, ty, member)) in &steps {
        used.get_mut(&ty)
            .and_then(|members| members.get_mut(member as usize))
            .into_iter()
            .for_each(|is_used| *is_used = true);
    }
    let mut is_whole: IdMap<bool> = IdMap::default();
    while let Some(ty) = whole.pop() {
        let is_container = matches!(
            module.op(ty),
            Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray | Op::TypePointer | Op::TypeNodePayloadArrayAMDX
        );
        if is_container && !std::mem::replace(&mut is_whole[ty], true) {
            used.remove(&ty);
            whole.extend(module.ids(ty));
        }
    }
    // A block may not be empty.
    used.values_mut()
        .filter(|members| !members.contains(&true))
        .for_each(|members| members.iter_mut().take(1).for_each(|first| *first = true));
    let number = |members: Vec<bool>| {
        members.into_iter().scan(0, |next, is_used| Some(is_used.then(|| std::mem::replace(next, *next + 1)))).collect()
    };
    let new_indices: FxHashMap<Id, Vec<Option<u32>>> = used
        .into_iter()
        .filter(|(_, members)| members.contains(&false))
        .map(|(ty, members)| (ty, number(members)))
        .collect();

    for (id, (position, ty, member)) in steps {
        if let Some(new_index) = new_indices.get(&ty).and_then(|new_indices| *new_indices.get(member as usize)?) {
            let word = if module.is_id(id, position) {
                module.constant(module.ty(module.arg(id, position)), new_index.into()).0
            } else {
                new_index
            };
            module.set_word(id, position, word);
        }
    }
    insts.into_iter().for_each(|id| remove_members(module, id, &new_indices));
    Ok(())
}

/// Updates a struct type, a composite of that type, or a member name or decoration, for `new_indices`.
fn remove_members(module: &mut Module, id: Id, new_indices: &FxHashMap<Id, Vec<Option<u32>>>) {
    let ty = match module.op(id) {
        Op::TypeStruct => id,
        Op::CompositeConstruct | Op::ConstantComposite | Op::SpecConstantComposite => module.ty(id),
        Op::MemberName | Op::MemberDecorate | Op::MemberDecorateString | Op::MemberDecorateIdEXT => {
            module.get_source_operand(id)
        }
        _ => return,
    };
    let Some(new_indices) = new_indices.get(&ty) else { return };
    if module.annotation_target(id).is_none() {
        let kept: Vec<u32> =
            module.words(id).iter().zip(new_indices).filter_map(|(&word, new_index)| new_index.map(|_| word)).collect();
        module.set_words(id, &kept);
    } else if let Some(&Some(new_index)) = new_indices.get(module.word(id, ANNOTATED_MEMBER) as usize) {
        module.set_word(id, ANNOTATED_MEMBER, new_index);
    } else {
        module.remove(id);
    }
}

/// The members that an instruction names, if it is one that indexes.
fn find_member_steps(module: &Module, id: Id) -> Option<Vec<Step>> {
    let type_of = |position| module.ty(module.arg(id, position));
    let (mut ty, first) = match module.op(id) {
        op if is_simple_access_chain(op) || op == Op::ArrayLength => {
            (module.pointee(type_of(AccessChain::BASE)), AccessChain::INDICES)
        }
        Op::CompositeExtract => (type_of(Extract::COMPOSITE), Extract::COMPOSITE + 1),
        Op::CompositeInsert => (type_of(Insert::COMPOSITE), Insert::COMPOSITE + 1),
        _ => return None,
    };
    let step = |position| {
        let index = if module.is_id(id, position) {
            module.const_u32(module.arg(id, position)).unwrap_or(0)
        } else {
            module.word(id, position)
        };
        let outer = ty;
        ty = module.element_type(outer, index);
        (module.op(outer) == Op::TypeStruct).then_some((position, outer, index))
    };
    Some((first..module.words(id).len()).filter_map(step).collect())
}

/// Whether this is a type through which the host or another stage sees a struct's members by their position, or writes
/// it.
fn is_externally_visible(module: &Module, id: Id, [buffer_blocks, blocks]: &[IdMap<bool>; 2]) -> bool {
    match module.storage_class(id) {
        Some(StorageClass::Function | StorageClass::Private | StorageClass::PushConstant) => false,
        Some(StorageClass::Uniform) => buffer_blocks[module.pointee(id)],
        Some(StorageClass::Workgroup) => blocks[module.pointee(id)],
        Some(_) => true,
        None => {
            module.op(id) == Op::TypeStruct && module.decorations(id).any(|found| found.kind == Decoration::BuiltIn)
        }
    }
}

/// Whether the instruction works as well on a struct with fewer members.
fn is_layout_independent(module: &Module, id: Id) -> bool {
    let op = module.op(id);
    matches!(
        op,
        Op::Load
            | Op::Store
            | Op::CopyMemory
            | Op::CopyObject
            | Op::Phi
            | Op::Select
            | Op::Variable
            | Op::Undef
            | Op::CompositeConstruct
    ) || matches!(op, Op::Function | Op::FunctionParameter | Op::FunctionCall | Op::ReturnValue | Op::EntryPoint)
        || matches!(op, Op::ConstantComposite | Op::SpecConstantComposite | Op::ConstantNull)
        || matches!(op, Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray | Op::TypePointer | Op::TypeFunction)
        || module.annotation_target(id).is_some() && !matches!(op, Op::DecorateId | Op::MemberDecorateIdEXT)
        || module.debug_inst(id).is_some()
}
