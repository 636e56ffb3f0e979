/* The recent events of one xpuevents, for the elements downstream. Reference-counted and thread-safe.
 *
 * A frame carries its own events, but a leaky queue or a late overlay may drop it, and the exits at the end
 * of a stream have no frame. So a reader also finds here all that it has missed. */
#pragma once

#include "events/event.h"

/* The journal keeps this many, and always its last entry. */
enum { XPU_JOURNAL_EVENTS = 4096 };

/* The events of one moment. Reference-counted. Only their snapshots change, until it is complete. */
typedef struct {
  guint64 serial; /* from 1 */
  gint64 made;    /* as g_get_monotonic_time() */
  GstClockTime pts, running_time;
  GArray *events;
  int is_complete; /* atomic */
} XpuJournalEntry;

typedef struct XpuJournal XpuJournal;

XpuJournal *xpu_journal_new(void);
XpuJournal *xpu_journal_ref(XpuJournal *journal);
void xpu_journal_unref(XpuJournal *journal);

/* Takes @events, and gives the caller a reference. The entry is not complete yet. */
XpuJournalEntry *xpu_journal_add(XpuJournal *journal, GArray *events, GstClockTime pts,
                                 GstClockTime running_time);
guint64 xpu_journal_last_serial(XpuJournal *journal);
/* Appends references to those that it still has, after one serial and up to another. */
void xpu_journal_read(XpuJournal *journal, guint64 after, guint64 last, GPtrArray *entries);

XpuJournalEntry *xpu_journal_entry_ref(XpuJournalEntry *entry);
void xpu_journal_entry_unref(XpuJournalEntry *entry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuJournalEntry, xpu_journal_entry_unref)
/* Says that each snapshot is on the disk, or never will be. */
void xpu_journal_entry_complete(XpuJournalEntry *entry);
void xpu_journal_entry_wait(XpuJournalEntry *entry);
