//! Mutates the scalars of an input that a branch, a comparison or a faulting address depends on.
//!
//! To give a comparison another relation, a scalar that equals one operand is set to the other operand, or next to it.
//! Any other scalar is shifted by their difference.

use spirula_exec::{Comparison, Interface, Kind};
use spirula_grammar::StorageClass;
use spirula_ir::Module;

use super::corpus::RELATIONS;
use super::dependencies::{ByteRange, Source};
use super::inputs::{InputGenerator, Selection, TestInput};
use super::plan::{Plan, Role};

/// Selects scalars of `source`: all of them, a random half, or one.
pub fn select_scalars(
    generator: &mut InputGenerator<'_>,
    (module, interface, plan): (&Module, &Interface, &Plan),
    source: Source,
) -> Option<Selection> {
    let find_stores = |is_match: fn(&Role) -> bool| {
        Vec::from_iter((0..plan.stores.len()).filter(|&store| is_match(&plan.stores[store].role)))
    };
    let (stores, range) = match source {
        Source::Variable(variable, range)
            if module.get_variable_storage_class(variable) == StorageClass::PushConstant =>
        {
            (find_stores(|role| matches!(role, Role::PushConstants(..))), range)
        }
        Source::Variable(variable, range) => {
            let binding = interface.bindings.iter().find(|binding| binding.variable == variable)?;
            (plan.bindings[0].get(&(binding.set, binding.binding))?.stores.clone(), range)
        }
        _ => (find_stores(|role| matches!(role, Role::Attribute(_) | Role::StageInputs(_))), ByteRange::WHOLE),
    };
    let store = generator.try_choose(&stores)?;
    let mut cells = Vec::from_iter(plan.stores[store].cells.iter().copied().filter(|cell| range.contains(cell.offset)));
    generator.cost += plan.stores[store].cells.len() as u64 / 4;
    // The first elements of an array are the likeliest to be used.
    let one = generator.try_choose(&cells[..cells.len().min(16)])?;
    match generator.next_index(4) {
        0 => {}
        1 | 2 if range.stride != 0 => cells.retain(|_| generator.next_index(2) == 0),
        _ => cells = vec![one],
    }
    Some(Selection { store, cells })
}

/// Changes the scalars of `selection` toward an input on which `comparison` has `relation`.
pub fn steer_scalars(
    generator: &mut InputGenerator<'_>,
    input: &mut TestInput,
    Selection { store, cells }: &Selection,
    comparison: &Comparison,
    relation: u8,
) {
    let operands = generator.choose(&[comparison.first, comparison.closest]);
    let step = i32::from(relation == RELATIONS[2]) - i32::from(relation == RELATIONS[0]);
    let kind = if comparison.is_float { Kind::Float(32) } else { Kind::Int(32) };
    let shift = |bits: u32, [to, from]: [u32; 2], step: i32| match kind {
        Kind::Float(_) => {
            let [value, target, origin] = [bits, to, from].map(f32::from_bits);
            let moved = if bits == from { target } else { value + (target - origin) };
            (moved + step as f32 * (target.abs() / 8.0).max(0.01)).to_bits()
        }
        _ => bits.wrapping_add(to.wrapping_sub(from)).wrapping_add_signed(step),
    };
    let moves_left_operand = generator.next_index(2) == 0;
    for &cell in cells.iter().filter(|cell| cell.kind == kind) {
        let old = input.read_scalar(*store, cell) as u32;
        let new = match old == operands[0] || old != operands[1] && moves_left_operand {
            true => shift(old, [operands[1], operands[0]], step),
            false => shift(old, operands, -step),
        };
        // With a tolerance, inputs must stay finite.
        if !comparison.is_float || f32::from_bits(new).is_finite() {
            input.write_scalar(*store, cell, new.into());
        }
    }
}
