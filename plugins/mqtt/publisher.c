#include "publisher.h"

#include "connection.h"

#include "base/error.h"
#include "base/lock.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define GST_CAT_DEFAULT xpu_mqtt_debug

/* In microseconds. */
static const gint64 FIRST_RETRY = G_TIME_SPAN_SECOND / 4, LONGEST_RETRY = 4 * G_TIME_SPAN_SECOND;
/* A broker that has answered nothing for so long holds nobody back, neither a full queue nor stopping. */
static const gint64 PATIENCE = 2 * G_TIME_SPAN_SECOND;
/* The will of an earlier process, whose machine lost its power, may come after this one has said "online". */
static const gint64 STATUS_INTERVAL = G_TIME_SPAN_MINUTE;
static const gint64 DROPS_INTERVAL = 10 * G_TIME_SPAN_SECOND;

/* Reference-counted, since the thread may be left behind while it looks a host up. */
struct XpuPublisher {
  XpuBroker *broker;
  XpuPublisherOptions options;
  char *topic, *status_topic, *dropped_topic;
  GThread *thread;
  int wake; /* an eventfd */

  /* The thread's own: */
  gint64 retry;
  gboolean has_connected, has_warned_of_refusal;
  char *trouble; /* as last reported, since the broker was last there */

  GMutex lock;
  GCond changed;
  XpuOutbox *outbox;
  gboolean is_opening, is_connected, is_interrupted, is_stopping, has_failed;
  gint64 last_progress; /* when the broker last answered, or else was last owed nothing */
  guint64 reported_drops;
  gint64 next_drops_report;
};

static void G_GNUC_PRINTF(3, 4) notify(XpuPublisher *self, XpuNotice kind, const char *format, ...)
{
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *text = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  self->options.notify(self->options.data, kind, text);
}

static void report_drops(XpuPublisher *self, gboolean at_once)
{
  gint64 now = g_get_monotonic_time();
  g_mutex_lock(&self->lock);
  guint64 dropped = xpu_outbox_counts(self->outbox).dropped;
  gboolean is_due = dropped > self->reported_drops && (at_once || now >= self->next_drops_report);
  if (is_due) {
    g_autofree char *number = g_strdup_printf("%" G_GUINT64_FORMAT, dropped);
    xpu_outbox_retain(self->outbox, self->dropped_topic, number);
    self->reported_drops = dropped;
    self->next_drops_report = now + DROPS_INTERVAL;
    eventfd_write(self->wake, 1);
  }
  g_mutex_unlock(&self->lock);
  if (is_due)
    notify(self, XPU_NOTICE_WARNING,
           "lines for the broker %s were dropped, %" G_GUINT64_FORMAT " so far, since it refused them or the "
           "queue of max-queued=%u was full.",
           self->broker->name, dropped, self->options.most_lines);
}

static void on_answer(gpointer data, int id, const char *refusal)
{
  XpuPublisher *self = data;
  g_mutex_lock(&self->lock);
  g_autofree char *topic = xpu_outbox_settle(self->outbox, id, !refusal);
  self->last_progress = g_get_monotonic_time();
  /* Not on connecting, since a broker may hang up on a message each time that it comes. */
  if (!topic || xpu_outbox_is_empty(self->outbox))
    self->retry = FIRST_RETRY;
  g_cond_broadcast(&self->changed);
  g_mutex_unlock(&self->lock);
  if (refusal && !self->has_warned_of_refusal)
    notify(self, XPU_NOTICE_WARNING, "the broker %s refuses a message to %s: %s.", self->broker->name,
           topic ? topic : self->topic, refusal);
  self->has_warned_of_refusal |= refusal != NULL;
}

static gboolean is_stopping(XpuPublisher *self)
{
  XPU_LOCKED(&self->lock);
  return self->is_stopping;
}

/* Returns FALSE when it is to stop. */
static gboolean set_opening(XpuPublisher *self, gboolean opening)
{
  XPU_LOCKED(&self->lock);
  self->is_opening = opening && !self->is_stopping;
  return !self->is_stopping;
}

static void set_connected(XpuPublisher *self, gboolean connected)
{
  XPU_LOCKED(&self->lock);
  self->is_connected = connected;
  xpu_outbox_rewind(self->outbox);
  g_cond_broadcast(&self->changed);
}

static XpuMessage *take_message(XpuPublisher *self)
{
  XPU_LOCKED(&self->lock);
  return self->is_stopping ? NULL : xpu_outbox_take(self->outbox);
}

static gboolean take_turn(XpuPublisher *self, XpuConnection *connection, GError **error)
{
  gboolean is_alive = xpu_connection_turn(connection, self->wake, error);
  eventfd_read(self->wake, &(eventfd_t){0});
  return is_alive;
}

/* These two return when the connection is lost, with an error, or when it is to stop. */
static void publish_all(XpuPublisher *self, XpuConnection *connection, GError **error)
{
  gint64 announced = g_get_monotonic_time();
  do {
    if (g_get_monotonic_time() - announced > STATUS_INTERVAL) {
      xpu_publisher_retain(self, self->status_topic, "online");
      announced = g_get_monotonic_time();
    }
    report_drops(self, FALSE);
    for (XpuMessage *message; (message = take_message(self));)
      if (!xpu_connection_publish(connection, message->topic ? message->topic : self->topic, message->payload,
                                  message->topic != NULL, &message->id, error))
        return;
  } while (!is_stopping(self) && take_turn(self, connection, error));
}

static void use_connection(XpuPublisher *self, XpuConnection *connection, GError **error)
{
  while (!xpu_connection_is_accepted(connection))
    if (is_stopping(self) || !take_turn(self, connection, error))
      return;
  GST_INFO("connected to %s as %s", self->broker->name, self->broker->client_id);
  report_drops(self, TRUE);
  set_connected(self, TRUE);
  if (self->trouble)
    notify(self, XPU_NOTICE_INFO, "the broker %s is there again, and gets the %u lines that waited.",
           self->broker->name, xpu_publisher_counts(self).queued);
  g_clear_pointer(&self->trouble, g_free);
  self->has_connected = TRUE;
  publish_all(self, connection, error);
  set_connected(self, FALSE);
}

/* Returns whether to try again. Settings that have worked once may work again, so they end no video. */
static gboolean report_trouble(XpuPublisher *self, const GError *error)
{
  gboolean is_wrong = error->code != XPU_ERROR_BUSY;
  GST_DEBUG("%s", error->message);
  if (is_wrong && !self->has_connected) {
    notify(self, XPU_NOTICE_ERROR, "%s", error->message);
    XPU_LOCKED(&self->lock);
    self->has_failed = TRUE;
    g_cond_broadcast(&self->changed);
    return FALSE;
  }
  if (!self->trouble || (is_wrong && !g_str_equal(self->trouble, error->message))) {
    notify(self, XPU_NOTICE_WARNING, "%s Lines wait until it is there.", error->message);
    g_free(self->trouble);
    self->trouble = g_strdup(error->message);
  }
  return TRUE;
}

static void wait_to_retry(XpuPublisher *self)
{
  gint64 deadline = g_get_monotonic_time() + self->retry;
  self->retry = MIN(2 * self->retry, LONGEST_RETRY);
  XPU_LOCKED(&self->lock);
  while (!self->is_stopping && g_cond_wait_until(&self->changed, &self->lock, deadline))
    continue;
}

static void publisher_clear(gpointer data)
{
  XpuPublisher *self = data;
  xpu_broker_free(self->broker);
  xpu_outbox_free(self->outbox);
  g_free(self->topic);
  g_free(self->status_topic);
  g_free(self->dropped_topic);
  close(self->wake);
  g_mutex_clear(&self->lock);
  g_cond_clear(&self->changed);
}

static gpointer keep_connected(gpointer data)
{
  XpuPublisher *self = data;
  XpuConnectionOptions options = {
      .will_topic = self->status_topic, .will = "offline", .answered = on_answer, .data = self};
  sigset_t broken_pipe; /* which OpenSSL's writes raise */
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL);
  while (set_opening(self, TRUE)) {
    g_autoptr(GError) error = NULL;
    XpuConnection *connection = xpu_connection_open(self->broker, &options, &error);
    if (set_opening(self, FALSE) && connection)
      use_connection(self, connection, &error);
    xpu_connection_free(connection);
    if (is_stopping(self) || !report_trouble(self, error))
      break;
    wait_to_retry(self);
  }
  g_atomic_rc_box_release_full(self, publisher_clear);
  return NULL;
}

XpuPublisher *xpu_publisher_start(XpuBroker *broker, const XpuPublisherOptions *options, GError **error)
{
  int wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (wake < 0) {
    xpu_fail(error, XPU_ERROR_FILE, "cannot open another descriptor: %s.", g_strerror(errno));
    xpu_broker_free(broker);
    return NULL;
  }
  XpuPublisher *self = g_atomic_rc_box_new(XpuPublisher);
  *self = (XpuPublisher){.broker = broker,
                         .options = *options,
                         .topic = g_strdup(options->topic),
                         .status_topic = g_strconcat(options->topic, "/status", NULL),
                         .dropped_topic = g_strconcat(options->topic, "/dropped", NULL),
                         .wake = wake,
                         .retry = FIRST_RETRY,
                         .outbox = xpu_outbox_new(options->most_lines),
                         .last_progress = g_get_monotonic_time()};
  g_mutex_init(&self->lock);
  g_cond_init(&self->changed);
  xpu_outbox_retain(self->outbox, self->status_topic, "online");
  xpu_outbox_retain(self->outbox, self->dropped_topic, "0");
  self->thread = g_thread_new("xpu-mqtt", keep_connected, g_atomic_rc_box_acquire(self));
  return self;
}

XpuOutboxCounts xpu_publisher_stop(XpuPublisher *self)
{
  report_drops(self, TRUE);
  gint64 deadline = g_get_monotonic_time() + PATIENCE;
  g_mutex_lock(&self->lock);
  while (self->is_connected && !xpu_outbox_is_empty(self->outbox) &&
         g_cond_wait_until(&self->changed, &self->lock, deadline))
    continue;
  gboolean may_block = self->is_opening;
  self->is_stopping = TRUE;
  g_cond_broadcast(&self->changed);
  g_mutex_unlock(&self->lock);
  eventfd_write(self->wake, 1);
  if (may_block)
    g_thread_unref(self->thread);
  else
    g_thread_join(self->thread);
  XpuOutboxCounts counts = xpu_publisher_counts(self);
  if (counts.queued && !self->has_failed)
    notify(self, XPU_NOTICE_WARNING, "it stops, and drops %u lines that the broker %s has not taken.",
           counts.queued, self->broker->name);
  g_atomic_rc_box_release_full(self, publisher_clear);
  return (XpuOutboxCounts){.sent = counts.sent, .dropped = counts.dropped + counts.queued};
}

const char *xpu_publisher_status_topic(const XpuPublisher *self)
{
  return self->status_topic;
}

XpuOutboxCounts xpu_publisher_counts(XpuPublisher *self)
{
  XPU_LOCKED(&self->lock);
  return xpu_outbox_counts(self->outbox);
}

gboolean xpu_publisher_is_connected(XpuPublisher *self)
{
  XPU_LOCKED(&self->lock);
  return self->is_connected;
}

/* With the lock held. XPU_WAIT_DONE only says that something may have changed. */
static XpuWait wait_for_change(XpuPublisher *self, gint64 deadline)
{
  if (self->has_failed)
    return XPU_WAIT_FAILED;
  if (self->is_interrupted)
    return XPU_WAIT_INTERRUPTED;
  if (g_get_monotonic_time() >= deadline)
    return XPU_WAIT_TIMED_OUT;
  g_cond_wait_until(&self->changed, &self->lock, deadline);
  return XPU_WAIT_DONE;
}

static XpuWait enqueue(XpuPublisher *self, GBytes *line, gboolean may_wait)
{
  XPU_LOCKED(&self->lock);
  XpuWait outcome = self->has_failed ? XPU_WAIT_FAILED : XPU_WAIT_DONE;
  if (xpu_outbox_is_empty(self->outbox))
    self->last_progress = g_get_monotonic_time();
  while (may_wait && outcome == XPU_WAIT_DONE && !xpu_outbox_is_empty(self->outbox) &&
         !xpu_outbox_has_room(self->outbox, line))
    outcome = wait_for_change(self, self->last_progress + PATIENCE);
  if (outcome == XPU_WAIT_FAILED || outcome == XPU_WAIT_INTERRUPTED)
    return outcome;
  xpu_outbox_add_line(self->outbox, line);
  eventfd_write(self->wake, 1);
  return XPU_WAIT_DONE;
}

XpuWait xpu_publisher_add_line(XpuPublisher *self, GBytes *line, gboolean may_wait)
{
  XpuWait outcome = enqueue(self, line, may_wait);
  report_drops(self, FALSE);
  return outcome;
}

void xpu_publisher_retain(XpuPublisher *self, const char *topic, const char *text)
{
  XPU_LOCKED(&self->lock);
  if (xpu_outbox_is_empty(self->outbox))
    self->last_progress = g_get_monotonic_time();
  xpu_outbox_retain(self->outbox, topic, text);
  eventfd_write(self->wake, 1);
}

static XpuWait wait_until_empty(XpuPublisher *self, gint64 patience)
{
  XpuWait outcome = XPU_WAIT_DONE;
  gint64 deadline = g_get_monotonic_time() + patience;
  XPU_LOCKED(&self->lock);
  while (outcome == XPU_WAIT_DONE && !xpu_outbox_is_empty(self->outbox)) {
    guint before = xpu_outbox_counts(self->outbox).queued;
    outcome = wait_for_change(self, deadline);
    if (xpu_outbox_counts(self->outbox).queued < before)
      deadline = g_get_monotonic_time() + patience;
  }
  return outcome;
}

XpuWait xpu_publisher_drain(XpuPublisher *self, gint64 patience)
{
  XpuWait outcome = wait_until_empty(self, patience);
  report_drops(self, TRUE);
  return outcome;
}

void xpu_publisher_set_interrupted(XpuPublisher *self, gboolean interrupted)
{
  XPU_LOCKED(&self->lock);
  self->is_interrupted = interrupted;
  g_cond_broadcast(&self->changed);
}
