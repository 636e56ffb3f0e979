/* Standard and high dynamic range: which light a frame's values stand for. */
#pragma once

#include <gst/video/video.h>

typedef enum { XPU_CURVE_SDR, XPU_CURVE_PQ, XPU_CURVE_HLG } XpuCurve;

/* All zero is what models are trained on: SDR with BT.709's primaries. It has no padding. */
typedef struct {
  XpuCurve curve;
  GstVideoColorPrimaries primaries; /* unknown for BT.709's */
  int peak;                         /* of PQ: the brightest that the video gets, in cd/m^2 */
} XpuLight;

XpuLight xpu_light_from_colorimetry(const GstVideoColorimetry *colorimetry);
/* Takes the peak from fixed @caps, if they tell it. */
void xpu_light_read_peak(XpuLight *light, const GstCaps *caps);
/* Makes the colorimetry of @info that of an HDR picture after tone mapping. SDR is left as it is. */
void xpu_light_label_as_sdr(GstVideoInfo *info);

/* Whether values change on the way. From one kind of SDR to another they do not. */
gboolean xpu_light_differs(const XpuLight *from, const XpuLight *to);
/* Appends the GLSL function "vec3 @name(vec3)", which takes red, green and blue from one to the other. */
void xpu_light_print_conversion(GString *source, const char *name, const XpuLight *from, const XpuLight *to);
