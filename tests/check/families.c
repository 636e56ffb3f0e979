/* On a sound driver, the check of each family must reach its kernels and pass them. test_families.py has
 * the faulty drivers. */
#include "model/family-check.h"
#include "own-cache.h"

#include <gst/check/gstcheck.h>

static const XpuFamily SUBJECTS[] = {XPU_FAMILY_PACKED,           XPU_FAMILY_PATCH,
                                     XPU_FAMILY_REGISTER,         XPU_FAMILY_REGISTER_ATTENTION,
                                     XPU_FAMILY_WINOGRAD,         XPU_FAMILY_SHARED_ATTENTION,
                                     XPU_FAMILY_MATRIX_ATTENTION, XPU_FAMILY_CHAIN};

GST_START_TEST(a_sound_family_passes)
{
  XpuFamily family = SUBJECTS[__i__];
  char *folder = make_own_cache();
  g_autoptr(XpuDevice) device = xpu_device_open(NULL, NULL);
  XpuPlan plan = {.limits = xpu_device_info(device)->limits, .options.fp16 = TRUE};
  gboolean is_portable = family == XPU_FAMILY_PATCH || family == XPU_FAMILY_MATRIX_ATTENTION;
  plan.limits.is_cpu &= is_portable; /* Its tiles for a GPU take a CPU's driver minutes to compile. */
  if (family == XPU_FAMILY_REGISTER || family == XPU_FAMILY_REGISTER_ATTENTION || family == XPU_FAMILY_CHAIN)
    plan.limits.matrix_layout = (XpuMatrixLayout){.known = TRUE, .emulated = TRUE};
  guint faulty;
  fail_unless(xpu_families_check(device, &plan, 1U << family, &faulty, NULL) && !faulty);
  g_autoptr(GArray) verdicts = xpu_families_list_verdicts(device);
  for (guint i = 0; i < verdicts->len; i++) {
    const XpuFamilyVerdict *row = &g_array_index(verdicts, XpuFamilyVerdict, i);
    if (row->family == family)
      fail_unless_equals_string(row->verdict_name,
                                is_portable && !plan.limits.fragment_m ? "inconclusive" : "right");
  }
  fail_unless_equals_int(verdicts->len, XPU_N_FAMILIES - 1);

  /* As GST_XPU_DISABLE=fp16-arithmetic would in another process. Winograd's kernels are then other code. */
  ((XpuGpuInfo *)xpu_device_info(device))->limits.fp16_arithmetic ^= TRUE;
  g_autoptr(GArray) others = xpu_families_list_verdicts(device);
  for (guint i = 0; i < others->len; i++)
    fail_unless_equals_int(g_array_index(others, XpuFamilyVerdict, i).verdict, XPU_VERDICT_UNCHECKED);
  remove_own_cache(folder);
}
GST_END_TEST;

static Suite *families_suite(void)
{
  Suite *suite = suite_create("families");
  TCase *cases = tcase_create("families");
  suite_add_tcase(suite, cases);
  tcase_add_loop_test(cases, a_sound_family_passes, 0, G_N_ELEMENTS(SUBJECTS));
  return suite;
}

GST_CHECK_MAIN(families)
