//! `--struct-packing`: assigns new offsets to the members of one struct, by a packing rule.
//!
//! Only offsets change. Array strides, matrix strides and the offsets in inner structs are preserved.

use spirula_grammar::{Decoration, Op};
use spirula_ir::{Id, Module};

use spirula_reflect::{LayoutCalculator, MemberOffset, Packing};

use crate::error::{PassError, PassResult};

/// Lays out every struct whose debug name is `name`.
pub fn pack_struct(module: &mut Module, name: &str, packing: Packing) -> PassResult {
    let is_selected = |module: &Module, ty| module.name(ty).is_some_and(|debug_name| debug_name == name);
    let structs: Vec<Id> = module.globals.iter().copied().filter(|&id| module.op(id) == Op::TypeStruct).collect();
    if !structs.iter().any(|&ty| is_selected(module, ty)) {
        return Err(PassError::new(format!("no struct is named {name:?}")));
    }
    let mut calculator = LayoutCalculator::new(packing);
    for ty in structs {
        let repack = is_selected(module, ty) && !packing.keeps_declared_offsets();
        let members = calculator.add_struct(module, ty, repack).members;
        if !is_selected(module, ty) {
            continue;
        }
        module.remove_annotations(ty, |module, annotation| {
            module.as_decorate(annotation).is_some_and(|decoration| decoration.kind == Decoration::Offset)
        });
        for (index, MemberOffset { offset, minimum }) in (0..).zip(members) {
            if offset < minimum {
                return Err(PassError::new(format!(
                    "struct {name:?}, member {index}: Offset {offset} is below the minimum offset {minimum} for {packing}"
                )));
            }
            let offset =
                offset.try_into().map_err(|_| PassError::new(format!("struct {name:?} would be larger than 4 GiB")))?;
            module.decorate_member(ty, index, Decoration::Offset, &[offset]);
        }
    }
    Ok(())
}
