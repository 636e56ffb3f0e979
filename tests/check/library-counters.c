/* Each counter, exactly, through success, failure, cancellation and refusal; and the budget. */
#include "faults.h"
#include "library.h"

#include <glib/gstdio.h>
#include <unistd.h>

/* Every counter that is not named must be 0. */
static void expect_counters(const char *text)
{
  g_autoptr(GstStructure) stats = gst_xpu_runtime_get_stats(runtime),
                          wanted = gst_structure_from_string(text, NULL);
  for (int i = 1; i < gst_structure_n_fields(stats); i++) {
    const char *name = gst_structure_nth_field_name(stats, i);
    int value = 0;
    gst_structure_get_int(wanted, name, &value);
    fail_unless(!gst_structure_has_field_typed(stats, name, G_TYPE_UINT64) ||
                    count_in(stats, name) == (guint64)value,
                "%s is %d, not %d", name, (int)count_in(stats, name), value);
  }
}

GST_START_TEST(success_moves_just_its_counters)
{
  GstXpuBuffer *a = host_buffer(1000),
               *b = MUST(gst_xpu_buffer_new(device, 3000, GST_XPU_ENGINE_GPU, &error));
  GstXpuBuffer *part = MUST(gst_xpu_buffer_new_view(b, 400, 1000, &error));
  GstXpuGraph *graph = copy_graph(part, a);
  MUST(gst_xpu_graph_add_fill(graph, "from", 7, &error));
  MUST(
      gst_xpu_graph_add_kernel(graph, affine, NAMES("from", "to"), NULL, NULL, GST_XPU_MODE_CHECKED, &error));
  MUST(gst_xpu_graph_prepare(graph, &error));
  expect_counters("c, allocations=2, live-bytes=4000, peak-bytes=4000");
  for (int i = 0; i < 3; i++)
    run_graph(graph);
  gst_xpu_buffer_unref(b);
  gst_xpu_buffer_unref(part);
  expect_counters(
      "c, allocations=2, live-bytes=4000, peak-bytes=4000, submissions=3, completions=3, copied-bytes=3000");
  gst_xpu_graph_unref(graph);
  expect_counters(
      "c, allocations=2, live-bytes=1000, peak-bytes=4000, submissions=3, completions=3, copied-bytes=3000");
  gst_xpu_buffer_unref(a);
}
GST_END_TEST;

GST_START_TEST(failed_allocation_counts_nothing)
{
  g_object_set(runtime, "memory-budget", (guint64)100, NULL);
  fail_allocations(TRUE);
  MUST_FAIL(gst_xpu_buffer_new(device, 100, GST_XPU_ENGINE_HOST, &error), DEVICE,
            "the device is out of memory");
  fail_allocations(FALSE);
  expect_counters("c");
  g_autoptr(GstXpuBuffer) whole_budget = host_buffer(100);
  MUST_FAIL(gst_xpu_buffer_new(device, 1, GST_XPU_ENGINE_HOST, &error), BUDGET,
            "100 are in use, and no model is idle");
  MUST_FAIL(gst_xpu_buffer_new(device, 101, GST_XPU_ENGINE_HOST, &error), BUDGET,
            "more than the whole memory-budget");
  expect_counters("c, allocations=1, live-bytes=100, peak-bytes=100");
}
GST_END_TEST;

GST_START_TEST(failure_poisons_outputs_until_they_are_overwritten)
{
  g_autoptr(GstXpuBuffer) a = host_buffer(64), b = host_buffer(64), c = host_buffer(64);
  g_autoptr(GstXpuGraph) one = copy_graph(b, a), two = copy_graph(c, b);
  fail_next_submit();
  g_autoptr(GstXpuCompletion) failed = MUST(gst_xpu_graph_submit(one, &error));
  MUST_FAIL(gst_xpu_completion_wait(failed, GST_CLOCK_TIME_NONE, &error), DEVICE, "failed to take work");
  MUST_FAIL(gst_xpu_buffer_map(b, GST_MAP_READ, &error), POISONED, "poisoned");
  MUST_FAIL(gst_xpu_graph_submit(two, &error), POISONED, "did not: gpu0 failed to take work");
  map_words(a)[3] = 5;
  expect_counters("c, allocations=3, live-bytes=192, peak-bytes=192, submissions=1, completions=1, "
                  "failures=1, rejections=1");
  run_graph(one);
  run_graph(two);
  fail_unless_equals_int(map_words(c)[3], 5);
}
GST_END_TEST;

GST_START_TEST(full_queues_refuse_and_waiting_work_is_cancelled)
{
  enum { RUNS = 64 };
  g_autoptr(GstXpuBuffer) zeros = host_buffer(8), ones = host_buffer(8), late = host_buffer(8),
                          later = host_buffer(8);
  g_autoptr(GstXpuBuffer) sink = host_buffer(8);
  GstXpuCompletion *runs[RUNS];
  map_words(ones)[0] = 1;
  hold_device(TRUE);
  for (int i = 0; i < RUNS; i += 2) {
    g_autoptr(GstXpuGraph) graph = i == 60   ? copy_graph(late, ones)
                                   : i == 62 ? copy_graph(later, late)
                                             : copy_graph(sink, zeros);
    runs[i] = MUST(gst_xpu_graph_submit(graph, &error));
    runs[i + 1] = MUST(gst_xpu_graph_submit(graph, &error));
    if (i == 0)
      MUST_FAIL(gst_xpu_graph_submit(graph, &error), BUSY, "the graph is busy");
  }
  g_autoptr(GstXpuGraph) one_more = copy_graph(sink, zeros);
  MUST_FAIL(gst_xpu_graph_submit(one_more, &error), BUSY, "64 submissions have not ended");
  fail_if(gst_xpu_completion_poll(runs[0]));
  MUST_FAIL(gst_xpu_completion_wait(runs[0], GST_MSECOND, &error), TIMED_OUT, "has not ended");
  expect_counters("c, allocations=5, live-bytes=40, peak-bytes=40, submissions=64, rejections=2");
  gst_xpu_completion_cancel(runs[0]); /* which the device has already */
  gst_xpu_completion_cancel(runs[60]);
  gst_xpu_completion_cancel(runs[61]);
  hold_device(FALSE);
  for (int i = RUNS - 1; i >= 0; i--) {
    g_autoptr(GError) error = NULL;
    gst_xpu_completion_wait(runs[i], GST_CLOCK_TIME_NONE, &error);
    fail_unless_equals_int(error ? error->code : -1, i >= 62             ? GST_XPU_ERROR_POISONED
                                                     : i >= 60 || i == 0 ? GST_XPU_ERROR_CANCELLED
                                                                         : -1);
    gst_xpu_completion_cancel(runs[i]);
    gst_xpu_completion_unref(runs[i]);
  }
  expect_counters(
      "c, allocations=5, live-bytes=40, peak-bytes=40, submissions=64, completions=64, rejections=2, "
      "cancellations=3, failures=2, copied-bytes=480");
  MUST_FAIL(gst_xpu_buffer_map(later, GST_MAP_READ, &error), POISONED, "did not: the run was cancelled");
  fail_unless_equals_int(*(guint32 *)MUST(gst_xpu_buffer_map(late, GST_MAP_WRITE, &error)), 0);
  map_words(late);
}
GST_END_TEST;

GST_START_TEST(lost_device_fails_its_work_and_opens_anew)
{
  g_autoptr(GstXpuBuffer) a = host_buffer(8), b = host_buffer(8);
  g_autoptr(GstXpuGraph) graph = copy_graph(b, a);
  lose_device(TRUE);
  g_autoptr(GstXpuCompletion) lost = MUST(gst_xpu_graph_submit(graph, &error));
  MUST_FAIL(gst_xpu_completion_wait(lost, GST_CLOCK_TIME_NONE, &error), DEVICE, "the device was lost");
  lose_device(FALSE);
  MUST_FAIL(gst_xpu_graph_submit(graph, &error), DEVICE, "Open it again");
  expect_counters("c, allocations=2, live-bytes=16, peak-bytes=16, submissions=1, completions=1, failures=1, "
                  "rejections=1");
  g_autoptr(GstXpuDevice) fresh = MUST(gst_xpu_device_open(runtime, NULL, &error));
  g_autoptr(GstXpuChannel) channel = gst_xpu_channel_new(fresh);
  gst_xpu_buffer_unref(MUST(gst_xpu_channel_create(channel, "abc", 4, &error)));
  MUST(gst_xpu_channel_sync(channel, &error));
  g_autoptr(GstStructure) stats = gst_xpu_runtime_get_stats(runtime);
  fail_unless_equals_int(count_entries(stats, "devices"), 1);
  fail_unless_equals_int(
      count_in(find_entry(stats, "devices", "name", gst_xpu_device_get_name(fresh)), "resets"), 1);
}
GST_END_TEST;

GST_START_TEST(kernels_in_flight_are_listed_and_then_cleared)
{
  g_autoptr(GstXpuBuffer) a = host_buffer(400), b = host_buffer(400);
  g_autoptr(GstXpuGraph) graph = copy_graph(b, a);
  MUST(
      gst_xpu_graph_add_kernel(graph, affine, NAMES("from", "to"), NULL, NULL, GST_XPU_MODE_CHECKED, &error));
  hold_device(TRUE);
  g_autoptr(GstXpuCompletion) one = MUST(gst_xpu_graph_submit(graph, &error)),
                              two = MUST(gst_xpu_graph_submit(graph, &error));
  g_autoptr(GstStructure) during = gst_xpu_runtime_get_stats(runtime);
  hold_device(FALSE);
  const GstStructure *running = find_entry(during, "kernels", "status", "running");
  fail_unless(count_entries(during, "kernels") == 2 && find_entry(during, "kernels", "status", "pending"));
  fail_unless_equals_string(gst_structure_get_string(running, "name"), "affine");
  fail_unless_equals_string(gst_structure_get_string(running, "grid"), "7x1x1");
  fail_unless_equals_string(gst_structure_get_string(running, "workgroup"), "16x1x1");
  MUST(gst_xpu_completion_wait(two, GST_CLOCK_TIME_NONE, &error));
  fail_unless(gst_xpu_completion_poll(one));
  g_autoptr(GstStructure) after = gst_xpu_runtime_get_stats(runtime);
  const GstStructure *entry = find_entry(after, "devices", "name", gst_xpu_device_get_name(device));
  fail_unless_equals_int(count_entries(after, "kernels"), 0);
  fail_unless(count_in(entry, "busy-time") > 0 && !gst_structure_has_field(entry, "flops-achieved"));
  fail_unless(count_in(entry, "live-allocations") == 2 && count_in(entry, "bytes-in-use") == 800 &&
              count_in(entry, "bytes-padding") == 224);
}
GST_END_TEST;

static GstXpuModel *load_copy(const char *folder, const char *name)
{
  g_autofree char *original = model_path("weighty"), *path = g_build_filename(folder, name, NULL),
                  *bytes = NULL;
  gsize size;
  MUST(g_file_get_contents(original, &bytes, &size, &error) &&
       g_file_set_contents(path, bytes, (gssize)size, &error));
  return MUST(gst_xpu_model_new(device, path, NULL, &error));
}

static gboolean is_loaded(const char *name)
{
  g_autoptr(GstStructure) stats = gst_xpu_runtime_get_stats(runtime);
  return find_entry(stats, "models", "name", name) != NULL;
}

static gboolean use_model(GstXpuGraph *graph, GstXpuModel *model, GError **error)
{
  g_autoptr(GstXpuBuffer) input = host_buffer(gst_xpu_model_get_input(model, 0)->size);
  return gst_xpu_graph_set_buffer(graph, "x", input, error) &&
         gst_xpu_graph_add_model(graph, model, NAMES("x", "y"), error);
}

GST_START_TEST(short_budget_evicts_idle_models_in_order_of_use)
{
  g_autofree char *folder = MUST(g_dir_make_tmp(NULL, &error));
  g_autoptr(GstXpuModel) a = load_copy(folder, "a");
  guint64 weights = counter(runtime, "live-bytes");
  g_autoptr(GstXpuModel) b = load_copy(folder, "b");
  G_GNUC_UNUSED g_autoptr(GstXpuModel) c = load_copy(folder, "c");
  GstXpuGraph *graph = gst_xpu_graph_new(device);
  MUST(use_model(graph, a, &error));
  run_graph(graph);
  gst_xpu_graph_unref(graph);
  g_object_set(runtime, "memory-budget", 3 * weights + weights / 2, NULL);
  g_autoptr(GstXpuBuffer) one = host_buffer(weights);
  fail_unless(is_loaded("a") && !is_loaded("b") && is_loaded("c"));

  g_autoptr(GstXpuGraph) holder = gst_xpu_graph_new(device);
  MUST(use_model(holder, b, &error));
  run_graph(holder);
  fail_unless(is_loaded("a") && is_loaded("b") && !is_loaded("c"));
  MUST_FAIL(gst_xpu_buffer_new(device, 2 * weights, GST_XPU_ENGINE_GPU, &error), BUDGET, "no model is idle");
  fail_unless(!is_loaded("a") && is_loaded("b") && counter(runtime, "evictions") == 3);
  for (const char *name = "abc"; *name; name++) {
    g_autofree char *path = g_strdup_printf("%s/%c", folder, *name);
    g_autofree char *other = model_path("identity");
    fail_unless(g_remove(path) == 0 && (*name != 'a' || symlink(other, path) == 0));
    if (*name == 'a')
      MUST_FAIL(use_model(holder, a, &error), FILE, "its file has changed since");
    (void)g_remove(path);
  }
  g_rmdir(folder);
}
GST_END_TEST;

static void write_weights(const char *folder, char byte)
{
  enum { BYTES = 256 * 256 * 4 };
  g_autofree char *path = g_build_filename(folder, "beside.data", NULL), *weights = g_strnfill(BYTES, byte);
  MUST(g_file_set_contents(path, weights, BYTES, &error));
}

GST_START_TEST(models_are_shared_only_with_their_external_weights)
{
  g_autofree char *folder = MUST(g_dir_make_tmp(NULL, &error)), *original = model_path("beside");
  g_autofree char *path = g_build_filename(folder, "beside.onnx", NULL),
                  *data = g_build_filename(folder, "beside.data", NULL);
  g_autoptr(GstXpuModel) own = MUST(gst_xpu_model_new(device, original, NULL, &error));
  guint64 weights = counter(runtime, "live-bytes");
  fail_unless(symlink(original, path) == 0);
  write_weights(folder, '=');
  g_autoptr(GstXpuModel) linked = MUST(gst_xpu_model_new(device, path, NULL, &error));
  g_autoptr(GstXpuModel) same = MUST(gst_xpu_model_new(device, path, NULL, &error));
  fail_unless_equals_uint64(counter(runtime, "live-bytes"), 2 * weights);
  write_weights(folder, '>');
  g_autoptr(GstXpuModel) retrained = MUST(gst_xpu_model_new(device, path, NULL, &error));
  fail_unless_equals_uint64(counter(runtime, "live-bytes"), 3 * weights);

  g_object_set(runtime, "memory-budget", 3 * weights, NULL);
  gst_xpu_buffer_unref(host_buffer(3 * weights));
  g_autoptr(GstXpuGraph) graph = gst_xpu_graph_new(device);
  MUST_FAIL(use_model(graph, linked, &error), FILE, "its file has changed since");
  MUST(use_model(graph, retrained, &error));
  fail_unless(g_remove(path) == 0 && g_remove(data) == 0 && g_rmdir(folder) == 0);
}
GST_END_TEST;

void add_counter_tests(Suite *suite)
{
  TCase *cases = add_cases(suite, "counters");
  tcase_add_test(cases, success_moves_just_its_counters);
  tcase_add_test(cases, failed_allocation_counts_nothing);
  tcase_add_test(cases, failure_poisons_outputs_until_they_are_overwritten);
  tcase_add_test(cases, full_queues_refuse_and_waiting_work_is_cancelled);
  tcase_add_test(cases, lost_device_fails_its_work_and_opens_anew);
  tcase_add_test(cases, kernels_in_flight_are_listed_and_then_cleared);
  tcase_add_test(cases, short_budget_evicts_idle_models_in_order_of_use);
  tcase_add_test(cases, models_are_shared_only_with_their_external_weights);
}
