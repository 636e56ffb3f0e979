/* A live stream's lag may have many causes, such as a network or a slow encoder, and skipping mends only one.
 * So each stream keeps a debt: the time for which the device has kept it waiting, less what it has caught up
 * since. It skips while the debt and the device's backlog come to more than MOST_DELAY. */
#include "pacing/pacer.h"

#include "base/clock.h"
#include "base/lock.h"

static const gint64 MOST_DELAY = XPU_SECOND / 2;
/* Skipping for so long must show in the lag. */
static const gint64 CATCH_UP_TRIAL = XPU_SECOND / 4;
/* After a late frame, a display counts as short of time for so long. */
static const gint64 WARINESS = 10 * XPU_SECOND;
/* No stream goes longer without work for the sake of those that drop frames. */
static const gint64 MOST_DEFERENCE = 2 * XPU_SECOND;
/* Elements that draw share the device, and have so many frames ready for a display while it is taken. */
enum { FRAMES_IN_HAND = 3 };

typedef struct {
  const char *name; /* interned */
  guint n_pacers;
  gint64 busy_until;
  gint64 total;   /* the cost of all the work that has begun; a ticket is this sum just after its own */
  GQueue refused; /* XpuPacer whose last frame was skipped for the backlog, the longest without work first */
  gint64 yield_until; /* A stream that would have to drop frames is behind. */
} Device;

struct XpuPacer {
  Device *device;
  gboolean drops;
  gint64 cost;

  gboolean has_frame; /* These are of the last: */
  gint64 now, time, lag;
  gint64 interval;        /* between frames */
  gint64 debt, other_lag; /* The second is what skipping has failed to remove. */
  gint64 trial_start, trial_lag;
  gint64 last_late, last_begun, last_begun_clock, busy_until;
  GList refusal; /* in the device's queue, while it has data */
};

static GMutex lock;
static GSList *devices;

XpuPacer *xpu_pacer_new(const char *device, gboolean drops)
{
  const char *name = g_intern_string(device);
  XPU_LOCKED(&lock);
  GSList *link = devices;
  while (link && ((Device *)link->data)->name != name)
    link = link->next;
  if (!link)
    link = devices = g_slist_prepend(devices, g_memdup2(&(Device){.name = name}, sizeof(Device)));
  XpuPacer pacer = {.device = link->data, .drops = drops, .interval = XPU_SECOND / 30};
  pacer.device->n_pacers++;
  return g_memdup2(&pacer, sizeof pacer);
}

static void withdraw(XpuPacer *pacer)
{
  if (g_steal_pointer(&pacer->refusal.data))
    g_queue_unlink(&pacer->device->refused, &pacer->refusal);
}

void xpu_pacer_free(XpuPacer *pacer)
{
  if (!pacer)
    return;
  XPU_LOCKED(&lock);
  withdraw(pacer);
  if (--pacer->device->n_pacers == 0) {
    devices = g_slist_remove(devices, pacer->device);
    g_free(pacer->device);
  }
  g_free(pacer);
}

void xpu_pacer_reset(XpuPacer *pacer)
{
  XPU_LOCKED(&lock);
  withdraw(pacer);
  *pacer = (XpuPacer){
      .device = pacer->device, .drops = pacer->drops, .cost = pacer->cost, .interval = pacer->interval};
}

/* A fall is believed sooner than a rise, so that one slow frame does not cost many. */
void xpu_pacer_note_cost(XpuPacer *pacer, gint64 cost)
{
  XPU_LOCKED(&lock);
  pacer->cost = pacer->cost ? pacer->cost + (cost - pacer->cost) / (cost > pacer->cost ? 4 : 2) : cost;
}

guint xpu_pacer_frames_to_hold(XpuPacer *pacer, gint64 interval)
{
  XPU_LOCKED(&lock);
  return MIN((pacer->cost + pacer->cost / 2) / MAX(interval, 1) + 3, G_MAXINT);
}

gint64 xpu_pacer_debt(XpuPacer *pacer)
{
  XPU_LOCKED(&lock);
  return pacer->debt;
}

/* One that drops frames and needs little of the device, as an overlay does, is only ever held up by others.
 */
static gboolean has_precedence(const XpuPacer *pacer)
{
  return pacer->drops && 4 * pacer->cost < pacer->interval;
}

static void update_debt(XpuPacer *pacer, const XpuArrival *arrival, gint64 lag)
{
  gint64 caught_up = pacer->has_frame ? MAX(pacer->lag - lag, 0) : 0;
  pacer->other_lag = CLAMP(lag, 0, pacer->other_lag);
  pacer->debt = CLAMP(pacer->debt + arrival->waited - caught_up, 0, MAX(lag - pacer->other_lag, 0));
  gint64 tried = arrival->now - pacer->trial_start;
  gboolean is_on_trial =
      pacer->debt > MOST_DELAY && 8 * arrival->waited < pacer->interval && pacer->has_frame;
  if (is_on_trial && tried < CATCH_UP_TRIAL)
    return;
  if (is_on_trial && pacer->trial_lag - lag < tried / 32) {
    pacer->other_lag = lag;
    pacer->debt = 0;
  }
  pacer->trial_start = arrival->now;
  pacer->trial_lag = lag;
}

void xpu_pacer_note_arrival(XpuPacer *pacer, const XpuArrival *arrival)
{
  gint64 lag = arrival->clock - arrival->time;
  XPU_LOCKED(&lock);
  if (pacer->has_frame && arrival->time > pacer->time)
    pacer->interval += (MIN(arrival->time - pacer->time, XPU_SECOND) - pacer->interval) / 4;
  if (arrival->is_live)
    update_debt(pacer, arrival, lag);
  if (arrival->obeys_display && arrival->was_late)
    pacer->last_late = arrival->now;
  if (has_precedence(pacer) && pacer->debt > MOST_DELAY / 4)
    pacer->device->yield_until =
        MAX(pacer->device->yield_until, arrival->now + MAX(arrival->waited, pacer->interval) * 2);
  pacer->has_frame = TRUE;
  pacer->now = arrival->now;
  pacer->time = arrival->time;
  pacer->lag = lag;
}

/* The device's backlog, and the room that is kept for the streams whose turn comes first. */
static gint64 work_ahead(const XpuPacer *pacer, gint64 now)
{
  gint64 ahead = MAX(pacer->device->busy_until - now, 0);
  for (const GList *link = pacer->device->refused.head; link; link = link->next) {
    const XpuPacer *other = link->data;
    if (other == pacer || other->last_begun > pacer->last_begun)
      break;
    if (now - other->now < 2 * other->interval + XPU_SECOND / 10) /* or else its frames have stopped */
      ahead += other->cost;
  }
  return ahead;
}

static void refuse(XpuPacer *pacer)
{
  if (pacer->refusal.data)
    return;
  GList *later = pacer->device->refused.head;
  while (later && ((XpuPacer *)later->data)->last_begun <= pacer->last_begun)
    later = later->next;
  pacer->refusal.data = pacer;
  g_queue_insert_before_link(&pacer->device->refused, later, &pacer->refusal);
}

/* Whether the work would hold up a display. Where any work would, the two take turns: the device rests for
 * about as long as the display was stalled. */
static gboolean would_stall(const XpuPacer *pacer, const XpuArrival *arrival, gint64 ahead)
{
  gint64 room = FRAMES_IN_HAND * pacer->interval;
  if (arrival->obeys_display) {
    gint64 slack = (arrival->time - arrival->shown) * 4 / 5; /* Costs vary. */
    room = pacer->drops ? slack : MIN(room, slack);
  }
  if (ahead + pacer->cost <= room)
    return FALSE;
  gint64 rest = MIN(pacer->cost, 2 * (pacer->cost - room) + pacer->interval);
  return ahead > MAX(room - pacer->cost, 0) || arrival->now < pacer->busy_until + rest;
}

static gboolean is_short_of_time(const XpuPacer *pacer, const XpuArrival *arrival, gint64 ahead)
{
  gboolean is_behind = arrival->is_live && pacer->lag > 0;
  gboolean is_wary =
      pacer->cost > pacer->interval || (pacer->last_late && arrival->now - pacer->last_late < WARINESS);
  /* A file's frames are not skipped for a display that is only one of their takers. */
  gboolean minds_display =
      arrival->obeys_display ? arrival->clock > 0 : arrival->has_display && is_behind && !pacer->drops;
  return (is_behind && pacer->debt + ahead > MOST_DELAY) ||
         (minds_display && is_wary && would_stall(pacer, arrival, ahead));
}

gboolean xpu_pacer_is_late(XpuPacer *pacer, const XpuArrival *arrival)
{
  XPU_LOCKED(&lock);
  /* A display that is always late still shows a frame now and then. */
  if (arrival->obeys_display && arrival->time <= arrival->shown)
    return arrival->clock - pacer->last_begun_clock <=
           MAX(2 * pacer->cost, MIN(arrival->shown - arrival->time, XPU_SECOND));
  if (has_precedence(pacer))
    return pacer->debt > 2 * MOST_DELAY;
  gboolean yields = arrival->is_live && !pacer->drops && arrival->now < pacer->device->yield_until &&
                    arrival->now - pacer->last_begun < MOST_DEFERENCE;
  if (!yields && !is_short_of_time(pacer, arrival, work_ahead(pacer, arrival->now)))
    return FALSE;
  if (arrival->now >= pacer->busy_until) /* One whose own work is under way has no claim to a turn. */
    refuse(pacer);
  return TRUE;
}

void xpu_pacer_give_up_turn(XpuPacer *pacer)
{
  XPU_LOCKED(&lock);
  withdraw(pacer);
}

gint64 xpu_pacer_begin(XpuPacer *pacer, const XpuArrival *arrival, gboolean uses_device)
{
  XPU_LOCKED(&lock);
  Device *device = pacer->device;
  withdraw(pacer);
  pacer->last_begun = arrival->now;
  pacer->last_begun_clock = arrival->clock;
  /* A file takes whatever time there is, so to count its work would be to leave none for the others. */
  if (!uses_device || (!arrival->is_live && !arrival->obeys_display))
    return 0;
  pacer->busy_until = device->busy_until = MAX(device->busy_until, arrival->now) + pacer->cost;
  return device->total += pacer->cost;
}

/* Costs are estimates, and batches lower them. What has really ended keeps the backlog from drifting upwards.
 */
void xpu_pacer_end(XpuPacer *pacer, gint64 ticket, gint64 now)
{
  XPU_LOCKED(&lock);
  Device *device = pacer->device;
  if (!ticket)
    return;
  device->busy_until = MIN(device->busy_until, now + device->total - ticket);
  pacer->busy_until = MIN(pacer->busy_until, device->busy_until);
}
