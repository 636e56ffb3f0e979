#include "gstxpudetectors.h"

#include "gstxpuerror.h"
#include "gstxputopology.h"

#include "analytics/objects.h"
#include "base/error.h"

#define QUERY_NAME "xpu-detectors"

enum { MOST_EXAMPLES = 8, PATIENCE_FRAMES = 300 };

/* The query has a pointer to this, and never leaves the process with a meaning. */
typedef struct {
  guint n_detectors;
  gboolean has_tensors; /* for another element to decode */
  GPtrArray *missing;   /* labels; each detector takes out those that it can give */
  GArray *examples;     /* GQuark: some labels that there are */
} Census;

static void add_example(GArray *examples, GQuark label)
{
  for (guint i = 0; i < examples->len; i++)
    if (g_array_index(examples, GQuark, i) == label)
      return;
  if (label && examples->len <= MOST_EXAMPLES)
    g_array_append_val(examples, label);
}

static void take_census(GstPad *sink, Census *census)
{
  g_autoptr(GstQuery) query = gst_query_new_custom(
      GST_QUERY_CUSTOM, gst_structure_new(QUERY_NAME, "census", G_TYPE_POINTER, census, NULL));
  gst_pad_peer_query(sink, query);
}

gboolean gst_xpu_detectors_exist(GstPad *sink)
{
  Census census = {0};
  take_census(sink, &census);
  return census.n_detectors > 0;
}

void gst_xpu_detectors_answer(GstQuery *query, const XpuInference *inference)
{
  const GstStructure *fields = gst_query_get_structure(query);
  Census *census = NULL;
  if (!fields || !gst_structure_has_name(fields, QUERY_NAME) ||
      !gst_structure_get(fields, "census", G_TYPE_POINTER, &census, NULL) || !census ||
      !xpu_inference_detects(inference))
    return;
  const GArray *labels = xpu_inference_labels(inference);
  census->n_detectors++;
  census->has_tensors |= !labels;
  if (!labels || !census->missing)
    return;
  for (guint i = census->missing->len; i-- > 0;)
    if (xpu_inference_gives_label(inference, census->missing->pdata[i]))
      g_ptr_array_remove_index(census->missing, i);
  for (guint i = 0; i < labels->len && census->examples->len <= MOST_EXAMPLES; i++)
    if (xpu_inference_gives_label(inference, g_quark_to_string(g_array_index(labels, GQuark, i))))
      add_example(census->examples, g_array_index(labels, GQuark, i));
}

struct GstXpuClassCheck {
  Census census; /* Its missing labels have not been seen either. */
  guint n_frames;
};

GstXpuClassCheck *gst_xpu_class_check_new(const char *object_class)
{
  g_auto(GStrv) labels = g_strsplit(object_class ? object_class : "", ",", -1);
  GstXpuClassCheck *check = g_new0(GstXpuClassCheck, 1);
  check->census.missing = g_ptr_array_new_with_free_func(g_free);
  check->census.examples = g_array_new(FALSE, FALSE, sizeof(GQuark));
  for (char **label = labels; *label; label++)
    if (*g_strstrip(*label))
      g_ptr_array_add(check->census.missing, g_strdup(*label));
  return check;
}

void gst_xpu_class_check_free(GstXpuClassCheck *check)
{
  if (!check)
    return;
  g_ptr_array_unref(check->census.missing);
  g_array_unref(check->census.examples);
  g_free(check);
}

static char *list_examples(const Census *census)
{
  GString *text = g_string_new(census->examples->len ? "" : "none");
  for (guint i = 0; i < MIN(census->examples->len, MOST_EXAMPLES); i++)
    g_string_append_printf(text, "%s\"%s\"", i ? ", " : "",
                           g_quark_to_string(g_array_index(census->examples, GQuark, i)));
  return g_string_free(g_string_append(text, census->examples->len > MOST_EXAMPLES ? " and more" : ""),
                       FALSE);
}

char *gst_xpu_detectors_find_missing(GstPad *sink, const GPtrArray *labels, char **examples)
{
  g_autoptr(GPtrArray) missing = g_ptr_array_new();
  g_autoptr(GArray) known = g_array_new(FALSE, FALSE, sizeof(GQuark));
  Census census = {.missing = missing, .examples = known};
  g_ptr_array_extend(missing, (GPtrArray *)labels, NULL, NULL);
  take_census(sink, &census);
  if (!missing->len || !census.n_detectors || census.has_tensors ||
      gst_xpu_topology_has_other_analysers(sink))
    return NULL;
  *examples = list_examples(&census);
  return g_strdup(missing->pdata[0]);
}

void gst_xpu_class_check_end(GstXpuClassCheck *check, GstElement *element)
{
  GPtrArray *missing = check->census.missing;
  if (!missing->len || !check->n_frames)
    return;
  g_autofree char *examples = list_examples(&check->census);
  gst_xpu_post_warning(
      element,
      "object-class names \"%s\", and no object in %u frames has had that label. The labels so far: %s.",
      (char *)missing->pdata[0], check->n_frames, examples);
  g_ptr_array_set_size(missing, 0);
}

gboolean gst_xpu_class_check_frame(GstXpuClassCheck *check, GstElement *element, GstPad *sink,
                                   GstBuffer *frame, GError **error)
{
  Census *census = &check->census;
  if (!census->missing->len)
    return TRUE;
  if (!check->n_frames)
    take_census(sink, census);
  g_auto(XpuObjects) objects = xpu_objects_read(frame, XPU_READ_BOXES);
  for (guint i = 0, at; i < objects.count; i++) {
    GQuark label = objects.items[i].label;
    add_example(census->examples, label);
    while (label &&
           g_ptr_array_find_with_equal_func(census->missing, g_quark_to_string(label), g_str_equal, &at))
      g_ptr_array_remove_index(census->missing, at);
  }
  if (!check->n_frames && census->missing->len && census->n_detectors && !census->has_tensors &&
      !gst_xpu_topology_has_other_analysers(sink)) {
    g_autofree char *examples = list_examples(census);
    return xpu_fail(
        error, XPU_ERROR_INVALID,
        "object-class names \"%s\", which no detector upstream can give. Their labels are %s. Check the "
        "spelling, and the detector's labels-file and keep-labels.",
        (char *)census->missing->pdata[0], examples);
  }
  if (++check->n_frames == PATIENCE_FRAMES)
    gst_xpu_class_check_end(check, element);
  return TRUE;
}
