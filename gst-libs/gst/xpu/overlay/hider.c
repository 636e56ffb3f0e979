#include "overlay/hider.h"

#include "events/bulletin.h"
#include "overlay/annotate.h"
#include "tracking/assignment.h"
#include "tracking/boxes.h"

#include <math.h>

/* In its own sizes a second: a face at walking pace crosses about this much more than it was seen to. */
static const double UNFORESEEN_SPEED = 4;
/* An object may be so many times larger or smaller than when it was last seen. */
static const double MOST_GROWTH = 2;
/* An object counts as at rest while the part of the picture that has changed is at most this much of its
 * box. It would have to be all but invisible to go far with so little trace. */
static const double MOST_CHANGE_AT_REST = 1.0 / 8;
/* In its sizes, for a change as large as its box. A solid box would change as much in moving 0.5. */
static const double MOVEMENT_FOR_CHANGE = 4;
/* However long the interval is, one miss does not end the hiding. */
enum { LEAST_MISSES = 2 };

/* Where an object was last detected, in the pixels of the frame at hand. */
typedef struct {
  XpuBox box;
  gboolean is_anywhere; /* Its box was lost. */
  GQuark label;
  XpuDetectors detector;
  gboolean has_track;
  guint64 track;
  double speed; /* in its sizes a second, between its last two detections */
  guint64 age;
  guint misses;   /* inferences since */
  guint64 travel; /* the part of its age in which it may have moved */
  gboolean has_rested;
  guint64 rest_serial, travel_before_rest; /* of the last XpuHiderRest */
} Sighting;

/* The last inference of one xpuinfer that came here whole. */
typedef struct {
  guint element;
  guint64 serial;
} Inference;

struct XpuHider {
  GArray *sightings, *inferences;
  GArray *areas; /* XpuBox: what the frame at hand needs */
  gboolean hides_all;

  /* Of the last frame, if it has begun: */
  gboolean has_begun, was_broken;
  guint64 time;
  XpuAffine from_original;
};

XpuHider *xpu_hider_new(void)
{
  XpuHider hider = {.sightings = g_array_new(FALSE, FALSE, sizeof(Sighting)),
                    .inferences = g_array_new(FALSE, FALSE, sizeof(Inference)),
                    .areas = g_array_new(FALSE, FALSE, sizeof(XpuBox))};
  return g_memdup2(&hider, sizeof hider);
}

void xpu_hider_free(XpuHider *hider)
{
  if (!hider)
    return;
  g_array_unref(hider->sightings);
  g_array_unref(hider->inferences);
  g_array_unref(hider->areas);
  g_free(hider);
}

void xpu_hider_reset(XpuHider *hider)
{
  g_array_set_size(hider->sightings, 0);
  g_array_set_size(hider->inferences, 0);
  hider->has_begun = FALSE;
}

static Sighting *sighting_at(const XpuHider *hider, guint index)
{
  return &g_array_index(hider->sightings, Sighting, index);
}

static XpuBox widen(XpuBox box, double x, double y)
{
  return (XpuBox){box.x - x, box.y - y, box.width + 2 * x, box.height + 2 * y};
}

static double size_of(const XpuBox *box)
{
  return sqrt(box->width * box->height);
}

/* Where it can have got to. */
static XpuBox reach_of(const Sighting *sighting, guint64 time)
{
  double distance =
      (UNFORESEEN_SPEED + sighting->speed) * size_of(&sighting->box) * (double)time / GST_SECOND;
  return widen(sighting->box, distance, distance);
}

static XpuBox move_box(const XpuAffine *how, XpuBox box)
{
  double x = box.x + box.width / 2, y = box.y + box.height / 2;
  return widen((XpuBox){how->xx * x + how->xy * y + how->x0, how->yx * x + how->yy * y + how->y0},
               (fabs(how->xx) * box.width + fabs(how->xy) * box.height) / 2,
               (fabs(how->yx) * box.width + fabs(how->yy) * box.height) / 2);
}

/* Brings the sightings to the frame's time, and follows a change of crop, scale or flip. */
static void advance(XpuHider *hider, const XpuHiderFrame *frame)
{
  const XpuGeometry *geometry = &frame->geometry;
  XpuAffine uncrop = {.xx = 1, .x0 = -geometry->visible.x, .yy = 1, .y0 = -geometry->visible.y};
  XpuAffine from_original = xpu_affine_join(&geometry->from_original, &uncrop);
  if (hider->has_begun) {
    XpuAffine back = xpu_affine_invert(&hider->from_original),
              change = xpu_affine_join(&back, &from_original);
    guint64 elapsed = frame->time > hider->time ? frame->time - hider->time : hider->time - frame->time;
    elapsed = MAX(elapsed, GST_MSECOND); /* Timestamps that stand still must not hide it for ever. */
    for (guint i = 0; i < hider->sightings->len; i++) {
      Sighting *sighting = sighting_at(hider, i);
      sighting->box = move_box(&change, sighting->box);
      sighting->is_anywhere |= geometry->is_broken != hider->was_broken;
      sighting->age += elapsed;
      sighting->travel += elapsed;
    }
  }
  hider->has_begun = TRUE;
  hider->was_broken = geometry->is_broken;
  hider->time = frame->time;
  hider->from_original = from_original;
}

/* Takes back the time for which the picture shows that an object has stayed where it was. */
static void allow_for_rest(XpuHider *hider, const XpuHiderFrame *frame)
{
  const XpuHiderRest *rest = &frame->rest;
  const XpuAffine *map = &frame->geometry.from_original;
  double changed_pixels = rest->change * fabs(map->xx * map->yy - map->xy * map->yx);
  for (guint i = 0; rest->duration && !frame->geometry.is_broken && i < hider->sightings->len; i++) {
    Sighting *sighting = sighting_at(hider, i);
    double part = changed_pixels / (sighting->box.width * sighting->box.height);
    if (sighting->is_anywhere || !(part <= MOST_CHANGE_AT_REST))
      continue;
    if (!sighting->has_rested || sighting->rest_serial != rest->serial)
      sighting->travel_before_rest = sighting->travel - MIN(rest->duration, sighting->travel);
    sighting->has_rested = TRUE;
    sighting->rest_serial = rest->serial;
    guint64 unseen = (guint64)(part * MOVEMENT_FOR_CHANGE / UNFORESEEN_SPEED * GST_SECOND);
    sighting->travel = MIN(sighting->travel, sighting->travel_before_rest + unseen);
  }
}

static Inference *find_inference(XpuHider *hider, guint element)
{
  for (guint i = 0; i < hider->inferences->len; i++)
    if (g_array_index(hider->inferences, Inference, i).element == element)
      return &g_array_index(hider->inferences, Inference, i);
  g_array_append_vals(hider->inferences, &(Inference){.element = element, .serial = G_MAXUINT64}, 1);
  return find_inference(hider, element);
}

/* Whether the frame's objects, with the sightings, are all that its detectors know of. */
static gboolean is_vouched_for(XpuHider *hider, GstBuffer *frame, XpuDetectors *lost)
{
  gboolean is_vouched = TRUE;
  XpuDetectors bit = 1;
  XpuMark mark;
  for (gpointer state = NULL; xpu_marks_next(frame, &state, &mark);) {
    if (!mark.detects)
      continue;
    Inference *last = find_inference(hider, mark.element);
    bit <<= 1;
    if (mark.coverage == XPU_COVERAGE_FULL)
      last->serial = mark.serial;
    else if (mark.coverage ==
             XPU_COVERAGE_BETWEEN) /* A leaky queue may have dropped the frame that it rests on. */
      is_vouched &= !mark.has_findings || last->serial == mark.serial;
    else
      is_vouched = FALSE;
    *lost |= mark.coverage == XPU_COVERAGE_LOST ? bit : 0;
  }
  return is_vouched;
}

/* In its sizes, or INFINITY if the two cannot be one object. */
static double distance_between(const Sighting *old, const Sighting *new)
{
  double ratio = size_of(&new->box) / size_of(&old->box);
  if (old->is_anywhere || old->label != new->label || old->detector != new->detector ||
      !(ratio <= MOST_GROWTH && ratio >= 1 / MOST_GROWTH) ||
      (old->has_track && new->has_track && old->track != new->track))
    return INFINITY;
  return hypot(new->box.x + new->box.width / 2 - old->box.x - old->box.width / 2,
               new->box.y + new->box.height / 2 - old->box.y - old->box.height / 2) /
         size_of(&old->box);
}

/* For each sighting, the one of @found that is the same object, or -1. Each accounts for only one, so that an
 * object which is missed does not lose its cover to its neighbour. */
static int *match(const XpuHider *hider, const GArray *found)
{
  g_autofree XpuBox *boxes = g_new(XpuBox, found->len + 1);
  g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(XpuPair));
  for (guint i = 0; i < found->len; i++)
    boxes[i] = g_array_index(found, Sighting, i).box;
  g_autoptr(XpuBoxIndex) index = xpu_box_index_new(boxes, found->len);
  for (guint i = 0; i < hider->sightings->len; i++) {
    const Sighting *old = sighting_at(hider, i);
    /* After longer, a match says little, and in a crowd everything would be near. */
    XpuBox reach = reach_of(old, MIN(old->age, GST_SECOND / 2));
    const GArray *near = xpu_box_index_find(index, &reach);
    for (guint j = 0; j < near->len; j++) {
      guint number = g_array_index(near, guint, j);
      /* Steep, so that one close pair counts for more than two that are far apart. */
      double gain = exp(-4 * distance_between(old, &g_array_index(found, Sighting, number)));
      if (gain > 0)
        g_array_append_vals(pairs, &(XpuPair){i, number, gain}, 1);
    }
  }
  return xpu_assignment_solve((XpuPair *)pairs->data, pairs->len, hider->sightings->len, found->len);
}

static GHashTable *list_open_tracks(const XpuObjects *objects)
{
  GHashTable *ids = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
  GstAnalyticsTrackingMtd track;
  guint64 id;
  for (gpointer state = NULL;
       objects->meta && gst_analytics_relation_meta_iterate(
                            objects->meta, &state, gst_analytics_tracking_mtd_get_mtd_type(), &track);)
    if (xpu_track_read_id(&track, &id))
      g_hash_table_add(ids, g_memdup2(&id, sizeof id));
  return ids;
}

/* Replaces the sightings by the @found ones, and those of the others that must still be hidden. */
static void update(XpuHider *hider, const XpuHiding *settings, const XpuObjects *objects, GArray *found,
                   XpuDetectors absent, const XpuHiderRest *rest)
{
  g_autofree int *matches = match(hider, found);
  g_autoptr(GHashTable) open_tracks = list_open_tracks(objects);
  guint kept = 0;
  for (guint i = 0; i < hider->sightings->len; i++) {
    Sighting old = *sighting_at(hider, i);
    if (matches[i] >= 0) {
      Sighting *new = &g_array_index(found, Sighting, matches[i]);
      /* Over a very short time, a box's jitter would pass for a great speed. */
      new->speed = distance_between(&old, new) * GST_SECOND / (double)MAX(old.age, GST_SECOND / 30);
      continue;
    }
    gboolean is_missed = !(old.detector & absent);
    old.misses += is_missed;
    gboolean is_held =
        settings->hold_time && (old.age <= settings->hold_time || old.misses < LEAST_MISSES ||
                                (old.has_track && g_hash_table_contains(open_tracks, &old.track)));
    gboolean is_superseded = old.is_anywhere && !is_missed && found->len &&
                             g_array_index(found, Sighting, found->len - 1).is_anywhere;
    /* The detector has missed it in this very picture, and would do so again. */
    gboolean is_missed_at_rest = old.misses >= LEAST_MISSES && old.has_rested && rest->duration &&
                                 isfinite(rest->change) && old.rest_serial == rest->serial;
    if ((!(is_missed || is_missed_at_rest) || is_held) && !is_superseded)
      *sighting_at(hider, kept++) = old;
  }
  g_array_set_size(hider->sightings, kept);
  g_array_append_vals(hider->sightings, found->data, found->len);
}

static void add_area(XpuHider *hider, const XpuHiding *settings, const XpuGeometry *geometry, XpuBox area,
                     const XpuBox *object)
{
  area = widen(area, settings->margin * object->width + geometry->slack_x,
               settings->margin * object->height + geometry->slack_y);
  g_array_append_val(hider->areas, area);
}

/* The frame's objects, and those that xpuevents has removed: to ignore a person is not to show them. */
static GArray *list_objects(const XpuObjects *objects, const XpuHiderFrame *frame)
{
  GArray *all = g_array_sized_new(FALSE, FALSE, sizeof(Sighting), objects->count);
  XpuSize size = {frame->geometry.visible.w, frame->geometry.visible.h};
  const XpuBulletin *bulletin;
  for (guint i = 0; i < objects->count; i++) {
    const XpuObject *object = &objects->items[i];
    Sighting sighting = {.box = xpu_object_bounds(object),
                         .label = object->label,
                         .detector = object->detector,
                         .has_track = object->has_track,
                         .track = object->track};
    g_array_append_val(all, sighting);
  }
  for (gpointer state = NULL; (bulletin = xpu_bulletin_next(frame->buffer, &state));) {
    XpuAffine to_frame = xpu_bulletin_to_frame(bulletin, frame->buffer, size);
    for (guint i = 0; bulletin->removed && i < bulletin->removed->len; i++) {
      XpuRemoved removed = g_array_index(bulletin->removed, XpuRemoved, i);
      const double *box = removed.box;
      xpu_affine_bound(&to_frame, removed.box);
      Sighting sighting = {.box = {box[0], box[1], box[2] - box[0], box[3] - box[1]},
                           .label = removed.label,
                           .detector = removed.detector};
      g_array_append_val(all, sighting);
    }
  }
  return all;
}

XpuHidden xpu_hider_look(XpuHider *hider, const XpuHiding *settings, const XpuHiderFrame *frame)
{
  const XpuGeometry *geometry = &frame->geometry;
  g_auto(XpuObjects) objects = xpu_objects_read(frame->buffer, XPU_READ_PARTS);
  g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(Sighting));
  XpuDetectors absent = frame->lacks_mark ? G_MAXUINT64 : xpu_marks_absent_detectors(frame->buffer), lost = 0;
  gboolean is_vouched = is_vouched_for(hider, frame->buffer, &lost) && !frame->lacks_mark;
  /* Another element's detector may have come before a crop in place, or after it. */
  gboolean is_origin_unknown =
      !xpu_geometry_get(frame->buffer) && (geometry->visible.x || geometry->visible.y);
  advance(hider, frame);
  allow_for_rest(hider, frame);
  g_array_set_size(hider->areas, 0);
  g_autoptr(GArray) all = list_objects(&objects, frame);
  for (guint i = 0; i < all->len; i++) {
    Sighting sighting = g_array_index(all, Sighting, i);
    if (sighting.box.width <= 0)
      continue;
    if (sighting.detector & absent) { /* A tracker's guess is hidden too, but is no sighting. */
      add_area(hider, settings, geometry, sighting.box, &sighting.box);
      continue;
    }
    g_array_append_val(found, sighting);
    sighting.box.x -= geometry->visible.x;
    sighting.box.y -= geometry->visible.y;
    if (is_origin_unknown && settings->fails_closed)
      g_array_append_val(found, sighting);
  }
  if (lost)
    g_array_append_vals(found, &(Sighting){.is_anywhere = TRUE, .detector = lost}, 1);
  update(hider, settings, &objects, found, absent, &frame->rest);

  gboolean has_loss = frame->lacks_mark;
  for (guint i = 0; i < hider->sightings->len; i++) {
    const Sighting *sighting = sighting_at(hider, i);
    has_loss |= sighting->is_anywhere;
    if (!sighting->is_anywhere)
      add_area(hider, settings, geometry, reach_of(sighting, sighting->travel), &sighting->box);
  }
  hider->hides_all = settings->fails_closed && (has_loss || !is_vouched);
  if (hider->hides_all)
    return has_loss ? XPU_HIDES_ALL_FOR_LOSS : XPU_HIDES_ALL;
  return hider->areas->len ? XPU_HIDES_BOXES : XPU_HIDES_NOTHING;
}

/* The soft edge lies outside the area, so that nothing in it shows through. */
static void add_blur(XpuScene *scene, const XpuBox *area)
{
  XpuRect box;
  if (!xpu_scene_clip(scene, area->x, area->y, area->x + area->width, area->y + area->height, &box))
    return;
  int side = MIN(box.right - box.left, box.bottom - box.top);
  xpu_scene_add(scene, XPU_LAYER_AREAS,
                (XpuFigure){.kind = XPU_FIGURE_BLUR,
                            .x0 = (float)box.left,
                            .y0 = (float)box.top,
                            .x1 = (float)box.right,
                            .y1 = (float)box.bottom,
                            .radius = CLAMP((float)side / 10, 1, 16)});
}

void xpu_hider_add_figures(const XpuHider *hider, XpuScene *scene)
{
  if (hider->hides_all)
    add_blur(scene, &(XpuBox){0, 0, scene->width, scene->height});
  for (guint i = 0; !hider->hides_all && i < hider->areas->len; i++)
    add_blur(scene, &g_array_index(hider->areas, XpuBox, i));
}
