/* Embeddings, text, tensors and depth maps as analytics metadata, for which not every GStreamer has a type.
 * An object is related to its own by GST_ANALYTICS_REL_TYPE_RELATE_TO. An entry holds all its data, so it is
 * copied along with the meta.
 *
 * What the getters return is valid until more is added to the meta. They give NULL for another type. */
#pragma once

#include "analytics/metadata.h"

GstAnalyticsMtdType xpu_embedding_mtd_type(void);
gboolean xpu_embedding_add(GstAnalyticsRelationMeta *meta, const float *values, guint count,
                           GstAnalyticsMtd *mtd);
const float *xpu_embedding_get(const GstAnalyticsMtd *mtd, guint *count);

GstAnalyticsMtdType xpu_text_mtd_type(void);
gboolean xpu_text_mtd_add(GstAnalyticsRelationMeta *meta, const char *text, float confidence,
                          GstAnalyticsMtd *mtd);
const char *xpu_text_mtd_get(const GstAnalyticsMtd *mtd, float *confidence);

typedef struct {
  GQuark name;
  const char *type; /* static, as in "float32"; NULL for one that no model of ours gives */
  gsize rank, size;
  const gsize *dims;
  const void *data; /* @size bytes, in row-major order */
} XpuTensorEntry;

GstAnalyticsMtdType xpu_tensor_mtd_type(void);
gboolean xpu_tensor_mtd_add(GstAnalyticsRelationMeta *meta, const XpuTensorEntry *tensor,
                            GstAnalyticsMtd *mtd);
/* FALSE for another type. */
gboolean xpu_tensor_mtd_get(const GstAnalyticsMtd *mtd, XpuTensorEntry *tensor);
#if XPU_HAS_TENSOR_META
/* It points into @tensor, and into the @map of its data. */
XpuTensorEntry xpu_tensor_entry_of(const GstTensor *tensor, const GstMapInfo *map);
#endif

/* Rows of numbers, stretched over @box. A place that the model did not see has NaN. */
typedef struct {
  float *values; /* NULL for no map */
  guint width, height;
  GstVideoRectangle box;
} XpuDepth;

GstAnalyticsMtdType xpu_depth_mtd_type(void);
gboolean xpu_depth_add(GstAnalyticsRelationMeta *meta, const XpuDepth *depth, GstAnalyticsMtd *mtd);
/* With no values for another type. */
XpuDepth xpu_depth_get(const GstAnalyticsMtd *mtd);
void xpu_depth_move(const GstAnalyticsMtd *mtd, int dx, int dy);
