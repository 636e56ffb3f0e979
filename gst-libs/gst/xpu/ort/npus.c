#include "ort/npus.h"

#include <math.h>

#define PCI "/sys/bus/pci"

static const XpuNpuVendor AMD = {
    .name = "AMD",
    .provider = "VitisAI",
    .driver_advice = "It needs amdxdna, from Linux 6.14 or later, and the amdnpu firmware.",
    .provider_advice = "Install AMD's Ryzen AI software, and set RYZEN_AI_INSTALLATION_PATH.",
};
static const XpuNpuVendor INTEL = {
    .name = "Intel",
    .provider = "OpenVINO",
    .driver_advice = "It needs intel_vpu, from Linux 6.8 or later, and its firmware.",
    .provider_advice =
        "Install Intel's NPU driver and onnxruntime-openvino, and set GST_XPU_ONNXRUNTIME to its "
        "libonnxruntime.",
};
static const XpuNpuVendor QUALCOMM = {
    .name = "Qualcomm",
    .provider = "QNN",
    .provider_advice =
        "Install ONNX Runtime 1.24 or later and onnxruntime-qnn, and set GST_XPU_PROVIDERS to its "
        "libonnxruntime_providers_qnn.so.",
};

/* A chip that is not listed is known by its driver, once that has taken it. */
static const struct {
  const XpuNpuVendor *vendor;
  const char *driver;
  guint16 vendor_id, device_ids[6];
} ON_PCI[] = {
    {&AMD, "amdxdna", 0x1022, {0x1502, 0x17f0}},
    {&INTEL, "intel_vpu", 0x8086, {0x7d1d, 0xad1d, 0x643e, 0xb03e}},
};

/* Qualcomm's is a part of the compute DSP, which is reached by remote calls. */
static const char *const QUALCOMM_FOLDERS[] = {"/sys/class/misc/fastrpc-cdsp",
                                               "/sys/class/misc/fastrpc-cdsp-secure"};

static char *read_text(const char *folder, const char *name)
{
  g_autofree char *path = g_build_filename(folder, name, NULL);
  char *text = NULL;
  return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

static guint64 read_id(const char *folder, const char *name)
{
  g_autofree char *text = read_text(folder, name);
  return text ? g_ascii_strtoull(text, NULL, 16) : 0;
}

static gboolean is_folder(const char *path)
{
  g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
  return folder != NULL;
}

static gboolean examine_pci(const char *address, XpuNpuHardware *hardware)
{
  g_autofree char *folder = g_build_filename(PCI, "devices", address, NULL);
  guint64 vendor = read_id(folder, "vendor");
  for (guint i = 0; i < G_N_ELEMENTS(ON_PCI); i++) {
    if (ON_PCI[i].vendor_id != vendor)
      continue;
    g_autofree char *bound = g_build_filename(PCI, "drivers", ON_PCI[i].driver, address, NULL);
    guint64 device = read_id(folder, "device");
    gboolean has_driver = is_folder(bound), is_npu = has_driver;
    for (const guint16 *id = ON_PCI[i].device_ids; *id; id++)
      is_npu |= *id == device;
    if (!is_npu)
      return FALSE;
    *hardware = (XpuNpuHardware){.vendor = ON_PCI[i].vendor, .has_driver = has_driver};
    g_strlcpy(hardware->folder, folder, sizeof hardware->folder);
    g_snprintf(hardware->model, sizeof hardware->model, "%04x:%04x:%02x", (guint)vendor, (guint)device,
               (guint)read_id(folder, "revision"));
    return TRUE;
  }
  return FALSE;
}

gboolean xpu_npu_hardware_find(XpuNpuHardware *hardware)
{
  g_autoptr(GDir) devices = g_dir_open(PCI "/devices", 0, NULL);
  *hardware = (XpuNpuHardware){0};
  for (const char *address; devices && (address = g_dir_read_name(devices));)
    if (examine_pci(address, hardware))
      return TRUE;
  for (guint i = 0; i < G_N_ELEMENTS(QUALCOMM_FOLDERS); i++) {
    if (!is_folder(QUALCOMM_FOLDERS[i]))
      continue;
    g_autofree char *soc = read_text("/sys/devices/soc0", "soc_id");
    *hardware = (XpuNpuHardware){.vendor = &QUALCOMM, .has_driver = TRUE};
    g_strlcpy(hardware->folder, QUALCOMM_FOLDERS[i], sizeof hardware->folder);
    g_strlcpy(hardware->model, soc ? soc : "", sizeof hardware->model);
    return TRUE;
  }
  return FALSE;
}

static const char *find_value(const char *text, const char *key)
{
  const char *line = text ? strstr(text, key) : NULL, *colon = line ? strchr(line, ':') : NULL;
  return colon ? colon + 1 + strspn(colon + 1, " \t") : NULL;
}

/* The kernel's "DRM client usage stats". Two descriptors may be of one client. */
static double sum_amd_clients(void)
{
  g_autoptr(GDir) folder = g_dir_open("/proc/self/fdinfo", 0, NULL);
  g_autoptr(GHashTable) clients = g_hash_table_new(NULL, NULL);
  double sum = 0;
  for (const char *name; folder && (name = g_dir_read_name(folder));) {
    g_autofree char *text = read_text("/proc/self/fdinfo", name);
    const char *driver = find_value(text, "drm-driver:"), *client = find_value(text, "drm-client-id:"),
               *busy = find_value(text, "drm-engine-");
    if (driver && client && busy && g_str_has_prefix(driver, "amdxdna") &&
        g_hash_table_add(clients, GSIZE_TO_POINTER(g_ascii_strtoull(client, NULL, 10))))
      sum += (double)g_ascii_strtoull(busy, NULL, 10);
  }
  return g_hash_table_size(clients) ? sum : NAN;
}

double xpu_npu_hardware_busy_ns(const XpuNpuHardware *hardware)
{
  if (hardware->vendor == &AMD)
    return sum_amd_clients();
  g_autofree char *microseconds = hardware->vendor ? read_text(hardware->folder, "npu_busy_time_us") : NULL;
  return microseconds ? 1e3 * (double)g_ascii_strtoull(microseconds, NULL, 10) : NAN;
}
