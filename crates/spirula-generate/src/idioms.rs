//! Code that front ends emit and that one step of the optimizer looks for. Each idiom sometimes has a variation to
//! which that step must not apply.

use crate::blocks::Phi;
use crate::interface::INPUT_VECTORS;
use crate::types::Type;
use crate::{Generator, Stage, Value, list};

/// Enough elements for a null store to become a loop.
const LARGE_ARRAY_LENGTH: u32 = 64;

impl Generator {
    pub const IDIOMS: [fn(&mut Generator); 7] = [
        Self::multiply_clamp_by_zero,
        Self::copy_uniform_elements,
        Self::read_constant_table,
        Self::clear_workgroup_array,
        Self::use_private_constant,
        Self::carry_constant_around_loop,
        Self::extract_from_componentwise_result,
    ];

    /// Observes an element of `array` at a dynamic index.
    fn observe_element(&mut self, array: Value) {
        let elements = self.parts(self.pointee(array.ty).expect("a pointer").1);
        let index = self.index(elements.len() as u32);
        let pointer = self.chain(array, elements[0], &[index]);
        let element = self.emit("Load", elements[0], format!("{pointer}"));
        self.observe(element);
    }

    /// Fills a local array from the uniform block: by one construction as DXC does, or by a store per element.
    fn copy_uniform_elements(&mut self) {
        let (input, zero, vector) = (self.interface.input, self.uint(0), self.vector(self.types.uint, 4));
        let array_type = self.ty(Type::Array(vector, INPUT_VECTORS));
        let local = self.variable(array_type, None);
        let block = self.hidden("Load", self.pointee(input.ty).expect("a pointer").1, format!("{input}"));
        let extracts = self.rng.percent(50);
        let elements: Vec<Value> = (0..INPUT_VECTORS)
            .map(|position| {
                let position = if self.rng.percent(3) { self.rng.below(INPUT_VECTORS) } else { position };
                if extracts {
                    return self.hidden("CompositeExtract", vector, format!("{block} 0 {position}"));
                }
                let index = self.uint(position);
                let pointer = self.chain(input, vector, &[zero, index]);
                self.hidden("Load", vector, format!("{pointer}"))
            })
            .collect();
        if self.rng.percent(50) {
            let array = self.hidden("CompositeConstruct", array_type, list(elements));
            self.line(format!("OpStore {local} {array}"));
        } else {
            for (position, element) in (0..).zip(elements) {
                let index = self.uint(position);
                let pointer = self.chain(local, vector, &[index]);
                self.line(format!("OpStore {pointer} {element}"));
            }
        }
        self.observe_element(local);
        self.body.scope.extend(self.rng.percent(50).then_some(local));
    }

    /// Stores one constant array to a fresh local for each lookup.
    fn read_constant_table(&mut self) {
        let array_type = self.ty(Type::Array(self.types.uint, 5));
        let table = self.constant(array_type);
        for _ in 0..=self.rng.below(3) {
            let local = self.variable(array_type, None);
            self.line(format!("OpStore {local} {table}"));
            self.observe_element(local);
            self.body.scope.extend(self.rng.percent(30).then_some(local));
        }
    }

    /// Writes an element of a large workgroup array, stores null to the array, and may read it.
    fn clear_workgroup_array(&mut self) {
        if self.stage != Stage::Compute || self.body.repeats > 1 {
            return;
        }
        let uint = self.types.uint;
        let array_type = self.ty(Type::Array(uint, LARGE_ARRAY_LENGTH));
        let (array, index) = (self.global_variable("Workgroup", array_type, None), self.index(LARGE_ARRAY_LENGTH));
        let (element, null) = (self.chain(array, uint, &[index]), self.global(&format!("OpConstantNull {array_type}")));
        self.store(element, 0);
        self.line(format!("OpStore {array} {null}"));
        if self.rng.percent(80) {
            let value = self.emit("Load", uint, format!("{element}"));
            self.observe(value);
        }
    }

    /// Declares a private variable that holds one constant, unless a later statement assigns to it.
    fn use_private_constant(&mut self) {
        let ty = self.any_type();
        let constant = self.constant(ty);
        let initializer = self.rng.percent(30).then(|| self.constant(ty));
        let variable = self.global_variable("Private", ty, initializer);
        self.line(format!("OpStore {variable} {constant}"));
        self.body.scope.push(variable);
        self.observe_something();
    }

    /// A loop with a phi that changes only if it differs from a constant, which is usually its first value.
    fn carry_constant_around_loop(&mut self) {
        let (uint, bool) = (self.types.uint, self.types.bool);
        let (zero, one, first_flag) = (self.uint(0), self.uint(1), self.rng.pick(&[0, 0, 1]));
        let (first_flag, trip_count) = (self.uint(first_flag), self.index(4));
        let [header, body, merge] = [(); 3].map(|()| self.id());
        let [counter, next_counter, flag, next_flag] = [(); 4].map(|()| Value { id: self.id(), ty: uint });
        self.branch(header);
        self.open(header, &[]);
        self.block().phis.push(Phi { value: counter, counts: Some((zero, next_counter)) });
        self.block().phis.push(Phi { value: flag, counts: Some((first_flag, next_flag)) });
        let continues = self.hidden("ULessThan", bool, list([counter, trip_count]));
        self.fork(continues, body, merge, Some(format!("OpLoopMerge {merge} {body} None")));
        self.open(body, &[]);
        let (is_set, sum) =
            (self.hidden("INotEqual", bool, list([flag, zero])), self.hidden("IAdd", uint, list([flag, counter])));
        self.line(format!("{next_flag} = OpSelect {uint} {is_set} {sum} {flag}"));
        self.line(format!("{next_counter} = OpIAdd {uint} {counter} {one}"));
        self.branch(header);
        self.open(merge, &[]);
        self.observe(flag);
    }

    /// Multiplies a clamped value by zero. A negative lower bound makes the sign of the product unknown.
    fn multiply_clamp_by_zero(&mut self) {
        let (float, low) = (self.types.float, self.rng.pick(&[0, 0, -1]));
        let operands = [self.value(float, 1), self.number(float, low), self.number(float, 1)];
        let (clamped, zero) =
            (self.hidden("ExtInst", float, format!("%glsl NClamp{}", list(operands))), self.number(float, 0));
        let product = self.emit("FMul", float, list([clamped, zero]));
        self.observe(product);
    }

    /// Uses one component of a component-wise operation on a constructed vector.
    fn extract_from_componentwise_result(&mut self) {
        let (uint, vector) = (self.types.uint, self.vector(self.types.uint, 4));
        let components = list([(); 4].map(|()| self.value(uint, 1)));
        let operand = self.hidden("CompositeConstruct", vector, components);
        let [low, high] = [3, 30].map(|number| self.number(vector, number));
        let (op, operands) = match self.rng.below(5) {
            0 => ("ExtInst", format!("%glsl UClamp {operand} {low} {high}")),
            1 => ("ExtInst", format!("%glsl FindILsb {operand}")),
            2 => ("ShiftRightLogical", list([operand, low])),
            _ => (self.rng.word("BitCount BitReverse Not"), format!("{operand}")),
        };
        let (result, component) = (self.hidden(op, vector, operands), self.rng.below(4));
        let value = self.emit("CompositeExtract", uint, format!("{result} {component}"));
        self.observe(value);
    }
}
