/* Linux's amdxdna driver and the NPU's firmware, simulated in user space beneath the real XRT. Preload it, or
 * link a test with it. XDNASIM_ROOT names the tree, from make_fixtures.py, that stands in for /sys and /dev.
 *
 * It has one device and no tile code: a function on the CPU, named in the program's image, takes its place.
 * A real image names none, so its outputs are its inputs inverted.
 * Buffers are real dma-bufs where there is a /dev/udmabuf, and memfds elsewhere. */
#pragma once

#include <stdatomic.h>

typedef enum {
  SIM_FAULT_NONE,
  SIM_FAULT_ERROR,
  SIM_FAULT_HANG,  /* which the driver's watchdog ends */
  SIM_FAULT_STUCK, /* which nothing ends */
} SimFault;

/* Each starts as the number in the environment's XDNASIM_<NAME>, or 0. */
#define SIM_KNOBS(KNOB)                                                                                      \
  KNOB(strict)         /* The device has its own copy of each buffer, which only a sync moves. */            \
  KNOB(delay_ms)       /* that each job takes */                                                             \
  KNOB(held)           /* No job begins. */                                                                  \
  KNOB(fault)          /* a SimFault... */                                                                   \
  KNOB(fault_at)       /* ...for the job of this number */                                                   \
  KNOB(interrupted)    /* Every wait that would block fails with EINTR. */                                   \
  KNOB(memlock)        /* RLIMIT_MEMLOCK holds, even for root. */                                            \
  KNOB(contexts_taken) /* by other processes, of 16 */                                                       \
  KNOB(no_export)                                                                                            \
  KNOB(no_import)                                                                                            \
  KNOB(no_foreign_jobs) /* An imported buffer fails with EFAULT at submit. */                                \
  KNOB(fake_udmabuf)    /* Where there is none, memfds pass for dma-bufs, so that lavapipe shares them. */

typedef struct {
#define DECLARE(name) atomic_int name;
  SIM_KNOBS(DECLARE)
#undef DECLARE
  /* So far: */
  atomic_int jobs, chains, buffers_made, imports, syncs;
  /* Now: */
  atomic_int contexts, buffers;
} Sim;

extern Sim xdnasim;
