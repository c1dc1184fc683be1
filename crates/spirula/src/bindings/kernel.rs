//! Runs a compute shader on arrays of the host.

use super::arrays::{check_element_type, describe_image};
use super::failure::{Failure, FailureKind, catch_panic, convert_executor_error};
use super::options::{self, parse_options};
use super::reply::Reply;
use crate::exec::{self, Binding, Descriptor, Filter, Resources, Sampler, Shader};
use serde_json::json;
use std::collections::BTreeMap;

/// A compute shader that is ready to run any number of times.
pub struct Kernel {
    shader: Shader,
    limits: exec::Limits,
}

pub fn run_module(bytes: &[u8], options: options::Run, contents: &[&[u8]]) -> Result<Reply, Failure> {
    Kernel::compile(bytes, &options.shader)?.run_dispatch(&options.dispatch, contents)
}

impl Kernel {
    /// Validates and prepares the module in `bytes`. `options` is a JSON object.
    pub fn new(bytes: &[u8], options: &str) -> Result<Self, Failure> {
        catch_panic(|| Self::compile(bytes, &parse_options(options)?))
    }

    /// The size of a workgroup, after specialization.
    pub fn workgroup_size(&self) -> [u32; 3] {
        self.shader.interface().workgroup_size
    }

    /// Runs the shader on the arrays that `options` describes and `contents` holds.
    ///
    /// The reply has the shader's `messages`, and the indices of the arrays that it `changed`. The outputs are the new
    /// contents of those arrays.
    pub fn dispatch(&self, options: &str, contents: &[&[u8]]) -> Result<Reply, Failure> {
        catch_panic(|| self.run_dispatch(&parse_options(options)?, contents))
    }

    fn compile(bytes: &[u8], options: &options::Shader) -> Result<Self, Failure> {
        let words = crate::load(bytes, Default::default())?;
        crate::validate(&words, &exec::rules())?;
        let mut settings = options.to_executor_options();
        let (mut shader, limits) =
            (Shader::with_options(&words, settings.clone()).map_err(convert_executor_error)?, settings.limits);
        for (key, value) in &options.specialization {
            let assignment = exec::parse_specialization(shader.interface(), key, value);
            settings.specialization.push(assignment.map_err(convert_executor_error)?);
        }
        if !settings.specialization.is_empty() {
            shader = Shader::with_options(&words, settings).map_err(convert_executor_error)?;
        }
        Ok(Kernel { shader, limits })
    }

    fn run_dispatch(&self, options: &options::Dispatch, contents: &[&[u8]]) -> Result<Reply, Failure> {
        if !(1..=3).contains(&options.groups.len()) {
            return Err(Failure::usage(format_args!("groups has {} elements; expected 1 to 3", options.groups.len())));
        }
        let groups = std::array::from_fn(|axis| options.groups.get(axis).copied().unwrap_or(1));
        let (interface, mut resources) = (self.shader.interface(), Resources::with_limits(self.limits));
        let (mut descriptors, mut written) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        // A sampler that has a binding of its own takes no array.
        let sampler = Sampler { mag_filter: Filter::Linear, min_filter: Filter::Linear, ..Sampler::default() };
        for binding in interface.bindings.iter().filter(|binding| binding.sampler && binding.image.is_none()) {
            let count = binding.count.unwrap_or(1) as usize;
            resources.bind(binding.set, binding.binding, vec![Descriptor::Sampler(sampler); count]);
        }
        if interface.push_constants.is_some() && options.arrays.iter().all(|array| array.key.is_some()) {
            return Err(Failure::usage("the shader needs push constants"));
        }
        for (index, (array, &bytes)) in options.arrays.iter().zip(contents).enumerate() {
            let Some(key) = &array.key else {
                let block = interface.push_constants.ok_or_else(|| Failure::usage("the shader uses no push constants"));
                check_element_type(&interface.types, &[block?], array).map_err(|e| e.name_input("push constants"))?;
                resources.push_constants(bytes);
                continue;
            };
            let (bindings, name_input) =
                (self.find_bindings(key)?, |e: Failure| e.name_input(&format!("binding {key}")));
            let buffer = resources.buffer(bytes).map_err(convert_executor_error)?;
            let descriptor = match bindings.iter().find_map(|binding| binding.image) {
                Some(shape) => Descriptor::Combined(describe_image(shape, array, buffer).map_err(name_input)?, sampler),
                None => {
                    let blocks = Vec::from_iter(bindings.iter().filter_map(|binding| binding.block));
                    check_element_type(&interface.types, &blocks, array).map_err(name_input)?;
                    buffer.into()
                }
            };
            descriptors.entry((bindings[0].set, bindings[0].binding)).or_default().push(descriptor);
            written.extend(bindings.iter().any(|binding| binding.written).then_some((index, buffer)));
        }
        descriptors.into_iter().for_each(|((set, binding), elements)| resources.bind(set, binding, elements));

        let report = self.shader.dispatch(&mut resources, groups).map_err(convert_executor_error)?;
        if !report.hazards.is_empty() {
            let hazards = Vec::from_iter(report.hazards.iter().map(ToString::to_string));
            return Err(Failure::new(FailureKind::Execution, hazards.join("\n")));
        }
        let results = written.into_iter().map(|(index, buffer)| (index, resources.read::<u8>(buffer)));
        let (changed, outputs): (Vec<_>, _) = results.filter(|(index, bytes)| bytes != contents[*index]).unzip();
        Ok(Reply { value: json!({ "messages": report.messages, "changed": changed }), outputs })
    }

    /// The buffer and image variables at the binding that `key` names. There is at least one.
    fn find_bindings(&self, key: &str) -> Result<Vec<&Binding>, Failure> {
        let all = self.shader.interface().bindings.iter();
        let candidates = all.filter(|binding| binding.block.is_some() || binding.image.is_some());
        let get_address = |binding: &Binding| (binding.set, binding.binding);
        let find_named = || candidates.clone().find(|binding| binding.name.as_deref() == Some(key)).map(get_address);
        let address = exec::parse_binding(key).or_else(find_named);
        let found = Vec::from_iter(candidates.clone().filter(|binding| Some(get_address(binding)) == address));
        if found.is_empty() {
            let format_binding =
                |used: &Binding| format!("{} (set {}, binding {})", used.label(), used.set, used.binding);
            let used = Vec::from_iter(candidates.map(format_binding)).join(", ");
            return Err(Failure::usage(format_args!("the shader uses no buffer or image {key:?}; it uses [{used}]")));
        }
        Ok(found)
    }
}
