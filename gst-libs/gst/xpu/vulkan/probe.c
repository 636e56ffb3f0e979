/* Asks a physical device what it can do. Feature bits decide, never an extension's name alone. */
#include "base/log.h"
#include "base/switches.h"
#include "vulkan/private.h"

#include <sys/sysmacros.h>

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_DEVICE)

typedef struct {
  XpuAdapter *adapter;
  VkInstance instance;
  VkExtensionProperties *extensions;
  guint32 n_extensions;
} Probe;

static gboolean has(const Probe *probe, const char *extension)
{
  return xpu_vk_has_extension(probe->extensions, probe->n_extensions, extension);
}

static void get_properties(const Probe *probe, void *structure)
{
  VkPhysicalDeviceProperties2 chain = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, structure};
  vkGetPhysicalDeviceProperties2(probe->adapter->handle, &chain);
}

static void get_features(const Probe *probe, void *structure)
{
  VkPhysicalDeviceFeatures2 chain = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, structure};
  vkGetPhysicalDeviceFeatures2(probe->adapter->handle, &chain);
}

static void describe(XpuAdapter *adapter)
{
  static const struct {
    const char *name;
    int preference;
  } kinds[] = {
      [VK_PHYSICAL_DEVICE_TYPE_OTHER] = {"other", 2},
      [VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU] = {"integrated", 4},
      [VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU] = {"discrete", 5},
      [VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU] = {"virtual", 3},
      [VK_PHYSICAL_DEVICE_TYPE_CPU] = {"cpu", 1},
  };
  XpuGpuInfo *info = &adapter->info;
  guint32 version = adapter->properties.apiVersion, kind = adapter->properties.deviceType;
  kind = kind < G_N_ELEMENTS(kinds) ? kind : VK_PHYSICAL_DEVICE_TYPE_OTHER;
  info->kind = kinds[kind].name;
  info->is_discrete = kind == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  info->preference = kinds[kind].preference;
  g_strlcpy(info->description, adapter->properties.deviceName, sizeof info->description);
  g_snprintf(info->vulkan_version, sizeof info->vulkan_version, "%u.%u.%u", VK_API_VERSION_MAJOR(version),
             VK_API_VERSION_MINOR(version), VK_API_VERSION_PATCH(version));
  for (guint32 i = 0; i < adapter->memory.memoryHeapCount; i++)
    if (adapter->memory.memoryHeaps[i].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT)
      info->memory_bytes = MAX(info->memory_bytes, (gint64)adapter->memory.memoryHeaps[i].size);
}

/* On a queue with no graphics, a compositor's frames do not wait behind a network's kernels. */
static int rate_queue(const VkQueueFamilyProperties *family)
{
  if (!(family->queueFlags & VK_QUEUE_COMPUTE_BIT))
    return 0;
  return 1 + 2 * (family->timestampValidBits > 0) + !(family->queueFlags & VK_QUEUE_GRAPHICS_BIT);
}

static gboolean find_queue(XpuAdapter *adapter)
{
  VkQueueFamilyProperties families[16] = {0};
  guint32 count = G_N_ELEMENTS(families), best = 0;
  vkGetPhysicalDeviceQueueFamilyProperties(adapter->handle, &count, families);
  for (guint32 i = 1; i < count; i++)
    best = rate_queue(&families[i]) > rate_queue(&families[best]) ? i : best;
  adapter->queue_family = best;
  /* A family that can do nothing else is a copy engine. */
  for (guint32 i = 0; i < count; i++)
    if ((families[i].queueFlags & ~VK_QUEUE_SPARSE_BINDING_BIT) == VK_QUEUE_TRANSFER_BIT) {
      adapter->upload_family = i;
      adapter->info.uploads_apart = adapter->info.is_discrete && !xpu_switched_off(XPU_SWITCH_UPLOAD_QUEUE);
    }
  adapter->timestamp_bits = families[best].timestampValidBits;
  adapter->info.has_timestamps = adapter->timestamp_bits > 0 && !xpu_switched_off(XPU_SWITCH_TIMESTAMPS);
  return rate_queue(&families[best]) > 0;
}

static int count_compute_units(const Probe *probe)
{
  if (has(probe, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) {
    VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
    get_properties(probe, &nvidia);
    return (int)nvidia.shaderSMCount;
  }
  if (has(probe, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) {
    VkPhysicalDeviceShaderCoreProperties2AMD amd = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
    get_properties(probe, &amd);
    return (int)amd.activeComputeUnitCount;
  }
  return 0;
}

/* The matrix kernels also need fp16 arithmetic, the Vulkan memory model, and full subgroups of a fixed size.
 */
static gboolean can_run_matrix_kernels(const Probe *probe)
{
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrix = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
  VkPhysicalDeviceVulkan13Features v13 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, &matrix};
  VkPhysicalDeviceVulkan12Features v12 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, &v13};
  if (probe->adapter->properties.apiVersion < VK_API_VERSION_1_3 ||
      !has(probe, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME))
    return FALSE;
  get_features(probe, &v12);
  return matrix.cooperativeMatrix && v12.shaderFloat16 && v12.vulkanMemoryModel &&
         v12.vulkanMemoryModelDeviceScope && v13.subgroupSizeControl && v13.computeFullSubgroups;
}

static gboolean multiplies(const VkCooperativeMatrixPropertiesKHR *shape, VkComponentTypeKHR operands,
                           VkComponentTypeKHR sums)
{
  return shape->scope == VK_SCOPE_SUBGROUP_KHR && !shape->saturatingAccumulation &&
         shape->AType == operands && shape->BType == operands && shape->CType == sums &&
         shape->ResultType == sums;
}

static void find_fragment(const Probe *probe, gboolean computes_bytes, XpuLimits *limits)
{
  VkCooperativeMatrixPropertiesKHR shapes[128];
  guint32 count = G_N_ELEMENTS(shapes);
  for (guint32 i = 0; i < count; i++)
    shapes[i] = (VkCooperativeMatrixPropertiesKHR){VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR};
  if (XPU_VK_FUNCTION(probe->instance, vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR)(
          probe->adapter->handle, &count, shapes) < 0)
    return;
  for (const VkCooperativeMatrixPropertiesKHR *shape = shapes; shape < shapes + count; shape++) {
    gboolean usable = multiplies(shape, VK_COMPONENT_TYPE_FLOAT16_KHR, VK_COMPONENT_TYPE_FLOAT32_KHR) &&
                      shape->NSize % 8 == 0 && shape->KSize % 8 == 0 && MAX(shape->MSize, shape->NSize) <= 16;
    if (usable && (int)(shape->MSize * shape->NSize * shape->KSize) >
                      limits->fragment_m * limits->fragment_n * limits->fragment_k) {
      limits->fragment_m = (int)shape->MSize;
      limits->fragment_n = (int)shape->NSize;
      limits->fragment_k = (int)shape->KSize;
    }
  }
  /* The kernels stage their operands in vectors of 16 bytes. */
  for (const VkCooperativeMatrixPropertiesKHR *shape = shapes; computes_bytes && shape < shapes + count;
       shape++)
    if (multiplies(shape, VK_COMPONENT_TYPE_SINT8_KHR, VK_COMPONENT_TYPE_SINT32_KHR) &&
        (int)shape->MSize == limits->fragment_m && (int)shape->NSize == limits->fragment_n &&
        shape->KSize % 16 == 0 && (int)shape->KSize <= 2 * limits->fragment_k)
      limits->byte_fragment_k = MAX(limits->byte_fragment_k, (int)shape->KSize);
}

static XpuSubnormals read_subnormals(const VkPhysicalDeviceVulkan12Properties *v12)
{
  if (!v12->shaderDenormPreserveFloat16)
    return XPU_SUBNORMALS_FLUSHED;
  if (v12->denormBehaviorIndependence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE)
    return XPU_SUBNORMALS_KEPT_IF_ASKED;
  return v12->shaderDenormPreserveFloat32 ? XPU_SUBNORMALS_KEPT_WITH_FP32 : XPU_SUBNORMALS_FLUSHED;
}

static void read_limits(const Probe *probe)
{
  XpuAdapter *adapter = probe->adapter;
  const VkPhysicalDeviceLimits *vk = &adapter->properties.limits;
  VkPhysicalDeviceVulkan12Properties v12 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan11Properties v11 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, &v12};
  VkPhysicalDeviceVulkan12Features newer = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan11Features features = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, &newer};
  VkPhysicalDeviceVulkan13Properties sizes = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  if (adapter->properties.apiVersion >= VK_API_VERSION_1_3)
    get_properties(probe, &sizes);
  get_properties(probe, &v11);
  get_features(probe, &features);
  adapter->has_dot4 = adapter->properties.apiVersion >= VK_API_VERSION_1_3; /* which requires the feature */
  g_snprintf(adapter->info.driver, sizeof adapter->info.driver, "%s %s", v12.driverName, v12.driverInfo);
  memcpy(adapter->info.uuid, v11.deviceUUID, sizeof adapter->info.uuid);
  adapter->subgroup_operations = v11.subgroupSupportedOperations;
  adapter->max_allocation = (gint64)MIN(v11.maxMemoryAllocationSize, G_MAXINT64);
  gboolean is_cpu = adapter->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  adapter->info.limits = (XpuLimits){
      .is_cpu = is_cpu,
      .fp16_storage = features.storageBuffer16BitAccess != 0,
      .byte_storage = newer.storageBuffer8BitAccess && !xpu_switched_off(XPU_SWITCH_INT8),
      .fast_dot4 = adapter->has_dot4 && sizes.integerDotProduct4x8BitPackedSignedAccelerated,
      .subnormals = is_cpu ? XPU_SUBNORMALS_KEPT : read_subnormals(&v12),
      .subgroup_size = (int)v11.subgroupSize,
      .shuffles = (v11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) != 0,
      .compute_units = count_compute_units(probe),
      .max_workgroup_size = (int)MIN(vk->maxComputeWorkGroupInvocations, vk->maxComputeWorkGroupSize[0]),
      .max_workgroups = (int)MIN(vk->maxComputeWorkGroupCount[0], G_MAXINT32),
      .shared_memory_bytes = (int)vk->maxComputeSharedMemorySize,
      .max_bindings = (int)MIN(vk->maxPerStageDescriptorStorageBuffers, XPU_MAX_BINDINGS),
      .max_binding_bytes = vk->maxStorageBufferRange,
      .binding_alignment = (gint64)vk->minStorageBufferOffsetAlignment,
  };
  XpuDriver driver = {v12.driverID, adapter->properties.driverVersion, (int)v11.subgroupSize,
                      (int)(sizes.minSubgroupSize ? sizes.minSubgroupSize : v11.subgroupSize),
                      adapter->properties.deviceID};
  XpuDriverFacts facts = xpu_driver_facts(&driver);
  adapter->info.quirk = facts.quirk;
  adapter->info.limits.registers = facts.registers;
  adapter->info.limits.unrolled_products = facts.unrolled_products;
  adapter->info.limits.matrices = facts.matrices;
  /* The kernels find an overflow by the infinity that it leaves. */
  adapter->info.limits.fp16_arithmetic = newer.shaderFloat16 && v12.shaderSignedZeroInfNanPreserveFloat16 &&
                                         !facts.unpacks_halves &&
                                         !xpu_switched_off(XPU_SWITCH_FP16_ARITHMETIC);
  adapter->unloads_at_exit = facts.unloads_at_exit;
  adapter->info.shares_with_cuda = facts.shares_with_cuda && !xpu_switched_off(XPU_SWITCH_CUDA);
  adapter->takes_subgroup_size = (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  gboolean knows_subgroup_size =
      adapter->takes_subgroup_size || sizes.minSubgroupSize == sizes.maxSubgroupSize;
  if (facts.matrix_subgroup_size && knows_subgroup_size && features.storageBuffer16BitAccess &&
      !xpu_switched_off(XPU_SWITCH_COOPERATIVE_MATRIX) && can_run_matrix_kernels(probe))
    find_fragment(probe, adapter->info.limits.byte_storage && newer.shaderInt8, &adapter->info.limits);
  if (adapter->info.limits.fragment_m)
    adapter->info.limits.matrix_subgroup_size = facts.matrix_subgroup_size;
}

static gboolean has_statistics(const Probe *probe)
{
  VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR features = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR};
  if (has(probe, VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME))
    get_features(probe, &features);
  return features.pipelineExecutableInfo != 0;
}

/* The cost model was fitted on an H100 and an H200, which are the one chip GH100. */
static gboolean has_cost_model(const VkPhysicalDeviceProperties *properties)
{
  return properties->vendorID == 0x10de && properties->deviceID >= 0x2300 && properties->deviceID < 0x2380;
}

static void read_sharing(const Probe *probe)
{
  XpuGpuInfo *info = &probe->adapter->info;
  VkPhysicalDeviceExternalMemoryHostPropertiesEXT host = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT};
  VkPhysicalDeviceDrmPropertiesEXT drm = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRM_PROPERTIES_EXT};
  info->imports_opaque_fds = has(probe, VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME);
  info->imports_dma_bufs =
      info->imports_opaque_fds && has(probe, VK_EXT_EXTERNAL_MEMORY_DMA_BUF_EXTENSION_NAME) &&
      has(probe, VK_EXT_QUEUE_FAMILY_FOREIGN_EXTENSION_NAME) && !xpu_switched_off(XPU_SWITCH_DMA_BUF);
  info->imports_images =
      info->imports_dma_bufs && has(probe, VK_EXT_IMAGE_DRM_FORMAT_MODIFIER_EXTENSION_NAME);
  if (has(probe, VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME) && !xpu_switched_off(XPU_SWITCH_HOST_IMPORT))
    get_properties(probe, &host);
  if (has(probe, VK_EXT_PHYSICAL_DEVICE_DRM_EXTENSION_NAME))
    get_properties(probe, &drm);
  info->host_import_alignment = (gint64)host.minImportedHostPointerAlignment;
  info->drm_node = drm.hasRender    ? makedev(drm.renderMajor, drm.renderMinor)
                   : drm.hasPrimary ? makedev(drm.primaryMajor, drm.primaryMinor)
                                    : 0;
}

void xpu_adapter_probe(XpuAdapter *adapter, VkInstance instance)
{
  vkGetPhysicalDeviceProperties(adapter->handle, &adapter->properties);
  vkGetPhysicalDeviceMemoryProperties(adapter->handle, &adapter->memory);
  describe(adapter);
  if (adapter->properties.apiVersion < VK_API_VERSION_1_2) {
    adapter->info.problem = "its driver has no Vulkan 1.2";
    return;
  }
  Probe probe = {adapter, instance};
  vkEnumerateDeviceExtensionProperties(adapter->handle, NULL, &probe.n_extensions, NULL);
  probe.extensions = g_new0(VkExtensionProperties, probe.n_extensions + 1);
  vkEnumerateDeviceExtensionProperties(adapter->handle, NULL, &probe.n_extensions, probe.extensions);
  read_limits(&probe);
  read_sharing(&probe);
  adapter->has_statistics = has_statistics(&probe);
  adapter->info.limits.has_cost_model = has_cost_model(&adapter->properties);
  for (guint32 i = 0; i < probe.n_extensions; i++)
    GST_TRACE("%s has %s", adapter->info.name, probe.extensions[i].extensionName);
  g_free(probe.extensions);
  if (!find_queue(adapter))
    adapter->info.problem = "it has no compute queue";
  else if (adapter->info.limits.max_bindings < 8)
    adapter->info.problem = "its kernels can bind fewer than 8 buffers";
}
