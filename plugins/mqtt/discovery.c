#include "discovery.h"

#include <json-glib/json-glib.h>

enum { STATE_VERSION = 1, MOST_KEY_LETTERS = 40 };

typedef struct {
  const char *component, *suffix; /* of its topic and id */
  const char *test;               /* what its template does to the count */
  const char *class_key, *class;
} Sensor;

static const Sensor OBJECTS = {"sensor", "count", "", "state_class", "measurement"};
static const Sensor OCCUPANCY = {"binary_sensor", "occupancy", " > 0", "device_class", "occupancy"};
static const Sensor CROSSINGS = {"sensor", "crossings", "", "state_class", "total_increasing"};

struct XpuDiscovery {
  XpuDiscoveryOptions options; /* without its strings */
  char *prefix, *topic, *status_topic, *state_topic, *device;
  JsonObject *state;
};

/* Names are users' text, and a key goes into topics and templates. A digest keeps apart the names that would
 * become one. */
static char *make_key(const char *name)
{
  g_autofree char *key =
      g_strcanon(g_strndup(name, MOST_KEY_LETTERS), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
  if (*key && !strchr(key, '_') && g_str_equal(key, name))
    return g_steal_pointer(&key);
  g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
  return g_strdup_printf("%s_%.8s", key, digest);
}

static void retain_object(const XpuDiscovery *self, const char *topic, JsonObject *object)
{
  g_autoptr(JsonNode) node = json_node_init_object(json_node_alloc(), object);
  g_autofree char *text = json_to_string(node, FALSE);
  self->options.retain(self->options.data, topic, text);
}

XpuDiscovery *xpu_discovery_new(const XpuDiscoveryOptions *options)
{
  g_autofree char *key = make_key(options->topic);
  XpuDiscovery *self = g_new(XpuDiscovery, 1);
  *self = (XpuDiscovery){.options = {.retain = options->retain, .data = options->data},
                         .prefix = g_strdup(options->prefix),
                         .topic = g_strdup(options->topic),
                         .status_topic = g_strdup(options->status_topic),
                         .state_topic = g_strconcat(options->topic, "/state", NULL),
                         .device = g_strconcat("xpu_", key, NULL),
                         .state = json_object_new()};
  json_object_set_int_member(self->state, "version", STATE_VERSION);
  retain_object(self, self->state_topic, self->state);
  return self;
}

void xpu_discovery_free(XpuDiscovery *self)
{
  if (!self)
    return;
  g_free(self->prefix);
  g_free(self->topic);
  g_free(self->status_topic);
  g_free(self->state_topic);
  g_free(self->device);
  json_object_unref(self->state);
  g_free(self);
}

static JsonObject *describe_device(const XpuDiscovery *self)
{
  JsonObject *device = json_object_new();
  json_object_set_string_member(device, "identifiers", self->device);
  json_object_set_string_member(device, "name", self->topic);
  json_object_set_string_member(device, "model", "gst-xpu");
  json_object_set_string_member(device, "sw_version", XPU_VERSION);
  return device;
}

static void announce(const XpuDiscovery *self, const Sensor *sensor, const char *key, const char *name)
{
  g_autofree char *topic = g_strdup_printf("%s/%s/%s/%s-%s/config", self->prefix, sensor->component,
                                           self->device, key, sensor->suffix);
  g_autofree char *id = g_strjoin("-", self->device, key, sensor->suffix, NULL);
  g_autofree char *title = g_strjoin(" ", name, sensor->suffix, NULL);
  g_autofree char *template = g_strdup_printf("{{ value_json.get('%s', 0)%s }}", key, sensor->test);
  g_autoptr(JsonObject) config = json_object_new();
  json_object_set_string_member(config, "name", title);
  json_object_set_string_member(config, "unique_id", id);
  json_object_set_string_member(config, "state_topic", self->state_topic);
  json_object_set_string_member(config, "value_template", template);
  json_object_set_string_member(config, "availability_topic", self->status_topic);
  json_object_set_string_member(config, sensor->class_key, sensor->class);
  if (*sensor->test) {
    json_object_set_string_member(config, "payload_on", "True");
    json_object_set_string_member(config, "payload_off", "False");
  }
  json_object_set_object_member(config, "device", describe_device(self));
  retain_object(self, topic, config);
}

/* Returns whether the key is new. */
static gboolean set_count(XpuDiscovery *self, const char *key, gint64 count)
{
  gboolean is_new = !json_object_has_member(self->state, key);
  json_object_set_int_member(self->state, key, count);
  return is_new;
}

static void see_zone(XpuDiscovery *self, const char *name, gint64 count)
{
  g_autofree char *own = make_key(name), *key = g_strconcat("zone-", own, NULL);
  if (!set_count(self, key, count))
    return;
  announce(self, &OBJECTS, key, name);
  announce(self, &OCCUPANCY, key, name);
}

static void see_crossing(XpuDiscovery *self, const char *name, const char *direction, gint64 count)
{
  g_autofree char *own = make_key(name), *side = make_key(direction),
                  *key = g_strjoin("-", "line", own, side, NULL);
  g_autofree char *title = g_strjoin(" ", name, direction, NULL);
  if (set_count(self, key, count))
    announce(self, &CROSSINGS, key, title);
}

static JsonNode *find_value(JsonObject *object, const char *key, GType type)
{
  JsonNode *node = json_object_get_member(object, key);
  return node && json_node_get_value_type(node) == type ? node : NULL;
}

static const char *find_text(JsonObject *object, const char *key)
{
  JsonNode *node = find_value(object, key, G_TYPE_STRING);
  return node && g_utf8_validate(json_node_get_string(node), -1, NULL) ? json_node_get_string(node) : NULL;
}

void xpu_discovery_see(XpuDiscovery *self, GBytes *line)
{
  gsize size;
  const char *text = g_bytes_get_data(line, &size);
  /* A frame's line may be long, and has no count. */
  if (!size || !g_strstr_len(text, (gssize)size, "\"count\""))
    return;
  g_autoptr(JsonParser) parser = json_parser_new_immutable();
  JsonNode *root =
      json_parser_load_from_data(parser, text, (gssize)size, NULL) ? json_parser_get_root(parser) : NULL;
  JsonObject *event = root && JSON_NODE_HOLDS_OBJECT(root) ? json_node_get_object(root) : NULL;
  JsonNode *count = event ? find_value(event, "count", G_TYPE_INT64) : NULL;
  if (!count)
    return;
  const char *zone = find_text(event, "zone"), *crossed = find_text(event, "line"),
             *direction = find_text(event, "direction");
  if (zone)
    see_zone(self, zone, json_node_get_int(count));
  else if (crossed && direction)
    see_crossing(self, crossed, direction, json_node_get_int(count));
  else
    return;
  retain_object(self, self->state_topic, self->state);
}
