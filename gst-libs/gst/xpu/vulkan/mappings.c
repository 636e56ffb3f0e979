/* Host memory that a driver has mapped, and will unmap in exit() while other threads still use the frames in
 * it. Where it can, memory.c avoids having any. Otherwise those threads cannot be stopped, nor the driver, so
 * a page that has gone is replaced by an empty one when it is touched. The device is lost by then. */
#include "base/lock.h"
#include "vulkan/private.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
  char *start;
  gint64 size;
} Mapping;

static GMutex lock;
static GHashTable *mapped; /* XpuGpuMemory */

/* For the signal handler, which can take no lock. Setting the count hands it the rest. */
static Mapping *doomed;
static int n_doomed;
static gsize page_size;
static struct sigaction earlier;

void xpu_mappings_add(XpuGpuMemory *memory)
{
  XPU_LOCKED(&lock);
  mapped = mapped ? mapped : g_hash_table_new(NULL, NULL);
  g_hash_table_add(mapped, memory);
}

void xpu_mappings_remove(XpuGpuMemory *memory)
{
  XPU_LOCKED(&lock);
  if (mapped)
    g_hash_table_remove(mapped, memory);
}

static void replace_page(int number, siginfo_t *fault, void *context)
{
  char *address = fault->si_addr;
  for (int i = 0, count = g_atomic_int_get(&n_doomed); i < count; i++)
    if (address >= doomed[i].start && address < doomed[i].start + doomed[i].size &&
        mmap(address - (gsize)address % page_size, page_size, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
      return;
  sigaction(number, &earlier, NULL); /* Any other fault comes again, to whoever had it before. */
}

void xpu_mappings_outlast_exit(void)
{
  XPU_LOCKED(&lock);
  if (!mapped || !g_hash_table_size(mapped) || doomed)
    return;
  guint count;
  g_autofree XpuGpuMemory **all = (XpuGpuMemory **)g_hash_table_get_keys_as_array(mapped, &count);
  doomed = g_new(Mapping, count);
  for (guint i = 0; i < count; i++)
    doomed[i] = (Mapping){all[i]->data, all[i]->size};
  page_size = sysconf(_SC_PAGESIZE);
  sigaction(SIGSEGV, NULL, &earlier);
  g_atomic_int_set(&n_doomed, (int)count);
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = replace_page, .sa_flags = SA_SIGINFO}, NULL);
}
