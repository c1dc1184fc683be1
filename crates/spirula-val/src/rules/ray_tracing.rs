//! Ray tracing, ray queries and hit objects.
//!
//! These families have well over a hundred instructions that share a few kinds of operand and of result. So an operand
//! is judged by its name in the grammar, and a result by the last words of the opcode's name.

use crate::prelude::*;
use StorageClass as S;

const FAMILY: RuleFamily = RuleFamily::RayTracing;

impl Validator<'_> {
    pub fn ray_tracing(&self, i: &Inst) -> Check {
        let Some(info) = i.op.info() else { return Ok(()) };
        let name = info.name();
        if matches!(i.op, Op::TraceRayKHR | Op::TraceRayMotionNV | Op::ExecuteCallableKHR | Op::ReportIntersectionKHR) {
            self.forbid(
                i.id,
                stage::MAXIMAL_RECONVERGENCE,
                "under maximal reconvergence, invocations may not be repacked",
            );
        }
        match i.op {
            Op::TraceRayKHR | Op::TraceRayMotionNV => self.only_in(i, stage::TRACING, "tracing a ray"),
            Op::ExecuteCallableKHR => self.only_in(i, stage::TRACING | stage::CALLABLE, "OpExecuteCallableKHR"),
            Op::ReportIntersectionKHR => self.only_in(i, stage::INTERSECTION, "OpReportIntersectionKHR"),
            Op::IgnoreIntersectionKHR | Op::TerminateRayKHR => {
                self.only_in(i, stage::ANY_HIT, "ignoring or ending at a hit")
            }
            _ if name.contains("Reorder") => self.only_in(i, stage::RAY_GENERATION, "reordering threads"),
            _ if name.starts_with("OpHitObject") => self.only_in(i, stage::TRACING, "a hit object"),
            _ if name.starts_with("OpRayQuery") => {}
            _ => return Ok(()),
        }
        for (n, operand) in info.operands().iter().enumerate().take(i.args.len()) {
            self.ray_operand(i, n, operand.name())?;
        }
        let last = info.operands().last().filter(|operand| operand.name() == "Bits");
        ensure!(last.is_none() || i.args.len() + 1 != info.operands().len(), "a hint needs its number of bits");
        if info.has_type() {
            self.ray_result(i, name.trim_end_matches(|c: char| c.is_ascii_uppercase()), name)
        } else {
            Ok(())
        }
    }

    fn ray_operand(&self, i: &Inst, n: usize, name: &str) -> Check {
        let mut key = [0; 24];
        let letters = name.bytes().filter(u8::is_ascii_alphabetic).map(|letter| letter.to_ascii_lowercase());
        let length = key.iter_mut().zip(letters).map(|(slot, letter)| *slot = letter).count();
        let points_to = |types: &[Op]| {
            let pointee = self.ty(self.expect_operand_type(i, n, POINTER)?.inner);
            ensure!(types.contains(&pointee.op), "{} must point to an {}", self.describe_operand(i, n), types[0]);
            Ok(())
        };
        let pattern = match &key[..length] {
            b"rayquery" => return points_to(&[Op::TypeRayQueryKHR]),
            b"hitobject" => return points_to(&[Op::TypeHitObjectEXT, Op::TypeHitObjectNV]),
            b"accel" | b"accelerationstructure" => {
                return self.expect_type_opcode(i, n, Op::TypeAccelerationStructureKHR).map(drop);
            }
            b"payload" => return self.variable_in(i, n, &[S::RayPayloadKHR, S::IncomingRayPayloadKHR]),
            b"callabledata" => return self.variable_in(i, n, &[S::CallableDataKHR, S::IncomingCallableDataKHR]),
            b"hitobjectattribute" | b"hitobjectattributes" => {
                return self.variable_in(i, n, &[S::HitObjectAttributeEXT, S::HitObjectAttributeNV]);
            }
            b"intersection" => return self.expect_constant_operand(i, n, I32),
            b"rayflags" => return self.ray_flags(i, n),
            b"rayorigin" | b"raydirection" | b"origin" | b"direction" => F32.vector(3),
            b"raytmin" | b"raytmax" | b"tmin" | b"tmax" | b"hit" | b"hitt" | b"time" | b"currenttime" => F32,
            b"hitkind" | b"sbtindex" => U32,
            b"cullmask" | b"missindex" | b"sbtrecordoffset" | b"sbtrecordstride" | b"sbtoffset" | b"sbtstride"
                if i.op.name().is_some_and(|name| name.starts_with("OpHitObject")) =>
            {
                U32
            }
            _ => I32,
        };
        self.expect_operand_type(i, n, pattern).map(drop)
    }

    fn ray_flags(&self, i: &Inst, n: usize) -> Check {
        use spirula_grammar::RayFlags as R;
        self.expect_operand_type(i, n, I32)?;
        let flags = R(self.int(i.arg(n)).unwrap_or(0) as u32);
        if flags.contains(R::ForceOpacityMicromap2StateEXT) {
            self.require_capability(
                Capability::RayTracingOpacityMicromapEXT,
                "forcing two-state opacity",
                ErrorCategory::Capability,
            )?;
        }
        Ok(())
    }

    /// `stem` is the opcode's name less its capitals at the end, which are its vendor and at most a `T`.
    fn ray_result(&self, i: &Inst, stem: &str, name: &str) -> Check {
        let ends = |endings: &[&str]| endings.iter().any(|ending| stem.ends_with(ending));
        let (pattern, length) = match () {
            () if name.ends_with("IntersectionTKHR") => (F32, 0),
            () if ends(&["Intersection", "Proceed", "FrontFace", "Opaque", "Empty", "Hit", "Miss"]) => (BOOL, 0),
            () if ends(&["TMin", "TMax", "Time", "Radius", "HitValue"]) => (F32, 0),
            () if ends(&["Origin", "Direction", "Position"]) => (F32.vector(3), 0),
            () if ends(&["ToWorld", "ToObject"]) => (F32.matrix(4), 0),
            () if ends(&["Barycentrics"]) => (F32.vector(2), 0),
            () if ends(&["Handle"]) => (I32.vector(2), 0),
            () if ends(&["VertexPositions"]) => (F32.vector(3), 3),
            () if ends(&["Positions"]) => (F32.vector(3), 2),
            () if ends(&["Radii"]) => (F32, 2),
            () => (I32, 0),
        };
        let result = self.ty(i.ty);
        if length > 0 {
            let fits = result.op == Op::TypeArray && result.may_count(length) && self.ty(result.inner).is(pattern);
            ensure!(fits, "the result must be an array of {length}, each {pattern}");
            return Ok(());
        }
        self.expect_operand_type(i, RESULT, pattern)?;
        ensure!(
            result.op != Op::TypeMatrix || self.ty(result.inner).count == 3,
            "the result's columns must have 3 components"
        );
        Ok(())
    }
}
