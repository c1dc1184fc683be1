//! Entry points and their execution modes. Modes belong to a function, so entry points that share one share them.

use crate::context::state::Entry;
use crate::prelude::*;
use spirula_grammar::{ExecutionModel, FPFastMathMode};
use {Capability as C, ExecutionMode as M};

const FAMILY: RuleFamily = RuleFamily::EntryPoints;

const INTERLOCKS: &[M] = &[
    M::PixelInterlockOrderedEXT,
    M::PixelInterlockUnorderedEXT,
    M::SampleInterlockOrderedEXT,
    M::SampleInterlockUnorderedEXT,
    M::ShadingRateInterlockOrderedEXT,
    M::ShadingRateInterlockUnorderedEXT,
];

/// The execution models that a mode is for.
#[rustfmt::skip]
fn stages_of_mode(mode: M, vulkan: bool) -> u32 {
    use stage::*;
    match mode {
        M::Invocations | M::InputPoints | M::InputLines | M::InputLinesAdjacency | M::InputTrianglesAdjacency
        | M::OutputLineStrip | M::OutputTriangleStrip => GEOMETRY,
        M::OutputPoints => GEOMETRY | MESH,
        M::SpacingEqual | M::SpacingFractionalEven | M::SpacingFractionalOdd | M::VertexOrderCw | M::VertexOrderCcw
        | M::PointMode | M::Quads | M::Isolines => TESSELLATION,
        M::Triangles => GEOMETRY | TESSELLATION,
        M::OutputVertices => GEOMETRY | TESSELLATION | MESH,
        M::OutputLinesEXT | M::OutputTrianglesEXT | M::OutputPrimitivesEXT => MESH,
        M::QuadDerivativesKHR => FRAGMENT | COMPUTE,
        M::PixelCenterInteger | M::OriginUpperLeft | M::OriginLowerLeft | M::EarlyFragmentTests | M::DepthReplacing
        | M::DepthGreater | M::DepthLess | M::DepthUnchanged | M::NonCoherentColorAttachmentReadEXT
        | M::NonCoherentDepthAttachmentReadEXT | M::NonCoherentStencilAttachmentReadEXT
        | M::EarlyAndLateFragmentTestsAMD | M::RequireFullQuadsKHR | M::PostDepthCoverage
        | M::StencilRefReplacingEXT => FRAGMENT,
        M::NonCoherentTileAttachmentReadQCOM if vulkan => FRAGMENT,
        _ if INTERLOCKS.contains(&mode) => FRAGMENT,
        _ if (M::StencilRefUnchangedFrontAMD..=M::StencilRefLessBackAMD).contains(&mode) => FRAGMENT,
        M::LocalSizeHint | M::LocalSizeHintId | M::VecTypeHint | M::ContractionOff => KERNEL,
        M::LocalSize | M::LocalSizeId => WORKGROUPS | KERNEL,
        M::TileShadingRateQCOM if vulkan => COMPUTE,
        _ => ALL,
    }
}

/// Whether a mode may be given once for each value of its first operand.
fn is_per_operand(mode: M) -> bool {
    (M::DenormPreserve..=M::RoundingModeRTZ).contains(&mode)
        || (M::RoundingModeRTPINTEL..=M::FloatingPointModeIEEEINTEL).contains(&mode)
        || mode == M::FPFastMathDefault
}

impl<'m> Validator<'m> {
    pub fn collect_entry_points(&mut self) {
        for i in self.section(&self.module.entry_points) {
            let at = usize::from(i.op == Op::ConditionalEntryPointINTEL);
            let rest = i.from(at + 2);
            let (name, interface) =
                rest.split_at(rest.iter().position(|word| word.to_le_bytes().contains(&0)).map_or(0, |last| last + 1));
            let (stage, function) = (stage::of(ExecutionModel(i.arg(at))), i.arg(at + 1));
            self.entries.push(Entry {
                id: i.id,
                stage,
                function,
                index: self.function_index(function),
                name,
                interface,
            });
        }
        self.entries.sort_by_key(|entry| (entry.function, entry.stage));
        self.modes = self.section(&self.module.execution_modes).collect();
        self.modes.sort_by_key(|i| i.args);
        self.declared_modes = self.modes.iter().map(|i| i.arg(1)).collect();
        self.declared_modes.sort_unstable();
    }

    pub fn mode(&self, function: u32, mode: M) -> Option<&Inst<'m>> {
        let found = self.modes.binary_search_by_key(&(function, mode.0), |i| (i.arg(0), i.arg(1)));
        found.ok().map(|index| &self.modes[index])
    }

    pub fn has_mode_anywhere(&self, mode: M) -> bool {
        self.declared_modes.binary_search(&mode.0).is_ok()
    }

    fn count_modes(&self, entry: &Entry, modes: &[M]) -> usize {
        modes.iter().filter(|&&mode| self.mode(entry.function, mode).is_some()).count()
    }

    /// The execution models of the entry points whose function this is.
    pub fn stages_of_function(&self, function: u32) -> u32 {
        let declares =
            |bit: &u32| self.entries.binary_search_by_key(&(function, *bit), |e| (e.function, e.stage)).is_ok();
        let first = self.entries.partition_point(|entry| entry.function < function);
        match self.entries.get(first..first + 2) {
            Some([_, second]) if second.function == function => (0..17).map(|bit| 1 << bit).filter(declares).sum(),
            _ => self.entries.get(first).filter(|entry| entry.function == function).map_or(0, |entry| entry.stage),
        }
    }

    /// An entry point's bits of [`stage`].
    pub fn traits(&self, entry: &Entry) -> u32 {
        let any = |modes: &[M]| self.count_modes(entry, modes) > 0;
        let groups = any(&[M::DerivativeGroupQuadsKHR, M::DerivativeGroupLinearKHR]);
        let traits = [
            (entry.stage & stage::WORKGROUPS != 0 && !groups, stage::NO_DERIVATIVE_GROUP),
            (!any(INTERLOCKS), stage::NO_INTERLOCK),
            (any(&[M::FPFastMathDefault]), stage::FAST_MATH_DEFAULT),
            (any(&[M::MaximallyReconvergesKHR]), stage::MAXIMAL_RECONVERGENCE),
        ];
        traits.iter().filter(|pair| pair.0).fold(entry.stage, |bits, pair| bits | pair.1)
    }

    /// The size of an entry point's workgroups along each axis, where it is given and fixed.
    pub fn local_size(&self, function: u32) -> Option<[Option<u64>; 3]> {
        match self.mode(function, M::LocalSize) {
            Some(i) => Some([2, 3, 4].map(|n| Some(i.arg(n).into()))),
            None => self.mode(function, M::LocalSizeId).map(|i| [2, 3, 4].map(|n| self.int(i.arg(n)))),
        }
    }

    pub fn check_entry_points(&self) {
        let sized = self.applied.iter().any(|a| a.kind == Decoration::BuiltIn && a.value() == BuiltIn::WorkgroupSize.0);
        for entry in &self.entries {
            self.report(entry.id, self.entry_point(entry));
            if self.def(entry.id).op == Op::EntryPoint {
                self.report(entry.id, self.required_modes(entry, sized));
            }
        }
        let mut names: Vec<_> = self.entries.iter().filter(|entry| self.def(entry.id).op == Op::EntryPoint).collect();
        names.sort_by_key(|entry| (entry.stage, entry.name));
        for [first, second] in names.array_windows() {
            let distinct = || {
                ensure!(
                    (first.stage, first.name) != (second.stage, second.name),
                    "another entry point has this model and name"
                );
                Ok(())
            };
            self.report(second.id, distinct());
        }
        for [first, second] in self.modes.array_windows() {
            let (mode, key) = (M(first.arg(1)), if is_per_operand(M(first.arg(1))) { 3 } else { 2 });
            let distinct = || {
                ensure!(
                    first.args.get(..key) != second.args.get(..key),
                    category = Id,
                    "the entry point already has the mode {mode}"
                );
                Ok(())
            };
            self.report(second.id, distinct());
        }
        let stages = self.entries.iter().fold(0, |stages, entry| stages | entry.stage);
        let unmixed = || {
            let mixed =
                stages & (stage::MESH_NV | stage::TASK_NV) != 0 && stages & (stage::MESH_EXT | stage::TASK_EXT) != 0;
            ensure!(
                !(mixed && self.vulkan),
                vuid = "StandaloneSpirv-MeshEXT-07102",
                "a module cannot mix NV and EXT mesh shading"
            );
            Ok(())
        };
        self.report(0, unmixed());
    }

    fn entry_point(&self, entry: &Entry) -> Check {
        let function = self.def(entry.function);
        let Some(callee) = entry.index.and_then(|index| self.functions.get(index)) else {
            fail!(category = Id, "{} must be a function", IdOperand(function.id))
        };
        ensure!(
            self.ty(function.ty).is_void(),
            vuid = "StandaloneSpirv-None-04633",
            category = Id,
            "an entry point must return void"
        );
        let parameters = self.def(function.arg(1)).args.len() > 1;
        ensure!(
            entry.stage == stage::KERNEL || !parameters,
            vuid = "StandaloneSpirv-None-04633",
            category = Id,
            "a shader's entry point takes no parameters"
        );
        ensure!(
            !callee.is_called,
            category = Binary,
            "the entry point {} cannot also be called",
            IdOperand(function.id)
        );
        let tiled = self.vulkan && self.has(C::TileShadingQCOM);
        ensure!(
            !tiled || entry.stage & (stage::COMPUTE | stage::FRAGMENT) != 0,
            vuid = "StandaloneSpirv-TileShadingQCOM-10686",
            "tile shading is for compute and fragment shaders"
        );
        ensure!(self.linkage(function.id).is_none(), category = Binary, "an entry point cannot have linkage");
        Ok(())
    }

    fn required_modes(&self, entry: &Entry, sized: bool) -> Check {
        let choose = |least: usize, modes: &[M]| {
            let names = || modes.iter().map(M::to_string).collect::<Vec<_>>().join(", ");
            let count = self.count_modes(entry, modes);
            ensure!(count <= 1, "the entry point can have only one of the modes {}", names());
            ensure!(count >= least, "the entry point needs a mode: {}", names());
            Ok(())
        };
        match entry.stage {
            _ if !self.shader => {}
            stage::FRAGMENT => {
                choose(1, &[M::OriginUpperLeft, M::OriginLowerLeft])?;
                choose(0, &[M::DepthGreater, M::DepthLess, M::DepthUnchanged])?;
                choose(0, INTERLOCKS)?;
                choose(0, &[M::StencilRefUnchangedFrontAMD, M::StencilRefGreaterFrontAMD, M::StencilRefLessFrontAMD])?;
                choose(0, &[M::StencilRefUnchangedBackAMD, M::StencilRefGreaterBackAMD, M::StencilRefLessBackAMD])?;
            }
            stage::TESS_CONTROL | stage::TESS_EVAL => {
                choose(0, &[M::SpacingEqual, M::SpacingFractionalEven, M::SpacingFractionalOdd])?;
                choose(0, &[M::Triangles, M::Quads, M::Isolines])?;
                choose(0, &[M::VertexOrderCw, M::VertexOrderCcw])?;
            }
            stage::GEOMETRY => {
                choose(
                    1,
                    &[M::InputPoints, M::InputLines, M::InputLinesAdjacency, M::Triangles, M::InputTrianglesAdjacency],
                )?;
                choose(1, &[M::OutputPoints, M::OutputLineStrip, M::OutputTriangleStrip])?;
            }
            stage::MESH_EXT => {
                choose(1, &[M::OutputPoints, M::OutputLinesEXT, M::OutputTrianglesEXT])?;
                choose(1, &[M::OutputPrimitivesEXT])?;
                choose(1, &[M::OutputVertices])?;
            }
            _ => {}
        }
        let size = self.local_size(entry.function);
        let tiled = self.mode(entry.function, M::TileShadingRateQCOM).is_some();
        if self.vulkan && entry.stage & stage::WORKGROUPS != 0 {
            ensure!(
                size.is_some() || sized || tiled,
                vuid = "StandaloneSpirv-None-10685",
                "the entry point needs LocalSize, LocalSizeId or a WorkgroupSize"
            );
            ensure!(!(tiled && size.is_some()), "TileShadingRateQCOM takes the place of a local size");
        }
        let Some([Some(x), Some(y), Some(z)]) = size.filter(|_| !sized) else { return Ok(()) };
        ensure!(![x, y, z].contains(&0), "a workgroup cannot be empty");

        let has = |mode| self.mode(entry.function, mode).is_some();
        ensure!(
            !has(M::DerivativeGroupQuadsKHR) || (x | y) % 2 == 0,
            vuid = "StandaloneSpirv-DerivativeGroupQuadsKHR-10151",
            "quads need an even width and height"
        );
        let total = x.wrapping_mul(y).wrapping_mul(z);
        ensure!(
            !has(M::DerivativeGroupLinearKHR) || total % 4 == 0,
            vuid = "StandaloneSpirv-DerivativeGroupLinearKHR-10152",
            "the workgroup's size must be a multiple of 4"
        );
        Ok(())
    }

    pub fn execution_mode(&self, i: &Inst) -> Check {
        let (stages, mode) = (self.stages_of_function(i.arg(0)), M(i.arg(1)));
        ensure!(stages != 0, "{} is not an entry point", IdOperand(i.arg(0)));
        let takes_ids = mode.info().is_some_and(|info| info.parameters().iter().any(|operand| operand.kind.is_id()));
        ensure!(takes_ids == (i.op == Op::ExecutionModeId), "OpExecutionModeId is for exactly the modes that take ids");
        let wrong = stages & !stages_of_mode(mode, self.vulkan);
        ensure!(wrong == 0, "{mode} is not a mode of {}", stage::names(wrong));
        match mode {
            M::FPFastMathDefault => self.fast_math_default(i)?,
            M::OpacityMicromapIdKHR => self.expect_constant_operand(i, 2, BOOL)?,
            M::LocalSizeId | M::LocalSizeHintId | M::SubgroupsPerWorkgroupId => {
                (2..i.args.len()).try_for_each(|n| self.expect_constant_operand(i, n, INT))?;
                let early = self.vulkan && self.options.env.api_version() < (1, 3);
                ensure!(
                    mode != M::LocalSizeId || !early || self.options.allow_local_size_id,
                    "LocalSizeId needs Vulkan 1.3"
                );
            }
            _ if !self.vulkan => {}
            M::OriginLowerLeft => {
                fail!(vuid = "StandaloneSpirv-OriginLowerLeft-04653", "Vulkan's origin is at the upper left")
            }
            M::PixelCenterInteger => {
                fail!(vuid = "StandaloneSpirv-PixelCenterInteger-04654", "Vulkan's pixel centers are at half-integers")
            }
            M::OutputVertices | M::OutputPrimitivesEXT if self.has(C::MeshShadingEXT) => {
                let vuid = if mode == M::OutputVertices {
                    "StandaloneSpirv-MeshEXT-07330"
                } else {
                    "StandaloneSpirv-MeshEXT-07331"
                };
                ensure!(i.arg(2) != 0, vuid = "{vuid}", "{mode} must be positive");
            }
            M::TileShadingRateQCOM => {
                ensure!(i.arg(2).is_power_of_two() && i.arg(3).is_power_of_two(), "a tile's rate is a power of two")
            }
            _ => {}
        }
        Ok(())
    }

    fn fast_math_default(&self, i: &Inst) -> Check {
        ensure!(self.ty(i.arg(2)).is(FLOAT), category = Id, "{} must be a scalar float type", IdOperand(i.arg(2)));
        let Some(flags) = self.int(i.arg(3)).filter(|_| self.type_of(i.arg(3)).is(I32)) else {
            fail!(category = Id, "{} must be a 32-bit integer constant that cannot be specialized", IdOperand(i.arg(3)))
        };
        let flags = FPFastMathMode(flags as u32);
        ensure!(flags.0 < 2 * FPFastMathMode::AllowTransform.0, "{:#x} is not a set of fast-math flags", flags.0);
        ensure!(!flags.contains(FPFastMathMode::Fast), category = Id, "the default cannot be Fast");
        for other in [M::ContractionOff, M::SignedZeroInfNanPreserve] {
            ensure!(self.mode(i.arg(0), other).is_none(), "FPFastMathDefault and {other} exclude each other");
        }
        self.fast_math_flags(flags)
    }

    pub fn fast_math_flags(&self, flags: FPFastMathMode) -> Check {
        use FPFastMathMode as F;
        let complete = !flags.contains(F::AllowTransform) || flags.contains(F::AllowContract | F::AllowReassoc);
        ensure!(complete, "AllowTransform needs AllowContract and AllowReassoc");
        Ok(())
    }
}
