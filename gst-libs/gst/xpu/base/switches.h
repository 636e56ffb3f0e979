/* GST_XPU_DISABLE: a comma-separated list of things to do without, for finding faults. */
#pragma once

#include <glib.h>

typedef enum {
  XPU_SWITCH_COOPERATIVE_MATRIX = 1 << 0,
  XPU_SWITCH_FUSION = 1 << 1,
  XPU_SWITCH_TIMESTAMPS = 1 << 2,
  XPU_SWITCH_DMA_BUF = 1 << 3,
  XPU_SWITCH_LINEAR_BUFFERS = 1 << 4, /* so that linear dma-bufs take the path of tiled ones */
  XPU_SWITCH_HOST_IMPORT = 1 << 5,
  XPU_SWITCH_TUNING = 1 << 6,
  XPU_SWITCH_MATRIX_LAYOUT = 1 << 7,
  XPU_SWITCH_FP16_ARITHMETIC = 1 << 8,
  XPU_SWITCH_CUDA = 1 << 9,
  XPU_SWITCH_UPLOAD_QUEUE = 1 << 10,
  XPU_SWITCH_ONNXRUNTIME = 1 << 11, /* only as what device=auto takes */
  XPU_SWITCH_INT8 = 1 << 15,
} XpuSwitch;

static inline const GDebugKey *xpu_switch_names(guint *count)
{
  static const GDebugKey keys[] = {
      {"cooperative-matrix", XPU_SWITCH_COOPERATIVE_MATRIX},
      {"fusion", XPU_SWITCH_FUSION},
      {"timestamps", XPU_SWITCH_TIMESTAMPS},
      {"dma-buf", XPU_SWITCH_DMA_BUF},
      {"linear-buffers", XPU_SWITCH_LINEAR_BUFFERS},
      {"host-import", XPU_SWITCH_HOST_IMPORT},
      {"tuning", XPU_SWITCH_TUNING},
      {"matrix-order", XPU_SWITCH_MATRIX_LAYOUT},
      {"fp16-arithmetic", XPU_SWITCH_FP16_ARITHMETIC},
      {"int8", XPU_SWITCH_INT8},
      {"cuda", XPU_SWITCH_CUDA},
      {"upload-queue", XPU_SWITCH_UPLOAD_QUEUE},
      {"onnxruntime", XPU_SWITCH_ONNXRUNTIME},
  };
  *count = G_N_ELEMENTS(keys);
  return keys;
}

static inline gboolean xpu_switched_off(XpuSwitch which)
{
  guint count;
  const GDebugKey *keys = xpu_switch_names(&count);
  return (g_parse_debug_string(g_getenv("GST_XPU_DISABLE"), keys, count) & which) != 0;
}
