/* Makes Home Assistant's sensors of the counts in the lines of zones' and lines' events. */
#pragma once

#include <glib.h>

typedef struct XpuDiscovery XpuDiscovery;

typedef struct {
  const char *prefix, *topic, *status_topic;
  void (*retain)(gpointer data, const char *topic, const char *text);
  gpointer data;
} XpuDiscoveryOptions;

/* It retains a state with no counts, which sets the sensors of an earlier run to 0. */
XpuDiscovery *xpu_discovery_new(const XpuDiscoveryOptions *options);
void xpu_discovery_free(XpuDiscovery *discovery);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuDiscovery, xpu_discovery_free)

/* Any other @line is passed over. */
void xpu_discovery_see(XpuDiscovery *discovery, GBytes *line);
