//! Replaces `SPV_AMD_shader_ballot`, `SPV_AMD_gcn_shader` and `SPV_AMD_shader_trinary_minmax` by core and KHR
//! instructions. Subgroup operations need SPIR-V 1.3, so a module that gets any is raised to that.

use spirula_grammar::{BuiltIn, Capability, Decoration, ExecutionModel, ExtSet, Glsl, Op, Scope, StorageClass};
use spirula_ir::views::ExtInst;
use spirula_ir::{Builder, Id, Module};

use crate::Options;
use crate::error::{PassError, PassResult};
use crate::utils::declarations::remove_extension;
use crate::utils::{declarations, traversal, values};

const EXTENSIONS: [&str; 3] = ["SPV_AMD_shader_ballot", "SPV_AMD_gcn_shader", "SPV_AMD_shader_trinary_minmax"];

/// The core forms of the AMD group operations, in the order of their opcodes.
const GROUP_OPERATIONS: [Op; 8] = [
    Op::GroupNonUniformIAdd,
    Op::GroupNonUniformFAdd,
    Op::GroupNonUniformFMin,
    Op::GroupNonUniformUMin,
    Op::GroupNonUniformSMin,
    Op::GroupNonUniformFMax,
    Op::GroupNonUniformUMax,
    Op::GroupNonUniformSMax,
];

pub fn replace_amd_extensions(module: &mut Module, options: &Options) -> PassResult {
    let is_subgroup = |id| {
        core_operation(module.op(id)).is_some()
            || module.ext_inst(id).is_some_and(|(set, _)| set == ExtSet::AmdShaderBallot)
    };
    if traversal::iter_instructions(module).any(is_subgroup) {
        declarations::require_spirv_1_3(module, options)?;
    }
    traversal::try_edit_functions(module, |module, function| {
        traversal::visit_instructions(module, function, |builder, id| {
            let (op, ty, args) = (
                builder.module.op(id),
                builder.module.ty(id),
                builder.module.args_from(id, ExtInst::ARGUMENTS).to_vec(),
            );
            if let Some(core) = core_operation(op) {
                let words = builder.module.words(id).to_vec();
                builder.module.rewrite(id, core, ty, &words);
                builder.module.add_capability(Capability::GroupNonUniformArithmetic);
            }
            let value = match (builder.module.ext_inst(id), &args[..]) {
                _ if !is_well_typed(builder.module, id) => {
                    return Err(PassError::at(builder.module, id, "has the wrong operands"));
                }
                (Some((ExtSet::AmdTrinaryMinMax, number @ 1..=9)), &[a, b, c]) => {
                    trinary(builder, number - 1, ty, [a, b, c])
                }
                (Some((ExtSet::AmdShaderBallot, number)), _) => ballot(builder, number, ty, &args)
                    .ok_or_else(|| PassError::at(builder.module, id, "has the wrong operands"))?,
                (Some((ExtSet::AmdGcnShader, number @ (1 | 2))), &[direction]) => {
                    cube_face(builder, ty, direction, number == 1)
                }
                (Some((ExtSet::AmdGcnShader, 3)), _) => {
                    builder.module.add_extension("SPV_KHR_shader_clock");
                    builder.module.add_capability(Capability::ShaderClockKHR);
                    let scope = builder.module.constant_u32(Scope::Subgroup.0);
                    builder.op(Op::ReadClockKHR, ty, &[scope])
                }
                _ => return Ok(()),
            };
            builder.module.copy_decorations(id, value);
            builder.module.replace_with_alias(id, value);
            Ok(())
        })
    })?;
    for name in EXTENSIONS {
        remove_extension(module, name);
        let imports: Vec<Id> = module.imports.iter().copied().filter(|&id| module.string(id, 0).0 == name).collect();
        imports.into_iter().for_each(|id| module.remove(id));
    }
    Ok(())
}

/// Whether an instruction has the types that AMD's sets ask for, if it is of one. Validators do not check them.
fn is_well_typed(module: &Module, id: Id) -> bool {
    let (ty, types) =
        (module.ty(id), Vec::from_iter(module.args_from(id, ExtInst::ARGUMENTS).iter().map(|&arg| module.ty(arg))));
    let scalar = |ty| module.op(module.scalar_type(ty));
    let is_plain = |ty| matches!(module.op(ty), Op::TypeInt | Op::TypeFloat | Op::TypeBool | Op::TypeVector);
    let is = |ty, op, width, lanes| {
        is_plain(ty)
            && (scalar(ty), module.scalar_width(module.scalar_type(ty)), module.lanes(ty)) == (op, Some(width), lanes)
    };
    let is_unsigned = |ty, width, lanes| is(ty, Op::TypeInt, width, lanes) && !module.is_signed(module.scalar_type(ty));
    match (module.ext_inst(id), &types[..]) {
        (Some((ExtSet::AmdTrinaryMinMax, number @ 1..=9)), _) => {
            types == [ty; 3] && is_plain(ty) && scalar(ty) == if number % 3 == 1 { Op::TypeFloat } else { Op::TypeInt }
        }
        (Some((ExtSet::AmdShaderBallot, number @ (1 | 2))), &[data, pattern]) => {
            data == ty && is_plain(ty) && is_unsigned(pattern, 32, 5 - number)
        }
        (Some((ExtSet::AmdShaderBallot, 3)), &[input, written, index]) => {
            [input, written] == [ty; 2] && is_plain(ty) && is(index, Op::TypeInt, 32, 1)
        }
        (Some((ExtSet::AmdShaderBallot, 4)), &[mask]) => {
            is(ty, Op::TypeInt, 32, 1) && [32, 64].into_iter().any(|width| is(mask, Op::TypeInt, width, 1))
        }
        (Some((ExtSet::AmdGcnShader, number @ (1 | 2))), &[direction]) => {
            is(direction, Op::TypeFloat, 32, 3) && is(ty, Op::TypeFloat, 32, number)
        }
        (Some((ExtSet::AmdGcnShader, 3)), _) => is_unsigned(ty, 64, 1),
        (Some((ExtSet::AmdTrinaryMinMax | ExtSet::AmdShaderBallot | ExtSet::AmdGcnShader, _)), _) => false,
        _ => true,
    }
}

/// `kind` counts through minimum, maximum and median, each for floats, unsigned and signed integers.
fn trinary(builder: &mut Builder, kind: u32, ty: Id, [a, b, c]: [Id; 3]) -> Id {
    let mut apply = |function: Glsl, args: &[Id]| builder.glsl(Glsl(function.0 + kind % 3), ty, args);
    if kind / 3 == 2 {
        let bounds = [apply(Glsl::FMin, &[b, c]), apply(Glsl::FMax, &[b, c])];
        return apply(Glsl::FClamp, &[a, bounds[0], bounds[1]]);
    }
    let function = if kind < 3 { Glsl::FMin } else { Glsl::FMax };
    let first = apply(function, &[a, b]);
    apply(function, &[first, c])
}

fn core_operation(op: Op) -> Option<Op> {
    GROUP_OPERATIONS.get(usize::from(op.0.wrapping_sub(Op::GroupIAddNonUniformAMD.0))).copied()
}

/// Loads a built-in input of unsigned integers, which is declared if need be.
fn built_in(builder: &mut Builder, which: BuiltIn, lanes: u32) -> Id {
    let module = &mut *builder.module;
    let uint = module.type_int(32, false);
    let ty = module.type_vector(uint, lanes);
    let declared = declarations::iter_global_variables(module, StorageClass::Input)
        .find(|&id| module.decoration_value(id, Decoration::BuiltIn) == Some(which.0));
    let variable = declared.unwrap_or_else(|| {
        let pointer = module.type_pointer(StorageClass::Input, ty);
        let variable = module.add_global(Op::Variable, pointer, &[StorageClass::Input.0]);
        module.decorate(variable, Decoration::BuiltIn, &[which.0]);
        if module.entries().any(|entry| entry.model == ExecutionModel::Fragment) {
            module.decorate(variable, Decoration::Flat, &[]);
        }
        variable
    });
    for inst in module.entry_points.clone() {
        let interface = module.entry_point(inst).interface;
        if !interface.contains(&variable) {
            module.set_interface(inst, &[interface, &[variable]].concat());
        }
    }
    let value = builder.load(variable);
    if builder.module.ty(value) == ty { value } else { builder.op(Op::Bitcast, ty, &[value]) }
}

fn select(builder: &mut Builder, condition: Id, on_true: Id, on_false: Id) -> Id {
    let ty = builder.module.ty(on_true);
    let condition = values::build_select_condition(builder, condition, ty);
    builder.op(Op::Select, ty, &[condition, on_true, on_false])
}

fn ballot(builder: &mut Builder, number: u32, ty: Id, args: &[Id]) -> Option<Id> {
    builder.module.add_capability(Capability::GroupNonUniformBallot);
    let (uint, bool) = (builder.module.type_int(32, false), builder.module.type_bool());
    if let (4, &[mask]) = (number, args) {
        // Mbcnt: how many bits of the mask belong to lower invocations.
        let lanes = builder.module.scalar_width(builder.module.ty(mask))? / 32;
        let (lower, words) = (built_in(builder, BuiltIn::SubgroupLtMask, 4), builder.module.type_vector(uint, lanes));
        let mask = builder.op(Op::Bitcast, words, &[mask]);
        let counts = (0..lanes).map(|lane| {
            let both = [
                builder.extract(mask, if lanes > 1 { std::slice::from_ref(&lane) } else { &[] }),
                builder.extract(lower, &[lane]),
            ];
            let bits = builder.op(Op::BitwiseAnd, uint, &both);
            builder.op(Op::BitCount, ty, &[bits])
        });
        return counts.collect::<Vec<Id>>().into_iter().reduce(|a, b| builder.op(Op::IAdd, ty, &[a, b]));
    }
    let lane = built_in(builder, BuiltIn::SubgroupLocalInvocationId, 1);
    let (data, source) = match (number, args) {
        (1, &[data, offsets]) => {
            let three = builder.module.constant_u32(3);
            let in_quad = builder.op(Op::BitwiseAnd, uint, &[lane, three]);
            let offset = builder.op(
                Op::VectorExtractDynamic,
                builder.module.scalar_type(builder.module.ty(offsets)),
                &[offsets, in_quad],
            );
            let quad = builder.op(Op::BitwiseXor, uint, &[lane, in_quad]);
            (data, builder.op(Op::IAdd, uint, &[quad, offset]))
        }
        (2, &[data, masks]) => {
            // The masks work within groups of 32 invocations.
            let ([and, or, xor], group) =
                ([0, 1, 2].map(|position| builder.extract(masks, &[position])), builder.module.constant_u32(!31));
            let and = builder.op(Op::BitwiseOr, uint, &[and, group]);
            (
                data,
                [(Op::BitwiseAnd, and), (Op::BitwiseOr, or), (Op::BitwiseXor, xor)]
                    .into_iter()
                    .fold(lane, |value, (op, mask)| builder.op(op, uint, &[value, mask])),
            )
        }
        (3, &[input, written, index]) => {
            let is_chosen = builder.op(Op::IEqual, bool, &[lane, index]);
            return Some(select(builder, is_chosen, written, input));
        }
        _ => return None,
    };
    // A swizzle reads zero from an invocation that is not active.
    builder.module.add_capability(Capability::GroupNonUniformShuffle);
    let module = &mut *builder.module;
    let (scope, yes, mask, zero) = (
        module.constant_u32(Scope::Subgroup.0),
        module.constant_bool(true),
        module.type_vector(uint, 4),
        module.null(ty),
    );
    let active = builder.op(Op::GroupNonUniformBallot, mask, &[scope, yes]);
    let is_active = builder.op(Op::GroupNonUniformBallotBitExtract, bool, &[scope, active, source]);
    let value = builder.op(Op::GroupNonUniformShuffle, ty, &[scope, data, source]);
    Some(select(builder, is_active, value, zero))
}

/// The index of the cube face that a direction points to, or else the coordinates on it.
fn cube_face(builder: &mut Builder, ty: Id, direction: Id, wants_index: bool) -> Id {
    let (float, bool) = (builder.module.scalar_type(ty), builder.module.type_bool());
    let [zero, half, one, two, three, four, five] =
        [0f32, 0.5, 1.0, 2.0, 3.0, 4.0, 5.0].map(|number| builder.module.constant(float, number.to_bits().into()));
    let axes @ [x, _, z] = [0, 1, 2].map(|position| builder.extract(direction, &[position]));
    let is_negative = axes.map(|axis| builder.op(Op::FOrdLessThan, bool, &[axis, zero]));
    let sizes = axes.map(|axis| builder.glsl(Glsl::FAbs, float, &[axis]));
    let larger = builder.glsl(Glsl::FMax, float, &sizes[..2]);
    let [y_leads, z_leads] =
        [[sizes[1], sizes[0]], [sizes[2], larger]].map(|pair| builder.op(Op::FOrdGreaterThanEqual, bool, &pair));
    // Chooses among the values for the positive and the negative face of each axis.
    let by_face = |builder: &mut Builder, values: [[Id; 2]; 3]| {
        let [on_x, on_y, on_z] =
            [0, 1, 2].map(|axis| select(builder, is_negative[axis], values[axis][1], values[axis][0]));
        let on_side = select(builder, y_leads, on_y, on_x);
        select(builder, z_leads, on_z, on_side)
    };
    if wants_index {
        return by_face(builder, [[zero, one], [two, three], [four, five]]);
    }
    let [not_x, not_y, not_z] = axes.map(|axis| builder.op(Op::FNegate, float, &[axis]));
    let largest = builder.glsl(Glsl::FMax, float, &[larger, sizes[2]]);
    let span = builder.op(Op::FMul, float, &[largest, two]);
    let coordinates = [[[not_z, z], [x, x], [x, not_x]], [[not_y, not_y], [z, not_z], [not_y, not_y]]].map(|values| {
        let along = by_face(builder, values);
        let scaled = builder.op(Op::FDiv, float, &[along, span]);
        builder.op(Op::FAdd, float, &[scaled, half])
    });
    builder.op(Op::CompositeConstruct, ty, &coordinates)
}
