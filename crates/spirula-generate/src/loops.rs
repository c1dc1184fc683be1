//! Loops of every shape. Each has a counter, and a test of it that every trip passes, so each ends within a few trips.

use crate::blocks::Phi;
use crate::flow::Context;
use crate::{Generator, Id, Value};

/// How often one block may run in one call.
const MAX_REPEATS: u32 = 50;
const MAX_TRIPS: u32 = 4;

/// Where the counter is tested.
#[derive(Clone, Copy, PartialEq)]
enum Test {
    Header,
    /// In a block of the body, by a conditional branch with no merge.
    Body,
    /// By an `if` in the body, that breaks or returns.
    Selection,
    Latch,
    /// At the end of a loop of one block, which is its own continue target.
    OneBlock,
}

struct Counter {
    value: Value,
    /// Where it is kept, unless it is a phi.
    variable: Option<Value>,
    next: Id,
    step: i64,
    limit: Value,
}

impl Generator {
    pub fn counted_loop(&mut self, outer: Context) {
        if self.body.repeats * MAX_TRIPS > MAX_REPEATS {
            return;
        }
        let tests = [Test::Header, Test::Header, Test::Body, Test::Selection, Test::Latch, Test::OneBlock];
        let (test, counter) = (self.rng.pick(&tests), self.open_header());
        let (header, merge, first) = (self.block().label, self.id(), self.id());
        let target = if test == Test::OneBlock { header } else { self.id() };
        let control = self.rng.word("None None Unroll Unroll Unroll DontUnroll");
        let declaration = format!("OpLoopMerge {merge} {target} {control}");
        let latch = Context { depth: outer.depth + 1, in_continue: true, ..Context::default() };
        let body =
            Context { loop_merge: Some(merge), continue_target: Some(target), in_continue: outer.in_continue, ..latch };
        self.body.repeats *= MAX_TRIPS;
        self.body.counters.push(counter.value);
        if self.rng.percent(30) {
            self.straight_code();
        }

        let scope = self.body.scope.clone();
        if test == Test::OneBlock {
            self.straight_code();
            self.close_loop(&counter, header, merge, true, Some(declaration));
        } else {
            let has_body = matches!(test, Test::Body | Test::Selection) || self.rng.percent(85);
            self.end_header(test, &counter, [if has_body { first } else { target }, target, merge], declaration);
            if has_body {
                self.open(first, &[]);
                self.test_in_body(test, &counter, body);
                self.arm(body, 4, target, 12);
            }
            self.open(target, &scope);
            if self.rng.percent(35) {
                self.statements(latch, 2);
            }
            self.close_loop(&counter, header, merge, test == Test::Latch, None);
        }
        self.body.counters.pop();
        self.body.repeats /= MAX_TRIPS;
        self.open_merge(merge, &scope, outer);
    }

    fn straight_code(&mut self) {
        match self.rng.below(3) {
            0 => self.call_something(),
            1 => self.assign(),
            _ => self.observe_something(),
        }
    }

    /// Starts the header. A block that has no code yet, such as a merge block, may become it.
    fn open_header(&mut self) -> Counter {
        let is_fresh = !self.block().has_code && self.body.is_reachable && self.body.blocks.len() > 1;
        let is_reused = is_fresh && self.rng.percent(70);
        let ty = if self.rng.percent(70) { self.types.uint } else { self.any_int(1) };
        let (step, trips) = (self.rng.pick(&[1, 1, 1, 2, -1]), i64::from(self.rng.below(MAX_TRIPS)));
        let start = if step < 0 { 6 } else { self.rng.below(2).into() };
        let (first, mut limit) = (self.number(ty, start), self.number(ty, start + step * trips));
        if !is_reused && step == 1 && self.rng.percent(25) {
            let (any, mask) = (self.value(ty, 1), self.number(ty, 2));
            let extra = self.emit("BitwiseAnd", ty, format!("{any} {mask}"));
            limit = self.emit("IAdd", ty, format!("{extra} {first}"));
        }
        let variable = (!is_reused && self.rng.percent(40)).then(|| self.variable(ty, None));
        variable.into_iter().for_each(|variable| self.line(format!("OpStore {variable} {first}")));
        if !is_reused {
            let header = self.id();
            self.branch(header);
            self.open(header, &[]);
        }
        let (phis, next) = (self.rng.below(3), self.id());
        self.add_phis(phis);
        let value = match variable {
            Some(variable) => self.emit("Load", ty, format!("{variable}")),
            None => {
                let value = Value { id: self.id(), ty };
                self.block().phis.push(Phi { value, counts: Some((first, Value { id: next, ty })) });
                self.body.scope.push(value);
                value
            }
        };
        Counter { value, variable, next, step, limit }
    }

    /// Whether another trip is due.
    fn goes_on(&mut self, counter: &Counter) -> Value {
        let ops =
            if counter.step > 0 { "ULessThan SLessThan INotEqual" } else { "UGreaterThan SGreaterThan INotEqual" };
        let (op, bool) = (self.rng.word(ops), self.types.bool);
        let test = self.emit(op, bool, format!("{} {}", counter.value, counter.limit));
        if self.rng.percent(80) {
            return test;
        }
        let other = self.condition();
        self.emit("LogicalAnd", bool, format!("{other} {test}"))
    }

    fn end_header(&mut self, test: Test, counter: &Counter, labels: [Id; 3], declaration: String) {
        let [first, target, merge] = labels;
        let other = match test {
            Test::Header => Some(merge),
            Test::Latch if first != target && self.rng.percent(15) => Some(target),
            _ => self.rng.percent(15).then_some(merge),
        };
        if let Some(other) = other {
            let condition = if test == Test::Header { self.goes_on(counter) } else { self.condition() };
            self.fork(condition, first, other, Some(declaration));
        } else {
            self.line(declaration);
            self.branch(first);
        }
    }

    fn test_in_body(&mut self, test: Test, counter: &Counter, body: Context) {
        let (Test::Body | Test::Selection, Some(merge)) = (test, body.loop_merge) else { return };
        if self.rng.percent(30) {
            self.statements(Context { continue_target: None, ..body }, 2);
        }
        if !self.body.is_open {
            return;
        }
        let (condition, rest, out) = (self.goes_on(counter), self.id(), self.id());
        if test == Test::Body {
            self.fork(condition, rest, merge, None);
        } else {
            self.fork(condition, rest, out, Some(format!("OpSelectionMerge {rest} None")));
            self.open(out, &[]);
            if self.rng.percent(40) {
                self.straight_code();
            }
            if !body.in_continue && self.rng.percent(30) { self.leave_function() } else { self.branch(merge) }
        }
        self.open(rest, &[]);
    }

    /// Steps the counter and branches back.
    fn close_loop(&mut self, counter: &Counter, header: Id, merge: Id, tests: bool, declaration: Option<String>) {
        let Counter { value, next, .. } = *counter;
        let step = self.number(value.ty, counter.step);
        self.line(format!("{next} = OpIAdd {} {value} {step}", value.ty));
        counter.variable.into_iter().for_each(|variable| self.line(format!("OpStore {variable} {next}")));
        if tests || self.rng.percent(15) {
            let condition = if tests { self.goes_on(counter) } else { self.condition() };
            self.fork(condition, header, merge, declaration);
        }
        self.branch(header);
    }
}
