/* The NPU in the doctor's report. Its self-test needs a graph file, since programs are built for one
 * generation of NPU, by a compiler that we cannot ship. */
#include "doctor.h"

#include "base/error.h"
#include "filters/filter.h"
#include "frames/memory-type.h"

#include <sys/resource.h>
#include <sys/utsname.h>

enum { WIDTH = 640, HEIGHT = 480, N_RUNS = 4 };

typedef struct {
  XpuDevice *device;
  XpuFilter *filter;
  XpuBuffer *memories[2];
  XpuFrameAccess input;
  XpuFrame output;
} Trial;

static gboolean begin_trial(Trial *trial, const char *graph_file, GError **error)
{
  XpuVideo video = {.memory = &XPU_MEMORY_SYSTEM};
  gst_video_info_set_format(&video.info, GST_VIDEO_FORMAT_RGBA, WIDTH, HEIGHT);
  GstVideoInfo result = video.info;
  XpuFrameFormat format = xpu_frame_format(&video.info);
  return (trial->device = xpu_device_open(NULL, error)) &&
         (trial->filter = xpu_filter_new(trial->device,
                                         &(XpuFilterOptions){.graph_file = g_strdup(graph_file)}, error)) &&
         xpu_filter_set_input(trial->filter, &video, &result, error) &&
         (trial->device->npu || xpu_fail(error, XPU_ERROR_INVALID, "%s has no npu line", graph_file)) &&
         xpu_frame_init(&trial->input.frame, &format, WIDTH, HEIGHT, trial->device, XPU_PLACE_HOST,
                        &trial->memories[0], error) &&
         xpu_frame_init(&trial->output, &format, result.width, result.height, trial->device, XPU_PLACE_HOST,
                        &trial->memories[1], error);
}

/* Returns the digest of what the graph makes of a chequered picture. */
static char *run_trial(Trial *trial, int square, GError **error)
{
  g_autoptr(XpuGraph) graph = xpu_graph_new(trial->device);
  guint32 *pixels = trial->memories[0]->data;
  for (guint y = 0; y < HEIGHT; y++)
    for (guint x = 0; x < WIDTH; x++)
      *pixels++ = GUINT32_TO_LE(0xff000000 | ((x / square + y / square) % 2 ? 0xffffff - x : y / 2 << 8));
  xpu_filter_reset(trial->filter);
  if (!xpu_filter_write(trial->filter, &trial->input, &trial->output, graph, error) ||
      !xpu_graph_run(graph, error))
    return NULL;
  return g_compute_checksum_for_data(G_CHECKSUM_SHA256, trial->memories[1]->data,
                                     (gsize)trial->output.strides[0] * trial->output.visible.h);
}

/* Runs take turns with two sets of buffers. In this order each set gets both pictures, so stale caches show.
 */
static gboolean compare_runs(Trial *trial, JsonObject *facts, GError **error)
{
  static const int SQUARES[N_RUNS] = {40, 64, 64, 40};
  g_autoptr(GPtrArray) results = g_ptr_array_new_with_free_func(g_free);
  for (int i = 0; i < N_RUNS; i++) {
    g_ptr_array_add(results, run_trial(trial, SQUARES[i], error));
    if (!results->pdata[i])
      return FALSE;
  }
  char **digests = (char **)results->pdata;
  json_object_set_string_member(facts, "output_sha256", digests[0]);
  json_object_set_int_member(facts, "npu_us_per_frame",
                             (gint64)(trial->device->npu->busy_ns.totals[0] / N_RUNS / 1000));
  if (!g_str_equal(digests[0], digests[3]) || !g_str_equal(digests[1], digests[2]))
    return xpu_fail(error, XPU_ERROR_DEVICE, "the graph gave two results for one picture");
  return !g_str_equal(digests[0], digests[1]) ||
         xpu_fail(error, XPU_ERROR_DEVICE, "the graph gave one result for two pictures");
}

static void add_text(JsonObject *facts, const char *name, const char *text)
{
  g_autofree char *valid = text && *text ? g_utf8_make_valid(text, -1) : NULL;
  if (valid)
    json_object_set_string_member(facts, name, valid);
}

static gboolean test_graph(const char *graph_file, JsonObject *facts, GError **error)
{
  Trial trial = {0};
  gst_init(NULL, NULL);
  gboolean passed = begin_trial(&trial, graph_file, error) && compare_runs(&trial, facts, error);
  if (trial.device && trial.device->npu) {
    add_text(facts, "gpu", trial.device->member.name);
    add_text(facts, "memory_path", trial.device->npu->memory_path);
    add_text(facts, "copy_reason", trial.device->npu->copy_reason);
  }
  xpu_filter_free(trial.filter);
  xpu_buffer_unref(trial.memories[0]);
  xpu_buffer_unref(trial.memories[1]);
  xpu_device_unref(trial.device);
  return passed;
}

static JsonObject *describe(const XpuNpuInfo *info, const GError *problem)
{
  JsonObject *facts = json_object_new();
  struct utsname system;
  struct rlimit limit;
  add_text(facts, "name", XPU_NPU_NAME);
  add_text(facts, "description", info->description);
  add_text(facts, "kind", "npu");
  json_object_set_boolean_member(facts, "usable", !problem);
  add_text(facts, "problem", problem ? problem->message : NULL);
  add_text(facts, "pci_address", info->address);
  add_text(facts, "linux_version", uname(&system) == 0 ? system.release : NULL);
  add_text(facts, "xrt_version", info->xrt_version);
  add_text(facts, "gst_xpu_version", XPU_VERSION);
  if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
    json_object_set_int_member(facts, "memlock_bytes", (gint64)limit.rlim_cur);
  return facts;
}

static void print_fact(JsonObject *facts, const char *name, JsonNode *value, gpointer data)
{
  g_autofree char *label = g_strdelimit(g_strdup(name), "_", ' ');
  if (g_strv_contains((const char *[]){"name", "description", "kind", "usable", NULL}, name))
    return;
  if (g_str_equal(name, "problem"))
    g_print("  cannot be used: %s\n", json_node_get_string(value));
  else if (json_node_get_value_type(value) == G_TYPE_STRING)
    g_print("  %-21s %s\n", g_str_equal(name, "self_test") ? "self-test" : label,
            json_node_get_string(value));
  else
    g_print("  %-21s %" G_GINT64_FORMAT "\n", label, json_node_get_int(value));
}

gboolean examine_npu(JsonObject *report, gboolean self_tests, const char *graph_file, GError **error)
{
  g_autoptr(GError) problem = NULL, failure = NULL;
  XpuNpuInfo info;
  g_autoptr(XpuNpu) npu = xpu_npu_open(&info, &problem);
  g_autoptr(JsonObject) facts = describe(&info, problem);
  if (npu && self_tests)
    add_text(facts, "self_test",
             !graph_file                               ? "not run: it needs --graph-file"
             : test_graph(graph_file, facts, &failure) ? "passed"
                                                       : "failed");
  add_text(facts, "failure", failure ? failure->message : NULL);
  if (report && info.description) {
    json_array_add_object_element(json_object_get_array_member(report, "devices"), json_object_ref(facts));
  } else if (report) {
    add_text(report, "no_npu", problem->message);
  } else if (info.description) {
    g_print(XPU_NPU_NAME ": %s\n", info.description);
    json_object_foreach_member(facts, print_fact, NULL);
  } else {
    g_print("no NPU%s: %s\n", xpu_npu_hardware_find(&(XpuNpuHardware){0}) ? " for programs" : "",
            problem->message);
  }
  const GError *cause = problem ? problem : failure;
  return !graph_file || !cause || xpu_fail(error, cause->code, "%s", cause->message);
}
