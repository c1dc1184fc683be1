//! Replaces each imported function and variable by the export of the same name.
//!
//! Assumes that equal types have been merged, so that comparing ids compares types.

use super::{LinkError, LinkOptions};
use rustc_hash::{FxHashMap, FxHashSet};
use spirula_grammar::{Decoration, LinkageType, Op, decode_string};
use spirula_ir::views::FunctionHeader;
use spirula_ir::{Id, Module};

struct Symbol {
    id: Id,
    name: String,
    linkage: LinkageType,
}

/// Returns whether any symbol is still imported or exported.
pub(super) fn resolve(module: &mut Module, options: &LinkOptions) -> Result<bool, LinkError> {
    let symbol = |id: Id| {
        let parameters = module.decoration(id, Decoration::LinkageAttributes)?;
        Some(Symbol { id, name: decode_string(parameters).0.into_owned(), linkage: LinkageType(*parameters.last()?) })
    };
    let ids = module.globals.iter().copied().chain(module.functions.iter().map(|function| function.id));
    let mut symbols: Vec<Symbol> = ids.filter_map(symbol).collect();
    // An export overrides the definitions that may be repeated, and the first of those overrides the rest.
    symbols.sort_by_key(|symbol| (symbol.linkage == LinkageType::Import, symbol.linkage != LinkageType::Export));

    let mut chosen: FxHashMap<&str, &Symbol> = FxHashMap::default();
    let mut replaced = Vec::new();
    let mut needs_casts = false;
    for symbol in &symbols {
        let name = || symbol.name.clone();
        let kept = *chosen.entry(&symbol.name).or_insert(symbol);
        if kept.id == symbol.id {
            // The environment supplies built-in variables.
            let is_built_in = module.is_decorated(symbol.id, Decoration::BuiltIn);
            if symbol.linkage == LinkageType::Import && !is_built_in && !options.allow_partial_linkage {
                return Err(LinkError::Unresolved(name()));
            }
            continue;
        }
        if symbol.linkage == LinkageType::Export {
            return Err(LinkError::DuplicateExport(name()));
        }
        if get_symbol_type(module, symbol.id) != get_symbol_type(module, kept.id) {
            if kept.linkage == LinkageType::Import {
                continue;
            }
            if !(options.allow_pointer_mismatch && differ_in_pointees(module, symbol.id, kept.id)) {
                return Err(LinkError::TypeMismatch(name()));
            }
            needs_casts = true;
        }
        if !decorations(module, symbol.id).is_subset(&decorations(module, kept.id)) {
            return Err(LinkError::DecorationMismatch(name()));
        }
        replaced.push((symbol.id, kept.id));
    }

    let gone: FxHashSet<Id> = replaced.iter().map(|&(old, _)| old).collect();
    module.retain_functions(|_, function| !gone.contains(&function.id));
    replaced.iter().for_each(|&(old, new)| module.replace_with_alias(old, new));
    if needs_casts {
        module.resolve_all_aliases();
        cast_arguments(module);
    }
    let mut any_left = false;
    for symbol in symbols.iter().filter(|symbol| !gone.contains(&symbol.id)) {
        if options.create_library || symbol.linkage == LinkageType::Import {
            any_left = true;
        } else {
            module.undecorate(symbol.id, Decoration::LinkageAttributes);
        }
    }
    Ok(any_left)
}

/// A function's `OpTypeFunction`, or a variable's pointer type.
fn get_symbol_type(module: &Module, id: Id) -> Id {
    if module.op(id) == Op::Function { FunctionHeader::new(module, id).function_type() } else { module.ty(id) }
}

/// The decorations that a declaration's users may rely on. Hints that only a definition needs are left out.
fn decorations(module: &Module, id: Id) -> FxHashSet<(Decoration, &[u32])> {
    let matters =
        |kind| !matches!(kind, Decoration::LinkageAttributes | Decoration::FuncParamAttr | Decoration::Alignment);
    module.decorations(id).filter(|found| matters(found.kind)).map(|found| (found.kind, found.params)).collect()
}

/// Whether two functions have the same type, but for what their pointer parameters point to.
fn differ_in_pointees(module: &Module, a: Id, b: Id) -> bool {
    let class =
        |ty: Id| matches!(module.op(ty), Op::TypePointer | Op::TypeUntypedPointerKHR).then(|| module.word(ty, 0));
    let parameters = |function| module.get_parameter_types(function);
    (module.op(a), module.op(b), module.ty(a)) == (Op::Function, Op::Function, module.ty(b))
        && parameters(a).len() == parameters(b).len()
        && parameters(a)
            .iter()
            .zip(parameters(b))
            .all(|(&a, &b)| a == b || (class(a).is_some() && class(a) == class(b)))
}

/// Casts each argument whose type is not that of its parameter.
fn cast_arguments(module: &mut Module) {
    module.edit_functions(|module, function| {
        for block in &mut function.blocks {
            for inst in std::mem::take(&mut block.body) {
                let (callee, count) = module.call(inst).map_or((Id::NONE, 0), |(callee, args)| (callee, args.len()));
                for position in 1..=count {
                    let (argument, expected) =
                        (module.arg(inst, position), module.arg(get_symbol_type(module, callee), position));
                    if module.ty(argument) != expected {
                        let cast = module.create_ids(Op::Bitcast, expected, &[argument]);
                        module.set_loc(cast, module.loc(inst));
                        module.set_arg(inst, position, cast);
                        block.body.push(cast);
                    }
                }
                block.body.push(inst);
            }
        }
    });
}
