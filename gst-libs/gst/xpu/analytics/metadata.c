#include "analytics/metadata.h"

#if XPU_HAS_TENSOR_META
/* gst_buffer_add_tensor_meta() would return an earlier model's, and its tensors would be lost. */
void xpu_metadata_add_tensors(GstBuffer *buffer, guint count, GstTensor **tensors)
{
  gst_tensor_meta_set((GstTensorMeta *)gst_buffer_add_meta(buffer, GST_TENSOR_META_INFO, NULL), count,
                      tensors);
}

static gboolean copy_tensor_meta(GstBuffer *buffer, GstMeta **meta, gpointer copy)
{
  if ((*meta)->info->api != GST_TENSOR_META_API_TYPE)
    return TRUE;
  const GstTensorMeta *original = (GstTensorMeta *)*meta;
  GstTensor **tensors = g_new(GstTensor *, original->num_tensors);
  for (gsize i = 0; i < original->num_tensors; i++)
    tensors[i] = gst_tensor_copy(original->tensors[i]);
  xpu_metadata_add_tensors(copy, original->num_tensors, tensors);
  return TRUE;
}
#endif

GstBuffer *xpu_metadata_make_writable(GstBuffer *buffer)
{
  if (gst_buffer_is_writable(buffer))
    return buffer;
  GstBuffer *copy = gst_buffer_copy(buffer);
#if XPU_HAS_TENSOR_META
  if (!gst_buffer_get_tensor_meta(copy))
    gst_buffer_foreach_meta(buffer, copy_tensor_meta, copy);
#endif
  gst_buffer_unref(buffer);
  return copy;
}

typedef struct {
  GstBuffer *to;
  GstVideoMetaTransform scale;
} Carriage;

static gboolean carry_meta(GstBuffer *from, GstMeta **meta, gpointer data)
{
  Carriage *carriage = data;
  const GstMetaInfo *info = (*meta)->info;
  const GstVideoInfo *a = carriage->scale.in_info, *b = carriage->scale.out_info;
  gboolean depends_on_size =
      gst_meta_api_type_has_tag(info->api, g_quark_from_static_string(GST_META_TAG_VIDEO_SIZE_STR)) ||
      info->api == GST_ANALYTICS_RELATION_META_API_TYPE;
  if (!info->transform_func || info->api == GST_VIDEO_CROP_META_API_TYPE ||
      info->api == GST_VIDEO_META_API_TYPE ||
      gst_meta_api_type_has_tag(info->api, g_quark_from_static_string(GST_META_TAG_MEMORY_STR)) ||
      gst_meta_api_type_has_tag(info->api, g_quark_from_static_string(GST_META_TAG_MEMORY_REFERENCE_STR)))
    return TRUE;
  /* Where a crop ends, the size changes too, though the results' coordinates may not. */
  if (depends_on_size &&
      (a->width != b->width || a->height != b->height || gst_buffer_get_video_crop_meta(from)))
    info->transform_func(carriage->to, *meta, from, gst_video_meta_transform_scale_get_quark(),
                         &carriage->scale);
  else
    info->transform_func(carriage->to, *meta, from, g_quark_from_static_string("gst-copy"),
                         &(GstMetaTransformCopy){FALSE, 0, -1});
  return TRUE;
}

void xpu_metadata_carry(GstBuffer *to, const GstVideoInfo *to_info, GstBuffer *from,
                        const GstVideoInfo *from_info)
{
  gst_buffer_copy_into(to, from, GST_BUFFER_COPY_FLAGS | GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
  /* The picture is stretched. A pixel aspect ratio would suggest that it may have got borders instead. */
  GstVideoInfo stretched = *to_info;
  stretched.par_n = 0;
  gst_buffer_foreach_meta(from, carry_meta, &(Carriage){to, {(GstVideoInfo *)from_info, &stretched}});
#if XPU_HAS_TENSOR_META
  if (!gst_buffer_get_tensor_meta(to))
    gst_buffer_foreach_meta(from, copy_tensor_meta, to);
#endif
}
