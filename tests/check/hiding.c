/* style=blur in whole pipelines. A face moves over a striped wall, and faces.onnx finds it by its colour. */
#include "elements.h"

#include <math.h>

enum { WIDTH = 160, HEIGHT = 120, FACE = 36, CHECK = 4, RATE = 30, FRAMES = 30 };

#define SOURCE                                                                                               \
  "videotestsrc name=source pattern=black %s ! video/x-raw,format=RGBx,width=160,height=120,framerate=30/1"
#define DETECT                                                                                               \
  "xpuinfer name=detector model-file=%s/faces.onnx decoder=yolo mean=0 std=255 resize-mode=stretch"
#define BLUR "xpuoverlay name=blur style=blur"
#define SINK "video/x-raw,format=RGBx ! fakesink name=sink async=false"
#define LATE_DISPLAY "queue leaky=downstream ! fakesink sync=true qos=true async=false ts-offset=-300000000"

typedef struct {
  gboolean is_empty, has_misses;
  int last_seen; /* atomic: the last frame on which the blur was told of the face, or -1 */
  int n_missed;
  GMutex lock;
  GCond changed;
  int n_frames, n_sharp_in, n_sharp_out, n_sharp_walls;
  gboolean has_ended;
} Watch;

static int number_of(GstBuffer *frame)
{
  return (int)gst_util_uint64_scale_round(GST_BUFFER_PTS(frame), RATE, GST_SECOND);
}

/* A face that is blue too is missed. That can be made up for only if it has been seen. */
static GstPadProbeReturn paint(GstPad *pad, GstPadProbeInfo *probe, gpointer data)
{
  Watch *watch = data;
  GstBuffer *frame = probe->data = gst_buffer_make_writable(probe->data);
  int number = number_of(frame), seen = g_atomic_int_get(&watch->last_seen);
  gboolean is_missed =
      watch->has_misses && number % 7 >= 5 && seen >= 0 && number > seen && number - seen < RATE / 2;
  int left = (int)(62 + 35 * sin(number / 8.0)), top = (int)(42 + 20 * cos(number / 5.0));
  GstMapInfo map;
  watch->n_missed += is_missed;
  gst_buffer_map(frame, &map, GST_MAP_WRITE);
  for (gsize i = 0; i < (gsize)WIDTH * HEIGHT; i++) {
    int x = (int)(i % WIDTH) - left, y = (int)(i / WIDTH) - top;
    gboolean is_face = !watch->is_empty && x >= 0 && x < FACE && y >= 0 && y < FACE;
    map.data[4 * i] = is_face ? 255 : 0;
    map.data[4 * i + 1] = is_face ? (x / CHECK + y / CHECK) % 2 * 255 : 128;
    map.data[4 * i + 2] = is_face ? 255 * is_missed : (int)(i % WIDTH) / CHECK % 2 * 255;
  }
  gst_buffer_unmap(frame, &map);
  return GST_PAD_PROBE_OK;
}

/* It looks at the whole buffer, also outside any crop. A blur leaves neither extreme of a pattern. */
static void look(GstPad *pad, GstBuffer *buffer, gboolean *has_face, gboolean *has_wall)
{
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
  GstVideoInfo info;
  GstVideoFrame frame;
  *has_face = *has_wall = FALSE;
  if (!caps || !gst_video_info_from_caps(&info, caps) ||
      !gst_video_frame_map(&frame, &info, buffer, GST_MAP_READ))
    return;
  for (gsize y = 0; y < (gsize)frame.info.height; y++)
    for (gsize x = 0; x < (gsize)frame.info.width; x++) {
      const guint8 *pixel = (guint8 *)frame.data[0] + y * frame.info.stride[0] + 4 * x;
      *has_face |= pixel[0] > 220 && abs(pixel[1] - 128) > 90;
      *has_wall |= pixel[0] < 20 && pixel[2] > 230;
    }
  gst_video_frame_unmap(&frame);
}

static GstPadProbeReturn see_input(GstPad *pad, GstPadProbeInfo *probe, gpointer data)
{
  Watch *watch = data;
  gboolean has_face, has_wall;
  XpuMark mark;
  look(pad, probe->data, &has_face, &has_wall);
  watch->n_sharp_in += has_face;
  if (xpu_marks_next(probe->data, &(gpointer){NULL}, &mark) && mark.coverage == XPU_COVERAGE_FULL &&
      mark.has_findings)
    g_atomic_int_set(&watch->last_seen, number_of(probe->data));
  return GST_PAD_PROBE_OK;
}

static GstPadProbeReturn see_flush(GstPad *pad, GstPadProbeInfo *probe, gpointer data)
{
  g_atomic_int_set(&((Watch *)data)->last_seen, -1);
  return GST_PAD_PROBE_OK;
}

static GstPadProbeReturn see_output(GstPad *pad, GstPadProbeInfo *probe, gpointer data)
{
  Watch *watch = data;
  gboolean has_face = FALSE, has_wall = FALSE;
  if (GST_IS_BUFFER(probe->data))
    look(pad, probe->data, &has_face, &has_wall);
  g_mutex_lock(&watch->lock);
  watch->n_frames += GST_IS_BUFFER(probe->data);
  watch->n_sharp_out += has_face;
  watch->n_sharp_walls += has_wall;
  watch->has_ended |= GST_IS_EVENT(probe->data) && GST_EVENT_TYPE(probe->data) == GST_EVENT_EOS;
  g_cond_signal(&watch->changed);
  g_mutex_unlock(&watch->lock);
  return GST_PAD_PROBE_OK;
}

static void add_probe(GstElement *pipeline, const char *name, const char *pad_name, GstPadProbeType type,
                      GstPadProbeCallback see, Watch *watch)
{
  g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(pipeline), name);
  g_autoptr(GstPad) pad = gst_element_get_static_pad(element, pad_name);
  gst_pad_add_probe(pad, type, see, watch, NULL);
}

/* A source that fails sends EOS too. */
static void wait_for_frames(Watch *watch, int count)
{
  g_mutex_lock(&watch->lock);
  while (watch->n_frames < count && !watch->has_ended)
    g_cond_wait(&watch->changed, &watch->lock);
  g_mutex_unlock(&watch->lock);
}

/* With @seeks it seeks twice, and otherwise it plays FRAMES frames. Returns the blur's statistics. */
static GstStructure *play(const char *source, const char *elements, GRand *seeks, Watch *watch)
{
  g_autoptr(GString) line = g_string_new(NULL);
  g_string_printf(line, "xpuruntime name=runtime " SOURCE " ! %s", source, elements);
  g_string_replace(line, "%s", g_getenv("XPU_TEST_MODELS"), 0);
  g_autoptr(GstElement) pipeline = gst_parse_launch_full(line->str, NULL, GST_PARSE_FLAG_FATAL_ERRORS, NULL);
  fail_unless(pipeline, "cannot make %s", line->str);
  GST_INFO("%s", line->str);
  watch->last_seen = -1;
  xpu_marks_register();
  if (!seeks)
    gst_child_proxy_set(GST_CHILD_PROXY(pipeline), "source::num-buffers", FRAMES, NULL);
  add_probe(pipeline, "source", "src", GST_PAD_PROBE_TYPE_BUFFER, paint, watch);
  add_probe(pipeline, "blur", "sink", GST_PAD_PROBE_TYPE_BUFFER, see_input, watch);
  add_probe(pipeline, "source", "src", GST_PAD_PROBE_TYPE_EVENT_FLUSH, see_flush, watch);
  add_probe(pipeline, "blur", "sink", GST_PAD_PROBE_TYPE_EVENT_FLUSH, see_flush, watch);
  add_probe(pipeline, "blur", "src", GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM, see_output, watch);
  fail_if(gst_element_set_state(pipeline, GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE, "%s", line->str);
  for (int i = 1; seeks && i <= 2; i++) {
    wait_for_frames(watch, i * FRAMES / 3);
    g_autoptr(GstElement) seeker = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
    gst_element_seek_simple(seeker, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                            g_rand_int_range(seeks, 0, 99) * GST_SECOND / RATE);
  }
  wait_for_frames(watch, seeks ? FRAMES : G_MAXINT);
  g_autoptr(GstMessage) error = gst_bus_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_MESSAGE_ERROR);
  g_autoptr(GstStructure) stats = NULL;
  gst_child_proxy_get(GST_CHILD_PROXY(pipeline), "runtime::stats", &stats, NULL);
  gst_element_set_state(pipeline, GST_STATE_NULL);
  fail_if(error, "%s: %s", line->str, error ? gst_structure_to_string(gst_message_get_structure(error)) : "");
  fail_unless(watch->n_frames && !watch->n_sharp_out, "%d of %d frames show the face: %s", watch->n_sharp_out,
              watch->n_frames, line->str);
  return gst_structure_copy(find_entry(stats, "streams", "name", "blur"));
}

typedef enum { NO_FRAME, ANY_FRAMES, EVERY_FRAME } Hidden;

/* Newer versions of GStreamer move the results along with more of these. */
static const struct {
  const char *elements;
  Hidden hidden_whole;
} CASES[] = {
    {DETECT " ! " BLUR " ! " SINK},
    {DETECT " ! xputrack ! " BLUR " ! " SINK},
    {DETECT " inference-interval=4 ! " BLUR " ! " SINK},
    {DETECT " inference-interval=4 ! xputrack ! " BLUR " ! " SINK},
    {DETECT " ! videocrop left=40 top=30 ! " BLUR " ! " SINK},
    {DETECT " ! xpufilter ! video/x-raw,width=200,height=100 ! " BLUR " ! " SINK},
    {DETECT " ! " BLUR " ! tee name=t t. ! " LATE_DISPLAY " t. ! queue ! " SINK},
    {DETECT " ! tee name=t t. ! " LATE_DISPLAY " t. ! queue ! " BLUR " ! " SINK},
    {"tee name=t t. ! " LATE_DISPLAY " t. ! queue ! " DETECT " ! " BLUR " ! " SINK},
    {DETECT " ! videoflip method=horizontal-flip ! " BLUR " ! " SINK, ANY_FRAMES},
    {DETECT " ! videobox left=-30 top=10 ! " BLUR " ! " SINK, ANY_FRAMES},
    {DETECT " ! videocrop left=40 top=30 ! identity drop-allocation=true ! " BLUR " ! " SINK, ANY_FRAMES},
    {"xpuinfer model-file=%s/crowd.onnx decoder=yolo ! " BLUR " ! " SINK, EVERY_FRAME},
};

GST_START_TEST(every_frame_comes_and_none_shows_the_face)
{
  Watch watch = {.has_misses = TRUE};
  g_autoptr(GstStructure) stats = play("", CASES[__i__].elements, NULL, &watch);
  guint64 n_hidden = count_in(stats, "frames-hidden");
  fail_unless(watch.n_frames == FRAMES && watch.n_sharp_in == FRAMES);
  fail_unless(CASES[__i__].hidden_whole == ANY_FRAMES ||
              n_hidden == (CASES[__i__].hidden_whole ? FRAMES : 0));
  fail_unless(n_hidden ? watch.n_sharp_walls + n_hidden <= FRAMES : watch.n_sharp_walls > FRAMES / 2);
  fail_unless(__i__ || watch.n_missed);
}
GST_END_TEST;

GST_START_TEST(empty_scene_stays_sharp)
{
  Watch watch = {.is_empty = TRUE};
  g_autoptr(GstStructure) stats =
      play("", DETECT " inference-interval=3 ! videoflip method=clockwise ! " BLUR " ! " SINK, NULL, &watch);
  fail_unless(watch.n_sharp_walls == FRAMES && !count_in(stats, "frames-hidden"));
}
GST_END_TEST;

/* Before the detector, a crop must leave it the whole face. */
static void add_random_element(GString *line, GRand *random, gboolean is_before)
{
  int a = g_rand_int_range(random, 0, is_before ? 6 : 16),
      b = g_rand_int_range(random, 0, is_before ? 6 : 12);
  int width = 2 * g_rand_int_range(random, 64, 110), height = 2 * g_rand_int_range(random, 50, 80);
  static const char *const PLAIN[] = {"queue",
                                      "queue leaky=downstream max-size-buffers=2",
                                      "identity sleep-time=3000",
                                      "identity drop-allocation=true",
                                      "xputrack",
                                      "xpujson location=/dev/null"};
  switch (g_rand_int_range(random, 0, 10)) {
  case 0:
    g_string_append_printf(line, "tee name=t%d ! " LATE_DISPLAY " t%d. ! queue", (int)line->len,
                           (int)line->len);
    break;
  case 1: g_string_append_printf(line, "videocrop left=%d top=%d right=%d", a, b, b); break;
  case 2: g_string_append_printf(line, "videobox left=%d top=%d", -2 * a, b); break;
  case 3: g_string_append_printf(line, "videoflip method=%d", 1 + a % 7); break;
  case 4:
    g_string_append_printf(
        line, "videoscale method=nearest-neighbour ! video/x-raw,format=RGBx,width=%d,height=%d%s", width,
        height, a % 2 ? ",pixel-aspect-ratio=1/1" : "");
    break;
  case 5:
    g_string_append_printf(line, "xpufilter ! video/x-raw,format=RGBx,width=%d,height=%d", width, height);
    break;
  default: g_string_append(line, PLAIN[g_rand_int_range(random, 0, G_N_ELEMENTS(PLAIN))]);
  }
  g_string_append(line, " ! ");
}

GST_START_TEST(no_random_pipeline_shows_the_face)
{
  g_autoptr(GRand) random = g_rand_new_with_seed(__i__);
  g_autoptr(GString) line = g_string_new(NULL);
  for (int i = g_rand_int_range(random, 0, 2); i > 0; i--)
    add_random_element(line, random, TRUE);
  int interval = g_rand_int_range(random, -2, 6);
  g_string_append_printf(line, "%s inference-interval=%d skip-when-busy=%d ! ", DETECT, MAX(interval, 1),
                         g_rand_int_range(random, 0, 4) == 0);
  for (int i = g_rand_int_range(random, 1, 4); i > 0; i--)
    add_random_element(line, random, FALSE);
  g_string_append(line, BLUR " ! " SINK);
  gboolean syncs = g_rand_int_range(random, 0, 4) == 0;
  gboolean is_live = g_rand_int_range(random, 0, 4) == 0, seeks = !is_live && g_rand_boolean(random);
  /* An endless file would race hours ahead of the clock through a leaky queue. */
  if (syncs && !(seeks && strstr(line->str, "max-size-buffers")))
    g_string_append(line, " sync=true qos=true ts-offset=-50000000");
  Watch watch = {.has_misses = TRUE};
  gst_structure_free(play(is_live ? "is-live=true" : "", line->str, seeks ? random : NULL, &watch));
  fail_unless(watch.n_sharp_in, "the face was never there: %s", line->str);
}
GST_END_TEST;

static Suite *hiding_suite(void)
{
  const char *range = g_getenv("XPU_TEST_SEEDS");
  g_auto(GStrv) seeds = g_strsplit(range && strchr(range, ':') ? range : "0:30", ":", 2);
  Suite *suite = suite_create("hiding");
  TCase *cases = tcase_create("hiding");
  suite_add_tcase(suite, cases);
  tcase_add_loop_test(cases, every_frame_comes_and_none_shows_the_face, 0, G_N_ELEMENTS(CASES));
  tcase_add_test(cases, empty_scene_stays_sharp);
  tcase_add_loop_test(cases, no_random_pipeline_shows_the_face, (int)g_ascii_strtoll(seeds[0], NULL, 10),
                      (int)g_ascii_strtoll(seeds[1], NULL, 10));
  return suite;
}

GST_CHECK_MAIN(hiding)
