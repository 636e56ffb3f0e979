#pragma once

#include <gst/analytics/analytics.h>

G_BEGIN_DECLS

/* An object is related to each of these by GST_ANALYTICS_REL_TYPE_RELATE_TO. One that no object is related to
 * belongs to the whole frame. A pointer into the metadata is valid until more is added to that. */

/**
 * gst_xpu_find_related_mtd:
 * @id: an object's
 * @type: of the entry that is wanted
 * @index: among the object's entries of that type, from 0
 * @mtd: (out caller-allocates): the entry
 *
 * As gst_analytics_relation_meta_get_direct_related(), which bindings cannot call.
 *
 * Returns: %FALSE when the object has no more of them
 */
gboolean gst_xpu_find_related_mtd(GstAnalyticsRelationMeta *meta, guint id, GstAnalyticsMtdType type,
                                  guint index, GstAnalyticsMtd *mtd);

/**
 * gst_xpu_embedding_mtd_get_mtd_type:
 *
 * Returns: the type of what `decoder=embedding` attaches
 */
GstAnalyticsMtdType gst_xpu_embedding_mtd_get_mtd_type(void);

/**
 * gst_xpu_embedding_mtd_get_values:
 * @count: (out): how many there are
 *
 * Returns: (transfer none) (array length=count) (nullable): a vector of length 1, or %NULL when @mtd is of
 *   another type
 */
const gfloat *gst_xpu_embedding_mtd_get_values(const GstAnalyticsMtd *mtd, gsize *count);

/**
 * gst_xpu_text_mtd_get_mtd_type:
 *
 * Returns: the type of what `decoder=text` attaches
 */
GstAnalyticsMtdType gst_xpu_text_mtd_get_mtd_type(void);

/**
 * gst_xpu_text_mtd_get_text:
 * @confidence: (out) (optional): the mean of its characters', from 0 to 1
 *
 * Returns: (transfer none) (nullable): UTF-8, or %NULL when @mtd is of another type
 */
const gchar *gst_xpu_text_mtd_get_text(const GstAnalyticsMtd *mtd, gfloat *confidence);

/**
 * gst_xpu_tensor_mtd_get_mtd_type:
 *
 * Returns: the type of what `decoder=none` attaches to an object, once for each output of the model
 */
GstAnalyticsMtdType gst_xpu_tensor_mtd_get_mtd_type(void);

/**
 * gst_xpu_tensor_mtd_get_data:
 * @name: (out) (optional) (transfer none): the output's
 * @type: (out) (optional) (transfer none): of its elements, such as "float32" or "int64"
 *
 * Returns: (transfer full) (nullable): a copy of the elements in row-major order, or %NULL when @mtd is of
 *   another type
 */
GBytes *gst_xpu_tensor_mtd_get_data(const GstAnalyticsMtd *mtd, const gchar **name, const gchar **type);

/**
 * gst_xpu_tensor_mtd_get_dims:
 * @rank: (out): how many there are
 *
 * Returns: (transfer none) (array length=rank) (nullable): the tensor's shape, or %NULL when @mtd is of
 *   another type
 */
const gsize *gst_xpu_tensor_mtd_get_dims(const GstAnalyticsMtd *mtd, gsize *rank);

/**
 * gst_xpu_depth_mtd_get_mtd_type:
 *
 * Returns: the type of what `decoder=depth` attaches
 */
GstAnalyticsMtdType gst_xpu_depth_mtd_get_mtd_type(void);

/**
 * gst_xpu_depth_mtd_get_map:
 * @width: (out): of the map
 * @height: (out): the same
 *
 * Returns: (transfer full) (nullable): a copy of its floats, row after row, or %NULL when @mtd is of another
 *   type
 */
GBytes *gst_xpu_depth_mtd_get_map(const GstAnalyticsMtd *mtd, guint *width, guint *height);

/**
 * gst_xpu_depth_mtd_get_location:
 * @x: (out): in the frame's pixels
 * @y: (out): the same
 * @width: (out): the same
 * @height: (out): the same
 *
 * Gives the rectangle that the map is stretched over.
 *
 * Returns: %FALSE when @mtd is of another type
 */
gboolean gst_xpu_depth_mtd_get_location(const GstAnalyticsMtd *mtd, gint *x, gint *y, gint *width,
                                        gint *height);

/**
 * gst_xpu_depth_mtd_get_value:
 * @x: a pixel of the frame
 * @y: the same
 * @value: (out): the model's number for it
 *
 * Returns: %FALSE where the map has none, or when @mtd is of another type
 */
gboolean gst_xpu_depth_mtd_get_value(const GstAnalyticsMtd *mtd, gint x, gint y, gfloat *value);

/**
 * GstXpuReader:
 *
 * A frame's results as xpujson sees them: which entries belong to which object, and where the objects are
 * after any crop. It holds a reference to the frame.
 */
typedef struct _GstXpuReader GstXpuReader;
#define GST_TYPE_XPU_READER (gst_xpu_reader_get_type())
GType gst_xpu_reader_get_type(void);

/**
 * gst_xpu_reader_new:
 * @frame: (transfer none): with any element's analytics metadata, or with none. It is not changed.
 * @caps: (transfer none) (nullable): the frame's, which show when an element has resized it without its
 *   results
 *
 * Returns: (transfer full): the reader
 */
GstXpuReader *gst_xpu_reader_new(GstBuffer *frame, const GstCaps *caps);
GstXpuReader *gst_xpu_reader_ref(GstXpuReader *reader);
void gst_xpu_reader_unref(GstXpuReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstXpuReader, gst_xpu_reader_unref)

/**
 * gst_xpu_reader_get_meta:
 *
 * Returns: (transfer none) (nullable): the metadata that its ids refer to, which lasts as long as @reader
 */
GstAnalyticsRelationMeta *gst_xpu_reader_get_meta(GstXpuReader *reader);

/**
 * gst_xpu_reader_is_inferred:
 * @is_truncated: (out) (optional): whether there were more objects than a limit allowed
 *
 * Returns: %FALSE when a detector skipped the frame, or its results were lost
 */
gboolean gst_xpu_reader_is_inferred(GstXpuReader *reader, gboolean *is_truncated);

/**
 * GstXpuObjectInfo:
 * @id: of its entry in the metadata
 * @parent: the id of the object that contains it, or -1
 * @label: (nullable): what it is
 * @confidence: from 0 to 1
 * @x: of its box, in the frame's pixels
 * @y: the same
 * @width: the same
 * @height: the same
 * @angle: in radians, by which the box is turned clockwise about its centre
 * @has_track: whether @track is set
 * @track: the id that a tracker gave it
 */
typedef struct {
  gint id, parent;
  const gchar *label;
  gfloat confidence;
  gint x, y, width, height;
  gfloat angle;
  gboolean has_track;
  guint64 track;
} GstXpuObjectInfo;

/**
 * gst_xpu_reader_get_object:
 *
 * Returns: (transfer none) (nullable): the object, or %NULL after the last
 */
const GstXpuObjectInfo *gst_xpu_reader_get_object(GstXpuReader *reader, guint index);

/**
 * gst_xpu_reader_list_parts:
 * @id: an object's; a mask's, for the classification that names its regions; or -1 for the whole frame
 * @count: (out): how many there are
 *
 * Returns: (transfer full) (array length=count): the ids of the entries that belong to it, without objects
 */
guint *gst_xpu_reader_list_parts(GstXpuReader *reader, gint id, gsize *count);

/**
 * gst_xpu_reader_get_tensor:
 * @index: among the tensors of the whole frame, from 0
 * @name: (out) (transfer none) (nullable): the tensor's id
 * @type: (out) (transfer none) (nullable): of its elements, such as "float32"; %NULL when they are of a type
 *   that no model here gives, or cannot be read
 * @dims: (out) (transfer none) (array length=rank) (nullable): its shape
 * @rank: (out): the number of @dims
 *
 * Returns: (transfer full) (nullable): a copy of the elements, or %NULL after the last tensor
 */
GBytes *gst_xpu_reader_get_tensor(GstXpuReader *reader, guint index, const gchar **name, const gchar **type,
                                  const gsize **dims, gsize *rank);

G_END_DECLS
