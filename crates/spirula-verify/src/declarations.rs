//! Compares what a run cannot show in its outputs: capabilities, execution modes, decorations and divergence hazards.

use std::collections::BTreeSet;

use spirula_exec::{Binding, FaultKind, Interface, Report, Stage};
use spirula_grammar::{Capability, Decoration, ExecutionMode, Op};
use spirula_ir::Module;

use super::compare::Mismatch;
use super::plan::Plan;

fn make_mismatch(output: String, before: impl ToString, after: impl ToString) -> Mismatch {
    Mismatch { output, values: [before.to_string(), after.to_string()], expected: None }
}

fn format_list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    Some(Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", "))
        .filter(|text| !text.is_empty())
        .unwrap_or("none".into())
}

/// A capability that only the second module requires, and that a Vulkan device may lack.
pub fn find_new_capability([original, result]: [&Module; 2]) -> Option<Mismatch> {
    use Capability as C;
    const UNIVERSAL: [Capability; 9] = [
        C::Matrix,
        C::Shader,
        C::InputAttachment,
        C::Sampled1D,
        C::Image1D,
        C::SampledBuffer,
        C::ImageBuffer,
        C::ImageQuery,
        C::DerivativeControl,
    ];
    let declared = result.sections().into_iter().flatten().take_while(|&&id| result.op(id) == Op::Capability);
    let new = declared
        .map(|&id| Capability(result.word(id, 0)))
        .find(|&capability| !UNIVERSAL.contains(&capability) && !original.has_capability(capability))?;
    Some(make_mismatch(
        format!("the capability {new}"),
        "not required",
        "required; accept that with --allow-new-capabilities",
    ))
}

/// The decorations of `varying` that affect its value. An integer is never interpolated, with or without `Flat`.
fn list_qualifiers(varying: &spirula_exec::Varying) -> Vec<String> {
    let names = varying.qualifiers.iter().map(ToString::to_string);
    names.filter(|name| varying.kind.is_float() || name != "Flat").collect()
}

/// A difference in the execution modes, or in the decorations of an input or output that both shaders use.
pub fn compare_interfaces(sides: [&Interface; 2]) -> Option<Mismatch> {
    use ExecutionMode as M;
    let [before, after] = sides.map(|side| {
        // Maximal reconvergence only adds a guarantee, and the sizes are compared by value.
        let is_added = |mode: M| mode == M::MaximallyReconvergesKHR && sides[0].get_mode(mode).is_none();
        let modes =
            side.modes.iter().filter(|mode| !matches!(mode.0, M::LocalSize | M::LocalSizeId) && !is_added(mode.0));
        let size = side.stage.has_workgroups().then(|| format!("LocalSize {:?}", side.workgroup_size));
        BTreeSet::from_iter(
            modes
                .map(|&(mode, value)| if value == 0 { mode.to_string() } else { format!("{mode} {value}") })
                .chain(size),
        )
    });
    if before != after {
        return Some(make_mismatch("its execution modes".into(), format_list(before), format_list(after)));
    }
    let inputs = sides[0].inputs.iter().map(|input| (input, &sides[1].inputs, sides[0].stage == Stage::Fragment));
    let outputs = sides[0].outputs.iter().map(|output| (output, &sides[1].outputs, true));
    inputs.chain(outputs).filter(|entry| entry.2).find_map(|(own, others, _)| {
        let mut candidates = others.iter().filter(|other| other.word == own.word);
        let other = candidates
            .clone()
            .next()
            .filter(|_| !candidates.any(|other| list_qualifiers(other) == list_qualifiers(own)))?;
        Some(make_mismatch(
            format!("the decorations of {}", own.name),
            format_list(&own.qualifiers),
            format_list(&other.qualifiers),
        ))
    })
}

/// The offsets of the members of `binding`, each with whether it has `decoration`. An image has one member.
fn list_members(module: &Module, binding: &Binding, decoration: Decoration) -> Vec<(u32, bool)> {
    let is_whole = module.is_decorated(binding.variable, decoration);
    let Some(block) = binding.block else { return vec![(0, is_whole)] };
    let describe = |member: u32| {
        let offset =
            module.member_decoration(block, member, Decoration::Offset).and_then(|params| params.first().copied());
        (offset.unwrap_or(0), is_whole || module.member_decoration(block, member, decoration).is_some())
    };
    (0..module.args(block).len() as u32).map(describe).collect()
}

/// A resource that is `Coherent` or `Volatile` only in the first module.
pub fn compare_coherence(modules: [&Module; 2], sides: [&Interface; 2], plan: &Plan) -> Option<Mismatch> {
    // That model states coherence on each access instead.
    if modules[1].has_capability(Capability::VulkanMemoryModel) {
        return None;
    }
    let get_store = |side: usize, binding: &Binding| {
        plan.bindings[side].get(&(binding.set, binding.binding))?.stores.first().copied()
    };
    for (own, decoration) in
        sides[0].bindings.iter().flat_map(|own| [(own, Decoration::Coherent), (own, Decoration::Volatile)])
    {
        for (offset, _) in list_members(modules[0], own, decoration).into_iter().filter(|member| member.1) {
            let views = sides[1]
                .bindings
                .iter()
                .filter(|other| get_store(1, other).is_some_and(|store| Some(store) == get_store(0, own)));
            let members = Vec::from_iter(views.flat_map(|other| list_members(modules[1], other, decoration)));
            if members.contains(&(offset, false)) && !members.contains(&(offset, true)) {
                return Some(make_mismatch(
                    format!("the decorations of {}", own.label()),
                    decoration,
                    format!("not {decoration}"),
                ));
            }
        }
    }
    None
}

/// A hazard that only the second run has, or a result that only the first computes under `NoContraction`.
pub fn compare_reports([before, after]: [&Report; 2]) -> Option<Mismatch> {
    // A divergent derivative gives an undefined value, which shows in the outputs if it matters.
    let is_new = |kind: FaultKind| {
        kind != FaultKind::DivergentDerivative && before.hazards.iter().all(|known| known.kind != kind)
    };
    if let Some(hazard) = after.hazards.iter().find(|hazard| is_new(hazard.kind)) {
        return Some(make_mismatch("its undefined behaviour".into(), "none of this kind", hazard));
    }
    // Round values and NaNs arise in many ways, so they do not identify an instruction.
    let [contractible, exact] = &before.operands.arithmetic;
    let lost = after.operands.arithmetic[0]
        .iter()
        .filter(|&bits| bits & 0xfff != 0 && exact.contains(bits) && !contractible.contains(bits))
        .min()?;
    Some(make_mismatch(
        format!("the arithmetic that computes {:?}", f32::from_bits(*lost)),
        "NoContraction",
        "not NoContraction",
    ))
}
