/* A zones file. */
#include "fuzz.h"

#include "events/zones-file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
  g_autoptr(GError) error = NULL;
  g_autofree char *path = fuzz_write("a.zones", data, size);
  g_autoptr(XpuZones) zones = xpu_zones_read(path, &error);
  fuzz_check_outcome(zones != NULL, error);
  g_assert_true(zones || g_utf8_validate(error->message, -1, NULL));
  for (guint i = 0; zones && i < zones->regions->len; i++) {
    const XpuRegion *region = xpu_zones_at(zones, i);
    g_assert_true(*region->name && g_utf8_validate(region->name, -1, NULL));
    g_assert_cmpuint(region->points->len, >=, region->kind == XPU_REGION_LINE ? 2 : 3);
    g_assert_true(region->least.x >= 0 && region->least.y >= 0 && region->most.x <= 1 && region->most.y <= 1);
    g_assert_false(xpu_region_contains(region, (XpuPoint){1, 1}));
    g_assert_true(xpu_region_distance(region, (XpuPoint){0.5, 0.5}, (XpuSize){640, 480}) >= 0);
  }
  g_autofree char *text = zones ? xpu_zones_format(zones) : NULL;
  g_assert_true(!text || g_utf8_validate(text, -1, NULL));
  return 0;
}
