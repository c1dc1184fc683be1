//! Replaces a small `if` or switch by its arms, run one after the other, and `OpSelect`s for each phi.
//!
//! Blocks are visited last to first, so a selection whose arms hold converted ones is converted in the same pass.

use smallvec::SmallVec;
use spirula_grammar::{Decoration, Op, SelectionControl};
use spirula_ir::views::{Branch, CondBranch, ConditionalTerminator, Switch};
use spirula_ir::{BlockIx, Builder, Cfg, Effect, Function, Id, Module};

use super::SpeculationBudget;
use crate::analysis::{MAX_LANES, ModuleInfo};
use crate::optimize::fold::FoldingBuilder;
use crate::optimize::runner::{Changes, FunctionContext, Optimizer};

/// The most blocks of one arm.
const MAX_ARM_BLOCKS: usize = 8;
/// The most cases of a switch, and of one on a specialization constant, whose comparisons never run.
const MAX_CASES: usize = 4;
const MAX_SPECIALIZED_CASES: usize = 16;
/// The most selects that a switch becomes.
const MAX_SELECTS: usize = 8;

/// One path from a header to its merge block.
struct Arm {
    /// The label that the header names.
    target: Id,
    blocks: SmallVec<BlockIx, 4>,
}

/// The false arm or the default comes first.
type Arms = SmallVec<Arm, 2>;

pub fn convert_selections(context: &mut FunctionContext) -> Changes {
    let (module, function, cfg, Optimizer { info, .. }) = context.split();
    let mut joined = vec![false; function.blocks.len()];
    let (mut changed, mut has_replaced) = (false, false);
    let mut folding_builder = FoldingBuilder::for_single_instructions(module, info);
    for header in function.block_indices().rev().filter(|&header| cfg.succs(header).len() > 1) {
        if let Some((arms, merge)) = find_convertible_arms(folding_builder.module, function, cfg, info, header, &joined)
        {
            has_replaced |= convert_selection(&mut folding_builder, function, header, &arms, merge);
            (joined[merge.index()], changed) = (true, true);
        }
    }
    Changes::EDGES.when(changed) | Changes::ALIASES.when(has_replaced)
}

/// The arms of a selection, and where they meet.
fn find_convertible_arms(
    module: &Module,
    function: &Function,
    cfg: &Cfg,
    info: &ModuleInfo,
    header: BlockIx,
    joined: &[bool],
) -> Option<(Arms, BlockIx)> {
    let (block, branch) = (&function[header], function[header].terminator);
    let is_switch = module.op(branch) == Op::Switch;
    let most_cases = if module.is_spec_const(ConditionalTerminator::new(module, branch).tested_value()) {
        MAX_SPECIALIZED_CASES
    } else {
        MAX_CASES
    };
    let control = super::get_selection_control(module, block);
    if control.contains(SelectionControl::DontFlatten)
        || module.op(block.merge) != Op::SelectionMerge && (info.is_structured || block.merge.is_some())
        || is_switch && module.cases(branch).nth(most_cases).is_some()
    {
        return None;
    }
    let (mut budget, declared) = (SpeculationBudget::new(control), module.merge_target(block));
    let (mut arms, mut merge) = (Arms::new(), declared);
    for target in [module.arg(branch, if is_switch { Switch::DEFAULT_LABEL } else { CondBranch::FALSE_LABEL })]
        .into_iter()
        .chain(module.targets(branch))
    {
        if arms.iter().any(|arm| arm.target == target) {
            continue;
        }
        let (mut blocks, mut next) = (SmallVec::new(), module.block_of(target));
        while (cfg.preds(next).len() == 1 || joined[next.index()]) && Some(next) != declared {
            let block = &function[next];
            let is_plain = module.op(block.terminator) == Op::Branch && block.merge.is_none() && block.phis.is_empty();
            if !is_plain || blocks.len() == MAX_ARM_BLOCKS || !budget.try_consume(module, info, &block.body) {
                return None;
            }
            blocks.push(next);
            next = module.block_of(Branch::new(module, block.terminator).target());
        }
        // An arm may not run on into a block that the construct around this one needs.
        if *merge.get_or_insert(next) != next || blocks.iter().any(|&block| block <= header || next <= block) {
            return None;
        }
        arms.push(Arm { target, blocks });
    }
    let merge = merge.filter(|&merge| declared.is_some() || merge > header && !joined[merge.index()])?;
    let can_select = |&phi: &Id| {
        let ty = module.ty(phi);
        matches!(module.op(ty), Op::TypeBool | Op::TypeInt | Op::TypeFloat | Op::TypeVector)
            && !info.is_storage_only(module, ty)
            && module.lanes(ty) <= MAX_LANES
    };
    let phis = &function[merge].phis;
    let is_small = !is_switch || (arms.len() - 1) * phis.len() <= MAX_SELECTS;
    (is_small && cfg.preds(merge).len() == arms.len() && phis.iter().all(can_select)).then_some((arms, merge))
}

/// Returns whether a phi was replaced by another value.
fn convert_selection(
    folding_builder: &mut FoldingBuilder,
    function: &mut Function,
    header: BlockIx,
    arms: &[Arm],
    merge: BlockIx,
) -> bool {
    let branch = function[header].terminator;
    (folding_builder.out, folding_builder.loc) =
        (std::mem::take(&mut function[header].body), folding_builder.module.loc(branch));
    for &block in arms.iter().flat_map(|arm| &arm.blocks) {
        // What an arm tells a debugger is no longer true whenever the arm runs.
        folding_builder
            .out
            .extend(function[block].body.drain(..).filter(|&id| folding_builder.module.effect(id) != Effect::Debug));
    }
    let (mut conditions, mut has_replaced) = (Conditions { branch, made: SmallVec::new() }, false);
    for phi in std::mem::take(&mut function[merge].phis) {
        let (ty, mut builder) =
            (folding_builder.module.ty(phi), Builder::at(folding_builder.module, &mut folding_builder.out, branch));
        // The phis name the blocks that the arms ended in, which conversions within the arms have not changed.
        let input = |module: &Module, arm: &Arm| {
            module.resolve(module.phi_input(phi, function[arm.blocks.last().copied().unwrap_or(header)].label))
        };
        let fallback = input(builder.module, &arms[0]);
        let mut choices: SmallVec<(Id, Id), 2> =
            arms[1..].iter().map(|arm| (arm.target, input(builder.module, arm))).collect();
        choices.retain(|choice| choice.1 != fallback);
        let (target, value) = choices.pop().unwrap_or((arms[1].target, fallback));
        let lanes = if builder.module.is_at_least(4) { 1 } else { builder.module.lanes(ty) };
        let otherwise = choices.into_iter().fold(fallback, |otherwise, (target, value)| {
            let condition = conditions.get_or_emit(&mut builder, target, lanes);
            builder.op(Op::Select, ty, &[condition, value, otherwise])
        });
        let condition = conditions.get_or_emit(&mut builder, target, lanes);
        let module = &mut *folding_builder.module;
        module.rewrite_ids(phi, Op::Select, &[condition, value, otherwise]);
        module.set_loc(phi, folding_builder.loc);
        if module.op(ty) == Op::TypeBool && !module.is_decorated(phi, Decoration::NonUniform) {
            let value = folding_builder.fold_and_insert(phi, Effect::Speculatable);
            folding_builder.module.replace_with_alias(phi, value);
            has_replaced |= value != phi;
        } else {
            folding_builder.out.push(phi);
        }
    }
    function[header].body = std::mem::take(&mut folding_builder.out);
    let label = function[merge].label;
    folding_builder.module.set_branch(&mut function[header], label);
    has_replaced
}

/// The conditions under which a branch takes its targets, each made once.
struct Conditions {
    branch: Id,
    made: SmallVec<((Id, u32), Id), 2>,
}

impl Conditions {
    /// The condition of the true arm or of a case, in this many lanes.
    fn get_or_emit(&mut self, builder: &mut Builder, target: Id, lanes: u32) -> Id {
        if let Some(&(_, known)) = self.made.iter().find(|made| made.0 == (target, lanes)) {
            return known;
        }
        let (tested, truth) = (
            builder.module.resolve(ConditionalTerminator::new(builder.module, self.branch).tested_value()),
            builder.module.type_bool(),
        );
        let mut condition = tested;
        if lanes > 1 {
            let (scalar, ty) = (self.get_or_emit(builder, target, 1), builder.module.type_vector(truth, lanes));
            condition = builder.op(Op::CompositeConstruct, ty, &[scalar; MAX_LANES as usize][..lanes as usize]);
        } else if builder.module.op(self.branch) == Op::Switch {
            let cases: Vec<(u64, Id)> = builder.module.cases(self.branch).filter(|case| case.1 == target).collect();
            for (position, (literal, _)) in cases.into_iter().enumerate() {
                let literal = builder.module.constant(builder.module.ty(tested), literal);
                let is_equal = builder.op(Op::IEqual, truth, &[tested, literal]);
                condition =
                    if position == 0 { is_equal } else { builder.op(Op::LogicalOr, truth, &[condition, is_equal]) };
            }
        }
        self.made.push(((target, lanes), condition));
        condition
    }
}
