/* A model that takes a picture, specialised for one size. Its other inputs are recurrent state, which its
 * last outputs give for the next frame, or Robust Video Matting's downsample ratio. */
#pragma once

#include "runtime/library.h"
#include "vision/preprocess.h"

enum { XPU_MAX_FIT_PORTS = 32 };

/* Where the pixels of an output are, in its row-major elements. */
typedef struct {
  gint64 width, height, channels;
  gint64 x_stride, y_stride, channel_stride;
} XpuPictureLayout;

typedef struct {
  guint picture; /* which input */
  gint64 width, height, channels;
  guint n_inputs;
  XpuShape shapes[XPU_MAX_FIT_PORTS];
  int sources[XPU_MAX_FIT_PORTS]; /* for each input: the output that is its next state, or -1 */
  float ratio;                    /* for the input that is neither */
} XpuFit;

/* The picture as the file declares it, with -1 for a size that is open. */
gboolean xpu_fit_declared(const XpuNetwork *network, XpuFit *fit, GError **error);
/* Specialises @network, whatever size it declares. */
gboolean xpu_fit_resize(XpuNetwork *network, XpuFit *fit, gint64 width, gint64 height, GError **error);
/* The first output, other than state, that is a picture of 1 or 3 channels, or a @matte of 1 or 2. */
gboolean xpu_fit_find_picture(const XpuNetwork *network, const XpuFit *fit, gboolean matte, guint *output,
                              XpuPictureLayout *layout, GError **error);
/* From a @network that was last specialised for @fit, whose picture the @steps make. The caller gets a
 * reference to its shared model too. */
XpuModel *xpu_fit_compile(XpuNetwork *network, const XpuFit *fit, const XpuPreprocessing *steps,
                          XpuDevice *device, XpuPrecision precision, GError **error);
