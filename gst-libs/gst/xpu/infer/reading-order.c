#include "infer/reading-order.h"

#include <math.h>

typedef struct {
  XpuFinding finding;
  double along, down, thickness; /* on the page */
  guint row;
} Line;

/* In the upright picture. Columns do not count, so that a page of them is not taken to lie on its side. */
static double find_page_angle(const XpuFinding *lines, guint count, const XpuAffine *to_upright)
{
  XpuAffine turn = {.xx = to_upright->xx, .xy = to_upright->xy, .yx = to_upright->yx, .yy = to_upright->yy};
  double sum[2] = {0};
  for (const XpuFinding *line = lines; line < lines + count; line++) {
    double run[] = {line->box.w * cos((double)line->angle), line->box.w * sin((double)line->angle)};
    xpu_affine_apply(&turn, run);
    if (line->box.w >= line->box.h && 4 * run[0] > fabs(run[1])) {
      sum[0] += run[0];
      sum[1] += run[1];
    }
  }
  return atan2(sum[1], sum[0]);
}

static int compare_lines(gconstpointer a, gconstpointer b)
{
  const Line *x = a, *y = b;
  if (x->row != y->row)
    return x->row > y->row ? 1 : -1;
  return (x->along > y->along) - (x->along < y->along);
}

static int highest_first(gconstpointer a, gconstpointer b)
{
  double x = ((const Line *)a)->down, y = ((const Line *)b)->down;
  return (x > y) - (x < y);
}

void xpu_sort_for_reading(GArray *findings, guint first, const XpuCanvas *canvas)
{
  guint count = findings->len - first;
  if (count < 2)
    return;
  XpuFinding *items = &g_array_index(findings, XpuFinding, first);
  XpuAffine to_upright = xpu_orientation_to_upright(canvas->orientation, canvas->width, canvas->height);
  double angle = find_page_angle(items, count, &to_upright);
  XpuAffine to_page = xpu_affine_join(
      &to_upright, &(XpuAffine){.xx = cos(angle), .xy = sin(angle), .yx = -sin(angle), .yy = cos(angle)});
  g_autofree Line *lines = g_new(Line, count);
  for (guint i = 0; i < count; i++) {
    const GstVideoRectangle *box = &items[i].box;
    double centre[] = {box->x + box->w / 2.0, box->y + box->h / 2.0};
    xpu_affine_apply(&to_page, centre);
    lines[i] =
        (Line){.finding = items[i], .along = centre[0], .down = centre[1], .thickness = MIN(box->w, box->h)};
  }
  qsort(lines, count, sizeof *lines, highest_first);
  for (guint i = 1, start = 0; i < count; i++) {
    if (lines[i].down - lines[start].down > MIN(lines[i].thickness, lines[start].thickness) / 2)
      start = i;
    lines[i].row = start;
  }
  qsort(lines, count, sizeof *lines, compare_lines);
  for (guint i = 0; i < count; i++)
    items[i] = lines[i].finding;
}
