/* A mark is a custom meta with no tags, which is the kind that elements keep and that passes between
 * processes. */
#include "analytics/marks.h"

#define MARK_NAME "GstXpuInferenceMeta"

static GType mark_api;

void xpu_marks_register(void)
{
  const GstMetaInfo *info = gst_meta_get_info(MARK_NAME);
  mark_api = (info ? info : gst_meta_register_custom_simple(MARK_NAME))->api;
}

void xpu_marks_add(GstBuffer *buffer, const XpuMark *mark)
{
  gst_structure_set(gst_buffer_add_custom_meta(buffer, MARK_NAME)->structure, "stream", G_TYPE_STRING,
                    mark->stream, "element", G_TYPE_UINT, mark->element, "detects", G_TYPE_BOOLEAN,
                    mark->detects, "is-nested", G_TYPE_BOOLEAN, mark->is_nested, "coverage", G_TYPE_UINT,
                    mark->coverage, "serial", G_TYPE_UINT64, mark->serial, "has-findings", G_TYPE_BOOLEAN,
                    mark->has_findings, "first-object", G_TYPE_UINT, mark->first_object, "n-objects",
                    G_TYPE_UINT, mark->n_objects, NULL);
}

gboolean xpu_marks_next(GstBuffer *buffer, gpointer *state, XpuMark *mark)
{
  /* @state is the meta itself, and GStreamer's own is opaque. A frame has few metas. */
  gboolean is_past = *state == NULL;
  GstMeta *meta;
  for (gpointer at = NULL; (meta = gst_buffer_iterate_meta_filtered(buffer, &at, mark_api)) && !is_past;)
    is_past = meta == *state;
  if (!meta)
    return FALSE;
  const GstStructure *fields = ((GstCustomMeta *)meta)->structure;
  guint coverage = XPU_COVERAGE_LOST;
  *state = meta;
  *mark = (XpuMark){.stream = gst_structure_get_string(fields, "stream"), .detects = TRUE};
  gst_structure_get(fields, "element", G_TYPE_UINT, &mark->element, "detects", G_TYPE_BOOLEAN, &mark->detects,
                    "is-nested", G_TYPE_BOOLEAN, &mark->is_nested, "coverage", G_TYPE_UINT, &coverage,
                    "serial", G_TYPE_UINT64, &mark->serial, "has-findings", G_TYPE_BOOLEAN,
                    &mark->has_findings, "first-object", G_TYPE_UINT, &mark->first_object, "n-objects",
                    G_TYPE_UINT, &mark->n_objects, NULL);
  mark->coverage = MIN(coverage, XPU_COVERAGE_LOST);
  return TRUE;
}

void xpu_marks_set_coverage(gpointer state, XpuCoverage coverage)
{
  gst_structure_set(((GstCustomMeta *)state)->structure, "coverage", G_TYPE_UINT, coverage, NULL);
}

void xpu_marks_set_objects(gpointer state, guint first_object, guint n_objects)
{
  gst_structure_set(((GstCustomMeta *)state)->structure, "first-object", G_TYPE_UINT, first_object,
                    "n-objects", G_TYPE_UINT, n_objects, NULL);
}

XpuDetectors xpu_marks_absent_detectors(GstBuffer *buffer)
{
  XpuDetectors absent = 0, bit = 1;
  XpuMark mark;
  for (gpointer state = NULL; xpu_marks_next(buffer, &state, &mark);) {
    bit <<= mark.detects != FALSE;
    if (mark.detects && (!xpu_mark_is_inferred(&mark) || (mark.is_nested && absent)))
      absent |= bit | 1;
  }
  return absent;
}
