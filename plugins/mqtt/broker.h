/* Where a broker is, and how to be let in. No message from here holds a password. */
#pragma once

#include <glib.h>

/* As the user gives them. An empty string is the same as none. */
typedef struct {
  char *uri, *username, *password_file, *client_id;
  char *ca_file, *cert_file, *key_file;
  gboolean verifies;
} XpuBrokerOptions;

typedef struct {
  char *host;
  int port;
  char *name; /* "host:port", for messages */
  gboolean uses_tls, verifies;
  char *client_id;
  char *username, *password_file, *ca_file, *cert_file, *key_file; /* or NULL */
} XpuBroker;

/* Checks the options and their files, and needs no network. */
XpuBroker *xpu_broker_new(const XpuBrokerOptions *options, GError **error);
void xpu_broker_free(XpuBroker *broker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuBroker, xpu_broker_free)

/* Reads it anew, so that it can be changed without a restart. *@password is NULL when there is none. */
gboolean xpu_broker_read_password(const XpuBroker *broker, char **password, GError **error);
/* Whether the @topic in a @property can be published to, with room for levels below it. */
gboolean xpu_broker_check_topic(const char *property, const char *topic, GError **error);
