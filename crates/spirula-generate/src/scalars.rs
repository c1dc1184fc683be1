//! Arithmetic on integers, floats and Booleans. It leans towards what algebraic rules look for: an operation on the
//! result of its own kind or of its inverse, a constant operand, and the same operand twice.
//!
//! No result depends on the bits of a NaN, which are not kept.

use crate::types::Type;
use crate::{Generator, Id, Stage, Value, list};

const INT_COMPARISONS: &str = "IEqual INotEqual IEqual INotEqual ULessThan SLessThan UGreaterThan SGreaterThan \
    ULessThanEqual SLessThanEqual UGreaterThanEqual SGreaterThanEqual";
const FLOAT_COMPARISONS: &str = "FOrdEqual FUnordEqual FOrdNotEqual FUnordNotEqual FOrdLessThan FUnordLessThan \
    FOrdGreaterThan FUnordGreaterThan FOrdLessThanEqual FUnordLessThanEqual FOrdGreaterThanEqual FUnordGreaterThanEqual";
const INT_STEPS: &str = "IAdd ISub IAdd ISub IMul BitwiseAnd BitwiseAnd BitwiseOr BitwiseXor ShiftLeftLogical \
    ShiftRightLogical ShiftRightArithmetic UDiv UMod SDiv SRem SMod SNegate Not Bitcast";

impl Generator {
    pub fn arithmetic(&mut self, ty: Id, depth: u32) -> Option<Value> {
        let (scalar, lanes) = self.lanes(ty);
        match self.shape(scalar) {
            Type::Bool => Some(self.boolean(ty, lanes, depth)),
            Type::Int(width, _) => Some(self.integer(ty, width, depth)),
            Type::Float(width) => Some(self.float(ty, width, depth)),
            Type::Matrix(column, columns) => Some(self.matrix(ty, column, columns, depth)),
            _ => None,
        }
    }

    /// An operation on two operands of one type, which may be one value.
    fn binary(&mut self, ops: &'static str, ty: Id, operands: Id, depth: u32) -> Value {
        let (op, a) = (self.rng.word(ops), self.value(operands, depth));
        let b = if self.rng.percent(10) { a } else { self.operand(operands, depth) };
        self.in_some_order(op, ty, a, b)
    }

    fn in_some_order(&mut self, op: &str, ty: Id, a: Value, b: Value) -> Value {
        let operands = if self.rng.percent(25) { [b, a] } else { [a, b] };
        self.emit(op, ty, list(operands))
    }

    fn unary(&mut self, op: &str, ty: Id, operand: Id, depth: u32) -> Value {
        let operand = self.value(operand, depth);
        self.emit(op, ty, format!("{operand}"))
    }

    /// An instruction of the extended set, which a kernel does without.
    fn glsl(&mut self, name: &str, ty: Id, operands: &[Value]) -> Value {
        match self.stage {
            Stage::Kernel => self.leaf(ty),
            _ => self.emit("ExtInst", ty, format!("%glsl {name}{}", list(operands))),
        }
    }

    fn boolean(&mut self, ty: Id, lanes: u32, depth: u32) -> Value {
        let (int, float) = (self.any_int(lanes), self.any_float(lanes));
        match self.rng.below(12) {
            0 | 1 => self.unary("LogicalNot", ty, ty, depth + 1),
            2..=4 => self.binary("LogicalAnd LogicalOr LogicalEqual LogicalNotEqual", ty, ty, depth),
            5 | 6 => self.binary(FLOAT_COMPARISONS, ty, float, depth),
            7 if lanes == 1 => {
                let (op, vector) = (self.rng.word("Any All"), self.vector(ty, 2));
                self.unary(op, ty, vector, depth)
            }
            _ => self.binary(INT_COMPARISONS, ty, int, depth),
        }
    }

    fn integer(&mut self, ty: Id, width: u32, depth: u32) -> Value {
        let lanes = self.lanes(ty).1;
        let (alike, other_width) = (self.int_of_width(width, lanes), self.rng.pick(&self.types.int_widths));
        let result = match self.rng.below(16) {
            0 | 1 | 6 | 7 if other_width != width => {
                // From any width, through another.
                let first = self.any_int(lanes);
                let mut source = self.value(first, depth);
                if !matches!(self.shape(self.lanes(first).0), Type::Int(bits, _) if bits == other_width) {
                    source = self.resize(source, other_width);
                }
                self.resize(source, width)
            }
            2 => {
                let (float, low) = (self.any_float(lanes), self.rng.pick(&[0, -100]));
                let operands = [self.value(float, depth), self.number(float, low), self.number(float, 100)];
                let (clamped, unsigned) = (self.glsl("NClamp", float, &operands), self.int(width, false, lanes));
                self.emit(if low < 0 { "ConvertFToS" } else { "ConvertFToU" }, unsigned, format!("{clamped}"))
            }
            3 => {
                let (name, a) = (self.rng.word("UMin UMax SMin SMax"), self.value(alike, depth));
                let b = if self.rng.percent(20) { a } else { self.operand(alike, depth) };
                self.glsl(name, alike, &[a, b])
            }
            4 if width == 32 && self.stage != Stage::Kernel => self.bit_field(ty, depth),
            5 => {
                // (x + y) - y, and its kin.
                let (x, y) = (self.value(alike, depth), self.value(ty, depth));
                let [inner, outer] = [0; 2].map(|_| self.rng.word("IAdd ISub"));
                let (sum, again) = (self.emit(inner, alike, format!("{x} {y}")), self.rng.pick(&[x, y]));
                self.in_some_order(outer, ty, sum, again)
            }
            _ => {
                let (mut value, mut op) = (self.value(alike, depth), "");
                for step in 0..=self.rng.below(3) {
                    op = if step > 0 && self.rng.percent(40) { op } else { self.rng.word(INT_STEPS) };
                    value = self.integer_step(op, value, width, depth);
                }
                value
            }
        };
        self.cast(result, ty)
    }

    /// Applies an operation to `a` and a second operand for which it is defined.
    fn integer_step(&mut self, op: &str, a: Value, width: u32, depth: u32) -> Value {
        let lanes = self.lanes(a.ty).1;
        let (ty, other) = (self.int_of_width(width, lanes), self.int_of_width(width, lanes));
        match op {
            "SNegate" | "Not" => self.emit(op, ty, format!("{a}")),
            "Bitcast" => self.cast(a, ty),
            "ShiftLeftLogical" | "ShiftRightLogical" | "ShiftRightArithmetic" => {
                let (counter, any) = (self.any_int(lanes), self.rng.below(width));
                let count = self.bounded(counter, [0, 1, any, width - 1], width - 1);
                self.emit(op, ty, format!("{a} {count}"))
            }
            "UDiv" | "UMod" | "SDiv" | "SRem" | "SMod" => {
                let ty = if op.starts_with('U') { self.int(width, false, lanes) } else { ty };
                let (a, one, power) = (self.cast(a, ty), self.number(ty, 1), 1 << self.rng.below((width - 1).min(31)));
                let less = self.bounded(ty, [0, 2, 6, power - 1], 7);
                let divisor = self.emit("IAdd", ty, format!("{less} {one}"));
                self.emit(op, ty, format!("{a} {divisor}"))
            }
            _ => {
                let b = if self.rng.percent(45) { self.constant(other) } else { self.value(other, depth.min(1)) };
                self.in_some_order(op, ty, a, b)
            }
        }
    }

    /// One of these constants, or any value under a mask.
    fn bounded(&mut self, ty: Id, constants: [u32; 4], mask: u32) -> Value {
        if self.rng.percent(80) {
            let constant = self.rng.pick(&constants);
            return self.number(ty, constant.into());
        }
        let (any, mask) = (self.leaf(ty), self.number(ty, mask.into()));
        self.emit("BitwiseAnd", ty, format!("{any} {mask}"))
    }

    fn bit_field(&mut self, ty: Id, depth: u32) -> Value {
        let base = self.operand(ty, depth);
        let field = list([0; 2].map(|_| self.bounded(self.types.uint, [0, 1, 8, 16], 15)));
        match self.rng.word("BitCount BitReverse BitFieldInsert BitFieldUExtract BitFieldSExtract FindUMsb FindILsb") {
            op @ ("BitCount" | "BitReverse") => self.emit(op, ty, format!("{base}")),
            name @ ("FindUMsb" | "FindILsb") => self.glsl(name, ty, &[base]),
            op @ "BitFieldInsert" => {
                let insert = self.operand(ty, 0);
                self.emit(op, ty, format!("{base} {insert}{field}"))
            }
            op => self.emit(op, ty, format!("{base}{field}")),
        }
    }

    /// The same bits as another type.
    pub fn cast(&mut self, value: Value, ty: Id) -> Value {
        if value.ty == ty { value } else { self.emit("Bitcast", ty, format!("{value}")) }
    }

    /// An integer of another width.
    pub fn resize(&mut self, value: Value, width: u32) -> Value {
        let (lanes, extends_sign) = (self.lanes(value.ty).1, self.rng.percent(50));
        let ty = if extends_sign { self.int_of_width(width, lanes) } else { self.int(width, false, lanes) };
        self.emit(if extends_sign { "SConvert" } else { "UConvert" }, ty, format!("{value}"))
    }

    fn float(&mut self, ty: Id, width: u32, depth: u32) -> Value {
        let (scalar, lanes) = self.lanes(ty);
        let (int, other) = (self.any_int(lanes), self.any_float(lanes));
        match self.rng.below(18) {
            0..=2 => self.unary("FNegate", ty, ty, depth + 1),
            3 | 4 if other != ty => self.unary("FConvert", ty, other, depth + 1),
            5 => {
                let op = self.rng.word("ConvertSToF ConvertUToF");
                self.unary(op, ty, int, depth)
            }
            6 | 7 => {
                let (mut value, mut name) = (self.value(ty, depth), "");
                for step in 0..=self.rng.below(2) {
                    if step == 0 || self.rng.percent(50) {
                        name = self.rng.word("FAbs FAbs Floor Ceil Trunc RoundEven Fract");
                    }
                    value = self.glsl(name, ty, &[value]);
                }
                value
            }
            8 => {
                let operands = [self.value(ty, depth), self.operand(ty, 0), self.operand(ty, 0)];
                let name = self.rng.word("NMin NMax Fma FMix");
                self.glsl(name, ty, &operands[..if name.starts_with('N') { 2 } else { 3 }])
            }
            9 => {
                let (op, divisor) = (self.rng.word("FRem FMod"), self.rng.pick(&[1, -1, 3]));
                let operands = [self.value(ty, depth), self.number(ty, divisor)];
                self.emit(op, ty, list(operands))
            }
            10 | 11 if lanes > 1 => {
                let operands = [self.value(ty, depth), self.operand(scalar, depth)];
                self.emit("VectorTimesScalar", ty, list(operands))
            }
            10 => {
                let vector = self.vector(ty, 3);
                self.binary("Dot", ty, vector, depth)
            }
            12 if (2..=4).contains(&lanes) && self.stage != Stage::Kernel => {
                let (matrix, vector) = (self.ty(Type::Matrix(ty, 2)), self.vector(scalar, 2));
                let operands = [self.value(matrix, depth), self.operand(vector, 0)];
                self.emit("MatrixTimesVector", ty, list(operands))
            }
            13 if width == 32 && lanes == 4 => self.sample(depth).unwrap_or_else(|| self.leaf(ty)),
            _ => {
                let result = self.binary("FAdd FSub FMul FMul FDiv", ty, ty, depth);
                if self.stage != Stage::Kernel && self.rng.percent(5) {
                    self.decorate(result.id, "NoContraction");
                }
                result
            }
        }
    }

    fn matrix(&mut self, ty: Id, column: Id, columns: u32, depth: u32) -> Value {
        let (scalar, rows) = self.lanes(column);
        if self.rng.percent(50) {
            let operands = [self.value(ty, depth), self.operand(scalar, 0)];
            return self.emit("MatrixTimesScalar", ty, list(operands));
        }
        let row = self.vector(scalar, columns);
        let transposed = self.ty(Type::Matrix(row, rows));
        self.unary("Transpose", ty, transposed, depth)
    }
}
