/* The messages that a broker has not yet answered for. It takes no lock. */
#pragma once

#include <glib.h>

typedef struct {
  char *topic; /* of a retained message; NULL for a line */
  GBytes *payload;
  int id; /* the connection's, once it is in flight */
} XpuMessage;

typedef struct {
  guint64 sent, dropped; /* lines that the broker has taken, and that it never will */
  guint queued;          /* lines that wait or are in flight */
} XpuOutboxCounts;

typedef struct XpuOutbox XpuOutbox;

XpuOutbox *xpu_outbox_new(guint most_lines);
void xpu_outbox_free(XpuOutbox *outbox);

XpuOutboxCounts xpu_outbox_counts(const XpuOutbox *outbox);
/* Whether nothing waits or is in flight, not even a retained message. */
gboolean xpu_outbox_is_empty(const XpuOutbox *outbox);
gboolean xpu_outbox_has_room(const XpuOutbox *outbox, GBytes *line);
/* Drops the oldest lines that wait, if it must. */
void xpu_outbox_add_line(XpuOutbox *outbox, GBytes *line);
/* Only the latest @text of a topic is sent, and again on each connection. */
void xpu_outbox_retain(XpuOutbox *outbox, const char *topic, const char *text);

/* Puts the next message in flight. NULL when there is none, or enough are. It lasts until it is settled. */
XpuMessage *xpu_outbox_take(XpuOutbox *outbox);
/* Returns the message's topic, if it was retained. The caller frees that. */
char *xpu_outbox_settle(XpuOutbox *outbox, int id, gboolean is_taken);
/* For a connection that is lost: what was in flight goes first on the next. */
void xpu_outbox_rewind(XpuOutbox *outbox);
