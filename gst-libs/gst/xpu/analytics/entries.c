#include "analytics/entries.h"

#include "analytics/geometry.h"
#include "base/numbers.h"
#include "base/orientation.h"

#include <math.h>

/* GStreamer packs the entries, so one of an odd size would misalign all that follow. */
static gpointer add_entry(GstAnalyticsRelationMeta *meta, const GstAnalyticsMtdImpl *type, gsize size,
                          GstAnalyticsMtd *mtd)
{
  gsize room = xpu_round_up((gint64)size, sizeof(gint64));
  char *data = gst_analytics_relation_meta_add_mtd(meta, type, room, mtd);
  if (data)
    memset(data + size, 0, room - size);
  return data;
}

static gpointer get_entry(const GstAnalyticsMtd *mtd, const GstAnalyticsMtdImpl *type)
{
  if (gst_analytics_mtd_get_mtd_type((GstAnalyticsMtd *)mtd) != (GstAnalyticsMtdType)type)
    return NULL;
  return gst_analytics_relation_meta_get_mtd_data(mtd->meta, mtd->id);
}

typedef struct {
  guint count;
  float values[];
} Embedding;

static const GstAnalyticsMtdImpl EMBEDDING = {.name = "xpu-embedding"};

GstAnalyticsMtdType xpu_embedding_mtd_type(void)
{
  return (GstAnalyticsMtdType)&EMBEDDING;
}

gboolean xpu_embedding_add(GstAnalyticsRelationMeta *meta, const float *values, guint count,
                           GstAnalyticsMtd *mtd)
{
  Embedding *self = add_entry(meta, &EMBEDDING, sizeof *self + count * sizeof *values, mtd);
  if (!self)
    return FALSE;
  self->count = count;
  memcpy(self->values, values, count * sizeof *values);
  return TRUE;
}

const float *xpu_embedding_get(const GstAnalyticsMtd *mtd, guint *count)
{
  const Embedding *self = get_entry(mtd, &EMBEDDING);
  *count = self ? self->count : 0;
  return self ? self->values : NULL;
}

/* No quark, which would keep every number plate for ever. */
typedef struct {
  float confidence;
  char text[];
} Text;

static const GstAnalyticsMtdImpl TEXT = {.name = "xpu-text"};

GstAnalyticsMtdType xpu_text_mtd_type(void)
{
  return (GstAnalyticsMtdType)&TEXT;
}

gboolean xpu_text_mtd_add(GstAnalyticsRelationMeta *meta, const char *text, float confidence,
                          GstAnalyticsMtd *mtd)
{
  gsize size = strlen(text) + 1;
  Text *self = add_entry(meta, &TEXT, sizeof *self + size, mtd);
  if (!self)
    return FALSE;
  self->confidence = confidence;
  memcpy(self->text, text, size);
  return TRUE;
}

const char *xpu_text_mtd_get(const GstAnalyticsMtd *mtd, float *confidence)
{
  const Text *self = get_entry(mtd, &TEXT);
  *confidence = self ? self->confidence : 0;
  return self ? self->text : NULL;
}

/* Its data follow the dims. */
typedef struct {
  GQuark name;
  const char *type;
  gsize rank, size;
  gsize dims[];
} Tensor;

static const GstAnalyticsMtdImpl TENSOR = {.name = "xpu-tensor"};

GstAnalyticsMtdType xpu_tensor_mtd_type(void)
{
  return (GstAnalyticsMtdType)&TENSOR;
}

gboolean xpu_tensor_mtd_add(GstAnalyticsRelationMeta *meta, const XpuTensorEntry *tensor,
                            GstAnalyticsMtd *mtd)
{
  Tensor *self = add_entry(meta, &TENSOR, sizeof *self + tensor->rank * sizeof(gsize) + tensor->size, mtd);
  if (!self)
    return FALSE;
  *self = (Tensor){.name = tensor->name, .type = tensor->type, .rank = tensor->rank, .size = tensor->size};
  for (gsize i = 0; i < tensor->rank; i++)
    self->dims[i] = tensor->dims[i];
  if (tensor->size)
    memcpy(self->dims + self->rank, tensor->data, tensor->size);
  return TRUE;
}

gboolean xpu_tensor_mtd_get(const GstAnalyticsMtd *mtd, XpuTensorEntry *tensor)
{
  const Tensor *self = get_entry(mtd, &TENSOR);
  *tensor = (XpuTensorEntry){0};
  if (self)
    *tensor = (XpuTensorEntry){.name = self->name,
                               .type = self->type,
                               .rank = self->rank,
                               .size = self->size,
                               .dims = self->dims,
                               .data = self->dims + self->rank};
  return self != NULL;
}

#if XPU_HAS_TENSOR_META
XpuTensorEntry xpu_tensor_entry_of(const GstTensor *tensor, const GstMapInfo *map)
{
  static const char *const TYPES[] = {
      [GST_TENSOR_DATA_TYPE_FLOAT32] = "float32", [GST_TENSOR_DATA_TYPE_FLOAT16] = "float16",
      [GST_TENSOR_DATA_TYPE_INT64] = "int64",     [GST_TENSOR_DATA_TYPE_INT32] = "int32",
      [GST_TENSOR_DATA_TYPE_INT16] = "int16",     [GST_TENSOR_DATA_TYPE_UINT16] = "uint16",
      [GST_TENSOR_DATA_TYPE_INT8] = "int8",       [GST_TENSOR_DATA_TYPE_UINT8] = "uint8",
  };
  return (XpuTensorEntry){.name = tensor->id,
                          .type = tensor->data_type < G_N_ELEMENTS(TYPES) ? TYPES[tensor->data_type] : NULL,
                          .rank = tensor->num_dims,
                          .size = map->size,
                          .dims = tensor->dims,
                          .data = map->data};
}
#endif

typedef struct {
  guint width, height;
  GstVideoRectangle box;
  float values[];
} Depth;

/* As when the picture is flipped, or turned by a quarter. */
static void turn_depth(Depth *self, XpuOrientation orientation)
{
  XpuSize size = xpu_orientation_turn_size(orientation, (int)self->width, (int)self->height);
  XpuAffine back = xpu_orientation_to_upright(orientation, size.width - 1, size.height - 1);
  g_autofree float *before = g_memdup2(self->values, sizeof(float) * self->width * self->height);
  for (int y = 0; y < size.height; y++)
    for (int x = 0; x < size.width; x++) {
      double at[] = {x, y};
      xpu_affine_apply(&back, at);
      self->values[(gsize)y * size.width + x] = before[(gsize)at[1] * self->width + (gsize)at[0]];
    }
  self->width = size.width;
  self->height = size.height;
}

static void follow_picture(Depth *self, const XpuAffine *how)
{
  double box[] = {self->box.x, self->box.y, self->box.x + self->box.w, self->box.y + self->box.h};
  xpu_affine_bound(how, box);
  int left = (int)round(box[0]), top = (int)round(box[1]);
  self->box =
      (GstVideoRectangle){left, top, MAX((int)round(box[2]) - left, 1), MAX((int)round(box[3]) - top, 1)};
  if (xpu_orientation_of(how) != XPU_UPRIGHT)
    turn_depth(self, xpu_orientation_of(how));
}

static gboolean transform_depth(GstBuffer *to, GstAnalyticsMtd *mtd, GstBuffer *from, GQuark type,
                                gpointer data)
{
  Depth *self = gst_analytics_relation_meta_get_mtd_data(mtd->meta, mtd->id);
  if (GST_VIDEO_META_TRANSFORM_IS_SCALE(type)) {
    const GstVideoMetaTransform *scale = data;
    follow_picture(self, &(XpuAffine){.xx = (double)scale->out_info->width / scale->in_info->width,
                                      .yy = (double)scale->out_info->height / scale->in_info->height});
  }
#if GST_CHECK_VERSION(1, 28, 0)
  if (GST_VIDEO_META_TRANSFORM_IS_MATRIX(type)) {
    XpuAffine how = xpu_geometry_of_matrix(data);
    follow_picture(self, &how);
  }
#endif
  return TRUE;
}

static const GstAnalyticsMtdImpl DEPTH = {"xpu-depth", transform_depth};

GstAnalyticsMtdType xpu_depth_mtd_type(void)
{
  return (GstAnalyticsMtdType)&DEPTH;
}

gboolean xpu_depth_add(GstAnalyticsRelationMeta *meta, const XpuDepth *depth, GstAnalyticsMtd *mtd)
{
  gsize size = sizeof(float) * depth->width * depth->height;
  Depth *self = add_entry(meta, &DEPTH, sizeof *self + size, mtd);
  if (!self)
    return FALSE;
  *self = (Depth){.width = depth->width, .height = depth->height, .box = depth->box};
  memcpy(self->values, depth->values, size);
  return TRUE;
}

XpuDepth xpu_depth_get(const GstAnalyticsMtd *mtd)
{
  Depth *self = get_entry(mtd, &DEPTH);
  if (!self)
    return (XpuDepth){0};
  return (XpuDepth){.values = self->values, .width = self->width, .height = self->height, .box = self->box};
}

void xpu_depth_move(const GstAnalyticsMtd *mtd, int dx, int dy)
{
  Depth *self = get_entry(mtd, &DEPTH);
  self->box.x += dx;
  self->box.y += dy;
}
