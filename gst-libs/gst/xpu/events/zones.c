#include "events/zones.h"

#include <math.h>

const char *const XPU_REGION_KINDS[XPU_N_REGION_KINDS] = {"zone", "line", "ignore"};
const char *const XPU_ANCHORS[XPU_N_ANCHORS] = {"bottom", "centre"};

static void region_clear(gpointer data)
{
  XpuRegion *region = data;
  g_ref_string_release(region->name);
  g_array_unref(region->points);
  g_ptr_array_unref(region->labels);
  g_string_free(region->comments, TRUE);
}

XpuZones *xpu_zones_new(void)
{
  XpuZones *zones = g_atomic_rc_box_new0(XpuZones);
  zones->regions = g_array_new(FALSE, FALSE, sizeof(XpuRegion));
  zones->comments = g_string_new(NULL);
  g_array_set_clear_func(zones->regions, region_clear);
  return zones;
}

XpuZones *xpu_zones_ref(XpuZones *zones)
{
  return g_atomic_rc_box_acquire(zones);
}

static void zones_clear(gpointer data)
{
  XpuZones *zones = data;
  g_array_unref(zones->regions);
  g_string_free(zones->comments, TRUE);
}

void xpu_zones_unref(XpuZones *zones)
{
  if (zones)
    g_atomic_rc_box_release_full(zones, zones_clear);
}

XpuRegion *xpu_zones_add(XpuZones *zones, XpuRegionKind kind, const char *name)
{
  XpuRegion region = {.kind = kind,
                      .name = g_ref_string_new(name),
                      .points = g_array_new(FALSE, FALSE, sizeof(XpuPoint)),
                      .labels = g_ptr_array_new_with_free_func(g_free),
                      .anchor = zones->anchor,
                      .comments = g_string_new(NULL),
                      .least = {1, 1}};
  g_array_append_val(zones->regions, region);
  return &g_array_index(zones->regions, XpuRegion, zones->regions->len - 1);
}

int xpu_zones_find(const XpuZones *zones, XpuRegionKind kind, const char *name)
{
  for (guint i = 0; i < zones->regions->len; i++)
    if (xpu_zones_at(zones, i)->kind == kind && g_str_equal(xpu_zones_at(zones, i)->name, name))
      return (int)i;
  return -1;
}

void xpu_region_add_point(XpuRegion *region, XpuPoint point)
{
  g_array_append_val(region->points, point);
  region->least = (XpuPoint){MIN(region->least.x, point.x), MIN(region->least.y, point.y)};
  region->most = (XpuPoint){MAX(region->most.x, point.x), MAX(region->most.y, point.y)};
}

/* It counts the edges that a ray to the right meets. */
gboolean xpu_region_encloses(const XpuRegion *region, XpuPoint point)
{
  gboolean is_inside = FALSE;
  XpuPoint from = xpu_region_point(region, region->points->len - 1);
  for (guint i = 0; i < region->points->len; i++) {
    XpuPoint to = xpu_region_point(region, i);
    /* Always downwards, so that two polygons round an edge that they share in the same way. */
    XpuPoint upper = from.y < to.y ? from : to, lower = from.y < to.y ? to : from;
    if (upper.y <= point.y && point.y < lower.y)
      is_inside ^= xpu_point_side(upper, lower, point) > 0;
    from = to;
  }
  return is_inside;
}

static gboolean runs_along_picture(XpuPoint from, XpuPoint to)
{
  return (from.x == to.x && (to.x == 0 || to.x == 1)) || (from.y == to.y && (to.y == 0 || to.y == 1));
}

static double squared_distance(XpuPoint from, XpuPoint to, XpuPoint point, XpuSize picture)
{
  double dx = (to.x - from.x) * picture.width, dy = (to.y - from.y) * picture.height;
  double x = (point.x - from.x) * picture.width, y = (point.y - from.y) * picture.height;
  double along = (x * dx + y * dy) / (dx * dx + dy * dy), part = along > 0 ? MIN(along, 1) : 0;
  return (x - part * dx) * (x - part * dx) + (y - part * dy) * (y - part * dy);
}

double xpu_region_distance(const XpuRegion *region, XpuPoint point, XpuSize picture)
{
  XpuPoint from = xpu_region_point(region, region->points->len - 1);
  if (region->kind == XPU_REGION_LINE)
    return sqrt(squared_distance(from, xpu_region_point(region, 0), point, picture));
  double least = INFINITY;
  for (guint i = 0; i < region->points->len; i++) {
    XpuPoint to = xpu_region_point(region, i);
    if (!runs_along_picture(from, to))
      least = fmin(least, squared_distance(from, to, point, picture));
    from = to;
  }
  return sqrt(least);
}
