/* Interlaced frames. Each field is a ramp from top to bottom, and the two lie far apart. So a value tells
 * which field it came from, and from which height. */
#include "pictures.h"

#include <math.h>

#define INTERLEAVED "video/x-raw,interlace-mode=interleaved,width=32"
#define MIXED "video/x-raw,interlace-mode=mixed,width=32"
#define ALTERNATE "video/x-raw(format:Interlaced),interlace-mode=alternate,width=32"

enum { TFF = GST_VIDEO_BUFFER_FLAG_TFF, MARKED = GST_VIDEO_BUFFER_FLAG_INTERLACED };
enum { TOP = GST_VIDEO_BUFFER_FLAG_TOP_FIELD, BOTTOM = GST_VIDEO_BUFFER_FLAG_BOTTOM_FIELD };

/* At a @height from 0 to 1. It keeps within the gamut. */
static double ramp(const GstVideoInfo *info, int component, int field, double height)
{
  if (component == 0 || GST_VIDEO_INFO_IS_RGB(info))
    return 0.25 + 0.3 * field + 0.2 * height;
  return (component == 1 ? 1 : -1) * (0.12 * field - 0.1 + 0.08 * height);
}

/* Where a line's sample lies, in lines from the top edge. A row of 4:2:0 chroma is where it would be in a
 * progressive frame, and belongs to the field of its own parity. */
static double place_of(const GstVideoInfo *info, int component, int line)
{
  int row = line / 4 * 2 + line % 2;
  return info->finfo->h_sub[component] ? 2 * row + 1 : line + 0.5;
}

static int line_of(const GstVideoInfo *info, guint flags, int row)
{
  return info->interlace_mode == GST_VIDEO_INTERLACE_MODE_ALTERNATE ? 2 * row + (flags == BOTTOM) : row;
}

static GstBuffer *make_ramps(const GstVideoInfo *info, guint flags)
{
  g_auto(Picture) picture = picture_new(info->width, GST_VIDEO_INFO_FIELD_HEIGHT(info));
  for (int i = 0; i < picture.width * picture.height; i++) {
    int line = line_of(info, flags, i / picture.width);
    for (int c = 0; c < 3; c++)
      picture.pixels[i][c] = ramp(info, c, line % 2, place_of(info, c, line) / info->height);
  }
  return pack_frame(info, &picture, flags);
}

/* Near the top and the bottom, a field's last line is repeated, which bends the ramp. */
static double tolerance_at(double height)
{
  return height > 0.2 && height < 0.8 ? 0.0007 : 0.02;
}

static const struct {
  const char *line, *from, *to;
  guint flags;
} FILTERS[] = {
    {"xpufilter", INTERLEAVED ",format=GRAY16_LE,height=64", "video/x-raw,height=32"},
    {"xpufilter", INTERLEAVED ",format=P016_LE,height=48", "video/x-raw,height=72"},
    {"xpufilter", INTERLEAVED ",format=I420_12LE,height=50", "video/x-raw,height=37"},
    {"xpufilter", INTERLEAVED ",format=I420_12LE,height=48", "video/x-raw,format=Y444_16LE"},
    {"xpufilter", INTERLEAVED ",format=Y212_LE,height=50", "video/x-raw,format=I420_12LE"},
    {"xpufilter", MIXED ",format=P016_LE,height=64", "video/x-raw,height=40", MARKED},
    {"xpuoverlay", INTERLEAVED ",format=I422_12LE,height=50", "video/x-raw,format=I420_12LE"},
    {"xpuoverlay", MIXED ",format=P016_LE,height=48", "video/x-raw,format=I420_12LE", MARKED},
    {"xpufilter", ALTERNATE ",format=P016_LE,height=48", "video/x-raw(format:Interlaced),height=64", TOP},
    {"xpufilter", ALTERNATE ",format=P016_LE,height=48", "video/x-raw(ANY),height=64", BOTTOM},
    {"xpuoverlay", ALTERNATE ",format=P016_LE,height=50", "video/x-raw(ANY),format=I420_12LE", BOTTOM},
    {"xpufilter graph-file=" GRAPHS "/blur.xpu params=p,sigma=1", INTERLEAVED ",format=GBR_16LE,height=48",
     "video/x-raw,height=32"},
    {"xpufilter model-file=%s/identity-dynamic.onnx std=255 output-std=255",
     INTERLEAVED ",format=GBR_16LE,height=48", "video/x-raw"},
};

GST_START_TEST(fields_stay_apart_and_in_place)
{
  GstHarness *harness = make_harness_in(NULL, FILTERS[__i__].line);
  GstVideoInfo output, info = parse_caps(FILTERS[__i__].from);
  guint flags = FILTERS[__i__].flags;
  gst_harness_set_sink_caps_str(harness, FILTERS[__i__].to);
  gst_harness_set_src_caps_str(harness, FILTERS[__i__].from);
  g_auto(Picture) got = push_frame(harness, make_ramps(&info, flags), &output);
  fail_unless_equals_int(output.interlace_mode, info.interlace_mode);
  for (int i = 0; i < got.width * got.height; i++)
    for (int c = 0; c < (int)output.finfo->n_components; c++) {
      int line = line_of(&output, flags, i / got.width);
      double height = place_of(&output, c, line) / output.height, wanted = ramp(&output, c, line % 2, height);
      if (!(fabs(got.pixels[i][c] - wanted) < tolerance_at(height)))
        ck_abort_msg("component %d of line %d is %g, not %g", c, line, got.pixels[i][c], wanted);
    }
  free_harness(harness);
}
GST_END_TEST;

static const char *const CROPPERS[] = {"xpuoverlay",
                                       "xpufilter graph-file=" GRAPHS "/blur.xpu params=p,sigma=1"};

/* Otherwise the field that the flags and the caps call the earlier would be the later. */
GST_START_TEST(crop_at_an_odd_line_keeps_the_order_of_the_fields)
{
  enum { FIRST = 3, LINES = 40 };
  static const char CAPS[] = INTERLEAVED ",format=GBR_16LE,height=48";
  GstHarness *harness = make_harness_in(NULL, CROPPERS[__i__]);
  GstVideoInfo output, info = parse_caps(CAPS);
  GstBuffer *frame = make_ramps(&info, TFF);
  GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta(frame);
  *crop = (GstVideoCropMeta){crop->meta, 0, FIRST, info.width, LINES};
  gst_harness_set_caps_str(harness, CAPS, "video/x-raw");
  g_auto(Picture) got = push_frame(harness, frame, &output);
  for (int y = 0; y < LINES; y++) {
    double height = (FIRST + y + 0.5) / info.height, wanted = ramp(&info, 0, y % 2, height);
    fail_unless(fabs(picture_at(&got, 9, y)[0] - wanted) < tolerance_at(height), "line %d is wrong", y);
  }
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(unmarked_frame_among_mixed_ones_is_progressive)
{
  static const char CAPS[] = MIXED ",format=GRAY16_LE,height=64";
  GstHarness *harness = make_harness_in(NULL, "xpufilter");
  GstVideoInfo output, info = parse_caps(CAPS);
  gst_harness_set_caps_str(harness, CAPS, "video/x-raw,height=32");
  for (int i = 0; i < 3; i++) {
    g_auto(Picture) got = push_frame(harness, make_ramps(&info, i == 1 ? 0 : MARKED), &output);
    double step = picture_at(&got, 0, 17)[0] - picture_at(&got, 0, 16)[0];
    fail_unless(i == 1 ? step < 0.01 : step > 0.3);
  }
  free_harness(harness);
}
GST_END_TEST;

/* A producer that lays out 4:2:0 as for a progressive frame leaves the last line no chroma of its own. */
GST_START_TEST(missing_chroma_row_is_taken_from_the_same_field)
{
  static const char CAPS[] = INTERLEAVED ",format=I420,height=6";
  GstHarness *harness = make_harness_in(NULL, "xpufilter");
  GstVideoInfo output, info = parse_caps("video/x-raw,format=I420,width=32,height=6");
  GstBuffer *frame = make_flat_frame(&info, 128);
  gst_buffer_memset(frame, info.offset[1] + info.stride[1], 200, info.stride[1]);
  gst_buffer_add_video_meta_full(frame, 0, GST_VIDEO_FORMAT_I420, 32, 6, 3, info.offset, info.stride);
  gst_harness_set_caps_str(harness, CAPS, "video/x-raw,format=Y444");
  g_auto(Picture) got = push_frame(harness, frame, &output);
  for (int y = 0; y < 6; y++)
    fail_unless(fabs(picture_at(&got, 0, y)[1] - y % 2 * 72 / 224.0) < 1e-6);
  free_harness(harness);
}
GST_END_TEST;

#if HAS_TENSORS
static const struct {
  const char *caps;
  guint flags;
  int field, crop; /* from the top and the bottom */
} INPUTS[] = {
    {INTERLEAVED ",height=48,field-order=top-field-first", 0, 0},
    {INTERLEAVED ",height=48,field-order=bottom-field-first", 0, 1},
    {INTERLEAVED ",height=24", TFF, 0},
    {INTERLEAVED ",height=48", TFF, 0, 3},
    {MIXED ",height=60", MARKED, 1},
    {ALTERNATE ",height=48", TOP, 0},
    {ALTERNATE ",height=48", BOTTOM, 1},
    {ALTERNATE ",height=48", BOTTOM, 1, 3},
};

GST_START_TEST(model_sees_the_first_field)
{
  GstHarness *harness = make_harness_in(NULL, __i__ ? SHOWS_INPUT " graph-file=%s/gain.xpu" : SHOWS_INPUT);
  for (guint i = 0; i < G_N_ELEMENTS(INPUTS); i++) {
    g_autofree char *caps = g_strconcat(INPUTS[i].caps, ",format=P016_LE,colorimetry=bt709", NULL);
    GstVideoInfo info = parse_caps(caps);
    GstBuffer *frame = make_ramps(&info, INPUTS[i].flags);
    int field = INPUTS[i].field, top = INPUTS[i].crop, lines = info.height - 2 * top;
    GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta(frame);
    *crop = (GstVideoCropMeta){crop->meta, 0, top, info.width, lines};
    gst_harness_set_src_caps_str(harness, caps);
    g_auto(Picture) seen = push_to_model(harness, frame);
    for (int y = 0; y < seen.height; y++) {
      double height = (top + (y + 0.5) * lines / seen.height) / info.height;
      double red = ramp(&info, 0, field, height) + 1.5748 * ramp(&info, 2, field, height);
      if (!(fabs(picture_at(&seen, 9, y)[0] - red) < tolerance_at(height)))
        ck_abort_msg("%s: row %d is %g, not %g", caps, y, picture_at(&seen, 9, y)[0], red);
    }
  }
  free_harness(harness);
}
GST_END_TEST;
#endif

/* The model finds what is red. In the other field it has moved. */
GST_START_TEST(box_is_in_the_pixels_of_the_frame)
{
  const char *caps = __i__ ? ALTERNATE ",format=RGB,height=128" : INTERLEAVED ",format=RGB,height=128";
  GstHarness *harness = make_harness_in(NULL, "xpuinfer model-file=%s/faces.onnx resize-mode=stretch");
  GstVideoInfo info = parse_caps(caps);
  g_auto(Picture) picture = picture_new(info.width, GST_VIDEO_INFO_FIELD_HEIGHT(&info));
  for (int i = 0; i < picture.width * picture.height; i++) {
    int line = line_of(&info, TOP, i / picture.width), x = i % picture.width - line % 2 * 12;
    picture.pixels[i][0] = x >= 4 && x < 12 && line >= 80 && line < 112;
  }
  gst_harness_set_src_caps_str(harness, caps);
  g_autoptr(GstBuffer) result =
      gst_harness_push_and_pull(harness, pack_frame(&info, &picture, __i__ ? TOP : TFF));
  GstAnalyticsODMtd object;
  int x, y, width, height;
  fail_unless(
      gst_analytics_relation_meta_get_od_mtd(gst_buffer_get_analytics_relation_meta(result), 0, &object));
  gst_analytics_od_mtd_get_location(&object, &x, &y, &width, &height, &(float){0});
  fail_unless(x == 4 && width == 8 && y == 80 && height == 32, "%dx%d at %d,%d", width, height, x, y);
  free_harness(harness);
}
GST_END_TEST;

static Suite *interlace_suite(void)
{
  Suite *suite = suite_create("interlace");
  TCase *cases = tcase_create("interlace");
  suite_add_tcase(suite, cases);
  tcase_add_loop_test(cases, fields_stay_apart_and_in_place, 0, G_N_ELEMENTS(FILTERS));
  tcase_add_loop_test(cases, crop_at_an_odd_line_keeps_the_order_of_the_fields, 0, G_N_ELEMENTS(CROPPERS));
  tcase_add_test(cases, unmarked_frame_among_mixed_ones_is_progressive);
  tcase_add_test(cases, missing_chroma_row_is_taken_from_the_same_field);
#if HAS_TENSORS
  tcase_add_loop_test(cases, model_sees_the_first_field, 0, 2);
#endif
  tcase_add_loop_test(cases, box_is_in_the_pixels_of_the_frame, 0, 2);
  return suite;
}

GST_CHECK_MAIN(interlace)
