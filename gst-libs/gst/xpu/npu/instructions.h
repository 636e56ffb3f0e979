/* What a program's instruction stream tells about its buffers. Neither XRT nor the driver checks that, and
 * the NPU works in the process's own address space. */
#pragma once

#include "xrt/module.h"

#include <glib.h>

typedef struct {
  gboolean is_named; /* some descriptor points into it */
  gboolean is_read, is_written;
  gint64 extent; /* the end of the last byte that is known to be transferred */
} XpuNpuTraffic;

typedef struct {
  int generation;
  gboolean is_complete; /* all was understood, so there are no other transfers */
  XpuNpuTraffic buffers[XPU_NPU_MAX_ARGUMENTS];
} XpuNpuTransfers;

/* @file is an insts.bin, or a stream from an ELF. */
gboolean xpu_instructions_read(GBytes *file, gboolean is_from_elf, XpuNpuTransfers *transfers,
                               GError **error);
