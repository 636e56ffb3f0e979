/* Ordinary suppression fails across tiles: the half of an object that a border leaves has little overlap with
 * the whole, and none with the other half. So two boxes are compared only where both views can see. The best
 * pairs are grouped first, and a group has one box of each view, since a view has told its own objects apart.
 */
#include "infer/tiling.h"

#include "analytics/objects.h"
#include "base/numbers.h"
#include "infer/outline.h"

/* The least IoU of one object's boxes. It is low, since the whole frame's box of a small object is rough. */
static const double SAME_IOU = 0.3;
/* A cut box that no other view confirms is a scrap of a larger object, if this much of it is in that. Of one
 * with another label, it must be the same part. */
static const double SCRAP_COVER = 0.7, SCRAP_IOU = 0.6;
/* Boxes with different labels are of one object from this IoU on. A rider and a bicycle stay below it. */
static const double RELABELLED_IOU = 0.75;
/* A box with this much in a larger object may be a part of that. */
static const double PART_COVER = 0.8;
/* In pixels of the input, as the whole frame is shown. The model needs no tile to find a box of this area,
 * which is where COCO's small objects end. */
static const double PLAIN_AREA = 32 * 32;
/* Two lines of text are one if they share this much of the smaller. Neighbours overlap by their margins. */
static const double SAME_LINE_COVER = 0.5;
/* A box that ends this near a border, in pixels and as a part of the tile, may go on beyond it. */
static const double NEAR_PIXELS = 1, NEAR_PART = 0.005;
/* As may one of which another view sees this much beyond the tile. */
static const double BEYOND_PART = 0.1;

enum { WHOLE_FRAME = 0, VIEW_WORDS = XPU_MAX_TILES / 64 + 1, MOST_MASK_SIDE = 1024 };

typedef struct Sighting Sighting;
struct Sighting {
  XpuFinding *finding;
  guint view;
  const GstVideoRectangle *window; /* that view's box */
  GstVideoRectangle bounds;
  gboolean is_cut, is_scrap;
  gboolean is_plain;         /* large enough to be found in the whole frame */
  Sighting *leader, *next;   /* of its group, which starts with the leader */
  guint64 views[VIEW_WORDS]; /* for a leader: a bit for each that the group has */
  float confidence;          /* and the best of the group */
};

typedef struct {
  Sighting *a, *b;
  double iou;              /* where both views see */
  double cover_a, cover_b; /* the part of each that the other covers there */
} Pair;

static double area_of(const GstVideoRectangle *box)
{
  return (double)box->w * box->h;
}

static GstVideoRectangle intersect(const GstVideoRectangle *a, const GstVideoRectangle *b)
{
  int left = MAX(a->x, b->x), top = MAX(a->y, b->y);
  return (GstVideoRectangle){left, top, MAX(MIN(a->x + a->w, b->x + b->w) - left, 0),
                             MAX(MIN(a->y + a->h, b->y + b->h) - top, 0)};
}

/* The frame's own edge is no border. */
static gboolean touches_border(const GstVideoRectangle *box, const GstVideoRectangle *tile,
                               const GstVideoRectangle *frame)
{
  double near_x = NEAR_PIXELS + NEAR_PART * tile->w, near_y = NEAR_PIXELS + NEAR_PART * tile->h;
  int right = tile->x + tile->w, bottom = tile->y + tile->h;
  return (tile->x > 0 && box->x < tile->x + near_x) || (tile->y > 0 && box->y < tile->y + near_y) ||
         (right < frame->w && box->x + box->w > right - near_x) ||
         (bottom < frame->h && box->y + box->h > bottom - near_y);
}

static int leftmost_first(gconstpointer a, gconstpointer b)
{
  int x = ((const Sighting *)a)->bounds.x, y = ((const Sighting *)b)->bounds.x;
  return (x > y) - (x < y);
}

static GArray *list_sightings(GArray *findings, const XpuTileResults *views, guint n_views)
{
  GArray *sightings = g_array_sized_new(FALSE, FALSE, sizeof(Sighting), findings->len);
  for (guint view = 0, i = 0; view < n_views; view++)
    for (; i < views[view].end; i++) {
      XpuFinding *finding = &g_array_index(findings, XpuFinding, i);
      Sighting sighting = {.finding = finding,
                           .view = view,
                           .window = &views[view].box,
                           .confidence = finding->confidence,
                           .bounds = xpu_oriented_bounds(&finding->box, finding->angle)};
      sighting.is_cut = touches_border(&sighting.bounds, sighting.window, &views[WHOLE_FRAME].box);
      sighting.is_plain = area_of(&finding->box) * views[WHOLE_FRAME].shown_area >=
                          PLAIN_AREA * area_of(&views[WHOLE_FRAME].box);
      sighting.views[view / 64] = G_GUINT64_CONSTANT(1) << view % 64;
      g_array_append_val(sightings, sighting);
    }
  g_array_sort(sightings, leftmost_first);
  for (guint i = 0; i < sightings->len; i++)
    g_array_index(sightings, Sighting, i).leader = &g_array_index(sightings, Sighting, i);
  return sightings;
}

static XpuOutline outline_of(const Sighting *sighting)
{
  return xpu_outline_of(&sighting->finding->box, sighting->finding->angle);
}

/* FALSE when they have nothing in common. */
static gboolean compare(Pair *pair)
{
  GstVideoRectangle seen = intersect(pair->a->window, pair->b->window);
  GstVideoRectangle a = intersect(&pair->a->bounds, &seen), b = intersect(&pair->b->bounds, &seen);
  GstVideoRectangle both = intersect(&a, &b);
  double area_a = area_of(&a), area_b = area_of(&b), common = area_of(&both);
  if (common > 0 && (pair->a->finding->angle != 0 || pair->b->finding->angle != 0)) {
    XpuOutline window = xpu_outline_of(&seen, 0), whole_a = outline_of(pair->a),
               whole_b = outline_of(pair->b);
    XpuOutline part_a = xpu_outline_cut(&whole_a, &window), part_b = xpu_outline_cut(&whole_b, &window);
    XpuOutline shared = xpu_outline_cut(&part_a, &whole_b);
    area_a = xpu_outline_area(&part_a);
    area_b = xpu_outline_area(&part_b);
    common = xpu_outline_area(&shared);
  }
  if (MIN(common, MIN(area_a, area_b)) <= 0)
    return FALSE;
  pair->iou = common / (area_a + area_b - common);
  pair->cover_a = common / area_a;
  pair->cover_b = common / area_b;
  return TRUE;
}

static int closest_first(gconstpointer a, gconstpointer b)
{
  double x = ((const Pair *)a)->iou, y = ((const Pair *)b)->iou;
  return (x < y) - (x > y);
}

/* The @sightings are in the order of their left edges, so each meets only those in its own columns. */
static GArray *list_pairs(Sighting *sightings, guint count)
{
  GArray *pairs = g_array_new(FALSE, FALSE, sizeof(Pair));
  for (Sighting *a = sightings; a < sightings + count; a++)
    for (Sighting *b = a + 1; b < sightings + count && b->bounds.x < a->bounds.x + a->bounds.w; b++) {
      Pair pair = {.a = a, .b = b};
      gboolean share_rows =
          b->bounds.y < a->bounds.y + a->bounds.h && a->bounds.y < b->bounds.y + b->bounds.h;
      if (share_rows && a->view != b->view && compare(&pair))
        g_array_append_val(pairs, pair);
    }
  g_array_sort(pairs, closest_first);
  return pairs;
}

static gboolean share_a_view(const Sighting *a, const Sighting *b)
{
  guint64 common = 0;
  for (int i = 0; i < VIEW_WORDS; i++)
    common |= a->leader->views[i] & b->leader->views[i];
  return common != 0;
}

static void unite(Sighting *a, Sighting *b)
{
  Sighting *leader = a->leader, *first = b->leader, *last = first;
  if (leader == first)
    return;
  for (int i = 0; i < VIEW_WORDS; i++)
    leader->views[i] |= first->views[i];
  leader->confidence = MAX(leader->confidence, first->confidence);
  for (Sighting *member = first; member; member = member->next) {
    member->leader = leader;
    last = member;
  }
  last->next = leader->next;
  leader->next = first;
}

static gboolean goes_beyond(const Sighting *object, const GstVideoRectangle *tile)
{
  GstVideoRectangle seen = intersect(&object->bounds, tile);
  return area_of(&seen) < (1 - BEYOND_PART) * area_of(&object->bounds);
}

/* A model may end a box short of the border that cuts its object. */
static void note_cut(Sighting *own, const Sighting *other)
{
  own->is_cut |= own->view != WHOLE_FRAME && goes_beyond(other, own->window);
}

static gboolean is_alone(const Sighting *sighting)
{
  return sighting->leader == sighting && !sighting->next;
}

static void note_scrap(Sighting *own, const Sighting *other, double cover, double iou)
{
  if (!is_alone(own) || !own->is_cut || area_of(&other->finding->box) <= area_of(&own->finding->box))
    return;
  own->is_scrap |= own->finding->label == other->finding->label ? cover >= SCRAP_COVER : iou >= SCRAP_IOU;
}

/* A tile that sees little of a large object takes a part for another object, and views may differ on a label.
 * The whole frame overrules a tile only on what is plain to it, since finding what is smaller is the tiles'
 * job. */
static void note_mistake(Sighting *own, const Sighting *other, double cover, double iou)
{
  if (other->is_cut)
    return;
  gboolean is_less_sure = own->leader->confidence < other->leader->confidence;
  gboolean whole_frame_has_it = (own->leader->views[0] >> WHOLE_FRAME & 1) != 0;
  gboolean is_denied = other->view == WHOLE_FRAME && own->is_plain && !whole_frame_has_it;
  gboolean has_same_label = own->finding->label == other->finding->label;
  gboolean has_same_box =
      iou >= RELABELLED_IOU && RELABELLED_IOU * area_of(&own->finding->box) <= area_of(&other->finding->box);
  gboolean is_inside = cover >= PART_COVER && goes_beyond(other, own->window);
  own->is_scrap |= !has_same_label && has_same_box && (share_a_view(own, other) ? is_denied : is_less_sure);
  own->is_scrap |=
      is_denied && is_less_sure && is_inside && (has_same_label || (own->is_cut && is_alone(own)));
}

static void group_objects(const Pair *pairs, guint count)
{
  for (const Pair *pair = pairs; pair < pairs + count; pair++) {
    if (pair->iou < SAME_IOU || pair->a->finding->label != pair->b->finding->label)
      continue;
    if (!share_a_view(pair->a, pair->b))
      unite(pair->a, pair->b);
    if (pair->a->leader == pair->b->leader) {
      note_cut(pair->a, pair->b);
      note_cut(pair->b, pair->a);
    }
  }
  for (const Pair *pair = pairs; pair < pairs + count; pair++) {
    note_scrap(pair->a, pair->b, pair->cover_a, pair->iou);
    note_scrap(pair->b, pair->a, pair->cover_b, pair->iou);
    note_mistake(pair->a, pair->b, pair->cover_a, pair->iou);
    note_mistake(pair->b, pair->a, pair->cover_b, pair->iou);
  }
}

/* In the whole frame, small lines run together. So it only adds what the tiles did not find. */
static void group_lines(const Pair *pairs, guint count)
{
  for (const Pair *pair = pairs; pair < pairs + count; pair++) {
    if (MAX(pair->cover_a, pair->cover_b) < SAME_LINE_COVER)
      continue;
    pair->a->is_cut = pair->b->is_cut = TRUE;
    if (pair->a->view == WHOLE_FRAME)
      pair->a->is_scrap = TRUE;
    else if (pair->b->view == WHOLE_FRAME)
      pair->b->is_scrap = TRUE;
    else
      unite(pair->a, pair->b);
  }
}

/* A tile that has all of an object sees it best, and next the whole frame. Of pieces, the largest leads. */
static gboolean is_better(const Sighting *a, const Sighting *b)
{
  if (a->is_cut != b->is_cut)
    return b->is_cut;
  if (a->is_cut)
    return area_of(&a->finding->box) > area_of(&b->finding->box);
  if (a->view == WHOLE_FRAME || b->view == WHOLE_FRAME)
    return b->view == WHOLE_FRAME;
  return a->finding->confidence > b->finding->confidence;
}

static GstVideoRectangle join_boxes(const Sighting *group, double angle)
{
  double bounds[] = {INFINITY, INFINITY, -INFINITY, -INFINITY};
  for (const Sighting *piece = group; piece; piece = piece->next) {
    XpuOutline outline = outline_of(piece);
    xpu_outline_bound(&outline, angle, bounds);
  }
  double width = round(bounds[2] - bounds[0]), height = round(bounds[3] - bounds[1]);
  double along = (bounds[0] + bounds[2]) / 2, across = (bounds[1] + bounds[3]) / 2;
  return (GstVideoRectangle){(int)round(along * cos(angle) - across * sin(angle) - width / 2),
                             (int)round(along * sin(angle) + across * cos(angle) - height / 2), (int)width,
                             (int)height};
}

/* A point beyond a tile is that tile's guess. */
static float rate_keypoint(const Sighting *piece, guint index)
{
  const XpuKeypoint *point = &piece->finding->keypoints[index];
  const GstVideoRectangle *tile = piece->window;
  gboolean is_seen = point->x >= (float)tile->x && point->x <= (float)(tile->x + tile->w) &&
                     point->y >= (float)tile->y && point->y <= (float)(tile->y + tile->h);
  return point->confidence + (is_seen ? 1.0F : 0.0F);
}

static void join_keypoints(const Sighting *group, const Sighting *best)
{
  for (guint i = 0; i < best->finding->n_keypoints; i++) {
    const Sighting *surest = best;
    for (const Sighting *piece = group; piece; piece = piece->next)
      surest = rate_keypoint(piece, i) > rate_keypoint(surest, i) ? piece : surest;
    best->finding->keypoints[i] = surest->finding->keypoints[i];
  }
}

static void paint_mask(const XpuMask *piece, XpuMask *whole)
{
  gint64 stride = xpu_round_up(whole->width, 4), piece_stride = xpu_round_up(piece->width, 4);
  for (guint y = 0; piece->pixels && y < whole->height; y++) {
    double row = (whole->box.y + (y + 0.5) * whole->box.h / whole->height - piece->box.y) / piece->box.h;
    for (guint x = 0; row >= 0 && row < 1 && x < whole->width; x++) {
      double column = (whole->box.x + (x + 0.5) * whole->box.w / whole->width - piece->box.x) / piece->box.w;
      if (column >= 0 && column < 1)
        whole->pixels[y * stride + x] |=
            piece->pixels[(gint64)(row * piece->height) * piece_stride + (gint64)(column * piece->width)];
    }
  }
}

/* It is as fine as the best piece's, and covers that one's new box. */
static void join_masks(const Sighting *group, XpuFinding *best)
{
  const XpuMask *own = &best->mask;
  XpuMask whole = {.box = best->box,
                   .width = (guint)CLAMP((gint64)own->width * best->box.w / own->box.w, 1, MOST_MASK_SIDE),
                   .height = (guint)CLAMP((gint64)own->height * best->box.h / own->box.h, 1, MOST_MASK_SIDE)};
  whole.pixels = g_malloc0(xpu_round_up(whole.width, 4) * whole.height);
  for (const Sighting *piece = group; piece; piece = piece->next)
    paint_mask(&piece->finding->mask, &whole);
  g_free(best->mask.pixels);
  best->mask = whole;
}

static gboolean is_all_scraps(const Sighting *group)
{
  while (group && group->is_scrap)
    group = group->next;
  return !group;
}

/* Moves the group's one finding to @merged. */
static void settle(const Sighting *group, GArray *merged)
{
  const Sighting *best = group;
  for (const Sighting *member = group->next; member; member = member->next)
    best = is_better(member, best) ? member : best;
  XpuFinding *object = best->finding;
  if (best->is_cut && group->next) {
    object->box = join_boxes(group, object->angle);
    join_keypoints(group, best);
    if (object->mask.pixels)
      join_masks(group, object);
  }
  object->confidence = group->confidence;
  g_array_append_vals(merged, object, 1);
  *object = (XpuFinding){0};
}

static int best_first(gconstpointer a, gconstpointer b)
{
  float x = ((const XpuFinding *)a)->confidence, y = ((const XpuFinding *)b)->confidence;
  return (x < y) - (x > y);
}

void xpu_tiling_merge(GArray *findings, const XpuTileResults *views, guint n_views, gboolean are_lines)
{
  if (!findings->len)
    return;
  g_autoptr(GArray) sightings = list_sightings(findings, views, n_views);
  g_autoptr(GArray) pairs = list_pairs((Sighting *)sightings->data, sightings->len);
  g_autoptr(GArray) merged = g_array_new(FALSE, FALSE, sizeof(XpuFinding));
  if (pairs->len)
    (are_lines ? group_lines : group_objects)((Pair *)pairs->data, pairs->len);
  for (guint i = 0; i < sightings->len; i++) {
    const Sighting *sighting = &g_array_index(sightings, Sighting, i);
    if (sighting->leader == sighting && !is_all_scraps(sighting))
      settle(sighting, merged);
  }
  g_array_sort(merged, best_first);
  g_array_set_size(findings, 0);
  g_array_append_vals(findings, merged->data, merged->len);
}
