#include "gstxpuerror.h"

#include "base/error.h"
#include "base/log.h"

#define GST_CAT_DEFAULT xpu_log_category_of(element)

void gst_xpu_post_error(GstElement *element, const GError *error)
{
  static const struct {
    GQuark (*domain)(void);
    int code;
  } codes[] = {
      [XPU_ERROR_FILE] = {gst_resource_error_quark, GST_RESOURCE_ERROR_OPEN_READ},
      [XPU_ERROR_INVALID] = {gst_stream_error_quark, GST_STREAM_ERROR_FORMAT},
      [XPU_ERROR_UNSUPPORTED] = {gst_stream_error_quark, GST_STREAM_ERROR_NOT_IMPLEMENTED},
      [XPU_ERROR_DEVICE] = {gst_resource_error_quark, GST_RESOURCE_ERROR_FAILED},
      [XPU_ERROR_BUDGET] = {gst_resource_error_quark, GST_RESOURCE_ERROR_NO_SPACE_LEFT},
  };
  g_assert(error->domain == XPU_ERROR);
  if (error->code == XPU_ERROR_CANCELLED && GST_STATE_TARGET(element) < GST_STATE_PAUSED)
    return; /* It was stopped while a model compiled. */
  int kind = error->code < (int)G_N_ELEMENTS(codes) ? error->code : XPU_ERROR_DEVICE;
  GST_WARNING_OBJECT(element, "error: %s", error->message); /* at the level of GStreamer's own */
  gst_element_message_full(element, GST_MESSAGE_ERROR, codes[kind].domain(), codes[kind].code,
                           g_utf8_make_valid(error->message, -1), NULL, __FILE__, G_STRFUNC, __LINE__);
}

void gst_xpu_post_warning(gpointer element, const char *format, ...)
{
  va_list args;
  va_start(args, format);
  g_autofree char *text = g_strdup_vprintf(format, args);
  va_end(args);
  GST_WARNING_OBJECT(element, "warning: %s", text);
  gst_element_message_full(element, GST_MESSAGE_WARNING, GST_STREAM_ERROR, GST_STREAM_ERROR_FAILED,
                           g_utf8_make_valid(text, -1), NULL, __FILE__, G_STRFUNC, __LINE__);
}
