/* It is a custom meta with no tags, as a mark is, so it goes wherever that does. */
#include "gate/stillness.h"

#include <math.h>

#define META_NAME "GstXpuStillnessMeta"

static GType meta_api;

void xpu_stillness_register(void)
{
  const GstMetaInfo *info = gst_meta_get_info(META_NAME);
  meta_api = (info ? info : gst_meta_register_custom_simple(META_NAME))->api;
}

void xpu_stillness_add(GstBuffer *frame, guint element, GstClockTime duration, double change)
{
  gst_structure_set(gst_buffer_add_custom_meta(frame, META_NAME)->structure, "element", G_TYPE_UINT, element,
                    "duration", G_TYPE_UINT64, duration, "change", G_TYPE_DOUBLE, change, NULL);
}

static const GstStructure *find(GstBuffer *frame, guint element)
{
  GstMeta *meta;
  guint owner;
  for (gpointer state = NULL; (meta = gst_buffer_iterate_meta_filtered(frame, &state, meta_api));)
    if (gst_structure_get_uint(((GstCustomMeta *)meta)->structure, "element", &owner) && owner == element)
      return ((GstCustomMeta *)meta)->structure;
  return NULL;
}

GstClockTime xpu_stillness_get(GstBuffer *frame, guint element)
{
  const GstStructure *fields = find(frame, element);
  return fields ? g_value_get_uint64(gst_structure_get_value(fields, "duration")) : GST_CLOCK_TIME_NONE;
}

double xpu_stillness_get_change(GstBuffer *frame, guint element)
{
  const GstStructure *fields = find(frame, element);
  return fields ? g_value_get_double(gst_structure_get_value(fields, "change")) : INFINITY;
}
