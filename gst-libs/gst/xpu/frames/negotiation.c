#include "frames/negotiation.h"

#include "base/log.h"
#include "frames/memory-types.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MEMORY)

/* HDR in fewer bits shows bands, and whoever asks for them mostly knows only SDR. */
enum { LEAST_HDR_BITS = 10 };

/* The fields that the element leaves as they are, in any memory, of frames that are @alternate fields or are
 * not. */
static GstCaps *strip(const GstCaps *caps, gboolean scales, gboolean alternate)
{
  GstCaps *kept = gst_caps_new_empty();
  for (guint i = 0; i < gst_caps_get_size(caps); i++) {
    if (!gst_caps_features_is_any(gst_caps_get_features(caps, i)) &&
        xpu_caps_is_alternate(caps, i) != alternate)
      continue;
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
  if (gst_caps_is_any(peer))
    return gst_caps_ref(own);
  g_autoptr(GstCaps) frames = strip(peer, scales, FALSE), fields = strip(peer, scales, TRUE);
  GstCaps *all = gst_caps_new_empty();
  for (guint i = 0; i < gst_caps_get_size(own); i++) {
    g_autoptr(GstCaps) one = gst_caps_copy_nth(own, i);
    GstCaps *kept = xpu_caps_is_alternate(own, i) ? fields : frames;
    gst_caps_append(all, gst_caps_intersect_full(one, kept, GST_CAPS_INTERSECT_FIRST));
  }
  return all;
}

/* A sink that takes anything would write a device's memory to a file as readily. */
static GstCaps *named_memory(GstCaps *peer, gboolean alternate)
{
  GstCaps *caps = gst_caps_is_any(peer) ? gst_caps_from_string("video/x-raw(ANY)") : gst_caps_copy(peer);
  for (guint i = 0; i < gst_caps_get_size(caps); i++) {
    if (!gst_caps_features_is_any(gst_caps_get_features(caps, i)))
      continue;
    gst_caps_set_features(caps, i, NULL);
    if (alternate)
      xpu_caps_set_alternate(caps, i);
  }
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

/* What the output should come near. */
typedef struct {
  const GstVideoInfo *info;
  XpuCurve curve;
  gboolean was_hdr;     /* the input, whatever is wished */
  guint least_hdr_bits; /* which are fewer if the input has fewer */
} Wish;

/* SDR if it names none. */
static XpuCurve curve_of(const GstStructure *fields)
{
  const char *name = gst_structure_get_string(fields, "colorimetry");
  GstVideoColorimetry colorimetry;
  return name && gst_video_colorimetry_from_string(&colorimetry, name)
             ? xpu_light_from_colorimetry(&colorimetry).curve
             : XPU_CURVE_SDR;
}

/* Whether a structure's colorimetry is, or can be made, one with this @curve. */
static gboolean allows_curve(const GstStructure *fields, const Wish *wish, XpuCurve curve)
{
  if (gst_structure_has_field(fields, "colorimetry"))
    return curve_of(fields) == curve;
  return curve == XPU_CURVE_SDR || pixels_of(fields)->depth[0] >= wish->least_hdr_bits;
}

/* Some formats have only two bits of it. */
static guint alpha_bits(const GstVideoFormatInfo *pixels)
{
  return GST_VIDEO_FORMAT_INFO_HAS_ALPHA(pixels) ? MIN(pixels->depth[3], 8) : 0;
}

/* Each test outweighs all those after it: first that nothing is lost, then the memory, then the likeness. */
static guint rate(const GstCaps *caps, guint index, const Wish *wish)
{
  const GstStructure *fields = gst_caps_get_structure(caps, index);
  const GstVideoFormatInfo *pixels = pixels_of(fields), *wanted = wish->info->finfo;
  gboolean has_hdr_bits = pixels->depth[0] >= wish->least_hdr_bits;
  gboolean keeps_curve = allows_curve(fields, wish, wish->curve) && (!wish->curve || has_hdr_bits);
  const gboolean keeps[] = {
      alpha_bits(pixels) >= alpha_bits(wanted),
      !GST_VIDEO_FORMAT_INFO_IS_GRAY(pixels) || GST_VIDEO_FORMAT_INFO_IS_GRAY(wanted),
      keeps_curve,
      keeps_curve || allows_curve(fields, wish, XPU_CURVE_SDR),
  };
  const gboolean is_alike[] = {
      pixels == wanted,
      pixels->w_sub[1] <= wanted->w_sub[1] && pixels->h_sub[1] <= wanted->h_sub[1],
      pixels->depth[0] == wanted->depth[0],
      pixels->depth[0] > wanted->depth[0] && wanted->depth[0] > 8,
      (pixels->depth[0] > 8) == (wanted->depth[0] > 8),
      GST_VIDEO_FORMAT_INFO_IS_RGB(pixels) == GST_VIDEO_FORMAT_INFO_IS_RGB(wanted),
      GST_VIDEO_FORMAT_INFO_IS_GRAY(pixels) == GST_VIDEO_FORMAT_INFO_IS_GRAY(wanted),
      pixels->w_sub[1] == wanted->w_sub[1] && pixels->h_sub[1] == wanted->h_sub[1],
      pixels->n_planes == wanted->n_planes,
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

/* Kernels change the matrix and the range. They leave SDR's transfer function and primaries. */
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

static void fix_light(GstStructure *fields, const Wish *wish)
{
  GstVideoInfo info = *wish->info;
  if (!allows_curve(fields, wish, wish->curve)) {
    GST_DEBUG("the output, as %s, cannot keep the input's transfer function", pixels_of(fields)->name);
    xpu_light_label_as_sdr(&info);
  }
  fix_colours(fields, &info);
  /* These tell of the input's light. */
  if (wish->was_hdr && (!wish->curve || !allows_curve(fields, wish, wish->curve)))
    gst_structure_remove_fields(fields, "mastering-display-info", "content-light-level", NULL);
}

GstCaps *xpu_negotiation_choose(GstCaps *own, GstCaps *peer, const GstCaps *input, const GstVideoInfo *wish,
                                gboolean scales)
{
  g_autoptr(GstCaps) offered = xpu_negotiation_carry(own, input, scales),
                     taken = named_memory(peer, xpu_caps_is_alternate(input, 0));
  const Wish near = {.info = wish,
                     .curve = xpu_light_from_colorimetry(&wish->colorimetry).curve,
                     .was_hdr = curve_of(gst_caps_get_structure(input, 0)) != XPU_CURVE_SDR,
                     .least_hdr_bits =
                         MIN(pixels_of(gst_caps_get_structure(input, 0))->depth[0], LEAST_HDR_BITS)};
  g_autoptr(GstCaps) all =
      gst_caps_normalize(gst_caps_intersect_full(taken, offered, GST_CAPS_INTERSECT_FIRST));
  guint best = 0, best_rating = 0;
  for (guint i = 0; i < gst_caps_get_size(all); i++) {
    guint rating = rate(all, i, &near);
    best = rating > best_rating ? i : best;
    best_rating = MAX(rating, best_rating);
  }
  if (!best_rating)
    return NULL;
  GstCaps *caps = gst_caps_copy_nth(all, best);
  fix_size(gst_caps_get_structure(caps, 0), wish);
  fix_light(gst_caps_get_structure(caps, 0), &near);
  return gst_caps_fixate(caps);
}
