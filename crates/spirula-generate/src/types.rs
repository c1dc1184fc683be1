//! The few types that one module works with, and their constants, which lean towards identities and boundaries.

use std::collections::HashMap;

use crate::{Generator, Id, Stage, Value, list};

#[derive(Clone, PartialEq)]
pub enum Type {
    Bool,
    /// The width, and whether it is signed.
    Int(u32, bool),
    Float(u32),
    Vector(Id, u32),
    Matrix(Id, u32),
    Array(Id, u32),
    Struct(Vec<Id>),
    /// The storage class and the pointee.
    Pointer(&'static str, Id),
    /// Anything else, as it is written.
    Other(String),
}

#[derive(Default)]
pub struct Types {
    shapes: HashMap<Id, Type>,
    /// The types of variables, parameters and phis.
    pub pool: Vec<Id>,
    pub int_widths: Vec<u32>,
    pub float_widths: Vec<u32>,
    pub bool: Id,
    pub uint: Id,
    pub float: Id,
    pub void: Id,
    /// How many in a hundred constants are specialization constants.
    special_share: u32,
}

impl Generator {
    pub fn choose_types(&mut self) {
        self.types.void = self.ty(Type::Other("OpTypeVoid".into()));
        self.types.bool = self.ty(Type::Bool);
        self.types.uint = self.ty(Type::Int(32, false));
        self.types.float = self.ty(Type::Float(32));
        self.types.int_widths = [32, 32, 8, 16, 64].into_iter().filter(|&w| w == 32 || self.rng.percent(25)).collect();
        self.types.float_widths = [32, 32, 16, 64].into_iter().filter(|&w| w == 32 || self.rng.percent(20)).collect();
        self.types.special_share = self.rng.pick(&[0, 0, 5, 20]);
        self.types.pool = vec![self.types.uint, self.types.bool];
        if self.stage == Stage::Compute && self.minor >= 3 && self.rng.percent(3) {
            self.require("OpCapability LongVectorEXT");
            self.require("OpExtension \"SPV_EXT_long_vector\"");
            let scalar = self.rng.pick(&[self.types.uint, self.types.float]);
            let long = self.vector(scalar, 18);
            self.types.pool.push(long);
        }
        for _ in 0..self.rng.below(8) {
            let ty = self.new_type();
            self.types.pool.extend((self.leaves(ty) <= 24).then_some(ty));
        }
    }

    fn new_type(&mut self) -> Id {
        let scalar = match self.rng.below(7) {
            0 => self.types.bool,
            1..=3 => self.any_int(1),
            _ => self.any_float(1),
        };
        let count = 2 + self.rng.below(3);
        let shape = match self.rng.below(10) {
            0 | 1 => return scalar,
            2..=4 => Type::Vector(scalar, count),
            5 if self.stage != Stage::Kernel => {
                let rows = 2 + self.rng.below(2);
                Type::Matrix(self.any_float(rows), count.min(3))
            }
            5..=7 => Type::Array(self.any_type(), self.rng.pick(&[1, 2, 3, 4, 9])),
            _ => Type::Struct((0..=self.rng.below(4)).map(|_| self.any_type()).collect()),
        };
        self.ty(shape)
    }

    pub fn ty(&mut self, shape: Type) -> Id {
        let text = self.spell(&shape);
        let id = self.intern(text);
        self.types.shapes.entry(id).or_insert(shape);
        id
    }

    /// A struct or array that is not shared, so that it may be decorated.
    pub fn distinct_type(&mut self, shape: Type) -> Id {
        let text = self.spell(&shape);
        let id = self.global(&text);
        self.types.shapes.insert(id, shape);
        id
    }

    fn spell(&mut self, shape: &Type) -> String {
        match shape {
            Type::Bool => "OpTypeBool".into(),
            Type::Int(width, signed) => format!("OpTypeInt {width} {}", u32::from(*signed)),
            Type::Float(width) => format!("OpTypeFloat {width}"),
            Type::Vector(lane, count) => format!("OpTypeVector {lane} {count}"),
            Type::Matrix(column, count) => format!("OpTypeMatrix {column} {count}"),
            Type::Array(element, count) => format!("OpTypeArray {element} {}", self.uint(*count)),
            Type::Struct(members) => format!("OpTypeStruct{}", list(members)),
            Type::Pointer(class, pointee) => format!("OpTypePointer {class} {pointee}"),
            Type::Other(text) => text.clone(),
        }
    }

    pub fn shape(&self, ty: Id) -> Type {
        self.types.shapes[&ty].clone()
    }

    pub fn any_type(&mut self) -> Id {
        self.rng.pick(&self.types.pool)
    }

    /// A vector, or for one lane the scalar itself.
    pub fn vector(&mut self, scalar: Id, lanes: u32) -> Id {
        if lanes == 1 { scalar } else { self.ty(Type::Vector(scalar, lanes)) }
    }

    pub fn int(&mut self, width: u32, signed: bool, lanes: u32) -> Id {
        let scalar = self.ty(Type::Int(width, signed && self.stage != Stage::Kernel));
        self.vector(scalar, lanes)
    }

    /// An integer type of either signedness.
    pub fn int_of_width(&mut self, width: u32, lanes: u32) -> Id {
        let signed = self.rng.percent(40);
        self.int(width, signed, lanes)
    }

    pub fn any_int(&mut self, lanes: u32) -> Id {
        let width = self.rng.pick(&self.types.int_widths);
        self.int_of_width(width, lanes)
    }

    pub fn any_float(&mut self, lanes: u32) -> Id {
        let width = self.rng.pick(&self.types.float_widths);
        let scalar = self.ty(Type::Float(width));
        self.vector(scalar, lanes)
    }

    /// The component type of a vector and their number; any other type counts as one lane.
    pub fn lanes(&self, ty: Id) -> (Id, u32) {
        if let Type::Vector(scalar, lanes) = self.types.shapes[&ty] { (scalar, lanes) } else { (ty, 1) }
    }

    pub fn parts(&self, ty: Id) -> Vec<Id> {
        match self.shape(ty) {
            Type::Vector(part, count) | Type::Matrix(part, count) | Type::Array(part, count) => {
                vec![part; count as usize]
            }
            Type::Struct(members) => members,
            _ => Vec::new(),
        }
    }

    fn leaves(&self, ty: Id) -> u32 {
        self.parts(ty).into_iter().map(|part| self.leaves(part)).sum::<u32>().max(1)
    }

    /// The storage class and the pointee, if the type is a pointer.
    pub fn pointee(&self, ty: Id) -> Option<(&'static str, Id)> {
        if let Type::Pointer(class, pointee) = self.types.shapes[&ty] { Some((class, pointee)) } else { None }
    }

    pub fn uint(&mut self, number: u32) -> Value {
        self.number(self.types.uint, number.into())
    }

    /// The constant with this number in every lane.
    pub fn number(&mut self, ty: Id, number: i64) -> Value {
        let text = match self.shape(ty) {
            Type::Bool => format!("OpConstant{} {ty}", if number != 0 { "True" } else { "False" }),
            Type::Int(width, true) => format!("OpConstant {ty} {}", number << (64 - width) >> (64 - width)),
            Type::Int(width, false) => format!("OpConstant {ty} {}", number as u64 & u64::MAX >> (64 - width)),
            Type::Float(_) => format!("OpConstant {ty} {number}"),
            _ => {
                let parts = self.parts(ty).into_iter().map(|part| self.number(part, number));
                format!("OpConstantComposite {ty}{}", list(parts))
            }
        };
        Value { id: self.intern(text), ty }
    }

    /// A constant, or a specialization constant.
    pub fn constant(&mut self, ty: Id) -> Value {
        if self.rng.percent(self.types.special_share) { self.special(ty) } else { self.fixed(ty) }
    }

    fn fixed(&mut self, ty: Id) -> Value {
        let text = match self.shape(ty) {
            _ if self.rng.percent(6) => format!("OpConstantNull {ty}"),
            Type::Bool => {
                let truth = self.rng.below(2);
                return self.number(ty, truth.into());
            }
            Type::Int(width, _) => {
                let (top, bit) = (1i64 << (width - 1), 1i64 << self.rng.below(width));
                let (small, any) = (self.rng.below(9).into(), self.rng.0.i64(..));
                let edges = [top, top.wrapping_sub(1), bit, bit.wrapping_sub(1), bit.wrapping_neg()];
                let edge = self.rng.pick(&edges);
                let number = self.rng.pick(&[0, 1, -1, small, small, -small, edge, edge, any]);
                return self.number(ty, number);
            }
            Type::Float(_) => format!("OpConstant {ty} {}", self.rng.word("0 0 -0.0 1 1 -1 -1 2 0.5 3 -2.5 0.1 60000")),
            Type::Vector(scalar, lanes) if self.rng.percent(60) => {
                format!("OpConstantComposite {ty}{}", list(vec![self.fixed(scalar); lanes as usize]))
            }
            _ => format!("OpConstantComposite {ty}{}", list(self.parts(ty).into_iter().map(|part| self.fixed(part)))),
        };
        Value { id: if self.rng.percent(4) { self.global(&text) } else { self.intern(text) }, ty }
    }

    pub fn special(&mut self, ty: Id) -> Value {
        let text = match self.shape(ty) {
            Type::Int(width, _) if self.rng.percent(40) => {
                let other = self.int_of_width(width, 1);
                let (op, a, b) =
                    (self.rng.word("IAdd ISub IMul BitwiseAnd BitwiseXor"), self.constant(other), self.constant(ty));
                format!("OpSpecConstantOp {ty} {op} {a} {b}")
            }
            Type::Bool if self.rng.percent(40) => {
                let int = self.any_int(1);
                let (op, a, b) = (self.rng.word("IEqual SLessThan ULessThan"), self.constant(int), self.constant(int));
                format!("OpSpecConstantOp {ty} {op} {a} {b}")
            }
            shape @ (Type::Bool | Type::Int(..) | Type::Float(_)) => {
                let id = if shape == Type::Bool {
                    let op = self.rng.word("OpSpecConstantTrue OpSpecConstantFalse");
                    self.global(&format!("{op} {ty}"))
                } else {
                    let default = self.rng.below(4);
                    self.global(&format!("OpSpecConstant {ty} {default}"))
                };
                self.decorate(id, format!("SpecId {}", id.0));
                return Value { id, ty };
            }
            _ => {
                let parts = self.parts(ty).into_iter().map(|part| self.constant(part));
                format!("OpSpecConstantComposite {ty}{}", list(parts))
            }
        };
        Value { id: self.global(&text), ty }
    }

    pub fn undef(&mut self, ty: Id) -> Value {
        Value { id: self.intern(format!("OpUndef {ty}")), ty }
    }
}
