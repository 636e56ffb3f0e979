/* Gets lines to a broker, in order and at least once, on a thread that reconnects for as long as it takes.
 * Any thread may call it. */
#pragma once

#include "broker.h"
#include "outbox.h"

typedef struct XpuPublisher XpuPublisher;

typedef enum {
  XPU_NOTICE_INFO,
  XPU_NOTICE_WARNING,
  XPU_NOTICE_ERROR, /* The settings are wrong, and it has given up. */
} XpuNotice;

typedef struct {
  const char *topic;
  guint most_lines;
  /* On any thread, with no lock held, and never after xpu_publisher_stop() has returned. */
  void (*notify)(gpointer data, XpuNotice kind, const char *text);
  gpointer data;
} XpuPublisherOptions;

typedef enum { XPU_WAIT_DONE, XPU_WAIT_INTERRUPTED, XPU_WAIT_TIMED_OUT, XPU_WAIT_FAILED } XpuWait;

/* Takes the @broker. */
XpuPublisher *xpu_publisher_start(XpuBroker *broker, const XpuPublisherOptions *options, GError **error);
/* Gives a broker that is there a moment to take the rest, and frees the publisher. Lines that are left count
 * as dropped. */
XpuOutboxCounts xpu_publisher_stop(XpuPublisher *publisher);

/* The retained topic that says "online" or "offline". */
const char *xpu_publisher_status_topic(const XpuPublisher *publisher);
XpuOutboxCounts xpu_publisher_counts(XpuPublisher *publisher);
gboolean xpu_publisher_is_connected(XpuPublisher *publisher);

/* The line is queued only if this gives XPU_WAIT_DONE. If it @may_wait, a full queue holds the caller back
 * for as long as the broker is taking lines. */
XpuWait xpu_publisher_add_line(XpuPublisher *publisher, GBytes *line, gboolean may_wait);
void xpu_publisher_retain(XpuPublisher *publisher, const char *topic, const char *text);
/* Waits until all is delivered, or none has been for so many microseconds. */
XpuWait xpu_publisher_drain(XpuPublisher *publisher, gint64 patience);
/* While it is interrupted, nothing waits. */
void xpu_publisher_set_interrupted(XpuPublisher *publisher, gboolean interrupted);
