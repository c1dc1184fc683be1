//! Statements, selections, and every way out of a construct that the structured rules allow.

use crate::{Generator, Id, Stage, list};

/// How deep constructs nest.
const MAX_DEPTH: u32 = 5;

pub type Statement = fn(&mut Generator, Context);

/// Where a statement may branch to.
#[derive(Clone, Copy, Default)]
pub struct Context {
    pub depth: u32,
    pub loop_merge: Option<Id>,
    pub continue_target: Option<Id>,
    pub switch_merge: Option<Id>,
    /// The merge of the `if`, or the next case of the switch, that the statement lies directly in.
    pub onward: Option<Id>,
    /// Within a continue construct every path must lead to the back edge.
    pub in_continue: bool,
}

impl Context {
    fn exits(self) -> Vec<Id> {
        [self.loop_merge, self.continue_target, self.switch_merge, self.onward].into_iter().flatten().collect()
    }

    fn nested(self, onward: Option<Id>) -> Context {
        Context { depth: self.depth + 1, onward, ..self }
    }
}

impl Generator {
    /// Gives each kind of statement a weight for this module.
    pub fn choose_statements(&mut self) {
        let straight: [Statement; 9] = [
            |this, _| this.observe_something(),
            |this, _| this.assign(),
            |this, _| _ = this.declare_local(),
            |this, _| this.copy_memory(),
            |this, _| this.call_something(),
            |this, _| this.synchronize(),
            |this, _| this.keep_pointer(),
            |this, _| this.keep_handle(),
            |this, _| this.use_feature(),
        ];
        let structured: [Statement; 5] =
            [Self::selection, Self::switch, Self::counted_loop, Self::conditional_exit, Self::guarded_division];
        self.statements = vec![straight[0], straight[0], straight[1]];
        for &statement in straight.iter().chain(structured.iter().filter(|_| self.stage != Stage::Kernel)) {
            let weight = self.rng.pick(&[0, 1, 1, 2, 5]);
            self.statements.extend(std::iter::repeat_n(statement, weight));
        }
    }

    /// Up to `most` statements. The block may have ended afterwards.
    pub fn statements(&mut self, context: Context, most: u32) {
        for _ in 0..self.rng.below(most + 1) {
            self.statement(context);
        }
    }

    pub fn statement(&mut self, context: Context) {
        if self.body.is_open && self.body.fuel > 0 && context.depth <= MAX_DEPTH {
            self.body.fuel -= 1;
            self.body.cost += self.body.repeats;
            self.mark_line();
            self.rng.pick(&self.statements)(self, context);
        }
    }

    /// Statements, and then a branch to `next` or some other way out.
    pub fn arm(&mut self, context: Context, most: u32, next: Id, exit_chance: u32) {
        self.statements(context, most);
        if self.body.is_open && self.rng.percent(exit_chance) {
            self.exit(context, next);
        }
        self.branch(next);
    }

    fn exit(&mut self, context: Context, next: Id) {
        let exits = context.exits();
        if !context.in_continue && (exits.is_empty() || self.rng.percent(35)) {
            self.leave_function();
            if self.rng.percent(10) {
                let (stray, scope) = (self.id(), self.body.scope.clone());
                self.open(stray, &scope);
                self.observe_something();
                if self.rng.percent(50) { self.leave_function() } else { self.end("OpUnreachable".into(), &[]) }
            }
        } else if !exits.is_empty() {
            let target = self.rng.pick(&exits);
            if target != next && self.rng.percent(30) {
                let condition = self.condition();
                self.fork(condition, target, next, None);
            }
            self.branch(target);
        }
    }

    /// A break, continue, fall-through or early end of an `if`, by a conditional branch with no merge.
    fn conditional_exit(&mut self, context: Context) {
        let Some(target) = self.rng.recent(&context.exits()) else { return };
        let (condition, next) = (self.condition(), self.id());
        self.fork(condition, target, next, None);
        self.open(next, &[]);
    }

    fn selection(&mut self, context: Context) {
        let (condition, merge, exits) = (self.condition(), self.id(), context.exits());
        let exits: Vec<Id> = exits.into_iter().filter(|&exit| Some(exit) != context.onward).collect();
        let (first, own) = (self.id(), self.id());
        let second = match self.rng.below(20) {
            0 if self.allows_equal_targets() => first,
            1 | 2 if !exits.is_empty() => self.rng.pick(&exits),
            3..=10 => merge,
            _ => own,
        };
        let control = self.rng.word("None None None Flatten DontFlatten");
        self.fork(condition, first, second, Some(format!("OpSelectionMerge {merge} {control}")));
        let scope = self.body.scope.clone();
        for label in [first].into_iter().chain((second == own).then_some(own)) {
            self.open(label, &[]);
            if self.rng.percent(25) {
                let ty = self.any_type();
                self.value(ty, 1);
                self.branch(merge);
            }
            self.arm(context.nested(Some(merge)), 3, merge, 30);
        }
        self.open_merge(merge, &scope, context);
    }

    /// Starts a merge block. One that nothing reaches is a stub, or holds dead code.
    pub fn open_merge(&mut self, merge: Id, scope: &[crate::Value], context: Context) {
        self.open(merge, scope);
        if !self.has_edges(merge) && !context.in_continue && self.rng.percent(70) {
            self.end("OpUnreachable".into(), &[]);
        }
    }

    fn switch(&mut self, context: Context) {
        let (ty, merge) = (self.any_int(1), self.id());
        let (any, mask) = (self.value(ty, 1), self.number(ty, 7));
        let selector = self.emit("BitwiseAnd", ty, format!("{any} {mask}"));
        let labels: Vec<Id> = (0..=self.rng.below(4)).map(|_| self.id()).collect();
        let default = if self.rng.percent(30) { merge } else { self.rng.pick(&labels) };
        let mut literals = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 100, 127];
        self.rng.0.shuffle(&mut literals[..9]);
        let mut targets = Vec::new();
        for &label in &labels {
            let count = if label == default { self.rng.pick(&[0, 0, 1]) } else { self.rng.pick(&[1, 1, 2]) };
            targets.extend(std::iter::repeat_n(label, count));
        }
        targets.extend(self.rng.percent(15).then_some(merge));
        let mut cases = list(literals.iter().zip(&targets).map(|(literal, label)| format!("{literal} {label}")));
        // The mask keeps the selector from this case.
        let impossible = (!context.in_continue && self.rng.percent(8)).then(|| self.id());
        cases.extend(impossible.map(|label| format!(" 64 {label}")));
        targets.extend([default].into_iter().chain(impossible));
        self.line(format!("OpSelectionMerge {merge} None"));
        self.end(format!("OpSwitch {selector} {default}{cases}"), &targets);

        let scope = self.body.scope.clone();
        for (at, &label) in labels.iter().enumerate() {
            let next = labels.get(at + 1).copied().filter(|_| self.rng.percent(35));
            self.open(label, &[]);
            self.arm(Context { switch_merge: Some(merge), ..context.nested(next) }, 2, next.unwrap_or(merge), 25);
        }
        if let Some(label) = impossible {
            self.open(label, &[]);
            self.end("OpUnreachable".into(), &[]);
        }
        self.open_merge(merge, &scope, context);
    }

    /// A division that is undefined if it is moved out of its `if`.
    fn guarded_division(&mut self, _: Context) {
        let uint = self.types.uint;
        let (dividend, divisor, zero) = (self.value(uint, 1), self.value(uint, 1), self.uint(0));
        let condition = self.emit("INotEqual", self.types.bool, format!("{divisor} {zero}"));
        let (guarded, merge) = (self.id(), self.id());
        self.fork(condition, guarded, merge, Some(format!("OpSelectionMerge {merge} None")));
        self.open(guarded, &[]);
        self.emit("UDiv", uint, format!("{dividend} {divisor}"));
        self.branch(merge);
        self.open(merge, &[]);
    }

    /// Blocks that branch to one another at will, as only a kernel's may. Loops need not be reducible, nor end.
    pub fn tangle(&mut self) {
        let labels: Vec<Id> = (0..2 + self.rng.below(8)).map(|_| self.id()).collect();
        self.branch(labels[0]);
        let scope = self.body.scope.clone();
        for (at, &label) in labels.iter().enumerate() {
            self.open(label, &scope);
            // An edge that is still to come may pass by every block but the entry.
            let phis: Vec<_> = self.block().phis.iter().map(|phi| phi.value).collect();
            self.body.scope = [&scope[..], &phis].concat();
            self.statements(Context::default(), 3);
            let Some(&next) = labels.get(at + 1) else { break };
            let (other, third) = (self.rng.pick(&labels), self.rng.pick(&labels));
            match self.rng.below(8) {
                0 if self.has_edges(next) => self.leave_function(),
                1 | 2 if self.has_edges(next) => self.branch(other),
                3 => {
                    let selector = self.value(self.types.uint, 1);
                    self.end(format!("OpSwitch {selector} {other} 0 {next} 1 {third}"), &[other, next, third]);
                }
                4.. if other != next => {
                    let condition = self.condition();
                    self.fork(condition, next, other, None);
                }
                _ => self.branch(next),
            }
        }
    }
}
