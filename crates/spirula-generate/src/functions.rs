//! Functions, calls and returns. A function calls only those written before it, and only while the run stays short.

use crate::blocks::Body;
use crate::flow::Context;
use crate::types::Type;
use crate::{Generator, Id, Stage, Value, list};

/// About the most statements that one call site may run.
const MAX_CALL_COST: u32 = 400;

#[derive(Clone)]
pub struct Callee {
    id: Id,
    result: Id,
    params: Vec<Id>,
    cost: u32,
}

impl Generator {
    pub fn write_functions(&mut self) {
        for _ in 0..self.rng.pick(&[0, 1, 1, 2, 3, 4]) {
            let result = match self.rng.below(8) {
                0 | 1 => Some(self.types.void),
                2 => self.handle_type().or(self.features.variable_pointer),
                _ => None,
            };
            let result = result.unwrap_or_else(|| self.any_type());
            let params = (0..self.rng.below(4)).map(|_| self.parameter_type()).collect();
            let id = self.id();
            self.function(Callee { id, result, params, cost: 0 });
        }
        for id in self.interface.entry_points.clone() {
            self.function(Callee { id, result: self.types.void, params: Vec::new(), cost: 0 });
        }
    }

    fn parameter_type(&mut self) -> Id {
        let ty = self.any_type();
        match (self.rng.below(10), self.rng.recent(&self.interface.variables)) {
            (0..=2, _) => self.ty(Type::Pointer("Function", ty)),
            (3, Some(global)) if self.pointee(global.ty).is_some_and(|(class, _)| class == "Private") => global.ty,
            (4 | 5, _) => self.handle_type().unwrap_or(ty),
            (6, _) => self.features.variable_pointer.unwrap_or(ty),
            _ => ty,
        }
    }

    fn function(&mut self, callee: Callee) {
        let Callee { id, result, .. } = callee;
        let is_main = self.interface.entry_points.contains(&id);
        let ty = self.intern(format!("OpTypeFunction {result}{}", list(&callee.params)));
        let control = if is_main { "None" } else { self.rng.word("None None None None None Inline DontInline") };
        self.code.push(format!("{id} = OpFunction {result} {control} {ty}"));
        let mut scope = self.interface.variables.clone();
        for &ty in &callee.params {
            let param = Value { id: self.id(), ty };
            self.code.push(format!("{param} = OpFunctionParameter {ty}"));
            if matches!(self.pointee(ty), Some(("Function" | "Private" | "StorageBuffer", _))) {
                self.decorate(param.id, "Aliased");
            }
            self.decorate_at_random(param);
            scope.push(param);
        }
        let fuel = 2 + self.rng.below(if is_main { 24 } else { 14 });
        self.body = Body::default();
        (self.body.result, self.body.fuel, self.body.repeats, self.body.roots) = (result, fuel, 1, scope.clone());
        let entry = self.id();
        self.open(entry, &scope);
        self.describe_function(id, &scope[self.interface.variables.len()..]);
        if is_main {
            self.start_main();
        }
        if self.features.variable_pointer.is_some() {
            // Every phi of pointers then has an input to take.
            let pointer = self.output_word();
            self.body.scope.push(pointer);
        }
        if self.stage == Stage::Kernel {
            self.declare_local();
            self.tangle();
        }
        if !is_main && self.stage != Stage::Kernel && self.rng.percent(40) {
            self.emit_guard_returns(&scope[self.interface.variables.len()..]);
        }
        for _ in 0..fuel {
            self.statement(Context::default());
            if is_main && self.body.is_open && self.rng.percent(20) {
                self.call_something();
            }
        }
        if self.body.is_open {
            (0..2).for_each(|_| self.observe_something());
            self.return_something();
        }
        self.callees.extend((!is_main).then_some(Callee { cost: self.body.cost + 1, ..callee }));
        self.write_blocks();
        self.code.push("OpFunctionEnd".into());
    }

    /// A few `if`s that return, on conditions that constant arguments decide if there is an integer parameter.
    fn emit_guard_returns(&mut self, params: &[Value]) {
        let (uint, bool) = (self.types.uint, self.types.bool);
        for _ in 0..=self.rng.below(3) {
            let holds_integer =
                |param: &&Value| self.contains(self.pointee(param.ty).map_or(param.ty, |(_, ty)| ty), uint);
            let condition = match params.iter().find(holds_integer).copied() {
                Some(mut value) => {
                    if let Some((_, ty)) = self.pointee(value.ty) {
                        value = self.hidden("Load", ty, format!("{value}"));
                    }
                    if value.ty != uint {
                        let path = list(self.path(value.ty, uint));
                        value = self.hidden("CompositeExtract", uint, format!("{value}{path}"));
                    }
                    let limit = self.constant(uint);
                    self.hidden("ULessThan", bool, list([value, limit]))
                }
                None => self.condition(),
            };
            let (guarded, merge) = (self.id(), self.id());
            self.fork(condition, guarded, merge, Some(format!("OpSelectionMerge {merge} None")));
            self.open(guarded, &[]);
            (0..self.rng.below(4)).for_each(|_| self.observe_something());
            self.return_something();
            self.open(merge, &[]);
        }
    }

    pub fn leave_function(&mut self) {
        if self.stage == Stage::Fragment && self.rng.percent(25) {
            self.end(if self.minor == 6 { "OpTerminateInvocation" } else { "OpKill" }.into(), &[]);
        } else {
            self.return_something();
        }
    }

    fn return_something(&mut self) {
        let (ty, void) = (self.body.result, self.types.void);
        let terminator = if ty == void { "OpReturn".into() } else { format!("OpReturnValue {}", self.argument(ty)) };
        self.end(terminator, &[]);
    }

    pub fn call_something(&mut self) {
        let result = self.call(None).filter(|result| self.types.pool.contains(&result.ty));
        if let Some(result) = result.filter(|_| self.rng.percent(60)) {
            self.observe(result);
        }
    }

    /// Calls a function, one with this result type if it is given.
    pub fn call(&mut self, result: Option<Id>) -> Option<Value> {
        let fits = |callee: &Callee| {
            result.is_none_or(|ty| ty == callee.result) && callee.cost * self.body.repeats <= MAX_CALL_COST
        };
        let fitting: Vec<&Callee> = self.callees.iter().filter(|callee| fits(callee)).collect();
        let callee = self.rng.recent(&fitting)?.clone();
        self.body.cost += callee.cost * self.body.repeats;
        let operands = format!("{}{}", callee.id, list(callee.params.iter().map(|&ty| self.argument(ty))));
        Some(if callee.result == self.types.void {
            self.hidden("FunctionCall", callee.result, operands)
        } else {
            self.emit("FunctionCall", callee.result, operands)
        })
    }

    fn argument(&mut self, ty: Id) -> Value {
        let is_root = |value: &Value| value.ty == ty && self.body.roots.contains(value);
        let roots: Vec<Value> = self.body.scope.iter().copied().filter(is_root).collect();
        match (self.shape(ty), self.rng.recent(&roots)) {
            (Type::Other(_), _) => self.handle(ty),
            (Type::Pointer("StorageBuffer", _), _) => self.variable_pointer(ty),
            // A temporary that only this call reads, as glslang passes an `in` parameter.
            (Type::Pointer("Function", pointee), _) if self.features.passes_temporaries => {
                let value = if self.rng.percent(50) { self.constant(pointee) } else { self.value(pointee, 0) };
                let temporary = self.variable(pointee, None);
                self.line(format!("OpStore {temporary} {value}"));
                temporary
            }
            (Type::Pointer(..), Some(root)) => root,
            (Type::Pointer(_, pointee), None) => self.local(pointee),
            _ => {
                let depth = self.rng.below(2);
                self.value(ty, depth)
            }
        }
    }
}
