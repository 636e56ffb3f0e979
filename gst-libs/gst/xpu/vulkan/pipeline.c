/* GLSL to SPIR-V to the driver's code. The disk cache keeps both results. */
#include "base/cache.h"
#include "base/headroom.h"
#include "base/maxima.h"
#include "vulkan/private.h"

static GBytes *compile_glsl(shaderc_compiler_t compiler, const char *source, GError **error)
{
  shaderc_compile_options_t options = shaderc_compile_options_initialize();
  shaderc_compile_options_set_target_env(options, shaderc_target_env_vulkan, shaderc_env_version_vulkan_1_2);
  shaderc_compilation_result_t result = shaderc_compile_into_spv(
      compiler, source, strlen(source), shaderc_compute_shader, "kernel", "main", options);
  GBytes *spirv = NULL;
  if (shaderc_result_get_compilation_status(result) == shaderc_compilation_status_success)
    spirv = g_bytes_new(shaderc_result_get_bytes(result), shaderc_result_get_length(result));
  else
    xpu_fail(error, XPU_ERROR_INVALID, "%s", shaderc_result_get_error_message(result));
  shaderc_result_release(result);
  shaderc_compile_options_release(options);
  return spirv;
}

struct XpuCompilerStart {
  shaderc_compiler_t compiler;
  GThread *thread;
};

static gpointer compile_nothing(gpointer compiler)
{
  return compile_glsl(compiler, "#version 460\nvoid main() {}\n", NULL);
}

XpuCompilerStart *xpu_compiler_start_new(void)
{
  static const gint64 START_BYTES = 512 * XPU_MIB; /* of address space, for the thread and the tables */
  g_autofree char *folder = xpu_cache_folder();
  if (g_file_test(folder, G_FILE_TEST_EXISTS) || !xpu_headroom_check(START_BYTES))
    return NULL;
  XpuCompilerStart *start = g_new(XpuCompilerStart, 1);
  start->compiler = shaderc_compiler_initialize();
  start->thread = g_thread_try_new("xpu-compile", compile_nothing, start->compiler, NULL);
  return start;
}

void xpu_compiler_start_free(XpuCompilerStart *start)
{
  if (start->thread)
    g_bytes_unref(g_thread_join(start->thread));
  shaderc_compiler_release(start->compiler);
  g_free(start);
}

static GBytes *get_spirv(const XpuGpu *gpu, const char *source, const char *key, gboolean *was_cached,
                         GError **error)
{
  GBytes *spirv = xpu_cache_load(key);
  *was_cached = spirv != NULL;
  if (!spirv) {
    spirv = compile_glsl(gpu->compiler, source, error);
    if (spirv)
      xpu_cache_store(key, g_bytes_get_data(spirv, NULL), g_bytes_get_size(spirv));
  }
  return spirv;
}

static VkResult create_layout(XpuGpuPipeline *pipeline)
{
  VkDescriptorSetLayoutBinding bindings[XPU_MAX_BINDINGS];
  for (guint i = 0; i < pipeline->n_bindings; i++)
    bindings[i] =
        (VkDescriptorSetLayoutBinding){i, xpu_binding_type(pipeline, i), 1, VK_SHADER_STAGE_COMPUTE_BIT};
  VkDescriptorSetLayoutCreateInfo set = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                         .bindingCount = pipeline->n_bindings, .pBindings = bindings};
  VkPipelineLayoutCreateInfo layout = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
      .setLayoutCount = 1,
      .pSetLayouts = &pipeline->set_layout,
      .pushConstantRangeCount = pipeline->parameter_bytes > 0,
      .pPushConstantRanges =
          &(VkPushConstantRange){VK_SHADER_STAGE_COMPUTE_BIT, 0, pipeline->parameter_bytes},
  };
  VkDevice device = pipeline->gpu->device;
  VkResult result = vkCreateDescriptorSetLayout(device, &set, NULL, &pipeline->set_layout);
  return result == VK_SUCCESS ? vkCreatePipelineLayout(device, &layout, NULL, &pipeline->layout) : result;
}

static VkResult create_pipeline(XpuGpuPipeline *pipeline, GBytes *spirv, const XpuGpuProgram *program,
                                VkPipelineCache cache)
{
  const XpuAdapter *adapter = &pipeline->gpu->adapter;
  int subgroup_size = program->subgroup_size;
  VkDevice device = pipeline->gpu->device;
  VkShaderModuleCreateInfo module = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                     .codeSize = g_bytes_get_size(spirv),
                                     .pCode = g_bytes_get_data(spirv, NULL)};
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size = {
      VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, NULL, subgroup_size};
  VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .flags = (program->is_long ? VK_PIPELINE_CREATE_DISPATCH_BASE : 0) |
               (adapter->has_statistics ? VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR : 0),
      .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                subgroup_size && adapter->takes_subgroup_size ? &size : NULL,
                subgroup_size ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT : 0,
                VK_SHADER_STAGE_COMPUTE_BIT, .pName = "main"},
      .layout = pipeline->layout,
  };
  VkResult result = vkCreateShaderModule(device, &module, NULL, &info.stage.module);
  if (result != VK_SUCCESS)
    return result;
  result = vkCreateComputePipelines(device, cache, 1, &info, NULL, &pipeline->handle);
  vkDestroyShaderModule(device, info.stage.module, NULL);
  return result;
}

static void store_driver_cache(VkDevice device, VkPipelineCache cache, const char *key)
{
  size_t size = 0;
  /* Some drivers keep a cache of their own, and give only the header here. */
  if (vkGetPipelineCacheData(device, cache, &size, NULL) != VK_SUCCESS ||
      size <= sizeof(VkPipelineCacheHeaderVersionOne))
    return;
  g_autofree void *data = g_malloc(size);
  if (vkGetPipelineCacheData(device, cache, &size, data) == VK_SUCCESS)
    xpu_cache_store(key, data, size);
}

static VkResult create_through_cache(XpuGpuPipeline *pipeline, GBytes *spirv, const XpuGpuProgram *program,
                                     const char *spirv_key)
{
  VkDevice device = pipeline->gpu->device;
  g_autofree char *options = g_strdup_printf("%d %d %u %u", program->subgroup_size, program->is_long,
                                             pipeline->n_bindings, pipeline->parameter_bytes);
  g_autofree char *key = xpu_cache_key("pipeline", spirv_key, options, pipeline->gpu->driver_key, NULL);
  g_autoptr(GBytes) stored = xpu_cache_load(key);
  VkPipelineCacheCreateInfo info = {VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO};
  VkPipelineCache cache;
  if (stored)
    info.pInitialData = g_bytes_get_data(stored, &info.initialDataSize);
  VkResult result = vkCreatePipelineCache(device, &info, NULL, &cache);
  if (result != VK_SUCCESS)
    return result;
  result = create_pipeline(pipeline, spirv, program, cache);
  if (result == VK_SUCCESS && !stored)
    store_driver_cache(device, cache, key);
  vkDestroyPipelineCache(device, cache, NULL);
  return result;
}

/* Vulkan has no result for a kernel that the compiler cannot manage, so drivers give whichever they like. */
static gboolean check_compiled(XpuGpu *gpu, VkResult result, GError **error)
{
  if (result >= VK_SUCCESS || result == VK_ERROR_OUT_OF_HOST_MEMORY ||
      result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_DEVICE_LOST)
    return xpu_vk_check(gpu, result, "compile a kernel", error);
  return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "the driver of %s refuses it, with Vulkan error %d",
                  gpu->adapter.info.name, result);
}

static XpuGpuPipeline *compile(XpuGpu *gpu, const XpuGpuProgram *program, GError **error)
{
  g_assert(program->n_bindings <= XPU_MAX_BINDINGS && program->parameter_bytes <= XPU_MAX_PUSHED_BYTES);
  g_autofree char *key = xpu_cache_key("spirv", XPU_VERSION, XPU_SHADERC_VERSION, program->source, NULL);
  XpuGpuPipelineInfo info = {0};
  g_autoptr(GBytes) spirv = get_spirv(gpu, program->source, key, &info.was_cached, error);
  if (!spirv || !xpu_spirv_reflect(gpu, spirv, program->from_user, &info, error))
    return NULL;
  XpuGpuPipeline *pipeline = g_new(XpuGpuPipeline, 1);
  *pipeline = (XpuGpuPipeline){gpu,  program->n_bindings, program->parameter_bytes, program->images,
                               info, program->is_long};
  VkResult result = create_layout(pipeline);
  if (result == VK_SUCCESS)
    result = create_through_cache(pipeline, spirv, program, key);
  if (!check_compiled(gpu, result, error))
    g_clear_pointer(&pipeline, xpu_gpu_pipeline_free);
  else if (gpu->adapter.has_statistics)
    xpu_pipeline_read_statistics(pipeline);
  return pipeline;
}

XpuGpuPipeline *xpu_gpu_pipeline_new(XpuGpu *gpu, const XpuGpuProgram *program, GError **error)
{
  if (!xpu_exit_hold(error))
    return NULL;
  /* For shaderc's tables and the driver's compiler. */
  gint64 room = 64 * XPU_MIB + 500 * (gint64)strlen(program->source);
  XpuGpuPipeline *pipeline = NULL;
  if (xpu_headroom_claim(room)) {
    pipeline = compile(gpu, program, error);
    xpu_headroom_release(room);
  } else {
    xpu_fail(error, XPU_ERROR_DEVICE, "the compiler " XPU_NEEDS_MEMORY);
  }
  xpu_exit_release();
  return pipeline;
}

void xpu_gpu_pipeline_free(XpuGpuPipeline *pipeline)
{
  g_autoptr(XpuDriverGuard) guard = pipeline ? xpu_driver_guard_begin(pipeline->gpu) : NULL;
  if (guard) {
    vkDestroyPipeline(pipeline->gpu->device, pipeline->handle, NULL);
    vkDestroyPipelineLayout(pipeline->gpu->device, pipeline->layout, NULL);
    vkDestroyDescriptorSetLayout(pipeline->gpu->device, pipeline->set_layout, NULL);
  }
  g_free(pipeline);
}

const XpuGpuPipelineInfo *xpu_gpu_pipeline_info(const XpuGpuPipeline *pipeline)
{
  return &pipeline->info;
}
