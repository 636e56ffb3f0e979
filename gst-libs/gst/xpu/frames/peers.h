/* Reaching the libraries and objects of other GStreamer plugins, with no link to them. */
#pragma once

#include <gst/gst.h>

typedef struct {
  const char *name;
  gpointer address; /* of a pointer to a function */
} XpuSymbol;

/* Fills in each of @symbols, up to one with no name. The library stays loaded. */
gboolean xpu_peers_load(const char *library, const XpuSymbol *symbols, GError **error);

/* Asks the peer of the element's @pad for a context of @type. NULL when there is none. */
GstContext *xpu_peers_find_context(GstElement *element, const char *pad, const char *type);
/* The object in a @field of that context. */
GstObject *xpu_peers_find_object(GstElement *element, const char *pad, const char *type, const char *field);
