/* Recording commands. */
#include "base/headroom.h"
#include "base/maxima.h"
#include "base/numbers.h"
#include "vulkan/private.h"

enum { SETS_PER_POOL = 32 };
/* What Vulkan promises along each axis of a grid. */
enum { MAX_ROWS = 65535 };

static const VkPipelineStageFlags ALL_STAGES = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT |
                                               VK_PIPELINE_STAGE_TRANSFER_BIT |
                                               VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT;
static const VkAccessFlags ALL_WRITES = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
static const VkAccessFlags ALL_READS =
    VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_INDIRECT_COMMAND_READ_BIT;

static gboolean note(XpuGpuCommands *commands, VkResult result)
{
  if (commands->result == VK_SUCCESS)
    commands->result = result;
  return commands->result == VK_SUCCESS;
}

/* NULL once the recording has failed. */
static XpuDriverGuard *resume(XpuGpuCommands *commands)
{
  XpuDriverGuard *guard = commands->result == VK_SUCCESS ? xpu_driver_guard_begin(commands->gpu) : NULL;
  if (!guard)
    note(commands, VK_ERROR_DEVICE_LOST);
  return guard;
}

static XpuGpuCommands *make_commands(XpuGpu *gpu, gboolean are_uploads, GError **error)
{
  XpuGpuCommands *commands = g_new0(XpuGpuCommands, 1);
  commands->gpu = gpu;
  commands->are_uploads = are_uploads;
  commands->descriptor_pools = g_array_new(FALSE, FALSE, sizeof(VkDescriptorPool));
  commands->pieces = g_array_new(FALSE, FALSE, sizeof(XpuPiece));
  VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                  .queueFamilyIndex =
                                      are_uploads ? gpu->adapter.upload_family : gpu->adapter.queue_family};
  g_autoptr(XpuDriverGuard) guard = xpu_driver_guard_begin(gpu);
  VkResult result =
      guard ? vkCreateCommandPool(gpu->device, &pool, NULL, &commands->pool) : VK_ERROR_DEVICE_LOST;
  if (!xpu_vk_check(gpu, result, "make a command buffer", error))
    g_clear_pointer(&commands, xpu_gpu_commands_free);
  return commands;
}

XpuGpuCommands *xpu_gpu_commands_new(XpuGpu *gpu, GError **error)
{
  return make_commands(gpu, FALSE, error);
}

XpuGpuCommands *xpu_gpu_uploads_new(XpuGpu *gpu, GError **error)
{
  return make_commands(gpu, TRUE, error);
}

void xpu_gpu_commands_free(XpuGpuCommands *commands)
{
  if (!commands)
    return;
  VkDevice device = commands->gpu->device;
  g_autoptr(XpuDriverGuard) guard = xpu_driver_guard_begin(commands->gpu);
  if (guard) {
    vkDestroyCommandPool(device, commands->pool, NULL);
    for (guint i = 0; i < commands->descriptor_pools->len; i++)
      vkDestroyDescriptorPool(device, g_array_index(commands->descriptor_pools, VkDescriptorPool, i), NULL);
  }
  g_array_unref(commands->descriptor_pools);
  g_array_unref(commands->pieces);
  g_free(commands);
}

static void begin_piece(XpuGpuCommands *commands)
{
  VkCommandBufferAllocateInfo one = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL, commands->pool,
                                     VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  XpuPiece fresh = {0};
  if (commands->result == VK_SUCCESS && commands->n_pieces == commands->pieces->len &&
      note(commands, vkAllocateCommandBuffers(commands->gpu->device, &one, &fresh.buffer)))
    g_array_append_val(commands->pieces, fresh);
  if (commands->result != VK_SUCCESS)
    return;
  XpuPiece *piece = &g_array_index(commands->pieces, XpuPiece, commands->n_pieces++);
  piece->jobs = 0;
  commands->buffer = piece->buffer;
  note(commands, vkBeginCommandBuffer(piece->buffer,
                                      &(VkCommandBufferBeginInfo){VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                                                  .flags = commands->usage}));
}

void xpu_gpu_commands_begin(XpuGpuCommands *commands, gboolean overlapping)
{
  VkDevice device = commands->gpu->device;
  g_autoptr(XpuDriverGuard) guard = xpu_driver_guard_begin(commands->gpu);
  commands->result = guard ? vkResetCommandPool(device, commands->pool, 0) : VK_ERROR_DEVICE_LOST;
  commands->n_sets = commands->n_pieces = 0;
  commands->usage = overlapping ? VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT : 0;
  for (guint i = 0; commands->result == VK_SUCCESS && i < commands->descriptor_pools->len; i++)
    vkResetDescriptorPool(device, g_array_index(commands->descriptor_pools, VkDescriptorPool, i), 0);
  begin_piece(commands);
}

gboolean xpu_gpu_commands_end(XpuGpuCommands *commands, GError **error)
{
  g_autoptr(XpuDriverGuard) guard = resume(commands);
  if (guard)
    commands->result = vkEndCommandBuffer(commands->buffer);
  return xpu_vk_check(commands->gpu, commands->result, "record commands", error);
}

gboolean xpu_gpu_commands_scale(XpuGpuCommands *commands, double factor)
{
  XpuPiece *piece = &g_array_index(commands->pieces, XpuPiece, 0);
  if (commands->n_pieces > 1 || piece->jobs * factor > 1)
    return FALSE;
  piece->jobs *= factor;
  return TRUE;
}

static gboolean allocate_set(XpuGpuCommands *commands, const XpuGpuPipeline *pipeline, VkDescriptorSet *set)
{
  VkDevice device = commands->gpu->device;
  guint index = commands->n_sets++ / SETS_PER_POOL;
  if (index >= commands->descriptor_pools->len) {
    VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, SETS_PER_POOL * XPU_MAX_BINDINGS},
                                    {VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, SETS_PER_POOL * XPU_MAX_BINDINGS}};
    VkDescriptorPoolCreateInfo info = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, NULL, 0, SETS_PER_POOL, G_N_ELEMENTS(sizes), sizes};
    VkDescriptorPool pool;
    gboolean has_room = xpu_headroom_check(16 * XPU_KIB * SETS_PER_POOL); /* lavapipe does not check. */
    if (!note(commands,
              has_room ? vkCreateDescriptorPool(device, &info, NULL, &pool) : VK_ERROR_OUT_OF_HOST_MEMORY))
      return FALSE;
    g_array_append_val(commands->descriptor_pools, pool);
  }
  VkDescriptorSetAllocateInfo info = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, NULL,
                                      g_array_index(commands->descriptor_pools, VkDescriptorPool, index), 1,
                                      &pipeline->set_layout};
  return note(commands, vkAllocateDescriptorSets(device, &info, set));
}

static gboolean bind(XpuGpuCommands *commands, const XpuGpuPipeline *pipeline, const XpuGpuRange *bindings,
                     const void *parameters)
{
  VkDescriptorSet set;
  VkDescriptorBufferInfo buffers[XPU_MAX_BINDINGS];
  VkDescriptorImageInfo images[XPU_MAX_BINDINGS];
  VkWriteDescriptorSet writes[XPU_MAX_BINDINGS];
  if (commands->result != VK_SUCCESS || !allocate_set(commands, pipeline, &set))
    return FALSE;
  for (guint i = 0; i < pipeline->n_bindings; i++) {
    buffers[i] = (VkDescriptorBufferInfo){bindings[i].memory->buffer, bindings[i].offset, bindings[i].size};
    images[i] = (VkDescriptorImageInfo){VK_NULL_HANDLE, bindings[i].memory->view, VK_IMAGE_LAYOUT_GENERAL};
    writes[i] = (VkWriteDescriptorSet){VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                       .dstSet = set,
                                       .dstBinding = i,
                                       .descriptorCount = 1,
                                       .descriptorType = xpu_binding_type(pipeline, i),
                                       .pImageInfo = &images[i],
                                       .pBufferInfo = &buffers[i]};
  }
  vkUpdateDescriptorSets(commands->gpu->device, pipeline->n_bindings, writes, 0, NULL);
  vkCmdBindPipeline(commands->buffer, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->handle);
  vkCmdBindDescriptorSets(commands->buffer, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->layout, 0, 1, &set, 0,
                          NULL);
  if (pipeline->parameter_bytes)
    vkCmdPushConstants(commands->buffer, pipeline->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                       pipeline->parameter_bytes, parameters);
  return TRUE;
}

void xpu_gpu_dispatch(XpuGpuCommands *commands, const XpuGpuPipeline *pipeline, const XpuGpuRange *bindings,
                      const void *parameters, const guint32 grid[3])
{
  g_autoptr(XpuDriverGuard) guard = resume(commands);
  if (guard && bind(commands, pipeline, bindings, parameters))
    vkCmdDispatch(commands->buffer, grid[0], grid[1], grid[2]);
}

static void make_room(XpuGpuCommands *commands, double jobs)
{
  if (commands->result != VK_SUCCESS)
    return;
  double taken = g_array_index(commands->pieces, XpuPiece, commands->n_pieces - 1).jobs;
  if (taken > 0 && taken + jobs > 1 && note(commands, vkEndCommandBuffer(commands->buffer))) {
    begin_piece(commands);
    /* Kernels of one level may write into one range. Across command buffers the validation layer takes that
     * for a hazard, and a barrier costs little where a job ends anyway. */
    xpu_gpu_barrier(commands, XPU_BARRIER_KERNELS);
  }
  g_array_index(commands->pieces, XpuPiece, commands->n_pieces - 1).jobs += jobs;
}

/* A grid of several rows is cut only between them, so they are made short enough to be one job each. */
static void shorten_rows(guint32 grid[3], double jobs)
{
  double rows = MIN(jobs, MAX_ROWS);
  if (grid[1] == 1 || rows <= grid[1])
    return;
  gint64 workgroups = (gint64)grid[0] * grid[1];
  grid[0] = MAX((gint64)((double)workgroups / rows), xpu_div_up(workgroups, MAX_ROWS));
  grid[1] = xpu_div_up(workgroups, grid[0]);
}

void xpu_gpu_dispatch_long(XpuGpuCommands *commands, const XpuGpuPipeline *pipeline,
                           const XpuGpuRange *bindings, const guint32 whole[3], double jobs)
{
  guint32 grid[3] = {whole[0], whole[1], whole[2]};
  if (pipeline->is_long)
    shorten_rows(grid, jobs);
  int axis = grid[1] > 1;
  guint32 step = pipeline->is_long ? (guint32)CLAMP(grid[axis] / jobs, 1, grid[axis]) : grid[axis];
  guint32 base[2] = {0}, counts[2] = {grid[0], grid[1]};
  g_autoptr(XpuDriverGuard) guard = resume(commands);
  for (; guard && base[axis] < grid[axis]; base[axis] += step) {
    counts[axis] = MIN(step, grid[axis] - base[axis]);
    make_room(commands, jobs * counts[axis] / grid[axis]);
    if (!bind(commands, pipeline, bindings, NULL))
      return;
    if (base[axis])
      vkCmdDispatchBase(commands->buffer, base[0], base[1], 0, counts[0], counts[1], grid[2]);
    else
      vkCmdDispatch(commands->buffer, counts[0], counts[1], grid[2]);
  }
}

void xpu_gpu_dispatch_indirect(XpuGpuCommands *commands, const XpuGpuPipeline *pipeline,
                               const XpuGpuRange *bindings, const void *parameters, const XpuGpuRange *counts)
{
  g_autoptr(XpuDriverGuard) guard = resume(commands);
  if (guard && bind(commands, pipeline, bindings, parameters))
    vkCmdDispatchIndirect(commands->buffer, counts->memory->buffer, counts->offset);
}

void xpu_gpu_copy_to_image(XpuGpuCommands *commands, const XpuGpuMemory *image, const XpuGpuRange *from,
                           gint64 stride)
{
  VkBufferImageCopy region = {from->offset, stride / image->layout.texel_bytes,
                              .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                              .imageExtent = {image->layout.width, image->layout.height, 1}};
  g_autoptr(XpuDriverGuard) guard = resume(commands);
  if (guard)
    vkCmdCopyBufferToImage(commands->buffer, from->memory->buffer, image->image, VK_IMAGE_LAYOUT_GENERAL, 1,
                           &region);
}

void xpu_gpu_update(XpuGpuCommands *commands, const XpuGpuRange *range, const void *data)
{
  g_autoptr(XpuDriverGuard) guard = resume(commands);
  if (guard)
    vkCmdUpdateBuffer(commands->buffer, range->memory->buffer, range->offset, range->size, data);
}

void xpu_gpu_copy(XpuGpuCommands *commands, const XpuGpuRange *to, const XpuGpuRange *from)
{
  g_autoptr(XpuDriverGuard) guard = resume(commands);
  if (guard)
    vkCmdCopyBuffer(commands->buffer, from->memory->buffer, to->memory->buffer, 1,
                    &(VkBufferCopy){from->offset, to->offset, from->size});
}

void xpu_gpu_fill(XpuGpuCommands *commands, const XpuGpuRange *range, guint32 word)
{
  g_autoptr(XpuDriverGuard) guard = resume(commands);
  if (guard)
    vkCmdFillBuffer(commands->buffer, range->memory->buffer, range->offset, range->size, word);
}

void xpu_gpu_barrier(XpuGpuCommands *commands, XpuBarrier barrier)
{
  VkPipelineStageFlags stages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  VkMemoryBarrier memory = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_SHADER_WRITE_BIT,
                            VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
  if (barrier != XPU_BARRIER_KERNELS) {
    stages = ALL_STAGES;
    memory.srcAccessMask = ALL_WRITES;
    memory.dstAccessMask = ALL_READS | ALL_WRITES;
  }
  if (barrier == XPU_BARRIER_HOST)
    memory.dstAccessMask = VK_ACCESS_HOST_READ_BIT;
  g_autoptr(XpuDriverGuard) guard = resume(commands);
  if (guard)
    vkCmdPipelineBarrier(commands->buffer, stages,
                         barrier == XPU_BARRIER_HOST ? VK_PIPELINE_STAGE_HOST_BIT : stages, 0, 1, &memory, 0,
                         NULL, 0, NULL);
}

void xpu_gpu_transfer_ownership(XpuGpuCommands *commands, const XpuGpuMemory *memory, gboolean takes)
{
  g_autoptr(XpuDriverGuard) guard = xpu_memory_has_fd(memory) ? resume(commands) : NULL;
  if (!guard)
    return;
  guint32 own = commands->gpu->adapter.queue_family;
  /* An opaque fd never leaves its GPU and driver. */
  guint32 other =
      memory->handle_type == XPU_VK_DMA_BUF ? VK_QUEUE_FAMILY_FOREIGN_EXT : VK_QUEUE_FAMILY_EXTERNAL;
  VkBufferMemoryBarrier buffer = {VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                                  .srcAccessMask = takes ? 0 : ALL_WRITES,
                                  .dstAccessMask = takes ? ALL_READS | ALL_WRITES : 0,
                                  .srcQueueFamilyIndex = takes ? other : own,
                                  .dstQueueFamilyIndex = takes ? own : other,
                                  .buffer = memory->buffer,
                                  .size = VK_WHOLE_SIZE};
  /* Other drivers know only the general layout. */
  VkImageMemoryBarrier image = {VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                .srcAccessMask = buffer.srcAccessMask,
                                .dstAccessMask = buffer.dstAccessMask,
                                .oldLayout = VK_IMAGE_LAYOUT_GENERAL,
                                .newLayout = VK_IMAGE_LAYOUT_GENERAL,
                                .srcQueueFamilyIndex = buffer.srcQueueFamilyIndex,
                                .dstQueueFamilyIndex = buffer.dstQueueFamilyIndex,
                                .image = memory->image,
                                .subresourceRange = XPU_VK_WHOLE_IMAGE};
  vkCmdPipelineBarrier(commands->buffer, ALL_STAGES, ALL_STAGES, 0, 0, NULL, !memory->image, &buffer,
                       memory->image != VK_NULL_HANDLE, &image);
}

void xpu_gpu_timestamp(XpuGpuCommands *commands, const XpuGpuClock *clock, guint index)
{
  g_autoptr(XpuDriverGuard) guard = resume(commands);
  if (guard)
    vkCmdWriteTimestamp(commands->buffer, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, clock->pool, index);
}
