//! The capabilities and extensions that a module declares, and whether they enable an instruction or enumerant.
//!
//! Everything here is driven by the grammar. Capabilities are a bit set, closed under implication when declared.

use crate::prelude::*;
use spirula_grammar::{Category, OperandKind, Requirements, decode, version};
use std::fmt::Display;

const FAMILY: RuleFamily = RuleFamily::Features;

/// For the common opcodes that take one enumerant: a number for its kind, and its value if that is below 64.
#[inline(always)]
fn sole_enumerant(i: &Inst) -> Option<(usize, u32)> {
    let (kind, at) = match i.op {
        Op::Load => (0, 1),
        Op::Store => (0, 2),
        Op::Variable | Op::TypePointer => (1, 0),
        Op::SelectionMerge => (2, 1),
        Op::LoopMerge => (3, 2),
        Op::Decorate => (4, 1),
        Op::MemberDecorate => (4, 2),
        Op::Function => (5, 0),
        _ => return None,
    };
    Some((kind, i.arg(at))).filter(|pair| pair.1 < 64)
}

fn list(items: impl Iterator<Item = impl Display>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(" or ")
}

impl Validator<'_> {
    #[inline(always)]
    pub fn has(&self, capability: Capability) -> bool {
        self.capabilities.contains(capability.0)
    }

    pub fn has_any(&self, capabilities: &[Capability]) -> bool {
        capabilities.iter().any(|&capability| self.has(capability))
    }

    pub fn has_extension(&self, name: &str) -> bool {
        self.extensions.binary_search_by(|extension| extension.as_ref().cmp(name)).is_ok()
    }

    /// Whether the module's version is at least 1.`minor`.
    pub fn since(&self, minor: u8) -> bool {
        self.version >= version(1, minor)
    }

    /// Checks that a capability is declared; `what` names the thing that needs it.
    pub fn needs(&self, capability: Capability, what: &str) -> Check {
        ensure!(self.has(capability), "{what} needs the {capability} capability");
        Ok(())
    }

    /// As [`Self::needs`], for a rule whose violation has a category other than that of the family.
    pub fn require_capability(&self, capability: Capability, what: &str, category: ErrorCategory) -> Check {
        self.needs(capability, what).map_err(|violation| violation.with_category(category))
    }

    /// Declares a capability and those that it implies, which nest only as deeply as the grammar does.
    pub fn declare_capability(&mut self, capability: Capability) {
        if !self.has(capability) {
            self.capabilities.insert(capability.0);
            for &implied in capability.info().map_or(&[][..], |info| info.capabilities()) {
                self.declare_capability(implied);
            }
        }
    }

    /// Checks that the version, capabilities and extensions allow an instruction and the enumerants in it.
    #[inline(always)]
    pub fn enabled(&mut self, i: &Inst) -> Check {
        let known = self.plain_opcodes.contains(i.op.0.into())
            || sole_enumerant(i).is_some_and(|(kind, value)| self.enabled_enumerants[kind] >> value & 1 != 0);
        if known { Ok(()) } else { self.first_use(i) }
    }

    #[inline(never)]
    fn first_use(&mut self, i: &Inst) -> Check {
        self.opcode_enabled(i.op)?;
        let kinds = i.op.info().map_or(&[][..], |info| info.operands());
        if !kinds.iter().any(|operand| matches!(operand.kind.category(), Category::ValueEnum | Category::BitEnum)) {
            self.plain_opcodes.insert(i.op.0.into());
            return Ok(());
        }
        let (mut outcome, mut enumerants) = (Ok(()), 0);
        // The reader has checked that the operands decode.
        let _ = decode(i.op, i.args, Default::default(), |operand| {
            if outcome.is_ok() && matches!(operand.kind.category(), Category::ValueEnum | Category::BitEnum) {
                let (kind, word) = (operand.kind, i.arg(operand.start));
                let mut named = kind.split(word).filter(|&value| value != 0 || kind.category() == Category::ValueEnum);
                (outcome, enumerants) =
                    (named.try_for_each(|value| self.enumerant_enabled(kind, value)), enumerants + 1);
            }
        });
        if let Some((kind, value)) = sole_enumerant(i).filter(|_| outcome.is_ok() && enumerants <= 1) {
            self.enabled_enumerants[kind] |= 1 << value;
        }
        outcome
    }

    fn opcode_enabled(&self, op: Op) -> Check {
        let Some(info) = op.info() else { fail!("{op} is unknown") };
        if info.are_none() {
            return Ok(());
        }
        use Op as O;
        ensure!(
            !matches!(
                op,
                O::ImageSparseSampleProjImplicitLod
                    | O::ImageSparseSampleProjExplicitLod
                    | O::ImageSparseSampleProjDrefImplicitLod
                    | O::ImageSparseSampleProjDrefExplicitLod
            ),
            category = Binary,
            "{op} is reserved"
        );
        let amd_group = (O::GroupIAddNonUniformAMD..=O::GroupSMaxNonUniformAMD).contains(&op);
        if !(amd_group && self.has_extension("SPV_AMD_shader_ballot")) {
            self.capability_enables(&op, info)?;
        }
        // A capability has had its own version and extension checked.
        let vouched = !info.capabilities().is_empty() && op != O::TerminateInvocation;
        self.version_enables(&op, info, vouched)
    }

    fn enumerant_enabled(&self, kind: OperandKind, value: u32) -> Check {
        let Some(info) = kind.enumerant(value).filter(|info| !info.are_none()) else { return Ok(()) };
        let exempt = match kind {
            // Naming these is free; it is their use that needs a capability.
            OperandKind::BuiltIn => {
                matches!(BuiltIn(value), BuiltIn::PointSize | BuiltIn::ClipDistance | BuiltIn::CullDistance)
            }
            OperandKind::GroupOperation => value <= 2 && self.has_extension("SPV_AMD_shader_ballot"),
            _ => false,
        };
        if exempt {
            return Ok(());
        }
        let name = std::fmt::from_fn(|f| write!(f, "{} {}", kind.name(), info.name()));
        if kind != OperandKind::Capability {
            self.capability_enables(&name, info)?;
        }
        let result = self.version_enables(&name, info, false);
        // An enumerant that an extension can enable lacks that extension, whichever version also has it.
        let is_removed = info.last_version().is_some_and(|last| self.version > last);
        result.map_err(|violation| match info.extensions().len() > 0 && !is_removed {
            true => violation.with_category(ErrorCategory::Extension),
            false => violation,
        })
    }

    pub fn capability_enables(&self, name: &dyn Display, needs: &Requirements) -> Check {
        let any = needs.capabilities();
        ensure!(
            any.is_empty() || self.has_any(any),
            category = Capability,
            "{name} needs the capability {}",
            list(any.iter())
        );
        Ok(())
    }

    fn version_enables(&self, name: &dyn Display, needs: &Requirements, vouched: bool) -> Check {
        let minor = |version: u32| version >> 8 & 0xff;
        if let Some(last) = needs.last_version() {
            ensure!(self.version <= last, category = Version, "{name} is not allowed after SPIR-V 1.{}", minor(last));
        }
        let first = needs.min_version();
        let extensions = needs.extensions();
        if vouched
            || first.is_some_and(|first| self.version >= first)
            || (first.is_none() && extensions.len() == 0)
            || extensions.clone().any(|extension| self.has_extension(extension))
        {
            return Ok(());
        }
        let core = first.map(|first| format!("SPIR-V 1.{}", minor(first)));
        let alternatives = list(core.into_iter().chain(extensions.map(|name| format!("the extension {name}"))));
        ensure!(first.is_none(), category = Version, "{name} needs {alternatives}");
        fail!(category = Extension, "{name} needs {alternatives}")
    }
}
