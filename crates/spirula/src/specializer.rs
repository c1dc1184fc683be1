//! Specialization at pipeline creation: one module is read and optimized once, and then gives many variants.
//!
//! A variant costs a copy of the optimized module and one run of the optimizer over it.

use crate::optimizer::catch_panic;
use crate::{Error, Optimizer, Pass, SpecValue, Steps};
use spirula_grammar::{Decoration, Op};
use spirula_ir::Module;

/// What becomes of the specialization constants that a variant gives no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Others {
    /// They are fixed at their defaults.
    Freeze,
    /// They can still be specialized, by the driver or by another [`Specializer`].
    Keep,
}

/// A module that is ready to be specialized. Threads can share one.
///
/// ```
/// use spirula::{Optimizer, Others, Specializer, TargetEnv};
///
/// # let shader = spirula::load(include_bytes!("../tests/files/answer.spvasm"), TargetEnv::default())?;
/// let specializer = Specializer::new(&shader, &Optimizer::performance(TargetEnv::Vulkan1_2))?;
/// let off = specializer.variant(&[(0, false.into())], Others::Keep)?;
/// let nine = specializer.variant(&[(0, true.into()), (1, 9.into())], Others::Freeze)?;
///
/// let text = |words| spirula::disassemble(words, &Default::default());
/// assert!(!text(&off)?.contains("OpIMul"));
/// assert!(text(&nine)?.contains("OpConstant %int 54"));
/// # Ok::<(), spirula::Error>(())
/// ```
#[derive(Clone)]
pub struct Specializer {
    words: Vec<u32>,
    module: Module,
    /// The settings, and the passes that follow freezing.
    optimizer: Optimizer,
}

impl Specializer {
    /// Runs `optimizer` on a module, once. Each variant is then optimized again with the same settings and steps, or
    /// with those of `-O` if it has none. Loops that only a variant could unroll keep their hint for the driver, so
    /// that a variant is never larger or slower to make than the module.
    pub fn new(words: &[u32], optimizer: &Optimizer) -> Result<Self, Error> {
        let words = optimizer.run(words)?;
        let steps = optimizer
            .passes
            .iter()
            .filter_map(|pass| if let Pass::Optimize(steps) = pass { Some(*steps) } else { None });
        let passes = vec![
            Pass::FoldSpecConstants,
            Pass::Optimize(steps.reduce(Steps::union).unwrap_or(Steps::PERFORMANCE) - Steps::UNROLL),
        ];
        let optimizer = Optimizer { passes, unlegalized_input: false, ..optimizer.clone() };
        Ok(Self { module: Module::read(&words)?, words, optimizer })
    }

    /// The module with these constants fixed, by their `SpecId`, and the code that they make dead removed.
    /// As in Vulkan, an id that the module does not use is ignored.
    pub fn variant(&self, values: &[(u32, SpecValue)], others: Others) -> Result<Vec<u32>, Error> {
        let mut bits = Vec::new();
        for &constant in &self.module.globals {
            if let Some(id) = self.module.decoration_value(constant, Decoration::SpecId)
                && let Some(&(_, value)) = values.iter().rfind(|(given, _)| *given == id)
            {
                let ty = self.module.ty(constant);
                bits.push((
                    id,
                    value.bits(self.module.op(ty), self.module.words(ty)).ok_or(Error::SpecValue { id, value })?,
                ));
            }
        }
        let freeze = match others {
            Others::Freeze => Pass::FreezeSpecConstants,
            Others::Keep => Pass::FreezeSomeSpecConstants(bits.iter().map(|&(id, _)| id).collect()),
        };
        let mut optimizer = self.optimizer.clone();
        optimizer.passes.splice(..0, [Pass::SetSpecConstantBits(bits), freeze]);
        catch_panic(|| Ok(optimizer.transform(self.module.clone(), &self.words, &mut |_| {}, None)?.words))
    }
}

impl SpecValue {
    /// Its bits in the type with this opcode and these operands, if it is a value of that type.
    fn bits(self, op: Op, operands: &[u32]) -> Option<u64> {
        match (self, op, operands) {
            (Self::Bits(bits), ..) => Some(bits),
            (Self::Bool(value), Op::TypeBool, _) => Some(value.into()),
            (Self::Int(value), Op::TypeInt, &[width @ 1..=64, signed]) => {
                let least = if signed != 0 { -1i128 << (width - 1) } else { 0 };
                (least..least + (1 << width)).contains(&value).then_some(value as u64 & u64::MAX >> (64 - width))
            }
            (Self::Float(value), Op::TypeFloat, [32]) => Some((value as f32).to_bits().into()),
            (Self::Float(value), Op::TypeFloat, [64]) => Some(value.to_bits()),
            _ => None,
        }
    }
}
