/* The base class of elements that use a device: it finds their runtime and device, counts their stream, and
 * stores their properties. */
#pragma once

#include "frames/caps.h"
#include "private.h"
#include "runtime/stream.h"

#define GST_TYPE_XPU_ELEMENT (gst_xpu_element_get_type())
G_DECLARE_DERIVABLE_TYPE(GstXpuElement, gst_xpu_element, GST, XPU_ELEMENT, GstElement)

struct _GstXpuElementClass {
  GstElementClass parent_class;

  /* Between READY and PAUSED. Starting calls gst_xpu_element_open(), after what needs no device. Stopping
   * also follows a start that failed. */
  gboolean (*start)(GstXpuElement *self, GError **error);
  void (*stop)(GstXpuElement *self);
  /* When it has opened a device, and with NULL after it has stopped. */
  void (*set_device)(GstXpuElement *self, XpuDevice *device);
};

#define GST_XPU_READY (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY)
#define GST_XPU_PLAYING (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING)

/* Installs properties, up to a NULL, that are only stored. Read them with g_object_get(). */
void gst_xpu_element_class_add_properties(gpointer klass, GParamSpec *const *specs);
/* Gives a property its @earlier value again, and notifies, unless it has been set since it was @rejected. */
void gst_xpu_element_revert_property(gpointer self, const char *name, const GValue *rejected,
                                     const GValue *earlier);
/* Adds the two pad templates, for XPU_FRAME_CAPS. */
void gst_xpu_element_class_add_pads(gpointer klass);

gboolean gst_xpu_element_open(GstXpuElement *self, GError **error);
/* These two are for the time between opening and stopping. */
XpuDevice *gst_xpu_element_device(gpointer self);
XpuStream *gst_xpu_element_stream(gpointer self);

/* From any thread, at any time: what the device can read or write, or the templates' caps while there is
 * none. */
GstCaps *gst_xpu_element_caps(gpointer self, gboolean writes);
gboolean gst_xpu_element_answer_context(gpointer self, GstQuery *query);
/* Notes that the stream has ended, or goes on again. The last to end has the final statistics posted. */
void gst_xpu_element_set_ended(gpointer self, gboolean has_ended);
/* An XpuDownloadCheck, which posts an error when it refuses. */
gboolean gst_xpu_element_check_download(GstElement *element, const XpuPassage *passage);
