/* Running commands, and timing them. */
#include "base/clock.h"
#include "base/lock.h"
#include "vulkan/private.h"

struct XpuGpuFence {
  XpuGpu *gpu;
  VkFence handle;
  int last_job;
  gint64 submitted, patience;
};

XpuGpuClock *xpu_gpu_clock_new(XpuGpu *gpu, guint n_timestamps, GError **error)
{
  XpuGpuClock clock = {gpu, .count = n_timestamps};
  VkQueryPoolCreateInfo info = {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = n_timestamps};
  g_autoptr(XpuDriverGuard) guard = xpu_driver_guard_begin(gpu);
  VkResult result = guard ? vkCreateQueryPool(gpu->device, &info, NULL, &clock.pool) : VK_ERROR_DEVICE_LOST;
  return xpu_vk_check(gpu, result, "make timestamps", error) ? g_memdup2(&clock, sizeof clock) : NULL;
}

void xpu_gpu_clock_free(XpuGpuClock *clock)
{
  g_autoptr(XpuDriverGuard) guard = clock ? xpu_driver_guard_begin(clock->gpu) : NULL;
  if (guard)
    vkDestroyQueryPool(clock->gpu->device, clock->pool, NULL);
  g_free(clock);
}

void xpu_gpu_clock_reset(XpuGpuClock *clock)
{
  g_autoptr(XpuDriverGuard) guard = xpu_driver_guard_begin(clock->gpu);
  if (guard)
    vkResetQueryPool(clock->gpu->device, clock->pool, 0, clock->count);
}

gboolean xpu_gpu_clock_read(const XpuGpuClock *clock, guint count, gint64 *times)
{
  const XpuAdapter *adapter = &clock->gpu->adapter;
  double period = adapter->properties.limits.timestampPeriod;
  g_autoptr(XpuDriverGuard) guard = xpu_driver_guard_begin(clock->gpu);
  if (!guard || vkGetQueryPoolResults(clock->gpu->device, clock->pool, 0, count, count * sizeof *times, times,
                                      sizeof *times, VK_QUERY_RESULT_64_BIT) != VK_SUCCESS)
    return FALSE;
  /* The counter wraps, and some count from 1970, which is more than a double holds exactly. */
  guint64 mask = G_MAXUINT64 >> (64 - MIN(adapter->timestamp_bits, 48)), first = times[0] & mask;
  for (guint i = 0; i < count; i++) {
    guint64 ticks = (times[i] - first) & mask;
    times[i] = (gint64)((double)(first + (ticks > mask / 2 ? 0 : ticks)) * period);
  }
  return TRUE;
}

XpuGpuFence *xpu_gpu_fence_new(XpuGpu *gpu, GError **error)
{
  XpuGpuFence fence = {gpu};
  VkFenceCreateInfo info = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  g_autoptr(XpuDriverGuard) guard = xpu_driver_guard_begin(gpu);
  VkResult result = guard ? vkCreateFence(gpu->device, &info, NULL, &fence.handle) : VK_ERROR_DEVICE_LOST;
  return xpu_vk_check(gpu, result, "make a fence", error) ? g_memdup2(&fence, sizeof fence) : NULL;
}

void xpu_gpu_fence_free(XpuGpuFence *fence)
{
  g_autoptr(XpuDriverGuard) guard = fence ? xpu_driver_guard_begin(fence->gpu) : NULL;
  if (guard)
    vkDestroyFence(fence->gpu->device, fence->handle, NULL);
  g_free(fence);
}

static VkResult submit_uploads(XpuGpu *gpu, const XpuGpuCommands *uploads)
{
  guint64 number = gpu->n_uploads + 1;
  VkTimelineSemaphoreSubmitInfo counts = {VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                          .signalSemaphoreValueCount = 1, .pSignalSemaphoreValues = &number};
  VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, &counts,
                       .commandBufferCount = 1,       .pCommandBuffers = &uploads->buffer,
                       .signalSemaphoreCount = 1,     .pSignalSemaphores = &gpu->uploads};
  VkResult result = vkQueueSubmit(gpu->upload_queue, 1, &info, VK_NULL_HANDLE);
  gpu->n_uploads += result == VK_SUCCESS;
  return result;
}

static VkResult submit_job(XpuGpu *gpu, GArray *buffers, gboolean follows_uploads, VkFence fence)
{
  VkTimelineSemaphoreSubmitInfo counts = {VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, NULL, 1,
                                          &gpu->n_uploads};
  VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO,
                       follows_uploads ? &counts : NULL,
                       .waitSemaphoreCount = follows_uploads,
                       .pWaitSemaphores = &gpu->uploads,
                       .pWaitDstStageMask = &(VkPipelineStageFlags){VK_PIPELINE_STAGE_ALL_COMMANDS_BIT},
                       .commandBufferCount = buffers->len,
                       .pCommandBuffers = (VkCommandBuffer *)buffers->data};
  VkResult result = vkQueueSubmit(gpu->queue, 1, &info, fence);
  g_array_set_size(buffers, 0);
  g_atomic_int_add(&gpu->jobs_submitted, result == VK_SUCCESS);
  return result;
}

/* Drivers may join what comes in one call, so each job has its own. */
static VkResult submit_jobs(XpuGpu *gpu, XpuGpuCommands *const *commands, guint count, VkFence fence)
{
  g_autoptr(GArray) buffers = g_array_sized_new(FALSE, FALSE, sizeof(VkCommandBuffer), count);
  gboolean has_uploads = commands[0]->are_uploads;
  VkResult result = has_uploads ? submit_uploads(gpu, commands[0]) : VK_SUCCESS;
  double jobs = 0;
  for (guint i = has_uploads; result == VK_SUCCESS && i < count; i++)
    for (guint j = 0; j < commands[i]->n_pieces; j++) {
      const XpuPiece *piece = &g_array_index(commands[i]->pieces, XpuPiece, j);
      if (jobs > 0 && jobs + piece->jobs > 1) {
        result = submit_job(gpu, buffers, has_uploads, VK_NULL_HANDLE);
        if (result != VK_SUCCESS)
          return result;
        jobs = 0;
      }
      g_array_append_val(buffers, piece->buffer);
      jobs += piece->jobs;
    }
  return result == VK_SUCCESS ? submit_job(gpu, buffers, has_uploads, fence) : result;
}

gboolean xpu_gpu_submit(XpuGpu *gpu, XpuGpuCommands *const *commands, guint count, XpuGpuFence *fence,
                        GError **error)
{
  XPU_LOCKED(&gpu->queue_lock);
  g_autoptr(XpuDriverGuard) guard = xpu_driver_guard_begin(gpu);
  VkResult result =
      !guard || xpu_gpu_is_lost(gpu) ? VK_ERROR_DEVICE_LOST : vkResetFences(gpu->device, 1, &fence->handle);
  if (result != VK_SUCCESS)
    return xpu_vk_check(gpu, result, "take work", error);
  int before = g_atomic_int_get(&gpu->jobs_submitted);
  result = submit_jobs(gpu, commands, count, fence->handle);
  fence->last_job = g_atomic_int_get(&gpu->jobs_submitted);
  if (result != VK_SUCCESS && fence->last_job != before) /* No fence will tell when those have ended. */
    vkQueueWaitIdle(gpu->queue);
  if (result != VK_SUCCESS && commands[0]->are_uploads)
    vkQueueWaitIdle(gpu->upload_queue);
  guint jobs_ahead = (guint)fence->last_job - (guint)g_atomic_int_get(&gpu->jobs_ended);
  fence->submitted = xpu_now();
  gint64 for_each_job = gpu->patience / (gpu->adapter.info.limits.is_cpu ? 16 : 128);
  fence->patience = gpu->patience + for_each_job * MIN(jobs_ahead, G_MAXUINT16);
  return xpu_vk_check(gpu, result, "take work", error);
}

static gboolean give_up(const XpuGpuFence *fence, GError **error)
{
  g_atomic_int_set(&fence->gpu->lost, TRUE);
  g_atomic_int_set(&fence->gpu->hung, TRUE);
  if (xpu_exit_check(error))
    xpu_fail(error, XPU_ERROR_DEVICE,
             "%s has hung: its work has not ended within %.0f s. A kernel may loop for ever; if it is only "
             "slow, raise GST_XPU_TIMEOUT.",
             fence->gpu->adapter.info.name, (double)fence->gpu->patience / XPU_SECOND);
  return TRUE;
}

gboolean xpu_gpu_wait(const XpuGpuFence *fence, gint64 timeout_ns, GError **error)
{
  XpuGpu *gpu = fence->gpu;
  g_autoptr(XpuDriverGuard) guard = xpu_driver_guard_begin(gpu);
  if (!guard)
    return give_up(fence, error);
  gint64 left = fence->submitted + fence->patience - xpu_now();
  VkResult result = timeout_ns > 0 && left > 0
                        ? vkWaitForFences(gpu->device, 1, &fence->handle, VK_TRUE, MIN(timeout_ns, left))
                        : vkGetFenceStatus(gpu->device, fence->handle);
  if (result == VK_NOT_READY || result == VK_TIMEOUT)
    return left <= 0 && give_up(fence, error);
  g_atomic_int_set(&gpu->jobs_ended, fence->last_job);
  /* Whatever the cause, the work may still be running, so nothing more can be trusted. */
  xpu_vk_check(gpu, result < 0 ? VK_ERROR_DEVICE_LOST : result, "finish its work", error);
  return TRUE;
}
