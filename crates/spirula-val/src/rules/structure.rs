//! Structured control flow: constructs, the edges that may leave them, loops and switches.
//!
//! In the graph with edges from each header to its merge block and continue target, a header is the immediate dominator
//! of those blocks and of its cases. So one sweep in reverse postorder gives each block its innermost construct, and
//! each edge is then judged in constant time. Blocks that this graph does not reach are exempt.

use super::calls::Visit;
use crate::prelude::*;
use spirula_ir::{BlockIx, Cfg, Dominators, Function, Id};

const FAMILY: RuleFamily = RuleFamily::Structure;

const NONE: BlockIx = BlockIx(u32::MAX);

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Function,
    Selection,
    Switch,
    Case,
    Loop,
    Continue,
}

#[derive(Clone, Copy)]
struct Construct {
    kind: Kind,
    /// The block with the merge instruction: for a case, the switch's, and for a continue construct, the loop's.
    header: BlockIx,
    /// Its first block.
    entry: BlockIx,
    depth: u32,
    /// The header of the innermost loop around it, or of itself.
    looping: BlockIx,
    /// The merge block of the innermost switch within that loop.
    switch_merge: BlockIx,
    /// Whether it is within the continue construct of that loop.
    continuing: bool,
    /// Whether it is within the continue construct of any loop.
    within_continue: bool,
    /// For a case: the case that it falls through to.
    falls_to: BlockIx,
}

/// What is known of one block.
#[derive(Clone, Copy)]
struct Node {
    merge: BlockIx,
    continue_target: BlockIx,
    /// The header whose merge block it is.
    merges: BlockIx,
    /// Its position in reverse postorder.
    position: u32,
    /// The innermost construct that it is in, but does not head.
    outer: u32,
    /// The innermost construct that its terminator is in.
    inner: u32,
    /// For a loop header: the block with the back edge.
    latch: BlockIx,
    is_case: bool,
    is_fallen_into: bool,
    is_join: bool,
    /// Whether a merge instruction, switch or conditional branch has named it so far.
    is_named: bool,
}

struct Structure<'a, 'm> {
    validator: &'a Validator<'m>,
    function: &'m Function,
    /// The edges that execution can take.
    cfg: &'a Cfg,
    nodes: Vec<Node>,
    constructs: Vec<Construct>,
}

impl<'m> Validator<'m> {
    pub fn check_structure(&self, function: &'m Function, cfg: &Cfg) {
        if function.blocks.len() == 1 && function.blocks[0].merge.is_none() {
            return;
        }
        let module = self.module;
        let node = |block| Node {
            merge: module.merge_target(block).unwrap_or(NONE),
            continue_target: module.continue_target(block).unwrap_or(NONE),
            merges: NONE,
            position: u32::MAX,
            outer: 0,
            inner: 0,
            latch: NONE,
            is_case: false,
            is_fallen_into: false,
            is_join: false,
            is_named: false,
        };
        let nodes = function.blocks.iter().map(node).collect();
        let mut structure = Structure { validator: self, function, cfg, nodes, constructs: Vec::new() };
        if structure.each(function.block_indices(), Structure::claim_merge) && self.shader {
            structure.check();
        }
    }
}

impl Structure<'_, '_> {
    fn label(&self, block: BlockIx) -> u32 {
        self.function[block].label.0
    }

    fn node(&self, block: BlockIx) -> &Node {
        &self.nodes[block.index()]
    }

    fn branch(&self, block: BlockIx) -> Op {
        self.validator.module.op(self.function[block].terminator)
    }

    /// Applies a rule to blocks, and returns whether all kept it. Later rules rely on earlier ones.
    fn each(
        &mut self,
        blocks: impl Iterator<Item = BlockIx>,
        mut rule: impl FnMut(&mut Self, BlockIx) -> Check,
    ) -> bool {
        blocks.fold(true, |kept, block| {
            let outcome = rule(self, block);
            let keeps = outcome.is_ok();
            self.validator.report(self.function[block].terminator.0, outcome);
            kept && keeps
        })
    }

    fn claim_merge(&mut self, header: BlockIx) -> Check {
        let merge = self.node(header).merge;
        if merge != NONE {
            let other = std::mem::replace(&mut self.nodes[merge.index()].merges, header);
            ensure!(
                other == NONE,
                "{} is already the merge block of {}",
                IdOperand(self.label(merge)),
                IdOperand(self.label(other))
            );
        }
        Ok(())
    }

    fn check(&mut self) {
        let graph = Cfg::structural(self.validator.module, self.function);
        let (dominators, order) = (Dominators::new(&graph), graph.reverse_postorder());
        order.iter().zip(0..).for_each(|(block, position)| self.nodes[block.index()].position = position);
        let (kind, header, entry) = (Kind::Function, NONE, BlockIx::ENTRY);
        self.constructs.push(Construct {
            kind,
            header,
            entry,
            depth: 0,
            looping: NONE,
            switch_merge: NONE,
            continuing: false,
            within_continue: false,
            falls_to: NONE,
        });
        if order.len() < self.nodes.len() {
            self.check_unreachable_cycles(&graph);
        }
        let blocks = || order.iter().copied();
        let _ = self.each(blocks(), |s, block| s.back_edges(block).and_then(|()| s.header(block, &dominators)))
            && self.each(blocks(), |s, block| s.enter(block, &dominators))
            && self.each(blocks(), Self::exits)
            && self.each(blocks(), |s, block| s.selection(block).and_then(|()| s.case_order(block)));
        if self.validator.has_mode_anywhere(ExecutionMode::MaximallyReconvergesKHR) {
            self.reconvergence();
        }
    }

    /// Searches the blocks that `graph` does not reach, depth first, for back edges that do not target a loop header.
    fn check_unreachable_cycles(&self, graph: &Cfg) {
        let get_initial_state =
            |node: &Node| if node.position == u32::MAX { Visit::NotStarted } else { Visit::Finished };
        let mut visits: Vec<_> = self.nodes.iter().map(get_initial_state).collect();
        let sources = self.function.block_indices().filter(|&block| graph.preds(block).is_empty());
        let roots: Vec<_> = sources.chain(self.function.block_indices()).collect();
        let mut stack = vec![(NONE, roots.iter())];
        while let Some((block, targets)) = stack.last_mut() {
            let block = *block;
            match targets.next().map(|&target| (target, visits[target.index()])) {
                Some((target, Visit::NotStarted)) => {
                    visits[target.index()] = Visit::OnStack;
                    stack.push((target, graph.succs(target).iter()));
                }
                Some((target, Visit::OnStack)) if self.node(block).merge != target => {
                    self.validator.report(self.function[block].terminator.0, self.check_back_edge(block, target));
                }
                Some(_) => {}
                None => {
                    if let Some(visit) = visits.get_mut(block.index()) {
                        *visit = Visit::Finished;
                    }
                    stack.pop();
                }
            }
        }
    }

    fn check_back_edge(&self, source: BlockIx, target: BlockIx) -> Check {
        ensure!(
            self.node(target).continue_target != NONE,
            "{} branches back to {}, which is not a loop header",
            IdOperand(self.label(source)),
            IdOperand(self.label(target))
        );
        Ok(())
    }

    /// Finds the back edges that end at `block`.
    fn back_edges(&mut self, block: BlockIx) -> Check {
        let Node { position, continue_target, .. } = *self.node(block);
        let later = |source: &&BlockIx| (position..u32::MAX).contains(&self.node(**source).position);
        let mut sources = self.cfg.preds(block).iter().filter(later);
        let (first, more) = (sources.next().copied(), sources.count());
        match first {
            None => ensure!(continue_target == NONE, "the loop {} has no back edge", IdOperand(self.label(block))),
            Some(source) => {
                self.check_back_edge(source, block)?;
                let to = self.label(block);
                ensure!(more == 0, "the loop {} has {} back edges, not one", IdOperand(to), more + 1);
                self.nodes[block.index()].latch = source;
            }
        }
        Ok(())
    }

    /// Checks that a header dominates the blocks that belong to it.
    fn header(&mut self, block: BlockIx, dominators: &Dominators) -> Check {
        let Node { merge, continue_target, latch, .. } = *self.node(block);
        if merge == NONE {
            return Ok(());
        }
        let (header, heads) = (self.label(block), |other| dominators.idom(other) == Some(block));
        ensure!(
            heads(merge),
            "{} does not dominate its merge block {}",
            IdOperand(header),
            IdOperand(self.label(merge))
        );
        if continue_target != NONE {
            let (target, source) = (self.label(continue_target), self.label(latch));
            ensure!(
                continue_target == block || heads(continue_target),
                "{} does not dominate its continue target {}",
                IdOperand(header),
                IdOperand(target)
            );
            ensure!(
                dominators.dominates(continue_target, latch),
                "the continue target {} does not dominate the back edge from {}",
                IdOperand(target),
                IdOperand(source)
            );
            ensure!(
                continue_target != block || latch == block,
                "a loop that is its own continue target must be one block"
            );
        }
        if self.branch(block) == Op::Switch {
            for &case in self.cfg.succs(block).iter().filter(|&&case| case != merge) {
                ensure!(
                    heads(case),
                    "the switch {} does not dominate its case {}",
                    IdOperand(header),
                    IdOperand(self.label(case))
                );
                self.nodes[case.index()].is_case = true;
            }
        }
        Ok(())
    }

    /// Gives a block its constructs. Its immediate dominator already has them.
    fn enter(&mut self, block: BlockIx, dominators: &Dominators) -> Check {
        let Node { merge, continue_target, is_case, .. } = *self.node(block);
        let outer = match dominators.idom(block).map(|dominator| (dominator, *self.node(dominator))) {
            None => 0,
            Some((_, above)) if above.merge == block => above.outer,
            Some((header, above)) if above.continue_target == block => {
                self.open(above.inner, Kind::Continue, header, block)
            }
            Some((header, above)) if is_case => self.open(above.inner, Kind::Case, header, block),
            Some((_, above)) => above.inner,
        };
        let inner = match () {
            () if merge == NONE => outer,
            () if continue_target == block => self.open(outer, Kind::Continue, block, block),
            () if continue_target != NONE => self.open(outer, Kind::Loop, block, block),
            () if self.branch(block) == Op::Switch => self.open(outer, Kind::Switch, block, block),
            () => self.open(outer, Kind::Selection, block, block),
        };
        (self.nodes[block.index()].outer, self.nodes[block.index()].inner) = (outer, inner);
        let limit = self.validator.options.limits.control_flow_nesting_depth;
        let (depth, above) = (self.constructs[inner as usize].depth, self.constructs[outer as usize].depth);
        ensure!(
            depth <= limit || above > limit,
            "control flow may nest at most {limit} deep; raise that with --max-control-flow-nesting-depth"
        );
        Ok(())
    }

    fn open(&mut self, parent: u32, kind: Kind, header: BlockIx, entry: BlockIx) -> u32 {
        let parent = self.constructs[parent as usize];
        let mut construct = Construct {
            kind,
            header,
            entry,
            depth: parent.depth + u32::from(header == entry),
            falls_to: NONE,
            ..parent
        };
        match kind {
            Kind::Loop | Kind::Continue => {
                construct.within_continue |= kind == Kind::Continue;
                (construct.looping, construct.switch_merge, construct.continuing) =
                    (header, NONE, kind == Kind::Continue);
            }
            Kind::Switch => construct.switch_merge = self.node(header).merge,
            _ => {}
        }
        self.constructs.push(construct);
        self.constructs.len() as u32 - 1
    }

    /// Checks the edges from a block.
    fn exits(&mut self, block: BlockIx) -> Check {
        let inner = self.node(block).inner;
        let construct = self.constructs[inner as usize];
        let looping = (construct.looping != NONE).then(|| *self.node(construct.looping));
        let latch = looping.is_some_and(|looping| looping.latch == block);
        let targets = self.cfg.succs(block);
        ensure!(
            !(construct.within_continue && targets.is_empty()),
            "a continue construct must lead to its back edge, not end here"
        );
        for &target in targets {
            if self.node(target).outer == inner {
                continue;
            }
            let (to, landing) = (self.label(target), self.constructs[self.node(target).outer as usize]);
            let to_case = landing.kind == Kind::Case && landing.entry == target && landing.header == construct.header;
            let leaves_loop = looping.is_some_and(|looping| match construct.continuing {
                true => {
                    latch
                        && construct.kind == Kind::Continue
                        && (target == construct.looping || target == looping.merge)
                }
                false => target == looping.merge || target == looping.continue_target,
            });
            if to_case && construct.kind == Kind::Case {
                self.fall_through(construct.entry, target)?;
            } else {
                let merges = matches!(construct.kind, Kind::Selection | Kind::Switch | Kind::Case)
                    && (target == self.node(construct.header).merge || target == construct.switch_merge);
                ensure!(
                    to_case || merges || leaves_loop,
                    "the branch to {} is not a structured exit from {}",
                    IdOperand(to),
                    self.describe(construct)
                );
            }
        }
        Ok(())
    }

    #[cold]
    fn describe(&self, construct: Construct) -> impl std::fmt::Display {
        let kind = match construct.kind {
            Kind::Function => "the body of the function",
            Kind::Selection => "selection",
            Kind::Switch => "switch",
            Kind::Case => "case",
            Kind::Loop => "loop",
            Kind::Continue => "continue construct",
        };
        let label = self.label(construct.entry);
        std::fmt::from_fn(move |f| match construct.kind {
            Kind::Function => f.write_str(kind),
            _ => write!(f, "the {kind} that starts at {}", IdOperand(label)),
        })
    }

    fn fall_through(&mut self, case: BlockIx, target: BlockIx) -> Check {
        let construct = self.node(case).outer as usize;
        let previous = std::mem::replace(&mut self.constructs[construct].falls_to, target);
        if previous != target {
            ensure!(previous == NONE, "the case {} falls through to more than one other", IdOperand(self.label(case)));
            let again = std::mem::replace(&mut self.nodes[target.index()].is_fallen_into, true);
            ensure!(!again, "more than one case falls through to {}", IdOperand(self.label(target)));
        }
        Ok(())
    }

    /// Checks that a branch with two ways on is declared as a selection.
    fn selection(&mut self, block: BlockIx) -> Check {
        let Node { merge, continue_target, .. } = *self.node(block);
        for named in [merge, continue_target].into_iter().filter(|&named| named != NONE) {
            self.nodes[named.index()].is_named = true;
        }
        let branch = self.branch(block);
        if branch == Op::Branch {
            return Ok(());
        }
        let targets = self.cfg.succs(block).iter();
        let fresh = targets.filter(|target| !std::mem::replace(&mut self.nodes[target.index()].is_named, true)).count();
        let declared = merge != NONE && continue_target == NONE;
        ensure!(declared || branch != Op::Switch, "a switch needs an OpSelectionMerge");
        ensure!(declared || fresh < 2, "a branch with two ways on needs an OpSelectionMerge");
        Ok(())
    }

    /// Checks that each case that falls through is listed right before its target.
    fn case_order(&self, block: BlockIx) -> Check {
        if self.branch(block) != Op::Switch {
            return Ok(());
        }
        let module = self.validator.module;
        let targets = || module.targets(self.function[block].terminator).map(|label: Id| module.block_of(label));
        let falls_to = |case: BlockIx| {
            let construct = &self.constructs[self.node(case).outer as usize];
            if construct.kind == Kind::Case && construct.header == block { construct.falls_to } else { NONE }
        };
        let default = targets().next().unwrap_or(NONE);
        let default_is_listed = targets().skip(1).any(|case| case == default);
        for (case, next) in targets().skip(1).zip(targets().skip(2).chain([NONE])).filter(|(case, next)| case != next) {
            let target = falls_to(case);
            let target = if target == default && !default_is_listed { falls_to(default) } else { target };
            ensure!(
                target == NONE || target == next,
                "the case {} falls through to {}, so it must be listed right before it",
                IdOperand(self.label(case)),
                IdOperand(self.label(target))
            );
        }
        Ok(())
    }

    /// Forbids maximal reconvergence if paths join at a block that no instruction declares as a join.
    fn reconvergence(&mut self) {
        for block in self.function.block_indices() {
            let Node { merge, continue_target, .. } = *self.node(block);
            let cases = if self.branch(block) == Op::Switch { self.cfg.succs(block) } else { &[] };
            let header = if continue_target == NONE { NONE } else { block };
            for join in [merge, continue_target, header].iter().chain(cases).filter(|&&join| join != NONE) {
                self.nodes[join.index()].is_join = true;
            }
        }
        for block in self.function.block_indices() {
            if self.cfg.preds(block).len() > 1 && !self.node(block).is_join {
                let what = "under maximal reconvergence, paths can join only where a merge or a switch says so";
                self.validator.forbid(self.label(block), stage::MAXIMAL_RECONVERGENCE, what);
            }
        }
    }
}
