#include "gstxputopology.h"

gboolean gst_xpu_topology_find_liveness(GstPad *sink, gboolean *is_live)
{
  g_autoptr(GstQuery) query = gst_query_new_latency();
  if (!gst_pad_peer_query(sink, query))
    return FALSE;
  gst_query_parse_latency(query, is_live, NULL, NULL);
  return TRUE;
}

static void add_pad(const GValue *pad, gpointer pads)
{
  g_ptr_array_add(pads, g_value_dup_object(pad));
}

/* The pads on the other side of its element. A ghost pad leads into or out of its bin in the same way. */
static GPtrArray *list_linked_pads(GstPad *pad)
{
  GPtrArray *pads = g_ptr_array_new_with_free_func(gst_object_unref);
  g_autoptr(GstIterator) links = gst_pad_iterate_internal_links(pad);
  while (links && gst_iterator_foreach(links, add_pad, pads) == GST_ITERATOR_RESYNC) {
    g_ptr_array_set_size(pads, 0);
    gst_iterator_resync(links);
  }
  return pads;
}

/* @element is NULL for a pad that has none. */
typedef void Visitor(GstElement *element, gboolean is_end, gpointer data);

/* Visits each pad that data reaches from the peer of @first on, or comes from, once. */
static void walk(GstPad *first, Visitor *visit, gpointer data)
{
  g_autoptr(GHashTable) seen = g_hash_table_new_full(NULL, NULL, gst_object_unref, NULL);
  g_autoptr(GPtrArray) open = g_ptr_array_new_with_free_func(gst_object_unref);
  g_ptr_array_add(open, gst_object_ref(first));
  for (guint i = 0; i < open->len; i++) {
    GstPad *peer = gst_pad_get_peer(open->pdata[i]);
    if (!peer || !g_hash_table_add(seen, peer))
      continue;
    g_autoptr(GstObject) parent = gst_pad_get_parent(peer);
    GPtrArray *next = list_linked_pads(peer);
    visit(GST_IS_ELEMENT(parent) ? GST_ELEMENT(parent) : NULL, !next->len, data);
    g_ptr_array_extend_and_steal(open, next);
  }
}

typedef struct {
  guint all, displays;
} Sinks;

static void count_sink(GstElement *element, gboolean is_end, gpointer data)
{
  Sinks *sinks = data;
  const GParamSpec *qos = element ? g_object_class_find_property(G_OBJECT_GET_CLASS(element), "qos") : NULL;
  gboolean is_display = FALSE;
  if (is_end && qos && qos->value_type == G_TYPE_BOOLEAN)
    g_object_get(element, "qos", &is_display, NULL);
  sinks->all += is_end;
  sinks->displays += is_display;
}

gboolean gst_xpu_topology_feeds_only_displays(GstPad *source)
{
  Sinks sinks = {0};
  walk(source, count_sink, &sinks);
  return sinks.all <= 1 || sinks.displays == sinks.all;
}

static gboolean has_raw_video(GstPad *pad)
{
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
  return caps && gst_caps_get_size(caps) &&
         gst_structure_has_name(gst_caps_get_structure(caps, 0), "video/x-raw");
}

gboolean gst_xpu_topology_is_fed_only_for_displays(GstPad *sink)
{
  enum { MOST_STEPS = 1000 }; /* A pipeline may have a loop. */
  g_autoptr(GstPad) top = gst_pad_get_peer(sink);
  for (int i = 0; top && i < MOST_STEPS; i++) {
    g_autoptr(GPtrArray) inputs = list_linked_pads(top);
    GstPad *above =
        inputs->len && has_raw_video(inputs->pdata[0]) ? gst_pad_get_peer(inputs->pdata[0]) : NULL;
    if (!above)
      break;
    gst_object_unref(top);
    top = above;
  }
  return !top || gst_xpu_topology_feeds_only_displays(top);
}

/* An application's source may bring objects, and so may any element that is not from a plugin. */
static void note_analyser(GstElement *element, gboolean is_end, gpointer found)
{
  if (!element || GST_IS_BIN(element)) {
    *(gboolean *)found |= is_end;
    return;
  }
  GstElementFactory *factory = gst_element_get_factory(element);
  const char *plugin = factory ? gst_plugin_feature_get_plugin_name(GST_PLUGIN_FEATURE(factory)) : NULL;
  const char *kind = gst_element_get_metadata(element, GST_ELEMENT_METADATA_KLASS);
  if (g_strcmp0(plugin, "xpu") != 0)
    *(gboolean *)found |= !plugin || !kind || strstr(kind, "Analy") || strstr(kind, "Tensordecoder") ||
                          (is_end && strstr(kind, "Generic"));
}

gboolean gst_xpu_topology_has_other_analysers(GstPad *sink)
{
  gboolean found = FALSE;
  walk(sink, note_analyser, &found);
  return found;
}
