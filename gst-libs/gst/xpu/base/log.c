#include "base/log.h"

static const struct {
  const char *name, *description;
} CATEGORIES[XPU_N_LOG_CATEGORIES] = {
    [XPU_LOG_DEVICE] = {"xpudevice", "Devices, their drivers and quirks, and the choice among them"},
    [XPU_LOG_MODEL] = {"xpumodel", "Loading and compiling models, and the tiles of their kernels"},
    [XPU_LOG_DECODER] = {"xpudecoder", "The choice of a decoder, and its evidence"},
    [XPU_LOG_MEMORY] = {"xpumemory", "Pools of frames, and how each frame reaches the device"},
    [XPU_LOG_BATCH] = {"xpubatch", "Batch sizes and batches"},
    [XPU_LOG_QUEUE] = {"xpuqueue", "Runs on the GPU and the NPU"},
    [XPU_LOG_INFER] = {"xpuinfer", "The xpuinfer element"},
    [XPU_LOG_FILTER] = {"xpufilter", "The xpufilter element"},
    [XPU_LOG_OVERLAY] = {"xpuoverlay", "The xpuoverlay element"},
    [XPU_LOG_TRACK] = {"xputrack", "The xputrack element"},
    [XPU_LOG_EVENTS] = {"xpuevents", "The xpuevents element"},
    [XPU_LOG_JSON] = {"xpujson", "The xpujson element"},
    [XPU_LOG_RUNTIME] = {"xpuruntime", "The xpuruntime element"},
};

GstDebugCategory *xpu_log_category(XpuLogCategory category)
{
  static GstDebugCategory *categories[XPU_N_LOG_CATEGORIES];
  static gsize are_registered;
  if (g_once_init_enter(&are_registered)) {
    for (int i = 0; i < XPU_N_LOG_CATEGORIES; i++)
      GST_DEBUG_CATEGORY_INIT(categories[i], CATEGORIES[i].name, 0, CATEGORIES[i].description);
    g_once_init_leave(&are_registered, TRUE);
  }
  return categories[category];
}

GstDebugCategory *xpu_log_category_of(gpointer element)
{
  GstElementFactory *factory = gst_element_get_factory(element);
  for (XpuLogCategory i = 0; factory && i < XPU_N_LOG_CATEGORIES; i++)
    if (g_str_equal(CATEGORIES[i].name, GST_OBJECT_NAME(factory)))
      return xpu_log_category(i);
  return xpu_log_category(XPU_LOG_RUNTIME);
}
