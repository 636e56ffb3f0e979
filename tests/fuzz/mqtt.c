/* What xpumqttsink reads: its URI, its topic, and the lines that discovery looks into. Nothing connects. */
#include "fuzz.h"

#include "broker.h"
#include "discovery.h"

#include <json-glib/json-glib.h>

static void check_retained(gpointer unused, const char *topic, const char *text)
{
  g_autoptr(JsonNode) parsed = json_from_string(text, NULL);
  g_assert_nonnull(parsed);
  g_assert_true(xpu_broker_check_topic("topic", topic, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
  g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
  g_autoptr(GError) uri_error = NULL, topic_error = NULL;
  g_autoptr(XpuBroker) broker = xpu_broker_new(&(XpuBrokerOptions){.uri = text}, &uri_error);
  fuzz_check_outcome(broker != NULL, uri_error);
  g_assert_true(!broker || (*broker->host && broker->port > 0));
  gboolean is_topic = xpu_broker_check_topic("topic", text, &topic_error);
  fuzz_check_outcome(is_topic, topic_error);

  g_autoptr(GBytes) line = g_bytes_new(data, size);
  g_autoptr(XpuDiscovery) discovery =
      xpu_discovery_new(&(XpuDiscoveryOptions){.prefix = "p",
                                               .topic = is_topic && size < 100 ? text : "t",
                                               .status_topic = "t/status",
                                               .retain = check_retained});
  xpu_discovery_see(discovery, line);
  return 0;
}
