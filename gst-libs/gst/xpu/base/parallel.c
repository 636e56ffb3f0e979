#include "base/parallel.h"

#include "base/headroom.h"
#include "base/maxima.h"

/* Of address space: its stack, and the heap that glibc reserves for it. */
static const gint64 THREAD_BYTES = 136 * XPU_MIB;

typedef struct {
  XpuTurn *turn;
  gpointer data;
  guint count;
  int next;
  GError *error;
} Loop;

static gpointer take_turns(gpointer data)
{
  Loop *loop = data;
  for (guint i;
       !g_atomic_pointer_get(&loop->error) && (i = g_atomic_int_add(&loop->next, 1)) < loop->count;) {
    GError *error = NULL;
    if (!loop->turn(i, loop->data, &error) &&
        !g_atomic_pointer_compare_and_exchange(&loop->error, NULL, error))
      g_error_free(error);
  }
  return NULL;
}

/* The caller takes turns too, so the loop ends even if no thread can be had. GThreadPool would wait for ever.
 */
gboolean xpu_parallel_for(guint count, XpuTurn *turn, gpointer data, GError **error)
{
  Loop loop = {.turn = turn, .data = data, .count = count};
  guint n_helpers = MAX(MIN(count, g_get_num_processors()), 1) - 1;
  while (n_helpers && !xpu_headroom_check(2 * THREAD_BYTES * n_helpers))
    n_helpers /= 2;
  g_autofree GThread **helpers = g_new(GThread *, n_helpers + 1);
  for (guint i = 0; i < n_helpers; i++)
    helpers[i] = g_thread_try_new("xpu-compile", take_turns, &loop, NULL);
  take_turns(&loop);
  for (guint i = 0; i < n_helpers; i++)
    if (helpers[i])
      g_thread_join(helpers[i]);
  if (loop.error)
    g_propagate_error(error, loop.error);
  return !loop.error;
}
