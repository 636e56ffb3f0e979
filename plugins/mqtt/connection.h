/* One connection to a broker, from its start to its loss. It is all that calls libmosquitto's client, and one
 * thread uses it.
 *
 * Its errors are XPU_ERROR_INVALID when the settings are wrong, and XPU_ERROR_BUSY when the broker is away.
 */
#pragma once

#include "broker.h"

#include <gst/gst.h>

GST_DEBUG_CATEGORY_EXTERN(xpu_mqtt_debug);

typedef struct XpuConnection XpuConnection;

typedef struct {
  const char *will_topic, *will; /* retained, and published however the connection ends */
  /* The broker has taken the message that had this @id, or else gives a @refusal. */
  void (*answered)(gpointer data, int id, const char *refusal);
  gpointer data;
} XpuConnectionOptions;

/* It blocks for as long as the system takes to look the host up and to reach it. */
XpuConnection *xpu_connection_open(const XpuBroker *broker, const XpuConnectionOptions *options,
                                   GError **error);
void xpu_connection_free(XpuConnection *connection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuConnection, xpu_connection_free)

/* Waits until the broker or the descriptor @wake has something to read, for a second at most, and deals with
 * the broker. */
gboolean xpu_connection_turn(XpuConnection *connection, int wake, GError **error);
/* Whether the broker has let it in, which publishing needs. */
gboolean xpu_connection_is_accepted(const XpuConnection *connection);
/* At QoS 1. Sets *@id before any answer, which may come at once. */
gboolean xpu_connection_publish(XpuConnection *connection, const char *topic, GBytes *payload,
                                gboolean retained, int *id, GError **error);
