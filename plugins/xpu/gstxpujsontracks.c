#include "gstxpujsontracks.h"

typedef struct {
  guint64 id;
  GstXpuJsonSighting sighting;
  gboolean listed; /* by the frame at hand, as not lost */
} Track;

static int compare_ids(gconstpointer a, gconstpointer b, gpointer unused)
{
  guint64 x = *(const guint64 *)a, y = *(const guint64 *)b;
  return (x > y) - (x < y);
}

static void track_free(gpointer track)
{
  g_free(((Track *)track)->sighting.object);
  g_free(track);
}

GstXpuJsonTracks *gst_xpu_json_tracks_new(void)
{
  return g_tree_new_full(compare_ids, NULL, NULL, track_free);
}

void gst_xpu_json_tracks_free(GstXpuJsonTracks *tracks)
{
  g_tree_unref(tracks);
}

const char *gst_xpu_json_tracks_find_object(GstXpuJsonTracks *tracks, guint64 id)
{
  const Track *track = g_tree_lookup(tracks, &id);
  return track ? track->sighting.object : NULL;
}

static void mark_listed(GstXpuJsonTracks *tracks, GstAnalyticsRelationMeta *meta)
{
  GstAnalyticsTrackingMtd tracking;
  guint64 id;
  for (gpointer state = NULL; gst_analytics_relation_meta_iterate(
           meta, &state, gst_analytics_tracking_mtd_get_mtd_type(), &tracking);) {
    Track *track = xpu_track_read_id(&tracking, &id) ? g_tree_lookup(tracks, &id) : NULL;
    if (track)
      track->listed = TRUE;
  }
}

/* Going by absence, it also ends a track whose last frame a leaky queue has dropped. */
static void end_unlisted(GstXpuJsonTracks *tracks, const GstXpuJsonLine *line, GPtrArray *lines)
{
  g_autoptr(GArray) ended = g_array_new(FALSE, FALSE, sizeof(guint64));
  for (GTreeNode *node = g_tree_node_first(tracks); node; node = g_tree_node_next(node)) {
    Track *track = g_tree_node_value(node);
    if (!track->listed) {
      g_ptr_array_add(lines, gst_xpu_json_end_line(line, &track->sighting));
      g_array_append_val(ended, track->id);
    }
    track->listed = FALSE;
  }
  for (guint i = 0; i < ended->len; i++)
    g_tree_remove(tracks, &g_array_index(ended, guint64, i));
}

static void note_object(GstXpuJsonTracks *tracks, const GstXpuJsonLine *line, const XpuObjects *objects,
                        const XpuObject *object, gboolean is_predicted, GPtrArray *lines)
{
  if (!object->has_track || object->has_track_ended ||
      !gst_xpu_json_find_box(line, object, &(GstVideoRectangle){0}))
    return;
  Track *track = g_tree_lookup(tracks, &object->track);
  if (!track) {
    track =
        g_memdup2(&(Track){object->track, {gst_xpu_json_object(line, objects, object), line->pts, line->pts}},
                  sizeof *track);
    g_tree_insert(tracks, &track->id, track);
    g_ptr_array_add(lines, gst_xpu_json_start_line(line, &track->sighting));
  } else if (!is_predicted) {
    g_free(track->sighting.object);
    track->sighting.object = gst_xpu_json_object(line, objects, object);
    track->sighting.last_pts = line->pts;
  }
}

void gst_xpu_json_tracks_note(GstXpuJsonTracks *tracks, const GstXpuJsonLine *line, GstBuffer *buffer,
                              GPtrArray *lines)
{
  g_auto(XpuObjects) objects = xpu_objects_read(buffer, XPU_READ_PARTS);
  XpuDetectors absent = xpu_marks_absent_detectors(buffer);
  for (guint i = 0; i < objects.count; i++)
    note_object(tracks, line, &objects, &objects.items[i], (objects.items[i].detector & absent) != 0, lines);
}

void gst_xpu_json_tracks_end_absent(GstXpuJsonTracks *tracks, const GstXpuJsonLine *line, GstBuffer *buffer,
                                    GPtrArray *lines)
{
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(buffer);
  if (!meta) /* no tracker has looked at it */
    return;
  mark_listed(tracks, meta);
  end_unlisted(tracks, line, lines);
}

void gst_xpu_json_tracks_end_all(GstXpuJsonTracks *tracks, const GstXpuJsonLine *line, GPtrArray *lines)
{
  end_unlisted(tracks, line, lines);
}
