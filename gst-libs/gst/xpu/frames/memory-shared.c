/* A file that is mapped, such as a memfd. Its caps are those of system memory. */
#include "base/error.h"
#include "base/numbers.h"
#include "frames/imports.h"

#include <errno.h>
#include <gst/allocators/allocators.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
  void *data;
  gsize size;
} Mapping;

static void unmap(gpointer data)
{
  Mapping *mapping = data;
  munmap(mapping->data, mapping->size);
  g_free(mapping);
}

static XpuBuffer *import(XpuDevice *device, GstMemory *memory, const XpuGpuImage *image, GError **error)
{
  int fd = gst_fd_memory_get_fd(memory);
  gint64 alignment = xpu_device_info(device)->host_import_alignment, page = sysconf(_SC_PAGESIZE);
  gint64 size = xpu_round_up(MAX(lseek(fd, 0, SEEK_END), 0), page);
  if (!alignment || page % alignment) {
    xpu_fail(error, XPU_ERROR_UNSUPPORTED, "%s cannot import shared memory", device->member.name);
    return NULL;
  }
  Mapping mapping = {mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), size};
  if (mapping.data == MAP_FAILED) {
    xpu_fail(error, XPU_ERROR_UNSUPPORTED, "the shared memory cannot be mapped for the device: %s",
             g_strerror(errno));
    return NULL;
  }
  XpuBuffer *buffer =
      xpu_buffer_adopt(device, xpu_gpu_import_host(device->gpu, mapping.data, size, error), FALSE);
  if (!buffer) {
    munmap(mapping.data, size);
    return NULL;
  }
  buffer->owner = g_memdup2(&mapping, sizeof mapping);
  buffer->release_owner = unmap;
  return buffer;
}

static gboolean owns(GstMemory *memory, gboolean is_named)
{
  return gst_is_fd_memory(memory);
}

const XpuMemoryType XPU_MEMORY_SHARED = {
    .path = "shared-memory",
    .owns = owns,
    .wait = xpu_imports_wait_for_fd, /* It may be a dma-buf that only its caps call one. */
    .import = import,
};
