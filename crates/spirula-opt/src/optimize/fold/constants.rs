//! Evaluating an instruction whose operands are constants, through the scalar semantics that the executor uses too.

use smallvec::SmallVec;
use spirula_grammar::{Decoration, Glsl, Op};
use spirula_ir::scalar::{self, Kind, Operation, Value};
use spirula_ir::views::{ExtInst, Switch};
use spirula_ir::{Id, Module};

use crate::analysis::{MAX_LANES, ModuleInfo};

/// The kind of the components of a scalar, vector or matrix type. Long vectors, and floats with an encoding of their
/// own, have none.
fn get_component_kind(module: &Module, ty: Id) -> Option<Kind> {
    let scalar = module.scalar_type(ty);
    match (module.op(scalar), module.words(scalar)) {
        _ if module.lanes(ty) > MAX_LANES => None,
        (Op::TypeBool, _) => Some(Kind::Bool),
        (Op::TypeInt, &[bits @ ..=64, _]) => Some(Kind::Int(bits as u8)),
        (Op::TypeFloat, &[bits @ ..=64]) => Some(Kind::Float(bits as u8)),
        _ => None,
    }
}

fn count_components(module: &Module, ty: Id) -> usize {
    let columns = if module.op(ty) == Op::TypeMatrix { module.element_count(ty).unwrap_or(0).min(16) } else { 1 };
    (columns * module.lanes(if columns > 1 { module.element_type(ty, 0) } else { ty }).min(16)) as usize
}

/// The value of a scalar, vector or matrix constant.
pub fn get_constant_value(module: &Module, id: Id) -> Option<Value> {
    fn gather_components(module: &Module, id: Id, depth: u32, lanes: &mut SmallVec<u64, 4>) -> Option<()> {
        let ty = module.ty(id);
        match module.op(id) {
            Op::ConstantNull => lanes.extend(std::iter::repeat_n(0, count_components(module, ty))),
            Op::ConstantComposite if depth < 2 => {
                module.args(id).iter().try_for_each(|&part| gather_components(module, part, depth + 1, lanes))?
            }
            Op::ConstantCompositeReplicateEXT if depth < 2 => {
                (0..module.element_count(ty)?.min(16))
                    .try_for_each(|_| gather_components(module, module.unary_operand(id), depth + 1, lanes))?;
            }
            _ => lanes.push(module.const_bits(id)?),
        }
        Some(())
    }
    let mut value = Value { kind: get_component_kind(module, module.ty(id))?, lanes: SmallVec::new() };
    gather_components(module, id, 0, &mut value.lanes).map(|()| value).filter(|value| !value.lanes.is_empty())
}

/// The constant of a scalar, vector or matrix type with these components.
pub fn make_constant(module: &mut Module, ty: Id, lanes: &[u64]) -> Id {
    let Some(count) = module.element_count(ty).filter(|_| lanes.len() > 1) else {
        return module.constant(ty, lanes.first().copied().unwrap_or(0));
    };
    let (part, step) = (module.element_type(ty, 0), (lanes.len() / count.max(2) as usize).max(1));
    let parts: SmallVec<Id, 4> = lanes.chunks(step).map(|lanes| make_constant(module, part, lanes)).collect();
    module.constant_composite(ty, &parts)
}

/// What an instruction computes, and from which operands.
#[inline]
pub fn decode_operation(module: &Module, id: Id) -> Option<(Operation, &[Id])> {
    match module.op(id) {
        Op::ExtInst => Some((Operation::Glsl(module.glsl(id)?), ExtInst::new(module, id).arguments())),
        // The last operand of a packed dot product is a literal.
        op @ (Op::SDot | Op::UDot | Op::SUDot) => Some((Operation::Core(op), module.args(id).get(..2)?)),
        op @ (Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat) => {
            Some((Operation::Core(op), module.args(id).get(..3)?))
        }
        Op::CompositeExtract | Op::CompositeInsert | Op::VectorShuffle | Op::Phi => None,
        op => Some((Operation::Core(op), module.args(id))),
    }
}

/// The result of an arithmetic instruction on these operands, unless it is undefined or depends on float modes.
pub fn evaluate_instruction(module: &Module, info: &ModuleInfo, id: Id, operands: &[Value]) -> Option<Value> {
    let ty = module.ty(id);
    let (operation, kind) = (decode_operation(module, id)?.0, get_component_kind(module, ty)?);
    is_foldable(module, info, id, operands, kind)
        .then(|| scalar::evaluate(operation, kind, count_components(module, ty), operands))?
}

/// [`evaluate_instruction`], where some operands may be unknown. The others may still determine the result of a
/// conjunction, a disjunction or a select.
pub fn evaluate_partially(module: &Module, info: &ModuleInfo, id: Id, operands: &[Option<Value>]) -> Option<Value> {
    if let Some(operands) = operands.iter().cloned().collect::<Option<SmallVec<Value, 3>>>() {
        return evaluate_instruction(module, info, id, &operands);
    }
    let find_absorbing = |truth: u64| operands.iter().flatten().find(|value| value.lanes[..] == [truth]).cloned();
    match (module.op(id), operands) {
        (Op::LogicalAnd, _) => find_absorbing(0),
        (Op::LogicalOr, _) => find_absorbing(1),
        (Op::Select, [condition, x, y]) => match condition.as_ref().map(|value| &value.lanes[..]) {
            Some(&[truth]) => if truth != 0 { x } else { y }.clone(),
            _ => x.clone().filter(|_| x == y),
        },
        _ => None,
    }
}

/// The label that the `OpSwitch` `switch` branches to if its selector has these bits.
pub fn select_case(module: &Module, switch: Id, bits: u64) -> Id {
    let view = Switch::new(module, switch);
    let mask = u64::MAX >> (64 - module.get_component_width(module.ty(view.selector())).clamp(1, 64));
    module
        .cases(switch)
        .find(|&(literal, _)| (literal ^ bits) & mask == 0)
        .map_or(view.default_label(), |(_, label)| label)
}

fn is_foldable(module: &Module, info: &ModuleInfo, id: Id, operands: &[Value], result: Kind) -> bool {
    let changes_result = |kind| matches!(kind, Decoration::FPRoundingMode | Decoration::SaturatedConversion);
    let has_floats = result.is_float() || operands.iter().any(|operand| operand.kind.is_float());
    // The scalar semantics use Vulkan's formulas for remainders. In a kernel, remainders are exact.
    let is_exact_remainder = !info.is_structured && matches!(module.op(id), Op::FRem | Op::FMod);
    !(info.has_float_modes && has_floats
        || is_exact_remainder
        || module.decorations(id).any(|found| changes_result(found.kind))
        || info.is_storage_only(module, module.ty(id)))
}

/// The constant that an arithmetic instruction gives, if all its operands are constants.
#[inline(always)]
pub fn fold_arithmetic(module: &mut Module, info: &ModuleInfo, id: Id) -> Option<Id> {
    // The first operand of an extended instruction names its set.
    let first = module.arg(id, if module.op(id) == Op::ExtInst { ExtInst::ARGUMENTS } else { 0 });
    if module.is_const(first) { fold_known_operands(module, info, id) } else { None }
}

fn fold_known_operands(module: &mut Module, info: &ModuleInfo, id: Id) -> Option<Id> {
    let ((operation, args), ty) = (decode_operation(module, id)?, module.ty(id));
    if !args.iter().all(|&arg| module.is_const(arg)) {
        return None;
    }
    let operands: SmallVec<Value, 3> =
        args.iter().map(|&arg| get_constant_value(module, arg)).collect::<Option<_>>()?;
    if let (Op::Transpose, [matrix]) = (module.op(id), &operands[..]) {
        // Each column of the result is a row of the operand.
        let row_count = module.element_count(ty)? as usize;
        let get_row = |row| matrix.lanes.iter().copied().skip(row).step_by(row_count);
        let lanes: Vec<u64> = (0..row_count.min(matrix.lanes.len())).flat_map(get_row).collect();
        return Some(make_constant(module, ty, &lanes));
    }
    if module.op(ty) != Op::TypeStruct {
        let value = evaluate_instruction(module, info, id, &operands)?;
        return Some(make_constant(module, ty, &value.lanes));
    }
    let (first, mut second) =
        scalar::evaluate_pair(operation, &operands).filter(|_| is_foldable(module, info, id, &operands, Kind::Bool))?;
    if operation == Operation::Glsl(Glsl::FrexpStruct) {
        second.lanes.iter_mut().for_each(|exponent| *exponent = *exponent as i32 as u64);
    }
    let parts = [(0, first), (1, second)]
        .map(|(position, part)| make_constant(module, module.element_type(ty, position), &part.lanes));
    Some(module.constant_composite(ty, &parts))
}
