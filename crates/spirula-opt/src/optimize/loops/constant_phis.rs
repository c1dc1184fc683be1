//! Optimistic constant propagation around loops.
//!
//! The simplifier treats each phi of a loop header as unknown. This step assumes that the phi keeps its first value,
//! evaluates the function under that assumption, and checks it on the feasible back edges. A phi that fails is unknown
//! in the next pass. The number of passes is bounded, so the cost is linear in the function.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use spirula_grammar::Op;
use spirula_ir::scalar::Value;
use spirula_ir::views::{CondBranch, Switch};
use spirula_ir::{Block, BlockIx, Cfg, Effect, EpochMap, Function, Id, Module};

use crate::analysis::ModuleInfo;
use crate::optimize::fold::constants;
use crate::optimize::runner::{Changes, FunctionContext, Optimizer};

const MAX_PASSES: usize = 4;

/// Replaces each phi of a loop header that always has the same constant value.
pub fn propagate_loop_constants(context: &mut FunctionContext) -> Changes {
    let (module, function, cfg, Optimizer { info, table_storage, .. }) = context.split();
    let headers: Vec<BlockIx> = function.block_indices().filter(|&block| module.is_loop(&function[block])).collect();
    let headers = || headers.iter().copied();
    let mut assumed: FxHashSet<Id> = headers()
        .flat_map(|header| function[header].phis.iter().map(move |&phi| (header, phi)))
        .filter(|&(header, phi)| may_be_constant(module, header, phi))
        .map(|(_, phi)| phi)
        .collect();
    for _ in 0..MAX_PASSES {
        if !assumed.iter().any(|&phi| module.ids(phi).any(|input| module.is_const(input))) {
            break;
        }
        let (indices, exits) = (table_storage.borrow::<u32>(), vec![Exit::Unreached; function.blocks.len()]);
        let mut evaluator = Evaluator { module, info, cfg, indices, values: Vec::new(), exits };
        function.block_indices().for_each(|block| evaluator.evaluate_block(function, block, &assumed));
        let (mut constant_phis, mut is_stable) = (Vec::new(), true);
        assumed.clear();
        for header in headers() {
            for &phi in &function[header].phis {
                let Some(value) = evaluator.get_value(phi) else { continue };
                if evaluator.join_inputs(phi, function[header].label).as_ref() == Some(&value) {
                    assumed.insert(phi);
                    constant_phis.push((phi, value));
                } else {
                    is_stable = false;
                }
            }
            // Fewer assumptions may make this loop reachable.
            if evaluator.exits[header.index()] == Exit::Unreached {
                assumed.extend(&function[header].phis);
            }
        }
        if is_stable {
            for (phi, value) in &constant_phis {
                let constant = constants::make_constant(module, module.ty(*phi), &value.lanes);
                module.replace_with_alias(*phi, constant);
            }
            return (Changes::ALIASES | Changes::ENABLES_SIMPLIFICATION).when(!constant_phis.is_empty());
        }
    }
    Changes::empty()
}

/// A quick test that rejects counters and sums: values that every iteration changes.
fn may_be_constant(module: &Module, header: BlockIx, phi: Id) -> bool {
    let is_accumulated = |&[value, label]: &[Id; 2]| {
        module.block_of(label) >= header
            && matches!(module.op(value), Op::IAdd | Op::ISub | Op::FAdd | Op::FSub)
            && (module.left_operand(value) == phi || matches!(module.op(value), Op::FAdd | Op::FSub))
    };
    !module.phi_inputs(phi).iter().any(is_accumulated)
}

/// The feasible edges out of a block.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Unreached,
    Only(Id),
    All,
}

struct Evaluator<'a> {
    module: &'a Module,
    info: &'a ModuleInfo,
    cfg: &'a Cfg,
    /// The index in `values` of each instruction whose value is known.
    indices: EpochMap<'a, u32>,
    values: Vec<Value>,
    exits: Vec<Exit>,
}

impl Evaluator<'_> {
    fn get_value(&self, id: Id) -> Option<Value> {
        match self.indices.get(id) {
            Some(index) => Some(self.values[index as usize].clone()),
            None => self.module.is_const(id).then(|| constants::get_constant_value(self.module, id))?,
        }
    }

    fn set_value(&mut self, id: Id, value: Option<Value>) {
        if let Some(value) = value {
            self.indices.set(id, self.values.len() as u32);
            self.values.push(value);
        }
    }

    fn is_feasible(&self, from: BlockIx, to: Id) -> bool {
        [Exit::All, Exit::Only(to)].contains(&self.exits[from.index()])
    }

    /// The value that `phi`, in the block `label`, has on all feasible edges from the blocks evaluated so far.
    fn join_inputs(&self, phi: Id, label: Id) -> Option<Value> {
        let inputs = self.module.phi_inputs(phi).iter();
        let mut values = inputs
            .filter(|input| self.is_feasible(self.module.block_of(input[1]), label))
            .map(|input| self.get_value(input[0]));
        let first = values.next()??;
        values.all(|value| value.as_ref() == Some(&first)).then_some(first)
    }

    fn evaluate_block(&mut self, function: &Function, index: BlockIx, assumed: &FxHashSet<Id>) {
        let (module, block) = (self.module, &function[index]);
        if index != BlockIx::ENTRY && !self.cfg.preds(index).iter().any(|&pred| self.is_feasible(pred, block.label)) {
            return;
        }
        let is_header = self.cfg.preds(index).last().is_some_and(|&pred| pred >= index);
        for &phi in block.phis.iter().filter(|phi| !is_header || assumed.contains(phi)) {
            self.set_value(phi, self.join_inputs(phi, block.label));
        }
        for &id in &block.body {
            // The simplifier has folded whatever depends on constants alone.
            if module.ids(id).any(|operand| self.indices.get(operand).is_some()) {
                self.set_value(id, self.evaluate_instruction(id));
            }
        }
        self.exits[index.index()] = self.find_only_target(block).map_or(Exit::All, Exit::Only);
    }

    fn evaluate_instruction(&self, id: Id) -> Option<Value> {
        let module = self.module;
        let (_, arguments) = constants::decode_operation(module, id).filter(|_| module.effect(id) <= Effect::Pure)?;
        let operands: SmallVec<Option<Value>, 3> = arguments.iter().map(|&argument| self.get_value(argument)).collect();
        constants::evaluate_partially(module, self.info, id, &operands)
    }

    fn find_only_target(&self, block: &Block) -> Option<Id> {
        let (module, branch) = (self.module, block.terminator);
        let get_bits = |id| self.get_value(id)?.lanes.first().copied();
        if let Some(branch) = CondBranch::try_new(module, branch) {
            return Some(branch.get_label(get_bits(branch.condition())? != 0));
        }
        let switch = Switch::try_new(module, branch)?;
        Some(constants::select_case(module, branch, get_bits(switch.selector())?))
    }
}
