/* Finds out which element of a cooperative matrix each lane holds. Vulkan hides that, and it has changed
 * between versions of one driver, so the device is asked. */
#pragma once

#include "runtime/device.h"

enum { XPU_FRAGMENT_ELEMENTS = 256 };

/* For each use of a matrix, for each lane's elements in turn: the element's number when counted row by row.
 */
typedef struct {
  guint32 numbers[XPU_N_FRAGMENT_USES][XPU_FRAGMENT_ELEMENTS];
} XpuFragmentMap;

/* For a device that has cooperative matrices. Those of bytes must be 16x16x32, and an element is then a pair.
 */
gboolean xpu_matrix_layout_probe(XpuDevice *device, gboolean in_bytes, XpuFragmentMap *map, GError **error);
char *xpu_matrix_layout_probe_source(const XpuLimits *limits, gboolean in_bytes);
XpuMatrixLayout xpu_matrix_layout_recognise(const XpuFragmentMap *map);
/* The device's limits, with its matrix layout. */
gboolean xpu_matrix_layout_limits(XpuDevice *device, XpuLimits *limits, GError **error);
