/* The channel's calls for tensors, which only add strides to its calls for bytes. */
#include "api/private.h"
#include "base/error.h"

enum { ROW_ALIGNMENT = 16 };

typedef struct {
  const gsize *dims;
  guint rank;
  gsize element_size;
} Shape;

/* Sets *@bytes to how far the strides reach, and *@dense to the size with no gaps. */
static gboolean measure(const Shape *shape, const gsize *strides, gsize *bytes, gsize *dense, GError **error)
{
  gsize last = 0, count = 1, reach;
  gboolean fits = shape->element_size > 0;
  for (guint i = 0; fits && i < shape->rank; i++)
    fits = shape->dims[i] > 0 && g_size_checked_mul(&count, count, shape->dims[i]) &&
           g_size_checked_mul(&reach, shape->dims[i] - 1, strides[i]) &&
           g_size_checked_add(&last, last, reach);
  return (fits && g_size_checked_add(&last, last, 1) &&
          g_size_checked_mul(bytes, last, shape->element_size) &&
          g_size_checked_mul(dense, count, shape->element_size)) ||
         xpu_fail(error, XPU_ERROR_INVALID, "the tensor is empty, or too large to address");
}

static gboolean lay_out(const Shape *shape, gsize *strides, gsize *bytes, GError **error)
{
  gsize stride = 1, dense;
  gboolean fits = TRUE;
  for (guint i = shape->rank; i-- > 0;) {
    strides[i] = stride;
    fits = fits && g_size_checked_mul(&stride, stride, shape->dims[i]) && stride < G_MAXSIZE / 2;
    while (i > 0 && i == shape->rank - 1 && stride * shape->element_size % ROW_ALIGNMENT)
      stride++;
  }
  return measure(shape, strides, bytes, &dense, error) &&
         ((fits && g_size_checked_mul(bytes, stride, shape->element_size)) ||
          xpu_fail(error, XPU_ERROR_INVALID, "the tensor is too large to address"));
}

/* Between @strided and @dense, from @axis inwards. Returns where @dense goes on. */
static char *copy_elements(const Shape *shape, const gsize *strides, guint axis, char *strided, char *dense,
                           gboolean to_dense)
{
  gboolean is_row = axis + 1 == shape->rank && strides[axis] == 1;
  if (is_row || axis == shape->rank) {
    gsize bytes = shape->element_size * (is_row ? shape->dims[axis] : 1);
    memcpy(to_dense ? dense : strided, to_dense ? strided : dense, bytes);
    return dense + bytes;
  }
  for (gsize i = 0; i < shape->dims[axis]; i++)
    dense = copy_elements(shape, strides, axis + 1, strided + i * strides[axis] * shape->element_size, dense,
                          to_dense);
  return dense;
}

static gpointer allocate(gsize bytes, GError **error)
{
  gpointer memory = g_try_malloc0(bytes);
  if (!memory)
    xpu_fail(error, XPU_ERROR_INVALID, "the host has no room for a tensor of %" G_GSIZE_FORMAT " bytes",
             bytes);
  return memory;
}

GstXpuBuffer *gst_xpu_channel_empty_tensor(GstXpuChannel *channel, const gsize *dims, guint rank,
                                           gsize element_size, gsize *strides, GError **error)
{
  g_return_val_if_fail(!rank || (dims != NULL && strides != NULL), NULL);
  gsize bytes = 0;
  return lay_out(&(Shape){dims, rank, element_size}, strides, &bytes, error)
             ? gst_xpu_channel_empty(channel, bytes, error)
             : NULL;
}

GstXpuBuffer *gst_xpu_channel_create_tensor(GstXpuChannel *channel, gconstpointer data, const gsize *dims,
                                            guint rank, gsize element_size, gsize *strides, GError **error)
{
  g_return_val_if_fail(data != NULL && (!rank || (dims != NULL && strides != NULL)), NULL);
  Shape shape = {dims, rank, element_size};
  gsize bytes = 0;
  g_autofree char *strided = lay_out(&shape, strides, &bytes, error) ? allocate(bytes, error) : NULL;
  if (!strided)
    return NULL;
  copy_elements(&shape, strides, 0, strided, (char *)data, FALSE);
  return gst_xpu_channel_create(channel, strided, bytes, error);
}

GBytes *gst_xpu_channel_read_tensor(GstXpuChannel *channel, GstXpuBuffer *buffer, const gsize *dims,
                                    const gsize *strides, guint rank, gsize element_size, GError **error)
{
  g_return_val_if_fail(buffer != NULL && (!rank || (dims != NULL && strides != NULL)), NULL);
  Shape shape = {dims, rank, element_size};
  gsize bytes = 0, dense_bytes = 0;
  g_autoptr(GstXpuBuffer) reached = measure(&shape, strides, &bytes, &dense_bytes, error)
                                        ? gst_xpu_buffer_new_view(buffer, 0, bytes, error)
                                        : NULL;
  g_autoptr(GBytes) strided = reached ? gst_xpu_channel_read(channel, reached, error) : NULL;
  char *dense = strided ? allocate(dense_bytes, error) : NULL;
  if (!dense)
    return NULL;
  copy_elements(&shape, strides, 0, (char *)g_bytes_get_data(strided, NULL), dense, TRUE);
  return g_bytes_new_take(dense, dense_bytes);
}
