#include "broker.h"

#include "base/error.h"
#include "base/file.h"

#include <mosquitto.h>

#define PASSWORD_VARIABLE "GST_XPU_MQTT_PASSWORD"

enum { PLAIN_PORT = 1883, TLS_PORT = 8883, MOST_TEXT_BYTES = 1024 };

static char *copy_if_set(const char *text)
{
  return text && *text ? g_strdup(text) : NULL;
}

static gboolean check_text(const char *property, const char *text, GError **error)
{
  if (!text || (strlen(text) <= MOST_TEXT_BYTES &&
                mosquitto_validate_utf8(text, (int)strlen(text)) == MOSQ_ERR_SUCCESS))
    return TRUE;
  return xpu_fail(error, XPU_ERROR_INVALID,
                  "%s must be UTF-8 text of at most %d bytes, with no control characters.", property,
                  MOST_TEXT_BYTES);
}

gboolean xpu_broker_check_topic(const char *property, const char *topic, GError **error)
{
  if (!topic || !*topic)
    return xpu_fail(error, XPU_ERROR_INVALID, "there is no %s. Set it to a name such as cameras/door.",
                    property);
  if (!check_text(property, topic, error))
    return FALSE;
  return (!strpbrk(topic, "+#") && !g_str_has_suffix(topic, "/")) ||
         xpu_fail(error, XPU_ERROR_INVALID, "%s \"%s\" cannot have the wildcards + and #, or end in a slash.",
                  property, topic);
}

/* It is never quoted: a password that was mistyped into it could be in any part. */
static gboolean parse_uri(XpuBroker *self, const char *uri, GError **error)
{
  g_autofree char *scheme = NULL, *user = NULL, *password = NULL, *path = NULL, *query = NULL,
                  *fragment = NULL;
  if (!uri || !*uri)
    return xpu_fail(error, XPU_ERROR_INVALID, "there is no broker. Set uri to mqtts://HOST or mqtt://HOST.");
  gboolean is_parsed = g_uri_split_with_user(uri, G_URI_FLAGS_HAS_PASSWORD, &scheme, &user, &password, NULL,
                                             &self->host, &self->port, &path, &query, &fragment, NULL);
  if (password)
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "uri has a password, which would show in logs and in the list of processes. Put it in a "
                    "password-file, or in " PASSWORD_VARIABLE ".");
  self->uses_tls = !g_strcmp0(scheme, "mqtts");
  /* To libmosquitto, port 0 makes the host the path of a socket. */
  if (!is_parsed || !(self->uses_tls || !g_strcmp0(scheme, "mqtt")) || !self->host || !*self->host ||
      !self->port)
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "uri is not mqtts://HOST or mqtt://HOST, with an optional :PORT.");
  if ((*path && !g_str_equal(path, "/")) || query || fragment)
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "uri goes on after the host and port. Give the topic in the property topic.");
  if (user && self->username && !g_str_equal(user, self->username))
    return xpu_fail(error, XPU_ERROR_INVALID, "uri and username name different users. Set only one.");
  if (!self->username)
    self->username = copy_if_set(user);
  if (self->port < 0)
    self->port = self->uses_tls ? TLS_PORT : PLAIN_PORT;
  self->name = g_strdup_printf(strchr(self->host, ':') ? "[%s]:%d" : "%s:%d", self->host, self->port);
  return TRUE;
}

static gboolean check_tls_file(const XpuBroker *self, const char *property, const char *path, GError **error)
{
  g_auto(XpuFile) file = {.fd = -1};
  if (!path)
    return TRUE;
  if (!self->uses_tls)
    return xpu_fail(error, XPU_ERROR_INVALID, "%s is set, but mqtt:// is not encrypted. Use mqtts://.",
                    property);
  if (xpu_file_open(&file, path, error))
    return TRUE;
  g_prefix_error(error, "%s %s: ", property, path);
  return FALSE;
}

static gboolean check_credentials(const XpuBroker *self, GError **error)
{
  g_autofree char *password = NULL;
  if (self->password_file && !self->username)
    return xpu_fail(error, XPU_ERROR_INVALID, "password-file needs a username.");
  if (!self->cert_file != !self->key_file)
    return xpu_fail(error, XPU_ERROR_INVALID, "cert-file and key-file need each other.");
  return check_text("username", self->username, error) && check_text("client-id", self->client_id, error) &&
         check_tls_file(self, "ca-file", self->ca_file, error) &&
         check_tls_file(self, "cert-file", self->cert_file, error) &&
         check_tls_file(self, "key-file", self->key_file, error) &&
         xpu_broker_read_password(self, &password, error);
}

XpuBroker *xpu_broker_new(const XpuBrokerOptions *options, GError **error)
{
  g_autoptr(XpuBroker) self = g_new(XpuBroker, 1);
  *self = (XpuBroker){.verifies = options->verifies,
                      .client_id = copy_if_set(options->client_id),
                      .username = copy_if_set(options->username),
                      .password_file = copy_if_set(options->password_file),
                      .ca_file = copy_if_set(options->ca_file),
                      .cert_file = copy_if_set(options->cert_file),
                      .key_file = copy_if_set(options->key_file)};
  if (!self->client_id) /* Every broker must take 23 letters and digits. */
    self->client_id = g_strdup_printf("gstxpu%08x%08x", g_random_int(), g_random_int());
  return parse_uri(self, options->uri, error) && check_credentials(self, error) ? g_steal_pointer(&self)
                                                                                : NULL;
}

void xpu_broker_free(XpuBroker *self)
{
  if (!self)
    return;
  g_free(self->host);
  g_free(self->name);
  g_free(self->client_id);
  g_free(self->username);
  g_free(self->password_file);
  g_free(self->ca_file);
  g_free(self->cert_file);
  g_free(self->key_file);
  g_free(self);
}

gboolean xpu_broker_read_password(const XpuBroker *self, char **password, GError **error)
{
  if (!self->password_file) {
    *password = self->username ? copy_if_set(g_getenv(PASSWORD_VARIABLE)) : NULL;
    return TRUE;
  }
  g_autofree char *text = xpu_file_read_text(self->password_file, error);
  if (text && *g_strchomp(text) && !strchr(text, '\n') && strlen(text) <= G_MAXUINT16) {
    *password = g_steal_pointer(&text);
    return TRUE;
  }
  if (text)
    xpu_fail(error, XPU_ERROR_INVALID, "must have one line, which is the password.");
  g_prefix_error(error, "password-file %s: ", self->password_file);
  return FALSE;
}
