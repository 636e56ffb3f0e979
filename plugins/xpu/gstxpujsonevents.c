#include "gstxpujsonevents.h"

#include "gstxpuerror.h"

#include "events/reader.h"

#include <json-glib/json-glib.h>

typedef struct {
  char *text;
  XpuJournalEntry *entry; /* NULL for a track's line */
  guint event;
} Held;

struct GstXpuJsonEvents {
  GstElement *element;
  GstXpuJsonTracks *tracks;
  XpuEventReader *reader;
  GQueue held;
};

static void held_free(gpointer data)
{
  Held *held = data;
  g_free(held->text);
  xpu_journal_entry_unref(held->entry);
  g_free(held);
}

GstXpuJsonEvents *gst_xpu_json_events_new(GstElement *element, GstXpuJsonTracks *tracks)
{
  return g_memdup2(
      &(GstXpuJsonEvents){.element = element, .tracks = tracks, .reader = xpu_event_reader_new()},
      sizeof(GstXpuJsonEvents));
}

void gst_xpu_json_events_free(GstXpuJsonEvents *events)
{
  xpu_event_reader_free(events->reader);
  g_queue_clear_full(&events->held, held_free);
  g_free(events);
}

/* Takes the @text of a line, and gives it with the @fields added. */
static char *extend(char *text, const GstStructure *fields)
{
  GString *json = g_string_new_len(text, (gssize)(strlen(text) - strlen("}\n")));
  for (int i = 0; i < gst_structure_n_fields(fields); i++) {
    const char *key = gst_structure_nth_field_name(fields, i);
    const GValue *value = gst_structure_get_value(fields, key);
    g_autoptr(JsonNode) node = G_VALUE_HOLDS_STRING(value)
                                   ? json_node_init_string(json_node_alloc(), g_value_get_string(value))
                                   : json_node_init_int(json_node_alloc(), (gint64)g_value_get_uint64(value));
    g_autofree char *printed = json_to_string(node, FALSE);
    g_string_append_printf(json, ",\"%s\":%s", key, printed);
  }
  g_free(text);
  return g_string_free(g_string_append(json, "}\n"), FALSE);
}

/* For a track that came and went on frames that were dropped. */
static char *describe_subject(const XpuSubject *subject)
{
  return gst_xpu_json_object(&(GstXpuJsonLine){0}, &(XpuObjects){0},
                             &(XpuObject){.label = subject->label,
                                          .confidence = subject->confidence,
                                          .box = subject->box,
                                          .angle = subject->angle,
                                          .has_track = TRUE,
                                          .track = subject->track});
}

static void hold_entry(GstXpuJsonEvents *self, GstXpuJsonLine line, XpuJournalEntry *entry)
{
  if (line.capture_time && GST_CLOCK_TIME_IS_VALID(line.pts) && GST_CLOCK_TIME_IS_VALID(entry->pts))
    line.capture_time += GST_CLOCK_DIFF(line.pts, entry->pts) / (gint64)GST_USECOND;
  line.pts = entry->pts;
  for (guint i = 0; i < entry->events->len; i++) {
    const XpuEvent *event = &g_array_index(entry->events, XpuEvent, i);
    const char *known = gst_xpu_json_tracks_find_object(self->tracks, event->subject.track);
    g_autofree char *object = known ? g_strdup(known) : describe_subject(&event->subject);
    g_autoptr(GstStructure) fields = xpu_event_describe(event);
    Held held = {.text = extend(gst_xpu_json_object_line(&line, object), fields),
                 .entry = xpu_journal_entry_ref(entry),
                 .event = i};
    g_queue_push_tail(&self->held, g_memdup2(&held, sizeof held));
  }
}

static void hold_entries(GstXpuJsonEvents *self, const GstXpuJsonLine *line, const GPtrArray *entries)
{
  for (guint i = 0; i < entries->len; i++)
    hold_entry(self, *line, entries->pdata[i]);
}

/* Empties @lines, which does not own them. */
static void hold_lines(GstXpuJsonEvents *self, GPtrArray *lines)
{
  for (guint i = 0; i < lines->len; i++)
    g_queue_push_tail(&self->held, g_memdup2(&(Held){.text = lines->pdata[i]}, sizeof(Held)));
  g_ptr_array_set_size(lines, 0);
}

static void release(GstXpuJsonEvents *self, gboolean waits, GPtrArray *lines)
{
  for (Held *held; (held = g_queue_peek_head(&self->held)); held_free(g_queue_pop_head(&self->held))) {
    if (held->entry && waits)
      xpu_journal_entry_wait(held->entry);
    if (held->entry && !g_atomic_int_get(&held->entry->is_complete))
      return;
    const char *path =
        held->entry ? g_array_index(held->entry->events, XpuEvent, held->event).snapshot : NULL;
    g_autoptr(GstStructure) late =
        path ? gst_structure_new("late", "snapshot", G_TYPE_STRING, path, NULL) : NULL;
    char *text = g_steal_pointer(&held->text);
    g_ptr_array_add(lines, late ? extend(text, late) : text);
  }
}

static void warn_of_loss(GstXpuJsonEvents *self)
{
  gst_xpu_post_warning(self->element,
                       "events are lost, since over %d came on frames that were dropped on the way from "
                       "xpuevents. Put xpujson before any leaky queue.",
                       XPU_JOURNAL_EVENTS);
}

/* An event comes after its track's start, and before its end. */
void gst_xpu_json_events_update(GstXpuJsonEvents *self, const GstXpuJsonLine *flushed,
                                const GstXpuJsonLine *line, GstBuffer *buffer, GPtrArray *lines)
{
  g_autoptr(GPtrArray) earlier = xpu_event_reader_list_new(), own = xpu_event_reader_list_new();
  g_autoptr(GPtrArray) made = g_ptr_array_new();
  if (!xpu_event_reader_take(self->reader, buffer, earlier, own))
    warn_of_loss(self);
  if (flushed) {
    hold_entries(self, flushed, earlier);
    gst_xpu_json_tracks_end_all(self->tracks, flushed, made);
  }
  gst_xpu_json_tracks_note(self->tracks, line, buffer, made);
  hold_lines(self, made);
  if (!flushed)
    hold_entries(self, line, earlier);
  hold_entries(self, line, own);
  gst_xpu_json_tracks_end_absent(self->tracks, line, buffer, made);
  hold_lines(self, made);
  release(self, FALSE, lines);
}

void gst_xpu_json_events_end_all(GstXpuJsonEvents *self, const GstXpuJsonLine *line, GPtrArray *lines)
{
  g_autoptr(GPtrArray) entries = xpu_event_reader_list_new(), made = g_ptr_array_new();
  if (!xpu_event_reader_finish(self->reader, line->pts, entries))
    warn_of_loss(self);
  hold_entries(self, line, entries);
  gst_xpu_json_tracks_end_all(self->tracks, line, made);
  hold_lines(self, made);
  release(self, TRUE, lines);
}
