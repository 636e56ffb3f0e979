#include "decoders/tensors.h"

#include "analytics/metadata.h"
#include "base/orientation.h"
#include "decoders/modelinfo-options.h"

#include <gst/analytics/analytics.h>
#include <math.h>

/* Upstream's decoders know nothing of the model's size or of a letterbox, so boxes are moved to the frame. */
typedef enum {
  NO_BOXES,
  CENTRES_IN_PIXELS, /* [1, fields, N] */
  XYXY_IN_FRACTIONS, /* [1, N, 4] */
  YXYX_IN_FRACTIONS,
} Boxes;

typedef struct {
  GQuark id;
  XpuType type;
  XpuShape shape; /* with -1 where it is dynamic */
  guint shape_output;
  gboolean is_column_major, has_section;
  Boxes boxes;
} Tensor;

struct XpuTensorGroup {
  char *id; /* may be NULL */
  guint count;
  Tensor tensors[];
};

/* What onnxinference calls the outputs of TensorFlow's detectors, up to 1.26 and after. */
static const struct {
  const char *prefix, *old_id, *id;
} SSD_TENSORS[] = {
    {"detection_boxes", "Gst.Model.ObjectDetector.Boxes", XPU_SSD_GROUP_ID "-boxes"},
    {"detection_scores", "Gst.Model.ObjectDetector.Scores", XPU_SSD_GROUP_ID "-scores"},
    {"detection_classes", "Gst.Model.ObjectDetector.Classes", XPU_SSD_GROUP_ID "-classes"},
    {"num_detections", "Gst.Model.ObjectDetector.NumDetections", "generic-variant-1-out-count"},
};

/* Asks the library that is loaded, since upstream's elements go with that. */
static gboolean negotiates_tensors(void)
{
  guint major, minor, micro, nano;
  gst_version(&major, &minor, &micro, &nano);
  return major > 1 || minor >= 28;
}

static XpuType attached_type(XpuType type)
{
  return xpu_type_is_float(type) ? XPU_TYPE_FLOAT32 : type == XPU_TYPE_BOOL ? XPU_TYPE_UINT8 : type;
}

static gboolean is_output_section(const XpuInferenceOptions *options, const char *section)
{
  g_autofree char *direction = xpu_modelinfo_get(&options->modelinfo, section, "dir"),
                  *id = xpu_modelinfo_get(&options->modelinfo, section, "id");
  return id && !g_str_equal(section, XPU_MODELINFO_GROUP) && g_strcmp0(direction, "input") != 0;
}

static gboolean section_fits(const XpuInferenceOptions *options, const char *section,
                             const XpuNetworkOutput *output)
{
  g_autofree char *type = xpu_modelinfo_get(&options->modelinfo, section, "type");
  XpuShape dims = xpu_modelinfo_dims(&options->modelinfo, section);
  gboolean fits = dims.rank < 0 || dims.rank == output->shape.rank;
  for (int i = 0; fits && !output->shape_output && i < dims.rank; i++)
    fits = dims.dims[i] < 0 || dims.dims[i] == output->shape.dims[i];
  return fits && (!type || g_str_equal(type, xpu_type_info(output->type)->name) ||
                  g_str_equal(type, xpu_type_info(attached_type(output->type))->name));
}

/* As upstream does: by name, then by position, then by type and dimensions. Returns @count for none. */
static guint match_section(const XpuTensorGroup *self, const XpuNetworkOutput *outputs,
                           const XpuInferenceOptions *options, const char *section, guint position)
{
  guint found = self->count;
  for (guint i = 0; i < self->count; i++) {
    gboolean fits = section_fits(options, section, &outputs[i]);
    if (g_str_equal(outputs[i].name, section))
      return fits ? i : self->count;
    if (fits && !self->tensors[i].has_section &&
        !g_key_file_has_group(options->modelinfo.keys, outputs[i].name) &&
        (i == position || found == self->count))
      found = i;
  }
  return found;
}

static gboolean read_section(Tensor *tensor, const XpuInferenceOptions *options, const char *section,
                             GError **error)
{
  g_autofree char *id = xpu_modelinfo_get(&options->modelinfo, section, "id"),
                  *order = xpu_modelinfo_get(&options->modelinfo, section, "dims-order");
  XpuShape dims = xpu_modelinfo_dims(&options->modelinfo, section);
  tensor->id = g_quark_from_string(id);
  tensor->has_section = TRUE;
  tensor->is_column_major = !g_strcmp0(order, "col-major");
  tensor->shape = dims.rank < 0 ? tensor->shape : dims;
  return !order || tensor->is_column_major || g_str_equal(order, "row-major") ||
         xpu_modelinfo_fail(&options->modelinfo, error,
                            "has dims-order=%s in [%s], but needs row-major or col-major", order, section);
}

static gboolean read_sections(XpuTensorGroup *self, const XpuNetworkOutput *outputs,
                              const XpuInferenceOptions *options, GError **error)
{
  g_auto(GStrv) sections = g_key_file_get_groups(options->modelinfo.keys, NULL);
  guint position = 0;
  for (char **section = sections; *section; section++) {
    if (!is_output_section(options, *section))
      continue;
    guint index = match_section(self, outputs, options, *section, position++);
    if (index == self->count)
      return xpu_modelinfo_fail(
          &options->modelinfo, error,
          "the type and dims in [%s] fit no output of the model. `gst-xpu-1.0 check` lists those.", *section);
    if (!read_section(&self->tensors[index], options, *section, error))
      return FALSE;
  }
  return TRUE;
}

/* Gives an SSD's tensor the id that this GStreamer's decoder looks for. */
static void adapt_to_ssd(XpuTensorGroup *self, Tensor *tensor)
{
  const char *id = g_quark_to_string(tensor->id);
  for (guint i = 0; i < G_N_ELEMENTS(SSD_TENSORS) && (!self->id || g_str_equal(self->id, XPU_SSD_GROUP_ID));
       i++) {
    if (!g_str_has_prefix(id, SSD_TENSORS[i].prefix) && !g_str_equal(id, SSD_TENSORS[i].old_id) &&
        !g_str_equal(id, SSD_TENSORS[i].id))
      continue;
    self->id = self->id ? self->id : g_strdup(XPU_SSD_GROUP_ID);
    tensor->id = g_quark_from_static_string(negotiates_tensors() ? SSD_TENSORS[i].id : SSD_TENSORS[i].old_id);
    if (!tensor->has_section && tensor->shape.rank > 1) /* as that decoder's caps demand */
      tensor->shape.dims[1] = -1;
  }
}

static Boxes find_boxes(const XpuTensorGroup *self, const Tensor *tensor, const XpuShape *shape)
{
  const char *id = g_quark_to_string(tensor->id);
  if (!xpu_type_is_float(tensor->type) || shape->rank != 3 || shape->dims[0] != 1)
    return NO_BOXES;
  if (g_str_equal(id, "yolo-v8-out") || g_str_equal(id, "yolo-v8-segmentation-out-detections"))
    return shape->dims[1] >= 4 ? CENTRES_IN_PIXELS : NO_BOXES;
  if (shape->dims[2] != 4 || (!g_str_equal(id, SSD_TENSORS->id) && !g_str_equal(id, SSD_TENSORS->old_id)))
    return NO_BOXES;
  /* The face decoder borrows the id. */
  return g_strcmp0(self->id, XPU_SSD_GROUP_ID) == 0 ? YXYX_IN_FRACTIONS : XYXY_IN_FRACTIONS;
}

XpuTensorGroup *xpu_tensor_group_new(const XpuNetwork *network, const XpuNetworkOutput *outputs, guint count,
                                     const XpuInferenceOptions *options, GError **error)
{
  XpuTensorGroup *self = g_malloc0(sizeof *self + count * sizeof *self->tensors);
  self->id = xpu_modelinfo_get(&options->modelinfo, XPU_MODELINFO_GROUP, "group-id");
  self->count = count;
  for (guint i = 0; i < count; i++) {
    const char *id = xpu_network_metadata(network, outputs[i].name);
    Tensor *tensor = &self->tensors[i];
    *tensor = (Tensor){g_quark_from_string(id && g_str_has_prefix(id, "Gst.") ? id : outputs[i].name),
                       attached_type(outputs[i].type), outputs[i].shape, outputs[i].shape_output};
    for (int axis = 0; tensor->shape_output && axis < tensor->shape.rank; axis++)
      tensor->shape.dims[axis] = tensor->shape.dims[axis] == 1 ? 1 : -1;
  }
  if (options->modelinfo.keys && !read_sections(self, outputs, options, error)) {
    xpu_tensor_group_free(self);
    return NULL;
  }
  /* No decoder of upstream's reads an object's tensors, so those stay as they are. */
  if (options->looks_into_objects)
    g_clear_pointer(&self->id, g_free);
  for (guint i = 0; i < count && !options->looks_into_objects; i++) {
    adapt_to_ssd(self, &self->tensors[i]);
    self->tensors[i].boxes = find_boxes(self, &self->tensors[i], &outputs[i].shape);
  }
  return self;
}

void xpu_tensor_group_free(XpuTensorGroup *self)
{
  if (!self)
    return;
  g_free(self->id);
  g_free(self);
}

#if XPU_HAS_TENSOR_META
/* Of a tensor whose rows are the centres' x and y, the widths and the heights. */
static void move_centres(XpuTensor *tensor, const XpuAffine *to_frame)
{
  gint64 n_columns = tensor->shape.dims[2];
  for (gint64 i = 0; i < n_columns && tensor->count >= 4 * n_columns; i++) {
    float *x = tensor->floats + i, *y = x + n_columns, *width = y + n_columns, *height = width + n_columns;
    double centre[] = {*x, *y}, size[] = {*width, *height};
    xpu_affine_apply(to_frame, centre);
    *x = (float)centre[0];
    *y = (float)centre[1];
    *width = (float)(fabs(to_frame->xx) * size[0] + fabs(to_frame->xy) * size[1]);
    *height = (float)(fabs(to_frame->yx) * size[0] + fabs(to_frame->yy) * size[1]);
  }
}

/* Of a tensor with two corners in each row. @x is the place of x in a corner. */
static void move_corners(XpuTensor *tensor, int x, const XpuAffine *to_frame)
{
  XpuOrientation orientation = xpu_orientation_of(to_frame);
  /* Along an axis that is reversed, the other corner comes first. */
  int left = orientation & XPU_REVERSES_X ? 2 : 0, top = orientation & XPU_REVERSES_Y ? 2 : 0, y = 1 - x;
  for (gint64 i = 0; i + 4 <= tensor->count; i += 4) {
    float *box = tensor->floats + i;
    double corners[] = {box[x], box[y], box[2 + x], box[2 + y]};
    xpu_affine_apply(to_frame, corners);
    xpu_affine_apply(to_frame, corners + 2);
    box[x] = (float)corners[left];
    box[y] = (float)corners[top + 1];
    box[2 + x] = (float)corners[2 - left];
    box[2 + y] = (float)corners[3 - top];
  }
}

static void move_boxes(XpuTensor *tensor, Boxes boxes, const XpuShape *input, const XpuAffine *to_frame,
                       const GstVideoRectangle *size)
{
  if (boxes == CENTRES_IN_PIXELS) {
    move_centres(tensor, to_frame);
    return;
  }
  XpuPictureAxes axes;
  xpu_picture_axes(input, &axes);
  XpuAffine to_input = {.xx = (double)input->dims[axes.width], .yy = (double)input->dims[axes.height]};
  XpuAffine to_pixels = xpu_affine_join(&to_input, to_frame);
  XpuAffine fractions = xpu_affine_join(&to_pixels, &(XpuAffine){.xx = 1.0 / size->w, .yy = 1.0 / size->h});
  move_corners(tensor, boxes == YXYX_IN_FRACTIONS, &fractions);
}

static gboolean has_nan(const XpuTensor *tensor)
{
  gboolean found = FALSE;
  for (gint64 i = 0; xpu_type_is_float(tensor->type) && i < tensor->count; i++)
    found |= isnan(tensor->floats[i]) != 0;
  return found;
}

static GstTensor *wrap(const Tensor *tensor, XpuTensor *values)
{
  static const GstTensorDataType TYPES[] = {
      [XPU_TYPE_FLOAT32] = GST_TENSOR_DATA_TYPE_FLOAT32, [XPU_TYPE_INT64] = GST_TENSOR_DATA_TYPE_INT64,
      [XPU_TYPE_INT32] = GST_TENSOR_DATA_TYPE_INT32,     [XPU_TYPE_INT16] = GST_TENSOR_DATA_TYPE_INT16,
      [XPU_TYPE_INT8] = GST_TENSOR_DATA_TYPE_INT8,       [XPU_TYPE_UINT16] = GST_TENSOR_DATA_TYPE_UINT16,
      [XPU_TYPE_UINT8] = GST_TENSOR_DATA_TYPE_UINT8,
  };
  GstTensor *wrapped = gst_tensor_alloc(values->shape.rank);
  wrapped->id = tensor->id;
  wrapped->layout = GST_TENSOR_LAYOUT_CONTIGUOUS;
  /* To upstream it is only a label: its decoders read ONNX's order whatever it says. */
  wrapped->dims_order =
      tensor->is_column_major ? GST_TENSOR_DIM_ORDER_COL_MAJOR : GST_TENSOR_DIM_ORDER_ROW_MAJOR;
  wrapped->data_type = TYPES[tensor->type];
  for (int i = 0; i < values->shape.rank; i++)
    wrapped->dims[i] = values->shape.dims[i];
  gsize size = values->count * xpu_type_info(tensor->type)->bytes;
  if (!size) {
    wrapped->data = gst_buffer_new();
  } else if (xpu_type_is_float(tensor->type)) {
    wrapped->data = gst_buffer_new_wrapped_full(0, values->floats, size, 0, size, xpu_tensor_ref(values),
                                                (GDestroyNotify)xpu_tensor_unref);
  } else {
    g_autoptr(GBytes) raw = xpu_tensor_to_raw(values);
    wrapped->data = gst_buffer_new_wrapped_bytes(raw);
  }
  return wrapped;
}
#endif

gboolean xpu_tensor_group_read(const XpuTensorGroup *self, const XpuModel *model, const char *results,
                               const XpuAffine *to_frame, const GstVideoRectangle *size, GPtrArray *tensors)
{
#if XPU_HAS_TENSOR_META
  g_autoptr(GPtrArray) outputs = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref);
  for (guint i = 0; i < model->n_outputs; i++) {
    const XpuPort *port = &model->outputs[i];
    g_ptr_array_add(outputs, xpu_layout_unpack(&port->layout, port->type, results));
    results += xpu_layout_content_bytes(&port->layout);
  }
  gboolean is_sound = TRUE;
  for (guint i = 0; i < self->count; i++) {
    const Tensor *tensor = &self->tensors[i];
    const XpuTensor *lengths = outputs->pdata[tensor->shape_output];
    g_autoptr(XpuTensor) values = tensor->shape_output ? xpu_tensor_crop(outputs->pdata[i], lengths->ints)
                                                       : xpu_tensor_ref(outputs->pdata[i]);
    is_sound &= !has_nan(values);
    if (tensor->boxes)
      move_boxes(values, tensor->boxes, &model->inputs[0].layout.shape, to_frame, size);
    g_ptr_array_add(tensors, wrap(tensor, values));
  }
  return is_sound;
#else
  g_assert_not_reached(); /* decoder=none is refused when it is chosen */
#endif
}

void xpu_tensor_group_attach_blank(const XpuTensorGroup *self, const XpuModel *model, GstBuffer *frame)
{
#if XPU_HAS_TENSOR_META
  if (!self->id || !g_str_has_prefix(self->id, "ultra-lightweight-face-detection-"))
    return;
  GstTensor **wrapped = g_new(GstTensor *, self->count);
  for (guint i = 0; i < self->count; i++) {
    g_autoptr(XpuTensor) zeros = xpu_tensor_new(model->outputs[i].type, &model->outputs[i].layout.shape);
    wrapped[i] = wrap(&self->tensors[i], zeros);
  }
  xpu_metadata_add_tensors(frame, self->count, wrapped);
#endif
}

static char *serialise_caps(const Tensor *tensor)
{
  g_auto(GValue) dims = G_VALUE_INIT, dim = G_VALUE_INIT, value = G_VALUE_INIT;
  GstCaps *caps =
      gst_caps_new_simple("tensor/strided", "tensor-id", G_TYPE_STRING, g_quark_to_string(tensor->id),
                          "dims-order", G_TYPE_STRING, tensor->is_column_major ? "col-major" : "row-major",
                          "type", G_TYPE_STRING, xpu_type_info(tensor->type)->name, NULL);
  g_value_init(&dims, GST_TYPE_ARRAY);
  g_value_init(&dim, G_TYPE_INT);
  for (int i = 0; i < tensor->shape.rank; i++) {
    g_value_set_int(&dim, (int)MAX(tensor->shape.dims[i], 0));
    gst_value_array_append_value(&dims, &dim);
  }
  gst_caps_set_value(caps, "dims", &dims);
  g_value_take_boxed(g_value_init(&value, GST_TYPE_CAPS), caps);
  return gst_value_serialize(&value);
}

void xpu_tensor_group_extend_caps(const XpuTensorGroup *self, GstCaps *caps)
{
  if (!self->id || !negotiates_tensors())
    return;
  /* By way of text, since older headers have no unique list. */
  g_autoptr(GString) text = g_string_new("holder, list=(/uniquelist){");
  for (guint i = 0; i < self->count; i++) {
    g_autofree char *tensor = serialise_caps(&self->tensors[i]);
    g_string_append_printf(text, "%s (caps)%s", i ? "," : "", tensor);
  }
  g_autoptr(GstStructure) holder = gst_structure_from_string(g_string_append(text, " }")->str, NULL);
  for (guint i = 0; holder && i < gst_caps_get_size(caps); i++) {
    GstStructure *video = gst_caps_get_structure(caps, i);
    g_autoptr(GstStructure) groups = NULL;
    if (!gst_structure_get(video, "tensors", GST_TYPE_STRUCTURE, &groups, NULL))
      groups = gst_structure_new_empty("tensorgroups");
    gst_structure_set_value(groups, self->id, gst_structure_get_value(holder, "list"));
    gst_structure_set(video, "tensors", GST_TYPE_STRUCTURE, groups, NULL);
  }
}
