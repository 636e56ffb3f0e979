#include "events/reader.h"

#include "events/bulletin.h"

/* An object that has entered a zone, and not left. */
typedef struct {
  GRefString *zone;
  XpuSubject subject;
  GstClockTime pts;
} Stay;

typedef struct {
  XpuJournal *journal;
  guint64 serial; /* of the last entry that was taken */
  GTree *stays;   /* by zone and then by track */
} Source;

struct XpuEventReader {
  gint64 made;
  GArray *sources;
};

static int compare_stays(gconstpointer first, gconstpointer second, gpointer unused)
{
  const Stay *a = first, *b = second;
  int order = strcmp(a->zone, b->zone);
  return order ? order : (a->subject.track > b->subject.track) - (a->subject.track < b->subject.track);
}

static void stay_free(gpointer stay)
{
  g_ref_string_release(((Stay *)stay)->zone);
  g_free(stay);
}

static void source_clear(gpointer data)
{
  Source *source = data;
  xpu_journal_unref(source->journal);
  g_tree_unref(source->stays);
}

XpuEventReader *xpu_event_reader_new(void)
{
  XpuEventReader reader = {.made = g_get_monotonic_time(),
                           .sources = g_array_new(FALSE, FALSE, sizeof(Source))};
  g_array_set_clear_func(reader.sources, source_clear);
  return g_memdup2(&reader, sizeof reader);
}

void xpu_event_reader_free(XpuEventReader *reader)
{
  if (reader)
    g_array_unref(reader->sources);
  g_free(reader);
}

GPtrArray *xpu_event_reader_list_new(void)
{
  return g_ptr_array_new_with_free_func((GDestroyNotify)xpu_journal_entry_unref);
}

static void take_entry(Source *source, XpuJournalEntry *entry, GPtrArray *entries)
{
  for (guint i = 0; i < entry->events->len; i++) {
    const XpuEvent *event = &g_array_index(entry->events, XpuEvent, i);
    Stay stay = {.zone = event->name, .subject = event->subject, .pts = entry->pts};
    if (event->kind == XPU_EVENT_EXIT)
      g_tree_remove(source->stays, &stay);
    if (event->kind == XPU_EVENT_ENTER) {
      g_ref_string_acquire(stay.zone);
      g_tree_replace(source->stays, g_memdup2(&stay, sizeof stay), NULL);
    }
  }
  g_ptr_array_add(entries, xpu_journal_entry_ref(entry));
  source->serial = entry->serial;
}

/* Takes the journal's entries up to the @last. Returns FALSE if any was no longer there. */
static gboolean catch_up(const XpuEventReader *reader, Source *source, guint64 last, GPtrArray *entries)
{
  if (source->serial >= last)
    return TRUE;
  g_autoptr(GPtrArray) missed = xpu_event_reader_list_new();
  xpu_journal_read(source->journal, source->serial, last, missed);
  gboolean is_whole = !source->serial || missed->len == last - source->serial;
  for (guint i = 0; i < missed->len; i++)
    if (((XpuJournalEntry *)missed->pdata[i])->made >= reader->made)
      take_entry(source, missed->pdata[i], entries);
  source->serial = last;
  return is_whole;
}

static Source *find_source(XpuEventReader *reader, XpuJournal *journal)
{
  for (guint i = 0; i < reader->sources->len; i++)
    if (g_array_index(reader->sources, Source, i).journal == journal)
      return &g_array_index(reader->sources, Source, i);
  Source source = {.journal = xpu_journal_ref(journal),
                   .stays = g_tree_new_full(compare_stays, NULL, stay_free, NULL)};
  g_array_append_val(reader->sources, source);
  return &g_array_index(reader->sources, Source, reader->sources->len - 1);
}

gboolean xpu_event_reader_take(XpuEventReader *reader, GstBuffer *frame, GPtrArray *earlier, GPtrArray *own)
{
  gboolean is_whole = TRUE;
  const XpuBulletin *bulletin;
  for (gpointer state = NULL; (bulletin = xpu_bulletin_next(frame, &state));) {
    Source *source = find_source(reader, bulletin->journal);
    is_whole &= catch_up(reader, source, bulletin->serial - (bulletin->entry != NULL), earlier);
    if (bulletin->entry && source->serial < bulletin->serial) /* videorate repeats frames */
      take_entry(source, bulletin->entry, own);
  }
  return is_whole;
}

static XpuJournalEntry *end_stays(Source *source, GstClockTime pts)
{
  GArray *exits = xpu_events_new();
  for (GTreeNode *node = g_tree_node_first(source->stays); node; node = g_tree_node_next(node)) {
    const Stay *stay = g_tree_node_key(node);
    gboolean is_timed = GST_CLOCK_TIME_IS_VALID(pts) && stay->pts <= pts;
    XpuEvent event = {.kind = XPU_EVENT_EXIT,
                      .name = g_ref_string_acquire(stay->zone),
                      .duration = is_timed ? pts - stay->pts : 0,
                      .subject = stay->subject};
    g_array_append_val(exits, event);
  }
  XpuEvent *events = (XpuEvent *)exits->data;
  for (guint i = exits->len - 1; i > 0; i--)
    if (g_str_equal(events[i - 1].name, events[i].name))
      events[i - 1].count = events[i].count + 1;
  g_tree_unref(source->stays);
  source->stays = g_tree_new_full(compare_stays, NULL, stay_free, NULL);
  XpuJournal *own = xpu_journal_new(); /* Other readers make their own exits. */
  XpuJournalEntry *entry = xpu_journal_add(own, exits, pts, GST_CLOCK_TIME_NONE);
  xpu_journal_entry_complete(entry);
  xpu_journal_unref(own);
  return entry;
}

gboolean xpu_event_reader_finish(XpuEventReader *reader, GstClockTime pts, GPtrArray *entries)
{
  gboolean is_whole = TRUE;
  for (guint i = 0; i < reader->sources->len; i++) {
    Source *source = &g_array_index(reader->sources, Source, i);
    is_whole &= catch_up(reader, source, xpu_journal_last_serial(source->journal), entries);
    if (g_tree_nnodes(source->stays))
      g_ptr_array_add(entries, end_stays(source, pts));
  }
  return is_whole;
}
