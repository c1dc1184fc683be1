//! Names, lines and `NonSemantic.Shader.DebugInfo.100`. Leaving them out changes no other instruction of the module.

use crate::{DEBUG_ONLY, Generator, Id, Value};

#[derive(Default)]
pub struct Info {
    /// The source, the compilation unit, the one type that everything is said to have, and the empty expression.
    unit: Option<[Id; 4]>,
    /// The description of the current function, and of one of its variables.
    function: Id,
    variable: Id,
}

impl Generator {
    fn debug_global(&mut self, text: String) -> Id {
        let id = self.id();
        self.globals.push(format!("{DEBUG_ONLY}{id} = OpExtInst {} %debug {text}", self.types.void));
        id
    }

    fn debug_line(&mut self, text: String) {
        let line = format!("{DEBUG_ONLY}{} = OpExtInst {} %debug {text}", self.id(), self.types.void);
        self.block().lines.push(line);
    }

    fn unit(&mut self) -> [Id; 4] {
        let unit = self.debug.unit.unwrap_or_else(|| {
            let [zero, one, four, size] = [0, 1, 4, 32].map(|number| self.uint(number));
            let source = self.debug_global("DebugSource %text %text".into());
            let unit = self.debug_global(format!("DebugCompilationUnit {one} {four} {source} {one}"));
            let ty = self.debug_global(format!("DebugTypeBasic %text {size} {four} {zero}"));
            [source, unit, ty, self.debug_global("DebugExpression".into())]
        });
        *self.debug.unit.insert(unit)
    }

    pub fn describe_function(&mut self, function: Id, params: &[Value]) {
        let ([source, unit, ty, _], zero, one) = (self.unit(), self.uint(0), self.uint(1));
        let signature = self.debug_global(format!("DebugTypeFunction {zero} {ty}"));
        let described = self
            .debug_global(format!("DebugFunction %text {signature} {source} {one} {one} {unit} %text {zero} {one}"));
        self.debug.function = described;
        self.debug_line(format!("DebugScope {described}"));
        self.debug_line(format!("DebugFunctionDefinition {described} {function}"));
        self.debug.variable = self.debug_variable();
        params.iter().for_each(|&param| self.describe_variable(param));
    }

    fn debug_variable(&mut self) -> Id {
        let ([source, _, ty, _], zero, one) = (self.unit(), self.uint(0), self.uint(1));
        self.debug_global(format!("DebugLocalVariable %text {ty} {source} {one} {one} {} {zero}", self.debug.function))
    }

    /// Declares a variable or a parameter.
    pub fn describe_variable(&mut self, subject: Value) {
        let (variable, expression) = (self.debug_variable(), self.unit()[3]);
        self.names.push(format!("{DEBUG_ONLY}OpName {subject} \"v{}\"", subject.id.0));
        self.debug_line(format!("DebugDeclare {variable} {subject} {expression}"));
    }

    /// Starts a statement with a line and a scope, and perhaps tells the value of a variable.
    pub fn mark_line(&mut self) {
        let ([source, _, _, expression], number) = (self.unit(), 1 + self.rng.below(4));
        let (line, zero) = (self.uint(number), self.uint(0));
        self.debug_line(format!("DebugScope {}", self.debug.function));
        match (self.rng.below(4), self.rng.recent(&self.body.scope)) {
            (0, _) => self.block().lines.push(format!("{DEBUG_ONLY}OpLine %text {number} 0")),
            (1, Some(value)) if self.types.pool.contains(&value.ty) => {
                self.debug_line(format!("DebugValue {} {value} {expression}", self.debug.variable));
            }
            _ => self.debug_line(format!("DebugLine {source} {line} {line} {zero} {zero}")),
        }
    }
}
