#include "outbox.h"

enum { MOST_IN_FLIGHT = 64, MOST_BYTES = 64 << 20 };

struct XpuOutbox {
  guint most_lines;
  XpuOutboxCounts counts;
  gsize bytes;          /* of the queued lines */
  GQueue lines;         /* GBytes, which wait */
  GQueue in_flight;     /* XpuMessage */
  GHashTable *retained; /* from topics to GBytes */
  GQueue changed;       /* those of its keys that wait */
};

static void message_free(gpointer data)
{
  XpuMessage *message = data;
  g_free(message->topic);
  g_bytes_unref(message->payload);
  g_free(message);
}

XpuOutbox *xpu_outbox_new(guint most_lines)
{
  XpuOutbox *self = g_new0(XpuOutbox, 1);
  self->most_lines = most_lines;
  self->retained = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
  return self;
}

void xpu_outbox_free(XpuOutbox *self)
{
  g_queue_clear_full(&self->lines, (GDestroyNotify)g_bytes_unref);
  g_queue_clear_full(&self->in_flight, message_free);
  g_queue_clear_full(&self->changed, g_free);
  g_hash_table_unref(self->retained);
  g_free(self);
}

XpuOutboxCounts xpu_outbox_counts(const XpuOutbox *self)
{
  return self->counts;
}

gboolean xpu_outbox_is_empty(const XpuOutbox *self)
{
  return !self->lines.length && !self->in_flight.length && !self->changed.length;
}

gboolean xpu_outbox_has_room(const XpuOutbox *self, GBytes *line)
{
  return self->counts.queued < self->most_lines && self->bytes + g_bytes_get_size(line) <= MOST_BYTES;
}

static void count_out(XpuOutbox *self, GBytes *line, gboolean is_sent)
{
  self->bytes -= g_bytes_get_size(line);
  self->counts.queued--;
  self->counts.sent += is_sent;
  self->counts.dropped += !is_sent;
}

void xpu_outbox_add_line(XpuOutbox *self, GBytes *line)
{
  while (g_bytes_get_size(line) <= MOST_BYTES && !xpu_outbox_has_room(self, line) && self->lines.length) {
    g_autoptr(GBytes) oldest = g_queue_pop_head(&self->lines);
    count_out(self, oldest, FALSE);
  }
  if (!xpu_outbox_has_room(self, line)) {
    self->counts.dropped++;
    return;
  }
  g_queue_push_tail(&self->lines, g_bytes_ref(line));
  self->bytes += g_bytes_get_size(line);
  self->counts.queued++;
}

static void mark_changed(XpuOutbox *self, const char *topic)
{
  if (!g_queue_find_custom(&self->changed, topic, (GCompareFunc)g_strcmp0))
    g_queue_push_tail(&self->changed, g_strdup(topic));
}

void xpu_outbox_retain(XpuOutbox *self, const char *topic, const char *text)
{
  g_hash_table_insert(self->retained, g_strdup(topic), g_bytes_new(text, strlen(text)));
  mark_changed(self, topic);
}

XpuMessage *xpu_outbox_take(XpuOutbox *self)
{
  if (self->in_flight.length >= MOST_IN_FLIGHT || (!self->changed.length && !self->lines.length))
    return NULL;
  XpuMessage *message = g_new0(XpuMessage, 1);
  message->topic = g_queue_pop_head(&self->changed);
  message->payload = message->topic ? g_bytes_ref(g_hash_table_lookup(self->retained, message->topic))
                                    : g_queue_pop_head(&self->lines);
  g_queue_push_tail(&self->in_flight, message);
  return message;
}

char *xpu_outbox_settle(XpuOutbox *self, int id, gboolean is_taken)
{
  for (GList *link = self->in_flight.head; link; link = link->next) {
    XpuMessage *message = link->data;
    if (message->id != id)
      continue;
    char *topic = g_steal_pointer(&message->topic);
    if (!topic)
      count_out(self, message->payload, is_taken);
    message_free(message);
    g_queue_delete_link(&self->in_flight, link);
    return topic;
  }
  return NULL;
}

void xpu_outbox_rewind(XpuOutbox *self)
{
  GHashTableIter entries;
  gpointer topic;
  for (XpuMessage *message; (message = g_queue_pop_tail(&self->in_flight)); message_free(message))
    if (!message->topic)
      g_queue_push_head(&self->lines, g_bytes_ref(message->payload));
  /* A broker that was restarted may have lost them. */
  g_queue_clear_full(&self->changed, g_free);
  for (g_hash_table_iter_init(&entries, self->retained); g_hash_table_iter_next(&entries, &topic, NULL);)
    g_queue_push_tail(&self->changed, g_strdup(topic));
}
