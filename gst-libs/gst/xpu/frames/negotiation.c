#include "frames/negotiation.h"

#include "frames/memory-types.h"

/* The fields that the element leaves as they are, in any memory. */
static GstCaps *strip(const GstCaps *caps, gboolean scales)
{
  GstCaps *kept = gst_caps_new_empty();
  for (guint i = 0; i < gst_caps_get_size(caps); i++) {
    GstStructure *fields = gst_structure_copy(gst_caps_get_structure(caps, i));
    gst_structure_remove_fields(fields, "format", "drm-format", "colorimetry", "chroma-site", NULL);
    if (scales)
      gst_structure_remove_fields(fields, "width", "height", "pixel-aspect-ratio", NULL);
    kept = gst_caps_merge_structure_full(kept, fields, gst_caps_features_new_any());
  }
  return kept;
}

GstCaps *xpu_negotiation_carry(GstCaps *own, const GstCaps *peer, gboolean scales)
{
  g_autoptr(GstCaps) kept = gst_caps_is_any(peer) ? gst_caps_new_any() : strip(peer, scales);
  return gst_caps_intersect_full(own, kept, GST_CAPS_INTERSECT_FIRST);
}

/* A sink that takes anything would write a device's memory to a file as readily. */
static GstCaps *named_memory(GstCaps *peer)
{
  GstCaps *caps = gst_caps_is_any(peer) ? gst_caps_new_empty_simple("video/x-raw") : gst_caps_copy(peer);
  for (guint i = 0; i < gst_caps_get_size(caps); i++)
    if (gst_caps_features_is_any(gst_caps_get_features(caps, i)))
      gst_caps_set_features(caps, i, NULL);
  return caps;
}

static const GstVideoFormatInfo *pixels_of(const GstStructure *fields)
{
  const char *drm_format = gst_structure_get_string(fields, "drm-format");
  return gst_video_format_get_info(
      drm_format ? xpu_drm_format_pixels(drm_format)
                 : gst_video_format_from_string(gst_structure_get_string(fields, "format")));
}

static guint add_merits(guint rating, const gboolean *merits, guint count)
{
  for (guint i = 0; i < count; i++)
    rating = 2 * rating + (merits[i] != 0);
  return rating;
}

/* Each test outweighs all those after it: first that nothing is lost, then the memory, then the likeness. */
static guint rate(const GstCaps *caps, guint index, const GstVideoFormatInfo *wish)
{
  const GstVideoFormatInfo *pixels = pixels_of(gst_caps_get_structure(caps, index));
  const gboolean keeps[] = {
      GST_VIDEO_FORMAT_INFO_HAS_ALPHA(pixels) || !GST_VIDEO_FORMAT_INFO_HAS_ALPHA(wish),
      !GST_VIDEO_FORMAT_INFO_IS_GRAY(pixels) || GST_VIDEO_FORMAT_INFO_IS_GRAY(wish),
  };
  const gboolean is_alike[] = {
      pixels == wish,
      pixels->w_sub[1] <= wish->w_sub[1] && pixels->h_sub[1] <= wish->h_sub[1],
      pixels->depth[0] == wish->depth[0],
      GST_VIDEO_FORMAT_INFO_IS_RGB(pixels) == GST_VIDEO_FORMAT_INFO_IS_RGB(wish),
  };
  guint rating = add_merits(1, keeps, G_N_ELEMENTS(keeps));
  rating = XPU_MEMORY_RANKS * rating + xpu_memory_type_rank(xpu_memory_type_of_caps(caps, index));
  return add_merits(rating, is_alike, G_N_ELEMENTS(is_alike));
}

static int fix_int(GstStructure *fields, const char *name, guint64 wanted)
{
  int value = 1;
  gst_structure_fixate_field_nearest_int(fields, name, (int)CLAMP(wanted, 1, G_MAXINT16));
  gst_structure_get_int(fields, name, &value);
  return value;
}

/* A side that is free follows the other, and the pixels' shape keeps the picture's. */
static void fix_size(GstStructure *fields, const GstVideoInfo *wish)
{
  int height = 0, par_n = wish->par_n, par_d = wish->par_d;
  int width = fix_int(fields, "width",
                      gst_structure_get_int(fields, "height", &height)
                          ? gst_util_uint64_scale_int_round(height, wish->width, wish->height)
                          : (guint)wish->width);
  height = fix_int(fields, "height", gst_util_uint64_scale_int_round(width, wish->height, wish->width));
  if (ABS((gint64)width * wish->height - (gint64)height * wish->width) > MAX(wish->width, wish->height) / 2)
    gst_util_fraction_multiply(wish->par_n, wish->par_d, wish->width * height, wish->height * width, &par_n,
                               &par_d);
  if (gst_structure_has_field(fields, "pixel-aspect-ratio"))
    gst_structure_fixate_field_nearest_fraction(fields, "pixel-aspect-ratio", par_n, par_d);
  else
    gst_structure_set(fields, "pixel-aspect-ratio", GST_TYPE_FRACTION, par_n, par_d, NULL);
}

static void fix_string(GstStructure *fields, const char *name, const char *wanted)
{
  if (wanted && gst_structure_has_field(fields, name))
    gst_structure_fixate_field_string(fields, name, wanted);
  else if (wanted)
    gst_structure_set(fields, name, G_TYPE_STRING, wanted, NULL);
}

/* Kernels change the matrix and the range, and leave the transfer function and the primaries. */
static void fix_colours(GstStructure *fields, const GstVideoInfo *wish)
{
  GstVideoInfo usual;
  gst_video_info_set_format(&usual, pixels_of(fields)->format, wish->width, wish->height);
  GstVideoColorimetry colorimetry = wish->colorimetry;
  gboolean is_alike = GST_VIDEO_INFO_IS_YUV(&usual) == GST_VIDEO_INFO_IS_YUV(wish) &&
                      GST_VIDEO_INFO_IS_RGB(&usual) == GST_VIDEO_INFO_IS_RGB(wish);
  if (!is_alike) {
    colorimetry = GST_VIDEO_INFO_IS_GRAY(wish) ? usual.colorimetry : colorimetry;
    colorimetry.matrix = usual.colorimetry.matrix;
    colorimetry.range = usual.colorimetry.range;
  }
  g_autofree char *colours = gst_video_colorimetry_to_string(&colorimetry);
  g_autofree char *site =
      is_alike && GST_VIDEO_INFO_IS_YUV(wish) ? gst_video_chroma_site_to_string(wish->chroma_site) : NULL;
  fix_string(fields, "colorimetry", colours);
  fix_string(fields, "chroma-site", site);
}

GstCaps *xpu_negotiation_choose(GstCaps *own, GstCaps *peer, const GstCaps *input, const GstVideoInfo *wish,
                                gboolean scales)
{
  g_autoptr(GstCaps) offered = xpu_negotiation_carry(own, input, scales), taken = named_memory(peer);
  g_autoptr(GstCaps) all =
      gst_caps_normalize(gst_caps_intersect_full(taken, offered, GST_CAPS_INTERSECT_FIRST));
  guint best = 0, best_rating = 0;
  for (guint i = 0; i < gst_caps_get_size(all); i++) {
    guint rating = rate(all, i, wish->finfo);
    best = rating > best_rating ? i : best;
    best_rating = MAX(rating, best_rating);
  }
  if (!best_rating)
    return NULL;
  GstCaps *caps = gst_caps_copy_nth(all, best);
  fix_size(gst_caps_get_structure(caps, 0), wish);
  fix_colours(gst_caps_get_structure(caps, 0), wish);
  return gst_caps_fixate(caps);
}
