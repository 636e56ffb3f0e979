#include "gstxpuelements.h"

#include "analytics/marks.h"
#include "base/log.h"
#include "gate/stillness.h"

static gboolean plugin_init(GstPlugin *plugin)
{
  xpu_log_category(XPU_LOG_DEVICE); /* so that --gst-debug-help lists them all */
  xpu_marks_register();
  xpu_stillness_register();
  gboolean registered = GST_ELEMENT_REGISTER(xpuinfer, plugin);
  registered &= GST_ELEMENT_REGISTER(xpuevents, plugin);
  registered &= GST_ELEMENT_REGISTER(xpufilter, plugin);
  registered &= GST_ELEMENT_REGISTER(xpujson, plugin);
  registered &= GST_ELEMENT_REGISTER(xpuoverlay, plugin);
  registered &= GST_ELEMENT_REGISTER(xpuruntime, plugin);
  registered &= GST_ELEMENT_REGISTER(xputrack, plugin);
  return registered;
}

#define PACKAGE "gst-xpu"
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, xpu, "Neural networks on any Vulkan GPU", plugin_init,
                  XPU_VERSION, "LGPL", PACKAGE, "Unknown package origin")
