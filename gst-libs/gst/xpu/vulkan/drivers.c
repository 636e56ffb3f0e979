/* What Vulkan does not tell of each driver: its faults, its registers, and how its compiler reports spills.
 */
#include "vulkan/private.h"

#define MESA(year, release) VK_MAKE_API_VERSION(0, year, release, 0)

enum { NO_MATRICES = 0, USUAL_SIZE = -1, LEAST_SIZE = -2 };
/* Few GPUs have fewer. */
enum { UNKNOWN_REGISTERS = 64 };

/* The first row that matches a driver holds for it. */
static const struct {
  VkDriverId id;
  int registers, unrolled_products; /* as in XpuLimits */
  int matrix_subgroup_size;         /* or else the only usual size with which its matrices work */
  const char *quirk;
  guint32 mended_in;       /* the row is for versions before this one; 0 for all */
  int least_subgroup_size; /* the row is for GPUs with this one; 0 for all */
  gboolean unloads_at_exit;
  gboolean splits_matrices, unpacks_halves;
} DRIVERS[] = {
    /* Seen in 580.178. */
    {VK_DRIVER_ID_NVIDIA_PROPRIETARY, 255, 400, USUAL_SIZE, "it unloads itself in exit()",
     .unloads_at_exit = TRUE},
    {VK_DRIVER_ID_MESA_NVK, 255, 64, USUAL_SIZE},
    {VK_DRIVER_ID_MESA_RADV, 256, 64, USUAL_SIZE},
    {VK_DRIVER_ID_AMD_OPEN_SOURCE, 256, 64, USUAL_SIZE},
    {VK_DRIVER_ID_AMD_PROPRIETARY, 256, 64, USUAL_SIZE},
    /* Intel's GPUs have no instruction for a pair of halves, so each costs a move and a register of its own,
     * and fp32 is faster. Before 25.1 the driver clears only part of a constant matrix, so sums start from
     * other registers' contents. Before 25.2 it emulates matrices on GPUs that have none, which takes minutes
     * to compile. */
    {VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA, 128, 0, NO_MATRICES,
     "its matrix units are not used before Mesa 25.2", MESA(25, 2), .unpacks_halves = TRUE},
    /* A thread's registers are shared out among its lanes, and the matrix instruction has the least width. */
    {VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA, 128, 72, LEAST_SIZE, .splits_matrices = TRUE,
     .unpacks_halves = TRUE},
    /* Other engines report wrong products on Adreno. */
    {VK_DRIVER_ID_QUALCOMM_PROPRIETARY, 128, 0, NO_MATRICES, "its matrix units are not used"},
    {VK_DRIVER_ID_MESA_TURNIP, 128, 0, NO_MATRICES, "its matrix units are not used"},
    {VK_DRIVER_ID_MESA_HONEYKRISP, 128, 0, USUAL_SIZE},
    /* Mesa 26.1 advertises them with subgroups of 16 too, and crashes compiling them. A CPU has no limit on
     * registers, since its compiler spills them all. */
    {VK_DRIVER_ID_MESA_LLVMPIPE, 255, 4, 8, "its matrices are used only with subgroups of 8"},
};

static gboolean row_holds(guint row, const XpuDriver *driver)
{
  return DRIVERS[row].id == driver->id &&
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
  for (guint i = 0; i < G_N_ELEMENTS(DRIVERS); i++)
    if (row_holds(i, driver))
      return (XpuDriverFacts){
          .quirk = DRIVERS[i].quirk,
          .matrix_subgroup_size = choose_matrix_subgroup_size(driver, DRIVERS[i].matrix_subgroup_size),
          .registers = DRIVERS[i].registers,
          .unloads_at_exit = DRIVERS[i].unloads_at_exit,
          .unrolled_products = DRIVERS[i].unrolled_products,
          .splits_matrices = DRIVERS[i].splits_matrices,
          .unpacks_halves = DRIVERS[i].unpacks_halves,
      };
  return (XpuDriverFacts){.matrix_subgroup_size = driver->subgroup_size, .registers = UNKNOWN_REGISTERS};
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

int xpu_pipeline_count_spills(const XpuGpuPipeline *pipeline)
{
  VkPipelineExecutableInfoKHR executable = {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
                                            .pipeline = pipeline->handle};
  VkPipelineExecutableStatisticKHR statistics[64];
  guint32 count = G_N_ELEMENTS(statistics);
  for (guint32 i = 0; i < count; i++)
    statistics[i] = (VkPipelineExecutableStatisticKHR){VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR};
  if (XPU_VK_DEVICE_FUNCTION(pipeline->gpu, vkGetPipelineExecutableStatisticsKHR)(
          pipeline->gpu->device, &executable, &count, statistics) < 0)
    return 0;
  for (guint32 i = 0; i < count; i++)
    if (g_strv_contains(SPILL_STATISTICS, statistics[i].name))
      return (int)MIN(statistics[i].value.u64, G_MAXINT);
  return 0;
}
