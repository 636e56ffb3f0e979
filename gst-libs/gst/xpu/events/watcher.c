#include "events/watcher.h"

#include <math.h>

/* A small box trembles by as many pixels as one whose size is this part of the picture's. */
static const double LEAST_SIZE = 1.0 / 12;

/* What one track has to do with one region. */
typedef struct {
  guint64 entered; /* the time */
  guint8 is_inside, has_dwelt;
  gint8 side;       /* of a line, as xpu_point_side() gives it; 0 until it has been on one */
  gint8 crossed_to; /* that side, if it has crossed and that is not reported yet */
  guint8 was_clear; /* of the line, by the margin, at any time */
} Visit;

typedef struct {
  XpuSubject subject;
  XpuPosition position;       /* as last detected */
  GstVideoRectangle last_box; /* as last detected or predicted */
  gboolean is_ignored;
  guint64 listed;  /* the last frame that listed it, by its number */
  guint64 missing; /* the time since */
  Visit *visits;   /* one for each region */
  guint n_inside;  /* of those */
  GList link;
} Track;

struct XpuWatcher {
  XpuZones *zones;
  GPtrArray *labels; /* for each region, an array of GQuark that ends in 0; or NULL for all */
  GArray *ignored;   /* guint: the regions of that kind */
  XpuRegionCounts *counts;
  GHashTable *tracks; /* by their ids */
  GQueue order;       /* the same, the oldest first, so that events come in the same order in every run */
  guint64 n_frames, time;
};

/* One track's turn in one frame. */
typedef struct {
  XpuWatcher *watcher;
  GArray *events;
  Track *track;
  XpuSize picture;
  double margin; /* in pixels */
} Turn;

static void track_free(gpointer track)
{
  g_free(((Track *)track)->visits);
  g_free(track);
}

XpuWatcher *xpu_watcher_new(void)
{
  XpuWatcher watcher = {.zones = xpu_zones_new(),
                        .labels = g_ptr_array_new_with_free_func(g_free),
                        .ignored = g_array_new(FALSE, FALSE, sizeof(guint)),
                        .tracks = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, track_free)};
  return g_memdup2(&watcher, sizeof watcher);
}

void xpu_watcher_free(XpuWatcher *watcher)
{
  if (!watcher)
    return;
  xpu_zones_unref(watcher->zones);
  g_ptr_array_unref(watcher->labels);
  g_array_unref(watcher->ignored);
  g_hash_table_unref(watcher->tracks);
  g_free(watcher->counts);
  g_free(watcher);
}

XpuZones *xpu_watcher_zones(const XpuWatcher *watcher)
{
  return watcher->zones;
}

const XpuRegionCounts *xpu_watcher_counts(const XpuWatcher *watcher)
{
  return watcher->counts;
}

const GstVideoRectangle *xpu_watcher_last_box(const XpuWatcher *watcher, guint64 track)
{
  const Track *found = g_hash_table_lookup(watcher->tracks, &track);
  return found ? &found->last_box : NULL;
}

static gboolean is_for(const XpuWatcher *watcher, guint region, GQuark label)
{
  const GQuark *labels = watcher->labels->pdata[region];
  for (const GQuark *wanted = labels; wanted && *wanted; wanted++)
    if (*wanted == label)
      return TRUE;
  return !labels;
}

gboolean xpu_watcher_wants(const XpuWatcher *watcher, GQuark label)
{
  for (guint i = 0; i < watcher->labels->len; i++)
    if (xpu_zones_at(watcher->zones, i)->kind != XPU_REGION_IGNORE && is_for(watcher, i, label))
      return TRUE;
  return FALSE;
}

const XpuRegion *xpu_watcher_find_ignoring(const XpuWatcher *watcher, GQuark label,
                                           const XpuPosition *position)
{
  for (guint i = 0; i < watcher->ignored->len; i++) {
    guint index = g_array_index(watcher->ignored, guint, i);
    const XpuRegion *area = xpu_zones_at(watcher->zones, index);
    if (is_for(watcher, index, label) && xpu_region_contains(area, position->anchors[area->anchor]))
      return area;
  }
  return NULL;
}

gboolean xpu_watcher_has_ignored_areas(const XpuWatcher *watcher)
{
  return watcher->ignored->len > 0;
}

/* Counts the event too. */
static void report(const Turn *turn, guint region, XpuEventKind kind)
{
  XpuWatcher *watcher = turn->watcher;
  Visit *visit = &turn->track->visits[region];
  XpuDirection direction = visit->crossed_to > 0 ? XPU_RIGHT : XPU_LEFT;
  guint64 *count = &watcher->counts[region][kind == XPU_EVENT_CROSS ? direction : 0];
  if (kind == XPU_EVENT_EXIT)
    --*count;
  else if (kind != XPU_EVENT_DWELL)
    ++*count;
  XpuEvent event = {.kind = kind,
                    .name = g_ref_string_acquire(xpu_zones_at(watcher->zones, region)->name),
                    .direction = direction,
                    .count = *count,
                    .duration = watcher->time - MIN(visit->entered, watcher->time),
                    .subject = turn->track->subject};
  g_array_append_val(turn->events, event);
}

static void leave(const Turn *turn, guint region)
{
  report(turn, region, XPU_EVENT_EXIT);
  turn->track->visits[region] = (Visit){0};
  turn->track->n_inside--;
}

static void end_crossing(const Turn *turn, guint region)
{
  if (!turn->track->is_ignored && is_for(turn->watcher, region, turn->track->subject.label))
    report(turn, region, XPU_EVENT_CROSS);
  turn->track->visits[region].crossed_to = 0;
}

static gboolean is_clear_of(const Turn *turn, const XpuRegion *region)
{
  return xpu_region_distance(region, turn->track->position.anchors[region->anchor], turn->picture) >=
         turn->margin;
}

static void follow_line(const Turn *turn, guint index, const XpuPosition *before)
{
  const XpuRegion *line = xpu_zones_at(turn->watcher->zones, index);
  Visit *visit = &turn->track->visits[index];
  XpuPoint first = xpu_region_point(line, 0), second = xpu_region_point(line, 1);
  XpuPoint from = before->anchors[line->anchor], to = turn->track->position.anchors[line->anchor];
  int side = xpu_point_side(first, second, to);
  if (!side)
    return;
  /* Otherwise it has gone round an end. */
  if (side == -visit->side && xpu_point_side(from, to, first) * xpu_point_side(from, to, second) <= 0)
    visit->crossed_to = (gint8)(visit->crossed_to == -side ? 0 : side);
  visit->side = (gint8)side;
  if ((visit->was_clear && !visit->crossed_to) || !is_clear_of(turn, line))
    return;
  visit->was_clear = TRUE;
  if (visit->crossed_to)
    end_crossing(turn, index);
}

/* In the order in which one step would do them: it leaves, crosses and enters. */
static void move(const Turn *turn, const XpuSighting *sighting)
{
  const XpuWatcher *watcher = turn->watcher;
  const XpuRegion *regions = (XpuRegion *)watcher->zones->regions->data;
  const XpuRegion *ignoring = sighting->ignored_in;
  guint n_regions = watcher->zones->regions->len;
  Track *track = turn->track;
  XpuPosition before = track->position;
  track->subject = sighting->subject;
  track->position = sighting->position;
  track->is_ignored = ignoring != NULL;
  const XpuPoint *anchors = track->position.anchors;
  gboolean is_gone =
      ignoring && xpu_region_distance(ignoring, sighting->ignored_at, turn->picture) >= turn->margin;
  for (guint i = 0; i < n_regions && track->n_inside; i++)
    if (track->visits[i].is_inside &&
        (is_gone ||
         (!xpu_region_contains(&regions[i], anchors[regions[i].anchor]) && is_clear_of(turn, &regions[i]))))
      leave(turn, i);
  for (guint i = 0; i < n_regions; i++)
    if (regions[i].kind == XPU_REGION_LINE)
      follow_line(turn, i, &before);
  for (guint i = 0; i < n_regions && !ignoring; i++)
    if (regions[i].kind == XPU_REGION_ZONE && !track->visits[i].is_inside &&
        xpu_region_contains(&regions[i], anchors[regions[i].anchor]) &&
        is_for(watcher, i, track->subject.label)) {
      track->visits[i] = (Visit){.entered = watcher->time, .is_inside = TRUE};
      track->n_inside++;
      report(turn, i, XPU_EVENT_ENTER);
    }
}

static void dwell(const Turn *turn)
{
  const XpuWatcher *watcher = turn->watcher;
  if (!turn->track->n_inside || turn->track->is_ignored)
    return;
  for (guint i = 0; i < watcher->zones->regions->len; i++) {
    Visit *visit = &turn->track->visits[i];
    if (!visit->is_inside || visit->has_dwelt)
      continue;
    guint64 needed = (guint64)llround(xpu_zones_at(watcher->zones, i)->dwell * GST_SECOND);
    visit->entered = MIN(visit->entered, watcher->time);
    visit->has_dwelt = needed && watcher->time - visit->entered >= needed;
    if (visit->has_dwelt)
      report(turn, i, XPU_EVENT_DWELL);
  }
}

/* One that came from afar and vanishes just beyond a line, as into a door, has crossed it. */
static void end_track(XpuWatcher *watcher, Track *track, GArray *events)
{
  Turn turn = {watcher, events, track};
  for (guint i = 0; i < watcher->zones->regions->len; i++)
    if (track->visits[i].crossed_to && track->visits[i].was_clear)
      end_crossing(&turn, i);
  for (guint i = 0; i < watcher->zones->regions->len; i++)
    if (track->visits[i].is_inside)
      leave(&turn, i);
  g_queue_unlink(&watcher->order, &track->link);
  g_hash_table_remove(watcher->tracks, &track->subject.track);
}

void xpu_watcher_end_tracks(XpuWatcher *watcher, GArray *events)
{
  while (watcher->order.head)
    end_track(watcher, watcher->order.head->data, events);
}

static Track *add_track(XpuWatcher *watcher, const XpuSighting *sighting)
{
  Track *track = g_new(Track, 1);
  *track = (Track){.subject = sighting->subject,
                   .position = sighting->position,
                   .visits = g_new0(Visit, watcher->zones->regions->len + 1),
                   .link = {.data = track}};
  g_hash_table_insert(watcher->tracks, &track->subject.track, track);
  g_queue_push_tail_link(&watcher->order, &track->link);
  return track;
}

static void see(Turn *turn, const XpuSighting *sighting)
{
  XpuWatcher *watcher = turn->watcher;
  gboolean has_object = sighting->state == XPU_SIGHTING_DETECTED || sighting->state == XPU_SIGHTING_PREDICTED;
  Track *known = g_hash_table_lookup(watcher->tracks, &sighting->subject.track);
  if (!known && !has_object)
    return;
  Track *track = turn->track = known ? known : add_track(watcher, sighting);
  track->listed = watcher->n_frames;
  track->missing = 0;
  if (sighting->state == XPU_SIGHTING_ENDED)
    end_track(watcher, track, turn->events);
  if (!has_object)
    return;
  track->last_box = sighting->subject.box;
  /* A prediction overshoots when its object stops, so it moves nothing. */
  if (sighting->state == XPU_SIGHTING_DETECTED || !known)
    move(turn, sighting);
  dwell(turn);
}

void xpu_watcher_step(XpuWatcher *watcher, const XpuWatcherSettings *settings, const XpuWatcherFrame *frame,
                      GArray *events)
{
  /* Timestamps that stand still or go back must not keep a track for ever. */
  guint64 elapsed = frame->time > watcher->time ? frame->time - watcher->time : GST_MSECOND;
  double least_size = LEAST_SIZE * sqrt((double)frame->picture.width * frame->picture.height);
  watcher->n_frames++;
  watcher->time = frame->time;
  for (const XpuSighting *sighting = frame->sightings; sighting < frame->sightings + frame->n_sightings;
       sighting++)
    see(&(Turn){.watcher = watcher,
                .events = events,
                .picture = frame->picture,
                .margin = settings->margin * MAX(sighting->position.size, least_size)},
        sighting);
  for (GList *link = watcher->order.head, *next; link; link = next) {
    Track *track = link->data;
    next = link->next;
    if (track->listed == watcher->n_frames)
      continue;
    track->missing += elapsed;
    if (track->missing > settings->max_age && !frame->is_skipped)
      end_track(watcher, track, events);
  }
}

static GQuark *intern_labels(const GPtrArray *labels)
{
  GQuark *quarks = labels->len ? g_new0(GQuark, labels->len + 1) : NULL;
  for (guint i = 0; i < labels->len; i++)
    quarks[i] = g_quark_from_string(labels->pdata[i]);
  return quarks;
}

static gboolean lies_the_same(const XpuRegion *a, const XpuRegion *b)
{
  return a->anchor == b->anchor && a->points->len == b->points->len &&
         memcmp(a->points->data, b->points->data, a->points->len * sizeof(XpuPoint)) == 0;
}

static gboolean names_label(const XpuRegion *region, GQuark label)
{
  return !region->labels->len || (label && g_ptr_array_find_with_equal_func(
                                               region->labels, g_quark_to_string(label), g_str_equal, NULL));
}

static gboolean has_same_labels(const XpuRegion *a, const XpuRegion *b)
{
  gboolean is_same = a->labels->len == b->labels->len;
  for (guint i = 0; is_same && i < a->labels->len; i++)
    is_same = g_str_equal(a->labels->pdata[i], b->labels->pdata[i]);
  return is_same;
}

/* @successors has the index in @zones of each of the watcher's regions, or -1. */
static void carry_visits(const Turn *turn, const XpuZones *zones, const int *successors)
{
  const XpuZones *old = turn->watcher->zones;
  Track *track = turn->track;
  Visit *visits = g_new0(Visit, zones->regions->len + 1);
  for (guint i = 0; i < old->regions->len; i++) {
    const XpuRegion *was = xpu_zones_at(old, i),
                    *is = successors[i] < 0 ? NULL : xpu_zones_at(zones, successors[i]);
    /* A line that has moved past an object has not been crossed. */
    if (is &&
        (is->kind == XPU_REGION_LINE ? lies_the_same(was, is)
                                     : has_same_labels(was, is) || names_label(is, track->subject.label)))
      visits[successors[i]] = track->visits[i];
    else if (track->visits[i].is_inside)
      leave(turn, i);
  }
  g_free(track->visits);
  track->visits = visits;
}

void xpu_watcher_set_zones(XpuWatcher *watcher, XpuZones *zones, GArray *events)
{
  g_autoptr(XpuZones) old = watcher->zones;
  g_autofree XpuRegionCounts *old_counts = watcher->counts;
  g_autofree int *successors = g_new(int, old->regions->len + 1);
  for (guint i = 0; i < old->regions->len; i++)
    successors[i] = xpu_zones_find(zones, xpu_zones_at(old, i)->kind, xpu_zones_at(old, i)->name);
  for (GList *link = watcher->order.head; link; link = link->next)
    carry_visits(&(Turn){watcher, events, link->data}, zones, successors);

  watcher->zones = xpu_zones_ref(zones);
  watcher->counts = g_new0(XpuRegionCounts, zones->regions->len + 1);
  for (guint i = 0; i < old->regions->len; i++)
    if (successors[i] >= 0)
      memcpy(watcher->counts[successors[i]], old_counts[i], sizeof *old_counts);
  g_ptr_array_set_size(watcher->labels, 0);
  g_array_set_size(watcher->ignored, 0);
  for (guint i = 0; i < zones->regions->len; i++) {
    g_ptr_array_add(watcher->labels, intern_labels(xpu_zones_at(zones, i)->labels));
    if (xpu_zones_at(zones, i)->kind == XPU_REGION_IGNORE)
      g_array_append_val(watcher->ignored, i);
  }
}
