#include "gstxpusnapshots.h"

#include "gstxpudevice.h"
#include "gstxpuerror.h"
#include "gstxpuprivacy.h"
#include "gstxputopology.h"

#include "base/error.h"
#include "base/log.h"
#include "events/album.h"
#include "events/crops.h"
#include "events/jpeg.h"
#include "frames/memory-types.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_EVENTS)

/* While so many wait for the disk, a file waits too, and a live source's events go without. */
enum { MOST_WAITING = 256 };

typedef struct {
  XpuJournalEntry *entry;
  GPtrArray *crops; /* for each event, or NULL in its place */
  guint n_crops;
} Job;

struct GstXpuSnapshots {
  GstElement *element;
  GstPad *sink;
  const GstXpuEventsBoard *board;
  GstXpuSnapshotSettings settings;
  XpuAlbum *album;

  XpuCrops *crops; /* NULL until the first caps */
  XpuVideo video;
  guint n_blurs; /* that the frames had passed through when that was last asked */
  gboolean is_private, is_behind, is_short_of_memory; /* so there has been a warning */

  GThread *thread;
  gboolean is_failing; /* that thread's own */
  GMutex lock;
  GCond changed;
  GQueue jobs; /* The first stays while it is worked on. */
  guint n_waiting;
  gboolean is_stopping;
};

/* Events of one track often share a picture, and then a file. */
static gboolean save(GstXpuSnapshots *self, XpuCrop *crop, GError **error)
{
  if (crop->file && xpu_album_has(self->album, crop->file))
    return TRUE;
  g_autoptr(XpuBuffer) pixels = xpu_crop_download(crop, error);
  g_free(crop->file);
  crop->file =
      pixels ? xpu_album_add(self->album, pixels->data, crop->size, crop->track, self->settings.limit, error)
             : NULL;
  return crop->file != NULL;
}

static void do_job(GstXpuSnapshots *self, const Job *job)
{
  g_autoptr(GError) first_fault = NULL;
  for (guint i = 0; i < job->crops->len; i++) {
    XpuCrop *crop = job->crops->pdata[i];
    if (crop && save(self, crop, first_fault ? NULL : &first_fault))
      g_array_index(job->entry->events, XpuEvent, i).snapshot =
          g_build_filename(self->settings.folder, crop->file, NULL);
  }
  xpu_journal_entry_complete(job->entry);
  if (first_fault && !self->is_failing)
    gst_xpu_post_warning(self->element, "%s: events go without snapshots until they can be written: %s",
                         self->settings.folder, first_fault->message);
  if (job->n_crops)
    self->is_failing = first_fault != NULL;
  gst_xpu_events_board_announce(self->board, self->element, job->entry);
}

static Job *wait_for_job(GstXpuSnapshots *self)
{
  XPU_LOCKED(&self->lock);
  while (!self->jobs.length && !self->is_stopping)
    g_cond_wait(&self->changed, &self->lock);
  return g_queue_peek_head(&self->jobs);
}

static gpointer work(gpointer data)
{
  GstXpuSnapshots *self = data;
  for (Job *job; (job = wait_for_job(self));) {
    do_job(self, job);
    xpu_journal_entry_unref(job->entry);
    g_ptr_array_unref(job->crops);
    XPU_LOCKED(&self->lock);
    self->n_waiting -= job->n_crops;
    g_free(g_queue_pop_head(&self->jobs));
    g_cond_broadcast(&self->changed);
  }
  return NULL;
}

GstXpuSnapshots *gst_xpu_snapshots_new(GstElement *element, GstPad *sink, const GstXpuEventsBoard *board,
                                       const GstXpuSnapshotSettings *settings, GError **error)
{
  if (!g_utf8_validate(settings->folder, -1, NULL)) {
    xpu_fail(error, XPU_ERROR_INVALID, "snapshot-dir is not UTF-8, so no event could name a file in it.");
    return NULL;
  }
  XpuAlbum *album = xpu_jpeg_check(error) ? xpu_album_open(settings->folder, error) : NULL;
  if (!album)
    return NULL;
  GstXpuSnapshots *self = g_new(GstXpuSnapshots, 1);
  *self = (GstXpuSnapshots){
      .element = element, .sink = sink, .board = board, .settings = *settings, .album = album};
  self->settings.folder = g_strdup(settings->folder);
  g_mutex_init(&self->lock);
  g_cond_init(&self->changed);
  self->thread = g_thread_new("xpu-snapshots", work, self);
  return self;
}

void gst_xpu_snapshots_free(GstXpuSnapshots *self)
{
  g_mutex_lock(&self->lock);
  self->is_stopping = TRUE;
  g_cond_broadcast(&self->changed);
  g_mutex_unlock(&self->lock);
  g_thread_join(self->thread);
  xpu_crops_free(self->crops);
  xpu_album_close(self->album);
  g_cond_clear(&self->changed);
  g_mutex_clear(&self->lock);
  g_free(self->settings.folder);
  g_free(self);
}

gboolean gst_xpu_snapshots_set_caps(GstXpuSnapshots *self, XpuRuntime *runtime, GstCaps *caps, GError **error)
{
  if (!xpu_video_from_caps(&self->video, caps, error)) {
    g_prefix_error(error, "no snapshots can be taken: ");
    return FALSE;
  }
  if (self->crops)
    return TRUE;
  g_autoptr(XpuDevice) device =
      gst_xpu_device_open_for(self->element, runtime, "auto", &(gboolean){0}, error);
  if (!device)
    return FALSE;
  GST_INFO_OBJECT(self->element, "keeps its snapshots on %s", device->member.name);
  self->crops = xpu_crops_new(device, (int)self->settings.side);
  return TRUE;
}

/* An overlay's style may change at any time, so this is asked whenever a picture is to be cut or written. */
static void respect_privacy(GstXpuSnapshots *self)
{
  guint n_blurs;
  g_autofree char *bypassed = gst_xpu_privacy_find_bypassed(self->element, self->sink, &n_blurs);
  if (bypassed || n_blurs > self->n_blurs)
    xpu_crops_forget(self->crops, bypassed != NULL);
  if (bypassed && !self->is_private)
    gst_xpu_post_warning(self->element,
                         "no snapshots are taken, since they would show the objects that %s hides. Put that "
                         "before xpuevents for snapshots in which they are hidden.",
                         bypassed);
  self->n_blurs = n_blurs;
  self->is_private = bypassed != NULL;
}

static gboolean is_flushing(gpointer sink)
{
  return GST_PAD_IS_FLUSHING(sink);
}

static void consider(GstXpuSnapshots *self, XpuSize visible, const GArray *sightings,
                     const XpuWatcher *watcher, const GArray *events)
{
  g_autoptr(GHashTable) needed = g_hash_table_new(g_int64_hash, g_int64_equal);
  for (guint i = 0; i < events->len; i++)
    g_hash_table_add(needed, &g_array_index(events, XpuEvent, i).subject.track);
  for (guint i = 0; i < sightings->len; i++) {
    const XpuSighting *sighting = &g_array_index(sightings, XpuSighting, i);
    const XpuSubject *subject = &sighting->subject;
    gboolean is_needed = g_hash_table_contains(needed, &subject->track);
    gboolean is_last_resort = sighting->state == XPU_SIGHTING_PREDICTED && is_needed &&
                              !xpu_crops_find(self->crops, subject->track);
    if ((sighting->state == XPU_SIGHTING_DETECTED || is_last_resort) &&
        (is_needed || xpu_watcher_wants(watcher, subject->label)) && !sighting->ignored_in)
      xpu_crops_consider(self->crops, subject, visible, is_needed);
  }
}

gboolean gst_xpu_snapshots_see(GstXpuSnapshots *self, GstBuffer *frame, const XpuPicture *picture,
                               const GArray *sightings, const XpuWatcher *watcher, const GArray *events,
                               GError **error)
{
  g_autoptr(GError) fault = NULL;
  if (events->len) /* so that an event whose picture must go can still get another */
    respect_privacy(self);
  consider(self, picture->size, sightings, watcher, events);
  if (xpu_crops_have_plans(self->crops))
    respect_privacy(self);
  if (!xpu_crops_have_plans(self->crops) || !xpu_memory_wait(frame, FALSE, is_flushing, self->sink))
    return TRUE;
  if (xpu_crops_cut(self->crops, &self->video, picture->orientation, frame, &fault))
    return TRUE;
  if (fault->code != XPU_ERROR_BUDGET) {
    g_propagate_prefixed_error(error, g_steal_pointer(&fault), "a snapshot cannot be taken: ");
    return FALSE;
  }
  if (!self->is_short_of_memory)
    gst_xpu_post_warning(self->element, "some events go without snapshots: %s", fault->message);
  self->is_short_of_memory = TRUE;
  return TRUE;
}

static gboolean is_full(GstXpuSnapshots *self)
{
  XPU_LOCKED(&self->lock);
  return self->n_waiting >= MOST_WAITING;
}

static gboolean wait_for_room(GstXpuSnapshots *self)
{
  gboolean is_live = FALSE;
  if (is_full(self) && gst_xpu_topology_find_liveness(self->sink, &is_live) && is_live) {
    if (!self->is_behind)
      gst_xpu_post_warning(self->element,
                           "%s: some events go without snapshots, since %d wait to be written.",
                           self->settings.folder, MOST_WAITING);
    self->is_behind = TRUE;
    return FALSE;
  }
  XPU_LOCKED(&self->lock);
  while (self->n_waiting >= MOST_WAITING)
    g_cond_wait(&self->changed, &self->lock);
  return TRUE;
}

void gst_xpu_snapshots_write(GstXpuSnapshots *self, XpuJournalEntry *entry)
{
  Job job = {.entry = xpu_journal_entry_ref(entry),
             .crops = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_crop_unref)};
  gboolean has_room = wait_for_room(self);
  respect_privacy(self);
  for (guint i = 0; has_room && i < entry->events->len; i++) {
    XpuCrop *crop = xpu_crops_find(self->crops, g_array_index(entry->events, XpuEvent, i).subject.track);
    g_ptr_array_add(job.crops, crop ? xpu_crop_ref(crop) : NULL);
    job.n_crops += crop != NULL;
  }
  XPU_LOCKED(&self->lock);
  self->n_waiting += job.n_crops;
  g_queue_push_tail(&self->jobs, g_memdup2(&job, sizeof job));
  g_cond_broadcast(&self->changed);
}

void gst_xpu_snapshots_prune(GstXpuSnapshots *self, const XpuWatcher *watcher)
{
  if (self->crops)
    xpu_crops_prune(self->crops, watcher);
}

void gst_xpu_snapshots_drain(GstXpuSnapshots *self)
{
  XPU_LOCKED(&self->lock);
  while (self->jobs.length)
    g_cond_wait(&self->changed, &self->lock);
}
