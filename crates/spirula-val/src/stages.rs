//! Sets of execution models, and the restrictions that instructions put on the entry points that reach them.
//!
//! A function keeps one restriction for each bit that it forbids. They are checked once the call graph is known.

use crate::context::state::Restriction;
use crate::prelude::*;

const FAMILY: RuleFamily = RuleFamily::Stages;

/// Execution models as bits, followed by bits for properties of an entry point's modes.
pub(crate) mod stage {
    pub const VERTEX: u32 = 1;
    pub const TESS_CONTROL: u32 = 1 << 1;
    pub const TESS_EVAL: u32 = 1 << 2;
    pub const GEOMETRY: u32 = 1 << 3;
    pub const FRAGMENT: u32 = 1 << 4;
    pub const COMPUTE: u32 = 1 << 5;
    pub const KERNEL: u32 = 1 << 6;
    pub const TASK_NV: u32 = 1 << 7;
    pub const MESH_NV: u32 = 1 << 8;
    pub const RAY_GENERATION: u32 = 1 << 9;
    pub const INTERSECTION: u32 = 1 << 10;
    pub const ANY_HIT: u32 = 1 << 11;
    pub const CLOSEST_HIT: u32 = 1 << 12;
    pub const MISS: u32 = 1 << 13;
    pub const CALLABLE: u32 = 1 << 14;
    pub const TASK_EXT: u32 = 1 << 15;
    pub const MESH_EXT: u32 = 1 << 16;
    pub const ALL: u32 = (1 << 17) - 1;

    pub const NO_DERIVATIVE_GROUP: u32 = 1 << 17;
    pub const NO_INTERLOCK: u32 = 1 << 18;
    pub const FAST_MATH_DEFAULT: u32 = 1 << 19;
    pub const MAXIMAL_RECONVERGENCE: u32 = 1 << 20;

    pub const TESSELLATION: u32 = TESS_CONTROL | TESS_EVAL;
    pub const MESH: u32 = MESH_NV | MESH_EXT;
    pub const TASK: u32 = TASK_NV | TASK_EXT;
    pub const WORKGROUPS: u32 = COMPUTE | MESH | TASK;
    pub const HIT: u32 = INTERSECTION | ANY_HIT | CLOSEST_HIT;
    pub const TRACING: u32 = RAY_GENERATION | CLOSEST_HIT | MISS;
    pub const RAY: u32 = HIT | TRACING | CALLABLE;

    /// The bit of an execution model.
    pub fn of(model: spirula_grammar::ExecutionModel) -> u32 {
        let position = spirula_grammar::ExecutionModel::KIND.enumerants().iter().position(|e| e.value() == model.0);
        position.map_or(0, |position| 1 << position) & ALL
    }

    /// The names of the execution models in a set.
    pub fn names(set: u32) -> String {
        let models = spirula_grammar::ExecutionModel::KIND.enumerants().iter().enumerate();
        let names: Vec<_> = models.filter(|(bit, _)| (set & ALL) >> bit & 1 != 0).map(|(_, e)| e.name()).collect();
        names.join(", ")
    }
}

impl Validator<'_> {
    /// Restricts the current function to some execution models; `subject` starts the message.
    #[inline]
    pub fn only_in(&self, i: &Inst, stages: u32, subject: impl Into<Subject>) {
        self.forbid(i.id, stage::ALL & !stages, subject);
    }

    #[inline]
    pub fn forbid(&self, instruction: u32, forbidden: u32, subject: impl Into<Subject>) {
        if forbidden & !self.forbidden.get() != 0 && self.in_function {
            self.forbidden.set(self.forbidden.get() | forbidden);
            let function = self.functions.len() - 1;
            self.restrictions.borrow_mut().push(Restriction {
                function,
                forbidden,
                instruction,
                subject: subject.into(),
            });
        }
    }

    /// Restricts an instruction that takes derivatives.
    pub fn takes_derivatives(&self, i: &Inst) {
        self.only_in(i, stage::FRAGMENT | stage::COMPUTE | stage::MESH_EXT | stage::TASK_EXT, "a derivative");
        let message =
            "outside fragment shaders, a derivative needs DerivativeGroupQuadsKHR or DerivativeGroupLinearKHR";
        self.forbid(i.id, stage::NO_DERIVATIVE_GROUP, message);
    }

    /// Restricts an instruction that uses a pointer into `storage`.
    pub fn uses_storage(&self, i: &Inst, storage: StorageClass) {
        if let Some((stages, subject)) = self.stages_of_storage(storage) {
            self.only_in(i, stages, subject);
        }
    }

    /// The execution models that may use a storage class, unless all may.
    pub fn stages_of_storage(&self, storage: StorageClass) -> Option<(u32, Subject)> {
        use {StorageClass as S, stage::*};
        Some(match storage {
            S::Output if self.vulkan => {
                (ALL & !(COMPUTE | RAY), Subject::with_vuid("StandaloneSpirv-None-04644", "Output storage"))
            }
            S::Workgroup if self.vulkan => {
                (WORKGROUPS, Subject::with_vuid("StandaloneSpirv-None-04645", "Workgroup storage"))
            }
            S::TileImageEXT if self.vulkan => {
                (FRAGMENT, Subject::with_vuid("StandaloneSpirv-None-08720", "TileImageEXT storage"))
            }
            S::CallableDataKHR => (
                TRACING | CALLABLE,
                Subject::with_vuid("StandaloneSpirv-CallableDataKHR-04704", "CallableDataKHR storage"),
            ),
            S::IncomingCallableDataKHR => (
                CALLABLE,
                Subject::with_vuid("StandaloneSpirv-IncomingCallableDataKHR-04705", "IncomingCallableDataKHR storage"),
            ),
            S::RayPayloadKHR => {
                (TRACING, Subject::with_vuid("StandaloneSpirv-RayPayloadKHR-04698", "RayPayloadKHR storage"))
            }
            S::HitAttributeKHR => {
                (HIT, Subject::with_vuid("StandaloneSpirv-HitAttributeKHR-04701", "HitAttributeKHR storage"))
            }
            S::IncomingRayPayloadKHR => (
                ANY_HIT | CLOSEST_HIT | MISS,
                Subject::with_vuid("StandaloneSpirv-IncomingRayPayloadKHR-04699", "IncomingRayPayloadKHR storage"),
            ),
            S::ShaderRecordBufferKHR => (
                RAY,
                Subject::with_vuid("StandaloneSpirv-ShaderRecordBufferKHR-07119", "ShaderRecordBufferKHR storage"),
            ),
            S::TaskPayloadWorkgroupEXT => (TASK_EXT | MESH_EXT, "TaskPayloadWorkgroupEXT storage".into()),
            S::HitObjectAttributeNV | S::HitObjectAttributeEXT => (TRACING, "hit-object attribute storage".into()),
            _ => return None,
        })
    }

    /// Checks every restriction. The call graph must have been propagated.
    pub fn check_restrictions(&self) {
        for restriction in self.restrictions.borrow().iter() {
            self.report(restriction.instruction, self.check_restriction(restriction));
        }
    }

    fn check_restriction(&self, &Restriction { function, forbidden, subject, .. }: &Restriction) -> Check {
        let offending = self.functions[function].reached_by & forbidden;
        if offending == 0 {
            return Ok(());
        }
        let suffix = match offending & stage::ALL {
            0 => String::new(),
            models => format!(" is not allowed in {}, whose entry point reaches it", stage::names(models)),
        };
        let vuid = subject.vuid.as_ref().map(|vuid| vuid as &dyn std::fmt::Display);
        Err(Violation::new(FAMILY, None, vuid, format_args!("{}{suffix}", subject.text)))
    }
}
