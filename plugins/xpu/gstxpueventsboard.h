/* Where xpuevents makes its results known: the counts to frames and statistics, and the events on the bus. */
#pragma once

#include "events/journal.h"
#include "events/watcher.h"
#include "runtime/counts.h"

/* Start with it zeroed. */
typedef struct {
  char *stream;      /* its name */
  XpuCounts *counts; /* NULL until it is opened */
  GBytes *values;    /* XpuRegionCounts, for frames */
} GstXpuEventsBoard;

void gst_xpu_events_board_open(GstXpuEventsBoard *board, XpuRuntime *runtime, const char *stream);
void gst_xpu_events_board_close(GstXpuEventsBoard *board);
void gst_xpu_events_board_update(GstXpuEventsBoard *board, const XpuWatcher *watcher);
/* Has @element post a message for each event of a complete @entry. From any thread. */
void gst_xpu_events_board_announce(const GstXpuEventsBoard *board, GstElement *element,
                                   const XpuJournalEntry *entry);
