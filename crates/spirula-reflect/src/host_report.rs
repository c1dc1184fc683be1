//! What the application must change in its descriptor sets after the rewrites.
//!
//! Each pass records a mapping from old to new descriptors. The mappings are composed, so an entry always relates the
//! input module to the output module, and a change that a later pass reverts is omitted.

use rustc_hash::FxHashMap;
use spirula_grammar::ImageFormat;
use spirula_ir::{Id, Module};

use crate::{Descriptor, DescriptorType, parse_image_format};

/// Maps a binding of the input, or a range of its array elements, to a binding of the output.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct BindingChange {
    /// What the input declared.
    pub before: Descriptor,
    /// Which array element of `before` is the first of `after`.
    pub first_element: u32,
    /// What the output declares.
    pub after: Descriptor,
    /// The variable's name, if it has one.
    pub name: Option<String>,
}

impl BindingChange {
    /// A change without a name, for a report that comes from elsewhere.
    pub fn between(before: Descriptor, first_element: u32, after: Descriptor) -> BindingChange {
        BindingChange { before, first_element, after, name: None }
    }

    /// The same change for the array elements from `first_element` on.
    pub fn with_first_element(self, first_element: u32) -> BindingChange {
        BindingChange { first_element, ..self }
    }

    /// The change from `before` to the current descriptor of `variable`, if both exist.
    pub fn from_variable(module: &Module, before: Option<Descriptor>, variable: Id) -> Option<BindingChange> {
        let name = module.name(variable).filter(|name| !name.is_empty()).map(Into::into);
        Some(BindingChange { before: before?, first_element: 0, after: Descriptor::of(module, variable)?, name })
    }
}

/// Resources that had different bindings, and share one after an array or a struct was split.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BindingConflict {
    /// The descriptor set.
    pub set: u32,
    /// The shared binding number.
    pub binding: u32,
    /// The name or id of each variable at that binding.
    pub resources: Vec<String>,
}

impl BindingConflict {
    /// A conflict between the variables named `resources` at `set` and `binding`.
    pub fn new(set: u32, binding: u32, resources: Vec<String>) -> BindingConflict {
        BindingConflict { set, binding, resources }
    }
}

impl std::fmt::Display for BindingConflict {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (resources, set, binding) = (self.resources.join(" and "), self.set, self.binding);
        write!(formatter, "{resources} share set {set}, binding {binding} after splitting; ")?;
        write!(formatter, "reserve one binding for each element of a split array or struct")
    }
}

/// What the application must do for a rewrite, other than moving a binding.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(tag = "kind", rename_all = "snake_case")
)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum HostRequirement {
    /// Bind the bytes of the push constants, at least `size`, as a uniform buffer at this binding of the output.
    PushConstantBuffer { set: u32, binding: u32, size: u64 },
    /// Bind `BaseVertex`, `BaseInstance`, `DrawIndex` and `ViewIndex`, as four 32-bit integers, as a uniform buffer at
    /// this binding of the output.
    DrawParameterBuffer { set: u32, binding: u32 },
    /// Bind a 2D array view of the cube image at this binding of the input.
    ArrayView { set: u32, binding: u32 },
    /// Bind a view with this SPIR-V format of the storage image at this binding of the input.
    StorageFormat { set: u32, binding: u32, format: String },
    /// Do not specialize this constant, which is fixed at the value `bits`.
    FrozenSpecConstant { spec_id: u32, bits: u64 },
    /// Draw points that are larger than a pixel as quads.
    PointSizeDropped,
}

/// What the application must change. A binding that is not listed stays as it was.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostReport {
    /// The changes, by the input's set and binding. One binding that became several has an entry for each.
    pub changes: Vec<BindingChange>,
    /// The bindings that splitting made resources share, with the numbers that they had after that pass.
    pub conflicts: Vec<BindingConflict>,
    /// Everything else that the application must do, sorted.
    pub requirements: Vec<HostRequirement>,
}

impl HostReport {
    /// Adds `requirement`, unless the report has it.
    pub fn require(&mut self, requirement: HostRequirement) {
        if let Err(index) = self.requirements.binary_search(&requirement) {
            self.requirements.insert(index, requirement);
        }
    }

    /// Returns the set and binding that the current `descriptor` had in the input.
    pub fn find_input_binding(&self, descriptor: Descriptor) -> (u32, u32) {
        let change = self.changes.iter().find(|change| change.after == descriptor);
        let before = change.map_or(descriptor, |change| change.before);
        (before.set, before.binding)
    }

    /// Returns the format that the formatless storage image at `input_binding` was given.
    pub fn find_storage_format(&self, input_binding: (u32, u32)) -> Option<ImageFormat> {
        self.requirements.iter().find_map(|requirement| match requirement {
            HostRequirement::StorageFormat { set, binding, format } if (*set, *binding) == input_binding => {
                parse_image_format(format)
            }
            _ => None,
        })
    }

    /// Applies `step` to the buffer that a rewrite added, if it moves one. Returns whether it does.
    fn move_added_buffer(&mut self, step: &BindingChange) -> bool {
        let BindingChange { before, after, .. } = step;
        for requirement in self.requirements.iter_mut() {
            if let HostRequirement::PushConstantBuffer { set, binding, .. }
            | HostRequirement::DrawParameterBuffer { set, binding } = requirement
                && (before.set, before.binding, before.kind) == (*set, *binding, DescriptorType::UniformBuffer)
            {
                (*set, *binding) = (after.set, after.binding);
                return true;
            }
        }
        false
    }

    /// Composes the report with the changes of one more pass.
    pub fn record(&mut self, steps: impl IntoIterator<Item = BindingChange>) {
        let mut earlier: FxHashMap<Descriptor, (bool, Vec<BindingChange>)> = FxHashMap::default();
        self.changes.drain(..).for_each(|change| earlier.entry(change.after).or_default().1.push(change));
        for step in steps {
            if self.move_added_buffer(&step) {
                continue;
            }
            let Some((is_continued, chains)) = earlier.get_mut(&step.before) else {
                self.changes.push(step);
                continue;
            };
            *is_continued = true;
            self.changes.extend(chains.iter().map(|chain| BindingChange {
                before: chain.before,
                first_element: chain.first_element.saturating_add(step.first_element),
                ..step.clone()
            }));
        }
        self.changes.extend(earlier.into_values().filter(|entry| !entry.0).flat_map(|entry| entry.1));
        self.changes.retain(|change| change.before != change.after);
        self.changes.sort();
        self.changes.dedup_by_key(|change| (change.before, change.first_element, change.after));
    }
}
