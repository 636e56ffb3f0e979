/**
 * SECTION:element-xpujson
 *
 * Passes video through, and writes its analytics metadata as lines of JSON, to a file or out of a pad.
 */
#include "gstxpucontext.h"
#include "gstxpuelements.h"
#include "gstxpujsonevents.h"
#include "gstxpujsonfile.h"
#include "gstxpujsonpad.h"
#include "gstxpujsontime.h"
#include "gstxputopology.h"

#include "analytics/settle.h"
#include "base/log.h"

#include <errno.h>
#include <gst/base/gstbasetransform.h>

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_JSON)

enum { PROP_LOCATION = 1, PROP_STREAM_NAME, PROP_INCLUDE_TENSORS, PROP_EMIT, PROP_APPEND };
typedef enum { EMIT_FRAMES, EMIT_TRACKS, EMIT_EVENTS } Emit;
typedef enum { APPEND_NEVER, APPEND_ALWAYS, APPEND_IF_LIVE } Append;

G_DECLARE_FINAL_TYPE(GstXpuJson, gst_xpu_json, GST, XPU_JSON, GstBaseTransform)

struct _GstXpuJson {
  GstBaseTransform parent;
  char *location, *stream_name; /* these six are under the object lock */
  gboolean include_tensors;
  Emit emit;
  Append append;
  GstXpuJsonPad *pad;

  GstXpuJsonFile file;
  char *open_name; /* for messages */
  gboolean write_failed;
  gboolean knows_liveness, is_live;
  GstBus *bus; /* the pipeline's, while it runs */
  gulong error_watch;
  int pipeline_failed; /* atomic */
  int width, height;
  guint64 n_frames;
  GstXpuJsonLine last;      /* of the last frame */
  GstXpuJsonTracks *tracks; /* NULL when frames are written */
  GstXpuJsonEvents *events; /* NULL unless those are */
  gboolean flushed;         /* since the last frame */
};

G_DEFINE_TYPE(GstXpuJson, gst_xpu_json, GST_TYPE_BASE_TRANSFORM)
GST_ELEMENT_REGISTER_DEFINE(xpujson, "xpujson", GST_RANK_NONE, gst_xpu_json_get_type());

static GType emit_get_type(void)
{
  static const GEnumValue values[] = {
      {EMIT_FRAMES, "A line for each frame", "frames"},
      {EMIT_TRACKS, "A line when a track starts, and one when it ends", "tracks"},
      {EMIT_EVENTS, "Those, and a line for each event of xpuevents", "events"},
      {0},
  };
  static gsize type;
  if (g_once_init_enter(&type))
    g_once_init_leave(&type, g_enum_register_static("GstXpuJsonEmit", values));
  return type;
}

static GType append_get_type(void)
{
  static const GEnumValue values[] = {
      {APPEND_IF_LIVE, "For a live source, whose frames never come again", "auto"},
      {APPEND_ALWAYS, "Add to the file", "true"},
      {APPEND_NEVER, "Replace the file", "false"},
      {0},
  };
  static gsize type;
  if (g_once_init_enter(&type))
    g_once_init_leave(&type, g_enum_register_static("GstXpuJsonAppend", values));
  return type;
}

static void note_error(GstBus *bus, GstMessage *message, gpointer self)
{
  g_atomic_int_set(&GST_XPU_JSON(self)->pipeline_failed, TRUE);
}

/* A source that fails sends EOS too, so only the bus tells whether a run has ended well. */
static void watch_for_errors(GstXpuJson *self)
{
  g_autoptr(GstElement) top = gst_xpu_context_top(GST_ELEMENT(self));
  g_atomic_int_set(&self->pipeline_failed, FALSE);
  self->bus = gst_element_get_bus(top);
  if (!self->bus)
    return;
  gst_bus_enable_sync_message_emission(self->bus);
  self->error_watch =
      g_signal_connect_object(self->bus, "sync-message::error", G_CALLBACK(note_error), self, 0);
}

static GstXpuJsonPad *get_pad(GstXpuJson *self)
{
  GST_OBJECT_LOCK(self);
  GstXpuJsonPad *pad = self->pad ? gst_object_ref(self->pad) : NULL;
  GST_OBJECT_UNLOCK(self);
  return pad;
}

static gboolean start(GstBaseTransform *base)
{
  GstXpuJson *self = GST_XPU_JSON(base);
  g_autoptr(GstXpuJsonPad) pad = get_pad(self);
  g_autofree char *location = NULL;
  Emit emit;
  g_object_get(self, "location", &location, "emit", &emit, NULL);
  if (!location && !pad) {
    GST_ELEMENT_ERROR(self, RESOURCE, NOT_FOUND,
                      ("there is no file to write to. Set location, or link the json pad."), (NULL));
    return FALSE;
  }
  g_free(self->open_name);
  self->open_name = location ? g_filename_display_name(location) : NULL;
  if (location && !gst_xpu_json_file_open(&self->file, location)) {
    GST_ELEMENT_ERROR(self, RESOURCE, OPEN_WRITE,
                      ("%s: cannot be opened for writing: %s", self->open_name, g_strerror(errno)), (NULL));
    return FALSE;
  }
  GST_INFO_OBJECT(self, "writes to %s%s", location ? self->open_name : "no file",
                  pad ? ", and to its json pad" : "");
  if (location)
    watch_for_errors(self);
  self->write_failed = self->flushed = self->knows_liveness = FALSE;
  self->n_frames = 0;
  self->tracks = emit != EMIT_FRAMES ? gst_xpu_json_tracks_new() : NULL;
  self->events = emit == EMIT_EVENTS ? gst_xpu_json_events_new(GST_ELEMENT(self), self->tracks) : NULL;
  return TRUE;
}

static void fail_write(GstXpuJson *self, int cause)
{
  if (!self->write_failed)
    gst_element_message_full(GST_ELEMENT(self), GST_MESSAGE_ERROR, GST_RESOURCE_ERROR,
                             cause == ENOSPC || cause == EDQUOT ? GST_RESOURCE_ERROR_NO_SPACE_LEFT
                                                                : GST_RESOURCE_ERROR_WRITE,
                             g_strdup_printf("%s: cannot be written: %s", self->open_name, g_strerror(cause)),
                             NULL, __FILE__, G_STRFUNC, __LINE__);
  self->write_failed = TRUE;
}

static gboolean is_live(GstXpuJson *self)
{
  if (!self->knows_liveness)
    self->knows_liveness = gst_xpu_topology_find_liveness(self->parent.sinkpad, &self->is_live);
  return self->knows_liveness && self->is_live;
}

/* Where it cannot tell, it destroys nothing. */
static gboolean appends(GstXpuJson *self)
{
  GST_OBJECT_LOCK(self);
  Append append = self->append;
  GST_OBJECT_UNLOCK(self);
  return append == APPEND_IF_LIVE ? is_live(self) || !self->knows_liveness : append == APPEND_ALWAYS;
}

static void begin_file(GstXpuJson *self)
{
  if (self->file.location && !self->file.has_begun && !gst_xpu_json_file_begin(&self->file, appends(self)))
    fail_write(self, errno);
}

/* After a failure nothing more is written, so that the file has no hole. */
static gboolean write_lines(GstXpuJson *self, const GPtrArray *lines)
{
  if (lines->len)
    begin_file(self);
  for (guint i = 0; i < lines->len && self->file.fd >= 0 && !self->write_failed; i++)
    if (!gst_xpu_json_file_write(&self->file, lines->pdata[i]))
      fail_write(self, errno);
  return !self->write_failed;
}

static GPtrArray *end_tracks(GstXpuJson *self)
{
  GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
  if (self->events)
    gst_xpu_json_events_end_all(self->events, &self->last, lines);
  else if (self->tracks)
    gst_xpu_json_tracks_end_all(self->tracks, &self->last, lines);
  return lines;
}

static gboolean stop(GstBaseTransform *base)
{
  GstXpuJson *self = GST_XPU_JSON(base);
  g_autoptr(GPtrArray) lines = end_tracks(self);
  write_lines(self, lines);
  if (!gst_xpu_json_file_close(&self->file))
    fail_write(self, errno);
  g_clear_pointer(&self->events, gst_xpu_json_events_free);
  g_clear_pointer(&self->tracks, gst_xpu_json_tracks_free);
  if (self->bus) {
    g_clear_signal_handler(&self->error_watch, self->bus);
    gst_bus_disable_sync_message_emission(self->bus);
    gst_clear_object(&self->bus);
  }
  return TRUE;
}

static gboolean set_caps(GstBaseTransform *base, GstCaps *in, GstCaps *out)
{
  GstXpuJson *self = GST_XPU_JSON(base);
  self->width = self->height = 0;
  gst_structure_get_int(gst_caps_get_structure(in, 0), "width", &self->width);
  gst_structure_get_int(gst_caps_get_structure(in, 0), "height", &self->height);
  return TRUE;
}

/* A sink of lines that has finished, or is being shut down, does not stop the video. */
static GstFlowReturn deliver(GstXpuJson *self, const GPtrArray *lines, GstClockTime pts,
                             GstClockTime duration)
{
  g_autoptr(GstXpuJsonPad) pad = get_pad(self);
  if (!write_lines(self, lines))
    return GST_FLOW_ERROR;
  if (!self->file.location && !(pad && gst_pad_is_linked(GST_PAD(pad)))) {
    GST_ELEMENT_ERROR(self, CORE, PAD, ("the lines go nowhere. Set location, or link the json pad."), (NULL));
    return GST_FLOW_ERROR;
  }
  GstFlowReturn flow = pad ? gst_xpu_json_pad_send_lines(pad, lines, pts, duration) : GST_FLOW_OK;
  return flow < GST_FLOW_EOS ? flow : GST_FLOW_OK;
}

/* The ends of flushed tracks have waited, since the pad had no segment to send them in. */
static void follow_tracks(GstXpuJson *self, const GstXpuJsonLine *line, GstBuffer *buffer, GPtrArray *lines)
{
  if (self->events) {
    gst_xpu_json_events_update(self->events, self->flushed ? &self->last : NULL, line, buffer, lines);
    return;
  }
  if (self->flushed)
    gst_xpu_json_tracks_end_all(self->tracks, &self->last, lines);
  gst_xpu_json_tracks_end_absent(self->tracks, line, buffer, lines);
  gst_xpu_json_tracks_note(self->tracks, line, buffer, lines);
}

static GstFlowReturn take_frame(GstBaseTransform *base, GstBuffer *passing)
{
  GstXpuJson *self = GST_XPU_JSON(base);
  g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
  g_autoptr(GstBuffer) buffer = gst_buffer_ref(passing);
  XpuGeometry geometry = xpu_results_settle(&buffer, self->width, self->height);
  XpuFrameStatus status = xpu_frame_status(buffer);
  GstXpuJsonLine line = {.frame = self->n_frames++,
                         .pts = GST_BUFFER_PTS(buffer),
                         .width = self->width,
                         .height = self->height,
                         .inferred = status.is_inferred,
                         .is_truncated = status.is_truncated,
                         .capture_time =
                             gst_xpu_capture_time(GST_ELEMENT(self), &base->segment, buffer, is_live(self)),
                         .was_cropped = geometry.was_cropped,
                         .visible_width = geometry.visible.w,
                         .visible_height = geometry.visible.h};
  GST_OBJECT_LOCK(self);
  line.stream = g_strdup(self->stream_name ? self->stream_name : status.stream);
  gboolean include_tensors = self->include_tensors;
  GST_OBJECT_UNLOCK(self);
  if (!self->file.has_begun &&
      appends(self)) /* Whoever follows a camera's log need not wait for its first track. */
    begin_file(self);
  if (self->tracks)
    follow_tracks(self, &line, buffer, lines);
  else
    g_ptr_array_add(lines, gst_xpu_json_frame_line(&line, buffer, include_tensors));
  g_free(self->last.stream);
  self->last = line;
  self->flushed = FALSE;
  return deliver(self, lines, GST_BUFFER_PTS(buffer), GST_BUFFER_DURATION(buffer));
}

static gboolean sink_event(GstBaseTransform *base, GstEvent *event)
{
  GstXpuJson *self = GST_XPU_JSON(base);
  g_autoptr(GstXpuJsonPad) pad = get_pad(self);
  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP)
    self->flushed = TRUE;
  if (GST_EVENT_TYPE(event) == GST_EVENT_SEGMENT)
    self->knows_liveness = FALSE;
  if (GST_EVENT_TYPE(event) == GST_EVENT_EOS) {
    if (!g_atomic_int_get(&self->pipeline_failed)) /* A run with no lines replaces the file too. */
      begin_file(self);
    g_autoptr(GPtrArray) lines = end_tracks(self);
    if (lines->len)
      deliver(self, lines, self->flushed ? GST_CLOCK_TIME_NONE : self->last.pts, GST_CLOCK_TIME_NONE);
  }
  if (pad)
    gst_xpu_json_pad_follow_event(pad, event);
  return GST_BASE_TRANSFORM_CLASS(gst_xpu_json_parent_class)->sink_event(base, event);
}

static GstPad *request_pad(GstElement *element, GstPadTemplate *template, const char *name,
                           const GstCaps *caps)
{
  GstXpuJson *self = GST_XPU_JSON(element);
  g_autoptr(GstXpuJsonPad) existing = get_pad(self);
  if (existing)
    return NULL;
  GstXpuJsonPad *pad = gst_xpu_json_pad_new(template, self->parent.sinkpad);
  if (!gst_element_add_pad(element, GST_PAD(pad)))
    return NULL;
  GST_OBJECT_LOCK(self);
  self->pad = pad;
  GST_OBJECT_UNLOCK(self);
  return GST_PAD(pad);
}

static void release_pad(GstElement *element, GstPad *pad)
{
  GST_OBJECT_LOCK(element);
  GST_XPU_JSON(element)->pad = NULL;
  GST_OBJECT_UNLOCK(element);
  gst_pad_set_active(pad, FALSE);
  gst_element_remove_pad(element, pad);
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstXpuJson *self = GST_XPU_JSON(object);
  char **text = id == PROP_LOCATION ? &self->location : &self->stream_name;
  GST_OBJECT_LOCK(self);
  if (id == PROP_INCLUDE_TENSORS) {
    self->include_tensors = g_value_get_boolean(value);
  } else if (id == PROP_EMIT) {
    self->emit = g_value_get_enum(value);
  } else if (id == PROP_APPEND) {
    self->append = g_value_get_enum(value);
  } else {
    g_free(*text);
    *text = g_value_dup_string(value);
  }
  GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  GstXpuJson *self = GST_XPU_JSON(object);
  GST_OBJECT_LOCK(self);
  if (id == PROP_INCLUDE_TENSORS)
    g_value_set_boolean(value, self->include_tensors);
  else if (id == PROP_EMIT)
    g_value_set_enum(value, (int)self->emit);
  else if (id == PROP_APPEND)
    g_value_set_enum(value, (int)self->append);
  else
    g_value_set_string(value, id == PROP_LOCATION ? self->location : self->stream_name);
  GST_OBJECT_UNLOCK(self);
}

static void finalize(GObject *object)
{
  GstXpuJson *self = GST_XPU_JSON(object);
  g_free(self->location);
  g_free(self->stream_name);
  g_free(self->open_name);
  g_free(self->last.stream);
  G_OBJECT_CLASS(gst_xpu_json_parent_class)->finalize(object);
}

static void gst_xpu_json_class_init(GstXpuJsonClass *klass)
{
  static GstStaticPadTemplate sink =
      GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS("video/x-raw(ANY)"));
  static GstStaticPadTemplate source =
      GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS("video/x-raw(ANY)"));
  static GstStaticPadTemplate json =
      GST_STATIC_PAD_TEMPLATE("json", GST_PAD_SRC, GST_PAD_REQUEST, GST_STATIC_CAPS(GST_XPU_JSON_CAPS));
  const GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS;
  GObjectClass *object = G_OBJECT_CLASS(klass);
  GstElementClass *element = GST_ELEMENT_CLASS(klass);
  GstBaseTransformClass *transform = GST_BASE_TRANSFORM_CLASS(klass);

  object->set_property = set_property;
  object->get_property = get_property;
  object->finalize = finalize;
  g_object_class_install_property(object, PROP_LOCATION,
                                  g_param_spec_string("location", "Location",
                                                      "The file to write (optional with the json pad)", NULL,
                                                      flags | GST_PARAM_MUTABLE_READY));
  g_object_class_install_property(
      object, PROP_STREAM_NAME,
      g_param_spec_string("stream-name", "Stream name",
                          "The name in each line (unset takes that of the first xpuinfer upstream)", NULL,
                          flags | GST_PARAM_MUTABLE_PLAYING));
  g_object_class_install_property(object, PROP_INCLUDE_TENSORS,
                                  g_param_spec_boolean("include-tensors", "Include tensors",
                                                       "Write tensor metadata too", FALSE,
                                                       flags | GST_PARAM_MUTABLE_PLAYING));
  g_object_class_install_property(object, PROP_EMIT,
                                  g_param_spec_enum("emit", "Emit", "What gets a line", emit_get_type(),
                                                    EMIT_FRAMES, flags | GST_PARAM_MUTABLE_READY));
  g_object_class_install_property(
      object, PROP_APPEND,
      g_param_spec_enum("append", "Append",
                        "Whether to keep the lines that the file has (auto keeps them for a live source)",
                        append_get_type(), APPEND_IF_LIVE, flags | GST_PARAM_MUTABLE_READY));

  gst_element_class_add_static_pad_template(element, &sink);
  gst_element_class_add_static_pad_template(element, &source);
  gst_element_class_add_static_pad_template(element, &json);
  gst_element_class_set_static_metadata(element, "Analytics to JSON lines", "Filter/Analyzer/Video",
                                        "Writes each frame's analytics metadata as one line of JSON",
                                        "The gst-xpu project");
  element->request_new_pad = request_pad;
  element->release_pad = release_pad;
  transform->start = start;
  transform->stop = stop;
  transform->set_caps = set_caps;
  transform->sink_event = sink_event;
  transform->transform_ip = take_frame;
}

static void gst_xpu_json_init(GstXpuJson *self)
{
  self->file.fd = -1;
  self->append = APPEND_IF_LIVE;
  gst_base_transform_set_passthrough(GST_BASE_TRANSFORM(self), TRUE);
}
