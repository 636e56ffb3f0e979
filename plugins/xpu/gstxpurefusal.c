#include "gstxpurefusal.h"

#include "gstxpuerror.h"

#include "base/error.h"
#include "frames/memory-types.h"

#define GST_CAT_DEFAULT xpu_log_category_of(self)

/* A pipeline may have a loop. */
enum { MAX_HOPS = 256 };

/* The sink pad whose frames leave by @source, or NULL unless there is exactly one. */
static GstPad *find_only_input(GstPad *source)
{
  GstIterator *links = gst_pad_iterate_internal_links(source);
  g_auto(GValue) first = G_VALUE_INIT, second = G_VALUE_INIT;
  if (!links)
    return NULL;
  gboolean is_one = gst_iterator_next(links, &first) == GST_ITERATOR_OK &&
                    gst_iterator_next(links, &second) == GST_ITERATOR_DONE;
  gst_iterator_free(links);
  return is_one ? g_value_dup_object(&first) : NULL;
}

typedef struct {
  gboolean is_open_ended; /* so no frames can come yet, and a query is for a link, as when decodebin adds its
                             pad */
  GstCaps *sent; /* the caps of all the source pads on the way, which a pad has before its peer does */
} Upstream;

static Upstream look_upstream(GstPad *sink)
{
  Upstream upstream = {.sent = gst_caps_new_empty()};
  g_autoptr(GstPad) pad = gst_object_ref(sink);
  for (int hop = 0; pad && hop < MAX_HOPS; hop++) {
    g_autoptr(GstPad) peer = gst_pad_get_peer(pad);
    GstCaps *caps = peer ? gst_pad_get_current_caps(peer) : NULL;
    if (caps)
      upstream.sent = gst_caps_merge(upstream.sent, caps);
    upstream.is_open_ended = !peer;
    gst_object_unref(pad);
    pad = peer ? find_only_input(peer) : NULL;
  }
  return upstream;
}

/* Plain video in each format that is not read. */
static GstCaps *list_unread_formats(void)
{
  g_autoptr(GArray) unread = g_array_new(FALSE, FALSE, sizeof(GstVideoFormat));
  guint count;
  const GstVideoFormat *all = gst_video_formats_raw(&count);
  for (guint i = 0; i < count; i++)
    if (!xpu_format_is_read(all[i]))
      g_array_append_val(unread, all[i]);
  return gst_video_make_raw_caps((GstVideoFormat *)unread->data, unread->len);
}

/* What upstream may have to send though it cannot be read, or NULL. */
static GstCaps *find_unreadable(GstPad *sink, GstCaps *own, GstCaps *filter, gboolean for_source)
{
  Upstream upstream = look_upstream(sink);
  g_autoptr(GstCaps) sent = upstream.sent, video = gst_caps_from_string("video/x-raw(ANY)");
  if (upstream.is_open_ended && !for_source)
    return list_unread_formats();
  /* A decoder may list all its formats even while it sends one. Then it is asked about just that one. */
  gboolean is_on_its_way =
      !for_source && filter && !gst_caps_can_intersect(filter, own) && gst_caps_can_intersect(filter, sent);
  g_autoptr(GstCaps) coming = is_on_its_way ? gst_caps_ref(filter) : gst_pad_peer_query_caps(sink, NULL);
  if (gst_caps_can_intersect(coming, own) || !gst_caps_can_intersect(coming, video))
    return NULL;
  return gst_caps_intersect_full(coming, video, GST_CAPS_INTERSECT_FIRST);
}

GstCaps *gst_xpu_refusal_widen(GstXpuElement *self, GstPad *pad, GstCaps *filter, GstCaps *answer)
{
  gboolean is_source = GST_PAD_IS_SRC(pad);
  if ((filter || is_source) && !gst_caps_is_empty(answer))
    return answer;
  g_autoptr(GstPad) sink = gst_element_get_static_pad(GST_ELEMENT(self), "sink");
  g_autoptr(GstCaps) own = gst_xpu_element_caps(self, FALSE);
  g_autoptr(GstCaps) more = find_unreadable(sink, own, filter, is_source);
  if (!more)
    return answer;
  GST_DEBUG_OBJECT(self, "lets in what it will refuse if it comes: %" GST_PTR_FORMAT, more);
  /* The element after this one must be able to link too. */
  GstCaps *added = is_source ? own : more;
  return gst_caps_merge(answer, filter ? gst_caps_intersect_full(filter, added, GST_CAPS_INTERSECT_FIRST)
                                       : gst_caps_ref(added));
}

/* videoconvert is a way out only for frames in system memory. */
static gboolean is_plain(const GstCaps *caps)
{
  const GstCapsFeatures *features = gst_caps_get_features(caps, 0);
  for (guint i = 0; i < gst_caps_features_get_size(features); i++) {
    const char *feature = gst_caps_features_get_nth(features, i);
    if (g_str_has_prefix(feature, "memory:") && !g_str_equal(feature, GST_CAPS_FEATURE_MEMORY_SYSTEM_MEMORY))
      return FALSE;
  }
  return TRUE;
}

/* Empty when the @fields name none. */
static char *describe_format(const GstStructure *fields)
{
  const GValue *value = gst_structure_get_value(
      fields, gst_structure_has_field(fields, "drm-format") ? "drm-format" : "format");
  if (!value)
    return g_strdup("");
  g_autofree char *names = gst_value_serialize(value), *text = g_strdup_printf("the format %s in ", names);
  GString *plain = g_string_new(text);
  g_string_replace(plain, "(string)", "", 0);
  return g_string_free(plain, FALSE);
}

static void explain_input(GstXpuElement *self, GstCaps *caps, GError **error)
{
  const GstStructure *fields = gst_caps_get_structure(caps, 0);
  const char *format = gst_structure_get_string(fields, "format");
  const char *drm_format = gst_structure_get_string(fields, "drm-format");
  const char *name = GST_OBJECT_NAME(self);
  g_autofree char *features = gst_caps_features_to_string(gst_caps_get_features(caps, 0));
  gboolean is_unread = format && !xpu_format_is_read(gst_video_format_from_string(format));
  XpuVideo video;
  if (drm_format)
    xpu_fail(error, XPU_ERROR_UNSUPPORTED,
             "the device cannot read dma-bufs with the drm-format %s. Ask for system memory, with "
             "\"video/x-raw\" in front of %s.",
             drm_format, name);
  else if (is_unread && is_plain(caps))
    xpu_fail(error, XPU_ERROR_UNSUPPORTED,
             "the pixel format %s is not supported. Put videoconvert in front of %s.", format, name);
  else if (is_unread || xpu_video_from_caps(&video, caps, error))
    xpu_fail(error, XPU_ERROR_UNSUPPORTED,
             "%s frames with the caps features \"%s\" are not supported. Have them brought to plain "
             "\"video/x-raw\" in front of %s.",
             format, features, name);
}

static void check_output(GstXpuElement *self, GError **error)
{
  g_autoptr(GstPad) source = gst_element_get_static_pad(GST_ELEMENT(self), "src");
  g_autoptr(GstCaps) own = gst_xpu_element_caps(self, TRUE),
                     taken = gst_caps_make_writable(gst_pad_peer_query_caps(source, NULL));
  for (guint i = 0; i < gst_caps_get_size(taken); i++) /* so that a size is not taken for a format's fault */
    gst_structure_remove_fields(gst_caps_get_structure(taken, i), "width", "height", NULL);
  if (gst_caps_is_empty(taken) || gst_caps_can_intersect(taken, own))
    return;
  g_autofree char *format = describe_format(gst_caps_get_structure(taken, 0));
  g_autofree char *features = gst_caps_features_to_string(gst_caps_get_features(taken, 0));
  xpu_fail(error, XPU_ERROR_UNSUPPORTED,
           "downstream asks for %s%s, which cannot be written. Put %s after %s.", format, features,
           is_plain(taken) ? "videoconvert" : "an element that uploads plain \"video/x-raw\"",
           GST_OBJECT_NAME(self));
}

gboolean gst_xpu_refusal_refuses(GstXpuElement *self, GstEvent *event, gboolean writes)
{
  static const char KEY[] = "gst-xpu-refused";
  g_autoptr(GstCaps) own = gst_xpu_element_caps(self, FALSE);
  g_autoptr(GError) error = NULL;
  GstCaps *caps;
  gst_event_parse_caps(event, &caps);
  if (!gst_caps_can_intersect(caps, own))
    explain_input(self, caps, &error);
  else if (writes)
    check_output(self, &error);
  /* Upstream tries the same event again with each one that follows it. */
  gpointer number = GUINT_TO_POINTER(gst_event_get_seqnum(event));
  if (error && g_object_get_data(G_OBJECT(self), KEY) != number)
    gst_xpu_post_error(GST_ELEMENT(self), error);
  g_object_set_data(G_OBJECT(self), KEY, error ? number : NULL);
  return error != NULL;
}
