/* What Vulkan does not tell of each driver: its faults, its registers, and how its compiler reports spills.
 */
#include "vulkan/private.h"

#define MESA(year, release, patch) VK_MAKE_API_VERSION(0, year, release, patch)

enum { NO_MATRICES = 0, USUAL_SIZE = -1, LEAST_SIZE = -2 };

/* Intel's GPUs have no instruction for a pair of halves, so each costs a move and a register of its own. */
#define INTEL_FACTS                                                                                          \
  .registers = 128, .unrolled_products = 72, .matrices = XPU_MATRICES_INTEL, .unpacks_halves = TRUE
#define XE3_FACTS INTEL_FACTS, .quirk = "its matrix units are not used before Mesa 26.1.6"
#define AMD_FACTS                                                                                            \
  .registers = 256, .unrolled_products = 64, .matrices = XPU_MATRICES_AMD, .matrix_subgroup_size = USUAL_SIZE

/* The first row that matches a driver holds for it. Its size for matrices is one of the three above, or else
 * the only usual size with which they work. */
static const struct {
  VkDriverId id;
  XpuDriverFacts facts;
  guint32 mended_in;       /* the row is for versions before this one; 0 for all */
  int least_subgroup_size; /* the row is for GPUs with this one; 0 for all */
  guint32 series;          /* the row is for GPUs whose PCI id begins with this byte; 0 for all */
} DRIVERS[] = {
    /* Seen in 580.178. */
    {VK_DRIVER_ID_NVIDIA_PROPRIETARY,
     {.registers = 255,
      .unrolled_products = 400,
      .matrix_subgroup_size = USUAL_SIZE,
      .unloads_at_exit = TRUE,
      .shares_with_cuda = TRUE,
      .quirk = "it unloads itself in exit()"}},
    {VK_DRIVER_ID_MESA_NVK, {.registers = 255, .unrolled_products = 64, .matrix_subgroup_size = USUAL_SIZE}},
    {VK_DRIVER_ID_MESA_RADV, {AMD_FACTS}},
    {VK_DRIVER_ID_AMD_OPEN_SOURCE, {AMD_FACTS}},
    {VK_DRIVER_ID_AMD_PROPRIETARY, {AMD_FACTS}},
    /* Before 25.1 it clears only part of a constant matrix, so sums start from other registers' contents.
     * Before 25.2 it emulates matrices on GPUs that have none, which takes minutes to compile. */
    {VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA,
     {INTEL_FACTS, .matrix_subgroup_size = NO_MATRICES,
      .quirk = "its matrix units are not used before Mesa 25.2"},
     .mended_in = MESA(25, 2, 0)},
    /* Each of their small products takes 30 to 80 instructions to feed. */
    {VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA,
     {INTEL_FACTS, .matrix_subgroup_size = NO_MATRICES, .quirk = "matrix units from before Xe2 are not used"},
     .least_subgroup_size = 8},
    /* On Panther Lake, and so perhaps on Wildcat Lake, matrices are loaded from the wrong place in shared
       memory. */
    {VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA, {XE3_FACTS}, .mended_in = MESA(26, 1, 6), .series = 0xb0},
    {VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA, {XE3_FACTS}, .mended_in = MESA(26, 1, 6), .series = 0xfd},
    /* A thread's registers are shared out among its lanes, and the matrix instruction has the least width. */
    {VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA, {INTEL_FACTS, .matrix_subgroup_size = LEAST_SIZE}},
    /* Other engines report wrong products on Adreno. */
    {VK_DRIVER_ID_QUALCOMM_PROPRIETARY, {.registers = 128, .quirk = "its matrix units are not used"}},
    {VK_DRIVER_ID_MESA_TURNIP, {.registers = 128, .quirk = "its matrix units are not used"}},
    {VK_DRIVER_ID_MESA_HONEYKRISP,
     {.registers = 128, .matrices = XPU_MATRICES_AMD, .matrix_subgroup_size = USUAL_SIZE}},
    /* Mesa 26.1 advertises them with subgroups of 16 too, and crashes compiling them. A CPU has no limit on
     * registers, since its compiler spills them all. */
    {VK_DRIVER_ID_MESA_LLVMPIPE,
     {.registers = 255,
      .unrolled_products = 4,
      .matrix_subgroup_size = 8,
      .quirk = "its matrices are used only with subgroups of 8"}},
};

/* Few GPUs have fewer registers. */
static const XpuDriverFacts UNKNOWN = {
    .registers = 64, .matrices = XPU_MATRICES_AMD, .matrix_subgroup_size = USUAL_SIZE};

static gboolean row_holds(guint row, const XpuDriver *driver)
{
  return DRIVERS[row].id == driver->id &&
         (!DRIVERS[row].series || DRIVERS[row].series == driver->device_id >> 8) &&
         (!DRIVERS[row].mended_in || driver->version < DRIVERS[row].mended_in) &&
         (!DRIVERS[row].least_subgroup_size ||
          DRIVERS[row].least_subgroup_size == driver->least_subgroup_size);
}

static int choose_matrix_subgroup_size(const XpuDriver *driver, int wanted)
{
  if (wanted == LEAST_SIZE)
    return driver->least_subgroup_size;
  return wanted == USUAL_SIZE || wanted == driver->subgroup_size ? driver->subgroup_size : 0;
}

XpuDriverFacts xpu_driver_facts(const XpuDriver *driver)
{
  guint row = 0;
  while (row < G_N_ELEMENTS(DRIVERS) && !row_holds(row, driver))
    row++;
  XpuDriverFacts facts = row < G_N_ELEMENTS(DRIVERS) ? DRIVERS[row].facts : UNKNOWN;
  facts.matrix_subgroup_size = choose_matrix_subgroup_size(driver, facts.matrix_subgroup_size);
  return facts;
}

static const char *const SPILL_STATISTICS[] = {
    "Spilled VGPRs",    /* AMD; a spilled scalar register goes to a lane of a vector one, which is cheap */
    "Spill Count",      /* Intel, until Mesa 25.1 */
    "Spills",           /* Intel, Apple and the Raspberry Pi */
    "Spill count",      /* Mali */
    "Spills to memory", /* NVK */
    "STP Count",        /* Adreno: stores to private memory */
    NULL,
};

/* NVIDIA's. No other driver's count is of use yet. */
static const char REGISTER_STATISTIC[] = "Register Count";

void xpu_pipeline_read_statistics(XpuGpuPipeline *pipeline)
{
  VkPipelineExecutableInfoKHR executable = {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
                                            .pipeline = pipeline->handle};
  VkPipelineExecutableStatisticKHR statistics[64];
  guint32 count = G_N_ELEMENTS(statistics);
  for (guint32 i = 0; i < count; i++)
    statistics[i] = (VkPipelineExecutableStatisticKHR){VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR};
  if (XPU_VK_DEVICE_FUNCTION(pipeline->gpu, vkGetPipelineExecutableStatisticsKHR)(
          pipeline->gpu->device, &executable, &count, statistics) < 0)
    return;
  for (guint32 i = count; i-- > 0;) { /* so that the first of several holds */
    int value = (int)MIN(statistics[i].value.u64, G_MAXINT);
    if (g_strv_contains(SPILL_STATISTICS, statistics[i].name))
      pipeline->info.spills = value;
    else if (g_str_equal(statistics[i].name, REGISTER_STATISTIC))
      pipeline->info.registers = value;
  }
}
