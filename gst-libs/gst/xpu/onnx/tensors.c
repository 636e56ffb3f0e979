/* ONNX's tensor messages, to and from XpuTensor. */
#include "base/error.h"
#include "base/file.h"
#include "base/headroom.h"
#include "base/numbers.h"
#include "ir/fold.h"
#include "onnx/file.h"
#include "onnx/parse.h"

static const int DATA_TYPES[] = {
    [XPU_TYPE_FLOAT32] = 1,  [XPU_TYPE_UINT8] = 2,    [XPU_TYPE_INT8] = 3,  [XPU_TYPE_UINT16] = 4,
    [XPU_TYPE_INT16] = 5,    [XPU_TYPE_INT32] = 6,    [XPU_TYPE_INT64] = 7, [XPU_TYPE_BOOL] = 9,
    [XPU_TYPE_FLOAT16] = 10, [XPU_TYPE_FLOAT64] = 11,
};

gboolean xpu_onnx_type(gint64 data_type, XpuType *type, GError **error)
{
  static const char *const others[] = {[8] = "string", [12] = "uint32", [13] = "uint64", [16] = "bfloat16"};
  for (guint i = 0; i < G_N_ELEMENTS(DATA_TYPES); i++)
    if (DATA_TYPES[i] == data_type) {
      *type = i;
      return TRUE;
    }
  if ((guint64)data_type < G_N_ELEMENTS(others) && others[data_type])
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "has the type %s, which is not supported",
                    others[data_type]);
  return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                  "has ONNX's type %" G_GINT64_FORMAT ", which is not supported", data_type);
}

int xpu_onnx_data_type(XpuType type)
{
  return DATA_TYPES[type];
}

static gsize count_typed_data(const Xpu__Pb__Tensor *proto, XpuType type)
{
  switch (type) {
  case XPU_TYPE_FLOAT32: return proto->n_float_data;
  case XPU_TYPE_FLOAT64: return proto->n_double_data;
  case XPU_TYPE_INT64: return proto->n_int64_data;
  default: return proto->n_int32_data;
  }
}

static void read_typed_data(const Xpu__Pb__Tensor *proto, XpuTensor *tensor)
{
  switch (tensor->type) {
  case XPU_TYPE_FLOAT32: xpu_tensor_read_raw(tensor, proto->float_data); break;
  case XPU_TYPE_FLOAT64: xpu_tensor_read_raw(tensor, proto->double_data); break;
  case XPU_TYPE_INT64: xpu_tensor_read_raw(tensor, proto->int64_data); break;
  case XPU_TYPE_FLOAT16:
    for (gint64 i = 0; i < tensor->count; i++)
      tensor->floats[i] = xpu_half_to_float(proto->int32_data[i]);
    break;
  default:
    for (gint64 i = 0; i < tensor->count; i++)
      tensor->ints[i] = xpu_wrap_int(tensor->type, proto->int32_data[i]);
  }
}

static gboolean read_header(const Xpu__Pb__Tensor *proto, XpuType *type, XpuShape *shape, GError **error)
{
  *shape = (XpuShape){.rank = (int)MIN(proto->n_dims, XPU_MAX_RANK)};
  for (int i = 0; i < shape->rank; i++)
    shape->dims[i] = proto->dims[i];
  if (!xpu_onnx_type(proto->data_type, type, error))
    return FALSE;
  if (proto->n_dims > XPU_MAX_RANK)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "has more than %d dimensions", XPU_MAX_RANK);
  if (!xpu_shape_is_valid(shape))
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "has a negative dimension, or over %" G_GINT64_FORMAT " elements", XPU_MAX_ELEMENTS);
  gsize count = xpu_shape_count(shape);
  return xpu_external_holds(proto) ||
         (proto->raw_data.len ? proto->raw_data.len == count * xpu_type_info(*type)->bytes
                              : count_typed_data(proto, *type) == count) ||
         xpu_fail(error, XPU_ERROR_INVALID, "has data that does not fit its shape %s",
                  xpu_shape_text(shape).text);
}

static void read_data(const Xpu__Pb__Tensor *proto, XpuTensor *tensor)
{
  if (proto->raw_data.len)
    xpu_tensor_read_raw(tensor, proto->raw_data.data);
  else
    read_typed_data(proto, tensor);
}

XpuTensor *xpu_onnx_constant(const XpuOnnx *onnx, XpuIr *ir, const Xpu__Pb__Tensor *proto)
{
  XpuType type = XPU_TYPE_FLOAT32;
  XpuShape shape;
  if (ir->error || !read_header(proto, &type, &shape, &ir->error))
    return NULL;
  gint64 size = xpu_shape_count(&shape) * xpu_type_info(type)->bytes;
  g_autoptr(GBytes) external =
      xpu_external_holds(proto) ? xpu_external_read(onnx->external, proto, size, &ir->error) : NULL;
  XpuTensor *tensor = ir->error ? NULL : xpu_fold_new_tensor(ir, type, &shape);
  if (tensor && external)
    xpu_tensor_read_raw(tensor, g_bytes_get_data(external, NULL));
  else if (tensor)
    read_data(proto, tensor);
  return tensor;
}

static XpuTensor *read_lone_tensor(const Xpu__Pb__Tensor *proto, GError **error)
{
  XpuType type = XPU_TYPE_FLOAT32;
  XpuShape shape;
  if (!proto || !proto->has_data_type || xpu_external_holds(proto)) {
    xpu_fail(error, XPU_ERROR_INVALID, "is not an ONNX tensor with its data inside");
    return NULL;
  }
  if (!read_header(proto, &type, &shape, error))
    return NULL;
  XpuTensor *tensor = xpu_tensor_try_new(type, &shape);
  if (tensor)
    read_data(proto, tensor);
  else
    xpu_fail(error, XPU_ERROR_UNSUPPORTED, XPU_NEEDS_MEMORY);
  return tensor;
}

XpuTensor *xpu_onnx_load_tensor(const char *path, GError **error)
{
  g_autoptr(GBytes) bytes = xpu_file_read(path, error);
  if (!bytes)
    return NULL;
  gsize size;
  const void *data = g_bytes_get_data(bytes, &size);
  XpuParser parser = xpu_parser_for((gint64)size);
  Xpu__Pb__Tensor *proto = xpu_parser_unpack(&parser, &xpu__pb__tensor__descriptor, data, size);
  XpuTensor *tensor = xpu_parser_check(&parser, error) ? read_lone_tensor(proto, error) : NULL;
  xpu_parser_free_message(proto);
  return tensor;
}

gboolean xpu_onnx_save_tensor(const char *path, const char *name, const XpuTensor *tensor, GError **error)
{
  g_autoptr(GBytes) raw = xpu_tensor_to_raw(tensor);
  g_autoptr(GError) cause = NULL;
  Xpu__Pb__Tensor proto = XPU__PB__TENSOR__INIT;
  proto.name = (char *)name;
  proto.n_dims = tensor->shape.rank;
  proto.dims = (gint64 *)tensor->shape.dims;
  proto.has_data_type = proto.has_raw_data = TRUE;
  proto.data_type = DATA_TYPES[tensor->type];
  proto.raw_data.data = (guint8 *)g_bytes_get_data(raw, &proto.raw_data.len);
  g_autofree guint8 *packed = g_malloc(xpu__pb__tensor__get_packed_size(&proto));
  gsize size = xpu__pb__tensor__pack(&proto, packed);
  return g_file_set_contents(path, (const char *)packed, (gssize)size, &cause) ||
         xpu_fail(error, XPU_ERROR_FILE, "cannot be written: %s", cause->message);
}
