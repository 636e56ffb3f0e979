#include "events/journal.h"

#include "base/lock.h"

struct XpuJournal {
  GMutex lock;
  GQueue entries; /* the oldest first */
  guint n_events;
  guint64 last_serial;
};

/* For all entries, since they are waited for only when a stream ends. */
static GMutex completion_lock;
static GCond completed;

XpuJournal *xpu_journal_new(void)
{
  XpuJournal *journal = g_atomic_rc_box_new0(XpuJournal);
  g_mutex_init(&journal->lock);
  return journal;
}

XpuJournal *xpu_journal_ref(XpuJournal *journal)
{
  return g_atomic_rc_box_acquire(journal);
}

static void journal_clear(gpointer data)
{
  XpuJournal *journal = data;
  g_queue_clear_full(&journal->entries, (GDestroyNotify)xpu_journal_entry_unref);
  g_mutex_clear(&journal->lock);
}

void xpu_journal_unref(XpuJournal *journal)
{
  if (journal)
    g_atomic_rc_box_release_full(journal, journal_clear);
}

XpuJournalEntry *xpu_journal_add(XpuJournal *journal, GArray *events, GstClockTime pts,
                                 GstClockTime running_time)
{
  XpuJournalEntry *entry = g_atomic_rc_box_new(XpuJournalEntry);
  XPU_LOCKED(&journal->lock);
  *entry = (XpuJournalEntry){.serial = ++journal->last_serial,
                             .made = g_get_monotonic_time(),
                             .pts = pts,
                             .running_time = running_time,
                             .events = events};
  while (journal->n_events > XPU_JOURNAL_EVENTS) {
    g_autoptr(XpuJournalEntry) oldest = g_queue_pop_head(&journal->entries);
    journal->n_events -= oldest->events->len;
  }
  journal->n_events += events->len;
  g_queue_push_tail(&journal->entries, entry);
  return xpu_journal_entry_ref(entry);
}

guint64 xpu_journal_last_serial(XpuJournal *journal)
{
  XPU_LOCKED(&journal->lock);
  return journal->last_serial;
}

static guint64 serial_of(const GList *link)
{
  return ((const XpuJournalEntry *)link->data)->serial;
}

void xpu_journal_read(XpuJournal *journal, guint64 after, guint64 last, GPtrArray *entries)
{
  XPU_LOCKED(&journal->lock);
  GList *first = NULL;
  for (GList *link = journal->entries.tail; link && serial_of(link) > after; link = link->prev)
    first = link;
  for (GList *link = first; link && serial_of(link) <= last; link = link->next)
    g_ptr_array_add(entries, xpu_journal_entry_ref(link->data));
}

XpuJournalEntry *xpu_journal_entry_ref(XpuJournalEntry *entry)
{
  return g_atomic_rc_box_acquire(entry);
}

static void entry_clear(gpointer entry)
{
  g_array_unref(((XpuJournalEntry *)entry)->events);
}

void xpu_journal_entry_unref(XpuJournalEntry *entry)
{
  if (entry)
    g_atomic_rc_box_release_full(entry, entry_clear);
}

void xpu_journal_entry_complete(XpuJournalEntry *entry)
{
  XPU_LOCKED(&completion_lock);
  g_atomic_int_set(&entry->is_complete, TRUE);
  g_cond_broadcast(&completed);
}

void xpu_journal_entry_wait(XpuJournalEntry *entry)
{
  XPU_LOCKED(&completion_lock);
  while (!g_atomic_int_get(&entry->is_complete))
    g_cond_wait(&completed, &completion_lock);
}
