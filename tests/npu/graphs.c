/* Graphs with NPU programs, through the installed API. */
#include "../check/disable.h"
#include "../check/stats.h"
#include "fixtures.h"

#define NAMES(...) ((const char *[]){__VA_ARGS__, NULL})
#define INVERT "in:12288,unused:1024,out:12288"
#define MUST(call)                                                                                           \
  ({                                                                                                         \
    g_autoptr(GError) error = NULL;                                                                          \
    __auto_type result_ = (call);                                                                            \
    ck_assert_msg(result_ && !error, "%s", error ? error->message : "no error");                             \
    result_;                                                                                                 \
  })
#define MUST_FAIL(call, text)                                                                                \
  do {                                                                                                       \
    g_autoptr(GError) error = NULL;                                                                          \
    ck_assert(!(call));                                                                                      \
    assert_says(error, text);                                                                                \
  } while (0)

static GstXpuRuntime *runtime;
static GstXpuDevice *device;
static GstXpuKernel *increment;
static GstXpuProgram *invert;
static guint64 quarantined;

static GstXpuProgram *load(const char *name, int form, const char *roles)
{
  g_autofree char *image = fixture(name, FORMS[form].image),
                  *instructions = fixture(name, FORMS[form].instructions);
  return MUST(gst_xpu_program_new(device, image, instructions, roles, &error));
}

static void set_up(void)
{
  runtime = gst_xpu_runtime_new();
  device = MUST(gst_xpu_device_open(runtime, NULL, &error));
  increment = MUST(gst_xpu_kernel_new(
      device, "increment",
      "#pragma xpu out buffer uint to size=12288\n"
      "#pragma xpu in buffer uint from\n"
      "layout(local_size_x = 64) in;\n"
      "void main() { uint i = gl_GlobalInvocationID.x; to_write(i, from_read(i) + 1u); }\n",
      &error));
  invert = load("invert", 0, INVERT);
}

static void set_up_with_dma_bufs(void)
{
  xdnasim.fake_udmabuf = TRUE;
  set_up();
}

static void tear_down(void)
{
  gst_xpu_program_unref(invert);
  gst_xpu_kernel_unref(increment);
  gst_xpu_device_unref(device);
  ck_assert_uint_eq(counter(runtime, "live-bytes"), quarantined);
  ck_assert_uint_eq(counter(runtime, "completions"), counter(runtime, "submissions"));
  ck_assert(quarantined || (!xdnasim.buffers && !xdnasim.contexts));
  gst_object_unref(runtime);
}

/* Its words count up from @first. */
static GstXpuBuffer *new_buffer(gsize size, gboolean for_npu, guint32 first)
{
  GstXpuEngines engines = GST_XPU_ENGINE_HOST | GST_XPU_ENGINE_GPU | (for_npu ? GST_XPU_ENGINE_NPU : 0);
  GstXpuBuffer *buffer = MUST(gst_xpu_buffer_new(device, size, engines, &error));
  guint32 *words = MUST(gst_xpu_buffer_map(buffer, GST_MAP_WRITE, &error));
  for (guint32 i = 0; i < size / 4; i++)
    words[i] = first + i;
  return buffer;
}

static void assert_words(GstXpuBuffer *buffer, guint32 first, int step)
{
  const guint32 *words = MUST(gst_xpu_buffer_map(buffer, GST_MAP_READ, &error));
  for (guint32 i = 0; i < gst_xpu_buffer_get_size(buffer) / 4; i++)
    g_assert_cmpuint(words[i], ==, first + step * i);
}

static void point(GstXpuGraph *graph, GstXpuBuffer *from, GstXpuBuffer *to)
{
  MUST(gst_xpu_graph_set_buffer(graph, "0", from, &error) &&
       gst_xpu_graph_set_buffer(graph, "z", to, &error));
}

/* A chain: 'G' adds 1 on the GPU and 'N' inverts on the NPU. So "GNG" gives ~(x + 1) + 1, which is ~x. */
static GstXpuGraph *chain(const char *nodes, GstXpuBuffer *from, GstXpuBuffer *to)
{
  GstXpuGraph *graph = gst_xpu_graph_new(device);
  point(graph, from, to);
  for (int i = 0; nodes[i]; i++) {
    g_autofree char *in = g_strdup_printf("%d", i),
                    *out = nodes[i + 1] ? g_strdup_printf("%d", i + 1) : g_strdup("z");
    if (nodes[i] == 'N')
      MUST(gst_xpu_graph_add_program(graph, invert, NAMES(in, out), &error));
    else
      MUST(gst_xpu_graph_add_kernel(graph, increment, NAMES(out, in), NULL, NULL, GST_XPU_MODE_CHECKED,
                                    &error));
  }
  return graph;
}

static GstXpuCompletion *submit(GstXpuGraph *graph)
{
  return MUST(gst_xpu_graph_submit(graph, &error));
}

static gboolean await(GstXpuCompletion *completion, GError **error)
{
  return gst_xpu_completion_wait(completion, GST_CLOCK_TIME_NONE, error);
}

static gboolean run(GstXpuGraph *graph, GError **error)
{
  g_autoptr(GstXpuCompletion) completion = gst_xpu_graph_submit(graph, error);
  return completion && await(completion, error);
}

static void await_jobs(int count)
{
  while (xdnasim.jobs < count)
    g_usleep(1000);
}

GST_START_TEST(test_routes)
{
  static const struct {
    const char *path;
    gboolean no_export, no_import, no_foreign_jobs, no_mapping;
    const char *reason;
    guint64 copies[2]; /* after each graph. An import that failed at submit is not tried again. */
  } CASES[] = {
      {"npu-dma-buf"},
      {"gpu-dma-buf", TRUE},
      {"npu-mapping", TRUE, TRUE},
      {"copy", TRUE, FALSE, TRUE, FALSE, "cannot run on them", {3, 3}},
      {"copy", TRUE, TRUE, FALSE, TRUE, "cannot export a dma-buf", {2, 4}},
  };
  if (CASES[__i__].no_mapping)
    disable("host-import");
  xdnasim.no_export = CASES[__i__].no_export;
  xdnasim.no_import = CASES[__i__].no_import;
  xdnasim.no_foreign_jobs = CASES[__i__].no_foreign_jobs;
  set_up_with_dma_bufs();
  for (guint32 i = 1; i <= 2; i++) {
    g_autoptr(GstXpuBuffer) from = new_buffer(PICTURE, FALSE, i), to = new_buffer(PICTURE, FALSE, 0);
    g_autoptr(GstXpuGraph) graph = chain("GNG", from, to);
    MUST(run(graph, &error));
    assert_words(to, ~i, -1);
    g_autoptr(GstStructure) stats = gst_xpu_runtime_get_stats(runtime);
    const GstStructure *npu = find_entry(stats, "devices", "name", "npu0");
    const char *reason = gst_structure_get_string(npu, "copy-reason");
    ck_assert_str_eq(gst_structure_get_string(npu, "memory-path"), CASES[__i__].path);
    ck_assert(CASES[__i__].reason ? reason && strstr(reason, CASES[__i__].reason) : !reason);
    ck_assert_uint_eq(count_in(stats, "cpu-copied-bytes"), CASES[__i__].copies[i - 1] * PICTURE);
    ck_assert_uint_eq(count_in(npu, "bytes-in-use"), 4 * PICTURE + 1024);
    ck_assert(count_in(npu, "busy-time") > 0);
  }
  tear_down();
}
GST_END_TEST

GST_START_TEST(test_copies_can_be_forbidden)
{
  disable("host-import");
  xdnasim.no_export = xdnasim.no_foreign_jobs = TRUE;
  set_up_with_dma_bufs();
  g_object_set(runtime, "zero-copy", GST_XPU_ZERO_COPY_REQUIRE, NULL);
  {
    g_autoptr(GstXpuBuffer) from = new_buffer(PICTURE, TRUE, 0), to = new_buffer(PICTURE, TRUE, 0);
    g_autoptr(GstXpuGraph) graph = chain("N", from, to);
    MUST_FAIL(run(graph, &error), "zero-copy=require, but buffers would be copied between gpu0 and npu0");
    MUST_FAIL(gst_xpu_buffer_new(device, 4, GST_XPU_ENGINE_NPU, &error), "cannot run on them");
  }
  tear_down();
}
GST_END_TEST

GST_START_TEST(test_caches_are_maintained_when_the_engine_changes)
{
  g_autoptr(GstXpuBuffer) a = new_buffer(PICTURE, TRUE, 5), b = new_buffer(PICTURE, TRUE, 0);
  g_autoptr(GstXpuBuffer) plain = new_buffer(PICTURE, FALSE, 0);
  g_autoptr(GstXpuGraph) on_npu = chain("N", a, b), reads = chain("G", b, plain),
                         writes = chain("G", plain, a);
  const struct {
    GstXpuGraph *graph;
    int buffers;
  } steps[] = {{on_npu, 2}, {on_npu, 0}, {reads, 1}, {reads, 0}, {writes, 0}, {on_npu, 1}};
  for (guint i = 0; i < G_N_ELEMENTS(steps); i++) {
    guint64 bytes = counter(runtime, "cache-maintenance-bytes");
    MUST(run(steps[i].graph, &error));
    ck_assert_uint_eq(counter(runtime, "cache-maintenance-bytes") - bytes,
                      (guint64)steps[i].buffers * PICTURE);
  }
  int syncs = xdnasim.syncs;
  assert_words(b, 3, 1);
  assert_words(b, 3, 1);
  ck_assert_int_eq(xdnasim.syncs, syncs + 1);
}
GST_END_TEST

GST_START_TEST(test_consecutive_programs_are_one_command)
{
  g_autoptr(GstXpuBuffer) from = new_buffer(PICTURE, FALSE, 9), to = new_buffer(PICTURE, FALSE, 0);
  g_autofree char *many = g_strnfill(26, 'N'), *nodes = g_strconcat("GNNNG", many, "G", NULL);
  g_autoptr(GstXpuGraph) graph = chain(nodes, from, to);
  MUST(run(graph, &error));
  assert_words(to, ~9U + 1, -1);
  ck_assert_int_eq(xdnasim.jobs, 3); /* of 3, 24 and 2 */
  ck_assert_int_eq(xdnasim.chains, 3);
  ck_assert_uint_eq(counter(runtime, "submissions"), 1);
  ck_assert_uint_eq(counter(runtime, "cache-maintenance-bytes"), 4L * PICTURE);
  int made = xdnasim.buffers_made;
  MUST(run(graph, &error));
  ck_assert_int_eq(xdnasim.buffers_made, made);
}
GST_END_TEST

GST_START_TEST(test_the_gpu_goes_on_while_the_npu_works)
{
  g_autoptr(GstXpuBuffer) from = new_buffer(PICTURE, FALSE, 1), to = new_buffer(PICTURE, FALSE, 0);
  g_autoptr(GstXpuBuffer) from2 = new_buffer(PICTURE, FALSE, 2), to2 = new_buffer(PICTURE, FALSE, 0);
  g_autoptr(GstXpuBuffer) other = new_buffer(PICTURE, FALSE, 0), after = new_buffer(PICTURE, FALSE, 0);
  g_autoptr(GstXpuGraph) graph = gst_xpu_graph_new(device), apart = chain("G", from, other),
                         next = chain("G", to2, after);
  point(graph, from, to);
  /* The copy is counted when its region has run. */
  MUST(gst_xpu_graph_set_buffer(graph, "copy", other, &error) &&
       gst_xpu_graph_add_copy(graph, "copy", "0", &error) &&
       gst_xpu_graph_add_kernel(graph, increment, NAMES("1", "copy"), NULL, NULL, 0, &error) &&
       gst_xpu_graph_add_program(graph, invert, NAMES("1", "2"), &error) &&
       gst_xpu_graph_add_kernel(graph, increment, NAMES("z", "2"), NULL, NULL, 0, &error));
  xdnasim.held = TRUE;
  g_autoptr(GstXpuCompletion) first = submit(graph);
  point(graph, from2, to2);
  g_autoptr(GstXpuCompletion) second = submit(graph);
  while (counter(runtime, "copied-bytes") < 2L * PICTURE)
    g_usleep(1000);
  g_autoptr(GstXpuBuffer) free_standing = new_buffer(PICTURE, FALSE, 0);
  point(apart, from, free_standing);
  MUST(run(apart, &error));
  g_autoptr(GstXpuCompletion) third = submit(next);
  ck_assert(!gst_xpu_completion_poll(first) && !gst_xpu_completion_poll(third));
  xdnasim.held = FALSE;
  assert_words(after, ~2U + 1, -1);
  assert_words(to, ~1U, -1);
  MUST(await(first, &error) && await(second, &error) && await(third, &error));
}
GST_END_TEST

/* Many runs in flight, on four buffers, give what they would one at a time. */
GST_START_TEST(test_runs_act_in_order)
{
  enum { N_RUNS = 48, N_BUFFERS = 4 };
  static const char *const KINDS[] = {"G", "GNG", "GG", "GNNG", "NG", "GN", "N"};
  g_autoptr(GPtrArray) memories = g_ptr_array_new_with_free_func((GDestroyNotify)gst_xpu_buffer_unref);
  g_autoptr(GPtrArray) completions = g_ptr_array_new_with_free_func((GDestroyNotify)gst_xpu_completion_unref);
  g_autoptr(GPtrArray) graphs = g_ptr_array_new_with_free_func((GDestroyNotify)gst_xpu_graph_unref);
  g_autoptr(GRand) random = g_rand_new_with_seed(__i__);
  guint32 firsts[N_BUFFERS];
  int steps[N_BUFFERS];
  for (int i = 0; i < N_BUFFERS; i++) {
    g_ptr_array_add(memories, new_buffer(PICTURE, i < 2, firsts[i] = 1000 * i));
    steps[i] = 1;
  }
  while (graphs->len < N_RUNS) {
    const char *kind = KINDS[g_rand_int_range(random, 0, G_N_ELEMENTS(KINDS))];
    int from = g_rand_int_range(random, 0, N_BUFFERS), to = g_rand_int_range(random, 0, N_BUFFERS);
    if (from == to || (*kind == 'N' && from >= 2) || (g_str_has_suffix(kind, "N") && to >= 2))
      continue;
    g_ptr_array_add(graphs, chain(kind, memories->pdata[from], memories->pdata[to]));
    MUST(gst_xpu_graph_prepare(graphs->pdata[graphs->len - 1], &error));
    firsts[to] = firsts[from];
    for (steps[to] = steps[from]; *kind; kind++) {
      firsts[to] = *kind == 'N' ? ~firsts[to] : firsts[to] + 1;
      steps[to] *= *kind == 'N' ? -1 : 1;
    }
  }
  xdnasim.delay_ms = __i__;
  for (int i = 0; i < N_RUNS; i++)
    g_ptr_array_add(completions, submit(graphs->pdata[i]));
  for (int i = 0; i < N_BUFFERS; i++)
    assert_words(memories->pdata[i], firsts[i], steps[i]);
  for (int i = 0; i < N_RUNS; i++)
    MUST(await(completions->pdata[i], &error));
}
GST_END_TEST

static void note_end(GstXpuCompletion *completion, const GError *error, gpointer has_ended)
{
  *(gboolean *)has_ended = !error;
}

GST_START_TEST(test_a_run_ends_with_nobody_waiting)
{
  g_autoptr(GstXpuBuffer) from = new_buffer(PICTURE, FALSE, 1), to = new_buffer(PICTURE, FALSE, 0);
  g_autoptr(GstXpuGraph) graph = chain("GNG", from, to);
  g_autoptr(GstXpuCompletion) completion = submit(graph);
  gboolean has_ended = FALSE;
  gst_xpu_completion_attach(completion, NULL, note_end, &has_ended, NULL);
  while (!has_ended)
    g_main_context_iteration(NULL, TRUE);
  assert_words(to, ~1U, -1);
  MUST(await(completion, &error));
}
GST_END_TEST

GST_START_TEST(test_failure_and_cancellation_poison_what_follows)
{
  g_autoptr(GstXpuBuffer) from = new_buffer(PICTURE, FALSE, 1), to = new_buffer(PICTURE, FALSE, 0);
  g_autoptr(GstXpuBuffer) after = new_buffer(PICTURE, FALSE, 0), last = new_buffer(PICTURE, FALSE, 0);
  g_autoptr(GstXpuGraph) graph = chain("GNG", from, to), mixed = chain("GNG", to, after),
                         plain = chain("G", after, last);
  gboolean cancels = __i__;
  xdnasim.held = TRUE;
  xdnasim.fault = cancels ? SIM_FAULT_NONE : SIM_FAULT_ERROR;
  g_autoptr(GstXpuCompletion) first = submit(graph), second = submit(mixed), third = submit(plain);
  await_jobs(1);
  if (cancels)
    gst_xpu_completion_cancel(first);
  ck_assert(!gst_xpu_completion_poll(first)); /* The NPU still has its memory. */
  xdnasim.held = FALSE;
  MUST_FAIL(await(first, &error), cancels ? "cancelled" : "it failed on npu0");
  MUST_FAIL(await(second, &error), "poisoned");
  MUST_FAIL(await(third, &error), "poisoned");
  MUST_FAIL(gst_xpu_buffer_map(to, GST_MAP_READ, &error), "poisoned");
  ck_assert_int_eq(xdnasim.jobs, 1);
  ck_assert_uint_eq(counter(runtime, "cancellations"), cancels);
  ck_assert_uint_eq(counter(runtime, "failures"), 3 - cancels);
  MUST(run(graph, &error) && run(mixed, &error) && run(plain, &error));
  assert_words(last, 2, 1);
}
GST_END_TEST

GST_START_TEST(test_memory_of_a_run_that_never_ends_is_not_reused)
{
  g_autoptr(GstXpuBuffer) from = new_buffer(PICTURE, TRUE, 1), to = new_buffer(PICTURE, TRUE, 0);
  g_autoptr(GstXpuGraph) graph = chain("N", from, to);
  xdnasim.fault = SIM_FAULT_STUCK;
  MUST_FAIL(run(graph, &error), "the driver has not stopped it");
  MUST_FAIL(run(graph, &error), "may still write it");
  MUST_FAIL(gst_xpu_buffer_map(to, GST_MAP_WRITE, &error), "may still write it");
  g_autoptr(GstXpuBuffer) fresh = new_buffer(PICTURE, TRUE, 0);
  point(graph, from, fresh);
  g_clear_pointer(&to, gst_xpu_buffer_unref); /* The simulator aborts if that releases it. */
  MUST(run(graph, &error));
  assert_words(fresh, ~1U, -1);
  quarantined = PICTURE;

  /* Its hardware context comes back once the driver has ended it. */
  ck_assert_int_eq(xdnasim.contexts, 2);
  xdnasim.fault = SIM_FAULT_NONE;
  while (xdnasim.contexts > 1)
    g_usleep(10000);
}
GST_END_TEST

GST_START_TEST(test_views)
{
  g_autoptr(GstXpuProgram) program = load("invert", __i__, INVERT);
  g_autoptr(GstXpuBuffer) whole = new_buffer(3L * PICTURE, TRUE, 0);
  g_autoptr(GstXpuBuffer) from = MUST(gst_xpu_buffer_new_view(whole, 64, PICTURE, &error));
  g_autoptr(GstXpuBuffer) to = MUST(gst_xpu_buffer_new_view(whole, 2L * PICTURE, PICTURE, &error));
  g_autoptr(GstXpuGraph) graph = chain("", from, to);
  MUST(gst_xpu_graph_add_program(graph, program, NAMES("0", "z"), &error) && run(graph, &error));
  assert_words(to, ~16U, -1);
  assert_words(from, 16, 1);
}
GST_END_TEST

GST_START_TEST(test_arguments_are_checked)
{
  g_autoptr(GstXpuBuffer) whole = new_buffer(2L * PICTURE, TRUE, 0), small = new_buffer(PICTURE - 4, TRUE, 0);
  g_autoptr(GstXpuBuffer) plain = new_buffer(PICTURE, FALSE, 0), to = new_buffer(PICTURE, TRUE, 0);
  g_autoptr(GstXpuBuffer) odd = MUST(gst_xpu_buffer_new_view(whole, 2, PICTURE, &error));
  g_autoptr(GstXpuGraph) graph = chain("N", whole, to);
  g_autoptr(GstStructure) options = gst_structure_from_string("o, kernel=z, aiecc-timeout=0", NULL);
  g_autofree char *designs = fixture("invert", "designs.elf");
  MUST_FAIL(gst_xpu_program_new_full(device, designs, INVERT, options, &error), "a whole number of seconds");
  gst_structure_remove_field(options, "aiecc-timeout");
  MUST_FAIL(gst_xpu_program_new_full(device, designs, "in:4,unused:4,out:4", options, &error),
            "transfers 6144 bytes");
  MUST_FAIL(gst_xpu_graph_set_buffer(graph, "z", small, &error), "buffer 2 needs 12288 bytes");
  MUST_FAIL(gst_xpu_graph_set_buffer(graph, "0", odd, &error), "has 12288 at 2");
  MUST_FAIL(gst_xpu_graph_set_buffer(graph, "0", plain, &error), "not made with GST_XPU_ENGINE_NPU");
  MUST_FAIL(gst_xpu_graph_set_buffer(graph, "z", whole, &error), "overlap");
  MUST_FAIL(gst_xpu_graph_add_program(graph, invert, NAMES("0"), &error),
            "2 inputs and outputs, and was given 1");
  MUST_FAIL(gst_xpu_graph_add_program(graph, invert, NAMES("absent", "new"), &error),
            "no buffer or frame named");
  MUST_FAIL(gst_xpu_graph_add_program(graph, invert, NAMES("z", "z"), &error), "overlap");
  MUST(run(graph, &error));
  assert_words(to, ~0U, -1);
  ck_assert_int_eq(xdnasim.chains, 0);
  g_object_set(runtime, "memory-budget", counter(runtime, "live-bytes") + 8, NULL);
  MUST_FAIL(gst_xpu_graph_add_program(graph, invert, NAMES("0", "new"), &error), "memory-budget");
}
GST_END_TEST

static Suite *graphs_suite(void)
{
  Suite *suite = suite_create("npu graphs");
  TCase *routes = tcase_create("routes"), *tests = tcase_create("general");
  suite_add_tcase(suite, routes);
  tcase_add_loop_test(routes, test_routes, 0, 5);
  tcase_add_test(routes, test_copies_can_be_forbidden);
  suite_add_tcase(suite, tests);
  tcase_add_checked_fixture(tests, set_up, tear_down);
  tcase_add_test(tests, test_caches_are_maintained_when_the_engine_changes);
  tcase_add_test(tests, test_consecutive_programs_are_one_command);
  tcase_add_test(tests, test_the_gpu_goes_on_while_the_npu_works);
  tcase_add_loop_test(tests, test_runs_act_in_order, 0, 3);
  tcase_add_test(tests, test_a_run_ends_with_nobody_waiting);
  tcase_add_loop_test(tests, test_failure_and_cancellation_poison_what_follows, 0, 2);
  tcase_add_test(tests, test_memory_of_a_run_that_never_ends_is_not_reused);
  tcase_add_loop_test(tests, test_views, 0, 3);
  tcase_add_test(tests, test_arguments_are_checked);
  return suite;
}

GST_CHECK_MAIN(graphs)
