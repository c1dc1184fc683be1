//! A descriptor set as the application keeps it, and how it follows a host report.

use ash::vk::DescriptorType;
use serde_json::Value;

use crate::Result;

#[derive(Clone, Copy)]
pub struct Binding {
    pub number: u32,
    pub kind: DescriptorType,
    pub count: u32,
    /// Which texture and which sampler its first element holds. The others hold the following ones.
    pub texture: Option<u32>,
    pub sampler: Option<u32>,
}

fn kind(name: &str) -> Result<DescriptorType> {
    match name.trim_start_matches("VK_DESCRIPTOR_TYPE_") {
        "SAMPLER" => Ok(DescriptorType::SAMPLER),
        "SAMPLED_IMAGE" => Ok(DescriptorType::SAMPLED_IMAGE),
        "COMBINED_IMAGE_SAMPLER" => Ok(DescriptorType::COMBINED_IMAGE_SAMPLER),
        other => Err(format!("this host has no {other}").into()),
    }
}

pub fn parse(layout: &str) -> Result<Vec<Binding>> {
    let (mut bindings, mut textures, mut samplers) = (Vec::new(), 0, 0);
    for item in layout.split_whitespace() {
        let (item, count) = item.split_once('*').unwrap_or((item, "1"));
        let (number, name) = item.split_once(':').ok_or("a binding is NUMBER:TYPE[*COUNT]")?;
        let (kind, count) = (kind(name)?, count.parse()?);
        let take = |next: &mut u32| std::mem::replace(next, *next + count);
        let texture = (kind != DescriptorType::SAMPLER).then(|| take(&mut textures));
        let sampler = (kind != DescriptorType::SAMPLED_IMAGE).then(|| take(&mut samplers));
        bindings.push(Binding { number: number.parse()?, kind, count, texture, sampler });
    }
    Ok(bindings)
}

/// Makes the changes of a report, knowing nothing else about the rewrites.
pub fn apply(bindings: &[Binding], report: &Value) -> Result<Vec<Binding>> {
    let changes = report["modules"][0]["changes"].as_array().ok_or("the report has no changes")?;
    let number = |value: &Value| value.as_u64().map(|number| number as u32).ok_or("a number is missing");
    let place = |at: &Value| -> Result<_> {
        Ok((number(&at["binding"])?, kind(at["descriptor_type"].as_str().unwrap_or_default())?))
    };
    let mut changed: Vec<Binding> = Vec::new();
    for old in bindings {
        let mut successors = Vec::new();
        for change in changes {
            if place(&change["before"])? == (old.number, old.kind) {
                let ((new_number, kind), first) = (place(&change["after"])?, number(&change["first_element"])?);
                let (texture, sampler) = (old.texture.map(|at| at + first), old.sampler.map(|at| at + first));
                let count = number(&change["after"]["count"])?;
                successors.push(Binding { number: new_number, kind, count, texture, sampler });
            }
        }
        successors.extend(successors.is_empty().then_some(*old));
        for new in successors {
            match changed.iter_mut().find(|other| other.number == new.number) {
                // An image and a sampler at one binding are one combined descriptor.
                Some(other) => {
                    other.kind = DescriptorType::COMBINED_IMAGE_SAMPLER;
                    (other.texture, other.sampler) = (other.texture.or(new.texture), other.sampler.or(new.sampler));
                }
                None => changed.push(new),
            }
        }
    }
    Ok(changed)
}
