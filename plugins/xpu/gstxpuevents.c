/**
 * SECTION:element-xpuevents
 *
 * Reports the tracked objects that enter, dwell in and leave zones, and that cross lines.
 */
#include "gstxpucontext.h"
#include "gstxpuelements.h"
#include "gstxpuerror.h"
#include "gstxpueventscheck.h"
#include "gstxpuorientation.h"
#include "gstxpuproperties.h"
#include "gstxpusnapshots.h"

#include "analytics/settle.h"
#include "analytics/timeline.h"
#include "base/error.h"
#include "base/log.h"
#include "base/maxima.h"
#include "events/bulletin.h"
#include "events/removal.h"
#include "events/sightings.h"
#include "events/zones-file.h"

#include <gst/base/gstbasetransform.h>

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_EVENTS)

G_DECLARE_FINAL_TYPE(GstXpuEvents, gst_xpu_events, GST, XPU_EVENTS, GstBaseTransform)

struct _GstXpuEvents {
  GstBaseTransform parent;

  /* Under the object lock: */
  char *zones_file, *stream_name;
  XpuWatcherSettings settings;
  GstXpuSnapshotSettings snapshot;
  gboolean is_started;
  XpuZones *next_zones; /* read, and not yet in use */

  GstXpuRuntime *runtime;
  XpuWatcher *watcher;
  XpuJournal *journal;
  GstXpuEventsBoard board;
  GstXpuSnapshots *snapshots; /* NULL when none are taken */
  GstXpuEventsCheck check;
  GstXpuOrientation orientation;
  XpuTimeline timeline;
  XpuSize size;
  GArray *sightings, *events;     /* of the frame at hand */
  GstClockTime pts, running_time; /* of the last frame */
};

G_DEFINE_TYPE(GstXpuEvents, gst_xpu_events, GST_TYPE_BASE_TRANSFORM)
GST_ELEMENT_REGISTER_DEFINE(xpuevents, "xpuevents", GST_RANK_NONE, gst_xpu_events_get_type());

/* The setter of plain fields. */
static GObjectSetPropertyFunc store_property;

/* They take effect at the next frame. */
static gboolean read_zones(GstXpuEvents *self, const char *path, GError **error)
{
  if (!path)
    return xpu_fail(error, XPU_ERROR_FILE,
                    "there are no zones. Set zones-file, which `gst-xpu-1.0 zones` helps to draw.");
  XpuZones *zones = xpu_zones_read(path, error);
  if (!zones)
    return FALSE;
  GST_INFO_OBJECT(self, "%s has %u zones, lines and ignored areas", path, zones->regions->len);
  GST_XPU_OBJECT_LOCKED(self);
  xpu_zones_unref(self->next_zones);
  self->next_zones = zones;
  return TRUE;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  GstXpuEvents *self = GST_XPU_EVENTS(object);
  g_autoptr(GError) error = NULL;
  GST_OBJECT_LOCK(self);
  gboolean rereads = self->is_started && g_str_equal(spec->name, "zones-file");
  GST_OBJECT_UNLOCK(self);
  if (rereads && !read_zones(self, g_value_get_string(value), &error))
    gst_xpu_post_warning(self, "the zones stay as they were: %s", error->message);
  else
    store_property(object, id, value, spec);
}

/* Makes an entry of the events so far, if there are any. */
static XpuJournalEntry *publish(GstXpuEvents *self)
{
  if (!self->events->len)
    return NULL;
  XpuJournalEntry *entry = xpu_journal_add(self->journal, self->events, self->pts, self->running_time);
  self->events = xpu_events_new();
  gst_xpu_events_board_update(&self->board, self->watcher);
  if (self->snapshots) {
    gst_xpu_snapshots_write(self->snapshots, entry);
  } else {
    xpu_journal_entry_complete(entry);
    gst_xpu_events_board_announce(&self->board, GST_ELEMENT(self), entry);
  }
  return entry;
}

static void end_tracks(GstXpuEvents *self)
{
  xpu_watcher_end_tracks(self->watcher, self->events);
  xpu_journal_entry_unref(publish(self));
  if (self->snapshots)
    gst_xpu_snapshots_prune(self->snapshots, self->watcher);
}

static gboolean start_snapshots(GstXpuEvents *self, GError **error)
{
  GstXpuSnapshotSettings settings;
  g_object_get(self, "snapshot-dir", &settings.folder, "snapshot-size", &settings.side, "snapshot-limit",
               &settings.limit, NULL);
  g_autofree char *folder = settings.folder;
  if (!folder)
    return TRUE;
  self->snapshots =
      gst_xpu_snapshots_new(GST_ELEMENT(self), self->parent.sinkpad, &self->board, &settings, error);
  return self->snapshots != NULL;
}

static void set_started(GstXpuEvents *self, gboolean is_started)
{
  GST_XPU_OBJECT_LOCKED(self);
  self->is_started = is_started;
}

static gboolean start(GstBaseTransform *base)
{
  GstXpuEvents *self = GST_XPU_EVENTS(base);
  g_autoptr(GError) error = NULL;
  g_autofree char *path = NULL;
  g_object_get(self, "zones-file", &path, NULL);
  if (!read_zones(self, path, &error) || !start_snapshots(self, &error)) {
    gst_xpu_post_error(GST_ELEMENT(self), error);
    return FALSE;
  }
  set_started(self, TRUE);
  self->runtime = gst_xpu_context_find_runtime(GST_ELEMENT(self));
  self->watcher = xpu_watcher_new();
  self->journal = xpu_journal_new();
  self->sightings = g_array_new(FALSE, FALSE, sizeof(XpuSighting));
  self->events = xpu_events_new();
  self->check = (GstXpuEventsCheck){0};
  self->timeline = (XpuTimeline){0};
  return TRUE;
}

static gboolean stop(GstBaseTransform *base)
{
  GstXpuEvents *self = GST_XPU_EVENTS(base);
  if (self->watcher)
    end_tracks(self);
  g_clear_pointer(&self->snapshots, gst_xpu_snapshots_free);
  gst_xpu_events_board_close(&self->board);
  gst_xpu_orientation_clear(&self->orientation);
  g_clear_pointer(&self->watcher, xpu_watcher_free);
  g_clear_pointer(&self->journal, xpu_journal_unref);
  g_clear_pointer(&self->sightings, g_array_unref);
  g_clear_pointer(&self->events, g_array_unref);
  gst_clear_object(&self->runtime);
  set_started(self, FALSE);
  return TRUE;
}

static gboolean set_caps(GstBaseTransform *base, GstCaps *in, GstCaps *out)
{
  GstXpuEvents *self = GST_XPU_EVENTS(base);
  const GstStructure *fields = gst_caps_get_structure(in, 0);
  int frames = 0, seconds = 1;
  self->size = (XpuSize){0};
  gst_structure_get_int(fields, "width", &self->size.width);
  gst_structure_get_int(fields, "height", &self->size.height);
  gst_structure_get_fraction(fields, "framerate", &frames, &seconds);
  if (MIN(self->size.width, self->size.height) <= 0) {
    GST_ELEMENT_ERROR(self, STREAM, FORMAT, ("the video's caps have no width and height."), (NULL));
    return FALSE;
  }
  xpu_timeline_set_rate(&self->timeline, frames, seconds);
  g_autoptr(GError) error = NULL;
  if (self->snapshots &&
      !gst_xpu_snapshots_set_caps(self->snapshots, xpu_runtime_of(self->runtime), in, &error)) {
    gst_xpu_post_error(GST_ELEMENT(self), error);
    return FALSE;
  }
  return TRUE;
}

/* A tracker drops its tracks at these, and says nothing of it. */
static gboolean ends_tracks(GstPad *sink, GstEvent *event)
{
  const char *id;
  if (GST_EVENT_TYPE(event) != GST_EVENT_STREAM_START)
    return GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP || GST_EVENT_TYPE(event) == GST_EVENT_EOS;
  g_autofree char *current = gst_pad_get_stream_id(sink);
  gst_event_parse_stream_start(event, &id);
  return g_strcmp0(id, current) != 0;
}

static gboolean sink_event(GstBaseTransform *base, GstEvent *event)
{
  GstXpuEvents *self = GST_XPU_EVENTS(base);
  if (GST_EVENT_IS_SERIALIZED(event))
    gst_xpu_orientation_see(&self->orientation, self, event);
  if (ends_tracks(base->sinkpad, event))
    end_tracks(self);
  if (GST_EVENT_TYPE(event) == GST_EVENT_EOS && self->snapshots)
    gst_xpu_snapshots_drain(self->snapshots);
  if (GST_EVENT_TYPE(event) == GST_EVENT_EOS)
    gst_xpu_events_check_end(&self->check, GST_ELEMENT(self));
  return GST_BASE_TRANSFORM_CLASS(gst_xpu_events_parent_class)->sink_event(base, event);
}

static void open_board(GstXpuEvents *self, GstBuffer *frame)
{
  g_autofree char *name = NULL;
  XpuMark mark;
  g_object_get(self, "stream-name", &name, NULL);
  if (!name && xpu_marks_next(frame, &(gpointer){NULL}, &mark))
    name = g_strdup(mark.stream);
  if (!name)
    name = gst_element_get_name(self);
  gst_xpu_events_board_open(&self->board, xpu_runtime_of(self->runtime), name);
}

static XpuRemoved note_removed(const XpuObject *object, const XpuPicture *picture)
{
  GstVideoRectangle bounds = xpu_oriented_bounds(&object->box, object->angle);
  double width = picture->size.width, height = picture->size.height;
  XpuAffine turn = xpu_orientation_to_upright(picture->orientation, 1, 1);
  XpuRemoved removed = {.box = {bounds.x / width, bounds.y / height, ((double)bounds.x + bounds.w) / width,
                                ((double)bounds.y + bounds.h) / height},
                        .label = object->label,
                        .detector = object->detector};
  xpu_affine_bound(&turn, removed.box);
  return removed;
}

/* Returns an XpuRemoved for each, or NULL if there are none. */
static GArray *remove_ignored(GstBuffer *frame, const XpuObjects *objects, const XpuPicture *picture,
                              const XpuRemoval *ignored)
{
  if (!ignored->causes)
    return NULL;
  xpu_removal_apply(ignored, frame, objects);
  GArray *removed = g_array_new(FALSE, FALSE, sizeof(XpuRemoved));
  for (guint i = 0; i < objects->count; i++)
    if (xpu_removal_cause(ignored, &objects->items[i]))
      g_array_append_vals(removed, (XpuRemoved[]){note_removed(&objects->items[i], picture)}, 1);
  return removed;
}

static gboolean watch(GstXpuEvents *self, GstBuffer *frame, const XpuPicture *picture, GError **error)
{
  GST_OBJECT_LOCK(self);
  XpuWatcherSettings settings = self->settings;
  g_autoptr(XpuZones) zones = g_steal_pointer(&self->next_zones);
  GST_OBJECT_UNLOCK(self);
  if (!self->board.counts)
    open_board(self, frame);
  if (zones) {
    xpu_watcher_set_zones(self->watcher, zones, self->events);
    gst_xpu_events_board_update(&self->board, self->watcher);
    gst_xpu_events_check_labels(GST_ELEMENT(self), self->parent.sinkpad, zones);
  }
  self->pts = GST_BUFFER_PTS(frame);
  self->running_time = xpu_timeline_advance(&self->timeline, &self->parent.segment, frame);

  g_auto(XpuObjects) objects = xpu_objects_read(frame, XPU_READ_BOXES);
  XpuDetectors absent = xpu_marks_absent_detectors(frame);
  g_auto(XpuRemoval) ignored = xpu_sightings_find_ignored(&objects, picture, self->watcher);
  xpu_sightings_read(self->sightings, &objects, absent, picture, self->watcher, &ignored);
  xpu_watcher_step(self->watcher, &settings,
                   &(XpuWatcherFrame){.time = self->running_time,
                                      .picture = xpu_orientation_turn_size(
                                          picture->orientation, picture->size.width, picture->size.height),
                                      .sightings = (XpuSighting *)self->sightings->data,
                                      .n_sightings = self->sightings->len,
                                      .is_skipped = absent != 0},
                   self->events);
  GST_LOG_OBJECT(self, "%u objects, %u tracks and %u events", objects.count, self->sightings->len,
                 self->events->len);
  gst_xpu_events_check_frame(&self->check, GST_ELEMENT(self), frame, objects.count, self->sightings->len);
  if (self->snapshots && !gst_xpu_snapshots_see(self->snapshots, frame, picture, self->sightings,
                                                self->watcher, self->events, error))
    return FALSE;
  g_autoptr(XpuJournalEntry) entry = publish(self);
  if (self->snapshots)
    gst_xpu_snapshots_prune(self->snapshots, self->watcher);
  g_autoptr(GArray) removed = remove_ignored(frame, &objects, picture, &ignored);
  xpu_bulletin_add(frame, &(XpuBulletin){.journal = self->journal,
                                         .serial = xpu_journal_last_serial(self->journal),
                                         .entry = entry,
                                         .zones = xpu_watcher_zones(self->watcher),
                                         .counts = self->board.values,
                                         .removed = removed,
                                         .orientation = picture->orientation});
  return TRUE;
}

/* In place of transform_ip, before which the base class would copy a shared frame without its tensors. */
static GstFlowReturn generate_output(GstBaseTransform *base, GstBuffer **output)
{
  GstXpuEvents *self = GST_XPU_EVENTS(base);
  *output = g_steal_pointer(&base->queued_buf);
  if (!*output)
    return GST_FLOW_OK;
  /* The base class lets these through to an element that passes buffers on. */
  if (!gst_pad_has_current_caps(base->sinkpad)) {
    GST_ELEMENT_ERROR(self, CORE, NEGOTIATION,
                      ("a buffer has come with no caps, so the picture's size is not known."), (NULL));
    gst_clear_buffer(output);
    return GST_FLOW_NOT_NEGOTIATED;
  }
  *output = xpu_objects_make_removable(*output);
  XpuGeometry geometry = xpu_results_settle(output, self->size.width, self->size.height);
  XpuPicture picture = {.size = {MAX(geometry.visible.w, 1), MAX(geometry.visible.h, 1)},
                        .orientation = gst_xpu_orientation_get(&self->orientation)};
  g_autoptr(GError) error = NULL;
  if (watch(self, *output, &picture, &error))
    return GST_FLOW_OK;
  gst_xpu_post_error(GST_ELEMENT(self), error);
  gst_clear_buffer(output);
  return GST_FLOW_ERROR;
}

static void finalize(GObject *object)
{
  xpu_zones_unref(GST_XPU_EVENTS(object)->next_zones);
  gst_xpu_properties_clear(object);
  G_OBJECT_CLASS(gst_xpu_events_parent_class)->finalize(object);
}

static void install_properties(GObjectClass *klass)
{
  gst_xpu_properties_install(
      klass, 0,
      (GstXpuProperty[]){
          {offsetof(GstXpuEvents, zones_file),
           g_param_spec_string("zones-file", "Zones file",
                               "The zones, lines and ignored areas; it is read again whenever this is set",
                               NULL, GST_XPU_PLAYING)},
          {offsetof(GstXpuEvents, settings.margin),
           g_param_spec_double(
               "margin", "Margin",
               "How far beyond a border an object has left or crossed it, as a part of the object's size", 0,
               10, 0.15, GST_XPU_PLAYING)},
          {offsetof(GstXpuEvents, settings.max_age),
           g_param_spec_uint64("max-age", "Maximum age",
                               "Nanoseconds after which a track ends that its tracker no longer lists", 0,
                               G_MAXUINT64, GST_SECOND, GST_XPU_PLAYING)},
          {offsetof(GstXpuEvents, stream_name),
           g_param_spec_string(
               "stream-name", "Stream name",
               "The name in messages and statistics (unset takes that of the first xpuinfer upstream)", NULL,
               GST_XPU_READY)},
          {offsetof(GstXpuEvents, snapshot.folder),
           g_param_spec_string("snapshot-dir", "Snapshot folder",
                               "Where a JPEG of each event's object is written (unset takes none)", NULL,
                               GST_XPU_READY)},
          {offsetof(GstXpuEvents, snapshot.side),
           g_param_spec_uint("snapshot-size", "Snapshot size",
                             "The most pixels along a snapshot's longer side", 16, 4096, 384, GST_XPU_READY)},
          {offsetof(GstXpuEvents, snapshot.limit),
           g_param_spec_uint64("snapshot-limit", "Snapshot limit",
                               "The most bytes of snapshots in the folder; the oldest are deleted", 1,
                               G_MAXUINT64, XPU_GIB, GST_XPU_READY)},
          {0}});
  store_property = klass->set_property;
  klass->set_property = set_property;
}

static void gst_xpu_events_class_init(GstXpuEventsClass *klass)
{
  static GstStaticPadTemplate sink =
      GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS("video/x-raw(ANY)"));
  static GstStaticPadTemplate source =
      GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS("video/x-raw(ANY)"));
  GstElementClass *element = GST_ELEMENT_CLASS(klass);
  GstBaseTransformClass *transform = GST_BASE_TRANSFORM_CLASS(klass);

  install_properties(G_OBJECT_CLASS(klass));
  G_OBJECT_CLASS(klass)->finalize = finalize;
  gst_element_class_add_static_pad_template(element, &sink);
  gst_element_class_add_static_pad_template(element, &source);
  gst_element_class_set_static_metadata(element, "Zone and line events", "Filter/Analyzer/Video",
                                        "Reports tracked objects that enter and leave zones, and cross lines",
                                        "The gst-xpu project");
  transform->start = start;
  transform->stop = stop;
  transform->set_caps = set_caps;
  transform->sink_event = sink_event;
  transform->generate_output = generate_output;
}

static void gst_xpu_events_init(GstXpuEvents *self)
{
  /* So that upstream and downstream agree on memory between themselves. */
  gst_base_transform_set_passthrough(GST_BASE_TRANSFORM(self), TRUE);
}
