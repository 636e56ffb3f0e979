/* GStreamer keeps relations in a square table, and finds an object's track by reading a whole row of it. That
 * is quadratic in a crowd. Asking about one pair takes no time, so each track is first tried against the
 * objects near its last box. */
#include "events/sightings.h"

#include <math.h>

#define OWNS (GST_ANALYTICS_REL_TYPE_RELATE_TO | GST_ANALYTICS_REL_TYPE_CONTAIN)

enum { NONE = -1 };

/* The objects that have no track yet, in a list for each cell. There are about as many cells as objects. */
typedef struct {
  const XpuObjects *objects;
  XpuSize picture;
  int side;
  int *firsts, *nexts;
} Grid;

/* What is known of the frame at hand. */
typedef struct {
  XpuDetectors absent;
  const XpuPicture *picture;
  const XpuWatcher *watcher;
  const XpuRemoval *ignored;
} Scene;

/* FALSE for an object that has no part in the picture. */
static gboolean locate(const XpuObject *object, const XpuPicture *picture, XpuPosition *position)
{
  /* A box that the picture's edge cuts off is in a zone which reaches to that edge. */
  static const double INSET = 1e-9;
  GstVideoRectangle bounds = xpu_oriented_bounds(&object->box, object->angle);
  XpuSize size = picture->size,
          upright = xpu_orientation_turn_size(picture->orientation, size.width, size.height);
  double box[] = {MAX(bounds.x, 0), MAX(bounds.y, 0), MIN((double)bounds.x + bounds.w, size.width),
                  MIN((double)bounds.y + bounds.h, size.height)};
  if (box[2] <= box[0] || box[3] <= box[1])
    return FALSE;
  if (picture->orientation != XPU_UPRIGHT) {
    XpuAffine turn = xpu_orientation_to_upright(picture->orientation, size.width, size.height);
    xpu_affine_bound(&turn, box);
  }
  double x = (box[0] + box[2]) / 2 / upright.width;
  *position = (XpuPosition){.anchors = {[XPU_ANCHOR_BOTTOM] = {x, MIN(box[3] / upright.height, 1 - INSET)},
                                        [XPU_ANCHOR_CENTRE] = {x, (box[1] + box[3]) / 2 / upright.height}},
                            .size = sqrt((box[2] - box[0]) * (box[3] - box[1]))};
  return TRUE;
}

XpuRemoval xpu_sightings_find_ignored(const XpuObjects *objects, const XpuPicture *picture,
                                      const XpuWatcher *watcher)
{
  XpuRemoval removal = {0};
  XpuPosition position;
  if (!xpu_watcher_has_ignored_areas(watcher))
    return removal;
  for (guint i = 0; i < objects->count; i++) {
    const XpuObject *object = &objects->items[i];
    if (locate(object, picture, &position) && xpu_watcher_find_ignoring(watcher, object->label, &position))
      xpu_removal_add(&removal, object);
  }
  return removal;
}

static void find_cell(const Grid *grid, const GstVideoRectangle *box, int *column, int *row)
{
  double x = (box->x + box->w / 2.0) * grid->side / grid->picture.width;
  double y = (box->y + box->h / 2.0) * grid->side / grid->picture.height;
  *column = (int)CLAMP(x, 0, grid->side - 1);
  *row = (int)CLAMP(y, 0, grid->side - 1);
}

/* Takes the object that has this @track entry off a list, and returns its index or NONE. */
static int take_from_list(const Grid *grid, int *link, guint track)
{
  for (; *link != NONE; link = &grid->nexts[*link]) {
    int index = *link;
    if (gst_analytics_relation_meta_get_relation(grid->objects->meta, grid->objects->items[index].entry.id,
                                                 track) &
        OWNS) {
      *link = grid->nexts[index];
      return index;
    }
  }
  return NONE;
}

static int take_near(const Grid *grid, const GstVideoRectangle *box, guint track)
{
  static const int STEPS[][2] = {{0, 0}, {1, 0},  {-1, 0}, {0, 1},  {0, -1},
                                 {1, 1}, {-1, 1}, {1, -1}, {-1, -1}};
  int column, row, found = NONE;
  find_cell(grid, box, &column, &row);
  for (guint i = 0; i < G_N_ELEMENTS(STEPS) && found == NONE; i++) {
    int x = column + STEPS[i][0], y = row + STEPS[i][1];
    if (MIN(x, y) >= 0 && MAX(x, y) < grid->side)
      found = take_from_list(grid, &grid->firsts[y * grid->side + x], track);
  }
  return found;
}

/* Makes one list of all that are left. */
static int join_lists(const Grid *grid)
{
  int first = NONE, *end = &first;
  for (int cell = 0; cell < grid->side * grid->side; cell++)
    for (*end = grid->firsts[cell]; *end != NONE;)
      end = &grid->nexts[*end];
  return first;
}

static void describe(XpuSighting *sighting, const XpuObject *object, const Scene *scene)
{
  if (!locate(object, scene->picture, &sighting->position))
    return;
  sighting->state = object->detector & scene->absent ? XPU_SIGHTING_PREDICTED : XPU_SIGHTING_DETECTED;
  sighting->subject = (XpuSubject){.track = sighting->subject.track,
                                   .label = object->label,
                                   .confidence = object->confidence,
                                   .box = object->box,
                                   .angle = object->angle};
  const XpuObject *cause = xpu_removal_cause(scene->ignored, object);
  XpuPosition position;
  if (!cause || !locate(cause, scene->picture, &position))
    return;
  sighting->ignored_in = xpu_watcher_find_ignoring(scene->watcher, cause->label, &position);
  sighting->ignored_at = position.anchors[sighting->ignored_in->anchor];
}

/* A track whose object was not where it had been. */
typedef struct {
  guint sighting, entry;
} Stray;

void xpu_sightings_read(GArray *sightings, const XpuObjects *objects, XpuDetectors absent,
                        const XpuPicture *picture, const XpuWatcher *watcher, const XpuRemoval *ignored)
{
  Scene scene = {.absent = absent, .picture = picture, .watcher = watcher, .ignored = ignored};
  g_array_set_size(sightings, 0);
  if (!objects->meta)
    return;
  int side = (int)sqrt(objects->count) + 1, n_cells = side * side, column, row;
  g_autofree int *links = g_new(int, n_cells + objects->count);
  g_autoptr(GArray) strays = g_array_new(FALSE, FALSE, sizeof(Stray));
  Grid grid = {
      .objects = objects, .picture = picture->size, .side = side, .firsts = links, .nexts = links + n_cells};
  for (int cell = 0; cell < n_cells; cell++)
    grid.firsts[cell] = NONE;
  for (int i = (int)objects->count - 1; i >= 0; i--) {
    find_cell(&grid, &objects->items[i].box, &column, &row);
    grid.nexts[i] = grid.firsts[row * side + column];
    grid.firsts[row * side + column] = i;
  }

  GstAnalyticsTrackingMtd entry;
  for (gpointer state = NULL; gst_analytics_relation_meta_iterate(
           objects->meta, &state, gst_analytics_tracking_mtd_get_mtd_type(), &entry);) {
    XpuSighting sighting = {.state = XPU_SIGHTING_LISTED};
    if (xpu_track_read_id(&entry, &sighting.subject.track)) {
      const GstVideoRectangle *last = xpu_watcher_last_box(watcher, sighting.subject.track);
      int found = last ? take_near(&grid, last, entry.id) : NONE;
      if (found == NONE)
        g_array_append_vals(strays, &(Stray){sightings->len, entry.id}, 1);
      else
        describe(&sighting, &objects->items[found], &scene);
    } else {
      sighting.state = XPU_SIGHTING_ENDED;
    }
    g_array_append_val(sightings, sighting);
  }

  int rest = strays->len ? join_lists(&grid) : NONE;
  for (guint i = 0; i < strays->len; i++) {
    const Stray *stray = &g_array_index(strays, Stray, i);
    int found = take_from_list(&grid, &rest, stray->entry);
    if (found != NONE)
      describe(&g_array_index(sightings, XpuSighting, stray->sighting), &objects->items[found], &scene);
  }
}
