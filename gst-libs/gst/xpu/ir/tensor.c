#include "ir/tensor.h"

#include "base/headroom.h"
#include "base/numbers.h"

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

const XpuTypeInfo *xpu_type_info(XpuType type)
{
  static const XpuTypeInfo types[] = {
      [XPU_TYPE_FLOAT32] = {"float32", 4, TRUE, TRUE}, [XPU_TYPE_FLOAT16] = {"float16", 2, TRUE, TRUE},
      [XPU_TYPE_FLOAT64] = {"float64", 8, TRUE, TRUE}, [XPU_TYPE_INT64] = {"int64", 8, FALSE, TRUE},
      [XPU_TYPE_INT32] = {"int32", 4, FALSE, TRUE},    [XPU_TYPE_INT16] = {"int16", 2, FALSE, TRUE},
      [XPU_TYPE_INT8] = {"int8", 1, FALSE, TRUE},      [XPU_TYPE_UINT16] = {"uint16", 2, FALSE, FALSE},
      [XPU_TYPE_UINT8] = {"uint8", 1, FALSE, FALSE},   [XPU_TYPE_BOOL] = {"bool", 1, FALSE, FALSE},
  };
  return &types[type];
}

gboolean xpu_shape_is_valid(const XpuShape *shape)
{
  gint64 count = 1;
  if (shape->rank < 0 || shape->rank > XPU_MAX_RANK)
    return FALSE;
  for (int i = 0; i < shape->rank; i++) {
    if (shape->dims[i] < 0 || shape->dims[i] > XPU_MAX_ELEMENTS / count)
      return FALSE;
    count *= MAX(shape->dims[i], 1);
  }
  return TRUE;
}

gboolean xpu_shape_equal(const XpuShape *a, const XpuShape *b)
{
  return a->rank == b->rank && !memcmp(a->dims, b->dims, a->rank * sizeof *a->dims);
}

gint64 xpu_shape_product(const XpuShape *shape, int first, int end)
{
  gint64 product = 1;
  for (int i = first; i < end; i++)
    product *= shape->dims[i];
  return product;
}

gint64 xpu_shape_count(const XpuShape *shape)
{
  return xpu_shape_product(shape, 0, shape->rank);
}

gboolean xpu_shape_broadcast(const XpuShape *a, const XpuShape *b, XpuShape *result)
{
  XpuShape both = {.rank = MAX(a->rank, b->rank)};
  for (int i = 1; i <= both.rank; i++) {
    gint64 x = i <= a->rank ? a->dims[a->rank - i] : 1, y = i <= b->rank ? b->dims[b->rank - i] : 1;
    if (x != y && x != 1 && y != 1)
      return FALSE;
    both.dims[both.rank - i] = x == 1 ? y : x;
  }
  *result = both;
  return TRUE;
}

gboolean xpu_shape_next(const XpuShape *shape, gint64 *position)
{
  for (int i = shape->rank - 1; i >= 0; i--) {
    if (++position[i] < shape->dims[i])
      return TRUE;
    position[i] = 0;
  }
  return FALSE;
}

XpuShapeText xpu_shape_text(const XpuShape *shape)
{
  XpuShapeText result = {"["};
  for (int i = 0; i < shape->rank; i++) {
    char dim[24] = "?";
    if (shape->dims[i] >= 0)
      g_snprintf(dim, sizeof dim, "%" G_GINT64_FORMAT, shape->dims[i]);
    g_strlcat(result.text, i ? ", " : "", sizeof result.text);
    g_strlcat(result.text, dim, sizeof result.text);
  }
  g_strlcat(result.text, "]", sizeof result.text);
  return result;
}

gint64 xpu_tensor_bytes(XpuType type, const XpuShape *shape)
{
  return MAX(xpu_shape_count(shape), 1) * (gint64)(xpu_type_is_float(type) ? sizeof(float) : sizeof(gint64));
}

static XpuTensor *wrap(XpuType type, const XpuShape *shape, gpointer elements)
{
  XpuTensor *tensor = g_atomic_rc_box_new0(XpuTensor);
  *tensor = (XpuTensor){type, *shape, xpu_shape_count(shape), .floats = elements};
  return tensor;
}

XpuTensor *xpu_tensor_new(XpuType type, const XpuShape *shape)
{
  return wrap(type, shape, g_malloc0(xpu_tensor_bytes(type, shape)));
}

XpuTensor *xpu_tensor_try_new(XpuType type, const XpuShape *shape)
{
  gint64 bytes = xpu_tensor_bytes(type, shape);
  gpointer elements = xpu_headroom_check(bytes) ? g_try_malloc0(bytes) : NULL;
  return elements ? wrap(type, shape, elements) : NULL;
}

XpuTensor *xpu_tensor_ref(XpuTensor *tensor)
{
  return g_atomic_rc_box_acquire(tensor);
}

static void tensor_clear(gpointer tensor)
{
  g_free(((XpuTensor *)tensor)->floats);
}

void xpu_tensor_unref(XpuTensor *tensor)
{
  if (tensor)
    g_atomic_rc_box_release_full(tensor, tensor_clear);
}

void xpu_tensor_set(XpuTensor *tensor, gint64 at, double value)
{
  if (xpu_type_is_float(tensor->type))
    tensor->floats[at] = (float)value;
  else if (fabs(value) < 0x1p63)
    tensor->ints[at] = (gint64)value;
  else
    tensor->ints[at] = value > 0 ? G_MAXINT64 : G_MININT64;
}

XpuTensor *xpu_tensor_crop(const XpuTensor *tensor, const gint64 *lengths)
{
  XpuShape shape = tensor->shape;
  gint64 position[XPU_MAX_RANK] = {0};
  for (int i = 0; i < shape.rank; i++)
    shape.dims[i] = CLAMP(lengths[i], 0, shape.dims[i]);
  XpuTensor *part = xpu_tensor_new(tensor->type, &shape);
  for (gint64 i = 0; i < part->count; i++, xpu_shape_next(&shape, position)) {
    gint64 at = 0;
    for (int axis = 0; axis < shape.rank; axis++)
      at = at * tensor->shape.dims[axis] + position[axis];
    if (xpu_type_is_float(part->type))
      part->floats[i] = tensor->floats[at];
    else
      part->ints[i] = tensor->ints[at];
  }
  return part;
}

void xpu_tensor_read_raw(XpuTensor *tensor, const void *raw)
{
  const XpuTypeInfo *info = xpu_type_info(tensor->type);
  int unused_bits = 64 - 8 * info->bytes;
  if (tensor->type == XPU_TYPE_FLOAT32 && tensor->count) {
    memcpy(tensor->floats, raw, tensor->count * sizeof(float));
    return;
  }
  for (gint64 i = 0; i < tensor->count; i++) {
    union {
      guint64 bits;
      double real;
    } element = {0};
    memcpy(&element, (const char *)raw + i * info->bytes, info->bytes);
    if (info->is_float)
      tensor->floats[i] = info->bytes == 2 ? xpu_half_to_float(element.bits) : (float)element.real;
    else if (info->is_signed)
      tensor->ints[i] = (gint64)(element.bits << unused_bits) >> unused_bits;
    else
      tensor->ints[i] = tensor->type == XPU_TYPE_BOOL ? element.bits != 0 : (gint64)element.bits;
  }
}

GBytes *xpu_tensor_to_raw(const XpuTensor *tensor)
{
  gsize bytes = xpu_type_info(tensor->type)->bytes;
  if (tensor->type == XPU_TYPE_FLOAT32)
    return g_bytes_new(tensor->floats, tensor->count * bytes);
  char *raw = g_malloc_n(MAX(tensor->count, 1), bytes);
  for (gint64 i = 0; i < tensor->count; i++) {
    union {
      gint64 bits;
      double real;
    } element;
    if (tensor->type == XPU_TYPE_FLOAT64)
      element.real = tensor->floats[i];
    else
      element.bits =
          tensor->type == XPU_TYPE_FLOAT16 ? xpu_half_from_float(tensor->floats[i]) : tensor->ints[i];
    memcpy(raw + i * bytes, &element, bytes);
  }
  return g_bytes_new_take(raw, tensor->count * bytes);
}
