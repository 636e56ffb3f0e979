/* The installed API on the device "cpu". */
#include <gst/check/gstcheck.h>
#include <gst/xpu/xpu.h>

enum { COUNT = 2 * 3 * 3 * 5, BYTES = COUNT * sizeof(float) };

static GstXpuModel *load_identity(GstXpuDevice *device, const char *settings, GError **error)
{
  g_autofree char *path = g_build_filename(g_getenv("XPU_TEST_MODELS"), "identity-dynamic.onnx", NULL);
  g_autofree char *text = g_strconcat("o, batch=2, input-size=5x3", settings, NULL);
  g_autoptr(GstStructure) options = gst_structure_from_string(text, NULL);
  return gst_xpu_model_new(device, path, options, error);
}

static const char *model_device(const GstStructure *stats, guint index)
{
  const GValue *entry = gst_value_array_get_value(gst_structure_get_value(stats, "models"), index);
  return gst_structure_get_string(gst_value_get_structure(entry), "device");
}

GST_START_TEST(models_of_the_cpu_and_of_its_gpu_share_a_graph)
{
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_runtime_new();
  g_autoptr(GstXpuDevice) cpu = gst_xpu_device_open(runtime, NULL, NULL);
  g_autoptr(GstXpuDevice) gpu = gst_xpu_device_open(runtime, "gpu0", NULL);
  fail_unless_equals_string(gst_xpu_device_get_name(cpu), "cpu");
  g_autoptr(GstXpuModel) on_cpu = load_identity(cpu, ", provider-options=[o, threads=1]", NULL);
  fail_if(on_cpu, "auto takes no options");
  g_autoptr(GstXpuDevice) named = gst_xpu_device_open(runtime, "cpu", NULL);
  on_cpu = load_identity(named, ", provider-options=[o, threads=1]", NULL);
  g_autoptr(GstXpuModel) on_gpu = load_identity(gpu, "", NULL);
  g_autoptr(GstXpuBuffer) x = gst_xpu_buffer_new(gpu, BYTES, GST_XPU_ENGINE_HOST | GST_XPU_ENGINE_GPU, NULL);
  g_autoptr(GstXpuBuffer) y = gst_xpu_buffer_new(cpu, BYTES, GST_XPU_ENGINE_HOST | GST_XPU_ENGINE_GPU, NULL);
  g_autoptr(GstXpuGraph) graph = gst_xpu_graph_new(cpu);
  fail_unless(gst_xpu_graph_set_buffer(graph, "x", x, NULL) &&
              gst_xpu_graph_set_buffer(graph, "y", y, NULL) &&
              gst_xpu_graph_add_model(graph, on_cpu, (const char *[]){"x", "a", NULL}, NULL) &&
              gst_xpu_graph_add_model(graph, on_gpu, (const char *[]){"a", "b", NULL}, NULL) &&
              gst_xpu_graph_add_model(graph, on_cpu, (const char *[]){"b", "y", NULL}, NULL));
  for (int round = 0; round < 3; round++) {
    float *values = gst_xpu_buffer_map(x, GST_MAP_WRITE, NULL);
    for (int i = 0; i < COUNT; i++)
      values[i] = (float)(i * round) - 40.5F;
    g_autoptr(GstXpuCompletion) completion = gst_xpu_graph_submit(graph, NULL);
    fail_unless(gst_xpu_completion_wait(completion, GST_CLOCK_TIME_NONE, NULL));
    fail_if(memcmp(gst_xpu_buffer_map(y, GST_MAP_READ, NULL), (const void *)values, BYTES));
  }
  g_autoptr(GstStructure) stats = gst_xpu_runtime_get_stats(runtime);
  fail_unless_equals_string(model_device(stats, 0), "cpu");
  fail_unless_equals_string(model_device(stats, 1), "gpu0");
}
GST_END_TEST;

static Suite *engine_suite(void)
{
  Suite *suite = suite_create("engine");
  TCase *cases = tcase_create("engine");
  suite_add_tcase(suite, cases);
  tcase_add_test(cases, models_of_the_cpu_and_of_its_gpu_share_a_graph);
  return suite;
}

GST_CHECK_MAIN(engine)
