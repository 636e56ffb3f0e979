/* Whether a device and its driver can be trusted with each family of fast kernels. The first time that they
 * meet one, it computes a few tiny layers, and the verdict is kept in the disk cache. Thread-safe.
 *
 * A set of families has a bit for each XpuFamily. */
#pragma once

#include "ir/plan.h"
#include "runtime/device.h"

typedef enum {
  XPU_VERDICT_UNCHECKED,
  XPU_VERDICT_RIGHT,
  XPU_VERDICT_WRONG,
  XPU_VERDICT_REFUSED,      /* it does not compile */
  XPU_VERDICT_INCONCLUSIVE, /* the plain kernels are no better, so it is kept, and checked by the next process
                             */
} XpuVerdict;

/* The families that are known to be wrong or refused, in plans of that precision. It checks none. */
guint xpu_families_recall_faulty(const XpuDevice *device, gboolean fp16);
/* Checks those of the @families of @plan that have no verdict yet, and gives the *@faulty ones among them
 * all. It fails only for a fault of the device or a lack of memory, and moves no counter of @device's
 * runtime. */
gboolean xpu_families_check(const XpuDevice *device, const XpuPlan *plan, guint families, guint *faulty,
                            GError **error);
/* Leaves one warning with @device, for those of the @faulty families that it has had none for. */
void xpu_families_warn(XpuDevice *device, guint faulty);

/* The strings are static. */
typedef struct {
  XpuFamily family;
  XpuVerdict verdict;
  const char *name, *verdict_name;
} XpuFamilyVerdict;

/* Of XpuFamilyVerdict: what is known so far of every fast family, in fp16 if the device has that. */
GArray *xpu_families_list_verdicts(const XpuDevice *device);
