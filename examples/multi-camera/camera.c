/* uridecodebin3 ! xpuinfer ! xputrack [! xpuevents] ! xpujson ! fakesink, and perhaps xpumqttsink for the
 * lines
 *
 * Only the source is replaced on a new connection. So the model stays loaded, frame numbers and track ids
 * go on rising, and lines that wait for the broker are kept. */
#include "camera.h"

enum { FIRST_RETRY_MS = 500, LONGEST_RETRY_MS = 8000, DRAIN_SECONDS = 30 };

struct _Camera {
  GstBin parent;
  char *name, *uri, *zones_file;
  gboolean is_file;
  gint64 timeout_us;
  GstPad *input;                  /* xpuinfer's */
  GstElement *events, *publisher; /* or NULL */
  GThread *thread;

  GMutex lock;
  GCond changed;
  gboolean stopping, is_over;
  gboolean linked, has_frames, ended, lines_ended; /* from here on, of the present connection */
  gint64 last_frame_us;
  char *failure;
};

G_DEFINE_TYPE(Camera, camera, GST_TYPE_BIN)

static void set_flag(Camera *self, gboolean *flag)
{
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  *flag = TRUE;
  g_cond_signal(&self->changed);
}

static void fail(Camera *self, const char *cause)
{
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  if (!self->failure) /* later errors follow from the first */
    self->failure = g_strdup(cause);
  g_cond_signal(&self->changed);
}

/* An error, a warning or a piece of information, on one line. */
static char *describe(const Camera *self, GstMessage *message)
{
  g_autoptr(GError) error = NULL;
  g_autofree char *debug = NULL;
  gst_structure_get(gst_message_get_structure(message), "gerror", G_TYPE_ERROR, &error, "debug",
                    G_TYPE_STRING, &debug, NULL);
  GString *text = g_string_new(error->message);
  const char *detail = debug ? strchr(debug, '\n') : NULL; /* after the place in the source */
  if (detail)
    g_string_append_printf(text, " (%s)", detail + 1);
  g_string_replace(text, self->uri, self->name, 0); /* it may hold a password */
  return g_strdelimit(g_string_free(text, FALSE), "\n", ' ');
}

/* Output that fails concerns all the cameras, but for the last lines of one that is over. */
static gboolean ends_the_program(Camera *self, GstMessage *error)
{
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  return g_strcmp0(GST_MESSAGE_SRC_NAME(error), "the xpujson") == 0 ||
         (GST_MESSAGE_SRC(error) == (GstObject *)self->publisher && !self->is_over);
}

/* The pipeline hears of neither a camera's own errors nor its end. */
static void handle_message(GstBin *bin, GstMessage *message)
{
  Camera *self = EXAMPLE_CAMERA(bin);
  GstMessageType type = GST_MESSAGE_TYPE(message);
  if (type == GST_MESSAGE_EOS) {
    set_flag(self, &self->ended);
  } else if (type == GST_MESSAGE_ERROR && !ends_the_program(self, message)) {
    g_autofree char *cause = describe(self, message);
    fail(self, cause);
  } else if (type == GST_MESSAGE_WARNING || type == GST_MESSAGE_INFO) {
    g_autofree char *text = describe(self, message);
    g_printerr("%s: %s%s\n", self->name, type == GST_MESSAGE_WARNING ? "warning: " : "", text);
  } else {
    GST_BIN_CLASS(camera_parent_class)->handle_message(bin, message);
    return;
  }
  gst_message_unref(message);
}

static GstPadProbeReturn note_frame(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  Camera *self = data;
  g_mutex_lock(&self->lock);
  gboolean first = !self->has_frames;
  self->has_frames = TRUE;
  self->last_frame_us = g_get_monotonic_time();
  g_mutex_unlock(&self->lock);
  if (first)
    g_printerr("%s: connected\n", self->name);
  return GST_PAD_PROBE_OK;
}

/* At EOS xpumqttsink would wait for its broker, and so keep the camera from reconnecting. */
static GstPadProbeReturn hold_back_eos(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
  Camera *self = data;
  if (GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(info)) != GST_EVENT_EOS)
    return GST_PAD_PROBE_OK;
  set_flag(self, &self->lines_ended);
  return GST_PAD_PROBE_DROP;
}

/* The first video, so that no sound is decoded. */
static int select_stream(GstElement *source, GstStreamCollection *streams, GstStream *stream, gpointer unused)
{
  for (guint i = 0; i < gst_stream_collection_get_size(streams); i++) {
    GstStream *candidate = gst_stream_collection_get_stream(streams, i);
    if (gst_stream_get_stream_type(candidate) & GST_STREAM_TYPE_VIDEO)
      return candidate == stream;
  }
  return 0;
}

static gboolean is_video(GstElement *rtsp, guint number, GstCaps *caps, gpointer unused)
{
  return g_strcmp0(gst_structure_get_string(gst_caps_get_structure(caps, 0), "media"), "video") == 0;
}

/* The decoder learns of RTSP's streams one by one, and gives up if it has to refuse the first. So a camera's
 * sound, which may come before its picture, is not asked for. */
static void ask_only_for_video(GstElement *decoder, GstElement *source, gpointer unused)
{
  if (g_str_equal(GST_OBJECT_NAME(gst_element_get_factory(source)), "rtspsrc"))
    g_signal_connect(source, "select-stream", G_CALLBACK(is_video), NULL);
}

static void pause_element(const GValue *element, gpointer unused)
{
  gst_element_set_state(g_value_get_object(element), GST_STATE_PAUSED);
}

/* uridecodebin3 starts its source before its decoder. If data comes in between, nothing ever plays. */
static void start_decoder_first(GstElement *decoder, GstElement *source, gpointer unused)
{
  g_autoptr(GstIterator) inner = gst_bin_iterate_all_by_element_factory_name(GST_BIN(decoder), "decodebin3");
  gst_iterator_foreach(inner, pause_element, NULL);
}

static void link_source(GstElement *source, GstPad *pad, Camera *self)
{
  if (!g_str_has_prefix(GST_PAD_NAME(pad), "video") || gst_pad_is_linked(self->input))
    return;
  if (gst_pad_link(pad, self->input) == GST_PAD_LINK_OK)
    set_flag(self, &self->linked);
  else
    fail(self, "xpuinfer does not take the decoder's format");
}

/* A camera's name has no spaces, so it cannot clash with these. */
static GstElement *add_element(Camera *self, const char *factory)
{
  g_autofree char *name = g_strconcat("the ", factory, NULL);
  GstElement *element = gst_element_factory_make(factory, name);
  gst_bin_add(GST_BIN(self), element);
  return element;
}

static GstElement *connect_source(Camera *self)
{
  g_mutex_lock(&self->lock);
  self->linked = self->has_frames = self->ended = FALSE;
  self->lines_ended = !self->publisher;
  self->last_frame_us = g_get_monotonic_time();
  g_clear_pointer(&self->failure, g_free);
  g_mutex_unlock(&self->lock);
  GstElement *source = add_element(self, "uridecodebin3");
  g_object_set(source, "uri", self->uri, NULL);
  g_signal_connect(source, "source-setup", G_CALLBACK(ask_only_for_video), NULL);
  g_signal_connect(source, "source-setup", G_CALLBACK(start_decoder_first), NULL);
  g_signal_connect(source, "select-stream", G_CALLBACK(select_stream), NULL);
  g_signal_connect(source, "pad-added", G_CALLBACK(link_source), self);
  if (gst_element_set_state(source, GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE)
    fail(self, "cannot be opened");
  return source;
}

/* Returns why the connection is over, or NULL when the camera is to stop. */
static char *watch(Camera *self)
{
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  while (!self->stopping) {
    gint64 deadline = self->last_frame_us + self->timeout_us;
    if (self->failure || self->ended)
      return g_strdup(self->failure ? self->failure : "the stream ended");
    if (self->is_file && self->has_frames) /* a slow reader of the output must not cut it short */
      g_cond_wait(&self->changed, &self->lock);
    else if (g_get_monotonic_time() < deadline)
      g_cond_wait_until(&self->changed, &self->lock, deadline);
    else
      return g_strdup_printf("no frame came for %d s", (int)(self->timeout_us / G_USEC_PER_SEC));
  }
  return NULL;
}

/* Returns *@flag, once it is set or the time is up. */
static gboolean wait_for(Camera *self, const gboolean *flag, gint64 duration_us)
{
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  gint64 deadline = g_get_monotonic_time() + duration_us;
  while (!*flag && g_cond_wait_until(&self->changed, &self->lock, deadline))
    continue;
  return *flag;
}

/* EOS brings out the frames in flight and ends the open tracks. The flush lets the branch take frames again.
 */
static void disconnect_source(Camera *self, GstElement *source)
{
  gst_element_set_state(source, GST_STATE_NULL);
  gst_bin_remove(GST_BIN(self), source);
  if (!self->linked)
    return;
  gst_pad_send_event(self->input, gst_event_new_eos());
  if (!wait_for(self, &self->ended, DRAIN_SECONDS * G_TIME_SPAN_SECOND) ||
      !wait_for(self, &self->lines_ended, DRAIN_SECONDS * G_TIME_SPAN_SECOND))
    g_printerr("%s: its last frames are dropped, after %d s of waiting\n", self->name, DRAIN_SECONDS);
  gst_pad_send_event(self->input, gst_event_new_flush_start());
  gst_pad_send_event(self->input, gst_event_new_flush_stop(FALSE));
}

static void keep_connected(Camera *self)
{
  g_autofree char *reported = NULL;
  for (int delay_ms = FIRST_RETRY_MS;; delay_ms = MIN(2 * delay_ms, LONGEST_RETRY_MS)) {
    GstElement *source = connect_source(self);
    g_autofree char *cause = watch(self);
    disconnect_source(self, source);
    if (cause && (self->has_frames || g_strcmp0(cause, reported) != 0))
      g_printerr("%s: %s: %s\n", self->name, self->is_file ? "finished" : "reconnecting", cause);
    g_free(reported);
    reported = g_steal_pointer(&cause);
    if (self->has_frames)
      delay_ms = FIRST_RETRY_MS;
    if (self->is_file || wait_for(self, &self->stopping, delay_ms * G_TIME_SPAN_MILLISECOND))
      return;
  }
}

/* The EOS returns when the broker has all the lines, or the element has given up. It tells what it drops as
 * it stops. */
static gpointer run(gpointer data)
{
  Camera *self = data;
  keep_connected(self);
  set_flag(self, &self->is_over);
  g_autoptr(GstPad) lines = self->publisher ? gst_element_get_static_pad(self->publisher, "sink") : NULL;
  if (lines)
    gst_pad_send_event(lines, gst_event_new_eos());
  return NULL;
}

static gboolean set_from_field(GQuark field, const GValue *value, gpointer element)
{
  g_object_set_property(element, g_quark_to_string(field), value);
  return TRUE;
}

static void add_publisher(Camera *self, GstElement *json, const GstStructure *properties)
{
  /* A name may have slashes and MQTT's wildcards. */
  g_autofree char *level = g_uri_escape_string(self->name, NULL, FALSE);
  g_autofree char *topic = g_strjoin("/", gst_structure_get_string(properties, "topic"), level, NULL);
  self->publisher = add_element(self, "xpumqttsink");
  gst_structure_foreach(properties, set_from_field, self->publisher);
  g_object_set(self->publisher, "topic", topic, NULL);
  gst_element_link_pads(json, "json", self->publisher, "sink");
  g_autoptr(GstPad) lines = gst_element_get_static_pad(json, "json");
  gst_pad_add_probe(lines, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, hold_back_eos, self, NULL);
}

static void build_branch(Camera *self, const CameraSettings *settings)
{
  GstElement *infer = gst_element_factory_make("xpuinfer", self->name);
  gst_bin_add(GST_BIN(self), infer);
  GstElement *track = add_element(self, "xputrack"), *json = add_element(self, "xpujson");
  GstElement *sink = add_element(self, "fakesink");
  gst_structure_foreach(settings->inference, set_from_field, infer);
  g_object_set(json, "location", "/dev/stdout", NULL);
  gst_util_set_object_arg(G_OBJECT(json), "emit", settings->tracks_only ? "tracks" : "frames");
  /* A sink that waited for its first frame would hold the whole pipeline in PAUSED. */
  g_object_set(sink, "async", FALSE, "sync", FALSE, "enable-last-sample", FALSE, NULL);
  if (self->zones_file) {
    self->events = add_element(self, "xpuevents");
    g_object_set(self->events, "zones-file", self->zones_file, NULL);
    gst_util_set_object_arg(G_OBJECT(json), "emit", "events");
    gst_element_link(track, self->events);
  }
  gst_element_link(infer, track);
  gst_element_link_many(self->events ? self->events : track, json, sink, NULL);
  if (settings->publishing)
    add_publisher(self, json, settings->publishing);
  self->input = gst_element_get_static_pad(infer, "sink");
  gst_pad_add_probe(self->input, GST_PAD_PROBE_TYPE_BUFFER, note_frame, self, NULL);
}

static void remove_branch(Camera *self)
{
  gst_element_set_state(GST_ELEMENT(self), GST_STATE_NULL);
  gst_bin_remove(GST_BIN(GST_OBJECT_PARENT(self)), GST_ELEMENT(self));
}

Camera *camera_start(GstBin *pipeline, const char *name, const Listing *listing,
                     const CameraSettings *settings)
{
  /* With async-handling, a source's changes of state stay inside the branch. */
  Camera *self = g_object_new(camera_get_type(), "async-handling", TRUE, NULL);
  self->name = g_strdup(name);
  self->uri = g_strdup(listing->uri);
  self->zones_file = g_strdup(listing->zones.path);
  self->is_file = gst_uri_has_protocol(self->uri, "file");
  self->timeout_us = settings->timeout * G_TIME_SPAN_SECOND;
  build_branch(self, settings);
  gst_bin_add(pipeline, GST_ELEMENT(self));
  if (gst_element_set_state(GST_ELEMENT(self), GST_STATE_PLAYING) == GST_STATE_CHANGE_FAILURE) {
    if (self->failure) /* Or else the pipeline has heard why. */
      g_printerr("%s: cannot start: %s\n", name, self->failure);
    remove_branch(self);
    return NULL;
  }
  self->thread = g_thread_new("camera", run, self);
  return self;
}

gboolean camera_is_as_listed(const Camera *camera, const Listing *listing)
{
  return listing && g_str_equal(listing->uri, camera->uri) &&
         g_strcmp0(listing->zones.path, camera->zones_file) == 0;
}

void camera_reread_zones(Camera *camera)
{
  g_printerr("%s: reading %s again\n", camera->name, camera->zones_file);
  g_object_set(camera->events, "zones-file", camera->zones_file, NULL);
}

void camera_request_stop(Camera *camera)
{
  set_flag(camera, &camera->stopping);
}

void camera_finish(Camera *camera)
{
  camera_request_stop(camera);
  g_thread_join(camera->thread);
  g_printerr("%s: stopped\n", camera->name);
  remove_branch(camera);
}

static void finalize(GObject *object)
{
  Camera *self = EXAMPLE_CAMERA(object);
  g_free(self->name);
  g_free(self->uri);
  g_free(self->zones_file);
  g_free(self->failure);
  gst_object_unref(self->input);
  g_mutex_clear(&self->lock);
  g_cond_clear(&self->changed);
  G_OBJECT_CLASS(camera_parent_class)->finalize(object);
}

static void camera_class_init(CameraClass *klass)
{
  G_OBJECT_CLASS(klass)->finalize = finalize;
  GST_BIN_CLASS(klass)->handle_message = handle_message;
}

static void camera_init(Camera *self)
{
  g_mutex_init(&self->lock);
  g_cond_init(&self->changed);
}
