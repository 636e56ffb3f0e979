#include "tracking/assignment.h"
#include "tracking/boxes.h"
#include "tracking/tracker.h"

#include <gst/check/gstcheck.h>
#include <math.h>

enum { SIDE = 7 };

/* Tries every column, and none, for each row in turn. A NaN is no pair. */
static double best_total(double (*gains)[SIDE], guint n_rows, guint n_columns, guint used)
{
  if (!n_rows)
    return 0;
  double best = best_total(gains + 1, n_rows - 1, n_columns, used);
  for (guint c = 0; c < n_columns; c++)
    if (!(used >> c & 1) && !isnan(gains[0][c]))
      best = fmax(best, gains[0][c] + best_total(gains + 1, n_rows - 1, n_columns, used | 1U << c));
  return best;
}

GST_START_TEST(assignment_equals_brute_force)
{
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  for (int round = 0; round < 4000; round++) {
    guint n_rows = g_rand_int_range(random, 0, SIDE), n_columns = g_rand_int_range(random, 0, SIDE);
    double gains[SIDE][SIDE], density = g_rand_double_range(random, 0.1, 1.3), total = 0;
    XpuPair pairs[SIDE * SIDE];
    guint n_pairs = 0, used = 0;
    for (guint r = 0; r < n_rows; r++)
      for (guint c = 0; c < n_columns; c++) {
        double gain =
            round % 2 ? g_rand_double_range(random, -0.2, 1) : g_rand_int_range(random, 0, 4); /* ties */
        gains[r][c] = g_rand_double(random) < density ? gain : NAN;
        if (!isnan(gains[r][c]))
          pairs[n_pairs++] = (XpuPair){r, c, gain};
      }
    g_autofree int *chosen = xpu_assignment_solve(pairs, n_pairs, n_rows, n_columns);
    for (guint r = 0; r < n_rows; r++)
      if (chosen[r] >= 0) {
        total += used >> chosen[r] & 1 ? NAN : gains[r][chosen[r]];
        used |= 1U << chosen[r];
      }
    if (!(fabs(total - best_total(gains, n_rows, n_columns, 0)) < 1e-9))
      ck_abort_msg("round %d: %g is not the best total", round, total);
  }
}
GST_END_TEST;

GST_START_TEST(motion_follows_time_and_smooths_noise)
{
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  XpuMotion motion;
  double time = 0, error = 0;
  xpu_motion_init(&motion, &(XpuBox){0, 500, 40, 80});
  for (int i = 0; i < 500; i++) {
    double elapsed = g_rand_double_range(random, 0.005, 0.06);
    time += elapsed;
    error += fabs(xpu_motion_predict(&motion, elapsed).x - 150 * time) / 500;
    xpu_motion_update(&motion, elapsed,
                      &(XpuBox){150 * time + g_rand_double_range(random, -4, 4), 500 - 20 * time, 40, 80});
  }
  fail_unless(error < 1.6, "predictions are %g off, where the detections are 2 off", error);
  fail_unless(fabs(xpu_motion_predict(&motion, 2).y - (500 - 20 * (time + 2))) < 0.01);
}
GST_END_TEST;

static const XpuTrackerSettings USUAL = {GST_SECOND, 2, 0.4F, 10 * GST_SECOND};

/* Frames are 40 ms apart. Gives each detection's id, or 0. */
static const GArray *step(XpuTracker *tracker, guint frame, const XpuDetection *found, guint count,
                          guint64 *ids)
{
  const GArray *tracks =
      xpu_tracker_step(tracker, &USUAL, &(XpuTrackerFrame){40 * GST_MSECOND * frame, found, count});
  memset(ids, 0, count * sizeof *ids);
  for (guint i = 0; i < tracks->len; i++)
    if (g_array_index(tracks, XpuTrack, i).state == XPU_TRACK_DETECTED)
      ids[g_array_index(tracks, XpuTrack, i).detection] = g_array_index(tracks, XpuTrack, i).id;
  return tracks;
}

static guint64 step_one(XpuTracker *tracker, guint frame, double x, float confidence)
{
  guint64 id;
  step(tracker, frame, &(XpuDetection){{x, 0, 40, 80}, 1, confidence}, 1, &id);
  return id;
}

GST_START_TEST(crossing_objects_keep_their_ids)
{
  for (guint seed = 0; seed < 50; seed++) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(XpuTracker) tracker = xpu_tracker_new();
    for (guint frame = 0; frame < 60; frame++) {
      double x[] = {5.0 * frame, 300 - 5.0 * frame};
      guint count = fabs(x[0] - x[1]) < 25 ? 1 : 2; /* one hides the other */
      guint first = count == 2 && frame > 1 && g_rand_boolean(random);
      XpuDetection found[2];
      guint64 ids[2];
      for (guint i = 0; i < 2; i++)
        found[i ^ first] = (XpuDetection){
            {x[i] + g_rand_double_range(random, -2, 2), 8.0 * i + g_rand_double_range(random, -2, 2), 40, 80},
            1,
            0.9F};
      step(tracker, frame, found, count, ids);
      for (guint i = 0; frame && i < count; i++)
        if (ids[i ^ first] != i + 1)
          ck_abort_msg("seed %u, frame %u: object %u has another id", seed, frame, i + 1);
    }
  }
}
GST_END_TEST;

GST_START_TEST(hidden_object_is_found_again_until_max_age)
{
  for (guint back = 34; back <= 35; back++) { /* 1 s and 1.04 s after frame 9 */
    g_autoptr(XpuTracker) tracker = xpu_tracker_new();
    guint64 none;
    for (guint frame = 0; frame < 10; frame++)
      fail_unless_equals_uint64(step_one(tracker, frame, 6.0 * frame, 0.9F), frame > 0);
    for (guint frame = 10; frame < back; frame++)
      fail_unless_equals_int(g_array_index(step(tracker, frame, NULL, 0, &none), XpuTrack, 0).state,
                             XPU_TRACK_LOST);
    fail_unless_equals_uint64(step_one(tracker, back, 6.0 * back, 0.9F), back == 34 ? 1 : 0);
    fail_unless_equals_uint64(step_one(tracker, back + 1, 6.0 * back + 6, 0.9F), back == 34 ? 1 : 2);
  }
}
GST_END_TEST;

GST_START_TEST(weak_detections_only_continue_tracks)
{
  g_autoptr(XpuTracker) tracker = xpu_tracker_new();
  guint64 ids[2];
  for (guint frame = 0; frame < 60; frame++) {
    XpuDetection found[] = {{{3.0 * frame, 0, 40, 80}, 1, frame < 3 ? 0.4F : 0.15F},
                            {{500, 0, 40, 80}, 1, 0.39F}};
    step(tracker, frame, found, 2, ids);
    fail_unless(ids[0] == (frame > 0) && ids[1] == 0);
  }
  /* A strong one goes first, though the weak one fits better. */
  step(tracker, 60, (XpuDetection[]){{{180, 0, 40, 80}, 1, 0.2F}, {{184, 0, 40, 80}, 1, 0.8F}}, 2, ids);
  fail_unless(ids[0] == 0 && ids[1] == 1);
  step(tracker, 61, NULL, 0, ids);
  fail_unless_equals_uint64(step_one(tracker, 62, 187, 0.2F), 0); /* nor do they bring a lost one back */
  fail_unless_equals_uint64(step_one(tracker, 63, 190, 0.8F), 1);
}
GST_END_TEST;

GST_START_TEST(flicker_gets_no_id)
{
  g_autoptr(XpuTracker) tracker = xpu_tracker_new();
  guint64 id;
  for (guint frame = 0; frame < 10; frame++)
    fail_unless_equals_int(step(tracker, frame, &(XpuDetection){{0, 0, 40, 80}, 1, 1}, frame % 2, &id)->len,
                           0);
}
GST_END_TEST;

GST_START_TEST(track_has_the_label_of_most_of_its_detections)
{
  for (guint seed = 0; seed < 20; seed++) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(XpuTracker) tracker = xpu_tracker_new();
    guint counts[8] = {0};
    GQuark winner = 0;
    for (guint frame = 0; frame < 100; frame++) {
      GQuark label = g_rand_int_range(random, 0, 2 + (int)seed % 7);
      guint64 id;
      winner = ++counts[label] > counts[winner] ? label : winner;
      const GArray *tracks =
          step(tracker, frame, &(XpuDetection){{4.0 * frame, 0, 40, 80}, label, 1}, 1, &id);
      if (frame && (tracks->len != 1 || id != 1 || g_array_index(tracks, XpuTrack, 0).label != winner))
        ck_abort_msg("seed %u, frame %u", seed, frame);
    }
  }
}
GST_END_TEST;

GST_START_TEST(object_that_is_given_under_two_labels_is_one_track)
{
  g_autoptr(XpuTracker) tracker = xpu_tracker_new();
  for (guint frame = 0; frame < 10; frame++) {
    guint better = frame % 3 != 0;
    XpuDetection found[] = {{{0, 0, 40, 80}, 1, 0.6F}, {{1, 1, 40, 80}, 2, better ? 0.7F : 0.6F}};
    guint64 ids[2];
    const GArray *tracks = step(tracker, frame, found, 2, ids);
    fail_unless(tracks->len == (frame > 0) && ids[better] == (frame > 0) && !ids[!better], "frame %u", frame);
    fail_unless(frame < 4 || g_array_index(tracks, XpuTrack, 0).label == 2);
  }
}
GST_END_TEST;

GST_START_TEST(different_objects_in_one_place_keep_their_own_tracks)
{
  static const XpuDetection pairs[][2] = {
      {{{0, 0, 40, 80}, 1, 1}, {{0, 30, 40, 80}, 2, 1}},      /* a rider and a bicycle */
      {{{0, 0, 40, 80}, 1, 1, 2}, {{0, 0, 40, 80}, 2, 1, 4}}, /* from two detectors */
      {{{0, 0, 80, 80}, 1, 1, 0, {100, 10, 0.8F}}, {{0, 0, 80, 80}, 2, 1, 0, {100, 10, -0.8F}}}, /* crossed */
  };
  for (guint i = 0; i < G_N_ELEMENTS(pairs); i++) {
    g_autoptr(XpuTracker) tracker = xpu_tracker_new();
    guint64 ids[2];
    for (guint frame = 0; frame < 4; frame++) /* The second comes just as the first is missed. */
      step(tracker, frame, &pairs[i][frame / 2], 1, ids);
    fail_unless_equals_uint64(ids[0], 2);
    step(tracker, 4, pairs[i], 2, ids);
    fail_unless(ids[0] == 1 && ids[1] == 2, "pair %u", i);
  }
}
GST_END_TEST;

GST_START_TEST(own_label_goes_before_a_better_box)
{
  g_autoptr(XpuTracker) tracker = xpu_tracker_new();
  guint64 ids[2];
  for (guint frame = 0; frame < 3; frame++)
    step(tracker, frame, (XpuDetection[]){{{0, 0, 40, 80}, 1, 1}, {{8, 0, 40, 80}, 2, 1}}, 2, ids);
  step(tracker, 3, &(XpuDetection){{8, 0, 40, 80}, 1, 1}, 1, ids);
  fail_unless_equals_uint64(ids[0], 1);
}
GST_END_TEST;

/* Each letter of @script is a frame, 200 ms after the last. The detector finds the object ("D") or misses it
 * ("M") in a picture that has changed, does the same in a still one ("d", "m"), or skips a still one (".").
 * The result has the id of the object's box in each frame, or "-". */
static void expect_ids(const char *script, const char *wanted)
{
  g_autoptr(XpuTracker) tracker = xpu_tracker_new();
  g_autoptr(GString) ids = g_string_new(NULL);
  XpuDetection found = {{0, 0, 40, 80}, 1, 1, 2};
  guint64 time = 0, inferred = 0;
  gboolean is_found = FALSE;
  for (const char *letter = script; *letter; letter++, time += 200 * GST_MSECOND) {
    XpuStillPicture still = {.detector = 2, .duration = time - inferred};
    is_found = *letter == '.' ? is_found : g_ascii_tolower(*letter) == 'd';
    inferred = *letter == '.' ? inferred : time;
    found.box.x += g_ascii_isupper(*letter) ? 15 : 0;
    const GArray *tracks = xpu_tracker_step(tracker, &USUAL,
                                            &(XpuTrackerFrame){time, &found, is_found, *letter == '.' ? 3 : 0,
                                                               &still, !g_ascii_isupper(*letter)});
    const XpuTrack *track = tracks->len ? &g_array_index(tracks, XpuTrack, tracks->len - 1) : NULL;
    gboolean has_box = track && track->state <= XPU_TRACK_PREDICTED;
    fail_unless(!has_box || *letter != '.' || fabs(track->expected.x - found.box.x) < 3, "its box drifts");
    g_string_append_c(ids, has_box ? (char)('0' + track->id) : '-');
  }
  fail_unless_equals_string(ids->str, wanted);
}

GST_START_TEST(still_picture_keeps_its_tracks)
{
  expect_ids("DDDd..........d..........DD", "-11111111111111111111111111");
  expect_ids("DDDm..........m..........d.", "-11111111111111111111111111");
  expect_ids("DDd...m...m...m..........dd", "-1111111111111------------2");
  expect_ids("DDMm......d..", "-1-----------"); /* It has left, and repeats are no detections. */
}
GST_END_TEST;

enum { DIMENSIONS = 64 };

/* How an embedder sees the world: the weights of what all objects share, of what is an object's own, and of
 * noise. */
typedef struct {
  double shared, own, noise;
} Embedder;

static const Embedder EMBEDDERS[] = {
    {0, 1, 0.7},   /* as for faces: two objects are at a distance of 1, and one at 0.3 from itself */
    {1.2, 1, 0.5}, /* 0.5 and 0.1 */
    {4, 1, 0.4},   /* as a classifier's features: 0.07 and 0.01 */
};

static void add_direction(float *values, guint32 seed, double weight)
{
  for (guint i = 0; i < DIMENSIONS; i++) {
    guint64 bits = ((guint64)seed * DIMENSIONS + i + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 31) * 0xbf58476d1ce4e5b9U;
    values[i] += (float)(bits >> 63 ? weight : -weight);
  }
}

/* The view of object @who, of which a @part shows the object @other. */
static XpuEmbedding embed(float *values, const Embedder *embedder, GRand *random, guint who, guint other,
                          double part)
{
  double squares = 0;
  memset(values, 0, DIMENSIONS * sizeof *values);
  add_direction(values, 0, embedder->shared);
  add_direction(values, 1 + who, embedder->own * (1 - part));
  add_direction(values, 1 + other, embedder->own * part);
  add_direction(values, g_rand_int(random), embedder->noise);
  for (guint i = 0; i < DIMENSIONS; i++)
    squares += values[i] * values[i];
  for (guint i = 0; i < DIMENSIONS; i++)
    values[i] /= (float)sqrt(squares);
  return xpu_embedding_of(values, DIMENSIONS);
}

/* Two walk up to each other, and stand for a while with one hidden. Then they walk on, or turn back. Returns
 * how many leave with another id than they came with. */
static guint meet(guint seed, const Embedder *embedder)
{
  g_autoptr(GRand) random = g_rand_new_with_seed(seed), noise = g_rand_new_with_seed(~seed);
  g_autoptr(XpuTracker) tracker = xpu_tracker_new();
  int pause = g_rand_int_range(random, 0, 20), way = seed % 2 ? 1 : -1;
  double speed = g_rand_double_range(random, 3, 6);
  guint64 ids[2] = {0};
  for (int frame = 0; frame < 60 + pause; frame++) {
    double offset = speed * (frame < 30 ? frame - 30 : way * MAX(frame - 30 - pause, 0));
    double covered = MAX(1 - fabs(offset) / 20, 0);
    float values[2][DIMENSIONS];
    XpuDetection found[2];
    for (guint i = 0; i < 2; i++) {
      found[i] = (XpuDetection){{(i ? -offset : offset) + g_rand_double_range(random, -2, 2),
                                 g_rand_double_range(random, -2, 2), 40, 80},
                                1,
                                0.9F};
      if (embedder)
        found[i].embedding = embed(values[i], embedder, noise, 2 * seed + i, 2 * seed, covered);
    }
    step(tracker, frame, found, covered > 0.5 ? 1 : 2, ids);
  }
  return (ids[0] != 1) + (ids[1] != 2);
}

static guint count_switches(const Embedder *embedder)
{
  guint count = 0;
  for (guint seed = 0; seed < 100; seed++)
    count += meet(seed, embedder);
  g_print("%u id switches in 100 meetings\n", count);
  return count;
}

GST_START_TEST(appearance_keeps_ids_through_a_meeting)
{
  guint by_motion = count_switches(NULL);
  fail_unless(by_motion > 50);
  for (guint i = 0; i < G_N_ELEMENTS(EMBEDDERS); i++)
    fail_unless_equals_int(count_switches(&EMBEDDERS[i]), 0);
  /* Those that cannot tell the two apart must do no harm. */
  fail_unless_equals_int(count_switches(&(Embedder){1, 0, 0}), by_motion);
  fail_unless(count_switches(&(Embedder){1, 0, 0.5}) <= by_motion);
}
GST_END_TEST;

/* The id that the object @who gets, in half a second from frame @first. Someone else may stand by all along.
 */
static guint64 visit(XpuTracker *tracker, const Embedder *embedder, guint count, guint first, guint who,
                     double x)
{
  g_autoptr(GRand) random = g_rand_new_with_seed(first);
  guint64 ids[2];
  for (guint frame = first; frame < first + 12; frame++) {
    float values[2][DIMENSIONS];
    XpuDetection found[] = {
        {{x, 0, 40, 80}, 1, 1, .embedding = embed(values[0], embedder, random, who, 0, 0)},
        {{0, 900, 40, 80}, 1, 1, .embedding = embed(values[1], embedder, random, 99, 0, 0)}};
    step(tracker, frame, found, count, ids);
  }
  step(tracker, first + 12, NULL, 0, &(guint64){0});
  return ids[0];
}

GST_START_TEST(appearance_finds_an_object_after_an_absence_and_no_other)
{
  for (guint i = 0; i < 2 * G_N_ELEMENTS(EMBEDDERS); i++) {
    g_autoptr(XpuTracker) tracker = xpu_tracker_new();
    const Embedder *embedder = &EMBEDDERS[i / 2];
    guint count = 1 + i % 2;
    fail_unless_equals_uint64(visit(tracker, embedder, count, 0, 1, 0), 1);
    fail_unless_equals_uint64(visit(tracker, embedder, count, 100, 2, 0),
                              count + 1); /* a stranger, in its place */
    fail_unless_equals_uint64(visit(tracker, embedder, count, 200, 1, 600), 1);
    fail_unless_equals_uint64(visit(tracker, embedder, count, 215, 1, 5000),
                              count + 2);                                  /* too far, too soon */
    fail_unless(visit(tracker, embedder, count, 500, 1, 600) > count + 2); /* too late */
  }
}
GST_END_TEST;

GST_START_TEST(odd_embeddings_do_no_harm)
{
  static const float VALUES[][2] = {{1, 0}, {-1, 0}, {NAN, 0}, {0, 0}, {INFINITY, 1}, {0, 1}, {5, 5}};
  g_autoptr(XpuTracker) tracker = xpu_tracker_new();
  for (guint frame = 0; frame < 50; frame++) {
    XpuEmbedding embedding = xpu_embedding_of(VALUES[frame % G_N_ELEMENTS(VALUES)], (frame + 1) % 3);
    guint64 id;
    step(tracker, frame, &(XpuDetection){{frame, 0, 40, 80}, 1, 1, .embedding = embedding}, 1, &id);
    fail_unless_equals_uint64(id, frame > 0);
  }
}
GST_END_TEST;

GST_START_TEST(fast_object_is_followed)
{
  g_autoptr(XpuTracker) tracker = xpu_tracker_new();
  for (guint i = 0; i < 20; i++) /* its boxes never touch */
    fail_unless_equals_uint64(step_one(tracker, 5 * i, 45.0 * i, 0.9F), i > 0);
}
GST_END_TEST;

GST_START_TEST(row_of_objects_is_matched_as_a_whole)
{
  enum { COUNT = 1000 };
  g_autoptr(XpuTracker) tracker = xpu_tracker_new();
  g_autofree XpuDetection *found = g_new(XpuDetection, COUNT);
  guint64 ids[COUNT];
  /* In the last frame, the best single match in each group of two is the wrong one. */
  for (guint frame = 0; frame < 3; frame++) {
    for (guint i = 0; i < COUNT; i++)
      found[i] = (XpuDetection){{200.0 * (i >> 1) + 16 * (i % 2) + (frame == 2 ? 9 : 0), 0, 40, 80}, 1, 0.9F};
    step(tracker, frame, found, COUNT, ids);
  }
  for (guint i = 0; i < COUNT; i++)
    fail_unless_equals_uint64(ids[i], i + 1);
}
GST_END_TEST;

GST_START_TEST(odd_times_and_boxes_do_no_harm)
{
  g_autoptr(XpuTracker) tracker = xpu_tracker_new();
  static const struct {
    guint frame;
    guint64 id;
  } steps[] = {{100, 0}, {100, 1}, {99, 1}, {101, 1}, {1000, 1}, {0, 0}, {1, 2}};
  for (guint i = 0; i < G_N_ELEMENTS(steps); i++) {
    XpuDetection found[] = {{{0, 0, 40, 80}, 0, NAN}, {{0, 0, 0, 80}, 0, 1}, {{90, 90, -5, -5}, 0, 1}};
    guint64 ids[3];
    step(tracker, steps[i].frame, found, 3, ids);
    fail_unless(ids[0] == steps[i].id && !ids[1] && !ids[2], "step %u", i);
  }
}
GST_END_TEST;

static XpuBox random_box(GRand *random)
{
  double size = exp(g_rand_double_range(random, 0, 7));
  return (XpuBox){g_rand_double_range(random, -500, 1500), g_rand_double_range(random, -500, 1500),
                  size * g_rand_double(random), size * g_rand_double(random)};
}

GST_START_TEST(index_finds_the_boxes_that_touch)
{
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  XpuBox boxes[600];
  for (guint count = 0; count < G_N_ELEMENTS(boxes); count = 2 * count + 1) {
    for (guint i = 0; i < count; i++)
      boxes[i] = random_box(random);
    g_autoptr(XpuBoxIndex) index = xpu_box_index_new(boxes, count);
    for (int round = 0; round < 50; round++) {
      XpuBox a = random_box(random);
      const GArray *found = xpu_box_index_find(index, &a);
      guint n_found = 0;
      for (guint i = 0; i < count; i++)
        if (a.x <= boxes[i].x + boxes[i].width && boxes[i].x <= a.x + a.width &&
            a.y <= boxes[i].y + boxes[i].height && boxes[i].y <= a.y + a.height) {
          fail_unless(n_found < found->len && g_array_index(found, guint, n_found) == i);
          n_found++;
        }
      fail_unless_equals_int(found->len, n_found);
    }
  }
}
GST_END_TEST;

static Suite *tracking_suite(void)
{
  Suite *suite = suite_create("tracking");
  TCase *cases = tcase_create("tracking");
  suite_add_tcase(suite, cases);
  tcase_add_test(cases, assignment_equals_brute_force);
  tcase_add_test(cases, index_finds_the_boxes_that_touch);
  tcase_add_test(cases, motion_follows_time_and_smooths_noise);
  tcase_add_test(cases, crossing_objects_keep_their_ids);
  tcase_add_test(cases, hidden_object_is_found_again_until_max_age);
  tcase_add_test(cases, weak_detections_only_continue_tracks);
  tcase_add_test(cases, flicker_gets_no_id);
  tcase_add_test(cases, track_has_the_label_of_most_of_its_detections);
  tcase_add_test(cases, object_that_is_given_under_two_labels_is_one_track);
  tcase_add_test(cases, different_objects_in_one_place_keep_their_own_tracks);
  tcase_add_test(cases, own_label_goes_before_a_better_box);
  tcase_add_test(cases, still_picture_keeps_its_tracks);
  tcase_add_test(cases, appearance_keeps_ids_through_a_meeting);
  tcase_add_test(cases, appearance_finds_an_object_after_an_absence_and_no_other);
  tcase_add_test(cases, odd_embeddings_do_no_harm);
  tcase_add_test(cases, fast_object_is_followed);
  tcase_add_test(cases, row_of_objects_is_matched_as_a_whole);
  tcase_add_test(cases, odd_times_and_boxes_do_no_harm);
  return suite;
}

GST_CHECK_MAIN(tracking)
