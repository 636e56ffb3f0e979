/* Knowing the tracks' objects by their looks. */
#include "tracking/boxes.h"
#include "tracking/private.h"

/* With more of its box in another's, a detection may show that one too. */
static const double CROWDED_PART = 0.2;

static XpuDistances *distances_of(const XpuTracker *tracker, GQuark label)
{
  XpuDistances *distances = g_hash_table_lookup(tracker->distances, GUINT_TO_POINTER(label));
  if (!distances) {
    distances = g_new0(XpuDistances, 1);
    g_hash_table_insert(tracker->distances, GUINT_TO_POINTER(label), distances);
  }
  return distances;
}

double xpu_tracker_likeness(const XpuTracker *tracker, const Step *step, const Track *track,
                            const XpuDetection *found)
{
  if (!track->appearance.values || !found->embedding.values)
    return 0;
  return xpu_distances_likeness(
      distances_of(tracker, track->facts.label), step->settings->max_distance,
      xpu_embedding_distance(xpu_appearance_embedding(&track->appearance), found->embedding));
}

static gboolean is_crowded(XpuBoxIndex *index, const XpuBox *boxes, guint own)
{
  const GArray *near = xpu_box_index_find(index, &boxes[own]);
  for (guint i = 0; i < near->len; i++) {
    guint other = g_array_index(near, guint, i);
    if (other != own &&
        xpu_box_shared_area(boxes[own], boxes[other]) > CROWDED_PART * boxes[own].width * boxes[own].height)
      return TRUE;
  }
  return FALSE;
}

/* Only from clear views. Each object is compared with one other, which keeps the cost linear. */
void xpu_tracker_learn_appearances(XpuTracker *tracker, const Step *step)
{
  g_autoptr(GPtrArray) seen = g_ptr_array_new();
  g_autoptr(GArray) boxes = g_array_new(FALSE, FALSE, sizeof(XpuBox));
  for (guint t = 0; t < tracker->tracks->len; t++) {
    Track *track = track_at(tracker, t);
    if (track->facts.state != XPU_TRACK_DETECTED)
      continue;
    const XpuDetection *found = &step->frame->detections[track->facts.detection];
    if (found->embedding.values && !is_repeat(step->frame, found) && !is_weak(step, found)) {
      g_ptr_array_add(seen, track);
      g_array_append_val(boxes, found->box);
    }
  }
  g_autoptr(XpuBoxIndex) index = xpu_box_index_new((XpuBox *)boxes->data, boxes->len);
  for (guint i = 0; i < seen->len; i++) {
    Track *track = seen->pdata[i];
    const Track *other = seen->pdata[(i + 1 + tracker->n_steps % MAX(seen->len - 1, 1)) % seen->len];
    XpuEmbedding embedding = step->frame->detections[track->facts.detection].embedding;
    XpuDistances *distances = distances_of(tracker, track->facts.label);
    if (track->appearance.values && is_crowded(index, (XpuBox *)boxes->data, i))
      continue;
    if (other != track && other->facts.label == track->facts.label)
      xpu_spread_add(&distances->other,
                     xpu_embedding_distance(xpu_appearance_embedding(&other->appearance), embedding));
    xpu_spread_add(&distances->same,
                   xpu_embedding_distance(xpu_appearance_embedding(&track->appearance), embedding));
    xpu_appearance_add(&track->appearance, &embedding);
  }
}
