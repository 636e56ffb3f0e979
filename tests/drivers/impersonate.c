/* Preloaded, this makes lavapipe claim the matrices and the driver of the GPU that $XPU_TEST_IMPERSONATE
 * names, and runs that GPU's kernels with matrices.glsl in place of the matrices. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <glib.h>
#include <shaderc/shaderc.h>
#include <vulkan/vulkan.h>

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

typedef struct {
  const char *name;
  VkDriverId driver;
  guint32 m, n, k, byte_k;
  guint32 least_lanes, usual_lanes;
} Gpu;

static const Gpu GPUS[] = {
    {"rdna3", VK_DRIVER_ID_MESA_RADV, 16, 16, 16, 16, 32, 64},
    {"lunar-lake", VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA, 8, 16, 16, 32, 16, 32},
};

static const Gpu *chosen_gpu(void)
{
  for (const Gpu *gpu = GPUS; gpu < GPUS + G_N_ELEMENTS(GPUS); gpu++)
    if (g_strcmp0(gpu->name, g_getenv("XPU_TEST_IMPERSONATE")) == 0)
      return gpu;
  g_error("XPU_TEST_IMPERSONATE names no GPU");
}

VKAPI_ATTR void VKAPI_CALL vkGetPhysicalDeviceProperties(VkPhysicalDevice physicalDevice,
                                                         VkPhysicalDeviceProperties *pProperties)
{
  NEXT(vkGetPhysicalDeviceProperties)(physicalDevice, pProperties);
  pProperties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
}

VKAPI_ATTR void VKAPI_CALL vkGetPhysicalDeviceProperties2(VkPhysicalDevice physicalDevice,
                                                          VkPhysicalDeviceProperties2 *pProperties)
{
  const Gpu *gpu = chosen_gpu();
  NEXT(vkGetPhysicalDeviceProperties2)(physicalDevice, pProperties);
  for (VkBaseOutStructure *link = pProperties->pNext; link; link = link->pNext)
    if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES) {
      VkPhysicalDeviceVulkan11Properties *v11 = (void *)link;
      v11->subgroupSize = gpu->usual_lanes;
      v11->subgroupSupportedOperations &= ~VK_SUBGROUP_FEATURE_SHUFFLE_BIT; /* which are not emulated */
    } else if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES) {
      ((VkPhysicalDeviceVulkan12Properties *)link)->driverID = gpu->driver;
    } else if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES) {
      VkPhysicalDeviceVulkan13Properties *v13 = (void *)link;
      v13->minSubgroupSize = gpu->least_lanes;
      v13->maxSubgroupSize = gpu->usual_lanes;
    }
}

static VKAPI_ATTR VkResult VKAPI_CALL list_shapes(VkPhysicalDevice adapter, uint32_t *count,
                                                  VkCooperativeMatrixPropertiesKHR *shapes)
{
  const Gpu *gpu = chosen_gpu();
  *count = 2;
  if (!shapes)
    return VK_SUCCESS;
  shapes[0] = (VkCooperativeMatrixPropertiesKHR){.sType = shapes->sType,
                                                 .MSize = gpu->m,
                                                 .NSize = gpu->n,
                                                 .KSize = gpu->k,
                                                 .AType = VK_COMPONENT_TYPE_FLOAT16_KHR,
                                                 .BType = VK_COMPONENT_TYPE_FLOAT16_KHR,
                                                 .CType = VK_COMPONENT_TYPE_FLOAT32_KHR,
                                                 .ResultType = VK_COMPONENT_TYPE_FLOAT32_KHR,
                                                 .scope = VK_SCOPE_SUBGROUP_KHR};
  shapes[1] = shapes[0];
  shapes[1].KSize = gpu->byte_k;
  shapes[1].AType = shapes[1].BType = VK_COMPONENT_TYPE_SINT8_KHR;
  shapes[1].CType = shapes[1].ResultType = VK_COMPONENT_TYPE_SINT32_KHR;
  return VK_SUCCESS;
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL vkGetInstanceProcAddr(VkInstance instance, const char *pName)
{
  if (g_str_equal(pName, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"))
    return (PFN_vkVoidFunction)list_shapes;
  return NEXT(vkGetInstanceProcAddr)(instance, pName);
}

/* An emulated subgroup is several of lavapipe's, whatever their size. */
VKAPI_ATTR VkResult VKAPI_CALL vkCreateComputePipelines(VkDevice device, VkPipelineCache pipelineCache,
                                                        uint32_t createInfoCount,
                                                        const VkComputePipelineCreateInfo *pCreateInfos,
                                                        const VkAllocationCallbacks *pAllocator,
                                                        VkPipeline *pPipelines)
{
  g_assert_cmpuint(createInfoCount, ==, 1);
  VkComputePipelineCreateInfo info = *pCreateInfos;
  info.stage.pNext = NULL;
  info.stage.flags = 0;
  return NEXT(vkCreateComputePipelines)(device, pipelineCache, 1, &info, pAllocator, pPipelines);
}

/* Puts the emulation after fragment-types.glsl, whose macros it replaces. */
static void emulate_matrices(GString *source)
{
  const char *last_macro = strstr(source->str, "#define MULTIPLY_ELEMENTS");
  if (!last_macro)
    return;
  g_autofree char *emulation = NULL;
  g_assert_true(g_file_get_contents(EMULATION_PATH, &emulation, NULL, NULL));
  g_string_insert(source, strchr(last_macro, '\n') + 1 - source->str, emulation);
}

shaderc_compilation_result_t
shaderc_compile_into_spv(shaderc_compiler_t compiler, const char *source_text, size_t source_text_size,
                         shaderc_shader_kind shader_kind, const char *input_file_name,
                         const char *entry_point_name, shaderc_compile_options_t additional_options)
{
  g_autoptr(GString) source = g_string_new_len(source_text, (gssize)source_text_size);
  emulate_matrices(source);
  return NEXT(shaderc_compile_into_spv)(compiler, source->str, source->len, shader_kind, input_file_name,
                                        entry_point_name, additional_options);
}
