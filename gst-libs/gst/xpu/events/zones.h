/* The zones, lines and ignored areas of one camera, and their geometry. */
#pragma once

#include "base/orientation.h"

typedef enum { XPU_REGION_ZONE, XPU_REGION_LINE, XPU_REGION_IGNORE, XPU_N_REGION_KINDS } XpuRegionKind;
/* The point of its box at which an object is. */
typedef enum { XPU_ANCHOR_BOTTOM, XPU_ANCHOR_CENTRE, XPU_N_ANCHORS } XpuAnchor;

/* As a zones file spells them. */
extern const char *const XPU_REGION_KINDS[XPU_N_REGION_KINDS];
extern const char *const XPU_ANCHORS[XPU_N_ANCHORS];

/* In fractions of the upright picture. */
typedef struct {
  double x, y;
} XpuPoint;

typedef struct {
  XpuRegionKind kind;
  GRefString *name;  /* unique among those of its kind */
  GArray *points;    /* XpuPoint: a polygon's corners, or a line's two ends */
  GPtrArray *labels; /* of the objects that it is for; empty for all */
  XpuAnchor anchor;
  double dwell;      /* in seconds, or 0 for no such event */
  GString *comments; /* the file's, as whole lines */

  XpuPoint least, most; /* its bounds */
} XpuRegion;

/* Reference-counted. It is not changed once it has been read, so threads may share it. */
typedef struct {
  GArray *regions;  /* XpuRegion, in the file's order */
  XpuAnchor anchor; /* of those that name none */
  GString *comments;
} XpuZones;

XpuZones *xpu_zones_new(void);
XpuZones *xpu_zones_ref(XpuZones *zones);
void xpu_zones_unref(XpuZones *zones);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuZones, xpu_zones_unref)

/* Appends one with no points. The pointer lasts until the next is added. */
XpuRegion *xpu_zones_add(XpuZones *zones, XpuRegionKind kind, const char *name);
/* Its index, or -1. */
int xpu_zones_find(const XpuZones *zones, XpuRegionKind kind, const char *name);

static inline const XpuRegion *xpu_zones_at(const XpuZones *zones, guint index)
{
  return &g_array_index(zones->regions, XpuRegion, index);
}

static inline XpuPoint xpu_region_point(const XpuRegion *region, guint index)
{
  return g_array_index(region->points, XpuPoint, index);
}

void xpu_region_add_point(XpuRegion *region, XpuPoint point);
/* The part of xpu_region_contains() that reads the edges. */
gboolean xpu_region_encloses(const XpuRegion *region, XpuPoint point);

/* A point on the border between two polygons is in just one of them. It is asked for each object and each
 * zone, and the bounds settle most cases, with one branch that is easy to predict. */
static inline gboolean xpu_region_contains(const XpuRegion *region, XpuPoint point)
{
  int n_within = (point.x >= region->least.x) + (point.x <= region->most.x) + (point.y >= region->least.y) +
                 (point.y <= region->most.y);
  return n_within == 4 && xpu_region_encloses(region, point);
}

/* In the pixels of a @picture, to the line or to the polygon's border. A part of the border that runs along
 * the picture's edge does not count, since nothing crosses it. */
double xpu_region_distance(const XpuRegion *region, XpuPoint point, XpuSize picture);

/* 1 when @point is on the right for one who looks from @from to @to, -1 on the left, and 0 in line. */
static inline int xpu_point_side(XpuPoint from, XpuPoint to, XpuPoint point)
{
  double cross = (to.x - from.x) * (point.y - from.y) - (to.y - from.y) * (point.x - from.x);
  return (cross > 0) - (cross < 0);
}
