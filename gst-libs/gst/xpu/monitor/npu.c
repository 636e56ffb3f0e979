/* The entries of the devices that are no GPUs: the NPU that runs programs, of which each GPU keeps its own
 * account, and whatever ONNX Runtime runs models on. */
#include "monitor/entries.h"
#include "runtime/sensors.h"

#include <math.h>

static void add_sensors(GstStructure *entry, const XpuNpuHardware *hardware)
{
  XpuSensors sensors = xpu_sensors_read_hwmon(hardware->folder);
  xpu_entry_real(entry, "clock-hz", sensors.clock_hz);
  xpu_entry_real(entry, "power-watts", sensors.power_watts);
  xpu_entry_real(entry, "temperature-celsius", sensors.temperature_celsius);
}

void xpu_report_npu(XpuReport *report, const GPtrArray *devices)
{
  XpuNpuUse all = {0};
  double busy = 0, utilization = 0;
  for (guint i = 0; i < devices->len; i++) {
    const XpuDevice *device = devices->pdata[i];
    XPU_LOCKED(&device->runtime->lock);
    XpuNpuUse *use = device->npu;
    double recent;
    if (!use)
      continue;
    gint64 span = xpu_tally_recent(&use->busy_ns, xpu_now(), report->settings.interval, &recent);
    utilization += recent / (double)span;
    busy += use->busy_ns.totals[0];
    all.npu = use->npu;
    all.allocations += use->allocations;
    all.bytes_in_use += use->bytes_in_use;
    if (use->memory_path && !all.copy_reason) {
      all.memory_path = use->memory_path;
      all.copy_reason = use->copy_reason;
    }
  }
  if (!all.npu)
    return;
  GstStructure *entry = xpu_entry_add(&report->devices, "device", XPU_NPU_NAME);
  xpu_entry_text(entry, "kind", "npu");
  xpu_entry_text(entry, "description", xpu_npu_info(all.npu)->description);
  xpu_entry_count(entry, "busy-time", busy);
  xpu_entry_real(entry, "utilization", MIN(utilization, 1));
  xpu_entry_count(entry, "live-allocations", (double)all.allocations);
  xpu_entry_count(entry, "bytes-in-use", (double)all.bytes_in_use);
  xpu_entry_text(entry, "memory-path", all.memory_path);
  xpu_entry_text(entry, "copy-reason", all.copy_reason);
  XpuNpuHardware hardware;
  if (xpu_npu_hardware_find(&hardware))
    add_sensors(entry, &hardware);
}

/* The host's clock also counts the nodes that a provider leaves to the CPU, so the driver's comes first. */
static void report_provider(XpuReport *report, XpuRuntime *runtime, XpuProviderUse *use)
{
  double driver_ns = xpu_npu_hardware_busy_ns(&use->hardware), recent[XPU_N_BUSY_SUMS];
  g_mutex_lock(&runtime->lock);
  gboolean has_driver = !isnan(driver_ns) && !isnan(use->driver_ns);
  if (has_driver)
    use->busy_ns.totals[XPU_BUSY_BY_DRIVER] += MAX(driver_ns - use->driver_ns, 0);
  use->driver_ns = driver_ns;
  gint64 span = xpu_tally_recent(&use->busy_ns, xpu_now(), report->settings.interval, recent);
  double busy = use->busy_ns.totals[XPU_BUSY_BY_HOST];
  g_mutex_unlock(&runtime->lock);

  GstStructure *entry = xpu_entry_add(&report->devices, "device", use->device);
  g_autofree char *description =
      g_strdup_printf("ONNX Runtime %s, with its provider %s", xpu_provider_version(), use->provider);
  xpu_entry_text(entry, "kind", xpu_provider_is_device(use->device) ? use->device : "other");
  xpu_entry_text(entry, "description", description);
  xpu_entry_count(entry, "busy-time", busy);
  xpu_entry_real(entry, "utilization",
                 MIN(recent[has_driver ? XPU_BUSY_BY_DRIVER : XPU_BUSY_BY_HOST] / (double)span, 1));
  if (use->hardware.vendor)
    add_sensors(entry, &use->hardware);
}

void xpu_report_providers(XpuReport *report, XpuRuntime *runtime)
{
  g_mutex_lock(&runtime->lock);
  g_autoptr(GPtrArray) uses = g_ptr_array_new();
  g_ptr_array_extend(uses, runtime->providers, NULL, NULL);
  g_mutex_unlock(&runtime->lock);
  for (guint i = 0; i < uses->len; i++)
    report_provider(report, runtime, uses->pdata[i]);
}
