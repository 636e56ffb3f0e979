/* The snapshots of xpuevents. The streaming thread calls all of these. It cuts pictures out of frames on the
 * device, and a thread of their own writes them and then announces their events. */
#pragma once

#include "gstxpueventsboard.h"

#include "events/sightings.h"

typedef struct {
  char *folder;
  guint side;    /* the longest that a picture has */
  guint64 limit; /* on the folder's bytes */
} GstXpuSnapshotSettings;

typedef struct GstXpuSnapshots GstXpuSnapshots;

/* It borrows all but the @settings. */
GstXpuSnapshots *gst_xpu_snapshots_new(GstElement *element, GstPad *sink, const GstXpuEventsBoard *board,
                                       const GstXpuSnapshotSettings *settings, GError **error);
/* Writes what is waiting first. */
void gst_xpu_snapshots_free(GstXpuSnapshots *snapshots);

/* The first call opens the device. */
gboolean gst_xpu_snapshots_set_caps(GstXpuSnapshots *snapshots, XpuRuntime *runtime, GstCaps *caps,
                                    GError **error);
/* For each frame, after the @watcher has had its @sightings and has given its @events. */
gboolean gst_xpu_snapshots_see(GstXpuSnapshots *snapshots, GstBuffer *frame, const XpuPicture *picture,
                               const GArray *sightings, const XpuWatcher *watcher, const GArray *events,
                               GError **error);
/* Has the @entry completed and announced in its turn. */
void gst_xpu_snapshots_write(GstXpuSnapshots *snapshots, XpuJournalEntry *entry);
/* Lets go of the pictures of tracks that have ended. */
void gst_xpu_snapshots_prune(GstXpuSnapshots *snapshots, const XpuWatcher *watcher);
/* Waits until all that was given has been announced. */
void gst_xpu_snapshots_drain(GstXpuSnapshots *snapshots);
