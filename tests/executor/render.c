/* Draws with one texture on the Vulkan driver in VK_DRIVER_FILES, and prints the rest of an AmberScript that does the
 * same: it needs shaders named `vertex` and `fragment` before it, and expects the driver's pixels.
 *
 * usage: render VERTEX.spv FRAGMENT.spv FORMAT SHAPE MAG MIN MIPMAP ADDRESS TOLERANCE [DRAWS]
 * With DRAWS, it draws 1024x1024 pixels of 8 bits a channel that often, and the script ends with the best time. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <vulkan/vulkan.h>

#define CHECK(call) ((call) < 0 ? (fprintf(stderr, "render: %s failed\n", #call), exit(2)) : (void)0)
#define INFO(Type, NAME, ...) (&(Vk##Type){.sType = VK_STRUCTURE_TYPE_##NAME, __VA_ARGS__})
#define FORMAT(name, ...) {#name, VK_FORMAT_##name, __VA_ARGS__}
#define INDEX(table, name) index_of(name, table, sizeof *table, sizeof table / sizeof *table)

/* A scalar is `base` plus random bits under `mask`, which keeps floats at most 1. */
static const struct { const char *name; VkFormat format; int scalars, bytes; uint32_t base, mask; } FORMATS[] = {
    FORMAT(R8_UNORM, 1, 1, 0, 0xff),
    FORMAT(R8G8_SNORM, 2, 1, 0, 0xff),
    FORMAT(R8G8B8A8_UNORM, 4, 1, 0, 0xff),
    FORMAT(B8G8R8A8_SRGB, 4, 1, 0, 0xff),
    FORMAT(R5G6B5_UNORM_PACK16, 1, 2, 0, 0xffff),
    FORMAT(A2B10G10R10_UNORM_PACK32, 1, 4, 0, 0xffffffff),
    FORMAT(B10G11R11_UFLOAT_PACK32, 1, 4, 0x60180300, 0x0fc3f87f),
    FORMAT(R16G16_UNORM, 2, 2, 0, 0xffff),
    FORMAT(R16G16B16A16_SFLOAT, 4, 2, 0x3400, 0x7ff),
    FORMAT(R32G32B32A32_SFLOAT, 4, 4, 0x3e800000, 0xffffff),
    FORMAT(D16_UNORM, 1, 2, 0, 0xffff),
};
static const struct { const char *name; VkImageViewType view; uint32_t depth, layers; } SHAPES[] = {
    {"2d", VK_IMAGE_VIEW_TYPE_2D, 1, 1}, {"array", VK_IMAGE_VIEW_TYPE_2D_ARRAY, 1, 3},
    {"3d", VK_IMAGE_VIEW_TYPE_3D, 4, 1}, {"cube", VK_IMAGE_VIEW_TYPE_CUBE, 1, 6},
};
static const char *const FILTERS[] = {"nearest", "linear"};
static const char *const MODES[] = {"repeat", "mirrored_repeat", "clamp_to_edge", "clamp_to_border", "mirror_clamp_to_edge"};
enum { LEVELS = 4, TEXTURE_SIDE = 16, STAGING = 1 << 20 };

static VkDevice device;
static VkCommandBuffer commands;

static int index_of(const char *name, const void *table, size_t stride, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!strcmp(name, *(const char *const *)((const char *)table + i * stride))) return (int)i;
    fprintf(stderr, "render: unknown name %s\n", name);
    exit(2);
}

/* Both drivers have one memory type, which the host can map. */
static VkDeviceMemory allocate(VkDeviceSize size) {
    VkDeviceMemory memory;
    CHECK(vkAllocateMemory(device, INFO(MemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = size), NULL, &memory));
    return memory;
}

static VkImage make_image(VkImageCreateInfo *info, VkImageViewType type, VkImageAspectFlags aspect, VkImageView *view) {
    VkImage image;
    VkMemoryRequirements needs;
    VkImageSubresourceRange all = {aspect, 0, info->mipLevels, 0, info->arrayLayers};
    info->samples = 1;
    CHECK(vkCreateImage(device, info, NULL, &image));
    vkGetImageMemoryRequirements(device, image, &needs);
    CHECK(vkBindImageMemory(device, image, allocate(needs.size), 0));
    CHECK(vkCreateImageView(device, INFO(ImageViewCreateInfo, IMAGE_VIEW_CREATE_INFO, .image = image, .viewType = type,
                                         .format = info->format, .subresourceRange = all), NULL, view));
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0, NULL, 1,
                         INFO(ImageMemoryBarrier, IMAGE_MEMORY_BARRIER, .newLayout = VK_IMAGE_LAYOUT_GENERAL, .image = image,
                              .subresourceRange = all));
    return image;
}

static VkPipelineShaderStageCreateInfo stage(const char *path, VkShaderStageFlagBits kind) {
    static uint32_t words[1 << 16];
    VkShaderModule module;
    FILE *file = fopen(path, "rb");
    CHECK(file ? 0 : -1);
    size_t size = fread(words, 1, sizeof words, file);
    fclose(file);
    CHECK(vkCreateShaderModule(device, INFO(ShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO, .codeSize = size, .pCode = words), NULL, &module));
    return *INFO(PipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = kind, .module = module, .pName = "main");
}

/* Runs what was recorded, starts a new recording, and gives the time in milliseconds. */
static double submit(VkQueue queue) {
    struct timespec start, end;
    CHECK(vkEndCommandBuffer(commands));
    clock_gettime(CLOCK_MONOTONIC, &start);
    CHECK(vkQueueSubmit(queue, 1, INFO(SubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands), NULL));
    CHECK(vkQueueWaitIdle(queue));
    clock_gettime(CLOCK_MONOTONIC, &end);
    CHECK(vkBeginCommandBuffer(commands, INFO(CommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO)));
    return (end.tv_sec - start.tv_sec) * 1e3 + (end.tv_nsec - start.tv_nsec) / 1e6;
}

int main(int count, char **args) {
    CHECK(count - 10);
    int f = INDEX(FORMATS, args[3]), s = INDEX(SHAPES, args[4]), mode = INDEX(MODES, args[8]), draws = count > 10 ? atoi(args[10]) : 0;
    uint32_t side = draws ? 1024 : 32, one = 1, depth = SHAPES[s].depth, layers = SHAPES[s].layers;
    VkFormat target_format = draws ? VK_FORMAT_R8G8B8A8_UNORM : VK_FORMAT_R32G32B32A32_SFLOAT;
    VkImageAspectFlags aspect = args[3][0] == 'D' ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT;
    VkInstance instance;
    VkPhysicalDevice gpu;
    VkQueue queue;
    VkCommandPool pool;
    CHECK(vkCreateInstance(INFO(InstanceCreateInfo, INSTANCE_CREATE_INFO,
                                .pApplicationInfo = INFO(ApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3)), NULL, &instance));
    CHECK(vkEnumeratePhysicalDevices(instance, &one, &gpu));
    void *features = INFO(PhysicalDeviceVulkan12Features, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .samplerMirrorClampToEdge = 1,
                          .pNext = INFO(PhysicalDeviceVulkan13Features, PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, .dynamicRendering = 1));
    CHECK(vkCreateDevice(gpu, INFO(DeviceCreateInfo, DEVICE_CREATE_INFO, .pNext = features, .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = INFO(DeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                                             .pQueuePriorities = &(float){1})), NULL, &device));
    vkGetDeviceQueue(device, 0, 0, &queue);
    CHECK(vkCreateCommandPool(device, INFO(CommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO,
                                           .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT), NULL, &pool));
    CHECK(vkAllocateCommandBuffers(device, INFO(CommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool,
                                                .commandBufferCount = 1), &commands));
    CHECK(vkBeginCommandBuffer(commands, INFO(CommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO)));

    VkBuffer staging;
    VkDeviceMemory memory = allocate(2 * STAGING);
    void *mapped;
    CHECK(vkCreateBuffer(device, INFO(BufferCreateInfo, BUFFER_CREATE_INFO, .size = STAGING,
                                      .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT), NULL, &staging));
    CHECK(vkBindBufferMemory(device, staging, memory, 0));
    CHECK(vkMapMemory(device, memory, 0, STAGING, 0, &mapped));
    VkImageView texture_view, target_view;
    VkImage texture = make_image(
        INFO(ImageCreateInfo, IMAGE_CREATE_INFO, .flags = layers == 6 ? VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT : 0,
             .imageType = depth > 1 ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D, .format = FORMATS[f].format,
             .extent = {TEXTURE_SIDE, TEXTURE_SIDE, depth}, .mipLevels = LEVELS, .arrayLayers = layers,
             .usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT), SHAPES[s].view, aspect, &texture_view);
    VkImage target = make_image(
        INFO(ImageCreateInfo, IMAGE_CREATE_INFO, .imageType = VK_IMAGE_TYPE_2D, .format = target_format, .extent = {side, side, 1},
             .mipLevels = 1, .arrayLayers = 1, .usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT),
        VK_IMAGE_VIEW_TYPE_2D, VK_IMAGE_ASPECT_COLOR_BIT, &target_view);
    printf("IMAGE texture FORMAT %s WIDTH %d HEIGHT %d DEPTH %u LAYERS %u MIP_LEVELS %d DATA\n", args[3], TEXTURE_SIDE, TEXTURE_SIDE, depth, layers, LEVELS);
    uint64_t state = 1;
    for (uint32_t level = 0, offset = 0; level < LEVELS; level++) {
        VkExtent3D size = {TEXTURE_SIDE >> level, TEXTURE_SIDE >> level, depth >> level ? depth >> level : 1};
        vkCmdCopyBufferToImage(commands, staging, texture, VK_IMAGE_LAYOUT_GENERAL, 1,
                               &(VkBufferImageCopy){.bufferOffset = offset, .imageSubresource = {aspect, level, 0, layers}, .imageExtent = size});
        for (uint32_t i = 0; i < size.width * size.height * size.depth * layers * FORMATS[f].scalars; i++, offset += FORMATS[f].bytes) {
            state = state * 6364136223846793005u + 1442695040888963407u;
            uint32_t bits = FORMATS[f].base + ((uint32_t)(state >> 32) & FORMATS[f].mask);
            /* A script lists red first, also where memory has blue first. */
            uint32_t at = FORMATS[f].format == VK_FORMAT_B8G8R8A8_SRGB && i % 2 == 0 ? offset ^ 2 : offset;
            memcpy((char *)mapped + at, &bits, FORMATS[f].bytes);
            printf("0x%x\n", bits);
        }
    }
    submit(queue);

    VkSampler sampler;
    VkDescriptorSetLayout set_layout;
    VkDescriptorPool set_pool;
    VkDescriptorSet set;
    VkPipelineLayout layout;
    VkPipeline pipeline;
    VkDescriptorType combined = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER;
    CHECK(vkCreateSampler(device, INFO(SamplerCreateInfo, SAMPLER_CREATE_INFO, .magFilter = INDEX(FILTERS, args[5]), .minFilter = INDEX(FILTERS, args[6]),
                                       .mipmapMode = INDEX(FILTERS, args[7]), .addressModeU = mode, .addressModeV = mode, .addressModeW = mode,
                                       .compareEnable = args[3][0] == 'D', .compareOp = VK_COMPARE_OP_LESS, .maxLod = 8,
                                       .borderColor = VK_BORDER_COLOR_FLOAT_OPAQUE_WHITE), NULL, &sampler));
    CHECK(vkCreateDescriptorSetLayout(device, INFO(DescriptorSetLayoutCreateInfo, DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = 1,
                                                   .pBindings = &(VkDescriptorSetLayoutBinding){0, combined, 1, VK_SHADER_STAGE_ALL, NULL}), NULL, &set_layout));
    CHECK(vkCreateDescriptorPool(device, INFO(DescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1, .poolSizeCount = 1,
                                              .pPoolSizes = &(VkDescriptorPoolSize){combined, 1}), NULL, &set_pool));
    CHECK(vkAllocateDescriptorSets(device, INFO(DescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO, .descriptorPool = set_pool,
                                                .descriptorSetCount = 1, .pSetLayouts = &set_layout), &set));
    vkUpdateDescriptorSets(device, 1, INFO(WriteDescriptorSet, WRITE_DESCRIPTOR_SET, .dstSet = set, .descriptorCount = 1, .descriptorType = combined,
                                           .pImageInfo = &(VkDescriptorImageInfo){sampler, texture_view, VK_IMAGE_LAYOUT_GENERAL}), 0, NULL);
    CHECK(vkCreatePipelineLayout(device, INFO(PipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1, .pSetLayouts = &set_layout), NULL, &layout));
    VkPipelineShaderStageCreateInfo stages[] = {stage(args[1], VK_SHADER_STAGE_VERTEX_BIT), stage(args[2], VK_SHADER_STAGE_FRAGMENT_BIT)};
    VkRect2D area = {{0, 0}, {side, side}};
    CHECK(vkCreateGraphicsPipelines(device, NULL, 1, INFO(
        GraphicsPipelineCreateInfo, GRAPHICS_PIPELINE_CREATE_INFO, .stageCount = 2, .pStages = stages, .layout = layout,
        .pNext = INFO(PipelineRenderingCreateInfo, PIPELINE_RENDERING_CREATE_INFO, .colorAttachmentCount = 1, .pColorAttachmentFormats = &target_format),
        .pVertexInputState = INFO(PipelineVertexInputStateCreateInfo, PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO),
        .pInputAssemblyState = INFO(PipelineInputAssemblyStateCreateInfo, PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO, .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST),
        .pViewportState = INFO(PipelineViewportStateCreateInfo, PIPELINE_VIEWPORT_STATE_CREATE_INFO, .viewportCount = 1,
                               .pViewports = &(VkViewport){0, 0, side, side, 0, 1}, .scissorCount = 1, .pScissors = &area),
        .pRasterizationState = INFO(PipelineRasterizationStateCreateInfo, PIPELINE_RASTERIZATION_STATE_CREATE_INFO, .lineWidth = 1),
        .pMultisampleState = INFO(PipelineMultisampleStateCreateInfo, PIPELINE_MULTISAMPLE_STATE_CREATE_INFO, .rasterizationSamples = 1),
        .pColorBlendState = INFO(PipelineColorBlendStateCreateInfo, PIPELINE_COLOR_BLEND_STATE_CREATE_INFO, .attachmentCount = 1,
                                 .pAttachments = &(VkPipelineColorBlendAttachmentState){.colorWriteMask = 0xf})), NULL, &pipeline));
    double best = 1e30;
    for (int i = 0; i == 0 || i < draws; i++) {
        vkCmdBeginRendering(commands, INFO(RenderingInfo, RENDERING_INFO, .renderArea = area, .layerCount = 1, .colorAttachmentCount = 1,
                                           .pColorAttachments = INFO(RenderingAttachmentInfo, RENDERING_ATTACHMENT_INFO, .imageView = target_view,
                                                                     .imageLayout = VK_IMAGE_LAYOUT_GENERAL, .loadOp = VK_ATTACHMENT_LOAD_OP_DONT_CARE)));
        vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
        vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, layout, 0, 1, &set, 0, NULL);
        vkCmdDraw(commands, 3, 1, 0, 0);
        vkCmdEndRendering(commands);
        double time = submit(queue);
        best = time < best ? time : best;
    }

    printf("END\nSAMPLER sampler MAG_FILTER %s MIN_FILTER %s MIPMAP_MODE %s MAX_LOD 8 COMPARE_OP less \\\n", args[5], args[6], args[7]);
    printf("ADDRESS_MODE_U %s ADDRESS_MODE_V %s ADDRESS_MODE_W %s BORDER_COLOR float_opaque_white\n", args[8], args[8], args[8]);
    printf("BUFFER frame FORMAT %s\nPIPELINE graphics main\nATTACH vertex\nATTACH fragment\n", draws ? "R8G8B8A8_UNORM" : "R32G32B32A32_SFLOAT");
    printf("FRAMEBUFFER_SIZE %u %u\nBIND BUFFER frame AS color LOCATION 0\n", side, side);
    printf("BIND BUFFER texture AS combined_image_sampler SAMPLER sampler DESCRIPTOR_SET 0 BINDING 0\nEND\n");
    printf("REPEAT %d\nRUN main DRAW_ARRAY AS TRIANGLE_LIST START_IDX 0 COUNT 3\nEND\n", draws ? draws : 1);
    if (draws) return printf("# %.1f ms\n", best) < 0;
    vkCmdCopyImageToBuffer(commands, target, VK_IMAGE_LAYOUT_GENERAL, staging, 1,
                           &(VkBufferImageCopy){.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, .imageExtent = {side, side, 1}});
    submit(queue);
    for (const float *p = mapped; p < (float *)mapped + 4 * side * side; p += 4)
        printf("EXPECT frame IDX %td TOLERANCE %s EQ %f %f %f %f\n", (const char *)p - (char *)mapped, args[9], p[0], p[1], p[2], p[3]);
}
