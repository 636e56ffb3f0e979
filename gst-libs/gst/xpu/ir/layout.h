/* How a tensor lies in device memory. */
#pragma once

#include "ir/tensor.h"

/* Kernels handle this many neighbouring elements at once: 16 bytes of fp16. */
#define XPU_LANES 8

/* The least that fp16 rounds to infinity. */
#define XPU_HALF_OVERFLOW 65520

/* Every integer type, and bool, is an int32 on the device. Bytes hold the floats of a quantised model that
 * are whole numbers in their range, and never a model's input or output. */
typedef enum { XPU_STORE_FLOAT32, XPU_STORE_FLOAT16, XPU_STORE_INT32, XPU_STORE_INT8 } XpuStore;

/* Offsets and strides count elements. */
typedef struct {
  XpuStore store;
  XpuShape shape;
  gint64 offset, strides[XPU_MAX_RANK];
  gint64 bytes;      /* of the memory that the tensor is in, or is a slice of; a multiple of 32 */
  int inner_axis;    /* the one with a stride of 1; -1 for a scalar */
  gint64 inner_room; /* elements along the inner axis that are this tensor's to write, padding included */
} XpuLayout;

static inline int xpu_store_bytes(XpuStore store)
{
  if (store == XPU_STORE_INT8)
    return 1;
  return store == XPU_STORE_FLOAT16 ? 2 : 4;
}

/* Without the padding. */
static inline gint64 xpu_layout_content_bytes(const XpuLayout *layout)
{
  return xpu_shape_count(&layout->shape) * xpu_store_bytes(layout->store);
}

XpuStore xpu_store_for(XpuType type, gboolean half);

/* Row-major, with no gaps. */
XpuLayout xpu_layout_dense(XpuStore store, const XpuShape *shape);
gint64 xpu_layout_padded_length(XpuStore store, gint64 length);
/* With @axis innermost, and padded for vector access. The padding holds no particular value. */
XpuLayout xpu_layout_padded(XpuStore store, const XpuShape *shape, int axis);
XpuLayout xpu_layout_slice(const XpuLayout *whole, int axis, gint64 start, gint64 length);

/* Writes the tensor's elements into @memory, and leaves the padding. Fails on an integer beyond 32 bits. */
gboolean xpu_layout_pack(const XpuLayout *layout, const XpuTensor *tensor, void *memory, GError **error);
XpuTensor *xpu_layout_unpack(const XpuLayout *layout, XpuType type, const void *memory);
