//! `--pipeline`: optimizes the interfaces of a chain of graphics stages together.
//!
//! Constants travel from the first stage to the last, and then liveness from the last to the first. The outputs of the
//! last stage stay. Both sides of an interface are shortened alike, so that they match without a new device feature.

use std::collections::BTreeMap;

use spirula_grammar::{Decoration, ExecutionModel, Op, StorageClass};
use spirula_ir::Module;

use super::accesses::{Cursor, Interface, LOCATION_LIMIT};
use super::liveness::{RegionSet, find_live_inputs};
use super::{constants, outputs, shorten};
use crate::error::{PassError, PassResult};
use crate::resources::inlining::run_optimizer;
use crate::{Options, Steps};

/// The steps that remove what an interface no longer needs.
const CLEANUP: Steps = Steps::SIZE.difference(
    Steps::INLINE_TO_SHRINK.union(Steps::UNROLL_TO_SHRINK).union(Steps::HOIST).union(Steps::HOIST_TO_SHRINK),
);

/// Why modules could not be optimized as a pipeline. Modules are identified by their index in the list.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum PipelineError {
    #[error("a module of a pipeline must have exactly one entry point, of a graphics stage")]
    NotGraphicsStage { index: usize },
    #[error("a {stage} stage cannot follow a {previous} stage")]
    StageOrder { index: usize, stage: ExecutionModel, previous: ExecutionModel },
    #[error(
        "the input at location {location}, component {component} is {input}, but the {previous} stage has {output} there"
    )]
    Mismatch { index: usize, location: u32, component: u32, input: String, output: String, previous: ExecutionModel },
    #[error("{reason}")]
    Refused { index: usize, reason: PassError },
}

impl PipelineError {
    /// The index of the module that the error concerns.
    pub fn module_index(&self) -> usize {
        let (Self::NotGraphicsStage { index }
        | Self::StageOrder { index, .. }
        | Self::Mismatch { index, .. }
        | Self::Refused { index, .. }) = self;
        *index
    }
}

struct Stage<'m> {
    index: usize,
    model: ExecutionModel,
    module: &'m mut Module,
}

impl Stage<'_> {
    fn analyze(&self, class: StorageClass) -> Interface {
        Interface::new(self.module, self.model, class)
    }

    fn clean_up(&mut self, options: &Options) -> PassResult {
        self.module.resolve_all_aliases();
        run_optimizer(self.module, options, CLEANUP)?;
        self.module.resolve_all_aliases();
        Ok(())
    }
}

/// Optimizes the interfaces between `modules`, which must be valid and may be in any order.
pub fn optimize_pipeline(modules: &mut [Module], options: &Options) -> Result<(), PipelineError> {
    let mut stages = sort_stages(modules)?;
    let refuse = |index: usize| move |reason| PipelineError::Refused { index, reason };
    for stage in &mut stages {
        stage.clean_up(options).map_err(refuse(stage.index))?;
    }
    for position in 1..stages.len() {
        let [producer, consumer] = &mut stages[position - 1..=position] else { continue };
        let (outputs, inputs) = (producer.analyze(StorageClass::Output), consumer.analyze(StorageClass::Input));
        check_interfaces(producer, &outputs, consumer, &inputs)?;
        let constants = constants::find_constant_outputs(producer.module, &outputs);
        if !constants.is_empty() {
            constants::replace_constant_inputs(consumer.module, &inputs, &constants)
                .and_then(|()| consumer.clean_up(options))
                .map_err(refuse(consumer.index))?;
        }
    }
    for position in (1..stages.len()).rev() {
        let [producer, consumer] = &mut stages[position - 1..=position] else { continue };
        trim_interface(producer, consumer, options).map_err(refuse(producer.index))?;
    }
    Ok(())
}

fn sort_stages(modules: &mut [Module]) -> Result<Vec<Stage<'_>>, PipelineError> {
    use ExecutionModel as Model;
    const ORDER: [Model; 9] = [
        Model::Vertex,
        Model::TessellationControl,
        Model::TessellationEvaluation,
        Model::Geometry,
        Model::TaskNV,
        Model::MeshNV,
        Model::TaskEXT,
        Model::MeshEXT,
        Model::Fragment,
    ];
    let mut stages = Vec::new();
    for (index, module) in modules.iter_mut().enumerate() {
        let model = module.entries().next().map(|entry| entry.model);
        let model = model.filter(|model| module.entry_points.len() == 1 && ORDER.contains(model));
        stages.push(Stage { index, model: model.ok_or(PipelineError::NotGraphicsStage { index })?, module });
    }
    stages.sort_by_key(|stage| ORDER.iter().position(|&model| model == stage.model));
    for [previous, stage] in stages.array_windows() {
        if !matches!(
            (previous.model, stage.model),
            (Model::Vertex, Model::TessellationControl)
                | (Model::TessellationControl, Model::TessellationEvaluation)
                | (Model::Vertex | Model::TessellationEvaluation, Model::Geometry | Model::Fragment)
                | (Model::TaskNV, Model::MeshNV)
                | (Model::TaskEXT, Model::MeshEXT)
                | (Model::Geometry | Model::MeshNV | Model::MeshEXT, Model::Fragment)
        ) {
            return Err(PipelineError::StageOrder { index: stage.index, stage: stage.model, previous: previous.model });
        }
    }
    // A task shader passes a payload, and has no locations.
    stages.retain(|stage| !matches!(stage.model, Model::TaskNV | Model::TaskEXT));
    Ok(stages)
}

/// Fails if the consumer reads a component that the producer does not declare, or declares with another type.
fn check_interfaces(
    producer: &Stage,
    outputs: &Interface,
    consumer: &Stage,
    inputs: &Interface,
) -> Result<(), PipelineError> {
    let live = find_live_inputs(consumer.module, consumer.model, inputs);
    let (written, is_complete) = describe_components(producer.module, outputs);
    for ((location, component), input) in describe_components(consumer.module, inputs).0 {
        let output = written.get(&(location, component));
        if live.get_mask(location) >> component & 1 != 0 && output.map_or(is_complete, |output| *output != input) {
            let output = output.map_or("no output", String::as_str).to_owned();
            let (index, previous) = (consumer.index, producer.model);
            return Err(PipelineError::Mismatch { index, location, component, input, output, previous });
        }
    }
    Ok(())
}

/// The scalar type at each location and component, and whether the position of every part is known.
fn describe_components(module: &Module, interface: &Interface) -> (BTreeMap<(u32, u32), String>, bool) {
    let (mut components, mut is_complete) = (BTreeMap::new(), true);
    let mut pending: Vec<Cursor> =
        interface.variables.iter().map(|variable| Cursor { is_arrayed: false, ..variable.cursor }).collect();
    while let Some(cursor) = pending.pop() {
        if matches!(module.op(cursor.ty), Op::TypeStruct | Op::TypeArray | Op::TypeMatrix) {
            let is_small = interface.get_location_count(cursor.ty) <= LOCATION_LIMIT;
            let count = module.element_count(cursor.ty).filter(|&count| is_small && count <= LOCATION_LIMIT);
            is_complete &= count.is_some() || cursor.location.is_none();
            if interface.get_location_count(cursor.ty) > 0 {
                pending.extend((0..count.unwrap_or(0)).map(|index| interface.step_into(module, cursor, Some(index))));
            }
        } else if let Some(location) = cursor.location.filter(|&location| location < LOCATION_LIMIT) {
            let width = module.get_component_width(cursor.ty);
            let kind = if module.op(module.scalar_type(cursor.ty)) == Op::TypeFloat { "float" } else { "integer" };
            let word_count = module.lanes(cursor.ty) * width.div_ceil(32);
            for word in (0..word_count).map(|word| word + cursor.component % 4) {
                components.insert((location + word / 4, word % 4), format!("a {width}-bit {kind}"));
            }
        }
    }
    (components, is_complete)
}

/// Removes from the producer what the consumer does not read.
fn trim_interface(producer: &mut Stage, consumer: &mut Stage, options: &Options) -> PassResult {
    let inputs = consumer.analyze(StorageClass::Input);
    let live = find_live_inputs(consumer.module, consumer.model, &inputs);
    let mut declared = live.clone();
    for variable in &inputs.variables {
        inputs.list_regions(consumer.module, variable.cursor).into_iter().for_each(|region| declared.insert(region));
    }
    if options.preserve_interface {
        outputs::eliminate_dead_stores(producer.module, live)?;
        return producer.clean_up(options);
    }
    outputs::privatize_unmatched_outputs(producer.module, producer.model, &declared);
    outputs::eliminate_dead_stores(producer.module, live.clone())?;
    producer.clean_up(options)?;
    outputs::remove_unused_outputs(producer.module, &declared)?;
    shorten_interface(producer, consumer, &inputs, live)?;
    consumer.clean_up(options)?;
    producer.clean_up(options)
}

/// Drops the last elements of each pair of an output and an input, where neither stage reads them.
fn shorten_interface(
    producer: &mut Stage,
    consumer: &mut Stage,
    inputs: &Interface,
    mut live: RegionSet,
) -> PassResult {
    let outputs = producer.analyze(StorageClass::Output);
    live.insert_reads(producer.module, &outputs);
    let get_position = |cursor: Cursor| Some((cursor.location?, cursor.component));
    let by_position: BTreeMap<_, _> =
        outputs.variables.iter().filter_map(|output| Some((get_position(output.cursor)?, output))).collect();
    let (mut output_vectors, mut input_vectors) = (Vec::new(), Vec::new());
    for input in &inputs.variables {
        let Some(position @ (location, component)) = get_position(input.cursor) else { continue };
        let Some(&output) = by_position.get(&position) else { continue };
        let (output_type, input_type) = (output.cursor.ty, input.cursor.ty);
        if producer.module.op(output_type) != consumer.module.op(input_type)
            || producer.module.element_count(output_type) != consumer.module.element_count(input_type)
            || outputs.get_location_count(output_type) != inputs.get_location_count(input_type)
            || producer.module.is_decorated(output.id, Decoration::Patch)
                != consumer.module.is_decorated(input.id, Decoration::Patch)
        {
            continue;
        }
        let lanes = live.get_mask(location) >> (component % 4) & ((1 << consumer.module.lanes(input_type).min(4)) - 1);
        let lane_count = lanes.checked_ilog2().unwrap_or(0) + 1;
        if shorten::can_narrow_vector(producer.module, output, lane_count)
            && shorten::can_narrow_vector(consumer.module, input, lane_count)
        {
            output_vectors.push((output, lane_count));
            input_vectors.push((input, lane_count));
        } else if let Some(written) = shorten::count_used_elements(producer.module, &outputs, output)
            && let Some(read) = shorten::count_used_elements(consumer.module, inputs, input)
        {
            shorten::shorten_aggregate(producer.module, output, written.max(read));
            shorten::shorten_aggregate(consumer.module, input, written.max(read));
        }
    }
    shorten::narrow_vectors(producer.module, &output_vectors)?;
    shorten::narrow_vectors(consumer.module, &input_vectors)
}
