#define _GNU_SOURCE
#include "two-gpus.h"

#include <dlfcn.h>
#include <gio/gio.h>
#include <glib/gstdio.h>
#include <link.h>
#include <sys/sysmacros.h>
#include <vulkan/vulkan.h>

#define REAL(name) ((PFN_##name)dlsym(RTLD_NEXT, #name))

static char *files[4]; /* two manifests, and the loader takes one library only once */
static char *folder;
static GHashTable *indices;
G_LOCK_DEFINE_STATIC(indices);

void install_two_gpus(void)
{
  struct link_map *library = NULL;
  void *lavapipe = dlopen("libvulkan_lvp.so", RTLD_LAZY);
  g_assert_true(lavapipe && dlinfo(lavapipe, RTLD_DI_LINKMAP, (void *)&library) == 0);
  folder = g_dir_make_tmp(NULL, NULL);
  indices = g_hash_table_new(NULL, NULL);
  g_autoptr(GFile) original = g_file_new_for_path(library->l_name);
  for (int i = 0; i < 2; i++) {
    files[i] = g_strdup_printf("%s/lvp%d.json", folder, i);
    files[2 + i] = g_strdup_printf("%s/lvp%d.so", folder, i);
    g_autoptr(GFile) copy = g_file_new_for_path(files[2 + i]);
    g_autofree char *manifest = g_strdup_printf("{\"file_format_version\":\"1.0.1\",\"ICD\":{\"library_"
                                                "path\":\"./lvp%d.so\",\"api_version\":\"1.3.0\"}}",
                                                i);
    g_assert_true(g_file_copy(original, copy, 0, NULL, NULL, NULL, NULL) &&
                  g_file_set_contents(files[i], manifest, -1, NULL));
  }
  g_autofree char *both = g_strjoin(":", files[0], files[1], NULL);
  g_setenv("VK_DRIVER_FILES", both, TRUE);
}

void remove_two_gpus(void)
{
  for (guint i = 0; i < G_N_ELEMENTS(files); i++)
    g_assert_no_errno(g_remove(files[i]));
  g_assert_no_errno(g_remove(folder));
}

VkResult vkEnumeratePhysicalDevices(VkInstance instance, uint32_t *pPhysicalDeviceCount,
                                    VkPhysicalDevice *pPhysicalDevices)
{
  VkResult result = REAL(vkEnumeratePhysicalDevices)(instance, pPhysicalDeviceCount, pPhysicalDevices);
  G_LOCK(indices);
  for (guint i = 0; pPhysicalDevices && i < *pPhysicalDeviceCount; i++)
    g_hash_table_insert(indices, pPhysicalDevices[i], GUINT_TO_POINTER(i));
  G_UNLOCK(indices);
  return result;
}

/* One that nothing here uses makes room for the one that tells of DRM nodes. */
VkResult vkEnumerateDeviceExtensionProperties(VkPhysicalDevice physicalDevice, const char *pLayerName,
                                              uint32_t *pPropertyCount, VkExtensionProperties *pProperties)
{
  VkResult result =
      REAL(vkEnumerateDeviceExtensionProperties)(physicalDevice, pLayerName, pPropertyCount, pProperties);
  for (guint i = 0; pProperties && i < *pPropertyCount; i++)
    if (g_str_equal(pProperties[i].extensionName, VK_EXT_LINE_RASTERIZATION_EXTENSION_NAME))
      g_strlcpy(pProperties[i].extensionName, VK_EXT_PHYSICAL_DEVICE_DRM_EXTENSION_NAME,
                VK_MAX_EXTENSION_NAME_SIZE);
  return result;
}

static void describe_node(VkPhysicalDeviceDrmPropertiesEXT *drm, const char *path)
{
  GStatBuf node;
  g_assert_true(g_stat(path, &node) == 0);
  drm->hasRender = VK_TRUE;
  drm->renderMajor = major(node.st_rdev);
  drm->renderMinor = minor(node.st_rdev);
}

void vkGetPhysicalDeviceProperties2(VkPhysicalDevice physicalDevice, VkPhysicalDeviceProperties2 *pProperties)
{
  G_LOCK(indices);
  guint8 index = GPOINTER_TO_UINT(g_hash_table_lookup(indices, physicalDevice));
  G_UNLOCK(indices);
  REAL(vkGetPhysicalDeviceProperties2)(physicalDevice, pProperties);
  for (VkBaseOutStructure *link = pProperties->pNext; link; link = link->pNext)
    if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES)
      ((VkPhysicalDeviceVulkan12Properties *)link)->driverID = VK_DRIVER_ID_NVIDIA_PROPRIETARY;
    else if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES)
      ((VkPhysicalDeviceVulkan11Properties *)link)->deviceUUID[VK_UUID_SIZE - 1] = index;
    else if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRM_PROPERTIES_EXT)
      describe_node((VkPhysicalDeviceDrmPropertiesEXT *)link, index ? SECOND_NODE : FIRST_NODE);
}
