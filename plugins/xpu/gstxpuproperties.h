/* Properties that are plain fields of an element, under its object lock. */
#pragma once

#include "base/lock.h"

#include <gst/gst.h>

#define GST_XPU_READY                                                                                        \
  (G_PARAM_READWRITE | G_PARAM_CONSTRUCT | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY)
#define GST_XPU_PLAYING                                                                                      \
  (G_PARAM_READWRITE | G_PARAM_CONSTRUCT | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING)
#define GST_XPU_OBJECT_LOCKED(self) XPU_LOCKED(GST_OBJECT_GET_LOCK(self))

/* The field has the C type of the property's values. */
typedef struct {
  gssize offset; /* from the element, so negative in its private data */
  GParamSpec *spec;
} GstXpuProperty;

/* Installs @properties, up to one with no spec. Their offsets count from @base. */
void gst_xpu_properties_install(gpointer klass, gssize base, const GstXpuProperty *properties);
/* Frees the strings and structures of all that were installed so. */
void gst_xpu_properties_clear(GObject *object);
/* Gives a property its @earlier value again, and notifies, unless it has been set since it was @rejected. */
void gst_xpu_property_revert(gpointer self, const char *name, const GValue *rejected, const GValue *earlier);
