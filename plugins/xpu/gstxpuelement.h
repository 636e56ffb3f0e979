/* The base class of elements that use a device: it finds their runtime and device, and counts their stream.
 */
#pragma once

#include "gstxpuproperties.h"

#include "api/private.h"
#include "base/log.h"
#include "frames/memory-types.h"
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

/* Adds the two pad templates. */
void gst_xpu_element_class_add_pads(gpointer klass);

/* For an element that runs models: adds the properties provider and provider-options. */
void gst_xpu_element_class_add_provider(gpointer klass);

gboolean gst_xpu_element_open(GstXpuElement *self, GError **error);
/* With device=auto, a decoder that is plugged after the start decides on the GPU. The first function looks
 * for one, from any thread, and makes the element's caps that GPU's. The second is for the streaming thread,
 * before the first caps and with nothing queued: it stops the element and starts it there. It also waits
 * for the model of gst_xpu_element_await(). */
void gst_xpu_element_find_next_device(gpointer self);
gboolean gst_xpu_element_settle(gpointer self, GError **error);
/* These two are for the time between opening and stopping. */
XpuDevice *gst_xpu_element_device(gpointer self);
XpuStream *gst_xpu_element_stream(gpointer self);

/* From before starting until stopping: what runs its networks, or NULL for Vulkan. */
XpuProvider *gst_xpu_element_provider(gpointer self);
/* A provider may compile for minutes, and no change of state can be cancelled. So a model that is loaded at
 * the start is waited for only at the first caps. */
void gst_xpu_element_await(gpointer self, XpuModel *model);

/* From any thread, at any time: what the device can read or write, or the templates' caps while there is
 * none. */
GstCaps *gst_xpu_element_caps(gpointer self, gboolean writes);
gboolean gst_xpu_element_answer_context(gpointer self, GstPad *pad, GstQuery *query);
/* Notes that the stream has ended, or goes on again. The last to end has the final statistics posted. */
void gst_xpu_element_set_ended(gpointer self, gboolean has_ended);
/* An XpuDownloadCheck, which posts an error when it refuses. */
gboolean gst_xpu_element_check_download(GstElement *element, const XpuTransfer *transfer);
