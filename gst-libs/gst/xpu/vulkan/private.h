/* Shared by the files of this folder only. */
#pragma once

#include "base/error.h"
#include "vulkan/gpu.h"

#include <shaderc/shaderc.h>
#include <vulkan/vulkan.h>

/* A physical device, and what was learnt by asking it. */
typedef struct {
  VkPhysicalDevice handle;
  XpuGpuInfo info;
  VkPhysicalDeviceProperties properties;
  VkPhysicalDeviceMemoryProperties memory;
  gint64 max_allocation;
  guint32 queue_family, upload_family, timestamp_bits, subgroup_operations;
  gboolean has_dot4;            /* however slow */
  gboolean has_statistics;      /* of its compiler */
  gboolean takes_subgroup_size; /* a kernel may ask for one; where not, there is only one */
  gboolean unloads_at_exit;     /* exit() unmaps the driver's code, and the memory that it mapped */
} XpuAdapter;

struct XpuGpu {
  XpuAdapter adapter;
  VkDevice device;
  VkQueue queue, upload_queue;
  VkSemaphore uploads; /* counts those that have ended */
  guint64 n_uploads;
  GMutex queue_lock; /* of the four above */
  shaderc_compiler_t compiler;
  char *driver_key;               /* changes whenever the driver's compiled pipelines would */
  guint users;                    /* under the lock of the open GPUs */
  int lost, hung, guards;         /* atomic */
  int jobs_submitted, jobs_ended; /* atomic, and they wrap */
  gint64 patience;                /* with one job, in nanoseconds */
  GMutex export_lock;
  gboolean knows_export_kind;
  XpuFdKind export_kind;
};

struct XpuGpuMemory {
  XpuGpu *gpu;
  VkExternalMemoryHandleTypeFlagBits handle_type;
  VkDeviceMemory memory;
  gint64 size;
  void *data;
  gboolean owns_data;
  VkBuffer buffer; /* or else: */
  VkImage image;
  VkImageView view;
  XpuGpuImage layout;
};

/* Commands can be submitted apart from each other only where one piece ends. */
typedef struct {
  VkCommandBuffer buffer;
  double jobs; /* its work, as xpu_gpu_jobs() gives it */
} XpuPiece;

struct XpuGpuCommands {
  XpuGpu *gpu;
  gboolean are_uploads;
  VkCommandPool pool;
  GArray *pieces; /* XpuPiece, of which the first n_pieces are in use */
  guint n_pieces;
  VkCommandBufferUsageFlags usage;
  VkCommandBuffer buffer;   /* of the last piece */
  GArray *descriptor_pools; /* VkDescriptorPool; kept from one recording to the next */
  guint n_sets;
  VkResult result; /* the first failure of this recording */
};

struct XpuGpuClock {
  XpuGpu *gpu;
  VkQueryPool pool;
  guint count;
};

struct XpuGpuPipeline {
  XpuGpu *gpu;
  guint n_bindings, parameter_bytes, images;
  XpuGpuPipelineInfo info;
  gboolean is_long;
  VkDescriptorSetLayout set_layout;
  VkPipelineLayout layout;
  VkPipeline handle;
};

/* Of XpuAdapter; never empty. */
GArray *xpu_adapters_list(GError **error);
void xpu_adapter_probe(XpuAdapter *adapter, VkInstance instance);

/* What Vulkan does not tell of a driver, from drivers.c. */
typedef struct {
  const char *quirk;        /* what is done about its faults, for people to read; or NULL */
  int matrix_subgroup_size; /* for its cooperative matrices; 0 where they are not to be used */
  int registers, unrolled_products;
  XpuMatrices matrices;
  gboolean unpacks_halves; /* so its fp16 arithmetic is no faster */
  gboolean unloads_at_exit;
  gboolean shares_with_cuda;
} XpuDriverFacts;

typedef struct {
  VkDriverId id;
  guint32 version;
  int subgroup_size, least_subgroup_size;
  guint32 device_id;
} XpuDriver;

XpuDriverFacts xpu_driver_facts(const XpuDriver *driver);

/* @doing completes "failed to ...". @gpu may be NULL. */
gboolean xpu_vk_check(XpuGpu *gpu, VkResult result, const char *doing, GError **error);
gboolean xpu_vk_has_extension(const VkExtensionProperties *extensions, guint32 count, const char *name);

/* Handlers run in reverse order, so this is called once the driver has registered its own. */
void xpu_exit_watch(void);
/* Fails once exit() has begun. */
gboolean xpu_exit_check(GError **error);
/* For compiling and for listing devices: between these, exit() waits. Holding fails as checking does. */
gboolean xpu_exit_hold(GError **error);
void xpu_exit_release(void);
/* For memory that a driver which unloads at exit has mapped. Removing any other does nothing. */
void xpu_mappings_add(XpuGpuMemory *memory);
void xpu_mappings_remove(XpuGpuMemory *memory);
/* For exit(), once no more can be mapped. */
void xpu_mappings_outlast_exit(void);
/* Gives up the devices whose drivers will not outlast exit(), and waits for their guards and their work until
 * @deadline, from xpu_now(). */
void xpu_gpus_abandon(gint64 deadline);

/* Any other call of an open GPU's driver is made under a guard. None is given for a hung or abandoned GPU,
 * whose objects are therefore never destroyed. */
typedef struct XpuDriverGuard XpuDriverGuard;
XpuDriverGuard *xpu_driver_guard_begin(XpuGpu *gpu);
void xpu_driver_guard_end(XpuDriverGuard *guard);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuDriverGuard, xpu_driver_guard_end)

/* Fills in @info. With @checks, it fails when the device cannot run the kernel. */
gboolean xpu_spirv_reflect(const XpuGpu *gpu, GBytes *spirv, gboolean checks, XpuGpuPipelineInfo *info,
                           GError **error);

/* For a pipeline that was made to keep its statistics. */
void xpu_pipeline_read_statistics(XpuGpuPipeline *pipeline);

gboolean xpu_adapter_caches_host_memory(const XpuAdapter *adapter);
/* Making memory: the last binds a buffer, and frees everything unless all went well. */
XpuGpuMemory *xpu_memory_begin(XpuGpu *gpu, VkExternalMemoryHandleTypeFlagBits handle_type);
VkResult xpu_memory_import_dma_buf(XpuGpuMemory *memory, int fd, VkMemoryRequirements needs);
XpuGpuMemory *xpu_memory_end(XpuGpuMemory *memory, VkResult result, const char *doing, GError **error);

static inline VkDescriptorType xpu_binding_type(const XpuGpuPipeline *pipeline, guint binding)
{
  return pipeline->images >> binding & 1 ? VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE
                                         : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
}

#define XPU_VK_DMA_BUF VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT
#define XPU_VK_OPAQUE_FD VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT

static inline gboolean xpu_memory_has_fd(const XpuGpuMemory *memory)
{
  return (memory->handle_type & (XPU_VK_DMA_BUF | XPU_VK_OPAQUE_FD)) != 0;
}

#define XPU_VK_WHOLE_IMAGE {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}
#define XPU_VK_DEVICE_FUNCTION(gpu, name) ((PFN_##name)vkGetDeviceProcAddr((gpu)->device, #name))
#define XPU_VK_FUNCTION(instance, name) ((PFN_##name)vkGetInstanceProcAddr(instance, #name))
