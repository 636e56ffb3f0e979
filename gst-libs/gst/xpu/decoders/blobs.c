/* It works on runs, the stretches of a row that are not 0, so an empty map costs one quick pass. */
#include "decoders/blobs.h"

#include <math.h>
#include <string.h>

typedef struct {
  int y, left, right; /* without the right */
  guint root;         /* an earlier run of its blob, or itself if it is the first */
  guint next, last;   /* the blob's next run or 0; and for the first, its last */
  guint64 sum;
} Run;

typedef struct {
  double x, y;
} Point;

static guint find_root(Run *runs, guint at)
{
  while (runs[at].root != at) {
    runs[at].root = runs[runs[at].root].root;
    at = runs[at].root;
  }
  return at;
}

static void add_runs(GArray *runs, const guint8 *row, int y, int x, int end)
{
  while (x < end) {
    guint64 eight = 1;
    if (x + (int)sizeof eight <= end)
      memcpy(&eight, row + x, sizeof eight);
    if (!row[x]) {
      x += eight ? 1 : (int)sizeof eight;
      continue;
    }
    Run run = {.y = y, .left = x, .root = runs->len, .last = runs->len};
    for (; x < end && row[x]; x++)
      run.sum += row[x];
    run.right = x;
    g_array_append_val(runs, run);
  }
}

/* The row above has the runs from @above up to @first, and this one has the rest. */
static void connect_rows(Run *runs, guint above, guint first, guint end)
{
  for (guint own = first; own < end && above < first;) {
    if (runs[above].left <= runs[own].right && runs[own].left <= runs[above].right) {
      guint a = find_root(runs, above), b = find_root(runs, own);
      runs[MAX(a, b)].root = MIN(a, b);
    }
    if (runs[above].right < runs[own].right)
      above++;
    else
      own++;
  }
}

/* Adds a point to a chain that began at @first, without those that it shows to lie inside. */
static void extend_hull(GArray *hull, guint first, Point point)
{
  for (; hull->len >= first + 2; g_array_set_size(hull, hull->len - 1)) {
    const Point *a = &g_array_index(hull, Point, hull->len - 2), *b = a + 1;
    if ((b->x - a->x) * (point.y - a->y) > (b->y - a->y) * (point.x - a->x))
      break;
  }
  g_array_append_val(hull, point);
}

/* Down the right ends of the @rows, and up their left ends. */
static void find_hull(const GArray *rows, GArray *hull)
{
  g_array_set_size(hull, 0);
  for (guint i = 0; i < rows->len; i++) {
    const Run *row = &g_array_index(rows, Run, i);
    extend_hull(hull, 0, (Point){row->right, row->y});
    extend_hull(hull, 0, (Point){row->right, row->y + 1});
  }
  guint first = hull->len;
  for (guint i = rows->len; i-- > 0;) {
    const Run *row = &g_array_index(rows, Run, i);
    extend_hull(hull, first, (Point){row->left, row->y + 1});
    extend_hull(hull, first, (Point){row->left, row->y});
  }
}

/* The smallest rectangle has a side along an edge of the hull. A hull on a grid has few corners. */
static XpuBlob enclose(Point *hull, guint count, const double pitch[2])
{
  XpuBlob best = {0};
  for (guint i = 0; i < count; i++)
    hull[i] = (Point){hull[i].x * pitch[0], hull[i].y * pitch[1]};
  for (guint i = 0; i < count; i++) {
    double dx = hull[(i + 1) % count].x - hull[i].x, dy = hull[(i + 1) % count].y - hull[i].y;
    double c = dx / hypot(dx, dy), s = dy / hypot(dx, dy);
    double low[] = {INFINITY, INFINITY}, high[] = {-INFINITY, -INFINITY};
    for (guint j = 0; j < count; j++) {
      double turned[] = {hull[j].x * c + hull[j].y * s, hull[j].y * c - hull[j].x * s};
      for (int axis = 0; axis < 2; axis++) {
        low[axis] = MIN(low[axis], turned[axis]);
        high[axis] = MAX(high[axis], turned[axis]);
      }
    }
    double width = high[0] - low[0], height = high[1] - low[1];
    double along = low[0] + width / 2, across = low[1] + height / 2;
    if (!i || width * height < best.width * best.height)
      best = (XpuBlob){.centre = {along * c - across * s, along * s + across * c},
                       .width = width,
                       .height = height,
                       .angle = atan2(dy, dx)};
  }
  return best;
}

/* Makes one run of each row of the blob that starts at @first. Returns the mean of its cells. */
static double list_rows(const Run *runs, guint first, GArray *rows)
{
  guint64 sum = 0, count = 0;
  g_array_set_size(rows, 0);
  for (const Run *run = runs + first; run; run = run->next ? runs + run->next : NULL) {
    sum += run->sum;
    count += run->right - run->left;
    if (!rows->len || g_array_index(rows, Run, rows->len - 1).y != run->y)
      g_array_append_vals(rows, run, 1);
    g_array_index(rows, Run, rows->len - 1).right = run->right;
  }
  return (double)sum / (double)count;
}

GArray *xpu_blobs_find(const guint8 *map, gint64 stride, const int corners[4], const double pitch[2])
{
  g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(Run));
  g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(Run));
  g_autoptr(GArray) hull = g_array_new(FALSE, FALSE, sizeof(Point));
  GArray *blobs = g_array_new(FALSE, FALSE, sizeof(XpuBlob));
  guint above = 0;
  for (int y = corners[1]; y < corners[3]; y++) {
    guint first = list->len;
    add_runs(list, map + y * stride, y, corners[0], corners[2]);
    connect_rows((Run *)list->data, above, first, list->len);
    above = first;
  }
  Run *runs = (Run *)list->data;
  for (guint i = 0; i < list->len; i++) {
    Run *root = &runs[find_root(runs, i)];
    if (root != &runs[i]) {
      runs[root->last].next = i;
      root->last = i;
    }
  }
  for (guint i = 0; i < list->len; i++) {
    if (runs[i].root != i)
      continue;
    double mean = list_rows(runs, i, rows);
    find_hull(rows, hull);
    XpuBlob blob = enclose((Point *)hull->data, hull->len, pitch);
    blob.mean = mean;
    g_array_append_val(blobs, blob);
  }
  return blobs;
}
