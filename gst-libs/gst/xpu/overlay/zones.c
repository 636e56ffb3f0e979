#include "overlay/zones.h"

#include "events/bulletin.h"
#include "overlay/colours.h"

#include <math.h>

#define IGNORED XPU_RGBA(150, 150, 150, 255)

/* A zone's outline is fainter while it is empty. */
enum { FAINT = 150 };

typedef struct {
  XpuScene *scene;
  XpuAffine to_frame;
  float line_width;
  XpuCaptions *captions;
} Drawing;

gboolean xpu_zones_are_on(GstBuffer *frame)
{
  const XpuBulletin *bulletin;
  for (gpointer state = NULL; (bulletin = xpu_bulletin_next(frame, &state));)
    if (bulletin->zones->regions->len)
      return TRUE;
  return FALSE;
}

/* In the frame's pixels. One on the picture's edge is moved in, so that all of the pen shows. */
static XpuPoint place(const Drawing *self, XpuPoint point)
{
  double at[] = {point.x, point.y}, sizes[] = {self->scene->width, self->scene->height};
  xpu_affine_apply(&self->to_frame, at);
  for (int i = 0; i < 2; i++)
    if (at[i] > -0.5 && at[i] < sizes[i] + 0.5)
      at[i] = fmax(fmin(at[i], sizes[i] - self->line_width / 2), self->line_width / 2);
  return (XpuPoint){at[0], at[1]};
}

static void add_stroke(const Drawing *self, XpuPoint from, XpuPoint to, XpuColour colour)
{
  xpu_scene_add_line(self->scene, (float)from.x, (float)from.y, (float)to.x, (float)to.y, self->line_width,
                     colour);
}

static void add_caption(const Drawing *self, const XpuRegion *region, const guint64 *count, XpuColour colour,
                        const double box[4])
{
  XpuCaption line = {.label = g_quark_from_string(region->name),
                     .confidence = -1,
                     .colour = colour,
                     .has_count = count != NULL,
                     .count = count ? *count : 0};
  XpuRect rect;
  if (self->captions && xpu_scene_clip(self->scene, box[0], box[1], box[2], box[3], &rect))
    xpu_captions_add(self->captions, &line, 1, &rect);
}

static void add_polygon(const Drawing *self, const XpuRegion *region, const guint64 *count)
{
  XpuColour colour = count ? xpu_colour_of_number(g_str_hash(region->name)) : IGNORED;
  XpuColour pen = count && *count ? colour : xpu_colour_with_alpha(colour, FAINT);
  guint n_points = region->points->len;
  XpuPoint highest = xpu_region_point(region, 0);
  for (guint i = 0; i < n_points; i++) {
    XpuPoint point = xpu_region_point(region, i);
    add_stroke(self, place(self, point), place(self, xpu_region_point(region, (i + 1) % n_points)), pen);
    if (point.y < highest.y || (point.y == highest.y && point.x < highest.x))
      highest = point;
  }
  double box[] = {highest.x, highest.y, MAX(region->most.x, highest.x + 0.01), region->most.y};
  xpu_affine_bound(&self->to_frame, box);
  add_caption(self, region, count, colour, box);
}

/* An arrow leaves it to each side, and has the count of those who went that way at its tip. */
static void add_line(const Drawing *self, const XpuRegion *line, const guint64 *counts)
{
  XpuColour colour = xpu_colour_of_number(g_str_hash(line->name));
  XpuPoint from = place(self, xpu_region_point(line, 0)), to = place(self, xpu_region_point(line, 1));
  double length = hypot(to.x - from.x, to.y - from.y), head = 2.5 * self->line_width;
  gboolean is_mirrored = self->to_frame.xx * self->to_frame.yy < self->to_frame.xy * self->to_frame.yx;
  add_stroke(self, from, to, colour);
  for (XpuDirection direction = 0; direction < XPU_N_DIRECTIONS && length > 0; direction++) {
    double sign = (direction == XPU_RIGHT) != is_mirrored ? 1 : -1, part = direction == XPU_RIGHT ? 0.6 : 0.4;
    XpuPoint out = {-sign * head * (to.y - from.y) / length, sign * head * (to.x - from.x) / length};
    XpuPoint foot = {from.x + part * (to.x - from.x), from.y + part * (to.y - from.y)};
    XpuPoint tip = {foot.x + 4 * out.x, foot.y + 4 * out.y};
    add_stroke(self, foot, tip, colour);
    add_stroke(self, tip, (XpuPoint){tip.x - out.x - out.y, tip.y - out.y + out.x}, colour);
    add_stroke(self, tip, (XpuPoint){tip.x - out.x + out.y, tip.y - out.y - out.x}, colour);
    add_caption(self, line, &counts[direction], colour,
                (double[]){tip.x + out.x - 2 * head, tip.y + out.y - 2 * head, tip.x + out.x + 2 * head,
                           tip.y + out.y + 2 * head});
  }
}

void xpu_zones_draw(XpuScene *scene, GstBuffer *frame, int line_width, XpuCaptions *captions)
{
  const XpuBulletin *bulletin;
  for (gpointer state = NULL; (bulletin = xpu_bulletin_next(frame, &state));) {
    const XpuRegionCounts *counts = g_bytes_get_data(bulletin->counts, NULL);
    Drawing self = {.scene = scene,
                    .to_frame =
                        xpu_bulletin_to_frame(bulletin, frame, (XpuSize){scene->width, scene->height}),
                    .line_width = (float)line_width,
                    .captions = captions};
    for (guint i = 0; i < bulletin->zones->regions->len; i++) {
      const XpuRegion *region = xpu_zones_at(bulletin->zones, i);
      if (region->kind == XPU_REGION_LINE)
        add_line(&self, region, counts[i]);
      else
        add_polygon(&self, region, region->kind == XPU_REGION_ZONE ? counts[i] : NULL);
    }
  }
}
