#include "infer/cascade.h"

#include "analytics/objects.h"

typedef struct {
  guint64 id;
  guint64 due; /* the frame at which it is looked into again */
  XpuAnswer *answer;
} Track;

struct XpuCascade {
  GStrv labels;
  guint min_size, interval;
  guint64 frame;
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
  if (roi->answer)
    g_atomic_rc_box_release_full(roi->answer, answer_clear);
}

GArray *xpu_rois_new(void)
{
  GArray *rois = g_array_new(FALSE, FALSE, sizeof(XpuRoi));
  g_array_set_clear_func(rois, roi_clear);
  return rois;
}

XpuCascade *xpu_cascade_new(const XpuCascadeOptions *options)
{
  XpuCascade cascade = {g_strsplit(options->object_class ? options->object_class : "", ",", -1),
                        options->min_size, options->interval, 0,
                        g_hash_table_new_full(g_int64_hash, g_int64_equal, track_free, NULL)};
  for (char **label = cascade.labels; *label; label++)
    g_strstrip(*label);
  return g_memdup2(&cascade, sizeof cascade);
}

void xpu_cascade_free(XpuCascade *cascade)
{
  if (!cascade)
    return;
  g_strfreev(cascade->labels);
  g_hash_table_unref(cascade->tracks);
  g_free(cascade);
}

void xpu_cascade_forget(XpuCascade *cascade)
{
  g_hash_table_remove_all(cascade->tracks);
}

static gboolean find_box(const XpuCascade *cascade, const XpuObject *object, int width, int height,
                         GstVideoRectangle *box)
{
  const char *label = g_quark_to_string(object->label);
  GstVideoRectangle bounds = xpu_oriented_bounds(&object->box, object->angle);
  int x = bounds.x, y = bounds.y, w = bounds.w, h = bounds.h;
  if (*cascade->labels && !(label && g_strv_contains((const char *const *)cascade->labels, label)))
    return FALSE;
  box->x = CLAMP(x, 0, width);
  box->y = CLAMP(y, 0, height);
  box->w = (int)CLAMP((gint64)x + w, 0, width) - box->x;
  box->h = (int)CLAMP((gint64)y + h, 0, height) - box->y;
  return MIN(box->w, box->h) >= (int)MAX(cascade->min_size, 1);
}

static void follow_track(XpuCascade *cascade, guint64 id, XpuRoi *roi)
{
  Track *track = g_hash_table_lookup(cascade->tracks, &id);
  roi->is_known = track != NULL;
  if (!track) {
    track = g_memdup2(&(Track){id, cascade->frame + cascade->interval, g_atomic_rc_box_new0(XpuAnswer)},
                      sizeof *track);
    g_hash_table_add(cascade->tracks, track);
  }
  roi->answer = g_atomic_rc_box_acquire(track->answer);
}

static gboolean is_due(gpointer track, gpointer same, gpointer cascade)
{
  return ((Track *)track)->due <= ((XpuCascade *)cascade)->frame;
}

void xpu_cascade_find(XpuCascade *cascade, GstBuffer *frame, int width, int height, GArray *rois)
{
  g_auto(XpuObjects) objects =
      xpu_objects_read(frame, cascade->interval > 1 ? XPU_READ_PARTS : XPU_READ_BOXES);
  cascade->frame++;
  g_hash_table_foreach_remove(cascade->tracks, is_due, cascade);
  for (guint i = 0; i < objects.count; i++) {
    const XpuObject *object = &objects.items[i];
    XpuRoi roi = {.object = object->entry.id};
    if (!find_box(cascade, object, width, height, &roi.box))
      continue;
    if (object->has_track)
      follow_track(cascade, object->track, &roi);
    g_array_append_val(rois, roi);
  }
}
