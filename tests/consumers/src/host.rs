//! The smallest Vulkan host that samples textures in a compute shader. The process ends right after, so nothing is
//! freed.

use ash::vk;

use crate::Result;
use crate::layout::Binding;

/// The size of the shader's buffer, and of the first level of each texture.
const WORDS: usize = 1024;
const SIDE: u32 = 16;
const LEVELS: u32 = 4;

struct Host {
    device: ash::Device,
    commands: vk::CommandBuffer,
}

/// Runs one workgroup on the first device, and returns the buffer at binding 0.
pub fn dispatch(code: &[u32], bindings: &[Binding]) -> Result<Vec<u32>> {
    // SAFETY: all of Vulkan is unsafe to call. Every handle comes from this device, and outlives its uses.
    unsafe {
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let instance = ash::Entry::linked()
            .create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
        let physical = *instance.enumerate_physical_devices()?.first().ok_or("there is no Vulkan device")?;
        let mut indexing = vk::PhysicalDeviceVulkan12Features::default();
        let mut quads = vk::PhysicalDeviceComputeShaderDerivativesFeaturesNV::default();
        let mut features = vk::PhysicalDeviceFeatures2::default().push_next(&mut indexing).push_next(&mut quads);
        instance.get_physical_device_features2(physical, &mut features);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let extensions = [c"VK_KHR_compute_shader_derivatives".as_ptr()];
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&extensions);
        let device = instance.create_device(physical, &info.push_next(&mut features), None)?;
        let pool = device.create_command_pool(&Default::default(), None)?;
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let host = Host { commands: device.allocate_command_buffers(&info)?[0], device };
        let Host { device, commands } = &host;
        device.begin_command_buffer(*commands, &Default::default())?;

        let (buffer, words) = host.buffer(&[0; WORDS])?;
        let (set_layout, set) = host.descriptor_set(buffer, bindings)?;
        let layout =
            device.create_pipeline_layout(&vk::PipelineLayoutCreateInfo::default().set_layouts(&[set_layout]), None)?;
        let module = device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(code), None)?;
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(c"main");
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
        let pipeline = device.create_compute_pipelines(Default::default(), &[info], None).map_err(|error| error.1)?[0];
        device.cmd_bind_pipeline(*commands, vk::PipelineBindPoint::COMPUTE, pipeline);
        device.cmd_bind_descriptor_sets(*commands, vk::PipelineBindPoint::COMPUTE, layout, 0, &[set], &[]);
        host.barrier(&[]);
        device.cmd_dispatch(*commands, 1, 1, 1);
        host.barrier(&[]);
        device.end_command_buffer(*commands)?;
        let queue = device.get_device_queue(0, 0);
        device.queue_submit(queue, &[vk::SubmitInfo::default().command_buffers(&[*commands])], vk::Fence::null())?;
        device.queue_wait_idle(queue)?;
        Ok(std::slice::from_raw_parts(words, WORDS).to_vec())
    }
}

impl Host {
    /// Lavapipe has one type of memory, which the host can see.
    unsafe fn memory(&self, needs: vk::MemoryRequirements) -> Result<vk::DeviceMemory> {
        Ok(unsafe {
            self.device.allocate_memory(&vk::MemoryAllocateInfo::default().allocation_size(needs.size), None)
        }?)
    }

    unsafe fn buffer(&self, words: &[u32]) -> Result<(vk::Buffer, *const u32)> {
        let usage = vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::TRANSFER_SRC;
        let info = vk::BufferCreateInfo::default().size(size_of_val(words) as u64).usage(usage);
        unsafe {
            let buffer = self.device.create_buffer(&info, None)?;
            let memory = self.memory(self.device.get_buffer_memory_requirements(buffer))?;
            self.device.bind_buffer_memory(buffer, memory, 0)?;
            let mapped = self.device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?.cast::<u32>();
            mapped.copy_from(words.as_ptr(), words.len());
            Ok((buffer, mapped))
        }
    }

    unsafe fn barrier(&self, images: &[vk::ImageMemoryBarrier]) {
        let stages = vk::PipelineStageFlags::ALL_COMMANDS | vk::PipelineStageFlags::HOST;
        let all = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE;
        let memory = [vk::MemoryBarrier::default().src_access_mask(all).dst_access_mask(all)];
        unsafe {
            self.device.cmd_pipeline_barrier(self.commands, stages, stages, Default::default(), &memory, &[], images)
        }
    }

    /// A texture of noise, different for each number and level.
    unsafe fn texture(&self, number: u32) -> Result<vk::ImageView> {
        let (format, color) = (vk::Format::R8G8B8A8_UNORM, vk::ImageAspectFlags::COLOR);
        let extent = |level| vk::Extent3D { width: SIDE >> level, height: SIDE >> level, depth: 1 };
        let info = vk::ImageCreateInfo::default().image_type(vk::ImageType::TYPE_2D).format(format).extent(extent(0));
        let info = info.mip_levels(LEVELS).array_layers(1).samples(vk::SampleCountFlags::TYPE_1);
        let info = info.usage(vk::ImageUsageFlags::SAMPLED | vk::ImageUsageFlags::TRANSFER_DST);
        let range = vk::ImageSubresourceRange::default().aspect_mask(color).level_count(LEVELS).layer_count(1);
        unsafe {
            let image = self.device.create_image(&info, None)?;
            self.device.bind_image_memory(image, self.memory(self.device.get_image_memory_requirements(image))?, 0)?;
            let general = vk::ImageLayout::GENERAL;
            self.barrier(&[vk::ImageMemoryBarrier::default()
                .image(image)
                .subresource_range(range)
                .new_layout(general)]);
            for level in 0..LEVELS {
                let noise = |at: u32| (at + 1 + (number << 12 | level << 8)).wrapping_mul(0x9E37_79B9).wrapping_pow(3);
                let (source, _) = self.buffer(&(0..SIDE * SIDE).map(noise).collect::<Vec<_>>())?;
                let layers = vk::ImageSubresourceLayers::default().aspect_mask(color).mip_level(level).layer_count(1);
                let region = vk::BufferImageCopy::default().image_subresource(layers).image_extent(extent(level));
                self.device.cmd_copy_buffer_to_image(self.commands, source, image, general, &[region]);
            }
            let info = vk::ImageViewCreateInfo::default().image(image).view_type(vk::ImageViewType::TYPE_2D);
            Ok(self.device.create_image_view(&info.format(format).subresource_range(range), None)?)
        }
    }

    /// A sampler whose filter and wrapping depend on its number.
    unsafe fn sampler(&self, number: u32) -> Result<vk::Sampler> {
        let (filter, wrap) =
            (vk::Filter::from_raw(number as i32 % 2), vk::SamplerAddressMode::from_raw(number as i32 % 3));
        let info = vk::SamplerCreateInfo::default().mag_filter(filter).min_filter(filter).max_lod(LEVELS as f32);
        Ok(unsafe { self.device.create_sampler(&info.address_mode_u(wrap).address_mode_v(wrap), None) }?)
    }

    unsafe fn descriptor_set(
        &self,
        buffer: vk::Buffer,
        bindings: &[Binding],
    ) -> Result<(vk::DescriptorSetLayout, vk::DescriptorSet)> {
        let kind = vk::DescriptorType::STORAGE_BUFFER;
        let all = [&[Binding { number: 0, kind, count: 1, texture: None, sampler: None }], bindings].concat();
        let declare = |at: &Binding| {
            let binding = vk::DescriptorSetLayoutBinding::default().binding(at.number).descriptor_type(at.kind);
            binding.descriptor_count(at.count).stage_flags(vk::ShaderStageFlags::COMPUTE)
        };
        let declared: Vec<_> = all.iter().map(declare).collect();
        let sizes: Vec<_> =
            all.iter().map(|at| vk::DescriptorPoolSize { ty: at.kind, descriptor_count: at.count }).collect();
        unsafe {
            let device = &self.device;
            let layouts = [device.create_descriptor_set_layout(
                &vk::DescriptorSetLayoutCreateInfo::default().bindings(&declared),
                None,
            )?];
            let pool = device.create_descriptor_pool(
                &vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes),
                None,
            )?;
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
            let set = device.allocate_descriptor_sets(&info)?[0];
            let write = vk::WriteDescriptorSet::default().dst_set(set);
            let whole = [vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE }];
            device.update_descriptor_sets(&[write.descriptor_type(kind).buffer_info(&whole)], &[]);
            for (binding, element) in bindings.iter().flat_map(|at| (0..at.count).map(move |element| (at, element))) {
                let image = [vk::DescriptorImageInfo {
                    image_view: binding
                        .texture
                        .map_or(Ok(Default::default()), |first| self.texture(first + element))?,
                    sampler: binding.sampler.map_or(Ok(Default::default()), |first| self.sampler(first + element))?,
                    image_layout: vk::ImageLayout::GENERAL,
                }];
                let write = write.dst_binding(binding.number).dst_array_element(element).descriptor_type(binding.kind);
                device.update_descriptor_sets(&[write.image_info(&image)], &[]);
            }
            Ok((layouts[0], set))
        }
    }
}
