#include "monitor/entries.h"

#include <math.h>

GstStructure *xpu_entry_add(GValue *array, const char *kind, const char *name)
{
  GstStructure *entry = gst_structure_new(kind, "name", G_TYPE_STRING, name, NULL);
  GValue value = G_VALUE_INIT;
  g_value_take_boxed(g_value_init(&value, GST_TYPE_STRUCTURE), entry);
  gst_value_array_append_and_take_value(array, &value);
  return entry;
}

void xpu_entry_text(GstStructure *entry, const char *field, const char *value)
{
  g_autofree char *text = value ? g_utf8_make_valid(value, -1) : NULL;
  if (text)
    gst_structure_set(entry, field, G_TYPE_STRING, text, NULL);
}

void xpu_entry_count(GstStructure *entry, const char *field, double value)
{
  if (isfinite(value))
    gst_structure_set(entry, field, G_TYPE_UINT64, (guint64)llround(MAX(value, 0)), NULL);
}

void xpu_entry_real(GstStructure *entry, const char *field, double value)
{
  if (isfinite(value))
    gst_structure_set(entry, field, G_TYPE_DOUBLE, value, NULL);
}
