/* Takes each event once from the frames that pass, and from the journals when frames were dropped. For one
 * thread. */
#pragma once

#include "events/journal.h"

typedef struct XpuEventReader XpuEventReader;

/* It passes over events that were made before now and that no frame brings. */
XpuEventReader *xpu_event_reader_new(void);
void xpu_event_reader_free(XpuEventReader *reader);

/* An empty array that holds references to XpuJournalEntry. */
GPtrArray *xpu_event_reader_list_new(void);
/* Appends the entries from before the @frame to @earlier, and the frame's to @own. Returns FALSE if some had
 * left their journal. */
gboolean xpu_event_reader_take(XpuEventReader *reader, GstBuffer *frame, GPtrArray *earlier, GPtrArray *own);
/* For when no frame will follow. Appends what is left, and then an exit at @pts for each object that is still
 * in a zone, as when the pipeline is stopped from its sinks up. */
gboolean xpu_event_reader_finish(XpuEventReader *reader, GstClockTime pts, GPtrArray *entries);
