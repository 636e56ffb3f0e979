/* Graphs and their barriers. The validation layer reports as criticals, which fail any test. */
#include "model/compile.h"
#include "model/crosscheck.h"
#include "model/matrix-layout.h"
#include "model/trial.h"
#include "runtime/graph.h"
#include "runtime/sensors.h"

#include <gst/check/gstcheck.h>
#include <math.h>
#include <stdio.h>

enum { COUNT = 64, BYTES = COUNT * sizeof(guint32) };

static const char ADD_SOURCE[] =
    "#version 460\n"
    "layout(local_size_x = 64) in;\n"
    "layout(binding = 0) writeonly buffer To { uint to[]; };\n"
    "layout(binding = 1) readonly buffer From { uint from[]; };\n"
    "layout(push_constant) uniform Parameters { uint amount; };\n"
    "void main() { to[gl_LocalInvocationID.x] = from[gl_LocalInvocationID.x] + amount; }\n";

static XpuDevice *device;
static XpuKernel *add;
static XpuBuffer *buffer;

static void set_up(void)
{
  device = xpu_device_open(NULL, NULL);
  add = xpu_kernel_new(device, "add", &(XpuGpuProgram){ADD_SOURCE, 2, sizeof(guint32)}, 1, NULL);
  buffer = xpu_buffer_new(device, 4 * (gint64)BYTES, XPU_PLACE_HOST, NULL);
  fail_unless(add && buffer);
}

static void tear_down(void)
{
  xpu_buffer_unref(buffer);
  xpu_kernel_unref(add);
  xpu_device_unref(device);
}

static XpuView part(gint64 index)
{
  return (XpuView){buffer, index * BYTES, BYTES};
}

static guint32 last_of_part(int index)
{
  return ((guint32 *)buffer->data)[(index + 1) * COUNT - 1];
}

static void count_hazard(const char *domain, GLogLevelFlags level, const char *message, gpointer count)
{
  fail_unless(strstr(message, "SYNC-HAZARD-READ-AFTER-WRITE"), "%s", message);
  ++*(int *)count;
}

static int hazards_in_two_dispatches(gboolean with_barrier)
{
  int count = 0;
  guint handler = g_log_set_handler("gst-xpu", G_LOG_LEVEL_CRITICAL, count_hazard, &count);
  XpuGpuCommands *commands = xpu_gpu_commands_new(device->gpu, NULL);
  xpu_gpu_commands_begin(commands, FALSE);
  for (int i = 1; i <= 2; i++) {
    XpuView to = part(i), from = part(i - 1);
    xpu_gpu_dispatch(commands, add->pipeline, (XpuGpuRange[]){xpu_view_range(&to), xpu_view_range(&from)},
                     &(guint32){1}, (guint32[]){1, 1, 1});
    if (with_barrier)
      xpu_gpu_barrier(commands, XPU_BARRIER_KERNELS);
  }
  fail_unless(xpu_gpu_commands_end(commands, NULL));
  xpu_gpu_commands_free(commands);
  g_log_remove_handler("gst-xpu", handler);
  return count;
}

/* Without this, the silence of the validation layer in all the other tests would prove nothing. */
GST_START_TEST(planted_missing_barrier_is_caught)
{
  GLogLevelFlags fatal = g_log_set_always_fatal(G_LOG_LEVEL_ERROR);
  fail_unless_equals_int(hazards_in_two_dispatches(TRUE), 0);
  fail_unless(hazards_in_two_dispatches(FALSE) > 0,
              "the validation layer, with its synchronisation checks, is not on");
  g_log_set_always_fatal(fatal);
}
GST_END_TEST;

GST_START_TEST(any_message_is_fatal)
{
  g_critical("as the validation layer would report");
}
GST_END_TEST;

GST_START_TEST(nodes_act_in_order)
{
  g_autoptr(XpuGraph) graph = xpu_graph_new(device);
  xpu_graph_add_fill(graph, part(0), 5);
  xpu_graph_add_kernel(graph, &(XpuLaunch){add, {part(1), part(0)}, &(guint32){10}, {1, 1, 1}});
  xpu_graph_add_copy(graph, part(2), part(1));
  xpu_graph_add_fill(graph, part(1), 100);
  xpu_graph_add_kernel(graph, &(XpuLaunch){add, {part(3), part(2)}, &(guint32){1}, {1, 1, 1}});
  for (int run = 0; run < 2; run++) {
    memset(buffer->data, 0, buffer->size);
    fail_unless(xpu_graph_run(graph, NULL));
    fail_unless(last_of_part(1) == 100 && last_of_part(2) == 15 && last_of_part(3) == 16);
  }
}
GST_END_TEST;

GST_START_TEST(changed_launch_gets_the_barriers_it_needs)
{
  g_autoptr(XpuGraph) graph = xpu_graph_new(device);
  memset(buffer->data, 0, buffer->size);
  for (guint32 target = 1; target <= 2; target++) {
    xpu_graph_reset(graph);
    xpu_graph_add_kernel(graph, &(XpuLaunch){add, {part(target), part(0)}, &target, {1, 1, 1}});
    xpu_graph_add_kernel(graph, &(XpuLaunch){add, {part(3), part(2)}, &(guint32){10}, {1, 1, 1}});
    fail_unless(xpu_graph_run(graph, NULL));
    fail_unless_equals_int(last_of_part(target), target);
  }
  fail_unless_equals_int(last_of_part(3), 12);
}
GST_END_TEST;

GST_START_TEST(device_is_shared_by_name)
{
  g_autoptr(GError) error = NULL;
  g_autoptr(XpuDevice) same = xpu_runtime_open_device(device->runtime, xpu_device_info(device)->name, NULL);
  fail_unless(same == device);
  fail_if(xpu_device_open("gpu99", &error));
  fail_unless(strstr(error->message, "there is no device \"gpu99\". The choices are: auto, gpu0"), "%s",
              error->message);
}
GST_END_TEST;

GST_START_TEST(device_opens_again_and_again)
{
  tear_down();
  for (int i = 0; i < 60; i++) {
    g_autoptr(GError) error = NULL;
    xpu_device_unref(xpu_device_open(NULL, &error));
    g_assert_no_error(error);
  }
  set_up();
}
GST_END_TEST;

GST_START_TEST(sensors_have_the_kernel_s_units_or_are_absent)
{
  g_autofree char *sysfs = g_dir_make_tmp(NULL, NULL),
                  *folder = g_build_filename(sysfs, "hwmon", "hwmon3", NULL);
  g_autofree char *power = g_build_filename(folder, "power1_input", NULL),
                  *heat = g_build_filename(folder, "temp1_input", NULL);
  fail_unless(isnan(xpu_sensors_read_hwmon(sysfs).power_watts));
  fail_unless(g_mkdir_with_parents(folder, 0700) == 0 && g_file_set_contents(power, "35500000\n", -1, NULL) &&
              g_file_set_contents(heat, "-2000\n", -1, NULL));
  XpuSensors sensors = xpu_sensors_read_hwmon(sysfs);
  fail_unless(fabs(sensors.power_watts - 35.5) < 1e-9 && fabs(sensors.temperature_celsius + 2) < 1e-9 &&
              isnan(sensors.clock_hz));
  g_autofree char *parent = g_path_get_dirname(folder);
  fail_if(remove(power) || remove(heat) || remove(folder) || remove(parent) || remove(sysfs));
}
GST_END_TEST;

GST_START_TEST(crosscheck_blames_only_the_kernel_that_differs)
{
  g_autoptr(GRand) random = g_rand_new_with_seed(0);
  g_autoptr(XpuIr) ir = xpu_ir_new();
  XpuNode *x = xpu_build_input(ir, "x", XPU_TYPE_FLOAT32, &XPU_SHAPE(1, 8, 5, 5));
  XpuNode *middle = xpu_build_random_conv(ir, random, xpu_build_random_conv(ir, random, x, 8, 1), 8, 1);
  xpu_ir_add_output(ir, "y", xpu_build_random_conv(ir, random, middle, 8, 1));
  g_autoptr(XpuPlan) plan =
      xpu_model_plan(device, ir, &(XpuModelOptions){.precision = XPU_PRECISION_FP32}, NULL);
  g_autoptr(XpuModel) model = xpu_model_from_plan(device, plan, NULL, NULL);
  middle->inputs[1]->value->floats[0] += 1;
  g_autoptr(XpuModel) rival = xpu_model_from_plan(device, plan, NULL, NULL);
  rival->kernels[0].grid[0] = 0; /* so it writes nothing */
  g_autofree double *differences = xpu_crosscheck(plan, (gboolean[]){TRUE, TRUE, TRUE}, model, rival, NULL);
  fail_unless(differences[0] > 0.1 && differences[1] > 0.1 && differences[2] == 0);
}
GST_END_TEST;

/* The first lane's elements are those that an H100 reported with driver 580. */
GST_START_TEST(only_the_known_matrix_layout_is_recognised)
{
  static const guint32 first[][8] = {
      {0, 1, 8, 9, 128, 129, 136, 137}, {0, 16, 128, 144, 8, 24, 136, 152}, {0, 1, 8, 9, 128, 129, 136, 137}};
  XpuFragmentMap map;
  for (guint use = 0; use < XPU_N_FRAGMENT_USES; use++)
    for (guint i = 0; i < XPU_FRAGMENT_ELEMENTS; i++) {
      guint lane_group = i / 32, place = i / 8 % 4;
      map.numbers[use][i] =
          first[use][i % 8] + (use == XPU_FRAGMENT_B ? 32 * place + lane_group : 16 * lane_group + 2 * place);
    }
  XpuMatrixLayout layout = xpu_matrix_layout_recognise(&map);
  fail_unless(layout.known && layout.exchanged[XPU_FRAGMENT_A] && !layout.exchanged[XPU_FRAGMENT_B] &&
              layout.exchanged[XPU_FRAGMENT_ACCUMULATOR]);
  map.numbers[XPU_FRAGMENT_ACCUMULATOR][XPU_FRAGMENT_ELEMENTS - 1]--;
  fail_if(xpu_matrix_layout_recognise(&map).known);
}
GST_END_TEST;

static Suite *runtime_suite(void)
{
  Suite *suite = suite_create("runtime");
  TCase *cases = tcase_create("runtime");
  suite_add_tcase(suite, cases);
  tcase_add_checked_fixture(cases, set_up, tear_down);
  if (!g_getenv("XPU_TEST_SANITIZED")) { /* Those builds run without the validation layer. */
    tcase_add_test(cases, planted_missing_barrier_is_caught);
    tcase_add_test_raise_signal(cases, any_message_is_fatal, SIGTRAP);
  }
  tcase_add_test(cases, nodes_act_in_order);
  tcase_add_test(cases, changed_launch_gets_the_barriers_it_needs);
  tcase_add_test(cases, crosscheck_blames_only_the_kernel_that_differs);
  tcase_add_test(cases, only_the_known_matrix_layout_is_recognised);
  tcase_add_test(cases, device_is_shared_by_name);
  tcase_add_test(cases, device_opens_again_and_again);
  tcase_add_test(cases, sensors_have_the_kernel_s_units_or_are_absent);
  return suite;
}

GST_CHECK_MAIN(runtime)
