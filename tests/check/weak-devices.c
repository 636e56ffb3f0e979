/* What is done for a GPU that is slow, or whose clock or memory falls short. The device's times are made up.
 */
#include "infer/batch-sizes.h"
#include "ir/build.h"
#include "model/compile.h"
#include "model/workspace.h"
#include "runtime/speed.h"

/* Last, since gstcheck.h declares a global named "mutex". */
#include "elements.h"
#include "faults.h"

enum { ELEMENTS = 3000000, MILLISECOND = 1000 };

/* Returns the jobs that one run is given to the driver as, and checks its result. */
static int count_jobs(XpuGraph *graph, const XpuBuffer *result, int microseconds)
{
  int before = read_tally(JOBS_SUBMITTED);
  set_clock_step(microseconds);
  memset(result->data, 0, result->size);
  fail_unless(xpu_graph_run(graph, NULL));
  gint64 n_right = 0;
  for (gint64 i = 0; i < ELEMENTS; i++)
    n_right += ((const float *)result->data)[i] == 3;
  fail_unless_equals_int64(n_right, ELEMENTS);
  return read_tally(JOBS_SUBMITTED) - before;
}

/* One kernel, which is a little over a job for the slowest GPU. The second time, its grid has two long rows.
 */
GST_START_TEST(jobs_follow_the_measured_speed)
{
  pose_as_integrated_gpu();
  g_autoptr(XpuDevice) device = xpu_device_open(NULL, NULL);
  g_autoptr(XpuIr) ir = xpu_ir_new();
  XpuNode *x = xpu_build_input(ir, "x", XPU_TYPE_FLOAT32, &XPU_SHAPE(ELEMENTS));
  xpu_ir_add_output(ir, "y", xpu_build_with_number(ir, XPU_OP_ADD, x, 3));
  g_autoptr(XpuModel) model =
      xpu_model_new(device, ir, &(XpuModelOptions){.precision = XPU_PRECISION_FP32}, NULL);
  guint32 *grid = model->kernels[0].grid;
  if (__i__)
    xpu_limits_grid(&(XpuLimits){.max_workgroups = (int)grid[0] - 1}, grid[0], grid);
  g_autoptr(XpuWorkspace) workspace = xpu_workspace_new(model, NULL);
  g_autoptr(XpuBuffer) result = xpu_buffer_new(device, workspace->views[1].size, XPU_PLACE_HOST, NULL);
  g_autoptr(XpuGraph) graph = xpu_graph_new(device);
  xpu_graph_add_fill(graph, xpu_buffer_view(workspace->buffer), 0);
  xpu_graph_add_model(graph, model, workspace->views, FALSE);
  xpu_graph_add_copy(graph, xpu_buffer_view(result), workspace->views[1]);

  /* Each run is cut by the time of the one before it. */
  fail_unless_equals_int(count_jobs(graph, result, 0), 2);
  fail_unless_equals_int(count_jobs(graph, result, 250), 2);
  int pipelines = read_tally(PIPELINES_MADE);
  fail_unless_equals_int(count_jobs(graph, result, 250), 1);
  xpu_speed_note_bound(model, 10 * XPU_SECOND);
  fail_unless_equals_int(count_jobs(graph, result, 2000 * MILLISECOND), 1);
  int jobs = count_jobs(graph, result, 250);
  fail_unless(jobs >= 2000 / 50 && jobs <= 2000 / 20, "2 s of work were %d jobs", jobs);
  fail_unless_equals_int(count_jobs(graph, result, 250), 1);
  fail_unless_equals_int(read_tally(PIPELINES_MADE), pipelines);
}
GST_END_TEST;

GST_START_TEST(uncached_memory_is_not_offered_upstream)
{
  if (__i__)
    uncache_host_memory();
  GstHarness *harness = make_harness("colours", ANY_DECODER);
  GstVideoInfo info = set_format(harness, GST_VIDEO_FORMAT_RGBA, 16, 16, "");
  g_autoptr(GstCaps) caps = gst_video_info_to_caps(&info);
  gst_buffer_unref(gst_harness_push_and_pull(harness, make_flat_frame(&info, 51)));
  g_autoptr(GstQuery) query = gst_query_new_allocation(caps, TRUE);
  g_autoptr(GstBufferPool) pool = NULL;
  g_autoptr(GstAllocator) allocator = NULL;
  fail_unless(gst_pad_peer_query(harness->srcpad, query));
  gst_query_parse_nth_allocation_pool(query, 0, &pool, NULL, NULL, NULL);
  if (gst_query_get_n_allocation_params(query))
    gst_query_parse_nth_allocation_param(query, 0, &allocator, NULL);
  gboolean is_ours = allocator && g_str_equal(G_OBJECT_TYPE_NAME(allocator), "XpuHostAllocator");
  fail_unless(__i__ ? !pool && !is_ours : pool && is_ours);
  free_harness(harness);
}
GST_END_TEST;

/* The largest tensor of one frame is the output, and so many of those fit in a binding. */
GST_START_TEST(automatic_batches_end_where_splitting_would_begin)
{
  enum { OUTPUT_BYTES = 24 * 32 * 8 * 4, FRAMES = 4 };
  pose_as_integrated_gpu();
  limit_bindings(FRAMES * OUTPUT_BYTES);
  g_autoptr(XpuDevice) device = xpu_device_open(NULL, NULL);
  g_autofree char *path = g_build_filename(g_getenv("XPU_TEST_MODELS"), "mixer.onnx", NULL);
  g_autoptr(XpuNetwork) network = xpu_network_open(path, NULL);
  fail_unless(xpu_network_specialise_as_declared(network, 0, NULL, NULL));
  XpuModelSpec *spec = xpu_model_spec_new(device, network, XPU_PRECISION_FP32);
  XpuBatchSizes *sizes = xpu_batch_sizes_new(spec, network, NULL);
  fail_unless_equals_int(xpu_batch_sizes_limit(sizes), FRAMES);
  g_autoptr(XpuModel) largest = xpu_model_cache_acquire(spec, NULL, FRAMES, NULL),
                      too_large = xpu_model_cache_acquire(spec, NULL, FRAMES + 1, NULL);
  guint n_kernels = xpu_batch_sizes_single(sizes)->workspace->model->n_kernels;
  fail_unless_equals_int(largest->n_kernels, n_kernels);
  fail_unless(too_large->n_kernels > n_kernels);
  xpu_batch_sizes_free(sizes);
  xpu_model_spec_free(spec);
}
GST_END_TEST;

static Suite *weak_devices_suite(void)
{
  Suite *suite = suite_create("weak devices");
  TCase *cases = tcase_create("weak devices");
  suite_add_tcase(suite, cases);
  tcase_add_loop_test(cases, jobs_follow_the_measured_speed, 0, 2);
  tcase_add_loop_test(cases, uncached_memory_is_not_offered_upstream, 0, 2);
  tcase_add_test(cases, automatic_batches_end_where_splitting_would_begin);
  return suite;
}

GST_CHECK_MAIN(weak_devices)
