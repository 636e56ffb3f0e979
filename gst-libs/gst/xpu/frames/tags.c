#include "frames/tags.h"

#include "base/error.h"

static void see_stream_start(XpuOrientationTags *tags, GstEvent *event)
{
  const char *id;
  gst_event_parse_stream_start(event, &id);
  if (!g_strcmp0(id, tags->stream_id))
    return;
  xpu_orientation_tags_clear(tags);
  tags->stream_id = g_strdup(id);
}

/* A list replaces the one before it of its scope, so one without the tag withdraws it. */
static gboolean see_list(XpuOrientationTags *tags, GstEvent *event, GError **error)
{
  GstTagList *list;
  const char *name = NULL;
  XpuOrientation orientation = XPU_UPRIGHT;
  gst_event_parse_tag(event, &list);
  gboolean has_tag = gst_tag_list_peek_string_index(list, GST_TAG_IMAGE_ORIENTATION, 0, &name);
  gboolean is_known = has_tag && xpu_orientation_parse(name, &orientation);
  if (gst_tag_list_get_scope(list) == GST_TAG_SCOPE_GLOBAL) {
    tags->global = orientation;
  } else {
    tags->own = orientation;
    tags->has_own = is_known;
  }
  return is_known || !has_tag ||
         xpu_fail(
             error, XPU_ERROR_INVALID,
             "the tag image-orientation is \"%s\", and not rotate-N or flip-rotate-N with an N of 0, 90, "
             "180 or 270",
             name);
}

gboolean xpu_orientation_tags_see(XpuOrientationTags *tags, GstEvent *event, GError **error)
{
  if (GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START)
    see_stream_start(tags, event);
  return GST_EVENT_TYPE(event) != GST_EVENT_TAG || see_list(tags, event, error);
}

void xpu_orientation_tags_clear(XpuOrientationTags *tags)
{
  g_free(tags->stream_id);
  *tags = (XpuOrientationTags){0};
}

static gboolean see_sticky_event(GstPad *pad, GstEvent **event, gpointer tags)
{
  xpu_orientation_tags_see(tags, *event, NULL);
  return TRUE;
}

void xpu_sample_take_orientation(GstSample **sample, GstPad *pad)
{
  g_auto(XpuOrientationTags) tags = {0};
  g_autoptr(GstSample) plain = *sample;
  gst_pad_sticky_events_foreach(pad, see_sticky_event, &tags);
  GstStructure *info = gst_structure_new("tags", GST_TAG_IMAGE_ORIENTATION, G_TYPE_STRING,
                                         xpu_orientation_name(xpu_orientation_tags_get(&tags)), NULL);
  *sample = gst_sample_new(gst_sample_get_buffer(plain), gst_sample_get_caps(plain),
                           gst_sample_get_segment(plain), info);
}

XpuOrientation xpu_sample_orientation(GstSample *sample)
{
  const GstStructure *info = gst_sample_get_info(sample);
  const char *name = info ? gst_structure_get_string(info, GST_TAG_IMAGE_ORIENTATION) : NULL;
  XpuOrientation orientation;
  return name && xpu_orientation_parse(name, &orientation) ? orientation : XPU_UPRIGHT;
}
