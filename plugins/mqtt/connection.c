/* It speaks MQTT 5, since under 3.1.1 a broker acknowledges even the messages that it throws away. It has its
 * own loop, since libmosquitto's cannot wait for a descriptor above 1023. */
#include "connection.h"

#include "base/error.h"

#include <errno.h>
#include <mosquitto.h>
#include <mqtt_protocol.h>
#include <poll.h>

GST_DEBUG_CATEGORY(xpu_mqtt_debug);
#define GST_CAT_DEFAULT xpu_mqtt_debug

#define NEEDS_VERSION_5 "It must speak MQTT 5, and 3.1.1 is not enough."

enum { QOS = 1, KEEP_ALIVE_SECONDS = 20, HANDSHAKE_SECONDS = 10, HANDSHAKE_POLL_MS = 50, POLL_MS = 1000 };

struct XpuConnection {
  struct mosquitto *client;
  const XpuBroker *broker;
  XpuConnectionOptions options;
  gint64 opened;
  gboolean is_accepted;
  int refusal;     /* the reason code with which the broker has turned it away */
  char *complaint; /* the library's first, which alone tells why TLS failed */
};

static void on_connect(struct mosquitto *client, void *data, int reason, int flags,
                       const mosquitto_property *unused)
{
  XpuConnection *self = data;
  self->is_accepted = reason == MQTT_RC_SUCCESS;
  self->refusal = reason;
}

static void on_publish(struct mosquitto *client, void *data, int id, int reason,
                       const mosquitto_property *unused)
{
  XpuConnection *self = data;
  self->options.answered(self->options.data, id,
                         reason < MQTT_RC_UNSPECIFIED ? NULL : mosquitto_reason_string(reason));
}

static void on_log(struct mosquitto *client, void *data, int level, const char *text)
{
  XpuConnection *self = data;
  GST_LOG("%s: %s", self->broker->name, text);
  if (level == MOSQ_LOG_ERR && !self->complaint)
    self->complaint = g_strdup(text);
}

/* Or else OpenSSL would ask for it on the terminal. */
static int give_no_passphrase(char *buffer, int size, int is_for_writing,
                              void *data) // NOLINT(readability-non-const-parameter)
{
  return 0;
}

static gboolean fail_for_refusal(const XpuConnection *self, GError **error)
{
  int reason = self->refusal;
  gboolean is_passing = reason == MQTT_RC_UNSPECIFIED || reason == MQTT_RC_SERVER_UNAVAILABLE ||
                        reason == MQTT_RC_SERVER_BUSY || reason == MQTT_RC_QUOTA_EXCEEDED ||
                        reason == MQTT_RC_CONNECTION_RATE_EXCEEDED;
  const char *advice = "";
  if (reason == MQTT_RC_NOT_AUTHORIZED || reason == MQTT_RC_BAD_USERNAME_OR_PASSWORD)
    advice = " Check the username and the password.";
  else if (reason == MQTT_RC_UNSUPPORTED_PROTOCOL_VERSION)
    advice = " " NEEDS_VERSION_5;
  return xpu_fail(error, is_passing ? XPU_ERROR_BUSY : XPU_ERROR_INVALID,
                  "the broker %s refuses the connection: %s.%s", self->broker->name,
                  mosquitto_reason_string(reason), advice);
}

/* Call it straight after the function that gave the @result, while errno holds. */
static gboolean check(const XpuConnection *self, int result, GError **error)
{
  /* The library has no code for these. A handshake that is merely cut short is none of them. */
  static const struct {
    const char *sign, *advice;
  } TLS_FAULTS[] = {
      {"host name verification failed", "Its certificate is for another host than the one in uri."},
      {"certificate verify failed",
       "Its certificate has expired or is not trusted. Set ca-file to its authority's."},
      {"Unable to load", "The file must be PEM, with no passphrase."},
      {"inconsistent", "Check cert-file and key-file."},
      {"alert certificate", "It wants another cert-file and key-file."},
      {"alert unknown ca", "It wants another cert-file and key-file."},
      {"wrong version number", "That port does not seem to be for TLS."},
  };
  if (self->refusal)
    return fail_for_refusal(self, error);
  if (result == MOSQ_ERR_SUCCESS)
    return TRUE;
  for (guint i = 0; self->complaint && i < G_N_ELEMENTS(TLS_FAULTS); i++)
    if (strstr(self->complaint, TLS_FAULTS[i].sign))
      return xpu_fail(error, XPU_ERROR_INVALID, "TLS with the broker %s failed (%s). %s", self->broker->name,
                      self->complaint, TLS_FAULTS[i].advice);
  const char *cause = mosquitto_strerror(result);
  const char *ports = self->broker->uses_tls ? "" : " A port for TLS needs mqtts://.";
  /* An older broker's refusal is too short for MQTT 5, so the library does not tell its reason. */
  if (!self->is_accepted && (result == MOSQ_ERR_PROTOCOL || result == MOSQ_ERR_MALFORMED_PACKET))
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "the broker %s answers in another protocol. " NEEDS_VERSION_5 "%s", self->broker->name,
                    ports);
  /* Some do that instead, but so does a proxy whose broker is away. */
  if (!self->is_accepted && result == MOSQ_ERR_CONN_LOST)
    return xpu_fail(error, XPU_ERROR_BUSY, "the broker %s hangs up without an answer. " NEEDS_VERSION_5 "%s",
                    self->broker->name, ports);
  return xpu_fail(error, XPU_ERROR_BUSY, "the broker %s %s: %s%s", self->broker->name,
                  self->is_accepted ? "is lost" : "cannot be reached", cause,
                  g_str_has_suffix(cause, ".") ? "" : ".");
}

static int set_up_tls(struct mosquitto *client, const XpuBroker *broker)
{
  /* Without a file of authorities it wants a folder, even when told to use the system's. */
  int result = mosquitto_tls_set(client, broker->ca_file, broker->ca_file ? NULL : "/etc/ssl/certs",
                                 broker->cert_file, broker->key_file, give_no_passphrase);
  if (result == MOSQ_ERR_SUCCESS)
    result = mosquitto_int_option(client, MOSQ_OPT_TLS_USE_OS_CERTS, !broker->ca_file);
  return result == MOSQ_ERR_SUCCESS ? mosquitto_tls_opts_set(client, broker->verifies != FALSE, NULL, NULL)
                                    : result;
}

static gpointer init_library(gpointer unused)
{
  mosquitto_lib_init();
  return NULL;
}

XpuConnection *xpu_connection_open(const XpuBroker *broker, const XpuConnectionOptions *options,
                                   GError **error)
{
  static GOnce once = G_ONCE_INIT;
  g_autofree char *password = NULL;
  g_once(&once, init_library, NULL);
  if (!xpu_broker_read_password(broker, &password, error))
    return NULL;
  g_autoptr(XpuConnection) self = g_new(XpuConnection, 1);
  *self = (XpuConnection){
      .client = mosquitto_new(broker->client_id, true, self), .broker = broker, .options = *options};
  struct mosquitto *client = self->client;
  if (!check(self, client ? MOSQ_ERR_SUCCESS : MOSQ_ERR_ERRNO, error))
    return NULL;
  mosquitto_int_option(client, MOSQ_OPT_PROTOCOL_VERSION, MQTT_PROTOCOL_V5);
  mosquitto_int_option(client, MOSQ_OPT_TCP_NODELAY, 1);
  mosquitto_connect_v5_callback_set(client, on_connect);
  mosquitto_publish_v5_callback_set(client, on_publish);
  mosquitto_log_callback_set(client, on_log);
  /* The form that does not block would try only the first of the host's addresses. */
  gboolean is_open =
      check(self, mosquitto_username_pw_set(client, broker->username, password), error) &&
      check(self,
            mosquitto_will_set(client, options->will_topic, (int)strlen(options->will), options->will, QOS,
                               true),
            error) &&
      (!broker->uses_tls || check(self, set_up_tls(client, broker), error)) &&
      check(self, mosquitto_connect(client, broker->host, broker->port, KEEP_ALIVE_SECONDS), error);
  self->opened = g_get_monotonic_time();
  return is_open ? g_steal_pointer(&self) : NULL;
}

void xpu_connection_free(XpuConnection *self)
{
  if (!self)
    return;
  /* One that was never used has announced nothing, and so has nothing to take back. */
  mosquitto_disconnect_v5(self->client,
                          self->is_accepted ? MQTT_RC_DISCONNECT_WITH_WILL_MSG : MQTT_RC_NORMAL_DISCONNECTION,
                          NULL);
  mosquitto_destroy(self->client);
  g_free(self->complaint);
  g_free(self);
}

gboolean xpu_connection_turn(XpuConnection *self, int wake, GError **error)
{
  /* The library wants to write all through a TLS handshake, also while that waits for the broker. */
  gboolean writes = self->is_accepted && mosquitto_want_write(self->client);
  struct pollfd watched[] = {
      {.fd = mosquitto_socket(self->client), .events = writes ? POLLIN | POLLOUT : POLLIN},
      {.fd = wake, .events = POLLIN}};
  poll(watched, G_N_ELEMENTS(watched), self->is_accepted ? POLL_MS : HANDSHAKE_POLL_MS);
  if (!check(self, mosquitto_loop_read(self->client, 1), error) ||
      !check(self, mosquitto_loop_write(self->client, 1), error) ||
      !check(self, mosquitto_loop_misc(self->client), error))
    return FALSE;
  if (self->is_accepted || g_get_monotonic_time() - self->opened < HANDSHAKE_SECONDS * G_TIME_SPAN_SECOND)
    return TRUE;
  return xpu_fail(error, XPU_ERROR_BUSY, "the broker %s has not answered in %d s.", self->broker->name,
                  HANDSHAKE_SECONDS);
}

gboolean xpu_connection_is_accepted(const XpuConnection *self)
{
  return self->is_accepted;
}

gboolean xpu_connection_publish(XpuConnection *self, const char *topic, GBytes *payload, gboolean retained,
                                int *id, GError **error)
{
  gsize size;
  gconstpointer data = g_bytes_get_data(payload, &size);
  int result = mosquitto_publish(self->client, id, topic, (int)size, data, QOS, retained);
  if (result != MOSQ_ERR_OVERSIZE_PACKET && result != MOSQ_ERR_QOS_NOT_SUPPORTED)
    return check(self, result, error);
  self->options.answered(self->options.data, *id,
                         result == MOSQ_ERR_OVERSIZE_PACKET ? "Packet too large" : "QoS 1 not supported");
  return TRUE;
}
