#include "monitor/formats.h"

#include <json-glib/json-glib.h>

static void add_structure(JsonBuilder *json, const GstStructure *structure);

static void add_value(JsonBuilder *json, const GValue *value)
{
  if (GST_VALUE_HOLDS_STRUCTURE(value)) {
    add_structure(json, gst_value_get_structure(value));
  } else if (GST_VALUE_HOLDS_ARRAY(value)) {
    json_builder_begin_array(json);
    for (guint i = 0; i < gst_value_array_get_size(value); i++)
      add_value(json, gst_value_array_get_value(value, i));
    json_builder_end_array(json);
  } else if (G_VALUE_HOLDS_UINT64(value)) {
    json_builder_add_int_value(json, (gint64)g_value_get_uint64(value));
  } else if (G_VALUE_HOLDS_DOUBLE(value)) {
    json_builder_add_double_value(json, g_value_get_double(value));
  } else if (G_VALUE_HOLDS_BOOLEAN(value)) {
    json_builder_add_boolean_value(json, g_value_get_boolean(value));
  } else {
    json_builder_add_string_value(json, g_value_get_string(value));
  }
}

static void add_structure(JsonBuilder *json, const GstStructure *structure)
{
  json_builder_begin_object(json);
  for (int i = 0; i < gst_structure_n_fields(structure); i++) {
    const char *name = gst_structure_nth_field_name(structure, i);
    add_value(json_builder_set_member_name(json, name), gst_structure_get_value(structure, name));
  }
  json_builder_end_object(json);
}

char *xpu_report_to_json(const GstStructure *report)
{
  g_autoptr(JsonBuilder) json = json_builder_new();
  add_structure(json, report);
  g_autoptr(JsonNode) root = json_builder_get_root(json);
  return json_to_string(root, FALSE);
}

static char *quote(const char *text)
{
  g_autoptr(JsonNode) node = json_node_init_string(json_node_alloc(), text);
  return json_to_string(node, FALSE);
}

/* Microseconds, in any locale. */
static void append_time(GString *json, const char *key, gint64 nanoseconds)
{
  g_string_append_printf(json, ",\"%s\":%" G_GINT64_FORMAT ".%03d", key, nanoseconds / 1000,
                         (int)(nanoseconds % 1000));
}

/* Each track is a process of its own, which gives it a heading. */
static guint find_track(GString *json, GHashTable *tracks, const char *track)
{
  guint number = GPOINTER_TO_UINT(g_hash_table_lookup(tracks, track));
  if (number)
    return number;
  number = g_hash_table_size(tracks) + 1;
  g_autofree char *name = quote(track);
  g_hash_table_insert(tracks, (gpointer)track, GUINT_TO_POINTER(number));
  g_string_append_printf(json,
                         "%s\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%u,\"args\":{\"name\":%s}}",
                         number > 1 ? "," : "", number, name);
  return number;
}

/* Printed directly: as a tree of nodes, a full trace would take hundreds of megabytes. */
char *xpu_trace_to_json(const XpuTrace *trace)
{
  GString *json = g_string_new("{\"metadata\":{\"version\":1},\"traceEvents\":[");
  g_autoptr(GHashTable) tracks = g_hash_table_new(g_str_hash, g_str_equal);
  g_autoptr(GHashTable) ends = g_hash_table_new(NULL, NULL); /* each track's last span */
  for (guint64 i = trace->count - MIN(trace->count, XPU_MAX_SPANS); i < trace->count; i++) {
    const XpuSpan *span = &trace->spans[i % XPU_MAX_SPANS];
    const XpuSpan *before = span->is_frame ? NULL : g_hash_table_lookup(ends, span->track);
    guint track = find_track(json, tracks, span->track);
    g_autofree char *name = quote(span->name);
    /* The clocks are matched anew for each run, and Perfetto drops a slice that begins inside another. */
    gint64 start = MAX(span->start, before ? before->end : 0), end = MAX(span->end, start);
    for (int half = 0; half <= span->is_frame; half++) {
      g_string_append_printf(json, ",\n{\"ph\":\"%s\",\"name\":%s,\"pid\":%u,\"tid\":%u",
                             !span->is_frame ? "X"
                             : half          ? "e"
                                             : "b",
                             name, track, track);
      append_time(json, "ts", half ? end : start);
      if (span->is_frame)
        g_string_append_printf(json, ",\"cat\":\"xpu\",\"id2\":{\"local\":\"%" G_GINT64_MODIFIER "x\"}", i);
      else
        append_time(json, "dur", end - start);
      g_string_append_c(json, '}');
    }
    if (!span->is_frame && (!before || span->end > before->end))
      g_hash_table_insert(ends, (gpointer)span->track, (gpointer)span);
  }
  return g_string_free(g_string_append(json, "\n]}\n"), FALSE);
}
