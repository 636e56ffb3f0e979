#include "gstxpuresults.h"

#include "analytics/entries.h"

#include <math.h>

gboolean gst_xpu_find_related_mtd(GstAnalyticsRelationMeta *meta, guint id, GstAnalyticsMtdType type,
                                  guint index, GstAnalyticsMtd *mtd)
{
  g_return_val_if_fail(meta != NULL && mtd != NULL, FALSE);
  for (gpointer state = NULL; id < gst_analytics_relation_get_length(meta) &&
                              gst_analytics_relation_meta_get_direct_related(
                                  meta, id, GST_ANALYTICS_REL_TYPE_RELATE_TO, type, &state, mtd);
       index--)
    if (!index)
      return TRUE;
  return FALSE;
}

GstAnalyticsMtdType gst_xpu_embedding_mtd_get_mtd_type(void)
{
  return xpu_embedding_mtd_type();
}

const gfloat *gst_xpu_embedding_mtd_get_values(const GstAnalyticsMtd *mtd, gsize *count)
{
  g_return_val_if_fail(mtd != NULL && count != NULL, NULL);
  guint own_count;
  const float *values = xpu_embedding_get(mtd, &own_count);
  *count = own_count;
  return values;
}

GstAnalyticsMtdType gst_xpu_text_mtd_get_mtd_type(void)
{
  return xpu_text_mtd_type();
}

const gchar *gst_xpu_text_mtd_get_text(const GstAnalyticsMtd *mtd, gfloat *confidence)
{
  g_return_val_if_fail(mtd != NULL, NULL);
  return xpu_text_mtd_get(mtd, confidence ? confidence : &(float){0});
}

GstAnalyticsMtdType gst_xpu_tensor_mtd_get_mtd_type(void)
{
  return xpu_tensor_mtd_type();
}

GBytes *gst_xpu_tensor_mtd_get_data(const GstAnalyticsMtd *mtd, const gchar **name, const gchar **type)
{
  g_return_val_if_fail(mtd != NULL, NULL);
  XpuTensorEntry tensor;
  gboolean is_tensor = xpu_tensor_mtd_get(mtd, &tensor);
  if (name)
    *name = g_quark_to_string(tensor.name);
  if (type)
    *type = tensor.type;
  return is_tensor ? g_bytes_new(tensor.data, tensor.size) : NULL;
}

const gsize *gst_xpu_tensor_mtd_get_dims(const GstAnalyticsMtd *mtd, gsize *rank)
{
  g_return_val_if_fail(mtd != NULL && rank != NULL, NULL);
  XpuTensorEntry tensor;
  xpu_tensor_mtd_get(mtd, &tensor);
  *rank = tensor.rank;
  return tensor.dims;
}

GstAnalyticsMtdType gst_xpu_depth_mtd_get_mtd_type(void)
{
  return xpu_depth_mtd_type();
}

GBytes *gst_xpu_depth_mtd_get_map(const GstAnalyticsMtd *mtd, guint *width, guint *height)
{
  g_return_val_if_fail(mtd != NULL && width != NULL && height != NULL, NULL);
  XpuDepth depth = xpu_depth_get(mtd);
  *width = depth.width;
  *height = depth.height;
  return depth.values ? g_bytes_new(depth.values, sizeof(float) * depth.width * depth.height) : NULL;
}

gboolean gst_xpu_depth_mtd_get_location(const GstAnalyticsMtd *mtd, gint *x, gint *y, gint *width,
                                        gint *height)
{
  g_return_val_if_fail(mtd != NULL && x != NULL && y != NULL && width != NULL && height != NULL, FALSE);
  XpuDepth depth = xpu_depth_get(mtd);
  *x = depth.box.x;
  *y = depth.box.y;
  *width = depth.box.w;
  *height = depth.box.h;
  return depth.values != NULL;
}

gboolean gst_xpu_depth_mtd_get_value(const GstAnalyticsMtd *mtd, gint x, gint y, gfloat *value)
{
  g_return_val_if_fail(mtd != NULL && value != NULL, FALSE);
  XpuDepth depth = xpu_depth_get(mtd);
  double across = (double)x - depth.box.x + 0.5, down = (double)y - depth.box.y + 0.5;
  *value = NAN;
  if (!depth.values || across < 0 || down < 0 || across > depth.box.w || down > depth.box.h)
    return FALSE;
  gsize column = (gsize)(across * depth.width / depth.box.w),
        row = (gsize)(down * depth.height / depth.box.h);
  *value = depth.values[row * depth.width + column];
  return !isnan(*value);
}
