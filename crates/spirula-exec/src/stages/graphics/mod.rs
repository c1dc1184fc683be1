//! The graphics driver: shades all vertices, sets up triangles, then shades and merges fragments.
//!
//! Each thread owns bands of rows and processes the triangles in order, so the output does not depend on the thread
//! count.

mod amplification;
mod assembly;
mod forwarding;
mod fragments;
mod output_merger;
mod resolve;
mod setup;
mod state;
mod tessellator;
mod tile;
mod vertices;

use crate::abi::{MAX_ATTACHMENTS, MAX_PATCH_VERTICES, Stage, region};
use crate::error::{Error, Result};
use crate::image::Image;
use crate::memory::{Memory, Region};
use crate::report::Report;
use crate::resources::Resources;
use crate::shader::Shader;
use amplification::Amplifier;
use assembly::Mesh;
pub use forwarding::{forwarding_shader, position_location};
pub use state::*;

const MAX_SIDE: u32 = 16384;

/// A draw with its defaults applied and its attachments resolved to memory.
struct RenderTarget<'r> {
    draw: &'r Draw,
    viewport: Viewport,
    size: [u32; 2],
    samples: u32,
    colors: Vec<(u32, &'r Image, &'r Memory)>,
    depth_stencil: Option<(&'r Image, &'r Memory)>,
}

/// Selects the shader of each of `stages`, and fails on any other. Also returns the words of a vertex record.
fn prepare_stages<'s, const N: usize>(
    shaders: &[&'s Shader],
    stages: [Stage; N],
    resources: &mut Resources,
) -> Result<([Option<&'s Shader>; N], u32)> {
    let mut selected = [None; N];
    for &shader in shaders {
        let stage = shader.interface.stage;
        if stages.iter().position(|&known| known == stage).is_none_or(|index| selected[index].replace(shader).is_some())
        {
            return Err(Error::Usage(format!("the draw cannot use another {} shader", stage.name())));
        }
        if shader.executable.options().check {
            resources.track_undefined();
        }
    }
    Ok((selected, shaders.iter().map(|shader| shader.interface.record_words()).max().unwrap_or(0)))
}

impl Draw {
    /// Draws with a vertex shader and a fragment shader. Without the latter, nothing is rasterized.
    pub fn run(&self, vertex: &Shader, fragment: Option<&Shader>, resources: &mut Resources) -> Result<Report> {
        vertex.expect_stage(Stage::Vertex)?;
        fragment.map_or(Ok(()), |shader| shader.expect_stage(Stage::Fragment))?;
        self.run_stages(&Vec::from_iter([vertex].into_iter().chain(fragment)), resources)
    }

    /// Draws with a vertex shader, and any tessellation, geometry and fragment shaders among `shaders`.
    pub fn run_stages(&self, shaders: &[&Shader], resources: &mut Resources) -> Result<Report> {
        use Stage::*;
        let ([vertex, control, evaluation, geometry, fragment], stride) = prepare_stages(
            shaders,
            [Vertex, TessellationControl, TessellationEvaluation, Geometry, Fragment],
            resources,
        )?;
        let vertex = vertex.ok_or_else(|| Error::Usage("the draw has no vertex shader".into()))?;
        let has_patches = matches!(self.topology, Topology::PatchList(_));
        if [control, evaluation].iter().any(|shader| shader.is_some() != has_patches)
            || matches!(self.topology, Topology::PatchList(size) if !(1..=MAX_PATCH_VERTICES).contains(&size))
        {
            return Err(Error::Usage(format!(
                "tessellation needs both of its shaders, and patches of 1 to {MAX_PATCH_VERTICES} vertices"
            )));
        }
        let (resources, mut report) = (&*resources, Report::default());
        let vertices = self.shade_vertices(vertex, stride, resources, &mut report)?;
        if let Some(buffer) = self.vertex_outputs {
            let (to, bytes) = (resources.memory(buffer), 4 * vertex.interface.record_words() as usize);
            for (record, offset) in (0..vertices.count as usize).zip((0..to.size()).step_by(bytes)) {
                let from = record * 4 * stride as usize;
                to.write_bytes(offset, &vertices.memory.bytes(from..from + bytes.min(to.size() - offset)));
                (0..bytes)
                    .step_by(4)
                    .for_each(|word| to.set_undefined(offset + word, 4, vertices.memory.is_undefined(from + word, 4)));
            }
        }
        let mut mesh = assembly::assemble_primitives(vertices, self.vertices.len() as u32, self.topology);
        let mut amplifier = Amplifier { resources, report: &mut report, stride };
        if let Some((control, evaluation)) = control.zip(evaluation) {
            mesh = amplifier.tessellate(&mesh, control, evaluation)?;
        }
        if let Some(geometry) = geometry {
            mesh = amplifier.run_geometry_shader(&mesh, geometry)?;
        }
        self.rasterize(&mesh, geometry.or(evaluation).unwrap_or(vertex), fragment, resources, report)
    }

    /// Draws `groups` workgroups of the task shader among `shaders`, or else of the mesh shader. Vertex input is unused.
    pub fn run_mesh(&self, shaders: &[&Shader], resources: &mut Resources, groups: [u32; 3]) -> Result<Report> {
        let ([task, shader, fragment], stride) =
            prepare_stages(shaders, [Stage::Task, Stage::Mesh, Stage::Fragment], resources)?;
        let (shader, mut report) =
            (shader.ok_or_else(|| Error::Usage("the draw has no mesh shader".into()))?, Report::default());
        let mesh = Amplifier { resources, report: &mut report, stride }.run_mesh_shaders(task, shader, groups)?;
        self.rasterize(&mesh, shader, fragment, resources, report)
    }

    /// Rasterizes `mesh`, which the shader `producer` made, if there is a `fragment` shader.
    fn rasterize(
        &self,
        mesh: &Mesh,
        producer: &Shader,
        fragment: Option<&Shader>,
        resources: &Resources,
        mut report: Report,
    ) -> Result<Report> {
        let Some(fragment) = fragment else { return Ok(report) };
        let target = self.build_render_target(resources)?;
        let (triangles, records) = setup::set_up_primitives(&target, mesh, producer)?;
        let mut tables = fragment.build_tables(resources)?;
        tables[0][region::VERTICES as usize] = Region::new(&mesh.vertices.memory).into();
        tables[0][region::PRIMITIVES as usize] = Region::new(&records).into();
        fragment
            .merge_batch_results(fragments::shade_fragments(&target, &triangles, fragment, &tables), &mut report)?;
        Ok(report)
    }

    fn build_render_target<'r>(&'r self, resources: &'r Resources) -> Result<RenderTarget<'r>> {
        let images = || self.colors.iter().map(|color| &color.1).chain(&self.depth_stencil);
        let reach =
            |axis: usize| self.viewport.map_or(0, |view| (view.origin[axis] + view.size[axis].max(0.0)).ceil() as u32);
        let size = [0, 1].map(|axis| images().map(|image| image.size[axis]).min().unwrap_or_else(|| reach(axis)));
        let samples = images().next().map_or(1, |image| image.samples);
        if images().any(|image| image.samples != samples) {
            return Err(Error::Usage("the attachments differ in their numbers of samples".into()));
        }
        if samples > 16 || size[0].max(size[1]) > MAX_SIDE || self.colors.iter().any(|color| color.0 >= MAX_ATTACHMENTS)
        {
            return Err(Error::Unsupported(format!(
                "a framebuffer beyond {MAX_SIDE} pixels a side, 16 samples or {MAX_ATTACHMENTS} attachments"
            )));
        }
        Ok(RenderTarget {
            draw: self,
            viewport: self.viewport.unwrap_or(Viewport {
                origin: [0.0; 2],
                size: size.map(|side| side as f32),
                depth: [0.0, 1.0],
            }),
            size,
            samples,
            colors: self
                .colors
                .iter()
                .map(|(offset, image)| Ok((*offset, image, resources.get_image_memory(image)?)))
                .collect::<Result<_>>()?,
            depth_stencil: self
                .depth_stencil
                .as_ref()
                .map(|image| Ok::<_, Error>((image, resources.get_image_memory(image)?)))
                .transpose()?,
        })
    }
}
