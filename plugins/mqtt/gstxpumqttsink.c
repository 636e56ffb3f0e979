/**
 * SECTION:element-xpumqttsink
 *
 * Publishes each line from xpujson to an MQTT broker. While the broker is away, the lines wait in a queue.
 *
 * |[
 * ... ! xpujson name=j emit=events ! fakesink  j.json ! xpumqttsink uri=mqtts://broker.example
 * topic=cameras/door
 * ]|
 */
#include "connection.h"
#include "discovery.h"
#include "gstxpujsonpad.h"
#include "gstxpuproperties.h"
#include "publisher.h"

#include "base/error.h"

#include <gst/base/gstbasesink.h>

#define GST_CAT_DEFAULT xpu_mqtt_debug

/* Above the ids of the properties that are plain fields. */
enum { PROP_CONNECTED = 100, PROP_QUEUED, PROP_SENT, PROP_DROPPED };

G_DECLARE_FINAL_TYPE(GstXpuMqttSink, gst_xpu_mqtt_sink, GST, XPU_MQTT_SINK, GstBaseSink)

struct _GstXpuMqttSink {
  GstBaseSink parent;

  /* Under the object lock: */
  XpuBrokerOptions broker;
  char *topic, *discovery_prefix;
  guint most_lines;
  guint64 drain_timeout;
  XpuPublisher *publisher; /* which the streaming thread may use without */
  XpuOutboxCounts last_counts;

  /* For the streaming thread: */
  XpuDiscovery *discovery;
  gboolean has_asked_if_live, is_live;
};

G_DEFINE_TYPE(GstXpuMqttSink, gst_xpu_mqtt_sink, GST_TYPE_BASE_SINK)

static void post_notice(gpointer self, XpuNotice kind, const char *text)
{
  g_autofree char *valid = g_utf8_make_valid(text, -1);
  if (kind == XPU_NOTICE_ERROR)
    GST_ELEMENT_ERROR(self, RESOURCE, OPEN_WRITE, ("%s", valid), (NULL));
  else if (kind == XPU_NOTICE_WARNING)
    GST_ELEMENT_WARNING(self, RESOURCE, WRITE, ("%s", valid), (NULL));
  else
    GST_ELEMENT_INFO(self, RESOURCE, WRITE, ("%s", valid), (NULL));
}

static void retain(gpointer publisher, const char *topic, const char *text)
{
  xpu_publisher_retain(publisher, topic, text);
}

static gboolean start_publisher(GstXpuMqttSink *self, GError **error)
{
  GST_XPU_OBJECT_LOCKED(self);
  gboolean discovers = self->discovery_prefix && *self->discovery_prefix;
  g_autoptr(XpuBroker) broker = xpu_broker_new(&self->broker, error);
  if (!broker || !xpu_broker_check_topic("topic", self->topic, error) ||
      (discovers && !xpu_broker_check_topic("discovery-prefix", self->discovery_prefix, error)))
    return FALSE;
  XpuPublisherOptions options = {
      .topic = self->topic, .most_lines = self->most_lines, .notify = post_notice, .data = self};
  self->publisher = xpu_publisher_start(g_steal_pointer(&broker), &options, error);
  if (self->publisher && discovers)
    self->discovery =
        xpu_discovery_new(&(XpuDiscoveryOptions){.prefix = self->discovery_prefix,
                                                 .topic = self->topic,
                                                 .status_topic = xpu_publisher_status_topic(self->publisher),
                                                 .retain = retain,
                                                 .data = self->publisher});
  return self->publisher != NULL;
}

static gboolean start(GstBaseSink *base)
{
  GstXpuMqttSink *self = GST_XPU_MQTT_SINK(base);
  g_autoptr(GError) error = NULL;
  self->has_asked_if_live = FALSE;
  if (!start_publisher(self, &error))
    post_notice(self, XPU_NOTICE_ERROR, error->message);
  return !error;
}

static gboolean stop(GstBaseSink *base)
{
  GstXpuMqttSink *self = GST_XPU_MQTT_SINK(base);
  g_clear_pointer(&self->discovery, xpu_discovery_free);
  GST_OBJECT_LOCK(self);
  XpuPublisher *publisher = g_steal_pointer(&self->publisher);
  self->last_counts = xpu_publisher_counts(publisher);
  GST_OBJECT_UNLOCK(self);
  XpuOutboxCounts counts = xpu_publisher_stop(publisher);
  GST_XPU_OBJECT_LOCKED(self);
  self->last_counts = counts;
  return TRUE;
}

static gboolean set_interrupted(GstBaseSink *base, gboolean interrupted)
{
  GstXpuMqttSink *self = GST_XPU_MQTT_SINK(base);
  GST_XPU_OBJECT_LOCKED(self);
  if (self->publisher)
    xpu_publisher_set_interrupted(self->publisher, interrupted);
  return TRUE;
}

static gboolean unlock(GstBaseSink *base)
{
  return set_interrupted(base, TRUE);
}

static gboolean unlock_stop(GstBaseSink *base)
{
  return set_interrupted(base, FALSE);
}

/* A file can wait for a slow broker, and a camera cannot. */
static gboolean is_live(GstXpuMqttSink *self)
{
  if (!self->has_asked_if_live) {
    g_autoptr(GstQuery) query = gst_query_new_latency();
    self->is_live = FALSE;
    if (gst_pad_peer_query(GST_BASE_SINK_PAD(self), query))
      gst_query_parse_latency(query, &self->is_live, NULL, NULL);
    self->has_asked_if_live = TRUE;
  }
  return self->is_live;
}

static GBytes *read_line(GstBuffer *buffer)
{
  char *text;
  gsize size;
  gst_buffer_extract_dup(buffer, 0, gst_buffer_get_size(buffer), (gpointer *)&text, &size);
  while (size && (text[size - 1] == '\n' || text[size - 1] == '\r'))
    size--;
  return g_bytes_new_take(text, size);
}

static GstFlowReturn render(GstBaseSink *base, GstBuffer *buffer)
{
  GstXpuMqttSink *self = GST_XPU_MQTT_SINK(base);
  g_autoptr(GBytes) line = read_line(buffer);
  XpuWait outcome;
  if (!g_bytes_get_size(line))
    return GST_FLOW_OK;
  while ((outcome = xpu_publisher_add_line(self->publisher, line, !is_live(self))) == XPU_WAIT_INTERRUPTED) {
    GstFlowReturn flow = gst_base_sink_wait_preroll(base);
    if (flow != GST_FLOW_OK)
      return flow;
  }
  if (self->discovery)
    xpu_discovery_see(self->discovery, line);
  return outcome == XPU_WAIT_DONE ? GST_FLOW_OK : GST_FLOW_ERROR;
}

static GstFlowReturn drain(GstXpuMqttSink *self)
{
  GST_OBJECT_LOCK(self);
  gint64 patience = (gint64)(self->drain_timeout / GST_USECOND);
  GST_OBJECT_UNLOCK(self);
  XpuWait outcome;
  while ((outcome = xpu_publisher_drain(self->publisher, patience)) == XPU_WAIT_INTERRUPTED) {
    GstFlowReturn flow = gst_base_sink_wait_preroll(GST_BASE_SINK(self));
    if (flow != GST_FLOW_OK)
      return flow;
  }
  guint left = xpu_publisher_counts(self->publisher).queued;
  if (outcome == XPU_WAIT_TIMED_OUT && left)
    GST_ELEMENT_ERROR(
        self, RESOURCE, WRITE,
        ("the stream has ended, and the broker has not taken its last %u lines in %g s. Check the "
         "broker, or raise drain-timeout.",
         left, (double)patience / G_USEC_PER_SEC),
        (NULL));
  return outcome == XPU_WAIT_FAILED || left ? GST_FLOW_ERROR : GST_FLOW_OK;
}

static GstFlowReturn wait_event(GstBaseSink *base, GstEvent *event)
{
  GstFlowReturn flow = GST_BASE_SINK_CLASS(gst_xpu_mqtt_sink_parent_class)->wait_event(base, event);
  return flow == GST_FLOW_OK && GST_EVENT_TYPE(event) == GST_EVENT_EOS ? drain(GST_XPU_MQTT_SINK(base))
                                                                       : flow;
}

static GObjectGetPropertyFunc get_field;

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  GstXpuMqttSink *self = GST_XPU_MQTT_SINK(object);
  if (id < PROP_CONNECTED) {
    get_field(object, id, value, spec);
    return;
  }
  GST_XPU_OBJECT_LOCKED(self);
  XpuOutboxCounts counts = self->publisher ? xpu_publisher_counts(self->publisher) : self->last_counts;
  if (id == PROP_CONNECTED)
    g_value_set_boolean(value, self->publisher && xpu_publisher_is_connected(self->publisher));
  else if (id == PROP_QUEUED)
    g_value_set_uint(value, counts.queued);
  else
    g_value_set_uint64(value, id == PROP_SENT ? counts.sent : counts.dropped);
}

static void finalize(GObject *object)
{
  gst_xpu_properties_clear(object);
  G_OBJECT_CLASS(gst_xpu_mqtt_sink_parent_class)->finalize(object);
}

static GParamSpec *text_spec(const char *name, const char *nick, const char *blurb)
{
  return g_param_spec_string(name, nick, blurb, NULL, GST_XPU_READY);
}

static void install_settings(GstXpuMqttSinkClass *klass)
{
  const GstXpuProperty properties[] = {
      {offsetof(GstXpuMqttSink, broker.uri),
       text_spec("uri", "URI",
                 "The broker: mqtts://HOST, or mqtt://HOST without TLS, with an optional :PORT")},
      {offsetof(GstXpuMqttSink, topic),
       text_spec("topic", "Topic", "The topic that gets each line, such as cameras/door")},
      {offsetof(GstXpuMqttSink, broker.username), text_spec("username", "Username", "The user to log in as")},
      {offsetof(GstXpuMqttSink, broker.password_file),
       text_spec("password-file", "Password file",
                 "A file with the user's password (unset takes GST_XPU_MQTT_PASSWORD)")},
      {offsetof(GstXpuMqttSink, broker.client_id),
       text_spec("client-id", "Client id",
                 "The name by which the broker knows this client (unset makes one up)")},
      {offsetof(GstXpuMqttSink, broker.ca_file),
       text_spec("ca-file", "CA file",
                 "The certificate authorities to trust, in PEM (unset takes the system's)")},
      {offsetof(GstXpuMqttSink, broker.cert_file),
       text_spec("cert-file", "Certificate file",
                 "This client's certificate, in PEM, for a broker that wants one")},
      {offsetof(GstXpuMqttSink, broker.key_file),
       text_spec("key-file", "Key file", "The private key of cert-file, in PEM")},
      {offsetof(GstXpuMqttSink, broker.verifies),
       g_param_spec_boolean("tls-verify", "TLS verify", "Check the broker's certificate and its host name",
                            TRUE, GST_XPU_READY)},
      {offsetof(GstXpuMqttSink, most_lines),
       g_param_spec_uint("max-queued", "Maximum queued",
                         "The most lines to keep for the broker; beyond that the oldest are dropped", 1,
                         G_MAXINT, 10000, GST_XPU_READY)},
      {offsetof(GstXpuMqttSink, drain_timeout),
       g_param_spec_uint64(
           "drain-timeout", "Drain timeout",
           "Nanoseconds for which the end of the stream waits for a broker that takes no line", 0,
           G_MAXUINT64, 30 * GST_SECOND, GST_XPU_PLAYING)},
      {offsetof(GstXpuMqttSink, discovery_prefix),
       text_spec("discovery-prefix", "Discovery prefix",
                 "Announce counts and occupancy to Home Assistant under this prefix, which is usually "
                 "homeassistant")},
      {0},
  };
  gst_xpu_properties_install(klass, 0, properties);
}

static void install_readings(GObjectClass *object)
{
  const GParamFlags flags = G_PARAM_READABLE | G_PARAM_STATIC_STRINGS;
  get_field = object->get_property;
  object->get_property = get_property;
  g_object_class_install_property(
      object, PROP_CONNECTED,
      g_param_spec_boolean("connected", "Connected", "Whether the broker is there now", FALSE, flags));
  g_object_class_install_property(
      object, PROP_QUEUED,
      g_param_spec_uint("queued", "Queued", "Lines that the broker has yet to take", 0, G_MAXUINT, 0, flags));
  g_object_class_install_property(
      object, PROP_SENT,
      g_param_spec_uint64("sent", "Sent", "Lines that the broker has taken", 0, G_MAXUINT64, 0, flags));
  g_object_class_install_property(object, PROP_DROPPED,
                                  g_param_spec_uint64("dropped", "Dropped",
                                                      "Lines that found no room, or that the broker refused",
                                                      0, G_MAXUINT64, 0, flags));
}

static void gst_xpu_mqtt_sink_class_init(GstXpuMqttSinkClass *klass)
{
  static GstStaticPadTemplate pad =
      GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS(GST_XPU_JSON_CAPS));
  GstBaseSinkClass *sink = GST_BASE_SINK_CLASS(klass);
  G_OBJECT_CLASS(klass)->finalize = finalize;
  install_settings(klass);
  install_readings(G_OBJECT_CLASS(klass));
  gst_element_class_add_static_pad_template(GST_ELEMENT_CLASS(klass), &pad);
  gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(klass), "MQTT publisher", "Sink/Network",
                                        "Publishes lines of JSON to an MQTT broker", "The gst-xpu project");
  sink->start = start;
  sink->stop = stop;
  sink->unlock = unlock;
  sink->unlock_stop = unlock_stop;
  sink->render = render;
  sink->wait_event = wait_event;
}

static void gst_xpu_mqtt_sink_init(GstXpuMqttSink *self)
{
  /* An event goes out as soon as it is known, and there may be none for hours. */
  g_object_set(self, "sync", FALSE, "async", FALSE, "enable-last-sample", FALSE, NULL);
}

static gboolean plugin_init(GstPlugin *plugin)
{
  GST_DEBUG_CATEGORY_INIT(xpu_mqtt_debug, "xpumqttsink", 0, "The xpumqttsink element");
  return gst_element_register(plugin, "xpumqttsink", GST_RANK_NONE, gst_xpu_mqtt_sink_get_type());
}

#define PACKAGE "gst-xpu"
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, xpumqtt, "Publishes gst-xpu's results over MQTT",
                  plugin_init, XPU_VERSION, "LGPL", PACKAGE, "Unknown package origin")
