//! The ray-tracing driver. A call runs its shaders to completion while the calling batch waits.
//!
//! Any-hit and intersection shaders run for one ray at a time. The closest-hit, miss and callable shaders of a batch's
//! calls are grouped by shader. The depth of calls is bounded, and all share one work limit.

use std::sync::{Mutex, MutexGuard, PoisonError};

use spirula_grammar::RayFlags;

use super::compute::{count_grid_elements, get_grid_coordinates};
use super::records::{Launches, Records};
use crate::abi::{Stage, call, hit, ray, ray_record};
use crate::error::{Error, Result};
use crate::machine::Call;
use crate::memory::Region;
use crate::report::Report;
use crate::resources::Resources;
use crate::scene::{Hit, find_next_candidate, has_flag};
use crate::shader::Shader;

/// The most nested calls of shaders.
const MAX_CALL_DEPTH: u32 = 31;

/// The shaders for the geometries that select one record of the hit table.
#[derive(Clone, Copy, Default)]
#[allow(missing_docs)]
pub struct HitGroup<'a> {
    pub closest_hit: Option<&'a Shader>,
    pub any_hit: Option<&'a Shader>,
    pub intersection: Option<&'a Shader>,
}

/// A ray-tracing pipeline with its shader binding tables. An index past the end of a table runs no shader.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct RayPipeline<'a> {
    pub ray_generation: &'a Shader,
    pub miss: Vec<&'a Shader>,
    pub hit_groups: Vec<HitGroup<'a>>,
    pub callable: Vec<&'a Shader>,
}

struct Tracer<'a> {
    pipeline: &'a RayPipeline<'a>,
    resources: &'a Resources,
    size: [u32; 3],
    /// The merged reports of all runs, or the first error.
    outcome: Mutex<Result<Report>>,
}

/// One invocation of a shader.
#[derive(Clone)]
struct Invocation {
    launch_id: [u32; 3],
    ray: [u32; ray::WORDS],
    hit: Hit,
    payload: Vec<u32>,
}

/// The state of one ray's traversal. The invocation holds the closest hit so far, and its distance as `T_MAX`.
struct Traversal {
    closest: Invocation,
    is_finished: bool,
}

type ReportHandler<'a> = dyn Fn(&mut Call) -> Result<()> + Sync + 'a;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl RayPipeline<'_> {
    /// Runs the ray generation shader for each element of a grid of `size`.
    pub fn trace_rays(&self, resources: &mut Resources, size: [u32; 3]) -> Result<Report> {
        self.ray_generation.expect_stage(Stage::RayGeneration)?;
        self.miss.iter().try_for_each(|shader| shader.expect_stage(Stage::Miss))?;
        self.callable.iter().try_for_each(|shader| shader.expect_stage(Stage::Callable))?;
        for HitGroup { closest_hit, any_hit, intersection } in &self.hit_groups {
            for (shader, stage) in
                [(closest_hit, Stage::ClosestHit), (any_hit, Stage::AnyHit), (intersection, Stage::Intersection)]
            {
                shader.map_or(Ok(()), |shader| shader.expect_stage(stage))?;
            }
        }
        let options = self.ray_generation.executable.options();
        if options.check {
            resources.track_undefined();
        }
        let (tracer, count) = (
            Tracer { pipeline: self, resources, size, outcome: Mutex::new(Ok(Report::default())) },
            count_grid_elements(size),
        );
        options.limits.allow_work("the number of steps of the run", count)?;
        // Rays are launched in slices, which bounds the memory of their records.
        const SLICE: usize = 1 << 14;
        for first in (0..count).step_by(SLICE) {
            let launch = |index| Invocation {
                launch_id: get_grid_coordinates(index, size),
                ray: [0; _],
                hit: [0; _],
                payload: Vec::new(),
            };
            tracer.run_shader(
                self.ray_generation,
                &mut Vec::from_iter((first..count).take(SLICE).map(launch)),
                0,
                None,
            )?;
        }
        tracer.outcome.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Tracer<'_> {
    /// Runs `shader` on `invocations`, and updates their payloads. Returns the status of the first.
    fn run_shader(
        &self,
        shader: &Shader,
        invocations: &mut [Invocation],
        depth: u32,
        on_report: Option<&ReportHandler<'_>>,
    ) -> Result<u32> {
        if depth > MAX_CALL_DEPTH {
            return Err(Error::Usage(format!("ray-tracing shaders call one another more than {MAX_CALL_DEPTH} deep")));
        }
        let inputs = Records::new(shader, 0, invocations.len() as u64)?;
        for (index, Invocation { ray, hit, payload, .. }) in invocations.iter().enumerate() {
            inputs.write_column(
                index,
                0,
                ray.iter().chain(hit).chain(&[0; ray_record::PAYLOAD - ray_record::CALLS]).chain(payload).copied(),
            );
        }
        let handle_calls = |calls: &mut [Call]| {
            let get_launch_id = |call: &Call| invocations[(call.records[0] / inputs.stride) as usize].launch_id;
            let result = self.execute_calls(calls, &get_launch_id, depth + 1, on_report);
            result.map_err(|error| *lock(&self.outcome) = Err(error)).is_ok()
        };
        let (get_launch, mut report) = (&|index: usize| (index, invocations[index].launch_id), Report::default());
        let launches = Launches {
            grid: self.size,
            call_handler: Some(&handle_calls),
            ..Launches::new(invocations.len(), get_launch)
        };
        let outputs = shader.run_records(self.resources, &inputs, launches, &mut report)?;
        for (index, invocation) in invocations.iter_mut().enumerate() {
            let rows = ray_record::PAYLOAD as u32..outputs.get_row_count();
            invocation.payload.iter_mut().zip(rows).for_each(|(word, row)| *word = outputs.read(index, row, 0));
        }
        let mut outcome = lock(&self.outcome);
        let total = outcome.as_mut().map_err(|error| error.clone())?;
        total.append(report);
        shader.executable.options().limits.allow_work("the number of steps of the run", total.work)?;
        Ok(outputs.read(0, ray_record::STATUS as u32, 0))
    }

    fn execute_calls(
        &self,
        calls: &mut [Call],
        get_launch_id: &dyn Fn(&Call) -> [u32; 3],
        depth: u32,
        on_report: Option<&ReportHandler<'_>>,
    ) -> Result<()> {
        let mut pending: Vec<(&Shader, Vec<usize>, Vec<Invocation>)> = Vec::new();
        for (index, call) in calls.iter_mut().enumerate() {
            let (ray, payload) = (std::array::from_fn(|word| call.words[word]), call.words[call::DATA..].to_vec());
            let mut invocation = Invocation { launch_id: get_launch_id(call), ray, hit: [0; _], payload };
            let shader = match call.words[call::KIND] {
                call::TRACE => self.trace_ray(call, &mut invocation, depth)?,
                call::EXECUTE => self.pipeline.callable.get(call.words[call::INDEX] as usize).copied(),
                _ => on_report.map_or(Ok(()), |handler| handler(call)).map(|()| None)?,
            };
            call.words[call::DATA..].copy_from_slice(&invocation.payload);
            match shader.map(|shader| (shader, pending.iter().position(|group| std::ptr::eq(group.0, shader)))) {
                Some((_, Some(group))) => {
                    pending[group].1.push(index);
                    pending[group].2.push(invocation);
                }
                Some((shader, None)) => pending.push((shader, vec![index], vec![invocation])),
                None => {}
            }
        }
        for (shader, indices, mut invocations) in pending {
            self.run_shader(shader, &mut invocations, depth, None)?;
            indices
                .into_iter()
                .zip(invocations)
                .for_each(|(index, done)| calls[index].words[call::DATA..].copy_from_slice(&done.payload));
        }
        Ok(())
    }

    /// Finds the closest hit of a traced ray and stores it in `invocation`. Returns the shader to run on it.
    fn trace_ray(&self, call: &Call, invocation: &mut Invocation, depth: u32) -> Result<Option<&Shader>> {
        let get_group = |hit: &Hit| {
            let [offset, stride] = [call::TABLE_OFFSET, call::TABLE_STRIDE].map(|word| call.words[word] & 0xf);
            let index =
                hit[hit::TABLE_OFFSET].wrapping_add(offset).wrapping_add(hit[hit::GEOMETRY].wrapping_mul(stride));
            self.pipeline.hit_groups.get(index as usize).copied().unwrap_or_default()
        };
        let (traversal, mut cursor) = (Mutex::new(Traversal { closest: invocation.clone(), is_finished: false }), 0);
        let scene = call.scene.map(|buffer| Region::new(self.resources.memory(buffer)));
        while let Some(scene) = scene.as_ref().filter(|_| !lock(&traversal).is_finished) {
            let t_max = f32::from_bits(lock(&traversal).closest.ray[ray::T_MAX]);
            let Some(candidate) = find_next_candidate(scene, &call.words, t_max, &mut cursor) else { break };
            let group = get_group(&candidate);
            if candidate[hit::TYPE] == hit::TRIANGLE {
                self.offer_hit(&mut lock(&traversal), candidate, group.any_hit, depth)?;
            } else if let Some(shader) = group.intersection {
                let on_report = |report: &mut Call| {
                    let (mut reported, mut traversal) = (candidate, lock(&traversal));
                    (reported[hit::T], reported[hit::KIND]) = (report.words[ray::T_MAX], report.words[call::INDEX]);
                    reported[hit::ATTRIBUTES..]
                        .iter_mut()
                        .zip(&report.words[call::DATA..])
                        .for_each(|(to, &from)| *to = from);
                    let [t_min, t_max] =
                        [ray::T_MIN, ray::T_MAX].map(|word| f32::from_bits(traversal.closest.ray[word]));
                    let is_accepted = (t_min..=t_max).contains(&f32::from_bits(reported[hit::T]))
                        && self.offer_hit(&mut traversal, reported, group.any_hit, depth)?;
                    (report.words[call::KIND], report.ends_caller) = (is_accepted.into(), traversal.is_finished);
                    Ok(())
                };
                let own = Invocation { hit: candidate, payload: Vec::new(), ..lock(&traversal).closest.clone() };
                self.run_shader(shader, &mut [own], depth, Some(&on_report))?;
            }
        }
        *invocation = lock(&traversal).closest.clone();
        Ok(match invocation.hit[hit::TYPE] {
            0 => self.pipeline.miss.get(call.words[call::INDEX] as usize & 0xffff).copied(),
            _ => get_group(&invocation.hit)
                .closest_hit
                .filter(|_| !has_flag(call.words[ray::FLAGS], RayFlags::SkipClosestHitShaderKHR)),
        })
    }

    /// Makes `candidate` the closest hit, unless `any_hit` ignores it. Returns whether it was accepted.
    fn offer_hit(
        &self,
        traversal: &mut Traversal,
        candidate: Hit,
        any_hit: Option<&Shader>,
        depth: u32,
    ) -> Result<bool> {
        let mut own = [Invocation { hit: candidate, ..traversal.closest.clone() }];
        own[0].ray[ray::T_MAX] = candidate[hit::T];
        let shader = any_hit.filter(|_| candidate[hit::OPAQUE] == 0);
        let status = shader.map_or(Ok(0), |shader| self.run_shader(shader, &mut own, depth, None))?;
        let [own] = own;
        if status == ray_record::IGNORED {
            traversal.closest.payload = own.payload;
            return Ok(false);
        }
        traversal.is_finished =
            status == ray_record::TERMINATED || has_flag(own.ray[ray::FLAGS], RayFlags::TerminateOnFirstHitKHR);
        traversal.closest = own;
        Ok(true)
    }
}
