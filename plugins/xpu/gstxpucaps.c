#include "gstxpucaps.h"

#include "gstxpurefusal.h"
#include "gstxputopology.h"

#define GST_CAT_DEFAULT xpu_log_category_of(self)

/* Takes @caps. Upstream knows nothing of the tensors that are added here, so it is not asked for any. */
static GstCaps *cross(GstXpuAsync *self, GstCaps *caps, gboolean goes_downstream)
{
  if (!GST_XPU_ASYNC_GET_CLASS(self)->extend_caps)
    return caps;
  caps = gst_caps_make_writable(caps);
  if (goes_downstream)
    GST_XPU_ASYNC_GET_CLASS(self)->extend_caps(self, caps);
  for (guint i = 0; !goes_downstream && i < gst_caps_get_size(caps); i++)
    gst_structure_remove_field(gst_caps_get_structure(caps, i), "tensors");
  return caps;
}

GstEvent *gst_xpu_caps_extend_event(GstXpuAsync *self, GstEvent *event)
{
  GstCaps *caps;
  gst_event_parse_caps(event, &caps);
  g_autoptr(GstCaps) extended = cross(self, gst_caps_ref(caps), TRUE);
  GstEvent *result = gst_event_new_caps(extended);
  gst_event_set_seqnum(result, gst_event_get_seqnum(event));
  gst_event_unref(event);
  return result;
}

static GstCaps *pass_caps(GstXpuAsync *self, const GstXpuPads *pads, GstPad *pad, GstCaps *filter)
{
  g_autoptr(GstCaps) wanted = filter ? cross(self, gst_caps_ref(filter), GST_PAD_IS_SINK(pad)) : NULL;
  g_autoptr(GstCaps) peer =
      cross(self, gst_pad_peer_query_caps(GST_PAD_IS_SINK(pad) ? pads->source : pads->sink, wanted),
            GST_PAD_IS_SRC(pad));
  g_autoptr(GstCaps) own = gst_xpu_element_caps(self, FALSE);
  return gst_caps_intersect_full(peer, own, GST_CAPS_INTERSECT_FIRST);
}

/* A decoder gives a device's memory wherever that is allowed, and a sink that takes anything has not allowed
 * it. Where there is no other way, someone has asked for that memory. Takes @caps. */
static GstCaps *spare_plain_readers(GstXpuAsync *self, const GstXpuPads *pads, GstCaps *caps)
{
  g_autoptr(GstCaps) plain = xpu_caps_in_system_memory(caps);
  gboolean passes_frames = !GST_XPU_ASYNC_GET_CLASS(self)->changes_frames;
  if (gst_pad_is_active(pads->sink) && !gst_caps_is_empty(plain) &&
      gst_caps_get_size(plain) < gst_caps_get_size(caps) &&
      ((passes_frames && gst_xpu_topology_feeds_plain_reader(pads->source)) ||
       gst_xpu_topology_shares_with_plain_reader(pads->sink))) {
    GST_INFO_OBJECT(self,
                    "it takes only system memory, since the frames reach a sink that has asked for no other");
    gst_caps_replace(&caps, plain);
  }
  return caps;
}

gboolean gst_xpu_caps_answer(GstXpuAsync *self, const GstXpuPads *pads, GstPad *pad, GstQuery *query)
{
  GstXpuAsyncClass *klass = GST_XPU_ASYNC_GET_CLASS(self);
  GstCaps *filter;
  gst_query_parse_caps(query, &filter);
  gst_xpu_element_find_next_device(self);
  g_autoptr(GstCaps) all =
      klass->query_caps ? klass->query_caps(self, pad) : pass_caps(self, pads, pad, filter);
  g_autoptr(GstCaps) caps =
      filter ? gst_caps_intersect_full(filter, all, GST_CAPS_INTERSECT_FIRST) : gst_caps_ref(all);
  if (GST_PAD_IS_SINK(pad))
    caps = spare_plain_readers(self, pads, caps);
  caps = gst_xpu_refusal_widen(GST_XPU_ELEMENT(self), pad, filter, caps);
  gst_query_set_caps_result(query, caps);
  return TRUE;
}

/* Asks the pad itself. The default would ask downstream too, which gets other caps from a subclass that
 * changes frames. */
gboolean gst_xpu_caps_accept(GstPad *pad, GstQuery *query)
{
  GstCaps *caps;
  gst_query_parse_accept_caps(query, &caps);
  g_autoptr(GstCaps) allowed = gst_pad_query_caps(pad, caps);
  gst_query_set_accept_caps_result(query, gst_caps_can_intersect(caps, allowed));
  return TRUE;
}
