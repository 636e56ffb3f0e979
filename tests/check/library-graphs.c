/* Graphs: their order, their completions, models and frames. lavapipe runs everything in order anyway, so
 * what shows a missing barrier there is the validation layer. */
#include "faults.h"
#include "library.h"

#include <gst/video/video.h>

enum { WORDS = 256, N_GRAPHS = 4, N_NODES = 12 };

typedef struct {
  int kind; /* fill, copy or kernel */
  int to, from, length;
  guint32 number;
} Node;

static void set_range(GstXpuGraph *graph, const char *name, GstXpuBuffer *const *pair, int start, int length)
{
  g_autoptr(GstXpuBuffer) view = MUST(
      gst_xpu_buffer_new_view(pair[start / WORDS], (gsize)(start % WORDS) * 4, (gsize)length * 4, &error));
  MUST(gst_xpu_graph_set_buffer(graph, name, view, &error));
}

static Node add_random_node(GstXpuGraph *graph, int index, GstXpuBuffer *const *pair, GRand *random)
{
  Node node = {g_rand_int_range(random, 0, 3), .length = g_rand_int_range(random, 1, WORDS / 2),
               .number = g_rand_int(random)};
  while (ABS(node.to - node.from) < node.length) {
    node.to = g_rand_int_range(random, 0, 2) * WORDS + g_rand_int_range(random, 0, WORDS - node.length + 1);
    node.from = g_rand_int_range(random, 0, 2) * WORDS + g_rand_int_range(random, 0, WORDS - node.length + 1);
  }
  g_autofree char *to = g_strdup_printf("to%d", index), *from = g_strdup_printf("from%d", index);
  g_autoptr(GstStructure) parameters =
      gst_structure_new("p", "factor", G_TYPE_INT, 3, "amount", G_TYPE_UINT, node.number, NULL);
  set_range(graph, to, pair, node.to, node.length);
  set_range(graph, from, pair, node.from, node.length);
  MUST(node.kind == 0   ? gst_xpu_graph_add_fill(graph, to, node.number, &error)
       : node.kind == 1 ? gst_xpu_graph_add_copy(graph, to, from, &error)
                        : gst_xpu_graph_add_kernel(graph, affine, NAMES(to, from), parameters, NULL,
                                                   GST_XPU_MODE_CHECKED, &error));
  return node;
}

GST_START_TEST(random_graphs_act_as_their_nodes_in_order)
{
  g_autoptr(GRand) random = g_rand_new_with_seed(__i__);
  g_autoptr(GstXpuBuffer) a = host_buffer(WORDS * sizeof(guint32)), b = host_buffer(WORDS * sizeof(guint32));
  g_autoptr(GPtrArray) graphs = g_ptr_array_new_with_free_func((GDestroyNotify)gst_xpu_graph_unref);
  g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)gst_xpu_completion_unref);
  for (int round = 0; round < 10; round++) {
    guint32 expected[2 * WORDS];
    Node nodes[N_GRAPHS][N_NODES];
    for (int i = 0; i < 2 * WORDS; i++)
      expected[i] = g_rand_int(random);
    memcpy(map_words(a), expected, sizeof expected / 2);
    memcpy(map_words(b), expected + WORDS, sizeof expected / 2);
    g_ptr_array_set_size(graphs, 0);
    for (int i = 0; i < N_GRAPHS; i++) {
      g_ptr_array_add(graphs, gst_xpu_graph_new(device));
      for (int j = 0; j < N_NODES; j++)
        nodes[i][j] = add_random_node(graphs->pdata[i], j, BUFFERS(a, b), random);
    }
    hold_device(TRUE); /* so that all are in flight together, and the layer sees that */
    for (int i = 0; i < 2 * N_GRAPHS; i++) {
      g_ptr_array_add(runs, MUST(gst_xpu_graph_submit(graphs->pdata[i % N_GRAPHS], &error)));
      for (const Node *node = nodes[i % N_GRAPHS]; node < nodes[i % N_GRAPHS] + N_NODES; node++)
        for (int k = 0; k < node->length; k++)
          expected[node->to + k] = node->kind == 0   ? node->number
                                   : node->kind == 1 ? expected[node->from + k]
                                                     : expected[node->from + k] * 3 + node->number;
    }
    hold_device(FALSE);
    fail_if(memcmp(map_words(a), expected, sizeof expected / 2) != 0 ||
            memcmp(map_words(b), expected + WORDS, sizeof expected / 2) != 0);
  }
}
GST_END_TEST;

GST_START_TEST(prepared_graph_takes_new_inputs)
{
  g_autoptr(GstXpuBuffer) to = host_buffer(64), tiny = host_buffer(2), one = host_buffer(64);
  g_autoptr(GstXpuGraph) graph = gst_xpu_graph_new(device);
  MUST(gst_xpu_graph_set_buffer(graph, "to", to, &error) &&
       gst_xpu_graph_set_buffer(graph, "from", one, &error));
  MUST(
      gst_xpu_graph_add_kernel(graph, affine, NAMES("to", "from"), NULL, NULL, GST_XPU_MODE_CHECKED, &error));
  MUST(gst_xpu_graph_prepare(graph, &error));
  for (guint i = 0; i < 5; i++) {
    g_autoptr(GstXpuBuffer) from = host_buffer(64);
    g_autoptr(GstStructure) parameters = gst_structure_new("p", "factor", G_TYPE_UINT, i, NULL);
    map_words(from)[15] = 10 * i;
    MUST(gst_xpu_graph_set_buffer(graph, "from", from, &error) &&
         gst_xpu_graph_set_parameters(graph, parameters, &error));
    MUST_FAIL(gst_xpu_graph_set_buffer(graph, "from", tiny, &error), INVALID,
              "affine: from needs 4 bytes, but its buffer has 2");
    run_graph(graph);
    fail_unless_equals_int(map_words(to)[15], 10 * i * i + 1);
    fail_unless_equals_int(counter(runtime, "live-bytes"), 3 * 64 + 2);
  }
}
GST_END_TEST;

static void count_call(GstXpuCompletion *completion, const GError *error, gpointer calls)
{
  fail_unless(gst_xpu_completion_poll(completion));
  *(int *)calls += error ? 100 : 1;
}

GST_START_TEST(completion_calls_back_once_in_its_context)
{
  g_autoptr(GMainContext) context = g_main_context_new();
  g_autoptr(GstXpuBuffer) a = host_buffer(8), b = host_buffer(8);
  GstXpuGraph *graph = copy_graph(b, a);
  int calls = 0;
  hold_device(TRUE);
  GstXpuCompletion *dropped = MUST(gst_xpu_graph_submit(graph, &error));
  g_autoptr(GstXpuCompletion) cancelled = MUST(gst_xpu_graph_submit(graph, &error));
  gst_xpu_completion_attach(dropped, context, count_call, &calls, NULL);
  gst_xpu_completion_unref(dropped);
  gst_xpu_graph_unref(graph);
  gst_xpu_completion_cancel(cancelled);
  fail_if(g_main_context_iteration(context, FALSE));
  hold_device(FALSE);
  while (!calls)
    g_main_context_iteration(context, TRUE);
  fail_if(gst_xpu_completion_wait(cancelled, GST_CLOCK_TIME_NONE, NULL));
  gst_xpu_completion_attach(cancelled, context, count_call, &calls, NULL);
  while (g_main_context_iteration(context, FALSE))
    continue;
  fail_unless_equals_int(calls, 101);
}
GST_END_TEST;

/* The model overflows fp16 on the second run, which also overwrites its input, while a third is waiting. */
GST_START_TEST(overflow_is_repeated_on_the_same_input_before_later_runs)
{
  enum { COUNT = 3 * 24 * 32, SIZE = COUNT * sizeof(float) };
  g_autofree char *path = model_path("swelling");
  g_autoptr(GstStructure) options = gst_structure_from_string("o, precision=fp16", NULL);
  g_autoptr(GstXpuModel) model = MUST(gst_xpu_model_new(device, path, options, &error));
  g_autoptr(GstXpuBuffer) x = host_buffer(SIZE), copy = host_buffer(SIZE);
  g_autoptr(GstXpuGraph) graph = gst_xpu_graph_new(device), later = copy_graph(copy, x);
  MUST(gst_xpu_graph_set_buffer(graph, "x", x, &error) &&
       gst_xpu_graph_add_model(graph, model, NAMES("x", "scratch"), &error) &&
       gst_xpu_graph_add_model(graph, model, NAMES("scratch", "x"), &error));
  for (int round = 1; round <= 3; round++) {
    for (int i = 0; i < COUNT; i++)
      ((float *)map_words(x))[i] = 0.4F * (float)round;
    g_autoptr(GstXpuCompletion) first = MUST(gst_xpu_graph_submit(graph, &error));
    run_graph(later);
    for (int i = 0; i < COUNT; i++)
      fail_unless(ABS(((float *)map_words(copy))[i] - 0.4F * (float)round) < (round == 1 ? 1e-2 : 1e-5));
  }
  g_autoptr(GstStructure) stats = gst_xpu_runtime_get_stats(runtime);
  fail_unless(find_entry(stats, "suggestions", "name", "fp16-overflow"));
}
GST_END_TEST;

GST_START_TEST(model_reads_and_writes_plain_tensors)
{
  g_autofree char *path = model_path("identity-dynamic");
  g_autoptr(GstStructure) options = gst_structure_from_string("o, batch=2, input-size=5x3", NULL),
                          wrong = gst_structure_from_string("o, size=2", NULL);
  gst_structure_set(options, "precision", G_TYPE_STRING, __i__ ? "fp16" : "fp32", NULL);
  MUST_FAIL(gst_xpu_model_new(device, path, wrong, &error), INVALID, "the option \"size\"");
  MUST_FAIL(gst_xpu_model_new(device, path, NULL, &error), UNSUPPORTED, "Set input-size");
  g_autoptr(GstXpuModel) model = MUST(gst_xpu_model_new(device, path, options, &error));
  guint64 allocations = counter(runtime, "allocations");
  g_autoptr(GstXpuModel) same = MUST(gst_xpu_model_new(device, path, options, &error));
  fail_unless_equals_int(counter(runtime, "allocations"), allocations);
  const GstXpuTensorInfo *info = gst_xpu_model_get_output(model, 0);
  fail_unless(info->data_type == GST_XPU_DATA_TYPE_FLOAT32 && info->rank == 4 && info->dims[0] == 2 &&
              info->dims[3] == 5 && info->size == 360);
  fail_unless(g_str_equal(gst_xpu_model_get_input(model, 0)->name, "x") &&
              !gst_xpu_model_get_input(model, 1));

  g_autoptr(GstXpuBuffer) both = host_buffer(724), small = host_buffer(8);
  g_autoptr(GstXpuBuffer) x = gst_xpu_buffer_new_view(both, 4, 360, NULL),
                          y = gst_xpu_buffer_new_view(both, 364, 360, NULL);
  g_autoptr(GstXpuGraph) graph = gst_xpu_graph_new(device);
  MUST(gst_xpu_graph_set_buffer(graph, "x", x, &error) &&
       gst_xpu_graph_set_buffer(graph, "y", small, &error));
  MUST_FAIL(gst_xpu_graph_add_model(graph, model, NAMES("x", "y"), &error), INVALID,
            "output \"y\" is [2, 3, 3, 5], and needs 360 bytes");
  MUST(gst_xpu_graph_set_buffer(graph, "y", y, &error) &&
       gst_xpu_graph_add_model(graph, model, NAMES("x", "scratch"), &error) &&
       gst_xpu_graph_add_model(graph, same, NAMES("scratch", "y"), &error));
  for (int i = 0; i < 90; i++)
    ((float *)map_words(x))[i] = (float)i - 40.5F;
  run_graph(graph);
  fail_if(memcmp(map_words(y), map_words(x), 360));
  fail_unless_equals_int(counter(runtime, "copied-bytes"), 0);
}
GST_END_TEST;

static GstBuffer *set_frame(GstXpuGraph *graph, const char *name, const char *format, GstVideoInfo *info)
{
  gst_video_info_set_format(info, gst_video_format_from_string(format), 37, 21);
  g_autoptr(GstCaps) caps = gst_video_info_to_caps(info);
  GstBuffer *frame = gst_buffer_new_wrapped(g_malloc(info->size), info->size);
  for (gsize i = 0; i < info->size; i++)
    gst_buffer_memset(frame, i, i * 8 % 251 / 8 * 8, 1);
  MUST(gst_xpu_graph_set_frame(graph, name, frame, caps, &error));
  return frame;
}

static guint count_kernels(GstXpuGraph *graph)
{
  hold_device(TRUE);
  g_autoptr(GstXpuCompletion) completion = MUST(gst_xpu_graph_submit(graph, &error));
  g_autoptr(GstStructure) stats = gst_xpu_runtime_get_stats(runtime);
  hold_device(FALSE);
  MUST(gst_xpu_completion_wait(completion, GST_CLOCK_TIME_NONE, &error));
  return count_entries(stats, "kernels");
}

/* Its names clash with its own second copy, and with swizzles and members. */
static const char SHADE[] =
    "#version 450\n#pragma xpu in frame source\n#pragma xpu out frame target\n"
    "#pragma xpu parameter float r = 0.5 // a comment, caf\xc3\xa9\n"
    "#define HALF(v) ((v) * r)\n"
    "struct Pair { float x, g; };\n"
    "const float x = 0.0, g[2] = float[](1.0, 0.0);\n"
    "float shade(float v) { return HALF(v) + x + Pair(0.0, g[1]).g; }\n"
    "vec4 pixel(vec4 c, ivec2 at) { return vec4(shade(c.r), c.g, float(at.x) / 255.0, 1.0); }\n";
static const char MIRROR[] =
    "#pragma xpu in frame a\n#pragma xpu out frame b\n"
    "vec4 pixel(vec4 c, ivec2 at) { return a_read(ivec2(a_size().x - 1 - at.x, at.y)); }\n";
static const char MIRROR_MAIN[] = "#pragma xpu in frame a\n#pragma xpu out frame b\n"
                                  "layout(local_size_x = 8, local_size_y = 8) in;\n"
                                  "void main() { ivec2 at = ivec2(gl_GlobalInvocationID); "
                                  "b_write(ivec2(b_size().x - 1 - at.x, at.y), a_read(at)); }\n";

GST_START_TEST(per_pixel_kernels_fuse_unless_they_look_around)
{
  g_autoptr(GstXpuKernel) shade = MUST(gst_xpu_kernel_new(device, "shade", SHADE, &error));
  g_autoptr(GstXpuKernel) mirror =
      MUST(gst_xpu_kernel_new(device, "mirror", __i__ ? MIRROR_MAIN : MIRROR, &error));
  g_autoptr(GstXpuGraph) graph = gst_xpu_graph_new(device);
  GstVideoInfo from, to;
  g_autoptr(GstBuffer) input = set_frame(graph, "in", "BGRx", &from),
                       output = set_frame(graph, "out", "RGB", &to);
  MUST(gst_xpu_graph_add_kernel(graph, shade, NAMES("in", "a"), NULL, NULL, GST_XPU_MODE_CHECKED, &error) &&
       gst_xpu_graph_add_kernel(graph, shade, NAMES("a", "b"), NULL, NULL, GST_XPU_MODE_CHECKED, &error) &&
       gst_xpu_graph_add_kernel(graph, shade, NAMES("b", "c"), NULL, NULL, GST_XPU_MODE_CHECKED, &error) &&
       gst_xpu_graph_add_kernel(graph, mirror, NAMES("c", "out"), NULL, NULL, GST_XPU_MODE_CHECKED, &error));
  MUST_FAIL(
      gst_xpu_graph_add_kernel(graph, shade, NAMES("c", "in"), NULL, NULL, GST_XPU_MODE_CHECKED, &error),
      INVALID, "\"in\" is an input");
  MUST(gst_xpu_graph_prepare(graph, &error));
  fail_unless_equals_int(count_kernels(graph), 2 + __i__); /* What a main() writes is converted afterwards. */
  for (int i = 0; i < 37 * 21; i++) {
    guint8 before[4], after[3];
    gst_buffer_extract(input, (gsize)i * 4, before, 4);
    gst_buffer_extract(output, (gsize)(i / 37) * to.stride[0] + (gsize)(36 - i % 37) * 3, after, 3);
    fail_unless(after[0] == before[2] / 8 && after[1] == before[1] && after[2] == i % 37, "pixel %d", i);
  }
  fail_unless_equals_int(counter(runtime, "cpu-copied-bytes"), 37 * 21 * 7);
  fail_unless(counter(runtime, "uploaded-bytes") == 37UL * 21 * 4 &&
              counter(runtime, "downloaded-bytes") == 37UL * 21 * 3);
  g_object_set(runtime, "zero-copy", GST_XPU_ZERO_COPY_REQUIRE, NULL);
  MUST_FAIL(gst_xpu_graph_submit(graph, &error), UNSUPPORTED, "the frame \"in\": a frame would be copied");
}
GST_END_TEST;

void add_graph_tests(Suite *suite)
{
  TCase *cases = add_cases(suite, "graphs");
  tcase_add_loop_test(cases, random_graphs_act_as_their_nodes_in_order, 0, 5);
  tcase_add_test(cases, prepared_graph_takes_new_inputs);
  tcase_add_test(cases, completion_calls_back_once_in_its_context);
  tcase_add_test(cases, overflow_is_repeated_on_the_same_input_before_later_runs);
  tcase_add_loop_test(cases, model_reads_and_writes_plain_tensors, 0, 2);
  tcase_add_loop_test(cases, per_pixel_kernels_fuse_unless_they_look_around, 0, 2);
}
