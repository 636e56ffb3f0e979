/* Pushes NV12 frames, of 1080p unless told, in system memory through any elements, from many threads, and
 * prints one line of JSON.
 *
 * Each frame comes from the pool that the elements offer, and is mapped for writing as a decoder would, so it
 * has to be uploaded every time. It is filled only once, so that no time goes into making it. With
 * --source, the frames come from elements instead, such as a decoder. */
#include <gst/analytics/analytics.h>
#include <gst/video/video.h>
#include <gst/xpu/xpu.h>
#include <sys/resource.h>

static int n_streams = 1, fps, max_batch, width = 1920, height = 1080, n_objects;
static double seconds = 3, warm_up = 1;
static gboolean one_at_a_time, reads, ignores_pool, prints_weakest;
static char *extra, *source;

typedef struct {
  GstPad *pad;
  GThread *thread;
  GAsyncQueue *arrivals;
  guint index;
  GArray *latencies;
  guint64 objects;
  float weakest; /* of the last frame's objects */
} Stream;

static GstVideoInfo info;
static GstClockTime started;
static int is_measuring, is_over, n_frames_made;

static GstBufferPool *open_stream(Stream *stream)
{
  g_autoptr(GstCaps) caps = gst_video_info_to_caps(&info);
  g_autoptr(GstQuery) query = gst_query_new_allocation(caps, TRUE);
  GstBufferPool *pool = NULL;
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  gst_pad_push_event(stream->pad, gst_event_new_stream_start("bench"));
  gst_pad_push_event(stream->pad, gst_event_new_caps(caps));
  gst_pad_push_event(stream->pad, gst_event_new_segment(&segment));
  if (gst_pad_peer_query(stream->pad, query) && gst_query_get_n_allocation_pools(query) && !ignores_pool)
    gst_query_parse_nth_allocation_pool(query, 0, &pool, NULL, NULL, NULL);
  pool = pool ? pool : gst_video_buffer_pool_new();
  GstStructure *config = gst_buffer_pool_get_config(pool);
  gst_buffer_pool_config_set_params(config, caps, info.size, 2, 0);
  gst_buffer_pool_config_add_option(config, GST_BUFFER_POOL_OPTION_VIDEO_META);
  if (!gst_buffer_pool_set_config(pool, config) || !gst_buffer_pool_set_active(pool, TRUE))
    g_error("the pool cannot be used");
  return pool;
}

/* As a detector would have: upright boxes on a grid, which cover a quarter of the frame. */
static void add_objects(GstBuffer *frame)
{
  GstAnalyticsRelationMeta *meta = gst_buffer_add_analytics_relation_meta_full(
      frame, &(GstAnalyticsRelationMetaInitParams){n_objects, n_objects * 64UL});
  int side = 1;
  while (side * side < n_objects)
    side++;
  for (int i = 0; i < n_objects; i++)
    gst_analytics_relation_meta_add_od_mtd(meta, g_quark_from_static_string("object"),
                                           i % side * width / side, i / side * height / side,
                                           width / side / 2, height / side / 2, 1, &(GstAnalyticsODMtd){0});
}

static GstBuffer *make_frame(GstBufferPool *pool)
{
  GstBuffer *buffer = NULL;
  GstVideoFrame frame;
  GQuark filled = g_quark_from_static_string("filled");
  if (gst_buffer_pool_acquire_buffer(pool, &buffer, NULL) != GST_FLOW_OK ||
      !gst_video_frame_map(&frame, &info, buffer, GST_MAP_WRITE))
    g_error("there is no frame to write");
  for (int y = 0; !gst_mini_object_get_qdata(GST_MINI_OBJECT(buffer), filled) && y < info.height * 3 / 2;
       y++) {
    int plane = y >= info.height;
    guint8 *row = (guint8 *)frame.data[plane] + (gsize)(y - plane * info.height) * frame.info.stride[plane];
    for (guint x = 0; x < (guint)info.width; x++)
      row[x] = (x / 24 * 7919 + y / 24 * 104729 + plane * (x % 2)) * 2654435761U >> 24;
  }
  g_atomic_int_add(&n_frames_made, !gst_mini_object_get_qdata(GST_MINI_OBJECT(buffer), filled));
  gst_mini_object_set_qdata(GST_MINI_OBJECT(buffer), filled, pool, NULL);
  gst_video_frame_unmap(&frame);
  if (n_objects)
    add_objects(buffer);
  return buffer;
}

/* A live frame's latency counts from when it was due, so a stream that falls behind shows. */
static gpointer produce(gpointer data)
{
  Stream *stream = data;
  g_autoptr(GstBufferPool) pool = open_stream(stream);
  GstClockTime due = started + (fps ? GST_SECOND / fps * stream->index / n_streams : 0);
  for (; !g_atomic_int_get(&is_over); due += fps ? GST_SECOND / fps : 0) {
    GstBuffer *frame = make_frame(pool);
    while (fps && !g_atomic_int_get(&is_measuring) && due < gst_util_get_timestamp())
      due += GST_SECOND / fps;
    g_usleep(MAX(GST_CLOCK_DIFF(gst_util_get_timestamp(), due), 0) / GST_USECOND);
    GST_BUFFER_PTS(frame) = (fps ? due : gst_util_get_timestamp()) - started;
    if (gst_pad_push(stream->pad, frame) != GST_FLOW_OK)
      g_error("a frame was refused; GST_DEBUG=2 says why");
    if (one_at_a_time)
      g_async_queue_pop(stream->arrivals);
  }
  gst_pad_push_event(stream->pad, gst_event_new_eos());
  gst_buffer_pool_set_active(pool, FALSE);
  return NULL;
}

static GstPadProbeReturn consume(GstPad *pad, GstPadProbeInfo *probe, gpointer data)
{
  GstBuffer *frame = probe->data;
  Stream *stream = data;
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(frame);
  gsize count = meta ? gst_analytics_relation_get_length(meta) : 0;
  GstAnalyticsODMtd object;
  GstMapInfo map;
  if (reads && gst_buffer_map(frame, &map, GST_MAP_READ))
    gst_buffer_unmap(frame, &map);
  double latency =
      (double)GST_CLOCK_DIFF(started + GST_BUFFER_PTS(frame), gst_util_get_timestamp()) / GST_MSECOND;
  if (g_atomic_int_get(&is_measuring)) {
    g_array_append_val(stream->latencies, latency);
    stream->objects += count;
  }
  if (count && gst_analytics_relation_meta_get_od_mtd(meta, (int)count - 1, &object))
    gst_analytics_od_mtd_get_confidence_lvl(&object, &stream->weakest);
  if (one_at_a_time)
    g_async_queue_push(stream->arrivals, stream);
  return GST_PAD_PROBE_OK;
}

static void add_stream(GstElement *pipeline, Stream *stream, guint index, const char *elements)
{
  g_autofree char *line =
      g_strconcat(source ? source : "", source ? " ! " : "", elements,
                  " ! fakesink name=out sync=false async=false enable-last-sample=false", NULL);
  g_autoptr(GError) error = NULL;
  GstElement *bin =
      gst_parse_bin_from_description_full(line, !source, NULL, GST_PARSE_FLAG_FATAL_ERRORS, &error);
  if (!bin)
    g_error("%s", error->message);
  *stream = (Stream){gst_pad_new("src", GST_PAD_SRC), .arrivals = g_async_queue_new(), .index = index,
                     .latencies = g_array_new(FALSE, FALSE, sizeof(double))};
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(bin), "out");
  g_autoptr(GstPad) pad = gst_element_get_static_pad(bin, "sink");
  gst_pad_add_probe(sink->sinkpads->data, GST_PAD_PROBE_TYPE_BUFFER, consume, stream, NULL);
  gst_bin_add(GST_BIN(pipeline), bin);
  if (source)
    return;
  gst_pad_link_full(stream->pad, pad, GST_PAD_LINK_CHECK_NOTHING);
  gst_pad_set_active(stream->pad, TRUE);
}

typedef struct {
  double time, cpu;
  int n_fds;
  GstStructure *stats;
} Moment;

static int count_fds(void)
{
  g_autoptr(GDir) folder = g_dir_open("/proc/self/fd", 0, NULL);
  int count = 0;
  while (folder && g_dir_read_name(folder))
    count++;
  return count;
}

static Moment now(GstXpuRuntime *runtime)
{
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return (Moment){(double)gst_util_get_timestamp() / GST_SECOND,
                  (double)(GST_TIMEVAL_TO_TIME(usage.ru_utime) + GST_TIMEVAL_TO_TIME(usage.ru_stime)) /
                      GST_SECOND,
                  count_fds(), gst_xpu_runtime_get_stats(runtime)};
}

static int ascending(gconstpointer a, gconstpointer b)
{
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double number(const GstStructure *entry, const char *field)
{
  const GValue *value = gst_structure_get_value(entry, field);
  return !value                        ? -1
         : G_VALUE_HOLDS_DOUBLE(value) ? g_value_get_double(value)
                                       : (double)g_value_get_uint64(value);
}

static void print_fields(const GstStructure *stats, const char *array, const char *const *fields)
{
  const GValue *entries = gst_structure_get_value(stats, array);
  for (; gst_value_array_get_size(entries) && *fields; fields++) {
    double value = number(gst_value_get_structure(gst_value_array_get_value(entries, 0)), *fields);
    if (value >= 0)
      g_print(",\"%s\":%.7g", *fields, value);
  }
}

static void report(const Stream *streams, const Moment *from, const Moment *to, double resident_mb)
{
  g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(double));
  guint64 objects = 0;
  guint fewest = G_MAXUINT;
  for (int i = 0; i < n_streams; i++) {
    g_array_append_vals(all, streams[i].latencies->data, streams[i].latencies->len);
    objects += streams[i].objects;
    fewest = MIN(fewest, streams[i].latencies->len);
  }
  if (!all->len)
    g_error("no frame came out");
  g_array_sort(all, ascending);
  double frames = all->len, *latencies = (double *)all->data;
  g_print(
      "{\"streams\":%d,\"frames\":%u,\"frames-per-second\":%.0f,\"slowest-stream-fps\":%.1f,\"objects\":%.1f,"
      "\"cpu-us-per-frame\":%.0f,\"resident-mb\":%.0f",
      n_streams, all->len, frames / (to->time - from->time), fewest / (to->time - from->time),
      (double)objects / frames, (to->cpu - from->cpu) / frames * 1e6, resident_mb);
  if (source) /* Its timestamps do not say when a frame was made. */
    g_print(",\"imports\":[%.0f,%.0f],\"fds\":[%d,%d]", number(from->stats, "imports"),
            number(to->stats, "imports"), from->n_fds, to->n_fds);
  else
    g_print(",\"p50-ms\":%.3f,\"p99-ms\":%.3f,\"frames-mb\":%.0f", latencies[all->len / 2],
            latencies[all->len * 99UL / 100], g_atomic_int_get(&n_frames_made) * (double)info.size / 1e6);
  for (const char *const *name =
           (const char *[]){"uploaded-bytes", "downloaded-bytes", "cpu-copied-bytes", NULL};
       *name; name++)
    g_print(",\"%s-per-frame\":%.0f", *name,
            (number(to->stats, *name) - number(from->stats, *name)) / frames);
  print_fields(to->stats, "models",
               (const char *[]){"batch-size", "queue-latency", "input-latency", "compute-latency",
                                "reduce-latency", NULL});
  print_fields(to->stats, "devices",
               (const char *[]){"utilization", "compute-efficiency", "power-watts", NULL});
  g_print("}\n");
}

static double read_resident_mb(void)
{
  g_autofree char *status = NULL;
  const char *line =
      g_file_get_contents("/proc/self/status", &status, NULL, NULL) ? strstr(status, "VmRSS:") : NULL;
  return line ? g_ascii_strtod(line + strlen("VmRSS:"), NULL) * 1024 / 1e6 : -1;
}

static void run(GstElement *pipeline, GstXpuRuntime *runtime, Stream *streams)
{
  if (gst_element_set_state(pipeline, GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE)
    g_error("the pipeline does not start; GST_DEBUG=2 says why");
  gst_structure_free(gst_xpu_runtime_get_stats(runtime)); /* The first time opens the sensors' files. */
  started = gst_util_get_timestamp();
  for (int i = 0; !source && i < n_streams; i++)
    streams[i].thread = g_thread_new("source", produce, &streams[i]);
  g_usleep((gulong)(warm_up * G_USEC_PER_SEC));
  Moment from = now(runtime);
  g_atomic_int_set(&is_measuring, TRUE);
  g_usleep((gulong)(seconds * G_USEC_PER_SEC));
  g_atomic_int_set(&is_measuring, FALSE);
  Moment to = now(runtime);
  double resident_mb = read_resident_mb();
  g_atomic_int_set(&is_over, TRUE);
  for (int i = 0; !source && i < n_streams; i++)
    g_thread_join(streams[i].thread);
  gst_element_set_state(pipeline, GST_STATE_NULL);
  if (prints_weakest)
    g_print("%.9g\n", streams->weakest);
  else
    report(streams, &from, &to, resident_mb);
}

int main(int argc, char **argv)
{
  const GOptionEntry entries[] = {
      {"streams", 0, 0, G_OPTION_ARG_INT, &n_streams, "How many"},
      {"fps", 0, 0, G_OPTION_ARG_INT, &fps, "Live, at this rate; otherwise as fast as frames are taken"},
      {"one-at-a-time", 0, 0, G_OPTION_ARG_NONE, &one_at_a_time, "Push a frame when the last has come out"},
      {"seconds", 0, 0, G_OPTION_ARG_DOUBLE, &seconds, "To measure for"},
      {"warm-up", 0, 0, G_OPTION_ARG_DOUBLE, &warm_up, "Seconds before that"},
      {"read", 0, 0, G_OPTION_ARG_NONE, &reads, "Map each frame that comes out"},
      {"no-pool", 0, 0, G_OPTION_ARG_NONE, &ignores_pool, "Use plain memory, whatever is offered"},
      {"max-batch-size", 0, 0, G_OPTION_ARG_INT, &max_batch, "As xpuruntime's"},
      {"width", 0, 0, G_OPTION_ARG_INT, &width, "Of the frames"},
      {"height", 0, 0, G_OPTION_ARG_INT, &height, "The same"},
      {"objects", 0, 0, G_OPTION_ARG_INT, &n_objects, "Give each frame so many boxes"},
      {"source", 0, 0, G_OPTION_ARG_STRING, &source, "Elements that make each stream's frames, without end"},
      {"also", 0, 0, G_OPTION_ARG_STRING, &extra, "One more element for the pipeline"},
      {"weakest", 0, 0, G_OPTION_ARG_NONE, &prints_weakest,
       "Only print the confidence of a frame's last object"},
      {0},
  };
  g_autoptr(GOptionContext) options = g_option_context_new("'ELEMENT ! ...'");
  g_option_context_add_main_entries(options, entries, NULL);
  if (!g_option_context_parse(options, &argc, &argv, NULL) || argc != 2 || n_streams < 1) {
    g_printerr("%s", g_option_context_get_help(options, TRUE, NULL));
    return 2;
  }
  gst_init(NULL, NULL);
  gst_video_info_set_format(&info, GST_VIDEO_FORMAT_NV12, width, height);
  g_autoptr(GstElement) pipeline = gst_pipeline_new(NULL);
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_runtime_new();
  g_autoptr(GstContext) context = gst_xpu_runtime_to_context(runtime);
  g_autofree Stream *streams = g_new0(Stream, n_streams);
  g_object_set(runtime, "max-batch-size", max_batch, NULL);
  gst_element_set_context(pipeline, context);
  if (extra)
    gst_bin_add(GST_BIN(pipeline), gst_parse_launch(extra, NULL));
  for (int i = 0; i < n_streams; i++)
    add_stream(pipeline, &streams[i], i, argv[1]);
  run(pipeline, runtime, streams);
  return 0;
}
