/* Eight streams come and go on one runtime, and it prints how memory moves: bench-soak DETECTOR.onnx
 *
 * It fails if a frame or a result is lost. Memory is read between rounds, while one stream that has ended
 * keeps the model loaded. */
#include <gst/xpu/xpu.h>
#include <malloc.h>
#include <unistd.h>

enum { STREAMS = 8, STREAMS_IN_ROUND = 5, MOST_FRAMES = 250 };

static int wanted_frames = 100000, wanted_seconds;
static const char *model;
static GstXpuRuntime *runtime;
static int frames_sent, frames_seen;

static void see(GstElement *sink, GstBuffer *frame, GstPad *pad, gpointer data)
{
  g_atomic_int_inc(&frames_seen);
}

static GstElement *play(int frames, int width)
{
  g_autofree char *line = g_strdup_printf(
      "videotestsrc num-buffers=%d ! video/x-raw,format=NV12,width=%d,height=48 ! xpuinfer name=infer "
      "decoder=yolo "
      "! xputrack ! xpujson location=/dev/null ! xpuoverlay ! fakesink name=sink signal-handoffs=true",
      frames, width);
  GstElement *pipeline = gst_object_ref_sink(gst_parse_launch(line, NULL));
  g_autoptr(GstElement) infer = gst_bin_get_by_name(GST_BIN(pipeline), "infer");
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
  g_autoptr(GstContext) context = gst_xpu_runtime_to_context(runtime);
  g_object_set(infer, "model-file", model, NULL);
  g_signal_connect(sink, "handoff", G_CALLBACK(see), NULL);
  gst_element_set_context(pipeline, context);
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  g_autoptr(GstMessage) last = gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE,
                                                          GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  if (GST_MESSAGE_TYPE(last) == GST_MESSAGE_ERROR)
    g_error("a stream failed; GST_DEBUG=2 says why");
  g_atomic_int_add(&frames_sent, frames);
  return pipeline;
}

static void stop(GstElement *pipeline)
{
  gst_element_set_state(pipeline, GST_STATE_NULL);
  gst_object_unref(pipeline);
}

static gpointer come_and_go(gpointer random)
{
  for (int i = 0; i < STREAMS_IN_ROUND; i++)
    stop(play(g_rand_int_range(random, 1, MOST_FRAMES), g_rand_int_range(random, 32, 128)));
  g_rand_free(random);
  return NULL;
}

typedef struct {
  gint64 heap, resident, device;
  guint64 results;
} Reading;

static Reading read_memory(void)
{
  g_autoptr(GstStructure) stats = gst_xpu_runtime_get_stats(runtime);
  const GValue *device = gst_value_array_get_value(gst_structure_get_value(stats, "devices"), 0);
  g_autofree char *pages = NULL;
  guint64 reserved = 0, results = 0;
  gst_structure_get_uint64(gst_value_get_structure(device), "bytes-reserved", &reserved);
  gst_structure_get_uint64(stats, "frames", &results);
  (void)malloc_trim(0);
  struct mallinfo2 heap = mallinfo2();
  if (!g_file_get_contents("/proc/self/statm", &pages, NULL, NULL))
    g_error("there is no /proc");
  return (Reading){(gint64)(heap.uordblks + heap.hblkhd),
                   g_ascii_strtoll(strchr(pages, ' '), NULL, 10) * getpagesize(), (gint64)reserved, results};
}

static int soak(void)
{
  GstElement *keeper = play(1, 64);
  gint64 start = g_get_monotonic_time();
  Reading half = {0}, now = {0};
  gboolean in_first_half = TRUE;
  /* However short the soak, its second half has a round to measure. */
  for (double done = 0; done < 1 || in_first_half;) {
    GThread *threads[STREAMS];
    for (int i = 0; i < STREAMS; i++)
      threads[i] =
          g_thread_new("stream", come_and_go, g_rand_new_with_seed(g_atomic_int_get(&frames_sent) + i));
    for (int i = 0; i < STREAMS; i++)
      g_thread_join(threads[i]);
    double seconds = (double)(g_get_monotonic_time() - start) / G_USEC_PER_SEC;
    now = read_memory();
    in_first_half = done < 0.5;
    half = in_first_half ? now : half;
    done = wanted_seconds ? seconds / wanted_seconds : (double)frames_sent / wanted_frames;
    g_print("%4.0f s, %7d frames: heap %.2f MiB, resident %.2f MiB, device %.2f MiB\n", seconds, frames_sent,
            (double)now.heap / (1 << 20), (double)now.resident / (1 << 20), (double)now.device / (1 << 20));
  }
  stop(keeper);
  g_print("%d frames in, %d out, %d results. The second half adds %d KiB of heap, %d KiB resident, %d KiB on "
          "the device.\n",
          frames_sent, frames_seen, (int)now.results, (int)((now.heap - half.heap) / 1024),
          (int)((now.resident - half.resident) / 1024), (int)((now.device - half.device) / 1024));
  return frames_seen != frames_sent || now.results != (guint64)frames_sent;
}

int main(int argc, char **argv)
{
  const GOptionEntry entries[] = {
      {"frames", 0, 0, G_OPTION_ARG_INT, &wanted_frames, "How many frames (100000)", "N"},
      {"seconds", 0, 0, G_OPTION_ARG_INT, &wanted_seconds, "Or how long", "N"},
      {0}};
  g_autoptr(GOptionContext) options = g_option_context_new("DETECTOR.onnx");
  g_option_context_add_main_entries(options, entries, NULL);
  if (!g_option_context_parse(options, &argc, &argv, NULL) || argc != 2) {
    g_printerr("Usage: bench-soak [--frames=N | --seconds=N] DETECTOR.onnx\n");
    return 2;
  }
  gst_init(NULL, NULL);
  model = argv[1];
  runtime = gst_xpu_runtime_new();
  int status = soak();
  gst_object_unref(runtime);
  return status;
}
