#pragma once

#include <gst/xpu/xpu.h>

/* Has the xpuruntime elements of the @stream's pipeline that report on @runtime post its statistics now. */
void gst_xpu_post_final_stats(GstElement *stream, GstXpuRuntime *runtime);
/* Whether it is an xpuoverlay with style=blur. */
gboolean gst_xpu_element_hides_objects(GstElement *element);

GST_ELEMENT_REGISTER_DECLARE(xpuevents);
GST_ELEMENT_REGISTER_DECLARE(xpufilter);
GST_ELEMENT_REGISTER_DECLARE(xpuruntime);
GST_ELEMENT_REGISTER_DECLARE(xpuinfer);
GST_ELEMENT_REGISTER_DECLARE(xpujson);
GST_ELEMENT_REGISTER_DECLARE(xpuoverlay);
GST_ELEMENT_REGISTER_DECLARE(xputrack);
