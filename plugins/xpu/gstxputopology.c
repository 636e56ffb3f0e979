#include "gstxputopology.h"

#include "gstxpuproperties.h"

enum { MOST_STEPS = 1000 }; /* A pipeline may have a loop. */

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

/* @element is NULL for a pad that has none. Returns whether to go on beyond it. */
typedef gboolean Visitor(GstPad *pad, GstElement *element, gboolean is_end, gpointer data);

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
    g_autoptr(GPtrArray) next = list_linked_pads(peer);
    if (visit(peer, GST_IS_ELEMENT(parent) ? GST_ELEMENT(parent) : NULL, !next->len, data))
      g_ptr_array_extend_and_steal(open, g_steal_pointer(&next));
  }
}

/* Whether to go on from a @source pad to the first @input of its element. */
typedef gboolean Climber(GstPad *source, GstPad *input);

/* Goes upstream of a @sink pad by each element's first input. Gives the last source pad, or NULL if it has no
 * peer. */
static GstPad *climb(GstPad *sink, Climber *passes)
{
  GstPad *top = gst_pad_get_peer(sink);
  for (int i = 0; top && i < MOST_STEPS; i++) {
    g_autoptr(GPtrArray) inputs = list_linked_pads(top);
    GstPad *above = inputs->len && passes(top, inputs->pdata[0]) ? gst_pad_get_peer(inputs->pdata[0]) : NULL;
    if (!above)
      break;
    gst_object_unref(top);
    top = above;
  }
  return top;
}

typedef struct {
  guint all, displays;
} Sinks;

static gboolean count_sink(GstPad *pad, GstElement *element, gboolean is_end, gpointer data)
{
  Sinks *sinks = data;
  const GParamSpec *qos = element ? g_object_class_find_property(G_OBJECT_GET_CLASS(element), "qos") : NULL;
  gboolean is_display = FALSE;
  if (is_end && qos && qos->value_type == G_TYPE_BOOLEAN)
    g_object_get(element, "qos", &is_display, NULL);
  sinks->all += is_end;
  sinks->displays += is_display;
  return TRUE;
}

gboolean gst_xpu_topology_feeds_only_displays(GstPad *source)
{
  Sinks sinks = {0};
  walk(source, count_sink, &sinks);
  return sinks.all <= 1 || sinks.displays == sinks.all;
}

static gboolean takes_raw_video(GstPad *source, GstPad *input)
{
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(input);
  return caps && gst_caps_get_size(caps) &&
         gst_structure_has_name(gst_caps_get_structure(caps, 0), "video/x-raw");
}

gboolean gst_xpu_topology_is_fed_only_for_displays(GstPad *sink)
{
  g_autoptr(GstPad) top = climb(sink, takes_raw_video);
  return !top || gst_xpu_topology_feeds_only_displays(top);
}

static gboolean names_no_memory(const GstCaps *caps)
{
  gboolean is_any = gst_caps_is_any(caps);
  for (guint i = 0; i < gst_caps_get_size(caps); i++)
    is_any |= gst_caps_features_is_any(gst_caps_get_features(caps, i));
  return is_any;
}

/* By its template, and by a capsfilter's property. Only a sink can be asked: another's query may come back to
 * us. */
static gboolean takes_any_memory(GstPad *pad, GstElement *element)
{
  const GParamSpec *spec = element ? g_object_class_find_property(G_OBJECT_GET_CLASS(element), "caps") : NULL;
  g_autoptr(GstCaps) all = gst_pad_get_pad_template_caps(pad), wanted = NULL;
  if (spec && spec->value_type == GST_TYPE_CAPS && spec->flags & G_PARAM_READABLE)
    g_object_get(element, "caps", &wanted, NULL);
  return names_no_memory(all) && (!wanted || names_no_memory(wanted));
}

/* Unlike xpujson's pad for its lines. */
static gboolean may_carry_video(GstPad *pad)
{
  g_autoptr(GstCaps) all = gst_pad_get_pad_template_caps(pad),
                     video = gst_caps_from_string("video/x-raw(ANY)");
  return gst_caps_can_intersect(all, video);
}

static gboolean ignores_pixels(GstElement *element)
{
  gboolean hands_off = FALSE, dumps = FALSE;
  if (!element || !g_str_equal(G_OBJECT_TYPE_NAME(element), "GstFakeSink"))
    return FALSE;
  g_object_get(element, "signal-handoffs", &hands_off, "dump", &dumps, NULL);
  return !hands_off && !dumps;
}

/* An element that plugs others, such as autovideoconvert, links its pads to nothing until it has chosen. */
static gboolean has_source_pads(GstElement *element)
{
  GST_XPU_OBJECT_LOCKED(element);
  return element->numsrcpads > 0;
}

static gboolean note_plain_reader(GstPad *pad, GstElement *element, gboolean is_end, gpointer found)
{
  g_autoptr(GstPad) from = gst_pad_get_peer(pad);
  gboolean takes_any = from && may_carry_video(from) && takes_any_memory(pad, element);
  gboolean is_sink = is_end && !(element && has_source_pads(element));
  g_autoptr(GstCaps) caps =
      is_sink && takes_any && !ignores_pixels(element) ? gst_pad_query_caps(pad, NULL) : NULL;
  *(gboolean *)found |= caps && names_no_memory(caps);
  return takes_any;
}

gboolean gst_xpu_topology_feeds_plain_reader(GstPad *source)
{
  gboolean found = FALSE;
  walk(source, note_plain_reader, &found);
  return found;
}

static gboolean passes_any_memory(GstPad *source, GstPad *input)
{
  g_autoptr(GstElement) element = gst_pad_get_parent_element(source);
  return takes_any_memory(source, element);
}

gboolean gst_xpu_topology_shares_with_plain_reader(GstPad *sink)
{
  g_autoptr(GstPad) top = climb(sink, passes_any_memory);
  return top && gst_xpu_topology_feeds_plain_reader(top);
}

/* An application's source may bring objects, and so may any element that is not from a plugin. */
static gboolean note_analyser(GstPad *pad, GstElement *element, gboolean is_end, gpointer found)
{
  if (!element || GST_IS_BIN(element)) {
    *(gboolean *)found |= is_end;
    return TRUE;
  }
  GstElementFactory *factory = gst_element_get_factory(element);
  const char *plugin = factory ? gst_plugin_feature_get_plugin_name(GST_PLUGIN_FEATURE(factory)) : NULL;
  const char *kind = gst_element_get_metadata(element, GST_ELEMENT_METADATA_KLASS);
  if (g_strcmp0(plugin, "xpu") != 0)
    *(gboolean *)found |= !plugin || !kind || strstr(kind, "Analy") || strstr(kind, "Tensordecoder") ||
                          (is_end && strstr(kind, "Generic"));
  return TRUE;
}

gboolean gst_xpu_topology_has_other_analysers(GstPad *sink)
{
  gboolean found = FALSE;
  walk(sink, note_analyser, &found);
  return found;
}
