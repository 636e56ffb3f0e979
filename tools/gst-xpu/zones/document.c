#include "document.h"

#include "base/error.h"
#include "events/zones-file.h"

#include <json-glib/json-glib.h>

static XpuZones *read_zones(const char *path, GError **error)
{
  return g_file_test(path, G_FILE_TEST_EXISTS) ? xpu_zones_read(path, error) : xpu_zones_new();
}

static char *revision_of(const XpuZones *zones)
{
  g_autofree char *text = xpu_zones_format(zones);
  return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

static JsonObject *describe_region(const XpuRegion *region, guint index)
{
  JsonObject *object = json_object_new();
  JsonArray *points = json_array_new();
  g_autoptr(GString) labels = g_string_new(NULL);
  for (guint i = 0; i < region->points->len; i++) {
    json_array_add_double_element(points, xpu_region_point(region, i).x);
    json_array_add_double_element(points, xpu_region_point(region, i).y);
  }
  for (guint i = 0; i < region->labels->len; i++)
    g_string_append_printf(labels, "%s%s", i ? "; " : "", (char *)region->labels->pdata[i]);
  json_object_set_string_member(object, "kind", XPU_REGION_KINDS[region->kind]);
  json_object_set_string_member(object, "name", region->name);
  json_object_set_array_member(object, "points", points);
  json_object_set_string_member(object, "labels", labels->str);
  json_object_set_double_member(object, "dwell", region->dwell);
  json_object_set_string_member(object, "anchor", XPU_ANCHORS[region->anchor]);
  json_object_set_int_member(object, "origin", index);
  return object;
}

char *zones_document_load(const char *path, GError **error)
{
  g_autoptr(XpuZones) zones = read_zones(path, error);
  if (!zones)
    return NULL;
  g_autofree char *name = g_filename_display_basename(path), *revision = revision_of(zones);
  g_autoptr(JsonObject) document = json_object_new();
  JsonArray *regions = json_array_new();
  for (guint i = 0; i < zones->regions->len; i++)
    json_array_add_object_element(regions, describe_region(xpu_zones_at(zones, i), i));
  json_object_set_string_member(document, "file", name);
  json_object_set_string_member(document, "revision", revision);
  json_object_set_string_member(document, "anchor", XPU_ANCHORS[zones->anchor]);
  json_object_set_array_member(document, "regions", regions);
  g_autoptr(JsonNode) root = json_node_init_object(json_node_alloc(), document);
  return json_to_string(root, FALSE);
}

/* These take a @node of any type, or NULL. */
static JsonNode *member(JsonNode *node, const char *name)
{
  return node && JSON_NODE_HOLDS_OBJECT(node) ? json_object_get_member(json_node_get_object(node), name)
                                              : NULL;
}

static JsonArray *as_array(JsonNode *node)
{
  return node && JSON_NODE_HOLDS_ARRAY(node) ? json_node_get_array(node) : NULL;
}

static double as_number(JsonNode *node, double otherwise)
{
  GType type = node ? json_node_get_value_type(node) : G_TYPE_INVALID;
  return type == G_TYPE_DOUBLE || type == G_TYPE_INT64 ? json_node_get_double(node) : otherwise;
}

/* NULL unless it is one line of text. */
static const char *as_line(JsonNode *node)
{
  const char *text =
      node && json_node_get_value_type(node) == G_TYPE_STRING ? json_node_get_string(node) : NULL;
  return text && g_utf8_validate(text, -1, NULL) && !strpbrk(text, "\r\n") ? text : NULL;
}

static int as_choice(JsonNode *node, const char *const *choices, int count)
{
  for (int i = 0; i < count; i++)
    if (g_strcmp0(as_line(node), choices[i]) == 0)
      return i;
  return -1;
}

/* What is wrong with its values shows when the text is parsed. */
static gboolean add_region(XpuZones *zones, JsonNode *node, const XpuZones *old)
{
  int kind = as_choice(member(node, "kind"), XPU_REGION_KINDS, XPU_N_REGION_KINDS);
  int anchor = as_choice(member(node, "anchor"), XPU_ANCHORS, XPU_N_ANCHORS);
  const char *name = as_line(member(node, "name")), *labels = as_line(member(node, "labels"));
  JsonArray *points = as_array(member(node, "points"));
  double origin = as_number(member(node, "origin"), -1);
  if (kind < 0 || anchor < 0 || !name || !labels || !points || json_array_get_length(points) % 2)
    return FALSE;
  XpuRegion *region = xpu_zones_add(zones, kind, name);
  region->anchor = anchor;
  region->dwell = as_number(member(node, "dwell"), 0);
  if (*labels)
    g_ptr_array_add(region->labels, g_strdup(labels));
  for (guint i = 0; i < json_array_get_length(points); i += 2)
    xpu_region_add_point(region, (XpuPoint){as_number(json_array_get_element(points, i), -1),
                                            as_number(json_array_get_element(points, i + 1), -1)});
  if (origin >= 0 && origin < old->regions->len)
    g_string_append(region->comments, xpu_zones_at(old, (guint)origin)->comments->str);
  return TRUE;
}

static char *format_checked(const XpuZones *drawn, GError **error)
{
  g_autofree char *draft = xpu_zones_format(drawn);
  g_autoptr(XpuZones) read = xpu_zones_parse(draft, NULL, error);
  for (guint i = 0; read && i < drawn->regions->len; i++)
    if (!g_str_equal(xpu_zones_at(read, i)->name, xpu_zones_at(drawn, i)->name)) {
      xpu_fail(error, XPU_ERROR_INVALID, "the name \"%s\" would be read as \"%s\". Choose another.",
               xpu_zones_at(drawn, i)->name, xpu_zones_at(read, i)->name);
      return NULL;
    }
  return read ? xpu_zones_format(read) : NULL;
}

gboolean zones_document_save(const char *path, GBytes *json, GError **error)
{
  g_autoptr(XpuZones) old = read_zones(path, error), drawn = xpu_zones_new();
  if (!old)
    return FALSE;
  g_autofree char *revision = revision_of(old);
  g_autofree char *text =
      g_strndup(g_bytes_get_size(json) ? g_bytes_get_data(json, NULL) : "", g_bytes_get_size(json));
  g_autoptr(JsonNode) root = json_from_string(text, NULL);
  JsonArray *regions = as_array(member(root, "regions"));
  gboolean is_sound = regions != NULL;
  drawn->anchor = old->anchor;
  g_string_append(drawn->comments, old->comments->str);
  for (guint i = 0; is_sound && i < json_array_get_length(regions); i++)
    is_sound = add_region(drawn, json_array_get_element(regions, i), old);
  if (!is_sound)
    return xpu_fail(error, XPU_ERROR_INVALID, "that is not what the page sends.");
  if (g_strcmp0(as_line(member(root, "revision")), revision) != 0)
    return xpu_fail(error, XPU_ERROR_BUSY,
                    "the file has changed since this page read it. Load the page again.");

  g_autofree char *contents = format_checked(drawn, error);
  g_autoptr(GFile) file = g_file_new_for_path(path);
  /* It replaces the file in one step, follows a link and keeps the permissions. */
  return contents && g_file_replace_contents(file, contents, strlen(contents), NULL, FALSE,
                                             G_FILE_CREATE_NONE, NULL, NULL, error);
}
