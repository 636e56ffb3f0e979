#include "gstxpueventsboard.h"

#include "base/log.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_EVENTS)

void gst_xpu_events_board_open(GstXpuEventsBoard *board, XpuRuntime *runtime, const char *stream)
{
  board->stream = g_utf8_make_valid(stream, -1);
  board->counts = xpu_counts_new(runtime, stream);
}

void gst_xpu_events_board_close(GstXpuEventsBoard *board)
{
  g_clear_pointer(&board->stream, g_free);
  g_clear_pointer(&board->counts, xpu_counts_close);
  g_clear_pointer(&board->values, g_bytes_unref);
}

void gst_xpu_events_board_update(GstXpuEventsBoard *board, const XpuWatcher *watcher)
{
  const XpuZones *zones = xpu_watcher_zones(watcher);
  const XpuRegionCounts *values = xpu_watcher_counts(watcher);
  GArray *rows = xpu_count_rows_new();
  for (guint i = 0; i < zones->regions->len; i++) {
    const XpuRegion *region = xpu_zones_at(zones, i);
    if (region->kind == XPU_REGION_IGNORE)
      continue;
    XpuCount row = {.name = g_ref_string_acquire(region->name),
                    .is_line = region->kind == XPU_REGION_LINE,
                    .values = {values[i][XPU_LEFT], values[i][XPU_RIGHT]}};
    g_array_append_val(rows, row);
  }
  xpu_counts_set(board->counts, rows);
  g_clear_pointer(&board->values, g_bytes_unref);
  board->values = g_bytes_new(values, zones->regions->len * sizeof *values);
}

void gst_xpu_events_board_announce(const GstXpuEventsBoard *board, GstElement *element,
                                   const XpuJournalEntry *entry)
{
  for (guint i = 0; i < entry->events->len; i++) {
    const XpuEvent *event = &g_array_index(entry->events, XpuEvent, i);
    const XpuSubject *subject = &event->subject;
    GstStructure *fields = xpu_event_describe(event);
    gst_structure_set(fields, "stream", G_TYPE_STRING, board->stream, "pts", G_TYPE_UINT64, entry->pts,
                      "running-time", G_TYPE_UINT64, entry->running_time, "track", G_TYPE_UINT64,
                      subject->track, "confidence", G_TYPE_DOUBLE, (double)subject->confidence, "x",
                      G_TYPE_INT, subject->box.x, "y", G_TYPE_INT, subject->box.y, "width", G_TYPE_INT,
                      subject->box.w, "height", G_TYPE_INT, subject->box.h, NULL);
    g_autofree char *label = subject->label ? g_utf8_make_valid(g_quark_to_string(subject->label), -1) : NULL;
    if (label)
      gst_structure_set(fields, "label", G_TYPE_STRING, label, NULL);
    if (event->snapshot)
      gst_structure_set(fields, "snapshot", G_TYPE_STRING, event->snapshot, NULL);
    GST_DEBUG_OBJECT(element, "%" GST_PTR_FORMAT, fields);
    gst_element_post_message(element, gst_message_new_element(GST_OBJECT(element), fields));
  }
}
