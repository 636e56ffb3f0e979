#include "ir/layout.h"

#include "base/error.h"
#include "base/numbers.h"

XpuStore xpu_store_for(XpuType type, gboolean half)
{
  if (!xpu_type_is_float(type))
    return XPU_STORE_INT32;
  return half ? XPU_STORE_FLOAT16 : XPU_STORE_FLOAT32;
}

static XpuLayout make_layout(XpuStore store, const XpuShape *shape, int inner_axis, gint64 inner_room)
{
  XpuLayout layout = {.store = store, .shape = *shape, .inner_axis = inner_axis, .inner_room = inner_room};
  gint64 count = inner_room;
  for (int i = shape->rank - 1; i >= 0; i--) {
    layout.strides[i] = i == inner_axis ? 1 : count;
    count *= i == inner_axis ? 1 : shape->dims[i];
  }
  layout.bytes = xpu_round_up(MAX(count, 1) * xpu_store_bytes(store), 32);
  return layout;
}

XpuLayout xpu_layout_dense(XpuStore store, const XpuShape *shape)
{
  int axis = shape->rank - 1;
  while (axis > 0 && shape->dims[axis] == 1)
    axis--;
  return make_layout(store, shape, axis, axis < 0 ? 1 : shape->dims[axis]);
}

/* A picture's three channels take half a vector, and a single channel needs no padding. Bytes are
 * loaded two vectors at a time. */
gint64 xpu_layout_padded_length(XpuStore store, gint64 length)
{
  if (store == XPU_STORE_INT8 && length > XPU_LANES)
    return xpu_round_up(length, 2 * (gint64)XPU_LANES);
  return length == 1 ? 1 : xpu_round_up(length, length <= XPU_LANES / 2 ? XPU_LANES / 2 : XPU_LANES);
}

XpuLayout xpu_layout_padded(XpuStore store, const XpuShape *shape, int axis)
{
  g_assert(axis < shape->rank);
  if (axis < 0 || shape->dims[axis] == 1)
    return xpu_layout_dense(store, shape);
  return make_layout(store, shape, axis, xpu_layout_padded_length(store, shape->dims[axis]));
}

XpuLayout xpu_layout_slice(const XpuLayout *whole, int axis, gint64 start, gint64 length)
{
  XpuLayout slice = *whole;
  slice.shape.dims[axis] = length;
  slice.offset += start * whole->strides[axis];
  if (axis == whole->inner_axis)
    slice.inner_room = start + length == whole->shape.dims[axis] ? whole->inner_room - start : length;
  return slice;
}

/* Steps to the next element in row-major order, and returns its offset. */
static gint64 advance(const XpuLayout *layout, gint64 *position, gint64 offset)
{
  for (int i = layout->shape.rank - 1; i >= 0; i--) {
    if (++position[i] < layout->shape.dims[i])
      return offset + layout->strides[i];
    offset -= (position[i] - 1) * layout->strides[i];
    position[i] = 0;
  }
  return offset;
}

gboolean xpu_layout_pack(const XpuLayout *layout, const XpuTensor *tensor, void *memory, GError **error)
{
  gint64 position[XPU_MAX_RANK] = {0}, at = layout->offset;
  for (gint64 i = 0; i < tensor->count; i++, at = advance(layout, position, at)) {
    if (layout->store == XPU_STORE_FLOAT32)
      ((float *)memory)[at] = tensor->floats[i];
    else if (layout->store == XPU_STORE_FLOAT16)
      ((guint16 *)memory)[at] = xpu_half_from_float(tensor->floats[i]);
    else if (tensor->ints[i] >= G_MININT32 && tensor->ints[i] <= G_MAXINT32)
      ((gint32 *)memory)[at] = (gint32)tensor->ints[i];
    else
      return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                      "holds %" G_GINT64_FORMAT ", but the device computes integers in 32 bits",
                      tensor->ints[i]);
  }
  return TRUE;
}

XpuTensor *xpu_layout_unpack(const XpuLayout *layout, XpuType type, const void *memory)
{
  XpuTensor *tensor = xpu_tensor_new(type, &layout->shape);
  gint64 position[XPU_MAX_RANK] = {0}, at = layout->offset;
  for (gint64 i = 0; i < tensor->count; i++, at = advance(layout, position, at)) {
    if (layout->store == XPU_STORE_FLOAT32)
      tensor->floats[i] = ((const float *)memory)[at];
    else if (layout->store == XPU_STORE_FLOAT16)
      tensor->floats[i] = xpu_half_to_float(((const guint16 *)memory)[at]);
    else if (layout->store == XPU_STORE_INT8)
      tensor->floats[i] = ((const gint8 *)memory)[at];
    else
      tensor->ints[i] = ((const gint32 *)memory)[at];
  }
  return tensor;
}
