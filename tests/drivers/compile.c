/* Compiles a model as the elements would, and prints in JSON what the driver's compiler made of each kernel.
 *
 *   drivers-compile MODEL.onnx BATCH [--known-layout]
 *   drivers-compile --planted      compiles a kernel that no GPU has the registers for, and prints its spills
 */
#define _GNU_SOURCE
#include "model/compile.h"
#include "model/network.h"
#include "model/workspace.h"
#include "vulkan/private.h"

#include <dlfcn.h>
#include <json-glib/json-glib.h>
#include <stdio.h>
#include <time.h>

static const char PLANTED[] = "#version 460\n"
                              "#extension GL_EXT_control_flow_attributes : require\n"
                              "#define EACH [[unroll]] for (uint i = 0u; i < 80u; i++)\n"
                              "layout(local_size_x = 64) in;\n"
                              "layout(binding = 0) buffer Data { vec4 data[]; };\n"
                              "void main() {\n"
                              "  uint lane = gl_LocalInvocationIndex;\n"
                              "  vec4 held[80];\n"
                              "  EACH held[i] = data[64u * i + lane];\n"
                              "  for (float turn = 0.0; turn < data[0].x; turn++)\n"
                              "    EACH held[i] *= held[(i + 1u) % 80u];\n"
                              "  EACH data[64u * i + lane] = held[i];\n"
                              "}\n";

G_LOCK_DEFINE_STATIC(compile_ns);
static GHashTable *compile_ns; /* by VkPipeline */

static gint64 thread_ns(void)
{
  struct timespec now;
  (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Stands before the loader's, to have the driver keep its assembly, and to time it alone. */
VKAPI_ATTR VkResult VKAPI_CALL vkCreateComputePipelines(VkDevice device, VkPipelineCache pipelineCache,
                                                        uint32_t createInfoCount,
                                                        const VkComputePipelineCreateInfo *pCreateInfos,
                                                        const VkAllocationCallbacks *pAllocator,
                                                        VkPipeline *pPipelines)
{
  g_assert_cmpuint(createInfoCount, ==, 1);
  PFN_vkCreateComputePipelines create = (PFN_vkCreateComputePipelines)dlsym(RTLD_NEXT, __func__);
  VkComputePipelineCreateInfo info = *pCreateInfos;
  if (g_getenv("XPU_TEST_ASSEMBLY"))
    info.flags |= VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR;
  gint64 start = thread_ns();
  VkResult result = create(device, pipelineCache, 1, &info, pAllocator, pPipelines);
  G_LOCK(compile_ns);
  g_hash_table_insert(compile_ns, *pPipelines, GSIZE_TO_POINTER(thread_ns() - start));
  G_UNLOCK(compile_ns);
  return result;
}

/* Drivers list their representations from the first pass to the machine's code. */
static char *get_assembly(const XpuGpuPipeline *pipeline)
{
  PFN_vkGetPipelineExecutableInternalRepresentationsKHR list =
      XPU_VK_DEVICE_FUNCTION(pipeline->gpu, vkGetPipelineExecutableInternalRepresentationsKHR);
  VkPipelineExecutableInfoKHR executable = {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
                                            .pipeline = pipeline->handle};
  VkPipelineExecutableInternalRepresentationKHR forms[16];
  guint32 count = G_N_ELEMENTS(forms);
  for (guint32 i = 0; i < count; i++)
    forms[i] = (VkPipelineExecutableInternalRepresentationKHR){
        VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR};
  if (!g_getenv("XPU_TEST_ASSEMBLY") || list(pipeline->gpu->device, &executable, &count, forms) < 0 || !count)
    return g_strdup("");
  g_autofree char *text = g_malloc0(forms[count - 1].dataSize + 1);
  forms[count - 1].pData = text;
  list(pipeline->gpu->device, &executable, &count, forms);
  return g_utf8_make_valid(text, -1);
}

static JsonObject *describe(const XpuModelKernel *kernel)
{
  const XpuGpuPipeline *pipeline = kernel->kernel->pipeline;
  g_autofree char *assembly = get_assembly(pipeline);
  JsonObject *object = json_object_new();
  json_object_set_string_member(object, "name", kernel->name);
  json_object_set_string_member(object, "variant", kernel->variant);
  json_object_set_double_member(object, "flops", kernel->flops);
  json_object_set_boolean_member(object, "cooperative", kernel->cooperative);
  json_object_set_int_member(object, "pipeline", (gint64)GPOINTER_TO_SIZE(pipeline));
  json_object_set_int_member(object, "spills", pipeline->info.spills);
  json_object_set_int_member(object, "compile_ns",
                             (gint64)GPOINTER_TO_SIZE(g_hash_table_lookup(compile_ns, pipeline->handle)));
  json_object_set_string_member(object, "assembly", assembly);
  return object;
}

/* Nothing is computed, but the validation layer sees the dispatches. */
static gboolean submit(XpuModel *model, GError **error)
{
  g_autoptr(XpuWorkspace) workspace = xpu_workspace_new(model, error);
  if (!workspace)
    return FALSE;
  g_autoptr(XpuGraph) graph = xpu_graph_new_uncounted(model->device);
  xpu_graph_add_model(graph, model, workspace->views, FALSE);
  return xpu_graph_run(graph, error);
}

static gboolean report_model(XpuDevice *device, const char *path, gint64 batch, gboolean knows_layout,
                             GError **error)
{
  g_autoptr(XpuNetwork) network = xpu_network_open(path, error);
  if (!network || !xpu_network_specialise_as_declared(network, 0, NULL, error) ||
      (batch > 1 && !xpu_network_batch(network, batch, error)))
    return FALSE;
  XpuLimits limits = xpu_device_info(device)->limits;
  limits.matrix_layout.known = TRUE;
  limits.compute_units = 64; /* where a shim tells of one or two */
  g_autoptr(XpuModel) model = knows_layout ? xpu_model_new(device, xpu_network_ir(network),
                                                           &(XpuModelOptions){.limits = &limits}, error)
                                           : xpu_network_compile(network, device, XPU_PRECISION_AUTO, error);
  if (!model || !submit(model, error))
    return FALSE;
  JsonArray *kernels = json_array_new();
  for (guint i = 0; i < model->n_kernels; i++)
    json_array_add_object_element(kernels, describe(&model->kernels[i]));
  g_autoptr(JsonNode) root = json_node_new(JSON_NODE_ARRAY);
  json_node_take_array(root, kernels);
  g_autofree char *text = json_to_string(root, FALSE);
  return puts(text) >= 0;
}

static gboolean report_planted(XpuDevice *device, GError **error)
{
  g_autoptr(XpuKernel) kernel =
      xpu_kernel_new(device, "planted", &(XpuGpuProgram){.source = PLANTED, .n_bindings = 1}, 1, error);
  if (kernel)
    g_print("%d\n", kernel->pipeline->info.spills);
  return kernel != NULL;
}

int main(int argc, char **argv)
{
  gboolean is_planted = argc == 2 && g_str_equal(argv[1], "--planted");
  gboolean knows_layout = argc == 4 && g_str_equal(argv[3], "--known-layout");
  if (!is_planted && !knows_layout && argc != 3) {
    g_printerr("Usage: drivers-compile MODEL.onnx BATCH [--known-layout] | --planted\n");
    return 2;
  }
  compile_ns = g_hash_table_new(NULL, NULL);
  g_autoptr(GError) error = NULL;
  g_autoptr(XpuDevice) device = xpu_device_open(NULL, &error);
  if (device &&
      (is_planted ? report_planted(device, &error)
                  : report_model(device, argv[1], g_ascii_strtoll(argv[2], NULL, 10), knows_layout, &error)))
    return 0;
  g_printerr("%s\n", error ? error->message : "the report could not be written");
  return 1;
}
