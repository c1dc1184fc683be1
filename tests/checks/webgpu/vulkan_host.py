"""Draws the scene with the original SPIR-V on Vulkan. Images are linear and host-visible, which lavapipe allows."""

from typing import Any

import scene
import vulkan as vk  # type: ignore[import-not-found]

LAYOUT = vk.VK_IMAGE_LAYOUT_GENERAL
STAGES = vk.VK_SHADER_STAGE_ALL_GRAPHICS
TARGET_FORMAT = vk.VK_FORMAT_R32G32B32A32_SFLOAT
UNIFORM, COMBINED = vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, vk.VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER


def create_device() -> Any:
    application = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 1, 0))
    instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
    queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=0, pQueuePriorities=[1.0])
    features = vk.VkPhysicalDeviceShaderDrawParametersFeatures(shaderDrawParameters=True)
    info = vk.VkDeviceCreateInfo(pNext=features, pQueueCreateInfos=[queue])
    return vk.vkCreateDevice(vk.vkEnumeratePhysicalDevices(instance)[0], info, None)


def allocate_memory(device: Any, size: int) -> tuple[Any, Any]:
    """Returns the memory and its mapping."""
    memory = vk.vkAllocateMemory(device, vk.VkMemoryAllocateInfo(allocationSize=size, memoryTypeIndex=0), None)
    return memory, vk.vkMapMemory(device, memory, 0, size, 0)


def create_image(device: Any, size: int, texel_format: int, usage: int) -> tuple[Any, Any, int]:
    """Returns a view of a new image, its mapping, and its row pitch."""
    info = vk.VkImageCreateInfo(
        imageType=vk.VK_IMAGE_TYPE_2D,
        format=texel_format,
        extent=[size, size, 1],
        mipLevels=1,
        arrayLayers=1,
        samples=1,
        tiling=vk.VK_IMAGE_TILING_LINEAR,
        usage=usage,
    )
    image = vk.vkCreateImage(device, info, None)
    memory, mapping = allocate_memory(device, vk.vkGetImageMemoryRequirements(device, image).size)
    vk.vkBindImageMemory(device, image, memory, 0)
    color = vk.VK_IMAGE_ASPECT_COLOR_BIT
    view_info = vk.VkImageViewCreateInfo(
        image=image, viewType=vk.VK_IMAGE_VIEW_TYPE_2D, format=texel_format, subresourceRange=[color, 0, 1, 0, 1]
    )
    row_pitch = vk.vkGetImageSubresourceLayout(device, image, vk.VkImageSubresource(color, 0, 0)).rowPitch
    return vk.vkCreateImageView(device, view_info, None), mapping, row_pitch


def create_descriptor_set(device: Any) -> tuple[Any, Any]:
    """Returns the set with the scene's resources, and its layout."""
    declarations = [(0, UNIFORM, 1), (1, COMBINED, 2), (2, COMBINED, 1)]
    bindings = [vk.VkDescriptorSetLayoutBinding(*declaration, STAGES) for declaration in declarations]
    layout = vk.vkCreateDescriptorSetLayout(device, vk.VkDescriptorSetLayoutCreateInfo(pBindings=bindings), None)
    sizes = [vk.VkDescriptorPoolSize(UNIFORM, 1), vk.VkDescriptorPoolSize(COMBINED, len(scene.TEXTURES))]
    pool = vk.vkCreateDescriptorPool(device, vk.VkDescriptorPoolCreateInfo(maxSets=1, pPoolSizes=sizes), None)
    allocation = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[layout])
    descriptor_set = vk.vkAllocateDescriptorSets(device, allocation)[0]

    def write_descriptor(**fields: Any) -> None:
        write = vk.VkWriteDescriptorSet(dstSet=descriptor_set, descriptorCount=1, **fields)
        vk.vkUpdateDescriptorSets(device, 1, [write], 0, None)

    size = len(scene.UNIFORMS)
    buffer_info = vk.VkBufferCreateInfo(size=size, usage=vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT)
    buffer = vk.vkCreateBuffer(device, buffer_info, None)
    memory, mapping = allocate_memory(device, size)
    mapping[:] = scene.UNIFORMS
    vk.vkBindBufferMemory(device, buffer, memory, 0)
    write_descriptor(dstBinding=0, descriptorType=UNIFORM, pBufferInfo=[vk.VkDescriptorBufferInfo(buffer, 0, size)])
    sampler = vk.vkCreateSampler(device, vk.VkSamplerCreateInfo(), None)
    row_size = 4 * scene.TEXTURE_SIZE
    for (binding, element), texels in scene.TEXTURES.items():
        usage = vk.VK_IMAGE_USAGE_SAMPLED_BIT
        view, mapping, pitch = create_image(device, scene.TEXTURE_SIZE, vk.VK_FORMAT_R8G8B8A8_UNORM, usage)
        for row in range(scene.TEXTURE_SIZE):
            mapping[row * pitch : row * pitch + row_size] = texels[row * row_size : (row + 1) * row_size]
        images = [vk.VkDescriptorImageInfo(sampler, view, LAYOUT)]
        write_descriptor(dstBinding=binding, dstArrayElement=element, descriptorType=COMBINED, pImageInfo=images)
    return descriptor_set, layout


def create_pipeline(device: Any, modules: list[bytes], layout: Any, render_pass: Any) -> Any:
    stages = []
    for stage, code in zip([vk.VK_SHADER_STAGE_VERTEX_BIT, vk.VK_SHADER_STAGE_FRAGMENT_BIT], modules, strict=True):
        module = vk.vkCreateShaderModule(device, vk.VkShaderModuleCreateInfo(codeSize=len(code), pCode=code), None)
        stages.append(vk.VkPipelineShaderStageCreateInfo(stage=stage, module=module, pName="main"))
    size = scene.FRAMEBUFFER_SIZE
    # The negative height gives WebGPU's direction of y.
    viewport, scissor = vk.VkViewport(0, size, size, -size, 0, 1), vk.VkRect2D([0, 0], [size, size])
    info = vk.VkGraphicsPipelineCreateInfo(
        pStages=stages,
        pVertexInputState=vk.VkPipelineVertexInputStateCreateInfo(),
        pInputAssemblyState=vk.VkPipelineInputAssemblyStateCreateInfo(topology=vk.VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST),
        pViewportState=vk.VkPipelineViewportStateCreateInfo(pViewports=[viewport], pScissors=[scissor]),
        pRasterizationState=vk.VkPipelineRasterizationStateCreateInfo(lineWidth=1),
        pMultisampleState=vk.VkPipelineMultisampleStateCreateInfo(rasterizationSamples=1),
        pColorBlendState=vk.VkPipelineColorBlendStateCreateInfo(
            pAttachments=[vk.VkPipelineColorBlendAttachmentState(colorWriteMask=0xF)]
        ),
        layout=layout,
        renderPass=render_pass,
    )
    return vk.vkCreateGraphicsPipelines(device, None, 1, [info], None)[0]


def draw_scene(modules: list[bytes]) -> bytes:
    """Returns the pixels that the vertex and fragment `modules` draw."""
    device, size, graphics = create_device(), scene.FRAMEBUFFER_SIZE, vk.VK_PIPELINE_BIND_POINT_GRAPHICS
    view, pixels, pitch = create_image(device, size, TARGET_FORMAT, vk.VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT)
    attachment = vk.VkAttachmentDescription(
        format=TARGET_FORMAT, samples=1, loadOp=vk.VK_ATTACHMENT_LOAD_OP_DONT_CARE, finalLayout=LAYOUT
    )
    subpass = vk.VkSubpassDescription(pColorAttachments=[vk.VkAttachmentReference(0, LAYOUT)])
    pass_info = vk.VkRenderPassCreateInfo(pAttachments=[attachment], pSubpasses=[subpass])
    render_pass = vk.vkCreateRenderPass(device, pass_info, None)
    target = vk.VkFramebufferCreateInfo(renderPass=render_pass, pAttachments=[view], width=size, height=size, layers=1)
    framebuffer = vk.vkCreateFramebuffer(device, target, None)
    descriptor_set, set_layout = create_descriptor_set(device)
    push_size = len(scene.PUSH_CONSTANTS)
    ranges = [vk.VkPushConstantRange(STAGES, 0, push_size)]
    layout_info = vk.VkPipelineLayoutCreateInfo(pSetLayouts=[set_layout], pPushConstantRanges=ranges)
    layout = vk.vkCreatePipelineLayout(device, layout_info, None)

    pool = vk.vkCreateCommandPool(device, vk.VkCommandPoolCreateInfo(), None)
    allocation = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
    commands = vk.vkAllocateCommandBuffers(device, allocation)[0]
    vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
    begin = vk.VkRenderPassBeginInfo(renderPass=render_pass, framebuffer=framebuffer, renderArea=[[0, 0], [size, size]])
    vk.vkCmdBeginRenderPass(commands, begin, vk.VK_SUBPASS_CONTENTS_INLINE)
    vk.vkCmdBindPipeline(commands, graphics, create_pipeline(device, modules, layout, render_pass))
    vk.vkCmdBindDescriptorSets(commands, graphics, layout, 0, 1, [descriptor_set], 0, None)
    vk.vkCmdPushConstants(commands, layout, STAGES, 0, push_size, vk.ffi.from_buffer(scene.PUSH_CONSTANTS))
    vk.vkCmdDraw(commands, 3, 1, 0, scene.FIRST_INSTANCE)
    vk.vkCmdEndRenderPass(commands)
    vk.vkEndCommandBuffer(commands)
    vk.vkQueueSubmit(vk.vkGetDeviceQueue(device, 0, 0), 1, [vk.VkSubmitInfo(pCommandBuffers=[commands])], None)
    vk.vkDeviceWaitIdle(device)
    return b"".join(pixels[row * pitch : row * pitch + 16 * size] for row in range(size))
