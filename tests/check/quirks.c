/* The versions of drivers that no shim stands for. */
#include "vulkan/private.h"

#include <gst/check/gstcheck.h>

#define INTEL(year, release, patch)                                                                          \
  VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA, VK_MAKE_API_VERSION(0, year, release, patch), 32

enum { LUNAR_LAKE = 0x64a0, PANTHER_LAKE = 0xb080, ARC_A770 = 0x56a0 };

static const struct {
  XpuDriver driver;
  int matrix_subgroup_size;
} CASES[] = {
    {{INTEL(25, 1, 9), 16, LUNAR_LAKE}, 0},
    {{INTEL(25, 2, 0), 16, LUNAR_LAKE}, 16},
    {{INTEL(26, 1, 5), 16, PANTHER_LAKE}, 0},
    {{INTEL(26, 1, 6), 16, PANTHER_LAKE}, 16},
    {{INTEL(26, 1, 6), 8, ARC_A770}, 0},
    {{VK_DRIVER_ID_MESA_RADV, 0, 64, 32}, 64},
    {{VK_DRIVER_ID_MESA_TURNIP, 0, 128, 64}, 0},
    {{VK_DRIVER_ID_MESA_LLVMPIPE, 0, 16, 16}, 0},
    {{VK_DRIVER_ID_ARM_PROPRIETARY, 0, 16, 16}, 16},
};

GST_START_TEST(matrices_are_left_alone_only_with_a_reason)
{
  XpuDriverFacts facts = xpu_driver_facts(&CASES[__i__].driver);
  fail_unless_equals_int(facts.matrix_subgroup_size, CASES[__i__].matrix_subgroup_size);
  fail_unless(facts.matrix_subgroup_size || facts.quirk);
  fail_unless(facts.registers >= 64);
}
GST_END_TEST;

static Suite *quirks_suite(void)
{
  Suite *suite = suite_create("quirks");
  TCase *cases = tcase_create("quirks");
  suite_add_tcase(suite, cases);
  tcase_add_loop_test(cases, matrices_are_left_alone_only_with_a_reason, 0, G_N_ELEMENTS(CASES));
  return suite;
}

GST_CHECK_MAIN(quirks)
