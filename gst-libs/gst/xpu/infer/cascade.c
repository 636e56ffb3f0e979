#include "infer/cascade.h"

#include "analytics/objects.h"
#include "base/error.h"
#include "base/lock.h"

#include <math.h>

/* A track's best answer outlasts its last sighting by so many frames, since a tracker may find it again. */
enum { KEPT_FRAMES = 900 };

typedef struct {
  guint64 id;
  guint64 due; /* the frame at which it is looked into again */
  guint64 end; /* and that at which it is forgotten */
  XpuAnswer *answer;
} Track;

struct XpuCascade {
  GStrv labels;
  XpuCascadeOptions options; /* without their string */
  double input_aspect;
  gboolean keeps_best;
  guint64 frame;
  GMutex lock;        /* for the tracks */
  GHashTable *tracks; /* a set of Track, by id */
};

static void answer_clear(gpointer answer)
{
  g_bytes_unref(((XpuAnswer *)answer)->results);
}

static void track_free(gpointer track)
{
  g_atomic_rc_box_release_full(((Track *)track)->answer, answer_clear);
  g_free(track);
}

static void roi_clear(gpointer data)
{
  XpuRoi *roi = data;
  g_bytes_unref(roi->first_reading);
  if (roi->answer)
    g_atomic_rc_box_release_full(roi->answer, answer_clear);
}

GArray *xpu_rois_new(void)
{
  GArray *rois = g_array_new(FALSE, FALSE, sizeof(XpuRoi));
  g_array_set_clear_func(rois, roi_clear);
  return rois;
}

XpuCascade *xpu_cascade_new(const XpuCascadeOptions *options, double input_aspect, gboolean keeps_best)
{
  XpuCascade cascade = {.labels = g_strsplit(options->object_class ? options->object_class : "", ",", -1),
                        .options = *options,
                        .input_aspect = input_aspect,
                        .keeps_best = keeps_best,
                        .tracks = g_hash_table_new_full(g_int64_hash, g_int64_equal, track_free, NULL)};
  cascade.options.object_class = NULL;
  for (char **label = cascade.labels; *label; label++)
    g_strstrip(*label);
  XpuCascade *self = g_memdup2(&cascade, sizeof cascade);
  g_mutex_init(&self->lock);
  return self;
}

void xpu_cascade_free(XpuCascade *cascade)
{
  if (!cascade)
    return;
  g_strfreev(cascade->labels);
  g_hash_table_unref(cascade->tracks);
  g_mutex_clear(&cascade->lock);
  g_free(cascade);
}

void xpu_cascade_forget(XpuCascade *cascade)
{
  XPU_LOCKED(&cascade->lock);
  g_hash_table_remove_all(cascade->tracks);
}

static gboolean is_wanted(const XpuCascade *cascade, const XpuObject *object, const XpuCanvas *canvas)
{
  const char *label = g_quark_to_string(object->label);
  if (*cascade->labels && !(label && g_strv_contains((const char *const *)cascade->labels, label)))
    return FALSE;
  GstVideoRectangle bounds = xpu_oriented_bounds(&object->box, object->angle);
  gint64 width = MIN((gint64)bounds.x + bounds.w, canvas->width) - MAX(bounds.x, 0);
  gint64 height = MIN((gint64)bounds.y + bounds.h, canvas->height) - MAX(bounds.y, 0);
  return MIN(MIN(width, height), MIN(object->box.w, object->box.h)) >= MAX(cascade->options.min_size, 1);
}

/* A detector may end a box a little short of the edge. */
static gboolean is_cut(const XpuObject *object, const XpuCanvas *canvas)
{
  GstVideoRectangle bounds = xpu_oriented_bounds(&object->box, object->angle);
  gboolean runs_down = object->angle == 0 ? (canvas->orientation & XPU_SIDEWAYS) != 0
                                          : fabsf(sinf(object->angle)) > fabsf(cosf(object->angle));
  gint64 start = runs_down ? bounds.y : bounds.x, end = start + (runs_down ? bounds.h : bounds.w);
  int near = 1 + MIN(object->box.w, object->box.h) / 8;
  return start < near || end > (runs_down ? canvas->height : canvas->width) - near;
}

/* A box that is predicted, or repeated in a still scene, has no keypoints, and then *@points is NULL. */
static gboolean find_face(const XpuObjects *objects, const XpuObject *object, XpuDetectors absent,
                          const XpuKeypoint **points, GError **error)
{
  GstAnalyticsMtd entry;
  guint count = 0;
  for (guint at = 0; count != XPU_FACE_POINTS &&
                     xpu_objects_next_part(objects, object, xpu_keypoints_mtd_type(), &at, &entry);)
    *points = xpu_keypoints_get(&entry, &count);
  if (count == XPU_FACE_POINTS || (!count && (object->detector & absent)))
    return TRUE;
  g_autofree char *number = count ? g_strdup_printf("%u", count) : g_strdup("none");
  return xpu_fail(
      error, XPU_ERROR_INVALID,
      "roi-fit=face needs five keypoints, but an object labelled \"%s\" has %s. Use a detector that "
      "gives them, such as YuNet or SCRFD, and name its label in object-class. Or set roi-fit=square.",
      object->label ? g_quark_to_string(object->label) : "", number);
}

/* When the object cannot be looked into, the track only gives what it has. */
static void follow_track(XpuCascade *cascade, guint64 id, gboolean can_look, XpuRoi *roi)
{
  Track *track = g_hash_table_lookup(cascade->tracks, &id);
  if (!track && !can_look)
    return;
  if (!track) {
    track = g_memdup2(&(Track){.id = id, .answer = g_atomic_rc_box_new0(XpuAnswer)}, sizeof *track);
    g_hash_table_add(cascade->tracks, track);
  }
  roi->is_known = !can_look || cascade->frame < track->due;
  if (!roi->is_known)
    track->due = cascade->frame + cascade->options.interval;
  track->end = MAX(track->due, cascade->frame + (cascade->keeps_best ? KEPT_FRAMES : 0));
  roi->answer = g_atomic_rc_box_acquire(track->answer);
}

static void recall(const XpuCascade *cascade, const XpuObject *object, GArray *rois)
{
  Track *track =
      cascade->keeps_best && object->has_track ? g_hash_table_lookup(cascade->tracks, &object->track) : NULL;
  if (!track)
    return;
  track->end = MAX(track->end, cascade->frame + KEPT_FRAMES);
  XpuRoi roi = {
      .object = object->entry.id, .answer = g_atomic_rc_box_acquire(track->answer), .is_known = TRUE};
  g_array_append_val(rois, roi);
}

void xpu_cascade_recall(XpuCascade *cascade, GstBuffer *frame, GArray *rois)
{
  if (!cascade->keeps_best)
    return;
  g_auto(XpuObjects) objects = xpu_objects_read(frame, XPU_READ_PARTS);
  XPU_LOCKED(&cascade->lock);
  for (guint i = 0; i < objects.count; i++)
    recall(cascade, &objects.items[i], rois);
}

static gboolean is_over(gpointer track, gpointer same, gpointer cascade)
{
  return ((Track *)track)->end <= ((XpuCascade *)cascade)->frame;
}

gboolean xpu_cascade_find(XpuCascade *cascade, GstBuffer *frame, const XpuCanvas *canvas, GArray *rois,
                          GError **error)
{
  const XpuCascadeOptions *options = &cascade->options;
  gboolean keeps_answers = options->interval > 1 || cascade->keeps_best,
           aligns = options->fit == XPU_ROI_FACE;
  g_auto(XpuObjects) objects =
      xpu_objects_read(frame, keeps_answers || aligns ? XPU_READ_PARTS : XPU_READ_BOXES);
  XpuDetectors absent = aligns ? xpu_marks_absent_detectors(frame) : 0;
  GQuark line_label = g_quark_from_static_string("text");
  XPU_LOCKED(&cascade->lock);
  cascade->frame++;
  g_hash_table_foreach_remove(cascade->tracks, is_over, cascade);
  for (guint i = 0; i < objects.count; i++) {
    const XpuObject *object = &objects.items[i];
    const XpuKeypoint *points = NULL;
    XpuRoi roi = {.object = object->entry.id,
                  .is_cut = is_cut(object, canvas),
                  .may_be_inverted = object->label == line_label};
    if (!is_wanted(cascade, object, canvas)) {
      recall(cascade, object, rois);
      continue;
    }
    if (aligns && !find_face(&objects, object, absent, &points, error))
      return FALSE;
    gboolean has_crop = points
                            ? xpu_crop_face(canvas, points, options->margin, cascade->input_aspect, &roi.crop)
                            : xpu_crop_object(canvas, &object->box, object->angle, options, &roi.crop);
    gboolean can_look = !aligns || points;
    if (has_crop && keeps_answers && object->has_track)
      follow_track(cascade, object->track, can_look, &roi);
    if (has_crop && (can_look || roi.is_known))
      g_array_append_val(rois, roi);
  }
  return TRUE;
}
