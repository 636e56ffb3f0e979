/* Faults of the device, made outside the product: a program that links this has its own versions of a few
 * Vulkan functions, which the library calls instead of the loader's. */
#pragma once

#include <glib.h>

/* While the device is held, no submission is seen to end. */
void hold_device(gboolean holds);
void fail_next_submit(void);
/* Of device memory. */
void fail_allocations(gboolean fails);
/* Lets this many of the calls that can run out of memory succeed, and fails the next. -1 fails none. Returns
 * whether the failure that was asked for before has happened. */
gboolean fail_call_after(int count);
/* Until this is undone, every submission ends with the device lost. */
void lose_device(gboolean loses);
/* Before Vulkan is first used. The driver then claims to be NVIDIA's, which exit() unloads. The memory
 * that it has mapped goes then, and the process aborts if a call has not returned, or if another comes. */
void unload_driver_at_exit(void);

/* Before a device is opened. It then claims to be an integrated GPU, to have no cached memory for the
 * host, or to address only so much as one buffer. */
void pose_as_integrated_gpu(void);
void uncache_host_memory(void);
void limit_bindings(guint32 bytes);
/* From now on, each timestamp is this much later than the one before it. 0 stops the clock. */
void set_clock_step(int microseconds);

typedef enum { OPEN_DEVICES, PIPELINES_MADE, JOBS_SUBMITTED, N_TALLIES } Tally;

int read_tally(Tally tally);
