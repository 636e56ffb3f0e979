#include "decoders/names.h"

#include "base/error.h"
#include "base/maxima.h"

#include <json-glib/json-glib.h>

static gboolean holds(JsonNode *node, GType type)
{
  return node && JSON_NODE_HOLDS_VALUE(node) && json_node_get_value_type(node) == type;
}

/* A name, Keras's [synset, name], or COCO's {"id": number, "name": name}, which sets the @number. */
static const char *name_in(JsonNode *node, gint64 *number)
{
  if (JSON_NODE_HOLDS_ARRAY(node) && json_array_get_length(json_node_get_array(node)) == 2) {
    node = json_array_get_element(json_node_get_array(node), 1);
  } else if (JSON_NODE_HOLDS_OBJECT(node)) {
    JsonNode *id = json_object_get_member(json_node_get_object(node), "id");
    *number = holds(id, G_TYPE_INT64) ? json_node_get_int(id) : *number;
    node = json_object_get_member(json_node_get_object(node), "name");
  }
  return holds(node, G_TYPE_STRING) ? json_node_get_string(node) : NULL;
}

static gboolean read_array(JsonArray *array, GPtrArray *names, GError **error)
{
  for (guint i = 0; i < json_array_get_length(array); i++) {
    gint64 number = i;
    const char *name = name_in(json_array_get_element(array, i), &number);
    if (!name)
      return xpu_fail(error, XPU_ERROR_INVALID, "is JSON, but its element %u is not a label", i);
    if (!xpu_names_put(names, number, name, error))
      return FALSE;
  }
  return TRUE;
}

/* From numbers to names, or from names to numbers. */
static gboolean read_object(JsonObject *object, GPtrArray *names, GError **error)
{
  JsonObjectIter members;
  const char *key;
  JsonNode *value;
  json_object_iter_init_ordered(&members, object);
  while (json_object_iter_next_ordered(&members, &key, &value)) {
    gint64 number = holds(value, G_TYPE_INT64) ? json_node_get_int(value) : -1;
    const char *name = number >= 0 ? key
                       : g_ascii_string_to_signed(key, 10, 0, G_MAXINT64, &number, NULL)
                           ? name_in(value, &number)
                           : NULL;
    if (!name) {
      g_autofree char *valid = g_utf8_make_valid(key, -1);
      return xpu_fail(error, XPU_ERROR_INVALID,
                      "is JSON, but \"%s\" does not pair a class number with a label", valid);
    }
    if (!xpu_names_put(names, number, name, error))
      return FALSE;
  }
  return TRUE;
}

/* json-glib recurses, and before 1.10 has no limit. It builds a large node for every few bytes, too. */
static gboolean check_size(const char *text, GError **error)
{
  int depth = 0, n_values = 0;
  for (const char *c = text; *c && depth <= XPU_MAX_NESTING; c++) {
    depth = MAX(depth + (*c == '[' || *c == '{') - (*c == ']' || *c == '}'), 0);
    n_values += *c == ',' || *c == '[' || *c == '{';
  }
  if (depth > XPU_MAX_NESTING)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "is JSON that nests deeper than the limit of %d",
                    XPU_MAX_NESTING);
  return n_values <= XPU_MAX_CLASSES ||
         xpu_fail(error, XPU_ERROR_UNSUPPORTED, "is JSON with more than the limit of %d values",
                  XPU_MAX_CLASSES);
}

gboolean xpu_names_parse_json(const char *text, GPtrArray *names, GError **error)
{
  /* Where Transformers, Ultralytics and COCO keep them among other things. */
  static const char *const KEYS[] = {"id2label", "names", "categories", "labels", "classes"};
  g_autoptr(JsonParser) parser = json_parser_new();
  g_autoptr(GError) fault = NULL;
  if (!check_size(text, error))
    return FALSE;
  if (!json_parser_load_from_data(parser, text, -1, &fault)) {
    g_autofree char *valid = g_utf8_make_valid(fault->message, -1);
    return xpu_fail(error, XPU_ERROR_INVALID, "is damaged JSON, at line %s",
                    valid + (g_str_has_prefix(valid, "<data>:") ? strlen("<data>:") : 0));
  }
  JsonNode *list = json_parser_get_root(parser);
  JsonObject *outer = list && JSON_NODE_HOLDS_OBJECT(list) ? json_node_get_object(list) : NULL;
  for (guint i = G_N_ELEMENTS(KEYS); outer && i-- > 0;) {
    JsonNode *member = json_object_get_member(outer, KEYS[i]);
    list = member && (JSON_NODE_HOLDS_ARRAY(member) || JSON_NODE_HOLDS_OBJECT(member)) ? member : list;
  }
  if (list && JSON_NODE_HOLDS_OBJECT(list))
    return read_object(json_node_get_object(list), names, error);
  return !list || !JSON_NODE_HOLDS_ARRAY(list) || read_array(json_node_get_array(list), names, error);
}
