/* Tiles, and merging what an ideal detector finds in each. */
#include "infer/tiling.h"

#include <gst/check/gstcheck.h>

enum { SEEDS = 100, CELLS = 5, MOST_VIEWS = 26 };

static const XpuCanvas CANVAS = {.width = 1000, .height = 700, .pixel_aspect = 1};

static guint lay_out(XpuSize tiles, XpuTileResults *views)
{
  views[0].box = (GstVideoRectangle){0, 0, CANVAS.width, CANVAS.height};
  views[0].shown_area = 400 * 280;
  for (int i = 0; i < tiles.width * tiles.height; i++)
    views[1 + i].box = xpu_tiling_box(tiles, &CANVAS, i);
  return 1 + tiles.width * tiles.height;
}

/* The part of an @object that a @view has, if any. Its mask is all ones, and its keypoints are two corners,
 * which are a guess when they are out of view. */
static XpuFinding *see(GArray *findings, const GstVideoRectangle *object, const GstVideoRectangle *view)
{
  int left = MAX(object->x, view->x), right = MIN(object->x + object->w, view->x + view->w);
  int top = MAX(object->y, view->y), bottom = MIN(object->y + object->h, view->y + view->h);
  if (right <= left || bottom <= top)
    return NULL;
  XpuKeypoint points[] = {{(float)left, (float)top, left == object->x && top == object->y ? 1 : 0.1F},
                          {(float)right, (float)bottom,
                           right == object->x + object->w && bottom == object->y + object->h ? 1 : 0.1F}};
  XpuFinding *found = xpu_findings_add(findings, XPU_NO_ENTRY);
  found->is_object = TRUE;
  found->confidence = 0.5F;
  found->box = (GstVideoRectangle){left, top, right - left, bottom - top};
  found->keypoints = g_memdup2(points, sizeof points);
  found->n_keypoints = 2;
  found->mask = (XpuMask){.pixels = memset(g_malloc(16), 1, 16), .width = 4, .height = 4, .box = found->box};
  return found;
}

static gboolean is_object(const XpuFinding *found, const GstVideoRectangle *box)
{
  const XpuMask *mask = &found->mask;
  gboolean is_same = !memcmp(&found->box, box, sizeof *box) && !memcmp(&mask->box, box, sizeof *box) &&
                     found->keypoints[0].x == (float)box->x &&
                     found->keypoints[1].y == (float)(box->y + box->h);
  for (guint i = 0; i < mask->width * mask->height; i++)
    is_same &= mask->pixels[i / mask->width * GST_ROUND_UP_4(mask->width) + i % mask->width] == 1;
  return is_same;
}

GST_START_TEST(objects_of_any_size_come_out_once_and_whole)
{
  for (guint seed = 0; seed < SEEDS; seed++) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GArray) findings = xpu_findings_new();
    XpuTileResults views[MOST_VIEWS];
    GstVideoRectangle objects[CELLS * CELLS];
    guint n_views = lay_out((XpuSize){g_rand_int_range(random, 2, 6), g_rand_int_range(random, 1, 6)}, views);
    int side = 1 + (int)seed % CELLS, width = CANVAS.width / side, height = CANVAS.height / side;
    for (int i = 0; i < side * side; i++) {
      int w = g_rand_int_range(random, 8, width), h = g_rand_int_range(random, 8, height);
      objects[i] = (GstVideoRectangle){i % side * width + g_rand_int_range(random, 0, width - w),
                                       i / side * height + g_rand_int_range(random, 0, height - h), w, h};
    }
    for (guint view = 0; view < n_views; view++) {
      for (int i = 0; i < side * side; i++)
        if (view || g_rand_boolean(random))
          see(findings, &objects[i], &views[view].box);
      views[view].end = findings->len;
    }
    xpu_tiling_merge(findings, views, n_views, FALSE);
    fail_unless(findings->len == (guint)(side * side), "seed %u gives %u", seed, findings->len);
    for (int i = 0; i < side * side; i++) {
      guint count = 0;
      for (guint j = 0; j < findings->len; j++)
        count += is_object(&g_array_index(findings, XpuFinding, j), &objects[i]);
      fail_unless(count == 1, "seed %u, object %d", seed, i);
    }
  }
}
GST_END_TEST;

/* Each row is what one view sees: the whole frame, and then the tiles from 0 to 556 and from 444 to 1000. */
GST_START_TEST(neighbours_stay_apart_and_scraps_go)
{
  static const struct {
    const char *what;
    GstVideoRectangle seen[3][2];
    gboolean mislabels_first_tile;
    guint count;
    int first_width;
  } CASES[] = {
      {"two that overlap",
       {{{0}}, {{450, 0, 60, 99}, {478, 0, 60, 99}}, {{478, 0, 60, 99}, {450, 0, 60, 99}}},
       FALSE,
       2,
       60},
      {"a child before a cut adult",
       {{{0}}, {{400, 0, 156, 400}, {500, 200, 30, 60}}, {{444, 0, 256, 400}}},
       FALSE,
       2,
       300},
      {"an arm at the border", {{{0}}, {{500, 100, 56, 30}}, {{500, 0, 200, 400}}}, FALSE, 1, 200},
      {"a part with another label", {{{0}}, {{500, 0, 56, 400}}, {{500, 0, 200, 400}}}, TRUE, 1, 200},
      {"a box that stops short", {{{480, 0, 200, 99}}, {{480, 0, 66, 99}}}, FALSE, 1, 200},
      {"a rough box of the whole frame", {{{96, 96, 28, 28}}, {{100, 100, 20, 20}}}, FALSE, 1, 20},
      {"a cut one that nothing else sees", {{{0}}, {{500, 0, 56, 99}}}, FALSE, 1, 56},
  };
  for (guint i = 0; i < G_N_ELEMENTS(CASES); i++) {
    g_autoptr(GArray) findings = xpu_findings_new();
    XpuTileResults views[3];
    lay_out((XpuSize){2, 1}, views);
    for (guint view = 0; view < 3; view++) {
      for (int j = 0; j < 2; j++) {
        XpuFinding *found = see(findings, &CASES[i].seen[view][j], &views[view].box);
        if (found)
          found->label = view == 1 && CASES[i].mislabels_first_tile;
      }
      views[view].end = findings->len;
    }
    xpu_tiling_merge(findings, views, 3, FALSE);
    fail_unless(findings->len == CASES[i].count &&
                    g_array_index(findings, XpuFinding, 0).box.w == CASES[i].first_width,
                "%s", CASES[i].what);
  }
}
GST_END_TEST;

/* The views are as above, and the model is shown the whole frame at 0.4 of its size. */
GST_START_TEST(parts_and_second_labels_go_and_small_objects_stay)
{
  typedef struct {
    guint view;
    GQuark label;
    float confidence;
    GstVideoRectangle box;
    gboolean stays;
  } Seen;
  const GstVideoRectangle large = {100, 100, 700, 400}, wheel = {150, 150, 130, 90}, car = {600, 50, 200, 90},
                          far = {200, 200, 30, 60}, cut = {450, 150, 106, 200};
  const struct {
    const char *what;
    Seen seen[4];
  } CASES[] = {
      {"a part", {{0, 1, 0.9F, large, TRUE}, {1, 1, 0.5F, wheel}}},
      {"a part that both tiles have",
       {{0, 1, 0.9F, large, TRUE}, {1, 1, 0.5F, {455, 150, 90, 200}}, {2, 1, 0.5F, {455, 150, 90, 200}}}},
      {"a cut part with another label", {{0, 1, 0.9F, large, TRUE}, {1, 2, 0.5F, cut}}},
      {"a small one before it", {{0, 1, 0.9F, large, TRUE}, {1, 1, 0.5F, far, TRUE}}},
      {"a surer one before it", {{0, 1, 0.6F, large, TRUE}, {1, 1, 0.8F, wheel, TRUE}}},
      {"another kind before it", {{0, 1, 0.9F, large, TRUE}, {1, 2, 0.5F, wheel, TRUE}}},
      {"one that the whole frame has too",
       {{0, 1, 0.9F, large, TRUE}, {0, 1, 0.3F, wheel, TRUE}, {1, 1, 0.5F, wheel}}},
      {"two in a tile that has all of both",
       {{0, 1, 0.9F, {100, 100, 400, 400}, TRUE}, {1, 1, 0.5F, wheel, TRUE}}},
      {"a tile's second label", {{0, 1, 0.7F, car, TRUE}, {2, 1, 0.5F, car}, {2, 2, 0.8F, car}}},
      {"the whole frame's wrong label", {{0, 1, 0.4F, far}, {1, 2, 0.8F, far, TRUE}}},
      {"two labels in the whole frame",
       {{0, 1, 0.9F, car, TRUE}, {0, 2, 0.5F, car, TRUE}, {2, 1, 0.9F, car}}},
      {"two labels of a small one", {{0, 1, 0.9F, far, TRUE}, {1, 1, 0.9F, far}, {1, 2, 0.5F, far, TRUE}}},
  };
  for (guint i = 0; i < G_N_ELEMENTS(CASES); i++) {
    g_autoptr(GArray) findings = xpu_findings_new();
    const Seen *seen = CASES[i].seen, *end = seen + G_N_ELEMENTS(CASES[i].seen);
    XpuTileResults views[3];
    guint count = 0;
    lay_out((XpuSize){2, 1}, views);
    for (guint view = 0; view < 3; view++) {
      for (const Seen *one = seen; one < end; one++) {
        XpuFinding *found = one->view == view ? see(findings, &one->box, &views[view].box) : NULL;
        if (found) {
          found->label = one->label;
          found->confidence = one->confidence;
        }
      }
      views[view].end = findings->len;
    }
    xpu_tiling_merge(findings, views, 3, FALSE);
    for (const Seen *one = seen; one < end; one++) {
      gboolean is_there = FALSE;
      for (guint j = 0; j < findings->len; j++) {
        const XpuFinding *found = &g_array_index(findings, XpuFinding, j);
        is_there |= found->label == one->label && is_object(found, &one->box);
      }
      fail_unless(is_there || !one->stays, "%s", CASES[i].what);
      count += one->stays;
    }
    fail_unless(findings->len == count, "%s", CASES[i].what);
  }
}
GST_END_TEST;

GST_START_TEST(columns_count_along_the_upright_picture)
{
  XpuCanvas sideways = {.width = 100, .height = 180, .orientation = XPU_SIDEWAYS};
  GstVideoRectangle last = xpu_tiling_box((XpuSize){2, 1}, &sideways, 1);
  fail_unless(last.x == 0 && last.y == 80 && last.w == 100 && last.h == 100);
}
GST_END_TEST;

static Suite *tiling_suite(void)
{
  Suite *suite = suite_create("tiling");
  TCase *cases = tcase_create("tiling");
  suite_add_tcase(suite, cases);
  tcase_add_test(cases, objects_of_any_size_come_out_once_and_whole);
  tcase_add_test(cases, neighbours_stay_apart_and_scraps_go);
  tcase_add_test(cases, parts_and_second_labels_go_and_small_objects_stay);
  tcase_add_test(cases, columns_count_along_the_upright_picture);
  return suite;
}

GST_CHECK_MAIN(tiling)
