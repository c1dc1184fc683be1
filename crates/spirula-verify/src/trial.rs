//! Runs one shader on one input, with every check on.
//!
//! A fragment shader is fed by a vertex shader that passes its attributes on.

use super::inputs::TestInput;
use super::plan::{BindingContents, FRAMEBUFFER_SIZE, Plan, RECORD_COUNT, Role, Texture, VERTEX_COUNT, format};
use spirula_exec::{
    Attribute, Buffer, Depth, Descriptor, Draw, Error, Image, Limits, RecordBuffers, Report, Resources, Shader, Stage,
    Viewport,
};

/// The memory and report of one run.
pub struct RunOutput {
    pub resources: Resources,
    /// The buffer of each store of the plan.
    pub buffers: Vec<Buffer>,
    pub report: Report,
}

/// Runs the shader of a side: 0 is the original. `vertex_shader` is the vertex shader of a fragment shader.
pub fn run(
    plan: &Plan,
    case: &TestInput,
    side: usize,
    shader: &Shader,
    vertex_shader: Option<&Shader>,
    limits: Limits,
) -> Result<RunOutput, Error> {
    let mut resources = Resources::with_limits(limits);
    let buffers = load(plan, case, side, &mut resources)?;
    let image = |store: usize, texture: &Texture, view: Option<&str>| Image {
        layers: texture.layers,
        levels: texture.levels,
        samples: texture.samples,
        ..Image::new(buffers[store], format(view.unwrap_or(&texture.format)), texture.size)
    };
    for (&(set, binding), BindingContents { stores, samplers, view_format, .. }) in &plan.bindings[side] {
        let element = |position: usize| {
            let sampler = samplers.get(position).or(samplers.last()).map(|&sampler| case.samplers[sampler]);
            let Some(&store) = stores.get(position).or(stores.last()) else { return sampler.map(Descriptor::Sampler) };
            Some(match (plan.stores[store].texture().map(|texture| image(store, texture, *view_format)), sampler) {
                (Some(image), Some(sampler)) => Descriptor::Combined(image, sampler),
                (Some(image), None) => Descriptor::Image(image),
                (None, _) => buffers[store].into(),
            })
        };
        resources.bind(set, binding, (0..stores.len().max(samplers.len())).filter_map(element));
    }
    let stage = shader.interface().stage;
    let mut draw = Draw {
        vertices: 0..vertex_count(stage, case),
        depth: Depth { test: true, write: true, ..Depth::default() },
        ..Draw::default()
    };
    draw.viewport = Some(Viewport { origin: [0.0; 2], size: [viewport_side(case) as f32; 2], depth: [0.0, 1.0] });
    let (mut record_buffers, mut strides) = (Vec::new(), Vec::new());
    for (index, (store, &buffer)) in plan.stores.iter().zip(&buffers).enumerate() {
        let attribute = |location| Attribute {
            location,
            buffer,
            format: format(ATTRIBUTE_FORMAT),
            offset: 0,
            stride: 16,
            per_instance: false,
        };
        match &store.role {
            Role::PushConstants(..) => resources.push_constants(&resources.read::<u8>(buffer)),
            Role::Attribute(location) | Role::Corners(location) => draw.attributes.push(attribute(*location)),
            Role::Color(location, texture) => draw.colors.push((*location, image(index, texture, None))),
            Role::Depth(texture) => draw.depth_stencil = Some(image(index, texture, None)),
            Role::VertexOutputs(_) => draw.vertex_outputs = Some(buffer),
            Role::StageInputs(stride) | Role::StageOutputs(stride) => {
                record_buffers.push(buffer);
                strides.push(*stride);
            }
            Role::Buffer(..) | Role::Image(_) | Role::Scene => {}
        }
    }
    let report = match (stage, vertex_shader) {
        (Stage::Compute, _) => shader.dispatch(&mut resources, case.groups),
        _ if let (Ok(buffers), Ok(strides)) = (record_buffers.try_into(), strides.try_into()) => {
            shader.run_alone(&mut resources, RecordBuffers { buffers, strides }, get_grid(stage, case))
        }
        (_, Some(vertex_shader)) => draw.run(vertex_shader, Some(shader), &mut resources),
        (_, None) => draw.run(shader, None, &mut resources),
    }?;
    Ok(RunOutput { resources, buffers, report })
}

/// It keeps the bits of integers too.
pub const ATTRIBUTE_FORMAT: &str = "R32G32B32A32_SFLOAT";

/// The memory of a side before it runs, with device addresses filled in.
pub fn load(plan: &Plan, case: &TestInput, side: usize, resources: &mut Resources) -> Result<Vec<Buffer>, Error> {
    let buffers = plan.stores.iter().zip(&case.data).map(|(store, bytes)| match store.role {
        Role::VertexOutputs(record) => resources.zeroed((record[side] * VERTEX_COUNT).into()),
        _ => resources.buffer(bytes),
    });
    let buffers = buffers.collect::<Result<Vec<_>, _>>()?;
    for (store, &buffer) in plan.stores.iter().zip(&buffers) {
        for &(offset, target) in &store.addresses {
            resources.write(buffer, offset as usize, &[buffers[target].address()]);
        }
    }
    Ok(buffers)
}

/// The workgroups, or the records of a stage that runs alone, of which there are at most `RECORD_COUNT`.
pub fn get_grid(stage: Stage, case: &TestInput) -> [u32; 3] {
    let [x, y, z] = case.groups;
    match stage {
        Stage::Compute => case.groups,
        _ if x.saturating_mul(y).saturating_mul(z) > RECORD_COUNT / 2 => [1; 3],
        _ if stage.has_workgroups() || case.is_single() => case.groups,
        _ => [2 * x, y, z],
    }
}

pub fn vertex_count(stage: Stage, case: &TestInput) -> u32 {
    if stage == Stage::Vertex && case.is_single() { 1 } else { VERTEX_COUNT }
}

pub fn viewport_side(case: &TestInput) -> u32 {
    if case.is_single() { 1 } else { FRAMEBUFFER_SIZE }
}
