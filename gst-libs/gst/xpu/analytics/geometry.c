#include "analytics/geometry.h"

#include <math.h>

typedef struct {
  GstMeta meta;
  XpuGeometry geometry;
} GeometryMeta;

static void add_borders(XpuGeometry *geometry, const GstVideoInfo *in, const GstVideoInfo *out)
{
  if (in->par_n <= 0 || out->par_n <= 0)
    return;
  double before = (double)in->width * in->par_n / in->par_d / in->height;
  double after = (double)out->width * out->par_n / out->par_d / out->height;
  geometry->slack_x += out->width * MAX(1 - before / after, 0) / 2;
  geometry->slack_y += out->height * MAX(1 - after / before, 0) / 2;
}

/* The element has applied @how to the results as they were, and has made a whole frame of @out. */
static void follow(XpuGeometry *geometry, GstBuffer *from, const XpuAffine *how, const GstVideoInfo *out)
{
  const GstVideoCropMeta *crop = gst_buffer_get_video_crop_meta(from);
  XpuAffine uncrop = {.xx = 1, .x0 = crop ? -(double)crop->x : 0, .yy = 1, .y0 = crop ? -(double)crop->y : 0};
  XpuAffine whole = xpu_affine_join(&uncrop, how);
  double x = geometry->shift_x + geometry->visible.x + uncrop.x0, slack_x = geometry->slack_x;
  double y = geometry->shift_y + geometry->visible.y + uncrop.y0, slack_y = geometry->slack_y;
  geometry->visible = (GstVideoRectangle){0, 0, out->width, out->height};
  geometry->shift_x = how->xx * x + how->xy * y;
  geometry->shift_y = how->yx * x + how->yy * y;
  geometry->slack_x = fabs(how->xx) * slack_x + fabs(how->xy) * slack_y;
  geometry->slack_y = fabs(how->yx) * slack_x + fabs(how->yy) * slack_y;
  geometry->from_original = xpu_affine_join(&geometry->from_original, &whole);
}

#if GST_CHECK_VERSION(1, 28, 0)
XpuAffine xpu_geometry_of_matrix(const GstVideoMetaTransformMatrix *how)
{
  XpuAffine before = {.xx = 1, .x0 = -how->in_rectangle.x, .yy = 1, .y0 = -how->in_rectangle.y};
  XpuAffine after = {how->matrix[0][0], how->matrix[0][1], how->matrix[0][2] + (float)how->out_rectangle.x,
                     how->matrix[1][0], how->matrix[1][1], how->matrix[1][2] + (float)how->out_rectangle.y};
  return xpu_affine_join(&before, &after);
}
#endif

static gboolean transform(GstBuffer *to, GstMeta *meta, GstBuffer *from, GQuark type, gpointer data)
{
  XpuGeometry geometry = ((GeometryMeta *)meta)->geometry;
  if (GST_VIDEO_META_TRANSFORM_IS_SCALE(type)) {
    const GstVideoInfo *in = ((GstVideoMetaTransform *)data)->in_info,
                       *out = ((GstVideoMetaTransform *)data)->out_info;
    follow(&geometry, from,
           &(XpuAffine){.xx = (double)out->width / in->width, .yy = (double)out->height / in->height}, out);
    add_borders(&geometry, in, out);
#if GST_CHECK_VERSION(1, 28, 0)
  } else if (GST_VIDEO_META_TRANSFORM_IS_MATRIX(type)) {
    const GstVideoMetaTransformMatrix *how = data;
    XpuAffine both = xpu_geometry_of_matrix(how);
    geometry.was_cropped |=
        how->in_rectangle.w < how->in_info->width || how->in_rectangle.h < how->in_info->height;
    follow(&geometry, from, &both, how->out_info);
#endif
  } else if (!GST_META_TRANSFORM_IS_COPY(type)) {
    return FALSE;
  }
  xpu_geometry_set(to, &geometry);
  return TRUE;
}

static gboolean init(GstMeta *meta, gpointer unused, GstBuffer *buffer)
{
  return TRUE;
}

static const GstMetaInfo *meta_info(void)
{
  static const char *tags[] = {GST_META_TAG_VIDEO_SIZE_STR, GST_META_TAG_VIDEO_ORIENTATION_STR,
                               GST_META_TAG_VIDEO_STR, NULL};
  static gsize info;
  if (g_once_init_enter(&info))
    g_once_init_leave(
        &info, (gsize)gst_meta_register(gst_meta_api_type_register("GstXpuGeometryMetaAPI", tags),
                                        "GstXpuGeometryMeta", sizeof(GeometryMeta), init, NULL, transform));
  return (const GstMetaInfo *)info;
}

XpuGeometry *xpu_geometry_get(GstBuffer *buffer)
{
  GeometryMeta *meta = (GeometryMeta *)gst_buffer_get_meta(buffer, meta_info()->api);
  return meta ? &meta->geometry : NULL;
}

void xpu_geometry_set(GstBuffer *buffer, const XpuGeometry *geometry)
{
  XpuGeometry *own = xpu_geometry_get(buffer);
  *(own ? own : &((GeometryMeta *)gst_buffer_add_meta(buffer, meta_info(), NULL))->geometry) = *geometry;
}

XpuGeometry xpu_geometry_fresh(GstBuffer *buffer, int width, int height)
{
  const GstVideoCropMeta *crop = gst_buffer_get_video_crop_meta(buffer);
  const GstVideoMeta *whole = crop ? gst_buffer_get_video_meta(buffer) : NULL;
  XpuGeometry geometry = {.visible = {0, 0, width, height},
                          .from_original = {.xx = MAX(whole ? (int)whole->width : width, 1),
                                            .yy = MAX(whole ? (int)whole->height : height, 1)}};
  if (crop) /* One that does not fit the frame is refused by whatever reads the pixels. */
    geometry.visible =
        (GstVideoRectangle){(int)MIN(crop->x, G_MAXINT16), (int)MIN(crop->y, G_MAXINT16),
                            (int)MIN(crop->width, G_MAXINT16), (int)MIN(crop->height, G_MAXINT16)};
  return geometry;
}
