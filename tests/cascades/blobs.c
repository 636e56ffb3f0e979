/* Blobs in random maps, against flooding each and trying every angle. */
#include "decoders/blobs.h"

#include <gst/check/gstcheck.h>
#include <math.h>

enum { WIDTH = 37, HEIGHT = 19, SEEDS = 30, ANGLES = 90 };

/* Takes the blob that has the cell @start out of the map, and lists its cells. */
static guint flood(guint8 *map, int start, int *cells, double *mean)
{
  guint count = 1;
  double sum = map[start];
  cells[0] = start;
  map[start] = 0;
  for (guint i = 0; i < count; i++)
    for (int step = 0; step < 9; step++) {
      int x = cells[i] % WIDTH + step % 3 - 1, y = cells[i] / WIDTH + step / 3 - 1, at = y * WIDTH + x;
      if (x < 0 || x >= WIDTH || y < 0 || y >= HEIGHT || !map[at])
        continue;
      sum += map[at];
      map[at] = 0;
      cells[count++] = at;
    }
  *mean = sum / count;
  return count;
}

/* The rectangle at this angle round the cells, which are 2 wide and 1 high. */
static XpuBlob enclose(const int *cells, guint count, double angle)
{
  double c = cos(angle), s = sin(angle), low[] = {INFINITY, INFINITY}, high[] = {-INFINITY, -INFINITY};
  for (guint i = 0; i < 4 * count; i++) {
    int x = 2 * (cells[i / 4] % WIDTH + (int)(i % 2)), y = cells[i / 4] / WIDTH + (int)(i / 2 % 2);
    double turned[] = {x * c + y * s, y * c - x * s};
    for (int axis = 0; axis < 2; axis++) {
      low[axis] = MIN(low[axis], turned[axis]);
      high[axis] = MAX(high[axis], turned[axis]);
    }
  }
  double along = (low[0] + high[0]) / 2, across = (low[1] + high[1]) / 2;
  return (XpuBlob){.centre = {along * c - across * s, along * s + across * c},
                   .width = high[0] - low[0],
                   .height = high[1] - low[1]};
}

static void check_blob(const XpuBlob *blob, guint8 *map, int start)
{
  int cells[WIDTH * HEIGHT];
  double mean;
  guint count = flood(map, start, cells, &mean);
  XpuBlob tight = enclose(cells, count, blob->angle);
  fail_unless(fabs(blob->mean - mean) + fabs(blob->width - tight.width) + fabs(blob->height - tight.height) +
                  hypot(blob->centre[0] - tight.centre[0], blob->centre[1] - tight.centre[1]) <
              1e-6);
  double least = INFINITY;
  for (int i = 0; i < ANGLES; i++) {
    XpuBlob other = enclose(cells, count, i * G_PI / 2 / ANGLES);
    least = MIN(least, other.width * other.height);
  }
  fail_unless(blob->width * blob->height < least + 1e-6);
}

GST_START_TEST(each_blob_is_found_in_its_smallest_rectangle)
{
  for (guint seed = 0; seed < SEEDS; seed++) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    guint8 map[WIDTH * HEIGHT];
    for (guint i = 0; i < sizeof map; i++)
      map[i] = g_rand_double(random) < 0.02 * seed ? g_rand_int_range(random, 1, 256) : 0;
    g_autoptr(GArray) blobs = xpu_blobs_find(map, WIDTH, (int[]){0, 0, WIDTH, HEIGHT}, (double[]){2, 1});
    guint count = 0;
    for (int i = 0; i < WIDTH * HEIGHT; i++)
      if (map[i]) {
        fail_unless(count < blobs->len);
        check_blob(&g_array_index(blobs, XpuBlob, count++), map, i);
      }
    fail_unless_equals_int(blobs->len, count);
  }
}
GST_END_TEST;

static Suite *blobs_suite(void)
{
  Suite *suite = suite_create("blobs");
  TCase *cases = tcase_create("blobs");
  suite_add_tcase(suite, cases);
  tcase_add_test(cases, each_blob_is_found_in_its_smallest_rectangle);
  return suite;
}

GST_CHECK_MAIN(blobs)
