#include "elements.h"

#include "analytics/keypoints.h"
#include "overlay/tiles.h"

#include <math.h>

enum { WIDTH = 203, HEIGHT = 151, GREY = 100 };

typedef struct {
  GstHarness *harness;
  GstVideoInfo info;
} Overlay;

static Overlay make_sized(const char *properties, GstVideoFormat format, int width, int height)
{
  g_autofree char *line = g_strconcat("xpuoverlay ", properties, NULL);
  g_autoptr(GstElement) element =
      gst_object_ref_sink(gst_parse_launch_full(line, NULL, GST_PARSE_FLAG_FATAL_ERRORS, NULL));
  g_autoptr(GstBus) bus = gst_bus_new();
  gst_element_set_bus(element, bus);
  Overlay overlay = {gst_harness_new_with_element(element, "sink", "src")};
  gst_harness_set_sink_caps_str(overlay.harness, "video/x-raw");
  overlay.info = set_format(overlay.harness, format, width, height, "");
  return overlay;
}

static Overlay make_overlay(const char *properties)
{
  return make_sized(properties, GST_VIDEO_FORMAT_RGBx, WIDTH, HEIGHT);
}

static GstBuffer *grey(const Overlay *overlay)
{
  return make_flat_frame(&overlay->info, GREY);
}

static GstBuffer *noise(const Overlay *overlay, guint32 seed)
{
  g_autoptr(GRand) random = g_rand_new_with_seed(seed);
  guint8 *bytes = g_malloc(overlay->info.size);
  guint8 low_bits = GST_VIDEO_INFO_COMP_DEPTH(&overlay->info, 0) == 10 ? 0xc0 : 0xff;
  for (gsize i = 0; i < overlay->info.size; i++)
    bytes[i] = g_rand_int(random) & (i % 2 ? 0xff : low_bits);
  return gst_buffer_new_wrapped(bytes, overlay->info.size);
}

static GstAnalyticsRelationMeta *meta_of(GstBuffer *frame)
{
  return gst_buffer_add_analytics_relation_meta(frame);
}

static guint add_object(GstBuffer *frame, const char *label, int x, int y, int width, int height)
{
  GstAnalyticsODMtd object;
  fail_unless(gst_analytics_relation_meta_add_od_mtd(meta_of(frame), g_quark_from_string(label), x, y, width,
                                                     height, 0.75F, &object));
  return object.id;
}

static void relate(GstBuffer *frame, guint from, guint to)
{
  fail_unless(
      gst_analytics_relation_meta_set_relation(meta_of(frame), GST_ANALYTICS_REL_TYPE_RELATE_TO, from, to));
}

static guint add_class(GstBuffer *frame, const char *label)
{
  GstAnalyticsClsMtd class;
  fail_unless(
      gst_analytics_relation_meta_add_one_cls_mtd(meta_of(frame), 0.5F, g_quark_from_string(label), &class));
  return class.id;
}

static guint add_track(GstBuffer *frame, guint64 id)
{
  GstAnalyticsTrackingMtd track;
  fail_unless(gst_analytics_relation_meta_add_tracking_mtd(meta_of(frame), id, 0, &track));
  return track.id;
}

static GstBuffer *with_object(const Overlay *overlay, const char *label, int x, int y, int width, int height)
{
  GstBuffer *frame = grey(overlay);
  add_object(frame, label, x, y, width, height);
  return frame;
}

/* The pixels of an RGBx frame, without the fourth byte. */
typedef struct {
  guint32 at[HEIGHT][WIDTH];
} Picture;

static Picture *pull(const Overlay *overlay)
{
  g_autoptr(GstBuffer) drawn = gst_harness_pull(overlay->harness);
  Picture *picture = g_new0(Picture, 1);
  GstVideoFrame frame;
  fail_unless(drawn && gst_video_frame_map(&frame, &overlay->info, drawn, GST_MAP_READ));
  for (gsize y = 0; y < HEIGHT; y++)
    for (gsize x = 0; x < WIDTH; x++)
      picture->at[y][x] = GST_READ_UINT24_BE((guint8 *)frame.data[0] + y * frame.info.stride[0] + 4 * x);
  gst_video_frame_unmap(&frame);
  return picture;
}

static Picture *draw(const Overlay *overlay, GstBuffer *frame)
{
  fail_unless_equals_int(gst_harness_push(overlay->harness, frame), GST_FLOW_OK);
  return pull(overlay);
}

static int count_drawn(const Picture *picture, int left, int top, int right, int bottom)
{
  int count = 0;
  for (int y = top; y < bottom; y++)
    for (int x = left; x < right; x++)
      count += picture->at[y][x] != GREY * 0x010101;
  return count;
}

static int count_all(const Picture *picture)
{
  return count_drawn(picture, 0, 0, WIDTH, HEIGHT);
}

#if HAS_TENSORS /* and masks */
static gboolean is_drawn(const Picture *picture, int x, int y)
{
  return count_drawn(picture, x, y, x + 1, y + 1);
}
#endif

static gboolean are_same(const Picture *a, const Picture *b)
{
  return !memcmp(a, b, sizeof *a);
}

/* Returns how many samples differ, which must all lie within the rectangle. */
static int count_changes(const Overlay *overlay, GstBuffer *a, GstBuffer *b, XpuRect rect)
{
  const GstVideoFormatInfo *format = overlay->info.finfo;
  GstVideoFrame frames[2];
  int count = 0;
  fail_unless(gst_video_frame_map(&frames[0], &overlay->info, a, GST_MAP_READ));
  fail_unless(gst_video_frame_map(&frames[1], &overlay->info, b, GST_MAP_READ));
  for (guint c = 0; c < format->n_components; c++)
    for (int y = 0; y < overlay->info.height; y++)
      for (int x = 0; x < overlay->info.width; x++) {
        const guint8 *samples[2];
        gsize bytes = (format->bits + 7) / 8, slip = format->poffset[c] % bytes; /* P010's V is listed at 1 */
        for (int i = 0; i < 2; i++)
          samples[i] = GST_VIDEO_FRAME_COMP_DATA(&frames[i], c) + slip +
                       (gsize)(y >> format->h_sub[c]) * GST_VIDEO_FRAME_COMP_STRIDE(&frames[i], c) +
                       (gsize)(x >> format->w_sub[c]) * format->pixel_stride[c];
        if (!memcmp(samples[0], samples[1], bytes))
          continue;
        if (x < rect.left || x >= rect.right || y < rect.top || y >= rect.bottom)
          ck_abort_msg("%s: component %u changed at %d,%d", format->name, c, x, y);
        count++;
      }
  gst_video_frame_unmap(&frames[0]);
  gst_video_frame_unmap(&frames[1]);
  return count;
}

static const GstVideoFormat FORMATS[] = {
    GST_VIDEO_FORMAT_NV12, GST_VIDEO_FORMAT_I420, GST_VIDEO_FORMAT_P010_10LE, GST_VIDEO_FORMAT_YUY2,
    GST_VIDEO_FORMAT_BGRA, GST_VIDEO_FORMAT_RGB,  GST_VIDEO_FORMAT_GRAY8};

/* Noise is mostly outside the RGB gamut, when it is YUV. */
GST_START_TEST(other_pixels_and_the_input_stay_exactly)
{
  Overlay overlay = make_sized("draw-labels=false line-width=4 margin=0.1", FORMATS[__i__], WIDTH, HEIGHT);
  for (int style = 0; style < 2; style++) {
    g_autoptr(GstBuffer) frame = noise(&overlay, 1), original = noise(&overlay, 1);
    add_object(frame, "dog", 40, 30, 40, 40);
    gst_util_set_object_arg(G_OBJECT(overlay.harness->element), "style", style ? "blur" : "boxes");
    g_autoptr(GstBuffer) drawn = gst_harness_push_and_pull(overlay.harness, gst_buffer_ref(frame));
    int margin = style ? 10 : 2;
    XpuRect reach = {40 - margin, 30 - margin, 80 + margin, 70 + margin};
    fail_unless(count_changes(&overlay, original, drawn, reach) > 500);
    fail_unless_equals_int(count_changes(&overlay, original, frame, reach), 0);
    fail_unless_equals_int(gst_analytics_relation_get_length(meta_of(drawn)), 1);
  }
  free_harness(overlay.harness);
}
GST_END_TEST

GST_START_TEST(a_frame_with_nothing_to_draw_passes)
{
  Overlay overlay = make_overlay("draw-labels=false");
  for (int i = 0; i < 2; i++) {
    g_autoptr(GstBuffer) frame = grey(&overlay);
    if (i) {
      add_track(frame, 1);
      add_class(frame, "porch");
    }
    g_autoptr(GstBuffer) passed = gst_harness_push_and_pull(overlay.harness, gst_buffer_ref(frame));
    fail_unless(gst_buffer_peek_memory(passed, 0) == gst_buffer_peek_memory(frame, 0));
  }
  free_harness(overlay.harness);
}
GST_END_TEST

GST_START_TEST(outlines_have_the_line_width)
{
  Overlay overlay = make_overlay("draw-labels=false");
  for (int width = 1; width < 12; width += 5) {
    g_object_set(overlay.harness->element, "line-width", width, NULL);
    g_autofree Picture *picture = draw(&overlay, with_object(&overlay, "dog", 30, 28, 140, 100));
    int left = 30 - width / 2, bottom = 128 + width / 2;
    fail_unless_equals_int(count_drawn(picture, 0, 80, WIDTH, 81), 2 * width);
    fail_unless_equals_int(count_drawn(picture, 100, 0, 101, HEIGHT), 2 * width);
    fail_unless_equals_int(count_drawn(picture, left, 80, left + width, 81), width);
    fail_unless_equals_int(count_drawn(picture, 100, bottom - width, 101, bottom), width);
  }
  free_harness(overlay.harness);
}
GST_END_TEST

GST_START_TEST(colours_follow_the_track_or_else_the_label)
{
  static const struct {
    const char *label;
    int track;
  } OBJECTS[] = {{"dog"}, {"dog"}, {"car"}, {"dog", 1}, {"car", 1}, {"dog", 2}};
  Overlay overlay = make_overlay("draw-labels=false");
  GstBuffer *frame = grey(&overlay);
  for (int i = 0; i < 6; i++) {
    guint object = add_object(frame, OBJECTS[i].label, 10 + 30 * i, 50, 20, 20);
    if (OBJECTS[i].track)
      relate(frame, object, add_track(frame, OBJECTS[i].track));
  }
  g_autofree Picture *picture = draw(&overlay, frame);
  const guint32 *row = picture->at[50];
  fail_unless(row[20] == row[50] && row[20] != row[80] && row[110] == row[140] && row[110] != row[170]);
  free_harness(overlay.harness);
}
GST_END_TEST

GST_START_TEST(boxes_may_lie_anywhere)
{
  static const int UNSEEN[][4] = {{-50, 10, 50, 20},
                                  {WIDTH, 10, 20, 20},
                                  {10, 10, 0, 20},
                                  {90, 90, -40, -40},
                                  {90, 90, G_MININT, 9},
                                  {G_MAXINT, G_MAXINT, G_MAXINT, G_MAXINT},
                                  {G_MININT, G_MININT, G_MAXINT, G_MAXINT}};
  Overlay overlay = make_overlay(__i__ ? "style=blur margin=0 hold-time=0" : "");
  g_autoptr(GstBuffer) original = noise(&overlay, 2);
  GstBuffer *frame = noise(&overlay, 2);
  for (gsize i = 0; i < G_N_ELEMENTS(UNSEEN); i++)
    add_object(frame, "dog", UNSEEN[i][0], UNSEEN[i][1], UNSEEN[i][2], UNSEEN[i][3]);
  g_autoptr(GstBuffer) drawn = gst_harness_push_and_pull(overlay.harness, frame);
  fail_unless_equals_int(count_changes(&overlay, original, drawn, (XpuRect){0}), 0);

  GstBuffer *huge = noise(&overlay, 2), *whole = noise(&overlay, 2);
  add_object(huge, "dog", -1000000000, -5, G_MAXINT, G_MAXINT);
  add_object(whole, "dog", 0, 0, WIDTH, HEIGHT);
  g_autofree Picture *a = draw(&overlay, huge), *b = draw(&overlay, whole);
  g_autofree Picture *plain = draw(&overlay, noise(&overlay, 2));
  fail_unless(are_same(a, b) && !are_same(a, plain));
  free_harness(overlay.harness);
}
GST_END_TEST

GST_START_TEST(a_frame_may_be_smaller_than_its_labels)
{
  Overlay overlay = make_sized("line-width=256 font-desc=9999", GST_VIDEO_FORMAT_RGBx, 3, 2);
  g_autoptr(GstBuffer) original = grey(&overlay);
  g_autoptr(GstBuffer) drawn =
      gst_harness_push_and_pull(overlay.harness, with_object(&overlay, "a", 1, 1, 1, 1));
  fail_unless(count_changes(&overlay, original, drawn, (XpuRect){0, 0, 3, 2}) > 0);
  free_harness(overlay.harness);
}
GST_END_TEST

GST_START_TEST(boxes_count_from_the_crop)
{
  Overlay overlay = make_overlay("");
  GstVideoInfo larger;
  gst_video_info_set_format(&larger, GST_VIDEO_FORMAT_RGBx, 2 * WIDTH + 20, 2 * HEIGHT + 10);
  g_autofree Picture *plain = draw(&overlay, with_object(&overlay, "dog", 40, 40, 60, 60));
  for (int scale = 1; scale <= 2; scale++) {
    GstBuffer *frame = make_flat_frame(&larger, GREY);
    gst_buffer_add_video_meta(frame, 0, GST_VIDEO_FORMAT_RGBx, larger.width, larger.height);
    GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta(frame);
    *crop = (GstVideoCropMeta){crop->meta, 20, 10, scale * WIDTH, scale * HEIGHT};
    add_object(frame, "dog", scale * 40, scale * 40, scale * 60, scale * 60);
    g_autofree Picture *cropped = draw(&overlay, frame);
    fail_unless(scale == 1 ? are_same(cropped, plain) : count_drawn(cropped, 99, 70, 101, 71) > 0);
  }
  free_harness(overlay.harness);
}
GST_END_TEST

/* Stripes of 12 pixels, which a blur of any small radius would leave. Their mean is all that may stay. */
GST_START_TEST(a_blur_leaves_no_detail_of_a_large_object)
{
  Overlay overlay = make_overlay("style=blur margin=0");
  guint8 *bytes = g_malloc(overlay.info.size);
  for (gsize i = 0; i < overlay.info.size; i++)
    bytes[i] = i % 4 == 2 ? (i / 4 / WIDTH < 75 ? 0 : 200) : i / 4 % WIDTH / 12 % 2 * 200;
  GstBuffer *frame = gst_buffer_new_wrapped(bytes, overlay.info.size);
  add_object(frame, "face", 5, 3, 192, 144);
  g_autofree Picture *picture = draw(&overlay, frame);
  for (int y = 3; y < 147; y++)
    for (int x = 5; x < 197; x++) {
      int red = (int)(picture->at[y][x] >> 16), blue = (int)(picture->at[y][x] & 0xff);
      if (abs(red - 100) > 3 || (y > 3 && abs(blue - (int)(picture->at[y - 1][x] & 0xff)) > 7))
        ck_abort_msg("%06x at %d,%d", picture->at[y][x], x, y);
    }
  fail_unless((picture->at[5][100] & 0xff) < 10 && (picture->at[145][100] & 0xff) > 190);
  free_harness(overlay.harness);
}
GST_END_TEST

static guint add_keypoints(GstBuffer *frame, const XpuKeypoint *points, guint count)
{
  GstAnalyticsMtd mtd;
  fail_unless(xpu_keypoints_add(meta_of(frame), points, count, &mtd));
  return mtd.id;
}

GST_START_TEST(seventeen_keypoints_get_limbs)
{
  const XpuKeypoint points[18] = {[0] = {NAN, 5, 1},
                                  [1] = {1e30F, -INFINITY, 1},
                                  [5] = {40, 40, 1},
                                  [6] = {160, 40, 1},
                                  [7] = {40, 120, 0.1F}};
  Overlay overlay = make_overlay("draw-labels=false");
  for (guint count = 17; count <= 18; count++) {
    GstBuffer *frame = grey(&overlay);
    guint object = add_object(frame, "person", 10, 10, 180, 130);
    relate(frame, object, add_keypoints(frame, points, count));
    g_autofree Picture *picture = draw(&overlay, frame);
    fail_unless(picture->at[40][40] == 0xffffff && picture->at[40][160] == 0xffffff);
    fail_unless_equals_int(picture->at[40][100], count == 17 ? picture->at[10][100] : GREY * 0x010101);
    fail_unless_equals_int(count_drawn(picture, 20, 50, 180, 130), 0);
  }
  free_harness(overlay.harness);
}
GST_END_TEST

/* A figure that is missing from a tile would show as a difference. The frames are under way together. */
GST_START_TEST(a_drawing_is_the_same_wherever_tiles_cut_it)
{
  enum { STEPS = 8, STEP = 5 };
  Overlay overlay = make_overlay("line-width=5");
  for (int shift = 0; shift < STEPS * STEP; shift += STEP) {
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    XpuKeypoint points[17];
    for (int i = 0; i < 17; i++)
      points[i] = (XpuKeypoint){(float)(shift + g_rand_int_range(random, 10, 150)),
                                (float)(shift + g_rand_int_range(random, 10, 100)), 1};
    GstBuffer *frame = with_object(&overlay, "dog", 6 + shift, 26 + shift, 140, 80);
    add_keypoints(frame, points, 17);
    fail_unless_equals_int(gst_harness_push(overlay.harness, frame), GST_FLOW_OK);
  }
  g_autofree Picture *first = pull(&overlay);
  fail_unless(count_all(first) > 3000);
  for (int shift = STEP; shift < STEPS * STEP; shift += STEP) {
    g_autofree Picture *moved = pull(&overlay);
    for (int y = 0; y + shift < HEIGHT; y++)
      fail_if(memcmp(first->at[y], &moved->at[y + shift][shift], (WIDTH - shift) * sizeof(guint32)),
              "row %d differs when moved by %d", y, shift);
  }
  free_harness(overlay.harness);
}
GST_END_TEST

GST_START_TEST(tiles_list_only_what_is_near)
{
  enum { TILES = 60 * 34 };
  XpuScene *scene = xpu_scene_new();
  g_autoptr(GArray) table = g_array_new(FALSE, FALSE, sizeof(guint32));
  xpu_scene_reset(scene, 1920, 1080, XPU_UPRIGHT);
  xpu_scene_add_box(scene, XPU_LAYER_LINES, (XpuRect){0, 0, 1920, 1080}, 6, 4, 1);
  xpu_scene_add_line(scene, 0, 0, 1920, 1080, 4, 1);
  fail_unless(xpu_tiles_sort(table, scene->layers[XPU_LAYER_LINES], 1920, 1080, G_MAXINT));
  fail_unless(table->len - TILES - 1 < 2 * (60 + 34) + 120);
  for (int i = 0; i < 300; i++)
    xpu_scene_add(scene, XPU_LAYER_AREAS, (XpuFigure){.kind = XPU_FIGURE_BLUR, .x1 = 1920, .y1 = 1024});
  fail_unless(xpu_tiles_sort(table, scene->layers[XPU_LAYER_AREAS], 1920, 1080, G_MAXINT));
  fail_unless_equals_int(table->len - TILES - 1, 1920 * 1024 / (XPU_OVERLAY_TILE * XPU_OVERLAY_TILE));
  fail_if(xpu_tiles_sort(table, scene->layers[XPU_LAYER_AREAS], 1920, 1080, table->len - 1));
  xpu_scene_free(scene);
}
GST_END_TEST

#if XPU_HAS_TEXT
GST_START_TEST(captions_say_what_the_metadata_does)
{
  enum { PLAIN, RENAMED, TRACKED, RETRACKED, CLASSIFIED, FRAME_CLASS, LARGER, COUNT };
  Overlay overlay = make_overlay("");
  Picture *pictures[COUNT];
  for (int i = 0; i < COUNT; i++) {
    GstBuffer *frame = grey(&overlay);
    guint object = add_object(frame, i == RENAMED ? "bicycle" : "dog", 20, 100, 100, 40);
    if (i == TRACKED || i == RETRACKED)
      relate(frame, object, add_track(frame, i == TRACKED ? 7 : G_MAXUINT64));
    if (i == CLASSIFIED)
      relate(frame, object, add_class(frame, "malamute"));
    if (i == FRAME_CLASS)
      add_class(frame, "porch");
    if (i == LARGER)
      g_object_set(overlay.harness->element, "font-desc", "Serif 30px", NULL);
    pictures[i] = draw(&overlay, frame);
    fail_unless(i == PLAIN || count_all(pictures[i]) > count_all(pictures[PLAIN]), "case %d adds nothing", i);
    fail_unless_equals_int(count_drawn(pictures[i], 0, 0, WIDTH, 40) > 0, i == FRAME_CLASS);
  }
  fail_unless(count_all(pictures[RETRACKED]) > count_all(pictures[TRACKED]));
  g_autoptr(GHashTable) shades = g_hash_table_new(NULL, NULL);
  for (int x = 24; x < 70; x++)
    g_hash_table_add(shades, GUINT_TO_POINTER(pictures[PLAIN]->at[92][x]));
  fail_unless(g_hash_table_size(shades) > 8, "the plate has no smooth letters");
  for (int i = 0; i < COUNT; i++)
    g_free(pictures[i]);
  free_harness(overlay.harness);
}
GST_END_TEST

GST_START_TEST(plates_stay_inside_and_apart)
{
  static const int CORNERS[][2] = {{0, 0}, {WIDTH - 1, 0}, {0, HEIGHT - 1}, {WIDTH - 1, HEIGHT - 1}};
  Overlay overlay = make_overlay("line-width=1");
  g_autofree Picture *middle = draw(&overlay, with_object(&overlay, "dog", 60, 60, 1, 1));
  for (int i = 0; i < 4; i++) {
    g_autofree Picture *corner =
        draw(&overlay, with_object(&overlay, "dog", CORNERS[i][0], CORNERS[i][1], 1, 1));
    fail_unless(count_all(middle) > 500 && abs(count_all(corner) - count_all(middle)) <= 1);
  }
  GstBuffer *frame = with_object(&overlay, "dog", 60, 60, 1, 1);
  add_object(frame, "dog", 60, 60, 1, 1);
  g_autofree Picture *both = draw(&overlay, frame);
  fail_unless(count_all(both) > count_all(middle) * 18 / 10);
  free_harness(overlay.harness);
}
GST_END_TEST

GST_START_TEST(labels_may_be_any_bytes)
{
  g_autofree char *endless = g_strnfill(100000, 'W');
  const char *labels[] = {"",    NULL, " ",      "\xff\xc3", "a\nb\tc", "<b>i</b>&%s",
                          "كلب", "犬", "собака", endless};
  Overlay overlay = make_overlay("");
  g_object_set(overlay.harness->element, "font-desc", "No such \xff font", NULL);
  int unnamed = 0;
  for (gsize i = 0; i < G_N_ELEMENTS(labels); i++) {
    g_autofree Picture *picture = draw(&overlay, with_object(&overlay, labels[i], 10, 60, 20, 20));
    int plate = count_drawn(picture, 0, 50, WIDTH, 51);
    unnamed = i ? unnamed : plate;
    fail_unless(i < 3 ? plate == unnamed && plate : plate > unnamed, "label %d takes %d", (int)i, plate);
    fail_unless(i != 5 || plate > unnamed + 60, "markup was interpreted");
    fail_unless_equals_int(count_drawn(picture, 0, 0, WIDTH, 35), 0);
  }
  free_harness(overlay.harness);
}
GST_END_TEST

/* At this size the labels of one frame are more than the cache holds, and than the first buffers do. */
GST_START_TEST(labels_survive_the_cache_overflowing)
{
  Overlay overlay = make_overlay("font-desc=250px");
  g_autofree Picture *before = draw(&overlay, with_object(&overlay, "dog", 0, 0, 9, 9));
  GstBuffer *crowd = grey(&overlay);
  for (int i = 0; i < 400; i++) {
    g_autofree char *label = g_strdup_printf("%d", i);
    add_object(crowd, label, 0, 0, 9, 9);
  }
  g_free(draw(&overlay, crowd));
  g_autofree Picture *after = draw(&overlay, with_object(&overlay, "dog", 0, 0, 9, 9));
  fail_unless(count_all(before) > 10000 && are_same(before, after));
  free_harness(overlay.harness);
}
GST_END_TEST
#else
GST_START_TEST(labels_give_one_warning)
{
  Overlay overlay = make_overlay("");
  for (int i = 0; i < 3; i++) {
    g_autofree Picture *picture = draw(&overlay, with_object(&overlay, "dog", 50, 50, 50, 50));
    fail_unless(count_all(picture) > 0);
  }
  fail_unless_equals_int(count_warnings(overlay.harness->element, "Pango"), 1);
  free_harness(overlay.harness);
}
GST_END_TEST
#endif

#if GST_CHECK_VERSION(1, 26, 0)
/* Regions 0, 1, 2 and 1 in the quarters of 80x80 pixels at 40,40. The buffer lacks its last @missing bytes.
 */
static guint add_mask(GstBuffer *frame, GstSegmentationType type, gboolean is_wide, gsize missing)
{
  static const guint8 NARROW[] = {0, 1, 9, 9, 9, 9, 2, 1}, WIDE[] = {0, 0, 0, 1, 0, 2, 0, 1};
  GstBuffer *mask = gst_buffer_new_memdup(is_wide ? WIDE : NARROW, sizeof NARROW - missing);
  GstAnalyticsSegmentationMtd mtd;
  gst_buffer_add_video_meta_full(mask, 0, is_wide ? GST_VIDEO_FORMAT_GRAY16_BE : GST_VIDEO_FORMAT_GRAY8, 2, 2,
                                 1, (gsize[4]){0}, (int[4]){is_wide ? 4 : 6});
  fail_unless(gst_analytics_relation_meta_add_segmentation_mtd(meta_of(frame), mask, type, 2, (guint[]){1, 2},
                                                               40, 40, 80, 80, &mtd));
  return mtd.id;
}

GST_START_TEST(masks_tint_their_regions)
{
  Overlay overlay = make_overlay("");
  for (int is_instance = 0; is_instance < 2; is_instance++) {
    GstBuffer *frame = grey(&overlay);
    guint mask = add_mask(
        frame, is_instance ? GST_SEGMENTATION_TYPE_INSTANCE : GST_SEGMENTATION_TYPE_SEMANTIC, __i__, 0);
    if (is_instance)
      relate(frame, add_object(frame, "dog", 30, 30, 100, 100), mask);
    g_autofree Picture *picture = draw(&overlay, frame);
    fail_unless(is_drawn(picture, 119, 40) && is_drawn(picture, 40, 119) && !is_drawn(picture, 50, 50));
    fail_unless(!is_drawn(picture, 120, 100) && !is_drawn(picture, 39, 100) && !is_drawn(picture, 100, 120));
    fail_unless_equals_int(picture->at[50][110], picture->at[110][110]);
    fail_unless_equals_int(picture->at[110][50] == picture->at[110][110], is_instance);
  }
  free_harness(overlay.harness);
}
GST_END_TEST

GST_START_TEST(named_regions_have_their_labels_colours)
{
  Overlay overlay = make_overlay("");
  GstBuffer *named = grey(&overlay), *owned = grey(&overlay);
  GstAnalyticsClsMtd names;
  fail_unless(gst_analytics_relation_meta_add_cls_mtd(
      meta_of(named), 2, (float[]){-1, -1},
      (GQuark[]){g_quark_from_string("car"), g_quark_from_string("dog")}, &names));
  relate(named, add_mask(named, GST_SEGMENTATION_TYPE_SEMANTIC, FALSE, 0), names.id);
  guint dog = add_object(owned, "dog", 30, 30, 100, 100);
  relate(owned, dog, add_mask(owned, GST_SEGMENTATION_TYPE_INSTANCE, FALSE, 0));
  g_autofree Picture *a = draw(&overlay, named), *b = draw(&overlay, owned);
  fail_unless_equals_int(a->at[110][50], b->at[110][50]);
  fail_unless_equals_int(count_all(a), count_drawn(a, 40, 40, 120, 120));
  free_harness(overlay.harness);
}
GST_END_TEST

GST_START_TEST(a_short_mask_is_one_error)
{
  Overlay overlay = make_overlay("");
  GstBuffer *frame = grey(&overlay);
  add_mask(frame, GST_SEGMENTATION_TYPE_SEMANTIC, FALSE, 1);
  fail_unless_equals_int(gst_harness_push(overlay.harness, frame), GST_FLOW_ERROR);
  expect_one_error(overlay.harness->element, "mask of 2x2 with a stride of 6 does not fit its 7 bytes");
  free_harness(overlay.harness);
}
GST_END_TEST

GST_START_TEST(an_oriented_box_is_turned)
{
  Overlay overlay = make_overlay("draw-labels=false");
  GstBuffer *frame = grey(&overlay);
  GstAnalyticsODMtd object;
  fail_unless(gst_analytics_relation_meta_add_oriented_od_mtd(meta_of(frame), 0, 50, 65, 100, 20, G_PI_4, 1,
                                                              &object));
  g_autofree Picture *picture = draw(&overlay, frame);
  fail_unless(is_drawn(picture, 135, 110) && !is_drawn(picture, 135, 40) && !is_drawn(picture, 50, 75));
  free_harness(overlay.harness);
}
GST_END_TEST
#endif

static guint64 read_counter(GstElement *runtime, const char *name)
{
  g_autoptr(GstStructure) stats = NULL;
  guint64 value = 0;
  g_object_get(runtime, "stats", &stats, NULL);
  fail_unless(gst_structure_get_uint64(stats, name, &value));
  return value;
}

GST_START_TEST(the_steady_state_allocates_nothing)
{
  Overlay overlay = {gst_harness_new_parse("xpuruntime name=runtime xpuoverlay name=overlay")};
  gst_harness_set_sink_caps_str(overlay.harness, "video/x-raw");
  overlay.info = set_format(overlay.harness, GST_VIDEO_FORMAT_RGBx, WIDTH, HEIGHT, "");
  g_autoptr(GstElement) runtime = gst_bin_get_by_name(GST_BIN(overlay.harness->element), "runtime");
  guint64 allocations = 0;
  for (int i = 0; i < 30; i++) {
    GstBuffer *frame = grey(&overlay);
    for (int j = 0; j <= 2 * i; j++) {
      guint object = add_object(frame, "dog", 3 * j, 4 * i, 30, 30);
      relate(frame, object, add_track(frame, 100 * i + j));
    }
    gst_buffer_unref(gst_harness_push_and_pull(overlay.harness, frame));
    /* This waits until the element has let go of the frame, so the pool never needs a second. */
    g_autoptr(GstQuery) drain = gst_query_new_drain();
    gst_pad_peer_query(overlay.harness->srcpad, drain);
    allocations = i == 9 ? read_counter(runtime, "allocations") : allocations;
  }
  fail_unless(allocations > 0 && read_counter(runtime, "allocations") == allocations);
  fail_unless_equals_uint64(read_counter(runtime, "submissions"), 30);
  fail_unless(read_counter(runtime, "uploaded-bytes") <= 30 * overlay.info.size);
  free_harness(overlay.harness);
}
GST_END_TEST

static Suite *xpuoverlay_suite(void)
{
  Suite *suite = suite_create("xpuoverlay");
  TCase *tests = tcase_create("general");
  suite_add_tcase(suite, tests);
  tcase_add_loop_test(tests, other_pixels_and_the_input_stay_exactly, 0, G_N_ELEMENTS(FORMATS));
  tcase_add_test(tests, a_frame_with_nothing_to_draw_passes);
  tcase_add_test(tests, outlines_have_the_line_width);
  tcase_add_test(tests, colours_follow_the_track_or_else_the_label);
  tcase_add_loop_test(tests, boxes_may_lie_anywhere, 0, 2);
  tcase_add_test(tests, a_frame_may_be_smaller_than_its_labels);
  tcase_add_test(tests, boxes_count_from_the_crop);
  tcase_add_test(tests, a_blur_leaves_no_detail_of_a_large_object);
  tcase_add_test(tests, seventeen_keypoints_get_limbs);
  tcase_add_test(tests, a_drawing_is_the_same_wherever_tiles_cut_it);
  tcase_add_test(tests, tiles_list_only_what_is_near);
  tcase_add_test(tests, the_steady_state_allocates_nothing);
#if XPU_HAS_TEXT
  tcase_add_test(tests, captions_say_what_the_metadata_does);
  tcase_add_test(tests, plates_stay_inside_and_apart);
  tcase_add_test(tests, labels_may_be_any_bytes);
  tcase_add_test(tests, labels_survive_the_cache_overflowing);
#else
  tcase_add_test(tests, labels_give_one_warning);
#endif
#if GST_CHECK_VERSION(1, 26, 0)
  tcase_add_loop_test(tests, masks_tint_their_regions, 0, 2);
  tcase_add_test(tests, named_regions_have_their_labels_colours);
  tcase_add_test(tests, a_short_mask_is_one_error);
  tcase_add_test(tests, an_oriented_box_is_turned);
#endif
  return suite;
}

GST_CHECK_MAIN(xpuoverlay)
