/* XRT only ever says that it has no device. The reason is in sysfs. */
#define _GNU_SOURCE
#include "npu/private.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define DEVICES "/sys/bus/pci/devices"
#define DRIVER "/sys/bus/pci/drivers/amdxdna"

enum { VENDOR_AMD = 0x1022 };

static const struct {
  guint64 pci_id;
  int generation;
  const char *description;
} MODELS[] = {
    {0x1502, 3, "AMD XDNA (Phoenix or Hawk Point; mlir-aie's npu1)"},
    {0x17f0, 4, "AMD XDNA 2 (Strix, Strix Halo or Krackan; mlir-aie's npu2)"},
};

const char *xpu_npu_generation_name(int generation)
{
  for (guint i = 0; i < G_N_ELEMENTS(MODELS); i++)
    if (MODELS[i].generation == generation)
      return MODELS[i].description;
  return "an unknown generation of NPU";
}

static guint64 read_id(const char *address, const char *name)
{
  g_autofree char *path = g_build_filename(DEVICES, address, name, NULL), *text = NULL;
  return g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtoull(text, NULL, 16) : 0;
}

static gboolean has_driver(const char *address)
{
  g_autofree char *path = g_build_filename(DRIVER, address, NULL);
  g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
  return folder != NULL;
}

static int generation_of(guint64 pci_id)
{
  for (guint i = 0; i < G_N_ELEMENTS(MODELS); i++)
    if (MODELS[i].pci_id == pci_id)
      return MODELS[i].generation;
  return 0;
}

/* The driver also binds later NPUs, whose programs are of another kind. */
static void find(XpuNpuInfo *info)
{
  g_autoptr(GDir) folder = g_dir_open(DEVICES, 0, NULL);
  for (const char *address; !info->generation && folder && (address = g_dir_read_name(folder));) {
    guint64 id = read_id(address, "vendor") == VENDOR_AMD ? read_id(address, "device") : 0;
    info->generation = generation_of(id);
    if (info->generation || (id && has_driver(address))) {
      info->description =
          info->generation ? xpu_npu_generation_name(info->generation) : "AMD XDNA, after XDNA 2";
      g_strlcpy(info->address, address, sizeof info->address);
    }
  }
}

static gboolean check_node(const char *address, GError **error)
{
  g_autofree char *nodes = g_build_filename(DEVICES, address, "accel", NULL);
  g_autoptr(GDir) folder = g_dir_open(nodes, 0, NULL);
  const char *name = folder ? g_dir_read_name(folder) : NULL;
  g_autofree char *path = g_build_filename("/dev/accel", name ? name : "accel0", NULL);
  int fd = open(path, O_PATH | O_CLOEXEC);
  return (fd >= 0 && close(fd) == 0) ||
         xpu_fail(error, XPU_ERROR_DEVICE, "the NPU's %s cannot be found: %s. In a container, pass it in.",
                  path, g_strerror(errno));
}

gboolean xpu_npu_probe(XpuNpuInfo *info, GError **error)
{
  find(info);
  if (!info->description)
    return xpu_fail(
        error, XPU_ERROR_DEVICE,
        "this machine has no AMD XDNA NPU. If it has a Ryzen AI processor, enable the NPU (or IPU) "
        "in its firmware setup.");
  if (!info->generation)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                    "the NPU at %s, with the PCI id %04x, is of a generation whose programs gst-xpu cannot "
                    "check. It runs IRON programs on XDNA and XDNA 2.",
                    info->address, (guint)read_id(info->address, "device"));
  if (!has_driver(info->address))
    return xpu_fail(error, XPU_ERROR_DEVICE,
                    "the NPU at %s has no driver. It needs amdxdna, from Linux 6.14 or later, the amdnpu "
                    "firmware and an enabled IOMMU. See `dmesg | grep amdxdna`.",
                    info->address);
  return check_node(info->address, error);
}
