#include "events/event.h"

static void event_clear(gpointer data)
{
  XpuEvent *event = data;
  g_ref_string_release(event->name);
  g_free(event->snapshot);
}

GArray *xpu_events_new(void)
{
  GArray *events = g_array_new(FALSE, FALSE, sizeof(XpuEvent));
  g_array_set_clear_func(events, event_clear);
  return events;
}

GstStructure *xpu_event_describe(const XpuEvent *event)
{
  static const char *const KINDS[XPU_N_EVENT_KINDS] = {"zone-enter", "zone-dwell", "zone-exit", "line-cross"};
  static const char *const DIRECTIONS[XPU_N_DIRECTIONS] = {"left", "right"};
  gboolean is_crossing = event->kind == XPU_EVENT_CROSS;
  GstStructure *fields = gst_structure_new("xpu-event", "event", G_TYPE_STRING, KINDS[event->kind],
                                           is_crossing ? "line" : "zone", G_TYPE_STRING, event->name, NULL);
  if (is_crossing)
    gst_structure_set(fields, "direction", G_TYPE_STRING, DIRECTIONS[event->direction], NULL);
  gst_structure_set(fields, "count", G_TYPE_UINT64, event->count, NULL);
  if (event->kind == XPU_EVENT_DWELL || event->kind == XPU_EVENT_EXIT)
    gst_structure_set(fields, "duration", G_TYPE_UINT64, event->duration, NULL);
  return fields;
}
