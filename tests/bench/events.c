/* Times xpuevents on crowds that walk through 20 zones, and watches its memory over very many tracks.
 *
 * A row is the median CPU time that a frame spends in the element, with its messages. The peer is what any
 * reader of tracks pays GStreamer's own way: finding each object's track with get_direct_related(), on the
 * same frames. */
#include "analytics/findings.h"
#include "analytics/objects.h"

#include <glib/gstdio.h>
#include <malloc.h>
#include <math.h>
#include <time.h>

enum { WIDTH = 3840, HEIGHT = 2160, BOX = 40, N_ZONES = 20, N_CORNERS = 8, N_FRAMES = 300 };

typedef struct {
  guint64 id;
  double x, y, dx, dy;
} Walker;

typedef struct {
  GstElement *element;
  GstPad *source, *sink;
  GstBus *bus;
  GstBuffer *output;
  GRand *random;
  GArray *walkers;
  guint64 n_frames, n_tracks, n_events;
} Scene;

static double cpu_microseconds(void)
{
  struct timespec time;
  (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

/* Stars on a grid of 5 by 4, which together cover a third of the picture. */
static char *write_zones(const char *more)
{
  g_autoptr(GString) text = g_string_new("[zones]\nversion=1\n");
  char *path = NULL;
  for (int i = 0; i < N_ZONES; i++) {
    int column = i % 5, row = i / 5;
    g_string_append_printf(text, "[zone %d]\ndwell=2\npoints=", i);
    for (int j = 0; j < N_CORNERS; j++) {
      double radius = j % 2 ? 0.25 : 0.5, angle = 2 * G_PI * j / N_CORNERS;
      g_string_append_printf(text, "%.4f,%.4f;", (column + 0.5 + radius * cos(angle)) / 5,
                             (row + 0.5 + radius * sin(angle)) / 4);
    }
    g_string_append_c(text, '\n');
  }
  g_close(g_file_open_tmp(NULL, &path, NULL), NULL);
  g_file_set_contents(path, g_string_append(text, more)->str, -1, NULL);
  return path;
}

static GstFlowReturn keep(GstPad *pad, GstObject *parent, GstBuffer *frame)
{
  ((Scene *)gst_pad_get_element_private(pad))->output = frame;
  return GST_FLOW_OK;
}

static void renew(Scene *scene, Walker *walker)
{
  double heading = g_rand_double_range(scene->random, 0, 2 * G_PI);
  *walker = (Walker){++scene->n_tracks, g_rand_double(scene->random) * (WIDTH - BOX),
                     g_rand_double(scene->random) * (HEIGHT - BOX), 4 * cos(heading), 4 * sin(heading)};
}

static void open_scene(Scene *scene, guint n_objects, const char *more)
{
  g_autofree char *path = write_zones(more);
  g_autoptr(GstCaps) caps =
      gst_caps_new_simple("video/x-raw", "width", G_TYPE_INT, WIDTH, "height", G_TYPE_INT, HEIGHT, NULL);
  GstSegment segment;
  *scene = (Scene){.element = gst_element_factory_make_full("xpuevents", "zones-file", path, NULL),
                   .source = gst_pad_new(NULL, GST_PAD_SRC),
                   .sink = gst_pad_new(NULL, GST_PAD_SINK),
                   .bus = gst_bus_new(),
                   .random = g_rand_new_with_seed(1),
                   .walkers = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(Walker)), n_objects)};
  gst_pad_set_element_private(scene->sink, scene);
  gst_pad_set_chain_function(scene->sink, keep);
  gst_pad_link(scene->source, scene->element->sinkpads->data);
  gst_pad_link(scene->element->srcpads->data, scene->sink);
  gst_pad_set_active(scene->source, TRUE);
  gst_pad_set_active(scene->sink, TRUE);
  gst_element_set_bus(scene->element, scene->bus);
  gst_element_set_state(scene->element, GST_STATE_PLAYING);
  (void)g_remove(path);
  gst_segment_init(&segment, GST_FORMAT_TIME);
  gst_pad_push_event(scene->source, gst_event_new_stream_start("crowd"));
  gst_pad_push_event(scene->source, gst_event_new_caps(caps));
  gst_pad_push_event(scene->source, gst_event_new_segment(&segment));
  for (guint i = 0; i < n_objects; i++)
    renew(scene, &g_array_index(scene->walkers, Walker, i));
}

static void close_scene(Scene *scene)
{
  gst_bus_set_flushing(scene->bus, TRUE);
  gst_element_set_state(scene->element, GST_STATE_NULL);
  gst_object_unref(scene->element);
  gst_object_unref(scene->source);
  gst_object_unref(scene->sink);
  gst_object_unref(scene->bus);
  g_rand_free(scene->random);
  g_array_unref(scene->walkers);
}

/* As from xpuinfer and xputrack: the objects in no order, and then the tracks. One in @lifetime is replaced.
 */
static GstBuffer *make_frame(Scene *scene, int lifetime)
{
  GstBuffer *frame = gst_buffer_new();
  g_autoptr(GArray) findings = xpu_findings_new();
  guint count = scene->walkers->len;
  g_autofree guint *places = g_new(guint, count);
  for (guint i = 0; i < count; i++) {
    guint other = g_rand_int_range(scene->random, 0, (int)i + 1);
    places[i] = other == i ? i : places[other];
    places[other] = i;
    xpu_findings_add(findings, XPU_NO_ENTRY);
  }
  for (guint i = 0; i < count; i++) {
    Walker *walker = &g_array_index(scene->walkers, Walker, i);
    if (!g_rand_int_range(scene->random, 0, lifetime))
      renew(scene, walker);
    walker->dx *= walker->x + walker->dx < 0 || walker->x + walker->dx > WIDTH - BOX ? -1 : 1;
    walker->dy *= walker->y + walker->dy < 0 || walker->y + walker->dy > HEIGHT - BOX ? -1 : 1;
    walker->x += walker->dx;
    walker->y += walker->dy;
    XpuFinding *object = &g_array_index(findings, XpuFinding, places[i]);
    object->is_object = TRUE;
    object->label = g_quark_from_static_string("person");
    object->box = (GstVideoRectangle){(int)walker->x, (int)walker->y, BOX, BOX};
    XpuFinding *track = xpu_findings_add(findings, places[i]);
    track->has_track = TRUE;
    track->track.id = walker->id;
  }
  xpu_findings_attach(findings, frame);
  GST_BUFFER_PTS(frame) = scene->n_frames++ * GST_SECOND / 30;
  return frame;
}

/* Returns the microseconds that it took. */
static double push(Scene *scene, GstBuffer *frame)
{
  double start = cpu_microseconds();
  if (gst_pad_push(scene->source, frame) != GST_FLOW_OK)
    g_error("xpuevents has refused a frame");
  double time = cpu_microseconds() - start;
  gst_clear_buffer(&scene->output);
  for (GstMessage *message; (message = gst_bus_pop(scene->bus)); gst_message_unref(message))
    scene->n_events += gst_message_has_name(message, "xpu-event");
  return time;
}

static int compare(const void *a, const void *b)
{
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *times)
{
  qsort(times, N_FRAMES, sizeof *times, compare);
  return times[N_FRAMES / 2];
}

static double time_element(guint n_objects, const char *more, double *events)
{
  double times[N_FRAMES];
  Scene scene;
  open_scene(&scene, n_objects, more);
  for (int i = 0; i < N_FRAMES; i++)
    times[i] = push(&scene, make_frame(&scene, 300));
  *events = (double)scene.n_events / N_FRAMES;
  close_scene(&scene);
  return median(times);
}

static double time_peer(guint n_objects)
{
  double times[N_FRAMES];
  Scene scene;
  open_scene(&scene, n_objects, "");
  for (int i = 0; i < N_FRAMES; i++) {
    g_autoptr(GstBuffer) frame = make_frame(&scene, 300);
    double start = cpu_microseconds();
    G_GNUC_UNUSED g_auto(XpuObjects) objects = xpu_objects_read(frame, XPU_READ_PARTS);
    times[i] = cpu_microseconds() - start;
  }
  close_scene(&scene);
  return median(times);
}

int main(int argc, char **argv)
{
  double events, unused;
  Scene scene;
  gst_init(&argc, &argv);
  g_print("objects  events a frame  xpuevents, us  with a tenth ignored, us  peer, us\n");
  for (guint n_objects = 10; n_objects <= 1000; n_objects *= 10) {
    double plain = time_element(n_objects, "", &events);
    g_print("%7u  %14.1f  %13.1f  %24.1f  %8.1f\n", n_objects, events, plain,
            time_element(n_objects, "[ignore top]\npoints=0,0;1,0;1,0.1;0,0.1", &unused),
            time_peer(n_objects));
  }
  g_print("\n tracks   events  heap, KiB\n");
  open_scene(&scene, 100, "");
  for (guint64 n_tracks = 20000; n_tracks <= 100000; n_tracks += 20000) {
    while (scene.n_tracks < n_tracks)
      push(&scene, make_frame(&scene, 10));
    g_print("%7" G_GUINT64_FORMAT "  %7" G_GUINT64_FORMAT "  %9zu\n", scene.n_tracks, scene.n_events,
            (mallinfo2().uordblks + mallinfo2().hblkhd) / 1024);
  }
  close_scene(&scene);
  return 0;
}
