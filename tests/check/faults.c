#define _GNU_SOURCE
#include "faults.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

static int is_held, fails_submit, fails_allocations, is_lost, calls_left = -1, has_failed, tallies[N_TALLIES];
static int is_integrated, is_uncached, clock_step = -1;
static guint32 binding_limit;
static int will_unload, is_unloaded, calls_under_way;

typedef struct {
  VkDeviceMemory memory;
  gsize size;
  char *data;
} Allocation;

G_LOCK_DEFINE_STATIC(allocations);
static GArray *allocations; /* only while the driver will unload */

static Allocation *find_allocation(VkDeviceMemory memory)
{
  for (guint i = 0; allocations && i < allocations->len; i++)
    if (g_array_index(allocations, Allocation, i).memory == memory)
      return &g_array_index(allocations, Allocation, i);
  return NULL;
}

/* lavapipe's are parts of the heap, so only their whole pages can go. */
static void take_mappings_away(void)
{
  gsize page = sysconf(_SC_PAGESIZE);
  G_LOCK(allocations);
  for (guint i = 0; i < allocations->len; i++) {
    const Allocation *mapping = &g_array_index(allocations, Allocation, i);
    gsize head = -(gsize)mapping->data % page;
    if (mapping->data && mapping->size >= head + page)
      mprotect(mapping->data + head, (mapping->size - head) / page * page, PROT_NONE);
  }
  G_UNLOCK(allocations);
}

void hold_device(gboolean holds)
{
  g_atomic_int_set(&is_held, holds);
}

void fail_next_submit(void)
{
  g_atomic_int_set(&fails_submit, TRUE);
}

void fail_allocations(gboolean fails)
{
  g_atomic_int_set(&fails_allocations, fails);
}

gboolean fail_call_after(int count)
{
  g_atomic_int_set(&calls_left, count);
  return g_atomic_int_compare_and_exchange(&has_failed, TRUE, FALSE);
}

void lose_device(gboolean loses)
{
  g_atomic_int_set(&is_lost, loses);
}

void pose_as_integrated_gpu(void)
{
  is_integrated = TRUE;
}

void uncache_host_memory(void)
{
  is_uncached = TRUE;
}

void limit_bindings(guint32 bytes)
{
  binding_limit = bytes;
}

void set_clock_step(int microseconds)
{
  g_atomic_int_set(&clock_step, microseconds);
}

int read_tally(Tally tally)
{
  return g_atomic_int_get(&tallies[tally]);
}

static void unload_driver(void)
{
  g_atomic_int_set(&is_unloaded, TRUE);
  take_mappings_away();
  if (g_atomic_int_get(&calls_under_way))
    g_error("the driver goes in the middle of a call");
}

void unload_driver_at_exit(void)
{
  will_unload = TRUE;
  allocations = g_array_new(FALSE, FALSE, sizeof(Allocation));
  if (atexit(unload_driver))
    g_error("there is no room for an exit handler");
}

static void *find_real(const char *name)
{
  if (g_atomic_int_get(&is_unloaded))
    g_error("%s is called after the driver has gone", name);
  return dlsym(RTLD_NEXT, name);
}

/* Slowly, so that exit() is likely to meet one. */
static void begin_call(void)
{
  if (!will_unload)
    return;
  g_atomic_int_inc(&calls_under_way);
  g_usleep(3000);
}

static VkResult end_call(VkResult result)
{
  if (will_unload)
    g_atomic_int_add(&calls_under_way, -1);
  return result;
}

#define REAL(name) ((PFN_##name)find_real(#name))
#define CALL(name, ...) (begin_call(), end_call(REAL(name)(__VA_ARGS__)))

void vkGetPhysicalDeviceProperties2(VkPhysicalDevice adapter, VkPhysicalDeviceProperties2 *chain)
{
  REAL(vkGetPhysicalDeviceProperties2)(adapter, chain);
  for (VkBaseOutStructure *link = chain->pNext; link && will_unload; link = link->pNext)
    if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES)
      ((VkPhysicalDeviceVulkan12Properties *)link)->driverID = VK_DRIVER_ID_NVIDIA_PROPRIETARY;
}

void vkGetPhysicalDeviceProperties(VkPhysicalDevice adapter, VkPhysicalDeviceProperties *properties)
{
  REAL(vkGetPhysicalDeviceProperties)(adapter, properties);
  if (is_integrated)
    properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  if (binding_limit)
    properties->limits.maxStorageBufferRange = binding_limit;
}

void vkGetPhysicalDeviceMemoryProperties(VkPhysicalDevice adapter, VkPhysicalDeviceMemoryProperties *memory)
{
  REAL(vkGetPhysicalDeviceMemoryProperties)(adapter, memory);
  for (guint32 i = 0; is_uncached && i < memory->memoryTypeCount; i++)
    memory->memoryTypes[i].propertyFlags &= ~VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
}

/* lavapipe's tick is a nanosecond. */
VkResult vkGetQueryPoolResults(VkDevice device, VkQueryPool pool, uint32_t first, uint32_t n, size_t size,
                               void *data, VkDeviceSize stride, VkQueryResultFlags flags)
{
  VkResult result = REAL(vkGetQueryPoolResults)(device, pool, first, n, size, data, stride, flags);
  gint64 step = g_atomic_int_get(&clock_step);
  for (guint32 i = 0; step >= 0 && i < n; i++)
    ((gint64 *)data)[i] = 1000 * step * i;
  return result;
}

static gboolean is_its_turn(void)
{
  if (g_atomic_int_get(&calls_left) < 0 || g_atomic_int_add(&calls_left, -1) != 0)
    return FALSE;
  g_atomic_int_set(&has_failed, TRUE);
  return TRUE;
}

#define OR_FAIL(name, ...) (is_its_turn() ? VK_ERROR_OUT_OF_HOST_MEMORY : CALL(name, __VA_ARGS__))

#define CREATES(thing)                                                                                       \
  VkResult vkCreate##thing(VkDevice device, const Vk##thing##CreateInfo *info,                               \
                           const VkAllocationCallbacks *callbacks, Vk##thing *result)                        \
  {                                                                                                          \
    return OR_FAIL(vkCreate##thing, device, info, callbacks, result);                                        \
  }

CREATES(Buffer)
CREATES(CommandPool)
CREATES(DescriptorPool)
CREATES(DescriptorSetLayout)
CREATES(Fence)
CREATES(PipelineCache)
CREATES(PipelineLayout)
CREATES(QueryPool)
CREATES(ShaderModule)

static VkResult count(VkResult result, Tally tally)
{
  g_atomic_int_add(&tallies[tally], result == VK_SUCCESS);
  return result;
}

VkResult vkCreateDevice(VkPhysicalDevice adapter, const VkDeviceCreateInfo *info,
                        const VkAllocationCallbacks *callbacks, VkDevice *device)
{
  return count(OR_FAIL(vkCreateDevice, adapter, info, callbacks, device), OPEN_DEVICES);
}

void vkDestroyDevice(VkDevice device, const VkAllocationCallbacks *callbacks)
{
  REAL(vkDestroyDevice)(device, callbacks);
  g_atomic_int_add(&tallies[OPEN_DEVICES], device ? -1 : 0);
}

VkResult vkCreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t n,
                                  const VkComputePipelineCreateInfo *infos,
                                  const VkAllocationCallbacks *callbacks, VkPipeline *pipelines)
{
  return count(OR_FAIL(vkCreateComputePipelines, device, cache, n, infos, callbacks, pipelines),
               PIPELINES_MADE);
}

VkResult vkAllocateCommandBuffers(VkDevice device, const VkCommandBufferAllocateInfo *info,
                                  VkCommandBuffer *buffers)
{
  return OR_FAIL(vkAllocateCommandBuffers, device, info, buffers);
}

VkResult vkAllocateDescriptorSets(VkDevice device, const VkDescriptorSetAllocateInfo *info,
                                  VkDescriptorSet *sets)
{
  return OR_FAIL(vkAllocateDescriptorSets, device, info, sets);
}

VkResult vkMapMemory(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                     VkMemoryMapFlags flags, void **data)
{
  VkResult result = OR_FAIL(vkMapMemory, device, memory, offset, size, flags, data);
  G_LOCK(allocations);
  if (result == VK_SUCCESS && allocations)
    find_allocation(memory)->data = *data;
  G_UNLOCK(allocations);
  return result;
}

VkResult vkQueueSubmit(VkQueue queue, uint32_t n, const VkSubmitInfo *submits, VkFence fence)
{
  return g_atomic_int_compare_and_exchange(&fails_submit, TRUE, FALSE)
             ? VK_ERROR_OUT_OF_HOST_MEMORY
             : count(OR_FAIL(vkQueueSubmit, queue, n, submits, fence), JOBS_SUBMITTED);
}

VkResult vkAllocateMemory(VkDevice device, const VkMemoryAllocateInfo *info,
                          const VkAllocationCallbacks *callbacks, VkDeviceMemory *memory)
{
  VkResult result = g_atomic_int_get(&fails_allocations)
                        ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                        : OR_FAIL(vkAllocateMemory, device, info, callbacks, memory);
  G_LOCK(allocations);
  if (result == VK_SUCCESS && allocations)
    g_array_append_vals(allocations, &(Allocation){*memory, info->allocationSize}, 1);
  G_UNLOCK(allocations);
  return result;
}

void vkFreeMemory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks *callbacks)
{
  G_LOCK(allocations);
  Allocation *allocation = find_allocation(memory);
  if (allocation)
    *allocation = (Allocation){0};
  G_UNLOCK(allocations);
  REAL(vkFreeMemory)(device, memory, callbacks);
}

static VkResult or_lost(VkResult result)
{
  return result == VK_SUCCESS && g_atomic_int_get(&is_lost) ? VK_ERROR_DEVICE_LOST : result;
}

VkResult vkGetFenceStatus(VkDevice device, VkFence fence)
{
  return g_atomic_int_get(&is_held) ? VK_NOT_READY : or_lost(CALL(vkGetFenceStatus, device, fence));
}

VkResult vkWaitForFences(VkDevice device, uint32_t n, const VkFence *fences, VkBool32 all, uint64_t timeout)
{
  if (!g_atomic_int_get(&is_held))
    return or_lost(CALL(vkWaitForFences, device, n, fences, all, timeout));
  g_usleep(1000);
  return VK_TIMEOUT;
}
